"""Transforms a file's chunks, whatever its format: decompression, transcoding, lookahead and alignment.

No function here reads more chunks than it needs, so the output for a pipe is never delayed.
"""

import codecs
import json
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from io import BytesIO

from ..errors import StreamProtoError
from ..limits import DEFAULT_LIMITS

CHUNK_BYTES = 64 * 1024
MAX_DOCUMENT_BYTES = 256 * 1024 * 1024

_DEFLATE_SIGNATURES = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")  # gzip, and zlib
_ZSTD_SIGNATURE = b"\x28\xb5"
_GZIP_OR_ZLIB_WBITS = zlib.MAX_WBITS | 32
# A CR ends a line only once the next byte has shown that it is not part of a CRLF.
_THROUGH_LAST_LINE = re.compile(rb"(?s).*(?:\n|\r(?=[^\n]))")
_THROUGH_LAST_BLOCK = re.compile(rb"(?s).*(?:\n\n|[\r\n]\r(?:\n|(?=[^\n])))")


class CaptureFormatError(StreamProtoError):
    """A file or an entry cannot be parsed. The message never quotes it, since it may contain keys."""


class PeekableChunks:
    """Chunks that can be inspected any number of times, and then consumed once."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._source = iter(chunks)
        self._buffered_chunks: deque[bytes] = deque()

    def peek_chunks(self) -> Iterator[bytes]:
        """Yield the chunks from the beginning, and buffer those that are new."""
        yield from tuple(self._buffered_chunks)
        for chunk in self._source:
            self._buffered_chunks.append(chunk)
            yield chunk

    def peek_lines(self) -> Iterator[bytes]:
        return iterate_lines(self.peek_chunks())

    def peek_bytes(self, byte_count: int) -> bytes:
        """Return the first `byte_count` bytes, or all of them if there are fewer."""
        prefix = b""
        for chunk in self.peek_chunks():
            prefix += chunk[: byte_count - len(prefix)]
            if len(prefix) == byte_count:
                break
        return prefix

    def skip_bytes(self, byte_count: int) -> None:
        """Discard the first `byte_count` bytes, which must have been peeked at."""
        while byte_count > 0:
            chunk = self._buffered_chunks.popleft()
            if byte_count < len(chunk):
                self._buffered_chunks.appendleft(chunk[byte_count:])
            byte_count -= len(chunk)

    def consume_chunks(self) -> Iterator[bytes]:
        """Yield every chunk, without retaining it."""
        while self._buffered_chunks:
            yield self._buffered_chunks.popleft()
        yield from self._source


def split_into_chunks(data: bytes) -> Iterator[bytes]:
    for start in range(0, len(data), CHUNK_BYTES):
        yield data[start : start + CHUNK_BYTES]


def join_document(chunks: Iterable[bytes]) -> bytes:
    """Return all of a document that cannot be parsed incrementally.

    Raises:
        CaptureFormatError: It is longer than `MAX_DOCUMENT_BYTES`.
    """
    document = BytesIO()
    for chunk in chunks:
        document.write(chunk)
        if document.tell() > MAX_DOCUMENT_BYTES:
            raise CaptureFormatError(f"the document is longer than {MAX_DOCUMENT_BYTES} bytes")
    return document.getvalue()


def decompress_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Return `chunks`, decompressed if gzip, zlib or Zstandard. Iterating may raise `CaptureFormatError`."""
    source = PeekableChunks(chunks)
    signature = source.peek_bytes(2)
    if signature in _DEFLATE_SIGNATURES:
        return inflate_chunks(source.consume_chunks(), _GZIP_OR_ZLIB_WBITS)
    if signature == _ZSTD_SIGNATURE:
        return _decompress_zstd_chunks(source.consume_chunks())
    return source.consume_chunks()


def _decompress_zstd_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    from compression import zstd  # an optional module of CPython, which other input must not require

    decompressor = zstd.ZstdDecompressor()
    for remaining_input in chunks:
        while remaining_input or not (decompressor.eof or decompressor.needs_input):
            if decompressor.eof:  # another frame follows
                decompressor = zstd.ZstdDecompressor()
            try:
                data = decompressor.decompress(remaining_input, CHUNK_BYTES)
            except zstd.ZstdError:
                raise CaptureFormatError("the compressed data is corrupt") from None
            yield data
            remaining_input = decompressor.unused_data
    if not decompressor.eof:
        raise CaptureFormatError("the compressed data is truncated")


def inflate_chunks(chunks: Iterable[bytes], wbits: int) -> Iterator[bytes]:
    """Yield the decompressed data of `chunks`, whose container `wbits` selects, as in `zlib`."""
    decompressor = zlib.decompressobj(wbits)
    for remaining_input in chunks:
        while True:
            if decompressor.eof:  # another member follows, as after `gzip >>`
                decompressor = zlib.decompressobj(wbits)
            try:
                data = decompressor.decompress(remaining_input, CHUNK_BYTES)
            except zlib.error:
                raise CaptureFormatError("the compressed data is corrupt") from None
            yield data
            remaining_input = decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
            may_have_more_output = len(data) == CHUNK_BYTES and not decompressor.eof
            if not remaining_input and not may_have_more_output:
                break
    if not decompressor.eof:
        raise CaptureFormatError("the compressed data is truncated")


def transcode_to_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Return `chunks` as UTF-8 without a BOM. Invalid UTF-8 is not replaced, so that it can be reported."""
    source = PeekableChunks(chunks)
    encoding = json.detect_encoding(source.peek_bytes(4))
    if encoding == "utf-8-sig":
        source.skip_bytes(len(codecs.BOM_UTF8))
    elif encoding != "utf-8":
        return map(str.encode, codecs.iterdecode(source.consume_chunks(), encoding, "replace"))
    return source.consume_chunks()


def count_line_breaks(data: bytes) -> int:
    """Return the number of LF, CR and CRLF line breaks in `data`."""
    count = len(data) - len(data.replace(b"\n", b""))  # several times faster than count()
    if b"\r" in data:
        count += data.count(b"\r") - data.count(b"\r\n")
    return count


def iterate_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each line, with its line break."""
    for chunk in _align_chunks(chunks, b"\n", _THROUGH_LAST_LINE):
        # Most callers need only the first lines, and BytesIO splits lazily. But it knows only LF.
        yield from chunk.splitlines(keepends=True) if b"\r" in chunk else BytesIO(chunk)


def align_to_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Return chunks of about the same sizes that contain only complete SSE blocks, except for the last."""
    return _align_chunks(chunks, b"\n\n", _THROUGH_LAST_BLOCK)


def _align_chunks(chunks: Iterable[bytes], terminator: bytes, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
    """Move the end of each chunk back to its last terminator.

    Args:
        chunks: The input.
        terminator: The terminator in text that has no CR.
        pattern: Matches any text through its last terminator. It is far slower.
    """
    pending_chunks: list[bytes] = []
    pending_size = 0
    overlap = b""  # a terminator may begin in the two bytes before the chunk
    for chunk in chunks:
        window = overlap + chunk
        split_index = _find_last_terminator(window, terminator, pattern) - len(overlap)
        overlap = window[-2:]
        if split_index < 0 and pending_size > DEFAULT_LIMITS.max_event_bytes:
            split_index = len(chunk)  # the reader will reject it
        if split_index >= 0:
            aligned_chunk = b"".join([*pending_chunks, chunk[:split_index]])
            if aligned_chunk:
                yield aligned_chunk
            pending_chunks = []
            pending_size = 0
            chunk = chunk[split_index:]
        pending_chunks.append(chunk)
        pending_size += len(chunk)
    if pending_size:
        yield b"".join(pending_chunks)


def _find_last_terminator(data: bytes, terminator: bytes, pattern: re.Pattern[bytes]) -> int:
    """Return the index after the last terminator in `data`, or -1 if there is none."""
    if b"\r" in data:
        match = pattern.match(data)
        return -1 if match is None else match.end()
    index = data.rfind(terminator)
    return -1 if index < 0 else index + len(terminator)
