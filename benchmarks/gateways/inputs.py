"""The upstream bodies and the client requests that are translated."""

import json
import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from ..inputs.agent import generate_agent_settings, generate_paragraph, generate_section
from ..inputs.generated import DeltaKind, build_tool, encode_body, generate_deltas, generate_events
from ..inputs.streams import Content, JsonObject, split_by_event
from .content import read_chat_body, summarize_responses_request

MODEL = "gpt-4o"
TURN_COUNT = 200

_REQUEST_COUNT = 5
_DELTA_KINDS: dict[str, DeltaKind] = {"text": "text", "call": "arguments"}
_STREAM_COUNT_BY_DELTA_COUNT = {20: 20, 100: 8, 500: 4}


@dataclass(frozen=True)
class Body:
    """An upstream's SSE body, with one event per chunk. Its length is its number of chunks."""

    chunks: list[bytes]
    content: Content

    @classmethod
    def from_bytes(cls, data: bytes, read_content: Callable[[bytes], Content | None]) -> Self:
        """Raises `ValueError` if `read_content` finds that `data` is unfinished."""
        content = read_content(data)
        if content is None:
            raise ValueError("data is not a finished response")
        return cls(split_by_event(data), content)

    def __len__(self) -> int:
        return len(self.chunks)


@dataclass(frozen=True)
class Request:
    """A client's request. Its length is 1, so a row has the time of a complete request."""

    data: bytes
    summary: list[tuple[object, ...]]

    def __len__(self) -> int:
        return 1


def _convert_tool(tool: JsonObject) -> JsonObject:
    return {"type": "function", "function": {key: value for key, value in tool.items() if key != "type"}}


def build_short_responses_request() -> JsonObject:
    return {"model": MODEL, "input": "Hello", "tools": [build_tool(0)], "stream": True}


def build_short_chat_request() -> JsonObject:
    return {
        "model": MODEL,
        "messages": [{"role": "user", "content": "Hello"}],
        "tools": [_convert_tool(build_tool(0))],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def generate_chat_body(rng: random.Random, delta_count: int, delta_kind: DeltaKind) -> bytes:
    """Return a Chat Completions stream in OpenAI's dialect."""
    texts = generate_deltas(rng, delta_count, delta_kind)
    deltas: list[JsonObject]
    if delta_kind == "arguments":
        function = {"name": build_tool(0)["name"], "arguments": ""}
        call = {"index": 0, "id": f"call_{rng.randbytes(12).hex()}", "type": "function", "function": function}
        deltas = [{"role": "assistant", "content": None, "tool_calls": [call], "refusal": None}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": text}}]} for text in texts]
    else:
        deltas = [{"role": "assistant", "content": "", "refusal": None}]
        deltas += [{"content": text} for text in texts]
    choices: list[JsonObject] = [
        {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None} for delta in [*deltas, {}]
    ]
    choices[-1]["finish_reason"] = "tool_calls" if delta_kind == "arguments" else "stop"

    header = {
        "id": f"chatcmpl-{rng.randbytes(15).hex()}",
        "object": "chat.completion.chunk",
        "created": 1_800_000_000,
        "model": MODEL,
        "service_tier": "default",
        "system_fingerprint": f"fp_{rng.randbytes(5).hex()}",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": delta_count, "total_tokens": 100 + delta_count}
    chunks: list[JsonObject] = [header | {"choices": [choice], "usage": None} for choice in choices]
    chunks.append({**header, "choices": [], "usage": usage})
    for chunk in chunks:
        chunk["obfuscation"] = "".join(rng.choices(string.ascii_letters, k=rng.randint(6, 15)))
    return b"".join(b"data: %b\n\n" % data for data in [*map(msgspec.json.encode, chunks), b"[DONE]"])


def generate_responses_body(rng: random.Random, delta_count: int, delta_kind: DeltaKind) -> bytes:
    return encode_body(generate_events(rng, delta_count, delta_kind))


def generate_body_cases(
    seed: int,
    generate_body: Callable[[random.Random, int, DeltaKind], bytes],
    read_content: Callable[[bytes], Content | None],
) -> dict[str, list[Body]]:
    """Return short and long bodies of text and of one call, by the name of the case."""
    rng = random.Random(seed)
    return {
        f"{name}, {delta_count} deltas": [
            Body.from_bytes(generate_body(rng, delta_count, delta_kind), read_content)
            for _ in range(stream_count)
        ]
        for name, delta_kind in _DELTA_KINDS.items()
        for delta_count, stream_count in _STREAM_COUNT_BY_DELTA_COUNT.items()
    }


def load_chat_body(path: Path) -> Body | None:
    """Return the Chat Completions capture at `path`, or None if it is unfinished or nonconforming."""
    try:
        return Body.from_bytes(path.read_bytes(), read_chat_body)
    except ValueError, LookupError, TypeError, AttributeError:
        return None


def _generate_request_pair(rng: random.Random) -> tuple[Request, Request]:
    """Return one conversation as a Responses request, and as a Chat Completions request."""
    settings = generate_agent_settings(rng)
    items: list[JsonObject] = []
    messages: list[JsonObject] = [{"role": "system", "content": settings["instructions"]}]
    for _ in range(TURN_COUNT):
        question, answer = generate_paragraph(rng, max_sentences=2), generate_paragraph(rng, max_sentences=4)
        call_id = f"call_{rng.randbytes(12).hex()}"
        arguments = json.dumps({"pattern": generate_paragraph(rng, max_sentences=1)})
        function = {"name": rng.choice(settings["tools"])["name"], "arguments": arguments}
        output = generate_section(rng)
        answer_part = {"type": "output_text", "text": answer, "annotations": []}
        items += [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": question}]},
            {"type": "function_call", "call_id": call_id, **function},
            {"type": "function_call_output", "call_id": call_id, "output": output},
            {"type": "message", "role": "assistant", "content": [answer_part]},
        ]
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": output},
            {"role": "assistant", "content": answer},
        ]
    responses_request = build_short_responses_request() | settings | {"input": items}
    chat_tools = [_convert_tool(tool) for tool in settings["tools"]]
    chat_request = build_short_chat_request() | {"messages": messages, "tools": chat_tools}
    summary = summarize_responses_request(responses_request)
    encode = msgspec.json.encode
    return Request(encode(responses_request), summary), Request(encode(chat_request), summary)


def generate_requests(seed: int) -> tuple[list[Request], list[Request]]:
    """Return conversations of `TURN_COUNT` turns as Responses requests, and as Chat Completions requests."""
    rng = random.Random(seed)
    pairs = [_generate_request_pair(rng) for _ in range(_REQUEST_COUNT)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
