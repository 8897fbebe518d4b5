"""Print a streamed response, with urllib.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import json
import os
import re
import sys
from collections.abc import Generator
from contextlib import closing
from typing import Any
from urllib.request import Request, urlopen

from streamproto import ResponseStream
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def iter_body_chunks(request: dict[str, Any]) -> Generator[bytes]:
    headers = {"Content-Type": "application/json"}
    post = Request(f"{BASE_URL}/responses", data=json.dumps(request).encode(), headers=headers)
    # urllib would copy an ordinary header to the target of a redirect.
    post.add_unredirected_header("Authorization", f"Bearer {API_KEY}")
    with urlopen(post, timeout=TIMEOUT_SECONDS) as response:  # raises for an error status
        while chunk := response.read1():  # read(n) would wait for all n bytes
            yield chunk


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
