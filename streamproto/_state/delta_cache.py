"""Remembers the value that is being streamed, so that its next event needs no lookup.

Only one value is cached, so a few kilobytes of it can stay outside the memory budget: its recent deltas,
and its part and done events if they are small. They are reserved when another value is selected. Usually its
item is done before that, and then they are no longer retained.
"""

from io import BytesIO
from typing import Final, final

from .._util.budget import MemoryReservation
from ..events import Event
from .delta_types import DeltaType
from .records import RECORD_BYTES, ValueState
from .sizes import estimate_part_event_bytes
from .violations import ViolationRecord

# Recent deltas are kept as strings up to this many characters. Each string counts as `STRING_OVERHEAD` more.
MAX_RECENT_CHARACTERS: Final = 640
STRING_OVERHEAD: Final = 16

MAX_UNRESERVED_EVENT_BYTES: Final = 2048
"""The largest event whose part, text or id the cached value may retain outside the budget."""


@final
class DeltaCache:
    """The address of the events that extend `value`, exactly as the server sends it.

    Attributes:
        delta_class: None if no delta is expected. Any change to an item, and any recovery, clears it.
        done_class: The done event that is expected next, if any.
        warnings: The warnings that each delta with this address causes.
        free_characters: What is left of `MAX_RECENT_CHARACTERS`.
        is_reserved: False if `value` has a record, a part event or a done text that is outside the budget.
    """

    __slots__ = (
        "_reservation",
        "delta_class",
        "done_class",
        "free_characters",
        "is_reserved",
        "item_id",
        "output_index",
        "part_index",
        "value",
        "warnings",
    )

    def __init__(self, reservation: MemoryReservation) -> None:
        self._reservation = reservation
        self.free_characters = MAX_RECENT_CHARACTERS
        self.delta_class: object = None
        self.done_class: object = None
        self.item_id: str | None = None
        self.output_index: int | None = None
        self.part_index: int | None = None
        self.value: ValueState | None = None
        self.warnings: list[ViolationRecord] | None = None
        self.is_reserved = True

    def clear(self) -> None:
        self.delta_class = None
        self.done_class = None

    def select_value(self, value: ValueState) -> None:
        """Make `value` the cached one, and reserve what the previous one retains."""
        previous_value = self.value
        # An item's `values` is empty once its done item has replaced them.
        if previous_value is not None and previous_value is not value and previous_value.item.values:
            if previous_value.recent_deltas:
                self.write_to_buffer(previous_value, "")
            if not self.is_reserved:
                byte_count = len(previous_value.done_text)
                if previous_value.part_event is not None:
                    byte_count += estimate_part_event_bytes(previous_value.part_event)
                self._reservation.reserve_bytes(RECORD_BYTES + byte_count)
                previous_value.item.value_bytes += byte_count
        if previous_value is not value:
            self.is_reserved = True
        self.value = value

    def set_address(
        self, event: Event, delta_type: DeltaType, warnings: list[ViolationRecord] | None
    ) -> None:
        """Expect the further events of the cached value to be addressed as `event` is."""
        item_id = event.item_id
        if item_id is not None and len(item_id) > MAX_UNRESERVED_EVENT_BYTES:
            self.clear()
            return
        self.delta_class = delta_type.delta_class
        self.done_class = None if warnings else delta_type.done_class
        self.item_id = item_id
        self.output_index = event.output_index
        self.part_index = event.part_index
        self.warnings = warnings.copy() if warnings else None

    def write_to_buffer(self, value: ValueState, text: str) -> None:
        """Move the recent deltas of `value` to its buffer, followed by `text`."""
        data = ("".join(value.recent_deltas) + text).encode()
        self._reservation.reserve_bytes(len(data))
        if data:
            if value.buffer is None:
                value.buffer = BytesIO()
            value.buffer.write(data)
            value.item.value_bytes += len(data)
        value.recent_deltas.clear()
        if value is self.value:
            self.free_characters = MAX_RECENT_CHARACTERS
