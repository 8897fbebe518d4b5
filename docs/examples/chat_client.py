"""A terminal chat over a WebSocket, in which the user can type while the model answers.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import asyncio
import os
import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from websockets import ConnectionClosed, InvalidMessage
from websockets.asyncio.client import ClientConnection, connect

from streamproto import Connection, Conversation, Event, Limits, ResponseError
from streamproto.events import OutputTextDelta, RefusalDelta, TerminalEvent

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class UserLine:
    text: str


@dataclass
class ServerMessage:
    data: str | bytes


class Signal(Enum):
    STDIN_CLOSED = auto()
    SOCKET_CLOSED = auto()
    TIMEOUT = auto()


type Input = UserLine | ServerMessage | Signal


class Chat:
    """Handles the user's lines and the server's messages from one queue, in order of arrival."""

    def __init__(self) -> None:
        self.conversation = Conversation(model=MODEL)
        self.inputs: asyncio.Queue[Input] = asyncio.Queue()
        self.is_stdin_open = True
        self.websocket: ClientConnection | None = None
        self.connection = Connection()
        self.reader_task: asyncio.Task[None] | None = None  # the event loop keeps only a weak reference

    async def run_until_idle(self) -> None:
        threading.Thread(target=self.read_stdin, args=(asyncio.get_running_loop(),), daemon=True).start()
        try:
            while self.is_stdin_open or not self.conversation.idle:
                await self.handle_input(await self.wait_for_input())
                if not self.conversation.idle:
                    await self.send_messages()
        finally:
            await self.close_websocket()

    def read_stdin(self, loop: asyncio.AbstractEventLoop) -> None:
        # Unbuffered, because Python cannot exit while a thread holds the lock of sys.stdin's buffer.
        # RuntimeError means that the loop has closed.
        with open(0, "rb", buffering=0, closefd=False) as stdin, suppress(RuntimeError):
            for line in stdin:
                user_line = UserLine(line.decode(errors="replace").strip())
                loop.call_soon_threadsafe(self.inputs.put_nowait, user_line)
            loop.call_soon_threadsafe(self.inputs.put_nowait, Signal.STDIN_CLOSED)

    async def read_websocket(self, websocket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            async for message in websocket:
                self.inputs.put_nowait(ServerMessage(message))
        self.inputs.put_nowait(Signal.SOCKET_CLOSED)

    async def wait_for_input(self) -> Input:
        is_awaiting_server = self.websocket is not None and not self.conversation.idle
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS if is_awaiting_server else None):
                return await self.inputs.get()
        except TimeoutError:
            return Signal.TIMEOUT

    async def handle_input(self, next_input: Input) -> None:
        match next_input:
            case UserLine(text):
                if text:
                    self.conversation.say(text)
                elif self.conversation.idle:
                    self.conversation.retry()
            case ServerMessage(data):
                for event in self.connection.feed(data):
                    print_event(event)
                if self.connection.error:
                    await self.close_websocket()
            case Signal.TIMEOUT:
                await self.close_websocket()
            case Signal.SOCKET_CLOSED:
                self.websocket = None
            case Signal.STDIN_CLOSED:
                self.is_stdin_open = False

    async def send_messages(self) -> None:
        """Send the conversation's pending messages, after connecting if necessary."""
        try:
            websocket = self.websocket or await self.open_websocket()
        except (OSError, InvalidMessage) as error:
            if not self.is_stdin_open:
                raise
            print(f"[{format_error(error)}] Press Enter to try again.", file=sys.stderr)
            return
        try:
            with suppress(ConnectionClosed):  # read_websocket() reports it
                for message in self.conversation.to_send(self.connection):
                    await websocket.send(message)
        except ResponseError as error:
            print(f"[{format_error(error)}] Press Enter to try again.", file=sys.stderr)

    async def open_websocket(self) -> ClientConnection:
        """Connect, and raise `InvalidStatus` unless the server accepts the handshake."""
        self.websocket = await connect(
            BASE_URL.replace("http", "ws", 1) + "/responses",
            additional_headers={"Authorization": f"Bearer {API_KEY}"},
            max_size=Limits().max_event_bytes,
            close_timeout=1,
        )
        self.connection = Connection()
        self.reader_task = asyncio.create_task(self.read_websocket(self.websocket))
        return self.websocket

    async def close_websocket(self) -> None:
        """Close the socket, after which `read_websocket` queues `SOCKET_CLOSED`."""
        if self.websocket is not None:
            await self.websocket.close()


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def format_error(error: Exception) -> str:
    """Return a printable message. An error can quote the server, which can quote the key."""
    return strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***")


def print_event(event: Event) -> None:
    if isinstance(event, OutputTextDelta | RefusalDelta):
        print(strip_controls(event.delta), end="", flush=True)
    elif isinstance(event, TerminalEvent):
        print(flush=True)


if __name__ == "__main__":
    chat = Chat()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(chat.run_until_idle())
    except Exception as error:
        sys.exit(format_error(error))
    sys.exit(1 if chat.conversation.error else 0)
