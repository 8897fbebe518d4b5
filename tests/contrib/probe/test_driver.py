"""The driver behaves the same on the network and on an application in process."""

import asyncio
import contextlib

import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from streamproto.contrib.probe import _driver
from streamproto.contrib.probe._application import ApplicationTransport
from streamproto.contrib.probe._credential import Credential
from streamproto.contrib.probe._network import NetworkTransport
from streamproto.testing import CloseSocket, HttpRequest, OpenSocket, ReceiveMessage, SendMessage
from tests.helpers.probe import SECRET, SwitchableApplication, create_http_application, serve_application

REQUEST = HttpRequest("POST", "responses", b"{}")


@pytest.fixture(scope="module")
def live_server():
    switch = SwitchableApplication()
    with serve_application(switch) as base_url:
        yield switch, base_url


@pytest.fixture(params=["network", "application"])
def perform_actions(request, live_server):
    """Return a function that returns the reply to each action, or the exception that was thrown for it."""

    def yield_actions(actions):
        replies = []
        for action in actions:
            try:
                replies.append((yield action))
            except (TimeoutError, ConnectionError) as error:
                replies.append(error)
        return replies

    async def run_driver(application, actions, timeout):
        switch, base_url = live_server
        switch.application = application
        async with contextlib.AsyncExitStack() as stack:
            if request.param == "network":
                transport = await stack.enter_async_context(contextlib.aclosing(NetworkTransport(base_url)))
            else:
                transport = ApplicationTransport(application, "/v1")
            driver = _driver.Driver(transport, Credential(SECRET), timeout)
            return await driver.run_steps(yield_actions(actions))

    return lambda application, *actions, timeout=30: asyncio.run(run_driver(application, actions, timeout))


def create_endless_application(*chunks):
    async def generate_chunks():
        while True:
            for chunk in chunks:
                yield chunk
                await asyncio.sleep(0.001)

    return create_http_application(lambda *_: StreamingResponse(generate_chunks()))


def create_websocket_application(handle_websocket):
    async def serve_websocket(scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            await handle_websocket(websocket)

    return serve_websocket


def test_request_sends_path_query_body_and_key_and_redacts_the_echo(perform_actions):
    def echo_request(request, body):
        assert request.headers["authorization"] == f"Bearer {SECRET}"
        fields = [request.method, request.url.path, request.query_params["a[]"], body.decode(), SECRET]
        return JSONResponse(fields, 201, {"X-Key": SECRET})

    request = HttpRequest("PUT", "responses/r_1?a[]=b%20c", "é".encode())
    (reply,) = perform_actions(create_http_application(echo_request), request)
    assert (reply.status, reply.headers["x-key"]) == (201, "[REDACTED]")
    assert reply.body.decode() == '["PUT","/v1/responses/r_1","b c","é","[REDACTED]"]'


def test_redirect_is_returned_and_not_followed(perform_actions):
    paths = []

    async def redirect(scope, receive, send):
        paths.append(scope["path"])
        if scope["type"] == "websocket":
            await receive()
        await RedirectResponse("/elsewhere")(scope, receive, send)

    assert [reply.status for reply in perform_actions(redirect, REQUEST, OpenSocket())] == [307, 307]
    assert paths == ["/v1/responses"] * 2


def test_stop_after_disconnects_at_the_event_and_not_at_text_that_names_it(perform_actions):
    chunks = b'data: {"type":"a","delta":"b"}\n\n', b'data: {"ty', b'pe":"b"}\n', b"\n"
    request = HttpRequest("POST", "responses", stop_after="b")
    (reply,) = perform_actions(create_endless_application(*chunks), request)
    assert reply.body.startswith(b"".join(chunks))


def test_body_of_endless_keepalives_times_out(perform_actions):
    (error,) = perform_actions(create_endless_application(b": ping\n\n"), REQUEST, timeout=0.05)
    assert isinstance(error, TimeoutError) and "0.05 s" in str(error)


def test_body_over_the_size_limit_is_a_connection_error(perform_actions, monkeypatch):
    monkeypatch.setattr(_driver, "MAX_REPLY_BYTES", 1000)
    (error,) = perform_actions(create_endless_application(b"x" * 400), REQUEST)
    assert isinstance(error, ConnectionError) and "limit of 1000 bytes" in str(error)


def test_exception_in_the_middle_of_a_body_is_a_connection_error(perform_actions):
    async def generate_chunks():
        yield b"data: {}\n\n"
        raise RuntimeError("crashed")

    application = create_http_application(lambda *_: StreamingResponse(generate_chunks()))
    assert isinstance(perform_actions(application, REQUEST)[0], ConnectionError)


@pytest.mark.parametrize(
    ("rejection_count", "retry_after", "expected"),
    [(2, "0", (200, 3)), (9, "0", (429, 4)), (9, "99", (429, 1))],
)
def test_rate_limit_is_retried_within_limits(perform_actions, rejection_count, retry_after, expected):
    bodies = []

    def respond(_, body):
        bodies.append(body)
        return Response(b"", 429 if len(bodies) <= rejection_count else 200, {"Retry-After": retry_after})

    (reply,) = perform_actions(create_http_application(respond), REQUEST)
    assert (reply.status, len(bodies)) == expected


def test_websocket_exchanges_messages_after_a_timeout_and_reopens(perform_actions):
    async def echo_once(websocket):
        await websocket.send_text(f"{await websocket.receive_text()} {websocket.headers['authorization']}")
        await websocket.close()

    actions = OpenSocket(), ReceiveMessage(0.01), SendMessage("é"), ReceiveMessage(), ReceiveMessage()
    replies = perform_actions(create_websocket_application(echo_once), *actions, CloseSocket(), *actions)
    for handshake, error, _, message, end in (replies[:5], replies[6:]):
        assert isinstance(error, TimeoutError)
        assert (handshake.status, message, end) == (101, "é Bearer [REDACTED]", None)


def test_websocket_timeout_is_not_restarted_by_keepalives(perform_actions):
    async def send_keepalives(websocket):
        for _ in range(60):
            await websocket.send_text("{}")
            await asyncio.sleep(0.01)

    application = create_websocket_application(send_keepalives)
    replies = perform_actions(application, OpenSocket(), *[ReceiveMessage()] * 60, timeout=0.3)
    assert isinstance(replies[-1], TimeoutError)


def test_binary_websocket_message_is_a_connection_error(perform_actions):
    application = create_websocket_application(lambda websocket: websocket.send_bytes(b"{}"))
    assert "binary" in str(perform_actions(application, OpenSocket(), ReceiveMessage())[1])


def test_handshake_that_the_application_closes_has_status_403(perform_actions):
    async def close_websocket(scope, receive, send):
        await WebSocket(scope, receive, send).close()

    reply, error = perform_actions(close_websocket, OpenSocket(), SendMessage("a"))
    assert reply.status == 403 and isinstance(error, ConnectionError)
