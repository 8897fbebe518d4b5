"""The fields of a Chat Completions chunk that are translated, in every spelling that providers use.

A field is `Any` if an invalid value in it is no reason to fail the response.
"""

import json
from typing import Any

import msgspec

from ..._json.codec import Json


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | Json | None = None


class CallFragment(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None
    extra_content: Json | None = None


class Delta(msgspec.Struct, gc=False):
    """A chunk's `delta`, or the `message` of an unstreamed answer."""

    content: str | list[Json | str] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[CallFragment] | None = None
    refusal: str | None = None
    annotations: list[Any] | None = None
    function_call: Function | None = None
    reasoning_text: str | None = None
    thinking: Any = None
    reasoning_details: list[Json] | None = None
    thinking_blocks: list[Json] | None = None
    reasoning_opaque: str | None = None
    images: Any = None
    audio: Any = None


class Choice(msgspec.Struct, gc=False):
    index: int | None = None
    delta: Delta | None = None
    logprobs: Any = None
    finish_reason: str | None = None
    message: Delta | None = None
    usage: Any = None
    error: Any = None


class GroqFields(msgspec.Struct, gc=False):
    usage: Any = None
    error: Any = None


class Chunk(msgspec.Struct, gc=False):
    choices: list[Choice] | None = None
    usage: Any = None
    error: Any = None
    x_groq: GroqFields | None = None
    base_resp: Any = None  # MiniMax's status, in place of `error`
    citations: Any = None  # Perplexity's URLs, which the text refers to as [1] and so on


_decode = msgspec.json.Decoder(Chunk).decode


def decode_chunk(data: bytes) -> Chunk:
    """Return the chunk in `data`.

    Raises:
        ValueError: `data` is not a JSON object in UTF-8, or a field has a wrong type.
    """
    try:
        return _decode(data)
    except msgspec.DecodeError:
        # msgspec rejects half of a surrogate pair, which the next delta completes, and `-Infinity`.
        return msgspec.convert(json.loads(data.decode("utf-8-sig")), Chunk, strict=False)
