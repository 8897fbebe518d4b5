"""Receives one response, from any transport.

The receiver takes each decoded message, reports its issues, joins surrogate pairs, and feeds the state
machine, through the repairer in repair mode. It appends the events to deliver to a list that its caller owns,
so those that precede a fatal violation are not lost.
"""

from typing import TYPE_CHECKING, Final, final

from .. import rules
from .._codec.encoder import replace_event_fields
from .._codec.results import DecodeResult
from .._result.result import Result
from .._state.context import Context
from .._state.machine import ResponseMachine, Target
from .._state.outcome import Outcome
from .._state.records import ResponseState
from .._state.violations import ViolationLog
from .._util.text import split_trailing_surrogate
from ..errors import ProtocolError, TruncatedStream
from ..events import DoneEvent, Event, StringDeltaEvent

if TYPE_CHECKING:
    from .._repair.repairer import Repairer

_MAX_PENDING_SURROGATES: Final = 1000


@final
class Receiver:
    """The state machine of one response, and the steps before and after it.

    Args:
        context: The settings and location that the response shares with its stream or connection.
        starting_after: If given, reading begins after this sequence number.
        stream_id: The `stream_id` of the events that repair creates.
        is_headless: Whether the response may lack `response.created`.

    Attributes:
        delivers_sanitized_events: Whether to deliver an event whose invalid fields have been removed.
    """

    __slots__ = ("_pending_surrogates", "_repairer", "_result", "delivers_sanitized_events", "machine")

    def __init__(
        self,
        context: Context,
        starting_after: int | None = None,
        stream_id: str | None = None,
        is_headless: bool = False,
    ) -> None:
        self.machine = ResponseMachine(context, starting_after, is_headless)
        self._repairer: Repairer | None = None
        if context.policy.repairs:
            from .._repair import repairer

            self._repairer = repairer.Repairer(self.machine, _explain_outcome, stream_id)
        # Only repair may deliver an event that differs from what the server sent.
        self.delivers_sanitized_events = context.policy.repairs
        self._result: Result | None = None
        # The high surrogate at the end of a delta, by the hash of that delta's address.
        self._pending_surrogates: dict[int, str] | None = None

    def get_result(self) -> Result:
        if self._result is None:
            state = self.machine.state
            self._result = Result(state, state if self._repairer is None else self._repairer.get_state())
        return self._result

    def is_transparent(self) -> bool:
        """Return True if `receive_event` would only pass an event to the machine and deliver it unchanged."""
        return self._repairer is None and self._pending_surrogates is None

    def has_deferred_events(self) -> bool:
        """Return True if content that has been received may still be delivered with a later event."""
        if self._pending_surrogates is not None:
            return True
        return self._repairer is not None and self._repairer.has_deferred_events()

    def has_source_numbers(self) -> bool:
        """Return True if every delivered event has the sequence number that the server gave it."""
        return self._repairer is None or self._repairer.has_source_numbers()

    def receive_event(self, event: Event, output: list[Event], split_delta: str | None = None) -> Target:
        """Process `event`, and append the events to deliver to `output`.

        Raises:
            ProtocolError: It violates a fatal rule. The caller must then call `stop`.
        """
        if self._pending_surrogates is not None or split_delta is not None:
            event = self._join_surrogates(event, split_delta)
        if self._repairer is not None:
            return self._repairer.receive(event, output)
        target = self.machine.receive(event)
        output.append(event)
        return target

    def receive_message(self, decoded: Event | DecodeResult, output: list[Event]) -> Target:
        """Like `receive_event`, for any result of decoding."""
        if type(decoded) is not DecodeResult:
            return self.receive_event(decoded, output)
        report_issues(decoded, self.machine.violations)
        if decoded.event is None:
            self.machine.sequence.allow_skip()
            return None
        is_deliverable = decoded.is_deliverable or self.delivers_sanitized_events
        return self.receive_event(decoded.event, output if is_deliverable else [], decoded.split_delta)

    def _join_surrogates(self, event: Event, split_delta: str | None) -> Event:
        """Move a surrogate pair that is split over two deltas into the second."""
        if not isinstance(event, (StringDeltaEvent, DoneEvent)):
            return event
        surrogates = self._pending_surrogates or {}
        key = hash((event.item_id if event.output_index is None else event.output_index, event.part_index))
        text = surrogates.pop(key, "")
        if isinstance(event, StringDeltaEvent):
            text, surrogate = split_trailing_surrogate(
                text + (event.delta if split_delta is None else split_delta)
            )
            if surrogate and len(surrogates) < _MAX_PENDING_SURROGATES:
                surrogates[key] = surrogate
            elif surrogate:
                text += "\ufffd"
            if text != event.delta:
                event = replace_event_fields(event, {"delta": text})
        self._pending_surrogates = surrogates or None
        return event

    def stop(self, error: ProtocolError) -> None:
        """Record that `error` has ended reading."""
        if not isinstance(error, TruncatedStream):
            self.machine.stop(Outcome.INVALID)

    def truncate(self, message: str, event: Event | None = None) -> None:
        """Record that no more events will come. Unless the response has ended, that is a violation."""
        machine = self.machine
        if not machine.can_input_end():
            machine.stop(Outcome.TRUNCATED)
            if not machine.violations.has_violation(rules.TRUNCATED):
                machine.violations.report(rules.TRUNCATED, event, message)

    def can_resume(self) -> bool:
        """Return False if the repaired stream has been ended, although its source has not."""
        return self._repairer is None or not self._repairer.has_ended() or self.machine.can_input_end()

    def finish(self, output: list[Event]) -> None:
        """In repair mode, append the events that end the response, if it has not ended."""
        if self._repairer is not None:
            self._repairer.finish(output)

    def abort(self, message: str, output: list[Event]) -> None:
        """Append the events that end the response as failed, with the server's own error if it sent one."""
        from .._writer import failure

        error = self.machine.state.error or failure.build_server_error(message)
        if self._repairer is not None:
            self._repairer.finish(output, error)
        else:
            output += failure.build_abort_events(self.machine, error)
        self.machine.abort(error)


def _explain_outcome(source_state: ResponseState, repaired_state: ResponseState) -> str:
    return Result(source_state, repaired_state).explanation


def report_issues(decoded: DecodeResult, violations: ViolationLog) -> None:
    for issue in decoded.issues:
        violations.report(issue.rule, decoded.event or decoded.event_type, issue.message)
