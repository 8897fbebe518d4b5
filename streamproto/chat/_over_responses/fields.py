"""Reads the objects of a request, so that each field is translated, listed as omitted or rejected."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ..._json.codec import Json
from ..._util.text import escape_text
from ...server._errors import RequestRefused, format_value

type JsonType = type | tuple[type, ...]

NUMBER = (int, float)
STRING_OR_LIST = (str, list)
STRING_OR_OBJECT = (str, dict)

_TYPE_DESCRIPTIONS: dict[JsonType, str] = {
    str: "a string",
    int: "an integer",
    bool: "a boolean",
    list: "a list",
    dict: "an object",
    NUMBER: "a number",
    STRING_OR_LIST: "a string or a list",
    STRING_OR_OBJECT: "a string or an object",
}
_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})


class FieldReader:
    """The unread fields of one request object. A null field is treated as absent.

    Args:
        value: The object. It is not modified.
        path: Its path in the request, or "" for the request itself.
        omitted_params: Receives the paths of the fields that have no effect upstream.

    Raises:
        RequestRefused: `value` is not an object. The methods raise it for an invalid field.
    """

    __slots__ = ("_fields", "_omitted_params", "_path")

    def __init__(self, value: object, path: str, omitted_params: list[str]) -> None:
        if type(value) is not dict and not isinstance(value, Mapping):
            message = f"{path or 'The request'} must be an object, got {type(value).__name__}."
            raise RequestRefused("invalid_type", message, path or None)
        self._fields: Json = dict(value)
        self._path = path
        self._omitted_params = omitted_params

    def pop_optional(self, key: str, json_type: JsonType) -> Any:
        """Return the value of `key`, or None if it is absent."""
        value = self._fields.pop(key, None)
        if value is None or type(value) is json_type:
            return value
        if isinstance(value, tuple):
            value = list(value)
        if not isinstance(value, json_type) or isinstance(value, bool):  # true is not a JSON number
            reason = f"must be {_TYPE_DESCRIPTIONS[json_type]}, got {type(value).__name__}"
            self.reject_field(key, reason, "invalid_type")
        return value

    def pop_required(self, key: str, json_type: JsonType) -> Any:
        value = self.pop_optional(key, json_type)
        if value is None:
            self.reject_field(key, "is required", "missing_required_parameter")
        return value

    def pop_choice(self, key: str, choices: tuple[str, ...], default: str | None = None) -> str:
        """Return the value of `key`, which must be in `choices`. It is required unless it has a `default`."""
        value: str = self.pop_optional(key, str) or default or self.pop_required(key, str)
        if value not in choices:
            reason = f"must be one of {', '.join(choices)}, got {format_value(value)}"
            self.reject_field(key, reason, "unsupported_value")
        return value

    def pop_fields(self, json_types: Mapping[str, JsonType]) -> Json:
        """Return those of the optional fields in `json_types` that are present."""
        return {
            key: value
            for key, json_type in json_types.items()
            if key in self._fields and (value := self.pop_optional(key, json_type)) is not None
        }

    def pop_object(self, key: str) -> FieldReader:
        return self.read_object(key, self.pop_required(key, dict))

    def pop_optional_object(self, key: str) -> FieldReader | None:
        value = self.pop_optional(key, dict)
        return None if value is None else self.read_object(key, value)

    def read_object(self, key: str, value: object) -> FieldReader:
        """Return a reader for `value`, which was popped from `key`."""
        return FieldReader(value, self._get_path(key), self._omitted_params)

    def read_objects(self, key: str, elements: list[object]) -> Iterator[FieldReader]:
        """Yield a reader for each of `elements`, which were popped from `key`."""
        path = self._get_path(key)
        for index, element in enumerate(elements):
            yield FieldReader(element, f"{path}[{index}]", self._omitted_params)

    def discard_fields(self, *keys: str) -> None:
        """Remove fields whose information is also in a translated field."""
        for key in keys:
            self._fields.pop(key, None)

    def omit_object(self) -> None:
        """List the whole object as having no effect upstream."""
        self._omitted_params.append(self._path)

    def finish_object(
        self, omitted_keys: tuple[str, ...] = (), defaults: Mapping[str, object] | None = None
    ) -> None:
        """Reject each unread field, unless it is empty, equals its default, or is in `omitted_keys`."""
        for key, value in self._fields.items():
            if value in _EMPTY_VALUES or (defaults and key in defaults and value == defaults[key]):
                continue
            if key not in omitted_keys:
                self.reject_field(key, "cannot be translated to the Responses API", "unsupported_parameter")
            self._omitted_params.append(self._get_path(key))

    def reject_field(self, key: str, reason: str, code: str = "invalid_value") -> NoReturn:
        path = self._get_path(escape_text(str(key), 100))
        raise RequestRefused(code, f"{path} {reason}.", path)

    def _get_path(self, key: str) -> str:
        return f"{self._path}.{key}" if self._path else key
