"""Converts a JSON or YAML recording to a capture: numbers its entries, and decides which of them are read.

Only bodies and messages leave this module. A URL or a header may contain a key, so those are used to classify
a body and are never passed on.
"""

import contextlib
import re

from ._bodies import RESPONSES_EVENT, BodyDecompressor, convert_to_bytes, decode_chunks
from ._capture import Capture, Recording, SkippedEntry, iterate_body_chunks
from ._chunks import CaptureFormatError
from ._documents import iterate_documents
from ._fields import BODY_KEY, REQUEST_KEY, RESPONSE_KEY, select_values
from ._messages import MessageList, build_sse_chunk, build_websocket_chunk
from ._search import Entry, EntrySearch

_STARTING_AFTER_PARAMETER = re.compile(r"[?&]starting_after=(\d{1,18})\b", re.ASCII)
_ENTRY_LIST_KEY = re.compile("(?:http)?interactions|entries|responses")
_BODY_FILE_KEY = re.compile("(?:body)?file(?:name)?")
_MIN_ERROR_STATUS = 400


def read_archive(data: bytes) -> Capture | None:
    """Return the capture in JSON or YAML `data`, or None if it has neither an exchange nor a stream.

    Raises:
        CaptureFormatError: The first document is malformed, or `data` exceeds a limit.
    """
    documents = []
    syntax_error = None
    try:
        for document in iterate_documents(data):
            documents.append(document)
    except CaptureFormatError as error:
        syntax_error = error
    root = documents[0] if len(documents) == 1 else documents
    decompressor = BodyDecompressor()
    try:
        entries = EntrySearch(decompressor).find_entries(root)
        results = [_classify_entry(number, entry, decompressor) for number, entry in enumerate(entries, 1)]
    except RecursionError:
        raise CaptureFormatError("the document is nested deeper than Python's stack allows") from None
    decompressor.check_limit()

    har_log = root.get("log") if isinstance(root, dict) else None
    is_har = isinstance(har_log, dict) and "entries" in har_log
    if not any(_is_recorded_entry(entry, root) for entry in entries):
        if syntax_error is not None:
            raise syntax_error
        if not is_har and not any(isinstance(value, list) for value in select_values(root, _ENTRY_LIST_KEY)):
            return None
    if not any(isinstance(result, Recording) for result in results):
        results = list(map(_add_cause, results, entries, strict=True))
    if syntax_error is not None:  # the documents before it are still read
        results.append(SkippedEntry(len(results) + 1, syntax_error))
    return Capture("har" if is_har else "cassette", results)


def _is_recorded_entry(entry: Entry, root: object) -> bool:
    """Return False if `entry` may be a server's own output, such as an error with a path and a status."""
    if entry.body is not None and entry.body.has_events:
        return True
    if entry.exchange is root and not select_values(root, RESPONSE_KEY):
        return False
    return bool(entry.metadata.url or select_values(entry.exchange, REQUEST_KEY))


def _add_cause(result: Recording | SkippedEntry, entry: Entry) -> Recording | SkippedEntry:
    """Return `result` with the reason why a request to a Responses URL has no stream."""
    if not isinstance(result, SkippedEntry) or not entry.has_responses_url:
        return result
    if entry.metadata.status >= _MIN_ERROR_STATUS:
        return result._replace(reason=f"the response has HTTP status {entry.metadata.status}")
    responses = select_values(entry.exchange, RESPONSE_KEY)
    responses += [body for response in responses for body in select_values(response, BODY_KEY)]
    if any(select_values(response, _BODY_FILE_KEY) for response in responses):
        return result._replace(reason="the body is in a separate file: pass that file instead")
    return result._replace(cause=f"in entry {result.number}, the response is not an event stream")


def _classify_entry(number: int, entry: Entry, decompressor: BodyDecompressor) -> Recording | SkippedEntry:
    body = entry.body
    expects_stream = entry.has_responses_url and entry.metadata.status < _MIN_ERROR_STATUS
    parameter = _STARTING_AFTER_PARAMETER.search(entry.metadata.url)
    starting_after = None if parameter is None else int(parameter[1])
    if body is not None and (body.has_events or expects_stream):
        if not isinstance(body, MessageList):
            data = body.data
        elif body.is_websocket or entry.metadata.url.startswith(("ws:", "wss:")):
            return Recording(number, map(build_websocket_chunk, body.records), is_websocket=True)
        else:
            return Recording(number, map(build_sse_chunk, body.records), starting_after=starting_after)
    elif expects_stream and _is_declared_stream(entry):
        try:
            data = _read_declared_body(entry, decompressor)
        except CaptureFormatError as error:
            return SkippedEntry(number, error)
        if not data:
            return SkippedEntry(number, "the body was not recorded")
    else:
        return SkippedEntry(number)
    chunks = iterate_body_chunks(decompressor.iterate_chunks(data))
    return Recording(number, chunks, is_verbatim=True, starting_after=starting_after)


def _is_declared_stream(entry: Entry) -> bool:
    """Return True if the content type is that of SSE or, if none was recorded, the body has an event."""
    if entry.metadata.content_type:
        return "text/event-stream" in entry.metadata.content_type
    responses = select_values(entry.exchange, RESPONSE_KEY) or [entry.exchange]
    with contextlib.suppress(CaptureFormatError):
        data = _find_body_field(responses)
        return b"\ndata:" in data and RESPONSES_EVENT.search(data) is not None
    return False


def _read_declared_body(entry: Entry, decompressor: BodyDecompressor) -> bytes:
    """Return a body that is not SSE, although its content type is, so that the reader reports what it is.

    Raises:
        CaptureFormatError: The body cannot be decoded.
    """
    data = _find_body_field(select_values(entry.exchange, RESPONSE_KEY) or [entry.exchange])
    if data:
        _, error = decompressor.read_prefix(data)
        if error is not None:
            raise error
        if entry.metadata.content_encoding == "br":
            advice = "record it decompressed, or with Accept-Encoding: gzip"
            raise CaptureFormatError(f"the body is compressed with br: {advice}")
    return data


def _find_body_field(values: list[object], is_base64: bool = False) -> bytes:
    """Return the first body in `values` or under their body keys, or no bytes if there is none."""
    for value in values:
        if data := convert_to_bytes(value):
            (decoded_data,) = decode_chunks([data])
            if is_base64 and decoded_data == data and not data.startswith(b"["):
                raise CaptureFormatError("the body is not valid base64")
            return decoded_data
        if isinstance(value, dict):
            has_base64 = value.get("encoding") == "base64" or bool(value.get("base64_string"))
            data = _find_body_field(select_values(value, BODY_KEY), has_base64)
        elif isinstance(value, list):
            data = b"".join(_find_body_field([element]) for element in value)
        if data:
            return data
    return b""
