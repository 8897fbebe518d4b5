"""The server process of the socket suite: a model endpoint on a free loopback port.

The process prints its URL, and serves until its standard input is closed.
"""

import asyncio
import contextlib
import random
import subprocess
import sys
from collections.abc import Iterator

import aiohttp
from aiohttp import web

from .environment import build_child_environment
from .inputs.generated import generate_text_streams
from .inputs.streams import Stream

PACED_MODEL = "paced"
UNPACED_MODEL = "unpaced"

_MEAN_EVENT_INTERVAL_SECONDS = 0.02  # a model that generates 50 tokens per second


def generate_served_streams(seed: int) -> list[Stream]:
    """Return the streams of the model endpoint. A request's `input` is an index into this list."""
    return generate_text_streams(seed, stream_count=10, delta_count=150)


@contextlib.contextmanager
def start_server(seed: int) -> Iterator[str]:
    """Start a server process, and yield its URL."""
    command = [sys.executable, "-m", __name__, str(seed)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=build_child_environment(), text=True
    ) as process:
        assert process.stdout is not None
        url = process.stdout.readline().strip()
        if not url:
            raise RuntimeError(f"the loopback server exited with status {process.wait()} during startup")
        yield url


def create_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)


def _create_application(seed: int) -> web.Application:
    streams = generate_served_streams(seed)
    rng = random.Random(seed)

    async def handle_model_request(request: web.Request) -> web.StreamResponse:
        request_body = await request.json()
        mean_interval = _MEAN_EVENT_INTERVAL_SECONDS if request_body["model"] == PACED_MODEL else 0
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for chunk in streams[int(request_body["input"])].chunks:
            await asyncio.sleep(rng.uniform(0.5, 1.5) * mean_interval)
            await response.write(chunk)
        return response

    application = web.Application()
    application.router.add_post("/responses", handle_model_request)
    return application


async def _run_server(seed: int) -> None:
    runner = web.AppRunner(_create_application(seed), access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    port = runner.addresses[0][1]
    print(f"http://127.0.0.1:{port}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(_run_server(seed=int(sys.argv[1])))
