"""Requests streams, and verifies them without streamproto."""

import contextlib

import aiohttp
import msgspec

from .processes import CLIENT_KEY, Server
from .upstream import MODEL, build_deltas


class _Event(msgspec.Struct):
    type: str
    delta: str = ""


def create_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers={"authorization": f"Bearer {CLIENT_KEY}"},
        raise_for_status=True,
    )


def request_stream(
    session: aiohttp.ClientSession, server: Server, text: str
) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
    fields = {"model": MODEL, "input": text, "stream": True, "store": False}
    return session.post(f"{server.url}/responses", json=fields)


def verify_body(body: bytes, delta_count: int) -> None:
    """Raise `AssertionError` unless `body` has every delta, in order, and ends as completed."""
    lines = [line for line in body.splitlines() if line.startswith(b"data: {")]
    events = [msgspec.json.decode(line.removeprefix(b"data: "), type=_Event) for line in lines]
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    if deltas != build_deltas(delta_count) or events[-1].type != "response.completed":
        raise AssertionError(
            f"expected {delta_count} deltas, got {len(deltas)}; the body ends with {body[-300:]!r}"
        )
