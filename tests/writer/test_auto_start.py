"""`ResponseWriter(auto_start=True)`."""

import pytest

from streamproto import ResponseWriter, UsageError

START_TYPES = ["response.created", "response.in_progress"]


@pytest.mark.parametrize(
    "write",
    [
        lambda writer: writer.start(),
        lambda writer: writer.text("A"),
        lambda writer: writer.call("f", "{}"),
        lambda writer: writer.fail("No."),
        lambda writer: writer.send({"type": "keepalive"}),
    ],
)
def test_first_write_returns_the_start_events_and_start_then_returns_none(write):
    writer = ResponseWriter(model="m", auto_start=True)
    assert [event.type for event in write(writer)[:2]] == START_TYPES
    assert writer.start() == []


def test_invalid_first_write_leaves_the_start_events_for_the_next():
    writer = ResponseWriter(model="m", auto_start=True)
    with pytest.raises(UsageError):
        writer.text(5)
    assert [event.type for event in writer.complete()] == [*START_TYPES, "response.completed"]


def test_relayed_created_event_is_the_start():
    created, _ = ResponseWriter(model="upstream").start()
    (event,) = ResponseWriter(model="m", auto_start=True).send(created)
    assert event.response.model == "upstream"
