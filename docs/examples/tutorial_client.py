"""The tutorial's terminal chat, which streams each answer and lets the model call a tool.

Set OPENAI_BASE_URL, and optionally OPENAI_API_KEY and MODEL.
"""

import os
import re
import sys
from dataclasses import dataclass
from typing import Any

import httpx

from streamproto import Accumulator, OutputParseError, ResponseStream, Result, StreamProtoError
from streamproto.events import StringDeltaEvent
from streamproto.items import FunctionCall

BASE_URL = os.environ["OPENAI_BASE_URL"]
API_KEY = os.environ.get("OPENAI_API_KEY", "").strip() or "unused"  # a local server needs no key
MODEL = os.environ.get("MODEL", "gpt-6")
TIMEOUT_SECONDS = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MAX_TOOL_ROUNDS = 8  # a model can call tools indefinitely
JAR_COUNTS = {"upper": 4, "lower": 11}
COUNT_JARS_TOOL = {
    "type": "function",
    "name": "count_jars",
    "description": "Count the jars on one shelf of the pantry.",
    "parameters": {
        "type": "object",
        "properties": {"shelf": {"type": "string", "enum": list(JAR_COUNTS)}},
        "required": ["shelf"],
        "additionalProperties": False,
    },
}


@dataclass
class CountJars:
    shelf: str


def run_tool(call: FunctionCall) -> dict[str, int | str]:
    """Return the tool's output. An error is output too, so that the model can correct its call."""
    if call.name != "count_jars":
        return {"error": f"unknown tool {call.name!r}"}
    try:
        shelf = call.parse(CountJars).shelf
    except OutputParseError as error:
        return {"error": str(error)}
    if shelf not in JAR_COUNTS:
        return {"error": f"unknown shelf {shelf!r}"}
    return {"jars": JAR_COUNTS[shelf]}


def print_text(text: str) -> None:
    """Print `text` immediately, without the characters that could send commands to the terminal."""
    print(CONTROL_CHARACTERS.sub("", text), end="", flush=True)


def stream_response(client: httpx.Client, history: list[dict[str, Any]]) -> Result:
    """Request one response, print it as it arrives, and return its result."""
    request = {"model": MODEL, "input": history, "tools": [COUNT_JARS_TOOL], "stream": True}
    stream = ResponseStream(mode="repair")
    accumulator = Accumulator()
    printed_index = None
    with client.stream("POST", "/responses", json=request) as response:
        if not response.is_success:
            response.read()
            reason = response.text.replace(API_KEY, "***")[:500]  # redact first: slicing can split the key
            raise httpx.HTTPError(f"HTTP {response.status_code}: {reason}")
        for event in stream.read(response.iter_bytes()):
            update = accumulator.add(event)
            if isinstance(event, StringDeltaEvent) and update.item is not None:
                if update.index != printed_index:
                    printed_index = update.index
                    print_text(f"\n[{update.item.name or update.item.type}] ")
                print_text(event.delta)
    stream.result.raise_for_outcome()
    return stream.result


def answer_user(client: httpx.Client, history: list[dict[str, Any]]) -> None:
    """Request responses and run their calls, until a response has no calls."""
    for _ in range(MAX_TOOL_ROUNDS):
        result = stream_response(client, history)
        history += result.to_input()
        history += [call.reply(run_tool(call)) for call in result.calls]
        if not result.calls:
            return
    print_text(f"\n[stopped after {MAX_TOOL_ROUNDS} rounds of calls]")


def main() -> None:
    headers = {"Authorization": f"Bearer {API_KEY}"}
    history: list[dict[str, Any]] = []
    is_unanswered = False
    with httpx.Client(base_url=BASE_URL, headers=headers, timeout=TIMEOUT_SECONDS) as client:
        print_text("> ")
        for line in sys.stdin:
            if line.strip():
                history.append({"role": "user", "content": line.strip()})
                is_unanswered = True
            try:
                if is_unanswered:  # after a failure, an empty line retries
                    answer_user(client, history)
                    is_unanswered = False
            except (StreamProtoError, httpx.HTTPError) as error:  # the server's message can quote the key
                print_text(f"\n[failed] {error}".replace(API_KEY, "***"))
            print_text("\n> ")


if __name__ == "__main__":
    main()
