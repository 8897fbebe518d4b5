"""Serves the mock model with a `ResponsesApp`."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..._util.arguments import check_string
from ...errors import UsageError
from ...events import Event
from ...server import Job, RequestRefused
from ...testing._dialects import CANONICAL_SERVER, DIALECTS, SERVERS
from ...testing._mock.bodies import build_dialect_body, build_faulty_body
from ...testing._mock.directives import Directive, parse_directive, parse_script
from ...testing._mock.model import Disconnect, MockModel, Pause, compact_history
from ..asgi import Compaction, ResponsesApp
from ..asgi._app import get_route_path
from ._transport import SCOPE_KEY, Transport

_DIRECTIVE_HEADER = "x-mock"
_DIRECTIVE_METADATA_KEY = "mock"
_LISTED_MODEL = "mock"
# Longer than any stall, which a keepalive would interrupt.
_KEEPALIVE_SECONDS = 10_000


def create_mock_app(server: str = "openai", *, script: str = "") -> ASGIApp:
    """Create the ASGI application of the mock server.

    Args:
        server: The dialect of its HTTP streams, from `testing.SERVERS`.
        script: One directive on each line. Each request that has no directive of its own consumes one.

    Returns:
        The application, with its own storage.

    Raises:
        UsageError: `server` is unknown, or a line of `script` is invalid.
    """
    check_string("server", server)
    check_string("script", script)
    if server not in SERVERS:
        raise UsageError(f"server must be one of {', '.join(SERVERS)}, got {server!r}")
    return _MockApp(server, parse_script(script))


class _MockApp:
    def __init__(self, server: str, directives: list[Directive]) -> None:
        self._server = server
        self._directives = deque(directives)
        self._responses_app = ResponsesApp(
            self._generate_response, compact=_compact_history, keepalive_seconds=_KEEPALIVE_SECONDS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "GET" and (match := re.fullmatch("/models(/.+)?", get_route_path(scope))):
            await _build_models_response(match[1])(scope, receive, send)
        else:
            await Transport(receive, send).run_application(self._responses_app, scope)

    async def _generate_response(self, job: Job) -> AsyncGenerator[list[Event]]:
        scope = job.context.connection.scope
        transport: Transport = scope[SCOPE_KEY]
        directive = self._select_directive(job)
        if directive.action == "status":
            raise directive.build_status_error()

        # The application also sends the events of a background response from its log, by their numbers.
        is_foreground_http = scope["type"] == "http" and not job.settings.get("background")
        server = directive.server or self._server
        if is_foreground_http and job.settings.get("stream"):
            if directive.action == "fault":
                transport.replacement_body = build_faulty_body(job, directive)
                return
            if server != CANONICAL_SERVER:
                transport.replacement_body = build_dialect_body(job, directive, DIALECTS[server])
                return
        elif directive.action == "fault":
            message = "The directive fault requires an HTTP request with stream=true and without background."
            raise RequestRefused("invalid_mock_directive", message, "stream")

        drops_next_event = False
        for output in MockModel(job, directive).write_response():
            match output:
                case Pause():
                    await asyncio.sleep(output.seconds)
                case Disconnect():
                    transport.drops_json_body = is_foreground_http and not job.settings.get("stream")
                    drops_next_event = True
                case [first_event, *_]:
                    if drops_next_event:
                        transport.first_dropped_event, drops_next_event = first_event, False
                    yield output

    def _select_directive(self, job: Job) -> Directive:
        text = (job.settings.get("metadata") or {}).get(_DIRECTIVE_METADATA_KEY)
        if not isinstance(text, str):
            text = job.context.connection.headers.get(_DIRECTIVE_HEADER)
        if text is None:
            return self._directives.popleft() if self._directives else Directive()
        try:
            return parse_directive(text)
        except UsageError as error:
            raise RequestRefused("invalid_mock_directive", f"Invalid mock directive: {error}.") from None


async def _compact_history(job: Job) -> Compaction:
    return Compaction(*compact_history(job))


def _build_models_response(model_path: str | None) -> JSONResponse:
    """Return the list of models or, since the mock accepts every name, the model in `model_path`."""
    model_id = model_path.removeprefix("/") if model_path else _LISTED_MODEL
    model = {"id": model_id, "object": "model", "created": 0, "owned_by": "streamproto"}
    return JSONResponse(model if model_path else {"object": "list", "data": [model]})
