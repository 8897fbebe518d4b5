"""The manual's servers, run by uvicorn on loopback, with the official SDK as their client."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import openai
import pytest
from websockets.sync.client import connect

from streamproto import Connection, parse
from tests.helpers.builders import encode_unnumbered
from tests.helpers.loopback import API_KEY, serve_http
from tests.helpers.manual import EXAMPLES_DIRECTORY, ROOT
from tests.helpers.proxy import drop_connection, encode_chat_block, serve_upstream

TOOL = {"type": "function", "name": "f", "parameters": {"type": "object"}, "strict": False}


@contextlib.contextmanager
def run_process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def run_example(name, **variables):
    """Start the example `name` in its own process, and yield a client. Requests queue until it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--app-dir", EXAMPLES_DIRECTORY, "--fd", str(listener.fileno()), "--log-level", "warning"]
        command = [sys.executable, "-m", "uvicorn", f"{name}:app", *options]
        environment = os.environ | {"no_proxy": "*"} | variables
        with run_process(command, cwd=ROOT, env=environment, pass_fds=[listener.fileno()]):
            address = f"127.0.0.1:{listener.getsockname()[1]}/v1"
            listener.close()  # so that a request fails if the process has exited
            urls = {"base_url": f"http://{address}", "websocket_base_url": f"ws://{address}"}
            with openai.OpenAI(**urls, api_key=API_KEY, max_retries=0, timeout=60) as client:
                yield client


@pytest.fixture(scope="module")
def echo_client():
    with run_example("echo_server") as client:
        yield client


def test_echo_server_serves_every_http_endpoint_to_the_sdk(echo_client):
    responses = echo_client.responses
    first = responses.create(model="m", input="Hi", tools=[TOOL])
    with pytest.raises(openai.BadRequestError, match="function_call .* has no output"):
        responses.create(model="m", input="Well?", previous_response_id=first.id)
    reply = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "rain"}
    with responses.stream(model="m", input=[reply], previous_response_id=first.id) as stream:
        assert stream.get_final_response().output_text == "You said: rain"
    assert responses.retrieve(first.id) == first
    assert [item.content[0].text for item in responses.input_items.list(first.id)] == ["Hi"]
    assert responses.compact(model="m", input="Hi").output[0].encrypted_content == "1 items"
    responses.delete(first.id)
    with pytest.raises(openai.NotFoundError):
        responses.retrieve(first.id)


def test_echo_server_resumes_and_cancels_background_responses(echo_client):
    responses = echo_client.responses
    with responses.create(model="m", input="Hi", stream=True, background=True) as stream:
        events = [next(stream) for _ in range(3)]
    events += responses.retrieve(events[0].response.id, stream=True, starting_after=2)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].response.output_text == "You said: Hi"
    running = responses.create(model="m", input=[{"role": "user", "content": "a"}] * 1000, background=True)
    assert responses.cancel(running.id).status == "cancelled"


def test_echo_server_with_a_steer_from_the_sdk_starts_a_successor(echo_client):
    events = []
    with echo_client.responses.connect() as websocket:
        websocket.response.create(model="m", input=[{"role": "user", "content": "a"}] * 1000, temperature=0.5)
        for event in websocket:
            if not events:
                websocket.response.steer(previous_response_id=event.response.id, input="Stop.")
            events.append(event)
            if event.type == "response.completed":
                break
    (steered,) = [event.response for event in events if event.type == "response.incomplete"]
    last = events[-1].response
    assert (steered.incomplete_details.reason, last.previous_response_id) == ("steered", steered.id)
    assert (last.output_text, last.temperature) == ("You said: Stop.", 0.5)


def test_echo_server_commits_a_pending_steer_when_the_tool_output_arrives(echo_client):
    client = Connection()
    with connect(f"{echo_client.websocket_base_url}/responses", proxy=None) as websocket:

        def send_and_wait(record, is_done):
            websocket.send(record.message)
            while not is_done():
                list(client.feed(websocket.recv(30)))

        turn = client.create(model="m", input="Hi", tools=[TOOL], store=False)
        send_and_wait(turn, lambda: turn.id)
        steer = client.steer("Be brief.", turn.id)
        send_and_wait(steer, lambda: steer.state == "pending")
        outputs = {turn.result.calls[0].call_id: "rain"}
        send_and_wait(client.continue_with(steer, outputs), lambda: client.idle)
    assert (steer.state, turn.successor.result.text) == ("committed", "You said: Be brief. rain")


@pytest.mark.parametrize(
    ("invalid_fields", "code"),
    [({"previous_response_id": "resp_other"}, "response_not_found"), ({"model": "m"}, "invalid_input")],
)
def test_echo_server_with_an_invalid_steer_returns_its_input(echo_client, invalid_fields, code):
    with connect(f"{echo_client.websocket_base_url}/responses", proxy=None) as websocket:
        websocket.send(json.dumps({"type": "response.create", "model": "m", "input": "Hi"}))
        target_id = json.loads(websocket.recv(30))["response"]["id"]
        steer = {"type": "response.steer", "previous_response_id": target_id, "input": "a"}
        websocket.send(json.dumps(steer | invalid_fields))
        reply = next(event for event in map(json.loads, websocket) if "steer" in event)
    assert (reply["error"]["code"], reply["steer"]["input"]) == (code, "a")


def test_gateway_continues_a_dialogue_forwards_errors_and_closes_its_upstream():
    upstream_requests, is_upstream_closed = [], threading.Event()

    def encode_chunk(**choice):
        return encode_unnumbered([{"choices": [{"index": 0, **choice}]}])

    def respond(_, request):
        upstream_requests.append(request)
        try:
            while request["model"] == "endless":
                yield encode_chunk(delta={"content": "More"})
                time.sleep(0.01)
        except GeneratorExit:
            is_upstream_closed.set()
            raise
        yield encode_chunk(delta={"content": "Hello"}, finish_reason="stop") + b"data: [DONE]\n\n"

    with serve_http(respond) as url, run_example("fastapi_gateway", UPSTREAM_URL=url) as client:
        first = client.responses.create(model="m", input="Hi")
        with client.responses.connect() as websocket:
            websocket.response.create(model="m", input="Again", previous_response_id=first.id)
            next(event for event in websocket if event.type == "response.completed")
        assert [message["content"] for message in upstream_requests[1]["messages"]] == [
            "Hi",
            "Hello",
            "Again",
        ]
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="invalid-key").responses.create(model="m", input="Hi", stream=True)
        with client.responses.create(model="endless", input="Hi", stream=True) as stream:
            next(event for event in stream if event.type == "response.output_text.delta")
        assert is_upstream_closed.wait(30)


def test_gateway_reports_transport_errors_before_and_during_the_answer():
    with serve_upstream() as upstream, run_example("fastapi_gateway", UPSTREAM_URL=upstream.url) as client:
        upstream.set_reply(drop_connection)
        with pytest.raises(openai.InternalServerError) as error_info:
            client.responses.create(model="m", input="Hi", stream=True)
        assert error_info.value.status_code == 502
        upstream.set_reply(encode_chat_block({"content": "Hello"}), drop_connection)
        with client.responses.with_streaming_response.create(model="m", input="Hi", stream=True) as reply:
            result = parse(reply.read(), mode="tolerant")
        assert (result.outcome, result.text) == ("failed", "Hello")
        assert "RemoteProtocolError" in result.error.message


@pytest.fixture
def valkey_url(tmp_path):
    server_path = (
        os.environ.get("VALKEY_SERVER") or shutil.which("valkey-server") or shutil.which("redis-server")
    )
    if server_path is None:
        pytest.skip("requires valkey-server or redis-server, which `make test` installs")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [server_path, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with run_process(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert any("Ready to accept connections" in line for line in process.stdout)
        yield f"valkey://127.0.0.1:{port}"


def test_valkey_server_continues_a_dialogue_across_two_workers(valkey_url):
    with run_example("valkey_server", VALKEY_URL=valkey_url) as second_worker:
        with run_example("valkey_server", VALKEY_URL=valkey_url) as first_worker:
            first = first_worker.responses.create(model="m", input="Hi", tools=[TOOL])
            reply = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "rain"}
            second = second_worker.responses.create(model="m", input=[reply], previous_response_id=first.id)
            options = {"previous_response_id": second.id, "background": True, "stream": True}
            events = list(first_worker.responses.create(model="m", input="Thanks", **options))

        responses = second_worker.responses
        third_id = events[0].response.id
        assert second.output_text == "You said: rain"
        assert list(responses.retrieve(third_id, stream=True, starting_after=1)) == events[2:]
        fourth = responses.create(
            model="m", input=[{"id": second.output[0].id}], previous_response_id=third_id
        )
        assert "You said: rain" in fourth.output_text
        with pytest.raises(openai.NotFoundError):
            second_worker.with_options(api_key="other-key").responses.retrieve(third_id)
        responses.delete(first.id)
        with pytest.raises(openai.BadRequestError, match=first.id):
            responses.create(model="m", input="Hi", previous_response_id=third_id)
