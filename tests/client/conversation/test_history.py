"""The requests that `Conversation` builds: history repair, continuations and compaction."""

import pytest

from streamproto import check_input
from tests.helpers.conversation_requests import (
    COMPACTION,
    REASONING,
    Session,
    build_call,
    build_message,
    build_user_message,
    summarize_items,
)

COMPACTION_TRIGGER = {"type": "compaction_trigger"}
PROGRAM_OUTPUT = {
    "type": "program_output",
    "id": "po_1",
    "call_id": "p",
    "result": "7",
    "status": "completed",
}


def test_saved_history_is_repaired_in_request_and_in_history():
    orphan_output = {"type": "function_call_output", "call_id": "c0", "output": "3"}
    session = Session([orphan_output, build_call("c1"), REASONING, build_user_message("A")])
    expected = ["function_call", "function_call_output", "A"]
    assert summarize_items(session.request["input"]) == expected
    session.run_response(build_message("a"))
    assert summarize_items(session.conversation.history) == [*expected, "a"]
    assert session.send_input([orphan_output, build_user_message("B")]) == ("r1", ["B"])


@pytest.mark.parametrize("settings", [{"previous_response_id": "r0"}, {"conversation": "conv_1"}])
def test_output_for_call_before_the_history_is_kept(settings):
    output = {"type": "function_call_output", "call_id": "c0", "output": "3"}
    assert Session([output], **settings).request["input"] == [output]


def test_history_leaves_call_open_until_its_reply_is_answered():
    session = Session()
    session.run_response(build_call("c1"))
    assert summarize_items(session.conversation.history) == ["A", "function_call"]
    session.conversation.reply(session.conversation.calls[0], "3")
    assert summarize_items(session.conversation.history) == ["A", "function_call"]


def test_replay_without_storage_omits_reasoning_id_and_repeated_item_id():
    session = Session(store=False)
    session.run_response(REASONING, build_message("a"))
    session.send_input("B")
    session.run_response(build_message("a"))
    session.send_input("C")
    assert session.reconnect() == (None, ["A", "a", "B", "a", "C"])
    assert check_input(session.request["input"], store=False) == []


def test_hosted_call_is_neither_awaited_nor_replayed():
    search = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "xs_1", "name": "x_search", "input": "a"}
    session = Session(store=False)
    session.start_response(tools=[{"type": "x_search"}])
    session.end_response(search | {"status": "completed"}, build_message("a"))
    assert session.conversation.idle
    assert session.conversation.calls == []
    assert session.send_input("B") == ("r1", ["B"])
    assert session.reconnect() == (None, ["A", "a", "B"])


@pytest.mark.parametrize(
    ("output", "fields", "is_continued"),
    [
        ([PROGRAM_OUTPUT], {}, True),
        ([build_message("a"), PROGRAM_OUTPUT], {}, True),
        ([PROGRAM_OUTPUT, build_message("a", phase="commentary")], {}, True),
        ([build_message("a")], {"end_turn": False}, True),
        ([build_message("a")], {"end_turn": False, "model": 1}, True),  # decoded field by field
        ([build_message("a")], {"end_turn": 0}, False),
        ([PROGRAM_OUTPUT, build_message("a")], {}, False),
        ([PROGRAM_OUTPUT], {"end_turn": True}, False),
        ([build_message("a")], {"end_turn": None}, False),
        ([PROGRAM_OUTPUT], {"end_turn": False, "status": "incomplete"}, False),
    ],
)
def test_response_is_continued_only_if_turn_has_not_ended(output, fields, is_continued):
    session = Session(tool_choice="required")
    session.run_response(*output, **fields)
    assert session.conversation.idle is not is_continued
    if is_continued:
        assert session.send_request() == session.reconnect() == ("r1", [])
        assert session.request["tool_choice"] == "auto"
        session.run_response(build_message("b"))
    session.assert_nothing_due()
    assert session.conversation.idle


def test_continuation_waits_for_tool_output():
    session = Session()
    session.run_response(build_call("c1"), end_turn=False)
    session.assert_nothing_due()
    session.conversation.reply(session.conversation.calls[0], "3")
    assert session.send_request() == ("r1", ["function_call_output"])


def test_successor_of_steer_replaces_continuation():
    session = Session()
    session.start_response()
    session.send_input("B")
    session.feed_event("response.steer.accepted", steer={"id": "s1", "previous_response_id": "r1"})
    session.end_response(build_message("a"), end_turn=False)
    session.assert_nothing_due()
    session.run_response(build_message("b"))
    assert session.conversation.idle


def test_endless_continuations_raise_and_retry_resumes():
    session = Session()
    for _ in range(63):
        session.run_response(end_turn=False)
        session.send_request()
    session.run_response(end_turn=False)
    session.assert_error("did not end its turn in 64 consecutive responses")
    session.conversation.retry()
    assert session.send_request() == ("r64", [])


def test_compaction_trigger_ends_its_request_and_is_not_replayed():
    session = Session(store=False)
    session.run_response(build_message("a"))
    session.conversation.say(COMPACTION_TRIGGER)
    assert session.send_input("B") == ("r1", ["compaction_trigger"])
    assert session.reconnect() == (None, ["A", "a", "compaction_trigger"])
    session.start_response()
    session.assert_nothing_due()  # B is not sent as a steer
    session.end_response(COMPACTION)
    assert session.send_request() == ("r2", ["B"])
    assert session.reconnect() == (None, ["A", "a", "compaction", "B"])


@pytest.mark.parametrize(
    ("last_item", "is_continued"), [(build_user_message("B"), True), (build_message("a"), False)]
)
def test_compaction_is_continued_only_if_input_before_trigger_is_unanswered(last_item, is_continued):
    session = Session([build_user_message("A"), last_item, COMPACTION_TRIGGER])
    session.run_response(COMPACTION)
    assert session.conversation.idle is not is_continued
    assert COMPACTION_TRIGGER not in session.conversation.history


def test_consumed_trigger_in_saved_history_is_removed():
    session = Session([build_user_message("A"), COMPACTION_TRIGGER, COMPACTION, build_user_message("B")])
    assert summarize_items(session.request["input"]) == ["A", "compaction", "B"]


def test_late_output_replaces_placeholder_that_was_sent():
    session = Session([build_user_message("A"), build_call("call_1"), build_user_message("B")])
    assert "no result" in session.request["input"][2]["output"]
    session.run_response()
    output = {"type": "function_call_output", "call_id": "call_1", "output": "3"}
    assert session.send_input(output) == (None, ["A", "function_call", "B", "function_call_output"])
    assert session.request["input"][3] == output
