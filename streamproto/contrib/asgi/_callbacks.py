"""The types of the application's callbacks, and of the values that they receive and return."""

from collections.abc import AsyncGenerator, Awaitable, Callable

import attrs
from starlette.requests import HTTPConnection

from ..._json.codec import Json
from ...events import Event
from ...items import Usage
from ...server import Job


@attrs.frozen(repr=False)
class RequestContext:
    """The value of `job.context`.

    Attributes:
        connection: The HTTP request or the WebSocket handshake, with its `headers` and `state`.
        response_headers: Headers to add to the HTTP response. Set them before the first yield. They have no
            effect on a WebSocket or a background response, whose headers have already been sent.
    """

    connection: HTTPConnection
    response_headers: dict[str, str] = attrs.field(factory=dict)


@attrs.frozen
class Compaction:
    """The result of a `compact` callback that reports its usage.

    Attributes:
        output: The items that replace the history.
        usage: The token counts. An absent count is sent as 0.
    """

    output: list[Json]
    usage: Usage | Json | None = None


type GenerateCallback = Callable[[Job], AsyncGenerator[list[Event]]]
type CompactCallback = Callable[[Job], Awaitable[list[Json] | Compaction]]
type IdentifyCallback = Callable[[HTTPConnection], str | Awaitable[str]]


def identify_by_credential(connection: HTTPConnection) -> str:
    """Return all credentials of a request, since any one of them may be the one that authenticates it."""
    credentials = set()
    for header_name in ("authorization", "api-key", "x-api-key"):
        for value in connection.headers.getlist(header_name):
            scheme, _, token = value.partition(" ")
            credentials.add(token.strip() if scheme.lower() == "bearer" else value)
    return "\n".join(sorted(credentials))
