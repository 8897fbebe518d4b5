"""A server error gives the failed outcome, whatever its position, number, id or envelope."""

import pytest

from streamproto import (
    ResponseStream,
    ResponseWriter,
    parse,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
)
from tests.helpers.parameters import MODES
from tests.helpers.reading import get_rule_names, read_stream, read_with_sdk
from tests.helpers.repairing import get_repaired_events, repair_and_read

RATE_LIMIT_ERROR = {"code": "rate_limit_exceeded", "message": "Slow down."}


@pytest.mark.parametrize("name", ["cancelled", "canceled"])
def test_cancelled_event_ends_response_as_failed(name):
    body = encode_numbered(
        [make_lifecycle_event("created"), *make_message_events("Half")[:3], make_lifecycle_event(name)]
    )
    for result in parse(body), repair_and_read(body)[1]:
        assert result.outcome == "failed"
        assert result.text == "Half"
    assert "status-mismatch" not in get_rule_names(parse(body))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "body",
    [
        encode_numbered(
            [
                *HELLO_EVENTS[:-1],
                make_lifecycle_event("completed", make_message("Hello"), error=RATE_LIMIT_ERROR),
            ]
        ),
        encode_numbered([*HELLO_EVENTS, {"type": "error", **RATE_LIMIT_ERROR}]),
        encode_numbered([*HELLO_EVENTS, make_lifecycle_event("failed", error=RATE_LIMIT_ERROR)]),
        encode_numbered([make_lifecycle_event("failed", error=RATE_LIMIT_ERROR)]),
        encode_numbered(HELLO_EVENTS[:4])
        + encode_unnumbered(
            [make_lifecycle_event("failed", id="other", error=RATE_LIMIT_ERROR) | {"sequence_number": 0}]
        ),
        encode_numbered(HELLO_EVENTS[:4])
        + encode_unnumbered(
            [make_lifecycle_event("failed", error=RATE_LIMIT_ERROR) | {"sequence_number": "last"}]
        ),
        encode_numbered([*HELLO_EVENTS[:4], {"type": "response.failed", "error": RATE_LIMIT_ERROR}]),
        encode_numbered([*HELLO_EVENTS[:4], make_lifecycle_event("failed", error={"detail": "Slow down."})]),
        encode_numbered([*HELLO_EVENTS[:4], make_lifecycle_event("failed", error="Slow down.")]),
        encode_numbered(HELLO_EVENTS[:4]) + encode_unnumbered([{"message": "Slow down."}]),
        encode_numbered(HELLO_EVENTS[:4]) + encode_unnumbered([{"detail": [{"msg": "Slow down."}]}]),
        encode_numbered(HELLO_EVENTS[:4])
        + encode_unnumbered([{"object": "error", "type": "BadRequestError", "message": "Slow down."}]),
        encode_numbered(HELLO_EVENTS[:4])
        + encode_unnumbered([{"error": "Too Many Requests", "message": "Slow down."}]),
        encode_numbered(HELLO_EVENTS[:4])
        + encode_unnumbered([{"type": "error", "error": {"error": {"message": "Slow down."}}}]),
        encode_numbered(HELLO_EVENTS[:4]) + b"event: error\ndata: Slow down.\n\n",
        encode_numbered(HELLO_EVENTS[:4])
        + b'event: error\ndata: {"type":"overload","message":"Slow down."}\n\n',
        encode_numbered(HELLO_EVENTS[:4]) + b'{\n  "error": {"message": "Slow down."}\n}',
    ],
    ids=[
        "error in completed",
        "error after completed",
        "failed after completed",
        "failed without created",
        "failed with other id",
        "failed with invalid number",
        "failed without response",
        "failed with detail",
        "failed with string error",
        "bare message",
        "detail list",
        "error object",
        "error string and message",
        "nested error",
        "plain text block",
        "unknown type in error block",
        "trailing JSON",
    ],
)
def test_server_error_gives_failed_outcome_and_sdk_raises_after_repair(body, mode):
    events, result, error = read_stream(body, mode=mode)
    assert error is None
    assert result.outcome == "failed"
    assert result.error.message == "Slow down."
    if mode == "repair":
        assert parse(encode_events(events)).error.message == "Slow down."
        with pytest.raises(Exception, match="Slow down."):
            read_with_sdk(encode_events(events))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "block",
    [
        b'error: {"message":"boom","code":500}',
        b'data: {"type":"server_error","error":{"message":"boom"}}',
        b'data: [{"error":{"message":"boom"}}]',
        b"event: response.failed\ndata: boom",
    ],
)
def test_server_error_in_nonstandard_envelope_gives_failed_outcome(block, mode):
    result = parse(encode_numbered(HELLO_EVENTS[:4]) + block + b"\n\ndata: [DONE]\n\n", mode=mode)
    assert result.outcome == "failed"
    assert result.error.message == "boom"


@pytest.mark.parametrize("empty_error", [None, {}, {"code": "", "message": ""}])
def test_empty_error_in_response_is_ignored(empty_error):
    events = make_response_events(*make_message_events("a"), error=empty_error)
    assert parse(encode_numbered(events)).outcome == "completed"


@pytest.mark.parametrize("mode", MODES)
def test_top_level_error_in_completed_event_gives_failed_outcome_unless_empty(mode):
    def parse_with_error(error):
        return parse(encode_numbered([*HELLO_EVENTS[:-1], HELLO_EVENTS[-1] | {"error": error}]), mode=mode)

    result = parse_with_error({"message": "boom"})
    assert result.outcome == "failed"
    assert result.error.message == "boom"
    assert result.text == "Hello"
    for empty_error in None, {}, False:
        assert parse_with_error(empty_error).outcome == "completed"


def test_failure_of_second_response_does_not_affect_first():
    result = parse(
        encode_numbered(HELLO_EVENTS)
        + encode_numbered(make_response_events(ending="failed", id="r2", error=RATE_LIMIT_ERROR)),
        mode="tolerant",
    )
    assert result.outcome == "completed"
    assert result.error is None


def test_fail_abort_and_repair_emit_error_event_before_response_failed():
    writer = ResponseWriter(model="m")
    stream = ResponseStream()
    opening_events = writer.start() + writer.text("Half")
    list(stream.feed(encode_events(opening_events)))
    for failure_events in (
        writer.fail("boom"),
        stream.abort("boom"),
        get_repaired_events(encode_events(opening_events))[-2:],
    ):
        assert [event.type for event in failure_events] == ["error", "response.failed"]
        assert (
            failure_events[0]["message"]
            == failure_events[0]["error"]["message"]
            == failure_events[1].response.error.message
        )
