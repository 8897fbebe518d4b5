"""Scenarios for the status and form of errors."""

import functools

import attrs

from ...._json.codec import Json
from ....rules import Rule
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    SHORT_PROMPT,
    build_message,
)
from ..scenario import ScenarioGroup
from .tools import WEATHER_TOOL

GROUP = ScenarioGroup()


@attrs.frozen
class _InvalidRequest:
    """The `fields` that make a request invalid, and the expected start of `error.param`."""

    cause: str
    fields: Json
    param: str | None
    rule: Rule = rules.INVALID_REQUEST_ACCEPTED


_GREETING = build_message("user", "Hello.")
_CALL = {"type": "function_call", "call_id": "call_1", "name": "get_weather", "arguments": "{}"}
_OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": "Sunny."}
_INVALID_REQUESTS = {
    "input-type": _InvalidRequest("an `input` that is a number", {"input": 7, "stream": False}, "input"),
    "streamed": _InvalidRequest("a streamed request whose `input` is a number", {"input": 7}, "input"),
    "setting-type": _InvalidRequest(
        "a `temperature` that is a string", {"temperature": "high"}, "temperature"
    ),
    "token-limit": _InvalidRequest(
        "a negative `max_output_tokens`",
        {"max_output_tokens": -5},
        "max_output_tokens",
        rules.VALIDATION_LENIENT,
    ),
    "role": _InvalidRequest(
        "an unknown role",
        {"input": [build_message("banana", "Hello."), _GREETING]},
        "input",
        rules.VALIDATION_LENIENT,
    ),
    "tool": _InvalidRequest("a function without a name", {"tools": [{"type": "function"}]}, "tools"),
    "tool-choice": _InvalidRequest(
        "a `tool_choice` that names an undeclared function",
        {"tools": [WEATHER_TOOL], "tool_choice": {"type": "function", "name": "get_tide"}},
        "tool_choice",
    ),
    "output-without-call": _InvalidRequest(
        "a tool output without a call", {"input": [_GREETING, _OUTPUT]}, "input", rules.VALIDATION_LENIENT
    ),
    "call-without-output": _InvalidRequest(
        "a call without an output",
        {"input": [_GREETING, _CALL, _GREETING]},
        "input",
        rules.VALIDATION_LENIENT,
    ),
}


def _check_invalid_request(client: Client, invalid: _InvalidRequest) -> Steps[None]:
    reply = yield from client.send_request(
        "POST", "responses", client.build_request(SHORT_PROMPT) | invalid.fields
    )
    client.check_rejected(reply, invalid.cause, param=invalid.param, rule=invalid.rule)


for _name, _invalid in _INVALID_REQUESTS.items():
    _script = functools.partial(_check_invalid_request, invalid=_invalid)
    GROUP.add_scenario(f"invalid-{_name}", f"Status 400 answers {_invalid.cause}.")(_script)


@GROUP.add_scenario("invalid-json", "Status 400 answers a body that is not JSON.")
def check_invalid_json(client: Client) -> Steps[None]:
    reply = yield from client.send_request("POST", "responses", b'{"model": ')
    client.check_rejected(reply, "a body that is not JSON")


@GROUP.add_scenario("invalid-missing-model", "Status 400 answers a request without `model`.")
def check_missing_model(client: Client) -> Steps[None]:
    request = client.build_request(SHORT_PROMPT)
    del request["model"]
    reply = yield from client.send_request("POST", "responses", request)
    client.check_rejected(reply, "a request without model", rule=rules.VALIDATION_LENIENT)
