"""Generates seeded streams in OpenAI's dialect."""

import json
import random
import string
from typing import Any, Literal

import streamproto

from .streams import LONG_STREAM_MIN_EVENTS, JsonObject, Stream

type DeltaKind = Literal["text", "non_ascii_text", "arguments", "reasoning"]

_WORDS = "the of a stream answer model request because tool which response token and is in that".split()  # noqa: SIM905
_NON_ASCII_WORDS = ["héllo", "straße", "мир", "世界", "こんにちは", "🙂", "naïve"]
_DEFAULT_SETTINGS: JsonObject = {
    "background": False,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": {"effort": "medium", "summary": None},
    "safety_identifier": None,
    "service_tier": "default",
    "store": True,
    "temperature": 1.0,
    "text": {"format": {"type": "text"}, "verbosity": "medium"},
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
    "user": None,
    "metadata": {},
}


def build_tool(index: int) -> JsonObject:
    field_schema = {"type": "string", "description": " ".join(_WORDS)}
    properties = {f"field_{field_index}": field_schema for field_index in range(4)}
    return {
        "type": "function",
        "name": f"tool_{index}",
        "parameters": {"type": "object", "properties": properties},
    }


def create_writer(rng: random.Random, **settings: Any) -> streamproto.ResponseWriter:
    """Return a writer that echoes OpenAI's default settings, updated with `settings`."""
    return streamproto.ResponseWriter(
        model="model-2026-01-01",
        id=f"resp_{rng.randbytes(25).hex()}",
        created_at=1_800_000_000,
        **(_DEFAULT_SETTINGS | settings),
    )


def add_obfuscation(rng: random.Random, events: list[streamproto.Event]) -> list[JsonObject]:
    """Return `events` as dicts, with the `obfuscation` padding that OpenAI adds to each delta."""
    event_dicts = [event.to_dict() for event in events]
    for event in event_dicts:
        if "delta" in event:
            event["obfuscation"] = "".join(rng.choices(string.ascii_letters, k=rng.randint(6, 15)))
    return event_dicts


def encode_body(
    events: list[JsonObject], block_template: str = "event: {type}\ndata: {json}\n\n", **dumps_options: Any
) -> bytes:
    """Return `events` as SSE. `block_template` may use the fields `type`, `json` and `index`."""
    options: JsonObject = {"separators": (",", ":"), "ensure_ascii": False, **dumps_options}
    blocks = [
        block_template.format(type=event["type"], json=json.dumps(event, **options), index=index)
        for index, event in enumerate(events)
    ]
    return "".join(blocks).encode()


def generate_deltas(rng: random.Random, word_count: int, delta_kind: DeltaKind) -> list[str]:
    """Return one delta for each word. Arguments have two more, which make the text a JSON object."""
    words = _NON_ASCII_WORDS if delta_kind == "non_ascii_text" else _WORDS
    deltas = [" " + rng.choice(words) for _ in range(word_count)]
    return ['{"field_0":"', *deltas, '"}'] if delta_kind == "arguments" else deltas


def generate_events(
    rng: random.Random, delta_count: int, delta_kind: DeltaKind = "text", tool_count: int = 1
) -> list[JsonObject]:
    """Return the events of one response. Half of the responses start with encrypted reasoning."""
    writer = create_writer(rng, tools=[build_tool(index) for index in range(tool_count)])
    deltas = generate_deltas(rng, delta_count, delta_kind)
    events = writer.start()
    if rng.random() < 0.5:
        encrypted_content = rng.randbytes(500).hex()
        events += writer.item({"type": "reasoning", "summary": [], "encrypted_content": encrypted_content})
    if delta_kind == "arguments":
        for delta in deltas:
            events += writer.call("tool_0", delta, call_id="call_1")
    elif delta_kind == "reasoning":
        for delta in deltas:
            events += writer.summary(delta)
    else:
        for delta in deltas:
            events += writer.text(delta)
    events += writer.complete(usage={"input_tokens": 100, "output_tokens": delta_count})
    return add_obfuscation(rng, events)


def generate_text_streams(seed: int, stream_count: int, delta_count: int) -> list[Stream]:
    rng = random.Random(seed)
    return [Stream.from_body(encode_body(generate_events(rng, delta_count))) for _ in range(stream_count)]


def generate_mixed_streams(seed: int) -> list[Stream]:
    """Return long and short streams of text, reasoning and calls, for a run without captures."""
    rng = random.Random(seed)
    delta_kinds: list[DeltaKind] = ["text", "text", "text", "reasoning", "arguments"]
    delta_counts = [rng.randint(LONG_STREAM_MIN_EVENTS, 900) for _ in range(15)]
    delta_counts += [rng.randint(2, 30) for _ in range(60)]
    streams = []
    for index, delta_count in enumerate(delta_counts):
        events = generate_events(rng, delta_count, delta_kinds[index % len(delta_kinds)])
        streams.append(Stream.from_body(encode_body(events)))
    return streams
