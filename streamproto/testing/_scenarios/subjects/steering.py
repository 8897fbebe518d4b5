"""Scenarios for `response.steer` and `response.interrupt`."""

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD,
    LONG_PROMPT,
    SHORT_PROMPT,
    UNKNOWN_RESPONSE_ID,
    require_answer,
)
from ..recorder import ScenarioEnded, format_value
from ..replies import (
    TERMINAL_TYPES,
    Exchange,
    describe_error,
    get_field,
    get_objects,
)
from ..scenario import ScenarioGroup
from ..websocket import WebSocket, open_websocket
from .tools import WEATHER_PROMPT, WEATHER_TOOL, build_outputs, require_calls

GROUP = ScenarioGroup()

_ACCEPTED = "response.steer.accepted"
_FAILED = "response.steer.failed"
_PENDING = "response.steer.pending"
_STEER_TEXT = f"Reply with exactly this text: {CODE_WORD}"
_TOO_LATE_CODES = ("response_already_completed", "response_not_active")


def _start_response(
    socket: WebSocket, prompt: str, **settings: object
) -> Steps[tuple[Json, list[Json], str]]:
    """Return the request, the events up to `response.created`, and the response id."""
    request = yield from socket.send_create(prompt, **settings)
    events = yield from socket.receive_until("response.created")
    socket.require_accepted(request, events[-1])
    return request, events, str(get_field(events[-1], "response", "id"))


def _send_steer(socket: WebSocket, target_id: str, steer_input: object, **fields: object) -> Steps[None]:
    frame = {"type": "response.steer", "previous_response_id": target_id, "input": steer_input}
    return socket.send_frame(frame | fields)


def _skip_if_not_offered(reply: Json) -> None:
    """Skip if `reply` rejects steering itself. A server without it answers with a plain `error`."""
    if reply.get("type") == "error" or get_field(reply, "error", "code") == "steering_not_supported":
        raise ScenarioEnded("skipped", f"the server rejects the frame with {describe_error(400, reply)}")


def _steer_target(client: Client, socket: WebSocket, target_id: str, events: list[Json]) -> Steps[Json]:
    """Steer a running response, and return the `steer` that was accepted.

    The reply and the target's terminal event can arrive in either order. This reads both, and appends the
    target's events to `events`.
    """
    yield from _send_steer(socket, target_id, _STEER_TEXT)
    reply = None
    while reply is None or events[-1].get("type") not in TERMINAL_TYPES:
        event = yield from socket.receive_event()
        event_type = event.get("type")
        if event_type in (_ACCEPTED, _FAILED, "error"):
            _skip_if_not_offered(event)
            if get_field(event, "error", "code") in _TOO_LATE_CODES:
                raise ScenarioEnded("inconclusive", "the response ended before the steer arrived")
            if event_type == _FAILED:
                client.abort_scenario(
                    rules.STEER_LOST, f"the steer failed: {format_value(event.get('error'))}"
                )
            reply = event
        if not events or events[-1].get("type") not in TERMINAL_TYPES:
            events.append(event)
    client.check_equal(
        "steer.previous_response_id", get_field(reply, "steer", "previous_response_id"), target_id
    )
    if not isinstance(get_field(reply, "steer", "id"), str):
        client.abort_scenario(rules.REPLY_FIELD, f"{_ACCEPTED} has no steer.id")
    steer: Json = reply["steer"]
    return steer


def _receive_successor(client: Client, socket: WebSocket, request: Json) -> Steps[Exchange]:
    events = yield from socket.receive_until(_FAILED)
    if events[-1].get("type") == _FAILED:
        client.abort_scenario(
            rules.STEER_LOST, f"the accepted steer failed: {format_value(events[-1].get('error'))}"
        )
    return socket.read_response(request, events)


@GROUP.add_scenario("steer-successor", "An accepted steer starts a successor with the same settings.")
def check_steer_successor(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    request, events, target_id = yield from _start_response(socket, LONG_PROMPT, instructions="Be exact.")
    yield from _steer_target(client, socket, target_id, events)
    socket.read_response(request, events, outcome=("completed", "incomplete"))
    successor_request = request | {"input": _STEER_TEXT, "previous_response_id": target_id}
    successor = yield from _receive_successor(client, socket, successor_request)
    client.check_equal("previous_response_id", successor.response.get("previous_response_id"), target_id)
    require_answer(successor, CODE_WORD)


@GROUP.add_scenario("steer-pending", "A steer waits for the tool output that its target requires.")
def check_steer_pending(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    request, events, target_id = yield from _start_response(
        socket, WEATHER_PROMPT, tools=[WEATHER_TOOL], tool_choice="required"
    )
    steer = yield from _steer_target(client, socket, target_id, events)
    calls = require_calls(socket.read_response(request, events, outcome=("completed", "incomplete")))
    pending = (yield from socket.receive_until(_PENDING, _FAILED, "response.created"))[-1]
    if pending.get("type") != _PENDING:
        client.abort_scenario(
            rules.STEER_LOST, f"expected {_PENDING}, got {format_value(pending.get('type'))}"
        )
    client.check_equal("steer.id", get_field(pending, "steer", "id"), steer["id"])
    required_ids = sorted(str(stub.get("call_id")) for stub in get_objects(pending, "required_input"))
    client.check_equal("required_input", required_ids, sorted(str(call.get("call_id")) for call in calls))
    outputs = build_outputs(calls, "Sunny.")
    request = yield from socket.send_create(outputs, tools=[WEATHER_TOOL], previous_response_id=target_id)
    require_answer((yield from _receive_successor(client, socket, request)), CODE_WORD)


def _check_steer_fails(
    client: Client, socket: WebSocket, target_id: str, steer_input: object, code: str, **fields: object
) -> Steps[None]:
    yield from _send_steer(socket, target_id, steer_input, **fields)
    reply = (yield from socket.receive_until(_ACCEPTED, _FAILED))[-1]
    _skip_if_not_offered(reply)
    if reply.get("type") != _FAILED:
        client.abort_scenario(rules.INVALID_REQUEST_ACCEPTED, f"expected {_FAILED}, got {reply['type']}")
    if code == "invalid_input" and get_field(reply, "error", "code") in _TOO_LATE_CODES:
        raise ScenarioEnded(
            "inconclusive", "the server rejected the ended target before it validated the steer"
        )
    client.check_equal("error.code", get_field(reply, "error", "code"), code, rules.ERROR_FIELD)
    client.check_equal(
        "steer.previous_response_id", get_field(reply, "steer", "previous_response_id"), target_id
    )
    client.check_equal("steer.input", get_field(reply, "steer", "input"), steer_input)


@GROUP.add_scenario("steer-unknown-target", "A steer of an unknown response fails, and returns its input.")
def check_steer_unknown_target(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    yield from _check_steer_fails(client, socket, UNKNOWN_RESPONSE_ID, _STEER_TEXT, "response_not_found")


@GROUP.add_scenario("steer-invalid-input", "A steer with no input, or with a setting, fails.")
def check_steer_invalid_input(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    target = yield from socket.create_response(SHORT_PROMPT)
    yield from _check_steer_fails(client, socket, target.response_id, [], "invalid_input")
    yield from _check_steer_fails(
        client, socket, target.response_id, _STEER_TEXT, "invalid_input", model=client.model
    )


@GROUP.add_scenario("interrupt-running", "An accepted `response.interrupt` ends the response as incomplete.")
def check_interrupt(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    request, events, response_id = yield from _start_response(socket, LONG_PROMPT)
    yield from socket.send_frame(
        {"type": "response.interrupt", "response_id": response_id, "mode": "discard_partial_items"}
    )
    events += yield from socket.receive_until()
    _skip_if_not_offered(events[-1])
    # An interrupt ends the response before the model has reported its usage.
    exchange = socket.read_response(
        request, events, outcome=("completed", "incomplete"), ignore=["usage-missing"]
    )
    if not any(event.get("type") == "response.interrupt.accepted" for event in events):
        raise ScenarioEnded("inconclusive", "the response ended before the server accepted the interrupt")
    reason = get_field(exchange.response, "incomplete_details", "reason")
    client.check_equal("incomplete_details.reason", reason, "interrupted", rules.SETTING_IGNORED)
    yield from socket.create_response(SHORT_PROMPT)
