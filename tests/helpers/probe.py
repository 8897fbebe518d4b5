"""Serves an ASGI application on loopback, and builds small applications for the probe's tests."""

import contextlib
import socket
import threading

import uvicorn
from starlette.requests import Request

SECRET = "sk-made/up-1234567890"


@contextlib.contextmanager
def serve_application(application):
    """Yield the base URL of `application`. Requests queue until uvicorn is ready."""
    config = uvicorn.Config(application, lifespan="off", log_config=None, log_level="critical")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


class SwitchableApplication:
    """Delegates to `application`, so that several tests can share one server."""

    application = None

    async def __call__(self, scope, receive, send):
        await self.application(scope, receive, send)


def create_http_application(respond):
    """Return an application that sends `respond(request, body)`, a Starlette response."""

    async def serve_request(scope, receive, send):
        request = Request(scope, receive)  # raises for the lifespan and for a WebSocket
        await respond(request, await request.body())(scope, receive, send)

    return serve_request
