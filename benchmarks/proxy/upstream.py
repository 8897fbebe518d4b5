"""A model server with both APIs. It prints its base URL, and serves until it is terminated.

A request's text is `COUNT INTERVAL`: the number of deltas, and the mean seconds between them. Each delta
is its own index, so a client can detect a lost one. The text `flood` selects an endless, unpaced stream.
"""

import asyncio
import functools
import itertools
import json
import random
from collections.abc import Iterable, Iterator

from aiohttp import web

from streamproto import ResponseWriter, encode_sse

FLOOD_INPUT = "flood"
MODEL = "model"

_FLOOD_DELTA = "x" * 4096


def build_deltas(delta_count: int) -> list[str]:
    return [f"{index} " for index in range(delta_count)]


def _generate_responses_blocks(deltas: Iterable[str]) -> Iterator[bytes]:
    writer = ResponseWriter(model=MODEL)
    yield from map(encode_sse, writer.start())
    for delta in deltas:
        yield from map(encode_sse, writer.text(delta))
    yield from map(encode_sse, writer.complete(usage={"input_tokens": 1, "output_tokens": 1}))


def _generate_chat_blocks(deltas: Iterable[str]) -> Iterator[bytes]:
    def encode_chunk(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        chunk = {
            "id": "c",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": MODEL,
            "choices": [choice],
        }
        return f"data: {json.dumps(chunk)}\n\n".encode()

    yield encode_chunk({"role": "assistant"})
    for delta in deltas:
        yield encode_chunk({"content": delta})
    yield encode_chunk({}, "stop")
    yield b"data: [DONE]\n\n"


def _generate_blocks(api: str, deltas: Iterable[str]) -> Iterator[bytes]:
    return _generate_chat_blocks(deltas) if api == "chat" else _generate_responses_blocks(deltas)


@functools.cache
def build_blocks(api: str, delta_count: int) -> list[bytes]:
    return list(_generate_blocks(api, build_deltas(delta_count)))


async def _handle_request(request: web.Request) -> web.StreamResponse:
    fields = await request.json()
    api = "chat" if "messages" in fields else "responses"
    text = fields["messages"][-1]["content"] if api == "chat" else fields["input"]
    blocks: Iterable[bytes]
    if text == FLOOD_INPUT:
        blocks, interval = _generate_blocks(api, itertools.repeat(_FLOOD_DELTA)), 0.0
    else:
        blocks, interval = build_blocks(api, int(text.split()[0])), float(text.split()[1])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for block in blocks:
        await asyncio.sleep(random.uniform(0.5, 1.5) * interval)
        await response.write(block)
    return response


async def _run_server() -> None:
    application = web.Application()
    application.router.add_post("/v1/{path:responses|chat/completions}", _handle_request)
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_run_server())
