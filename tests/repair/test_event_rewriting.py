"""The events and fields that repair preserves, adds or removes."""

import pytest

from streamproto import ResponseStream, UsageError, parse
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.output_items import ARGUMENTS
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import read_stream, read_with_sdk
from tests.helpers.repairing import get_repaired_events, repair_and_read


def test_citation_on_function_call_is_valid_and_survives_repair():
    citation = {"type": "url_citation", "url": "u", "title": "t", "start_index": 0, "end_index": 1}
    events = make_call_events(ARGUMENTS)
    events.insert(
        2, make_item_event("output_text.annotation.added", "fc_1", content_index=0, annotation=citation)
    )
    repaired_events, repaired_result = repair_and_read(encode_numbered(make_response_events(*events)))
    assert (
        parse(encode_numbered(make_response_events(*events))).violations == repaired_result.violations == []
    )
    assert repaired_events[3].annotation == citation


def test_repair_fills_usage_counts_and_message_status():
    item = make_message("Hi")
    del item["status"]
    usage = {"input_tokens": 1, "output_tokens": 2, "input_tokens_details": {"cached_tokens": None}}
    usage["output_tokens_details"] = {}
    events, result = repair_and_read(
        encode_numbered(make_response_events(make_added_event(item), make_done_event(item), usage=usage))
    )
    assert [event.item.status for event in events if event.item] == ["in_progress", "completed"]
    assert result.usage.to_dict() == usage | {
        "total_tokens": 3,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }


def test_repair_emits_no_output_text_part_inside_reasoning():
    item = {"type": "reasoning", "id": "rs_1", "summary": []}
    events = make_response_events(
        make_added_event(item),
        make_item_event(
            "content_part.added", "rs_1", content_index=0, part={"type": "output_text", "text": ""}
        ),
        make_item_event("reasoning_text.delta", "rs_1", content_index=0, delta="Think."),
        make_done_event(item | {"content": [{"type": "reasoning_text", "text": "Think."}]}),
    )
    repaired_events, result = repair_and_read(encode_numbered(events))
    assert {event["part"]["type"] for event in repaired_events if "part" in event} == {"reasoning_text"}
    assert result.reasoning == "Think."


@pytest.mark.parametrize("capture_name", ["hermes-tools", "llamacpp-call", "litellm-1.80-reasoning"])
def test_repair_emits_delta_from_same_feed_call(capture_name):
    repair_stream = ResponseStream(mode="repair")
    tolerant_stream = ResponseStream(mode="tolerant")
    for block in CAPTURES[capture_name].split(b"\n\n"):
        input_deltas = [event.delta for event in tolerant_stream.feed(block + b"\n\n") if event.delta]
        output_deltas = [event.delta for event in repair_stream.feed(block + b"\n\n") if event.delta]
        assert output_deltas == input_deltas or not input_deltas


def test_repair_defers_event_before_created_and_keeps_keepalive_number():
    early_event = {"type": "acme:quota"}
    keepalive = {"type": "keepalive", "sequence_number": 1}
    created_event, *remaining_events = number_events(HELLO_EVENTS)
    assert [
        event.to_dict()
        for event in get_repaired_events(
            encode_unnumbered([early_event, created_event, keepalive, *remaining_events])
        )
    ] == [
        created_event,
        early_event,
        keepalive,
        *remaining_events,
    ]


def test_repair_keeps_unknown_events_and_fields_and_updates_output_index():
    unknown_event = {"type": "acme:note", "item_id": "msg_1", "output_index": 5}
    events = get_repaired_events(
        encode_unnumbered(
            [
                make_lifecycle_event("created"),
                make_added_event(make_message(), 5),
                make_text_delta("a", index=5) | {"x": 1},
                unknown_event,
            ]
        )
    )
    assert events[3]["x"] == 1
    assert events[4].type == "acme:note"
    assert events[4].output_index == 0


def test_keep_unknown_false_drops_unknown_events_and_requires_repair_mode():
    body = encode_numbered([*HELLO_EVENTS[:3], {"type": "acme:note"}, *HELLO_EVENTS[3:]])
    assert get_repaired_events(body, keep_unknown=False) == read_stream(encode_numbered(HELLO_EVENTS))[0]
    with pytest.raises(UsageError, match="repair"):
        ResponseStream(keep_unknown=False)


def test_repair_streams_terminal_only_item_and_keeps_its_output_position():
    body = encode_numbered(
        [
            *HELLO_EVENTS[:-1],
            make_lifecycle_event("completed", make_message("First. ", "msg_0"), make_message("Hello")),
        ]
    )
    events = get_repaired_events(body)
    assert [event.delta for event in events if event.delta] == ["Hel", "lo", "First. "]
    assert parse(encode_events(events)).text == read_with_sdk(encode_events(events))[0] == "First. Hello"


def test_repair_streams_text_that_only_done_event_contains():
    events = [event for event in HELLO_EVENTS if event.get("delta") != "lo"]
    assert [event.delta for event in get_repaired_events(encode_numbered(events)) if event.delta] == [
        "Hel",
        "lo",
    ]


@pytest.mark.parametrize(
    "events",
    [
        [make_added_event(make_message("Hello")), make_done_event(make_message("Hello"))],
        [make_added_event(make_message()), make_done_event(make_message("Hello"))],
        [event for event in HELLO_EVENTS[1:-1] if "delta" not in event],
        [HELLO_EVENTS[1], HELLO_EVENTS[2] | {"part": make_message("Hel")["content"][0]}, *HELLO_EVENTS[4:-1]],
    ],
    ids=["in item added", "only in item done", "only in done events", "prefix in part added"],
)
def test_repair_emits_all_text_as_deltas_exactly_once(events):
    repaired_events = get_repaired_events(encode_numbered(make_response_events(*events)))
    assert (
        "".join(event.delta or "" for event in repaired_events)
        == read_with_sdk(encode_events(repaired_events))[0]
        == "Hello"
    )
    assert not any(event.is_output for event in repaired_events if event.type.endswith(".added"))


@pytest.mark.parametrize("second_arguments", ["{}", "[]"])
def test_repair_keeps_first_call_when_call_id_is_reused(second_arguments):
    body = encode_numbered(
        make_response_events(*make_call_events("{}"), *make_call_events(second_arguments, id="fc_2", index=1))
    )
    assert [
        (call.call_id, call.arguments) for call in parse(encode_events(get_repaired_events(body))).calls
    ] == [("call_1", "{}")]


def test_repair_uses_call_id_from_done_event_of_tool_search():
    item = {"type": "tool_search_call", "id": "t", "execution": "client", "call_id": "true"}
    events = make_response_events(make_added_event(item | {"call_id": "provisional"}), make_done_event(item))
    result = parse(encode_events(get_repaired_events(encode_numbered(events))))
    assert result.violations == []
    assert result.awaiting[0].call_id == "true"


@pytest.mark.parametrize(
    ("body", "expected_cause"),
    [(encode_numbered(HELLO_EVENTS[:4]), "truncated"), (b"<html>", "an HTML page"), (b"", "empty")],
)
def test_repair_ends_truncated_or_invalid_body_with_failure_that_names_cause(body, expected_cause):
    events = get_repaired_events(body)
    assert events[0].type == "response.created"
    assert events[-1].type == "response.failed"
    assert expected_cause in events[-1].response.error.message
