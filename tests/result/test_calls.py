"""`Result.calls` and `Result.awaiting`."""

import pytest

from streamproto import parse
from tests.helpers.builders import (
    encode_numbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_response_events,
)
from tests.helpers.reading import get_call_pairs, read_tolerantly


@pytest.mark.parametrize(
    ("arguments", "status", "terminal_type", "is_offered"),
    [
        ("{}", "completed", "completed", True),
        ('{"a":', "completed", "completed", True),
        ("{}", "completed", "incomplete", True),
        ("", "completed", "incomplete", False),
        ('{"a":', "completed", "incomplete", False),
        ("{}", "incomplete", "incomplete", False),
        ("{}", "incomplete", "completed", False),
        ("{}", "completed", "failed", False),
    ],
)
def test_calls_depends_on_arguments_item_status_and_terminal_event(
    arguments, status, terminal_type, is_offered
):
    result = parse(
        encode_numbered(
            make_response_events(*make_call_events(arguments, status=status), ending=terminal_type)
        )
    )
    assert get_call_pairs(result) == [("f", arguments)] * is_offered


def test_awaiting_excludes_call_if_item_or_stream_is_truncated():
    open_call_events = [make_lifecycle_event("created"), *make_call_events("{}")[:2]]
    assert read_tolerantly([*open_call_events, make_lifecycle_event("incomplete")]).awaiting == []
    assert read_tolerantly(make_response_events(*make_call_events("{}"))[:-1]).awaiting == []


def test_calls_excludes_call_with_non_string_arguments():
    events = make_response_events(make_added_event(make_call()), make_done_event(make_call(5)))
    assert read_tolerantly(events).calls == []


def test_calls_excludes_second_call_with_same_call_id():
    for second_arguments in "{}", "[]":
        result = read_tolerantly(
            make_response_events(
                *make_call_events("{}"), *make_call_events(second_arguments, id="fc_2", index=1)
            )
        )
        assert (get_call_pairs(result), len(result.to_input())) == ([("f", "{}")], 1)


def test_awaiting_lists_unanswered_client_calls_and_reply_matches_call_type():
    items = [
        {"type": "custom_tool_call", "call_id": "a", "name": "n"},
        {"type": "shell_call", "call_id": "b"},
        {"type": "shell_call", "call_id": "hosted", "environment": {"type": "container_reference"}},
        {"type": "apply_patch_call", "call_id": "c"},
        {"type": "tool_search_call", "call_id": "hosted too", "execution": "server"},
        {"type": "mcp_approval_request", "id": "d", "name": "n"},
        {"type": "mcp_approval_request", "id": "answered", "name": "n"},
        {"type": "mcp_call", "approval_request_id": "answered"},
        make_call("{}", call_id="run"),
        {"type": "function_call_output", "call_id": "run", "output": ""},
    ]
    events = []
    for index, item in enumerate(items):
        events += [make_added_event(item, index), make_done_event(item, index)]
    result = parse(encode_numbered(make_response_events(*events)))
    outputs = [{"n": 1}, [], "ok", True]
    assert [call.reply(output) for call, output in zip(result.awaiting, outputs, strict=True)] == [
        {"type": "custom_tool_call_output", "call_id": "a", "output": '{"n":1}'},
        {"type": "shell_call_output", "call_id": "b", "output": []},
        {"type": "apply_patch_call_output", "call_id": "c", "status": "completed", "output": "ok"},
        {"type": "mcp_approval_response", "approval_request_id": "d", "approve": True},
    ]
    assert (result.calls, result.to_input()) == ([], items)
