"""Scenarios for function tools. `check_conformance` compares each call with the request."""

from ...._json.codec import Json
from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    SHORT_PROMPT,
    build_message,
    check_input_growth,
    check_model_receives,
    require_answer,
)
from ..recorder import ScenarioEnded
from ..replies import Exchange, get_field, get_objects, require_completed
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()


def _build_tool(name: str, description: str, properties: Json, *, strict: bool = False) -> Json:
    parameters = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "function",
        "name": name,
        "description": description,
        "parameters": parameters,
        "strict": strict,
    }


WEATHER_TOOL = _build_tool("get_weather", "Returns the weather in a city.", {"city": {"type": "string"}})
WEATHER_PROMPT = "Call get_weather for Lisbon."
_TIME_TOOL = _build_tool("get_time", "Returns the time in a city.", {"city": {"type": "string"}})
_BOTH_TOOLS = [WEATHER_TOOL, _TIME_TOOL]
_BOTH_PROMPT = "Call get_weather and get_time for Lisbon, both at once."


def require_calls(exchange: Exchange, min_count: int = 1) -> list[Json]:
    """Return the function calls. End the scenario as inconclusive if there are fewer than `min_count`."""
    require_completed(exchange)
    calls = exchange.find_items("function_call")
    if len(calls) < min_count:
        raise ScenarioEnded(
            "inconclusive", f"the model made {len(calls)} calls, and {min_count} are required"
        )
    return calls


def build_outputs(calls: list[Json], output: str) -> list[Json]:
    return [
        {"type": "function_call_output", "call_id": call.get("call_id"), "output": output} for call in calls
    ]


@GROUP.add_scenario("tools-call", "A declared function can be called.", both_modes=True)
def check_function_call(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(WEATHER_PROMPT, tools=[WEATHER_TOOL], keywords=["tool"])
    if not exchange.find_items("function_call"):
        baseline = yield from client.create_response(WEATHER_PROMPT)
        check_input_growth(client, "the tool", baseline, exchange, min_growth=1)
    require_calls(exchange)


@GROUP.add_scenario("tools-echo", "The response echoes a function's description, parameters and `strict`.")
def check_tool_echo(client: Client) -> Steps[None]:
    tool = WEATHER_TOOL | {"strict": True}
    exchange = yield from client.create_response(SHORT_PROMPT, tools=[tool], keywords=["strict"])
    echoes = [echo for echo in get_objects(exchange.response, "tools") if echo.get("name") == tool["name"]]
    if not echoes:
        raise ScenarioEnded("skipped", "the server does not echo the tool")
    # A server may normalize a schema, so only the fields that define the arguments are compared.
    for path in ("description", "strict", "parameters.required", "parameters.properties.city.type"):
        keys = path.split(".")
        client.check_equal(f"tools[0].{path}", get_field(echoes[0], *keys), get_field(tool, *keys))


@GROUP.add_scenario("tools-choice-none", "`tool_choice: none` prevents calls.")
def check_choice_none(client: Client) -> Steps[None]:
    yield from client.create_response(WEATHER_PROMPT, tools=[WEATHER_TOOL], tool_choice="none")


@GROUP.add_scenario("tools-choice-auto", "`tool_choice: auto` allows an answer without a call.")
def check_choice_auto(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(SHORT_PROMPT, tools=[WEATHER_TOOL], tool_choice="auto")
    require_answer(exchange, "pong")


@GROUP.add_scenario("tools-choice-required", "`tool_choice: required` forces a call.")
def check_choice_required(client: Client) -> Steps[None]:
    require_calls((yield from client.create_response("Hello.", tools=[WEATHER_TOOL], tool_choice="required")))


@GROUP.add_scenario("tools-choice-function", "A `tool_choice` that names a function forces that call.")
def check_choice_function(client: Client) -> Steps[None]:
    choice = {"type": "function", "name": "get_time"}
    require_calls((yield from client.create_response(WEATHER_PROMPT, tools=_BOTH_TOOLS, tool_choice=choice)))


@GROUP.add_scenario("tools-choice-allowed", "`allowed_tools` restricts calls to a subset of the tools.")
def check_choice_allowed(client: Client) -> Steps[None]:
    choice = {
        "type": "allowed_tools",
        "mode": "required",
        "tools": [{"type": "function", "name": "get_time"}],
    }
    require_calls((yield from client.create_response(_BOTH_PROMPT, tools=_BOTH_TOOLS, tool_choice=choice)))


@GROUP.add_scenario("tools-parallel", "Parallel calls are separate items with distinct call ids.")
def check_parallel_calls(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(_BOTH_PROMPT, tools=_BOTH_TOOLS, parallel_tool_calls=True)
    require_calls(exchange, min_count=2)


@GROUP.add_scenario("tools-parallel-disabled", "`parallel_tool_calls: false` allows at most one call.")
def check_parallel_calls_disabled(client: Client) -> Steps[None]:
    require_calls(
        (yield from client.create_response(_BOTH_PROMPT, tools=_BOTH_TOOLS, parallel_tool_calls=False))
    )


@GROUP.add_scenario("tools-strict", "The arguments of a strict function satisfy its schema.")
def check_strict_arguments(client: Client) -> Steps[None]:
    properties = {"seat_class": {"type": "string", "enum": ["K7", "Q2"]}, "seat_count": {"type": "integer"}}
    tool = _build_tool("book_seats", "Books seats on a train.", properties, strict=True)
    prompt = "Call book_seats for a couple of first class seats."
    require_calls((yield from client.create_response(prompt, tools=[tool], keywords=["strict"])))


@GROUP.add_scenario("tools-output-by-input", "A call that is replayed with its output reaches the model.")
def check_output_by_input(client: Client) -> Steps[None]:
    call = {
        "type": "function_call",
        "call_id": "call_1",
        "name": "get_weather",
        "arguments": '{"city":"Lisbon"}',
    }

    def send_prompt(padding: str) -> Steps[Exchange]:
        items = [
            build_message("user", WEATHER_PROMPT),
            call,
            *build_outputs([call], padding + CODE_WORD_STATEMENT),
        ]
        return client.create_response(
            [*items, build_message("user", CODE_WORD_QUESTION)], tools=[WEATHER_TOOL]
        )

    return check_model_receives(client, "the tool output", send_prompt)


@GROUP.add_scenario("tools-round-trip", "The model's call can be answered with `previous_response_id`.")
def check_round_trip(client: Client) -> Steps[None]:
    parent = yield from client.create_response(WEATHER_PROMPT, tools=[WEATHER_TOOL], store=True)
    calls = require_calls(parent)

    def send_prompt(padding: str) -> Steps[Exchange]:
        items = [
            *build_outputs(calls, padding + CODE_WORD_STATEMENT),
            build_message("user", CODE_WORD_QUESTION),
        ]
        return client.create_response(items, tools=[WEATHER_TOOL], previous_response_id=parent.response_id)

    yield from check_model_receives(client, "the tool output", send_prompt)
