"""Edits the JSON of a request."""

from .._json.codec import Json


def omit_field(fields: Json, path: str) -> Json:
    """Return `fields` without the field at the dotted `path`, or `fields` itself if it has no such field.

    A path continues into each element of an array: `messages.name` omits the name of every message.
    """
    key, _, nested_path = path.partition(".")
    if key not in fields:
        return fields
    if not nested_path:
        return {name: value for name, value in fields.items() if name != key}
    value = _omit_nested_field(fields[key], nested_path)
    return fields if value == fields[key] else fields | {key: value}


def _omit_nested_field(value: object, path: str) -> object:
    if isinstance(value, list):
        return [_omit_nested_field(element, path) for element in value]
    return omit_field(value, path) if isinstance(value, dict) else value
