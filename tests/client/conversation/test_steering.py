"""Input that a `Conversation` receives while a response is running."""

import itertools

import pytest

from streamproto import Conversation
from tests.helpers.conversation import (
    ASYNC_FIELDS,
    ConversationDriver,
    make_call_item,
    make_message_item,
    start_conversation,
    start_steered_turn,
)


def test_input_before_created_event_is_sent_as_one_steer_after_it():
    driver = ConversationDriver(input="A")
    assert driver.send_due_frames() == [("create", None, "A")]
    assert driver.send_input("B") == driver.send_input("C") == []
    driver.start_response("r1")
    assert driver.send_due_frames() == [("steer", "r1", "B", "C")]


@pytest.mark.parametrize("is_accepted_after_end", [False, True])
def test_later_input_waits_for_unsettled_steer(is_accepted_after_end):
    driver = start_steered_turn()
    assert driver.send_input("C") == []
    if is_accepted_after_end:
        driver.end_response(make_message_item("a"))
        assert driver.send_due_frames() == []
    driver.feed_steer_reply("accepted")
    if not is_accepted_after_end:
        driver.end_incomplete("steered", make_message_item("a"))
    assert driver.send_due_frames() == []
    assert not driver.conversation.idle
    driver.start_response("r2", "r1")
    assert driver.send_due_frames() == [("steer", "r2", "C")]
    driver.feed_steer_reply("accepted", "steer_2")
    driver.end_response(make_message_item("b"))
    driver.start_response("r3", "r2")
    driver.end_response(make_message_item("c"))
    assert driver.summarize_history() == ["A", "a", "B", "b", "C", "c"]
    assert driver.conversation.idle


@pytest.mark.parametrize(
    ("reject_steer", "is_steering_enabled"),
    [
        (
            lambda driver: driver.feed_steer_reply("failed", None, error={"code": "too_many_pending_steers"}),
            True,
        ),
        (
            lambda driver: driver.feed_steer_reply("failed", None, error={"code": "steering_not_supported"}),
            False,
        ),
        (lambda driver: driver.feed_error("invalid_value", param="type"), False),
    ],
)
def test_rejected_steer_is_sent_in_next_create(reject_steer, is_steering_enabled):
    driver = start_steered_turn()
    reject_steer(driver)
    assert driver.send_input("C") == []
    driver.end_response(make_message_item("a"))
    assert driver.send_due_frames() == [("create", "r1", "B", "C")]
    driver.start_response("r2", "r1")
    assert driver.send_input("D") == [("steer", "r2", "D")] * is_steering_enabled


def test_steering_is_disabled_after_server_disconnects_on_steer():
    driver = start_steered_turn()
    driver.feed_error("unsupported_native_inflight_message")
    assert driver.send_due_frames() == []
    assert not driver.conversation.idle
    assert driver.reconnect() == [("create", None, "A", "B")]
    driver.start_response("r2")
    assert driver.send_input("C") == []


@pytest.mark.parametrize(
    "settings", [{"steering": False}, {"context_management": [{"type": "compaction"}]}, {"conversation": "c"}]
)
def test_input_waits_for_next_create_if_settings_disable_steering(settings):
    driver = start_conversation(**settings)
    assert driver.send_input("B") == []
    driver.end_response(make_message_item("a"))
    assert driver.send_due_frames() == [("create", None if "conversation" in settings else "r1", "B")]
    assert "steering" not in driver.frames[-1]


def test_non_steerable_item_keeps_input_order():
    driver = start_conversation()
    assert driver.send_input({"role": "developer", "content": "B"}) == driver.send_input("C") == []
    driver.end_response(make_message_item("a"))
    assert driver.send_due_frames() == [("create", "r1", "B", "C")]


@pytest.mark.parametrize("is_pending", [True, False])
def test_tool_output_commits_queued_steer(is_pending):
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_response(make_call_item("c1"))
    if is_pending:
        driver.feed_steer_pending("c1")
    assert driver.send_input("C") == []
    assert driver.send_output("c1", "one") == [("create", "r1", "one")]
    driver.start_response("r2", "r1")
    assert driver.send_due_frames() == [("steer", "r2", "C")]


def test_history_includes_continuation_fed_without_to_send_call():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_response(make_call_item("c1"))
    driver.send_output("c1", "one")
    driver.start_response("r2", "r1")
    driver.end_response(make_message_item("b"))
    assert driver.summarize_history() == ["A", "c1", "one", "B", "b"]
    assert driver.conversation.idle


def test_queued_steer_is_resent_after_reconnect():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_response(make_call_item("c1"))
    assert driver.reconnect() == []
    assert driver.send_output("c1", "one") == [("create", "r1", "one", "B")]


def test_tool_output_waits_for_automatic_successor():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_incomplete("steered", make_call_item("c1"))
    assert driver.send_output("c1", "one") == []
    driver.start_response("r2", "r1")
    driver.end_response(make_message_item("b"))
    assert driver.send_due_frames() == [("create", "r2", "one")]


def test_pending_steer_waits_for_required_async_output():
    driver = start_steered_turn()
    driver.feed_steer_reply("accepted")
    driver.end_response(make_call_item("c1", **ASYNC_FIELDS))
    driver.feed_steer_pending("c1")
    assert driver.send_due_frames() == []
    assert driver.send_output("c1", "one") == [("create", "r1", "one")]


def test_consecutive_errors_fail_steer_and_create_of_other_conversation():
    driver = ConversationDriver(stream_id="a", input="A")
    other_conversation = Conversation(input="X")
    driver.send_due_frames()
    driver.sequence_numbers = itertools.count()
    driver.feed_event(
        "response.created", stream_id="a", response={"id": "r1", "status": "in_progress", "output": []}
    )
    assert driver.send_input("B")
    assert other_conversation.to_send(driver.connection)
    driver.feed_error("invalid_value", param="type")
    driver.feed_error("model_not_found", param="model")
    assert other_conversation.error.result.error.code == "model_not_found"
    assert driver.connection.steers[0].is_settled
