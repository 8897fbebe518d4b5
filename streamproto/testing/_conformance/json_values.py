"""Access to JSON whose structure has not been validated."""

from typing import TypeIs

from ..._json.codec import Json


def get_object(container: Json, key: str) -> Json:
    """Return `container[key]` if it is an object, and otherwise an empty one."""
    value = container.get(key)
    return value if isinstance(value, dict) else {}


def enumerate_objects(container: Json, key: str) -> list[tuple[int, Json]]:
    """Return each object in the array `container[key]`, with its index."""
    values = container.get(key)
    if not isinstance(values, list):
        return []
    return [(index, value) for index, value in enumerate(values) if isinstance(value, dict)]


def get_objects(container: Json, key: str) -> list[Json]:
    return [value for _, value in enumerate_objects(container, key)]


def get_string(container: Json, key: str) -> str:
    """Return `container[key]` if it is a string, and otherwise an empty one."""
    value = container.get(key)
    return value if isinstance(value, str) else ""


def is_number(value: object) -> TypeIs[int | float]:
    return type(value) in (int, float)
