"""One HTTP request and its response, as raw ASGI messages."""

import asyncio
import re
from collections.abc import Awaitable, Coroutine, Mapping

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import Receive, Scope, Send

from ..._json.codec import dump_json
from ...chat import UpstreamError
from ...server import RequestRefused
from ...server._errors import build_limit_rejection
from ._config import Config, logger
from ._outbox import Outbox

_JSON_HEADERS = {"content-type": "application/json"}
# `x-accel-buffering` disables nginx's response buffer.
_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}
_FRAMING_HEADERS = {"connection", "content-encoding", "content-length", "content-type", "transfer-encoding"}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
# Open Responses 2026-04-24 requires this block, and later versions and OpenAI's clients allow it.
_DONE_BLOCK = b"data: [DONE]\n\n"


class HttpExchange:
    """Reads the request, and sends what the `write_` methods queue. The first of them sets the status.

    Attributes:
        connection: The request without its body.
        outbox: The queue of the response body.
        extra_headers: The headers that the user's callback adds.
        has_status: Whether a `write_` method has been called.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send, config: Config) -> None:
        self.connection = HTTPConnection(scope)
        self.outbox = Outbox()
        self.extra_headers: dict[str, str] = {}
        self.has_status = False
        self._receive = receive
        self._send = send
        self._config = config
        self._start_message: dict[str, object] | None = None

    async def read_body(self) -> bytes:
        """Return the request body.

        Raises:
            RequestRefused: The body is too large or compressed, or the client has stalled.
            ClientDisconnect: The client has disconnected.
        """
        headers = self.connection.headers
        if headers.get("content-encoding", "identity").lower() != "identity":
            message = "The request body must not have a Content-Encoding."
            raise RequestRefused("unsupported_content_encoding", message, status=415)
        declared_length = headers.get("content-length", "")
        if re.fullmatch(r"[0-9]{1,20}", declared_length):
            self._check_body_size(int(declared_length))
        body = bytearray()
        timeout_seconds = self._config.client_timeout_seconds
        while True:
            try:
                async with asyncio.timeout(timeout_seconds):
                    asgi_message = await self._receive()
            except TimeoutError:
                message = f"The request body stalled for client_timeout_seconds={timeout_seconds}."
                raise RequestRefused("request_timeout", message, status=408) from None
            if asgi_message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += asgi_message.get("body", b"")
            self._check_body_size(len(body))
            if not asgi_message.get("more_body"):
                return bytes(body)

    def _check_body_size(self, byte_count: int) -> None:
        max_request_bytes = self._config.max_request_bytes
        if byte_count > max_request_bytes:
            raise build_limit_rejection(f"its body is larger than max_request_bytes={max_request_bytes}")

    # Queueing the response

    def write_json(self, body: bytes, status: int = 200) -> None:
        self._set_status(status, _JSON_HEADERS | {"content-length": str(len(body))})
        self.outbox.add_messages([body])
        self.outbox.close()

    def write_rejection(self, rejection: RequestRefused) -> None:
        if isinstance(rejection, UpstreamError):
            self.extra_headers |= rejection.headers
        self.write_json(dump_json(rejection.to_dict()), rejection.status)

    def write_stream_start(self) -> None:
        self._set_status(200, _STREAM_HEADERS)
        self.outbox.add_messages([b""])

    def write_stream_end(self) -> None:
        self.outbox.add_messages([_DONE_BLOCK])
        self.outbox.close()

    def _set_status(self, status: int, headers: Mapping[str, str]) -> None:
        self.has_status = True
        raw_headers = encode_headers({**_select_valid_headers(self.extra_headers), **headers})
        self._start_message = {"type": "http.response.start", "status": status, "headers": raw_headers}

    # Sending it

    async def send_response(self) -> None:
        """Send the response as it is queued, until it is complete or the client has stalled."""
        if await self.outbox.send_all(self._send_chunk, self._config.client_timeout_seconds, joins=True):
            try:
                async with asyncio.timeout(self._config.client_timeout_seconds):
                    await self._send({"type": "http.response.body", "body": b""})
            except OSError:  # a timeout or a disconnect
                return

    def _send_chunk(self, data: bytes) -> Awaitable[None]:
        if self._start_message is not None:
            return self._send_first_chunk(self._start_message, data)
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def _send_first_chunk(self, start_message: dict[str, object], data: bytes) -> None:
        self._start_message = None
        await self._send(start_message)
        await self._send_chunk(data)

    async def run_until_disconnect[T](self, coroutine: Coroutine[None, None, T]) -> T:
        """Return the result of `coroutine`. If the client disconnects first, raise `ClientDisconnect`."""
        task = asyncio.create_task(coroutine)
        await run_until_first_returns(task, asyncio.create_task(self._wait_for_disconnect()))
        if task.cancelled():
            raise ClientDisconnect
        return task.result()

    async def _wait_for_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


async def run_until_first_returns(*tasks: asyncio.Task[object]) -> None:
    """Wait until one of `tasks` is done, cancel the others, and raise any exception of theirs."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.wait(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()


def encode_headers(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _select_valid_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that can neither forge another header nor change how the body is read."""
    valid_headers = {}
    for name, value in headers.items():
        name, value = str(name).lower(), str(value).strip()
        if _HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value) and name not in _FRAMING_HEADERS:
            valid_headers[name] = value
        else:
            logger.warning("Omitted the invalid or reserved header %r of response_headers.", name)
    return valid_headers
