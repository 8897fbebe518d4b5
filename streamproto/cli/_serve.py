"""Runs an ASGI application for a server command. Only those commands import this module."""

import logging
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, override

from ..contrib._extras import require_extra

with require_extra("server", "this command"):
    import uvicorn

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_BACKLOG = 2048
_SHUTDOWN_SECONDS = 5
_MAX_OPEN_FILES = 10240  # the most that macOS allows


class _RedactingFormatter(logging.Formatter):
    def __init__(self, redact_text: Callable[[str], str]) -> None:
        super().__init__("streamproto: %(message)s")
        self._redact_text = redact_text

    @override
    def format(self, record: logging.LogRecord) -> str:
        return self._redact_text(super().format(record))  # including any traceback


def serve_application(
    application: ASGIApp,
    host: str,
    port: int,
    *,
    max_message_bytes: int = 64 * 1024 * 1024,
    stall_seconds: float = 600,
    redact_text: Callable[[str], str] = str,
) -> None:
    """Listen, print the base URL as the first line of standard output, and serve until SIGINT or SIGTERM.

    Args:
        application: The application. It receives no lifespan messages.
        host: The address or name to listen on.
        port: The port, or 0 for any free one.
        max_message_bytes: The limit on the size of a client's WebSocket message.
        stall_seconds: How long a client may accept no data before Linux closes its connection.
        redact_text: Applied to each log entry. Warnings and errors are logged to standard error.

    Raises:
        OSError: The address cannot be bound.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(redact_text))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    _raise_open_file_limit()
    config = uvicorn.Config(
        application,
        http="h11",  # with httptools, uvicorn does not limit the size of a request's headers
        lifespan="off",
        log_config=None,
        access_log=False,  # a query string may have a credential
        server_header=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        ws_max_size=max_message_bytes,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    config.load()  # so that an import error precedes the URL
    with _create_listener(host, port, stall_seconds) as listener:
        url_host = f"[{host}]" if ":" in host else host
        print(f"http://{url_host}:{listener.getsockname()[1]}/v1", flush=True)
        uvicorn.Server(config).run([listener])


def _create_listener(host: str, port: int, stall_seconds: float) -> socket.socket:
    """Return a listening socket. Accepted sockets inherit its options."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        # An application cannot drop a stalled client: closing waits until the buffer has been sent.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(stall_seconds * 1000))
    return listener


def _raise_open_file_limit() -> None:
    """A relayed stream needs two sockets, and the usual soft limit is 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        target = _MAX_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(_MAX_OPEN_FILES, hard_limit)
        if 0 <= soft_limit < target:
            resource.setrlimit(resource.RLIMIT_NOFILE, (target, hard_limit))
