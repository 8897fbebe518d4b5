"""`ResponseStream`, `Connection` and `Accumulator` give the same events, result and violations."""

import contextlib

import attrs
from hypothesis import given
from hypothesis import strategies as st

from streamproto import Accumulator, Connection, ProtocolError, decode
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import HELLO_EVENTS, encode_unnumbered, number_events
from tests.helpers.reading import read_stream

# These rules depend on SSE framing, or on an HTTP body containing exactly one response.
TRANSPORT_SPECIFIC_RULES = (
    *("created-twice", "truncated", "not-a-stream", "invalid-json", "invalid-field", "invalid-utf8"),
    *("event-name-mismatch", "type-missing", "empty-data", "final-blank-line-missing"),
)
EXAMPLES = streams() | faulty_streams().filter(lambda example: example.rule not in TRANSPORT_SPECIFIC_RULES)


def summarize_result(result):
    violations = [attrs.evolve(violation, offset=None) for violation in result.violations]
    return result.outcome, result.output, result.awaiting, result.error, violations


def get_messages(example, stream_id=None):
    events = read_stream(example.body, mode="tolerant")[0]
    return [event.to_dict() | ({"stream_id": stream_id} if stream_id else {}) for event in events]


def read_with_connection(messages, stream_id, mode):
    connection = Connection(mode=mode)
    events = []
    turn = connection.create(stream_id=stream_id)
    with contextlib.suppress(ProtocolError):
        for message in messages:
            events.extend(connection.feed(message))
        events += connection.close()
    return events, turn.result


@given(EXAMPLES, st.sampled_from(["strict", "tolerant", "audit", "repair"]))
def test_connection_matches_response_stream(example, mode):
    messages = get_messages(example)
    events, result, _ = read_stream(encode_unnumbered(messages), mode=mode)
    connection_events, turn_result = read_with_connection(messages, None, mode)
    assert connection_events == events
    assert summarize_result(turn_result) == summarize_result(result)


@given(EXAMPLES, st.sampled_from(["strict", "tolerant"]))
def test_accumulator_matches_response_stream(example, mode):
    messages = get_messages(example)
    accumulator = Accumulator(mode=mode)
    events = []
    with contextlib.suppress(ProtocolError), accumulator:
        events.extend(accumulator.add(message).event for message in messages)
    expected_events, result, _ = read_stream(encode_unnumbered(messages), mode=mode)
    assert events == expected_events
    assert summarize_result(accumulator.result) == summarize_result(result)


@given(streams(server=["hermes", "llama.cpp", "ollama"]))
def test_repaired_events_keep_stream_id_and_pass_strict_connection(example):
    events, _ = read_with_connection(get_messages(example, "a"), "a", "repair")
    reread_events, result = read_with_connection([event.to_dict() for event in events], "a", "strict")
    assert {event.stream_id for event in events} == {"a"}
    assert reread_events == events
    assert result.text == example.text


def test_connection_close_in_repair_mode_fails_each_truncated_response():
    connection = Connection(mode="repair")
    for stream_id in "a", "b":
        for event in number_events(HELLO_EVENTS[:2]):
            assert list(connection.feed(event | {"stream_id": stream_id})) == [
                decode(event | {"stream_id": stream_id})
            ]
    endings = [(event.stream_id, event.type) for event in connection.close() if event.item is None]
    assert endings == [
        (stream_id, event_type) for stream_id in "ab" for event_type in ("error", "response.failed")
    ]
