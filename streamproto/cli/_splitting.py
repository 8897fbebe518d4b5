"""Separates the responses that were saved to one file, and removes the HTTP headers between them.

A response begins after a status line, or at a `response.created` that has another id and restarts the
sequence numbers. Any other second `response.created` is a violation in one body, which the reader reports.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from .._codec.api import decode
from ..errors import ProtocolError
from ..events import ResponseCreated
from ._capture import ChunkRole, InputChunk, Recording
from ._chunks import count_line_breaks

_CREATED_TYPE = b'"response.created"'  # inside a JSON string, the closing quote would be escaped
_LINE_BREAK = rb"(?:\r\n|\r|\n)"
# A status line, or the request line of `curl -v`, and then at least one line that is not a body's.
_HEADERS = re.compile(
    rb"""HTTP/[\d.]{1,3}(?: \d{3}[\w '-]{0,80})?%b(?:(?!data:|event:|id:|:|\{")[^\r\n]++%b?)++[\r\n]*+"""
    % (_LINE_BREAK, _LINE_BREAK)
)
_FIELDS_BEFORE_DATA = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:event|id):[^\r\n]*+%b(?::[^\r\n]*+%b)?){1,2}\Z" % (_LINE_BREAK, _LINE_BREAK)
)
_MAX_FIELDS_BYTES = 300

type _NumberedChunks = Iterator[tuple[int, InputChunk]]


def split_responses(chunks: Iterable[InputChunk], *, is_verbatim: bool) -> Iterator[Recording]:
    """Yield a recording for each response in `chunks`. There is a first one even if `chunks` is empty."""
    splitter = _ResponseSplitter()
    numbered_chunks = itertools.chain.from_iterable(map(splitter.split_chunk, chunks))
    # `groupby` yields no group for empty input. This sentinel creates the group of response 1, and is
    # filtered from its chunks.
    sentinel = (1, None)
    groups = itertools.groupby(itertools.chain([sentinel], numbered_chunks), key=itemgetter(0))
    for response_number, group in groups:
        response_chunks = (chunk for _, chunk in group if chunk is not None)
        yield Recording(response_number, response_chunks, is_verbatim=is_verbatim)


class _ResponseSplitter:
    def __init__(self) -> None:
        self._response_number = 1
        self._is_after_headers = False
        # The current response's created event. It is large, and is decoded only if a second one follows.
        self._created_event: ResponseCreated | None = None
        self._undecoded_line: bytes | None = None

    def split_chunk(self, chunk: InputChunk) -> _NumberedChunks:
        """Yield the parts of `chunk` that are not headers, each with the number of its response."""
        line_number = chunk.line
        data = chunk.data
        start = 0
        for headers in _HEADERS.finditer(data):
            body = data[start : headers.start()]
            last_line = body[body.rfind(b"\n") + 1 :]
            if last_line.startswith((b"> ", b"< ")):  # curl's request line, whose URL may contain a key
                body = body.removesuffix(last_line)
            yield from self._split_body(line_number, body)
            line_number += count_line_breaks(data[start : headers.end()])
            start = headers.end()
            self._is_after_headers = True
        yield from self._split_body(line_number, data[start:])

    def _split_body(self, line_number: int, data: bytes) -> _NumberedChunks:
        if self._is_after_headers:
            if not data.strip():
                return
            self._is_after_headers = False
            self._begin_response(None)
        start = 0
        for previous_end, line_start, line_end in _find_created_lines(data):
            if not self._process_created_line(data[line_start:line_end]):
                continue
            block_start = _find_block_start(data, previous_end, line_start)
            if block_start > start:
                yield self._response_number, InputChunk(line_number, data[start:block_start])
            line_number += count_line_breaks(data[start:block_start])
            start = block_start
            block = data[block_start:line_end] + b"\n\n"
            yield self._response_number, InputChunk(line_number, block, ChunkRole.NEXT_RESPONSE)
            self._begin_response(data[line_start:line_end])
        if start < len(data):
            yield self._response_number, InputChunk(line_number, data[start:])

    def _begin_response(self, created_line: bytes | None) -> None:
        self._response_number += 1
        self._created_event = None
        self._undecoded_line = created_line

    def _process_created_line(self, line: bytes) -> bool:
        """Record a line that may have a created event, and return True if it begins another response."""
        if self._undecoded_line is not None:
            self._created_event = _decode_created_event(self._undecoded_line)
            self._undecoded_line = None
        first_event = self._created_event
        if first_event is None:
            self._undecoded_line = line
            return False
        event = _decode_created_event(line)
        if event is None or event.response.id == first_event.response.id:
            return False
        return (event.sequence_number or 0) <= max(first_event.sequence_number or 0, 1)


def _find_created_lines(data: bytes) -> Iterator[tuple[int, int, int]]:
    """For each line with `_CREATED_TYPE`, yield the end of the previous one, its start and its end."""
    previous_end = 0
    while (index := data.find(_CREATED_TYPE, previous_end)) >= 0:
        start = max(data.rfind(b"\n", previous_end, index), data.rfind(b"\r", previous_end, index)) + 1
        end = _find_line_end(data, index)
        yield previous_end, start, end
        previous_end = end


def _find_line_end(data: bytes, start: int) -> int:
    """Return the index of the first line break from `start`, or the length of `data`."""
    # A regular expression is far slower than find(). Windows keep the time linear if CR or LF is absent.
    window_size = 4096
    for window_start in range(start, len(data), window_size):
        window_end = window_start + window_size
        indexes = [data.find(line_break, window_start, window_end) for line_break in (b"\n", b"\r")]
        if max(indexes) >= 0:
            return min(index for index in indexes if index >= 0)
    return len(data)


def _find_block_start(data: bytes, lower_bound: int, data_line_start: int) -> int:
    """Return the index of the `event:` and `id:` lines before a `data:` line, or of that line itself."""
    search_start = max(lower_bound, data_line_start - _MAX_FIELDS_BYTES)
    fields = _FIELDS_BEFORE_DATA.search(data, search_start, data_line_start)
    return data_line_start if fields is None else fields.start()


def _decode_created_event(line: bytes) -> ResponseCreated | None:
    try:
        event = decode(line.partition(b"data:")[2])
    except ProtocolError:
        return None
    return event if isinstance(event, ResponseCreated) else None
