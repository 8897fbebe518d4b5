"""`ResponsesApp`, the public entry point. It routes each ASGI call, and turns exceptions into API errors."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import Receive, Scope, Send

from ..._json.codec import Json
from ..._util.arguments import check_string
from ...limits import DEFAULT_LIMITS, Limits
from ...server import RequestRefused
from ...server._errors import format_value
from ._account import Account
from ._callbacks import CompactCallback, GenerateCallback, IdentifyCallback, identify_by_credential
from ._config import Config, logger
from ._endpoints import Endpoints
from ._http import HttpExchange
from ._storage import MemoryStorage, Storage
from ._websocket import WebSocketSession, reject_handshake
from ._worker import Worker

_ROUTES: dict[str, dict[str, Callable[[Endpoints], Awaitable[None]]]] = {
    r"/responses": {"POST": Endpoints.create_response},
    r"/responses/compact": {"POST": Endpoints.compact_history},
    r"/responses/input_tokens": {},  # not served, and not a response id either
    r"/responses/(?P<id>[^/]+)": {"GET": Endpoints.retrieve_response, "DELETE": Endpoints.delete_response},
    r"/responses/(?P<id>[^/]+)/cancel": {"POST": Endpoints.cancel_response},
    r"/responses/(?P<id>[^/]+)/input_items": {"GET": Endpoints.list_input_items},
}


class ResponsesApp:
    """An ASGI application for the Responses API, over HTTP and WebSocket. It requires asyncio.

    It serves `/responses` and the paths below it, relative to where it is mounted, and also under `/v1`.

    Args:
        generate: An async generator function. It takes a `Job`, writes to `job.writer`, and yields the lists
            of events that the writer returns. To reject the request, it raises `RequestRefused`.
        storage: The storage of responses. By default it is a new `MemoryStorage`.
        compact: An async function that serves `/responses/compact`. It takes a `Job`, and returns the items
            that replace `job.history`, or a `Compaction`. Without it, that path has status 404.
        identify: A function, which may be async, that returns the owner of a request as a string. To deny
            access, it raises `RequestRefused`. By default the owner is the credential in `Authorization`,
            `api-key` or `x-api-key`, and every request is accepted.
        writer_options: A function that maps a request's settings to arguments for its `ResponseWriter`.
        limits: The limits on a request's JSON, on its history, and on the memory of one WebSocket.
        max_request_bytes: The size of a request body or a WebSocket message.
        max_background_responses: The number of background responses that run at a time.
        max_background_bytes: The total size of their requests and events.
        keepalive_seconds: The time without an event after which a stream gets a `keepalive` event.
        client_timeout_seconds: The time after which a client that neither reads its response nor sends the
            rest of its request body is dropped.
        storage_timeout_seconds: The time to load a history or to save a response.
        background_timeout_seconds: The time after which a background response fails.

    Raises:
        UsageError: An argument has a wrong type or is out of range.
    """

    def __init__(
        self,
        generate: GenerateCallback,
        *,
        storage: Storage | None = None,
        compact: CompactCallback | None = None,
        identify: IdentifyCallback = identify_by_credential,
        writer_options: Callable[[Json], Mapping[str, object]] = lambda settings: {},
        limits: Limits = DEFAULT_LIMITS,
        max_request_bytes: int = 64 * 1024 * 1024,
        max_background_responses: int = 1000,
        max_background_bytes: int = 256 * 1024 * 1024,
        keepalive_seconds: float = 15,
        client_timeout_seconds: float = 60,
        storage_timeout_seconds: float = 30,
        background_timeout_seconds: float = 3600,
    ) -> None:
        self._config = Config(
            generate=generate,
            storage=MemoryStorage() if storage is None else storage,
            compact=compact,
            identify=identify,
            writer_options=writer_options,
            limits=limits,
            max_request_bytes=max_request_bytes,
            max_background_responses=max_background_responses,
            max_background_bytes=max_background_bytes,
            keepalive_seconds=keepalive_seconds,
            client_timeout_seconds=client_timeout_seconds,
            storage_timeout_seconds=storage_timeout_seconds,
            background_timeout_seconds=background_timeout_seconds,
        )
        self._worker = Worker(self._config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            with suppress(ClientDisconnect):
                await self._serve_http(HttpExchange(scope, receive, send, self._config))
        elif scope["type"] == "websocket":
            await self._serve_websocket(HTTPConnection(scope), receive, send)
        else:
            await self._serve_lifespan(receive, send)

    async def aclose(self) -> None:
        """Fail the running responses, close their generators, and wait until the responses are stored.

        The lifespan protocol calls this. A mounted application gets no lifespan events, so call it from the
        outer application's lifespan, before that closes the storage or an upstream client.
        """
        await self._worker.shut_down()

    async def _serve_lifespan(self, receive: Receive, send: Send) -> None:
        while (await receive())["type"] == "lifespan.startup":
            await send({"type": "lifespan.startup.complete"})
        await self.aclose()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve_http(self, exchange: HttpExchange) -> None:
        try:
            await self._call_endpoint(exchange)
            return
        except ClientDisconnect:
            raise
        except Exception as error:
            if exchange.has_status:
                raise
            exchange.write_rejection(_convert_to_rejection(error))
        await exchange.send_response()

    async def _call_endpoint(self, exchange: HttpExchange) -> None:
        scope = exchange.connection.scope
        account = await self._identify_account(exchange.connection)
        path = get_route_path(scope)
        match = next(filter(None, (re.fullmatch(pattern, path) for pattern in _ROUTES)), None)
        if match is None or not (endpoints_by_method := _ROUTES[match.re.pattern]):
            raise _build_path_rejection(scope)
        if scope["method"] not in endpoints_by_method:
            allowed_methods = exchange.extra_headers["allow"] = ", ".join(endpoints_by_method)
            message = f"The path {format_value(scope['path'])} allows only {allowed_methods}."
            raise RequestRefused("method_not_allowed", message, status=405)
        endpoints = Endpoints(exchange, account, match.groupdict().get("id", ""))
        await endpoints_by_method[scope["method"]](endpoints)

    async def _serve_websocket(self, connection: HTTPConnection, receive: Receive, send: Send) -> None:
        await receive()  # websocket.connect
        try:
            account = await self._identify_account(connection)
            if get_route_path(connection.scope) != "/responses":
                raise _build_path_rejection(connection.scope)
        except Exception as error:
            await reject_handshake(connection, send, _convert_to_rejection(error))
            return
        await WebSocketSession(connection, receive, send, account).serve_connection()

    async def _identify_account(self, connection: HTTPConnection) -> Account:
        owner = self._config.identify(connection)
        if inspect.isawaitable(owner):
            owner = await owner
        check_string("the result of identify", owner)
        return Account(self._worker, owner)


def get_route_path(scope: Scope) -> str:
    """Return the request's path without the mount point, `/v1` and a trailing slash."""
    path: str = scope["path"]
    root_path: str = scope.get("root_path", "")
    if path.startswith(f"{root_path}/"):
        path = path.removeprefix(root_path)
    return path.removeprefix("/v1").removesuffix("/")


def _build_path_rejection(scope: Scope) -> RequestRefused:
    return RequestRefused("not_found", f"The path {format_value(scope['path'])} was not found.", status=404)


def _convert_to_rejection(error: Exception) -> RequestRefused:
    """Return the error for the client. The text of an unexpected exception may be secret, so it is logged."""
    if isinstance(error, RequestRefused):
        return error
    logger.error("A request raised an exception.", exc_info=error)
    return RequestRefused("server_error", "The server failed to process the request.", status=500)
