"""What every file format is converted to: a capture, whose entries are recordings that consist of chunks."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ._chunks import CaptureFormatError, align_to_blocks, count_line_breaks

ARCHIVE_FORMATS = ("har", "cassette")


class ChunkRole(Enum):
    RECEIVED = auto()
    SENT = auto()
    NEXT_RESPONSE = auto()  # the created event of the file's next response, which explains a truncation


class InputChunk(NamedTuple):
    """Complete SSE blocks or one WebSocket message, and the number of the line on which it starts."""

    line: int
    data: bytes
    role: ChunkRole = ChunkRole.RECEIVED


class Recording(NamedTuple):
    """One HTTP body or one WebSocket connection.

    Attributes:
        number: Its position among the file's entries, from 1.
        chunks: Its content. Iterating may raise `CaptureFormatError`.
        is_websocket: Whether the chunks are WebSocket messages.
        is_verbatim: The chunks are the body's own bytes, so an offset in them is meaningful.
        starting_after: The `starting_after` in the request's URL, if that is known.
    """

    number: int
    chunks: Iterable[InputChunk]
    is_websocket: bool = False
    is_verbatim: bool = False
    starting_after: int | None = None


class SkippedEntry(NamedTuple):
    """An entry of an archive that is not read.

    Attributes:
        number: Its position among the file's entries, from 1.
        reason: Given if the entry may have been a Responses stream. An exception also fails the command.
        cause: Why it is not a stream. It is printed only by a command that fails for lack of a stream.
    """

    number: int
    reason: str | CaptureFormatError | None = None
    cause: str | None = None


class Capture(NamedTuple):
    """One file.

    Attributes:
        format: One of the values of `--format`.
        entries: Its entries. Each has to be read before the next is requested.
        format_warning: Names another format that the file may have, in which it would be invalid.
    """

    format: str
    entries: Iterable[Recording | SkippedEntry]
    format_warning: str | None = None


def iterate_body_chunks(chunks: Iterable[bytes], line: int = 1) -> Iterator[InputChunk]:
    """Yield the chunks of an SSE body that starts on `line`, aligned to its blocks."""
    for data in align_to_blocks(chunks):
        yield InputChunk(line, data)
        line += count_line_breaks(data)
