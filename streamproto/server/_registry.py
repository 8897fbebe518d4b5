"""The responses of one connection and their steers, within its memory budget. This module builds no events.

The header of the package describes the states of a record. They are represented as follows:

    running   `record.writer` is set
    cached    the writer is None, and the record is its lane's entry in `_latest_records`
    retired   the record is only in `_records_by_id`

A record that may be evicted is also in the eviction queue of its state.
"""

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from .._json.codec import Json
from .._result.result import Result
from .._util.budget import MemoryBudget, MemoryBudgetExceeded, MemoryReservation
from .._writer.writer import ResponseWriter
from ..errors import UsageError
from ..frames import CreateFrame, InjectFrame, SteerFrame
from ..items._replies import get_reply_id
from . import _requests
from ._history import HistoryNode, HistoryRefCounter, append_input, append_result
from ._job import Job
from ._records import RECORD_BYTES, QueuedSteer, ResponseRecord, estimate_frame_bytes, estimate_response_bytes
from ._references import ItemCache
from ._requests import LoadedRequest
from ._store import ResponseStore

_MAX_RETIRED_RECORDS = 128
# These identify one response, so its automatic successor does not inherit them.
_PER_RESPONSE_OPTIONS = {"id", "created_at", "previous_response_id"}


class ResponseRegistry:
    """Owns the response records of one connection.

    A method that retains data raises `MemoryBudgetExceeded` if the data does not fit after eviction, and
    then retains none of it.

    Args:
        max_held_bytes: The limit of the connection's memory budget.
        store: The store for stored responses. Without one, the registry retains them itself.

    Attributes:
        running_count: The number of running responses.
    """

    def __init__(self, max_held_bytes: int, store: ResponseStore | None) -> None:
        self.running_count = 0
        self._max_held_bytes = max_held_bytes
        self._store = store
        self._reservation = MemoryReservation(MemoryBudget(max_held_bytes, self._evict_one))
        self._ref_counter = HistoryRefCounter(self._reservation, max_held_bytes)
        self._local_item_cache = ItemCache(self._reservation, max_held_bytes)  # empty if there is a store
        self._item_cache = self._local_item_cache if store is None else store.item_cache
        self._records_by_id: dict[str, ResponseRecord] = {}
        self._latest_records: dict[str | None, ResponseRecord] = {}  # by stream_id
        self._cached_eviction_queue: OrderedDict[str, ResponseRecord] = OrderedDict()
        self._retired_eviction_queue: OrderedDict[str, ResponseRecord] = OrderedDict()
        self._accepted_steer_count = 0

    # Lookup

    def get_record(self, response_id: object) -> ResponseRecord | None:
        """Return the record of `response_id`, which may be any value that a client sent."""
        if not isinstance(response_id, str):
            return None
        return self._records_by_id.get(response_id)

    def get_latest_record(self, stream_id: str | None) -> ResponseRecord | None:
        """Return the running or cached response of a lane."""
        return self._latest_records.get(stream_id)

    def find_history(self, response_id: str | None) -> HistoryNode | None:
        """Return the history that ends with the output of `response_id`, or None if it is not retained."""
        record = self.get_record(response_id)
        if record is not None and not record.is_running and record.history is not None:
            return record.history
        if self._store is not None and response_id:
            return self._store.find(response_id)
        return None

    # The history of a new response

    def load_request(self, frame: CreateFrame) -> LoadedRequest | None:
        """Return the request of `frame` and its parent's history, or None while the store is loading them.

        Raises:
            RequestRefused: The store cannot load them.
        """
        parent_history = self.find_history(frame.previous_response_id)
        if self._store is None:
            return LoadedRequest(frame.params, parent_history)
        return self._store._load_request(frame, parent_history)

    def build_history(self, stream_id: str | None, loaded: LoadedRequest) -> HistoryNode:
        """Validate a request on the lane `stream_id`, and return its history for `begin_response`.

        Raises:
            RequestRefused: The request is invalid.
        """
        steer_items = self._collect_steer_items(stream_id, loaded.request.get("previous_response_id"))
        return _requests.build_history(loaded.request, loaded.parent_history, self._item_cache, steer_items)

    def build_unvalidated_history(self, stream_id: str | None, request: Json) -> HistoryNode:
        """Return the history of a request for `begin_response`, whether or not the request is valid."""
        parent_id = request.get("previous_response_id")
        items = self._item_cache.resolve_references(_requests.normalize_input(request.get("input")))
        steer_items = self._collect_steer_items(stream_id, parent_id)
        history, _ = append_input(self.find_history(parent_id), steer_items + items)
        return history

    def _get_steers_to_commit(self, stream_id: str | None, parent_id: object) -> list[QueuedSteer]:
        """Return the steers that a new response takes from its parent. A fork on another lane takes none."""
        parent = self.get_record(parent_id)
        if parent is None or parent.stream_id != stream_id:
            return []
        return list(parent.steers.values())

    def _collect_steer_items(self, stream_id: str | None, parent_id: object) -> list[Json]:
        items: list[Json] = []
        for steer in self._get_steers_to_commit(stream_id, parent_id):
            items += _requests.normalize_input(steer.frame.input)
        return items

    # State transitions of a response

    def begin_response(
        self, stream_id: str | None, settings: Json, history: HistoryNode, options: Mapping[str, object]
    ) -> Job:
        """Add a running response, commit its parent's steers to it, and retire its lane's cached response.

        Args:
            stream_id: A lane that has no running response.
            settings: The request's fields except `input`.
            history: The history that ends with the steers' and the request's input.
            options: Keyword arguments for the `ResponseWriter`.

        Raises:
            MemoryBudgetExceeded: The history and the record do not fit.
            UsageError: An option is invalid, or `options["id"]` is the id of another record.
        """
        if self.get_record(options.get("id")) is not None:
            raise UsageError(f"id={options['id']!r} is the id of an earlier response on this connection")
        parent_id = settings.get("previous_response_id")
        parent = self.get_record(parent_id)
        steers = self._get_steers_to_commit(stream_id, parent_id)
        writer = ResponseWriter.for_request(settings, **{**options, "stream_id": stream_id})
        record_bytes = estimate_response_bytes(settings)
        self._reserve_for_response(history, record_bytes, steers)

        inherited_options = {name: options[name] for name in options.keys() - _PER_RESPONSE_OPTIONS}
        record = ResponseRecord(
            id=writer.id,
            stream_id=stream_id,
            settings=settings,
            writer_options=inherited_options,
            is_stored=_requests.is_storage_enabled(settings | inherited_options),
            reserved_bytes=record_bytes,
            writer=writer,
            history=history,
        )
        if parent is not None and steers:
            parent.steers.clear()
            parent.unannounced_steers.clear()
            self._update_eviction_queues(parent)
        self.retire_latest_response(stream_id)
        self._records_by_id[record.id] = record
        self._latest_records[stream_id] = record
        self.running_count += 1
        writer.when_ended(lambda: self.end_response(record))

        steer_frames = tuple(steer.frame for steer in steers)
        # The job gets a copy of `settings`, so that the application cannot change what a successor inherits.
        return Job(writer, dict(settings), history, steer_frames, record.injected_items, record.steers)

    def _reserve_for_response(
        self, history: HistoryNode, record_bytes: int, committed_steers: list[QueuedSteer]
    ) -> None:
        steer_bytes = sum(steer.reserved_bytes for steer in committed_steers)
        with ExitStack() as rollback:
            # Release the steers first. Otherwise a steer that filled the budget could never be committed.
            self._reservation.release_bytes(steer_bytes)
            rollback.callback(self._reservation.reserve_bytes, steer_bytes)
            self._ref_counter.retain_history(history)
            rollback.callback(self._ref_counter.release_history, history)
            self.reserve_bytes(record_bytes)
            rollback.pop_all()

    def end_response(self, record: ResponseRecord) -> None:
        """Make a running response its lane's cached response. Do nothing if it is not running."""
        writer = record.writer
        input_history = record.history
        if writer is None or input_history is None:
            return
        result = writer.result
        record.outcome = result.outcome
        record.next_sequence_number = writer.next_sequence_number
        record.required_input = _build_required_input(result, record.injected_items)
        record.history = None
        history = append_result(input_history, result, record.injected_items, is_stored=record.is_stored)
        if record.is_stored and self._store is not None:
            self._store._add_response(result, input_history, history)
        elif record.is_stored:
            self._local_item_cache.add_output(result)
        if history is not None:
            self._retain_output_history(record, history)
        # This follows the retention of the output history, so that their shared nodes stay reserved.
        self._ref_counter.release_history(input_history)
        record.writer = None
        record.injected_items = []  # not cleared, because the job shares the list
        self.running_count -= 1
        self._update_eviction_queues(record)

    def _retain_output_history(self, record: ResponseRecord, history: HistoryNode) -> None:
        # The response has ended regardless. A continuation of it gets the error if the history does not fit.
        with suppress(MemoryBudgetExceeded):
            self._ref_counter.retain_history(history)
            record.history = history

    def retire_latest_response(self, stream_id: str | None) -> None:
        """Retire the cached response of a lane, if it has one."""
        record = self._latest_records.pop(stream_id, None)
        if record is None:
            return
        # Without a store, this record has the only reference to the history of a stored response.
        must_retain_history = record.is_stored and self._store is None
        if record.history is not None and not must_retain_history:
            self._ref_counter.release_history(record.history)
            record.history = None
        self._update_eviction_queues(record)

    def allocate_sequence_number(self, record: ResponseRecord) -> int:
        """Return the `sequence_number` for a reply about a response that has ended."""
        sequence_number = record.next_sequence_number
        record.next_sequence_number += 1
        return sequence_number

    # Steers and injected items

    def add_steer(self, record: ResponseRecord, frame: SteerFrame) -> QueuedSteer:
        """Queue a steer on its target `record`.

        Raises:
            MemoryBudgetExceeded: The frame does not fit.
            UsageError: This frame object is already queued.
        """
        if id(frame) in record.steers:
            raise UsageError(f"frame was already accepted as the steer {record.steers[id(frame)].id!r}")
        frame_bytes = estimate_frame_bytes(frame)
        # The reservation must not evict the target.
        self._cached_eviction_queue.pop(record.id, None)
        try:
            self.reserve_bytes(frame_bytes)
            self._accepted_steer_count += 1
            steer_id = f"steer_{record.id.removeprefix('resp_')}_{self._accepted_steer_count}"
            steer = QueuedSteer(frame, steer_id, frame_bytes)
            record.steers[id(frame)] = steer
            record.unannounced_steers[id(frame)] = steer
        finally:
            self._update_eviction_queues(record)
        return steer

    def mark_steer_pending(self, record: ResponseRecord, steer: QueuedSteer) -> None:
        del record.unannounced_steers[id(steer.frame)]

    def remove_steer(self, record: ResponseRecord, steer: QueuedSteer) -> None:
        """Remove a steer that has failed from its target `record`."""
        del record.steers[id(steer.frame)]
        record.unannounced_steers.pop(id(steer.frame), None)
        self._reservation.release_bytes(steer.reserved_bytes)
        self._update_eviction_queues(record)

    def inject_items(self, record: ResponseRecord, frame: InjectFrame) -> None:
        """Add the items of `frame` to the running response `record`."""
        frame_bytes = estimate_frame_bytes(frame)
        self.reserve_bytes(frame_bytes)
        record.reserved_bytes += frame_bytes
        record.injected_items.extend(frame.to_dict()["input"])

    # Memory

    def reserve_bytes(self, byte_count: int) -> None:
        """Reserve `byte_count` bytes of the connection's budget, evicting records and items if necessary."""
        # The reservation would fail too, but only after evicting everything.
        if byte_count > self._max_held_bytes:
            raise MemoryBudgetExceeded(
                f"it needs {byte_count} bytes, more than max_held_bytes={self._max_held_bytes}"
            )
        self._reservation.reserve_bytes(byte_count)

    def release_bytes(self, byte_count: int) -> None:
        self._reservation.release_bytes(byte_count)

    def _update_eviction_queues(self, record: ResponseRecord) -> None:
        """Add `record` to the eviction queue of its state, unless it is running or has queued steers."""
        if record.is_running or record.steers:
            return
        if self._latest_records.get(record.stream_id) is record:
            self._cached_eviction_queue[record.id] = record
            return
        self._cached_eviction_queue.pop(record.id, None)
        self._retired_eviction_queue[record.id] = record

        # It can no longer have an automatic successor or a pending steer, which these fields are for.
        record.settings = {}
        record.writer_options = {}
        record.required_input = []
        self._reservation.release_bytes(record.reserved_bytes - RECORD_BYTES)
        record.reserved_bytes = RECORD_BYTES
        if len(self._retired_eviction_queue) > _MAX_RETIRED_RECORDS:
            self._evict_oldest_record()

    def _evict_one(self) -> bool:
        """Evict one item or record, and return whether there was one.

        Cached responses are evicted last, because a client is most likely to continue those.
        """
        if self._local_item_cache.exceeds_share or not self._retired_eviction_queue:
            if self._local_item_cache.evict_oldest():
                return True
        return self._evict_oldest_record()

    def _evict_oldest_record(self) -> bool:
        eviction_queue = self._retired_eviction_queue or self._cached_eviction_queue
        if not eviction_queue:
            return False
        _, record = eviction_queue.popitem(last=False)
        del self._records_by_id[record.id]
        if self._latest_records.get(record.stream_id) is record:
            del self._latest_records[record.stream_id]
        if record.history is not None:
            self._ref_counter.release_history(record.history)
        self._reservation.release_bytes(record.reserved_bytes)
        return True


def _build_required_input(result: Result, injected_items: list[Json]) -> list[Json]:
    """Return the `required_input` of `response.steer.pending`: a stub for each output that is missing."""
    answered_ids = {get_reply_id(item) for item in injected_items}
    stubs: list[Json] = []
    for call in result.awaiting:
        if call.is_async or call.reply_id in answered_ids:
            continue
        id_field = "approval_request_id" if call.reply_type == "mcp_approval_response" else "call_id"
        stub = {"type": call.reply_type, id_field: call.reply_id}
        if call.reply_type == "function_call_output":
            stub["name"] = call.name or ""
        elif call.reply_type == "tool_search_output":
            stub["execution"] = "client"
        stubs.append(stub)
    return stubs
