"""Generates and validates items with the types of the installed OpenAI SDK."""

import typing

import pydantic
from openai.types.beta import BetaResponseInputItemParam, BetaResponseOutputItem
from openai.types.responses import ResponseOutputItem


def get_models_by_type(annotated_union):
    """Return the pydantic models in `annotated_union`, keyed by the value of their `type` field."""
    models = typing.get_args(typing.get_args(annotated_union)[0])
    return {typing.get_args(model.model_fields["type"].annotation)[0]: model for model in models}


SDK_ITEM_MODELS = get_models_by_type(ResponseOutputItem) | get_models_by_type(BetaResponseOutputItem)
_INPUT_ADAPTER = pydantic.TypeAdapter(list[BetaResponseInputItemParam], config={"extra": "forbid"})
_SCALAR_SAMPLES = {str: "{}", int: 1, float: 1.0, bool: False}


def make_sample(annotation):
    """Return a JSON value of the SDK type `annotation`, with every optional field present."""
    if hasattr(annotation, "model_fields"):
        fields = annotation.model_fields
        return {field.alias or name: make_sample(field.annotation) for name, field in fields.items()}
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is typing.Literal:
        return "completed" if "completed" in arguments else arguments[0]
    if origin is list:
        return [make_sample(arguments[0])]
    if origin is dict:
        return {}
    if arguments:
        return make_sample(arguments[0])
    return _SCALAR_SAMPLES.get(annotation, {})


def _consume_iterables(value):
    """Convert nested iterables to lists, because pydantic validates an `Iterable` lazily."""
    if isinstance(value, dict):
        return {key: _consume_iterables(field_value) for key, field_value in value.items()}
    if hasattr(value, "__iter__") and not isinstance(value, str):
        return [_consume_iterables(element) for element in value]
    return value


def assert_valid_sdk_input(input_items):
    assert _consume_iterables(_INPUT_ADAPTER.validate_python(input_items)) == input_items
