"""One WebSocket, which a `ServerConnection` serves."""

import asyncio
from contextlib import suppress

import attrs
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Send

from ..._codec.client_frames import encode
from ..._codec.encoder import build_event
from ..._json.codec import dump_json
from ...chat import UpstreamError
from ...errors import LimitExceeded
from ...events import Event
from ...server import RequestRefused, ServerConnection
from ...server._deferred import DeferredConnectionStore, LoadCallback, StoredResponse
from ...server._replies import build_error_event
from ...server._requests import LoadedRequest
from ._account import Account
from ._callbacks import RequestContext
from ._config import logger
from ._generation import Generation
from ._http import encode_headers, run_until_first_returns
from ._outbox import CAPACITY_BYTES, Outbox

# Generators wait at `CAPACITY_BYTES`. Frames are read far beyond that, so that a slow client can still
# interrupt, but not without limit, because each frame gets a reply.
_MAX_BACKLOG_BYTES = 16 * 1024 * 1024
_POLICY_VIOLATION = 1008
_INTERNAL_ERROR = 1011
_CLOSE_TIMEOUT_SECONDS = 1


class WebSocketSession:
    """Reads the frames of one connection, and is the sink of all its generations."""

    def __init__(self, connection: HTTPConnection, receive: Receive, send: Send, account: Account) -> None:
        config = account.worker.config
        self._connection = connection
        self._receive = receive
        self._send = send
        self._account = account
        self._config = config
        self._outbox = Outbox()
        max_frame_bytes = min(config.limits.max_event_bytes, config.max_request_bytes)
        self._server = ServerConnection(
            limits=attrs.evolve(config.limits, max_event_bytes=max_frame_bytes),
            store=DeferredConnectionStore(self._save_response, self._start_load),
            writer_options=config.build_writer_options,
        )
        self._generations: set[Generation] = set()
        self._loads: set[asyncio.Task[None]] = set()
        self._saves: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self._close_code: int | None = _POLICY_VIOLATION  # None once the client has disconnected

    async def serve_connection(self) -> None:
        await self._send({"type": "websocket.accept"})
        send_all = self._outbox.send_all(self._send_text, self._config.client_timeout_seconds, joins=False)
        try:
            await run_until_first_returns(
                asyncio.create_task(self._read_frames()), asyncio.create_task(send_all)
            )
        finally:
            await self._close_session()

    async def _send_text(self, data: bytes) -> None:
        await self._send_message({"type": "websocket.send", "text": data.decode()})

    async def _send_message(self, message: Message) -> None:
        try:
            await self._send(message)
        except RuntimeError as error:  # uvicorn raises this once it has closed the socket itself
            raise ConnectionError(error) from error

    async def _close_session(self) -> None:
        self._is_closed = True
        self._outbox.close()
        for load in self._loads:
            load.cancel()
        for generation in list(self._generations):
            generation.cancel_response()
        if self._close_code is not None:
            with suppress(OSError):  # a timeout or a disconnect
                async with asyncio.timeout(_CLOSE_TIMEOUT_SECONDS):
                    await self._send_message({"type": "websocket.close", "code": self._close_code})
        if tasks := [*self._loads, *self._saves, *(generation.task for generation in self._generations)]:
            await asyncio.wait(tasks)

    # Frames

    async def _read_frames(self) -> None:
        while (message := await self._receive())["type"] == "websocket.receive":
            self._flush_generations()
            try:
                replies = self._server.receive(message.get("text") or message.get("bytes") or b"")
            except LimitExceeded:
                return
            for generation in self._generations:
                # The replies were written with their target's writer, so they would be sent twice.
                if generation.has_begun:
                    generation.discard_unsent_events()
                if generation.has_ended and generation.job.is_interrupted:
                    generation.stop_generator()
            self._queue_events(replies)
            self._advance_lanes()
            await self._outbox.wait_for_capacity(_MAX_BACKLOG_BYTES)
            await asyncio.sleep(0)  # `receive` does not suspend while frames are buffered
        self._close_code = None

    def _flush_generations(self) -> None:
        """Queue the events that are written but not yet yielded, since they precede any new reply."""
        for generation in list(self._generations):
            if generation.has_begun or generation.has_ended:
                generation.flush_events()

    def _advance_lanes(self) -> None:
        if self._is_closed:
            return
        self._flush_generations()
        try:
            events, jobs = self._server.advance()
        except Exception:
            logger.exception("writer_options raised an exception, or returned an invalid option.")
            self._close_code = _INTERNAL_ERROR
            self._is_closed = True
            self._outbox.close()
            return
        self._queue_events(events)
        for job in jobs:
            job = attrs.evolve(job, context=RequestContext(self._connection))
            self._add_generation(Generation(job, self, self._config))

    def _add_generation(self, generation: Generation) -> None:
        self._account.add_generation(generation)
        self._generations.add(generation)
        generation.task.add_done_callback(lambda _: self._generations.discard(generation))

    def _queue_events(self, events: list[Event]) -> None:
        if events:
            self._outbox.add_messages([encode(event).encode() for event in events])

    # The store

    def _save_response(self, response: StoredResponse) -> None:
        save = self._account.start_save(response)
        self._outbox.add_barrier(save)
        self._saves.add(save)
        save.add_done_callback(self._saves.discard)

    def _start_load(self, loaded: LoadedRequest, finish_load: LoadCallback) -> None:
        async def load_request() -> None:
            # A queued create may refer to the items of the response that preceded it.
            if self._saves:
                await asyncio.wait(self._saves)
            try:
                finish_load(await self._account.load_request(loaded))
            except RequestRefused as rejection:
                finish_load(rejection)
            self._advance_lanes()

        load = asyncio.create_task(load_request())
        self._loads.add(load)
        load.add_done_callback(self._loads.discard)

    # The sink

    def write_events(self, generation: Generation, events: list[Event]) -> None:
        self._queue_events(events)
        if generation.has_ended:
            self._advance_lanes()

    def write_rejection(self, rejection: RequestRefused, stream_id: str | None) -> None:
        event = build_error_event(stream_id, rejection)
        if isinstance(rejection, UpstreamError):  # its error has the retry headers
            event = build_event(event.to_dict() | {"error": rejection.error})
        self._queue_events([event])
        self._advance_lanes()

    def has_capacity(self) -> bool:
        return self._outbox.byte_count <= CAPACITY_BYTES

    async def wait_for_capacity(self) -> None:
        await self._outbox.wait_for_capacity()


async def reject_handshake(connection: HTTPConnection, send: Send, rejection: RequestRefused) -> None:
    """Answer with the status and JSON of `rejection`. Without that ASGI extension, the status is 403."""
    if "websocket.http.response" not in (connection.scope.get("extensions") or {}):
        await send({"type": "websocket.close"})
        return
    headers = encode_headers({"content-type": "application/json"})
    await send({"type": "websocket.http.response.start", "status": rejection.status, "headers": headers})
    await send({"type": "websocket.http.response.body", "body": dump_json(rejection.to_dict())})
