"""Avoids decoding what a server repeats from one response object to the next.

`response.in_progress` usually has the same object as `response.created`, byte for byte. And every response
object repeats the request's `instructions` and `tools`, which are most of a coding agent's stream. Once
these have been validated, a later message that contains the same bytes is decoded with a placeholder in their
position. Each event still keeps its original JSON.
"""

from typing import Any, Final, final

from ..events import ResponseInProgress

_IN_PROGRESS_CLASS: Final[Any] = ResponseInProgress
# How servers frame the response object of the two events. The differences are at the top level of the
# message, because they are at its very beginning or end.
_FRAMINGS: Final = [
    (
        b'{"type":"response.created","sequence_number":0,',
        b"}",
        b'{"type":"response.in_progress","sequence_number":1,',
        b"}",
    ),
    (
        b'{"type":"response.created",',
        b',"sequence_number":0}',
        b'{"type":"response.in_progress",',
        b',"sequence_number":1}',
    ),
    (
        b"{",
        b',"sequence_number":0,"type":"response.created"}',
        b"{",
        b',"sequence_number":1,"type":"response.in_progress"}',
    ),
]
_TYPE_LENGTH_DIFFERENCE: Final = len("in_progress") - len("created")

# An escaped NUL does not occur in real messages. If it does, the message is decoded in full.
_PLACEHOLDER: Final = b'"\\u0000echo"'
_MIN_VALUE_BYTES: Final = 1024
_SEARCH_PREFIX_BYTES: Final = 64


def copy_created_event(created_event: Any, data: bytes) -> Any:
    """Return the event for `data` if it is `created_event` as the next `response.in_progress`, else None."""
    created_data: bytes | None = created_event._source
    if created_data is None or len(data) != len(created_data) + _TYPE_LENGTH_DIFFERENCE:
        return None
    for created_prefix, created_suffix, prefix, suffix in _FRAMINGS:
        if data.startswith(prefix) and data.endswith(suffix):
            if created_data == b"".join((created_prefix, data[len(prefix) : -len(suffix)], created_suffix)):
                return _IN_PROGRESS_CLASS(
                    sequence_number=1, stream_id=created_event.stream_id, response=created_event._response
                )
    return None


@final
class EchoedSettings:
    """The validated JSON of the `instructions` and `tools` of the decoded `response`."""

    __slots__ = ("_instructions", "_tools")

    def __init__(self, response: Any, data: bytes) -> None:
        self._instructions = bytes(response._instructions)
        # Servers separate array elements in one of two ways, and use the same one throughout.
        separator = b", " if data.find(b'": ', 0, 30) >= 0 else b","
        self._tools: bytes = separator.join(response._tools or ())

    def remove_from(self, data: bytes) -> bytes:
        """Return `data` with a placeholder for each of the two values that it contains."""
        return _replace_value(_replace_value(data, self._instructions), self._tools)


def _replace_value(data: bytes, value: bytes) -> bytes:
    if len(value) < _MIN_VALUE_BYTES:
        return data
    start = data.find(value[:_SEARCH_PREFIX_BYTES])
    if start < 0 or not data.startswith(value, start):
        return data
    return b"".join((data[:start], _PLACEHOLDER, data[start + len(value) :]))


def are_placeholders_in_position(response: Any, reduced_data: bytes) -> bool:
    """Return True if each placeholder in `reduced_data` was decoded as the whole `instructions` or `tools`.

    Otherwise the replaced bytes were elsewhere, such as in a string or at a greater depth.
    """
    decoded_count = int(bytes(response._instructions) == _PLACEHOLDER)
    tools = response._tools
    if tools and len(tools) == 1 and bytes(tools[0]) == _PLACEHOLDER:
        decoded_count += 1
    return decoded_count == reduced_data.count(_PLACEHOLDER)
