"""Replies that do not identify their request still end it, and no user input is lost."""

import pytest

from streamproto import Connection, InjectFrame, LimitExceeded, Limits, ProtocolError
from tests.helpers.connection import feed_events
from tests.helpers.lanes import (
    ALL_MODES,
    ERROR_EVENT,
    SERVER_ERROR,
    STEER_FAILED,
    make_accepted_event,
    make_response,
    queue_steer,
    start_response,
)


@ALL_MODES
@pytest.mark.parametrize("is_accepted", [False, True])
@pytest.mark.parametrize("fields", [{}, {"steer": None}, {"steer": {}}, {"steer": "x"}])
def test_steer_failed_without_reference_fails_the_only_steer(mode, is_accepted, fields):
    connection = Connection(mode=mode)
    turn, remaining_events = start_response(connection, "a")
    steer = connection.steer("x")
    replies = [make_accepted_event(turn)] * is_accepted + [STEER_FAILED | fields]
    feed_events(connection, *replies, *remaining_events, stream_id="a")
    assert steer.state == "failed"
    assert steer.error.code == "invalid_input"
    assert turn.result.outcome == "completed"
    assert (connection.idle, connection.reclaim_input()) == (True, steer.to_input())


@pytest.mark.parametrize("failed_index", [0, 1])
def test_steer_failed_without_reference_is_resolved_by_the_other_steers_reply(failed_index):
    connection = Connection()
    turns = [start_response(connection, stream_id)[0] for stream_id in "ab"]
    steers = [connection.steer(turn.id, turn) for turn in turns]
    feed_events(connection, STEER_FAILED)
    assert [steer.state for steer in steers] == ["sent", "sent"]
    feed_events(connection, make_accepted_event(turns[1 - failed_index]))
    assert (steers[failed_index].state, steers[1 - failed_index].state) == ("failed", "accepted")


@pytest.mark.parametrize("failure", [STEER_FAILED, ERROR_EVENT])
@pytest.mark.parametrize(("failed_id", "committed_id"), ["ab", "ba"])
def test_failure_of_one_of_two_successors_is_resolved_by_the_other(failure, failed_id, committed_id):
    connection = Connection()
    steers = {stream_id: queue_steer(connection, stream_id)[1] for stream_id in "ab"}
    feed_events(connection, failure)
    successor_events = make_response("c", previous_response_id=f"resp_{committed_id}")
    feed_events(connection, *successor_events, stream_id=committed_id)
    assert (steers[failed_id].state, steers[committed_id].state) == ("failed", "committed")
    assert (connection.idle, connection.reclaim_input()) == (True, steers[failed_id].to_input())


def test_inject_reply_without_response_id_answers_the_only_command():
    connection = Connection()
    turn, _ = start_response(connection, None)
    output = {"type": "function_call_output", "call_id": "call_1", "output": "7"}
    command = connection.send(InjectFrame(response_id=turn.id, input=[output]))
    feed_events(connection, {"type": "response.inject.failed", "error": SERVER_ERROR})
    assert (command.state, command.error.code) == ("failed", "server_error")


@pytest.mark.parametrize("message", ['{"type":"error","error":{"mess', '{"type":"response.failed","resp'])
def test_undecodable_reply_ends_the_create(message):
    connection = Connection(mode="tolerant")
    turn = connection.create()
    list(connection.feed(message))
    assert connection.idle
    assert turn.result.outcome in ("failed", "truncated")


def test_undecodable_steer_failed_fails_the_steer_and_not_its_target():
    connection = Connection()
    turn, remaining_events = start_response(connection, None)
    steer = connection.steer("x")
    with pytest.raises(ProtocolError):
        list(connection.feed('{"type":"response.steer.failed","ste'))
    feed_events(connection, *remaining_events)
    assert steer.state == "failed"
    assert turn.result.outcome == "completed"
    assert connection.idle is True


def test_steer_failed_over_the_memory_limit_fails_the_steer():
    connection = Connection(limits=Limits(max_held_bytes=100_000))
    steer = connection.steer("x", "resp_1")
    reply = {"steer": {"previous_response_id": "resp_1"}, "error": {"message": "x" * 90_000}}
    with pytest.raises(LimitExceeded):
        feed_events(connection, STEER_FAILED | reply)
    assert (connection.idle, connection.reclaim_input()) == (True, steer.to_input())


@pytest.mark.parametrize("limits", [Limits(), Limits(max_held_bytes=50_000)])
def test_reclaim_input_returns_every_failed_steer_in_send_order(limits):
    connection = Connection(limits=limits)
    texts = [f"Message {index}" for index in range(600)]
    for text in texts:
        connection.steer(text, "resp_1")
        feed_events(connection, STEER_FAILED | {"steer": {"previous_response_id": "resp_1"}})
    assert [message["content"] for message in connection.reclaim_input()] == texts
    assert connection.reclaim_input() == []
