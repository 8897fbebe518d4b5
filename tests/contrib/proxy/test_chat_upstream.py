"""The Responses API over a Chat Completions upstream."""

import json
import threading

from websockets.sync.client import connect

from streamproto import Connection, parse
from tests.helpers.proxy import REQUEST, STREAM_REQUEST, drop_connection, encode_chat_blocks, wait_until

CHAT = "--upstream-api", "chat"


def test_stored_response_belongs_to_its_credential(start_proxy, upstream):
    upstream.set_reply(*encode_chat_blocks("Private"), headers={"X-Ratelimit-Remaining": "3"})
    client, owner = start_proxy(*CHAT), {"Authorization": "Bearer owner"}
    response = client.post("responses", json=REQUEST, headers=owner)
    assert response.headers["x-ratelimit-remaining"] == "3"
    next_request = REQUEST | {"previous_response_id": response.json()["id"]}
    assert client.post("responses", json=next_request).is_client_error
    client.post("responses", json=next_request, headers=owner).raise_for_status()
    request = upstream.requests[-1]
    assert (request.target, request.headers["Authorization"]) == ("/base/chat/completions", "Bearer owner")
    assert [message["content"] for message in request.fields["messages"]] == ["Hi", "Private", "Hi"]


def test_websocket_serves_a_response(start_proxy, upstream):
    upstream.set_reply(*encode_chat_blocks("H", "i"))
    connection = Connection()
    turn = connection.create(**REQUEST)
    with connect(f"ws{str(start_proxy(*CHAT).base_url)[4:]}responses", proxy=None) as websocket:
        websocket.send(turn.message)
        while not any(event.type == "response.completed" for event in connection.feed(websocket.recv(10))):
            pass
    assert turn.result.text == "Hi"
    assert not any(name.lower().startswith(("upgrade", "sec-")) for name in upstream.requests[0].headers)


def test_steer_stops_text_and_closes_upstream_request(start_proxy, upstream):
    steer_accepted = threading.Event()
    first_block, second_block = encode_chat_blocks("One", "Two")[:2]
    upstream.set_reply(
        first_block, lambda _: steer_accepted.wait(10), second_block, upstream.wait_for_disconnect
    )
    connection = Connection()
    turn = connection.create(**REQUEST)
    with connect(f"ws{str(start_proxy(*CHAT).base_url)[4:]}responses", proxy=None) as websocket:
        websocket.send(turn.message)
        while turn.successor is None or turn.successor.result.outcome != "completed":
            for event in connection.feed(websocket.recv(10)):
                if event.delta == "One":
                    upstream.set_reply(*encode_chat_blocks("Steered"))
                    websocket.send(connection.steer("Stop.").message)
                elif event.type == "response.steer.accepted":
                    steer_accepted.set()
    assert (turn.result.outcome, turn.successor.result.text) == ("incomplete", "Steered")
    assert upstream.disconnected.wait(10)


def test_upstream_error_keeps_status_and_retry_after(start_proxy, upstream):
    upstream.set_reply(b'{"error": {"message": "Slow down."}}', status=429, headers={"Retry-After": "7"})
    response = start_proxy(*CHAT).post("responses", json=STREAM_REQUEST)
    assert (response.status_code, response.headers["Retry-After"]) == (429, "7")


def test_dropped_upstream_connection_fails_the_response(start_proxy, upstream):
    upstream.set_reply(encode_chat_blocks("Half")[0], drop_connection)
    result = parse(start_proxy(*CHAT).post("responses", json=STREAM_REQUEST).content)
    assert (result.outcome, result.text) == ("failed", "Half")


def test_omitted_tool_is_in_header_and_logged_once(start_proxy, upstream, caplog):
    upstream.set_reply(*encode_chat_blocks("Hi"))
    client = start_proxy(*CHAT)
    for _ in range(2):
        response = client.post("responses", json=STREAM_REQUEST | {"tools": [{"type": "web_search"}]})
        assert response.headers["streamproto-omitted-tools"] == "web_search"
    assert caplog.text.count("web_search") == 1


def test_compacted_input_is_sent_as_summary_in_next_request(start_proxy, upstream):
    upstream.set_reply(*encode_chat_blocks("Ann asked."))
    client = start_proxy(*CHAT)
    history = [{"role": "user", "content": "I am Ann."}, {"role": "assistant", "content": "A long answer."}]
    compaction = client.post("responses/compact", json={"model": "m", "input": history}).json()
    assert [item["type"] for item in compaction["output"]] == ["message", "compaction"]
    assert "A long answer." in json.dumps(upstream.requests[-1].fields)

    client.post("responses", json={"model": "m", "input": compaction["output"]}).raise_for_status()
    first_message, summary_message = upstream.requests[-1].fields["messages"]
    assert first_message["content"] == "I am Ann." and summary_message["content"].endswith("Ann asked.")


def test_compaction_trigger_shortens_stored_history(start_proxy, upstream):
    client, response_id = start_proxy(*CHAT), None
    for request_input, answer in (
        ("Hi", "A long answer."),
        ([{"type": "compaction_trigger"}], "Summary."),
        ("Go", "OK"),
    ):
        upstream.set_reply(*encode_chat_blocks(answer))
        fields = {"model": "m", "input": request_input, "previous_response_id": response_id}
        response_id = client.post("responses", json=fields).json()["id"]
    assert b"Summary." in upstream.requests[-1].body and b"A long answer." not in upstream.requests[-1].body


def test_background_response_continues_after_its_request(start_proxy, upstream):
    upstream.set_reply(*encode_chat_blocks("Hi"))
    client = start_proxy(*CHAT)
    response_id = client.post("responses", json=REQUEST | {"background": True}).json()["id"]
    wait_until(lambda: client.get(f"responses/{response_id}").json()["status"] == "completed")
    assert parse(client.get(f"responses/{response_id}?stream=true").content).text == "Hi"
