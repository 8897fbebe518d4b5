"""The input types of the suites, and the ways to split a body into chunks."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import streamproto

type JsonObject = dict[str, Any]

SHORT_STREAM_MAX_EVENTS = 49
LONG_STREAM_MIN_EVENTS = 150

EVENT_CHUNKS = "one event a chunk"
LARGE_CHUNKS = "16 KiB chunks"


class Content(NamedTuple):
    """The text of a response and the arguments of each call, which contenders must agree on."""

    text: str
    arguments: list[str]

    @classmethod
    def from_result(cls, result: streamproto.Result) -> Self:
        return cls(result.text, [call.arguments for call in result.calls])


@dataclass(frozen=True)
class Stream:
    """One response. Its length is its number of events.

    Attributes:
        body: The SSE bytes.
        chunks: `body`, split as the transport delivers it.
        messages: The JSON text of each event.
        content: The expected result of reading it.
    """

    body: bytes
    chunks: list[bytes]
    messages: list[str]
    content: Content

    @classmethod
    def from_body(cls, body: bytes) -> Self:
        """Return the stream with one event per chunk.

        Raises:
            StreamProtoError: `body` fails strict mode, or the response is not completed.
        """
        response_stream = streamproto.ResponseStream()
        messages = [streamproto.encode(event) for event in response_stream.read([body])]
        response_stream.result.raise_for_outcome()
        return cls(body, split_by_event(body), messages, Content.from_result(response_stream.result))

    def __len__(self) -> int:
        return len(self.messages)


@dataclass(frozen=True)
class Batch:
    """Streams that are timed together as one job. Its length is their total number of events."""

    streams: list[Stream]

    def __len__(self) -> int:
        return sum(map(len, self.streams))


@dataclass(frozen=True)
class SuiteInput:
    """The three workloads and the options of a run."""

    agent_turns: list[Stream]
    short_streams: list[Stream]
    long_streams: list[Stream]
    seed: int
    round_count: int

    @property
    def workloads(self) -> dict[str, list[Stream]]:
        return {"agent turn": self.agent_turns, "short": self.short_streams, "long": self.long_streams}


def split_by_event(body: bytes) -> list[bytes]:
    separator = b"\r\n\r\n" if b"\r\n\r\n" in body else b"\n\n"
    *blocks, remainder = body.split(separator)
    chunks = [block + separator for block in blocks]
    if remainder:
        chunks.append(remainder)
    return chunks


def _split_by_size(body: bytes, chunk_size: int) -> list[bytes]:
    return [body[start : start + chunk_size] for start in range(0, len(body), chunk_size)]


def resize_chunks(streams: list[Stream], chunk_size: int) -> list[Stream]:
    """Return copies of `streams` whose chunks have `chunk_size` bytes."""
    return [replace(stream, chunks=_split_by_size(stream.body, chunk_size)) for stream in streams]


def build_chunking_cases(streams: list[Stream]) -> dict[str, list[Stream]]:
    """Return `streams` as a live connection delivers them, and as a buffering one does."""
    return {EVENT_CHUNKS: streams, LARGE_CHUNKS: resize_chunks(streams, 16 * 1024)}
