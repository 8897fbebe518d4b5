"""Compares the CPU time that the proxies' processes use for each upstream event."""

import asyncio
import contextlib
import statistics
from pathlib import Path

from .client import create_session, request_stream, verify_body
from .processes import Server, start_litellm, start_module, start_proxy
from .upstream import build_blocks

# At the first count, each event wakes an idle process. At the second, a process that falls behind reads
# several events at once, which lowers its cost.
_STREAM_COUNTS = (10, 100)
_DELTA_COUNT = 200
_INTERVAL_SECONDS = 0.02


async def _measure_round(server: Server, api: str, stream_count: int, interval_seconds: float) -> float:
    """Return the CPU seconds per upstream event."""

    async def read_body() -> bytes:
        async with request_stream(session, server, f"{_DELTA_COUNT} {interval_seconds}") as response:
            return await response.read()

    async with create_session() as session:
        start_seconds = server.read_cpu_seconds()
        bodies = await asyncio.gather(*[read_body() for _ in range(stream_count)])
        cpu_seconds = server.read_cpu_seconds() - start_seconds
    for body in bodies:
        verify_body(body, _DELTA_COUNT)
    return cpu_seconds / (stream_count * len(build_blocks(api, _DELTA_COUNT)))


def _measure_medians(servers: list[Server], api: str, stream_count: int, round_count: int) -> list[float]:
    rounds = [
        [asyncio.run(_measure_round(server, api, stream_count, _INTERVAL_SECONDS)) for server in servers]
        for _ in range(round_count)
    ]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def _print_comparison(api: str, server_by_name: dict[str, Server], round_count: int) -> None:
    """Print a table row for each server, with its cost relative to the first."""
    servers = list(server_by_name.values())
    for server in servers:
        asyncio.run(_measure_round(server, api, _STREAM_COUNTS[0], 0))  # warm-up
    columns = [_measure_medians(servers, api, stream_count, round_count) for stream_count in _STREAM_COUNTS]
    for index, name in enumerate(server_by_name):
        cells = [f"{column[index] / column[0]:.2f}x ({column[index] * 1e6:,.0f} µs)" for column in columns]
        print(f"| {api} | {name} | {' | '.join(cells)} |", flush=True)


def compare_cpu_time(upstream: Server, litellm_executable: Path | None, round_count: int) -> None:
    headings = " | ".join([f"{stream_count} streams" for stream_count in _STREAM_COUNTS])
    print(f"| Upstream API | Proxy | {headings} |\n|---|---|{'--:|' * len(_STREAM_COUNTS)}")
    with (
        start_module("benchmarks.proxy.copying_proxy", upstream.url) as copying_proxy,
        start_proxy(upstream, "responses") as proxy,
        start_proxy(upstream, "responses", "--api-key-env", "BENCHMARK_KEY") as redacting_proxy,
    ):
        server_by_name = {
            "A proxy that copies bytes": copying_proxy,
            "streamproto": proxy,
            "streamproto, with a secret to redact": redacting_proxy,
        }
        _print_comparison("responses", server_by_name, round_count)
    with contextlib.ExitStack() as stack:
        server_by_name = {
            "streamproto": stack.enter_context(start_proxy(upstream, "chat")),
            "streamproto, with a secret to redact": stack.enter_context(
                start_proxy(upstream, "chat", "--api-key-env", "BENCHMARK_KEY")
            ),
        }
        if litellm_executable is not None:
            server_by_name["LiteLLM"] = stack.enter_context(start_litellm(litellm_executable, upstream))
        _print_comparison("chat", server_by_name, round_count)
