"""Compares the settings that a response echoes with those of its request.

Only what the request states is compared, so the defaults that a server adds never differ.
"""

import re

from ..._json.codec import Json
from . import rules
from .json_values import get_object, get_objects, get_string, is_number
from .violations import ConformanceLog, format_value

# `service_tier` and `prompt_cache_retention` are absent, because the response states what the server chose.
_COMPARED_PATHS = (
    *("instructions", "previous_response_id", "metadata", "store", "background", "truncation"),
    *("temperature", "top_p", "top_logprobs", "presence_penalty", "frequency_penalty"),
    *("max_output_tokens", "max_tool_calls", "parallel_tool_calls", "tool_choice"),
    *("user", "safety_identifier", "prompt_cache_key", "conversation"),
    *("reasoning.effort", "reasoning.summary", "text.verbosity"),
    *("text.format.type", "text.format.name", "text.format.strict"),
)
_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})
_FLOAT_TOLERANCE = 0.0051  # rounding to two decimals, or to single precision
_MODEL_SUFFIX = re.compile(r"[-:]latest$")


def check_echoed_settings(request: Json, response: Json, log: ConformanceLog) -> None:
    _check_model(get_string(request, "model"), get_string(response, "model"), log)
    for path in _COMPARED_PATHS:
        _compare_setting(path, _get_setting(request, path), _get_setting(response, path), log)
    _check_tools(request, response, log)


def _get_setting(fields: Json, path: str) -> object:
    """Return the value at `path`, in one form for those settings that have several."""
    *parent_keys, key = path.split(".")
    for parent_key in parent_keys:
        fields = get_object(fields, parent_key)
    match key, fields.get(key):
        case "conversation", {"id": conversation_id}:
            return conversation_id
        case "tool_choice", {"type": str(tool_type)} if tool_type.startswith(("web_search", "computer")):
            return {"type": tool_type.partition("_")[0]}  # the server chooses the version
        case _, value:
            return value


def _compare_setting(path: str, requested: object, echoed: object, log: ConformanceLog) -> None:
    if requested in _EMPTY_VALUES or (path == "reasoning.summary" and requested == "auto"):
        return
    if echoed in _EMPTY_VALUES:
        log.report(
            rules.SETTING_NOT_ECHOED, path, f"is not echoed; the request has {format_value(requested)}"
        )
    elif isinstance(requested, dict) and isinstance(echoed, dict):
        for key, value in requested.items():
            _compare_setting(f"{path}.{key}", value, echoed.get(key), log)
    elif isinstance(requested, list) and isinstance(echoed, list) and len(requested) == len(echoed):
        for index, (value, echoed_value) in enumerate(zip(requested, echoed, strict=True)):
            _compare_setting(f"{path}[{index}]", value, echoed_value, log)
    elif not _is_equivalent(path, requested, echoed):
        description = (
            f"is {format_value(echoed)} in the response, and {format_value(requested)} in the request"
        )
        log.report(rules.SETTING_CONTRADICTED, path, description)


def _is_equivalent(path: str, requested: object, echoed: object) -> bool:
    if isinstance(requested, float) and is_number(echoed):
        return requested - _FLOAT_TOLERANCE <= echoed <= requested + _FLOAT_TOLERANCE
    if is_number(requested) and is_number(echoed):
        return requested == echoed
    if path == "instructions" and isinstance(echoed, list):
        return True  # with a stored prompt, they are echoed as input items
    return type(requested) is type(echoed) and requested == echoed


def _check_model(requested: str, echoed: str, log: ConformanceLog) -> None:
    """Accept a provider's prefix, and a date or version suffix, on either name."""
    names = [_MODEL_SUFFIX.sub("", name.rpartition("/")[2].casefold()) for name in (requested, echoed)]
    shorter_name, longer_name = sorted(names, key=len)
    if requested and not echoed:
        log.report(rules.SETTING_NOT_ECHOED, "model", f"is not echoed; the request has {requested!r}")
    elif requested and not re.fullmatch(rf"{re.escape(shorter_name)}([-@_]v?\d.*|:.*|\.gguf)?", longer_name):
        log.report(
            rules.MODEL_DIFFERS, "model", f"is {echoed!r} in the response, and {requested!r} in the request"
        )


def _check_tools(request: Json, response: Json, log: ConformanceLog) -> None:
    """Compare the names only: servers normalize schemas, redact credentials and add tools of their own."""
    requested_names, echoed_names = (
        {get_string(tool, "name") for tool in get_objects(fields, "tools") if not tool.get("defer_loading")}
        - {""}
        for fields in (request, response)
    )
    absent_names = format_value(sorted(requested_names - echoed_names))
    if requested_names <= echoed_names:
        return
    if echoed_names <= requested_names:
        log.report(rules.SETTING_NOT_ECHOED, "tools", f"in the response lacks {absent_names}")
    else:
        other_names = format_value(sorted(echoed_names - requested_names))
        log.report(
            rules.SETTING_CONTRADICTED,
            "tools",
            f"in the response has {other_names} instead of {absent_names}",
        )
