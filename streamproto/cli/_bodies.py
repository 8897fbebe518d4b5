"""Decodes one value of a document as an HTTP body: text, bytes, or a list of chunks or lines."""

import base64
import contextlib
import re
import zlib
from collections.abc import Iterator

from ._chunks import (
    CHUNK_BYTES,
    MAX_DOCUMENT_BYTES,
    CaptureFormatError,
    decompress_chunks,
    inflate_chunks,
    split_into_chunks,
)

SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")
# Neither alternative matches inside a JSON string, where quotes and line breaks are escaped.
RESPONSES_EVENT = re.compile(rb'"type"\s*:\s*"response\.|(?<![^\r\n])event: ?response\.')

_HEX = re.compile(rb"(?:[0-9a-fA-F]{2})*+")
_BASE64 = re.compile(rb"[\w+/\r\n-]*+[=\s]*+")
_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_BASE64_DATA_URL = re.compile(rb"\Adata:[\w/;=+-]{1,100};base64,")
_CREATED_EVENT = re.compile(rb'"type"\s*:\s*"response\.created"')
_TERMINAL_EVENT = re.compile(rb'"type"\s*:\s*"response\.(?:completed|incomplete|failed)"')
_STREAM_TRAILER = re.compile(rb"\s*+(?:data: ?\[DONE\]\s*+|:[^\r\n]*+\s*+)*+")
_DATA_LINE = re.compile(rb"(?m)^data:")


def convert_to_bytes(value: object) -> bytes | None:
    """Return the bytes of a string, of a byte array or of a Node Buffer, or None for any other value."""
    match value:
        case bytes():
            return value
        case str():  # invalid UTF-8 stays invalid, so that `check` reports it
            return value.encode(errors="surrogatepass")
        case {"type": "Buffer", "data": content}:
            return convert_to_bytes(content)
        case [int(), *_] if isinstance(value, list):
            with contextlib.suppress(TypeError, ValueError):
                return bytes(value)
    return None


def decode_chunks(chunks: list[bytes]) -> list[bytes]:
    """Return `chunks` decoded if all are hex or all are base64, and otherwise unchanged."""
    if all(map(_HEX.fullmatch, chunks)):
        return [bytes.fromhex(chunk.decode()) for chunk in chunks]
    encoded_chunks = [_BASE64_DATA_URL.sub(b"", chunks[0]), *chunks[1:]]
    if not all(map(_BASE64.fullmatch, encoded_chunks)):
        return chunks
    encoded_chunks = [chunk.translate(_URL_SAFE_TO_STANDARD, b" \t\r\n") for chunk in encoded_chunks]
    if any(len(chunk) % 4 for chunk in encoded_chunks[:-1]) and b"=" not in b"".join(encoded_chunks[:-1]):
        encoded_chunks = [b"".join(encoded_chunks)]  # the text was split after it was encoded
    try:
        return [base64.b64decode(chunk + b"=" * (-len(chunk) % 4)) for chunk in encoded_chunks]
    except ValueError:
        return chunks


def contains_separate_bodies(chunks: list[bytes]) -> bool:
    """Return True if `chunks` is a list of bodies, and not the parts of one body."""
    indexes = [index for index, chunk in enumerate(chunks) if _CREATED_EVENT.search(chunk)]
    indexes = [index for index in indexes if chunks[index].count(b"data:") > 1]
    if len(indexes) != 1:
        return len(indexes) > 1
    body = chunks[indexes[0]]
    if not _TERMINAL_EVENT.search(body) or not body.endswith((b"\n\n", b"\r\n\r\n")):
        return False
    return not _STREAM_TRAILER.fullmatch(b"".join(chunks[indexes[0] + 1 :]))


def join_chunks(chunks: list[bytes]) -> bytes:
    """Concatenate `chunks`. If they are SSE lines or blocks without terminators, restore those."""
    if len(chunks) < 2 or any(chunk.endswith(b"\n") for chunk in chunks):
        return b"".join(chunks)
    if not all(SSE_START.match(chunk) for chunk in chunks[:-1] if chunk.strip()):
        return b"".join(chunks)
    if any(not chunk.strip() for chunk in chunks[:-1]) and not any(b"\n" in chunk for chunk in chunks):
        return b"\n".join(chunks) + b"\n"
    return b"".join(chunk + (b"\n\n" if _DATA_LINE.search(chunk) else b"\n") for chunk in chunks)


class BodyDecompressor:
    """Decompresses the bodies of one file, and limits their total expansion."""

    def __init__(self) -> None:
        self._remaining_bytes = MAX_DOCUMENT_BYTES

    def iterate_chunks(self, data: bytes) -> Iterator[bytes]:
        """Yield `data`, decompressed if it is compressed.

        Raises:
            CaptureFormatError: `data` is corrupt, or the limit is exceeded.
        """
        self.check_limit()
        chunks = split_into_chunks(data)
        chunks = (
            inflate_chunks(chunks, -zlib.MAX_WBITS) if _is_raw_deflate(data) else decompress_chunks(chunks)
        )
        unspent_input_bytes = len(data)
        for chunk in chunks:
            self._remaining_bytes -= max(len(chunk) - unspent_input_bytes, 0)
            self.check_limit()
            unspent_input_bytes = max(unspent_input_bytes - len(chunk), 0)
            yield chunk

    def read_prefix(self, data: bytes) -> tuple[bytes, CaptureFormatError | None]:
        """Return the first decompressed bytes of `data`, and the error that ended them, if any."""
        prefix = bytearray()
        try:
            for chunk in self.iterate_chunks(data):
                prefix += chunk
                if len(prefix) >= CHUNK_BYTES:
                    break
        except CaptureFormatError as error:
            return bytes(prefix), error
        return bytes(prefix), None

    def check_limit(self) -> None:
        """Raise `CaptureFormatError` if the bodies so far have expanded by more than the limit."""
        if self._remaining_bytes < 0:
            raise CaptureFormatError(f"the compressed bodies expand by more than {MAX_DOCUMENT_BYTES} bytes")


def _is_raw_deflate(data: bytes) -> bool:
    """Return True if `data` inflates to SSE. Raw deflate has no signature."""
    try:
        return SSE_START.match(zlib.decompressobj(-zlib.MAX_WBITS).decompress(data[:1024], 16)) is not None
    except zlib.error:
        return False
