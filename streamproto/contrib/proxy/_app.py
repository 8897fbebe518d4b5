"""The proxy's ASGI application."""

import re
from collections.abc import Callable, Coroutine
from urllib.parse import quote, unquote

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from ..._relay.bodies import BodyRedactor
from ...chat import UpstreamError
from ...errors import UsageError
from ...server import RequestRefused
from ._access import reject_web_page, require_client_key, require_loopback_host
from ._exchange import Reply, read_request_body, run_until_disconnect
from ._gateway import create_gateway
from ._omissions import OmissionReporter
from ._recording import Recorder
from ._redaction import reassemble_blocks, wrap_send
from ._routes import Exchange, Routes
from ._settings import ProxySettings
from ._upstream import Upstream, get_relative_path

_FORWARDED_METHODS = ("DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT")  # TRACE would echo the key
_RESPONSE_ROUTE = re.compile(r"/responses/[^/]+")


class ProxyApp:
    """Serves both APIs from one upstream. It needs a server that provides `raw_path`, and has no lifespan.

    Raises:
        UsageError: `settings` are invalid or unsafe.
        OSError: The recording directory is not writable.
    """

    def __init__(self, settings: ProxySettings) -> None:
        self._settings = settings
        upstream = Upstream(settings)
        self._holds_key = bool(upstream.held_credentials)
        if self._holds_key and not settings.is_loopback and settings.client_key is None:
            raise UsageError(
                "a proxy that holds a key (--api-key-env, or a credential in --upstream) listens beyond "
                "loopback only with --client-key-env"
            )
        # An upstream can echo a credential in its URL form.
        held_secrets = [
            form for secret in upstream.held_credentials for form in (secret, quote(secret, safe=""))
        ]
        secrets = list(dict.fromkeys([*settings.secrets, *held_secrets]))
        self._redactor = BodyRedactor(secrets) if secrets else None
        recorder = Recorder(settings.record_directory, secrets)
        omissions = OmissionReporter()
        self._routes = Routes(upstream, recorder, omissions, secrets)
        self._gateway = None
        if settings.upstream_api == "chat":
            self._gateway = create_gateway(settings, upstream, recorder, omissions, secrets)

    def redact_text(self, text: str) -> str:
        """Return a log entry without the secrets and the held credentials."""
        return text if self._redactor is None else self._redactor.redact_log_entry(text)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._redactor is not None:
            send = wrap_send(send, self._redactor)
        try:
            await self._dispatch_request(scope, receive, send)
        except ClientDisconnect:
            pass
        except RequestRefused as error:
            headers = error.headers if isinstance(error, UpstreamError) else None
            response = JSONResponse(error.to_dict(), error.status, headers)
            if scope["type"] == "websocket":
                await WebSocket(scope, receive, send).send_denial_response(response)
            else:
                await response(scope, receive, send)

    async def _dispatch_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        self._check_access(connection)
        path = get_relative_path(connection)
        # Upstreams treat these spellings as one path, so each must get the same repair and redaction.
        route = "/" + "/".join(filter(None, unquote(path).split("/")))
        if self._gateway is not None and f"{route}/".startswith("/responses/"):
            if self._redactor is not None:
                send = reassemble_blocks(send)
            await self._gateway({**scope, "path": route, "raw_path": quote(route).encode()}, receive, send)
            return
        if scope["type"] == "websocket":
            # Codex falls back to HTTP at this status, without retries.
            message = "The proxy does not relay WebSockets to the upstream. Use HTTP."
            raise RequestRefused("websocket_not_supported", message, status=426)

        request = Request(scope, receive)
        handle_exchange = self._select_handler(request.method, route)
        body = await read_request_body(
            request, self._settings.max_request_bytes, self._settings.timeout_seconds
        )
        reply = Reply(send)
        await run_until_disconnect(request, handle_exchange(Exchange(request, path, body, reply)))
        await reply.end()

    def _check_access(self, connection: HTTPConnection) -> None:
        if self._holds_key:
            reject_web_page(connection.headers)
        if self._settings.client_key is not None:
            require_client_key(connection.headers, self._settings.client_key)
        elif self._holds_key:
            require_loopback_host(connection.headers)

    def _select_handler(self, method: str, route: str) -> Callable[[Exchange], Coroutine[None, None, None]]:
        routes = self._routes
        if method not in _FORWARDED_METHODS:
            message = f"The proxy forwards only the methods {', '.join(_FORWARDED_METHODS)}."
            raise RequestRefused("method_not_allowed", message, status=405)
        if method == "POST" and route == "/chat/completions":
            return routes.translate_chat_completion if self._gateway is None else routes.forward_generation
        if method == "POST" and route == "/responses":
            return routes.create_response
        if method == "GET" and _RESPONSE_ROUTE.fullmatch(route):
            return routes.retrieve_response
        return routes.forward_request
