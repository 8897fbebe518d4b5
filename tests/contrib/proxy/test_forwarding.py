"""Paths, headers, statuses, limits and transport failures."""

import gzip
import http.client
import socket

import httpx2
import pytest

from streamproto import UsageError, parse
from tests.helpers.proxy import (
    CHAT_REQUEST,
    REQUEST,
    STREAM_REQUEST,
    drop_connection,
    encode_chat_blocks,
    encode_responses_blocks,
)


def send_raw_request(client, method, target, headers=None):
    """Return the status. Unlike httpx2, this does not normalize `target`."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=10)
    connection.request(method, target, headers=headers or {})
    with connection.getresponse() as response:
        response.read()
    connection.close()
    return response.status


@pytest.mark.parametrize(
    "path", ["responses/input_tokens", "responses/resp_1/cancel", "models/a%2Fb?x=%26&x=2"]
)
def test_other_path_is_forwarded_with_its_query_and_body(start_proxy, upstream, path):
    upstream.set_reply(b'{"ok": 1}', status=201)
    response = start_proxy().post(path, content=b"any bytes")
    assert (response.status_code, response.content) == (201, b'{"ok": 1}')
    assert [(request.target, request.body) for request in upstream.requests] == [
        (f"/base/{path}", b"any bytes")
    ]


def test_query_of_upstream_url_cannot_be_overridden(start_proxy, upstream):
    start_proxy("--upstream", f"{upstream.url}/?api-version=1").get("models?api-version=2&limit=3")
    assert upstream.requests[0].target == "/base/models?api-version=1&limit=3"


def test_path_with_dot_segment_is_rejected(start_proxy, upstream):
    client = start_proxy()
    paths = [
        "/v1/../x",
        "/v1/%2e%2E/x",
        "/v1/a/..%2f..%2fx",
        "/v1/%252e%252e/x",
        "/v1/..;/x",
        "/v1/..\\x",
        "/..",
    ]
    assert [send_raw_request(client, "GET", path) for path in paths] == [400] * len(paths)
    assert send_raw_request(client, "TRACE", "/v1/models") == 405
    assert upstream.requests == []


def test_path_with_leading_slashes_stays_under_base_url(start_proxy, upstream):
    assert send_raw_request(start_proxy(), "GET", "//name/x") == 200
    assert upstream.requests[0].target == "/base//name/x"


def test_only_end_to_end_headers_cross_the_proxy(start_proxy, upstream):
    headers = {"Connection": "x-hop", "X-Hop": "1", "X-Ratelimit-Remaining": "3", "Retry-After": "7"}
    upstream.set_reply(b"{}", status=429, headers=headers | {"Set-Cookie": "session=1"})
    client = start_proxy()
    for _ in range(2):
        response = client.post(
            "responses", json=STREAM_REQUEST, headers=headers | {"Authorization": "Bearer mine"}
        )
    client.get("models", headers={"Cookie": "other=1", "Proxy-Authorization": "Basic eA=="})
    assert (response.status_code, response.headers["Retry-After"]) == (429, "7")
    assert response.headers["X-Ratelimit-Remaining"] == "3"
    assert not {"x-hop", "set-cookie"} & set(response.headers)
    assert upstream.requests[0].headers["Authorization"] == "Bearer mine"
    for request in upstream.requests:
        assert request.headers["Host"] in upstream.url
        assert not any(name in request.headers for name in ("X-Hop", "Cookie", "Proxy-Authorization"))


def test_sequential_requests_reuse_one_upstream_connection(start_proxy, upstream):
    upstream.set_reply(*encode_responses_blocks("Hi"))
    client = start_proxy()
    client.post("responses", json=STREAM_REQUEST)
    client.post("chat/completions", json=CHAT_REQUEST)
    client.get("models")
    assert len({request.client_port for request in upstream.requests}) == 1


def test_compressed_stream_is_decoded(start_proxy, upstream):
    upstream.set_reply(
        gzip.compress(b"".join(encode_responses_blocks("Hi"))), headers={"Content-Encoding": "gzip"}
    )
    assert parse(start_proxy().post("responses", json=STREAM_REQUEST).content).text == "Hi"


def test_unknown_content_encoding_gives_502(start_proxy, upstream):
    upstream.set_reply(b"bytes", headers={"Content-Encoding": "compress"})
    response = start_proxy().get("models")
    assert response.status_code == 502 and "Content-Encoding" in response.json()["error"]["message"]


def test_truncated_body_is_not_ended_cleanly(start_proxy, upstream):
    upstream.set_reply(b'{"data": [', drop_connection)
    with pytest.raises(httpx2.RemoteProtocolError):
        start_proxy().get("models")


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize(
    ("path", "fields"), [("responses", STREAM_REQUEST), ("chat/completions", CHAT_REQUEST)]
)
def test_unreachable_upstream_gives_json_502(start_proxy, api, path, fields):
    with socket.socket() as reserved_socket:  # bound, but not listening
        reserved_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved_socket.getsockname()[1]}"
        response = start_proxy("--upstream", url, "--upstream-api", api).post(path, json=fields)
    assert response.status_code == 502 and "unreachable" in response.json()["error"]["message"]


def test_silent_upstream_gives_json_504(start_proxy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        response = start_proxy("--upstream", url, "--timeout", "0.2").post("responses", json=REQUEST)
    assert response.status_code == 504 and "0.2 s" in response.json()["error"]["message"]


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_request_over_size_limit_gives_413(start_proxy, upstream, api, is_chunked):
    client = start_proxy("--max-request-bytes", 100, "--upstream-api", api)
    response = client.post("responses", content=iter([b" " * 60] * 2) if is_chunked else b" " * 101)
    assert (response.status_code, upstream.requests) == (413, [])


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize(("path", "fields"), [("responses", REQUEST), ("chat/completions", CHAT_REQUEST)])
def test_client_disconnect_closes_upstream_request(start_proxy, upstream, api, path, fields):
    blocks = encode_chat_blocks("Hello")[:1] if api == "chat" else encode_responses_blocks("Hello")[:5]
    upstream.set_reply(*blocks, upstream.wait_for_disconnect)
    with start_proxy("--upstream-api", api).stream("POST", path, json=fields | {"stream": True}) as response:
        assert any("Hello" in line for line in response.iter_lines())
    assert upstream.disconnected.wait(10)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("responses", REQUEST | {"max_output_tokens": 20}),
        ("chat/completions", CHAT_REQUEST | {"max_tokens": 20, "stream_options": {"include_usage": True}}),
    ],
)
def test_configured_field_edits_apply_to_upstream_request(start_proxy, upstream, path, fields):
    upstream.set_reply(*encode_chat_blocks("Hi"))
    options = ["--drop-field", "stream_options", "--drop-field", "messages.role", "--max-completion-tokens"]
    start_proxy("--upstream-api", "chat", *options).post(path, json=fields).raise_for_status()
    sent_fields = upstream.requests[0].fields
    assert (sent_fields["max_completion_tokens"], sent_fields["messages"]) == (20, [{"content": "Hi"}])
    assert not {"max_tokens", "stream_options"} & sent_fields.keys()


@pytest.mark.parametrize("options", [(), ("--api-key-env", "SECRET")])
def test_chat_stream_without_ending_gets_error_chunk(start_proxy, upstream, options):
    text_block, finish_block, done_block = encode_chat_blocks("Hello")
    client = start_proxy("--upstream-api", "chat", *options)
    upstream.set_reply(text_block, finish_block[:20])
    body = client.post("chat/completions", json=CHAT_REQUEST).content
    assert body.startswith(text_block + b'data: {"error":') and body.endswith(b"}\n\n")
    for ending in (finish_block, done_block, done_block.strip()):
        upstream.set_reply(text_block, ending[:9], ending[9:])
        assert client.post("chat/completions", json=CHAT_REQUEST).content == text_block + ending


def test_chat_stream_that_stays_open_after_done_ends(start_proxy, upstream):
    blocks = encode_chat_blocks("Hello")
    upstream.set_reply(*blocks, upstream.wait_for_disconnect)
    response = start_proxy("--upstream-api", "chat").post("chat/completions", json=CHAT_REQUEST)
    assert response.content == b"".join(blocks)
    assert upstream.disconnected.wait(10)


def test_record_option_with_file_is_named_in_error(start_proxy):
    with pytest.raises(UsageError, match="--record takes a directory"):
        start_proxy("--record", __file__)


def test_omitted_reasoning_is_not_logged_as_whole_input(start_proxy, upstream, caplog):
    upstream.set_reply(*encode_chat_blocks("Hello"))
    reasoning = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]}
    items = [reasoning, {"role": "assistant", "content": "A"}, {"role": "user", "content": "B"}]
    start_proxy("--upstream-api", "chat").post("responses", json=REQUEST | {"input": items})
    assert "omitted the reasoning items of earlier turns" in caplog.text
