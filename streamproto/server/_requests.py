"""Parses and validates a request before any model runs, in the same way for HTTP and for a WebSocket."""

from collections.abc import Mapping

import attrs

from .._codec.size_limits import find_exceeded_limit
from .._json.codec import Json, load_untrusted_json
from .._result import input_rules
from .._util.budget import MemoryBudgetExceeded
from ..frames._input import build_user_message
from ..limits import Limits
from ..rules import Violation
from ._errors import RequestRefused, build_limit_rejection, format_value
from ._history import HistoryNode, append_input
from ._references import ItemCache, is_item_reference

# A description of the allowed types, the types, and the fields that must have them. These are the fields
# that this package reads, or that the writer echoes to clients. The application validates any others.
_FIELD_TYPES: list[tuple[str, tuple[type, ...], tuple[str, ...]]] = [
    ("a string", (str,), ("model", "previous_response_id", "truncation", "service_tier")),
    ("a string", (str,), ("user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention")),
    ("a string or a list", (str, list), ("input", "instructions")),
    ("a string or an object", (str, dict), ("tool_choice", "conversation")),
    ("a list", (list,), ("tools",)),
    ("an object", (dict,), ("text", "reasoning", "metadata", "prompt", "prompt_cache_options")),
    ("a boolean", (bool,), ("store", "stream", "background", "parallel_tool_calls")),
    ("a number", (int, float), ("temperature", "top_p", "presence_penalty", "frequency_penalty")),
    ("an integer", (int,), ("max_output_tokens", "max_tool_calls", "top_logprobs")),
]
# The error code for each input rule that is enforced, in order of precedence. The other rules are limits of
# particular servers, and clients violate them by replaying valid output unchanged, such as a reasoning item
# with a `status`.
_ERROR_CODES = {
    input_rules.OUTPUT_WITHOUT_CALL.name: "unknown_tool_call",
    input_rules.DUPLICATE_OUTPUT.name: "unknown_tool_call",
    input_rules.CALL_WITHOUT_OUTPUT.name: "missing_tool_output",
    input_rules.COMPACTION_TRIGGER_NOT_LAST.name: "invalid_input",
}


@attrs.frozen
class LoadedRequest:
    """A request that has not been validated, and the history of its `previous_response_id`, if found."""

    request: Mapping[str, object]
    parent_history: HistoryNode | None


def parse_request(body: bytes, limits: Limits) -> Json:
    """Return the JSON object in an HTTP request's `body`.

    Raises:
        RequestRefused: `body` exceeds `limits`, or is not a JSON object.
    """
    exceeded_limit = find_exceeded_limit(body, limits)
    if exceeded_limit is not None:
        raise build_limit_rejection(exceeded_limit)
    try:
        request = load_untrusted_json(body)
    except ValueError as error:
        raise RequestRefused("invalid_json", f"The request body is not valid JSON: {error}") from None
    if not isinstance(request, dict):
        message = f"The request body must be a JSON object, got {_describe_value(request)}."
        raise RequestRefused("invalid_json", message)
    return request


def extract_settings(request: Mapping[str, object]) -> Json:
    """Return the fields of `request` except `input`, as a new dict."""
    return {name: value for name, value in request.items() if name != "input"}


def is_storage_enabled(settings: Mapping[str, object]) -> bool:
    """Return whether a response with `settings` is stored. An absent or null `store` means true."""
    return settings.get("store") is not False


def normalize_input(raw_input: object) -> list[Json]:
    """Return the `input` of a request or steer as a list of items, in which every message has a `type`."""
    if isinstance(raw_input, str):
        return [build_user_message(raw_input)]
    if not isinstance(raw_input, list):
        return []
    items: list[Json] = []
    for item in raw_input:
        # `ServerConnection.respond` does not validate its request, so an element may have any type.
        if not isinstance(item, dict):
            continue
        if "role" in item:
            item = {"type": "message", **item}
        items.append(item)
    return items


def build_history(
    request: Mapping[str, object],
    parent_history: HistoryNode | None,
    item_cache: ItemCache,
    steer_items: list[Json],
) -> HistoryNode:
    """Validate `request`, and return the history that ends with its input.

    Args:
        request: The request's fields.
        parent_history: The history of its `previous_response_id`, if that was found.
        item_cache: The items that its references may name.
        steer_items: The input of the steers that precede its own input.

    Raises:
        RequestRefused: The request is invalid, or its references exceed the memory limit.
    """
    check_field_types(request)
    _check_parent(request, parent_history)
    try:
        items = item_cache.resolve_references(normalize_input(request.get("input")))
    except MemoryBudgetExceeded as error:
        raise build_limit_rejection(error) from None
    history, violations = append_input(parent_history, steer_items + items)
    # The application stores a conversation's items, and they may include the ones that are missing here.
    if not request.get("conversation"):
        _check_references_resolved(items)
        _check_input_violations(violations)
    return history


def check_field_types(request: Mapping[str, object]) -> None:
    for description, allowed_types, field_names in _FIELD_TYPES:
        for field_name in field_names:
            value = request.get(field_name)
            if value is None:
                continue
            # `bool` is a subclass of `int`, but true is not a JSON number.
            is_unexpected_bool = isinstance(value, bool) and bool not in allowed_types
            if is_unexpected_bool or not isinstance(value, allowed_types):
                raise _build_type_rejection(field_name, description, value)
            if isinstance(value, list):
                _check_elements_are_objects(field_name, value)


def _check_elements_are_objects(field_name: str, elements: list[object]) -> None:
    for index, element in enumerate(elements):
        if not isinstance(element, dict):
            raise _build_type_rejection(f"{field_name}[{index}]", "an object", element)


def _build_type_rejection(path: str, expected_type: str, value: object) -> RequestRefused:
    message = f"{path} must be {expected_type}, got {_describe_value(value)}."
    return RequestRefused("invalid_type", message, path)


def _describe_value(value: object) -> str:
    """Return a number, boolean or null as JSON. Other values may be private, so return only their type."""
    match value:
        case str():
            return "a string"
        case list():
            return "a list"
        case dict():
            return "an object"
        case None:
            return "null"
        case _:
            return format_value(value).lower()


def _check_parent(request: Mapping[str, object], parent_history: HistoryNode | None) -> None:
    parent_id = request.get("previous_response_id")
    if parent_id is None:
        return
    if request.get("conversation"):
        message = f"conversation cannot be combined with previous_response_id={format_value(parent_id)}."
        raise RequestRefused("mutually_exclusive_parameters", message, "conversation")
    if parent_history is None:
        message = f"The response with previous_response_id={format_value(parent_id)} was not found."
        raise RequestRefused("previous_response_not_found", message, "previous_response_id")


def _check_references_resolved(items: list[Json]) -> None:
    for item in items:
        if is_item_reference(item):
            item_id = format_value(item.get("id"))
            message = f"The item reference id={item_id} matches no stored output item, or more than one."
            raise RequestRefused("item_not_found", message, "input", status=404)


def _check_input_violations(violations: list[Violation]) -> None:
    for rule_name, error_code in _ERROR_CODES.items():
        for violation in violations:
            if violation.rule == rule_name:
                raise RequestRefused(error_code, f"Invalid input: {violation.message}.", "input")
