"""`ResponseWriter`: invalid arguments and calls in an invalid state."""

import pytest

from streamproto import ResponseWriter, UsageError
from streamproto.items import FunctionCall
from tests.helpers.builders import (
    make_added_event,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_text_delta,
)
from tests.helpers.writer_setup import start_writer


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda writer: writer.start(),
        lambda writer: writer.text(None),
        lambda writer: writer.reasoning("a", encrypted_content=1),
        lambda writer: writer.end_item(content=1),
        lambda writer: writer.custom_call("f", "a", call_id="open"),
        lambda writer: writer.begin_item({}),
        lambda writer: writer.finish_item("none"),
        lambda writer: writer.call(None, "{}"),
        lambda writer: writer.call("other", "", call_id="open"),
        lambda writer: writer.call("f", "", call_id="finished"),
        lambda writer: writer.end_call("none"),
        lambda writer: writer.complete(status="failed"),
        lambda writer: writer.incomplete(usage={"input_tokens": "1"}),
        lambda writer: writer.fail(ValueError("secret")),
        lambda writer: writer.annotation({"x": object()}),
        lambda writer: writer.item({"id": "no type"}),
        lambda writer: writer.progress("none", "searching"),
        lambda writer: writer.text("a", logprobs=[{"token": 1}]),
        lambda writer: writer.item(FunctionCall(name="f", call_id="open")),
        lambda writer: writer.send(make_text_delta("a", "unknown", 9)),
        lambda writer: writer.send(make_text_delta(None)),
        lambda writer: writer.send(make_added_event(make_message(id="skips an index"), 9)),
        lambda writer: writer.send(make_done_event(make_message("other text", "msg_1_2"), 2)),
        lambda writer: writer.send(make_lifecycle_event("completed")),
    ],
)
def test_invalid_call_raises_usage_error_and_leaves_writer_unchanged(invalid_call):
    def write_response(action):
        writer, events = start_writer()
        events += writer.call("f", "{}", call_id="finished") + writer.end_call("finished")
        events += writer.call("f", "{", call_id="open") + writer.text("a")
        action(writer)
        events += writer.text("b") + writer.call("f", "}", call_id="open") + writer.complete()
        assert writer.result.violations == []
        return events

    assert write_response(lambda writer: pytest.raises(UsageError, invalid_call, writer)) == write_response(
        lambda writer: None
    )


def test_write_before_start_or_after_terminal_event_raises_usage_error():
    ended_writer, _ = start_writer()
    ended_writer.text("a")
    ended_writer.fail("boom")
    for writer in ResponseWriter(model="m"), ended_writer:
        for method in writer.text, writer.call, writer.fail, writer.incomplete:
            with pytest.raises(UsageError):
                method("a")


def test_complete_rejects_usage_with_chat_completions_field_names():
    writer = ResponseWriter(model="m")
    writer.start()
    with pytest.raises(UsageError, match="input_tokens"):
        writer.complete(usage={"prompt_tokens": 1, "completion_tokens": 2})


def test_circular_setting_raises_usage_error():
    metadata = {}
    metadata["self"] = [metadata]
    with pytest.raises(UsageError, match="settings must be JSON data"):
        ResponseWriter(model="m", metadata=metadata)


@pytest.mark.parametrize(
    ("invalid_call", "expected_message"),
    [
        (lambda writer: writer.text(1), "delta must be a string, got int"),
        (lambda writer: writer.custom_call("f", 1), "input must be a string, got int"),
        (lambda writer: writer.call("g", call_id="open"), "call_id='open' has the name 'f', got name='g'"),
        (lambda writer: writer.end_call("other"), "unknown call_id='other'"),
        (lambda writer: writer.finish_item("other"), "unknown item_id='other'"),
        (lambda writer: writer.text("a", logprobs=[{}]), r"logprobs\[0\] must have"),
        (lambda writer: writer.complete(usage={"input_tokens": "1"}), "invalid usage: input_tokens"),
    ],
)
def test_usage_error_names_parameter(invalid_call, expected_message):
    writer, _ = start_writer()
    writer.call("f", call_id="open")
    with pytest.raises(UsageError, match=expected_message):
        invalid_call(writer)


@pytest.mark.parametrize(
    ("end_arguments", "message"),
    [
        (lambda writer: writer.fail("overloaded"), "the response has ended"),
        (lambda writer: writer.incomplete(), "the response has ended"),
        (lambda writer: writer.end_call("call_1"), "expected open"),
        (
            lambda writer: writer.send(
                {
                    "type": "response.function_call_arguments.done",
                    "item_id": "fc_1",
                    "output_index": 0,
                    "arguments": '{"a":',
                }
            ),
            "has had the done event",
        ),
    ],
)
def test_call_delta_after_arguments_ended_raises_usage_error(end_arguments, message):
    writer = ResponseWriter(model="m")
    writer.start()
    writer.call("f", "{", call_id="call_1", id="fc_1")
    assert [event.delta for event in writer.call(None, '"a":', call_id="call_1")] == ['"a":']
    end_arguments(writer)
    with pytest.raises(UsageError, match=message):
        writer.call(None, "1}", call_id="call_1")
