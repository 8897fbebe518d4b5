"""Checks types, enumerations and required fields."""

import difflib
import functools
from collections.abc import Iterable, Mapping

from ..._json.codec import Json
from ...rules import Rule
from . import enumerations, rules
from .json_values import enumerate_objects, get_object, get_string
from .violations import ConformanceLog, format_value

_MAX_COMPARED_LENGTH = 100  # difflib is quadratic


def check_event_type(event_type: str, log: ConformanceLog) -> None:
    # Any other type is a heartbeat or a vendor's extension.
    if event_type.startswith("response.") or f"response.{event_type}" in enumerations.EVENT_TYPES:
        _check_type(event_type, enumerations.EVENT_TYPES, rules.UNKNOWN_EVENT_TYPE, "an event type", log)


def check_response(response: Json, log: ConformanceLog) -> None:
    _check_enumerations(response, enumerations.RESPONSE_ENUMERATIONS, "response", log)
    details = get_object(response, "incomplete_details")
    reasons = {"reason": enumerations.INCOMPLETE_REASONS}
    _check_enumerations(details, reasons, "response.incomplete_details", log)
    for index, item in enumerate_objects(response, "output"):
        check_item(item, f"response.output[{index}]", log)


def check_item(item: Json, path: str, log: ConformanceLog) -> None:
    item_type = get_string(item, "type")
    if item_type not in enumerations.ITEM_TYPES:
        _check_type(item_type, enumerations.ITEM_TYPES, rules.UNKNOWN_ITEM_TYPE, "an item type", log)
        return
    values_by_key = {"status": enumerations.ITEM_STATUSES} | enumerations.ITEM_ENUMERATIONS.get(item_type, {})
    _check_enumerations(item, values_by_key, path, log)
    if item_type in ("message", "reasoning"):
        for key in "content", "summary":
            for _, part in enumerate_objects(item, key):
                check_part(part, log)


def check_part(part: Json, log: ConformanceLog) -> None:
    part_type = get_string(part, "type")
    _check_type(part_type, enumerations.PART_TYPES, rules.UNKNOWN_PART_TYPE, "a part type", log)
    for _, annotation in enumerate_objects(part, "annotations"):
        check_annotation(annotation, log)


def check_annotation(annotation: Json, log: ConformanceLog) -> None:
    name = get_string(annotation, "type")
    _check_type(name, enumerations.ANNOTATION_TYPES, rules.UNKNOWN_PART_TYPE, "an annotation type", log)


def check_essential_fields(response: Json, log: ConformanceLog) -> None:
    """Check the fields of a non-streamed response whose absence no event can compensate for."""
    rule = rules.REQUIRED_FIELD_MISSING
    _check_presence(response, enumerations.ESSENTIAL_RESPONSE_FIELDS, "response", rule, log)
    for index, item in enumerate_objects(response, "output"):
        keys = enumerations.ESSENTIAL_ITEM_FIELDS.get(get_string(item, "type"), ())
        if item.get("status") in (None, "completed"):
            _check_presence(item, keys, f"response.output[{index}]", rule, log)


def check_schema_fields(response: Json, log: ConformanceLog) -> None:
    """Check the fields that the schema requires of a response's last snapshot."""
    rule = rules.SCHEMA_FIELD_MISSING
    _check_presence(response, enumerations.SCHEMA_RESPONSE_FIELDS, "response", rule, log)
    for index, item in enumerate_objects(response, "output"):
        keys = enumerations.SCHEMA_ITEM_FIELDS.get(get_string(item, "type"), ())
        _check_presence(item, keys, f"response.output[{index}]", rule, log)
    if usage := get_object(response, "usage"):
        _check_presence(usage, enumerations.SCHEMA_USAGE_FIELDS, "response.usage", rule, log)
    elif response.get("status") in ("completed", "incomplete"):
        log.report(rules.USAGE_MISSING, "response.usage", "is absent, null or empty")


def _check_presence(fields: Json, keys: Iterable[str], path: str, rule: Rule, log: ConformanceLog) -> None:
    for key in keys:
        if fields.get(key) in (None, ""):
            log.report(rule, f"{path}.{key}", "is absent, null or empty")


def _check_enumerations(
    fields: Json, values_by_key: Mapping[str, tuple[str, ...]], path: str, log: ConformanceLog
) -> None:
    for key, valid_values in values_by_key.items():
        value = fields.get(key)
        if value is not None and value not in valid_values:
            description = f"is {format_value(value)}, expected {' or '.join(map(repr, valid_values))}"
            log.report(rules.INVALID_ENUM, f"{path}.{key}", description)


def _check_type(name: str, valid_names: frozenset[str], rule: Rule, noun: str, log: ConformanceLog) -> None:
    if not name:
        log.report(rule, "type", f"is absent or empty, expected {noun}")
    elif name not in valid_names and ":" not in name:
        description = f"is not {noun}"
        if not log.is_full():
            nearest_name = _find_nearest_name(name[:_MAX_COMPARED_LENGTH], valid_names)
            description += f"; the nearest valid name is {nearest_name}"
        log.report(rule, name, description)


@functools.lru_cache(256)
def _find_nearest_name(name: str, valid_names: frozenset[str]) -> str:
    return difflib.get_close_matches(name, valid_names, n=1, cutoff=0)[0]
