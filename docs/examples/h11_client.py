"""Print a streamed response, with a socket and h11.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import json
import os
import re
import socket
import ssl
import sys
from collections.abc import Generator
from contextlib import closing
from typing import Any
from urllib.parse import SplitResult, urlsplit

import h11

from streamproto import ResponseStream
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_socket(url: SplitResult) -> socket.socket:
    port = url.port or socket.getservbyname(url.scheme)
    sock = socket.create_connection((url.hostname, port), timeout=TIMEOUT_SECONDS)
    if url.scheme == "https":
        return ssl.create_default_context().wrap_socket(sock, server_hostname=url.hostname)
    return sock


def iter_body_chunks(request: dict[str, Any]) -> Generator[bytes]:
    url = urlsplit(f"{BASE_URL}/responses")
    body = json.dumps(request).encode()
    headers = [
        ("Host", url.netloc),
        ("Authorization", f"Bearer {API_KEY}"),
        ("Content-Type", "application/json"),
        ("Content-Length", str(len(body))),
        ("Accept-Encoding", "identity"),  # h11 does not decompress
    ]
    http = h11.Connection(h11.CLIENT)
    with open_socket(url) as sock:
        sock.sendall(http.send(h11.Request(method="POST", target=url.path, headers=headers)))
        sock.sendall(http.send(h11.Data(body)) + http.send(h11.EndOfMessage()))
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(sock.recv(65536))
            elif isinstance(event, h11.Response) and event.status_code != 200:
                raise ConnectionError(f"expected HTTP status 200, got {event.status_code}")
            elif isinstance(event, h11.Data):
                yield bytes(event.data)


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def print_response() -> None:
    stream = ResponseStream()
    request = {"model": MODEL, "input": "Hello", "stream": True}
    with closing(iter_body_chunks(request)) as chunks:
        for event in stream.read(chunks):
            if isinstance(event, OutputTextDelta):
                print(strip_controls(event.delta), end="", flush=True)
    stream.result.raise_for_outcome()


if __name__ == "__main__":
    try:
        print_response()
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
