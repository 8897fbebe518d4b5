"""HTTP clients that repair Responses streams for the official SDK. They require the extra `openai`."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import timedelta
from typing import Any, cast, override

from .._client.http.byte_repairer import ByteRepairer, create_resumable_repairer
from .._state.context import Context
from .._state.policy import get_policy
from .._util.arguments import check_instance
from ..errors import ProtocolError
from ..limits import DEFAULT_LIMITS, Limits
from ._extras import require_extra

with require_extra("openai", __name__):
    import httpx2
    from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

__all__ = ["AsyncRepairingClient", "RepairingClient"]


# These subclass the client, because httpx2 ignores `HTTPS_PROXY` if it is given a transport.
class RepairingClient(DefaultHttpxClient):
    """The SDK's default HTTP client, with repair of Responses streams. Pass it as `OpenAI(http_client=...)`.

    Args:
        stream_limits: The limits on each stream. Exceeding one makes the SDK raise `openai.APIError`.
        **options: The arguments of `openai.DefaultHttpxClient`, such as `timeout`, `proxy` or `transport`.

    Raises:
        UsageError: `stream_limits` is not a `Limits`.
    """

    def __init__(self, *, stream_limits: Limits = DEFAULT_LIMITS, **options: Any) -> None:
        check_instance("stream_limits", stream_limits, Limits)
        super().__init__(**options)
        self._stream_limits = stream_limits

    @override
    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        """Send a request, as `httpx2.Client.send` does.

        Args:
            request: The request, which is sent unchanged.
            stream: Whether to return before the body has been read.
            **options: `auth` and `follow_redirects`.

        Returns:
            The response. Its body is repaired if `request` is for a Responses stream and the status is 2xx.

        Raises:
            httpx2.RequestError: The transport failed.
        """
        source = super().send(request, stream=stream, **options)
        response = _wrap_response(request, source, self._stream_limits)
        if not stream:
            response.read()
        return response


class AsyncRepairingClient(DefaultAsyncHttpxClient):
    """Like `RepairingClient`, for `AsyncOpenAI(http_client=...)`.

    Args:
        stream_limits: The limits on each stream. Exceeding one makes the SDK raise `openai.APIError`.
        **options: The arguments of `openai.DefaultAsyncHttpxClient`.

    Raises:
        UsageError: `stream_limits` is not a `Limits`.
    """

    def __init__(self, *, stream_limits: Limits = DEFAULT_LIMITS, **options: Any) -> None:
        check_instance("stream_limits", stream_limits, Limits)
        super().__init__(**options)
        self._stream_limits = stream_limits

    @override
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        """Send a request, as `httpx2.AsyncClient.send` does.

        Args:
            request: The request, which is sent unchanged.
            stream: Whether to return before the body has been read.
            **options: `auth` and `follow_redirects`.

        Returns:
            The response. Its body is repaired if `request` is for a Responses stream and the status is 2xx.

        Raises:
            httpx2.RequestError: The transport failed.
        """
        source = await super().send(request, stream=stream, **options)
        response = _wrap_response(request, source, self._stream_limits)
        if not stream:
            await response.aread()
        return response


def _wrap_response(request: httpx2.Request, source: httpx2.Response, limits: Limits) -> httpx2.Response:
    """Return `source`, or a copy with a repaired body. `request` is the one before any redirect."""
    repairer = _create_repairer(request, limits) if source.is_success else None
    if repairer is None:
        return source
    headers = source.headers.copy()
    headers.pop("Content-Encoding", None)
    headers.pop("Content-Length", None)
    headers["Content-Type"] = "text/event-stream; charset=utf-8"
    return httpx2.Response(
        source.status_code,
        headers=headers,
        stream=_RepairedBody(source, repairer),
        request=source.request,
        extensions=source.extensions,
        history=source.history,
    )


def _create_repairer(request: httpx2.Request, limits: Limits) -> ByteRepairer | None:
    """Return a repairer for the response to `request`, or None unless it requests a Responses stream."""
    parent_path, _, last_segment = request.url.path.rstrip("/").rpartition("/")
    if request.method == "POST" and last_segment == "responses":
        fields = _parse_request_body(request)
        if not fields.get("stream"):
            return None
        if fields.get("background"):
            return create_resumable_repairer(limits, None)
        return ByteRepairer(Context(get_policy("repair"), limits), None)

    query = request.url.params
    if request.method == "GET" and parent_path.endswith("/responses") and query.get("stream") == "true":
        with suppress(ValueError):  # the server has accepted a `starting_after` that is not an integer
            starting_after = int(query.get("starting_after") or -1)
            return create_resumable_repairer(limits, None if starting_after < 0 else starting_after)
    return None


def _parse_request_body(request: httpx2.Request) -> dict[str, Any]:
    """Return the JSON object in the body of `request`, or an empty dict for any other body."""
    try:
        fields = json.loads(request.content)
    except ValueError, httpx2.RequestNotRead:
        return {}
    return fields if isinstance(fields, dict) else {}


class _RepairedBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The decompressed and repaired body of `source`.

    Unlike `repair`, it adds no failure events before a transport's exception. The SDK would raise `APIError`
    at those events, instead of converting the exception to `APIConnectionError` or `APITimeoutError`.
    """

    def __init__(self, source: httpx2.Response, repairer: ByteRepairer) -> None:
        self._source = source
        self._repairer = repairer
        self._ending = b""

    @property
    def elapsed(self) -> timedelta:
        """The value that httpx2 returns as `Response.elapsed`."""
        return self._source.elapsed

    @contextmanager
    def _record_ending(self) -> Iterator[None]:
        """Set `_ending` once the `with` block has fed the whole body, or has exceeded a limit."""
        try:
            yield
            self._ending = self._repairer.close()
        except ProtocolError as error:
            self._ending = self._repairer.close(error)

    @override
    def __iter__(self) -> Iterator[bytes]:
        with self._record_ending():
            yield from map(self._repairer.feed, self._source.iter_bytes())
        yield self._ending

    @override
    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._source.is_stream_consumed and not self._source.is_closed:
            # After `[DONE]`, the SDK drains the body with a second iterator, to reuse the connection.
            async for _ in cast(httpx2.AsyncByteStream, self._source.stream):
                yield b""
            return
        with self._record_ending():
            async with aclosing(self._source.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    yield self._repairer.feed(chunk)
        yield self._ending

    @override
    def close(self) -> None:
        self._source.close()

    @override
    async def aclose(self) -> None:
        await self._source.aclose()
