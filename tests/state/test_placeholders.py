"""An empty value or a placeholder such as `{}` never replaces a value from another event."""

import pytest

from streamproto import parse
from tests.helpers.builders import (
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
from tests.helpers.output_items import ARGUMENTS
from tests.helpers.reading import get_call_pairs
from tests.helpers.repairing import get_done_items, get_executable_items, join_deltas, repair_and_read
from tests.helpers.transports import parametrize_transports

PAYLOAD_CASES = [
    ("mcp_approval_request", "arguments", ARGUMENTS, "{}"),
    ("local_shell_call", "action", {"type": "exec", "command": ["ls"]}, {"type": "exec", "command": []}),
    ("computer_call", "action", {"type": "click", "x": 0, "y": 1}, {}),
    ("computer_call", "actions", [{"type": "wait"}], []),
    (
        "apply_patch_call",
        "operation",
        {"type": "delete_file", "path": "a"},
        {"type": "delete_file", "path": ""},
    ),
    ("tool_search_call", "arguments", {"query": "a"}, {}),
]


@parametrize_transports
@pytest.mark.parametrize("mode", ["strict", "tolerant", "repair"])
@pytest.mark.parametrize("source", ["added", "done", "terminal"])
@pytest.mark.parametrize(("item_type", "key", "value", "placeholder"), PAYLOAD_CASES)
def test_placeholder_never_replaces_stated_payload(
    read_events, mode, source, item_type, key, value, placeholder
):
    def build_item(event_name):
        item = {"type": item_type, "id": "item_1", "call_id": "call_1", "name": "f", "execution": "client"}
        return item | {key: value if event_name == source else placeholder}

    terminal_event = make_lifecycle_event("completed", build_item("terminal"))
    events = [
        make_lifecycle_event("created"),
        make_added_event(build_item("added")),
        make_done_event(build_item("done")),
        terminal_event,
    ]
    result, delivered_events = read_events(number_events(events), mode)
    assert [item[key] for item in result.awaiting] == [value]
    if mode == "repair":
        items = [*get_done_items(delivered_events), *delivered_events[-1].response.output]
        assert [item[key] for item in items] == [value, value]


def test_actions_of_different_types_are_not_merged():
    item = {"type": "computer_call", "id": "cu_1", "call_id": "call_1", "action": {"type": "screenshot"}}
    events = make_response_events(
        make_added_event(item | {"action": {"type": "type", "text": "a"}}), make_done_event(item)
    )
    assert parse(encode_numbered(events)).awaiting[0].action == {"type": "screenshot"}


@parametrize_transports
@pytest.mark.parametrize("mode", ["tolerant", "repair"])
@pytest.mark.parametrize("index", [3, 4], ids=["before item done", "after item done"])
@pytest.mark.parametrize(
    "late_event",
    [
        make_item_event("function_call_arguments.delta", "fc_1", delta=ARGUMENTS),
        make_item_event("function_call_arguments.done", "fc_1", arguments=ARGUMENTS),
        make_done_event(make_call(ARGUMENTS)),
    ],
    ids=["delta", "arguments done", "item done"],
)
def test_arguments_after_placeholder_done_replace_it(read_events, mode, index, late_event):
    events = make_call_events("{}")
    events.insert(index, late_event)
    result, delivered_events = read_events(
        number_events([make_lifecycle_event("created"), *events, make_lifecycle_event("completed")]), mode
    )
    assert get_call_pairs(result) == [("f", ARGUMENTS)]
    if mode == "repair":
        assert join_deltas(delivered_events) == ARGUMENTS
        assert [item.arguments for item in get_done_items(delivered_events)] == [ARGUMENTS]


@parametrize_transports
@pytest.mark.parametrize("mode", ["tolerant", "repair"])
@pytest.mark.parametrize(("late_text", "expected_calls"), [('{"count":', []), ("}", [("f", "{}")])])
def test_fragment_after_placeholder_done_is_never_offered(read_events, mode, late_text, expected_calls):
    events = make_response_events(
        *make_call_events("{}"), make_item_event("function_call_arguments.delta", "fc_1", delta=late_text)
    )
    assert get_call_pairs(read_events(number_events(events), mode)[0]) == expected_calls


@pytest.mark.parametrize("placeholder", ["{}", "{ }", "null", " "])
@pytest.mark.parametrize("source", ["added", "delta", "arguments.done", "terminal"])
def test_placeholder_never_replaces_stated_arguments(source, placeholder):
    def get_arguments(event_name):
        return ARGUMENTS if event_name == source else placeholder

    events = [
        make_lifecycle_event("created"),
        make_added_event(make_call(ARGUMENTS if source == "added" else "", status="in_progress")),
    ]
    if source == "delta":
        events.append(make_item_event("function_call_arguments.delta", "fc_1", delta=ARGUMENTS))
    events += [
        make_item_event("function_call_arguments.done", "fc_1", arguments=get_arguments("arguments.done")),
        make_done_event(make_call(placeholder)),
        make_lifecycle_event("completed", make_call(get_arguments("terminal"))),
    ]
    assert get_call_pairs(parse(encode_numbered(events))) == [("f", ARGUMENTS)]
    repaired_events, _ = repair_and_read(encode_numbered(events))
    assert repaired_events[-1].response.output[0].arguments == ARGUMENTS
    assert {item["arguments"] for item in get_executable_items(repaired_events)} == {ARGUMENTS}


def test_empty_object_is_kept_when_no_event_has_other_arguments():
    assert get_call_pairs(parse(encode_numbered(make_response_events(*make_call_events("{}"))))) == [
        ("f", "{}")
    ]


def encode_call_with_empty_object_done(added_arguments, deltas):
    """Return a body in which both done events and the terminal output have the arguments `{}`."""
    return encode_numbered(
        make_response_events(
            make_added_event(make_call(added_arguments, status="in_progress")),
            *(make_item_event("function_call_arguments.delta", "fc_1", delta=delta) for delta in deltas),
            *make_call_events("{}")[-2:],
        )
    )


@pytest.mark.parametrize(
    ("added_arguments", "deltas"),
    [("{", []), ("{ ", []), ("{", ["}"]), ("{", ["{", "}"]), ("{", ["{}"]), ("", ["{}", "{}"])],
)
def test_empty_object_is_offered_when_other_events_split_or_repeat_it(added_arguments, deltas):
    body = encode_call_with_empty_object_done(added_arguments, deltas)
    assert get_call_pairs(parse(body)) == [("f", "{}")]
    repaired_events, repaired_result = repair_and_read(body)
    assert get_call_pairs(repaired_result) == [("f", "{}")]
    assert join_deltas(repaired_events) == "{}"


@pytest.mark.parametrize(
    ("added_arguments", "deltas"),
    [("", ["{"]), ("{", ["{"]), ("{", ['"a":']), ('{"a":', []), ('{"a":{', ["}"]), ("", ["{}", "{"])],
)
def test_empty_object_is_withheld_when_other_events_have_truncated_arguments(added_arguments, deltas):
    body = encode_call_with_empty_object_done(added_arguments, deltas)
    assert parse(body).calls == []
    repaired_events, repaired_result = repair_and_read(body)
    assert repaired_result.calls == []
    assert [item for item in get_executable_items(repaired_events) if item["name"]] == []


def test_call_is_withheld_when_placeholder_replaces_truncated_arguments():
    events = make_response_events(*make_call_events('{"count":')[:2], make_done_event(make_call("{}")))
    assert parse(encode_numbered(events)).calls == []
    assert repair_and_read(encode_numbered(events))[1].calls == []
