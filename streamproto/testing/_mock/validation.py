"""Rejects the invalid requests that OpenAI rejects, beyond those that `streamproto.server` does."""

import re
from collections.abc import Collection
from typing import Any

from ...items import Item
from ...server import RequestRefused
from ...server._errors import format_value
from .._framing import Json
from .instances import check_schema
from .tools import NAMED_TOOL_TYPES, TOOL_TYPES, iter_tools, normalize_tool_type

_RANGES: dict[str, tuple[int, int | None]] = {
    "temperature": (0, 2),
    "top_p": (0, 1),
    "presence_penalty": (-2, 2),
    "frequency_penalty": (-2, 2),
    "top_logprobs": (0, 20),
    "max_output_tokens": (16, None),
    "max_tool_calls": (1, None),
}
_ENUMERATIONS = {
    "truncation": ("auto", "disabled"),
    "service_tier": ("auto", "default", "flex", "scale", "priority"),
    "reasoning.effort": ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "reasoning.summary": ("auto", "concise", "detailed"),
    "text.verbosity": ("low", "medium", "high"),
}
_INCLUDE_VALUES = (
    "code_interpreter_call.outputs",
    "computer_call_output.output.image_url",
    "file_search_call.results",
    "message.input_image.image_url",
    "message.output_text.logprobs",
    "reasoning.encrypted_content",
    "web_search_call.action.sources",
    "web_search_call.results",
)
_INPUT_PART_TYPES = ("input_text", "input_image", "input_file", "input_audio", "input_video")
_OUTPUT_PART_TYPES = ("output_text", "refusal", "input_text")
_ROLES = ("user", "assistant", "system", "developer")
_ITEM_TYPES = (*Item._classes_by_type, "compaction_trigger")
_REQUIRED_STRINGS = {
    "function_call": ("call_id", "name", "arguments"),
    "custom_tool_call": ("call_id", "name", "input"),
    "compaction": ("encrypted_content",),
    "input_text": ("text",),
    "output_text": ("text",),
    "refusal": ("refusal",),
    "mcp": ("server_label",),
}
_TYPE_DESCRIPTIONS: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}
_NAME_PATTERN = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_MAX_METADATA_COUNT = 16
_MAX_METADATA_KEY_LENGTH = 64
_MAX_METADATA_VALUE_LENGTH = 512


def validate_request(settings: Json, input_items: list[Json]) -> None:
    """Raise `RequestRefused` if a job's `settings` or `input` are invalid."""
    _check_type(settings.get("model") or None, str, "model")
    if not (input_items or settings.get("previous_response_id") or settings.get("prompt")):
        raise _build_missing_rejection("input")
    for index, item in enumerate(input_items):
        _validate_item(item, f"input[{index}]")
    for param, (minimum, maximum) in _RANGES.items():
        _check_range(settings.get(param), minimum, maximum, param)
    for param, allowed_values in _ENUMERATIONS.items():
        parent_name, _, name = param.rpartition(".")
        parent = settings.get(parent_name) or {} if parent_name else settings
        if parent.get(name) is not None:
            _check_enumeration(parent[name], allowed_values, param)
    if settings.get("include") is not None:
        for index, value in enumerate(_check_type(settings["include"], list, "include")):
            _check_enumeration(value, _INCLUDE_VALUES, f"include[{index}]")
    _validate_metadata(settings.get("metadata") or {})
    for index, tool in enumerate(settings.get("tools") or ()):
        _validate_tool(tool, TOOL_TYPES, f"tools[{index}]")
    _validate_tool_choice(settings)
    if (text_format := (settings.get("text") or {}).get("format")) is not None:
        _validate_text_format(_check_type(text_format, dict, "text.format"))


def _validate_item(item: Json, param: str) -> None:
    item_type = _check_type(item.get("type"), str, f"{param}.type")
    if item_type not in _ITEM_TYPES:
        raise _build_value_rejection(f"{param}.type", "the type of an input item", item_type)
    _check_required_strings(item, param)
    if item_type in ("function_call_output", "custom_tool_call_output"):
        _validate_content(item.get("output"), _INPUT_PART_TYPES, f"{param}.output")
    elif item_type == "message":
        _check_enumeration(item.get("role"), _ROLES, f"{param}.role")
        part_types = _OUTPUT_PART_TYPES if item["role"] == "assistant" else _INPUT_PART_TYPES
        _validate_content(item.get("content"), part_types, f"{param}.content")


def _validate_content(content: object, part_types: tuple[str, ...], param: str) -> None:
    if isinstance(content, str):
        return
    for index, part in enumerate(_check_type(content, list, param)):
        part_param = f"{param}[{index}]"
        _check_enumeration(_check_type(part, dict, part_param).get("type"), part_types, f"{part_param}.type")
        _check_required_strings(part, part_param)
        if part["type"] == "input_image" and not part.get("file_id"):
            _check_type(part.get("image_url"), str, f"{part_param}.image_url")


def _validate_metadata(metadata: Json) -> None:
    if len(metadata) > _MAX_METADATA_COUNT:
        message = f"metadata must have at most {_MAX_METADATA_COUNT} properties, got {len(metadata)}."
        raise RequestRefused("object_above_max_properties", message, "metadata")
    for key, value in metadata.items():
        _check_length(key, _MAX_METADATA_KEY_LENGTH, "metadata")
        _check_length(
            _check_type(value, str, f"metadata.{key}"), _MAX_METADATA_VALUE_LENGTH, f"metadata.{key}"
        )


def _validate_tool(tool: object, tool_types: tuple[str, ...], param: str) -> None:
    definition = _check_type(tool, dict, param)
    tool_type = normalize_tool_type(_check_type(definition.get("type"), str, f"{param}.type"))
    _check_enumeration(tool_type, tool_types, f"{param}.type")
    _check_required_strings(definition, param)
    if tool_type in NAMED_TOOL_TYPES or tool_type == "namespace":
        _check_name(definition.get("name"), f"{param}.name")
    if tool_type == "namespace":
        for index, member in enumerate(_check_type(definition.get("tools"), list, f"{param}.tools")):
            _validate_tool(member, NAMED_TOOL_TYPES, f"{param}.tools[{index}]")
    if (schema := definition.get("parameters")) is not None:
        check_schema(_check_type(schema, dict, f"{param}.parameters"), f"{param}.parameters")
        if schema.get("type", "object") != "object":
            raise _build_value_rejection(f"{param}.parameters", "a schema of type 'object'", schema["type"])


def _validate_tool_choice(settings: Json) -> None:
    tools = list(iter_tools(settings.get("tools")))
    mode = settings.get("tool_choice")
    if isinstance(choice := mode, dict):
        selections, mode = [choice], "required"
        if choice.get("type") == "allowed_tools":
            selections = _check_type(choice.get("tools") or None, list, "tool_choice.tools")
            mode = choice.get("mode")
        for selection in selections:
            _check_type(
                _check_type(selection, dict, "tool_choice.tools").get("type"), str, "tool_choice.type"
            )
            if not any(tool.matches_choice(selection) for tool in tools):
                raise _build_value_rejection("tool_choice", "one of the request's tools", selection)
    if mode is not None:
        _check_enumeration(mode, ("auto", "none", "required"), "tool_choice")
    if mode == "required" and not tools:
        raise _build_value_rejection("tool_choice", "'auto' or 'none' if there are no tools", mode)


def _validate_text_format(text_format: Json) -> None:
    _check_enumeration(text_format.get("type"), ("text", "json_object", "json_schema"), "text.format.type")
    if text_format["type"] == "json_schema":
        _check_name(text_format.get("name"), "text.format.name")
        check_schema(_check_type(text_format.get("schema"), dict, "text.format.schema"), "text.format.schema")


def _check_required_strings(value: Json, param: str) -> None:
    for name in _REQUIRED_STRINGS.get(value["type"], ()):
        _check_type(value.get(name), str, f"{param}.{name}")


def _check_type(value: object, expected_type: type, param: str) -> Any:
    """Return `value`, which is required."""
    if value is None:
        raise _build_missing_rejection(param)
    if not isinstance(value, expected_type):
        message = f"{format_value(param)} must be {_TYPE_DESCRIPTIONS[expected_type]}."
        raise RequestRefused("invalid_type", message, param)
    return value


def _check_name(value: object, param: str) -> None:
    if not _NAME_PATTERN.fullmatch(_check_type(value, str, param)):
        raise _build_value_rejection(param, f"a match of {_NAME_PATTERN.pattern}", value)


def _check_enumeration(value: object, allowed_values: Collection[str], param: str) -> None:
    if _check_type(value, str, param) not in allowed_values:
        raise _build_value_rejection(param, f"one of {', '.join(allowed_values)}", value)


def _check_length(value: str, max_length: int, param: str) -> None:
    if len(value) > max_length:
        message = (
            f"A string in {format_value(param)} has {len(value)} characters, expected at most {max_length}."
        )
        raise RequestRefused("string_above_max_length", message, param)


def _check_range(value: float | None, minimum: int, maximum: int | None, param: str) -> None:
    kind = "integer" if param.startswith("max_") or param == "top_logprobs" else "decimal"
    if value is not None and value < minimum:
        raise RequestRefused(f"{kind}_below_min_value", f"{param} must be >= {minimum}, got {value}.", param)
    if value is not None and maximum is not None and value > maximum:
        raise RequestRefused(f"{kind}_above_max_value", f"{param} must be <= {maximum}, got {value}.", param)


def _build_missing_rejection(param: str) -> RequestRefused:
    return RequestRefused("missing_required_parameter", f"{format_value(param)} is required.", param)


def _build_value_rejection(param: str, expected: str, value: object) -> RequestRefused:
    return RequestRefused("invalid_value", f"{param} must be {expected}, got {format_value(value)}.", param)
