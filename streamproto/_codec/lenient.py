"""Decodes a message that the one-pass decoder has rejected.

The steps are: check the limits, sanitize the JSON, determine what the message means (`envelopes.py`), and
read it field by field (`validation.py`).
"""

from typing import Any

import msgspec
from msgspec import Raw

from .. import events, rules
from .._json.codec import Json, dump_json, sanitize_json, split_object
from .._json.model import WireObject, get_wire_type, set_source
from .._json.source import AliasedJson
from .._util.text import replace_invalid_utf8
from ..events import ErrorEvent, Event, UnknownEvent
from ..items._error import add_envelope
from ..limits import NO_LIMITS, Limits
from ..rules import Rule, Severity
from . import envelopes
from .envelopes import CLASS_BY_WIRE_TYPE, UNNAMED, RawFields
from .results import DecodeIssue, DecodeResult
from .schema import DECODE_ERRORS, get_model_decoder
from .size_limits import find_exceeded_limit, may_have_too_many_values
from .validation import FieldValidator, TooManyItems


def decode_leniently(data: bytes, name: str, limits: Limits) -> Event | DecodeResult:
    """Return the event in `data`, or a `DecodeResult` if it has issues.

    Args:
        data: One message.
        name: The name of its SSE block, or "".
        limits: The limits to check.
    """
    if exceeded_limit := find_exceeded_limit(data, limits):
        return _reject_message(data, rules.LIMIT_EXCEEDED, exceeded_limit)
    try:
        return _decode_message(data, name, limits)
    except RecursionError:
        return _reject_message(data, rules.LIMIT_EXCEEDED, "the JSON is nested deeper than the stack allows")


def _reject_message(data: bytes, rule: Rule, message: str, tag: object = None) -> DecodeResult:
    event_type = tag if isinstance(tag, str) else None
    return DecodeResult(data, None, [DecodeIssue(rule, message)], event_type=event_type)


def _decode_message(received_data: bytes, name: str, limits: Limits) -> Event | DecodeResult:
    issues: list[DecodeIssue] = []
    split_delta = None
    data = replace_invalid_utf8(received_data)
    if data is not received_data:
        issues.append(DecodeIssue(rules.INVALID_UTF8, "it has bytes that are not UTF-8"))
    try:
        fields = split_object(data)
    except msgspec.DecodeError:
        sanitized_data = sanitize_json(data)
        try:
            fields = split_object(sanitized_data)
        except msgspec.DecodeError as error:
            return _decode_text(data, name, error)
        split_delta = _read_split_delta(data)
        data = sanitized_data

    tag = envelopes.get_field(fields, "type")
    if envelopes.is_error_only_by_name(fields, tag, name):
        error_fields = {**fields, "type": "error", "error": envelopes.extract_error(fields) or Raw(data)}
        return decode_leniently(dump_json(error_fields), "", limits)
    if tag is None and (implied_type := envelopes.infer_type(fields, name)):
        issues.append(DecodeIssue(rules.TYPE_MISSING, "its JSON has no type"))
        tag = name = implied_type
        fields["type"] = Raw(dump_json(implied_type))
        data = dump_json(fields)

    validator = FieldValidator(limits.max_items if may_have_too_many_values(data, limits) else None)
    try:
        event = _read_event(data, fields, tag, validator, issues)
    except TooManyItems:
        message = f"it has more than max_items ({limits.max_items}) items and parts"
        return _reject_message(received_data, rules.LIMIT_EXCEEDED, message, tag)
    if event is None:
        return _reject_message(received_data, rules.INVALID_FIELD, str(validator.errors[-1]), tag)
    if name not in UNNAMED and name != event.type and name != get_wire_type(event):
        issues.append(DecodeIssue(rules.EVENT_NAME_MISMATCH, f"the event: line has the name {name}"))

    # An invalid field must not hide a server error, and nothing depends on an unknown event.
    are_errors_incidental = isinstance(event, (ErrorEvent, events.ResponseFailed, UnknownEvent))
    for field_error in validator.errors:
        is_incidental = field_error.is_incidental or are_errors_incidental
        rule = rules.INCIDENTAL_FIELD if is_incidental else rules.INVALID_FIELD
        issues.append(DecodeIssue(rule, str(field_error)))
    if not issues and split_delta is None:
        return event
    is_deliverable = all(issue.rule.severity is Severity.WARNING for issue in issues)
    if not is_deliverable:
        event = _decode_own_event(bytes(_remove_invalid_fields(event).raw_json()))
    return DecodeResult(received_data, event, issues, is_deliverable=is_deliverable, split_delta=split_delta)


def _read_split_delta(data: bytes) -> str | None:
    """Return the `delta` with its unpaired surrogates, if `data` may have any."""
    if b"\\ud" not in data.lower():
        return None
    import json

    delta = json.loads(data.decode(), parse_int=len).get("delta")
    return delta if isinstance(delta, str) else None


def _decode_text(data: bytes, name: str, error: msgspec.DecodeError) -> DecodeResult:
    fields = envelopes.convert_text_to_event(data, name)
    if fields is None:
        message = f"{str(error).replace('`', '')}: {data[:60].decode(errors='replace')!r}"
        return _reject_message(data, rules.INVALID_JSON, message)
    issue = DecodeIssue(rules.TYPE_MISSING, "its data is not a JSON object")
    return DecodeResult(data, _decode_own_event(dump_json(fields)), [issue])


def _decode_own_event(data: bytes) -> Event:
    decoded = _decode_message(data, "", NO_LIMITS)
    event = decoded.event if isinstance(decoded, DecodeResult) else decoded
    assert event is not None
    return event


def _read_event(
    data: bytes, fields: RawFields, tag: object, validator: FieldValidator, issues: list[DecodeIssue]
) -> Event | None:
    def read_with_changes(cls: type[Event], changes: Json) -> Event | None:
        """Return the event that `changes` would make of the message, but with the original JSON."""
        event = validator.validate_fields(cls, dump_json({**fields, **changes}))
        return None if event is None else set_source(event, AliasedJson(data))

    if envelopes.is_error(fields, tag):
        event = read_with_changes(ErrorEvent, {"error": envelopes.extract_error(fields)})
        assert isinstance(event, ErrorEvent)
        error = add_envelope(event.error, envelopes.extract_error_context(fields))
        return set_source(
            event.__replace__(error=error, status=event.status or error.status), AliasedJson(data)
        )
    if envelopes.is_empty_progress(fields, tag):
        issues.append(DecodeIssue(rules.INCIDENTAL_FIELD, "response: absent, so it counts as a keepalive"))
        return read_with_changes(events.Keepalive, {})

    cls = CLASS_BY_WIRE_TYPE.get(tag) if isinstance(tag, str) else None
    if cls is None:
        return validator.read_model(UnknownEvent, data)
    if issubclass(cls, events.TerminalEvent) and (
        response := envelopes.move_error_into_response(fields, cls)
    ):
        return read_with_changes(cls, {"response": response})
    if tag != cls.type and issubclass(cls, events.InItemEvent):
        try:  # some servers send every reasoning delta under an alias
            aliased_event: Event = get_model_decoder(cls)(dump_json({**fields, "type": cls.type}))
        except DECODE_ERRORS:
            pass
        else:
            return set_source(aliased_event, AliasedJson(data))
    event = validator.validate_fields(cls, data if tag == cls.type else AliasedJson(data))
    if event is None and issubclass(cls, events.LifecycleEvent):
        # The field error has been recorded, and the event still shows that the response began or ended.
        return read_with_changes(cls, {"response": {}})
    return event


def _remove_invalid_fields(value: Any) -> Any:
    """Return a copy that is serialized from its typed fields, and so lacks those that were invalid."""
    if isinstance(value, tuple):
        return tuple(map(_remove_invalid_fields, value))
    if not isinstance(value, WireObject):
        return value
    changes = {info.name: _remove_invalid_fields(getattr(value, info.name)) for info in value._fields}
    return value.__replace__(**changes)
