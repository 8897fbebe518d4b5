"""The drop-in HTTP clients, under the official SDK, against a server on loopback."""

import asyncio
import gzip
import json
import subprocess
import sys
import threading

import httpx2
import openai
import pytest

from streamproto import Limits, UsageError, parse
from streamproto.contrib.openai import AsyncRepairingClient, RepairingClient
from tests.helpers.builders import HELLO_EVENTS, encode_events, encode_numbered, encode_unnumbered
from tests.helpers.drop_in import (
    REQUEST,
    create_stream,
    for_each_reader,
    join_text,
    make_async_client,
    make_client,
    read_async,
    read_sync,
)
from tests.helpers.loopback import API_KEY, serve_http
from tests.helpers.paths import CAPTURES, ROOT
from tests.helpers.programs import FIRST_DELTA, make_split_response


def stream_sync(url, on_delta=lambda _: None, on_early_exit=lambda: None):
    """Return the final response from `responses.stream()`. `on_delta` returns True to exit early."""
    with make_client(url) as client:
        with client.responses.stream(**REQUEST) as stream:
            if not any(event.type == "response.output_text.delta" and on_delta(event) for event in stream):
                return stream.get_final_response()
        return on_early_exit()


def stream_async(url, on_delta=lambda _: None, on_early_exit=lambda: None):
    async def main():
        async with make_async_client(url) as client:
            async with client.responses.stream(**REQUEST) as stream:
                async for event in stream:
                    if event.type == "response.output_text.delta" and on_delta(event):
                        break
                else:
                    return await stream.get_final_response()
            return on_early_exit()

    return asyncio.run(main())


for_sync_and_async = pytest.mark.parametrize("stream_response", [stream_sync, stream_async])


@for_sync_and_async
@pytest.mark.parametrize(
    ("name", "text", "calls"),
    [
        ("hermes-split-surrogate", "party 🎉 done", []),
        ("hermes-tools", "First, a list.\n\nNow two searches.\n\nAll done.", []),
        ("llamacpp-call", "", [("get_weather", '{"city": "Paris"}')]),
        ("llamacpp-reasoning", "The answer is 4.", []),
        ("ollama-reasoning", "Four jars.", []),
        ("ollama-text-then-call", "Let me look.", [("count_jars", '{"shelf":"upper"}')]),
    ],
)
def test_sdk_with_a_captured_stream_returns_its_text_and_calls(stream_response, name, text, calls):
    deltas = []
    with serve_http(lambda *_: [CAPTURES[name]]) as url:
        final = stream_response(url, lambda event: deltas.append(event.delta))
    assert final.output_text == "".join(deltas) == text
    assert [(item.name, item.arguments) for item in final.output if item.type == "function_call"] == calls


@for_sync_and_async
@pytest.mark.parametrize("drops_socket", [True, False])
def test_sdk_with_a_truncated_stream_raises_after_the_text(stream_response, drops_socket):
    def respond(*_):
        yield CAPTURES["hermes-text"][:1000]
        if drops_socket:
            raise ConnectionError

    deltas = []
    with serve_http(respond) as url, pytest.raises(openai.APIError) as raised:
        stream_response(url, lambda event: deltas.append(event.delta))
    assert "".join(deltas) == "Hello, "
    assert raised.type is (openai.APIConnectionError if drops_socket else openai.APIError)


@for_each_reader
def test_sdk_with_a_stalled_stream_raises_timeout_error_after_the_text(read_events):
    client_exited = threading.Event()

    def respond(*_):
        yield encode_events(make_split_response()[0])
        client_exited.wait(30)

    with serve_http(respond) as url:
        events, error = read_events(url, timeout=httpx2.Timeout(30, read=0.5))
        client_exited.set()
    assert (join_text(events), type(error)) == (FIRST_DELTA, openai.APITimeoutError)


@for_sync_and_async
def test_sdk_with_a_compressed_stream_returns_its_text(stream_response):
    body = gzip.compress(CAPTURES["hermes-text"])
    headers = {"Content-Encoding": "gzip", "Content-Length": str(len(body))}
    with serve_http(lambda *_: [body], chunked=False, headers=headers) as url:
        assert stream_response(url).output_text == "Hello, world!"


@for_sync_and_async
def test_client_closes_the_request_when_the_caller_exits_early(stream_response):
    request_closed = threading.Event()
    test_finished = threading.Event()

    def respond(*_):
        yield encode_events(make_split_response()[0])
        try:
            while not test_finished.wait(0.01):
                yield b": still here\n\n"
        except GeneratorExit:
            request_closed.set()

    with serve_http(respond) as url:
        was_closed = stream_response(url, lambda _: True, on_early_exit=lambda: request_closed.wait(10))
        test_finished.set()
    assert was_closed


def test_client_streams_a_json_response_and_rejects_html():
    response_json = json.dumps(HELLO_EVENTS[-1]["response"] | {"object": "response"}).encode()
    with serve_http(lambda *_: [response_json], headers={"Content-Type": "application/json"}) as url:
        assert stream_sync(url).output_text == "Hello"
    with (
        serve_http(lambda *_: [b"<html>Log in</html>"], headers={"Content-Type": "text/html"}) as url,
        pytest.raises(openai.APIError, match="HTML"),
    ):
        stream_sync(url)


@for_sync_and_async
def test_client_passes_an_error_status_to_the_sdk_unchanged(stream_response):
    body = b'{"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}'
    with serve_http(lambda *_: [body], status=429) as url, pytest.raises(openai.RateLimitError) as raised:
        stream_response(url)
    assert raised.value.response.content == body


def test_client_after_a_redirect_repairs_the_stream_and_keeps_its_headers():
    def respond(*_):
        return [CAPTURES["hermes-text"]]

    with serve_http(respond, headers={"X-Request-Id": "req_1"}) as target:
        redirect = {"Location": f"{target}/elsewhere"}
        with serve_http(lambda *_: [], status=307, headers=redirect) as url, make_client(url) as client:
            # httpx2 drops the key between two ports, and the target requires it.
            hook = {
                "request": [lambda request: request.headers.update({"Authorization": f"Bearer {API_KEY}"})]
            }
            client = client.with_options(http_client=RepairingClient(event_hooks=hook, trust_env=False))
            with client, client.responses.with_streaming_response.create(**REQUEST, stream=True) as response:
                assert (response.request_id, response.http_version) == ("req_1", "HTTP/1.1")
                assert [redirect.status_code for redirect in response.http_response.history] == [307]
                assert parse(response.read()).violations == []


CHAT_CHUNKS = encode_unnumbered([{"object": "chat.completion.chunk", "choices": []}]) + b"data: [DONE]\n\n"


@pytest.mark.parametrize(
    ("body", "send_request"),
    [
        (
            json.dumps(HELLO_EVENTS[-1]["response"]).encode(),
            lambda client: client.responses.create(**REQUEST),
        ),
        (CHAT_CHUNKS, lambda client: client.chat.completions.create(model="m", messages=[], stream=True)),
        (json.dumps(HELLO_EVENTS[-1]["response"]).encode(), lambda client: client.responses.retrieve("r")),
        (b"{}", lambda client: client.responses.cancel("r", extra_body={"stream": True})),
    ],
    ids=["non-streamed", "chat-completions", "retrieved", "cancelled"],
)
def test_client_passes_other_bodies_unchanged(body, send_request):
    with (
        serve_http(lambda *_: [body]) as url,
        make_client(url) as client,
        send_request(client.with_streaming_response) as response,
    ):
        assert response.read() == body


def test_client_uses_the_proxy_from_the_environment(monkeypatch):
    paths = []
    with (
        serve_http(None) as url,
        serve_http(lambda path, _: paths.append(path) or [encode_numbered(HELLO_EVENTS)]) as proxy,
    ):
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
        assert join_text(read_sync(url, trust_env=True)[0]) == "Hello"
    assert paths == [f"{url}/responses"]


@pytest.mark.parametrize("client_class", [RepairingClient, AsyncRepairingClient])
def test_constructor_has_sdk_defaults_and_accepts_overrides(client_class):
    client = client_class()
    assert (client.timeout, client.follow_redirects) == (openai.DEFAULT_TIMEOUT, True)
    assert client_class(timeout=7).timeout == httpx2.Timeout(7)
    with pytest.raises(UsageError, match="stream_limits"):
        client_class(stream_limits=httpx2.Limits())


@for_each_reader
def test_sdk_with_a_stream_over_its_limits_raises_api_error(read_events):
    with serve_http(lambda *_: [CAPTURES["hermes-text"]]) as url:
        _, error = read_events(url, stream_limits=Limits(max_event_bytes=100))
    assert type(error) is openai.APIError and "max_event_bytes" in error.message


def test_raw_response_has_elapsed_after_its_stream_is_read():
    async def read_elapsed(url):
        async with make_async_client(url) as client:
            response = await create_stream(client.with_raw_response)
            assert join_text([event async for event in response.parse()]) == "Hello"
            return response.elapsed

    with serve_http(lambda *_: [encode_numbered(HELLO_EVENTS)]) as url, make_client(url) as client:
        response = create_stream(client.with_raw_response)
        assert join_text(response.parse()) == "Hello"
        assert response.elapsed.total_seconds() > 0
        assert asyncio.run(read_elapsed(url)).total_seconds() > 0


def test_post_without_streaming_returns_the_repaired_content():
    with serve_http(lambda *_: [CAPTURES["hermes-text"]]) as url, RepairingClient(trust_env=False) as client:
        headers = {"Authorization": f"Bearer {API_KEY}"}
        response = client.post(f"{url}/responses", json=REQUEST | {"stream": True}, headers=headers)
    assert parse(response.content).violations == []


def test_cancellation_releases_the_connection_to_the_pool():
    test_finished = threading.Event()

    def respond(*_):
        yield encode_events(make_split_response()[0])
        test_finished.wait(30)

    async def read_until_cancelled(client):
        async for event in await create_stream(client):
            if event.type == "response.output_text.delta":
                asyncio.current_task().cancel()

    async def cancel_two_streams(url):
        options = {"limits": httpx2.Limits(max_connections=1), "timeout": httpx2.Timeout(30, pool=5)}
        async with make_async_client(url, **options) as client:
            for _ in range(2):
                with pytest.raises(asyncio.CancelledError):
                    await asyncio.create_task(read_until_cancelled(client))

    with serve_http(respond) as url:
        asyncio.run(cancel_two_streams(url))
        test_finished.set()


def test_async_sdk_after_done_line_drains_the_body_for_connection_reuse():
    chunks = [encode_numbered(HELLO_EVENTS) + b"data: [DONE]\n\n", b"\n"]

    class Body(httpx2.AsyncByteStream):
        async def __aiter__(self):
            while chunks:
                yield chunks.pop(0)

    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, stream=Body()))
    events, error = read_async("http://127.0.0.1/v1", transport=transport)
    assert (join_text(events), error, chunks) == ("Hello", None, [])


def test_import_without_the_sdk_names_the_extra():
    program = "import sys; sys.modules['openai'] = None; import streamproto.contrib.openai"
    process = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert process.stderr.endswith("pip install 'streamproto[openai]'\n")
