"""Detects the end of a forwarded Chat Completions stream, without parsing its chunks."""

import re

from .._json.codec import dump_json
from ..limits import DEFAULT_LIMITS
from .blocks import BLOCK_END, build_limit_error
from .filters import BodyFilter

_DONE_LINE = re.compile(rb"(?:\A|[\r\n])data: ?\[DONE\]")
# Quotes in generated text are escaped, so only a key can match.
_FINAL_FIELD = re.compile(rb'"(?:finish_reason"\s*:\s*"[^"]|error"\s*:\s*[{"])')
_TRUNCATION_ERROR = {
    "message": "The upstream's stream ended without a finish_reason or [DONE].",
    "type": "server_error",
    "param": None,
    "code": "server_error",
}


class ChatStreamFilter:
    """Passes whole blocks to `body_filter`, and ends a truncated stream with an error chunk.

    Attributes:
        is_done: Whether `[DONE]` has arrived, after which the body need not be read.
    """

    def __init__(self, body_filter: BodyFilter) -> None:
        self._body_filter = body_filter
        self._buffer = bytearray()
        self._has_final_field = False
        self.is_done = False

    def feed(self, chunk: bytes) -> bytes:
        search_start = max(0, len(self._buffer) - 3)
        self._buffer += chunk
        length = max([match.end() for match in BLOCK_END.finditer(self._buffer, search_start)], default=0)
        blocks = bytes(self._buffer[:length])
        del self._buffer[:length]
        if len(self._buffer) > DEFAULT_LIMITS.max_event_bytes:
            raise build_limit_error(f"a block exceeds max_event_bytes ({DEFAULT_LIMITS.max_event_bytes})")
        self._scan_blocks(blocks)
        return self._body_filter.feed(blocks)

    def _scan_blocks(self, blocks: bytes) -> None:
        self._has_final_field |= _FINAL_FIELD.search(blocks) is not None
        self.is_done |= b"[DONE]" in blocks and _DONE_LINE.search(blocks) is not None

    def close(self, error: Exception | None = None) -> bytes | None:
        if error is not None:
            return self._body_filter.close(error)
        remainder = bytes(self._buffer)
        self._scan_blocks(remainder)
        if not (self.is_done or self._has_final_field):
            # A client would report a partial block as invalid JSON, and never read the error.
            remainder = b"data: %b\n\n" % dump_json({"error": _TRUNCATION_ERROR})
        return self._body_filter.feed(remainder) + (self._body_filter.close() or b"")
