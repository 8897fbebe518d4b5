"""Scenarios for optional settings. `check_conformance` compares each echo with the request."""

import functools

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    SHORT_PROMPT,
    build_message,
)
from ..recorder import ScenarioEnded, format_value
from ..replies import (
    get_objects,
    require_completed,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()


def _check_echo(client: Client, settings: Json) -> Steps[None]:
    yield from client.create_response(SHORT_PROMPT, **settings)


# Each group is a separate request, because a model can reject one group and support the others.
_ECHOED_SETTINGS: dict[str, Json] = {
    "sampling": {"temperature": 0.5, "top_p": 0.75},
    "zero-temperature": {"temperature": 0},
    "penalties": {"presence_penalty": 0.25, "frequency_penalty": 0.5},
    "metadata": {"metadata": {"suite": "streamproto", "city": "São Paulo"}},
    "identifiers": {"prompt_cache_key": "streamproto-probe", "safety_identifier": "streamproto-user"},
    "truncation": {"truncation": "auto"},
    "max-tool-calls": {"max_tool_calls": 3},
    "verbosity": {"text": {"format": {"type": "text"}, "verbosity": "low"}},
}
for _name, _settings in _ECHOED_SETTINGS.items():
    _description = f"The response echoes {' and '.join(f'`{key}`' for key in _settings)}."
    GROUP.add_scenario(f"settings-{_name}", _description)(functools.partial(_check_echo, settings=_settings))


@GROUP.add_scenario("settings-logprobs", "`include` adds log probabilities to the text.")
def check_logprobs(client: Client) -> Steps[None]:
    include = ["message.output_text.logprobs"]
    exchange = yield from client.create_response(
        SHORT_PROMPT, include=include, top_logprobs=2, keywords=["logprobs"]
    )
    parts = [part for item in exchange.find_items("message") for part in get_objects(item, "content")]
    if any(part.get("logprobs") for part in parts):
        return
    if not exchange.result.text or exchange.find_items("reasoning"):
        raise ScenarioEnded(
            "inconclusive", "the model wrote no text, or is a reasoning model without logprobs"
        )
    client.report_finding(
        rules.SETTING_IGNORED, f"include={format_value(include)}, but the text has no logprobs"
    )


@GROUP.add_scenario("settings-reasoning", "`include` adds encrypted reasoning, which can be replayed.")
def check_encrypted_reasoning(client: Client) -> Steps[None]:
    include = ["reasoning.encrypted_content"]
    settings: Json = {"reasoning": {"effort": "low", "summary": "auto"}, "include": include, "store": False}
    message = build_message("user", "What is 17 times 23?")
    exchange = yield from client.create_response([message], keywords=["thinking"], **settings)
    require_completed(exchange)
    reasoning_items = exchange.find_items("reasoning")
    if not reasoning_items:
        raise ScenarioEnded("inconclusive", "the model wrote no reasoning item")
    # Reasoning that is sent as plain text can be replayed without encrypted content.
    if not all(item.get("encrypted_content") or item.get("content") for item in reasoning_items):
        evidence = f"include={format_value(include)}, but a reasoning item has no encrypted_content"
        client.abort_scenario(rules.SETTING_IGNORED, evidence)
    history = [message, *exchange.result.to_input(), build_message("user", SHORT_PROMPT)]
    yield from client.create_response(history, **settings)
