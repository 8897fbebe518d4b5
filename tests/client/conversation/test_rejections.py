"""The requests that `Conversation` builds after a rejection, a late failure or an unanswered steer."""

import contextlib

import pytest

from streamproto import TruncatedStream, UsageError
from tests.helpers.conversation_requests import (
    COMPACTION,
    REASONING,
    SERVER_ERROR,
    Session,
    build_call,
    build_message,
    build_user_message,
    summarize_items,
)

ENCRYPTED_REASONING = REASONING | {"encrypted_content": "encrypted"}


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Invalid `previous_response_id`."},
        {"message": "Response with id 'r1' not found."},
        {"message": "Not supported.", "code": "unsupported_parameter", "param": "previous_response_id"},
        {"message": "No tool output found for function call c0."},
    ],
)
def test_rejected_parent_is_replayed_once(error):
    session = Session()
    session.run_response(build_message("a"))
    session.send_input("B")
    session.reject_request(**error)
    assert session.send_request() == (None, ["A", "a", "B"])
    session.reject_request(**error)
    session.assert_error("failed")


def test_unrelated_error_keeps_parent():
    session = Session()
    session.run_response(build_message("a"))
    session.send_input("B")
    session.reject_request(message="Invalid `temperature`.")
    session.assert_error("temperature")
    session.conversation.retry()
    assert session.send_request() == ("r1", ["B"])


def test_unstored_item_error_removes_ids_and_keeps_encrypted_content():
    session = Session()
    session.run_response(
        REASONING, build_message("a"), ENCRYPTED_REASONING | {"id": "rs_2"}, build_message("b")
    )
    session.send_input("B")
    session.reject_request(message="Item with id 'rs_1' not found.", param="input")
    assert session.send_request() == (None, ["A", "a", "reasoning", "b", "B"])
    assert not any("id" in item for item in session.request["input"])
    assert session.request["input"][2]["encrypted_content"] == "encrypted"
    session.reject_request(message="Item with id 'rs_1' not found.", param="input")
    session.assert_error("rs_1")


@pytest.mark.parametrize(
    "error",
    [{"code": "invalid_encrypted_content"}, {"message": "The encrypted content gA== could not be verified."}],
)
def test_rejected_encrypted_content_removes_reasoning_then_compaction(error):
    session = Session()
    session.run_response(COMPACTION, ENCRYPTED_REASONING, build_message("a"))
    session.send_input("B")
    session.reject_request(**error)
    assert session.send_request() == (None, ["A", "compaction", "a", "B"])
    session.reject_request(**error)
    assert session.send_request() == (None, ["A", "a", "B"])
    session.run_response(REASONING | {"id": "rs_2", "encrypted_content": "new"}, build_message("b"))
    assert summarize_items(session.conversation.history) == ["A", "a", "B", "reasoning", "b"]


def test_rejected_encrypted_content_keeps_reasoning_text_and_users_compaction():
    reasoning = ENCRYPTED_REASONING | {"content": [{"type": "reasoning_text", "text": "Count."}]}
    session = Session([COMPACTION, reasoning, build_message("a"), build_user_message("B")])
    session.reject_request(code="invalid_encrypted_content")
    assert session.send_request() == (None, ["compaction", "reasoning", "a", "B"])
    assert session.request["input"][1] == {
        "type": "reasoning",
        "summary": [],
        "content": reasoning["content"],
    }
    session.reject_request(code="invalid_encrypted_content")
    session.assert_error("invalid_encrypted_content")


def test_truncated_call_in_server_conversation_gets_output_when_server_requires_it():
    session = Session(conversation="conv_1")
    session.run_response(build_call("c1", arguments='{"a', status="incomplete"), status="incomplete")
    assert session.send_input("B") == (None, ["B"])
    session.reject_request(message="No tool output found for function call c1.")
    assert session.send_request() == (None, ["function_call_output", "B"])
    assert session.request["input"][0]["call_id"] == "c1"
    session.reject_request(message="No tool output found for function call c1.")
    session.assert_error("No tool output")


@pytest.mark.parametrize("is_error_event", [False, True])
def test_late_failure_withdraws_response_and_restores_input(is_error_event):
    session = Session()
    session.run_response(build_call("c1"))
    session.conversation.reply(session.conversation.calls[0], "3")
    session.send_input("B")
    session.run_response(build_message("b"), build_call("c2"), end_turn=False)
    (call,) = session.conversation.calls
    if is_error_event:
        session.feed_event("error", error=SERVER_ERROR)
    else:
        session.fail_response()
    assert session.conversation.calls == session.conversation.take_calls() == []
    assert summarize_items(session.conversation.history) == ["A", "function_call"]
    session.assert_error("Storage failed")
    with pytest.raises(UsageError, match="c2 does not await a reply"):
        session.conversation.reply(call, "4")
    session.conversation.retry()
    assert session.send_request() == ("r1", ["function_call_output", "B"])


def test_late_failure_keeps_response_whose_call_was_taken():
    session = Session()
    session.run_response(build_call("c1"))
    (call,) = session.conversation.take_calls()
    session.fail_response()
    session.assert_error("Storage failed")
    session.conversation.reply(call, "3")
    assert session.send_request() == (None, ["A", "function_call", "function_call_output"])


@pytest.mark.parametrize("is_parent_lost", [False, True])
def test_late_failure_is_raised_while_next_request_is_in_flight(is_parent_lost):
    session = Session()
    session.run_response(build_call("c1"))
    session.conversation.reply(session.conversation.calls[0], "3")
    session.send_request()
    session.fail_response()
    session.assert_error("Storage failed")
    session.conversation.retry()
    session.assert_nothing_due()
    expected = ["A", "function_call", "function_call_output"]
    if is_parent_lost:
        session.reject_request(code="previous_response_not_found")
        assert session.send_request() == (None, expected)
    session.run_response(build_message("a"))
    assert summarize_items(session.conversation.history) == [*expected, "a"]
    assert session.send_input("B") == ("r2", ["B"])


def test_late_failure_sends_queued_steer_again():
    session = Session()
    session.start_response()
    session.send_input("B")
    session.feed_event("response.steer.accepted", steer={"id": "s1", "previous_response_id": "r1"})
    session.end_response(build_call("c1"))
    session.fail_response()
    session.assert_error("Storage failed")
    session.conversation.retry()
    assert session.send_request() == (None, ["A", "B"])


def test_late_failure_does_not_repeat_input_in_server_conversation():
    session = Session(conversation="conv_1")
    session.run_response(build_message("a"))
    session.fail_response()
    session.assert_error("Storage failed")
    assert session.send_input("B") == (None, ["B"])


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("has_response_ended", [False, True])
@pytest.mark.parametrize("is_accepted", [False, True])
def test_steering_stops_after_reconnect_only_if_steer_had_no_reply(
    is_accepted, has_response_ended, is_closed
):
    session = Session()
    session.start_response()
    session.send_input("B")
    if is_accepted:
        session.feed_event("response.steer.accepted", steer={"id": "s1", "previous_response_id": "r1"})
    if has_response_ended:
        session.end_response(build_message("a"))
    if is_closed:
        with contextlib.suppress(TruncatedStream):
            session.connection.close()
    assert session.reconnect() == (("r1", ["B"]) if has_response_ended else (None, ["A", "B"]))
    session.start_response()
    session.conversation.say("C")
    assert len(session.conversation.to_send(session.connection)) == int(is_accepted)
