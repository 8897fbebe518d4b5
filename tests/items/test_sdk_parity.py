"""Item, reply, annotation and logprob classes match the types of the installed SDK."""

import copy
import json
import pickle

import attrs
import pytest
from openai.types.responses.response_output_text import Annotation as SdkAnnotation

from streamproto import decode, items
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    make_item_event,
    make_message,
    make_text_delta,
)
from tests.helpers.output_items import parse_output_items
from tests.helpers.reading import get_rule_names, read_stream
from tests.helpers.sdk_models import SDK_ITEM_MODELS, assert_valid_sdk_input, get_models_by_type, make_sample

OUTPUTS_BY_CALL_TYPE = {
    "function_call": {"sky": "clear"},
    "custom_tool_call": "done",
    "local_shell_call": "done",
    "shell_call": [{"stdout": "", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}],
    "apply_patch_call": "done",
    "computer_call": {"type": "computer_screenshot", "file_id": "f"},
    "tool_search_call": [],
    "mcp_approval_request": True,
    "video_metadata_call": "no such video",
    "video_read_call": "no such video",
}


@pytest.mark.parametrize("item_type", SDK_ITEM_MODELS)
def test_every_sdk_item_type_has_class_with_all_fields(item_type):
    payload = make_sample(SDK_ITEM_MODELS[item_type])
    result = parse_output_items(payload)
    (item,) = result.output
    assert type(item).__name__ in items.__all__
    assert type(item) is not items.GenericItem
    assert item.type == item_type
    assert dict(item) == payload
    assert result.violations == []
    assert [
        name for name in SDK_ITEM_MODELS[item_type].model_fields if getattr(item, name, None) is None
    ] == []


def test_reply_of_every_call_type_is_valid_input_and_copies_caller():
    call_classes = (
        cls for cls in vars(items).values() if isinstance(cls, type) and issubclass(cls, items.Call)
    )
    assert {cls.type for cls in call_classes if isinstance(cls.type, str)} == OUTPUTS_BY_CALL_TYPE.keys()
    caller = {"type": "program", "caller_id": "call_p"}
    for item_type, output in OUTPUTS_BY_CALL_TYPE.items():
        payload = make_sample(SDK_ITEM_MODELS[item_type]) | {"execution": "client", "environment": None}
        if "caller" in payload:
            payload["caller"] = caller
        reply = parse_output_items(payload).awaiting[0].reply(output)
        assert reply.get("caller") == payload.get("caller")
        if item_type == "local_shell_call":
            # The API's examples use `call_id`, but the SDK's type has only `id`.
            assert reply.pop("call_id") == reply["id"]
        assert_valid_sdk_input([reply])


@pytest.mark.parametrize(("annotation_type", "model"), get_models_by_type(SdkAnnotation).items())
def test_annotation_is_typed_and_behaves_as_dict(annotation_type, model):
    payload = make_sample(model) | {"acme": 1}
    event = decode(make_item_event("output_text.annotation.added", annotation=payload))
    part = {"type": "output_text", "text": "a", "annotations": [payload]}
    (result_annotation,) = parse_output_items(
        make_message(content=[part]), make_message("b", "m2", content=[part], phase="commentary")
    ).annotations
    for annotation in (
        event.annotation,
        result_annotation,
        copy.deepcopy(result_annotation),
        pickle.loads(pickle.dumps(result_annotation)),
    ):
        assert type(annotation) is not items.Annotation
        assert attrs.has(type(annotation))
        assert annotation == payload == json.loads(json.dumps(annotation)) == {**annotation}
        assert {name: getattr(annotation, name) for name in model.model_fields} | {"acme": 1} == payload
    integer_field = next(name for name in model.model_fields if model.model_fields[name].annotation is int)
    assert attrs.evolve(event, annotation=attrs.evolve(result_annotation, **{integer_field: 7}))[
        "annotation"
    ] == payload | {integer_field: 7}
    invalid_event = make_item_event(
        "output_text.annotation.added", content_index=0, annotation=payload | {integer_field: "1"}
    )
    events, result, _ = read_stream(encode_numbered([*HELLO_EVENTS[:4], invalid_event, *HELLO_EVENTS[4:]]))
    assert get_rule_names(result) == ["incidental-field"]
    assert getattr(events[4].annotation, integer_field) is None


def test_delta_logprobs_are_typed_and_empty_when_malformed():
    entry = {"token": "a", "logprob": -0.5, "bytes": [97], "top_logprobs": [{"token": "b", "logprob": -2}]}
    assert decode(make_text_delta("a") | {"logprobs": [entry]}).logprobs == (
        items.Logprob("a", -0.5, (97,), (items.Logprob("b", -2),)),
    )
    assert decode(make_text_delta("a") | {"logprobs": "none"}).logprobs == ()
