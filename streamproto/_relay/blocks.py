"""Redacts an SSE stream of any API. It adds and removes no block, and one without a secret keeps its bytes.

So it finds the blocks in the raw bytes: the tokenizer would drop lines that some clients read.
"""

import re
from collections import deque
from collections.abc import Sequence

from .. import rules
from .._json.codec import dump_json, load_untrusted_json
from .._json.structure import exceeds_depth
from .._writer.redaction.documents import may_have_logprobs, redact_document
from .._writer.redaction.matching import Matcher
from .._writer.redaction.redactor import Redactor
from ..errors import LimitExceeded
from ..limits import DEFAULT_LIMITS
from .fragments import Document, JoinedValue, Path, find_fragments

REPLACEMENT = "[REDACTED]"

BLOCK_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_LINE = re.compile(rb"((?:\xef\xbb\xbf)?(?:data|event|id|retry): ?|)([^\r\n]*)(\r\n|\r|\n|\Z)")
_VALUE_BYTES = 1024


class _Line:
    """A line of a block: its field name with the colon, if it has one, then its value and its line break."""

    __slots__ = ("document", "line_break", "prefix", "value")

    def __init__(self, prefix: bytes, value: bytes, line_break: bytes) -> None:
        self.prefix = prefix
        self.value = value
        self.line_break = line_break
        self.document = _parse_document(value)


def _parse_document(data: bytes) -> Document | None:
    if not data.lstrip().startswith(b"{"):
        return None
    if exceeds_depth(data, DEFAULT_LIMITS.max_depth):
        raise build_limit_error(f"a block exceeds max_depth ({DEFAULT_LIMITS.max_depth})")
    try:
        return Document(load_untrusted_json(data))
    except ValueError:
        return None


def _parse_block(block: bytes) -> list[_Line]:
    """Return the lines of `block`. JSON that spans several `data` lines, or the whole block, becomes one."""
    if block.lstrip().startswith(b"{") and (whole_line := _Line(b"", block, b"")).document is not None:
        whole_line.value = block.rstrip()
        whole_line.line_break = block[len(whole_line.value) :]
        return [whole_line]
    lines = [_Line(*fields) for fields in _LINE.findall(block)[:-1]]
    data_lines = [line for line in lines if b"data" in line.prefix]
    if len(data_lines) > 1:
        data = b" ".join([line.value for line in data_lines])
        joined_line = _Line(data_lines[0].prefix, data, data_lines[0].line_break)
        if joined_line.document is not None:
            lines[lines.index(data_lines[0])] = joined_line
            return [line for line in lines if line is joined_line or b"data" not in line.prefix]
    return lines


class BlockRedactor:
    """A `BodyFilter` that withholds a block while its last characters may begin a secret."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._matcher = Matcher(secrets, REPLACEMENT)
        self._redactor = Redactor(secrets, replacement=REPLACEMENT)
        self._buffer = bytearray()
        self._blocks: deque[tuple[list[_Line], int]] = deque()  # the unreleased ones, with their sizes
        self._value_by_path: dict[Path, JoinedValue] = {}
        self._unresolved_values: set[JoinedValue] = set()
        self._held_byte_count = 0

    def feed(self, chunk: bytes) -> bytes:
        search_start = max(0, len(self._buffer) - 3)
        self._buffer += chunk
        block_start = 0
        for block_end in [match.end() for match in BLOCK_END.finditer(self._buffer, search_start)]:
            self._add_block(bytes(self._buffer[block_start:block_end]))
            block_start = block_end
        del self._buffer[:block_start]
        if len(self._buffer) > DEFAULT_LIMITS.max_event_bytes:
            raise build_limit_error(f"a block exceeds max_event_bytes ({DEFAULT_LIMITS.max_event_bytes})")
        if self._held_byte_count > DEFAULT_LIMITS.max_held_bytes:
            raise build_limit_error(f"redaction exceeds max_held_bytes ({DEFAULT_LIMITS.max_held_bytes})")
        return self._release_blocks()

    def close(self, error: Exception | None = None) -> bytes | None:
        return self.finish_body() if error is None else None

    def finish_body(self) -> bytes:
        if self._buffer:
            self._add_block(bytes(self._buffer))
        self._resolve_values(self._unresolved_values)
        return self._release_blocks()

    def _add_block(self, block: bytes) -> None:
        lines = _parse_block(block)
        self._blocks.append((lines, len(block)))
        self._held_byte_count += len(block)
        for line in lines:
            if line.document is not None:
                self._scan_document(line.document)
            elif line.value == b"[DONE]":  # the server may keep the body open
                self._resolve_values(self._unresolved_values)

    def _scan_document(self, document: Document) -> None:
        continued_values = set()
        for path, parent, key in find_fragments(document.fields):
            value = self._value_by_path.get(path)
            if value is None:
                value = self._value_by_path[path] = JoinedValue(self._matcher, path, type(parent[key]) is str)
                self._held_byte_count += _VALUE_BYTES
            self._held_byte_count += len(parent[key])
            continued_values.add(value)
            if value.add_fragment(document, parent, key):
                self._unresolved_values.add(value)
            else:
                self._unresolved_values.discard(value)
                value.resolve_fragments()
        if continued_values and self._unresolved_values:
            # Otherwise reasoning that ends in the first letter of a secret would delay the whole answer.
            paused_values = self._unresolved_values - continued_values
            self._resolve_values({value for value in paused_values if value.can_release_early()})

    def _resolve_values(self, values: set[JoinedValue]) -> None:
        for value in values:
            value.resolve_fragments()
        self._unresolved_values = self._unresolved_values - values

    def _release_blocks(self) -> bytes:
        output: list[bytes] = []
        while self._blocks:
            lines, byte_count = self._blocks[0]
            if any([line.document is not None and line.document.unresolved_count for line in lines]):
                break
            self._blocks.popleft()
            self._held_byte_count -= byte_count
            for line in lines:
                output += line.prefix, self._redact_value(line), line.line_break
        return b"".join(output)

    def _redact_value(self, line: _Line) -> bytes:
        is_modified = line.document is not None and line.document.is_modified
        data = dump_json(line.document.fields) if line.document is not None and is_modified else line.value
        if data == b"[DONE]" or not (self._matcher.may_match_json(data) or may_have_logprobs(data)):
            return data
        if b"event" in line.prefix:  # like `type`, it is kept if it is one of the protocol's names
            name: str = redact_document(self._matcher, DEFAULT_LIMITS, data.decode(errors="replace"), "type")
            return name.encode()
        return self._redactor.redact_bytes(data)


def build_limit_error(message: str) -> LimitExceeded:
    rule = rules.LIMIT_EXCEEDED
    return LimitExceeded(rules.Violation(rule.name, rule.severity, message, 0, None, None))
