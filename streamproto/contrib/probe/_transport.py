"""The interface between the driver and a server. Each failure is a `ConnectionError`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Final, Protocol

import attrs

MAX_REPLY_BYTES: Final = 16 * 1024 * 1024
"""The limit on one HTTP body, and on all messages of one WebSocket."""


@attrs.frozen
class StreamedReply:
    """An HTTP reply whose body has not been read. Header names are in lower case."""

    status: int
    headers: dict[str, str]
    chunks: AsyncIterator[bytes]


class HandshakeRejected(Exception):
    """The server answered a WebSocket handshake with the HTTP status `status`."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the WebSocket handshake got status {status}")
        self.status = status


class Socket(Protocol):
    async def send_message(self, text: str) -> None: ...

    async def receive_message(self) -> str | bytes | None:
        """Return the next message, or None if the connection is closed. Cancellation loses no message."""


class Transport(Protocol):
    """Leaving the context of a request or a socket disconnects it. `path` is relative to the base URL."""

    def open_request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AbstractAsyncContextManager[StreamedReply]: ...

    def open_socket(self, path: str, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Socket]:
        """Raise `HandshakeRejected` on entry if the server does not accept the connection."""
