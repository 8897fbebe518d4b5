"""The baseline: a proxy that only copies bytes, with the server and the connection pool of the real one."""

import sys

import httpx2
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from streamproto.cli._serve import serve_application
from streamproto.contrib.proxy._pool import ConnectionPool


def main() -> None:
    url = httpx2.URL(f"{sys.argv[1]}/responses")
    pool = ConnectionPool(url)
    extensions = {"timeout": httpx2.Timeout(600).as_dict()}

    async def copy_response(scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()
        request = httpx2.Request("POST", url, content=body, extensions=extensions)
        async with pool.send_request(request) as response:
            headers = [(b"content-type", b"text/event-stream")]
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    serve_application(copy_response, "127.0.0.1", 0)


if __name__ == "__main__":
    main()
