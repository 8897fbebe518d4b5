"""The request, response or connection to which an `error` event is attributed."""

import pytest

from streamproto import Connection, TruncatedStream
from streamproto.frames import UnknownFrame
from tests.helpers.builders import make_lifecycle_event, make_response_events, number_events
from tests.helpers.connection import (
    feed_events,
    make_error_event,
    make_steer_reply,
    make_successor_events,
    start_connection,
)


def test_error_fails_queued_create_and_not_running_response():
    connection, turn, remaining_events = start_connection(stream_id="a")
    rejected_turn = connection.create(stream_id="a", previous_response_id="gone")
    feed_events(
        connection, make_error_event(code="previous_response_not_found"), *remaining_events, stream_id="a"
    )
    assert turn.result.outcome == "completed"
    assert rejected_turn.result.outcome == "failed"
    assert rejected_turn.result.error.message == "no"
    assert connection.idle is True
    assert connection.errors[-1].scope == "create"
    assert connection.errors[-1].subject == rejected_turn


def test_numbered_error_fails_response_before_failed_event():
    connection, turn, _ = start_connection()
    feed_events(connection, make_error_event(sequence_number=1))
    assert (turn.result.outcome, connection.idle) == ("failed", True)
    queued = connection.create()
    feed_events(connection, make_lifecycle_event("failed") | {"sequence_number": 2})
    assert (turn.result.violations, queued.result.outcome) == ([], "in_progress")


def test_error_with_input_param_fails_unanswered_steer():
    connection, turn, remaining_events = start_connection(stream_id="a")
    steer = connection.steer("a")
    feed_events(connection, make_error_event("input[0].content"))
    feed_events(connection, *remaining_events, stream_id="a")
    assert steer.state == "failed"
    assert steer.error.message == "no"
    assert turn.result.outcome == "completed"
    assert connection.idle is True


@pytest.mark.parametrize("accepted_request", ["create", "steer", "neither"])
def test_ambiguous_error_is_attributed_only_after_later_event(accepted_request):
    connection, _, remaining_events = start_connection(stream_id="a")
    steer = connection.steer("a")
    turn = connection.create()
    feed_events(connection, make_error_event("input"))
    report = connection.errors[-1]
    assert report.scope == "unknown"
    assert set(report.candidates) == {steer, turn}
    assert steer.state == "sent"
    assert turn.result.outcome == "in_progress"
    assert steer.suspected_error == turn.suspected_error == report.event.error
    next_events = {
        "create": make_successor_events(None),
        "steer": [make_steer_reply("accepted")],
        "neither": [make_error_event("input")],
    }
    feed_events(connection, *next_events[accepted_request])
    expected = {
        "create": ("failed", "completed"),
        "steer": ("accepted", "failed"),
        "neither": ("failed", "failed"),
    }
    assert (steer.state, turn.result.outcome) == expected[accepted_request]
    feed_events(connection, *remaining_events, stream_id="a")
    assert connection.idle == (accepted_request != "steer")
    assert steer.suspected_error is None
    assert turn.suspected_error is None


def test_error_scope_is_unknown_lane_or_connection_without_matching_request():
    connection = Connection()
    feed_events(connection, make_error_event())
    turn = connection.create()
    feed_events(connection, make_lifecycle_event("created"), make_error_event(stream_id="x"))
    assert (turn.result.outcome, connection.idle) == ("in_progress", False)
    feed_events(connection, make_error_event(code="websocket_connection_limit_reached"))
    assert [report.scope for report in connection.errors] == ["unknown", "lane", "connection"]
    assert (connection.idle, connection.error.code) == (True, "websocket_connection_limit_reached")


@pytest.mark.parametrize("rejected_request", ["steer", "create"])
def test_accepted_event_matching_two_steers_is_attributed_after_later_event(rejected_request):
    connection, _, _ = start_connection(stream_id="a")
    connection.create()
    first = connection.steer("one")
    second = connection.steer("two")
    feed_events(connection, make_error_event("input"), make_steer_reply("accepted", "s1"))
    assert (first.state, second.state) == ("sent", "sent")
    if rejected_request == "steer":
        feed_events(connection, make_lifecycle_event("created", id="other"))
    else:
        feed_events(connection, make_steer_reply("accepted", "s2"))
    expected = {
        "steer": [("failed", None), ("accepted", "s1")],
        "create": [("accepted", "s1"), ("accepted", "s2")],
    }
    assert [(steer.state, steer.id) for steer in (first, second)] == expected[rejected_request]


@pytest.mark.parametrize(("stream_id", "echoed_id"), [(None, None), ("a", "a"), ("a", None)])
def test_unnumbered_error_without_pending_request_fails_running_response(stream_id, echoed_id):
    connection, turn, _ = start_connection(stream_id=stream_id)
    feed_events(connection, make_error_event(), stream_id=echoed_id)
    assert connection.idle is True
    assert turn.result.outcome == "failed"
    assert connection.errors[0].subject == turn


def test_server_error_fails_running_response_and_not_pending_requests():
    connection, turn, _ = start_connection()
    steer = connection.steer("a")
    queued = connection.create()
    feed_events(connection, make_error_event(code="server_error"))
    assert turn.result.outcome == "failed"
    assert steer.state == "sent"
    assert queued.result.outcome == "in_progress"


@pytest.mark.parametrize("rejection", [make_error_event("model"), make_error_event(stream_id="a")])
def test_error_is_attributed_to_unanswered_steer_before_its_target(rejection):
    connection, turn, _ = start_connection(stream_id="a")
    steer = connection.steer("a")
    feed_events(connection, rejection)
    assert (steer.state, turn.result.outcome) == ("failed", "in_progress")


def test_error_after_unknown_frame_does_not_fail_running_response():
    connection, turn, _ = start_connection()
    connection.send(UnknownFrame(type="vendor.pause"))
    feed_events(connection, make_error_event("type"))
    assert turn.result.outcome == "in_progress"


def test_error_without_stream_id_fails_the_only_create():
    connection = Connection()
    turn = connection.create(stream_id="a")
    feed_events(connection, make_error_event())
    assert (connection.idle, turn.result.outcome) == (True, "failed")


def test_error_without_stream_id_fails_the_response_that_does_not_continue():
    connection, first, remaining_events = start_connection(stream_id="a")
    second = connection.create(stream_id="b")
    feed_events(connection, make_successor_events(None)[0], stream_id="b")
    feed_events(connection, make_error_event())
    assert connection.errors[0].candidates == [first, second]
    feed_events(connection, *remaining_events, stream_id="a")
    assert first.result.outcome == "completed"
    assert second.result.outcome == "failed"
    assert connection.idle is True


def test_connection_error_fails_all_turns_and_marks_steer_unknown():
    connection, turn, _ = start_connection(stream_id="a")
    steer = connection.steer("a")
    queued_turn = connection.create()
    feed_events(connection, make_error_event(code="websocket_connection_limit_reached"))
    for result in turn.result, queued_turn.result:
        assert (result.outcome, result.error.retryable) == ("failed", True)
    assert (steer.state, connection.reclaim_input()) == ("unknown", steer.to_input())
    with pytest.raises(TruncatedStream, match="limit_reached"):
        connection.close()


def test_failed_event_without_created_answers_create_after_rejected_one():
    connection = Connection()
    turns = connection.create(), connection.create()
    feed_events(
        connection,
        make_error_event(),
        *number_events([make_lifecycle_event("failed", error={"message": "busy"})]),
    )
    assert ([turn.result.error.message for turn in turns], connection.idle) == (["no", "busy"], True)


def test_steer_with_ambiguous_error_is_not_candidate_for_its_targets_error():
    connection, turn, _ = start_connection(stream_id="a")
    other_turn = connection.create()
    steer = connection.steer("b")
    feed_events(connection, make_error_event("input"), make_error_event(stream_id="a"))
    assert turn.result.outcome == "failed"
    feed_events(connection, *number_events(make_response_events(id="resp_2")))
    assert other_turn.result.outcome == "completed"
    assert steer.state == "failed"
    assert connection.idle is True


@pytest.mark.parametrize(
    "next_events",
    [make_successor_events(None), [make_error_event("model")], []],
    ids=["started", "rejected", "closed"],
)
def test_repair_emits_failed_event_before_next_response_on_lane(next_events):
    connection, _, _ = start_connection(mode="repair")
    events = feed_events(connection, make_error_event(sequence_number=1))
    connection.create()
    event_types = [
        event.type for event in events + feed_events(connection, *next_events) + connection.close()
    ]
    assert [event_type for event_type in event_types if event_type != "error"][0] == "response.failed"


def test_repair_emits_failed_event_for_response_ended_by_connection_error():
    connection, _, _ = start_connection(stream_id="a", mode="repair")
    connection.create(stream_id="b")
    events = feed_events(connection, make_error_event(code="websocket_connection_limit_reached"))
    assert [(event.type, event.stream_id, event.sequence_number) for event in events[1:]] == [
        ("response.failed", "a", 1)
    ]
    assert connection.close() == []
