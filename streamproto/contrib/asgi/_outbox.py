"""The queue of the data that one client has yet to receive."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing

from ._config import logger
from ._timer import IdleTimer

CAPACITY_BYTES = 64 * 1024
"""A producer waits while more than this is queued."""


class Outbox:
    """Separates the producers of messages from the one task that sends them.

    Adding never blocks, so a state change and its events are atomic, and cancelling a producer cannot lose a
    message. A producer applies backpressure by calling `wait_for_capacity` afterwards.

    Attributes:
        byte_count: The size of the messages that are queued or being sent.
    """

    def __init__(self) -> None:
        self.byte_count = 0
        self._entries: deque[list[bytes] | asyncio.Future[None]] = deque()
        self._is_closed = False
        self._has_entries = asyncio.Event()
        self._has_progressed = asyncio.Event()

    def add_messages(self, messages: list[bytes]) -> None:
        if self._is_closed:
            return
        self.byte_count += sum(map(len, messages))
        if self._entries and isinstance(last_entry := self._entries[-1], list):
            last_entry += messages
        else:
            self._entries.append(messages)
        self._has_entries.set()

    def add_barrier(self, barrier: asyncio.Future[None]) -> None:
        """Delay all later messages until `barrier` is done."""
        self._entries.append(barrier)

    def close(self) -> None:
        """Make `send_all` return once the queue is empty, and ignore later messages."""
        self._is_closed = True
        self._has_entries.set()
        self._has_progressed.set()

    async def wait_for_capacity(self, max_bytes: int = CAPACITY_BYTES) -> None:
        while self.byte_count > max_bytes and not self._is_closed:
            self._has_progressed.clear()
            await self._has_progressed.wait()

    async def send_all(
        self, send: Callable[[bytes], Awaitable[None]], timeout_seconds: float, *, joins: bool
    ) -> bool:
        """Pass the messages to `send` until the outbox is closed and empty.

        Args:
            send: Sends one message.
            timeout_seconds: The longest time that one call of `send` may block.
            joins: Whether the messages are a byte stream, which may be joined and split at any offset.

        Returns:
            False if the client has stalled or disconnected.
        """
        try:
            async with asyncio.timeout(None) as timeout:
                with closing(IdleTimer(timeout_seconds, lambda: timeout.reschedule(0))) as stall_timer:
                    await self._send_entries(send, stall_timer, joins)
        except TimeoutError:
            logger.info("Dropped a client that read nothing for client_timeout_seconds=%s.", timeout_seconds)
            return False
        except OSError:  # ASGI servers raise a subclass after a disconnect
            return False
        finally:
            self.close()
        return True

    async def _send_entries(
        self, send: Callable[[bytes], Awaitable[None]], stall_timer: IdleTimer, joins: bool
    ) -> None:
        while self._entries or not self._is_closed:
            if not self._entries:
                self._has_entries.clear()
                await self._has_entries.wait()
                continue
            entry = self._entries.popleft()
            if not isinstance(entry, list):
                await asyncio.wait([entry])  # unlike `await entry`, a cancellation does not propagate to it
                continue
            for message in _rechunk_messages(entry) if joins else entry:
                stall_timer.restart()
                await send(message)
                self.byte_count -= len(message)
                self._has_progressed.set()
            stall_timer.pause()


def _rechunk_messages(messages: list[bytes]) -> list[bytes]:
    """Join small messages to save system calls, and split large ones so that a slow client shows progress."""
    data = b"".join(messages)
    if len(data) <= CAPACITY_BYTES:
        return [data]
    return [data[start : start + CAPACITY_BYTES] for start in range(0, len(data), CAPACITY_BYTES)]
