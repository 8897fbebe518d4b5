"""Detects a file's format from its name and first lines, and parses the formats that are not archives."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator

from .._json.codec import is_json, sanitize_json
from ._archives import read_archive
from ._capture import ARCHIVE_FORMATS, Capture, InputChunk, Recording, iterate_body_chunks
from ._chunks import (
    CaptureFormatError,
    PeekableChunks,
    count_line_breaks,
    decompress_chunks,
    iterate_lines,
    join_document,
    split_into_chunks,
    transcode_to_utf8,
)
from ._messages import CLIENT_FRAME, STREAM_ID_FIELD, assign_role, get_message_type
from ._splitting import split_responses

FORMATS = ("sse", "events", "websocket", *ARCHIVE_FORMATS)

_FORMAT_BY_SUFFIX = {".ws.jsonl": "websocket", ".har": "har", ".yaml": "cassette", ".yml": "cassette"}
_MAX_DETECTION_MESSAGES = 100
_MAX_YAML_DETECTION_LINES = 10
_MAX_QUOTED_BYTES = 400
_MAX_PREAMBLE_LINES = 10_000
_GREP_OUTPUT_WARNING = (
    "read as the output of `grep data:`. If a server sent it like this, with no blank lines, "
    "clients cannot read it: pass --format sse"
)

_CURL_LOG_LINE = re.compile(
    rb"[*<>](?: |\s*\Z)|[{}] \[\d+ bytes data\]|Note: "  # from `curl -v`
    rb"| +% Total| +Dload|[ \d]{2}\d [ \d.kM]{10}"  # its progress meter
)
_ARCHIVE_KEY = rb"(?:(?:http_)?interactions|requests?|responses|version|recorded_with)"
_YAML_ARCHIVE = re.compile(rb"---|%%YAML|(?:- )?%b:|- response:" % _ARCHIVE_KEY)
_JSON_ARCHIVE = re.compile(rb'[\s\[]*\{\s*"(?:log"\s*:\s*\{|%b"\s*:)' % _ARCHIVE_KEY)
_DATA_FIELD = re.compile(rb"(?:\d+:)?data:")  # `grep -n` numbers its lines
_VALUE_SEPARATOR = re.compile(r"[\s,\[\]]*")

_RESPONSE_EVENT = re.compile(rb'"type"\s*:\s*"(?:response\.|error")')
_EXCHANGE_KEY = re.compile(rb"""(?i)(?:request|headers|ur[il]|path)["']?:""")
_CREDENTIAL_KEY = re.compile(rb"""(?i)(?:headers|ur[il])["']?:|[?&]\w+=""")
_JSON_ERROR = re.compile(rb'\s*\{\s*"error"')
_SSE_LINE = re.compile(rb":|(?:data|event): ?\S")
_YAML_LINE = re.compile(rb"""[-?](?: |\s*\Z)|!|["']?[\w$/][^\r\n]{0,200}?:(?: |\s*\Z)""")


def read_capture(chunks: Iterable[bytes], path: str = "", format: str | None = None) -> Capture:
    """Open a capture. Unless it is one JSON or YAML document, this reads only enough to detect the format.

    Args:
        chunks: The file's bytes.
        path: The file's path, whose suffix may imply the format.
        format: One of `FORMATS`, or None to detect it.

    Raises:
        CaptureFormatError: The file cannot be parsed.
    """
    format = format or _get_format_from_suffix(path)
    source = PeekableChunks(transcode_to_utf8(decompress_chunks(chunks)))
    if format in ARCHIVE_FORMATS:
        return _require_archive(join_document(source.consume_chunks()))
    start_line = _skip_preamble(source)
    if format == "sse":
        body_chunks = iterate_body_chunks(source.consume_chunks(), start_line)
        return Capture("sse", [Recording(1, body_chunks, is_verbatim=True)])

    first_line = next(source.peek_lines(), b"")
    if format is None and _is_yaml_archive(first_line, source):
        return _require_archive(join_document(source.consume_chunks()), start_line)
    if _is_json_document(first_line, source):
        return _read_json_document(join_document(source.consume_chunks()), start_line, format)

    format_warning = None
    if format is None:
        if _is_grep_output(first_line, source):
            format_warning = _GREP_OUTPUT_WARNING
        if format_warning or first_line.lstrip().startswith(b"{"):
            format = _detect_message_format(_iterate_json_lines(source.peek_chunks(), start_line))
    if format is None:
        if first_line.lstrip().startswith(b"{") or _may_be_yaml(source):
            return _read_unidentified_document(join_document(source.consume_chunks()), start_line)
        return _read_sse(source.consume_chunks(), start_line)
    return _read_messages(_iterate_json_lines(source.consume_chunks(), start_line), format, format_warning)


def _read_archive_at(document: bytes, start_line: int) -> Capture | None:
    return read_archive(b"\n" * (start_line - 1) + document)  # so that a syntax error has the file's line


def _require_archive(document: bytes, start_line: int = 1) -> Capture:
    capture = _read_archive_at(document, start_line)
    if capture is None:
        raise CaptureFormatError("the document has neither a recorded exchange nor a Responses stream")
    return capture


def _read_unidentified_document(document: bytes, start_line: int) -> Capture:
    """Read a recording with an unknown layout, or else a body that a server sent instead of a stream."""
    # The violation for such a body quotes its beginning, which in a recording may contain credentials.
    if _CREDENTIAL_KEY.search(document, 0, _MAX_QUOTED_BYTES) and not _JSON_ERROR.match(document):
        return _require_archive(document, start_line)
    try:
        capture = _read_archive_at(document, start_line)
    except CaptureFormatError:
        if _EXCHANGE_KEY.search(document):
            raise
        capture = None
    return capture or _read_sse(split_into_chunks(document), start_line)


def _read_json_document(document: bytes, start_line: int, format: str | None) -> Capture:
    if _JSON_ARCHIVE.match(document):
        return _require_archive(document, start_line)
    format = format or _detect_message_format(_iterate_json_values(document, start_line))
    if format is None:
        return _read_unidentified_document(document, start_line)
    return _read_messages(_iterate_json_values(document, start_line), format)


def _read_sse(chunks: Iterable[bytes], start_line: int) -> Capture:
    """Read an SSE body, or unrecognized content, which the library then identifies in a violation."""
    return Capture("sse", split_responses(iterate_body_chunks(chunks, start_line), is_verbatim=True))


def _read_messages(messages: Iterable[InputChunk], format: str, format_warning: str | None = None) -> Capture:
    if format == "websocket":
        return Capture(format, [Recording(1, map(assign_role, messages), is_websocket=True)])
    blocks = (InputChunk(message.line, b"data: %b\n\n" % message.data) for message in messages)
    return Capture(format, split_responses(blocks, is_verbatim=False), format_warning)


# Detection


def _get_format_from_suffix(path: str) -> str | None:
    path = path.removesuffix(".gz")
    for suffix, format in _FORMAT_BY_SUFFIX.items():
        if path.endswith(suffix):
            return format
    return None


def _skip_preamble(source: PeekableChunks) -> int:
    """Skip leading blank lines, HTTP headers and curl's log. Return the number of the body's first line."""
    line_number = 1
    byte_count = 0
    is_in_headers = False
    for line in itertools.islice(source.peek_lines(), _MAX_PREAMBLE_LINES):
        if line.isspace():
            is_in_headers = False
        elif line.startswith(b"HTTP/"):
            is_in_headers = True
        elif not is_in_headers and not _CURL_LOG_LINE.match(line):
            break
        line_number += 1
        byte_count += len(line)
    source.skip_bytes(byte_count)
    return line_number


def _is_yaml_archive(first_line: bytes, source: PeekableChunks) -> bool:
    """Return True if the first line that is neither blank nor a comment begins a cassette."""
    if not _is_yaml_comment(first_line):
        return _YAML_ARCHIVE.match(first_line) is not None
    lines = itertools.islice(source.peek_lines(), _MAX_PREAMBLE_LINES)
    return _YAML_ARCHIVE.match(next(itertools.filterfalse(_is_yaml_comment, lines), b"")) is not None


def _may_be_yaml(source: PeekableChunks) -> bool:
    """Return True if a YAML key or list item precedes any line that only SSE would have."""
    lines = itertools.filterfalse(
        _is_yaml_comment, itertools.islice(source.peek_lines(), _MAX_PREAMBLE_LINES)
    )
    has_yaml_line = False
    for line in itertools.islice(lines, _MAX_YAML_DETECTION_LINES):
        if _SSE_LINE.match(line):
            return False
        if not line.startswith((b"id:", b"retry:")):  # these are both SSE fields and common keys
            has_yaml_line = has_yaml_line or _YAML_LINE.match(line) is not None
            if not has_yaml_line:
                return False
    return has_yaml_line


def _is_yaml_comment(line: bytes) -> bool:
    return line.isspace() or line.startswith(b"#")


def _is_json_document(first_line: bytes, source: PeekableChunks) -> bool:
    """Return True for JSON in any layout but one object per line. The first of those may be malformed."""
    text = first_line.lstrip()
    if text.startswith(b"[") or _JSON_ARCHIVE.match(text):
        return True
    if not text.startswith(b"{"):
        return False
    return not _is_json_object(text) and not _is_json_object(_peek_second_line(source))


def _is_grep_output(first_line: bytes, source: PeekableChunks) -> bool:
    """Return True if a complete event's `data:` line is followed by another, with no blank line between."""
    field = _DATA_FIELD.match(first_line)
    if field is None or not _DATA_FIELD.match(_peek_second_line(source)):
        return False
    return _is_json_object(first_line[field.end() :])


def _peek_second_line(source: PeekableChunks) -> bytes:
    return next(itertools.islice(source.peek_lines(), 1, None), b"")


def _is_json_object(line: bytes) -> bool:
    data = line.strip()
    return data.startswith(b"{") and data.endswith(b"}") and is_json(sanitize_json(data))


def _detect_message_format(messages: Iterable[InputChunk]) -> str | None:
    """Return `websocket` or `events`, or None if the first messages are not those of the Responses API."""
    for message in itertools.islice(messages, _MAX_DETECTION_MESSAGES):
        if not message.data.startswith(b"{"):
            break
        message_type = get_message_type(message.data)
        if message_type is not None and "." not in message_type and message_type != "error":
            continue  # any event in it is nested, as in a recording
        if message_type is None and _EXCHANGE_KEY.search(message.data.partition(b'"response.')[0]):
            break  # a malformed recording
        if CLIENT_FRAME.search(message.data) or STREAM_ID_FIELD.search(message.data):
            return "websocket"
        if _RESPONSE_EVENT.search(message.data):
            return "events"
    return None


# JSON messages


def _iterate_json_lines(chunks: Iterable[bytes], start_line: int) -> Iterator[InputChunk]:
    """Yield each line that is not blank, without any `data:` prefix."""
    for line_number, line in enumerate(iterate_lines(chunks), start_line):
        if field := _DATA_FIELD.match(line):
            line = line[field.end() :]
        if data := line.strip():
            yield InputChunk(line_number, data)


def _iterate_json_values(document: bytes, line_number: int) -> Iterator[InputChunk]:
    """Yield the values of an array, or consecutive values as jq prints them, each joined into one line.

    At a syntax error, the rest of `document` is yielded as the last value.
    """
    text = document.decode(errors="surrogateescape")
    decoder = json.JSONDecoder(parse_int=str)  # int() is quadratic, and only the value's end is needed
    end = 0
    while (separator := _VALUE_SEPARATOR.match(text, end)) and separator.end() < len(text):
        line_number += count_line_breaks(separator[0].encode())
        start = separator.end()
        try:
            _, end = decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            end = len(text)
        data = text[start:end].encode(errors="surrogateescape")
        yield InputChunk(line_number, b" ".join(data.splitlines()))
        line_number += count_line_breaks(data)
