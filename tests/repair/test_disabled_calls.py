"""Repaired output contains no executable form of a truncated or server-executed call."""

import pytest

from streamproto import (
    parse,
)
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    make_added_event,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_response_events,
)
from tests.helpers.output_items import make_unstreamed_events
from tests.helpers.reading import read_with_sdk
from tests.helpers.repairing import get_done_items, get_executable_items, get_repaired_events, repair_and_read

CLIENT_CALL_FIELDS = {
    "shell_call": {"action": {"commands": ["MARKER"]}},
    "local_shell_call": {"action": {"type": "exec", "command": ["MARKER"]}},
    "apply_patch_call": {"operation": {"type": "delete_file", "path": "MARKER"}},
    "computer_call": {"action": {"type": "type", "text": "MARKER"}},
    "custom_tool_call": {"name": "MARKER", "input": "text"},
    "function_call": {"name": "MARKER", "arguments": "{}"},
}


def find_executable_calls(body):
    """Repair `body`, and return the client calls that still contain `MARKER`, so could be executed."""
    items = get_executable_items(repair_and_read(body)[0])
    return [item for item in items if item["type"] in CLIENT_CALL_FIELDS and "MARKER" in str(item)]


@pytest.mark.parametrize("item_type", CLIENT_CALL_FIELDS)
def test_repair_disables_server_executed_call(item_type):
    item = {"type": item_type, "id": "item_1", "call_id": "call_1", **CLIENT_CALL_FIELDS[item_type]}
    output = {"type": f"{item_type}_output", "id": "item_2", "call_id": "call_1", "output": "ok"}
    unanswered_events = make_response_events(*make_unstreamed_events(item))
    answered_events = make_response_events(*make_unstreamed_events(item, output))
    assert find_executable_calls(encode_numbered(unanswered_events))
    assert not find_executable_calls(encode_numbered(answered_events))


@pytest.mark.parametrize("item_type", CLIENT_CALL_FIELDS)
def test_repair_disables_call_without_done(item_type):
    item = {"type": item_type, "id": "item_1", "call_id": "call_1", **CLIENT_CALL_FIELDS[item_type]}
    item |= {"arguments": '{"truncated'} if item_type == "function_call" else {}
    assert not find_executable_calls(
        encode_numbered(make_response_events(make_added_event(item | {"status": "in_progress"})))
    )


@pytest.mark.parametrize("has_output", [False, True])
def test_repair_disables_streamed_shell_command(has_output):
    item = {"type": "shell_call", "id": "sh_1", "call_id": "call_1", "action": {"commands": []}}
    output = {"type": "shell_call_output", "id": "sho_1", "call_id": "call_1", "output": []}
    events = [
        make_added_event(item),
        make_item_event("shell_call_command.added", "sh_1", command_index=0, command=""),
        make_item_event("shell_call_command.delta", "sh_1", command_index=0, delta="MARKER"),
    ]
    if has_output:
        events += [
            make_done_event(item | {"action": {"commands": ["MARKER"]}}),
            make_added_event(output, 1),
            make_done_event(output, 1),
        ]
    assert not find_executable_calls(encode_numbered(make_response_events(*events)))


def test_repair_emits_no_done_event_for_truncated_call():
    body = encode_numbered([make_lifecycle_event("created"), *make_call_events("{", "}")[:2]])
    assert [event.type for event in get_repaired_events(body) if "done" in event.type] == []


@pytest.mark.parametrize(
    "closing_events",
    [[], [make_done_event({"type": "web_search_call", "id": "fc_1", "status": "completed"})]],
)
def test_repair_clears_name_of_truncated_call_that_it_must_close(closing_events):
    body = encode_numbered(
        [
            make_lifecycle_event("created"),
            *make_call_events('{"a":')[:2],
            *closing_events,
            make_lifecycle_event("completed"),
        ]
    )
    events = get_repaired_events(body)
    emitted_items = [*get_done_items(events), *events[-1].response.output]
    assert {item.name for item in emitted_items if item.type == "function_call"} == {""}
    assert parse(encode_events(events)).calls == []
    assert read_with_sdk(encode_events(events))[0] == ""
