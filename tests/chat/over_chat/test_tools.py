"""Tools as upstream functions, and their calls as the original types."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproto import Limits
from streamproto.chat import ResponsesOverChat
from streamproto.server import RequestRefused, ResponseStore

from ...helpers.chat_upstream import (
    ALL_TOOLS,
    DONE,
    END,
    USER_MESSAGE,
    encode_call,
    encode_delta,
    encode_finish,
    make_request,
    read_result,
    replay_result,
    translate_body,
    translate_request,
)


def list_upstream_names(**fields):
    return [tool["function"]["name"] for tool in translate_request(**fields)["tools"]]


def test_every_tool_type_is_declared_as_a_function():
    expected_names = "add negate run files__read files__write shell local_shell apply_patch tool_search"
    assert list_upstream_names(tools=ALL_TOOLS) == expected_names.split()


def test_function_keeps_its_definition():
    function = {"name": "add", "description": "Adds.", "parameters": {"type": "object"}, "strict": False}
    tools = translate_request(tools=[{"type": "function", **function}])["tools"]
    assert tools == [{"type": "function", "function": function}]


def test_custom_tool_describes_its_grammar():
    tool = {
        "type": "custom",
        "name": "a",
        "format": {"type": "grammar", "syntax": "regex", "definition": "x+"},
    }
    (function,) = translate_request(tools=[tool])["tools"]
    assert function["function"]["parameters"]["properties"]["input"]["description"].endswith("\nx+")


def test_tools_declared_by_items_are_added():
    items = [
        {"type": "additional_tools", "tools": [{"type": "function", "name": "a"}]},
        {"type": "tool_search_call", "call_id": "c", "arguments": {}},
        {"type": "tool_search_output", "call_id": "c", "tools": [{"type": "function", "name": "b"}]},
    ]
    assert list_upstream_names(input=items) == ["a", "b"]


@pytest.mark.parametrize("as_job", [False, True])
def test_hosted_tools_are_neither_sent_nor_echoed(as_job):
    hosted_tools = [
        {"type": "web_search"},
        {"type": "tool_search"},
        {"type": "shell", "environment": {"type": "container_auto"}},
    ]
    request = make_request(tools=[*hosted_tools, {"type": "function", "name": "add"}])
    translator = ResponsesOverChat(ResponseStore().begin(request) if as_job else request)
    assert translator.omitted_tools == hosted_tools
    assert len(translator.upstream_request["tools"]) == 1
    assert [tool["name"] for tool in translator.start()[0].response.to_dict()["tools"]] == ["add"]


@pytest.mark.parametrize(
    ("tool_choice", "expected_name"),
    [
        ({"type": "function", "name": "add"}, "add"),
        ({"type": "custom", "name": "run"}, "run"),
        ({"type": "function", "name": "read"}, "files__read"),
        ({"type": "custom", "name": "write", "namespace": "files"}, "files__write"),
        ({"type": "apply_patch"}, "apply_patch"),
    ],
)
def test_tool_choice_names_the_upstream_function(tool_choice, expected_name):
    request = translate_request(tools=ALL_TOOLS, tool_choice=tool_choice, parallel_tool_calls=False)
    assert request["tool_choice"] == {"type": "function", "function": {"name": expected_name}}
    assert request["parallel_tool_calls"] is False


def test_allowed_tools_declares_only_those_tools():
    references = [{"type": "namespace", "name": "files"}, {"type": "shell"}, {"type": "web_search"}]
    fields = {
        "tools": ALL_TOOLS,
        "tool_choice": {"type": "allowed_tools", "mode": "required", "tools": references},
    }
    assert list_upstream_names(**fields) == ["files__read", "files__write", "shell"]
    assert translate_request(**fields)["tool_choice"] == "required"


def test_namespace_description_repeated_past_the_limit_is_rejected():
    members = [{"type": "function", "name": f"f{index}"} for index in range(100)]
    tool = {"type": "namespace", "name": "n", "description": "x" * 1000, "tools": members}
    with pytest.raises(RequestRefused, match="repeated for each member"):
        ResponsesOverChat(make_request(tools=[tool]), limits=Limits(max_event_bytes=20_000))


NAMES = st.sampled_from(["a", "b", "a_", "_b", "a__b", "a.b", "a b", "é", "shell", "x" * 70, "y" + "x" * 70])
TOOL_KEYS = st.tuples(st.sampled_from(["function", "custom"]), NAMES, st.none() | NAMES)


def make_tool(tool_type, name, namespace):
    tool = {"type": tool_type, "name": name}
    return tool if namespace is None else {"type": "namespace", "name": namespace, "tools": [tool]}


@given(st.lists(TOOL_KEYS, min_size=1, max_size=6, unique=True))
def test_names_are_valid_unique_stable_and_reversible(keys):
    tools = [make_tool(*key) for key in keys] + [{"type": "shell"}]
    names = list_upstream_names(tools=tools)
    assert all(re.fullmatch("[A-Za-z0-9_-]{1,64}", name) for name in names)
    assert len(set(names)) == len(tools)
    assert list_upstream_names(tools=tools[::-1]) == names[::-1]

    result = read_result(encode_call(0, "c", names[0], "{}") + END, tools=tools)
    (call,) = result.awaiting
    assert (call.type.split("_")[0], call.name, call.get("namespace")) == keys[0]
    output = {"type": f"{call.type}_output", "call_id": "c", "output": "ok"}
    messages = translate_request(tools=tools, input=[*result.to_input(), output])["messages"]
    assert messages[0]["tool_calls"][0]["function"]["name"] == names[0]


def test_builtin_tool_that_is_no_longer_declared_is_an_unknown_function():
    items = [
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "a", "output": []},
    ]
    result = read_result(encode_call(0, "b", "shell", '{"commands":["ls"]}') + END, tools=[], input=items)
    assert [call.type for call in result.awaiting] == ["function_call"]


def list_call_cases(text):
    """Return the upstream's name and arguments, the item's fields, and the deltas, for each tool type."""
    patch = {"type": "update_file", "path": "a.txt", "diff": text}
    deletion = {"type": "delete_file", "path": "a.txt"}
    action = {"commands": [f"echo {text}", "ls"], "timeout_ms": 5, "max_output_length": 6}
    local_action = {
        "type": "exec",
        "command": [text],
        "env": {"A": text},
        "timeout_ms": 5,
        "working_directory": "/",
    }
    search_fields = {"type": "tool_search_call", "execution": "client", "arguments": {"query": text}}
    return [
        ("add", {"a": {"a": text}}, {"type": "function_call", "name": "add"}, None),
        ("files__read", {"a": text}, {"type": "function_call", "name": "read", "namespace": "files"}, None),
        ("run", {"input": text}, {"type": "custom_tool_call", "name": "run", "input": text}, text),
        ("files__write", {"input": text}, {"name": "write", "namespace": "files", "input": text}, text),
        ("shell", action, {"type": "shell_call", "action": action}, f"echo {text}ls"),
        ("local_shell", local_action, {"type": "local_shell_call", "action": local_action}, ""),
        ("apply_patch", patch, {"type": "apply_patch_call", "operation": patch}, text),
        ("apply_patch", dict(reversed(patch.items())), {"operation": patch}, ""),
        ("apply_patch", deletion, {"operation": deletion}, ""),
        ("tool_search", {"query": text}, search_fields, ""),
    ]


CASE_INDEXES = range(len(list_call_cases("")))


@pytest.mark.parametrize("case_index", CASE_INDEXES)
@settings(max_examples=30)
@given(
    text=st.text('a {}[]":,\\\n\x01é🎉', max_size=12),
    sizes=st.lists(st.integers(1, 20), min_size=1, max_size=8),
    ensure_ascii=st.booleans(),
)
def test_call_in_any_fragmentation_is_streamed_and_replayed(case_index, text, sizes, ensure_ascii):
    name, arguments, expected_fields, expected_deltas = list_call_cases(text)[case_index]
    remaining_text = arguments_text = json.dumps(arguments, ensure_ascii=ensure_ascii)
    body = encode_call(0, "c", name, "")
    for size in itertools.cycle(sizes):
        if not remaining_text:
            break
        body += encode_call(arguments=remaining_text[:size])
        remaining_text = remaining_text[size:]

    translator, events = translate_body(body + END)
    (call,) = translator.result.awaiting
    assert {key: call.to_dict()[key] for key in expected_fields} == expected_fields
    streamed_events = ResponsesOverChat(make_request()).feed(body)
    deltas = "".join(event.delta for event in streamed_events if event.type.endswith(".delta"))
    assert deltas == (arguments_text if expected_deltas is None else expected_deltas)
    assert events[-1].type == "response.completed"

    user_message, assistant_message, tool_message = replay_result(translator.result)
    function = assistant_message["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == (name, arguments)
    assert (user_message, tool_message["tool_call_id"]) == (USER_MESSAGE, "c")


@pytest.mark.parametrize("case_index", CASE_INDEXES)
@pytest.mark.parametrize("ending", [b"", DONE, encode_finish("length") + DONE], ids=["eof", "done", "length"])
def test_partial_arguments_never_give_a_call_or_a_done_event(case_index, ending):
    name, arguments, _, _ = list_call_cases("ab")[case_index]
    text = json.dumps(arguments)
    for length in range(1, len(text)):
        translator, events = translate_body(encode_call(0, "c", name, text[:length]) + ending)
        assert translator.result.outcome != "completed" and translator.result.awaiting == []
        assert not [event for event in events if event.type.endswith(".done")]


@pytest.mark.parametrize(
    ("arguments", "expected_input"),
    [
        ("print(1)", "print(1)"),
        ('call({"input": "a"})', 'call({"input": "a"})'),
        ('{"code": "a"}', "a"),
        ('{"input": "a\nb"}', "a\nb"),
    ],
)
def test_custom_call_accepts_the_forms_that_models_write(arguments, expected_input):
    assert read_result(encode_call(0, "c", "run", arguments) + END).awaiting[0].input == expected_input


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("run", '{"input": 1}'),
        ("run", '{"input": "a", "input": "b"}'),
        ("shell", '{"commands": []}'),
        ("shell", '{"commands": ["a"], "commands": ["b"]}'),
        ("shell", '{"commands": ["a"], "timeout_ms": 1' + "0" * 30 + "}"),
        ("local_shell", '{"command": "ls"}'),
        ("apply_patch", '{"type": "create_file", "path": "a"}'),
        ("apply_patch", '{"type": "create_file", "path": "a", "diff": "", "path": "b"}'),
        ("tool_search", "[]"),
        ("tool_search", '{"a": 1e999}'),
        ("tool_search", '{"a": ' + "[" * 300 + "]" * 300 + "}"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_arguments_fail_the_response_before_any_call_is_done(name, arguments):
    body = encode_call(0, "a", "add", "{}") + encode_call(1, "b", name, arguments) + END
    translator, events = translate_body(body)
    assert f"the call of {name} is invalid" in translator.result.error.message
    assert not [event for event in events if event.type.endswith(".done")]


def test_patches_keep_their_order():
    operations = [{"type": "delete_file", "path": "a"}, {"type": "create_file", "path": "a", "diff": "+x"}]
    chunks = [
        encode_call(index, None, "apply_patch", json.dumps(fields)) for index, fields in enumerate(operations)
    ]
    assert [
        call.to_dict()["operation"] for call in read_result(b"".join(chunks) + END).awaiting
    ] == operations


def test_annotated_text_between_a_patch_header_and_its_arguments_is_kept():
    citation = {"type": "url_citation", "url_citation": {"url": "u"}}
    body = encode_call(0, "c", "apply_patch") + encode_delta(content="A", annotations=[citation])
    result = read_result(body + encode_call(arguments='{"type": "delete_file", "path": "a"}') + END)
    assert (result.output[0].content[0].annotations[0].url, len(result.awaiting)) == ("u", 1)
