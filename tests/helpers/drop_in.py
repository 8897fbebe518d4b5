"""The official SDK on the drop-in clients, with one blocking interface for both."""

import asyncio

import openai
import pytest

from streamproto.contrib.openai import AsyncRepairingClient, RepairingClient

from .loopback import API_KEY

REQUEST = {"model": "m", "input": "Hello"}


def make_client(url, **options):
    http_client = RepairingClient(**{"trust_env": False} | options)
    return openai.OpenAI(base_url=url, api_key=API_KEY, max_retries=0, http_client=http_client)


def make_async_client(url, **options):
    http_client = AsyncRepairingClient(**{"trust_env": False} | options)
    return openai.AsyncOpenAI(base_url=url, api_key=API_KEY, max_retries=0, http_client=http_client)


def create_stream(client, **parameters):
    return client.responses.create(**REQUEST, stream=True, **parameters)


def read_sync(url, open_stream=create_stream, **options):
    """Return the events of `open_stream(client)`, and the SDK's exception or None."""
    events = []
    with make_client(url, **options) as client:
        try:
            events.extend(open_stream(client))
        except openai.APIError as error:
            return events, error
    return events, None


def read_async(url, open_stream=create_stream, **options):
    async def read_stream():
        events = []
        async with make_async_client(url, **options) as client:
            try:
                async for event in await open_stream(client):
                    events.append(event)
            except openai.APIError as error:
                return events, error
        return events, None

    return asyncio.run(read_stream())


for_each_reader = pytest.mark.parametrize("read_events", [read_sync, read_async])


def join_text(events):
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")
