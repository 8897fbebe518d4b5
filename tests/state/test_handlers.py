"""Each handler in `_state/handlers` gives the result that `_state/recovery` gives for the same event."""

import contextlib
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import streamproto
from streamproto import events, parse
from streamproto._state import delta_types, machine
from streamproto._state.handlers import lifecycle
from streamproto._state.recovery import items, values
from streamproto._state.registry import ItemRegistry
from streamproto._state.transitions import ResponseStatus
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    make_added_event,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_text_delta,
)
from tests.helpers.paths import CAPTURES

pytestmark = pytest.mark.skipif(streamproto.COMPILED, reason="compiled functions cannot be patched")


def handle_delta_without_cache(response_machine, event):
    value = values.find_value_for_delta(response_machine, event)
    if value is not None:
        response_machine.delta_cache.write_to_buffer(value, event.delta)
    return value


RECOVERY_FUNCTIONS = {
    events.OutputItemAdded: items.add_item,
    events.OutputItemDone: items.finish_item,
    events.ContentPartAdded: values.add_part,
    events.ContentPartDone: values.finish_part,
    events.ReasoningSummaryPartAdded: values.add_part,
    events.ReasoningSummaryPartDone: values.finish_part,
    **{delta_type.delta_class: handle_delta_without_cache for delta_type in delta_types.STRING_DELTA_TYPES},
    **{delta_type.done_class: values.finish_value for delta_type in delta_types.STRING_DELTA_TYPES},
}


@contextlib.contextmanager
def force_recovery(functions=RECOVERY_FUNCTIONS):
    """Dispatch every event directly to recovery, and yield the mock that rejects each terminal output."""
    handlers = {cls: machine._Handler(function) for cls, function in functions.items()}
    with (
        mock.patch.dict(machine._HANDLERS, handlers),
        mock.patch.dict(machine._DIRECT_FUNCTIONS[ResponseStatus.RUNNING], functions),
        mock.patch.object(ItemRegistry, "are_all_closed", return_value=False),
        mock.patch.object(lifecycle, "_repeats_done_events", return_value=False) as terminal_check,
    ):
        yield terminal_check


def assert_recovery_matches_handlers(body):
    expected = parse(body, mode="tolerant").to_dict()
    with force_recovery():
        assert parse(body, mode="tolerant").to_dict() == expected


IDS = st.sampled_from(["msg_1", "msg_2", "other", None])
INDEXES = st.sampled_from([0, 1, None])
VALUE_EVENT_KINDS = [
    ("output_text.delta", {"delta": "a"}),
    ("refusal.delta", {"delta": ""}),
    ("content_part.added", {"part": {"type": "output_text", "text": ""}}),
    ("output_text.done", {"text": "a"}),
    ("content_part.done", {"part": {"type": "output_text", "text": "a"}}),
]
VALUE_EVENTS = st.builds(
    lambda kind, item_id, index, part_index: make_item_event(
        kind[0], item_id, index, content_index=part_index, **kind[1]
    ),
    st.sampled_from(VALUE_EVENT_KINDS),
    IDS,
    INDEXES,
    INDEXES,
)


def test_force_recovery_bypasses_every_handler():
    functions = {cls: mock.Mock(wraps=function) for cls, function in RECOVERY_FUNCTIONS.items()}
    with force_recovery(functions) as terminal_check:
        assert parse(encode_numbered(HELLO_EVENTS)).text == "Hello"
    assert sum(function.call_count for function in functions.values()) == len(HELLO_EVENTS) - 2
    assert terminal_check.call_count == 1


@pytest.mark.parametrize("capture_name", CAPTURES)
def test_recovery_matches_handlers_on_captures(capture_name):
    assert_recovery_matches_handlers(CAPTURES[capture_name])


@given(streams() | faulty_streams())
@settings(max_examples=200)
def test_recovery_matches_handlers_on_generated_streams(stream):
    assert_recovery_matches_handlers(stream.body)


@given(
    st.lists(st.builds(make_added_event, st.builds(make_message, id=IDS), INDEXES), max_size=2),
    st.lists(VALUE_EVENTS, min_size=1, max_size=3).flatmap(
        lambda candidates: st.lists(st.sampled_from(candidates), min_size=4, max_size=8)
    ),
    st.lists(st.builds(make_done_event, st.builds(make_message, st.just("a"), id=IDS), INDEXES), max_size=2),
)
@example([], [HELLO_EVENTS[2], make_text_delta("a"), make_text_delta("b", "other", None)], [])
@settings(max_examples=500)
def test_recovery_matches_handlers_on_misaddressed_events(added_events, value_events, done_events):
    assert_recovery_matches_handlers(
        encode_numbered([make_lifecycle_event("created"), *added_events, *value_events, *done_events])
    )
