"""Reasoning in each spelling, and its replay in a tool loop."""

import pytest

from ...helpers.chat_upstream import (
    DONE,
    END,
    encode_call,
    encode_delta,
    encode_finish,
    read_result,
    replay_result,
    translate_request,
)

CALL = encode_call(0, "c", "add", '{"a":1}')
CALL_ITEMS = [
    {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "ok"},
]
SIGNATURE = {"google": {"thought_signature": "S"}}
# Clients store this format, so the value must stay readable.
VERSION_1_STATE = (
    "streamproto.chat.v1."
    "eyJrZXkiOiJyZWFzb25pbmciLCJ0ZXh0IjoiUiIsIm9wYXF1ZV9maWVsZHMiOnsicmVhc29uaW5nX29wYXF1ZSI6Ik8iLCJyZWFz"
    "b25pbmdfZGV0YWlscyI6W3sidHlwZSI6InJlYXNvbmluZy5lbmNyeXB0ZWQiLCJkYXRhIjoiRCJ9XX0sImV4dHJhX2NvbnRlbnRf"
    "YnlfY2FsbF9pZCI6eyJjIjp7Imdvb2dsZSI6eyJ0aG91Z2h0X3NpZ25hdHVyZSI6IlMifX19fQ=="
)


def replay_body(body, **settings):
    return replay_result(read_result(body + END, **settings))[1]


def replay_item(**fields):
    return translate_request(input=[{"type": "reasoning", "summary": [], **fields}, *CALL_ITEMS])["messages"][
        0
    ]


@pytest.mark.parametrize("include", [[], ["reasoning.encrypted_content"]])
@pytest.mark.parametrize("key", ["reasoning_content", "reasoning", "reasoning_text", "thinking"])
def test_reasoning_is_replayed_in_its_own_spelling(key, include):
    result = read_result(
        encode_delta(**{key: "A"}) + encode_delta(**{key: "B"}) + CALL + END, include=include
    )
    message = replay_result(result)[1]
    assert result.reasoning == message[key] == "AB"
    assert message.keys() == {"role", "content", "tool_calls", key}


def test_thinking_parts_are_replayed_as_parts():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "R"}]}, {"type": "text", "text": "A"}]
    result = read_result(encode_delta(content=parts) + CALL + END)
    assert (result.reasoning, result.text, replay_result(result)[1]["content"]) == ("R", "A", parts)


def test_reasoning_in_two_spellings_is_written_once():
    body = encode_delta(reasoning="R", reasoning_content="R", reasoning_details=[{"text": "R"}]) + END
    assert read_result(body).reasoning == "R"


@pytest.mark.parametrize("separator", [b"", encode_delta(content="A")], ids=["adjacent", "after text"])
def test_reasoning_details_are_merged_with_their_signature(separator):
    block = {"type": "reasoning.text", "index": 0}
    encrypted_block = {"type": "reasoning.encrypted", "data": "D", "index": 0}
    body = b"".join(encode_delta(reasoning_details=[block | {"text": text}]) for text in "RS") + separator
    body += encode_delta(reasoning_details=[block | {"signature": "G"}, encrypted_block]) + CALL
    assert read_result(body + END).reasoning == "RS"
    assert replay_body(body)["reasoning_details"] == [
        block | {"text": "RS", "signature": "G"},
        encrypted_block,
    ]


def test_signed_thinking_block_that_repeats_its_text_is_not_duplicated():
    block = {"type": "thinking", "thinking": "R"}
    signed_block = block | {"signature": "G"}
    body = encode_delta(reasoning_content="R", thinking_blocks=[block]) + encode_delta(
        thinking_blocks=[signed_block]
    )
    message = replay_body(body + CALL)
    assert (message["reasoning_content"], message["thinking_blocks"]) == ("R", [signed_block])


def test_opaque_reasoning_after_the_call_is_replayed():
    message = replay_body(CALL + encode_delta(reasoning_opaque="O"))
    assert (message["reasoning_opaque"], message["content"]) == ("O", None)


@pytest.mark.parametrize(
    "body",
    [
        encode_call(None, "c", "add", "{}", extra_content=SIGNATURE),
        CALL + encode_delta(tool_calls=[{"extra_content": SIGNATURE}]),
        encode_call(None, "", "apply_patch", '{"type":"delete_file","path":"a"}', extra_content=SIGNATURE),
    ],
    ids=["with the call", "in its own fragment", "without an id"],
)
def test_extra_content_is_replayed_on_its_call(body):
    first_call, second_call = replay_body(body + encode_call(1, "d", "negate", "{}"))["tool_calls"]
    assert first_call["extra_content"] == SIGNATURE and "extra_content" not in second_call


def test_encrypted_content_alone_restores_the_reasoning():
    result = read_result(encode_delta(reasoning="R") + CALL + END, include=["reasoning.encrypted_content"])
    assert replay_item(encrypted_content=result.output[0].encrypted_content)["reasoning"] == "R"


def test_stored_version_1_state_is_read():
    message = replay_item(encrypted_content=VERSION_1_STATE)
    assert (message["reasoning"], message["reasoning_opaque"]) == ("R", "O")
    assert message["reasoning_details"] == [{"type": "reasoning.encrypted", "data": "D"}]
    assert message["tool_calls"][0]["extra_content"] == SIGNATURE


@pytest.mark.parametrize(
    "state", ["gAAAA", VERSION_1_STATE[:-9], "streamproto.chat.v1.é", "streamproto.chat.v1.W10="]
)
def test_foreign_or_damaged_state_falls_back_to_the_summary(state):
    message = replay_item(encrypted_content=state, summary=[{"type": "summary_text", "text": "S"}])
    assert message["reasoning_content"] == "S"


def test_reasoning_outside_a_tool_loop_is_not_replayed():
    body = encode_delta(reasoning="R") + encode_delta(content="A")
    assert replay_body(body) == {"role": "assistant", "content": "A"}


def test_reasoning_stopped_by_the_token_limit_is_incomplete():
    result = read_result(encode_delta(reasoning="R") + encode_finish("length") + DONE)
    assert [item.status for item in result.output] == ["incomplete"]
