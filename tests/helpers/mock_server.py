"""Calls the mock server's ASGI application in the test's own process."""

import asyncio
import json

import attrs

from streamproto import parse

WEATHER_TOOL = {
    "type": "function",
    "name": "get_weather",
    "parameters": {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]},
}


@attrs.define
class Reply:
    status: int = 0
    headers: dict = attrs.field(factory=dict)
    body: bytes = b""
    is_complete: bool = False

    def load_json(self):
        return json.loads(self.body)

    def parse_stream(self, mode="strict"):
        return parse(self.body, mode=mode)


async def call_application(application, method, path, body=None, *, headers=(), disconnect_after=None):
    """Return the reply. The client disconnects once the body contains `disconnect_after`."""
    reply = Reply()
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})

    async def send(message):
        if message["type"] == "http.response.start":
            reply.status, reply.headers = message["status"], dict(message["headers"])
            return
        reply.body += message["body"]
        reply.is_complete = not message.get("more_body")
        if disconnect_after and disconnect_after in reply.body:
            messages.put_nowait({"type": "http.disconnect"})

    path, _, query = path.partition("?")
    scope = {"type": "http", "method": method, "path": path, "query_string": query.encode()}
    await application(scope | {"headers": list(headers)}, messages.get, send)
    return reply


def post_request(application, *, path="/v1/responses", headers=(), disconnect_after=None, **fields):
    body = {"model": "m", "input": "Hello", "stream": path == "/v1/responses"} | fields
    return asyncio.run(
        call_application(application, "POST", path, body, headers=headers, disconnect_after=disconnect_after)
    )
