"""The state machine enforces each order rule, and accepts valid orders."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproto import ProtocolError, parse
from streamproto.rules import RULES
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.parameters import BODY_RULES
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import get_rule_names, read_stream, read_tolerantly

IMPLIED_RULES = {
    "message-displaced": {"index-irregular"},
    "message-continued": {"id-changed", "terminal-output-differs"},
}


def generate_order_violations(events):
    """Yield copies of `events` in which one mandatory event is duplicated, removed or moved."""
    for index, event in enumerate(events):
        other_events = events[:index] + events[index + 1 :]
        name = event["type"].removeprefix("response.")
        if name in ("created", "completed", "output_item.added", "output_item.done"):
            yield [*events[:index], event, *events[index:]]
            if name != "output_item.done" or event["item"]["type"] in ("message", "function_call"):
                yield other_events
        if name in ("created", "output_item.added", "output_text.delta", "function_call_arguments.delta"):
            yield [*other_events[:-1], event, other_events[-1]]
        if name in ("completed", "output_item.done", "output_text.delta"):
            yield [other_events[0], event, *other_events[1:]]


@pytest.mark.parametrize("rule", BODY_RULES)
@settings(max_examples=15)
@given(data=st.data())
def test_each_rule_is_reported_with_its_severity(rule, data):
    body = data.draw(faulty_streams(rule=rule)).body
    _, result, error = read_stream(body)
    if RULES[rule].severity == "error":
        assert error is not None
        assert error.violation.rule == rule
    else:
        assert error is None
        assert set(get_rule_names(result)) == {rule, *IMPLIED_RULES.get(rule, ())}
    assert rule in get_rule_names(parse(body, mode="tolerant"))


@given(streams(server=["openai", "openrouter"]))
def test_canonical_order_has_no_violation(example):
    assert parse(example.body).violations == []


def test_protocol_error_names_rule_and_location():
    events = number_events([*HELLO_EVENTS[:-1], make_text_delta("x")])
    _, result, error = read_stream(encode_unnumbered(events))
    location = f"event 8 (response.output_text.delta, byte {len(encode_unnumbered(events[:8]))})"
    advice = 'To continue reading, pass allow={"delta-after-done"} or mode="tolerant".'
    assert str(error) == f"delta-after-done: {location}: item msg_1 was finished by event 7. {advice}"
    assert result.outcome == "invalid"
    assert result.text == "Hello"


@pytest.mark.parametrize(
    "capture_name", [capture_name for capture_name in CAPTURES if "1.80" not in capture_name]
)
def test_capture_with_order_violation_is_rejected_after_renumbering(capture_name):
    events, _, error = read_stream(CAPTURES[capture_name])
    assert error is None
    variants = list(generate_order_violations([event.to_dict() for event in events]))
    assert len(variants) > 10
    assert [variant for variant in variants if read_stream(encode_numbered(variant))[2] is None] == []


@given(streams(server="openai", outcome="completed", overlap=False), st.data())
def test_delta_after_done_is_rejected_for_every_delta_type(example, data):
    events = [event.to_dict() for event in example.events]
    delta_indexes = [index for index, event in enumerate(events) if event["type"].endswith(".delta")]
    if delta_indexes:
        index = data.draw(st.sampled_from(delta_indexes))
        done_type = events[index]["type"].replace(".delta", ".done")
        done_index = next(
            later_index
            for later_index in range(index, len(events))
            if events[later_index]["type"] == done_type
        )
        with pytest.raises(ProtocolError, match="^delta-after-done"):
            parse(encode_numbered([*events[: done_index + 1], events[index], *events[done_index + 1 :]]))


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "error", "message": "m"}],
        [{"type": "error", "message": "m"}, make_lifecycle_event("failed")],
        [*HELLO_EVENTS[:4], make_lifecycle_event("failed")],
        [*HELLO_EVENTS[:4], make_lifecycle_event("incomplete")],
        make_response_events(*make_call_events()),
        [*HELLO_EVENTS, {"type": "response.steer.pending", "steer": {}}],
    ],
)
def test_valid_ending_has_no_violation(events):
    assert parse(encode_numbered(events) + b": bye\n\ndata: [DONE]\n\n").violations == []


def test_repeated_violation_is_listed_once_per_item():
    events = make_response_events(
        *make_message_events(*"abc"), *make_message_events(*"de", id="msg_2", index=1)
    )
    events = [
        event | {"item_id": f"x{index}"} if "delta" in event else event for index, event in enumerate(events)
    ]
    assert [(violation.rule, violation.count) for violation in read_tolerantly(events).violations] == [
        ("id-changed", 3),
        ("id-changed", 2),
    ]


def test_done_call_without_name_is_rejected():
    item = make_call("{}", name=None)
    events = make_response_events(make_added_event(item), make_done_event(item))
    _, _, error = read_stream(encode_numbered(events))
    assert error.violation.rule == "invalid-field"
