"""Adapts repaired events for a client that may resume with `starting_after` and the last number it received.

Repair inserts, defers and renumbers events, so its own numbers would make the server skip or repeat content.
Here events are released in batches, and the last of a batch has the server's number of the last source event:

- While repair defers an event, later ones are retained too. Their numbers would acknowledge the deferred one.
- The other events of a batch are numbered above the previous batch, because the SDK's `responses.stream`
  resumes by reading the whole stream and omitting the numbers up to `starting_after`.
- A truncated body ends with only an `error` event, because the response may still be running.

A body that begins after `starting_after` lacks the state that repair needs: repair would start a second
response, and repeat the earlier items. It is read in tolerant mode, and only its errors are rewritten.
"""

from typing import final

from ... import rules
from ..._codec.encoder import build_event, renumber_event
from ..._state.outcome import Outcome
from ..._state.sizes import estimate_event_bytes
from ..._util.budget import MemoryBudgetExceeded
from ..._writer import failure
from ...events import (
    ContentPartAdded,
    ErrorEvent,
    Event,
    OutputItemAdded,
    ReasoningSummaryPartAdded,
    ResponseFailed,
)
from ...items import ServerError
from ..receiver import Receiver


@final
class ResumableOutput:
    """Filters the output of `receiver`. Pass it the output for each source event separately.

    Args:
        receiver: The body's receiver: in tolerant mode if `starting_after` is given, else in repair mode.
        starting_after: The `starting_after` with which the body was requested, if any.
    """

    def __init__(self, receiver: Receiver, starting_after: int | None) -> None:
        self._receiver = receiver
        receiver.delivers_sanitized_events = True
        self._is_resumed = starting_after is not None
        self._delivered_cursor = starting_after
        self._retained_events: list[Event] = []
        self._retained_byte_count = 0
        self._has_sent_error = False

    def filter_events(self, events: list[Event]) -> list[Event]:
        """Return the events that can be delivered now that the receiver has produced `events`.

        Raises:
            LimitExceeded: The retained events exceed `max_held_bytes`.
        """
        if self._is_resumed:
            return self._standardize_errors(events)
        machine = self._receiver.machine
        cursor = machine.sequence.get_cursor()
        if cursor is None:  # a stream without sequence numbers cannot be resumed
            return events
        if self._receiver.has_deferred_events() and not machine.can_input_end():
            self._retain_events(events)
            return []

        events = self._retained_events + events
        self._retained_events = []
        machine.reservation.release_bytes(self._retained_byte_count)
        self._retained_byte_count = 0
        if not events:
            return events
        previous_cursor = cursor - 1 if self._delivered_cursor is None else self._delivered_cursor
        self._delivered_cursor = cursor
        if self._receiver.has_source_numbers():
            return events
        return _number_batch(events, previous_cursor, cursor)

    def filter_closing_events(self, events: list[Event], is_aborted: bool) -> list[Event]:
        """Return the events that end the body, given the receiver's last `events`."""
        machine = self._receiver.machine
        if machine.sequence.get_cursor() is None:
            return events
        if self._is_resumed and machine.violations.has_violation(rules.NOT_A_STREAM):
            # Events that are rebuilt from a response object would repeat what the client has received.
            message = "the body is not an event stream, so the response cannot be resumed"
        elif is_aborted or machine.state.outcome in (Outcome.TRUNCATED, Outcome.INVALID):
            message = self._receiver.get_result().explanation
        else:
            return self.filter_events(events)
        error = machine.state.error or failure.build_server_error(message)
        return [_build_error_event(error, self._delivered_cursor)]

    def _retain_events(self, events: list[Event]) -> None:
        machine = self._receiver.machine
        for event in events:
            byte_count = estimate_event_bytes(event)
            try:
                machine.reservation.reserve_bytes(byte_count)
            except MemoryBudgetExceeded as error:
                machine.violations.report(rules.LIMIT_EXCEEDED, event, str(error))
            self._retained_byte_count += byte_count
            self._retained_events.append(event)

    def _standardize_errors(self, events: list[Event]) -> list[Event]:
        """Return `events` with the `error` event that makes the SDKs raise, as in a repaired stream."""
        machine = self._receiver.machine
        output: list[Event] = []
        for event in events:
            if isinstance(event, ErrorEvent):
                output.append(_build_error_event(event.error, event.sequence_number))
                self._has_sent_error = True
                continue
            if isinstance(event, ResponseFailed) and not self._has_sent_error:
                explanation = self._receiver.get_result().explanation
                error = machine.state.error or failure.build_server_error(explanation)
                output.append(_build_error_event(error, self._delivered_cursor))
            output.append(event)
        self._delivered_cursor = machine.sequence.get_cursor()
        return output


def _number_batch(events: list[Event], previous_cursor: int, cursor: int) -> list[Event]:
    """Return `events`, which replace the source events after `previous_cursor` up to `cursor`, renumbered."""
    numbered_events = []
    number = previous_cursor
    for event in events[:-1]:
        # A client that stops at an empty message or part must not acknowledge the delta that follows it.
        opens_item = isinstance(event, OutputItemAdded) and event.item.type in ("message", "reasoning")
        if not opens_item and not isinstance(event, (ContentPartAdded, ReasoningSummaryPartAdded)):
            number = min(previous_cursor + 1, cursor)
        numbered_events.append(renumber_event(event, number))
    return [*numbered_events, renumber_event(events[-1], cursor)]


def _build_error_event(error: ServerError, sequence_number: int | None) -> Event:
    fields = failure.build_error_event(error)
    if sequence_number is not None:
        fields["sequence_number"] = sequence_number
    return build_event(fields)
