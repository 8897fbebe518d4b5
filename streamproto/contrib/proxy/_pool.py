"""A pool of HTTP/1.1 connections to one origin, with constant cost per request.

httpcore scans its whole pool whenever a request starts or ends, which is quadratic in the number of
concurrent streams. So each connection here is a transport of its own. A transport, unlike a client, also
keeps no cookies, follows no redirects and logs no URLs.
"""

import asyncio
import contextlib
import urllib.request
from collections.abc import AsyncIterator

import httpx2

from .._hosts import is_loopback_host

_IDLE_SECONDS = 4  # less than the 5 seconds after which uvicorn and llama.cpp close an idle connection


class ConnectionPool:
    def __init__(self, url: httpx2.URL) -> None:
        self._ssl_context = httpx2.create_ssl_context()
        is_direct = is_loopback_host(url.host) or urllib.request.proxy_bypass(url.host)
        proxies = {} if is_direct else urllib.request.getproxies()
        self._proxy_url = proxies.get(url.scheme) or proxies.get("all")
        self._expiry_by_transport: dict[httpx2.AsyncHTTPTransport, asyncio.TimerHandle] = {}
        self._closing_tasks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def send_request(self, request: httpx2.Request) -> AsyncIterator[httpx2.Response]:
        """Yield the response to `request`. Exiting before the end of its body closes the connection."""
        if self._expiry_by_transport:
            transport, expiry = self._expiry_by_transport.popitem()
            expiry.cancel()
        else:
            transport = httpx2.AsyncHTTPTransport(verify=self._ssl_context, proxy=self._proxy_url)
        try:
            response = await transport.handle_async_request(request)
            response.request = request
            async with contextlib.aclosing(response):
                yield response
        except BaseException:
            self._close_transport(transport)
            raise
        expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close_transport, transport)
        self._expiry_by_transport[transport] = expiry

    def _close_transport(self, transport: httpx2.AsyncHTTPTransport) -> None:
        """Close `transport` in a task of its own, which the cancellation of a request cannot interrupt."""
        self._expiry_by_transport.pop(transport, None)
        task = asyncio.create_task(transport.aclose())
        self._closing_tasks.add(task)
        task.add_done_callback(self._closing_tasks.discard)
