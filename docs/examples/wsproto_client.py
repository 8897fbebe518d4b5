"""Print a response from a WebSocket, with a socket and wsproto.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import os
import re
import socket
import ssl
import sys
import time
from collections.abc import Iterator
from urllib.parse import SplitResult, urlsplit

from wsproto import ConnectionType, WSConnection
from wsproto import events as ws

from streamproto import Connection, Limits
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MAX_MESSAGE_BYTES = Limits().max_event_bytes


def open_socket(url: SplitResult) -> socket.socket:
    port = url.port or socket.getservbyname(url.scheme)
    sock = socket.create_connection((url.hostname, port), timeout=TIMEOUT_SECONDS)
    if url.scheme == "https":
        return ssl.create_default_context().wrap_socket(sock, server_hostname=url.hostname)
    return sock


def iter_messages(sock: socket.socket, url: SplitResult, first_message: str) -> Iterator[bytes]:
    """Do the handshake, send `first_message`, and yield the server's messages until it closes."""
    websocket = WSConnection(ConnectionType.CLIENT)
    headers = [(b"Authorization", f"Bearer {API_KEY}".encode())]
    sock.sendall(websocket.send(ws.Request(host=url.netloc, target=url.path, extra_headers=headers)))
    message = bytearray()
    # The deadline applies to each complete message, so that pings do not extend it.
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        sock.settimeout(remaining_seconds)
        data = sock.recv(65536)
        if not data:
            return
        websocket.receive_data(data)
        for event in websocket.events():
            if isinstance(event, ws.RejectConnection):
                raise ConnectionError(f"expected HTTP status 101, got {event.status_code}")
            if isinstance(event, ws.AcceptConnection):
                sock.sendall(websocket.send(ws.TextMessage(first_message)))
            elif isinstance(event, ws.Ping):
                sock.sendall(websocket.send(event.response()))
            elif isinstance(event, ws.CloseConnection):
                sock.sendall(websocket.send(event.response()))
                return
            elif isinstance(event, ws.TextMessage | ws.BytesMessage):
                message += event.data.encode() if isinstance(event, ws.TextMessage) else event.data
                if len(message) > MAX_MESSAGE_BYTES:
                    raise ConnectionError(f"a message exceeds MAX_MESSAGE_BYTES={MAX_MESSAGE_BYTES}")
                if event.message_finished:
                    yield bytes(message)
                    message.clear()
                    deadline = time.monotonic() + TIMEOUT_SECONDS
    raise TimeoutError(f"no WebSocket message within TIMEOUT_SECONDS={TIMEOUT_SECONDS}")


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def print_response() -> None:
    url = urlsplit(f"{BASE_URL}/responses")
    with open_socket(url) as sock, Connection() as connection:  # raises on exit if the response is truncated
        turn = connection.create(model=MODEL, input="Hello")
        for message in iter_messages(sock, url, turn.message):
            for event in connection.feed(message):
                if isinstance(event, OutputTextDelta):
                    print(strip_controls(event.delta), end="", flush=True)
            if connection.idle:
                break
    turn.result.raise_for_outcome()


if __name__ == "__main__":
    try:
        print_response()
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
