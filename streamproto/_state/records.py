"""What is known about one response, each item in it, and each value that is streamed into an item.

Only the state machine writes these records. A `Result` reads them, through `assembly.py`.
"""

from io import BytesIO
from typing import Any, Final, final

from .._json.codec import Json
from .._util.budget import MemoryReservation
from ..events import PartEvent
from ..items import Annotation, Call, Item, Part, Response, ServerError, ShellOutput
from .delta_types import DeltaType, ValueContainer
from .outcome import Outcome
from .transitions import WRITABLE_STATUSES, ItemStatus
from .violations import ViolationRecord

RECORD_BYTES: Final = 600
"""The approximate size of an `ItemState` or a `ValueState`, with its entries in the registry."""

_NO_ELEMENTS: Final[list[Any]] = []  # shared, and replaced before the first append


@final
class ValueState:
    """One streamed value: a part's text, a call's arguments, or a shell command.

    Attributes:
        delta_type: None for a part of an unknown type.
        status_event_index: The index of the event that set `status`.
        was_added: An event has announced the value.
        buffer: The earlier deltas. As UTF-8 they take less memory than strings, and a known amount. It is
            only appended to, so an `Update` can refer to a prefix of it.
        recent_deltas: The deltas that have not been moved to `buffer` yet.
        done_text: The text that a done event stated, which replaces the deltas. Empty until then.
        had_deltas: There were deltas when `done_text` replaced them.
        part_event: The latest event that has the value's part.
    """

    __slots__ = (
        "annotations",
        "buffer",
        "container",
        "delta_type",
        "done_text",
        "had_deltas",
        "index",
        "item",
        "part_event",
        "recent_deltas",
        "shell_output",
        "status",
        "status_event_index",
        "was_added",
    )

    def __init__(
        self, item: ItemState, container: ValueContainer, index: int, delta_type: DeltaType | None
    ) -> None:
        self.item = item
        self.container = container
        self.index = index
        self.delta_type = delta_type
        self.status = container.initial_status
        self.recent_deltas: list[str] = []
        self.annotations: list[Annotation] = _NO_ELEMENTS
        self.shell_output: list[ShellOutput] = _NO_ELEMENTS
        self.status_event_index = 0
        self.was_added = False
        self.buffer: BytesIO | None = None
        self.done_text = ""
        self.had_deltas = False
        self.part_event: PartEvent | None = None

    def get_text(self) -> str:
        if self.done_text:
            return self.done_text
        recent_text = "".join(self.recent_deltas)
        return recent_text if self.buffer is None else self.buffer.getvalue().decode() + recent_text

    def set_done_text(self, text: str, reservation: MemoryReservation) -> None:
        """Replace the deltas with `text`, which takes over their reserved memory."""
        extra_bytes = len(text) if self.buffer is None else len(text) - self.buffer.tell()
        if extra_bytes > 0:
            reservation.reserve_bytes(extra_bytes)
            self.item.value_bytes += extra_bytes
        self.had_deltas = bool(self.recent_deltas) or self.has_deltas()
        self.done_text = text
        self.buffer = None
        self.recent_deltas.clear()

    def add_annotation(self, annotation: Annotation) -> None:
        self.annotations = self.annotations or []
        self.annotations.append(annotation)

    def add_shell_output(self, output: ShellOutput) -> None:
        self.shell_output = self.shell_output or []
        self.shell_output.append(output)

    def get_part(self) -> Part | None:
        return None if self.part_event is None else self.part_event.part

    def get_buffer_size(self) -> int:
        return 0 if self.buffer is None else self.buffer.tell()

    def has_deltas(self) -> bool:
        """Return True if any delta had text, even if `done_text` has replaced it."""
        return self.had_deltas or self.buffer is not None or any(self.recent_deltas)

    def is_writable(self) -> bool:
        return self.status in WRITABLE_STATUSES


@final
class ItemState:
    """One output item.

    Attributes:
        added_item: The item as it was added, or a placeholder if it never was.
        done_item: The item in its done event.
        terminal_item: The item in the terminal event.
        index: Its `output_index`, which may be absent or shared with another item.
        ordinal: Its position in the order of arrival.
        status_event_index: The index of the event that set `status`.
        skip_count_at_start: The number of skipped sequence numbers when it arrived.
        values: Its streamed values. They are deleted once `done_item` is known to contain them.
        late_deltas: The deltas that arrived after their done event.
        confirmed_text: If `done_item` is a message with one `output_text` part, and that has the streamed
            text, the text. It is valid only while `done_matches_deltas` is true.
        repeated_text: The text of the message that this one continues, which its done events may repeat.
        value_bytes: The bytes that are reserved for `values`.
        counted_part_count: The parts in its added and done forms that have been counted toward `max_items`.
        assembled_item: A cache of the assembled item, valid for `assembled_outcome`.
        done_matches_deltas: `done_item` has the streamed values, and no later event has contradicted it.
        is_id_confirmed: A later event has used its id.
        has_unstable_id: A later event has used another id.
        started_before_resume: It began before reading did.
        is_displaced: A later item was given its index while it was open.
        is_discarded: The server has withdrawn it.
        is_abandoned: It was discarded because the server restarted.
        is_truncated: It is a call that may be incomplete, whatever its own status says.
        is_hosted_call: A hosted tool made this call, although its type is that of a client's call.
    """

    __slots__ = (
        "added_item",
        "assembled_item",
        "assembled_outcome",
        "confirmed_text",
        "counted_part_count",
        "done_item",
        "done_matches_deltas",
        "has_unstable_id",
        "id",
        "index",
        "is_abandoned",
        "is_discarded",
        "is_displaced",
        "is_hosted_call",
        "is_id_confirmed",
        "is_truncated",
        "late_deltas",
        "ordinal",
        "repeated_text",
        "skip_count_at_start",
        "started_before_resume",
        "status",
        "status_event_index",
        "terminal_item",
        "type",
        "value_bytes",
        "values",
    )

    def __init__(
        self,
        added_item: Item,
        index: int | None,
        status: ItemStatus = ItemStatus.ABSENT,
        status_event_index: int = 0,
    ) -> None:
        self.added_item = added_item
        self.type: str = added_item.type
        self.id = added_item.id
        self.index = index
        self.status = status
        self.values: dict[ValueContainer, dict[int, ValueState]] = {}
        self.done_item: Item | None = None
        self.terminal_item: Item | None = None
        self.ordinal = 0
        self.status_event_index = status_event_index
        self.skip_count_at_start = 0
        self.late_deltas: dict[DeltaType, BytesIO] | None = None
        self.confirmed_text = ""
        self.repeated_text = ""
        self.value_bytes = 0
        self.counted_part_count = 0
        self.assembled_item: Item | None = None
        self.assembled_outcome: Outcome | None = None
        self.done_matches_deltas = False
        self.is_id_confirmed = False
        self.has_unstable_id = False
        self.started_before_resume = False
        self.is_displaced = False
        self.is_discarded = False
        self.is_abandoned = False
        self.is_truncated = False
        self.is_hosted_call = False

    def describe(self) -> str:
        """Return the item's name in violation messages."""
        label = self.id or self.added_item.call_id or self.index
        return f"the {self.type} item" if label is None else f"item {label}"

    def finish(self, done_item: Item, matches_deltas: bool, reservation: MemoryReservation) -> None:
        """Store the item of the done event. If it has what was streamed, the values are no longer needed."""
        self.done_item = done_item
        self.done_matches_deltas = matches_deltas
        if matches_deltas and self.values:
            self.values = {}
            if self.value_bytes:
                reservation.release_bytes(self.value_bytes)
                self.value_bytes = 0

    def change_type(self, item: Item) -> None:
        """Replace the item with `item`, of another type. The values that were streamed no longer apply."""
        self.added_item = item
        self.type = item.type
        self.values = {}
        self.confirmed_text = ""
        if self.done_item is not None:
            self.done_item = item

    def is_client_call(self, item: Item) -> bool:
        """Return True if `item`, a form of this item, is a call that the client has to answer."""
        return isinstance(item, Call) and item.is_for_client and not self.is_hosted_call

    def get_reply_ids(self) -> list[str]:
        """Return every id by which an output could refer to this call."""
        forms = [self.added_item, self.done_item, self.terminal_item]
        return [item.reply_id for item in forms if isinstance(item, Call)]

    def get_values(self, delta_type: DeltaType | None = None) -> list[ValueState]:
        """Return the values of `delta_type`, or all of them, in the order in which they began."""
        return [
            value
            for values in self.values.values()
            for value in values.values()
            if delta_type is None or value.delta_type is delta_type
        ]

    def find_value(self, container: ValueContainer, index: int) -> ValueState | None:
        values = self.values.get(container)
        return None if values is None else values.get(index)


@final
class ResponseState:
    """Everything that a `Result` is computed from.

    Attributes:
        id: The first id that the response had.
        response: The latest response object.
        has_beginning: False if reading began later, and no terminal event has supplied the earlier output.
        needs_sorting: The order of arrival may not be the order of the output.
        terminal_order: The items in output order, once the terminal event has determined it.
        injected_outputs: The tool outputs that the server accepted, each with the item count at that time.
    """

    __slots__ = (
        "error",
        "has_beginning",
        "id",
        "injected_outputs",
        "items_in_arrival_order",
        "needs_sorting",
        "outcome",
        "response",
        "terminal_order",
        "violations",
    )

    def __init__(self, violations: list[ViolationRecord], has_beginning: bool) -> None:
        self.violations = violations
        self.has_beginning = has_beginning
        self.outcome = Outcome.IN_PROGRESS
        self.items_in_arrival_order: list[ItemState] = []
        self.injected_outputs: list[tuple[int, Json]] = []
        self.id: str | None = None
        self.response: Response | None = None
        self.error: ServerError | None = None
        self.needs_sorting = False
        self.terminal_order: list[ItemState] | None = None

    def get_items(self) -> list[ItemState]:
        """Return the items in output order: by index if each has its own, and otherwise by arrival."""
        if self.terminal_order is not None:
            return self.terminal_order
        if not self.needs_sorting:
            return self.items_in_arrival_order
        items = [item for item in self.items_in_arrival_order if not item.is_discarded]
        item_by_index = {item.index: item for item in items if item.index is not None}
        if len(item_by_index) < len(items):
            return items
        return [item_by_index[index] for index in sorted(item_by_index)]
