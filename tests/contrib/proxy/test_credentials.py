"""Held keys, access checks, redaction and recordings."""

import base64
import json
import stat
import sys

import pytest
from websockets import InvalidStatus
from websockets.sync.client import connect

from streamproto import ResponseWriter, UsageError, encode_sse, parse
from streamproto.cli import main
from tests.helpers.paths import CAPTURES
from tests.helpers.proxy import (
    CHAT_REQUEST,
    REQUEST,
    SECRET,
    STREAM_REQUEST,
    encode_chat_blocks,
    encode_responses_blocks,
    join_chat_text,
    join_deltas,
    wait_until,
)

HELD_KEY = "--api-key-env", "SECRET"
APIS = ["responses", "chat"]
GENERATIONS = [("responses", REQUEST), ("chat/completions", CHAT_REQUEST)]


def encode_split_secret(api):
    return (encode_chat_blocks if api == "chat" else encode_responses_blocks)("Key: ", *SECRET, ".")


def test_held_key_replaces_every_credential_of_client(start_proxy, upstream):
    start_proxy(*HELD_KEY).get(
        "models", headers={"Authorization": "Bearer a", "X-Api-Key": "b", "Range": "bytes=1-"}
    )
    headers = upstream.requests[0].headers
    assert headers.get_all("Authorization") == [f"Bearer {SECRET}"]
    assert "X-Api-Key" not in headers and "Range" not in headers


@pytest.mark.parametrize("api", APIS)
def test_held_key_is_redacted_from_errors_and_headers_of_every_route(start_proxy, upstream, api):
    body = json.dumps({"error": {"message": f"Invalid key {SECRET}"}}).replace("/", "\\/").encode()
    upstream.set_reply(body[:35], body[35:], status=401, headers={"X-Ratelimit-Key": SECRET})
    client = start_proxy(*HELD_KEY, "--upstream-api", api)
    for path, fields in (
        *GENERATIONS,
        ("responses", STREAM_REQUEST),
        ("responses/compact", REQUEST),
        ("x", {}),
    ):
        response = client.post(path, json=fields)
        assert (response.status_code, response.json()["error"]["message"]) == (401, "Invalid key [REDACTED]")
        assert response.headers["X-Ratelimit-Key"] == "[REDACTED]"


@pytest.mark.parametrize("api", APIS)
def test_redirect_is_not_followed(start_proxy, upstream, api):
    upstream.set_reply(
        b"{}", status=307, headers={"Location": f"{upstream.url}/other?key={SECRET.replace('/', '%2F')}"}
    )
    response = start_proxy(*HELD_KEY, "--upstream-api", api).post("responses", json=REQUEST)
    assert response.status_code == (502 if api == "chat" else 307)
    assert ("redirect (status 307)" in response.text) == (api == "chat")
    assert len(upstream.requests) == 1 and "12345678" not in str(response.headers.raw)


@pytest.mark.parametrize(
    "headers", [{"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {"Host": "localhost.example:80"}]
)
def test_request_from_web_page_is_rejected_only_with_held_key(start_proxy, upstream, headers):
    assert start_proxy(*HELD_KEY).get("models", headers=headers).status_code == 403
    assert upstream.requests == []
    assert start_proxy().get("models", headers=headers).status_code == 200


def test_websocket_from_web_page_is_rejected(start_proxy):
    url = f"ws{str(start_proxy(*HELD_KEY, '--upstream-api', 'chat').base_url)[4:]}responses"
    with pytest.raises(InvalidStatus, match="403"), connect(url, origin="http://page.example", proxy=None):
        pass


def test_client_key_is_required_and_not_forwarded(start_proxy, upstream):
    client = start_proxy("--client-key-env", "CLIENT_KEY")
    statuses = [
        client.get("models", headers=headers).status_code
        for headers in ({}, {"Authorization": "Bearer client-ke"}, {"Authorization": "Bearer client-key"})
    ]
    assert statuses == [401, 401, 200]
    assert [request.headers["Authorization"] for request in upstream.requests] == [None]


def test_held_key_requires_client_key_beyond_loopback(start_proxy, upstream):
    password_url = upstream.url.replace("//", "//user:password@")
    for options in HELD_KEY, ("--upstream", password_url), ("--upstream", f"{upstream.url}?key=abcdefgh"):
        with pytest.raises(UsageError, match="--client-key-env"):
            start_proxy(*options, "--host", "0.0.0.0")  # the fixture does not bind this address
    client = start_proxy(*HELD_KEY, "--host", "0.0.0.0", "--client-key-env", "CLIENT_KEY")
    assert (
        client.get("models", headers={"Host": "proxy.example", "X-Api-Key": "client-key"}).status_code == 200
    )


def test_password_in_upstream_url_is_sent_and_redacted(start_proxy, upstream):
    token = base64.b64encode(b"user:pass word").decode()
    upstream.set_reply(json.dumps({"echo": [token, "pass word"]}).encode())
    response = start_proxy("--upstream", upstream.url.replace("//", "//user:pass%20word@")).get("models")
    assert upstream.requests[0].headers["Authorization"] == f"Basic {token}"
    assert response.json() == {"echo": ["[REDACTED]"] * 2}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("path", "fields"), GENERATIONS)
def test_secret_split_over_deltas_is_redacted_in_both_apis(start_proxy, upstream, api, path, fields):
    upstream.set_reply(*encode_split_secret(api))
    client = start_proxy("--redact-env", "SECRET", "--upstream-api", api)
    body = client.post(path, json=fields | {"stream": True}).content
    assert (join_deltas if path == "responses" else join_chat_text)(body) == "Key: [REDACTED]."
    assert SECRET.encode() not in body + client.post(path, json=fields).content


def test_secret_in_echoed_settings_is_redacted_over_chat(start_proxy, upstream):
    upstream.set_reply(*encode_chat_blocks("Hi"))
    client = start_proxy("--redact-env", "SECRET", "--upstream-api", "chat")
    body = client.post("responses", json=STREAM_REQUEST | {"instructions": SECRET}).content
    assert SECRET.encode() not in body and parse(body).response.get("instructions") == "[REDACTED]"


@pytest.mark.parametrize("fields", [REQUEST, STREAM_REQUEST])
def test_secret_in_large_echo_is_redacted_across_asgi_messages(start_proxy, upstream, fields):
    upstream.set_reply(*encode_chat_blocks("Hi"))
    client = start_proxy("--redact-env", "SECRET", "--upstream-api", "chat")
    body = client.post("responses", json=fields | {"instructions": SECRET * 8000}).content
    assert b"[REDACTED]" in body and b"sk-" not in body and b"12345678" not in body


def test_recording_without_secret_has_upstream_bytes_and_private_mode(start_proxy, upstream, tmp_path):
    upstream.set_reply(CAPTURES["hermes-text"])
    directory = tmp_path / "new"
    start_proxy("--record", directory, *HELD_KEY).post("responses", json=STREAM_REQUEST)
    (path,) = directory.iterdir()
    assert path.read_bytes() == CAPTURES["hermes-text"]
    if sys.platform != "win32":
        assert [stat.S_IMODE(each.stat().st_mode) for each in (directory, path)] == [0o700, 0o600]


@pytest.mark.parametrize("api", APIS)
def test_recording_passes_check_without_echoed_client_credential(start_proxy, upstream, tmp_path, api):
    upstream.set_reply(*encode_split_secret(api))
    client = start_proxy("--record", tmp_path, "--upstream-api", api)
    client.post("responses", json=STREAM_REQUEST, headers={"Authorization": f"Bearer {SECRET}"})
    (path,) = tmp_path.iterdir()
    body = path.read_bytes()
    assert SECRET.encode() not in body and join_deltas(body) == "Key: [REDACTED]."
    assert main(["check", str(path)]) == 0


def test_recording_of_unstreamed_response_passes_check(start_proxy, upstream, tmp_path):
    upstream.set_reply(parse(b"".join(encode_responses_blocks(SECRET))).response.raw_json())
    start_proxy("--record", tmp_path).post(f"responses?key={SECRET}", json=REQUEST)
    (path,) = tmp_path.iterdir()
    assert SECRET not in path.read_text() and main(["check", str(path)]) == 0


def test_recording_has_no_secret_across_parts(start_proxy, upstream, tmp_path):
    writer = ResponseWriter(model="m")
    events = writer.start() + writer.text(SECRET[:9]) + writer.end_part() + writer.text(SECRET[9:])
    upstream.set_reply(*map(encode_sse, events + writer.complete()))
    start_proxy("--record", tmp_path, "--redact-env", "SECRET").post("responses", json=STREAM_REQUEST)
    (path,) = tmp_path.iterdir()
    assert SECRET not in join_deltas(path.read_bytes()) + parse(path.read_bytes()).text


def test_recording_is_saved_after_client_disconnect(start_proxy, upstream, tmp_path):
    blocks = encode_responses_blocks("Hello")[:5]
    upstream.set_reply(*blocks, upstream.wait_for_disconnect)
    with start_proxy("--record", tmp_path).stream("POST", "responses", json=STREAM_REQUEST) as response:
        assert any("Hello" in line for line in response.iter_lines())
    wait_until(lambda: [path.read_bytes() for path in tmp_path.iterdir()] == [b"".join(blocks)])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("status", [200, 500])
def test_truncated_quotation_has_no_prefix_of_held_key(start_proxy, upstream, api, status):
    client = start_proxy(*HELD_KEY, "--upstream-api", api)
    for truncation_length in (80, 300, 400):
        upstream.set_reply(
            b"a" * (truncation_length - 15) + SECRET.encode() + b"b" * 50 + b"\n", status=status
        )
        for path, fields in GENERATIONS:
            for is_streamed in (False, True):
                assert SECRET[:4] not in client.post(path, json=fields | {"stream": is_streamed}).text


def test_log_entry_has_no_prefix_of_held_key(start_proxy, shared_server):
    start_proxy(*HELD_KEY)
    entry = f"a{SECRET[:-1]}... {SECRET[:12].upper()}5 sk-"
    assert shared_server.application.redact_text(entry) == "a[REDACTED]... [REDACTED]5 sk-"


def test_header_name_with_mixed_case_key_is_omitted(start_proxy, upstream, monkeypatch):
    monkeypatch.setenv("SECRET", "sk-MadeUp123")
    upstream.set_reply(b"{}", headers={"X-sk-MadeUp123": "1", "X-Other": "2"})
    headers = start_proxy(*HELD_KEY).get("models").headers
    assert "x-other" in headers and "x-sk-madeup123" not in headers
