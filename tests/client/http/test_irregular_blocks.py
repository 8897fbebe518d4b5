"""SSE blocks that are heartbeats, lack a `type`, or contain invalid UTF-8."""

import json

import pytest

from streamproto import (
    parse,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_response_events,
    number_events,
)
from tests.helpers.reading import get_rule_names, read_stream, read_with_sdk


@pytest.mark.parametrize("index", [0, 4, len(HELLO_EVENTS)])
@pytest.mark.parametrize(
    ("block", "event_type"),
    [
        (b'data: {"type":"response.in_progress"}', "keepalive"),
        (b"data: {}", "keepalive"),
        (b"data: keep-alive", "keepalive"),
        (b'data: {"heartbeat":true}', "keepalive"),
        (b"event: ping\ndata: 12:00", "ping"),
        (b'event: hermes.status\ndata: {"message":"Waiting."}', "hermes.status"),
        (b'event: hermes.tool\ndata: {"tool":"ls","error":"not found"}', "hermes.tool"),
    ],
)
def test_heartbeat_or_foreign_block_does_not_change_result(block, event_type, index):
    events = number_events(HELLO_EVENTS)
    body = encode_unnumbered(events[:index]) + block + b"\n\n" + encode_unnumbered(events[index:])
    received_events, result, error = read_stream(body)
    assert error is None
    assert result.outcome == "completed"
    assert result.text == "Hello"
    assert received_events[index].type == event_type
    assert read_with_sdk(encode_events(read_stream(body, mode="repair")[0])) == ("Hello", [])


def test_event_field_supplies_type_missing_from_json():
    blocks = (
        f"event: {event.pop('type')}\ndata: {json.dumps(event)}\n\n" for event in number_events(HELLO_EVENTS)
    )
    events, result, error = read_stream("".join(blocks).encode())
    assert error is None
    assert get_rule_names(result) == ["type-missing"]
    assert events == read_stream(encode_numbered(HELLO_EVENTS))[0]


def test_invalid_utf8_is_warning_in_text_and_in_undecoded_fields_only_in_audit_mode():
    invalid_text_body = encode_numbered(HELLO_EVENTS).replace(b"Hel", b"H\xe9l")
    assert parse(invalid_text_body).text == "H\ufffdllo"
    assert get_rule_names(parse(invalid_text_body)) == ["invalid-utf8"]
    invalid_instructions_body = encode_numbered(make_response_events(instructions="X")).replace(
        b'"X"', b'"\xe9"'
    )
    assert get_rule_names(parse(invalid_instructions_body)) == []
    assert get_rule_names(parse(invalid_instructions_body, mode="audit")) == ["invalid-utf8"]
