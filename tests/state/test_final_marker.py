"""The `streamproto:final` field, which release 0.1.1 wrote into repaired streams."""

import pytest

from streamproto import parse
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_text_delta,
)
from tests.helpers.reading import get_call_pairs


@pytest.mark.parametrize("event_index", [-2, -1])
def test_final_marker_does_not_override_streamed_arguments(event_index):
    events = [
        make_lifecycle_event("created"),
        *make_call_events('{"p":"tmp"}'),
        make_lifecycle_event("completed", make_call('{"p":"/"}')),
    ]
    events[event_index] |= {"streamproto:final": True}
    assert get_call_pairs(parse(encode_numbered(events))) == [("f", '{"p":"tmp"}')]


def test_stream_with_final_marker_from_0_1_1_gives_same_result():
    final_marker = {"streamproto:final": True}
    late_item_events = [*HELLO_EVENTS[:-1], *make_message_events("First. ", id="m0", index=1)]
    body = encode_numbered(
        [
            *late_item_events,
            make_lifecycle_event("completed", make_message("First. ", "m0"), make_message("Hello"))
            | final_marker,
        ]
    )
    assert parse(body).text == "First. Hello"
    second_part = make_text_delta("b") | {"content_index": 1}
    body = encode_numbered(
        [
            *HELLO_EVENTS[:3],
            make_text_delta("a"),
            second_part,
            make_done_event(make_message("a")) | final_marker,
            make_lifecycle_event("completed", make_message("a")),
        ]
    )
    assert parse(body).text == "a"
    body = encode_numbered(
        [
            make_lifecycle_event("created"),
            *make_call_events("{"),
            make_lifecycle_event("completed", make_call('{"a":1}')) | final_marker,
        ]
    )
    assert get_call_pairs(parse(body)) == [("f", '{"a":1}')]
