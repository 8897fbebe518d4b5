"""`ScriptedServer` plays a script over SSE and WebSocket, in each server dialect."""

import pytest

from streamproto import Connection, ResponseStream, UsageError, parse
from streamproto.server import RequestRefused
from streamproto.testing import (
    SERVERS,
    ScriptedCall,
    ScriptedCut,
    ScriptedFailure,
    ScriptedIncomplete,
    ScriptedReasoning,
    ScriptedRefusal,
    ScriptedServer,
    ScriptedSteerFailure,
    ScriptedUsage,
)
from tests.helpers.reading import get_call_pairs


def exchange_messages(server, connection, record):
    server.receive(record.message)
    for message in server:
        list(connection.feed(message))
    return record


@pytest.mark.parametrize("event_count", range(1, 13))
@pytest.mark.parametrize("first_reply", ["one two three four", ["Looking.", ScriptedCall("f")]])
def test_scripted_server_commits_steer_after_any_event(first_reply, event_count):
    server = ScriptedServer([first_reply, "Shorter."])
    connection = Connection()
    turn = connection.create(model="m")
    server.receive(turn.message)
    for _ in range(event_count):
        list(connection.feed(server.next_message()))
    steer = connection.steer("be brief", turn.id)
    server.receive(steer.message)
    for _ in range(2):
        for message in server:
            list(connection.feed(message))
        if steer.state == "pending":
            server.receive(connection.continue_with(steer, {turn.result.calls[0].call_id: "ok"}).message)
    assert steer.state == "committed"
    assert server.committed == [steer.frame]
    assert connection.idle is True
    assert turn.successor.result.text == "Shorter."
    assert turn.result.violations == []


def test_body_returns_next_reply_as_sse_and_raises_when_script_is_exhausted():
    server = ScriptedServer([["Hi there", ScriptedCall("f", "[1]")]])
    result = parse(server.body())
    assert result.text == "Hi there"
    assert get_call_pairs(result) == [("f", "[1]")]
    assert result.violations == []
    with pytest.raises(UsageError, match="script"):
        server.body()


def test_script_produces_usage_reasoning_refusal_and_calls():
    reply = [
        ScriptedUsage(3, 4),
        ScriptedReasoning("In short", encrypted_content="e"),
        ScriptedReasoning("At length", is_raw=True),
        ScriptedRefusal("I cannot"),
        ScriptedCall("f", ['{"a"', ":1}"]),
        ScriptedCall("g", "{'a'"),
    ]
    stream = ResponseStream()
    deltas = [event.delta for event in stream.read([ScriptedServer([reply]).body()]) if event.delta]
    result = stream.result
    assert deltas == ["In", " short", "At", " length", "I", " cannot", '{"a"', ":1}", "{'a'"]
    assert result.reasoning == "In short\n\nAt length"
    assert result.refusal == "I cannot"
    assert result.output[0].encrypted_content == "e"
    assert result.usage.total_tokens == 7
    assert get_call_pairs(result) == [("f", '{"a":1}'), ("g", "{'a'")]


@pytest.mark.parametrize("server_name", SERVERS)
@pytest.mark.parametrize(
    ("ending", "expected_outcome"),
    [
        ("", "completed"),
        (ScriptedIncomplete(), "incomplete"),
        (ScriptedFailure(), "failed"),
        (ScriptedCut(), "truncated"),
    ],
)
def test_every_dialect_produces_every_outcome_on_both_transports(server_name, ending, expected_outcome):
    server = ScriptedServer([["Hi there", ending]] * 2, server=server_name)
    connection = Connection(mode="tolerant")
    turn = exchange_messages(server, connection, connection.create(model="m", stream_id="a"))
    connection.close()
    for result in turn.result, parse(server.body(), mode="tolerant"):
        assert result.outcome == expected_outcome
        assert result.text == "Hi there"
    assert server.is_cut == (expected_outcome == "truncated")


def test_scripted_server_with_dialect_stores_repaired_history():
    server = ScriptedServer([["Hi", ScriptedCall("f")], "Bye"], server="hermes")
    first_result = parse(server.body({"model": "m", "input": "a"}))
    assert "part-events-missing" in [violation.rule for violation in first_result.violations]
    assert first_result.calls == []
    server.body({"model": "m", "input": "b", "previous_response_id": first_result.response_id})
    assert [item["type"] for item in server.histories[1]] == ["message", "message", "mcp_call", "message"]


def test_scripted_server_rejects_invalid_request_without_consuming_reply():
    server = ScriptedServer([ScriptedCall("f"), "Done."])
    connection = Connection()
    first_turn = exchange_messages(server, connection, connection.create(model="m"))
    for parent_id, expected_code in (
        (first_turn.id, "missing_tool_output"),
        ("other", "previous_response_not_found"),
    ):
        turn = exchange_messages(
            server, connection, connection.create(model="m", previous_response_id=parent_id)
        )
        assert turn.result.error.code == expected_code
        with pytest.raises(RequestRefused) as exception_info:
            server.body({"model": "m", "previous_response_id": parent_id})
        assert exception_info.value.code == expected_code
    assert parse(server.body()).text == "Done."


def test_scripted_steer_failure_rejects_steer():
    server = ScriptedServer([["one two", ScriptedSteerFailure()]])
    connection = Connection()
    turn = connection.create(model="m")
    server.receive(turn.message)
    list(connection.feed(server.next_message()))
    steer = exchange_messages(server, connection, connection.steer("stop"))
    assert steer.error.code == "steering_not_supported"
    assert turn.result.text == "one two"
    assert server.committed == []


@pytest.mark.parametrize("store", [True, False])
def test_reconnect_after_scripted_cut_keeps_only_stored_responses(store):
    server = ScriptedServer(["One.", ["Tw", ScriptedCut()], "Two."])
    connection = Connection()
    first_turn = exchange_messages(server, connection, connection.create(model="m", input="a", store=store))
    request = {"model": "m", "input": "b", "previous_response_id": first_turn.id}
    assert exchange_messages(server, connection, connection.create(**request)).result.text == "Tw"
    assert server.is_cut
    server.reconnect()
    connection = Connection()
    result = exchange_messages(server, connection, connection.create(**request)).result
    assert (result.text or result.error.code) == ("Two." if store else "previous_response_not_found")
    assert [len(history) for history in server.histories] == [1, 3, 3][: 2 + store]


def test_scripted_server_rejects_unknown_dialect_and_invalid_step():
    with pytest.raises(UsageError, match="server must be one of .* got .other."):
        ScriptedServer([], server="other")
    with pytest.raises(UsageError, match="dict"):
        ScriptedServer([["a", {}]]).body()
