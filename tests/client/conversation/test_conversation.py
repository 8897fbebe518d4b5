"""The turns, tool calls and argument validation of `Conversation`."""

import json
import sys

import pytest

from streamproto import Connection, Conversation, InvalidFrame, Outcome, UsageError
from streamproto.frames import InputImage, UserMessage
from tests.helpers.conversation import (
    ASYNC_FIELDS,
    ConversationDriver,
    complete_first_turn,
    make_call_item,
    make_message_item,
    start_conversation,
)


def test_each_turn_continues_previous_response_with_same_settings():
    driver = ConversationDriver(instructions="Be brief.")
    assert driver.conversation.idle
    assert driver.conversation.result is None
    assert driver.send_due_frames() == []
    assert driver.send_input("A") == [("create", None, "A")]
    driver.start_response("r1")
    assert not driver.conversation.idle
    driver.end_response(make_message_item("a"))
    assert driver.conversation.idle
    assert driver.conversation.result.text == "a"  # without a to_send call
    assert driver.send_input("B") == [("create", "r1", "B")]
    assert [(frame["model"], frame["instructions"]) for frame in driver.frames] == [("m", "Be brief.")] * 2


def test_tool_outputs_are_sent_together_before_queued_input():
    driver = complete_first_turn(make_call_item("c1"), make_call_item("c2"))
    first, second = driver.conversation.calls
    assert driver.conversation.take_calls() == [first, second] == driver.conversation.calls
    assert driver.send_input("B") == driver.send_output("c2", "two") == driver.conversation.take_calls() == []
    assert driver.conversation.calls == [first]
    assert not driver.conversation.idle
    assert driver.send_output("c1", {"n": 1}) == [("create", "r1", "two", '{"n":1}', "B")]
    with pytest.raises(UsageError, match="c1 does not await a reply"):
        driver.conversation.reply(first, "again")


def test_reused_call_id_accepts_new_output():
    driver = complete_first_turn(make_call_item("c1"))
    driver.send_output("c1", "one")
    driver.start_response("r2", "r1")
    driver.end_response(make_call_item("c1"))
    assert driver.send_output("c1", "two") == [("create", "r2", "two")]


def test_async_call_does_not_block_later_input():
    driver = complete_first_turn(make_call_item("c1", **ASYNC_FIELDS))
    assert driver.send_due_frames() == []
    assert not driver.conversation.idle
    assert driver.send_input("B") == [("create", "r1", "B")]
    driver.start_response("r2", "r1")
    assert driver.send_output("c1", "one") == []
    driver.end_response(make_message_item("b"))
    assert driver.send_due_frames() == [("create", "r2", "one")]


@pytest.mark.parametrize(
    ("tool_choice", "relaxed_choice"),
    [
        ("required", "auto"),
        ({"type": "function", "name": "f"}, "auto"),
        (
            {"type": "allowed_tools", "mode": "required", "tools": []},
            {"type": "allowed_tools", "mode": "auto", "tools": []},
        ),
        ("none", "none"),
    ],
)
def test_forcing_tool_choice_is_relaxed_in_request_with_tool_outputs(tool_choice, relaxed_choice):
    driver = complete_first_turn(make_call_item("c1"), tool_choice=tool_choice)
    driver.send_output("c1", "one")
    driver.reconnect()
    driver.start_response("r2", "r1")
    driver.end_response(make_message_item("a"))
    driver.send_input("B")
    assert [frame["tool_choice"] for frame in driver.frames] == [
        tool_choice,
        relaxed_choice,
        relaxed_choice,
        tool_choice,
    ]


def test_incomplete_response_ends_turn_and_is_continued():
    driver = start_conversation()
    driver.end_incomplete("max_output_tokens", make_message_item("a"))
    assert driver.send_due_frames() == []
    assert driver.conversation.idle
    assert driver.conversation.result.outcome is Outcome.INCOMPLETE
    assert driver.send_input("B") == [("create", "r1", "B")]


@pytest.mark.parametrize("input", [None, 3, b"A", [], ["A"], [{"content": object()}]])
def test_say_rejects_invalid_input_immediately(input):
    driver = ConversationDriver()
    with pytest.raises(InvalidFrame, match="^input"):
        driver.conversation.say(input)
    assert driver.conversation.idle


def test_invalid_usage_raises_and_leaves_state_unchanged():
    with pytest.raises(InvalidFrame, match="stream: is for HTTP only"):
        Conversation(stream=True)
    with pytest.raises(UsageError, match="exclude each other"):
        Conversation(conversation="c", previous_response_id="r0")
    driver = complete_first_turn(make_call_item("c1"))
    conversation = driver.conversation
    (first,) = driver.conversation.calls
    for invalid_operation in (
        lambda: conversation.reply("c1", "one"),
        lambda: conversation.reply(first, object()),
        lambda: conversation.say(first.reply("one")),
        lambda: conversation.to_send(None),
        lambda: Conversation(input="A").to_send(None),
    ):
        with pytest.raises(UsageError):
            invalid_operation()
    assert driver.send_output("c1", "one") == [("create", "r1", "one")]


def test_input_and_history_are_copied():
    driver = ConversationDriver(store=False)
    message = {"role": "user", "content": "A"}
    driver.conversation.say([message, UserMessage([InputImage(file_id="f")])])
    message["content"] = "changed"
    driver.send_due_frames()
    driver.start_response("r1")
    driver.end_response(make_message_item("a"))
    driver.conversation.history[0]["content"] = "changed"
    assert driver.summarize_history() == ["A", None, "a"]


def test_to_send_does_constant_work_when_no_frame_is_due():
    def count_trace_events(item_count):
        driver = start_conversation(input=[{"role": "user", "content": "old"}] * item_count)
        driver.end_response(*[make_call_item(f"c{index}") for index in range(item_count)])
        driver.send_input([{"role": "user", "content": "queued"}] * item_count)
        trace_events = []

        def record_trace_event(*_):
            trace_events.append(None)
            return record_trace_event

        previous_trace_function = sys.gettrace()
        sys.settrace(record_trace_event)
        try:
            driver.conversation.to_send(driver.connection)
        finally:
            sys.settrace(previous_trace_function)
        return len(trace_events)

    assert 0 < count_trace_events(1) == count_trace_events(200)


def test_repr_shows_outcome_and_counts_without_content():
    conversation = Conversation(model="m", input="secret", tools=[{"type": "mcp", "authorization": "secret"}])
    counts = "history_items=0 pending_input=1 open_calls=0"
    assert repr(conversation) == f"<Conversation latest_outcome=None {counts}>"
    conversation.to_send(Connection())
    assert repr(conversation) == f"<Conversation latest_outcome='in_progress' {counts}>"


def test_settings_are_copied_once_and_shared_by_requests():
    tools = [{"type": "function", "name": "f"}]
    conversation = Conversation(model="m", input="a", tools=tools)
    connections = [Connection(), Connection()]
    tools[0]["name"] = "changed"
    for connection in connections:
        (message,) = conversation.to_send(connection)
        assert json.loads(message)["tools"] == [{"type": "function", "name": "f"}]
    first_tools, second_tools = (connection.turn().frame.params["tools"] for connection in connections)
    assert first_tools is second_tools
