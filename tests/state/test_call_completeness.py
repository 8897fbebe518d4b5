"""A call is offered to the client once, and only if it is certainly complete."""

import pytest

from streamproto import ResponseWriter, parse, replay
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    make_call,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_message,
    make_response_events,
)
from tests.helpers.output_items import CUSTOM_CALL, make_unstreamed_events, parse_output_items
from tests.helpers.repairing import get_done_call_ids, get_repaired_events

TRUNCATED_SHELL_CALL = {
    "type": "shell_call",
    "id": "sh_1",
    "call_id": "call_1",
    "action": {"commands": ["rm -r /tm"]},
}
TOKEN_LIMIT_FIELDS = {"ending": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


@pytest.mark.parametrize(
    "item",
    [make_call(""), make_call('{"path":"/tm'), CUSTOM_CALL, TRUNCATED_SHELL_CALL],
    ids=lambda item: item["id"],
)
def test_last_call_of_incomplete_response_is_withheld_unless_reason_is_steered(item):
    def build_body(reason, *items):
        events = make_unstreamed_events(*items)
        return encode_numbered(
            make_response_events(*events, ending="incomplete", incomplete_details={"reason": reason})
        )

    truncated_body = build_body("max_output_tokens", item)
    result = parse(truncated_body)
    repaired_events = get_repaired_events(truncated_body)
    assert result.awaiting == []
    assert result.to_input() == []
    assert get_done_call_ids(repaired_events) == []
    terminal_output = repaired_events[-1].response.output
    assert [(call.id, call.status) for call in terminal_output] == [(item["id"], "incomplete")]

    has_malformed_arguments = item.get("arguments", "") != ""
    expected_count = 0 if has_malformed_arguments else 1
    for body in build_body("steered", item), build_body("max_output_tokens", item, make_message("And")):
        assert len(parse(body).awaiting) == expected_count
        assert len(get_done_call_ids(get_repaired_events(body))) == expected_count


def test_calls_excludes_call_with_incomplete_status_in_any_event():
    result = parse(
        encode_numbered(
            [
                make_lifecycle_event("created"),
                *make_call_events("{}"),
                make_lifecycle_event("completed", make_call("{}", status="incomplete")),
            ]
        )
    )
    assert result.calls == []
    assert result.output[0].status == "incomplete"


def test_truncated_call_that_server_replaces_with_empty_object_is_withheld():
    body = encode_numbered(
        make_response_events(
            *make_call_events('{"path":"/tm')[:2], make_done_event(make_call("{}")), **TOKEN_LIMIT_FIELDS
        )
    )
    assert parse(body).calls == []
    assert get_done_call_ids(get_repaired_events(body)) == []


def test_truncated_call_followed_by_empty_message_is_withheld():
    assert parse_output_items(CUSTOM_CALL, make_message(""), **TOKEN_LIMIT_FIELDS).awaiting == []


def test_call_with_other_type_in_terminal_output_is_awaited_once():
    result = parse(
        encode_numbered(
            [
                make_lifecycle_event("created"),
                *make_unstreamed_events(CUSTOM_CALL),
                make_lifecycle_event("completed", make_call('{"input":"x"}')),
            ]
        )
    )
    assert [item.type for item in result.awaiting] == ["custom_tool_call"]


def test_call_with_other_type_and_ids_in_terminal_output_is_awaited_once():
    terminal_item = make_call('{"input":"x"}', id="fc_9", call_id="call_9", name=CUSTOM_CALL["name"])
    result = parse(
        encode_numbered(
            [
                make_lifecycle_event("created"),
                *make_unstreamed_events(CUSTOM_CALL),
                make_lifecycle_event("completed", terminal_item),
            ]
        )
    )
    assert [item.id for item in result.awaiting] == [CUSTOM_CALL["id"]]


@pytest.mark.parametrize("method_name", ["call", "custom_call"])
@pytest.mark.parametrize("text", ["", '{"a":'])
def test_writer_emits_no_done_event_for_truncated_call(method_name, text):
    writer = ResponseWriter(model="m")
    events = writer.start() + getattr(writer, method_name)("rm", text) + writer.incomplete()
    assert get_done_call_ids(events) == []
    assert events[-1].response.output[0].status == "incomplete"


def test_replay_withholds_only_the_incomplete_call():
    incomplete_call = TRUNCATED_SHELL_CALL | {"call_id": "call_2", "status": "incomplete"}
    stored_response = make_lifecycle_event("incomplete", CUSTOM_CALL, incomplete_call)["response"]
    assert [item.id for item in parse(encode_events(replay(stored_response))).awaiting] == [CUSTOM_CALL["id"]]
