"""The items that precede a response, and the accounting of their memory.

A history is a linked list of immutable nodes, and is represented by its last node. A continuation appends a
node and copies nothing, and forks share their common prefix. A node retains its items as JSON text, because
the size of that is known and the application cannot modify it.
"""

import attrs

from .._json.codec import Json, dump_json, load_json
from .._result.input_fields import get_item_type, get_string
from .._result.result import Result
from .._state.outcome import Outcome
from .._util.budget import MemoryBudgetExceeded, MemoryReservation
from ..rules import Violation
from ._calls import CallIndex

_NODE_BYTES = 400


@attrs.frozen(eq=False, repr=False)
class HistoryNode:
    """The input of one request, or the output of one response.

    Attributes:
        parent: The previous node, or None for the first.
        items_json: This node's items, as a JSON array.
        calls: The state of the tool calls after these items.
        byte_count: The approximate memory of this node.
        total_byte_count: The approximate memory of this node and all its ancestors.
        stored_id: The id of the response whose output this is, if that response is stored.
    """

    parent: HistoryNode | None
    items_json: bytes
    calls: CallIndex
    byte_count: int
    total_byte_count: int
    stored_id: str | None

    def load_items(self) -> list[Json]:
        """Return a new copy of this node's items."""
        items: list[Json] = load_json(self.items_json)
        return items

    def load_history(self) -> list[Json]:
        """Return a new copy of the items of all ancestors and of this node, oldest first."""
        return self.load_earlier_items(None) + self.load_items()

    def load_earlier_items(self, last_omitted: HistoryNode | None) -> list[Json]:
        """Return a new copy of the items of the ancestors that follow `last_omitted`, oldest first."""
        ancestors: list[HistoryNode] = []
        node = self.parent
        while node is not None and node is not last_omitted:
            ancestors.append(node)
            node = node.parent

        items: list[Json] = []
        for ancestor in reversed(ancestors):
            # A compaction_trigger applies only to the request that contains it.
            items += [item for item in ancestor.load_items() if get_item_type(item) != "compaction_trigger"]
        return items


def append_input(parent: HistoryNode | None, items: list[Json]) -> tuple[HistoryNode, list[Violation]]:
    """Return the history that is `parent` followed by a request's `items`, and the violations in `items`."""
    parent_calls = CallIndex() if parent is None else parent.calls
    calls, violations = parent_calls.apply_items(items)
    return _build_node(parent, items, calls), violations


def append_result(
    parent: HistoryNode, result: Result, injected_items: list[Json], *, is_stored: bool
) -> HistoryNode | None:
    """Return `parent` followed by the output in `result` and by `injected_items`, or None if it failed."""
    if result.outcome is Outcome.FAILED:
        return None
    stored_id = result.response_id if is_stored else None
    return append_output(parent, result.to_input() + injected_items, list_awaited_ids(result), stored_id)


def list_awaited_ids(result: Result) -> list[str]:
    """Return the ids of the calls in `result` that the client has to answer."""
    return [call.reply_id for call in result.awaiting if call.reply_id]


def append_output(
    parent: HistoryNode, items: list[Json], awaited_ids: list[str], stored_id: str | None
) -> HistoryNode:
    """Return `parent` followed by a response's `items`, in which only the calls `awaited_ids` are open."""
    # Only the response shows that the server ran a call, or that the call was withheld from the client.
    call_ids = {get_string(item, "call_id") or get_string(item, "id") for item in items}
    exempt_call_ids = call_ids.difference(awaited_ids)
    calls, _ = parent.calls.apply_items(items, allow_open_calls=True, exempt_call_ids=exempt_call_ids)
    return _build_node(parent, items, calls, stored_id)


def _build_node(
    parent: HistoryNode | None, items: list[Json], calls: CallIndex, stored_id: str | None = None
) -> HistoryNode:
    items_json = encode_items(items)
    byte_count = _NODE_BYTES + len(items_json) + calls.byte_count
    ancestor_byte_count = 0 if parent is None else parent.total_byte_count
    return HistoryNode(parent, items_json, calls, byte_count, ancestor_byte_count + byte_count, stored_id)


def encode_items(items: list[Json]) -> bytes:
    """Return `items` as JSON to retain. It is copied, since the encoder over-allocates by up to 50%."""
    return bytes(memoryview(dump_json(items)))


class HistoryRefCounter:
    """Reserves memory for the histories that one owner retains, once for each node however many share it.

    A node's count is the number of retained histories that end at it, plus the number of its children that
    are retained. So an update stops at the first ancestor that remains retained, and does not visit the rest.
    """

    def __init__(self, reservation: MemoryReservation, max_held_bytes: int) -> None:
        self._reservation = reservation
        self._max_held_bytes = max_held_bytes
        self._ref_counts: dict[HistoryNode, int] = {}

    def retain_history(self, history: HistoryNode) -> None:
        """Add a reference to `history`, and reserve memory for its nodes that had none.

        Raises:
            MemoryBudgetExceeded: The nodes do not fit. No reference is added.
        """
        # The reservation would fail too, but only after evicting everything else.
        if history.total_byte_count > self._max_held_bytes:
            raise MemoryBudgetExceeded(
                f"the history needs {history.total_byte_count} bytes, "
                f"more than max_held_bytes={self._max_held_bytes}"
            )
        # Count before reserving: the reservation may evict histories that share nodes with this one.
        added_bytes = self._increment_counts(history)
        try:
            self._reservation.reserve_bytes(added_bytes)
        except MemoryBudgetExceeded:
            # `added_bytes` was never reserved. Any more belongs to shared nodes of the evicted histories.
            unreferenced_bytes = self._decrement_counts(history)
            self._reservation.release_bytes(unreferenced_bytes - added_bytes)
            raise

    def release_history(self, history: HistoryNode) -> None:
        """Remove a reference to `history`, and release the memory of the nodes that have no other."""
        self._reservation.release_bytes(self._decrement_counts(history))

    def _increment_counts(self, node: HistoryNode | None) -> int:
        """Add a reference to `node`, and return the bytes of the nodes that got their first."""
        byte_count = 0
        while node is not None:
            if node in self._ref_counts:
                self._ref_counts[node] += 1
                break
            self._ref_counts[node] = 1
            byte_count += node.byte_count
            node = node.parent
        return byte_count

    def _decrement_counts(self, node: HistoryNode | None) -> int:
        """Remove a reference to `node`, and return the bytes of the nodes that lost their last."""
        byte_count = 0
        while node is not None:
            self._ref_counts[node] -= 1
            if self._ref_counts[node] > 0:
                break
            del self._ref_counts[node]
            byte_count += node.byte_count
            node = node.parent
        return byte_count
