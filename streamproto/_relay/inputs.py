"""Completes the input of a Responses request, for upstreams that store nothing or require `type`."""

import hashlib
from contextlib import suppress

from .._client.http.stream import parse
from .._json.codec import Json
from .._util.budget import MemoryBudget, MemoryBudgetExceeded, MemoryReservation
from ..errors import LimitExceeded
from ..server._errors import build_limit_rejection
from ..server._references import ItemCache
from ..server._requests import normalize_input
from .filters import BodyFilter

_MAX_CACHE_BYTES = 64 * 1024 * 1024
_TERMINAL_EVENT_LINES = (b"event: response.completed\n", b"event: response.incomplete\n")


class InputCompleter:
    """Caches the output items that were relayed to each owner, under one memory limit for all owners."""

    def __init__(self, max_cache_bytes: int = _MAX_CACHE_BYTES) -> None:
        budget = MemoryBudget(max_cache_bytes, lambda: self._cache.evict_oldest())
        self._cache: ItemCache = ItemCache(MemoryReservation(budget), max_cache_bytes)

    def complete_request(self, fields: Json, owner: str) -> Json:
        """Return `fields` with typed messages and resolved references, or `fields` itself if unchanged.

        Raises:
            RequestRefused: The referenced items exceed the memory limit.
        """
        items = fields.get("input")
        if not isinstance(items, list) or not all([isinstance(item, dict) for item in items]):
            return fields
        try:
            completed_items = self._cache.resolve_references(normalize_input(items), _hash_owner(owner))
        except MemoryBudgetExceeded as error:
            raise build_limit_rejection(error) from None
        return fields if completed_items == items else fields | {"input": completed_items}

    def cache_output(self, body: bytes, owner: str) -> None:
        """Cache the output items in `body`, which is a response object or the block of a terminal event."""
        with suppress(LimitExceeded):
            self._cache.add_output(parse(body, mode="tolerant"), _hash_owner(owner))


def _hash_owner(owner: str) -> str:
    return hashlib.sha256(owner.encode(errors="surrogatepass")).hexdigest()


class CachingFilter:
    """Wraps a repair filter, and caches the output of its terminal event before the client receives it."""

    def __init__(self, repair_filter: BodyFilter, completer: InputCompleter, owner: str) -> None:
        self._repair_filter = repair_filter
        self._completer = completer
        self._owner = owner

    def feed(self, chunk: bytes) -> bytes:
        return self._cache_terminal_event(self._repair_filter.feed(chunk))

    def close(self, error: Exception | None = None) -> bytes | None:
        data = self._repair_filter.close(error)
        return data and self._cache_terminal_event(data)

    def _cache_terminal_event(self, data: bytes) -> bytes:
        for line in _TERMINAL_EVENT_LINES:
            if line in data:
                self._completer.cache_output(data[data.rindex(line) :], self._owner)
        return data
