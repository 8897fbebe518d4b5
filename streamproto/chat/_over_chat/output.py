"""The events that the translation has produced, and the limits on what it retains."""

from typing import NoReturn

from ..._json.codec import dump_json
from ..._json.structure import count_opening_brackets
from ..._writer.writer import ResponseWriter
from ...events import Event
from ...limits import Limits

# At the end, a value exists as JSON and as a string in three done events and the terminal event, and in
# the buffers that they are encoded in.
_COPY_COUNT = 24
_RECORD_BYTES = 200
_FRAGMENT_BYTES = 4
_VALUE_BYTES = 16


class TranslationError(Exception):
    """The upstream's answer is invalid or exceeds a limit. The message names the cause."""


class Output:
    """What the writers of text and calls share. A method that exceeds a limit raises `TranslationError`.

    Attributes:
        events: The events that the caller has not received.
        omitted_types: The kinds of the upstream's output that were invalid or have no Responses form.
    """

    __slots__ = ("_free_bytes", "_remaining_records", "events", "limits", "omitted_types", "writer")

    def __init__(self, writer: ResponseWriter, limits: Limits) -> None:
        self.writer = writer
        self.limits = limits
        self.events: list[Event] = []
        self.omitted_types: set[str] = set()
        self._remaining_records = limits.max_items
        self._free_bytes = limits.max_held_bytes // _COPY_COUNT

    def reserve_text(self, text: str) -> None:
        """Count `text` against `max_held_bytes`."""
        byte_count = len(text)
        if not (text.isascii() and text.isprintable()):
            # JSON escapes lengthen the text, and one wide character widens the whole string.
            byte_count = max(len(dump_json(text)), 0 if text.isascii() else 3 * byte_count)
        self._free_bytes -= _FRAGMENT_BYTES + byte_count
        if self._free_bytes < 0:
            self._reject_retained_data()

    def _reserve_bytes(self, byte_count: int) -> None:
        self._free_bytes -= byte_count
        if self._free_bytes < 0:
            self._reject_retained_data()

    def _reject_retained_data(self) -> NoReturn:
        raise TranslationError(f"the retained data exceeds max_held_bytes ({self.limits.max_held_bytes})")

    def reserve_records(self, record_count: int) -> None:
        """Count new items or parts against `max_items` and `max_held_bytes`."""
        if record_count > self._remaining_records:
            raise TranslationError(f"it has more than max_items ({self.limits.max_items}) items and parts")
        self._remaining_records -= record_count
        self._reserve_bytes(_RECORD_BYTES * record_count)

    def reserve_json(self, value: object) -> None:
        """Count parsed JSON against `max_held_bytes`."""
        data = dump_json(value)
        self._reserve_bytes(len(data) + _VALUE_BYTES * (1 + count_opening_brackets(data)))

    def reserve_values(self, value_count: int) -> None:
        """Count JSON values against `max_held_bytes`, before they are parsed."""
        self._reserve_bytes(_VALUE_BYTES * value_count)
