"""The example HTTP clients, run as programs against a server on loopback."""

import ast
import json
import runpy
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from streamproto import ResponseWriter, encode_sse
from tests.helpers.builders import encode_events

from ..helpers.loopback import API_KEY, serve_http
from ..helpers.manual import EXAMPLES_DIRECTORY, PROGRAMS
from ..helpers.programs import (
    FIRST_DELTA,
    FULL_TEXT,
    FirstDeltaBarrier,
    make_split_response,
    start_program,
    wait_for_exit,
)

SYNC_CLIENTS = ["httpx", "urllib", "requests", "sdk", "h11"]
ASYNC_CLIENTS = ["httpx-async", "aiohttp"]
SINGLE_REQUEST_CLIENTS = SYNC_CLIENTS + ASYNC_CLIENTS
ALL_CLIENTS = [*SINGLE_REQUEST_CLIENTS, "resume"]


def get_shared_statements(name):
    """Return the statements of a client that do not depend on its HTTP library."""
    return [
        ast.unparse(statement)
        for statement in ast.parse(PROGRAMS[name]).body[1:]  # after the docstring
        if not isinstance(statement, ast.Import | ast.ImportFrom)
        and getattr(statement, "name", None) not in ("iter_body_chunks", "open_socket")
    ]


@pytest.mark.parametrize("names", [SYNC_CLIENTS, ASYNC_CLIENTS], ids=["sync", "async"])
def test_clients_differ_only_in_their_transport_functions(names):
    for name in names[1:]:
        assert get_shared_statements(name) == get_shared_statements(names[0]), name


@pytest.mark.parametrize("chunked", [True, False])
@pytest.mark.parametrize("name", ALL_CLIENTS)
def test_client_prints_the_first_delta_before_the_body_ends(name, chunked):
    barrier = FirstDeltaBarrier()
    first_events, remaining_events = make_split_response()

    def respond(path, request):
        assert (path, request["stream"]) == ("/v1/responses", True)
        yield encode_events(first_events)
        barrier.wait_until_printed()
        yield encode_events(remaining_events)

    with serve_http(respond, chunked=chunked) as url, start_program(name, url) as process:
        assert barrier.read_output(process) == FULL_TEXT


@pytest.mark.parametrize("name", SINGLE_REQUEST_CLIENTS)
def test_client_with_a_truncated_body_exits_with_an_error(name):
    first_events, _ = make_split_response()
    with serve_http(lambda *_: [encode_events(first_events)]) as url, start_program(name, url) as process:
        stdout, stderr, status = wait_for_exit(process)
    assert (stdout, status) == (FIRST_DELTA, 1) and "TruncatedStream" in stderr


@pytest.mark.parametrize("name", ALL_CLIENTS)
def test_client_with_an_invalid_key_reports_the_http_status(name):
    with serve_http(None) as url, start_program(name, url, api_key="invalid-key") as process:
        stdout, stderr, status = wait_for_exit(process)
    assert (stdout, status) == ("", 1) and "401" in stderr
    assert "NotAStream" not in stderr and "invalid-key" not in stderr


@pytest.mark.parametrize("name", ["tutorial", "httpx", "aiohttp", "resume"])
def test_client_without_a_key_sends_a_placeholder(name):
    received_keys = []
    with (
        serve_http(None, received_keys=received_keys) as url,
        start_program(name, url, api_key=None) as process,
    ):
        process.communicate("Hello\n")
    assert received_keys == ["Bearer unused"]


@pytest.mark.parametrize("name", ALL_CLIENTS)
def test_client_does_not_send_the_key_to_the_target_of_a_redirect(name):
    origin_keys = []
    target_keys = []
    with (
        serve_http(None, received_keys=target_keys) as target_url,
        serve_http(
            lambda *_: [], status=302, headers={"Location": target_url}, received_keys=origin_keys
        ) as url,
        start_program(name, url) as process,
    ):
        assert wait_for_exit(process)[2] == 1
    assert origin_keys == [f"Bearer {API_KEY}"] and not any(target_keys)


@pytest.mark.parametrize("name", ALL_CLIENTS)
def test_client_accepts_a_key_with_a_trailing_newline(name):
    with (
        serve_http(lambda *_: map(encode_events, make_split_response())) as url,
        start_program(name, url, api_key=f"{API_KEY}\n") as process,
    ):
        assert wait_for_exit(process) == (FULL_TEXT, "", 0)


@pytest.mark.parametrize("name", ALL_CLIENTS)
def test_client_prints_neither_escapes_nor_the_key_from_a_stream(name):
    writer = ResponseWriter(model="m")
    events = writer.start() + writer.text("a\x1b[2Jb\x9bc") + writer.fail(f"\x1b[2J{API_KEY} is over quota")
    with serve_http(lambda *_: [encode_events(events)]) as url, start_program(name, url) as process:
        stdout, stderr, status = wait_for_exit(process)
    assert (stdout, status) == ("a[2Jbc", 1)
    assert "*** is over quota" in stderr and "\x1b" not in stderr


def test_client_with_an_empty_key_sends_a_placeholder():
    received_keys = []
    with (
        serve_http(None, received_keys=received_keys) as url,
        start_program("httpx", url, api_key="") as process,
    ):
        wait_for_exit(process)
    assert received_keys == ["Bearer unused"]


def test_sdk_client_does_not_print_the_key_from_an_error_body():
    body = json.dumps({"error": {"message": f"{API_KEY} is revoked"}}).encode()
    with serve_http(lambda *_: [body], status=403) as url, start_program("sdk", url) as process:
        _, stderr, status = wait_for_exit(process)
    assert status == 1 and "*** is revoked" in stderr


@pytest.mark.parametrize("name", SINGLE_REQUEST_CLIENTS)
def test_client_times_out_when_the_server_stalls(name):
    client_exited = threading.Event()

    def respond(*_):
        yield encode_events(make_split_response()[0])
        client_exited.wait(90)

    with serve_http(respond) as url, start_program(name, url, timeout_seconds=1) as process:
        _, stderr, status = wait_for_exit(process)
        client_exited.set()
    assert status == 1 and "Timeout" in stderr


def test_resume_client_reconnects_while_each_attempt_delivers_an_event():
    events = sum(make_split_response(), [])
    paths = []

    def respond(path, request):
        paths.append(path)
        yield encode_sse(events[len(paths) - 1])
        raise ConnectionError

    with serve_http(respond) as url, start_program("resume", url) as process:
        assert wait_for_exit(process) == (FULL_TEXT, "", 0)
    assert len(paths) == len(events) > 6


def test_resume_client_stops_after_five_attempts_without_a_new_event(monkeypatch):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    with serve_http(lambda *_: [encode_events(make_split_response()[0])]) as url:
        for name, value in {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": API_KEY, "no_proxy": "*"}.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit, match="TruncatedStream"):
            runpy.run_path(EXAMPLES_DIRECTORY / "resume_client.py", run_name="__main__")
    assert delays == [0, 1, 2, 3, 4]


def test_resume_client_sends_the_cursor_after_a_dropped_socket_and_after_a_truncated_body():
    events = sum(make_split_response(), [])
    requests = []

    def respond(path, request):
        url = urlsplit(path)
        cursor = -1 if request.get("background") else int(parse_qs(url.query)["starting_after"][0])
        requests.append((url.path, cursor))
        stop_index = {-1: 5, 4: 7}.get(cursor)
        yield encode_events(events[cursor + 1 : stop_index])
        if stop_index:
            yield encode_sse(events[stop_index])[:90]
        if stop_index == 5:
            raise ConnectionError

    with serve_http(respond) as url, start_program("resume", url) as process:
        assert wait_for_exit(process) == (FULL_TEXT, "", 0)
    assert requests == [("/v1/responses", -1), ("/v1/responses/resp_1", 4), ("/v1/responses/resp_1", 6)]
