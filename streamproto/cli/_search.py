"""Walks any JSON or YAML document, and finds its exchanges and the bodies that may be streams.

A body is recognized by its content. Keys only delimit exchanges, and exclude requests.
"""

import itertools
import re
from typing import NamedTuple

from ._bodies import (
    RESPONSES_EVENT,
    SSE_START,
    BodyDecompressor,
    contains_separate_bodies,
    convert_to_bytes,
    decode_chunks,
    join_chunks,
)
from ._chunks import CaptureFormatError, join_document
from ._documents import iterate_json_documents
from ._fields import (
    BODY_KEY,
    EXCLUDED_KEY,
    REQUEST_KEY,
    RESPONSE_KEY,
    URL_KEY,
    Fields,
    Metadata,
    is_api_object,
    normalize_key,
    read_metadata,
    select_values,
)
from ._messages import MessageList, Record, extract_records, is_sent_by_client, may_be_record, read_messages

_MIN_BODY_BYTES = 8
_MAX_ENCODING_DEPTH = 4
_JSON_START = re.compile(rb'\s*[\[{"]')
# JSON without any of these has no stream in any encoding, and is not parsed.
_POSSIBLE_STREAM = re.compile(rb'data:|response\.|"Buffer|[A-Za-z0-9+/]{16}')
_RESPONSES_URL = re.compile(r"[^?#]*/responses(?:/[^/?#]*)?(?:[?#]|\Z)")


class SseBody(NamedTuple):
    """An SSE body, possibly compressed. `has_events` is True if it begins with Responses events."""

    data: bytes
    has_events: bool


class Entry(NamedTuple):
    """An exchange, a body, or both.

    Attributes:
        body: The body, or None if the exchange has none that is a stream.
        exchange: The mapping that describes the exchange, if the body is in one.
        metadata: The metadata of `exchange`.
        is_embedded: The body is a field of JSON that is itself in a string.
    """

    body: SseBody | MessageList | None
    exchange: Fields | None = None
    metadata: Metadata = Metadata("", 0, "", "")
    is_embedded: bool = False

    @property
    def has_responses_url(self) -> bool:
        return _RESPONSES_URL.match(self.metadata.url) is not None

    @property
    def has_response(self) -> bool:
        return bool(self.metadata.status or select_values(self.exchange, RESPONSE_KEY))


class EntrySearch:
    """The walk over one file's documents."""

    def __init__(self, decompressor: BodyDecompressor) -> None:
        self._decompressor = decompressor
        self._encoding_depth = 0

    def find_entries(self, value: object, key: str = "") -> list[Entry]:
        """Return the entries in `value`, whose normalized key is `key`, in document order."""
        if (data := convert_to_bytes(value)) is not None:
            return self._search_bytes(data, key) if len(data) >= _MIN_BODY_BYTES else []
        if isinstance(value, list):
            return self._search_list(value, key)
        if isinstance(value, dict) and not is_api_object(value):
            return self._search_mapping(value)
        return []

    def _search_mapping(self, fields: Fields) -> list[Entry]:
        match fields:
            case {"requests": list(requests), "responses": list(responses)}:
                pairs = itertools.zip_longest(requests, responses)
                return self.find_entries([{"request": pair[0], "response": pair[1]} for pair in pairs])
        responses = select_values(fields, RESPONSE_KEY)
        if not responses and is_sent_by_client(fields):
            return []
        # Where the request's fields are siblings of the response, `body` is the request's.
        has_request_body = bool(responses) and ("method" in fields or not isinstance(responses[0], dict))
        entries = []
        listed_entries = []
        for name, value in fields.items():
            key = normalize_key(name)
            if EXCLUDED_KEY.fullmatch(key) or (has_request_body and BODY_KEY.fullmatch(key)):
                continue
            child_entries = self.find_entries(value, key)
            entries += [entry for entry in child_entries if key != "requests" or entry.has_response]
            if isinstance(value, list):
                listed_entries += [entry for entry in child_entries if entry.exchange is not None]

        if responses or select_values(fields, REQUEST_KEY):
            return _attach_exchange(entries, fields, read_metadata(fields))
        if any(entry.exchange is not None for entry in entries):
            return _remove_templates(entries, listed_entries) if listed_entries else entries
        if entries or len(fields) > 2:
            metadata = read_metadata(fields)
            if metadata.url and (entries or metadata.status):
                return _attach_exchange(entries, fields, metadata)
        return entries

    def _search_list(self, elements: list[object], key: str) -> list[Entry]:
        """Search a list, in which exchanges may alternate with consecutive chunks or messages."""
        entries = []
        for are_records, group in itertools.groupby(elements, may_be_record):
            group_elements = list(group)
            if are_records and (body := self._read_records(extract_records(group_elements), key)):
                entries.append(Entry(body))
            else:
                entries += [entry for element in group_elements for entry in self.find_entries(element)]
        return entries

    def _read_records(self, records: list[Record], key: str) -> SseBody | MessageList | None:
        chunks = decode_chunks([record.payload for record in records if not is_sent_by_client(record.fields)])
        if contains_separate_bodies(chunks):
            return None
        messages = read_messages(records, key)
        # Each record that has a URL is an exchange, unless it is a message.
        if (messages and messages.has_events) or any(select_values(r.fields, URL_KEY) for r in records):
            return messages
        data = join_chunks(chunks)
        prefix, _ = self._decompressor.read_prefix(data)  # an error recurs when the body is read
        return _recognize_sse(data, prefix) or messages

    def _search_bytes(self, data: bytes, key: str) -> list[Entry]:
        (data,) = decode_chunks([data])
        prefix, _ = self._decompressor.read_prefix(data)
        if body := _recognize_sse(data, prefix):
            return [Entry(body)]
        if not _JSON_START.match(prefix) or self._encoding_depth == _MAX_ENCODING_DEPTH:
            return []
        try:
            data = join_document(self._decompressor.iterate_chunks(data))
            documents = list(iterate_json_documents(data)) if _POSSIBLE_STREAM.search(data) else []
        except CaptureFormatError:  # any string can begin with a bracket
            return []
        self._encoding_depth += 1
        entries = self.find_entries(documents[0] if len(documents) == 1 else documents, key)
        self._encoding_depth -= 1
        is_embedded = any(isinstance(document, dict) for document in documents)
        return [
            entry._replace(is_embedded=is_embedded) for entry in entries if entry.body or entry.metadata.url
        ]


def _recognize_sse(data: bytes, prefix: bytes) -> SseBody | None:
    if not SSE_START.match(prefix):
        return None
    has_events = RESPONSES_EVENT.search(prefix) is not None
    return SseBody(data, has_events) if has_events or b"\n" in prefix or b"{" in prefix else None


def _remove_templates(entries: list[Entry], listed_entries: list[Entry]) -> list[Entry]:
    """Remove what is beside a list of exchanges and adds no stream to it, such as a YAML anchor's value."""
    listed_ids = set(map(id, listed_entries))
    listed_bodies = {entry.body for entry in listed_entries if isinstance(entry.body, SseBody)}
    return [
        entry
        for entry in entries
        if id(entry) in listed_ids
        or isinstance(entry.body, MessageList)
        or (entry.body is not None and entry.body not in listed_bodies)
    ]


def _attach_exchange(entries: list[Entry], exchange: Fields, metadata: Metadata) -> list[Entry]:
    """Return an entry for each distinct stream in an exchange, or one without a body if it has none."""
    if "json" in metadata.content_type:  # the body is a JSON document, which only quotes a stream
        entries = [entry for entry in entries if not entry.is_embedded]
    entries = [entry for entry in entries if entry.body is not None]
    entries = [entry for entry in entries if entry.body and entry.body.has_events] or entries[:1]
    # A recorder may store one stream in several forms. Only its bytes show faults in the framing.
    entry_by_data = {entry.body.data: entry for entry in entries if isinstance(entry.body, SseBody)}
    return [
        entry._replace(exchange=exchange, metadata=metadata if metadata.url else entry.metadata)
        for entry in list(entry_by_data.values()) or entries
    ] or [Entry(None, exchange, metadata)]
