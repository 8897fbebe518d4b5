"""A request and its answer pass through both translators, and come back with the same content."""

import json

from hypothesis import given
from hypothesis import strategies as st

from streamproto import ResponseWriter, encode_sse
from streamproto.chat import ChatOverResponses, ResponsesOverChat, UpstreamError

from ..helpers.chat_upstream import DONE, encode_chunk, list_calls

TEXTS = st.text('ab "\\\n{}é🎉', min_size=1, max_size=8)
CALLS = st.lists(
    st.tuples(st.sampled_from(["add", "negate"]), TEXTS.map(lambda text: json.dumps({"a": text}))), max_size=3
)
TOOLS = [
    {"type": "function", "name": name, "parameters": {"type": "object"}, "strict": False}
    for name in ("add", "negate")
]


def create_translators(**settings):
    outer = ResponsesOverChat({"model": "m", "input": "Hi", "tools": TOOLS, **settings})
    return outer, ChatOverResponses(outer.upstream_request)


def relay_events(events, chunk_size=1000):
    """Return the result that a Responses client reads after both translations of `events`."""
    outer, inner = create_translators()
    body = b"".join(map(encode_sse, events))
    chunks = [
        chunk
        for start in range(0, len(body), chunk_size)
        for chunk in inner.feed(body[start : start + chunk_size])
    ]
    for chunk in chunks + inner.close():
        outer.feed(encode_chunk(**chunk))
    outer.feed(DONE)
    return outer.result


@given(st.lists(TEXTS, max_size=3), st.lists(TEXTS, max_size=3), CALLS, st.booleans(), st.integers(1, 500))
def test_answer_keeps_its_content_outcome_and_usage(
    reasoning_deltas, text_deltas, calls, is_complete, chunk_size
):
    writer = ResponseWriter(model="m", tools=TOOLS)
    events = writer.start()
    for delta in reasoning_deltas:
        events += writer.reasoning(delta)
    for delta in text_deltas:
        events += writer.text(delta)
    for name, arguments in calls if is_complete else ():
        events += writer.call(name, arguments)
    usage = {
        "input_tokens": 9,
        "input_tokens_details": {"cached_tokens": 4},
        "output_tokens": 5,
        "output_tokens_details": {"reasoning_tokens": 2},
    }
    events += writer.complete(usage=usage) if is_complete else writer.incomplete(usage=usage)

    result, expected = relay_events(events, chunk_size), writer.result
    assert (result.outcome, result.text, result.reasoning) == (
        expected.outcome,
        expected.text,
        expected.reasoning,
    )
    assert list_calls(result) == list_calls(expected)
    assert [call.call_id for call in result.calls] == [call.call_id for call in expected.calls]
    assert result.usage == expected.usage


@given(st.lists(st.tuples(TEXTS, CALLS), min_size=1, max_size=3))
def test_request_keeps_its_items_and_settings(turns):
    items = []
    for text, calls in turns:
        items.append({"type": "message", "role": "user", "content": text})
        call_ids = [f"call_{len(items)}_{index}" for index in range(len(calls))]
        for call_id, (name, arguments) in zip(call_ids, calls, strict=True):
            items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
        items += [
            {"type": "function_call_output", "call_id": call_id, "output": text} for call_id in call_ids
        ]
    settings = {"temperature": 0.5, "max_output_tokens": 99, "tool_choice": "required", "tools": TOOLS}

    request = create_translators(input=items, **settings)[1].upstream_request
    assert [{"type": "message"} | item for item in request["input"]] == items
    assert {key: request[key] for key in settings} == settings


def test_error_keeps_its_status_code_and_retry_after():
    error = UpstreamError.from_response(
        503, {"Retry-After": "7"}, b'{"error": {"message": "M", "code": "busy"}}'
    )
    writer = ResponseWriter(model="m")
    result_error = relay_events(writer.start() + writer.fail(error.error)).error
    assert (result_error.status, result_error.code, result_error.retry_after) == (503, "busy", 7)
