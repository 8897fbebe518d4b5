"""Finds the value that an address in an event, or a position in an item, refers to."""

from collections.abc import Callable, Iterator
from typing import Any

from ..._json.codec import Json
from ..._state import delta_types
from ..._state.assembly import ROOT_AGENT_NAMES
from ..._state.delta_types import DeltaType
from ..._util.budget import MemoryBudget, MemoryReservation
from ...limits import Limits
from .matching import Matcher
from .values import ItemRecord, Value, ValueGroup, ValueKind, estimate_text_bytes, get_order, remove_value

_RECORD_BYTES = 3000
_DELTA_TYPE_BY_PART_TYPE = {
    str(delta_type.part_class.type): delta_type
    for delta_type in delta_types.STRING_DELTA_TYPES
    if delta_type.part_class is not None
}


class ValueRegistry:
    """Finds the item and the value that an address refers to. Servers omit, change and reuse addresses.

    Attributes:
        open_items: The items that may have `open_values`, as an ordered set.
        response_item: The owner of the values that belong to no item, such as an audio transcript.
    """

    def __init__(self, matcher: Matcher, limits: Limits) -> None:
        self.matcher = matcher
        self.reservation = MemoryReservation(MemoryBudget(limits.max_held_bytes))
        self.open_items: dict[ItemRecord, None] = {}
        self.response_item = ItemRecord(None, (0, 0))
        self.item_by_index: dict[int, ItemRecord] = {}
        self._item_by_id: dict[str, ItemRecord] = {}
        self._last_item = self.response_item
        self._record_count = 0
        self._group_by_kind: dict[ValueKind, ValueGroup] = {}

    def has_released_prefix(self) -> bool:
        return any(group.has_released_prefix for group in self._group_by_kind.values())

    def get_group(self, kind: ValueKind) -> ValueGroup:
        """Return the group for a new value. Only parts are joined with other values."""
        if isinstance(kind, DeltaType) and kind.part_class is not None:
            return self._group_by_kind.setdefault(kind, ValueGroup())
        return ValueGroup()

    def add_item(self, item_id: str | None, index: int | None) -> ItemRecord:
        self._reserve_record(item_id)
        item = ItemRecord(item_id, (self._last_item.order[0] if index is None else index, self._record_count))
        if item_id:
            self._item_by_id[item_id] = item
        if index is not None:
            self.item_by_index[index] = item
        self._last_item = item
        return item

    def resolve_item(self, item_id: str | None, index: int | None, item_type: object = None) -> ItemRecord:
        """Return the item at an address, and add it if it is new. `item_type` is None if it is unknown."""
        item_at_index = None if index is None else self.item_by_index.get(index)
        if item_at_index is not None and item_at_index.id == item_id and item_at_index.type == item_type:
            return item_at_index
        candidates = [self._item_by_id.get(item_id or ""), item_at_index]
        if index is None and item_type is not None:
            candidates.append(self._last_item)
        elif index is None and not item_id:
            return self.response_item
        for item in candidates:
            if item is not None and item_type in (None, item.type):
                return item
        item = self.add_item(item_id, index)
        item.type = item_type
        return item

    def add_value(self, item: ItemRecord, kind: ValueKind, index: object) -> Value:
        self._reserve_record(None if isinstance(kind, DeltaType) else f"{kind}{index}")
        values = item.values_by_kind.setdefault(kind, [])
        position = index if isinstance(index, int) else len(values)
        value = Value(self, item, kind, (*item.order, position, self._record_count))
        values.append(value)
        item.value_by_key[kind, index] = value
        return value

    def resolve_value(self, item: ItemRecord, kind: ValueKind, index: object) -> Value:
        """Return the value at `index`, or the latest one if `index` is None, and add it if it is new."""
        if index is None and kind in item.values_by_kind:
            return item.values_by_kind[kind][-1]
        index = 0 if index is None else index
        return item.value_by_key.get((kind, index)) or self.add_value(item, kind, index)

    def mark_open(self, value: Value) -> None:
        value.item.open_values[value] = None
        self.open_items[value.item] = None

    def _reserve_record(self, name: str | None) -> None:
        self.reservation.reserve_bytes(_RECORD_BYTES + estimate_text_bytes(name or ""))
        self._record_count += 1

    def exclude_item(self, item: ItemRecord, *, is_discarded: bool) -> None:
        """Remove `item` from the answer, or from the whole output, so that its neighbors become adjacent."""
        if item.is_answer or is_discarded:
            for values in item.values_by_kind.values():
                for value in values:
                    value.group.current_value = None
                    remove_value(value.group.answer_values, value)
                    if is_discarded:
                        remove_value(value.group.values, value)
        item.is_answer = False
        if is_discarded:
            item.values_by_kind.clear()

    def redact_item(self, item: ItemRecord, fields: Json, state_text: Callable[[Value, str], str]) -> bool:
        """Redact the values in the JSON `fields` of `item` in place. Return True if any has changed."""
        item.type = fields.get("type")
        agent = fields.get("agent")
        agent_name = agent.get("agent_name") if isinstance(agent, dict) else None
        if fields.get("phase") == "commentary" or agent_name not in ROOT_AGENT_NAMES:
            self.exclude_item(item, is_discarded=False)

        is_changed = False
        for delta_type in delta_types.get_string_delta_types(str(item.type)):
            locations = list(_locate_strings(fields, delta_type))
            values = item.values_by_kind.get(delta_type, [])
            if len(values) == len(locations):  # they correspond, however the server indexed them
                values = sorted(values, key=get_order)
            else:
                values = [self.resolve_value(item, delta_type, index) for index, _, _ in locations]
            for value, (_, parent, key) in zip(values, locations, strict=True):
                is_changed |= value.replace_string(parent, key, state_text(value, parent[key]))
        return is_changed

    def redact_output(self, output: list[Any], state_text: Callable[[Value, str], str]) -> bool:
        """Call `redact_item` for each item in the `output` of a response object."""
        is_changed = False
        for index, fields in enumerate(output):
            if isinstance(fields, dict):
                item = self.resolve_item(get_item_id(fields), index, fields.get("type"))
                is_changed |= self.redact_item(item, fields, state_text)
        return is_changed


def get_item_id(fields: Json) -> str | None:
    item_id = fields.get("id")
    return item_id if isinstance(item_id, str) else None


def _locate_strings(fields: Json, delta_type: DeltaType) -> Iterator[tuple[int, Any, Any]]:
    """Yield the index of each value of `delta_type` in an item's `fields`, and its parent and key."""
    *parent_path, key = delta_type.container.path
    parent: Any = fields.get(parent_path[0]) if parent_path else fields
    content = parent.get(key) if isinstance(parent, dict) else None
    if isinstance(content, str):
        yield 0, parent, key
    for index, element in enumerate(content if isinstance(content, list) else ()):
        if isinstance(element, str):
            yield index, content, index
        elif get_part_delta_type(element) is delta_type:
            yield index, element, delta_type.key


def get_part_delta_type(part: object) -> DeltaType | None:
    """Return the type of the text in the JSON `part`, or None if it has no text of a known type."""
    if not isinstance(part, dict):
        return None
    delta_type = _DELTA_TYPE_BY_PART_TYPE.get(str(part.get("type")))
    return delta_type if delta_type is not None and isinstance(part.get(delta_type.key), str) else None
