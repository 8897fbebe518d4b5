"""The translation of a Chat Completions request."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import check_input
from streamproto.chat import ChatOverResponses
from streamproto.server import RequestRefused
from tests.helpers.chat_over_responses import CHAT_REQUEST

FUNCTION_REFERENCE = {"type": "function", "function": {"name": "f"}}
ENCRYPTED_DETAIL = {
    "type": "reasoning.encrypted",
    "data": "abc",
    "id": "rs_1",
    "format": "openai-responses-v1",
}
FULL_REQUEST = {
    "model": "m",
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": [{"type": "text", "text": "Use tools."}]},
        {
            "role": "user",
            "content": [
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
                {
                    "type": "file",
                    "file": {"file_id": "file_1"},
                    "prompt_cache_breakpoint": {"mode": "explicit"},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "One "}, {"type": "text", "text": "moment."}],
            "reasoning_details": [ENCRYPTED_DETAIL],
            "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "f", "arguments": ""}},
                {"id": "b", "type": "custom", "custom": {"name": "g", "input": "ls"}},
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "1"}]},
        {"role": "tool", "tool_call_id": "b", "content": ""},
        {"role": "assistant", "content": None, "refusal": "No."},
    ],
    "tools": [
        FUNCTION_REFERENCE,
        {
            "type": "custom",
            "custom": {
                "name": "g",
                "format": {"type": "grammar", "grammar": {"syntax": "regex", "definition": ".*"}},
            },
        },
    ],
    "tool_choice": {
        "type": "allowed_tools",
        "allowed_tools": {"mode": "auto", "tools": [FUNCTION_REFERENCE]},
    },
    "web_search_options": {"user_location": {"type": "approximate", "approximate": {"city": "Oslo"}}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}},
    "stream_options": {"include_usage": True},
    "verbosity": "low",
}
MINIMAL_UPSTREAM_REQUEST = {
    "model": "m",
    "input": [{"type": "message", "role": "user", "content": "Hi"}],
    "stream": True,
    "store": False,
}


def test_messages_become_valid_input_items_in_order():
    translator = ChatOverResponses(FULL_REQUEST)
    assert translator.upstream_request["input"] == [
        {"type": "message", "role": "system", "content": "Be brief."},
        {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Use tools."}]},
        {
            "type": "message",
            "role": "user",
            "content": [
                {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "auto"},
                {"type": "input_file", "file_id": "file_1", "prompt_cache_breakpoint": {"mode": "explicit"}},
            ],
        },
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"},
        {"type": "message", "role": "assistant", "content": "One moment."},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "g", "input": "ls"},
        {"type": "function_call_output", "call_id": "a", "output": "1"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": ""},
        {"type": "message", "role": "assistant", "content": "No."},
    ]
    assert check_input(translator.upstream_request["input"], store=False) == []
    assert translator.omitted_params == ()


def test_tools_and_formats_are_flattened_and_not_strict_by_default():
    request = copy.deepcopy(FULL_REQUEST)
    upstream_request = ChatOverResponses(request).upstream_request
    empty_schema = {"type": "object", "properties": {}, "additionalProperties": False}
    assert upstream_request["tools"] == [
        {"type": "function", "name": "f", "strict": False, "parameters": empty_schema},
        {"type": "custom", "name": "g", "format": {"type": "grammar", "syntax": "regex", "definition": ".*"}},
        {"type": "web_search", "user_location": {"type": "approximate", "city": "Oslo"}},
    ]
    allowed_tools = [{"type": "function", "name": "f"}]
    assert upstream_request["tool_choice"] == {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": allowed_tools,
    }
    text_format = {"type": "json_schema", "name": "s", "schema": {"type": "object"}, "strict": False}
    assert upstream_request["text"] == {"verbosity": "low", "format": text_format}
    assert request == FULL_REQUEST


@pytest.mark.parametrize(
    ("fields", "expected_fields"),
    [
        ({"n": 1, "stop": [], "tools": [], "audio": None, "logit_bias": {}, "presence_penalty": 0.0}, {}),
        ({"stream": False, "modalities": ["text"], "logprobs": False}, {}),
        ({"store": True, "temperature": 0, "top_p": 0.5}, {"store": True, "temperature": 0, "top_p": 0.5}),
        ({"max_tokens": 20}, {"max_output_tokens": 20}),
        ({"max_tokens": 20, "max_completion_tokens": 30}, {"max_output_tokens": 30}),
        ({"tool_choice": "none"}, {"tool_choice": "none"}),
        ({"tool_choice": FUNCTION_REFERENCE}, {"tool_choice": {"type": "function", "name": "f"}}),
        ({"parallel_tool_calls": False}, {"parallel_tool_calls": False}),
        ({"web_search_options": {}}, {"tools": [{"type": "web_search"}]}),
        ({"response_format": {"type": "json_object"}}, {"text": {"format": {"type": "json_object"}}}),
        ({"reasoning_effort": "none"}, {"reasoning": {"effort": "none"}}),
        (
            {"reasoning_effort": "low"},
            {"reasoning": {"effort": "low"}, "include": ["reasoning.encrypted_content"]},
        ),
        (
            {"logprobs": True, "top_logprobs": 2},
            {"top_logprobs": 2, "include": ["message.output_text.logprobs"]},
        ),
    ],
)
def test_setting_gives_the_expected_upstream_fields(fields, expected_fields):
    translator = ChatOverResponses(CHAT_REQUEST | fields)
    assert translator.upstream_request == MINIMAL_UPSTREAM_REQUEST | expected_fields
    assert translator.omitted_params == ()


def test_fields_without_effect_are_listed_in_omitted_params():
    foreign_detail = ENCRYPTED_DETAIL | {"format": "anthropic-claude-v1"}
    messages = [
        {"role": "user", "name": "Ada", "content": "Hi"},
        {
            "role": "assistant",
            "content": "a",
            "reasoning_content": "b",
            "reasoning_details": [foreign_detail],
        },
        {"role": "assistant", "content": "", "reasoning_details": [ENCRYPTED_DETAIL]},
    ]
    translator = ChatOverResponses(CHAT_REQUEST | {"messages": messages, "seed": 0})
    assert translator.omitted_params == (
        "messages[0].name",
        "messages[1].reasoning_details[0]",
        "messages[1].reasoning_content",
        "messages[2].reasoning_details",
        "seed",
    )
    assert [item["type"] for item in translator.upstream_request["input"]] == ["message", "message"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"n": 2}, "n"),
        ({"stop": "END"}, "stop"),
        ({"logit_bias": {"1": 2}}, "logit_bias"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"unknown": 0}, "unknown"),
        ({"model": None}, "model"),
        ({"max_tokens": True}, "max_tokens"),
        ({"temperature": "1"}, "temperature"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"tool_choice": "any"}, "tool_choice"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"messages": []}, "messages"),
        ({"messages": ["Hi"]}, "messages[0]"),
        ({"messages": [{"role": "function", "name": "f", "content": ""}]}, "messages[0].role"),
        ({"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]}, "messages[0].tool_call_id"),
        (
            {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
            "messages[0].content[0].type",
        ),
        ({"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "messages[0].audio"),
    ],
)
def test_untranslatable_field_is_rejected_with_its_param(fields, param):
    with pytest.raises(RequestRefused) as raised:
        ChatOverResponses(CHAT_REQUEST | fields)
    assert (raised.value.param, raised.value.status) == (param, 400)


def test_request_that_is_not_an_object_is_rejected():
    with pytest.raises(RequestRefused, match="The request must be an object, got list"):
        ChatOverResponses([])


def list_locations(container):
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        yield container, key
        if isinstance(value, (dict, list)):
            yield from list_locations(value)


@given(st.sampled_from([None, True, 0, 1.5, "", "x", [], [[]], [None], {}, {"type": []}, {1: 2}]))
def test_any_value_in_any_field_is_translated_or_rejected(replacement):
    request = copy.deepcopy(FULL_REQUEST)
    for container, key in list(list_locations(request)):
        original_value, container[key] = container[key], replacement
        try:
            assert ChatOverResponses(request).upstream_request["stream"] is True
        except RequestRefused as rejection:
            assert rejection.param in rejection.message
        container[key] = original_value
