"""Reads the fields of a client's request, and rejects an invalid one with its path as `param`."""

from typing import Any, NoReturn

from ..._json.codec import Json
from ...server import RequestRefused

_TYPE_DESCRIPTIONS = {str: "a string", list: "a list", dict: "an object", bool: "a boolean"}


def get_optional_field[T](fields: Json, key: str, expected_type: type[T], path: str) -> T | None:
    """Return `fields[key]`, or None if it is absent or null. `path` is that of `fields`, or ""."""
    value = fields.get(key)
    if value is None or isinstance(value, expected_type):
        return value
    param = f"{path}.{key}" if path else key
    raise RequestRefused("invalid_type", f"{param} must be {_TYPE_DESCRIPTIONS[expected_type]}.", param)


def get_required_field[T](fields: Json, key: str, expected_type: type[T], path: str) -> T:
    value = get_optional_field(fields, key, expected_type, path)
    if value is None:
        param = f"{path}.{key}" if path else key
        raise RequestRefused("missing_required_parameter", f"{param} is required.", param)
    return value


def list_objects(elements: list[Any] | None, path: str) -> list[tuple[Json, str]]:
    """Return each element of the list at `path`, with its own path."""
    objects = []
    for index, element in enumerate(elements or ()):
        element_path = f"{path}[{index}]"
        if not isinstance(element, dict):
            raise RequestRefused("invalid_type", f"{element_path} must be an object.", element_path)
        objects.append((element, element_path))
    return objects


def select_fields(fields: Json, keys: tuple[str, ...]) -> Json:
    """Return those of `keys` that `fields` has with a value other than null."""
    return {key: fields[key] for key in keys if fields.get(key) is not None}


def record_other_fields(fields: Json, known_keys: set[str], path: str, omitted_params: list[str]) -> None:
    """Append the path of each field that has a value and is not among `known_keys` to `omitted_params`."""
    if not fields.keys() <= known_keys:
        omitted_params += [f"{path}.{key}" for key in fields if key not in known_keys and fields[key]]


def reject_unsupported(param: str, description: str, code: str = "unsupported_value") -> NoReturn:
    raise RequestRefused(code, f"{param}: a Chat Completions upstream does not support {description}.", param)
