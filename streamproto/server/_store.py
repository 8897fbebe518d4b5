"""`ResponseStore`, which retains stored responses across requests and connections. It has no lanes."""

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress

from .._codec.messages import Message, encode_message
from .._result.result import Result
from .._util.arguments import check_instance
from .._util.budget import MemoryBudget, MemoryBudgetExceeded, MemoryReservation
from .._writer.writer import ResponseWriter
from ..frames import CreateFrame
from ..limits import DEFAULT_LIMITS, Limits
from ._history import HistoryNode, HistoryRefCounter, append_result
from ._job import Job
from ._references import ItemCache
from ._requests import LoadedRequest, build_history, extract_settings, is_storage_enabled, parse_request


class ResponseStore:
    """Retains the histories and output items of stored responses in memory, for requests that refer to them.

    Any client that has the id of a response or item can use it, so give each account its own store. A store
    is not thread-safe.

    Args:
        limits: The limits on a request body and on memory. At `max_held_bytes`, the least recently used
            histories and items are evicted.

    Attributes:
        item_cache: The stored output items. It is for use by `ServerConnection`.

    Raises:
        UsageError: `limits` is not a `Limits`.
    """

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        check_instance("limits", limits, Limits)
        self._limits = limits
        self._histories: OrderedDict[str, HistoryNode] = OrderedDict()  # by response id, in LRU order
        reservation = MemoryReservation(MemoryBudget(limits.max_held_bytes, self._evict_one))
        self._ref_counter = HistoryRefCounter(reservation, limits.max_held_bytes)
        self.item_cache = ItemCache(reservation, limits.max_held_bytes)

    def begin(self, body: Message, **options: object) -> Job:
        """Validate an HTTP request, and create its job.

        The response is stored when its writer ends, unless `store` is false. Of a failed response, only the
        output items are stored.

        Args:
            body: The request body, as JSON text, bytes or a dict.
            options: Keyword arguments for the `ResponseWriter`. They override the request's settings.

        Returns:
            The job, whose writer has not been started.

        Raises:
            RequestRefused: The request is invalid, exceeds a limit, or refers to an unknown response or item.
            UsageError: `body` has an unsupported type, or an option is invalid.
        """
        request = parse_request(encode_message(body), self._limits)
        parent_history = self.find(str(request.get("previous_response_id")))
        return self._begin_loaded(LoadedRequest(request, parent_history), options)

    def _begin_loaded(self, loaded: LoadedRequest, options: Mapping[str, object]) -> Job:
        request = loaded.request
        history = build_history(request, loaded.parent_history, self.item_cache, steer_items=[])
        writer = ResponseWriter.for_request(request, **options)
        if is_storage_enabled({**request, **options}):
            writer.when_ended(lambda: self._end_response(writer.result, history))
        return Job(writer, extract_settings(request), history)

    def _end_response(self, result: Result, input_history: HistoryNode) -> None:
        self._add_response(result, input_history, append_result(input_history, result, [], is_stored=True))

    # A connection calls the next two methods, and `DeferredStore` overrides them.

    def _load_request(self, frame: CreateFrame, parent_history: HistoryNode | None) -> LoadedRequest | None:
        """Return the request of `frame` and its parent's history, or None if they are not available yet."""
        return LoadedRequest(frame.params, parent_history)

    def _add_response(
        self, result: Result, input_history: HistoryNode, output_history: HistoryNode | None
    ) -> None:
        """Store a response that has ended. `output_history` is None if it failed."""
        self.item_cache.add_output(result)
        if output_history is not None:
            self.keep(result.response_id or "", output_history)

    def find(self, response_id: str) -> HistoryNode | None:
        """Look up the history of a stored response, and mark it as recently used. For `ServerConnection`.

        Args:
            response_id: The id of the response.

        Returns:
            The last node of its history, or None if it was never stored or has been evicted.
        """
        history = self._histories.get(response_id)
        if history is not None:
            self._histories.move_to_end(response_id)
        return history

    def keep(self, response_id: str, link: HistoryNode) -> None:
        """Store the history of a response, unless it exceeds `max_held_bytes`. For `ServerConnection`.

        Args:
            response_id: The id of the response. An earlier history with this id is removed.
            link: The last node of the history.
        """
        replaced_history = self._histories.pop(response_id, None)
        if replaced_history is not None:
            self._ref_counter.release_history(replaced_history)
        with suppress(MemoryBudgetExceeded):
            self._ref_counter.retain_history(link)
            self._histories[response_id] = link

    def _evict_one(self) -> bool:
        """Evict one item or history, and return whether there was one."""
        if self.item_cache.exceeds_share or not self._histories:
            return self.item_cache.evict_oldest()
        _, oldest_history = self._histories.popitem(last=False)
        self._ref_counter.release_history(oldest_history)
        return True
