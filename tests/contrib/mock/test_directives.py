"""The mock server's dialects and scripted failures."""

import asyncio
import json

import pytest

from streamproto import ProtocolError, UsageError, parse
from streamproto.contrib.mock import create_mock_app
from streamproto.testing import SERVERS
from tests.helpers.mock_server import WEATHER_TOOL, call_application, post_request
from tests.helpers.parameters import BODY_RULES

COUNT_PROMPT = "Count from 1 to 5."
TOOL_FIELDS = {"input": "Use get_weather.", "tools": [WEATHER_TOOL]}


def post_directive(directive, server="openai", **fields):
    return post_request(
        create_mock_app(server), **{"input": COUNT_PROMPT} | fields, metadata={"mock": directive}
    )


@pytest.mark.parametrize("server", SERVERS)
def test_response_in_dialect_can_be_read_and_continued(server):
    application = create_mock_app(server)
    reply = post_request(application, **TOOL_FIELDS, reasoning={"summary": "auto"})
    first = reply.parse_stream()
    assert reply.is_complete
    assert [call.name for call in first.calls] == ([] if "hermes" in server else ["get_weather"])
    history = [*(call.reply("Rain") for call in first.calls), {"role": "user", "content": COUNT_PROMPT}]
    second = post_request(application, input=history, previous_response_id=first.response.id).parse_stream()
    assert second.text == "1 2 3 4 5"


def test_server_option_overrides_dialect_of_application():
    assert b"sequence_number" not in post_directive("server=llama.cpp").body
    assert b"sequence_number" in post_directive("server=openai", "llama.cpp").body


@pytest.mark.parametrize("server", ["openai", "llama.cpp"])
@pytest.mark.parametrize(
    ("directive", "expected_outcome", "expected_text"),
    [
        ("error after=2", "failed", "1 2"),
        ("error after=99", "failed", "1 2 3 4 5"),
        ("incomplete=content_filter", "incomplete", "1"),
        ("drop after=0", "truncated", ""),
        ("drop after=3", "truncated", "1 2 3"),
        ("drop after=99", "truncated", "1 2 3 4 5"),
        ("stall=0.001", "completed", "1 2 3 4 5"),
    ],
)
def test_directive_takes_effect_after_token_count(server, directive, expected_outcome, expected_text):
    reply = post_directive(directive, server)
    result = reply.parse_stream("tolerant")
    assert (result.outcome, result.text) == (expected_outcome, expected_text)
    assert reply.is_complete == (expected_outcome != "truncated")


@pytest.mark.parametrize("server", ["openai", "ollama"])
def test_stall_ends_when_client_disconnects(server):
    reply = post_directive("stall", server, disconnect_after=b"output_text.delta")
    assert reply.parse_stream("tolerant").text == "1"


def test_drop_truncates_non_streamed_body():
    reply = post_directive("drop", stream=False)
    assert 0 < len(reply.body) < int(reply.headers[b"content-length"])


def test_dropped_background_stream_can_be_resumed():
    async def drop_and_resume():
        application = create_mock_app()
        request = {"model": "m", "input": COUNT_PROMPT, "stream": True, "background": True}
        first = await call_application(
            application, "POST", "/responses", request, headers=[(b"x-mock", b"drop")]
        )
        result = first.parse_stream("tolerant")
        assert result.text == "1"
        path = f"/responses/{result.response.id}?stream=true&starting_after={first.body.count(b'data:') - 1}"
        return first.body + (await call_application(application, "GET", path)).body

    assert parse(asyncio.run(drop_and_resume())).text == "1 2 3 4 5"


def test_drop_closes_websocket_after_token_count():
    async def collect_messages():
        incoming, outgoing = asyncio.Queue(), []
        frame = {"type": "response.create", "model": "m", "input": COUNT_PROMPT, "metadata": {"mock": "drop"}}
        incoming.put_nowait({"type": "websocket.connect"})
        incoming.put_nowait({"type": "websocket.receive", "text": json.dumps(frame)})

        async def send(message):
            outgoing.append(message)

        await create_mock_app()(
            {"type": "websocket", "path": "/responses", "headers": []}, incoming.get, send
        )
        return outgoing

    *_, delta_message, close_message = asyncio.run(collect_messages())
    assert json.loads(delta_message["text"])["delta"] == "1"
    assert close_message == {"type": "websocket.close", "code": 1011}


def test_invalid_arguments_directive_sends_arguments_that_are_not_json():
    result = post_directive("invalid_arguments", **TOOL_FIELDS).parse_stream()
    assert [violation.rule for violation in result.violations] == ["arguments-not-json"]


@pytest.mark.parametrize("fields", [{}, TOOL_FIELDS], ids=["message", "call"])
@pytest.mark.parametrize("rule_name", BODY_RULES)
def test_fault_directive_violates_named_rule(rule_name, fields):
    try:
        violations = post_directive(f"fault={rule_name}", **fields).parse_stream().violations
    except ProtocolError as error:
        violations = [error.violation]
    assert rule_name in [violation.rule for violation in violations]


def test_script_applies_one_line_to_each_request_without_directive():
    application = create_mock_app(script="# retry twice\nstatus=429 retry_after=2\n\nstatus=503\n")
    assert post_request(application, headers=[(b"x-mock", b"ok")]).status == 200
    replies = [post_request(application) for _ in range(3)]
    assert [reply.status for reply in replies] == [429, 503, 200]
    assert replies[0].headers[b"retry-after"] == b"2"
    assert replies[0].load_json()["error"]["code"] == "rate_limit_exceeded"


@pytest.mark.parametrize(
    "directive", ["explode", "status=200", "drop error", "drop drop", "after=1", "fault=x", "stall=-1"]
)
def test_invalid_directive_is_rejected_in_request_and_script(directive):
    assert post_directive(directive).load_json()["error"]["code"] == "invalid_mock_directive"
    with pytest.raises(UsageError, match="line 2 of the script"):
        create_mock_app(script=f"ok\n{directive}")
