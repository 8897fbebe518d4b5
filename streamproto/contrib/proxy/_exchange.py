"""One HTTP request from a client, and the reply to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine

from starlette.requests import Request
from starlette.types import Send

from ...server import RequestRefused
from ._headers import HeaderList, encode_headers, omit_headers, set_content_type

_KEEPALIVE_SECONDS = 5
_KEEPALIVE_COMMENT = b": keepalive\n\n"


async def read_request_body(request: Request, max_bytes: int, timeout_seconds: float) -> bytes:
    """Return the body of `request`.

    Raises:
        RequestRefused: The body exceeds `max_bytes` (413), or takes longer than `timeout_seconds` (408).
        ClientDisconnect: The client has disconnected.
    """
    body = bytearray()
    size = int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(timeout_seconds), contextlib.aclosing(request.stream()) as chunks:
            while size <= max_bytes:
                chunk = await anext(chunks, None)
                if chunk is None:
                    return bytes(body)
                body += chunk
                size = len(body)
    except TimeoutError:
        message = f"The request body did not arrive within {timeout_seconds:g} s."
        raise RequestRefused("timeout", message, status=408) from None
    message = f"The request body exceeds --max-request-bytes ({max_bytes})."
    raise RequestRefused("limit_exceeded", message, status=413)


async def run_until_disconnect(request: Request, handler: Coroutine[None, None, None]) -> None:
    """Run `handler`, and cancel it if the client disconnects. The request's body must have been read."""

    async def expire_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(expire_on_disconnect())
            try:
                await handler
            finally:
                watcher.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise


class Reply:
    """Sends the status with the first bytes, so that it can change until then.

    `ProxyApp` ends the reply after the route has returned. ASGI reports a finished reply as a disconnect,
    which would cancel the route while it releases its upstream connection.

    Attributes:
        is_aborted: The body is truncated, so the connection must be closed without ending it.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._status = 200
        self._headers: HeaderList = []
        self._body = b""
        self._is_idle = True
        self.has_started = False
        self.is_aborted = False

    def set_head(self, status: int, headers: HeaderList) -> None:
        self._status = status
        self._headers = headers

    def set_stream_head(self, status: int, headers: HeaderList) -> None:
        headers = omit_headers(set_content_type(headers, "text/event-stream"), "x-accel-buffering")
        self.set_head(status, [*headers, ("x-accel-buffering", "no")])  # otherwise nginx buffers the stream

    def set_response(self, status: int, headers: HeaderList, body: bytes) -> None:
        """Set a complete response, which `end` sends."""
        self.set_head(status, [*headers, ("content-length", str(len(body)))] if body else headers)
        self._body = body

    async def start(self) -> None:
        if not self.has_started:
            self.has_started = True
            headers = encode_headers(self._headers)
            await self._send({"type": "http.response.start", "status": self._status, "headers": headers})

    async def write(self, data: bytes) -> None:
        """Send `data`. This waits while the client is slow, which stops the reading of the upstream."""
        if not self.has_started:
            await self.start()
        self._is_idle = False
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self) -> None:
        await self.start()
        if not self.is_aborted:
            await self._send({"type": "http.response.body", "body": self._body})

    @contextlib.asynccontextmanager
    async def send_keepalives(self) -> AsyncIterator[None]:
        """Send an SSE comment after each interval in which nothing else was written."""

        async def write_comments() -> None:
            while True:
                self._is_idle = True
                await asyncio.sleep(_KEEPALIVE_SECONDS)
                if self._is_idle:
                    await self.write(_KEEPALIVE_COMMENT)

        task = asyncio.create_task(write_comments())
        try:
            yield
        finally:
            task.cancel()
