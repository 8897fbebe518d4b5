"""Steer a running response, with websockets.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import os
import re
import sys

from websockets.sync.client import ClientConnection, connect

from streamproto import Connection, Limits, Steer
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_websocket() -> ClientConnection:
    """Connect, and raise `InvalidStatus` unless the server accepts the handshake."""
    url = BASE_URL.replace("http", "ws", 1) + "/responses"
    headers = {"Authorization": f"Bearer {API_KEY}"}
    return connect(url, additional_headers=headers, max_size=Limits().max_event_bytes)


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def steer_response() -> None:
    steer: Steer | None = None
    with open_websocket() as websocket, Connection() as connection:
        turn = connection.create(model=MODEL, input="Plan my day.")
        websocket.send(turn.message)
        while not connection.idle:
            for event in connection.feed(websocket.recv(timeout=TIMEOUT_SECONDS)):
                if isinstance(event, OutputTextDelta):
                    print(strip_controls(event.delta), end="", flush=True)
                    if steer is None:
                        steer = connection.steer("Keep it indoors.", turn)
                        websocket.send(steer.message)
    (turn.successor or turn).result.raise_for_outcome()
    if steer is not None:
        print(f"\nThe steer is {steer.state}.")


if __name__ == "__main__":
    try:
        steer_response()
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
