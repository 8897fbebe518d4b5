"""Failures that arrive after `response.completed`."""

import pytest

from streamproto import Connection, Conversation, ResponseError
from streamproto.frames import UnknownFrame
from tests.helpers.builders import make_call_events, make_lifecycle_event, make_response_events, number_events
from tests.helpers.connection import feed_events
from tests.helpers.lanes import (
    ALL_MODES,
    ERROR_EVENT,
    SERVER_ERROR,
    get_outcomes,
    make_response,
    queue_steer,
    start_response,
)


@pytest.mark.parametrize("mode", ["strict", "tolerant"])
@pytest.mark.parametrize(("stream_id", "echoed_id"), [(None, None), ("a", "a"), ("a", None)])
@pytest.mark.parametrize("failure", [make_lifecycle_event("failed", error=SERVER_ERROR), ERROR_EVENT])
def test_failure_after_completed_fails_the_turn(mode, stream_id, echoed_id, failure):
    connection = Connection(mode=mode)
    turn = connection.create(stream_id=stream_id)
    *events, failure = number_events([*make_response_events(*make_call_events("{}")), failure])
    feed_events(connection, *events, stream_id=stream_id)
    feed_events(connection, failure, stream_id=echoed_id)
    assert turn.result.outcome == "failed"
    assert turn.result.error.code == "server_error"
    assert connection.idle is True


@ALL_MODES
@pytest.mark.parametrize(("stream_id", "echoed_id"), [(None, None), ("a", "a"), ("a", None)])
@pytest.mark.parametrize("code", ["server_error", "content_filter"])
def test_unnumbered_error_after_completed_fails_the_conversation(mode, stream_id, echoed_id, code):
    connection = Connection(mode=mode)
    conversation = Conversation(model="m", input="x", **({"stream_id": stream_id} if stream_id else {}))
    conversation.to_send(connection)
    feed_events(
        connection, *number_events(make_response_events(*make_call_events("{}"))), stream_id=stream_id
    )
    assert len(conversation.calls) == 1
    feed_events(connection, {"type": "error", "error": {"code": code, "message": "x"}}, stream_id=echoed_id)
    with pytest.raises(ResponseError):
        conversation.to_send(connection)
    assert (conversation.result.error.code, conversation.calls) == (code, [])


def test_unnumbered_error_without_stream_id_fails_neither_of_two_ended_lanes():
    connection = Connection()
    turns = [connection.create(stream_id=stream_id) for stream_id in "ab"]
    for stream_id in "ab":
        feed_events(connection, *make_response(stream_id), stream_id=stream_id)
    feed_events(connection, ERROR_EVENT)
    assert (get_outcomes(*turns), connection.errors[0].scope) == (["completed"] * 2, "unknown")


def test_rejection_of_unknown_frame_does_not_fail_the_ended_turn():
    connection = Connection()
    turn, remaining_events = start_response(connection, None)
    connection.send(UnknownFrame(type="acme.ping"))
    rejection = {"type": "error", "status": 400, "error": {"code": "invalid_type", "message": "x"}}
    feed_events(connection, *remaining_events, rejection)
    assert (turn.result.outcome, connection.errors[0].scope) == ("completed", "unknown")


@pytest.mark.parametrize("has_started", [False, True])
def test_failure_after_completed_does_not_fail_the_next_turn(has_started):
    connection = Connection()
    first = connection.create()
    second = connection.create()
    second_events = make_response("b")
    second_events.insert(int(has_started), make_lifecycle_event("failed", id="resp_a", error=SERVER_ERROR))
    feed_events(connection, *make_response("a"), *second_events)
    assert (get_outcomes(first, second), second.result.text) == (["failed", "completed"], "b")


def test_failure_after_completed_makes_committed_steer_reclaimable():
    connection = Connection()
    target, steer = queue_steer(connection, None)
    feed_events(connection, *make_response("b", previous_response_id=target.id))
    assert connection.reclaim_input() == []
    feed_events(connection, make_lifecycle_event("failed", id="resp_b", error=SERVER_ERROR))
    assert (connection.reclaim_input(), connection.reclaim_input()) == (steer.to_input(), [])
