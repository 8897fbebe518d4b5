"""Print a streamed response, with httpx and asyncio.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import asyncio
import os
import re
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx

from streamproto import ResponseStream
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


async def iter_body_chunks(request: dict[str, Any]) -> AsyncGenerator[bytes]:
    url = f"{BASE_URL}/responses"
    headers = {"Authorization": f"Bearer {API_KEY}"}
    async with (
        httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client,
        client.stream("POST", url, json=request, headers=headers) as response,
    ):
        response.raise_for_status()
        async for chunk in response.aiter_bytes():
            yield chunk


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


async def print_response() -> None:
    stream = ResponseStream()
    request = {"model": MODEL, "input": "Hello", "stream": True}
    async with aclosing(iter_body_chunks(request)) as chunks:
        async for event in stream.aread(chunks):
            if isinstance(event, OutputTextDelta):
                print(strip_controls(event.delta), end="", flush=True)
    stream.result.raise_for_outcome()


if __name__ == "__main__":
    try:
        asyncio.run(print_response())
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
