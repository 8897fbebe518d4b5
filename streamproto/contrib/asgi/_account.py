"""The stored and running responses of one owner. Every key has the owner's hash, which isolates owners.

OWNER:response:ID   the response object
OWNER:turn:ID       its input and output items, and the id of its parent (`server/_turns.py`)
OWNER:events:ID     the SSE body of a background response
OWNER:item:ID       the array that replaces a reference to an output item, or null if the id is ambiguous
"""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ..._json.codec import load_json
from ..._util.budget import MemoryBudgetExceeded
from ...server import RequestRefused
from ...server._deferred import StoredResponse, get_missing_parent_id, list_referenced_ids
from ...server._errors import build_limit_rejection, format_value
from ...server._history import HistoryNode
from ...server._references import iter_replacements, resolve_references
from ...server._requests import LoadedRequest, normalize_input
from ...server._turns import Turn, append_turn, decode_turn, encode_turn
from ._config import logger
from ._generation import Generation
from ._worker import Worker

_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")
_AMBIGUOUS_ITEM = b"null"


class Account:
    """Accesses the storage for `owner`. If that fails, a method raises `RequestRefused` with status 503."""

    def __init__(self, worker: Worker, owner: str) -> None:
        self.worker = worker
        self._config = worker.config
        self._storage = worker.config.storage
        self._owner_hash = _hash_text(owner)

    def build_key(self, object_id: str, kind: str = "response") -> str:
        # A client chooses the ids that it asks for, and a storage may use a key as a path.
        suffix = object_id if _PLAIN_ID.fullmatch(object_id) else f"sha256.{_hash_text(object_id)}"
        return f"{self._owner_hash}:{kind}:{suffix}"

    def add_generation(self, generation: Generation) -> None:
        self.worker.add_generation(self.build_key(generation.job.writer.id), generation)

    def get_generation(self, response_id: str) -> Generation | None:
        return self.worker.generations.get(self.build_key(response_id))

    @asynccontextmanager
    async def _guard_storage(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._config.storage_timeout_seconds):
                yield
        except RequestRefused:
            raise
        except MemoryBudgetExceeded as error:
            raise build_limit_rejection(error) from None
        except Exception:
            logger.exception("The storage failed, or exceeded storage_timeout_seconds.")
            message = "The storage of responses is unavailable."
            raise RequestRefused("server_error", message, status=503) from None

    # Reading

    async def wait_for_save(self, response_id: str) -> None:
        """Wait until the response is in the storage, if it has ended on this worker."""
        generation = self.get_generation(response_id)
        if generation is not None and generation.has_ended:
            generation.flush_events()  # starts the save of a background response
        save = self.worker.saves.get(self.build_key(response_id))
        if save is not None:
            await asyncio.wait([save])

    async def load_value(self, response_id: str, kind: str) -> bytes | None:
        await self.wait_for_save(response_id)
        async with self._guard_storage():
            return await self._storage.get(self.build_key(response_id, kind))

    async def load_request(self, loaded: LoadedRequest) -> LoadedRequest:
        """Return `loaded` with the history of its parent, and with its item references replaced."""
        request = loaded.request
        parent_history = loaded.parent_history
        if (parent_id := get_missing_parent_id(loaded)) is not None:
            await self.wait_for_save(parent_id)
            async with self._guard_storage():
                parent_history = await self._load_history(parent_id)
        if item_ids := list_referenced_ids(request):
            async with self._guard_storage():
                replacements = await self._load_replacements(item_ids)
                items = normalize_input(request.get("input"))
                items = resolve_references(items, replacements.get, self._config.limits.max_held_bytes)
            request = {**request, "input": items}
        return LoadedRequest(request, parent_history)

    async def _load_history(self, response_id: str) -> HistoryNode | None:
        turns: dict[str, Turn] = {}
        byte_count = 0
        turn_id: str | None = response_id
        while turn_id is not None:
            # A cycle is possible if `writer_options` reuses ids.
            data = None if turn_id in turns else await self._storage.get(self.build_key(turn_id, "turn"))
            if data is None or (turn := decode_turn(data)).output is None:
                if not turns:
                    return None
                message = (
                    f"The response with previous_response_id={format_value(response_id)} continues "
                    f"{format_value(turn_id)}, which has been deleted or has expired."
                )
                raise RequestRefused("previous_response_not_found", message, "previous_response_id")
            byte_count += len(data)
            self._check_loaded_bytes(byte_count)
            turns[turn_id] = turn
            turn_id = turn.previous_response_id

        history = None
        for turn in reversed(turns.values()):
            history = append_turn(history, turn)
        return history

    async def _load_replacements(self, item_ids: list[str]) -> dict[str, bytes]:
        """Return the replacements of `item_ids`, up to the first that has none and so fails the request."""
        replacements: dict[str, bytes] = {}
        byte_count = 0
        for item_id in item_ids:
            data = await self._storage.get(self.build_key(item_id, "item"))
            if data is None or data == _AMBIGUOUS_ITEM:
                break
            byte_count += len(data)
            self._check_loaded_bytes(byte_count)
            replacements[item_id] = data
        return replacements

    def _check_loaded_bytes(self, byte_count: int) -> None:
        max_held_bytes = self._config.limits.max_held_bytes
        if byte_count > max_held_bytes:
            raise MemoryBudgetExceeded(f"the stored items exceed max_held_bytes={max_held_bytes}")

    # Writing

    def start_save(self, response: StoredResponse, event_data: bytes | None = None) -> asyncio.Task[None]:
        """Store a response that has ended. A failure is only logged, so the client still gets the output."""
        response_id = response.result.response_id or ""
        generation = self.get_generation(response_id)
        is_discarded = generation is not None and generation.is_discarded

        async def save_unless_discarded() -> None:
            if not is_discarded:
                with suppress(RequestRefused):
                    await self.save_response(response, event_data)

        return self.worker.start_save(self.build_key(response_id), save_unless_discarded())

    async def save_response(self, response: StoredResponse, event_data: bytes | None = None) -> None:
        response_object = response.result.response
        assert response_object is not None
        response_id = response_object.id or ""
        async with self._guard_storage():
            for item_id, data in iter_replacements(response.result):
                key = self.build_key(item_id, "item")
                is_unique = await self._storage.get(key) in (None, data)
                await self._storage.put(key, data if is_unique else _AMBIGUOUS_ITEM)
            await self._storage.put(self.build_key(response_id, "turn"), encode_turn(response))
            if event_data is not None:
                await self._storage.put(self.build_key(response_id, "events"), event_data)
            # This is last, so that a client that polls its status finds all the other values.
            await self._storage.put(self.build_key(response_id), bytes(response_object.raw_json()))

    async def delete_response(self, response_id: str, response_data: bytes) -> None:
        async with self._guard_storage():
            for item in load_json(response_data)["output"]:
                key = self.build_key(item.get("id") or "", "item")
                if await self._storage.get(key) != _AMBIGUOUS_ITEM:
                    await self._storage.delete(key)
            # The response object is last, so that the client can repeat a delete that fails.
            for kind in ("events", "turn", "response"):
                await self._storage.delete(self.build_key(response_id, kind))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
