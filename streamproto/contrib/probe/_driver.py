"""Performs the actions of one scenario on a transport, within a time limit and a size limit."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from http import HTTPStatus

from ..._build_info import __version__
from ...errors import LimitExceeded
from ...sse import Block, Decoder
from ...testing._scenarios.actions import (
    Action,
    CloseSocket,
    HttpReply,
    HttpRequest,
    OpenSocket,
    ReceiveMessage,
    SendMessage,
    Sleep,
    SocketReply,
    Steps,
)
from ...testing._scenarios.replies import parse_object
from ._credential import Credential
from ._traffic import HttpTraffic, SocketTraffic, Traffic
from ._transport import MAX_REPLY_BYTES, HandshakeRejected, Socket, Transport

DEFAULT_TIMEOUT_SECONDS = 120
_MAX_RATE_LIMIT_RETRIES = 3
_DEFAULT_RETRY_SECONDS = 2


class Driver:
    """Runs one generator of actions.

    `timeout` limits each HTTP request with its whole body. On a WebSocket it starts at each sent message,
    so a server that sends only keepalives times out too.

    Attributes:
        traffic: The requests and WebSockets so far, unredacted.
    """

    def __init__(self, transport: Transport, credential: Credential, timeout: float) -> None:
        self.traffic: list[Traffic] = []
        self._transport = transport
        self._credential = credential
        self._timeout = timeout
        self._headers = {"user-agent": f"streamproto/{__version__}", **credential.headers}
        self._socket: Socket | None = None
        self._socket_traffic = SocketTraffic()
        self._socket_deadline = 0.0
        self._socket_stack = contextlib.AsyncExitStack()

    async def run_steps[T](self, steps: Steps[T]) -> T:
        """Perform each action that `steps` yields, and return its return value."""
        async with self._socket_stack:
            with contextlib.closing(steps):
                try:
                    action = next(steps)
                    while True:
                        try:
                            reply = await self._perform_action(action)
                        except (TimeoutError, ConnectionError) as error:
                            action = steps.throw(error)
                        else:
                            action = steps.send(reply)
                except StopIteration as stop:
                    result: T = stop.value
                    return result

    async def _perform_action(self, action: Action) -> HttpReply | SocketReply | str | None:
        match action:
            case HttpRequest():
                return await self.send_request(action)
            case OpenSocket():
                return await self._open_socket()
            case ReceiveMessage(timeout):
                return await self._receive_message(timeout)
            case SendMessage(text):
                await self._send_message(text)
            case CloseSocket():
                await self._close_socket()
            case Sleep(seconds):
                await asyncio.sleep(seconds)
        return None

    @contextlib.asynccontextmanager
    async def _limit_action(self, traffic: Traffic, deadline: float, seconds: float) -> AsyncIterator[None]:
        """Time out at `deadline`, which is `seconds` after the request, and record any failure."""
        try:
            async with asyncio.timeout_at(deadline):
                yield
        except TimeoutError:
            traffic.error = f"no complete reply within the timeout of {seconds:g} s"
            traffic.has_timed_out = True
            raise TimeoutError(traffic.error) from None
        except ConnectionError as error:
            traffic.error = self._credential.redact_message(str(error))
            raise ConnectionError(traffic.error) from None

    async def send_request(self, request: HttpRequest) -> HttpReply:
        """Return the reply to `request`. A rate limit is no fault of the server, so status 429 is retried.

        Raises:
            TimeoutError: The reply did not end within the timeout.
            ConnectionError: The connection failed, or the body exceeds `MAX_REPLY_BYTES`.
        """
        reply = await self._send_request_once(request)
        for _ in range(_MAX_RATE_LIMIT_RETRIES):
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                break
            retry_after = reply.headers.get("retry-after", "")
            seconds = float(retry_after) if retry_after.isdecimal() else _DEFAULT_RETRY_SECONDS
            if seconds > self._timeout:
                break
            await asyncio.sleep(seconds)
            reply = await self._send_request_once(request)
        return reply

    async def _send_request_once(self, request: HttpRequest) -> HttpReply:
        traffic = HttpTraffic(request.method, request.path, request.body)
        self.traffic.append(traffic)
        headers = self._headers | {name.lower(): value for name, value in request.headers.items()}
        decoder = Decoder()
        async with (
            self._limit_action(traffic, _compute_deadline(self._timeout), self._timeout),
            self._transport.open_request(request.method, request.path, headers, request.body) as reply,
        ):
            traffic.status, traffic.headers = reply.status, reply.headers
            async for chunk in reply.chunks:
                if len(traffic.body) + len(chunk) > MAX_REPLY_BYTES:
                    raise ConnectionError(f"the body exceeds the limit of {MAX_REPLY_BYTES} bytes")
                traffic.body += chunk
                if request.stop_after is not None and _has_event(decoder, chunk, request.stop_after):
                    traffic.is_stopped_early = True
                    break
        return self._credential.redact_reply(HttpReply(reply.status, reply.headers, bytes(traffic.body)))

    async def _open_socket(self) -> SocketReply:
        await self._close_socket()
        traffic = self._socket_traffic = SocketTraffic()
        self.traffic.append(traffic)
        self._socket_deadline = _compute_deadline(self._timeout)
        try:
            async with self._limit_action(traffic, self._socket_deadline, self._timeout):
                context = self._transport.open_socket("responses", self._headers)
                self._socket = await self._socket_stack.enter_async_context(context)
            traffic.status = HTTPStatus.SWITCHING_PROTOCOLS.value
        except HandshakeRejected as rejection:
            traffic.status = rejection.status
        return SocketReply(traffic.status)

    async def _send_message(self, text: str) -> None:
        self._socket_deadline = _compute_deadline(self._timeout)
        async with self._limit_action(self._socket_traffic, self._socket_deadline, self._timeout):
            await self._get_socket().send_message(text)
        self._socket_traffic.messages.append(text)

    async def _receive_message(self, timeout: float | None) -> str | None:
        traffic = self._socket_traffic
        deadline = self._socket_deadline if timeout is None else _compute_deadline(timeout)
        async with self._limit_action(traffic, deadline, self._timeout if timeout is None else timeout):
            await asyncio.sleep(0)  # a buffered message is returned without a suspension, and so a timeout
            message = await self._get_socket().receive_message()
            if message is None:
                traffic.is_closed_by_server = True
                return None
            if isinstance(message, bytes):
                raise ConnectionError("the server sent a binary WebSocket message, expected text")
            traffic.received_byte_count += len(message.encode(errors="replace"))
            if traffic.received_byte_count > MAX_REPLY_BYTES:
                raise ConnectionError(f"the WebSocket's messages exceed the limit of {MAX_REPLY_BYTES} bytes")
        traffic.messages.append(message)
        return self._credential.redact_message(message)

    async def _close_socket(self) -> None:
        self._socket = None
        await self._socket_stack.aclose()

    def _get_socket(self) -> Socket:
        if self._socket is None:
            raise ConnectionError("no WebSocket is open")
        return self._socket


def _compute_deadline(seconds: float) -> float:
    return asyncio.get_running_loop().time() + seconds


def _has_event(decoder: Decoder, chunk: bytes, event_type: str) -> bool:
    """Return whether `chunk` completes an event of `event_type`."""
    try:
        return any(_get_event_type(block) == event_type for block in decoder.feed(chunk))
    except LimitExceeded as error:
        raise ConnectionError(f"the reply cannot be read: {error}") from None


def _get_event_type(block: Block) -> object:
    return (parse_object(block.data) or {}).get("type", block.event)
