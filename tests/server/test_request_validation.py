"""Validation of request fields and tool outputs."""

import pytest

from streamproto import Limits
from streamproto.server import RequestRefused, ResponseStore
from tests.helpers.server_session import ScheduledSession, get_error_code, make_call_output


@pytest.mark.parametrize(
    ("user_input", "expected_code"),
    [
        ("Well?", "missing_tool_output"),
        ([make_call_output("a")], "missing_tool_output"),
        ([make_call_output("a"), make_call_output("b"), make_call_output("c")], "unknown_tool_call"),
        ([make_call_output("a"), make_call_output("b"), make_call_output("b")], "unknown_tool_call"),
        ([make_call_output("b"), make_call_output("a")], None),
    ],
)
def test_create_is_rejected_unless_outputs_match_calls(user_input, expected_code):
    session = ScheduledSession()
    first = session.send_create()
    session.complete_job(call_ids="ab")
    assert get_error_code(session.send_create(user_input, previous_response_id=first.id)) == expected_code


def test_calls_and_references_in_replayed_history_are_validated():
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
    assert get_error_code(ScheduledSession().send_create([call])) == "missing_tool_output"
    assert get_error_code(ScheduledSession().send_create([call, make_call_output("a")])) is None
    assert (
        get_error_code(
            ScheduledSession().send_create([{"type": "item_reference", "id": "fc_1"}, make_call_output("a")])
        )
        == "item_not_found"
    )


def test_async_call_output_is_accepted_in_later_request():
    session = ScheduledSession()
    first = session.send_create()
    steer = session.send_steer("more", first)
    session.complete_job(call_ids="a", **{"async": True})
    assert steer.state == "committed"
    session.complete_job()
    assert (
        get_error_code(session.send_create([make_call_output("a")], previous_response_id=first.successor.id))
        is None
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{", (400, "invalid_json", None)),
        ("[]", (400, "invalid_json", None)),
        ("x" * 200, (413, "limit_exceeded", None)),
        ({"input": ["a"]}, (400, "invalid_type", "input[0]")),
        ({"temperature": True}, (400, "invalid_type", "temperature")),
        ({"previous_response_id": "a"}, (400, "previous_response_not_found", "previous_response_id")),
        (
            {"previous_response_id": "a", "conversation": "c"},
            (400, "mutually_exclusive_parameters", "conversation"),
        ),
    ],
)
def test_begin_rejects_invalid_body_with_status_code_and_param(body, expected):
    with pytest.raises(RequestRefused) as caught:
        ResponseStore(limits=Limits(max_event_bytes=100)).begin(body)
    error = caught.value.to_dict()["error"]
    assert (caught.value.status, error["code"], error["param"]) == expected


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"temperature": True}, "temperature must be a number, got true."),
        ({"max_output_tokens": 1.5}, "max_output_tokens must be an integer, got 1.5."),
        ({"tools": [None]}, "tools[0] must be an object, got null."),
        ({"tools": {"authorization": "secret"}}, "tools must be a list, got an object."),
        ({"input": ["secret"]}, "input[0] must be an object, got a string."),
        ({"previous_response_id": "a\n"}, "The response with previous_response_id='a\\n' was not found."),
    ],
)
def test_begin_error_for_invalid_field_names_it_and_omits_content(fields, expected_message):
    with pytest.raises(RequestRefused) as caught:
        ResponseStore().begin({"model": "m", **fields})
    assert caught.value.message == expected_message
