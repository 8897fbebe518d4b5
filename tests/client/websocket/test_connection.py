"""Turns, commands, lane isolation and memory use of a `Connection`."""

import gc
import json
import tracemalloc

import pytest
from hypothesis import given

from streamproto import (
    Connection,
    InjectFrame,
    InvalidFrame,
    LimitExceeded,
    Limits,
    ProtocolError,
    TruncatedStream,
    UsageError,
    decode_frame,
)
from streamproto.frames import BufferAppendFrame, BufferCreateFrame, UnknownFrame
from streamproto.testing import transcripts
from tests.helpers.builders import (
    make_call_events,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.connection import (
    CALL_EVENTS,
    REQUIRED_OUTPUT,
    feed_events,
    make_error_event,
    make_steer_reply,
    make_successor_events,
    start_connection,
)


@given(transcripts())
def test_connection_replays_transcript_with_expected_results(transcript):
    connection = Connection()
    for sender, message in transcript.messages:
        if sender == "client":
            connection.send(decode_frame(message))
        else:
            assert not connection.idle or "steer.pending" in message
            assert [event.to_dict() for event in connection.feed(message)] == [json.loads(message)]
    assert connection.idle
    assert [steer.state for steer in connection.steers] == transcript.steers
    for response_id, text in transcript.texts.items():
        result = connection.result(response_id)
        assert result.text == text
        assert result.outcome == transcript.outcomes[response_id]
        assert result.violations == []
    connection.close()


def test_invalid_create_and_steer_without_unique_target_raise_and_send_nothing():
    connection = Connection()
    with pytest.raises(InvalidFrame):
        connection.create(stream=True)
    with pytest.raises(UsageError, match="0 responses"):
        connection.steer("a")
    assert connection.idle is True
    assert connection.turn() is None
    assert connection.steers == []
    feed_events(
        connection,
        make_lifecycle_event("created"),
        make_lifecycle_event("created", id="resp_2") | {"stream_id": "b"},
    )
    with pytest.raises(UsageError, match="2 responses"):
        connection.steer("a")


@pytest.mark.parametrize(
    "invalid_message",
    [
        json.dumps(make_text_delta("x", "ghost", 7) | {"sequence_number": 1}),
        '{"type":"response.output_text.delta",',
    ],
)
def test_violation_raises_once_and_does_not_affect_other_lane(invalid_message):
    connection, invalid_turn, remaining_events = start_connection()
    valid_turn = connection.create(stream_id="b")
    feed_events(connection, make_successor_events()[0], stream_id="b")
    with pytest.raises(ProtocolError):
        list(connection.feed(invalid_message))
    feed_events(connection, *make_successor_events()[1:], stream_id="b")
    assert (feed_events(connection, *remaining_events[:-1]), connection.idle) == ([], False)
    assert (feed_events(connection, remaining_events[-1]), connection.idle) == ([], True)
    assert (invalid_turn.result.outcome, valid_turn.result.text) == ("invalid", "Next")
    next_turn = connection.create()
    feed_events(connection, *number_events(make_response_events(id="resp_3")))
    assert next_turn.result.outcome == "completed"


def test_memory_limit_on_one_lane_does_not_affect_other_lane():
    connection, _, remaining_events = start_connection(limits=Limits(max_held_bytes=20_000))
    feed_events(connection, *remaining_events[:2])
    with pytest.raises(LimitExceeded):
        feed_events(connection, make_text_delta("x" * 30_000) | {"sequence_number": 3})
    feed_events(connection, *make_successor_events(), stream_id="b")
    assert connection.turn("b").result.text == "Next"


def test_undecodable_message_does_not_affect_running_response():
    connection, turn, remaining_events = start_connection()
    with pytest.raises(ProtocolError, match="invalid-json"):
        list(connection.feed(b"\xff"))
    feed_events(connection, *remaining_events)
    assert (turn.result.outcome, len(connection.violations)) == ("completed", 1)


def test_missing_created_or_terminal_event_leaves_connection_idle():
    connection, first, _ = start_connection(mode="tolerant")
    second = connection.create()
    third = connection.create()
    feed_events(connection, *make_successor_events(None), make_lifecycle_event("completed", id="resp_3"))
    assert [turn.result.outcome for turn in (first, second, third)] == ["truncated", "completed", "completed"]
    assert connection.idle


def test_warm_up_completes_without_created_event():
    connection = Connection()
    turn = connection.create(generate=False)
    feed_events(connection, *number_events([make_lifecycle_event("completed")]))
    assert turn.id == "resp_1"
    assert turn.result.violations == []
    assert connection.idle is True


@pytest.mark.parametrize(
    ("reply_name", "expected_state", "open_call_count"), [("created", "accepted", 0), ("failed", "failed", 1)]
)
def test_inject_reply_is_awaited_after_terminal_event(reply_name, expected_state, open_call_count):
    connection, turn, remaining_events = start_connection(CALL_EVENTS)
    command = connection.send(InjectFrame(response_id="resp_1", input=[REQUIRED_OUTPUT | {"output": "a"}]))
    feed_events(connection, *remaining_events)
    assert not connection.idle
    feed_events(connection, {"type": f"response.inject.{reply_name}", "response_id": "resp_1"})
    assert connection.idle is True
    assert command.state == expected_state
    assert len(turn.result.calls) == open_call_count


def test_buffer_frames_are_awaited_and_unknown_frames_are_not():
    connection = Connection()
    connection.send(UnknownFrame(type="acme.ping"))
    assert connection.idle
    create = connection.send(BufferCreateFrame(buffer_id="b", format="audio/wav"))
    append = connection.send(BufferAppendFrame(buffer_id="b", data=b"a"))
    turn = connection.create()
    feed_events(
        connection,
        {"type": "content_part_buffer.created", "buffer_id": "b"},
        make_error_event(code="buffer_not_found"),
    )
    assert create.state == "accepted"
    assert append.state == "failed"
    assert turn.result.outcome == "in_progress"


def test_memory_stays_constant_and_unsettled_steer_is_retained():
    connection, _, remaining_events = start_connection(CALL_EVENTS, "old")
    pending_steer = connection.steer("a")
    feed_events(
        connection,
        make_steer_reply("accepted"),
        *remaining_events,
        make_steer_reply("pending", required_input=[REQUIRED_OUTPUT]),
        stream_id="old",
    )

    def run_turns_and_measure_bytes(numbers):
        for number in numbers:
            response_id = f"resp_{number}"
            stream_id = f"lane{number}"
            connection.create(stream_id=stream_id)
            feed_events(connection, make_lifecycle_event("created", id=response_id), stream_id=stream_id)
            connection.steer("a")
            feed_events(
                connection,
                make_steer_reply("failed", f"s{number}", response_id),
                make_error_event(),
                make_lifecycle_event("completed", id=response_id),
                stream_id=stream_id,
            )
            assert len(connection.reclaim_input()) == 1
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early_bytes = run_turns_and_measure_bytes(range(2, 500))
    late_bytes = run_turns_and_measure_bytes(range(500, 3000))
    tracemalloc.stop()
    assert late_bytes < early_bytes * 1.1
    assert connection.steers[0] is pending_steer
    connection.continue_with(pending_steer, {"call_1": "a"})
    feed_events(
        connection,
        *number_events(make_response_events(id="new", previous_response_id="resp_1")),
        stream_id="old",
    )
    assert pending_steer.state == "committed"


@pytest.mark.parametrize("next_method", ["feed", "close"])
def test_violation_is_raised_once_if_iterator_is_discarded(next_method):
    connection, _, remaining_events = start_connection()
    connection.feed(remaining_events[2])
    connection.feed(remaining_events[-1])
    with pytest.raises(ProtocolError, match="item-not-added"):
        if next_method == "feed":
            list(connection.feed({"type": "keepalive"}))
        else:
            connection.close()
    assert connection.close() == []


def test_to_input_includes_injected_output_in_arrival_order():
    connection, turn, remaining_events = start_connection(
        make_response_events(*make_call_events("{}"), *make_message_events("Seven.", index=1))
    )
    feed_events(connection, *remaining_events[:4])
    connection.send(InjectFrame(response_id="resp_1", input=[REQUIRED_OUTPUT | {"output": "7"}]))
    feed_events(
        connection, {"type": "response.inject.created", "response_id": "resp_1"}, *remaining_events[4:]
    )
    assert [item["type"] for item in turn.result.to_input()] == [
        "function_call",
        "function_call_output",
        "message",
    ]


def test_failed_event_without_stream_id_is_routed_by_response_id():
    connection, turn, _ = start_connection(stream_id="a")
    feed_events(connection, make_lifecycle_event("failed", error={"message": "boom"}))
    assert (connection.idle, turn.result.error.message) == (True, "boom")


def test_repr_shows_state_and_counts_without_content():
    connection, _, _ = start_connection()
    connection.steer("secret")
    connection.create(model="m", input="secret", stream_id="secret")
    assert (
        repr(connection)
        == "<Connection state='open' running_responses=1 pending_requests=2 unsettled_steers=1>"
    )
    with pytest.raises(TruncatedStream):
        connection.close()
    assert repr(connection).startswith("<Connection state='closed' running_responses=0 pending_requests=0 ")


def test_repr_shows_failed_after_connection_error():
    connection = Connection()
    feed_events(connection, make_error_event(code="websocket_connection_limit_reached"))
    assert repr(connection).startswith("<Connection state='failed' ")
