"""Measures the CPU time of a client process with many concurrent streams over loopback."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import aiohttp
import openai

import streamproto

from ..contenders import get_sdk_content
from ..inputs.streams import Content, Stream, SuiteInput
from ..loopback_server import (
    PACED_MODEL,
    UNPACED_MODEL,
    create_session,
    generate_served_streams,
    start_server,
)
from ..results import Row

_CONCURRENT_REQUESTS = 200
_MAX_ROUNDS = 2  # a round lasts as long as a paced response

type _SendRequest = Callable[[str, str], Awaitable[Content | bytes]]
"""Sends a request with the given `model` and `input`, and returns the response's content or body."""


class _RoundResult(NamedTuple):
    wall_seconds: float
    cpu_seconds_per_event: float


async def _request_bytes(session: aiohttp.ClientSession, url: str, model: str, input_text: str) -> bytes:
    async with session.post(f"{url}/responses", json={"model": model, "input": input_text}) as response:
        return b"".join([chunk async for chunk in response.content.iter_any()])


async def _request_with_streamproto(
    session: aiohttp.ClientSession, url: str, model: str, input_text: str
) -> Content:
    stream = streamproto.ResponseStream()
    async with session.post(f"{url}/responses", json={"model": model, "input": input_text}) as response:
        async for _ in stream.aread(response.content.iter_any()):
            pass
    return Content.from_result(stream.result)


async def _request_with_sdk(client: openai.AsyncOpenAI, model: str, input_text: str) -> Content:
    async with client.responses.stream(model=model, input=input_text) as stream:
        async for _ in stream:
            pass
        return get_sdk_content(await stream.get_final_response())


async def _run_round(
    send_request: _SendRequest, streams: list[Stream], model: str, request_count: int
) -> _RoundResult:
    """Send `request_count` concurrent requests, and verify their responses."""
    stream_indexes = [number % len(streams) for number in range(request_count)]
    start_wall_time = time.monotonic()
    start_cpu_time = time.process_time()
    outputs = await asyncio.gather(*(send_request(model, str(index)) for index in stream_indexes))
    wall_seconds = time.monotonic() - start_wall_time
    cpu_seconds = time.process_time() - start_cpu_time

    for index, output in zip(stream_indexes, outputs, strict=True):
        content = Content.from_result(streamproto.parse(output)) if isinstance(output, bytes) else output
        if content != streams[index].content:
            raise AssertionError(f"the content received for stream {index} is incorrect")
    event_count = sum(len(streams[index]) for index in stream_indexes)
    return _RoundResult(wall_seconds, cpu_seconds / event_count)


async def _time_contenders(contenders: Sequence[_SendRequest], suite_input: SuiteInput) -> list[float]:
    """Return the CPU seconds per event of each contender."""
    streams = generate_served_streams(suite_input.seed)
    for contender in contenders:
        await _run_round(contender, streams, UNPACED_MODEL, len(streams))  # warm-up

    rounds_by_contender: list[list[_RoundResult]] = [[] for _ in contenders]
    for _ in range(min(suite_input.round_count, _MAX_ROUNDS)):
        for contender, rounds in zip(contenders, rounds_by_contender, strict=True):
            rounds.append(await _run_round(contender, streams, PACED_MODEL, _CONCURRENT_REQUESTS))

    # Wall time identifies the least disturbed round. CPU time does not, because a process that falls
    # behind receives several events per read.
    best_rounds = [min(rounds, key=lambda result: result.wall_seconds) for rounds in rounds_by_contender]
    return [result.cpu_seconds_per_event for result in best_rounds]


async def _time_clients(url: str, suite_input: SuiteInput) -> list[float]:
    async with contextlib.AsyncExitStack() as stack:
        session = await stack.enter_async_context(create_session())
        senders: list[_SendRequest] = [
            partial(_request_with_streamproto, session, url),
            partial(_request_bytes, session, url),
        ]
        for http_client_type in openai.DefaultAsyncHttpxClient, openai.DefaultAioHttpClient:
            http_client = http_client_type(trust_env=False)  # a proxy variable must not redirect requests
            client = openai.AsyncOpenAI(
                api_key="unused", base_url=url, http_client=http_client, max_retries=0
            )
            await stack.enter_async_context(client)
            senders.append(partial(_request_with_sdk, client))
        return await _time_contenders(senders, suite_input)


def measure_client(suite_input: SuiteInput) -> Iterator[Row]:
    with start_server(suite_input.seed) as url:
        seconds, bytes_seconds, sdk_seconds, sdk_aiohttp_seconds = asyncio.run(
            _time_clients(url, suite_input)
        )
    work = f"Client of {_CONCURRENT_REQUESTS} streams over sockets, with aiohttp"
    yield Row(work, "", "async SDK", seconds, sdk_seconds)
    yield Row(work, "", "async SDK on aiohttp", seconds, sdk_aiohttp_seconds)
    yield Row(work, "", "aiohttp, bytes only", seconds, bytes_seconds, is_minor=True)
