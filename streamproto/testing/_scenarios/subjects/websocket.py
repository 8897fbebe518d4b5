"""Scenarios for responses, continuations, errors and lanes on a WebSocket."""

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD,
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    SHORT_PROMPT,
    UNKNOWN_RESPONSE_ID,
    build_message,
    check_model_receives,
    require_answer,
)
from ..recorder import format_value
from ..replies import (
    Exchange,
    require_completed,
)
from ..scenario import ScenarioGroup
from ..websocket import open_websocket
from .compaction import compact_history
from .tools import WEATHER_PROMPT, WEATHER_TOOL, build_outputs, require_calls

GROUP = ScenarioGroup()

_NOT_FOUND = "previous_response_not_found"


@GROUP.add_scenario("websocket-text", "A `response.create` frame gets the events of one response.")
def check_websocket_text(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    require_answer((yield from socket.create_response(SHORT_PROMPT)), "pong")


@GROUP.add_scenario("websocket-sequential", "One connection serves several responses.")
def check_sequential_responses(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    first = yield from socket.create_response(SHORT_PROMPT, store=False)
    second = yield from socket.create_response("Count from 1 to 3.", store=False)
    if first.response_id == second.response_id:
        client.report_finding(rules.ID_REUSED, f"both responses have id={format_value(first.response_id)}")


@GROUP.add_scenario(
    "websocket-continuation", "A response with `store: false` can be continued on its connection."
)
def check_continuation(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)

    def send_prompt(padding: str) -> Steps[Exchange]:
        parent = yield from socket.create_response(padding + CODE_WORD_STATEMENT, store=False)
        require_completed(parent)
        return (
            yield from socket.create_response(
                CODE_WORD_QUESTION, store=False, previous_response_id=parent.response_id
            )
        )

    yield from check_model_receives(client, "the previous response", send_prompt)


@GROUP.add_scenario("websocket-tools", "A call can be answered on its connection.")
def check_tool_round_trip(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    settings: Json = {"tools": [WEATHER_TOOL], "store": False}
    parent = yield from socket.create_response(WEATHER_PROMPT, **settings)
    items = [
        *build_outputs(require_calls(parent), CODE_WORD_STATEMENT),
        build_message("user", CODE_WORD_QUESTION),
    ]
    child = yield from socket.create_response(items, previous_response_id=parent.response_id, **settings)
    require_answer(child, CODE_WORD)


@GROUP.add_scenario(
    "websocket-warm-up", "`generate: false` gives a response with no output, which can be continued."
)
def check_warm_up(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    request = yield from socket.send_create(CODE_WORD_STATEMENT, generate=False, store=False)
    # No model runs, and no document states whether a warm-up has usage.
    parent = socket.read_response(request, (yield from socket.receive_until()), ignore=["usage-missing"])
    client.check_equal("output", parent.response.get("output") or [], [], rules.SETTING_IGNORED)
    child = yield from socket.create_response(
        CODE_WORD_QUESTION, store=False, previous_response_id=parent.response_id
    )
    require_answer(child, CODE_WORD)


@GROUP.add_scenario(
    "websocket-unknown-previous", "An unknown parent gets an error, and the connection stays usable."
)
def check_unknown_parent(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    yield from socket.send_create(SHORT_PROMPT, store=False, previous_response_id=UNKNOWN_RESPONSE_ID)
    yield from socket.check_rejected("an unknown previous_response_id", code=_NOT_FOUND)
    yield from socket.create_response(SHORT_PROMPT, store=False)


@GROUP.add_scenario("websocket-reconnect", "A response with `store: false` is not found after a reconnect.")
def check_reconnect(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    parent = yield from socket.create_response(CODE_WORD_STATEMENT, store=False)
    yield from socket.close_socket()
    socket = yield from open_websocket(client)
    yield from socket.send_create(CODE_WORD_QUESTION, store=False, previous_response_id=parent.response_id)
    yield from socket.check_rejected("an unstored parent from another connection", code=_NOT_FOUND)
    yield from socket.create_response(SHORT_PROMPT, store=False)


@GROUP.add_scenario("websocket-eviction", "A failed continuation evicts its unstored parent.")
def check_eviction(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    parent = yield from socket.create_response(SHORT_PROMPT, store=False)
    settings: Json = {"store": False, "previous_response_id": parent.response_id}
    yield from socket.send_create(build_outputs([{"call_id": "call_unknown"}], "Sunny."), **settings)
    yield from socket.check_rejected("a tool output without a call")
    yield from socket.send_create(SHORT_PROMPT, **settings)
    yield from socket.check_rejected("a parent whose continuation failed", code=_NOT_FOUND)


@GROUP.add_scenario("websocket-invalid-frame", "A frame of an unknown type gets an error.")
def check_unknown_frame(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    yield from socket.send_frame({"type": "response.unknown_command"})
    yield from socket.check_rejected("an unknown frame type")


@GROUP.add_scenario("websocket-compaction", "The output of a compaction starts a new chain on a WebSocket.")
def check_compacted_chain(client: Client) -> Steps[None]:
    items = yield from compact_history(client)
    socket = yield from open_websocket(client)
    exchange = yield from socket.create_response(
        [*items, build_message("user", CODE_WORD_QUESTION)], store=False
    )
    require_answer(exchange, CODE_WORD)


@GROUP.add_scenario("websocket-lanes", "Concurrent responses echo their `stream_id`, and do not mix.")
def check_lanes(client: Client) -> Steps[None]:
    socket = yield from open_websocket(client)
    # A server without lanes may reject concurrent requests, so one request first tests for the feature.
    exchange = yield from socket.create_response(SHORT_PROMPT, stream_id="left")
    if exchange.events[-1].get("stream_id") != "left":
        client.abort_scenario(rules.SETTING_IGNORED, 'stream_id="left" was accepted, but is not echoed')
    words = {"left": "maple", "right": "cedar"}
    requests = {}
    for stream_id, word in words.items():
        requests[stream_id] = yield from socket.send_create(
            f"Reply with exactly this text: {word}", stream_id=stream_id
        )
    events: list[Json] = []
    for _ in words:
        events += yield from socket.receive_until()
        socket.require_accepted({}, events[-1])
    exchanges = {}
    for stream_id, request in requests.items():
        lane_events = [event for event in events if event.get("stream_id") == stream_id]
        if not lane_events:
            client.abort_scenario(rules.REPLY_FIELD, f"no event has stream_id={format_value(stream_id)}")
        exchanges[stream_id] = socket.read_response(request, lane_events)
    for stream_id, other_id in (("left", "right"), ("right", "left")):
        if words[other_id] in exchanges[stream_id].result.text:
            client.report_finding(rules.REPLY_FIELD, f"lane {stream_id} has the answer of lane {other_id}")
    for stream_id, word in words.items():
        require_answer(exchanges[stream_id], word)
