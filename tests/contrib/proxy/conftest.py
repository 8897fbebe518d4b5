import contextlib
import socket
import threading
import types

import httpx2
import pytest
import uvicorn

from streamproto.cli._arguments import parse_arguments
from streamproto.cli._proxy import create_application
from tests.helpers.proxy import SECRET, serve_upstream


@pytest.fixture(scope="package")
def shared_server():
    """One uvicorn server for all tests, each of which sets its `application`."""
    state = types.SimpleNamespace()

    async def dispatch_request(scope, receive, send):
        await state.application(scope, receive, send)

    config = uvicorn.Config(dispatch_request, lifespan="off", log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        state.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield state
        server.should_exit = True
        thread.join()


@pytest.fixture
def upstream():
    with serve_upstream() as scripted_upstream:
        yield scripted_upstream


@pytest.fixture
def start_proxy(shared_server, upstream, monkeypatch):
    """Return a function that takes the command's options, and returns a client for that proxy."""
    monkeypatch.setenv("SECRET", SECRET)
    monkeypatch.setenv("CLIENT_KEY", "client-key")
    with contextlib.ExitStack() as stack:

        def start_with_options(*options):
            arguments = parse_arguments(["proxy", "--upstream", upstream.url, *map(str, options)])
            shared_server.application = create_application(arguments)
            return stack.enter_context(httpx2.Client(base_url=shared_server.url, trust_env=False, timeout=10))

        yield start_with_options
