"""The interface to the storage of responses, and its in-memory implementation."""

from collections import OrderedDict
from typing import Protocol, runtime_checkable

from ..._util.arguments import reject_argument

_ENTRY_BYTES = 200


@runtime_checkable
class Storage(Protocol):
    """A key-value store for responses. Keys are short ASCII strings.

    It may expire or evict any value. A read should renew a value, because each turn of a dialogue reads all
    earlier turns. If a method raises, the application logs the exception and hides it from the client.
    """

    async def get(self, key: str) -> bytes | None:
        """Read a value.

        Args:
            key: The key.

        Returns:
            The value, or None if there is none.
        """

    async def put(self, key: str, value: bytes) -> None:
        """Write a value, which every worker must be able to read once this returns.

        Args:
            key: The key. An existing value is replaced.
            value: The value.
        """

    async def delete(self, key: str) -> None:
        """Remove a value, if there is one.

        Args:
            key: The key.
        """


class MemoryStorage:
    """A `Storage` in the memory of one process, which evicts the least recently used values.

    Args:
        max_bytes: The limit on all keys and values together, for all credentials. A larger value is not kept.

    Raises:
        UsageError: `max_bytes` is not a non-negative integer.
    """

    def __init__(self, max_bytes: int = 256 * 1024 * 1024) -> None:
        if type(max_bytes) is not int or max_bytes < 0:
            reject_argument("max_bytes", max_bytes, "a non-negative integer")
        self._max_bytes = max_bytes
        self._byte_count = 0
        self._values: OrderedDict[str, bytes] = OrderedDict()

    async def get(self, key: str) -> bytes | None:
        """Read a value, and mark it as recently used.

        Args:
            key: The key.

        Returns:
            The value, or None if there is none.
        """
        if key in self._values:
            self._values.move_to_end(key)
        return self._values.get(key)

    async def put(self, key: str, value: bytes) -> None:
        """Write a value, and evict others until the total is within `max_bytes`.

        Args:
            key: The key.
            value: The value.
        """
        self._remove_entry(key)
        entry_bytes = _estimate_entry_bytes(key, value)
        if entry_bytes > self._max_bytes:
            return
        while self._byte_count + entry_bytes > self._max_bytes:
            self._remove_entry(next(iter(self._values)))
        # The JSON encoder over-allocates by up to 50%, and a copy has the size that is counted.
        self._values[key] = bytes(memoryview(value))
        self._byte_count += entry_bytes

    async def delete(self, key: str) -> None:
        """Remove a value, if there is one.

        Args:
            key: The key.
        """
        self._remove_entry(key)

    def _remove_entry(self, key: str) -> None:
        if key in self._values:
            self._byte_count -= _estimate_entry_bytes(key, self._values.pop(key))


def _estimate_entry_bytes(key: str, value: bytes) -> int:
    return _ENTRY_BYTES + len(key) + len(value)
