"""Serves the whole Responses API with a scripted model. Run: uvicorn echo_server:app"""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from streamproto import Event
from streamproto.contrib.asgi import ResponsesApp
from streamproto.server import Job


async def generate_response(job: Job) -> AsyncGenerator[list[Event]]:
    """Call the first function tool, or else repeat the new input."""
    writer = job.writer
    tools: list[dict[str, Any]] = job.settings.get("tools") or []
    function_names = [tool["name"] for tool in tools if tool["type"] == "function"]
    if function_names and all("output" not in item for item in job.input):
        yield writer.call(function_names[0], "{}") + writer.complete()
        return
    yield writer.text("You said:")
    for item in job.input:
        await asyncio.sleep(0.05)
        if job.is_steered:
            yield writer.end_item() + writer.incomplete("steered")
            return
        yield writer.text(f" {item.get('content') or item.get('output')}")
    yield writer.complete()


async def compact_history(job: Job) -> list[dict[str, Any]]:
    """Return a placeholder. A real server returns a summary, which its model reads in later requests."""
    return [{"type": "compaction", "encrypted_content": f"{len(job.history)} items"}]


app = ResponsesApp(generate_response, compact=compact_history)
