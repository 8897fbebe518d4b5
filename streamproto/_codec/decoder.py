"""Decodes one JSON message to an event.

A schema-valid message takes one msgspec call, which returns the object that the caller receives. Any other
message goes to `lenient.py`.
"""

from collections.abc import Callable
from typing import Any, Final, final

from msgspec.structs import force_setattr

from .._json.links import link_models
from .._json.structure import bound_sibling_depth, count_opening_brackets, exceeds_depth, is_certainly_shallow
from .._util.text import replace_invalid_utf8
from ..events import Event, ResponseCreated
from ..limits import NO_LIMITS, Limits
from .echo import EchoedSettings, are_placeholders_in_position, copy_created_event
from .envelopes import UNNAMED
from .lenient import decode_leniently
from .results import DecodeResult
from .schema import DECODE_ERRORS, get_model_decoder
from .size_limits import may_have_too_many_values

_set_field: Final[Callable[[Any, str, object], None]] = force_setattr
_decode: Final[Callable[[bytes], Any]] = get_model_decoder(Event)
_CLASS_BY_TYPE: Final[dict[str, object]] = dict(Event._classes_by_type)
_CREATED_CLASS: Final[object] = ResponseCreated

# In a smaller message, searching for echoed settings would cost about as much as decoding them.
_MIN_ECHO_MESSAGE_BYTES: Final = 4096
# The remembered settings are not part of the memory budget, so they are limited to a fraction of it.
_MAX_ECHO_FRACTION: Final = 16
_MAX_COPIED_BYTES: Final = 1024 * 1024


class _NeedsExactCheck(Exception):
    """The lenient decoder has to check the message exactly."""


_REJECTIONS: Final = (*DECODE_ERRORS, _NeedsExactCheck)


@final
class EventDecoder:
    """Decodes the messages of one stream or connection.

    Args:
        limits: The limits of one message.
        checks_utf8: Whether to check the encoding of fields that have no attribute, which decoding skips.
    """

    __slots__ = (
        "_checks_utf8",
        "_created_event",
        "_echo",
        "_limits",
        "_max_depth",
        "_max_depth_only_bytes",
        "_max_unchecked_bytes",
    )

    def __init__(self, limits: Limits, checks_utf8: bool = False) -> None:
        self._limits = limits
        self._max_depth = limits.max_depth
        self._checks_utf8 = checks_utf8
        # Each level of nesting takes two bytes, so a message of this size cannot exceed any limit.
        self._max_unchecked_bytes = 0 if checks_utf8 else min(2 * self._max_depth, limits.max_event_bytes)
        # Up to this size, only the depth has to be checked.
        self._max_depth_only_bytes = min(_MIN_ECHO_MESSAGE_BYTES, limits.max_event_bytes)
        self._created_event: Any = None  # until the next large message
        self._echo: EchoedSettings | None = None

    def decode_event(self, data: bytes, name: str = "") -> Event | DecodeResult:
        """Return the event in `data`, or a `DecodeResult` if it has issues. `name` is its SSE block's."""
        event: Event | None = self.decode_valid_event(data, name)
        return decode_leniently(data, name, self._limits) if event is None else event

    def decode_valid_event(self, data: bytes, name: str) -> Any:
        """Return the event in `data`, or None if it needs `decode_leniently`."""
        try:
            event = _decode(data) if len(data) <= self._max_unchecked_bytes else self._check_and_decode(data)
        except _REJECTIONS:
            return None
        if _CLASS_BY_TYPE.get(name) is not type(event) and name not in UNNAMED:
            return None
        _set_field(event, "_source", data)
        return event

    def _check_and_decode(self, data: bytes) -> Any:
        """Return the event, or raise `_NeedsExactCheck` unless fast checks prove that it is acceptable."""
        if self._checks_utf8 and not data.isascii() and replace_invalid_utf8(data) is not data:
            raise _NeedsExactCheck
        if self._created_event is not None:
            event = copy_created_event(self._created_event, data)
            self._created_event = None
            if event is not None and len(data) <= self._limits.max_event_bytes:
                return event
        if len(data) > self._max_depth_only_bytes:
            event = self._decode_with_size_checks(data)
        elif is_certainly_shallow(data, self._max_depth):
            event = _decode(data)
        else:
            event = self._decode_within_depth(data)
        if type(event) is _CREATED_CLASS and len(data) <= _MAX_COPIED_BYTES:
            self._created_event = event
        return event

    def _decode_with_size_checks(self, data: bytes) -> Any:
        if len(data) > self._limits.max_event_bytes or may_have_too_many_values(data, self._limits):
            raise _NeedsExactCheck
        if len(data) >= _MIN_ECHO_MESSAGE_BYTES and data.find(b'"response":', 0, 100) >= 0:
            return self._decode_with_echo(data)
        return self._decode_within_depth(data)

    def _decode_within_depth(self, data: bytes) -> Any:
        self._check_depth(data)
        return _decode(data)

    def _check_depth(self, data: bytes) -> None:
        if exceeds_depth(data, self._max_depth):
            raise _NeedsExactCheck

    def _decode_with_echo(self, data: bytes) -> Any:
        """Decode a large message that probably has a response object."""
        if self._echo is not None:
            reduced_data = self._echo.remove_from(data)
            if len(reduced_data) < len(data):
                event = self._decode_within_depth(reduced_data)
                response = getattr(event, "_response", None)
                if response is not None and are_placeholders_in_position(response, reduced_data):
                    if response._output:  # the items' JSON is the same there, and is found much faster
                        link_models(response._output, (reduced_data, "response"), "output")
                    return event

        event = _decode(data)
        response = getattr(event, "_response", None)
        if response is None:
            self._check_depth(data)
            return event
        echo = EchoedSettings(response, data)
        if not self._is_within_depth(response, echo.remove_from(data)):
            self._check_depth(data)
        if len(data) * _MAX_ECHO_FRACTION <= self._limits.max_held_bytes:
            self._echo = echo
        return event

    def _is_within_depth(self, response: Any, reduced_data: bytes) -> bool:
        """Return True if a fast bound proves `max_depth`, although the tools alone may have more brackets."""
        depth_bound = count_opening_brackets(reduced_data)
        instructions = response._instructions
        if memoryview(instructions)[0] != ord('"'):
            depth_bound += count_opening_brackets(bytes(instructions))
        if depth_bound > self._max_depth:
            return False
        depth_bound += bound_sibling_depth(response._tools or (), self._max_depth - depth_bound)
        return depth_bound <= self._max_depth


def decode_own_event(data: bytes) -> Event:
    """Return the event in JSON that the library has made, or that has already passed the limits."""
    try:
        event: Event = _decode(data)
    except DECODE_ERRORS:
        decoded = decode_leniently(data, "", NO_LIMITS)
        recovered_event = decoded.event if isinstance(decoded, DecodeResult) else decoded
        assert recovered_event is not None
        return recovered_event
    _set_field(event, "_source", data)
    return event
