"""Reads a Chat Completions body: SSE, an unstreamed answer, or an error in any form."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec

from ..._codec import sniffing
from ..._codec.lenient import decode_leniently
from ..._codec.results import DecodeResult
from ..._codec.size_limits import find_exceeded_limit
from ..._json.codec import dump_json
from ..._json.structure import is_certainly_shallow
from ..._writer.failure import build_server_error
from ...events import ErrorEvent, Event
from ...limits import Limits
from ...sse._tokenizer import COMMENT, Tokenizer
from .._errors import UpstreamError
from .chunks import Chunk, decode_chunk
from .output import TranslationError

_MAX_SMALL_CHUNK_BYTES = 4096
_DONE = b"[DONE]"
# The line breaks after `[DONE]`, or after a suffix of it that begins the input.
_DONE_END = re.compile(rb"(?:\[DONE\]|\A[DONE\]]*+)\s++")
_DONE_SUFFIX_STARTS = b"DONE] \r\n"
# A gateway may keep the connection alive with comments, and then answer in another format.
_LEADING_COMMENTS = re.compile(rb"\A(?:\s|\xef\xbb\xbf|:[^\r\n]*+[\r\n])*+")


class _InvalidJson(TranslationError):
    """A chunk has a syntax error, which at the end of the body means that it is truncated."""


class BodyReader:
    """Passes each chunk to `handle_chunk`. Its methods raise `UpstreamError` and `TranslationError`.

    Attributes:
        has_end_marker: `[DONE]`, or the end of an unstreamed answer, has arrived. Later input is ignored.
        offset: The offset of the block that is being read.
    """

    def __init__(self, handle_chunk: Callable[[Chunk], None], limits: Limits) -> None:
        self._handle_chunk = handle_chunk
        self._limits = limits
        self._max_block_bytes = min(limits.max_event_bytes, limits.max_held_bytes // 4)
        self._max_small_bytes = min(_MAX_SMALL_CHUNK_BYTES, self._max_block_bytes)
        self._tokenizer = Tokenizer(self._max_block_bytes)
        self._unframed_body: bytearray | None = bytearray()  # None once the body has proved to be SSE
        self.has_end_marker = False
        self.offset = 0

    def feed(self, data: bytes, is_split: bool = False) -> None:
        if not is_split and data and (data.rfind(_DONE) >= 0 or data[0] in _DONE_SUFFIX_STARTS):
            self._feed_until_done(data)
            return
        tokenizer = self._tokenizer
        for name, block_data, offset in tokenizer.feed(data):
            if name != COMMENT:
                self.offset = offset
                self._unframed_body = None
                self._read_block(name, block_data)
                if self.has_end_marker:
                    return
        if tokenizer.has_overflowed:
            self.offset = tokenizer.block_offset
            self._reject_oversized_chunk()
        if self._unframed_body is not None:
            self._extend_unframed_body(self._unframed_body, data)

    def _feed_until_done(self, data: bytes) -> None:
        """The tokenizer must not see what follows `[DONE]`, which would change its `unrecognized_lines`."""
        start = 0
        for match in _DONE_END.finditer(data):
            self.feed(data[start : match.end()], is_split=True)
            start = match.end()
            if self.has_end_marker:
                return
        self.feed(data[start:], is_split=True)

    def _extend_unframed_body(self, body: bytearray, data: bytes) -> None:
        """Append `data` without the leading comments, which may continue for as long as the model runs."""
        if len(body) < len(sniffing.BOM):
            data = _LEADING_COMMENTS.sub(b"", bytes(body) + data)
            body.clear()
            if data.startswith(b":"):
                data = b":"  # an unfinished comment
        body += data[: max(self._max_block_bytes, len(sniffing.BOM)) + 1 - len(body)]

    def _reject_oversized_chunk(self) -> NoReturn:
        is_event_limit = self._max_block_bytes == self._limits.max_event_bytes
        limit_name = "max_event_bytes" if is_event_limit else "max_held_bytes"
        raise TranslationError(
            f"a chunk is longer than the {self._max_block_bytes} bytes that {limit_name} allows"
        )

    def close(self) -> None:
        """Read what no blank line has ended."""
        last_block = self._tokenizer.finish()
        if last_block is not None:
            name, data, self.offset = last_block
            with suppress(_InvalidJson):  # it is truncated; the earlier chunks show whether the answer is
                self._read_block(name, data)
        elif self._unframed_body is not None:
            self._read_unframed_body(bytes(self._unframed_body).removeprefix(b":"))
        self._raise_unframed_error()
        self.offset = self._tokenizer.get_byte_count()

    def _read_unframed_body(self, body: bytes) -> None:
        if body.startswith((b"{", b"[")):
            if len(body) > self._max_block_bytes:
                self._reject_oversized_chunk()
            self._read_block("", body)
            # One JSON value is complete, whereas more lines or deltas could have followed.
            self.has_end_marker |= b'"message"' in body and not sniffing.split_json_lines(body)
        elif body:
            self._raise_unframed_error()
            description = sniffing.identify_content(body[: sniffing.SNIFFED_BYTES])
            raise TranslationError(
                f"it is {description or f'neither SSE nor JSON, and begins {body[:80]!r}'}"
            )

    def _read_block(self, name: str, data: bytes) -> None:
        limits = self._limits
        if len(data) > 2 * limits.max_depth:  # a level of nesting takes two bytes
            if len(data) > self._max_small_bytes or not is_certainly_shallow(data, limits.max_depth):
                if exceeded_limit := find_exceeded_limit(data, limits):
                    raise TranslationError(exceeded_limit)
        if data.strip() == _DONE:
            self._raise_unframed_error()
            self.has_end_marker = True
            return
        try:
            chunk = decode_chunk(data)
        except ValueError as error:
            self._read_undecodable_block(name, data, error)
            return
        if chunk.error or chunk.base_resp or not (chunk.choices or chunk.usage) or name == "error":
            self._raise_chunk_error(name, data, chunk)
        self._handle_chunk(chunk)

    def _read_undecodable_block(self, name: str, data: bytes, error: ValueError) -> None:
        """Read several chunks without blank lines, an error, a heartbeat or a damaged chunk."""
        if lines := sniffing.split_json_lines(data):
            for line in lines:
                if not self.has_end_marker:
                    self._read_block(name, line)
        elif data.strip() and (self._decode_event(name, data) is None or b'"choices"' in data):
            error_class = TranslationError if isinstance(error, msgspec.ValidationError) else _InvalidJson
            raise error_class(f"a chunk is invalid: {error}")

    def _raise_chunk_error(self, name: str, data: bytes, chunk: Chunk) -> None:
        """Raise the error in `chunk`, if it has one."""
        match chunk.base_resp:
            case {"status_code": int(code), "status_msg": message} if code:
                raise build_upstream_error({"code": code, "message": message})
        if chunk.error or not chunk.choices or name == "error":
            self._decode_event(name, data)
        if chunk.error:
            raise build_upstream_error(chunk.error)

    def _decode_event(self, name: str, data: bytes) -> Event | None:
        """Return the heartbeat or foreign event in `data`, or raise its error, as for a Responses stream."""
        decoded = decode_leniently(data, name, self._limits)
        event = decoded.event if isinstance(decoded, DecodeResult) else decoded
        if isinstance(event, ErrorEvent):
            raise UpstreamError(event.error)
        return event

    def _raise_unframed_error(self) -> None:
        """A gateway whose own upstream fails often writes a JSON error into the body, or after `error:`."""
        text = self._tokenizer.unrecognized_lines.removeprefix(b"error:")
        if text and (event := sniffing.decode_server_error(text)):
            raise UpstreamError(event.error)


def build_upstream_error(error: object) -> UpstreamError:
    """Return the exception for an error object or message that is nested inside a chunk."""
    event = sniffing.decode_server_error(dump_json({"type": "error", "error": error}))
    return UpstreamError(build_server_error("The upstream failed.") if event is None else event.error)
