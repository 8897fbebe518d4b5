"""Keeps many streams open through the proxy, and verifies its events, sockets and memory."""

import asyncio
import collections
import random
import time

import aiohttp

from .client import create_session, request_stream, verify_body
from .processes import Server, start_proxy
from .upstream import FLOOD_INPUT

_TIMEOUT_SECONDS = 10  # the proxy's --timeout, after which it must drop a stalled client
_INTERVAL_SECONDS = 0.25
_DELTA_COUNTS = range(20, 61)
_PAUSE_SECONDS = 5
_RAMP_UP_SECONDS = 5
_IDLE_CONNECTION_SECONDS = 6  # until the proxy has closed its idle connections
_MAX_MEMORY_GROWTH = 1.1
_WEIGHT_BY_BEHAVIOR = {"read": 79, "pause": 10, "disconnect": 10, "stall": 1}


class _LoadTest:
    def __init__(self, proxy: Server, session: aiohttp.ClientSession, duration_seconds: float) -> None:
        self._proxy = proxy
        self._session = session
        self._end_time = time.monotonic() + _RAMP_UP_SECONDS + duration_seconds
        self.count_by_behavior: collections.Counter[str] = collections.Counter()
        self.verified_delta_count = 0
        self.resident_byte_samples: list[int] = []
        self.stalled_responses: list[aiohttp.ClientResponse] = []

    async def run_client(self, rng: random.Random) -> None:
        """Request one stream after another."""
        await asyncio.sleep(rng.uniform(0, _RAMP_UP_SECONDS))
        while time.monotonic() < self._end_time:
            (behavior,) = rng.choices(list(_WEIGHT_BY_BEHAVIOR), list(_WEIGHT_BY_BEHAVIOR.values()))
            self.count_by_behavior[behavior] += 1
            if behavior == "stall":  # it never reads or closes, so only the proxy can free the sockets
                response = await request_stream(self._session, self._proxy, FLOOD_INPUT).__aenter__()
                self.stalled_responses.append(response)
                await asyncio.sleep(_TIMEOUT_SECONDS)
            else:
                await self._read_stream(behavior, rng)

    async def _read_stream(self, behavior: str, rng: random.Random) -> None:
        delta_count = rng.choice(_DELTA_COUNTS)
        async with request_stream(
            self._session, self._proxy, f"{delta_count} {_INTERVAL_SECONDS}"
        ) as response:
            if behavior == "disconnect":
                await asyncio.sleep(rng.uniform(0, delta_count * _INTERVAL_SECONDS))
                response.close()
                return
            if behavior == "pause" and response.connection and (transport := response.connection.transport):
                transport.pause_reading()
                await asyncio.sleep(_PAUSE_SECONDS)
                transport.resume_reading()
            verify_body(await response.read(), delta_count)
        self.verified_delta_count += delta_count

    async def sample_memory(self) -> None:
        await asyncio.sleep(_RAMP_UP_SECONDS)
        while time.monotonic() < self._end_time:
            self.resident_byte_samples.append(self._proxy.read_resident_bytes())
            await asyncio.sleep(0.5)


async def _run_test(proxy: Server, api: str, stream_count: int, duration_seconds: float) -> bool:
    async with create_session() as session:
        async with request_stream(session, proxy, "1 0") as response:
            verify_body(await response.read(), 1)
        await asyncio.sleep(_IDLE_CONNECTION_SECONDS)
        initial_file_count = proxy.count_open_files()

        test = _LoadTest(proxy, session, duration_seconds)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(test.sample_memory())
            for seed in range(stream_count):
                tasks.create_task(test.run_client(random.Random(seed)))
        deadline = time.monotonic() + _TIMEOUT_SECONDS + _IDLE_CONNECTION_SECONDS
        while (leaked_count := proxy.count_open_files() - initial_file_count) and time.monotonic() < deadline:
            await asyncio.sleep(0.5)

    samples = test.resident_byte_samples
    peaks = [max(samples[len(samples) * index // 4 : len(samples) * (index + 1) // 4]) for index in range(4)]
    counts = " / ".join([f"{test.count_by_behavior[behavior]:,}" for behavior in _WEIGHT_BY_BEHAVIOR])
    memory = " / ".join([f"{peak / 2**20:.0f}" for peak in peaks])
    print(f"| {api} | {counts} | {test.verified_delta_count:,} | {leaked_count} | {memory} |", flush=True)
    return leaked_count == 0 and max(peaks[2:]) <= _MAX_MEMORY_GROWTH * peaks[1]


def run_load_tests(upstream: Server, apis: list[str], stream_count: int, duration_seconds: float) -> bool:
    """Print a table row for each API. Return False if a socket stays open or the memory grows.

    Raises:
        ExceptionGroup: A stream has lost an event, or a request has failed.
    """
    print(
        f"| Upstream API | Streams that {' / '.join(_WEIGHT_BY_BEHAVIOR)} | Deltas verified "
        "| Sockets left open | Peak MiB in each quarter |\n|---|--:|--:|--:|--:|"
    )
    has_passed = True
    for api in apis:
        with start_proxy(upstream, api, "--timeout", str(_TIMEOUT_SECONDS)) as proxy:
            has_passed &= asyncio.run(_run_test(proxy, api, stream_count, duration_seconds))
    return has_passed
