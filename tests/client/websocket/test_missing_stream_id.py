"""Every request ends even if the server omits `stream_id` from its events or errors."""

from itertools import permutations

import pytest

from streamproto import Connection
from streamproto.frames import BufferAppendFrame
from tests.helpers.builders import make_lifecycle_event, make_text_delta
from tests.helpers.connection import feed_events
from tests.helpers.lanes import (
    ALL_MODES,
    ERROR_EVENT,
    SERVER_ERROR,
    STEER_FAILED,
    get_outcomes,
    make_accepted_event,
    make_response,
    queue_steer,
    start_response,
)


@ALL_MODES
@pytest.mark.parametrize("envelope", [{}, {"stream_id": None}, {"stream_id": ""}])
def test_response_without_stream_id_answers_the_only_create(mode, envelope):
    connection = Connection(mode=mode)
    turn = connection.create(stream_id="a")
    events = feed_events(connection, *(event | envelope for event in make_response("a")))
    assert connection.idle is True
    assert turn.result.outcome == "completed"
    assert turn.result.text == "a"
    assert {event.stream_id for event in events} == {"a"}
    assert [violation.rule for violation in connection.violations] == ["stream-id-missing"]
    assert not turn.ambiguous


@pytest.mark.parametrize("echoed_indexes", [{0}, {0, 7}, {1, 2, 3, 4, 5, 6, 7}])
def test_response_with_stream_id_on_some_events_completes(echoed_indexes):
    connection = Connection()
    turn = connection.create(stream_id="a")
    for index, event in enumerate(make_response("a")):
        feed_events(connection, event, stream_id="a" if index in echoed_indexes else None)
    assert connection.idle is True
    assert turn.result.outcome == "completed"
    assert turn.result.text == "a"


def test_responses_without_stream_id_answer_creates_in_send_order():
    connection = Connection()
    turns = [connection.create(stream_id=stream_id) for stream_id in "aba"]
    feed_events(connection, *make_response("1"), *make_response("2"), *make_response("3"))
    assert ([turn.result.text for turn in turns], connection.idle) == (["1", "2", "3"], True)
    assert turns[0].ambiguous
    assert turns[1].ambiguous


def test_response_without_stream_id_matches_create_by_previous_response_id():
    connection = Connection()
    first = connection.create(stream_id="a", previous_response_id="parent_a")
    second = connection.create(stream_id="b", previous_response_id="parent_b")
    for name in "ba":
        feed_events(connection, *make_response(name, previous_response_id=f"parent_{name}"))
    assert [(turn.result.text, turn.ambiguous) for turn in (first, second)] == [("a", False), ("b", False)]


def test_default_lane_keeps_its_response_when_a_named_create_is_older():
    connection = Connection()
    named = connection.create(stream_id="a")
    default = connection.create()
    feed_events(connection, *make_response("default"))
    feed_events(connection, *make_response("a"), stream_id="a")
    assert [(turn.result.text, turn.ambiguous) for turn in (named, default)] == [
        ("a", False),
        ("default", False),
    ]
    assert connection.violations == []


def test_successor_without_stream_id_commits_the_steer():
    connection = Connection()
    turn = connection.create(stream_id="a")
    created, *remaining_events = make_response("a")
    feed_events(connection, created)
    steer = connection.steer("x")
    feed_events(connection, make_accepted_event(turn), *remaining_events)
    feed_events(connection, *make_response("b", previous_response_id=turn.id))
    assert steer.state == "committed"
    assert turn.successor.stream_id == "a"
    assert turn.successor.result.text == "b"
    assert connection.idle


def test_buffer_reply_without_stream_id_answers_the_command():
    connection = Connection()
    command = connection.send(BufferAppendFrame(buffer_id="b", data="AAAA", stream_id="a"))
    feed_events(connection, {"type": "content_part_buffer.appended", "buffer_id": "b"})
    assert (command.state, connection.idle) == ("accepted", True)


@pytest.mark.parametrize("is_rejected", [False, True])
def test_stray_delta_blocks_no_later_request(is_rejected):
    connection = Connection(mode="tolerant")
    feed_events(connection, make_text_delta("stray"))
    assert connection.idle
    turn = connection.create()
    feed_events(connection, *([ERROR_EVENT] if is_rejected else make_response("a")))
    assert (connection.idle, turn.result.outcome) == (True, "failed" if is_rejected else "completed")


@ALL_MODES
@pytest.mark.parametrize("stream_ids", [("a", "b"), ("a", "b", "c"), (None, "a", "b")])
def test_one_error_per_running_response_fails_all(mode, stream_ids):
    connection = Connection(mode=mode)
    turns = [start_response(connection, stream_id)[0] for stream_id in stream_ids]
    feed_events(connection, *[ERROR_EVENT] * len(turns))
    assert (connection.idle, get_outcomes(*turns)) == (True, ["failed"] * len(turns))
    assert [report.subject for report in connection.errors] == turns


@pytest.mark.parametrize("order", list(permutations(["create", "response", "successor"])))
def test_one_error_per_request_of_any_kind_fails_all(order):
    connection = Connection()
    start_request = {
        "create": lambda: connection.create(stream_id="a"),
        "response": lambda: start_response(connection, "b")[0],
        "successor": lambda: queue_steer(connection, "c")[1],
    }
    records = {kind: start_request[kind]() for kind in order}
    feed_events(connection, *[ERROR_EVENT] * 3)
    assert get_outcomes(records["create"], records["response"]) == ["failed", "failed"]
    assert (records["successor"].state, connection.idle) == ("failed", True)


def test_two_errors_fail_the_two_responses_that_do_not_continue():
    connection = Connection()
    (first, _), (second, remaining_events), (third, _) = (start_response(connection, name) for name in "abc")
    feed_events(connection, ERROR_EVENT, ERROR_EVENT)
    feed_events(connection, *remaining_events, stream_id="b")
    assert (get_outcomes(first, second, third), connection.idle) == (["failed", "completed", "failed"], True)


@pytest.mark.parametrize("item_event_count", [0, 6])
def test_error_repeated_by_response_failed_fails_no_other_response(item_event_count):
    connection = Connection()
    (first, first_events), (second, second_events) = (start_response(connection, name) for name in "ab")
    feed_events(connection, ERROR_EVENT)
    failed = make_lifecycle_event("failed", id=first.id, error=SERVER_ERROR) | {
        "sequence_number": item_event_count + 1
    }
    feed_events(connection, *first_events[:item_event_count], failed, stream_id="a")
    feed_events(connection, *second_events, stream_id="b")
    assert (get_outcomes(first, second), connection.errors[0].subject) == (["failed", "completed"], first)


def test_numbered_steer_reply_does_not_count_as_progress_of_its_target():
    connection = Connection()
    (first, _), (second, second_events) = (start_response(connection, name) for name in "ab")
    connection.steer("x", first)
    feed_events(connection, ERROR_EVENT)
    feed_events(connection, STEER_FAILED | {"sequence_number": 1}, stream_id="a")
    feed_events(connection, *second_events, stream_id="b")
    assert (get_outcomes(first, second), connection.idle) == (["failed", "completed"], True)


@pytest.mark.parametrize("is_steer_answered", [False, True])
def test_error_of_response_or_unanswered_steer_fails_the_one_that_does_not_continue(is_steer_answered):
    connection = Connection()
    turn, remaining_events = start_response(connection, "a")
    steer = connection.steer("x")
    feed_events(connection, ERROR_EVENT)
    feed_events(
        connection, *([make_accepted_event(turn)] if is_steer_answered else remaining_events), stream_id="a"
    )
    assert (turn.result.outcome, connection.idle) == ("failed" if is_steer_answered else "completed", True)
    assert connection.reclaim_input() == steer.to_input()


def test_numbered_error_fails_the_response_whose_numbering_it_continues():
    connection = Connection()
    (first, _), (second, second_events) = (start_response(connection, name) for name in "ab")
    feed_events(connection, second_events[0], stream_id="b")
    feed_events(connection, ERROR_EVENT | {"sequence_number": 2})
    assert get_outcomes(first, second) == ["in_progress", "failed"]


@pytest.mark.parametrize("has_successor", [False, True])
def test_error_of_response_or_successor_fails_the_one_that_does_not_continue(has_successor):
    connection = Connection()
    target, steer = queue_steer(connection, None)
    turn, remaining_events = start_response(connection, "a")
    feed_events(connection, ERROR_EVENT)
    assert connection.errors[0].candidates == [turn, steer]
    if has_successor:
        feed_events(connection, *make_response("b", previous_response_id=target.id))
    else:
        feed_events(connection, *remaining_events, stream_id="a")
    expected = ("committed", "failed") if has_successor else ("failed", "completed")
    assert ((steer.state, turn.result.outcome), connection.idle) == (expected, True)
