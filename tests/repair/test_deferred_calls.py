"""Repair defers a call's events while a later event can still change or withdraw the call."""

import pytest

from streamproto import (
    ResponseStream,
    parse,
)
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_response_events,
    number_events,
)
from tests.helpers.output_items import ARGUMENTS, make_unstreamed_events
from tests.helpers.reading import get_call_pairs, read_stream
from tests.helpers.repairing import (
    get_done_call_ids,
    get_done_items,
    get_repaired_events,
    get_violated_rules,
    join_deltas,
)
from tests.helpers.transports import parametrize_transports


def repair_unterminated_events(events):
    """Return the events that repair has emitted before the terminal event."""
    return list(ResponseStream(mode="repair").feed(encode_numbered(events[:-1])))


@parametrize_transports
@pytest.mark.parametrize("deltas", [(), ("{}",), ("{", "}")])
def test_repair_streams_arguments_that_only_terminal_output_has(read_events, deltas):
    second_call = {"id": "fc_2", "call_id": "call_2"}
    events = [
        make_lifecycle_event("created"),
        *make_call_events(*deltas),
        *make_call_events("{}", index=1, **second_call),
        make_lifecycle_event("completed", make_call(ARGUMENTS), make_call("{}", **second_call)),
    ]
    _, repaired_events = read_events(number_events(events), "repair")
    assert join_deltas(repaired_events) == ARGUMENTS + "{}"
    assert [item.arguments for item in get_done_items(repaired_events)] == [ARGUMENTS, "{}"]
    assert get_violated_rules(repaired_events) == []


def test_repair_emits_original_events_of_confirmed_empty_arguments():
    events = [event | {"vendor_field": 1} for event in make_response_events(*make_call_events("{}"))]
    repaired_events = list(ResponseStream(mode="repair").read([encode_numbered(events)]))
    assert [(event.type, event.get("vendor_field")) for event in repaired_events] == [
        (event["type"], 1) for event in events
    ]


@parametrize_transports
def test_repair_keeps_done_order_after_deferred_call(read_events):
    events = make_response_events(
        *make_call_events("{}"), *make_call_events(ARGUMENTS, id="fc_2", index=1, call_id="call_2")
    )
    _, repaired_events = read_events(number_events(events), "repair")
    assert [item.call_id for item in get_done_items(repaired_events)] == ["call_1", "call_2"]


@pytest.mark.parametrize(
    ("item_fields", "properties", "is_deferred"),
    [
        ({}, {"count": {}}, True),
        ({}, {}, False),
        ({"async": True}, {"count": {}}, False),
        ({"agent": {"agent_name": "/root"}}, {"count": {}}, False),
    ],
)
def test_repair_defers_empty_arguments_only_if_terminal_event_can_replace_them(
    item_fields, properties, is_deferred
):
    events = [
        event | {"item": event["item"] | item_fields} if "item" in event else event
        for event in make_call_events("{}")
    ]
    tools = [{"type": "function", "name": "f", "parameters": {"type": "object", "properties": properties}}]
    repaired_events = repair_unterminated_events(make_response_events(*events, tools=tools))
    assert len(get_done_items(repaired_events)) == (0 if is_deferred else 1)


@parametrize_transports
def test_repair_defers_calls_after_first_executed_call(read_events):
    events = []
    for number in range(3):
        call_id = f"call_{number}"
        index = 2 * number
        events += make_call_events(ARGUMENTS, id=f"fc_{number}", index=index, call_id=call_id)
        if number < 2:
            output = {
                "type": "function_call_output",
                "id": f"fco_{number}",
                "call_id": call_id,
                "output": "ok",
            }
            events += [make_added_event(output, index + 1), make_done_event(output, index + 1)]
    result, repaired_events = read_events(number_events(make_response_events(*events)), "repair")
    assert [item.type for item in get_done_items(repaired_events)][2:] == ["mcp_call", "function_call"]
    output_types = [item.type for item in repaired_events[-1].response.output]
    assert output_types == ["mcp_call", "mcp_call", "function_call"]
    assert [item.call_id for item in result.calls] == ["call_2"]


def test_repair_uses_terminal_arguments_when_done_event_has_none():
    events = [
        make_lifecycle_event("created"),
        make_added_event(make_call("{")),
        make_done_event(make_call("")),
        make_lifecycle_event("completed", make_call('{"a":1}')),
    ]
    repaired_events = read_stream(encode_unnumbered(events), mode="repair")[0]
    assert (
        get_call_pairs(parse(encode_events(repaired_events)))
        == get_call_pairs(parse(encode_unnumbered(events)))
        == [("f", '{"a":1}')]
    )


def test_repair_defers_call_added_with_arguments_until_terminal_event():
    stream = ResponseStream(mode="repair")
    events = number_events(make_response_events(*make_unstreamed_events(make_call('{"a":1}'))))
    assert [event.type for event in stream.feed(encode_unnumbered(events[:-1]))] == ["response.created"]
    final_events = list(stream.feed(encode_unnumbered(events[-1:])))
    assert [event.delta for event in final_events if event.delta] == ['{"a":1}']
    assert get_done_call_ids(final_events) == ["call_1"]


def test_repair_emits_no_done_event_for_deferred_call_of_truncated_stream():
    body = encode_numbered([make_lifecycle_event("created"), *make_unstreamed_events(make_call("{}"))])
    assert get_done_call_ids(get_repaired_events(body)) == []
