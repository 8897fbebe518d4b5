"""An agent that runs a tool, accepts a user message during a response, and reconnects.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import os
import re
import sys
from contextlib import suppress

from websockets import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from streamproto import Connection, Conversation, Limits
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
WEATHER_TOOL = {"type": "function", "name": "get_weather", "parameters": {"type": "object", "properties": {}}}


def open_websocket() -> ClientConnection:
    """Connect, and raise `InvalidStatus` unless the server accepts the handshake."""
    url = BASE_URL.replace("http", "ws", 1) + "/responses"
    headers = {"Authorization": f"Bearer {API_KEY}"}
    return connect(url, additional_headers=headers, max_size=Limits().max_event_bytes)


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def run_agent() -> None:
    user_messages = ["Keep it indoors."]  # a placeholder for what the user types during the response
    conversation = Conversation(model=MODEL, tools=[WEATHER_TOOL], input="Plan my day.")
    while not conversation.idle:  # one iteration for each socket
        with open_websocket() as websocket, suppress(ConnectionClosed, TimeoutError):
            connection = Connection()
            while not (conversation.idle or connection.error):
                for message in conversation.to_send(connection):  # raises if a response has failed
                    websocket.send(message)
                for event in connection.feed(websocket.recv(timeout=TIMEOUT_SECONDS)):
                    if isinstance(event, OutputTextDelta):
                        print(strip_controls(event.delta), end="", flush=True)
                        if user_messages:
                            conversation.say(user_messages.pop(0))
                for call in conversation.calls:
                    conversation.reply(call, "rain")  # run the tool here
    if conversation.result is not None:
        conversation.result.raise_for_outcome()  # the last response can be incomplete


if __name__ == "__main__":
    try:
        run_agent()
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
