"""Tolerant and repair modes recover a delta that arrives after its done event, exactly once."""

import pytest

from streamproto import ProtocolError, parse
from tests.helpers.builders import (
    encode_numbered,
    make_added_event,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.output_items import ARGUMENTS, make_custom_call
from tests.helpers.reading import get_call_pairs, read_tolerantly
from tests.helpers.repairing import join_deltas, join_text_deltas, repair_and_read
from tests.helpers.transports import parametrize_transports


@parametrize_transports
@pytest.mark.parametrize("mode", ["tolerant", "repair"])
@pytest.mark.parametrize("index", [4, 5, 6])
@pytest.mark.parametrize("terminal_text", ["Pay 10", "Pay 100"])
def test_terminal_output_decides_whether_late_suffix_is_a_repeat(read_events, mode, index, terminal_text):
    events = make_message_events("Pay 10")
    events.insert(index, make_text_delta("0"))
    events = number_events(
        [
            make_lifecycle_event("created"),
            *events,
            make_lifecycle_event("completed", make_message(terminal_text)),
        ]
    )
    result, delivered_events = read_events(events, mode)
    assert result.text == terminal_text
    if mode == "repair":
        assert join_deltas(delivered_events) == terminal_text


@pytest.mark.parametrize("done_count", [1, 2, 3])
@pytest.mark.parametrize(
    ("late_text", "expected_text"), [(" One moment.", "Counting now. One moment."), ("now.", "Counting now.")]
)
def test_delta_after_done_is_recovered_once(done_count, late_text, expected_text):
    events = make_message_events("Counting ", "now.")
    events.insert(4 + done_count, make_text_delta(late_text))
    events = make_response_events(*events, *make_call_events(ARGUMENTS, index=1))
    with pytest.raises(ProtocolError, match="delta-after-done"):
        parse(encode_numbered(events))
    repaired_events, repaired_result = repair_and_read(encode_numbered(events))
    assert (
        read_tolerantly(events).text
        == repaired_result.text
        == join_text_deltas(repaired_events)
        == expected_text
    )


def test_delta_after_done_completes_truncated_arguments():
    events = make_response_events(
        *make_call_events('{"count":'), make_item_event("function_call_arguments.delta", "fc_1", delta="5}")
    )
    assert (
        get_call_pairs(read_tolerantly(events))
        == get_call_pairs(repair_and_read(encode_numbered(events))[1])
        == [("f", ARGUMENTS)]
    )


def test_delta_after_done_withholds_free_text_call():
    item = make_custom_call("run")
    late_delta = make_item_event("custom_tool_call_input.delta", "ctc_1", delta=" --dry-run")
    events = make_response_events(make_added_event(item | {"input": ""}), make_done_event(item), late_delta)
    assert read_tolerantly(events).awaiting == repair_and_read(encode_numbered(events))[1].awaiting == []
