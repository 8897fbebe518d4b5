"""How a response ends: finish reasons, errors, truncation, and a writer that something else has ended."""

import json

import pytest

from streamproto import UsageError
from streamproto.chat import ResponsesOverChat, UpstreamError
from streamproto.server import ResponseStore

from ...helpers.chat_upstream import (
    DONE,
    END,
    encode_call,
    encode_chunk,
    encode_delta,
    encode_finish,
    list_calls,
    make_request,
    read_result,
    translate_body,
)

TEXT = encode_delta(content="A")
ERROR = {"message": "Slow down.", "code": "rate_limit_exceeded", "retry_after": 3}
ERROR_JSON = json.dumps({"error": ERROR}).encode()


@pytest.mark.parametrize("end_marker", [DONE, b"", b"data: [DONE]", b"data: [DO"])
@pytest.mark.parametrize(
    ("finish_reason", "expected_outcome", "expected_reason"),
    [
        ("stop", "completed", None),
        ("tool_calls", "completed", None),
        ("function_call", "completed", None),
        ("eos", "completed", None),
        ("length", "incomplete", "max_output_tokens"),
        ("MAX_TOKENS", "incomplete", "max_output_tokens"),
        ("model_context_window_exceeded", "incomplete", "max_output_tokens"),
        ("content_filter", "incomplete", "content_filter"),
        ("content_filter: PROHIBITED_CONTENT", "incomplete", "content_filter"),
        ("guardrail_intervened", "incomplete", "content_filter"),
        ("sensitive", "incomplete", "content_filter"),
        ("abort", "failed", None),
        ("network_error", "failed", None),
        ("insufficient_system_resource", "failed", None),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "failed", None),
    ],
)
def test_finish_reason_selects_the_ending(finish_reason, expected_outcome, expected_reason, end_marker):
    result = read_result(TEXT + encode_finish(finish_reason) + end_marker)
    details = result.response.incomplete_details
    assert (result.outcome, details and details.reason, result.text) == (
        expected_outcome,
        expected_reason,
        "A",
    )


@pytest.mark.parametrize("finish_reason", [None, "", "null"])
def test_answer_without_a_finish_reason_needs_done(finish_reason):
    assert read_result(TEXT + encode_finish(finish_reason) + DONE).outcome == "completed"
    assert "truncated" in read_result(TEXT + encode_finish(finish_reason)).error.message


@pytest.mark.parametrize("finish_reasons", [("length", "stop"), ("stop", "content_filter")])
def test_stop_does_not_hide_another_finish_reason(finish_reasons):
    assert read_result(TEXT + b"".join(map(encode_finish, finish_reasons))).outcome == "incomplete"


ERROR_FORMS = {
    "chunk": b"data: %b\n\n" % ERROR_JSON,
    "unterminated chunk": b"data: %b" % ERROR_JSON,
    "typed chunk": encode_chunk(type="gateway", error=ERROR),
    "bare object": encode_chunk(object="error", **ERROR),
    "named block": b"event: error\n" + encode_chunk(**ERROR),
    "beside choices": encode_finish("error", error=ERROR),
    "in a choice": encode_chunk(choices=[{"error": ERROR}]),
    "x_groq": encode_chunk(x_groq={"error": ERROR}),
    "unframed": ERROR_JSON,
    "array": b"data: [%b]\n\n" % ERROR_JSON,
    "error field": b"error: %b\n\n" % json.dumps(ERROR).encode(),
}


@pytest.mark.parametrize(
    "prefix", [b"", TEXT, TEXT + encode_finish()], ids=["first", "after text", "after stop"]
)
@pytest.mark.parametrize("form", ERROR_FORMS)
def test_error_in_any_form_keeps_its_code_and_retry_delay(form, prefix):
    translator, _ = translate_body(prefix + ERROR_FORMS[form])
    error = translator.result.error
    assert (error.message, error.code, error.status) == ("Slow down.", "rate_limit_exceeded", 429)
    assert error.retry_after == 3 and translator.error.headers == {"retry-after": "3"}
    assert translator.result.text == ("A" if prefix else "")


def test_error_with_status_200_in_base_resp_is_reported():
    body = json.dumps(
        {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}
    )
    error = read_result(body.encode()).error
    assert (error.code, error.message, error.retryable) == ("1008", "insufficient balance", False)
    assert read_result(encode_finish(base_resp={"status_code": 0, "status_msg": ""})).outcome == "completed"


def test_http_error_keeps_its_status_code_and_retry_after():
    translator = ResponsesOverChat(make_request())
    error = UpstreamError.from_response(
        503, {"Retry-After": "7"}, b'{"error": {"message": "M", "code": "busy"}}'
    )
    event_types = [event.type for event in translator.fail(error)]
    assert event_types == ["response.created", "response.in_progress", "error", "response.failed"]
    result_error = translator.result.error
    assert (result_error.status, result_error.code, result_error.retry_after) == (503, "busy", 7)
    assert translator.error is error


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        (b"", "no Chat Completions choice"),
        (DONE, "no Chat Completions choice"),
        (b"<html><title>Bad Gateway</title>", "an HTML page: Bad Gateway"),
        (b"\x1f\x8b\x08", "gzip"),
        (b'{"choices": [', "a chunk is invalid"),
        (TEXT + b"data: {oops\n\n" + END, f"at byte {len(TEXT)}: a chunk is invalid"),
        (TEXT + b'data: {"choices": [{"delta": {"content": "\xff"}}]}\n\n' + END, "a chunk is invalid"),
        (TEXT + encode_finish() + b'data: {"choices": 1}', "$.choices"),
    ],
)
def test_invalid_body_fails_with_the_cause_and_what_had_arrived(body, expected_text):
    result = read_result(body)
    assert result.outcome == "failed" and expected_text in result.error.message
    assert result.text == ("A" if body.startswith(TEXT) else "")


VALID_BODY = TEXT + encode_delta(content="é") + END
BODIES = {
    "crlf": (VALID_BODY.replace(b"\n", b"\r\n"), "completed"),
    "no spaces": (VALID_BODY.replace(b"data: ", b"data:"), "completed"),
    "no blank lines": (VALID_BODY.replace(b"\n\n", b"\n"), "completed"),
    "json lines": (VALID_BODY.replace(b"data: ", b""), "completed"),
    "heartbeats": (b": a\n\nevent: ping\ndata: x\n\ndata:\n\ndata: {}\n\n" + VALID_BODY, "completed"),
    "error after done": (VALID_BODY + ERROR_JSON + b"\n\n", "completed"),
    "error line before done": (VALID_BODY.replace(DONE, ERROR_JSON + b"\n\n" + DONE + b"0\n\n"), "failed"),
}


@pytest.mark.parametrize(("body", "expected_outcome"), BODIES.values(), ids=BODIES)
def test_result_is_the_same_for_every_split(body, expected_outcome):
    for offset in range(len(body)):
        translator = ResponsesOverChat(make_request())
        events = translator.feed(body[:offset]) + translator.feed(body[offset:]) + translator.close()
        assert (events[-1].response.status, translator.result.text) == (expected_outcome, "Aé"), offset


@pytest.mark.parametrize(
    "separator", [b"", encode_finish("tool_calls")], ids=["one finish", "finish per call"]
)
def test_body_truncated_at_any_offset_has_no_partial_call(separator):
    body = encode_call(0, "x", "add", '{"a":1}') + separator
    body += (
        encode_call(1, "y", "add") + encode_call(1, arguments='{"b"') + encode_call(1, arguments=":2}") + END
    )
    expected_calls = [("add", '{"a":1}'), ("add", '{"b":2}')]
    for offset in range(len(body)):
        translator = ResponsesOverChat(make_request(tools=[]))
        events = translator.feed(body[:offset]) + translator.close()
        done_calls = [
            (event.item.name, event.item.arguments) for event in events if event.type.endswith("item.done")
        ]
        assert list_calls(translator.result) == done_calls == expected_calls[: len(done_calls)], offset
    assert done_calls == expected_calls


@pytest.mark.parametrize("method_name", ["interrupt", "cancel", "incomplete"])
def test_translator_is_silent_after_its_writer_has_ended(method_name):
    job = ResponseStore().begin(make_request())
    job.writer.start()
    translator = ResponsesOverChat(job)
    assert (
        translator.feed(encode_call(0, "c", "shell", '{"commands": ["l'))[0].type
        == "response.output_item.added"
    )
    getattr(job.writer, method_name)()
    assert translator.feed(encode_call(arguments='s"]}') + END) == []
    assert translator.start() == translator.fail("Lost.") == translator.close() == []
    assert translator.result.awaiting == [] and translator.error is None


def test_transport_error_keeps_the_text():
    translator = ResponsesOverChat(make_request())
    translator.feed(TEXT)
    assert translator.fail("Reset \ud800.")[-1].response.error.code == "server_error"
    assert (translator.result.text, translator.error.status, translator.close()) == ("A", 502, [])


@pytest.mark.parametrize(("method_name", "argument"), [("feed", "text"), ("fail", OSError())])
def test_argument_of_a_wrong_type_raises_usage_error(method_name, argument):
    with pytest.raises(UsageError):
        getattr(ResponsesOverChat(make_request()), method_name)(argument)
