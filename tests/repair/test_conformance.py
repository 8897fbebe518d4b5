"""Repaired output violates no rule, and the official SDK reads the same result from it."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.repair import check_event_repair
from streamproto import (
    parse,
)
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_call,
    make_call_events,
    make_lifecycle_event,
    make_response_events,
)
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import get_call_pairs, read_stream, read_with_sdk
from tests.helpers.repairing import get_repaired_events

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer")


def count_events(events):
    return Counter((event.type, event.output_index, event.delta) for event in events)


def assert_repair_matches_sdk(body):
    check_event_repair(body)
    result = parse(body, mode="tolerant")
    if parse(body, mode="repair").outcome == "completed":
        assert read_with_sdk(encode_events(get_repaired_events(body))) == (
            result.text,
            get_call_pairs(result),
        )


@pytest.mark.parametrize("capture_name", CAPTURES)
def test_repaired_capture_is_readable_by_sdk_and_has_no_violation(capture_name):
    assert_repair_matches_sdk(CAPTURES[capture_name])
    assert parse(encode_events(get_repaired_events(CAPTURES[capture_name]))).violations == []


@given(streams() | faulty_streams())
def test_repaired_generated_stream_conforms(example):
    assert_repair_matches_sdk(example.body)


@given(streams(), st.data())
def test_repaired_shuffled_stream_conforms(example, data):
    events = [event.to_dict() for event in example.events]
    indexes = st.integers(0, len(events) - 1)
    edits = st.lists(st.tuples(indexes, indexes | st.none(), st.booleans()), max_size=3)
    for source_index, target_index, is_copy in data.draw(edits):
        if source_index < len(events):
            event = events[source_index] if is_copy else events.pop(source_index)
            if target_index is not None:
                events.insert(target_index, event)
    encode_body = data.draw(st.sampled_from([encode_unnumbered, encode_numbered]))
    check_event_repair(encode_body(events))


@given(
    streams(server="openai", outcome="completed", items=["message", "function_call", "summary", "refusal"])
)
def test_repair_leaves_valid_stream_unchanged(example):
    repaired_events = get_repaired_events(example.body)
    if all(item.arguments != "{}" for item in example.calls):
        assert repaired_events == example.events
    else:  # a call with empty arguments is deferred, so later events can precede its events
        assert count_events(repaired_events) == count_events(example.events)


def test_repair_recovers_call_without_added_event():
    assert_repair_matches_sdk(encode_numbered(make_response_events(*make_call_events("{", "}")[1:])))
    assert_repair_matches_sdk(
        encode_numbered(
            [
                make_lifecycle_event("created"),
                *make_call_events("{", "}")[1:3],
                make_lifecycle_event("completed", make_call("{}")),
            ]
        )
    )


@pytest.mark.parametrize("capture_name", CAPTURES)
def test_result_in_repair_mode_has_item_ids_of_emitted_events(capture_name):
    events, result, _ = read_stream(CAPTURES[capture_name], mode="repair")
    assert [item.id for item in result.output] == [item.id for item in events[-1].response.output]
    assert {event.item_id for event in events if event.item_id} <= {item.id for item in result.output}
