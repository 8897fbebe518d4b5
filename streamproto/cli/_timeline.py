"""Assigns each event of a recording to its response and its item, and measures the response's latency.

All times are in seconds since the command began to read. They are 0 if the input is not live.
"""

import contextlib
from typing import NamedTuple

from .. import events
from .._client.accumulator.api import Accumulator
from .._result.result import Result
from .._state.assembly import assemble_item
from .._state.outcome import Outcome
from ..errors import LimitExceeded
from ..events import Event
from ..items import Item
from ._readers import RecordingReader

_MAX_ID_LENGTH = 14
_MAX_NAME_LENGTH = 40


class Stall(NamedTuple):
    """An interval in which an unfinished response received no event other than a keepalive."""

    start_time: float
    duration: float
    previous_event_index: int


class ItemReference(NamedTuple):
    """An item's index in order of arrival, which is stable even if its id is not, and its short label."""

    item_index: int
    label: str


class AssembledItem(NamedTuple):
    item: Item
    is_discarded: bool


class ResponseTracker:
    """Tracks the items and the latency of one response.

    Attributes:
        start_time: The estimated time of the request.
        end_time: The time of the event that ended the response or, if none did, of the end of the input.
        first_token_time: The time of the first non-empty delta.
    """

    def __init__(self, result: Result, start_time: float, starting_after: int | None) -> None:
        self.result = result
        self.stream_id: str | None = None
        self.event_count = 0
        self.start_time = start_time
        self.end_time = start_time
        self.first_token_time: float | None = None
        self.longest_stall: Stall | None = None
        self._last_event_index: int | None = None
        self._has_ended = False
        # The readers do not expose the item that an event was applied to, so the events are replayed.
        self._accumulator = Accumulator(mode="audit", starting_after=starting_after)
        self._reference_by_index: dict[int, ItemReference] = {}
        self._reference_by_address: dict[str | int | None, ItemReference] = {}  # by id and `output_index`

    def add_event(self, event: Event, time: float) -> ItemReference | None:
        """Process the next event, which arrived at `time`, and return its item, if it has one."""
        if not isinstance(event, events.Keepalive):
            self.advance_time(time)
            self._last_event_index = self.event_count
            self._has_ended = self.result.outcome is not Outcome.IN_PROGRESS
        if self.first_token_time is None and event.delta:
            self.first_token_time = time
        self.stream_id = self.stream_id or event.stream_id
        self.event_count += 1

        with contextlib.suppress(LimitExceeded):  # the recording's reader reports it
            update = self._accumulator.add(event)
            if update.index is not None and update.item is not None:
                if update.index not in self._reference_by_index:
                    label = format_item_label(update.index, update.item)
                    reference = self._reference_by_index[update.index] = ItemReference(update.index, label)
                    for address in {update.item.id, event.output_index} - {None}:
                        self._reference_by_address[address] = reference
                return self._reference_by_index[update.index]
        # A rejected event, such as a delta after its done event, is applied to no item but still names one.
        return self._reference_by_address.get(event.item_id or event.output_index)

    def advance_time(self, time: float) -> None:
        """Extend an unfinished response to `time`, and update `longest_stall`."""
        if self._has_ended:
            return
        duration = time - self.end_time
        if self._last_event_index is not None:
            if self.longest_stall is None or duration > self.longest_stall.duration:
                self.longest_stall = Stall(self.end_time, duration, self._last_event_index)
        self.end_time = time

    def assemble_items(self) -> list[AssembledItem]:
        """Return the items by `ItemReference.item_index`. Unlike `Result.output`, it has discarded ones."""
        return [
            AssembledItem(assemble_item(state, self.result.outcome), state.is_discarded)
            for state in self._accumulator.result._state.items_in_arrival_order
        ]

    def format_latency(self) -> str:
        if self.first_token_time is None:
            measurements = ["no token"]
        else:
            measurements = [f"first token {self.first_token_time - self.start_time:.3f}s"]
        if stall := self.longest_stall:
            measurements.append(
                f"longest stall {stall.duration:.3f}s (after event {stall.previous_event_index})"
            )
        measurements.append(f"total {self.end_time - self.start_time:.3f}s")
        return ", ".join(measurements)


class RecordingTracker:
    """Has a `ResponseTracker` for each response of `reader`, in the order of the requests."""

    def __init__(self, reader: RecordingReader, start_time: float) -> None:
        self.responses: dict[Result, ResponseTracker] = {}
        self._reader = reader
        self.register_responses(start_time)

    def register_responses(self, time: float) -> None:
        """Begin to track the responses that the reader has added since the last call."""
        while len(self.responses) < len(self._reader.responses):
            result = self._reader.responses[len(self.responses)].result
            self.responses[result] = ResponseTracker(result, time, self._reader.recording.starting_after)

    def close(self, time: float) -> None:
        """End the input at `time`, which ends the last stall of each unfinished response."""
        for response in self.responses.values():
            response.advance_time(time)


def format_item_label(item_index: int, item: Item) -> str:
    """Return the index, the tool name and the abbreviated id of `item`. The label is not escaped."""
    identifier = item.id or item.type
    if item.id and len(item.id) > _MAX_ID_LENGTH:
        identifier = f"{item.id[:5]}..{item.id[-4:]}"
    fields = (f"#{item_index}", item.name, identifier)
    return " ".join([field[:_MAX_NAME_LENGTH] for field in fields if field])
