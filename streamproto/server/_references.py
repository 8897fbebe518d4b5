"""Resolves item references against the output items of one owner's stored responses.

Only output items are cached, so a client cannot redefine an id by sending an item that has it. The cache is
separate from the histories: a client that sends references starts a new history on every turn, and its items
must outlive those.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress

from .._json.codec import Json, load_json
from .._json.structure import estimate_parsed_bytes
from .._result.input_fields import get_item_type, get_string
from .._result.result import Result
from .._util.budget import MemoryBudgetExceeded, MemoryReservation
from ..items import Message
from ._history import encode_items

_ENTRY_BYTES = 300
_UNFINISHED_STATUSES = ("in_progress", "incomplete", "failed")


def is_item_reference(item: Json) -> bool:
    """Return whether `item` is an item reference, with or without `type`."""
    return get_item_type(item) == "item_reference"


def iter_replacements(result: Result) -> Iterator[tuple[str, bytes]]:
    """Yield the id of each output item in `result`, and the JSON array that replaces a reference to it."""
    input_items = {item.get("id"): item for item in result.to_input()}
    for item in result.output:
        if not item.id:
            continue
        if item.id in input_items:
            replacement = [input_items[item.id]]
        elif isinstance(item, Message) or item.status not in _UNFINISHED_STATUSES:
            # The client has seen the ids that `to_input` omits, so a reference to one is still valid.
            replacement = [item.to_dict()]
        else:
            replacement = []
        yield item.id, encode_items(replacement)


def resolve_references(
    items: list[Json], get_replacement: Callable[[str], bytes | None], max_held_bytes: int
) -> list[Json]:
    """Return `items` with each reference replaced. One for which `get_replacement` returns None is kept.

    Raises:
        MemoryBudgetExceeded: The referenced items exceed `max_held_bytes`. A short request can repeat a
            large item.
    """
    resolved_items: list[Json] = []
    resolved_bytes = 0
    for item in items:
        data = get_replacement(get_string(item, "id")) if is_item_reference(item) else None
        if data is None:
            resolved_items.append(item)
            continue
        resolved_bytes += len(data) + estimate_parsed_bytes(data)
        if resolved_bytes > max_held_bytes:
            raise MemoryBudgetExceeded(f"the referenced items exceed max_held_bytes={max_held_bytes}")
        resolved_items += load_json(data)
    return resolved_items


class ItemCache:
    """Output items by id, in least-recently-used order.

    The value for an id is the JSON array that replaces a reference to it, which is empty for an item that
    must not be replayed. It is None if different items have had the id, as with an upstream that numbers the
    items of every response from 0.

    Args:
        reservation: The owner's reservation, which its histories use too.
        max_held_bytes: The limit of the owner's budget.
    """

    def __init__(self, reservation: MemoryReservation, max_held_bytes: int) -> None:
        self._reservation = reservation
        self._max_held_bytes = max_held_bytes
        self._share_bytes = max_held_bytes // 4
        self._entries: OrderedDict[str, bytes | None] = OrderedDict()
        self._reserved_bytes = 0

    @property
    def exceeds_share(self) -> bool:
        """Whether the owner should evict from this cache before it evicts a history."""
        return self._reserved_bytes > self._share_bytes

    def add_output(self, result: Result, key_prefix: str = "") -> None:
        """Cache the output items that fit. Owners that share a cache each have their own `key_prefix`."""
        for item_id, data in iter_replacements(result):
            self._add_entry(key_prefix + item_id, data)

    def _add_entry(self, item_id: str, data: bytes | None) -> None:
        if item_id in self._entries:
            previous_data = self._pop_entry(item_id)
            if previous_data != data:
                data = None
        entry_bytes = _estimate_entry_bytes(item_id, data)
        if entry_bytes <= self._share_bytes:
            with suppress(MemoryBudgetExceeded):
                self._reservation.reserve_bytes(entry_bytes)
                self._entries[item_id] = data
                self._reserved_bytes += entry_bytes

    def _pop_entry(self, item_id: str) -> bytes | None:
        data = self._entries.pop(item_id)
        entry_bytes = _estimate_entry_bytes(item_id, data)
        self._reservation.release_bytes(entry_bytes)
        self._reserved_bytes -= entry_bytes
        return data

    def evict_oldest(self) -> bool:
        """Evict the least recently used item, and return whether there was one."""
        if not self._entries:
            return False
        self._pop_entry(next(iter(self._entries)))
        return True

    def resolve_references(self, items: list[Json], key_prefix: str = "") -> list[Json]:
        """Apply the function `resolve_references` to `items`. An unknown or ambiguous reference is kept."""
        return resolve_references(
            items, lambda item_id: self._get_replacement(key_prefix + item_id), self._max_held_bytes
        )

    def _get_replacement(self, item_id: str) -> bytes | None:
        data = self._entries.get(item_id)
        if data is not None:
            self._entries.move_to_end(item_id)
        return data


def _estimate_entry_bytes(item_id: str, data: bytes | None) -> int:
    return _ENTRY_BYTES + len(item_id) + len(data or b"")
