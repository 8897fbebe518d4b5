"""`attrs.evolve` and `copy.replace` change an event's JSON, and leave no copy of a replaced value."""

import copy
import json
import pickle

import attrs
import pytest

from streamproto import (
    decode,
    encode,
)
from streamproto.events import OutputItemAdded, ResponseCompleted
from streamproto.items import Response
from tests.helpers.builders import make_call, make_done_event, make_message, make_text_delta


def test_evolve_encodes_changed_field_and_keeps_unknown_fields():
    event = decode(make_text_delta("a") | {"obfuscation": "x", "sequence_number": 3})
    evolved_event = attrs.evolve(event, delta="b", sequence_number=None)
    assert json.loads(encode(evolved_event)) == make_text_delta("b") | {"obfuscation": "x"}
    event = decode(make_done_event(make_call("{}") | {"namespace": "n"}))
    evolved_event = attrs.evolve(event, item=attrs.evolve(event.item, name="g"))
    assert evolved_event.to_dict() == make_done_event(make_call("{}", name="g") | {"namespace": "n"})
    assert attrs.evolve(event) == event


def test_copy_replace_encodes_changed_field_and_keeps_unknown_fields():
    fields = {"type": "response.output_text.delta", "delta": "a", "acme": 1}
    event = copy.replace(decode(fields), delta="b")
    assert event.to_dict() == pickle.loads(pickle.dumps(event)).to_dict() == fields | {"delta": "b"}


@pytest.mark.parametrize(
    "payload",
    [
        {"type": "error", "code": "x", "message": "KEY"},
        {"type": "error", "message": "KEY", "error": {"message": "KEY"}},
        {"type": "error", "error": {"detail": "KEY"}},
        {"type": "error", "error": "KEY"},
        {"detail": "KEY"},
    ],
)
def test_evolve_removes_every_copy_of_replaced_error_message(payload):
    event = decode(payload)
    assert event.message == "KEY"
    text = encode(attrs.evolve(event, error=attrs.evolve(event.error, message="redacted")))
    assert "KEY" not in text
    assert decode(text).message == "redacted"


def test_evolve_drops_logprobs_only_when_delta_changes():
    event = decode(make_text_delta("KEY") | {"logprobs": [{"token": "KEY", "logprob": -1}]})
    assert "KEY" not in encode(attrs.evolve(event, delta="***"))
    assert attrs.evolve(event, sequence_number=3).logprobs == event.logprobs != ()


def test_constructor_and_evolve_accept_dict_for_nested_model():
    item = make_message("a") | {"acme": 1}
    constructed_event = OutputItemAdded(item=item)
    assert constructed_event.item == item
    assert constructed_event.to_dict() == {"type": "response.output_item.added", "item": item}
    assert decode(encode(constructed_event)).item.text == "a"
    assert pickle.loads(pickle.dumps(constructed_event)) == constructed_event

    evolved_event = attrs.evolve(decode(make_done_event(make_call())), item=item)
    assert evolved_event.to_dict() == make_done_event(item)
    terminal_event = ResponseCompleted(response=Response(output=(item,), usage={"input_tokens": 1}))
    assert terminal_event.to_dict()["response"]["output"] == [item]
    assert terminal_event.to_dict()["response"]["usage"] == {"input_tokens": 1}


def test_rich_repr_has_only_public_fields_and_no_replaced_value():
    event = attrs.evolve(decode(make_text_delta("secret")), delta="***")
    expected_fields = {"delta": "***", "item_id": "msg_1", "output_index": 0, "content_index": 0}
    assert dict(event.__rich_repr__()) == expected_fields
