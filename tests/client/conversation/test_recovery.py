"""How a `Conversation` recovers from reconnects, truncated calls and failed responses."""

import gc
import weakref

import pytest

from streamproto import Connection, ProtocolError, UsageError
from tests.helpers.conversation import (
    ConversationDriver,
    complete_first_turn,
    make_call_item,
    make_message_item,
    start_conversation,
    start_steered_turn,
    summarize_item,
)

TRUNCATED_CALL = make_call_item("cut", arguments='{"a', status="incomplete")


@pytest.mark.parametrize("is_closed", [True, False])
def test_tool_output_is_resent_after_reconnect(is_closed):
    driver = complete_first_turn(make_call_item("c1"))
    (call,) = driver.conversation.calls
    if is_closed:
        driver.close_connection()
    assert driver.reconnect() == []
    driver.conversation.reply(call, "one")
    assert driver.send_due_frames() == [("create", "r1", "one")]
    driver.start_response("r2", "r1")
    if is_closed:
        driver.close_connection()
        assert driver.send_due_frames() == []
    assert driver.reconnect() == [("create", "r1", "one")]
    assert driver.conversation.calls == []


def test_response_completed_before_reconnect_becomes_parent():
    driver = complete_first_turn()
    driver.conversation.say("B")
    assert driver.reconnect() == [("create", "r1", "B")]


@pytest.mark.parametrize(
    "end_connection",
    [
        ConversationDriver.close_connection,
        lambda driver: driver.feed_error("websocket_connection_limit_reached"),
    ],
)
def test_input_waits_for_reconnect_after_connection_ends(end_connection):
    driver = start_conversation()
    end_connection(driver)
    assert driver.send_input("B") == []
    assert not driver.conversation.idle
    assert driver.conversation.error is None
    assert driver.reconnect() == [("create", None, "A", "B")]


def test_request_truncated_8_times_raises_and_retry_resends_it():
    driver = start_conversation()
    for _ in range(7):
        assert driver.reconnect() == [("create", None, "A")]
    driver.connection = Connection()
    assert "truncated in 8 consecutive attempts" in driver.get_failure_message()
    driver.conversation.retry()
    assert driver.send_due_frames() == driver.reconnect() == [("create", None, "A")]


def test_truncation_count_resets_after_completed_response():
    driver = start_steered_turn()
    for index in range(10):
        driver.reconnect()
        driver.start_response(f"r{index}")
        driver.conversation.say("more")
        driver.end_response(make_message_item("a"))
        assert driver.send_due_frames()
    assert driver.conversation.error is None


def test_replaced_connection_is_rejected_and_not_retained():
    driver = start_conversation()
    old_connection = driver.connection
    driver.reconnect()
    with pytest.raises(UsageError, match="replaced"):
        driver.conversation.to_send(old_connection)
    connection_reference = weakref.ref(old_connection)
    del old_connection
    gc.collect()
    assert connection_reference() is None


def test_unstored_history_is_replayed_only_after_reconnect():
    driver = complete_first_turn(make_call_item("c1"), store=False)
    assert driver.send_output("c1", "one") == [("create", "r1", "one")]
    assert driver.reconnect() == [("create", None, "A", "c1", "one")]
    driver.start_response("r2")
    driver.end_response(make_message_item("a"))
    assert driver.send_input("B") == [("create", "r2", "B")]


def test_missing_parent_is_replayed_and_missing_initial_parent_raises():
    driver = complete_first_turn(previous_response_id="r0")
    assert driver.frames[0]["previous_response_id"] == "r0"
    assert driver.send_input("B") == [("create", "r1", "B")]
    driver.feed_error("previous_response_not_found")
    assert driver.send_due_frames() == [("create", "r0", "A", "a", "B")]
    driver.feed_error("previous_response_not_found")
    assert "previous_response_not_found" in driver.get_failure_message()


def test_response_with_truncated_call_is_not_used_as_parent():
    driver = complete_first_turn()
    driver.send_input("B")
    driver.start_response("r2", "r1")
    driver.end_incomplete("max_output_tokens", make_call_item("c1"), TRUNCATED_CALL)
    assert [call.call_id for call in driver.conversation.calls] == ["c1"]
    assert driver.send_output("c1", "one") == [("create", "r1", "B", "c1", "one")]


def test_successor_of_response_with_truncated_call_is_not_used_as_parent():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_incomplete("max_output_tokens", TRUNCATED_CALL)
    driver.start_response("r2", "r1")
    driver.end_response(make_message_item("b"))
    assert driver.send_input("C") == [("create", None, "A", "B", "b", "C")]


def test_steer_pending_on_truncated_call_is_resent():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_incomplete("max_output_tokens", TRUNCATED_CALL)
    driver.feed_steer_pending("cut")
    assert driver.send_due_frames() == [("create", None, "A", "B")]


def test_failed_response_raises_once_and_keeps_input():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.fail_response(make_call_item("c1"))
    driver.conversation.say("C")  # new input must not suppress the error
    assert driver.conversation.calls == []
    assert driver.get_failure_message() == "the outcome is failed: server_error: Oops."
    assert driver.reconnect() == []
    assert driver.send_input("D") == [("create", None, "A", "B", "C", "D")]
    assert driver.conversation.error is None


def test_protocol_violation_raises_response_error():
    driver = start_conversation()
    with pytest.raises(ProtocolError):
        driver.feed_event(
            "response.output_text.delta", output_index=0, content_index=0, item_id="x", delta="a"
        )
    assert "invalid" in driver.get_failure_message()


def test_retry_after_rejected_continuation_resends_queued_steer():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_response(make_call_item("c1"))
    driver.send_output("c1", "one")
    driver.feed_error("rate_limit_exceeded")
    driver.get_failure_message()
    driver.conversation.retry()
    assert driver.send_due_frames() == [("create", None, "A", "c1", "one", "B")]


def test_withdraw_returns_rejected_input_and_reopens_call():
    driver = complete_first_turn(make_call_item("c1"))
    (call,) = driver.conversation.calls
    driver.send_input("bad")
    driver.send_output("c1", "too long")
    driver.feed_error("invalid_value")
    driver.get_failure_message()
    assert [summarize_item(item) for item in driver.conversation.withdraw()] == ["bad"]
    driver.conversation.reply(call, "short")
    assert driver.send_due_frames() == [("create", "r1", "short")]


def test_withdraw_excludes_input_that_was_sent():
    driver = start_steered_turn()
    driver.send_input("C")
    assert [summarize_item(item) for item in driver.conversation.withdraw()] == ["C"]
    assert driver.reconnect() == [("create", None, "A", "B")]


def test_input_that_server_conversation_may_contain_is_resent_only_on_retry():
    driver = complete_first_turn(conversation="c", store=False)
    assert driver.reconnect() == []
    assert driver.send_input("B") == [("create", None, "B")]
    driver.feed_error("websocket_connection_limit_reached")  # no `created`, so the request never ran
    assert driver.reconnect() == [("create", None, "B")]
    driver.connection = Connection()
    assert "may or may not" in driver.get_failure_message()
    driver.conversation.retry()
    assert driver.send_due_frames() == [("create", None, "B")]


def test_successor_of_failed_response_does_not_answer_retry():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.fail_response()
    driver.get_failure_message()
    driver.conversation.retry()
    assert driver.send_due_frames() == [("create", None, "A", "B")]
    driver.start_response("unrequested", "r1")
    driver.end_response(make_message_item("b"))
    assert driver.summarize_history() == []
