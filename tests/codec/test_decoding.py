"""`decode` on unknown types, aliases and invalid fields."""

import json
import math

import pytest

from streamproto import ProtocolError, decode, encode, encode_sse, events, items, parse
from streamproto.sse import Decoder
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    make_added_event,
    make_call,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
)
from tests.helpers.output_items import parse_output_items
from tests.helpers.reading import get_call_pairs, get_rule_names, read_stream, read_with_sdk


def test_decode_preserves_unknown_events_items_and_parts():
    event = decode({"type": "acme:note", "item_id": "i", "delta": 5, "more": [1]})
    assert type(event) is events.UnknownEvent
    assert event.item_id == "i"
    assert event.delta is None
    assert event["more"] == [1]
    assert "more" in event
    assert ("less" in event) is False
    assert event.get("less", 3) == 3
    item = decode(make_done_event({"type": "acme:item", "id": "a", "size": 2})).item
    assert type(item) is items.GenericItem
    assert item.type == "acme:item"
    assert item["size"] == 2
    (part,) = decode(make_done_event(make_message(content=[{"type": "hologram", "x": 1}]))).item.content
    assert part.to_dict() == {"type": "hologram", "x": 1}


@pytest.mark.parametrize(
    ("payload", "expected_class"),
    [
        ({"type": "response.reasoning.delta", "delta": "a"}, events.ReasoningTextDelta),
        ({"type": "response.reasoning.done", "text": "a"}, events.ReasoningTextDone),
        ({"type": "response.done", "response": {}}, events.ResponseCompleted),
        ({"type": "response.error", "error": {"message": "m"}}, events.ErrorEvent),
        ({"error": {"message": "m"}}, events.ErrorEvent),
    ],
)
def test_decode_maps_type_alias_to_canonical_class(payload, expected_class):
    event = decode(payload)
    assert type(event) is expected_class
    assert event.to_dict() == payload
    assert [block.event for block in Decoder().feed(encode_sse(event))] == [payload.get("type", "message")]


@pytest.mark.parametrize(
    "error_fields", [{"message": "m", "code": None}, {"error": {"message": "m"}}, {"error": "m"}]
)
def test_decode_normalizes_flat_nested_and_string_errors(error_fields):
    event = decode({"type": "error", **error_fields})
    assert event.error.message == "m"
    assert event.error.type is None
    assert event.message == "m"


@pytest.mark.parametrize(
    ("payload", "path_pattern"),
    [
        (make_text_delta(None), "delta"),
        (make_text_delta("a") | {"output_index": 1.9}, "output_index"),
        (make_text_delta("a") | {"sequence_number": True}, "sequence_number"),
        ({"type": "response.output_item.added"}, "item: absent"),
        (make_done_event(make_call({"a": 1})), "item.arguments"),
        (make_lifecycle_event("completed", make_message(5)), r"response.output\[0\].content\[0\].text"),
        ({"delta": "a"}, "type: absent"),
    ],
)
def test_decode_rejects_wrong_field_type_and_names_path(payload, path_pattern):
    with pytest.raises(ProtocolError, match=f"invalid-field: .*{path_pattern}"):
        decode(payload)


def test_wrong_type_in_incidental_field_clears_only_that_field():
    usage = {"input_tokens": 3, "input_tokens_details": {"cached_tokens": "2"}}
    _, result, error = read_stream(
        encode_numbered([make_lifecycle_event("created"), make_lifecycle_event("completed", usage=usage)])
    )
    assert error is None
    assert get_rule_names(result) == ["incidental-field"]
    assert result.usage.input_tokens == 3
    assert result.usage.input_tokens_details.cached_tokens is None
    assert result.usage.to_dict() == usage


def test_decode_accepts_infinity_and_oversized_integer():
    event = decode(json.dumps(make_text_delta("NaN") | {"logprobs": [-math.inf]}))
    assert event.delta == "NaN"
    assert event["logprobs"] == [-math.inf]
    assert decode(encode(event)) == event
    assert decode('{"type":"a","n":%s}' % ("9" * 5000))["n"] == math.inf


def test_malformed_delta_logprobs_is_a_warning():
    events = make_message_events("Hi")
    events[2]["logprobs"] = {"content": []}
    assert get_rule_names(parse(encode_numbered(make_response_events(*events)))) == ["incidental-field"]


def test_object_arguments_are_rejected_in_strict_mode_and_serialized_in_other_modes():
    body = encode_numbered(
        make_response_events(make_added_event(make_call()), make_done_event(make_call({"plant": "fern"})))
    )
    assert read_stream(body)[2].violation.rule == "invalid-field"
    assert get_call_pairs(parse(body, mode="tolerant")) == [("f", '{"plant":"fern"}')]
    assert read_with_sdk(encode_events(read_stream(body, mode="repair")[0]))[1] == [("f", '{"plant":"fern"}')]


@pytest.mark.parametrize("field", ["agent", "caller", "namespace", "async"])
def test_wrong_type_in_incidental_call_field_is_warning(field):
    result = parse_output_items(make_call("{}") | {field: 5})
    assert get_rule_names(result) == ["incidental-field"]
    assert result.calls[0][field] == 5
    assert result.calls[0].is_async is False
