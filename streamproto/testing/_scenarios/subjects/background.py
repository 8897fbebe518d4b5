"""Scenarios for background responses: polling, resuming and cancelling."""

from ...._json.codec import Json
from .. import rules
from ..actions import HttpReply, Sleep, Steps
from ..client import Client, build_response_path
from ..prompts import (
    LONG_PROMPT,
    SHORT_PROMPT,
    require_answer,
)
from ..recorder import ScenarioEnded, format_value
from ..replies import (
    RUNNING_STATUSES,
    Exchange,
    get_field,
)
from ..scenario import ScenarioGroup
from .storage import check_same_response

GROUP = ScenarioGroup()

_IMPLIED_BY = "background=true"
# The delays between polls, which add up to about two minutes.
_POLL_DELAYS = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0, *[2.0] * 60)


def _require_background(client: Client, response: object) -> None:
    if get_field(response, "background") is not True and get_field(response, "status") != "queued":
        actual = format_value(get_field(response, "background"))
        client.abort_scenario(
            rules.SETTING_IGNORED, f"background=true was accepted, but the response has {actual}"
        )


def _start_response(client: Client, prompt: str) -> Steps[tuple[Json, Json]]:
    """Return the request and the first snapshot of an unstreamed background response."""
    request = client.build_request(prompt, background=True, store=True, stream=False)
    reply = yield from client.send_request("POST", "responses", request)
    client.require_accepted(reply, request)
    response = client.read_response(reply, request, is_streamed=False).response
    _require_background(client, response)
    return request, response


def _poll_until_ended(client: Client, response_id: str) -> Steps[HttpReply]:
    for delay in _POLL_DELAYS:
        reply = yield from client.send_request("GET", build_response_path(response_id))
        client.require_endpoint(reply, "retrieval", implied_by=_IMPLIED_BY)
        if client.read_object(reply).get("status") not in RUNNING_STATUSES:
            return reply
        yield Sleep(delay)
    raise ScenarioEnded(
        "inconclusive", f"the response is still running after {sum(_POLL_DELAYS):.0f} seconds"
    )


@GROUP.add_scenario("background-poll", "A background response can be polled until it ends.")
def check_background_polling(client: Client) -> Steps[None]:
    request, response = yield from _start_response(client, SHORT_PROMPT)
    reply = yield from _poll_until_ended(client, str(response.get("id")))
    exchange = client.read_response(reply, request, is_streamed=False)
    client.check_equal("id", exchange.response.get("id"), response.get("id"))
    require_answer(exchange, "pong")


@GROUP.add_scenario("background-stream", "A streamed background response equals its stored copy.")
def check_background_stream(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(SHORT_PROMPT, background=True, store=True)
    _require_background(client, exchange.response)
    reply = yield from _poll_until_ended(client, exchange.response_id)
    check_same_response(client, exchange.response, client.read_object(reply))


def _resume_stream(client: Client, request: Json, response_id: str, cursor: int) -> Steps[Exchange]:
    path = build_response_path(response_id, f"?stream=true&starting_after={cursor}")
    reply = yield from client.send_request("GET", path)
    client.require_endpoint(reply, "resuming", implied_by=_IMPLIED_BY)
    exchange = client.read_response(reply, request, is_streamed=True, starting_after=cursor)
    first_event = _list_numbered_events(exchange.events)[0]
    client.check_equal("the first sequence_number", first_event.get("sequence_number"), cursor + 1)
    return exchange


def _list_numbered_events(events: list[Json]) -> list[Json]:
    numbered_events = [
        event
        for event in events
        if isinstance(event.get("sequence_number"), int) and event.get("type") != "keepalive"
    ]
    if not numbered_events:
        raise ScenarioEnded("skipped", "the events have no sequence_number to resume from")
    return numbered_events


@GROUP.add_scenario("resume-ended", "`starting_after` replays exactly the later events of an ended response.")
def check_resume_after_end(client: Client) -> Steps[None]:
    original = yield from client.create_response("Count from 1 to 12.", background=True, store=True)
    _require_background(client, original.response)
    events = _list_numbered_events(original.events)
    cursor_index = (len(events) - 1) // 2
    cursor = events[cursor_index]["sequence_number"]
    resumed = yield from _resume_stream(client, original.request, original.response_id, cursor)
    for event, copy in zip(events[cursor_index + 1 :], _list_numbered_events(resumed.events), strict=False):
        actual, expected = ([value.get("type"), value.get("delta")] for value in (copy, event))
        if actual != expected:
            client.check_equal(
                f"event {event['sequence_number']}", actual, expected, rules.STORED_COPY_DIFFERS
            )
            break
    check_same_response(client, original.response, resumed.response)


@GROUP.add_scenario("resume-disconnected", "A background response survives a disconnect, and can be resumed.")
def check_resume_after_disconnect(client: Client) -> Steps[None]:
    request = client.build_request(LONG_PROMPT, background=True, store=True)
    reply = yield from client.send_request("POST", "responses", request, stop_after="response.created")
    client.require_accepted(reply, request)
    first_event = _list_numbered_events(client.read_events(reply))[0]
    _require_background(client, first_event.get("response"))
    response_id = str(get_field(first_event, "response", "id"))
    resumed = yield from _resume_stream(client, request, response_id, first_event["sequence_number"])
    client.check_equal("id", resumed.response_id, response_id)


@GROUP.add_scenario("cancel-running", "A cancelled response stays cancelled, and a second cancel succeeds.")
def check_cancel(client: Client) -> Steps[None]:
    request, response = yield from _start_response(client, LONG_PROMPT)
    response_id = str(response.get("id"))
    cancel_path = build_response_path(response_id, "/cancel")
    cancel_reply = yield from client.send_request("POST", cancel_path)
    # A server may reject the cancel of a response that has just ended.
    is_rejected = cancel_reply.status in (400, 409)
    cancel_status = None
    if not is_rejected:
        client.require_endpoint(cancel_reply, "cancelling", implied_by=_IMPLIED_BY)
        cancelled_response = client.read_object(cancel_reply)
        client.check_equal("id", cancelled_response.get("id"), response_id)
        cancel_status = cancelled_response.get("status")
    reply = yield from _poll_until_ended(client, response_id)
    status = client.read_object(reply).get("status")
    if status != "cancelled" and (is_rejected or cancel_status == status):
        client.read_response(reply, request, is_streamed=False)
        raise ScenarioEnded("inconclusive", "the response ended before the cancel arrived")
    client.check_equal("status after a cancel", status, "cancelled", rules.SETTING_IGNORED)
    client.read_response(reply, request, is_streamed=False, outcome="failed")
    reply = yield from client.send_request("POST", cancel_path)
    client.require_accepted(reply, {})
    client.check_equal("status after a second cancel", client.read_object(reply).get("status"), "cancelled")
