"""Queues the creates of one connection by lane, and decides which response begins next."""

from collections import deque
from collections.abc import Callable, Mapping

import attrs

from .._json.codec import Json
from .._util.budget import MemoryBudgetExceeded
from ..events import Event
from ..frames import CreateFrame
from ._commands import CommandHandler, build_failed_target_rejection
from ._errors import RequestRefused, build_limit_rejection, format_value
from ._job import Job
from ._records import RECORD_BYTES, ResponseRecord, estimate_frame_bytes
from ._registry import ResponseRegistry
from ._replies import build_error_event
from ._requests import LoadedRequest, extract_settings

type WriterOptionsCallback = Callable[[Json], Mapping[str, object]]

_MAX_NAMED_LANES = 32
_MAX_RUNNING_RESPONSES = 16


@attrs.frozen
class _QueueEntry:
    """One create in a lane's queue.

    Attributes:
        request: The frame, or its rejection if it was rejected on arrival.
        parent_id: The `previous_response_id` of the frame.
        reserved_bytes: The memory that is reserved for this entry.
    """

    request: CreateFrame | RequestRefused
    parent_id: str | None
    reserved_bytes: int


class LaneScheduler:
    """Owns the queue of each lane, and begins responses in `registry`.

    Args:
        registry: The connection's responses. The queues use its memory budget.
        commands: Builds the replies to the steers of a response that has ended.
        get_writer_options: Returns the writer options for the settings of each response.
    """

    def __init__(
        self, registry: ResponseRegistry, commands: CommandHandler, get_writer_options: WriterOptionsCallback
    ) -> None:
        self._registry = registry
        self._commands = commands
        self._get_writer_options = get_writer_options
        # By stream_id, in scheduling order. An empty lane remains, and counts toward `_MAX_NAMED_LANES`.
        self._lanes: dict[str | None, deque[_QueueEntry]] = {}

    def has_lane(self, stream_id: str | None) -> bool:
        return stream_id in self._lanes

    def count_lanes(self) -> int:
        return len(self._lanes)

    def count_queued_requests(self) -> int:
        return sum(len(queue) for queue in self._lanes.values())

    # Queueing

    def enqueue_create(self, frame: CreateFrame) -> None:
        """Append `frame` to its lane.

        Raises:
            RequestRefused: The frame names a new lane, and the connection has the maximum number.
            MemoryBudgetExceeded: The frame does not fit.
        """
        stream_id = frame.stream_id
        if stream_id not in self._lanes:
            self._add_lane(stream_id)
        frame_bytes = estimate_frame_bytes(frame)
        self._registry.reserve_bytes(frame_bytes)
        self._lanes[stream_id].append(_QueueEntry(frame, frame.previous_response_id, frame_bytes))

    def _add_lane(self, stream_id: str | None) -> None:
        named_lane_count = len(self._lanes.keys() - {None})
        if stream_id and named_lane_count >= _MAX_NAMED_LANES:
            message = (
                f"stream_id={format_value(stream_id)} exceeds the limit of {_MAX_NAMED_LANES} "
                "distinct stream_id values on one connection."
            )
            raise RequestRefused("websocket_stream_limit_reached", message, "stream_id")
        self._lanes[stream_id] = deque()

    def enqueue_rejection(self, stream_id: str | None, parent_id: object, rejection: RequestRefused) -> None:
        """Append the rejection of a create to an existing lane, so that the replies stay in request order.

        Args:
            stream_id: The lane.
            parent_id: The create's `previous_response_id`, which has not been validated.
            rejection: The error to send.

        Raises:
            MemoryBudgetExceeded: The rejection does not fit.
        """
        # The client's value may have any size, so only the id of an existing record is retained.
        parent = self._registry.get_record(parent_id)
        known_parent_id = None if parent is None else parent.id
        character_count = len(rejection.message) + len(rejection.param or "")
        entry_bytes = RECORD_BYTES + 4 * character_count
        self._registry.reserve_bytes(entry_bytes)
        self._lanes[stream_id].append(_QueueEntry(rejection, known_parent_id, entry_bytes))

    # Scheduling. The private methods append the events to send to their `events` argument.

    def advance_lanes(self) -> tuple[list[Event], list[Job]]:
        """Process each lane until it is busy or empty, and return the events to send and the new jobs."""
        events: list[Event] = []
        jobs: list[Job] = []
        for stream_id in list(self._lanes):
            job = self._advance_lane(stream_id, events)
            if job is not None:
                jobs.append(job)
                # Round robin: at `_MAX_RUNNING_RESPONSES`, the other lanes are served before this one.
                self._lanes[stream_id] = self._lanes.pop(stream_id)
        return events, jobs

    def _advance_lane(self, stream_id: str | None, events: list[Event]) -> Job | None:
        """Return the next job of a lane, if one can begin.

        A rejected create, a warm-up and a successor that cannot begin leave the lane free, so this loops.
        """
        queue = self._lanes[stream_id]
        while True:
            latest = self._registry.get_latest_record(stream_id)
            if latest is not None and latest.is_running:
                return None
            needs_successor = latest is not None and self._process_steers(latest, queue, events)
            if self._registry.running_count >= _MAX_RUNNING_RESPONSES:
                return None

            if latest is not None and needs_successor:
                job = self._try_begin_successor(latest, events)
            elif queue and (loaded := self._load_entry(queue[0])) is not None:
                job = self._process_entry(stream_id, queue.popleft(), loaded, events)
            else:
                return None
            if job is not None:
                return job

    def _process_steers(self, target: ResponseRecord, queue: deque[_QueueEntry], events: list[Event]) -> bool:
        """Reply to the steers of the ended response `target`, and return whether they need a successor."""
        if not target.steers:
            return False
        if target.has_failed:
            events += self._commands.fail_queued_steers(target, build_failed_target_rejection(target))
            return False
        if queue and queue[0].parent_id == target.id:
            # The next queued create continues `target`, so the steers become input of its response. The
            # client could not distinguish an automatic successor from that response.
            return False
        if target.required_input:
            for steer in list(target.unannounced_steers.values()):
                events += self._commands.report_steer_pending(target, steer)
            return False
        return True

    def _try_begin_successor(self, parent: ResponseRecord, events: list[Event]) -> Job | None:
        """Begin the automatic successor of `parent`, or fail its steers if that does not fit in memory."""
        if self._registry.find_history(parent.id) is None:
            events += self._fail_successor(parent, "its history exceeds max_held_bytes")
            return None
        try:
            return self.begin_successor(parent, self._get_writer_options)
        except MemoryBudgetExceeded as error:
            events += self._fail_successor(parent, str(error))
            return None

    def begin_successor(self, parent: ResponseRecord, get_writer_options: WriterOptionsCallback) -> Job:
        """Begin a response with the settings of `parent`, whose input is the steers queued on `parent`.

        Raises:
            MemoryBudgetExceeded: The response does not fit.
        """
        settings = parent.settings | {"previous_response_id": parent.id}
        # Even the successor of a warm-up has to answer the steers.
        settings.pop("generate", None)
        history = self._registry.build_unvalidated_history(parent.stream_id, settings)
        options = {**parent.writer_options, **get_writer_options(settings)}
        return self._registry.begin_response(parent.stream_id, settings, history, options)

    def _fail_successor(self, parent: ResponseRecord, reason: str) -> list[Event]:
        message = f"Cannot create a successor of the response {parent.id!r}: {reason}."
        return self._commands.fail_queued_steers(parent, RequestRefused("successor_creation_failed", message))

    def _load_entry(self, entry: _QueueEntry) -> LoadedRequest | RequestRefused | None:
        """Return the request of `entry` or its rejection, or None if its lane has to wait for the store."""
        if isinstance(entry.request, RequestRefused):
            return entry.request
        try:
            return self._registry.load_request(entry.request)
        except RequestRefused as rejection:
            return rejection

    def _process_entry(
        self,
        stream_id: str | None,
        entry: _QueueEntry,
        loaded: LoadedRequest | RequestRefused,
        events: list[Event],
    ) -> Job | None:
        """Return the job for a dequeued create, or None if it is rejected or needs no model."""
        self._registry.release_bytes(entry.reserved_bytes)
        if isinstance(loaded, RequestRefused):
            events += self._reject_create(stream_id, entry.parent_id, loaded)
            return None
        frame = entry.request
        assert isinstance(frame, CreateFrame)
        try:
            job = self._begin_validated_response(stream_id, loaded)
        except RequestRefused as rejection:
            events += self._reject_create(stream_id, entry.parent_id, rejection)
            return None
        # A warm-up normally completes without the model. If its input includes steers, they need an answer.
        if frame.is_warm_up and not job.steers:
            events += job.writer.start()
            events += job.writer.complete()
            return None
        return job

    def _begin_validated_response(self, stream_id: str | None, loaded: LoadedRequest) -> Job:
        """Begin the response to a request on the lane `stream_id`.

        Raises:
            RequestRefused: The request is invalid, or does not fit in memory.
        """
        try:
            history = self._registry.build_history(stream_id, loaded)
            settings = extract_settings(loaded.request)
            options = self._get_writer_options(settings)
            return self._registry.begin_response(stream_id, settings, history, options)
        except MemoryBudgetExceeded as error:
            raise build_limit_rejection(error) from None

    def _reject_create(
        self, stream_id: str | None, parent_id: str | None, rejection: RequestRefused
    ) -> list[Event]:
        """Return the events that reject a create.

        If the create continued a response on its own lane, that parent's steers fail, and the parent is
        retired: it leaves the lane's cache, so a later create can continue it only if it was stored.
        """
        events = [build_error_event(stream_id, rejection)]
        parent = self._registry.get_record(parent_id)
        # A rejected fork must not affect the lane of its parent.
        if parent is None or parent.stream_id != stream_id:
            return events
        events += self._fail_successor(parent, "the request that continues it was rejected")
        if self._registry.get_latest_record(stream_id) is parent:
            self._registry.retire_latest_response(stream_id)
        return events
