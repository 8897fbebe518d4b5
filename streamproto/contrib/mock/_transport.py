"""Sends what a `ResponsesApp` never would: a replacement body, or a dropped connection."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..._codec.client_frames import encode
from ..._codec.encoder import encode_block
from ...events import Event
from ...testing._mock.bodies import BodyStep
from ...testing._mock.model import Disconnect, Pause

SCOPE_KEY = "streamproto.mock.transport"

_INTERNAL_ERROR = 1011


class Transport:
    """Wraps the `send` of one HTTP request or WebSocket. The generator finds it in the scope.

    An ASGI server closes the connection when the application returns before the end of the body.

    Attributes:
        replacement_body: What is sent in place of the application's body.
        first_dropped_event: The connection is dropped in place of this event.
        drops_json_body: The connection is dropped after half of the body.
    """

    def __init__(self, receive: Receive, send: Send) -> None:
        self.replacement_body: list[BodyStep] | None = None
        self.first_dropped_event: Event | None = None
        self.drops_json_body = False
        self._receive = receive
        self._send = send
        self._is_dropped = False

    async def run_application(self, application: ASGIApp, scope: Scope) -> None:
        await application({**scope, SCOPE_KEY: self}, self._receive, self._filter_message)
        # The application has stored the response by now, so the client can continue it at once.
        if self.replacement_body is not None:
            with suppress(OSError):  # a disconnect
                await self._send_steps(self.replacement_body)

    async def _filter_message(self, message: Message) -> None:
        if self._is_dropped:
            raise ConnectionError("the mock has dropped the connection")
        event = self.first_dropped_event
        match message:
            case {"type": "http.response.body"} if self.replacement_body is not None:
                return
            case {"type": "http.response.body", "body": body} if self.drops_json_body:
                await self._drop_after(_build_chunk(body[: len(body) // 2]))
            case {"type": "http.response.body", "body": body} if event and encode_block(event) in body:
                await self._drop_after(_build_chunk(body.partition(encode_block(event))[0]))
            case {"type": "websocket.send", "text": text} if event and text == encode(event):
                await self._drop_after({"type": "websocket.close", "code": _INTERNAL_ERROR})
            case _:
                await self._send(message)

    async def _drop_after(self, message: Message) -> None:
        self._is_dropped = True
        await self._send(message)
        raise ConnectionError("the mock has dropped the connection")

    async def _send_steps(self, steps: list[BodyStep]) -> None:
        for step in steps:
            match step:
                case bytes():
                    await self._send(_build_chunk(step))
                case Pause():
                    with suppress(TimeoutError):
                        async with asyncio.timeout(step.seconds):
                            await self._receive()  # The request has been read, so this is a disconnect.
                            return
                case Disconnect():
                    return
        await self._send({"type": "http.response.body", "body": b""})


def _build_chunk(data: bytes) -> Message:
    return {"type": "http.response.body", "body": data, "more_body": True}
