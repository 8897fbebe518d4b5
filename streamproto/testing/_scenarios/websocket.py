"""The WebSocket of a scenario, with the checks that apply to every message."""

from collections.abc import Iterable
from typing import Any

from ..._json.codec import Json, dump_json
from . import rules
from .actions import CloseSocket, OpenSocket, ReceiveMessage, SendMessage, SocketReply, Steps
from .client import Client, build_response_path
from .prompts import UNKNOWN_RESPONSE_ID
from .recorder import ScenarioEnded, format_value
from .replies import (
    TERMINAL_TYPES,
    Exchange,
    check_error_object,
    check_response,
    describe_error,
    end_if_rate_limited,
    is_feature_rejected,
    parse_object,
)

END_TYPES = (*TERMINAL_TYPES, "error")
# The driver's timeout applies to each message, so this limit ends a server that sends messages forever.
_MAX_MESSAGE_COUNT = 20_000


class WebSocket:
    """An open WebSocket. Create one with `open_websocket`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._message_count = 0

    def send_frame(self, frame: Json) -> Steps[None]:
        self._client.begin_request(f"WebSocket {frame['type']}")
        yield SendMessage(dump_json(frame).decode())

    def send_create(self, request_input: object, **settings: object) -> Steps[Json]:
        """Send a `response.create` frame, and return its request."""
        request = self._client.build_request(request_input, **settings)
        request.pop("stream", None)
        yield from self.send_frame({"type": "response.create"} | request)
        return request

    def receive_event(self) -> Steps[Json]:
        while self._message_count < _MAX_MESSAGE_COUNT:
            self._message_count += 1
            text: str | None = yield ReceiveMessage()
            if text is None:
                self._client.abort_scenario(rules.NO_REPLY, "the server closed the WebSocket")
            # The Open Responses suite allows the SSE terminator on a WebSocket.
            if text == "[DONE]":
                continue
            event = parse_object(text.encode(errors="replace"))
            if event is None:
                self._client.abort_scenario(
                    rules.BODY_FORMAT, f"expected a JSON object, got {format_value(text)}"
                )
            end_if_rate_limited(event.get("status"), event)
            return event
        self._client.abort_scenario(
            rules.NO_REPLY, f"the reply has not ended after {_MAX_MESSAGE_COUNT} messages"
        )

    def receive_until(self, *event_types: str) -> Steps[list[Json]]:
        """Return the events up to the first that has one of `event_types`, or that ends a response."""
        events = [(yield from self.receive_event())]
        while events[-1].get("type") not in (*event_types, *END_TYPES):
            events.append((yield from self.receive_event()))
        return events

    def require_accepted(self, request: Json, last_event: Json, keywords: Iterable[str] = ()) -> None:
        """End the scenario if `last_event` is an error: as skipped if it rejects a feature of `request`."""
        if last_event.get("type") != "error":
            return
        status = last_event.get("status", 400)
        description = describe_error(status, last_event)
        if is_feature_rejected(status, last_event, request, keywords):
            raise ScenarioEnded("skipped", f"the server rejects the feature with {description}")
        self._client.abort_scenario(rules.REQUEST_REJECTED, description)

    def read_response(self, request: Json, events: list[Json], **options: Any) -> Exchange:
        """Check the `events` of one response. `options` are those of `check_conformance`."""
        self.require_accepted(request, events[-1])
        return check_response(self._client, request, events, events, **options)

    def create_response(self, request_input: object, **settings: object) -> Steps[Exchange]:
        request = yield from self.send_create(request_input, **settings)
        return self.read_response(request, (yield from self.receive_until()))

    def check_rejected(self, cause: str, *, code: str | None = None) -> Steps[None]:
        """Check that the latest frame, which is invalid because of `cause`, gets an error with `code`."""
        events = yield from self.receive_until()
        event = events[-1]
        if event["type"] == "response.failed" and code is None:
            return
        if event["type"] != "error":
            message = f"expected an error event for {cause}, got {event['type']}"
            self._client.abort_scenario(rules.INVALID_REQUEST_ACCEPTED, message)
        check_error_object(self._client, event, param=None, code=code)
        if event.get("status") not in range(400, 500):
            self._client.check_equal("status", event.get("status"), 400, rules.ERROR_FIELD)

    def close_socket(self) -> Steps[None]:
        yield CloseSocket()


def open_websocket(client: Client) -> Steps[WebSocket]:
    """Open a WebSocket, or end the scenario as skipped if the server refuses the upgrade."""
    client.begin_request("WebSocket handshake")
    try:
        reply: SocketReply = yield OpenSocket()
    except ConnectionError as error:
        # A server or proxy without WebSocket support may answer in HTTP/1.0, or close the connection. That is
        # a refusal if it still answers plain HTTP. Otherwise this request raises too.
        yield from client.send_request("GET", build_response_path(UNKNOWN_RESPONSE_ID))
        raise ScenarioEnded("skipped", f"the server refuses the WebSocket upgrade: {error}") from None
    end_if_rate_limited(reply.status, "the WebSocket handshake")
    if reply.status != 101:
        raise ScenarioEnded("skipped", f"the server refuses the WebSocket upgrade with status {reply.status}")
    return WebSocket(client)
