"""The settings and the input of a request."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproto import Limits, UsageError
from streamproto.chat import ResponsesOverChat
from streamproto.server import RequestRefused, ResponseStore

from ...helpers.chat_upstream import (
    ALL_TOOLS,
    END,
    USER_MESSAGE,
    encode_call,
    encode_delta,
    make_request,
    translate_request,
)

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "original"}
UPSTREAM_IMAGE = {"type": "image_url", "image_url": {"url": IMAGE["image_url"], "detail": "high"}}
SCHEMA_FORMAT = {"name": "answer", "schema": {"type": "object"}, "strict": True}


def make_call(call_id, **fields):
    return {"type": "function_call", "call_id": call_id, "name": "add", "arguments": "{}", **fields}


def make_output(call_id, output="ok"):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def make_message(role, *parts, **fields):
    return {"role": role, "content": parts[0] if isinstance(parts[0], str) else list(parts), **fields}


def translate_items(*items):
    return translate_request(input=list(items))["messages"]


def test_minimal_request_asks_for_a_stream_with_usage():
    assert translate_request() == {
        "model": "m",
        "messages": [USER_MESSAGE],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


@pytest.mark.parametrize(
    ("request_fields", "expected_fields"),
    [
        ({"temperature": 0, "top_p": 0.5, "seed": 1}, {"temperature": 0, "top_p": 0.5, "seed": 1}),
        ({"max_output_tokens": 16}, {"max_tokens": 16}),
        ({"reasoning": {"effort": "low", "summary": None}}, {"reasoning_effort": "low"}),
        ({"text": {"verbosity": "low", "format": {"type": "text"}}}, {"verbosity": "low"}),
        ({"text": {"format": {"type": "json_object"}}}, {"response_format": {"type": "json_object"}}),
        (
            {"text": {"format": {"type": "json_schema", **SCHEMA_FORMAT}}},
            {"response_format": {"type": "json_schema", "json_schema": SCHEMA_FORMAT}},
        ),
        ({"top_logprobs": 2}, {"logprobs": True, "top_logprobs": 2}),
        ({"include": ["message.output_text.logprobs"]}, {"logprobs": True}),
        ({"tool_choice": "auto", "parallel_tool_calls": False, "tools": []}, {}),
        ({"store": False, "metadata": {"a": "b"}, "truncation": "disabled", "prompt": None}, {}),
    ],
)
def test_setting_becomes_its_upstream_fields(request_fields, expected_fields):
    assert translate_request(**request_fields) == translate_request() | expected_fields


def test_leading_instructions_become_one_system_message():
    items = [make_message("developer", "B"), USER_MESSAGE, make_message("developer", "C")]
    assert translate_request(instructions="A", input=items)["messages"] == [
        make_message("system", "A\n\nB"),
        USER_MESSAGE,
        make_message("system", "C"),
    ]


def test_images_files_and_audio_become_parts():
    file = {"filename": "a.pdf", "file_data": "AA=="}
    audio = {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}
    message = make_message(
        "user", {"type": "input_text", "text": "A"}, IMAGE, {"type": "input_file", **file}, audio
    )
    assert translate_items(message) == [
        make_message(
            "user", {"type": "text", "text": "A"}, UPSTREAM_IMAGE, {"type": "file", "file": file}, audio
        )
    ]


def test_outputs_directly_follow_their_calls_in_call_order():
    messages = translate_items(
        make_call("a"), make_call("b"), USER_MESSAGE, make_output("b"), make_output("a")
    )
    assert [call["id"] for call in messages[0]["tool_calls"]] == ["a", "b"]
    assert [message.get("tool_call_id") for message in messages[1:]] == ["a", "b", None]


def test_call_id_reused_in_a_later_turn_has_its_own_output():
    messages = translate_items(make_call("a"), make_output("a", "1"), make_call("a"), make_output("a", "2"))
    assert [message["content"] for message in messages] == [None, "1", None, "2"]


def test_image_in_an_output_follows_all_tool_messages():
    messages = translate_items(make_call("a"), make_call("b"), make_output("a", [IMAGE]), make_output("b"))
    assert [message["role"] for message in messages] == ["assistant", "tool", "tool", "user"]
    assert messages[-1]["content"][-1] == UPSTREAM_IMAGE


def test_async_call_without_output_gets_a_placeholder():
    assert "still running" in translate_items(make_call("a", **{"async": True}))[1]["content"]


def test_adjacent_assistant_messages_are_separate_paragraphs():
    messages = translate_items(make_message("assistant", "A"), make_message("assistant", "B"))
    assert messages == [make_message("assistant", "A\n\nB")]


def test_fields_without_an_upstream_effect_are_listed():
    items = [
        make_message("user", {"type": "input_text", "text": "A", "cache_control": {"type": "ephemeral"}}),
        {"type": "reasoning", "summary": []},
        make_message("assistant", "B", phase="final_answer"),
        USER_MESSAGE,
        {"type": "reasoning", "summary": [], "encrypted_content": "foreign"},
        make_call("a"),
        make_output("a"),
    ]
    request = make_request(
        input=items,
        tools=[{"type": "web_search"}, {"type": "function", "name": "add", "defer_loading": True}],
        reasoning={"summary": "auto"},
        include=["reasoning.encrypted_content", "web_search_call.results"],
        max_tool_calls=1,
    )
    assert sorted(ResponsesOverChat(request).omitted_params) == [
        "include[1]",
        "input[0].content[0].cache_control",
        "input[1]",
        "input[2].phase",
        "input[4].encrypted_content",
        "max_tool_calls",
        "reasoning.summary",
        "tools[0]",
        "tools[1].defer_loading",
    ]


@pytest.mark.parametrize(
    ("request_fields", "expected_param"),
    [
        ({"model": None}, "model"),
        ({"input": []}, "input"),
        ({"input": [1]}, "input[0]"),
        ({"user": 1}, "user"),
        ({"temperature": "hot"}, "temperature"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"prompt": {"id": "p"}}, "prompt"),
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"truncation": "auto"}, "truncation"),
        ({"reasoning": {"mode": "pro"}}, "reasoning.mode"),
        ({"reasoning": {"effort": 1}}, "reasoning.effort"),
        ({"text": {"style": "x"}}, "text.style"),
        ({"text": {"format": {"type": "grammar"}}}, "text.format.type"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ({"tools": [{"type": "computer"}]}, "tools[0].type"),
        ({"tools": [{"type": "function", "name": ""}]}, "tools[0].name"),
        (
            {"tools": [{"type": "namespace", "name": "n", "tools": [{"type": "shell"}]}]},
            "tools[0].tools[0].type",
        ),
        ({"tools": [{"type": "shell", "allowed_callers": ["programmatic"]}]}, "tools[0].allowed_callers"),
        ({"tool_choice": "any"}, "tool_choice"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"tool_choice": {"type": "function", "name": "absent"}}, "tool_choice"),
        ({"tool_choice": "required", "tools": [{"type": "web_search"}]}, "tool_choice"),
        ({"input": [make_message("tool", "A")]}, "input[0].role"),
        ({"input": [{"role": "user"}]}, "input[0].content"),
        ({"input": [make_message("system", IMAGE)]}, "input[0].content[0]"),
        ({"input": [make_message("user", {"type": "input_video"})]}, "input[0].content[0].type"),
        (
            {"input": [make_message("user", {"type": "input_image", "file_id": "f"})]},
            "input[0].content[0].file_id",
        ),
        (
            {"input": [make_message("user", {"type": "input_file", "file_url": "u"})]},
            "input[0].content[0].file_url",
        ),
        ({"input": [USER_MESSAGE, {"type": "web_search_call"}]}, "input[1]"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"type": "tool_search_call", "execution": "server"}]}, "input[0]"),
        ({"input": [make_call("a")]}, "input[0]"),
        ({"input": [make_output("a")]}, "input[0].call_id"),
    ],
)
def test_untranslatable_request_is_rejected_with_its_param(request_fields, expected_param):
    with pytest.raises(RequestRefused) as raised:
        ResponsesOverChat(make_request(**request_fields))
    assert (raised.value.param, raised.value.status) == (expected_param, 400)


FULL_REQUEST = make_request(
    instructions=[make_message("system", "A")],
    input=[
        {"type": "additional_tools", "tools": [{"type": "custom", "name": "b", "format": {"type": "text"}}]},
        make_message("user", IMAGE, {"type": "input_file", "file_id": "f"}),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "A"}], "encrypted_content": "A"},
        make_call("a", namespace="n"),
        {"type": "shell_call", "call_id": "b", "action": {"commands": ["ls"]}},
        {"type": "tool_search_call", "call_id": "c", "arguments": {}},
        make_output("a", [IMAGE]),
        {"type": "shell_call_output", "call_id": "b", "output": []},
        {"type": "tool_search_output", "call_id": "c", "tools": [{"type": "function", "name": "c"}]},
    ],
    tools=[*ALL_TOOLS, {"type": "function", "name": "d", "strict": True, "allowed_callers": ["direct"]}],
    tool_choice={"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "add"}]},
    text={"verbosity": "low", "format": {"type": "json_schema", "description": "A", **SCHEMA_FORMAT}},
    reasoning={"effort": "low", "summary": "auto"},
    include=["reasoning.encrypted_content"],
    metadata={"a": "b"},
    prompt_cache_options={"ttl": "30m"},
    safety_identifier="A",
    top_logprobs=1,
    temperature=1,
)


def iterate_paths(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from iterate_paths(value[key], (*path, key))


JSON_VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        10**30,
        1.5,
        float("inf"),
        "",
        "a",
        "\ud800",
        [],
        [None],
        [[]],
        [{}],
        {},
        {"type": []},
    ]
)


@settings(max_examples=300)
@given(st.sampled_from(list(iterate_paths(FULL_REQUEST))), JSON_VALUES)
def test_request_with_any_value_replaced_is_rejected_or_served(path, value):
    request = container = copy.deepcopy(FULL_REQUEST)
    for key in path[:-1]:
        container = container[key]
    container[path[-1]] = value
    try:
        translator = ResponsesOverChat(request)
    except RequestRefused as error:
        assert error.param is not None
    else:
        translator.feed(encode_delta(content="A") + END)
        assert translator.result.outcome == "completed"


def test_request_is_not_modified():
    request = copy.deepcopy(FULL_REQUEST)
    ResponsesOverChat(request)
    assert request == FULL_REQUEST


def test_request_that_is_not_json_data_is_rejected():
    with pytest.raises(RequestRefused, match="set is not JSON"):
        ResponsesOverChat(make_request(stop={"a"}))


@pytest.mark.parametrize("limit_name", ["max_event_bytes", "max_depth"])
def test_request_past_a_limit_is_rejected(limit_name):
    with pytest.raises(RequestRefused, match=limit_name):
        ResponsesOverChat(make_request(), limits=Limits(**{limit_name: 3}))


def test_request_of_another_type_raises_usage_error():
    with pytest.raises(UsageError, match="request"):
        ResponsesOverChat("{}")


def test_job_and_dict_give_the_same_upstream_request():
    job = ResponseStore().begin(FULL_REQUEST)
    assert ResponsesOverChat(job).upstream_request == ResponsesOverChat(FULL_REQUEST).upstream_request


def test_job_continues_its_stored_parent():
    store = ResponseStore()
    first = ResponsesOverChat(store.begin(make_request()))
    first.feed(encode_delta(reasoning="R") + encode_call(0, "a", "add", "{}") + END)
    job = store.begin(make_request(previous_response_id=first.result.response.id, input=[make_output("a")]))
    user_message, assistant_message, tool_message = ResponsesOverChat(job).upstream_request["messages"]
    assert (user_message, assistant_message["reasoning"]) == (USER_MESSAGE, "R")
    assert tool_message == {"role": "tool", "tool_call_id": "a", "content": "ok"}
