"""Scenarios for HTTP headers. `Client` checks the `Content-Type` of every reply."""

from ..actions import Steps
from ..client import JSON_TYPE, SSE_TYPE, Client
from ..prompts import (
    SHORT_PROMPT,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()


def _check_with_headers(client: Client, headers: dict[str, str], *, stream: bool) -> Steps[None]:
    request = client.build_request(SHORT_PROMPT, stream=stream)
    reply = yield from client.send_request("POST", "responses", request, headers=headers)
    client.require_accepted(reply, request)
    client.read_response(reply, request, is_streamed=stream)


@GROUP.add_scenario("headers-stream", "A stream is `text/event-stream`, whichever `Accept` an SDK sends.")
def check_stream_headers(client: Client) -> Steps[None]:
    # The official SDKs accept only JSON, even when they request a stream.
    for accepted_type in (SSE_TYPE, JSON_TYPE):
        yield from _check_with_headers(client, {"Accept": accepted_type}, stream=True)


@GROUP.add_scenario(
    "headers-json", "`stream: false` gets `application/json`. A request may state its charset."
)
def check_json_headers(client: Client) -> Steps[None]:
    return _check_with_headers(client, {"Content-Type": f"{JSON_TYPE}; charset=utf-8"}, stream=False)
