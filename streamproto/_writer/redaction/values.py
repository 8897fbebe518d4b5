"""The items and values of a response, and the order in which clients join the values.

A value withholds a prefix of a secret only until its done event. If the value after it completes that
secret, the rest is replaced there. If that value was sent first, the prefix is replaced instead.
"""

from bisect import bisect_left
from collections import deque
from typing import TYPE_CHECKING, Any

from ..._json.codec import Json
from ..._json.structure import estimate_parsed_bytes
from ..._state.delta_types import DeltaType
from ..citations import Change, IndexMap
from .logprobs import LogprobFilter, mask_changed_tokens
from .scanner import Scanner

if TYPE_CHECKING:
    from .registry import ValueRegistry

type ValueKind = DeltaType | tuple[str, str]
"""A delta type of the protocol, or the name and the field of any other delta."""

_FRAGMENT_BYTES = 64
_CHANGE_BYTES = 300


def estimate_text_bytes(text: str) -> int:
    return _FRAGMENT_BYTES + (len(text) if text.isascii() else 4 * len(text))


class ValueGroup:
    """Values whose texts a client concatenates.

    Attributes:
        values: The values that have output, in output order.
        answer_values: Those of them that are in `Result.final_text`.
        last_streamed_value: The value of the last delta, for clients that join deltas in arrival order.
        current_value: The value whose scanner has up-to-date `prefixes`.
        has_released_prefix: Whether any value has ended in a prefix of a secret.
    """

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.answer_values: list[Value] = []
        self.last_streamed_value: Value | None = None
        self.current_value: Value | None = None
        self.has_released_prefix = False


def get_order(value: Value) -> tuple[int, ...]:
    return value.order


def remove_value(values: list[Value], value: Value) -> None:
    index = bisect_left(values, value.order, key=get_order)
    if values[index : index + 1] == [value]:
        del values[index]


class ItemRecord:
    """One output item.

    Attributes:
        values_by_kind: Its values, in arrival order.
        value_by_key: The latest value of each kind and index.
        open_values: The values that may have withheld something, as an ordered set.
    """

    def __init__(self, item_id: str | None, order: tuple[int, int]) -> None:
        self.id = item_id
        self.order = order
        self.type: object = None
        self.is_answer = True
        self.is_done = False
        self.values_by_kind: dict[ValueKind, list[Value]] = {}
        self.value_by_key: dict[tuple[ValueKind, object], Value] = {}
        self.open_values: dict[Value, None] = {}


class Value:
    """One string that events stream, or state whole.

    Attributes:
        scanner: The state of its deltas.
        changes: The replaced spans of its latest form, streamed or stated.
        is_done: Whether an event has ended it.
        delta_fields: The JSON of a delta event, to copy for the one that releases withheld text.
        annotation_events: The JSON of the annotation events whose text has not been released.
    """

    def __init__(
        self, registry: ValueRegistry, item: ItemRecord, kind: ValueKind, order: tuple[int, ...]
    ) -> None:
        self._registry = registry
        self._matcher = registry.matcher
        self._is_json = isinstance(kind, DeltaType) and kind.key == "arguments"
        self._stated_source: str | None = None
        self._stated_output = ""
        self._reserve_bytes = registry.reservation.reserve_bytes
        self._reserved_change_count = 0
        self._reserved_logprob_bytes = 0
        self._has_output = False
        # The ends of the output, up to this fragment of the scanner's. `_get_ends` brings them up to date.
        self._head = ""
        self._tail = ""
        self._fragment_count = 0
        self.group = registry.get_group(kind)
        self.item = item
        self.kind = kind
        self.order = order
        self.scanner = Scanner(self._matcher, is_json=self._is_json)
        self.changes: list[Change] = self.scanner.changes
        self.is_done = False
        self.delta_fields: Json = {}
        self.delta_field_bytes = 0
        self.logprob_filter: LogprobFilter | None = None
        self.annotation_events: deque[Json] | None = None

    def append_text(self, text: str) -> str:
        """Return the output that the fragment `text` releases."""
        if self.group.current_value is not self:
            self._load_context()
        self._reserve_bytes(estimate_text_bytes(text))
        output = self.scanner.feed_text(text)
        if not self._has_output and output:
            self._join_group()
        return output

    def start_logprobs(self) -> None:
        """Create `logprob_filter`, before the first delta that has logprobs is appended."""
        if self.group.current_value is not self:
            self._load_context()
        self.logprob_filter = LogprobFilter(self._matcher, self.scanner.prefixes)

    def reserve_logprobs(self, event_data: bytes) -> None:
        """Reserve memory for the logprobs in `event_data` if any are withheld, or else release it all."""
        if self.logprob_filter is not None and self.logprob_filter.has_pending_entries():
            byte_count = len(event_data) + estimate_parsed_bytes(event_data)
            self._reserve_bytes(byte_count)
            self._reserved_logprob_bytes += byte_count
        else:
            self._registry.reservation.release_bytes(self._reserved_logprob_bytes)
            self._reserved_logprob_bytes = 0

    def reserve_changes(self) -> bool:
        """Reserve memory for the replacements in deltas since the last call. Return True if there are any."""
        change_count = len(self.scanner.changes) - self._reserved_change_count
        self._reserved_change_count += change_count
        self._reserve_bytes(change_count * (_CHANGE_BYTES + len(self._matcher.replacement)))
        return change_count > 0

    def release_text(self, stated_text: str = "") -> str:
        """Return the withheld text. `stated_text` is the complete value, if an event states it."""
        scanner = self.scanner
        output = ""
        if scanner.pending:
            if self.group.current_value is not self:
                self._load_context()
            suffixes = self._get_suffixes()
            if stated_text.startswith(scanner.pending, scanner.position):  # the last deltas may be lost
                start = scanner.position + len(scanner.pending)
                suffixes.append(stated_text[start : start + self._matcher.context_length])
            output = scanner.feed_text("", is_final=True, suffixes=[text for text in suffixes if text])
            self._join_group()
        self.group.has_released_prefix |= bool(scanner.prefixes)
        self.group.current_value = None
        self.item.open_values.pop(self, None)
        return output

    def state_text(self, text: str) -> str:
        """Return the redacted form of the complete value `text`, which agrees with the deltas if it did."""
        if not text:
            return text
        if text == self._stated_source:
            return self._stated_output
        scanner = self.scanner
        output = scanner.get_output_for(text)
        if output is None:
            scanner = Scanner(self._matcher, is_json=self._is_json, prefixes=self._get_prefixes(""))
            output = scanner.feed_text(text, is_final=True, suffixes=self._get_suffixes())
        byte_count = estimate_text_bytes(text)
        if scanner.changes:
            byte_count += estimate_text_bytes(output) + len(scanner.changes) * _CHANGE_BYTES
        else:
            output = text
        self._reserve_bytes(byte_count)
        self.group.has_released_prefix |= bool(scanner.prefixes)
        self.group.current_value = None
        self.changes = scanner.changes
        self._stated_source = text
        self._stated_output = output
        self._join_group()
        self._fragment_count = len(self.scanner.output)
        self._head = output[: self._matcher.context_length]
        self._tail = output[-self._matcher.context_length :]
        return output

    def replace_string(self, parent: Any, key: Any, output: str) -> bool:
        """Set `parent[key]` to its redacted form `output`, and update the fields that depend on it.

        Returns:
            True if that is a change.
        """
        text = parent[key]
        if text == output:
            return False
        parent[key] = output
        if isinstance(parent, dict):
            if isinstance(entries := parent.get("logprobs"), list):
                parent["logprobs"] = mask_changed_tokens(
                    entries, text, self.changes, self._matcher.replacement
                )
            if isinstance(annotations := parent.get("annotations"), list):
                parent["annotations"] = [self.map_annotation(annotation) for annotation in annotations]
        return True

    def map_annotation(self, annotation: Any) -> Any:
        return (
            IndexMap(self.changes).map_annotation(annotation) if isinstance(annotation, dict) else annotation
        )

    def _get_ends(self) -> tuple[str, str]:
        """Return the beginning and the end of the output, which are the context of the adjacent values."""
        if fragments := self.scanner.output[self._fragment_count :]:
            text = "".join(fragments)
            context_length = self._matcher.context_length
            self._head = (self._head + text)[:context_length]
            self._tail = (self._tail + text)[-context_length:]
            self._fragment_count += len(fragments)
        return self._head, self._tail

    def _join_group(self) -> None:
        if not self._has_output:
            self._has_output = True
            for values in self._get_sequences():
                values.insert(bisect_left(values, self.order, key=get_order), self)

    def _get_sequences(self) -> list[list[Value]]:
        group = self.group
        return [group.values, group.answer_values] if self.item.is_answer else [group.values]

    def _load_context(self) -> None:
        """Prepare the scanner for a delta, after other events have changed the group."""
        group = self.group
        prefixes = self._get_prefixes(self._get_ends()[1])
        for value in self, group.last_streamed_value:
            if value is not None and value.scanner.prefixes:
                prefixes.add(max(value.scanner.prefixes, key=lambda prefix: (len(prefix), prefix)))
        self.scanner.prefixes = prefixes
        self.changes = self.scanner.changes
        self._stated_source = None
        group.current_value = self
        group.last_streamed_value = self
        self._registry.mark_open(self)

    def _get_prefixes(self, own_text: str) -> set[str]:
        """Return the prefixes of secrets that the earlier values, followed by `own_text`, end in."""
        prefixes = set()
        for values in self._get_sequences() if self.group.has_released_prefix else ():
            text = own_text
            index = bisect_left(values, self.order, key=get_order)
            while index and len(text) < self._matcher.context_length:
                index -= 1
                text = values[index]._get_ends()[1] + text
            prefixes.add(text[self._matcher.scan_text(text)[1] :])
        return prefixes - {""}

    def _get_suffixes(self) -> list[str]:
        """Return the beginning of the later values, in each order that has any."""
        suffixes = []
        for values in self._get_sequences():
            text = ""
            index = bisect_left(values, (*self.order, 0), key=get_order)
            while index < len(values) and len(text) < self._matcher.context_length:
                text += values[index]._get_ends()[0]
                index += 1
            if text:
                suffixes.append(text)
        return suffixes
