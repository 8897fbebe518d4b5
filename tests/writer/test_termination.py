"""`ResponseWriter.fail`, `cancel`, `interrupt` and `when_ended`."""

import pytest

from streamproto import UsageError, parse
from tests.helpers.builders import encode_events
from tests.helpers.writer_setup import SDK_EVENT_ADAPTER, start_writer


@pytest.mark.parametrize("error", ["Slow down.", {"message": "Slow down.", "code": "other"}])
def test_fail_sets_code_in_error_event_and_response(error):
    writer, _ = start_writer()
    error_event, failed_event = writer.fail(error, code="rate_limit_exceeded")
    assert error_event.code == failed_event.response.error.code == "rate_limit_exceeded"
    assert "code" not in failed_event.response


def test_fail_rejects_non_string_code():
    writer, _ = start_writer()
    with pytest.raises(UsageError, match="code must be"):
        writer.fail("Slow down.", code=429)
    assert writer.result.outcome == "in_progress"


def test_cancel_keeps_text_withholds_calls_and_ignores_later_writes():
    writer, events = start_writer()
    events += writer.call("delete", '{"path"', call_id="call_1") + writer.text("Partial")
    (terminal_event,) = writer.cancel(usage={"input_tokens": 3, "output_tokens": 2})
    SDK_EVENT_ADAPTER.validate_python(terminal_event.to_dict())
    result = parse(encode_events([*events, terminal_event]))
    assert (result.outcome, result.response.status, result.response.error) == ("failed", "cancelled", None)
    assert (result.text, result.calls, result.violations, result.usage.total_tokens) == ("Partial", [], [], 5)
    assert writer.text("More") + writer.complete() + writer.cancel() == []


def test_interrupt_discards_open_items_and_ignores_later_writes():
    writer, events = start_writer()
    events += writer.text("Kept") + writer.call("delete", "{}", call_id="call_1") + writer.text("Partial")
    interrupt_events = writer.interrupt()
    assert [event.type for event in interrupt_events] == [
        *["response.output_item.interrupted"] * 2,
        "response.incomplete",
    ]
    result = parse(encode_events(events + interrupt_events))
    assert (result.text, result.calls, result.violations) == ("Kept", [], [])
    assert result.output == list(interrupt_events[-1].response.output)
    assert result.response.incomplete_details.reason == "interrupted"
    assert writer.text("More") + writer.end_call("call_1") + writer.complete() == []


@pytest.mark.parametrize("has_callback", [False, True])
def test_relayed_rejection_ends_response_with_or_without_callback(has_callback):
    writer, _ = start_writer()
    if has_callback:
        writer.when_ended(lambda: None)
    events = writer.send({"type": "error", "message": "Rejected."})
    assert [event.type for event in events] == ["error", "response.failed"]
    assert writer.fail("Again.") == []


def test_callback_exception_loses_no_event_and_skips_no_callback():
    writer, _ = start_writer()
    outcomes = []
    writer.when_ended(lambda: 1 / 0)
    writer.when_ended(lambda: outcomes.append(writer.result.outcome))
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        events = writer.complete()
    assert (events[-1].type, outcomes) == ("response.completed", ["completed"])
