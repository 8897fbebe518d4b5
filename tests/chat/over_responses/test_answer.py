"""The chunks and the completion for an upstream's body."""

import json

import pytest
from hypothesis import given
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from streamproto import Limits, ResponseWriter, UsageError
from streamproto.chat import ChatOverResponses, UpstreamError
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.chat_over_responses import (
    CHAT_REQUEST,
    select_choices,
    select_deltas,
    select_finish_reasons,
    translate_body,
)

LOGPROB = {"token": "a", "logprob": -0.5, "bytes": [97]}
LOGPROB_ENTRY = LOGPROB | {"top_logprobs": [LOGPROB]}


def write_body(*steps, **completion_fields):
    writer = ResponseWriter(model="m")
    events = writer.start()
    for step in steps:
        events += step(writer)
    return encode_events(events + writer.complete(**completion_fields))


def get_message(translator):
    return translator.completion["choices"][0]["message"]


def select_calls(chunks):
    return [call for calls in select_deltas(chunks, "tool_calls") for call in calls]


def make_contradicted_events(done_text):
    events = make_message_events(done_text)
    return make_response_events(*events[:2], make_text_delta(" Hello\n"), *events[3:])


def test_feed_returns_each_text_delta_immediately():
    translator = ChatOverResponses(CHAT_REQUEST)
    deltas = []
    for event in number_events(HELLO_EVENTS):
        deltas.append(select_deltas(translator.feed(encode_unnumbered([event]))))
    assert deltas == [[], [], [], ["Hel"], ["lo"], [], [], [], []]
    choice = {"index": 0, "delta": {}, "finish_reason": "stop"}
    header = {"id": "resp_1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    assert translator.close() == [header | {"choices": [choice]}]
    assert translator.close() == translator.feed(b"data: {}\n\n") == translator.fail("late") == []


@given(streams())
def test_valid_stream_gives_its_text_and_calls(example):
    translator, chunks = translate_body(example.body)
    assert "".join(select_deltas(chunks)) == example.text
    expected_calls = [{"name": call.name, "arguments": call.arguments or "{}"} for call in example.calls]
    assert [(call["index"], call["function"]) for call in select_calls(chunks)] == list(
        enumerate(expected_calls)
    )
    if example.outcome == "failed":
        assert "error" in chunks[-1] and select_finish_reasons(chunks) == []
        return
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk)
    (choice,) = ChatCompletion.model_validate(translator.completion).choices
    assert (choice.message.content or "") == example.text
    assert select_finish_reasons(chunks) == [choice.finish_reason]
    assert "".join(select_deltas(chunks, "reasoning_content")) == get_message(translator).get(
        "reasoning_content", ""
    )


@given(faulty_streams())
def test_faulty_stream_gives_the_same_deltas_for_any_split_and_one_ending(example):
    translator, chunks = translate_body(example.body)
    split_translator = ChatOverResponses(CHAT_REQUEST)
    split_chunks = []
    for start in range(0, len(example.body), 37):
        split_chunks += split_translator.feed(example.body[start : start + 37])
    assert select_choices(split_chunks + split_translator.close()) == select_choices(chunks)
    assert len(select_finish_reasons(chunks)) + ("error" in chunks[-1]) == 1
    if translator.error is None:
        assert "".join(select_deltas(chunks)).strip() == translator.result.text.strip()


def test_text_without_deltas_is_sent_before_later_text():
    first_item = make_message("One. ")
    events = [make_added_event(make_message()), make_done_event(first_item)]
    _, chunks = translate_body(
        make_response_events(*events, *make_message_events("Two.", id="msg_2", index=1))
    )
    assert "".join(select_deltas(chunks)) == "One. Two."


def test_overlapping_messages_are_sent_in_output_order():
    first_events = make_message_events("a", "b")
    second_events = make_message_events("c", id="msg_2", index=1)
    events = make_response_events(
        *first_events[:3], *second_events[:3], *first_events[3:], *second_events[3:]
    )
    assert select_deltas(translate_body(events)[1]) == ["a", "bc"]


def test_overlapping_messages_without_indexes_are_sent_in_output_order():
    first_events = make_message_events("a", index=None)
    second_events = make_message_events("b", id="msg_2", index=None)
    events = make_response_events(first_events[0], *second_events[:3], *first_events[1:], *second_events[3:])
    assert select_deltas(translate_body(events)[1]) == ["ab"]


def test_message_that_is_never_done_does_not_defer_the_next_one_at_its_index():
    events = [*make_message_events("a")[:3], *make_message_events("b", "c", id="msg_2")]
    assert select_deltas(translate_body(make_response_events(*events))[1]) == ["a", "b", "c"]


def test_delta_with_a_changed_output_index_is_sent_by_feed():
    body = encode_numbered([*HELLO_EVENTS[:4], make_text_delta("lo", index=1)])
    assert select_deltas(ChatOverResponses(CHAT_REQUEST).feed(body)) == ["Hel", "lo"]


def test_repeated_delta_is_sent_once():
    events = number_events(HELLO_EVENTS)
    body = encode_unnumbered(events[:4] + events[3:])
    assert select_deltas(translate_body(body)[1]) == ["Hel", "lo"]


def test_contradicted_text_ends_with_an_error():
    translator, chunks = translate_body(make_contradicted_events("Goodbye"))
    assert "contradicts" in chunks[-1]["error"]["message"] and select_finish_reasons(chunks) == []
    with pytest.raises(UpstreamError, match="contradicts"):
        get_message(translator)


def test_contradicted_text_is_corrected_for_a_client_without_a_stream():
    translator, _ = translate_body(make_contradicted_events("Goodbye"), stream=False)
    assert get_message(translator)["content"] == "Goodbye"


def test_stripped_final_text_is_no_contradiction():
    _, chunks = translate_body(make_contradicted_events("Hello"))
    assert (select_deltas(chunks), select_finish_reasons(chunks)) == ([" Hello\n"], ["stop"])


def test_reasoning_parts_are_separated_and_precede_the_refusal():
    body = write_body(
        lambda writer: writer.summary("a") + writer.summary("b") + writer.end_part() + writer.summary("c"),
        lambda writer: writer.refusal("No."),
    )
    translator, chunks = translate_body(body)
    assert select_deltas(chunks, "reasoning_content") == ["a", "b", "\n\nc"]
    assert select_deltas(chunks, "refusal") == ["No."]
    expected_message = {
        "role": "assistant",
        "content": None,
        "refusal": "No.",
        "reasoning_content": "ab\n\nc",
    }
    assert get_message(translator) == expected_message


def test_reasoning_without_deltas_precedes_the_text():
    item = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
    events = [make_added_event(item), make_done_event(item), *make_message_events("Hi", index=1)]
    deltas = [choice["delta"] for choice in select_choices(translate_body(make_response_events(*events))[1])]
    assert deltas == [{"role": "assistant", "reasoning_content": "Hm."}, {"content": "Hi"}, {}]


@pytest.mark.parametrize(
    "fields",
    [{"id": "rs_1", "encrypted_content": "abc"}, {"content": [{"type": "reasoning_text", "text": "Hm."}]}],
)
def test_reasoning_of_a_call_returns_in_the_next_request(fields):
    item = {"type": "reasoning", "summary": [], **fields}
    events = [make_added_event(item), make_done_event(item), *make_call_events("{}", index=1)]
    translator, chunks = translate_body(make_response_events(*events))
    message = get_message(translator)
    assert select_deltas(chunks, "reasoning_details") == [message["reasoning_details"]]
    next_translator = ChatOverResponses(CHAT_REQUEST | {"messages": [message]})
    assert next_translator.upstream_request["input"][0] == item
    assert next_translator.omitted_params == ()


def test_call_that_the_server_ran_or_truncated_is_not_sent():
    output = {"type": "function_call_output", "id": "fco_1", "call_id": "call_1", "output": "1"}
    events = [
        *make_call_events("{}"),
        make_added_event(output, 1),
        make_done_event(output, 1),
        *make_call_events('{"a":', "1}", id="fc_2", call_id="call_2", index=2),
        *make_call_events('{"a":', id="fc_3", call_id="call_3", index=3),
    ]
    _, chunks = translate_body(make_response_events(*events, ending="incomplete"))
    function = {"name": "f", "arguments": '{"a":1}'}
    assert select_calls(chunks) == [{"index": 0, "id": "call_2", "type": "function", "function": function}]
    assert select_finish_reasons(chunks) == ["length"]


def test_custom_call_is_sent_only_if_the_request_has_a_custom_tool():
    item = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "a", "name": "g", "input": "ls"}
    events = make_response_events(make_added_event(item), make_done_event(item))
    _, chunks = translate_body(events, tools=[{"type": "custom", "custom": {"name": "g"}}])
    assert select_calls(chunks) == [
        {"index": 0, "id": "a", "type": "custom", "custom": {"name": "g", "input": "ls"}}
    ]
    assert select_finish_reasons(chunks) == ["tool_calls"]
    translator, chunks = translate_body(events)
    assert select_calls(chunks) == [] and [call.name for call in translator.omitted_calls] == ["g"]


def test_content_filter_is_the_finish_reason():
    events = make_response_events(ending="incomplete", incomplete_details={"reason": "content_filter"})
    assert select_finish_reasons(translate_body(events)[1]) == ["content_filter"]


def test_citation_indexes_are_relative_to_the_whole_content():
    citation = {"url": "https://example.com", "title": "T", "start_index": 0, "end_index": 3}
    body = write_body(
        lambda writer: writer.text("One. ") + writer.end_item(),
        lambda writer: writer.text("Two.") + writer.annotation({"type": "url_citation", **citation}),
    )
    translator, chunks = translate_body(body)
    expected = [{"type": "url_citation", "url_citation": citation | {"start_index": 5, "end_index": 8}}]
    assert select_deltas(chunks, "annotations") == [expected] == [get_message(translator)["annotations"]]


@pytest.mark.parametrize("location", ["delta", "item"])
def test_logprobs_are_sent_once(location):
    events = make_message_events("a")
    (events[2] if location == "delta" else events[-1]["item"]["content"][0])["logprobs"] = [LOGPROB_ENTRY]
    translator, chunks = translate_body(make_response_events(*events), logprobs=True)
    expected = {"content": [LOGPROB_ENTRY], "refusal": None}
    assert [choice["logprobs"] for choice in select_choices(chunks) if "logprobs" in choice] == [expected]
    assert translator.completion["choices"][0]["logprobs"] == expected


def test_usage_has_its_details_and_is_streamed_only_on_request():
    usage = {
        "input_tokens": 9,
        "output_tokens": 4,
        "input_tokens_details": {"cached_tokens": 7},
        "output_tokens_details": {"reasoning_tokens": 3},
    }
    expected_usage = {
        "prompt_tokens": 9,
        "completion_tokens": 4,
        "total_tokens": 13,
        "prompt_tokens_details": {"cached_tokens": 7},
        "completion_tokens_details": {"reasoning_tokens": 3},
    }
    events = make_response_events(usage=usage, service_tier="flex")
    translator, chunks = translate_body(events)
    assert translator.completion["usage"] == expected_usage and "usage" not in chunks[-1]
    last_chunk = translate_body(events, stream_options={"include_usage": True}, service_tier="auto")[1][-1]
    assert (last_chunk["choices"], last_chunk["usage"], last_chunk["service_tier"]) == (
        [],
        expected_usage,
        "flex",
    )


def test_unstreamed_body_is_translated():
    response = make_lifecycle_event("completed", make_message("Hi"), make_call("{}"), object="response")[
        "response"
    ]
    _, chunks = translate_body(json.dumps(response).encode())
    assert (select_deltas(chunks), len(select_calls(chunks)), chunks[0]["id"]) == (["Hi"], 1, "resp_1")
    assert select_finish_reasons(chunks) == ["tool_calls"]


def test_error_after_the_terminal_event_withholds_the_calls():
    error_event = {"type": "error", "code": "server_error", "message": "Late."}
    _, chunks = translate_body([*make_response_events(*make_call_events("{}")), error_event])
    assert [chunk["error"]["message"] for chunk in chunks] == ["Late."]


def test_fail_keeps_the_status_and_retry_header():
    body = b'{"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}'
    translator = ChatOverResponses(CHAT_REQUEST)
    translator.feed(body)
    (chunk,) = translator.fail(UpstreamError.from_response(429, {"Retry-After": "7"}, body))
    assert chunk["error"]["code"] == "rate_limit_exceeded"
    with pytest.raises(UpstreamError) as raised:
        get_message(translator)
    assert (raised.value.status, raised.value.headers) == (429, {"retry-after": "7"})


@pytest.mark.parametrize(
    ("event_count", "expected_error"), [(4, "Connection reset."), (len(HELLO_EVENTS), None)]
)
def test_fail_has_effect_only_before_the_terminal_event(event_count, expected_error):
    translator = ChatOverResponses(CHAT_REQUEST)
    translator.feed(encode_numbered(HELLO_EVENTS[:event_count]))
    (chunk,) = translator.fail("Connection reset.")
    assert chunk.get("error", {}).get("message") == expected_error


def test_exceeded_limit_ends_the_answer_after_the_text_that_arrived():
    translator = ChatOverResponses(CHAT_REQUEST, limits=Limits(max_event_bytes=500))
    chunks = translator.feed(encode_numbered([*HELLO_EVENTS[:4], make_text_delta("x" * 600)]))
    assert select_deltas(chunks) == ["Hel"] and "max_event_bytes" in chunks[-1]["error"]["message"]
    assert translator.close() == []


def test_logprobs_count_toward_max_held_bytes():
    event = make_item_event("output_text.delta", content_index=0, delta="a", logprobs=[LOGPROB_ENTRY] * 20)
    translator = ChatOverResponses(CHAT_REQUEST | {"logprobs": True}, limits=Limits(max_held_bytes=50_000))
    chunks = translator.feed(encode_numbered([*HELLO_EVENTS[:3], *[event] * 50]))
    assert "max_held_bytes" in chunks[-1]["error"]["message"]


def test_completion_before_close_raises():
    with pytest.raises(UpstreamError, match=r"call close\(\)"):
        get_message(ChatOverResponses(CHAT_REQUEST))


@pytest.mark.parametrize(("method_name", "argument"), [("feed", "text"), ("fail", 500)])
def test_argument_of_wrong_type_raises_usage_error(method_name, argument):
    with pytest.raises(UsageError):
        getattr(ChatOverResponses(CHAT_REQUEST), method_name)(argument)
