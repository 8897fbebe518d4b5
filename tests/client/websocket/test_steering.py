"""Steer states, automatic successors and `Connection.reclaim_input`."""

import pytest

from streamproto import ProtocolError, TruncatedStream, UsageError
from tests.helpers.builders import make_lifecycle_event, make_response_events, number_events
from tests.helpers.connection import (
    feed_events,
    make_error_event,
    make_steer_reply,
    make_successor_events,
    start_connection,
)


def test_automatic_successor_commits_accepted_steers_only():
    connection, turn, remaining_events = start_connection()
    steers = [connection.steer(text) for text in ("one", "two", "three")]
    feed_events(
        connection,
        make_steer_reply("failed", None, input="two", error={"code": "invalid_input"}),
        make_steer_reply("accepted"),
    )
    feed_events(connection, *remaining_events, make_steer_reply("accepted", "s3"))
    assert not connection.idle
    feed_events(connection, *make_successor_events())
    assert [(steer.id, steer.state) for steer in steers] == [
        ("s1", "committed"),
        (None, "failed"),
        ("s3", "committed"),
    ]
    assert (turn.successor, turn.successor.steers) == (connection.turn(), [steers[0], steers[2]])
    assert connection.idle is True
    assert turn.successor.frame is None
    assert turn.successor.result.text == "Next"
    assert (connection.reclaim_input(), connection.reclaim_input()) == (steers[1].to_input(), [])


def test_automatic_successor_does_not_answer_queued_create():
    connection, _, remaining_events = start_connection()
    connection.steer("a")
    queued = connection.create(input="b")
    feed_events(connection, make_steer_reply("accepted"), *remaining_events, *make_successor_events())
    assert (queued.result.outcome, connection.idle) == ("in_progress", False)


def test_successor_that_also_matches_create_is_marked_ambiguous():
    connection, _, remaining_events = start_connection()
    steer = connection.steer("a")
    feed_events(connection, make_steer_reply("accepted"), *remaining_events)
    turn = connection.create(previous_response_id="resp_1")
    feed_events(connection, *make_successor_events())
    assert turn.ambiguous is True
    assert turn.steers == [steer]
    assert connection.idle is True


def test_steer_failed_with_id_does_not_fail_other_steer():
    connection, _, remaining_events = start_connection()
    first = connection.steer("a")
    second = connection.steer("a")
    feed_events(
        connection, make_steer_reply("accepted"), *remaining_events, make_steer_reply("failed", input="a")
    )
    assert first.state == "failed"
    assert second.state == "sent"
    assert connection.idle is False


def test_close_marks_unsettled_steers_unknown_and_keeps_input():
    connection, turn, _ = start_connection()
    steer_input = [{"role": "user", "content": "b"}]
    steers = connection.steer("a"), connection.steer(steer_input)
    feed_events(connection, make_steer_reply("accepted"))
    with pytest.raises(TruncatedStream):
        connection.close()
    assert [(steer.state, steer.input) for steer in steers] == [("unknown", "a"), ("unknown", steer_input)]
    assert turn.result.outcome == "truncated"
    assert connection.idle is True
    assert len(connection.reclaim_input()) == 2
    with pytest.raises(UsageError):
        connection.create()


def test_reclaim_input_returns_steer_committed_to_truncated_response():
    connection, _, remaining_events = start_connection(mode="tolerant")
    steer = connection.steer("a")
    feed_events(connection, make_steer_reply("accepted"), *remaining_events, make_successor_events()[0])
    connection.close()
    assert connection.reclaim_input() == steer.to_input()


def test_reclaim_input_returns_steer_committed_to_failed_response():
    connection, _, remaining_events = start_connection()
    steer = connection.steer("a")
    failed_events = number_events(
        make_response_events(ending="failed", id="resp_2", previous_response_id="resp_1")
    )
    feed_events(connection, make_steer_reply("accepted"), *remaining_events, *failed_events)
    assert (steer.state, connection.reclaim_input()) == ("committed", steer.to_input())


def test_reclaim_input_returns_only_input_of_given_lane():
    connection, _, _ = start_connection(mode="tolerant")
    connection.create(stream_id="b")
    feed_events(connection, make_lifecycle_event("created", id="resp_b"), stream_id="b")
    first = connection.steer("for a", "resp_1")
    second = connection.steer("for b", "resp_b")
    connection.close()
    with pytest.raises(UsageError, match="several lanes"):
        connection.reclaim_input()
    assert connection.reclaim_input(None) == first.to_input()
    assert connection.reclaim_input("b") == second.to_input()


def test_later_steers_do_not_evict_unreclaimed_input():
    connection, _, remaining_events = start_connection()
    failed_steer = connection.steer("lost")
    feed_events(connection, make_steer_reply("failed", id=None))
    for index in range(200):
        connection.steer("kept")
        feed_events(connection, make_steer_reply("accepted", id=f"s{index}"))
    feed_events(connection, *remaining_events, *make_successor_events())
    assert failed_steer not in connection.steers
    assert connection.reclaim_input() == failed_steer.to_input()


def test_steer_accepts_turn_as_target_and_rejects_turn_without_id():
    connection, first, _ = start_connection(stream_id="a")
    queued_turn = connection.create(stream_id="b")
    for target in queued_turn, queued_turn.id:
        with pytest.raises(UsageError, match="no id yet"):
            connection.steer("meant for b", target)
    assert (connection.steer("a", first).previous_response_id, len(connection.steers)) == ("resp_1", 1)


def test_committed_steer_of_running_response_is_not_evicted_by_other_lanes():
    connection, _, remaining_events = start_connection(stream_id="slow", mode="tolerant")
    steer = connection.steer("Do not send it")
    feed_events(
        connection,
        make_steer_reply("accepted"),
        *remaining_events,
        make_successor_events()[0],
        stream_id="slow",
    )
    for index in range(300):
        feed_events(connection, make_lifecycle_event("created", id=f"a{index}"))
        connection.steer("chat", f"a{index}")
        feed_events(
            connection,
            make_steer_reply("accepted", f"s_{index}", f"a{index}"),
            make_lifecycle_event("completed", id=f"a{index}"),
        )
        feed_events(connection, *make_response_events(id=f"b{index}", previous_response_id=f"a{index}"))
    connection.close()
    assert connection.reclaim_input() == steer.to_input()


@pytest.mark.parametrize("failure_event", [make_lifecycle_event("failed"), make_error_event()])
@pytest.mark.parametrize(
    ("steer_replies", "expected_state"), [([], "unknown"), ([make_steer_reply("failed")], "failed")]
)
def test_steer_of_failed_target_is_not_awaited_and_is_reclaimable(
    failure_event, steer_replies, expected_state
):
    connection, _, _ = start_connection()
    steer = connection.steer("a")
    feed_events(connection, make_steer_reply("accepted"), failure_event)
    assert connection.idle
    feed_events(connection, *steer_replies)
    assert connection.reclaim_input() == steer.to_input()
    assert steer.state == expected_state
    assert connection.reclaim_input() == []


def test_steer_of_failed_target_is_not_reclaimed_if_successor_starts():
    connection, _, _ = start_connection()
    steer = connection.steer("a")
    feed_events(
        connection, make_steer_reply("accepted"), make_lifecycle_event("failed"), *make_successor_events()
    )
    assert (steer.state, connection.reclaim_input()) == ("committed", [])


@pytest.mark.parametrize(
    ("replies", "rule", "expected_state"),
    [
        ([make_steer_reply("accepted", target="other")], "steer-unmatched", "sent"),
        ([make_steer_reply("accepted"), make_steer_reply("accepted", "s2")], "steer-unmatched", "accepted"),
        ([make_steer_reply("accepted"), make_steer_reply("accepted")], "steer-out-of-order", "accepted"),
        ([make_steer_reply("pending")], "steer-out-of-order", "pending"),
        (
            [make_steer_reply("accepted"), make_steer_reply("pending"), make_steer_reply("pending")],
            "steer-out-of-order",
            "pending",
        ),
        ([make_steer_reply("failed"), make_steer_reply("accepted")], "steer-out-of-order", "failed"),
    ],
)
def test_unmatched_or_out_of_order_steer_reply_is_a_violation(replies, rule, expected_state):
    connection, _, _ = start_connection()
    steer = connection.steer("a")
    feed_events(connection, *replies)
    assert ([violation.rule for violation in connection.violations], steer.state) == ([rule], expected_state)
    connection, _, _ = start_connection(forbid={rule})
    connection.steer("a")
    with pytest.raises(ProtocolError, match=rule):
        feed_events(connection, *replies)


@pytest.mark.parametrize("is_late_failure", [False, True])
def test_server_error_instead_of_successor_fails_steer(is_late_failure):
    connection, _, remaining_events = start_connection()
    steer = connection.steer("a")
    server_error = {"code": "server_error", "message": "boom"}
    if is_late_failure:
        failure_event = make_lifecycle_event("failed", error=server_error)
    else:
        failure_event = {"type": "error", "error": server_error}
    feed_events(connection, make_steer_reply("accepted"), *remaining_events, failure_event)
    assert connection.idle is True
    assert steer.error.message == "boom"
    assert connection.reclaim_input() == steer.to_input()
