"""Steer a running response over the official SDK's WebSocket.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import asyncio
import os
import re
import sys

import openai

from streamproto import Connection, Limits
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


async def steer_response() -> None:
    user_messages = ["Keep it indoors."]  # a placeholder for what the user types during the response
    max_size = Limits().max_event_bytes  # the SDK sets no limit
    async with (
        openai.AsyncOpenAI(base_url=BASE_URL, api_key=API_KEY) as client,
        client.responses.connect(websocket_connection_options={"max_size": max_size}) as websocket,
    ):
        with Connection() as connection:  # raises on exit if a response is truncated
            turn = connection.create(model=MODEL, input="Plan my day.")
            await websocket.send_raw(turn.message)
            while not connection.idle:
                message = await asyncio.wait_for(websocket.recv_bytes(), timeout=TIMEOUT_SECONDS)
                for event in connection.feed(message):
                    if isinstance(event, OutputTextDelta):
                        print(strip_controls(event.delta), end="", flush=True)
                        if user_messages:
                            await websocket.send_raw(connection.steer(user_messages.pop(), turn).message)
    (turn.successor or turn).result.raise_for_outcome()
    if unanswered_input := connection.reclaim_input():
        sys.exit(f"The server did not apply this input. Send it in the next request: {unanswered_input}")


if __name__ == "__main__":
    try:
        asyncio.run(steer_response())
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
