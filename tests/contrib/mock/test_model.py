"""The mock server obeys valid requests, and rejects invalid ones."""

import asyncio

import pytest

from streamproto.contrib.mock import create_mock_app
from tests.helpers.mock_server import WEATHER_TOOL, call_application, post_request

CLOCK_TOOL = {"type": "function", "name": "get_time"}
QUESTION = {"role": "user", "content": "What is the code word?"}


def get_result(**fields):
    result = post_request(create_mock_app(), **fields).parse_stream()
    assert result.violations == []
    return result


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"input": "Reply with exactly this text: a\n\n\u2028b "}, "a\n\n\u2028b "),
        ({"input": "Reply with exactly this text: "}, ""),
        (
            {"input": "Reply with exactly this text: a", "instructions": "Reply with exactly this text: b"},
            "b",
        ),
        ({"input": [QUESTION]}, "I do not know."),
        ({"input": [{"role": "developer", "content": "The code word is fern."}, QUESTION]}, "fern"),
        ({"input": "Count from 1 to 3."}, "1 2 3"),
        ({"text": {"format": {"type": "json_object"}}}, '{"answer": "This is a mock response."}'),
        ({"text": {"format": {"type": "json_schema", "name": "n", "schema": {"const": [1]}}}}, "[1]"),
    ],
)
def test_model_answers_prompt_with_expected_text(fields, expected_text):
    assert get_result(**fields).text == expected_text


@pytest.mark.parametrize(
    ("character_count", "expected_outcome"), [(15, "completed"), (16, "incomplete"), (17, "incomplete")]
)
def test_model_stops_at_max_output_tokens(character_count, expected_outcome):
    result = get_result(input="Reply with exactly this text: " + "好" * character_count, max_output_tokens=16)
    token_count = min(character_count, 16)
    assert result.outcome == expected_outcome
    assert result.text == "好" * token_count
    assert result.usage.output_tokens == token_count


@pytest.mark.parametrize(
    ("fields", "expected_names"),
    [
        ({}, ["get_weather", "get_time"]),
        ({"input": "Use get_weather_report."}, []),
        ({"parallel_tool_calls": False}, ["get_weather"]),
        ({"tool_choice": "none"}, []),
        ({"tool_choice": "required", "input": "Hello"}, ["get_weather"]),
        ({"tool_choice": CLOCK_TOOL, "input": "Hello"}, ["get_time"]),
        ({"tool_choice": {"type": "allowed_tools", "tools": [CLOCK_TOOL]}}, ["get_time"]),
    ],
)
def test_model_calls_tools_that_prompt_and_tool_choice_select(fields, expected_names):
    result = get_result(
        **{"input": "Use get_weather and get_time."} | fields, tools=[WEATHER_TOOL, CLOCK_TOOL]
    )
    assert [call.name for call in result.calls] == expected_names


@pytest.mark.parametrize(
    ("tool", "expected_type", "is_for_client"),
    [
        ({"type": "custom", "name": "run"}, "custom_tool_call", True),
        ({"type": "namespace", "name": "n", "tools": [CLOCK_TOOL]}, "function_call", True),
        ({"type": "shell"}, "shell_call", True),
        ({"type": "local_shell"}, "local_shell_call", True),
        ({"type": "apply_patch"}, "apply_patch_call", True),
        ({"type": "computer_use_preview"}, "computer_call", True),
        ({"type": "tool_search", "execution": "client"}, "tool_search_call", True),
        ({"type": "mcp", "server_label": "s"}, "mcp_approval_request", True),
        ({"type": "mcp", "server_label": "s", "require_approval": "never"}, "mcp_call", False),
        ({"type": "tool_search"}, "tool_search_call", False),
        ({"type": "web_search_preview_2025_03_11"}, "web_search_call", False),
        ({"type": "file_search"}, "file_search_call", False),
        ({"type": "code_interpreter"}, "code_interpreter_call", False),
        ({"type": "image_generation"}, "image_generation_call", False),
    ],
)
def test_model_calls_required_tool_of_each_type(tool, expected_type, is_for_client):
    result = get_result(tools=[tool], tool_choice="required")
    assert (result.output[0].type, bool(result.awaiting)) == (expected_type, is_for_client)


def test_model_reads_tool_output_and_does_not_repeat_call():
    application = create_mock_app()
    tools = [WEATHER_TOOL]
    first = post_request(
        application, input="Use get_weather. What is the code word?", tools=tools
    ).parse_stream()
    assert first.calls[0].arguments == '{"city": "Oslo"}'
    output = first.calls[0].reply("The code word is fern.")
    reply = post_request(application, input=[output], tools=tools, previous_response_id=first.response.id)
    second = reply.parse_stream()
    assert (second.text, second.calls) == ("fern", [])
    assert second.usage.input_tokens > first.usage.input_tokens


def test_compaction_retains_code_word():
    reply = post_request(create_mock_app(), path="/v1/responses/compact", input="The code word is fern.")
    assert get_result(input=[*reply.load_json()["output"], QUESTION]).text == "fern"


@pytest.mark.parametrize(
    ("fields", "expected_param"),
    [
        ({"model": None}, "model"),
        ({"input": None}, "input"),
        ({"temperature": 2.5}, "temperature"),
        ({"max_output_tokens": 15}, "max_output_tokens"),
        ({"input": [{"role": "banana", "content": "a"}]}, "input[0].role"),
        (
            {"input": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]},
            "input[0].content[0].type",
        ),
        ({"input": [{"type": "banana"}]}, "input[0].type"),
        ({"include": ["banana"]}, "include[0]"),
        ({"metadata": {"a": 1}}, "metadata.a"),
        ({"reasoning": {"effort": []}}, "reasoning.effort"),
        ({"tools": [{"type": "function"}]}, "tools[0].name"),
        ({"tools": [CLOCK_TOOL | {"parameters": {"type": "banana"}}]}, "tools[0].parameters"),
        ({"tools": [WEATHER_TOOL], "tool_choice": CLOCK_TOOL}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        (
            {"text": {"format": {"type": "json_schema", "name": "n", "schema": {"not": {}}}}},
            "text.format.schema",
        ),
    ],
)
def test_invalid_request_gets_status_400_with_param(fields, expected_param):
    reply = post_request(create_mock_app(), **fields)
    assert (reply.status, reply.load_json()["error"]["param"]) == (400, expected_param)


def test_models_endpoint_lists_mock_model():
    reply = asyncio.run(call_application(create_mock_app(), "GET", "/v1/models"))
    assert [model["id"] for model in reply.load_json()["data"]] == ["mock"]
