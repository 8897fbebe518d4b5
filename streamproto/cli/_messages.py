"""Reads a list in a document as the chunks, the SSE messages or the WebSocket messages of one stream."""

import json
import re
from collections import Counter
from typing import NamedTuple

import msgspec

from ._bodies import convert_to_bytes, decode_chunks
from ._capture import ChunkRole, InputChunk
from ._fields import (
    BODY_KEY,
    EXCLUDED_KEY,
    HEADERS_KEY,
    REQUEST_KEY,
    RESPONSE_KEY,
    STATUS_KEY,
    is_api_object,
    normalize_key,
    select_values,
)

_FRAME_TYPE = r"response\.(?:create|steer|inject|interrupt)|content_part_buffer\.(?:create|append|delete)"
CLIENT_FRAME = re.compile(rb'"type"\s*:\s*"(?:%b)"' % _FRAME_TYPE.encode())
STREAM_ID_FIELD = re.compile(rb'"stream_id"\s*:\s*"')

# The Realtime API also has `response.*` events, but begins with one of these.
_REALTIME_EVENT = re.compile(rb'"type"\s*:\s*"session\.(?:created|updated?)"')
_EXCHANGE_KEY = re.compile(
    "|".join(key.pattern for key in (REQUEST_KEY, RESPONSE_KEY, STATUS_KEY, HEADERS_KEY))
)
_EVENT_NAME_KEY = re.compile("event(?:name|type)?")
_SENT_DIRECTION = re.compile("(?i)sen[dt]|out(?:going|bound)?|client(?:.?to.?server)?|request")
_RECEIVED_DIRECTION = re.compile("(?i)receive[d]?|recv|in(?:coming|bound)?|server(?:.?to.?client)?")
_DIRECTION_KEY = re.compile("type|kind|dir(?:ection)?|from|sender")
_CONTROL_OPCODES = (8, 9, 10)


class Record(NamedTuple):
    """An element of a list.

    Attributes:
        number: Its position in the list, from 1.
        payload: Its chunk or message.
        fields: The mapping that has the payload beside a time or a direction. Empty for a bare payload.
    """

    number: int
    payload: bytes
    fields: dict[str, object]


class MessageList(NamedTuple):
    """The JSON messages of one stream. `has_events` is True if one is a server's Responses event."""

    records: list[Record]
    is_websocket: bool
    has_events: bool


def may_be_record(element: object) -> bool:
    """Return False for an element of a list that is an exchange, or an API object other than an event."""
    if not isinstance(element, dict) or _is_parsed_message(element):
        return True
    return not is_api_object(element) and not select_values(element, _EXCHANGE_KEY)


def extract_records(elements: list[object]) -> list[Record]:
    """Return a record for each element that has a payload."""
    records = []
    wrappers = {}
    for number, element in enumerate(elements, 1):
        if (payload := _encode_payload(element)) is not None:
            records.append(Record(number, payload, {}))
        elif isinstance(element, list):
            wrappers[number] = {str(index): value for index, value in enumerate(element)}
        elif isinstance(element, dict) and element.get("opcode") not in _CONTROL_OPCODES:
            wrappers[number] = element

    # The payload's key is the one with the most data in the whole list, since one chunk can be short.
    size_by_key: Counter[str] = Counter()
    payloads = {}
    for number, fields in wrappers.items():
        for key, value in fields.items():
            if not EXCLUDED_KEY.fullmatch(normalize_key(key)) and (payload := _encode_payload(value)):
                payloads[number, key] = payload
                size_by_key[key] += len(payload)
    body_keys = [key for key in size_by_key if BODY_KEY.fullmatch(normalize_key(key))]
    payload_key = max(body_keys or size_by_key, key=size_by_key.__getitem__, default="")
    for number, fields in wrappers.items():
        if (number, payload_key) in payloads:
            records.append(Record(number, payloads[number, payload_key], fields))
    return sorted(records, key=lambda record: record.number)


def _encode_payload(value: object) -> bytes | None:
    """Return the bytes of a string, or the JSON of an event or frame that was stored parsed."""
    if isinstance(value, dict) and _is_parsed_message(value):
        return json.dumps(value, default=repr).encode()
    return convert_to_bytes(value)


def _is_parsed_message(fields: dict[str, object]) -> bool:
    name = fields.get("type")
    return isinstance(name, str) and ("." in name or name == "error" or "sequence_number" in fields)


def read_messages(records: list[Record], key: str) -> MessageList | None:
    """Return `records` as JSON messages, or None if they are not those of a stream.

    Args:
        records: The list's records.
        key: The list's normalized key.
    """
    is_websocket = "socket" in key or any(
        "opcode" in record.fields or _get_role(record.fields) is not None for record in records
    )
    messages = []
    for record in records:
        if record.payload:
            (decoded_payload,) = decode_chunks([record.payload])
            messages.append(
                record._replace(payload=decoded_payload) if decoded_payload[:1] == b"{" else record
            )
    if not messages or any(_REALTIME_EVENT.search(message.payload) for message in messages[:3]):
        return None
    types = (get_message_type(message.payload) or "" for message in messages)
    has_events = any(name.startswith("response.") and not re.fullmatch(_FRAME_TYPE, name) for name in types)
    if not has_events and not is_websocket:
        return None
    is_websocket = is_websocket or any(
        CLIENT_FRAME.search(message.payload) or STREAM_ID_FIELD.search(message.payload)
        for message in messages
    )
    return MessageList(messages, is_websocket, has_events)


def build_websocket_chunk(record: Record) -> InputChunk:
    """Return the chunk of a message. Its type overrides its direction, which a server's log reverses."""
    is_typed = (get_message_type(record.payload) or "").startswith("response.")
    role = None if is_typed else _get_role(record.fields)
    chunk = InputChunk(record.number, record.payload)
    return assign_role(chunk) if role is None else chunk._replace(role=role)


def build_sse_chunk(record: Record) -> InputChunk:
    lines = [b"data: %b\n" % line for line in record.payload.splitlines()]
    match select_values(record.fields, _EVENT_NAME_KEY):
        case [str(name)] if re.fullmatch(r"[\w.:-]+", name, re.ASCII) and name != "message":
            lines.insert(0, b"event: %b\n" % name.encode())
    return InputChunk(record.number, b"".join(lines) + b"\n")


def is_sent_by_client(fields: dict[str, object]) -> bool:
    return _get_role(fields) is ChunkRole.SENT


def _get_role(fields: dict[str, object]) -> ChunkRole | None:
    for value in select_values(fields, _DIRECTION_KEY):
        if isinstance(value, str) and _SENT_DIRECTION.fullmatch(value):
            return ChunkRole.SENT
        if isinstance(value, str) and _RECEIVED_DIRECTION.fullmatch(value):
            return ChunkRole.RECEIVED
    return None


class _TypedMessage(msgspec.Struct):
    type: object = ""


def get_message_type(data: bytes) -> str | None:
    """Return the top-level `type` of a JSON object, which is empty if absent, or None for invalid JSON."""
    try:
        message_type = msgspec.json.decode(data, type=_TypedMessage).type
    except msgspec.DecodeError, ValueError, RecursionError:
        return None
    return message_type if isinstance(message_type, str) else ""


def assign_role(message: InputChunk) -> InputChunk:
    """Return a WebSocket message with the role `SENT` if it is a client's frame."""
    if not CLIENT_FRAME.search(message.data):
        return message
    message_type = get_message_type(message.data)
    # Invalid JSON will be reported as an invalid frame. With another type, the match was in a nested object.
    is_frame = message_type is None or re.fullmatch(_FRAME_TYPE, message_type)
    return message._replace(role=ChunkRole.SENT) if is_frame else message
