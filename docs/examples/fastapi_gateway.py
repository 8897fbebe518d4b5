"""Serves the Responses API from a Chat Completions server, which authenticates each client's credential.

Run: UPSTREAM_URL=http://127.0.0.1:8080/v1 uvicorn fastapi_gateway:app
"""

import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import httpx2
from fastapi import FastAPI

from streamproto import Event
from streamproto.chat import ResponsesOverChat, UpstreamError
from streamproto.contrib.asgi import RequestContext, ResponsesApp
from streamproto.server import Job, RequestRefused

# Each stream occupies one connection, so the default pool would queue the 101st.
upstream = httpx2.AsyncClient(
    base_url=os.environ["UPSTREAM_URL"], timeout=300, limits=httpx2.Limits(max_connections=None)
)


async def generate_response(job: Job) -> AsyncGenerator[list[Event]]:
    translator = ResponsesOverChat(job)
    context: RequestContext = job.context
    credential = context.connection.headers.get("authorization")
    headers = {"authorization": credential} if credential else {}
    request = translator.upstream_request
    has_started = False
    try:
        async with upstream.stream("POST", "chat/completions", json=request, headers=headers) as reply:
            if not reply.is_success:
                raise UpstreamError.from_response(reply.status_code, reply.headers, await reply.aread())
            async for data in reply.aiter_bytes():
                has_started = True
                yield translator.feed(data)
    except httpx2.RequestError as error:
        message = f"The upstream request raised {type(error).__name__}."  # its text may contain a URL
        if not has_started:
            raise RequestRefused("server_error", message, status=502) from error
        yield translator.fail(message)
    else:
        yield translator.close()


responses_app = ResponsesApp(generate_response)


@asynccontextmanager
async def manage_lifespan(_: FastAPI) -> AsyncGenerator[None]:
    async with upstream:
        yield
        await responses_app.aclose()


app = FastAPI(lifespan=manage_lifespan)
app.mount("/v1", responses_app)
