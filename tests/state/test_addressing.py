"""Each event is matched to its item by `item_id`, `output_index` and type."""

from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
)
from tests.helpers.reading import read_stream, read_tolerantly


def test_single_misaddressed_delta_is_counted_once():
    events = make_response_events(*make_message_events(*"abcde"))
    del events[4]["output_index"]
    assert [(violation.rule, violation.count) for violation in read_tolerantly(events).violations] == [
        ("index-irregular", 1)
    ]


def test_delta_after_cached_delta_is_checked_for_its_item():
    events = [
        make_lifecycle_event("created"),
        make_added_event(make_message()),
        make_added_event(make_message(id="msg_2"), 1),
        make_text_delta("a"),
        make_text_delta("b", "msg_2"),
    ]
    assert read_stream(encode_numbered(events))[2].violation.rule == "item-mismatch"


def test_unknown_item_id_without_index_does_not_match_open_item():
    events = [
        make_lifecycle_event("created"),
        make_added_event(make_message()),
        make_text_delta("a"),
        make_text_delta("b", id="ghost"),
    ]
    events = [{key: value for key, value in event.items() if "index" not in key} for event in events]
    assert read_stream(encode_unnumbered(events))[2].violation.rule == "item-not-added"


def test_reasoning_item_accepts_output_text_only_in_output_text_part():
    opening_events = [make_lifecycle_event("created"), make_added_event({"type": "reasoning", "id": "msg_1"})]
    assert (
        read_stream(encode_numbered([*opening_events, make_text_delta("a")]))[2].violation.rule
        == "wrong-delta-kind"
    )
    _, result, error = read_stream(
        encode_numbered(
            [*opening_events, HELLO_EVENTS[2], make_text_delta("a"), make_lifecycle_event("incomplete")]
        )
    )
    assert error is None
    assert result.text == ""


def test_progress_event_of_another_tool_is_rejected():
    events = [
        make_lifecycle_event("created"),
        make_added_event(make_call()),
        make_item_event("web_search_call.searching", "fc_1"),
    ]
    assert read_stream(encode_numbered(events))[2].violation.rule == "wrong-delta-kind"
