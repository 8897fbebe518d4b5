"""Accounting for `max_held_bytes`, the memory that a peer can make a reader retain.

A stream or connection has one `MemoryBudget`. Each owner of retained data, such as a response or a queued
steer, has a `MemoryReservation` in it. The owner reserves bytes before it stores data, so data that does
not fit is never stored.
"""

from collections.abc import Callable
from typing import Final, final

# The extra size of an allocation, so that most events are reserved without a call to the budget.
_PREALLOCATION_BYTES: Final = 16 * 1024
# Near the limit, allocations are exact. Otherwise one owner's unused bytes could make another exceed it.
_MIN_FREE_BYTES_TO_PREALLOCATE: Final = 16 * _PREALLOCATION_BYTES


class MemoryBudgetExceeded(Exception):
    """A reservation does not fit in the budget. The message names the limit."""


@final
class MemoryBudget:
    """The bytes that are still free under one limit.

    Args:
        limit: The value of `max_held_bytes`.
        evict_one: Releases one cached entry, and returns False if there was none.
        copy_count: The number of copies of each reserved byte. Repair also retains the stream it writes.
    """

    __slots__ = ("_evict_one", "_free_bytes", "_limit")

    def __init__(self, limit: int, evict_one: Callable[[], bool] | None = None, copy_count: int = 1) -> None:
        self._limit = limit
        self._free_bytes = limit // copy_count
        self._evict_one = evict_one

    def allocate_or_evict(self, byte_count: int) -> int:
        """Allocate at least `byte_count` bytes if they are free, and otherwise evict one cached entry.

        Returns:
            The allocated size, or 0 after an eviction. It includes `_PREALLOCATION_BYTES` if more than
            `_MIN_FREE_BYTES_TO_PREALLOCATE` bytes are free beyond `byte_count`.

        Raises:
            MemoryBudgetExceeded: Fewer than `byte_count` bytes are free, and nothing is left to evict.
        """
        if self._free_bytes < byte_count:
            if self._evict_one is None or not self._evict_one():
                raise MemoryBudgetExceeded(f"the retained data exceeds max_held_bytes ({self._limit})")
            return 0
        if self._free_bytes - byte_count > _MIN_FREE_BYTES_TO_PREALLOCATE:
            byte_count += _PREALLOCATION_BYTES
        self._free_bytes -= byte_count
        return byte_count

    def deallocate_bytes(self, byte_count: int) -> None:
        self._free_bytes += byte_count


@final
class MemoryReservation:
    """One owner's share of a budget.

    Attributes:
        available_bytes: Bytes that are allocated from the budget and not yet used.
    """

    __slots__ = ("_allocated_bytes", "_budget", "available_bytes")

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._allocated_bytes = 0
        self.available_bytes = 0

    def reserve_bytes(self, byte_count: int) -> None:
        """Reserve `byte_count` bytes.

        Raises:
            MemoryBudgetExceeded: They do not fit. Nothing is reserved.
        """
        if byte_count > self.available_bytes:
            self._allocate_bytes(byte_count)
        self.available_bytes -= byte_count

    def _allocate_bytes(self, byte_count: int) -> None:
        # Eviction may release bytes to this reservation, so the shortfall is computed again after each.
        while byte_count > self.available_bytes:
            allocated_bytes = self._budget.allocate_or_evict(byte_count - self.available_bytes)
            self._allocated_bytes += allocated_bytes
            self.available_bytes += allocated_bytes

    def release_bytes(self, byte_count: int) -> None:
        self.available_bytes += byte_count
        if self.available_bytes > 2 * _PREALLOCATION_BYTES:
            self._budget.deallocate_bytes(self.available_bytes)
            self._allocated_bytes -= self.available_bytes
            self.available_bytes = 0

    def shrink_to(self, byte_count: int) -> None:
        """Release all but `byte_count` bytes."""
        retained_bytes = min(byte_count, self._allocated_bytes)
        self._budget.deallocate_bytes(self._allocated_bytes - retained_bytes)
        self._allocated_bytes = retained_bytes
        self.available_bytes = 0
