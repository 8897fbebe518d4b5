"""Splits bytes into server-sent event blocks, as the WHATWG HTML standard defines them.

`Tokenizer._read_line` implements the standard. Nearly every block is a few short lines, called its prefix,
and one line of data, so such blocks are parsed in one step: by `feed` if a chunk is exactly one of them,
and by `_read_simple_blocks` if it has many. All paths give the same blocks and offsets for any chunking.
"""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import repeat
from operator import itemgetter
from typing import Final, final

BOM: Final = b"\xef\xbb\xbf"

COMMENT: Final = "\n"
"""In place of a block's name, for a comment that is the first line of a block. No name has a line break."""

type Token = tuple[str, bytes, int]
"""A block's name ("" if it has none), its data, whose encoding is unchecked, and its offset in the input."""

_LF: Final = 10
_CR: Final = 13
_COLON: Final = 58  # the first byte of a comment
_D: Final = 100  # the first byte of "data"
_E: Final = 101  # the first byte of "event"
_MAX_SMALL_BLOCK_BYTES: Final = 1024
_MIN_FRAGMENT_BYTES: Final = 1024  # smaller ones are joined, so that their overhead stays small
_MAX_UNRECOGNIZED_BYTES: Final = 8 * 1024
_MAX_CACHED_LINE_BYTES: Final = 100
_MAX_CACHED_LINES: Final = 512
_FIELD_NAMES: Final = (b"data", b"event", b"id", b"retry", BOM)

# The name that an `event:` line sets, by the line with its line break. A stream has few distinct ones.
_NAME_BY_LINE: Final[dict[bytes, str]] = {}
# A prefix that is not an `event:` line and `data: `. It may have an id or a comment, or lack the space.
_match_prefix: Final = re.compile(
    rb"(?:id: ?([^\r\n\0]*+)\r?\n|(?!event:.*\ndata: ))"
    rb"(?:(event:[^\n]*+\n)(?::[^\r\n]*+\r?\n)?+)?+data: ?"
).match
_NO_NAME_LINES: Final[Iterator[bytes]] = repeat(b"")
_swap_first_lines: Final = itemgetter(1, 0, 2)


@final
class Tokenizer:
    """An incremental SSE parser that retains only the unfinished block."""

    __slots__ = (
        "_data",
        "_event_id",
        "_extra_data",
        "_follows_cr",
        "_fragment_bytes",
        "_fragments",
        "_is_name_last",
        "_line_offset",
        "_max_block_bytes",
        "_name",
        "_prefix",
        "_prefix_name",
        "_terminator",
        "_unrecognized_offset",
        "block_offset",
        "has_overflowed",
        "id_changes",
        "last_event_id",
        "retry",
        "unrecognized_lines",
    )

    def __init__(self, max_block_bytes: int) -> None:
        self._max_block_bytes = max_block_bytes
        # The offset of the unfinished block.
        self.block_offset = 0
        # The last reconnection time, in milliseconds.
        self.retry: int | None = None
        # A block has exceeded the size limit. All later input is ignored.
        self.has_overflowed = False
        # The beginning of the lines that are no SSE fields, in the last block that had any.
        self.unrecognized_lines = b""
        self._unrecognized_offset = 0
        # The event id at the end of the last complete block.
        self.last_event_id = b""
        # If set, this receives the offset and the new event id of each block that has an `id` field.
        self.id_changes: list[tuple[int, bytes]] | None = None
        # The unfinished block. `_line_offset` is the offset of its unfinished line, or -1 between blocks.
        self._line_offset = -1
        self._name = ""
        self._data: bytes | None = None
        self._extra_data: bytearray | None = None
        self._event_id: bytes | None = None
        self._fragments: list[bytes] | None = None  # of the unfinished line
        self._fragment_bytes = 0
        self._follows_cr = False
        # The last `event:` line that was parsed came after its block's data.
        self._is_name_last = False
        # The prefix, the name and the terminator of the last chunk that was exactly one block.
        self._prefix = b"data: "
        self._prefix_name = ""
        self._terminator = b"\n\n"

    def get_byte_count(self) -> int:
        """Return the number of bytes that have been fed."""
        return self.block_offset if self._line_offset < 0 else self._line_offset + self._fragment_bytes

    def is_clean_boundary(self) -> bool:
        """Return True if the input so far ends between two blocks, and has had no unrecognized line."""
        return self._line_offset < 0 and not self.unrecognized_lines

    def feed(self, chunk: bytes) -> list[Token]:
        """Return the blocks that `chunk` completes, and the comments among them."""
        size = len(chunk)
        if self._line_offset >= 0 or size > self._max_block_bytes:
            return self._read_chunk(chunk)
        # A line break between the prefix and the terminator shows that the chunk has several blocks. In a
        # large chunk, searching for one is cheaper than copying the data first.
        if size > _MAX_SMALL_BLOCK_BYTES and chunk.find(_LF, 2 * _MAX_CACHED_LINE_BYTES) < size - 3:
            return self._read_chunk(chunk)
        if not chunk.startswith(self._prefix):
            if size == 0 or chunk[0] != _E or not self._read_prefix(chunk):
                return self._read_irregular_block(chunk)
        if chunk.endswith(self._terminator):
            data = chunk[len(self._prefix) : -len(self._terminator)]
            if _LF not in data and _CR not in data:
                offset = self.block_offset
                self.block_offset = offset + size
                return [(self._prefix_name, data, offset)]
        self._terminator = b"\r\n\r\n" if chunk.endswith(b"\r\n") else b"\n\n"
        return self._read_chunk(chunk)

    def _read_prefix(self, chunk: bytes) -> bool:
        """Store the prefix of `chunk` and return True if it is a known `event:` line and `data: `."""
        name_line = chunk[: chunk.find(_LF, 0, _MAX_CACHED_LINE_BYTES) + 1]
        name = _NAME_BY_LINE.get(name_line)
        if name is None:
            return False
        self._prefix = name_line + b"data: "
        self._prefix_name = name
        return chunk.startswith(self._prefix)

    def _read_irregular_block(self, chunk: bytes) -> list[Token]:
        """Consume a chunk that begins between blocks, and is probably one block with an uncommon prefix."""
        match = _match_prefix(chunk)
        terminator_size = 2 if chunk.endswith(b"\n\n") else 4
        if match is None or (terminator_size == 4 and not chunk.endswith(b"\r\n\r\n")):
            return self._read_chunk(chunk)
        prefix, event_id, name_line = match.group(0, 1, 2)
        data = chunk[len(prefix) : -terminator_size]
        name = "" if name_line is None else _NAME_BY_LINE.get(name_line)
        if name is None or _LF in data or _CR in data:
            return self._read_chunk(chunk)
        offset = self.block_offset
        if event_id is not None:
            self._set_event_id(event_id)
        elif prefix.endswith(b" "):
            self._prefix = prefix
            self._prefix_name = name
        self.block_offset = offset + len(chunk)
        return [(name, data, offset)]

    def _read_chunk(self, chunk: bytes) -> list[Token]:
        tokens: list[Token] = []
        size = len(chunk)
        has_cr = _CR in chunk
        position = 0
        while position < size and not self.has_overflowed:
            may_hold_block = size - position > _MAX_CACHED_LINE_BYTES and size <= self._max_block_bytes
            if self._line_offset < 0 and may_hold_block and chunk[position] != _COLON:
                position = self._read_simple_blocks(chunk, position, has_cr, tokens)
                if position == size:
                    break
                # The next block may be small, and have an uncommon prefix.
                terminator = b"\r\n\r\n" if has_cr else b"\n\n"
                terminator_start = chunk.find(terminator, position, position + _MAX_SMALL_BLOCK_BYTES)
                end = terminator_start + len(terminator)
                is_entire_chunk = end - position == size  # it has been tried as one block already
                if terminator_start > position and not is_entire_chunk:
                    tokens += self._read_irregular_block(chunk[position:end])
                    position = end
                    continue
            end = chunk.find(_LF, position) + 1 or size
            if has_cr:  # splitlines() ends lines at CR, LF and CRLF, exactly as SSE does
                for line in chunk[position:end].splitlines(True):
                    self._read_line(line, tokens)
            else:
                self._read_line(chunk[position:end], tokens)
            position = end
        return tokens

    def _read_simple_blocks(self, chunk: bytes, position: int, has_cr: bool, tokens: list[Token]) -> int:
        """Consume blocks from `position` while each has a known or no name, and return the new position."""
        first_byte = chunk[position]
        if first_byte != _E and first_byte != _D:
            return position
        line_break = b"\r\n" if has_cr else b"\n"
        data_end = -len(line_break)
        offset = self.block_offset
        chunk_offset = offset - position
        source = BytesIO(chunk)  # reading a line from it is a search and a copy in one step
        if position:
            source.seek(position)
        blocks: Iterator[tuple[bytes, bytes, bytes]]
        if first_byte == _E:
            blocks = zip(source, source, source)  # noqa: B905
        elif self._is_name_last:
            blocks = map(_swap_first_lines, zip(source, source, source))  # noqa: B905
        else:
            blocks = zip(_NO_NAME_LINES, source, source)  # noqa: B905
        previous_name_line = b""
        name = ""
        framing_size = len(line_break)  # of the lines other than the data line
        for name_line, data_line, blank_line in blocks:
            if name_line != previous_name_line:  # a comparison is cheaper than a hash
                try:
                    name = _NAME_BY_LINE[name_line]
                except KeyError:
                    break
                previous_name_line = name_line
                framing_size = len(name_line) - data_end
            if blank_line != line_break or not data_line.startswith(b"data: "):
                break
            if has_cr and data_line.find(_CR) != len(data_line) - 2:
                break
            tokens.append((name, data_line[6:data_end], offset))
            offset += len(data_line) + framing_size
        self.block_offset = offset
        return offset - chunk_offset

    def _read_line(self, line: bytes, tokens: list[Token]) -> None:
        """Consume a line, or the fragment of one that a chunk begins or ends with."""
        if self.has_overflowed:
            return
        offset = self.block_offset if self._line_offset < 0 else self._line_offset
        if self._follows_cr:
            self._follows_cr = False
            if line == b"\n":  # the second byte of a CRLF that a chunk boundary has split
                if offset == self.block_offset:
                    self._finish_block(offset + 1, tokens)
                elif offset + 1 - self.block_offset > self._max_block_bytes:
                    self._discard_oversized_block()
                else:
                    self._line_offset = offset + 1
                return

        fragments = self._fragments
        end_offset = offset + self._fragment_bytes + len(line)
        last_byte = line[-1]
        is_blank = fragments is None and (line[0] == _LF or line[0] == _CR)
        if (offset if is_blank else end_offset) - self.block_offset > self._max_block_bytes:
            self._discard_oversized_block()
            return
        self._line_offset = offset
        if last_byte != _LF and last_byte != _CR:
            self._fragment_bytes = end_offset - offset
            if fragments is None:
                self._fragments = [line]
            elif len(fragments[-1]) < _MIN_FRAGMENT_BYTES:
                fragments[-1] += line
            else:
                fragments.append(line)
            return

        if is_blank:
            self._finish_block(end_offset, tokens)
        else:
            if fragments is not None:
                fragments.append(line)
                line = b"".join(fragments)
                fragments.clear()
                self._fragments = None
                self._fragment_bytes = 0
            self._parse_line(line, tokens)
            self._line_offset = end_offset
        if last_byte == _CR:
            self._follows_cr = True
            self._line_offset = end_offset

    def _discard_oversized_block(self) -> None:
        self.has_overflowed = True
        self._line_offset = self.block_offset
        self._fragments = None
        self._fragment_bytes = 0
        self._data = None
        self._extra_data = None

    def _parse_line(self, line: bytes, tokens: list[Token]) -> None:
        """Parse the line at `_line_offset`, which is not blank and may end in its line break."""
        if self._line_offset == 0:
            line = line.removeprefix(BOM)
        if line.startswith(b"data:"):  # one slice, because the line may be very long
            line_break_size = 2 if line.endswith(b"\r\n") else 1 if line[-1] == _LF or line[-1] == _CR else 0
            self._append_data(line[6 if line.startswith(b"data: ") else 5 : len(line) - line_break_size])
            return
        content = line.rstrip(b"\r\n")
        field, _, value = content.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"event":
            self._name = value.decode("utf-8", "replace")
            self._is_name_last = self._data is not None
            if len(line) <= _MAX_CACHED_LINE_BYTES and line.endswith(b"\n"):
                if len(_NAME_BY_LINE) >= _MAX_CACHED_LINES:
                    _NAME_BY_LINE.clear()
                _NAME_BY_LINE[line] = self._name
        elif field == b"data":
            self._append_data(b"")
        elif field == b"id":
            if 0 not in value:
                self._event_id = value
        elif field == b"retry":
            if value.isdigit() and len(value) < 100:
                self.retry = int(value)
        elif field:
            if self._unrecognized_offset != self.block_offset:
                self._unrecognized_offset = self.block_offset
                self.unrecognized_lines = b""
            self.unrecognized_lines += content[: _MAX_UNRECOGNIZED_BYTES - len(self.unrecognized_lines)]
        elif content and self._line_offset == self.block_offset:
            tokens.append((COMMENT, content, self.block_offset))

    def _append_data(self, value: bytes) -> None:
        if self._data is None:
            self._data = value
            return
        if self._extra_data is None:
            self._extra_data = bytearray()
        self._extra_data += b"\n"
        self._extra_data += value

    def _set_event_id(self, event_id: bytes) -> None:
        self.last_event_id = event_id
        if self.id_changes is not None:
            self.id_changes.append((self.block_offset, event_id))

    def _finish_block(self, end_offset: int, tokens: list[Token]) -> None:
        if self._event_id is not None:
            self._set_event_id(self._event_id)
            self._event_id = None
        if self._data is not None:
            data = self._data if self._extra_data is None else b"".join((self._data, self._extra_data))
            tokens.append((self._name, data, self.block_offset))
            self._data = None
            self._extra_data = None
        self._name = ""
        self.block_offset = end_offset
        self._line_offset = -1

    def finish(self) -> Token | None:
        """End the input. Return the block that a blank line would have completed, if there is one."""
        if self._line_offset < 0:
            return None
        if self._fragments is not None:
            line = b"".join(self._fragments)
            start = line[:16].removeprefix(BOM) if self._line_offset == 0 else line[:16]
            # Input that is truncated inside a field name is not an unrecognized line.
            if not any([name.startswith(start) for name in _FIELD_NAMES]):
                self._parse_line(line, [])
        if self._data is None:
            return None
        return self._name, b"".join((self._data, self._extra_data or b"")), self.block_offset
