"""Keeps responses in Valkey or Redis, so that any worker can continue a dialogue.

Run: VALKEY_URL=valkey://127.0.0.1:6379 uvicorn valkey_server:app --workers 4
"""

import os

from echo_server import generate_response
from valkey.asyncio import Valkey

from streamproto.contrib.asgi import ResponsesApp

KEY_PREFIX = "responses:"
TTL_SECONDS = 30 * 24 * 3600


class ValkeyStorage:
    """A `Storage` whose values expire `TTL_SECONDS` after their last use."""

    def __init__(self, client: Valkey) -> None:
        self._client = client

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._client.getex(KEY_PREFIX + key, ex=TTL_SECONDS)
        return value

    async def put(self, key: str, value: bytes) -> None:
        await self._client.set(KEY_PREFIX + key, value, ex=TTL_SECONDS)

    async def delete(self, key: str) -> None:
        await self._client.delete(KEY_PREFIX + key)


app = ResponsesApp(generate_response, storage=ValkeyStorage(Valkey.from_url(os.environ["VALKEY_URL"])))
