"""A skipped `sequence_number` is an error only if later events do not confirm the streamed content."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import parse
from streamproto.testing import streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.output_items import REASONING_ITEM
from tests.helpers.reading import get_call_pairs, get_rule_names, read_stream

MIXED_ITEM_EVENTS = make_response_events(
    make_added_event(REASONING_ITEM),
    make_done_event(REASONING_ITEM),
    *make_message_events("a", "b", index=1),
    *make_call_events("{}", index=2),
)


@pytest.mark.parametrize("next_number", [2, 3])
@pytest.mark.parametrize("out_of_band_event", [{"type": "keepalive"}, {"type": "acme:x"}])
def test_out_of_band_event_optionally_consumes_sequence_number(out_of_band_event, next_number):
    events = [
        *number_events(HELLO_EVENTS[:2]),
        out_of_band_event | {"sequence_number": 2},
        *number_events(HELLO_EVENTS[2:], next_number),
    ]
    assert parse(encode_unnumbered(events)).violations == []


def test_out_of_band_event_does_not_mask_skipped_number():
    events = [
        *number_events(HELLO_EVENTS[:2]),
        {"type": "keepalive", "sequence_number": 0},
        *number_events(HELLO_EVENTS[2:], 3),
    ]
    assert get_rule_names(parse(encode_unnumbered(events))) == ["sequence-skip"]


def test_skipped_numbers_are_warning_when_later_events_confirm_content():
    result = parse(
        encode_unnumbered(
            event | {"sequence_number": 3 * index} for index, event in enumerate(MIXED_ITEM_EVENTS)
        )
    )
    assert get_rule_names(result) == ["sequence-skip"]
    assert result.text == "ab"
    assert get_call_pairs(result) == [("f", "{}")]


@pytest.mark.parametrize(
    "dropped_indexes",
    [{5}, {5, 6}, {11}, {11, 12}, {2}, {1, 2}, {3, 4, 5, 6, 7, 8, 9}],
    ids=[
        "one delta",
        "all deltas",
        "arguments delta",
        "arguments delta and done",
        "item done",
        "item",
        "message",
    ],
)
def test_sequence_gap_is_raised_before_unconfirming_event_is_delivered(dropped_indexes):
    body = encode_unnumbered(
        event for index, event in enumerate(number_events(MIXED_ITEM_EVENTS)) if index not in dropped_indexes
    )
    events, _, error = read_stream(body)
    assert error.violation.rule == "sequence-gap"
    assert len(events) == error.violation.index
    assert parse(body, mode="tolerant").text == "ab"


@pytest.mark.parametrize(
    "terminal_event",
    [
        make_lifecycle_event("completed"),
        make_lifecycle_event("incomplete"),
        make_lifecycle_event("completed", make_message("Hello!")),
    ],
)
def test_skipped_number_is_error_when_terminal_output_differs(terminal_event):
    body = encode_numbered(HELLO_EVENTS[:-1]) + encode_unnumbered([terminal_event | {"sequence_number": 20}])
    _, _, error = read_stream(body)
    assert error.violation.rule == "sequence-gap"


def test_skipped_number_is_error_in_audio_stream():
    events = number_events(
        make_response_events(
            {"type": "response.audio.delta", "delta": "aGk="}, {"type": "response.audio.done"}
        )
    )
    assert read_stream(encode_unnumbered(events[:1] + events[2:]))[2].violation.rule == "sequence-gap"


@given(streams(server=["openai", "perplexity", "ollama", "copilot"], outcome="completed"), st.data())
def test_dropped_delta_is_rejected_for_every_numbered_dialect(example, data):
    events = [event.to_dict() for event in example.events]
    delta_indexes = [
        index for index, event in enumerate(events) if isinstance(event.get("delta"), str) and event["delta"]
    ]
    if delta_indexes:
        del events[data.draw(st.sampled_from(delta_indexes))]
        assert read_stream(encode_unnumbered(events))[2] is not None


def test_constant_sequence_number_is_treated_as_missing():
    result = parse(
        encode_unnumbered(
            event | {"sequence_number": 0} for event in make_response_events(*make_message_events("a", "a"))
        )
    )
    assert result.text == "aa"
    assert get_rule_names(result) == ["sequence-missing"]


def test_skipped_number_is_accepted_when_terminal_output_confirms_displaced_message():
    events = number_events(
        [
            *HELLO_EVENTS[:5],
            *make_call_events("{}"),
            make_lifecycle_event("completed", make_message("Hello"), make_call("{}")),
        ]
    )
    events[-1]["sequence_number"] += 1
    assert parse(encode_unnumbered(events)).text == "Hello"
