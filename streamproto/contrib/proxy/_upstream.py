"""Sends a client's request to the upstream, and converts transport failures to errors for the client."""

import asyncio
import base64
import contextlib
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from urllib.parse import unquote, unquote_plus

import httpx2
from starlette.requests import HTTPConnection

from ..._codec.models import build_model
from ..._json.codec import Json, dump_json
from ..._relay.bodies import BodyRedactor
from ..._relay.fields import omit_field
from ...chat import UpstreamError
from ...errors import LimitExceeded, UsageError
from ...items import ServerError
from ...limits import DEFAULT_LIMITS
from ...server import RequestRefused
from ._access import is_client_key
from ._collection import CollectionScheduler
from ._credentials import CREDENTIAL_HEADERS, find_header_credentials, find_query_credentials
from ._headers import HeaderList, encode_headers, omit_headers, select_request_headers, set_content_type
from ._pool import ConnectionPool
from ._settings import ProxySettings

MAX_BUFFERED_BYTES = DEFAULT_LIMITS.max_event_bytes
END_OF_BODY_SECONDS = 1  # how long a body may stay open after the last event of its response

_CONNECT_TIMEOUT_SECONDS = 10
_DECODABLE_ENCODINGS = ("identity", "gzip", "deflate", "zstd")
# Servers differ in whether they treat a backslash as a separator, and remove `;parameters` or whitespace.
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?\s*(?:[/\\;?#\x00]|\Z)")
_MAX_DECODING_DEPTH = 3

_logger = logging.getLogger("streamproto.proxy")


class UpstreamResponse:
    """A response whose body has not been read. Reading it raises `UpstreamError` if the transport fails."""

    def __init__(self, response: httpx2.Response, chunks: AsyncIterator[bytes]) -> None:
        self.status = response.status_code
        self.is_success = response.is_success
        self.headers = response.headers
        self.is_event_stream = (
            response.headers.get("content-type", "").lower().startswith("text/event-stream")
        )
        self.chunks = chunks

    async def read_body(self) -> bytes:
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > MAX_BUFFERED_BYTES:
                raise report_failure(f"The upstream's body exceeds the limit of {MAX_BUFFERED_BYTES} bytes.")
        return bytes(body)

    async def discard_remainder(self) -> None:
        """Wait briefly for the end of the body, which allows the connection to be reused."""
        with contextlib.suppress(TimeoutError, UpstreamError):
            async with asyncio.timeout(END_OF_BODY_SECONDS):
                async for _ in self.chunks:
                    pass

    async def raise_for_status(self, secrets: Sequence[str]) -> None:
        """Raise `UpstreamError` unless `is_success`. It truncates the body, so redaction comes first."""
        if self.is_success:
            return
        body = await self.read_body()
        try:
            body = BodyRedactor(secrets).redact_body(body) if secrets else body
        except LimitExceeded as error:
            raise report_failure(f"The upstream's error body cannot be redacted: {error}") from None
        raise UpstreamError.from_response(self.status, self.headers, body)


class Upstream:
    """The server behind the proxy.

    Attributes:
        held_credentials: Each form of the credentials that the proxy itself sends.

    Raises:
        UsageError: `settings.upstream_url` is invalid, or conflicts with `settings.api_key`.
    """

    def __init__(self, settings: ProxySettings) -> None:
        self._settings = settings
        url = _parse_base_url(settings.upstream_url)
        self._origin = url.copy_with(userinfo=b"", raw_path=b"/", fragment=None)
        base_path, _, self._base_query = url.raw_path.decode().partition("?")
        self._base_path = base_path.rstrip("/")
        self._pool = ConnectionPool(url)
        self._collection_scheduler = CollectionScheduler()
        timeout = httpx2.Timeout(
            settings.timeout_seconds, connect=min(settings.timeout_seconds, _CONNECT_TIMEOUT_SECONDS)
        )
        self._extensions = {"timeout": timeout.as_dict()}

        self._held_headers: HeaderList = []
        if settings.api_key is not None and url.userinfo:
            raise UsageError("--api-key-env cannot be combined with a user name or password in --upstream")
        if settings.api_key is not None:
            self._held_headers.append(("authorization", f"Bearer {settings.api_key}"))
        elif url.userinfo:
            token = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._held_headers.append(("authorization", f"Basic {token}"))
        self.held_credentials = [
            *find_header_credentials(self._held_headers),
            *find_query_credentials(self._base_query),
        ]

    def build_request(
        self, connection: HTTPConnection, method: str, path: str, query: str, body: bytes
    ) -> httpx2.Request:
        """Return the request that forwards `connection` to `path`, which is relative to the base URL."""
        return self._build_request(method, path, query, self._select_headers(connection), body)

    def build_generation_request(self, connection: HTTPConnection, path: str, fields: Json) -> httpx2.Request:
        """Return the POST of `fields`, after the edits that the operator has configured."""
        headers = omit_headers(self._select_headers(connection), "accept", "content-encoding")
        headers = set_content_type(headers, "application/json")
        body = dump_json(self.edit_fields(fields))
        return self._build_request("POST", path, get_query(connection), headers, body)

    def edit_fields(self, fields: Json) -> Json:
        """Return a generation request with the configured edits, or `fields` itself if none applies."""
        if self._settings.uses_max_completion_tokens and "max_tokens" in fields:
            fields = {"max_completion_tokens": fields["max_tokens"]} | omit_field(fields, "max_tokens")
        for path in self._settings.dropped_fields:
            fields = omit_field(fields, path)
        return fields

    def _select_headers(self, connection: HTTPConnection) -> HeaderList:
        headers = select_request_headers(connection.headers.raw)
        client_key = self._settings.client_key
        if self.held_credentials:
            headers = omit_headers(headers, *CREDENTIAL_HEADERS)
        elif client_key is not None:
            headers = [
                (name, value)
                for name, value in headers
                if name not in CREDENTIAL_HEADERS or not is_client_key(value, client_key)
            ]
        if self.held_credentials or self._settings.secrets:  # a range could return a secret in fragments
            headers = omit_headers(headers, "range", "if-range")
        return [*headers, *self._held_headers, ("accept-encoding", "identity")]

    def _build_request(
        self, method: str, path: str, query: str, headers: HeaderList, body: bytes
    ) -> httpx2.Request:
        base_names = [parameter.partition("=")[0] for parameter in self._base_query.split("&")]
        query = "&".join(filter(None, [self._base_query, omit_parameters(query, *base_names)]))
        target = f"{self._base_path}{path}?{query}" if query else f"{self._base_path}{path}"
        try:
            url = self._origin.copy_with(raw_path=target.encode("ascii"))
        except httpx2.InvalidURL, UnicodeError:
            raise RequestRefused("invalid_url", "The request's path or query is not a valid URL.") from None
        return httpx2.Request(
            method, url, headers=encode_headers(headers), content=body, extensions=self._extensions
        )

    @contextlib.asynccontextmanager
    async def send_request(self, request: httpx2.Request) -> AsyncIterator[UpstreamResponse]:
        """Yield the response to `request`, and close it on exit.

        Raises:
            UpstreamError: The upstream is unreachable (502), or has timed out (504).
        """
        try:
            async with self._pool.send_request(request) as response:
                encoding = response.headers.get("content-encoding", "").lower() or "identity"
                if encoding not in _DECODABLE_ENCODINGS:
                    raise report_failure(
                        f"The upstream sent the unsupported Content-Encoding {encoding!r:.40}."
                    )
                async with contextlib.aclosing(self._read_chunks(response)) as chunks:
                    yield UpstreamResponse(response, chunks)
        except httpx2.RequestError as error:
            raise self._convert_error(error) from None

    async def _read_chunks(self, response: httpx2.Response) -> AsyncGenerator[bytes]:
        try:
            async with contextlib.aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    yield chunk
        except httpx2.RequestError as error:
            raise self._convert_error(error) from None
        finally:
            self._collection_scheduler.add_closed_body(response.num_bytes_downloaded)

    def _convert_error(self, error: httpx2.RequestError) -> UpstreamError:
        """Return the error for the client. A protocol error can quote a header, so its text is omitted."""
        upstream = f"The upstream at {self._origin.netloc.decode()}"
        if isinstance(error, httpx2.ConnectTimeout):
            return report_failure(f"{upstream} did not accept a connection in time.", 504)
        if isinstance(error, httpx2.TimeoutException):
            return report_failure(f"{upstream} timed out after {self._settings.timeout_seconds:g} s.", 504)
        if isinstance(error, httpx2.ConnectError):
            return report_failure(f"{upstream} is unreachable: {str(error) or 'the connection failed'}.")
        return report_failure(f"{upstream} sent no complete HTTP response ({type(error).__name__}).")


def report_failure(message: str, status: int = 502) -> UpstreamError:
    """Log `message`, and return it as a retryable error for the client."""
    _logger.warning("%s", message)
    return UpstreamError(build_model(ServerError, {"code": "server_error", "message": message}), status)


def _parse_base_url(text: str) -> httpx2.URL:
    requirement = "--upstream must be an http or https URL, such as http://127.0.0.1:8080/v1"
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        raise UsageError(requirement) from None  # the parser's message may quote a credential
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise UsageError(requirement)
    return url


def get_query(connection: HTTPConnection) -> str:
    query: bytes = connection.scope["query_string"]
    return query.decode("latin-1")


def get_relative_path(connection: HTTPConnection) -> str:
    """Return the request's path, still percent-encoded, without the proxy's own `/v1`.

    Raises:
        RequestRefused: The upstream could resolve the path to one outside its base URL.
    """
    path: str = connection.scope["raw_path"].decode("latin-1")
    decoded_path = path
    for _ in range(_MAX_DECODING_DEPTH):
        decoded_path = unquote(decoded_path)
    if not path.startswith("/") or _DOT_SEGMENT.search(decoded_path) or unquote(decoded_path) != decoded_path:
        raise RequestRefused(
            "invalid_url", "The request's path must be absolute, with no `.` or `..` segment."
        )
    return path.removeprefix("/v1") if f"{path}/".startswith("/v1/") else path


def omit_parameters(query: str, *names: str) -> str:
    """Return `query` without the parameters `names`. The other parameters keep their encoding."""
    parameters = query.split("&")
    return "&".join([text for text in parameters if unquote_plus(text.partition("=")[0]) not in names])
