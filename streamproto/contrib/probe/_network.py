"""The transport to a live server. It follows no redirect, so the key reaches only the given host."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import override
from urllib.parse import urlsplit

import httpx2
from websockets import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from ...errors import UsageError
from .._hosts import is_loopback_host
from ._transport import MAX_REPLY_BYTES, HandshakeRejected, Socket, StreamedReply

_CLOSE_SECONDS = 1


def normalize_base_url(url: str) -> str:
    """Return `url` without a trailing slash or `/responses`.

    Raises:
        UsageError: `url` is invalid. The message omits it, because it may hold a credential.
    """
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.port != 0 and bool(httpx2.URL(url).host)
    except ValueError, httpx2.InvalidURL:
        is_valid = False
    if not is_valid:
        raise UsageError("the base URL must be a valid http or https URL, such as http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise UsageError("the base URL must have no user name, password, query or fragment")
    return parts.geturl().rstrip("/").removesuffix("/responses")


class _ConnectWithoutRedirects(connect):
    @override
    def process_redirect(self, exc: Exception) -> Exception:
        return exc


class _NetworkSocket:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection

    async def send_message(self, text: str) -> None:
        try:
            await self._connection.send(text)
        except ConnectionClosed as error:
            raise _convert_error(error) from error

    async def receive_message(self) -> str | bytes | None:
        try:
            return await self._connection.recv()
        except ConnectionClosed:
            return None


class NetworkTransport:
    """Sends all requests through one client. It sets no timeout: the driver limits each action."""

    def __init__(self, base_url: str) -> None:
        self._base_url = normalize_base_url(base_url)
        # A proxy from the environment cannot reach this machine's loopback interface.
        self._uses_proxy = not is_loopback_host(urlsplit(self._base_url).hostname or "")
        self._client = httpx2.AsyncClient(
            timeout=None,
            follow_redirects=False,
            # A server may close an idle connection at any time, and a request that reuses it gets no reply.
            limits=httpx2.Limits(max_keepalive_connections=0),
            trust_env=self._uses_proxy,
            verify=httpx2.create_ssl_context(),  # SSL_CERT_FILE applies to a loopback host too
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    @contextlib.asynccontextmanager
    async def open_request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[StreamedReply]:
        url = f"{self._base_url}/{path}"
        try:
            async with self._client.stream(method, url, headers=headers, content=body) as response:
                yield StreamedReply(response.status_code, dict(response.headers), response.aiter_bytes())
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _convert_error(error) from error

    @contextlib.asynccontextmanager
    async def open_socket(self, path: str, headers: Mapping[str, str]) -> AsyncIterator[Socket]:
        try:
            connection = await _ConnectWithoutRedirects(
                f"ws{self._base_url.removeprefix('http')}/{path}",
                additional_headers=headers,
                proxy=True if self._uses_proxy else None,
                open_timeout=None,
                ping_interval=None,
                close_timeout=_CLOSE_SECONDS,
                max_size=MAX_REPLY_BYTES,
                max_queue=256,
            )
        except InvalidStatus as error:
            raise HandshakeRejected(error.response.status_code) from error
        except (WebSocketException, OSError) as error:
            raise _convert_error(error) from error
        async with connection:
            yield _NetworkSocket(connection)


def _convert_error(error: Exception) -> ConnectionError:
    return ConnectionError(str(error) or type(error).__name__)
