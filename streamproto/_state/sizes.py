"""Estimates the memory that a retained event takes, for `max_held_bytes`."""

from typing import Any, Final

from .._json.structure import VALUE_BYTES, estimate_parsed_bytes
from ..events import Event
from ..items import CustomToolCall, FunctionCall, Message, OutputText, Reasoning

# Any other item may have fields of arbitrary JSON, which can parse to many times its size.
_FIXED_SIZE_CLASSES: Final = frozenset({FunctionCall, CustomToolCall})
_MESSAGE_CLASS: Final[object] = Message
_REASONING_CLASS: Final[object] = Reasoning
_OUTPUT_TEXT_CLASS: Final[object] = OutputText


def estimate_event_bytes(event: Event) -> int:
    """Return the size of a decoded event's JSON, and as much again for the strings decoded from it."""
    data: bytes = event._source
    return 2 * len(data)


def estimate_part_event_bytes(event: Any) -> int:
    """Like `estimate_event_bytes`, including the arrays in the event's part."""
    return estimate_event_bytes(event) + VALUE_BYTES * _count_array_elements(event._part)


def estimate_item_bytes(data: bytes, items: tuple[Any, ...]) -> int:
    """Like `estimate_event_bytes`, for an event with the JSON `data`, including its decoded `items`."""
    value_count = 0
    for item in items:
        if type(item) is _MESSAGE_CLASS or type(item) is _REASONING_CLASS:
            for part in _get_parts(item):
                value_count += 2 + _count_array_elements(part)
        elif type(item) not in _FIXED_SIZE_CLASSES:
            return 2 * len(data) + estimate_parsed_bytes(data)
    return 2 * len(data) + VALUE_BYTES * value_count


def count_parts(item: Any) -> int:
    return len(_get_parts(item))


def _get_parts(item: Any) -> tuple[Any, ...]:
    if type(item) is _REASONING_CLASS:
        return (*(item._content or ()), *(item._summary or ()))
    parts: tuple[Any, ...] | None = item._content if type(item) is _MESSAGE_CLASS else None
    return parts or ()


def _count_array_elements(part: Any) -> int:
    if type(part) is not _OUTPUT_TEXT_CLASS:
        return 0
    return len(part._annotations or ()) + len(part._logprobs or ())
