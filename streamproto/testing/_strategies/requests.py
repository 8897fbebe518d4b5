"""The strategy for valid, small request bodies, and the scenario that sends one.

Each step of shrinking costs a request to a live server. So each setting is removed by one choice, and
values come from short lists whose simplest element is first.
"""

import json
from typing import Any

from hypothesis import strategies as st

from .._scenarios.actions import Steps
from .._scenarios.client import Client
from .._scenarios.scenario import Scenario

type JsonObject = dict[str, Any]

# Multi-byte and combining characters, line separators, control characters, and the syntax of SSE, JSON,
# shells, format strings and chat templates.
_TEXT_FRAGMENTS = (
    *("a", " two words", "\u00e9", "e\u0301", "\u65e5\u672c\u8a9e", "\U0001f389", "\u05e9\u05dc\u05d5\u05dd"),
    *("\U0001f469\u200d\U0001f4bb", "\n", "\r\n", "\t", "\u2028", "\x85", "\ufeff", "\x00", "\x1b[0m"),
    *("\n\ndata: x\n\n", "[DONE]", '"', "\\", "\\u0041", "'", "$(x) `y`", "%s {0}", "{{ x }}", "<b>&amp;"),
)
_TOOL_NAMES = ("f", "get_weather", "Get-Time-2", "x" * 64)
_PROPERTY_NAMES = ("a", "city", "type", "properties", "gr\u00f6\u00dfe", "two words")
_TOKEN_LIMITS = (16, 17, 32, 64)  # OpenAI rejects a limit under 16
# An error with one of these words rejects an optional feature in `input`, or in a schema.
_FEATURE_KEYWORDS = ("developer", "system", "function", "tool", "schema", "strict")

_TEXTS = st.lists(st.sampled_from(_TEXT_FRAGMENTS), min_size=1, max_size=3).map("".join)
_PROMPT_PREFIXES = st.sampled_from(("Hi ", "Reply with exactly this text: ", "Count from 1 to 40. "))
_PROMPTS = st.just("Hi") | st.tuples(_PROMPT_PREFIXES, _TEXTS).map("".join)


def _build_object_schema(properties: JsonObject) -> JsonObject:
    """Return a schema in the subset that `strict` accepts."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _draw_object_schemas(value_schemas: st.SearchStrategy[JsonObject]) -> st.SearchStrategy[JsonObject]:
    properties = st.dictionaries(st.sampled_from(_PROPERTY_NAMES), value_schemas, max_size=3)
    return properties.map(_build_object_schema)


_SCALAR_SCHEMAS: st.SearchStrategy[JsonObject] = st.sampled_from(
    (
        {"type": "string"},
        {"type": "integer"},
        {"type": "number"},
        {"type": "boolean"},
        {"type": ["string", "null"]},
        {"type": "string", "enum": ["red", "gr\u00fcn", "two words"]},
        {"anyOf": [{"type": "integer"}, {"type": "string"}]},
    )
)
_SCHEMAS = _draw_object_schemas(
    _SCALAR_SCHEMAS
    | _SCALAR_SCHEMAS.map(lambda schema: {"type": "array", "items": schema})
    | _draw_object_schemas(_SCALAR_SCHEMAS)
)


def _draw_optional(name: str, values: st.SearchStrategy[Any]) -> st.SearchStrategy[JsonObject]:
    """Return a strategy for an object with the field `name`, which shrinks to an empty object."""
    return st.just({}) | values.map(lambda value: {name: value})


@st.composite
def _draw_tool(draw: st.DrawFn) -> JsonObject:
    tool = {"type": "function", "name": draw(st.sampled_from(_TOOL_NAMES)), "parameters": draw(_SCHEMAS)}
    return tool | draw(_draw_optional("strict", st.booleans())) | draw(_draw_optional("description", _TEXTS))


@st.composite
def _draw_tool_settings(draw: st.DrawFn) -> JsonObject:
    tools = draw(st.lists(_draw_tool(), max_size=3, unique_by=lambda tool: tool["name"]))
    if not tools:
        return {}
    choice = draw(st.sampled_from((None, "auto", "required", "none", "function")))
    if choice == "function":
        return {"tools": tools, "tool_choice": {"type": "function", "name": tools[-1]["name"]}}
    settings: JsonObject = {"tools": tools} if choice is None else {"tools": tools, "tool_choice": choice}
    return settings | draw(_draw_optional("parallel_tool_calls", st.booleans()))


@st.composite
def _draw_message(draw: st.DrawFn, role: str) -> JsonObject:
    text = draw(_PROMPTS)
    if not draw(st.booleans()):
        return {"role": role, "content": text}
    part_type = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": part_type, "text": text}]}


@st.composite
def _draw_history(draw: st.DrawFn) -> list[JsonObject]:
    """Return a history whose roles alternate, as many chat templates require."""
    items = draw(st.lists(st.sampled_from(("system", "developer")).flatmap(_draw_message), max_size=1))
    turns = st.tuples(_draw_message("user"), st.lists(_TEXTS, max_size=2), _draw_message("assistant"))
    for turn_index, (question, tool_outputs, answer) in enumerate(draw(st.lists(turns, max_size=2))):
        calls, outputs = [], []
        for call_index, text in enumerate(tool_outputs):
            call_id = f"call_{turn_index}_{call_index}"
            arguments = json.dumps({"a": text}, ensure_ascii=False)
            calls.append({"type": "function_call", "call_id": call_id, "name": "g", "arguments": arguments})
            outputs.append({"type": "function_call_output", "call_id": call_id, "output": text})
        items += [question, *calls, *outputs, answer]
    return [*items, draw(_draw_message("user"))]


_TEXT_FORMATS = _SCHEMAS.map(
    lambda schema: {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": schema}}
)
_SETTINGS: tuple[st.SearchStrategy[JsonObject], ...] = (
    _draw_optional("stream", st.just(True)),
    _draw_optional("input", _PROMPTS),
    _draw_optional("input", _draw_history()),
    _draw_tool_settings(),
    _draw_optional("text", _TEXT_FORMATS),
    _draw_optional("instructions", _PROMPTS),
    _draw_optional("max_output_tokens", st.sampled_from(_TOKEN_LIMITS)),
    _draw_optional("metadata", st.dictionaries(st.sampled_from(_PROPERTY_NAMES), _TEXTS, max_size=2)),
    # Reasoning models reject sampling settings, so most requests have none.
    st.sampled_from(({}, {}, {}, {"store": False}, {"store": False}, {"temperature": 0}, {"top_p": 0.5})),
)


@st.composite
def draw_request(draw: st.DrawFn, model: str) -> JsonObject:
    """Draw the body of a request to `model`. It always has a small `max_output_tokens`."""
    request = {"model": model, "input": "Hi", "max_output_tokens": _TOKEN_LIMITS[0]}
    for settings in _SETTINGS:
        request.update(draw(settings))
    return request


def build_request_scenario(body: bytes) -> Scenario:
    """Return a scenario that sends the JSON `body`, and checks the response against it."""
    request = json.loads(body)

    def send_request(client: Client) -> Steps[None]:
        reply = yield from client.send_request("POST", "responses", body)
        client.require_accepted(reply, request, _FEATURE_KEYWORDS)
        client.read_response(reply, request, is_streamed=request.get("stream", False))

    return Scenario("example", "A generated request gets a conforming response.", send_request)
