"""Finds the requests that an `error` event may reject, from its code, `param` and `stream_id`.

These functions change no state. `error_handler.py` applies their results.
"""

from ...events import ErrorEvent
from .pending import PendingRequests, get_queue_key
from .records import Command, Record, Steer

_CONNECTION_ERROR_CODES = ("websocket_connection_limit_reached", "unsupported_native_inflight_message")

# The values of `param` that can refer to the requests that name a response. "" means no `param`.
_PARAMS_BY_KIND = {
    "steer": ("", "type", "stream_id", "previous_response_id", "input"),
    "inject": ("", "type", "response_id", "input"),
    "interrupt": ("", "type", "response_id", "mode"),
}
_NON_BUFFER_PARAMS = ("previous_response_id", "input", "model")


def ends_connection(event: ErrorEvent) -> bool:
    return event.error.code in _CONNECTION_ERROR_CODES


def is_response_error(event: ErrorEvent) -> bool:
    """Return True if `event` is numbered, as only a response's events are, or is an internal error."""
    if event.sequence_number is not None:
        return True
    return (event.status or 0) >= 500 or "server_error" in (event.error.code, event.error.type)


def find_candidate_requests(event: ErrorEvent, pending: PendingRequests) -> list[Record]:
    """Return the pending requests that a server of OpenAI's dialect would reject with `event`."""
    error = event.error
    stream_id = event.stream_id or None
    creates: list[Record] = [*pending.get_creates(stream_id)]
    buffer_commands: list[Command] = [*pending.get_commands("buffer", stream_id)]

    details = error.get("details")
    buffer_id = details.get("buffer_id") if isinstance(details, dict) else None
    if buffer_id is not None or error.code == "buffer_not_found" or error.param == "buffer_id":
        named_commands: list[Record] = [
            command
            for command in buffer_commands
            if buffer_id in (None, getattr(command.frame, "buffer_id", None))
        ]
        return named_commands or creates
    if error.code == "invalid_stream_id":  # it never echoes the `stream_id`
        return _find_named_lane_requests(pending)
    is_misalignment = bool(error.get("misalignment"))
    if creates and (error.code == "previous_response_not_found" or is_misalignment):
        return creates
    if stream_id is not None or is_misalignment:
        return [*creates, *buffer_commands]

    # Only the top-level field identifies the kind of request: "input" in "input[0].content".
    param = (error.param or "").partition("[")[0].partition(".")[0]
    if param in _NON_BUFFER_PARAMS:
        buffer_commands = []
    other_requests: list[Record] = []
    for record in pending.get_requests():
        kind, _ = get_queue_key(record)
        if param in _PARAMS_BY_KIND.get(kind, ()):
            other_requests.append(record)
    return [*creates, *buffer_commands, *other_requests]


def find_fallback_requests(event: ErrorEvent, pending: PendingRequests) -> list[Record]:
    """Return the pending requests that only a server of another dialect would reject with `event`.

    A server that cannot parse a frame, or has no lanes, sends no `stream_id`. One that cannot steer may name
    any field in `param`.
    """
    if event.error.get("misalignment"):
        return []
    steers = [record for record in pending.get_requests() if isinstance(record, Steer)]
    if event.stream_id:
        return [steer for steer in steers if steer.stream_id == event.stream_id]
    return [*_find_named_lane_requests(pending), *steers]


def _find_named_lane_requests(pending: PendingRequests) -> list[Record]:
    records = []
    for record in pending.get_requests():
        kind, stream_id = get_queue_key(record)
        if kind in ("create", "buffer") and stream_id:
            records.append(record)
    return records
