"""The SSE body of a background response, which any number of clients read from any event."""

import asyncio

from ._outbox import CAPACITY_BYTES, Outbox

_BLOCK_END = b"\n\n"


class EventLog:
    """SSE blocks in one buffer. The index of a block is the `sequence_number` of its event.

    Args:
        data: The complete body of a response that has ended. Without it, the log grows until `close`.

    Attributes:
        data: The blocks.
    """

    def __init__(self, data: bytes | None = None) -> None:
        self.data: bytes | bytearray = bytearray() if data is None else data
        self._is_closed = data is not None
        self._has_changed = asyncio.Event()

    def append_blocks(self, blocks: bytes) -> None:
        self.data += blocks
        self._has_changed.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_changed.set()

    async def copy_to_outbox(self, outbox: Outbox, first_sequence_number: int) -> None:
        """Add the blocks from `first_sequence_number` to `outbox` as they arrive, until the log is closed."""
        offset = 0
        for _ in range(first_sequence_number):
            if not await self._wait_for_data(offset):
                return
            offset = self.data.index(_BLOCK_END, offset) + len(_BLOCK_END)
        while await self._wait_for_data(offset):
            chunk = bytes(self.data[offset : offset + CAPACITY_BYTES])
            offset += len(chunk)
            outbox.add_messages([chunk])
            await outbox.wait_for_capacity()

    async def _wait_for_data(self, offset: int) -> bool:
        """Wait until there is data at `offset`, and return False if the log is closed without any."""
        while offset >= len(self.data) and not self._is_closed:
            self._has_changed.clear()
            await self._has_changed.wait()
        return offset < len(self.data)
