"""A call that the server executes is never offered to the client."""

import pytest

from streamproto import Result, parse
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_response_events,
    number_events,
)
from tests.helpers.output_items import (
    ARGUMENTS,
    FUNCTION_OUTPUT,
    make_custom_call,
    make_unstreamed_events,
    parse_output_items,
)
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import get_call_pairs, get_rule_names, read_with_sdk
from tests.helpers.repairing import (
    get_done_items,
    get_executable_items,
    get_repaired_events,
    get_violated_rules,
    repair_and_read,
)
from tests.helpers.transports import parametrize_transports

KEEPALIVE = {"type": "keepalive"}
CONTAINER_TOOLS = [{"type": "shell", "environment": {"type": "container_auto"}}]
SHELL_CALL = {"type": "shell_call", "id": "sh_1", "call_id": "call_1", "action": {"commands": ["ls"]}}
EMPTY_SHELL_CALL = SHELL_CALL | {"action": {"commands": []}}
SHELL_OUTPUT = {"type": "shell_call_output", "id": "sho_1", "call_id": "call_1", "output": []}
SHELL_COMMAND_EVENTS = [
    make_item_event("shell_call_command.added", "sh_1", command_index=0, command=""),
    make_item_event("shell_call_command.delta", "sh_1", command_index=0, delta="ls"),
    make_item_event("shell_call_command.done", "sh_1", command_index=0, command="ls"),
]


@parametrize_transports
@pytest.mark.parametrize("mode", ["strict", "tolerant", "repair"])
@pytest.mark.parametrize("echoing_event", ["created", "completed"])
@pytest.mark.parametrize(
    ("item_events", "tools"),
    [
        ([make_added_event(SHELL_CALL), make_done_event(SHELL_CALL)], CONTAINER_TOOLS),
        (
            [make_added_event(EMPTY_SHELL_CALL), *SHELL_COMMAND_EVENTS, make_done_event(SHELL_CALL)],
            CONTAINER_TOOLS,
        ),
        (make_call_events(ARGUMENTS, name="x_keyword_search"), [{"type": "x_search"}]),
    ],
    ids=["unstreamed shell call", "streamed shell call", "streamed function call"],
)
def test_hosted_call_is_withheld_whichever_event_echoes_tools(
    read_events, mode, echoing_event, item_events, tools
):
    events = make_response_events(*item_events, tools=[])
    events[0 if echoing_event == "created" else -1]["response"]["tools"] = tools
    result, delivered_events = read_events(number_events(events), mode)
    assert result.awaiting == []
    if mode == "repair":
        assert [item.type for item in delivered_events[-1].response.output] == ["mcp_call"]
        (item,) = get_done_items(delivered_events)
        assert item.type == "mcp_call" or not (item.name or item.get("action", {}).get("commands"))


@parametrize_transports
def test_call_with_hosted_name_is_offered_if_no_tools_are_echoed(read_events):
    result, repaired_events = read_events(
        number_events(make_response_events(*make_call_events(ARGUMENTS, name="web_search"))), "repair"
    )
    assert get_call_pairs(result) == [("web_search", ARGUMENTS)]
    assert [item.name for item in get_done_items(repaired_events)] == ["web_search"]


@parametrize_transports
@pytest.mark.parametrize(("value_events", "tools"), [([], []), (SHELL_COMMAND_EVENTS, CONTAINER_TOOLS)])
def test_repair_merges_shell_call_that_was_added_empty_with_its_output(read_events, value_events, tools):
    shell_events = [make_added_event(EMPTY_SHELL_CALL), *value_events, make_done_event(SHELL_CALL)]
    events = make_response_events(
        *shell_events, make_added_event(SHELL_OUTPUT, 1), make_done_event(SHELL_OUTPUT, 1), tools=tools
    )
    _, repaired_events = read_events(number_events(events), "repair")
    assert [item.type for item in get_done_items(repaired_events)] == ["mcp_call"]
    assert get_violated_rules(repaired_events) == []


@parametrize_transports
def test_keepalive_before_output_does_not_release_executed_call(read_events):
    shell_events = [
        make_added_event(EMPTY_SHELL_CALL),
        *SHELL_COMMAND_EVENTS,
        make_done_event(SHELL_CALL),
        KEEPALIVE,
    ]
    events = make_response_events(
        *shell_events,
        make_added_event(SHELL_OUTPUT, 1),
        make_done_event(SHELL_OUTPUT, 1),
        tools=[{"type": "shell"}],
    )
    _, repaired_events = read_events(number_events(events), "repair")
    assert [item.action for item in get_done_items(repaired_events) if item.type == "shell_call"] == [
        {"commands": []}
    ]


@pytest.mark.parametrize(
    ("item", "tools", "is_offered"),
    [
        (make_custom_call("x_keyword_search"), [{"type": "x_search"}], False),
        (make_custom_call("x_keyword_search"), [{"type": "x_search"}, {"type": "function"}], False),
        (make_custom_call("x_keyword_search"), [{"type": "x_search"}, {"type": "custom"}], True),
        (make_custom_call("x_keyword_search"), [{"type": "web_search"}], True),
        (make_custom_call("x_keyword_search"), [], True),
        (make_custom_call("apply_patch"), [{"type": "x_search"}], True),
        (make_call(ARGUMENTS, name="web_search"), [{"type": "web_search"}], False),
        (make_call(ARGUMENTS, name="web_search"), [{"type": "web_search"}, {"type": "namespace"}], True),
    ],
)
def test_call_is_withheld_only_if_it_matches_declared_hosted_tool(item, tools, is_offered):
    body = encode_numbered(make_response_events(make_added_event(item), make_done_event(item), tools=tools))
    assert len(parse(body).awaiting) == is_offered
    assert len(Result.from_response(parse(body).response.to_dict()).awaiting) == is_offered
    item_types = {item["type"] for item in get_executable_items(repair_and_read(body)[0])}
    assert item_types == {item["type"] if is_offered else "mcp_call"}


@pytest.mark.parametrize(("environment", "is_offered"), [("container_auto", False), ("local", True)])
def test_shell_call_without_environment_follows_declared_tool(environment, is_offered):
    tools = [{"type": "shell", "environment": {"type": environment}}]
    assert len(parse_output_items(SHELL_CALL, tools=tools).awaiting) == is_offered


@pytest.mark.parametrize(
    "opening_events",
    [[make_added_event(make_call("{}"))], make_call_events("{", "}")[:-1]],
    ids=["unstreamed", "streamed"],
)
def test_call_that_is_done_as_hosted_search_is_withheld(opening_events):
    search_item = {"type": "web_search_call", "id": "fc_1", "status": "completed"}
    body = encode_numbered(make_response_events(*opening_events, make_done_event(search_item)))
    assert parse(body).awaiting == []
    assert get_rule_names(parse(body)) == ["item-retyped"]
    assert read_with_sdk(encode_events(get_repaired_events(body))) == ("", [])
    assert parse(encode_events(get_repaired_events(body))).awaiting == []


def test_repair_converts_server_executed_calls_in_capture_to_mcp_calls():
    events = get_repaired_events(CAPTURES["hermes-tools"])
    emitted_items = [event.item for event in events if event.item] + list(events[-1].response.output)
    assert {item.type for item in emitted_items} == {"message", "mcp_call"}
    executed_calls = [item for item in events[-1].response.output if item.type == "mcp_call"]
    assert [item.name for item in executed_calls] == ["todo", "search_files", "read_file"]
    assert executed_calls[1].arguments == '{"pattern": "alpha", "path": "."}'
    assert executed_calls[1].output == '{"total_count": 0}'


def test_repair_merges_streamed_call_and_its_output_into_mcp_call():
    body = encode_numbered(
        make_response_events(
            *make_call_events("{", "}"),
            make_added_event(FUNCTION_OUTPUT, 1),
            make_done_event(FUNCTION_OUTPUT, 1),
        )
    )
    events = get_repaired_events(body)
    assert [(item.type, item.output) for item in events[-1].response.output] == [("mcp_call", "rain")]
    assert read_with_sdk(encode_events(events)) == ("", [])
    assert [item["type"] for item in parse(encode_events(events)).to_input()] == ["mcp_call"]


def test_output_is_matched_by_call_id_of_its_done_event():
    body = encode_numbered(
        make_response_events(
            *make_unstreamed_events(make_call("{}")),
            make_added_event(FUNCTION_OUTPUT | {"call_id": "other"}, 1),
            make_done_event(FUNCTION_OUTPUT, 1),
        )
    )
    assert parse(body).calls == parse(encode_events(get_repaired_events(body))).calls == []


def test_call_done_as_hosted_search_is_not_restored_by_later_done_event():
    search_item = {"type": "web_search_call", "id": "ws_1"}
    body = encode_numbered(
        [
            make_lifecycle_event("created"),
            make_added_event(make_call("")),
            make_done_event(search_item),
            make_done_event(make_call("{}")),
            make_lifecycle_event("completed", search_item),
        ]
    )
    assert parse(body, mode="tolerant").calls == parse(encode_events(get_repaired_events(body))).calls == []


@pytest.mark.parametrize(
    ("fields", "is_awaited"),
    [
        ({"execution": "client", "file_id": "f"}, True),
        ({}, True),
        ({"file_id": "f"}, False),
        ({"execution": "server"}, False),
    ],
)
def test_video_call_is_awaited_only_if_client_executes_it(fields, is_awaited):
    result = parse_output_items({"type": "video_read_call", "id": "v", "call_id": "c", **fields})
    assert len(result.awaiting) == is_awaited
