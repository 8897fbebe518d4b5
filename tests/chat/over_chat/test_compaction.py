import pytest

from streamproto.chat import ResponsesOverChat
from streamproto.server import RequestRefused
from tests.helpers.proxy import encode_chat_block, encode_chat_blocks

QUESTION = {"role": "user", "content": "Question"}
ANSWER = {"role": "assistant", "content": "Answer"}
CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "7"}


def run_compaction(blocks, **settings):
    items = [QUESTION, ANSWER, {"type": "compaction_trigger"}]
    translator = ResponsesOverChat({"model": "m", "input": items, **settings})
    events = translator.feed(b"".join(blocks)) + translator.close()
    return translator, events


def build_compaction(summary):
    return run_compaction(encode_chat_blocks(summary))[0].result.output[0].to_dict()


def list_contents(*items):
    messages = ResponsesOverChat({"model": "m", "input": list(items)}).upstream_request["messages"]
    return [(message["content"] or "").rpartition("\n")[2] for message in messages]


def test_trigger_requests_summary_and_outputs_only_compaction_item():
    blocks = [encode_chat_block({"reasoning_content": "Hm."}), *encode_chat_blocks("Sum", "mary")]
    settings = {"tools": [{"type": "function", "name": "f"}], "text": {"format": {"type": "json_object"}}}
    translator, events = run_compaction(blocks, **settings)
    request = translator.upstream_request
    assert "summary" in request["messages"][-1]["content"]
    assert request["tool_choice"] == "none" and "response_format" not in request
    assert [item.type for item in translator.result.output] == ["compaction"]
    assert translator.result.outcome == "completed" and not any(event.delta for event in events)


@pytest.mark.parametrize(
    "blocks",
    [encode_chat_blocks("Sum", finish_reason="length"), encode_chat_blocks(" "), encode_chat_blocks("S")[:1]],
)
def test_incomplete_or_empty_summary_fails_without_compaction_item(blocks):
    result = run_compaction(blocks)[0].result
    assert (result.outcome, list(result.output)) == ("failed", [])


def test_compaction_item_replaces_earlier_turns_and_summaries():
    items = (
        QUESTION,
        ANSWER,
        build_compaction("First"),
        QUESTION,
        CALL,
        OUTPUT,
        build_compaction("Zweite é"),
        ANSWER,
    )
    assert list_contents(*items) == ["Question", "Question", "Zweite é", "Answer"]


def test_compaction_item_keeps_call_whose_output_follows_it():
    assert list_contents(QUESTION, CALL, build_compaction("Summary"), OUTPUT) == [
        "Question",
        "",
        "7",
        "Summary",
    ]


@pytest.mark.parametrize("encrypted_content", ["U3VtbWFyeQ==", "streamproto.compaction.v1.%", "é"])
def test_foreign_or_damaged_compaction_item_is_rejected(encrypted_content):
    with pytest.raises(RequestRefused) as raised:
        list_contents({"type": "compaction", "encrypted_content": encrypted_content})
    assert (raised.value.code, raised.value.param) == (
        "invalid_encrypted_content",
        "input[0].encrypted_content",
    )


def test_version_1_compaction_item_is_read():
    item = {"type": "compaction", "encrypted_content": "streamproto.compaction.v1.U3VtbWFyeQ=="}
    assert list_contents(item) == ["Summary"]
