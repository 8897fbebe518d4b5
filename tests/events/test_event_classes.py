"""Event classes cover the SDK's types, and are immutable attrs classes with value semantics."""

import copy
import json
import pickle
import typing

import attrs
import pytest
from openai.types import responses as sdk
from openai.types.beta import BetaResponsesServerEvent

from streamproto import decode, events, items
from streamproto._codec.envelopes import EVENT_CLASSES
from tests.helpers.builders import (
    make_added_event,
    make_call,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_text_delta,
)

COMMON_ATTRIBUTES = (
    "sequence_number",
    "item_id",
    "output_index",
    "content_index",
    "delta",
    "text",
    "item",
    "response",
    "stream_id",
)


def get_event_types(annotation):
    """Return the `type` values of all SDK models in `annotation`, which may be a nested union."""
    if arguments := typing.get_args(annotation):
        return {event_type for argument in arguments for event_type in get_event_types(argument)}
    if hasattr(annotation, "model_fields"):
        return set(typing.get_args(annotation.model_fields["type"].annotation))
    return set()


def test_event_classes_cover_every_sdk_event_type():
    sdk_types = (
        get_event_types(sdk.ResponseStreamEvent)
        | get_event_types(sdk.ResponsesServerEvent)
        | get_event_types(BetaResponsesServerEvent)
    )
    assert sdk_types - EVENT_CLASSES.keys() == set()
    diff_types = {f"response.apply_patch_call_operation_diff.{suffix}" for suffix in ("delta", "done")}
    interrupt_types = {
        "response.output_item.interrupted",
        "response.interrupt.accepted",
        "response.interrupt.failed",
    }
    assert EVENT_CLASSES.keys() - sdk_types <= {"keepalive", *interrupt_types, *diff_types}


@pytest.mark.parametrize(("event_type", "event_class"), EVENT_CLASSES.items())
def test_event_class_is_frozen_and_has_common_attributes(event_type, event_class):
    required_fields = {
        "response": {},
        "item": make_message(),
        "part": {"type": "x"},
        "steer": {},
        "error": {},
        "buffer_id": "b",
    }
    required_fields |= {"delta": {} if "output_content" in event_type else "a", "partial_image_b64": "a"}
    event = decode({"type": event_type, **required_fields})
    assert type(event) is event_class
    assert event.type == event_type
    assert attrs.has(event_class) is True
    camel_case_name = event_type.removeprefix("response.").replace(".", "_").title().replace("_", "")
    assert event_class.__name__ in (camel_case_name, f"Response{camel_case_name}", f"{camel_case_name}Event")
    declared_names = {field.name for field in attrs.fields(event_class)}
    assert all(
        getattr(event, attribute) is None
        for attribute in COMMON_ATTRIBUTES
        if attribute not in declared_names
    )
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        event.sequence_number = 1


def test_event_compares_hashes_copies_and_pickles_by_content():
    event = decode(make_lifecycle_event("completed", make_message("é")))
    reformatted_event = decode(json.dumps(event.to_dict(), sort_keys=True, indent=1))
    assert len({event, reformatted_event, pickle.loads(pickle.dumps(event)), copy.deepcopy(event)}) == 1
    assert pickle.loads(pickle.dumps(event.response.output[0])).text == "é"
    assert event != decode(make_lifecycle_event("completed", make_message("e")))
    assert decode(make_text_delta("a")) != decode(make_text_delta("a") | {"unknown": 1})


def test_repr_of_large_event_is_truncated():
    large_text = "A" * 10_000_000
    image_event = {"type": "response.image_generation_call.partial_image", "partial_image_b64": large_text}
    for payload in image_event, make_lifecycle_event("completed", *[make_message(large_text[:100_000])] * 50):
        assert len(repr(decode(payload))) < 400


def test_constructed_event_equals_decoded_event():
    assert events.OutputTextDelta(delta="a", item_id="msg_1", output_index=0, content_index=0) == decode(
        make_text_delta("a")
    )


def test_is_output_is_true_only_for_user_visible_content():
    visible_payloads = [
        make_text_delta("a"),
        make_added_event(make_call()),
        make_done_event(make_message("a")),
        make_lifecycle_event("completed", make_message("a")),
    ]
    invisible_payloads = [
        make_lifecycle_event("created"),
        make_added_event(make_message()),
        make_text_delta(""),
        {"type": "keepalive"},
        make_lifecycle_event("failed", make_message("a")),
    ]
    assert [decode(payload).is_output for payload in visible_payloads + invisible_payloads] == [True] * 4 + [
        False
    ] * 5


def test_user_subclass_is_an_attrs_class_and_does_not_affect_decoding():
    class RankedMessage(items.Message):
        type = "message"
        rank: int = 0

    evolved_item = attrs.evolve(RankedMessage(id="msg_1", rank=1), role="assistant")
    assert evolved_item.rank == 1
    assert evolved_item["rank"] == 1
    assert evolved_item["role"] == "assistant"
    event = decode({"type": "response.output_item.added", "item": make_message(role=1)})
    assert type(event.item) is items.Message


def test_attrs_fields_have_the_declared_types():
    assert attrs.fields(items.Message).content.type == tuple[items.Part, ...]
    assert attrs.fields(events.OutputItemAdded).item.type is items.Item


@pytest.mark.parametrize(
    "suffix",
    [
        '"trace": 1}',
        '"trace":1,"trace":2}',
        '"trace":1,"tr\\u0061ce":2}',
        '"other":{"a":0,"trace":2}}',
        '"trace":1,"other":{"a":0,"trace":2}}',
        '"trace":1,"other":[0,"trace"]}',
        '"trace":1,"other": "trace"}',
        '"trace":1,"other \\"trace":2}',
        '"other":"a,",":":1}',
    ],
)
def test_key_lookup_near_end_of_large_event_equals_parsed_json(suffix):
    text = f'{{"type":"keepalive","padding":"{"x" * 5000}",{suffix}'
    for key in "trace", "other", ":", "type", "absent":
        assert decode(text).get(key) == json.loads(text).get(key)
