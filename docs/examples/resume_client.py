"""Print a background response, and resume its stream whenever the connection drops.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import os
import re
import sys
import time
from urllib.parse import quote

import httpx

from streamproto import Outcome, ResponseStream, TruncatedStream
from streamproto.events import OutputTextDelta

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MAX_FAILURES = 5  # consecutive attempts that deliver no new event


def strip_controls(text: str) -> str:
    """Remove the characters that could send commands to the terminal."""
    return CONTROL_CHARACTERS.sub("", text)


def print_response(client: httpx.Client) -> None:
    stream = ResponseStream()
    request = {"model": MODEL, "input": "Hello", "stream": True, "background": True}
    attempt = client.stream("POST", "/responses", json=request)
    failure_count = 0
    while stream.result.outcome is Outcome.IN_PROGRESS:
        previous_cursor = stream.cursor
        try:
            with attempt as response:
                response.raise_for_status()
                for event in stream.read(response.iter_bytes()):
                    if isinstance(event, OutputTextDelta):
                        print(strip_controls(event.delta), end="", flush=True)
        except httpx.TransportError, TruncatedStream:
            failure_count = failure_count + 1 if stream.cursor == previous_cursor else 0
            response_id = stream.result.response_id
            if failure_count == MAX_FAILURES or stream.cursor is None or response_id is None:
                raise
            time.sleep(failure_count)
            stream.resume()  # a response that has ended keeps its outcome
            path = "/responses/" + quote(response_id, safe="")
            attempt = client.stream("GET", path, params={"stream": True, "starting_after": stream.cursor})
    stream.result.raise_for_outcome()


def main() -> None:
    headers = {"Authorization": f"Bearer {API_KEY}"}
    with httpx.Client(base_url=BASE_URL, headers=headers, timeout=TIMEOUT_SECONDS) as client:
        print_response(client)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # its message can quote the server, which can quote the key
        sys.exit(strip_controls(f"{type(error).__name__}: {error}").replace(API_KEY, "***"))
