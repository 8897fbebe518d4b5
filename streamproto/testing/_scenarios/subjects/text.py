"""Scenarios for plain text, and for the identity of responses."""

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    SHORT_PROMPT,
    build_message,
    check_model_receives,
)
from ..recorder import ScenarioEnded, format_value
from ..replies import (
    Exchange,
    get_objects,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

# From 2020 to 2286 in seconds. A time in milliseconds is outside this range.
_UNIX_TIME_RANGE = range(1_577_836_800, 10_000_000_000)


@GROUP.add_scenario("text", "A string input gets an assistant message.", both_modes=True)
def check_text(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        exchange = yield from client.create_response(padding + SHORT_PROMPT)
        if exchange.response.get("status") == "completed" and not exchange.response.get("output"):
            client.report_finding(rules.REPLY_FIELD, "the response is completed, and its output is empty")
        return exchange

    yield from check_model_receives(client, "input", send_prompt, "pong")


@GROUP.add_scenario("text-deltas", "A streamed answer arrives in delta events.")
def check_text_deltas(client: Client) -> Steps[None]:
    exchange = yield from client.create_response([build_message("user", "Count from 1 to 12.")])
    if not exchange.result.text:
        raise ScenarioEnded("inconclusive", "the model wrote no text")
    if not any(event.get("type") == "response.output_text.delta" for event in exchange.events):
        client.report_finding(rules.SETTING_IGNORED, "stream=true, but the text has no delta event")


@GROUP.add_scenario("text-parts", "Every text part of a message reaches the model.")
def check_text_parts(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        texts = ["Read this. ", f"{padding}{CODE_WORD_STATEMENT} ", CODE_WORD_QUESTION]
        parts: list[Json] = [{"type": "input_text", "text": text} for text in texts]
        return client.create_response([build_message("user", parts)])

    yield from check_model_receives(client, "the second text part", send_prompt)


@GROUP.add_scenario("text-ids", "Each response and item has a new id, and times are in Unix seconds.")
def check_ids_and_times(client: Client) -> Steps[None]:
    seen_ids: set[str] = set()
    for stream in (True, False, True):
        exchange = yield from client.create_response(SHORT_PROMPT, stream=stream)
        for owner in (exchange.response, *get_objects(exchange.response, "output")):
            if isinstance(object_id := owner.get("id"), str):
                if object_id in seen_ids:
                    client.report_finding(rules.ID_REUSED, f"id={format_value(object_id)} was already used")
                seen_ids.add(object_id)
        for name in ("created_at", "completed_at"):
            time = exchange.response.get(name)
            if isinstance(time, int | float) and not _UNIX_TIME_RANGE.start <= time < _UNIX_TIME_RANGE.stop:
                client.report_finding(rules.REPLY_FIELD, f"{name}={time} is not a Unix time in seconds")
