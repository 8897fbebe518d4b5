"""`Connection.continue_with`, which sends tool outputs."""

import json

import pytest

from streamproto import Connection, UsageError
from tests.helpers.builders import make_added_event, make_call, make_done_event, make_response_events
from tests.helpers.connection import (
    CALL_EVENTS,
    REQUIRED_OUTPUT,
    feed_events,
    make_steer_reply,
    make_successor_events,
    start_connection,
)


def complete_response(*calls, **settings):
    """Return a connection, and its turn that completed with `calls` as the output."""
    connection = Connection()
    turn = connection.create(model="m", input="a", **settings)
    feed_events(
        connection,
        *make_response_events(
            *(
                make_event(item, index)
                for index, item in enumerate(calls)
                for make_event in (make_added_event, make_done_event)
            )
        ),
    )
    return connection, turn


@pytest.mark.parametrize("pending_timing", ["before", "crossing", "never"])
def test_continue_with_commits_steer_whenever_pending_event_arrives(pending_timing):
    connection, _, remaining_events = start_connection(CALL_EVENTS, "lane")
    steer = connection.steer("shorter")
    pending_event = make_steer_reply("pending", required_input=[REQUIRED_OUTPUT])
    feed_events(
        connection,
        make_steer_reply("accepted"),
        *remaining_events,
        *[pending_event] * (pending_timing == "before"),
        stream_id="lane",
    )
    assert (connection.idle, steer.required_input) == (True, [REQUIRED_OUTPUT] * (pending_timing == "before"))
    for invalid_outputs in {}, {"call_1": "a", "call_9": "b"}:
        with pytest.raises(UsageError, match="call_"):
            connection.continue_with(steer, invalid_outputs)
    turn = connection.continue_with(steer, {"call_1": {"ok": True}}, temperature=0)
    assert json.loads(turn.message) == {
        "type": "response.create",
        "model": "m",
        "temperature": 0,
        "previous_response_id": "resp_1",
        "stream_id": "lane",
        "input": [{"type": "function_call_output", "call_id": "call_1", "output": '{"ok":true}'}],
    }
    with pytest.raises(UsageError, match="has been sent"):
        connection.continue_with(steer, {"call_1": "again"})
    feed_events(
        connection,
        *[pending_event] * (pending_timing == "crossing"),
        *make_successor_events(),
        stream_id="lane",
    )
    assert steer.state == "committed"
    assert turn.steers == [steer]
    assert turn.ambiguous is False
    assert connection.idle is True


@pytest.mark.parametrize(
    ("outputs", "params"), [([REQUIRED_OUTPUT], {}), ("rain", {}), ({"call_1": "rain"}, {"stream_id": "b"})]
)
def test_continue_with_rejects_invalid_outputs_or_other_lane(outputs, params):
    connection, _, remaining_events = start_connection(CALL_EVENTS)
    steer = connection.steer("a")
    feed_events(
        connection,
        make_steer_reply("accepted"),
        *remaining_events,
        make_steer_reply("pending", required_input=[REQUIRED_OUTPUT]),
    )
    with pytest.raises(UsageError):
        connection.continue_with(steer, outputs, **params)
    assert connection.idle


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"conversation": "c"}, {"conversation": "c"}),
        ({"tool_choice": "required"}, {"previous_response_id": "resp_1"}),
        ({"tool_choice": {"type": "function", "name": "f"}}, {"previous_response_id": "resp_1"}),
        ({"tool_choice": "none"}, {"previous_response_id": "resp_1", "tool_choice": "none"}),
        (
            {"tool_choice": {"type": "allowed_tools", "mode": "required"}},
            {"previous_response_id": "resp_1", "tool_choice": {"type": "allowed_tools", "mode": "auto"}},
        ),
    ],
)
def test_continue_with_keeps_conversation_and_caller_and_relaxes_tool_choice(settings, expected):
    caller = {"type": "program", "caller_id": "p"}
    connection, turn = complete_response(make_call("{}") | {"caller": caller}, **settings)
    output = {"type": "function_call_output", "call_id": "call_1", "output": "7", "caller": caller}
    assert connection.continue_with(turn, {"call_1": "7"}).frame.params == {
        "model": "m",
        "input": [output],
        **expected,
    }
    with pytest.raises(UsageError, match="has been sent"):
        connection.continue_with(turn, {"call_1": "7"})


def test_continue_with_answers_async_call_once_in_any_later_turn():
    connection, turn = complete_response(make_call("{}") | {"async": True}, make_call("{}", "fc_2", "call_2"))
    turn = connection.continue_with(turn, {"call_2": "quick"})
    feed_events(connection, *make_successor_events())
    turn = connection.create(previous_response_id=turn.id, input="Well?")
    feed_events(connection, *make_response_events(id="resp_3"))
    turn = connection.continue_with(turn, {"call_1": "slow"})
    feed_events(connection, *make_response_events(id="resp_4"))
    with pytest.raises(UsageError, match="awaits no tool outputs"):
        connection.continue_with(turn, {"call_1": "again"})
