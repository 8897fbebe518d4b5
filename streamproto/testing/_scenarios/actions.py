"""The I/O that a scenario requests from its driver, and the replies that the driver sends back."""

from collections.abc import Generator, Mapping
from typing import Any

import attrs


@attrs.frozen
class HttpRequest:
    """Send an HTTP request. The reply is an `HttpReply`.

    Attributes:
        method: The HTTP method.
        path: The path and query, relative to the base URL and with no leading slash.
        body: The request body, which is empty for GET and DELETE.
        headers: The request headers. The driver adds the credential.
        stop_after: An event type. The driver disconnects once an event of that type has arrived.
    """

    method: str
    path: str
    body: bytes = b""
    headers: Mapping[str, str] = attrs.field(factory=dict)
    stop_after: str | None = None


@attrs.frozen
class HttpReply:
    """The reply to an `HttpRequest`.

    Attributes:
        status: The HTTP status.
        headers: The response headers. Their names may have any case.
        body: The bytes of the body that arrived, after content decoding.
    """

    status: int
    headers: Mapping[str, str]
    body: bytes


@attrs.frozen
class OpenSocket:
    """Open a WebSocket on the path `responses`. The reply is a `SocketReply`. Only one can be open."""


@attrs.frozen
class SocketReply:
    """The reply to `OpenSocket`.

    Attributes:
        status: The HTTP status of the handshake, which is 101 if the WebSocket is open.
    """

    status: int


@attrs.frozen
class SendMessage:
    """Send a text message on the WebSocket. The reply is None.

    Attributes:
        text: The message.
    """

    text: str


@attrs.frozen
class ReceiveMessage:
    """Receive a message from the WebSocket. The reply is its text, or None if the connection is closed.

    Attributes:
        timeout: The seconds after which the driver throws `TimeoutError`, or None for its own timeout.
    """

    timeout: float | None = None


@attrs.frozen
class CloseSocket:
    """Close the WebSocket. The reply is None. The driver closes one that is open when the scenario ends."""


@attrs.frozen
class Sleep:
    """Wait before the next action. The reply is None.

    Attributes:
        seconds: The duration.
    """

    seconds: float


type Action = HttpRequest | OpenSocket | SendMessage | ReceiveMessage | CloseSocket | Sleep
"""What a scenario yields. On failure, the driver throws `TimeoutError` or `ConnectionError` into it."""

type Steps[T] = Generator[Action, Any, T]
"""A generator that yields actions, is sent the reply to each, and returns a `T`."""
