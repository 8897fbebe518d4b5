"""The transport to an ASGI application in this process.

`httpx2.ASGITransport` returns only after the whole body, so it cannot disconnect in the middle of a stream.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, MutableMapping
from typing import Any
from urllib.parse import quote, unquote

from ._transport import HandshakeRejected, Socket, StreamedReply

type Message = MutableMapping[str, Any]
type Application = Callable[
    [Message, Callable[[], Awaitable[Message]], Callable[[Message], Awaitable[None]]], Awaitable[None]
]

_EXIT_SECONDS = 1  # how long a call may continue after its client has disconnected


class _ApplicationCall:
    """One call of the application, as a task. `send` blocks while a message is unread, like a full socket."""

    def __init__(self, application: Application, scope: Message) -> None:
        self._incoming: asyncio.Queue[Message] = asyncio.Queue()
        self._outgoing: asyncio.Queue[Message] = asyncio.Queue(maxsize=16)
        self._disconnect_message = {"type": f"{scope['type']}.disconnect", "code": 1000}
        self.error: Exception | None = None
        self.task = asyncio.create_task(self._run_application(application, scope))

    async def _run_application(self, application: Application, scope: Message) -> None:
        try:
            await application(scope, self._receive, self._send)
        except Exception as error:
            self.error = error
        finally:
            self._outgoing.shutdown()

    async def _receive(self) -> Message:
        try:
            return await self._incoming.get()
        except asyncio.QueueShutDown:
            return self._disconnect_message

    async def _send(self, message: Message) -> None:
        with contextlib.suppress(asyncio.QueueShutDown):
            await self._outgoing.put(message)

    def write_message(self, message: Message) -> None:
        self._incoming.put_nowait(message)

    async def read_message(self) -> Message:
        """Return the application's next message, or one with an empty `type` if the call has ended."""
        try:
            return await self._outgoing.get()
        except asyncio.QueueShutDown:
            return {"type": ""}

    async def read_expected_message(self, message_type: str) -> Message:
        message = await self.read_message()
        if message["type"] != message_type:
            raise self.build_error(f"expected the ASGI message {message_type}")
        return message

    def build_error(self, description: str) -> ConnectionError:
        return ConnectionError(f"the application raised {self.error!r}" if self.error else description)

    def disconnect(self) -> None:
        self._incoming.shutdown()
        self._outgoing.shutdown(immediate=True)


class _ApplicationSocket:
    def __init__(self, call: _ApplicationCall) -> None:
        self._call = call
        self._is_closed = False

    async def send_message(self, text: str) -> None:
        if self._is_closed:
            raise ConnectionError("the application closed the WebSocket")
        self._call.write_message({"type": "websocket.receive", "text": text})

    async def receive_message(self) -> str | bytes | None:
        if not self._is_closed:
            message = await self._call.read_message()
            if message["type"] == "websocket.send":
                data: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
                return data
            self._is_closed = True
        if self._call.error:
            raise self._call.build_error("")
        return None


class ApplicationTransport:
    """Calls `application` as an ASGI server does, with the paths under `base_path`."""

    def __init__(self, application: Application, base_path: str) -> None:
        self._application = application
        self._base_path = f"/{base_path.strip('/')}".rstrip("/")
        self._state: dict[str, Any] = {}
        self._tasks: list[asyncio.Task[None]] = []

    @contextlib.asynccontextmanager
    async def run_lifespan(self, timeout: float) -> AsyncIterator[None]:
        """Start the application, and shut it down at the end of the block.

        Raises:
            ConnectionError: The application reported that its startup failed.
            TimeoutError: The startup or the shutdown took more than `timeout` seconds.
        """
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}
        call = _ApplicationCall(self._application, scope)
        try:
            # ASGI specifies that an application without lifespan support raises, and is still served.
            call.write_message({"type": "lifespan.startup"})
            message = await asyncio.wait_for(call.read_message(), timeout)
            if message["type"] == "lifespan.startup.failed":
                raise ConnectionError(f"the application's startup failed: {message.get('message', '')}")
            try:
                yield
            finally:
                await _finish_tasks(self._tasks)
                if message["type"] == "lifespan.startup.complete":
                    call.write_message({"type": "lifespan.shutdown"})
                    await asyncio.wait_for(call.read_message(), timeout)
        finally:
            call.disconnect()
            await _finish_tasks([call.task])

    @contextlib.asynccontextmanager
    async def open_request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[StreamedReply]:
        scope: Message = {"type": "http", "scheme": "http", "method": method}
        call = self._start_call(scope, path, {**headers, "content-length": str(len(body))})
        try:
            call.write_message({"type": "http.request", "body": body, "more_body": False})
            start = await call.read_expected_message("http.response.start")
            reply_headers = {
                name.decode("latin-1").lower(): value.decode("latin-1")
                for name, value in start.get("headers", ())
            }
            yield StreamedReply(start["status"], reply_headers, _iterate_body(call))
        finally:
            call.disconnect()

    @contextlib.asynccontextmanager
    async def open_socket(self, path: str, headers: Mapping[str, str]) -> AsyncIterator[Socket]:
        extensions: Message = {"websocket.http.response": {}}
        scope: Message = {"type": "websocket", "scheme": "ws", "subprotocols": [], "extensions": extensions}
        call = self._start_call(scope, path, headers)
        try:
            call.write_message({"type": "websocket.connect"})
            message = await call.read_message()
            if message["type"] != "websocket.accept":
                # As in uvicorn: 403 for a close, and 500 for an exception.
                raise HandshakeRejected(message.get("status", 500 if call.error else 403))
            yield _ApplicationSocket(call)
        finally:
            call.disconnect()

    def _start_call(self, scope: Message, path: str, headers: Mapping[str, str]) -> _ApplicationCall:
        raw_path, _, query = quote(f"{self._base_path}/{path}", safe="/?&=%[]").partition("?")
        all_headers = {"host": "localhost", **headers}
        scope.update(
            asgi={"version": "3.0", "spec_version": "2.3"},
            http_version="1.1",
            path=unquote(raw_path),
            raw_path=raw_path.encode(),
            root_path="",
            query_string=query.encode(),
            headers=[(name.lower().encode(), value.encode()) for name, value in all_headers.items()],
            client=("127.0.0.1", 49152),
            server=("localhost", 80),
            state=dict(self._state),
        )
        call = _ApplicationCall(self._application, scope)
        self._tasks.append(call.task)
        return call


async def _iterate_body(call: _ApplicationCall) -> AsyncIterator[bytes]:
    while True:
        message = await call.read_expected_message("http.response.body")
        yield bytes(message.get("body", b""))
        if not message.get("more_body"):
            return


async def _finish_tasks(tasks: list[asyncio.Task[None]]) -> None:
    """Wait for `tasks`, and cancel those that outlast `_EXIT_SECONDS`."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), _EXIT_SECONDS)
