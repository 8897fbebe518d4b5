"""Both APIs over a Responses upstream."""

import gc
import json
import threading

import pytest
from websockets import InvalidStatus
from websockets.sync.client import connect

from streamproto import ResponseStream, ResponseWriter, encode_sse, parse
from streamproto._state.records import ValueState
from streamproto.contrib.proxy import _collection, _exchange, _routes
from tests.helpers.paths import CAPTURES
from tests.helpers.proxy import (
    CHAT_REQUEST,
    REQUEST,
    SECRET,
    STREAM_REQUEST,
    drop_connection,
    encode_responses_blocks,
    join_chat_text,
    read_chat_choices,
    wait_until,
)


def test_stream_is_repaired_without_buffering(start_proxy, upstream):
    body, delta_received = CAPTURES["hermes-text"], threading.Event()
    upstream.set_reply(body[:1000], lambda _: delta_received.wait(20), body[1000:])
    stream = ResponseStream()
    with start_proxy().stream("POST", "responses", json=STREAM_REQUEST) as response:
        for event in stream.read(response.iter_bytes()):
            if event.delta:
                delta_received.set()
    assert (stream.result.text, stream.result.violations) == ("Hello, world!", [])


def test_dropped_upstream_connection_fails_the_response(start_proxy, upstream):
    upstream.set_reply(*encode_responses_blocks("Half", " done")[:5], drop_connection)
    result = parse(start_proxy().post("responses", json=STREAM_REQUEST).content)
    assert (result.outcome, result.text) == ("failed", "Half")
    assert "no complete HTTP response" in result.error.message


def test_response_object_is_streamed_if_upstream_ignores_stream(start_proxy, upstream):
    upstream.set_reply(parse(b"".join(encode_responses_blocks("Hi"))).response.raw_json())
    response = start_proxy().post("responses", json=STREAM_REQUEST)
    assert (response.headers["content-type"], parse(response.content).text) == ("text/event-stream", "Hi")


def test_stream_is_assembled_if_client_requested_none(start_proxy, upstream):
    client = start_proxy()
    upstream.set_reply(*encode_responses_blocks("H", "i"))
    assert client.post("responses", json=REQUEST).json()["output"][0]["content"][0]["text"] == "Hi"
    upstream.set_reply(*encode_responses_blocks("H", "i")[:5])
    assert client.post("responses", json=REQUEST).status_code == 502


@pytest.mark.parametrize("options", [(), ("--redact-env", "SECRET")])
def test_background_stream_resumes_after_truncation_at_any_event(start_proxy, upstream, options):
    blocks = encode_responses_blocks("A ", SECRET[:5], SECRET[5:9], SECRET[9:], " Z")
    client = start_proxy(*options)
    for block_count in range(1, len(blocks)):
        upstream.set_reply(*blocks[:block_count], drop_connection)
        body = client.post("responses", json=STREAM_REQUEST | {"background": True}).content
        *events, error_event = [
            json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data:")
        ]
        assert error_event["type"] == "error"

        cursor = error_event["sequence_number"]
        upstream.set_reply(*(blocks if options else blocks[cursor + 1 :]))
        body = client.get(f"responses/resp_1?stream=true&starting_after={cursor}").content
        assert ("starting_after" in upstream.requests[-1].target) == (not options)
        events += [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data:")]
        assert (
            "".join(event.get("delta", "") for event in events)
            == f"A {'[REDACTED]' if options else SECRET} Z"
        )
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert events[-1]["type"] == "response.completed"


def test_state_of_abandoned_stream_is_collected_past_byte_threshold(start_proxy, upstream, monkeypatch):
    def count_value_states():
        return sum(type(instance) is ValueState for instance in gc.get_objects())

    monkeypatch.setattr(_collection, "_THRESHOLD_BYTES", 100)
    monkeypatch.setattr(_collection, "_DELAY_SECONDS", 0.2)
    upstream.set_reply(*encode_responses_blocks("Hello")[:5], upstream.wait_for_disconnect)
    gc.collect()
    gc.disable()
    try:
        initial_count = count_value_states()
        initial_statistics = gc.get_stats()
        with start_proxy().stream("POST", "responses", json=STREAM_REQUEST) as response:
            lines = response.iter_lines()
            assert any("Hello" in line for line in lines) and count_value_states() > initial_count
        wait_until(lambda: gc.get_stats() != initial_statistics)  # counting would keep the states alive
        assert count_value_states() <= initial_count
    finally:
        gc.enable()


def test_websocket_upgrade_gets_426(start_proxy):
    with (
        pytest.raises(InvalidStatus, match="426"),
        connect(f"ws{str(start_proxy().base_url)[4:]}responses", proxy=None),
    ):
        pass


def test_chat_completion_is_translated(start_proxy, upstream):
    upstream.set_reply(*encode_responses_blocks("H", "i"), headers={"X-Ratelimit-Remaining": "3"})
    client = start_proxy()
    response = client.post("chat/completions", json=CHAT_REQUEST | {"seed": 1})
    assert response.json()["choices"][0]["message"]["content"] == "Hi"
    assert response.headers["x-ratelimit-remaining"] == "3"
    assert response.headers["streamproto-omitted-params"] == "seed"
    body = client.post("chat/completions", json=CHAT_REQUEST | {"stream": True}).content
    assert join_chat_text(body) == "Hi" and body.endswith(b"data: [DONE]\n\n")
    assert {request.target for request in upstream.requests} == {"/base/responses"}


def test_chat_stream_has_comments_while_call_is_generated(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr(_exchange, "_KEEPALIVE_SECONDS", 0.01)
    writer, comment_received = ResponseWriter(model="m"), threading.Event()
    first_events = writer.start() + writer.call("f", "{", call_id="c")
    last_events = writer.call("f", "}", call_id="c") + writer.complete()
    upstream.set_reply(
        *map(encode_sse, first_events), lambda _: comment_received.wait(20), *map(encode_sse, last_events)
    )
    fields = CHAT_REQUEST | {"stream": True, "tools": [{"type": "function", "function": {"name": "f"}}]}
    with start_proxy().stream("POST", "chat/completions", json=fields) as response:
        chunks = response.iter_bytes()
        assert next(chunks).startswith(b": keepalive\n\n")
        comment_received.set()
        assert read_chat_choices(b"".join(chunks))[-1]["finish_reason"] == "tool_calls"


def test_chat_stream_ends_if_upstream_keeps_body_open(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr(_routes, "END_OF_BODY_SECONDS", 0.01)
    upstream.set_reply(*encode_responses_blocks("Hi"), upstream.wait_for_disconnect)
    body = start_proxy().post("chat/completions", json=CHAT_REQUEST | {"stream": True}).content
    assert read_chat_choices(body)[-1]["finish_reason"] == "stop" and upstream.disconnected.wait(10)


def test_chat_stream_whose_first_event_is_error_gets_its_status(start_proxy, upstream):
    writer = ResponseWriter(model="m")
    upstream.set_reply(
        *map(encode_sse, writer.start() + writer.fail("Slow down.", code="rate_limit_exceeded"))
    )
    assert start_proxy().post("chat/completions", json=CHAT_REQUEST | {"stream": True}).status_code == 429
