"""The state machine of one response. Reading, repairing and writing all run on it, over any transport.

The protocol nests three lifecycles, and `transitions.py` has one table for each:

    response   created ─► item* ─► completed | incomplete | failed
    item       added ─► (value | progress)* ─► done
    value      part added ─► delta* ─► value done ─► part done

Items may overlap, so each item and each value has a status of its own, in its record (`records.py`). An event
names its item by `item_id` and `output_index`, and its value by a part index.

How an event is processed
-------------------------

1. `ResponseMachine.receive` looks up the event's class in the functions of the current status, which are
   built from the response table. If there is one, and the sequence number is the expected one, it is called.
2. Any other event takes `_receive_with_transition`, which reports what the table and the sequence checker
   find wrong, and then calls the same handler. A keepalive, an unknown event or a reply to a steer is out of
   band: it may come at any point, and changes no status.
3. The handler (`handlers/`) compares the event with what a conforming server sends next. If they match, it
   updates the records.
4. If they do not, it changes nothing and calls `recovery/`. That finds out what the event meant: which item
   has a changed id, where late text belongs, how the terminal output relates to the streamed items. It then
   applies the item and value tables to the same records, so there is no second machine for irregular servers.

Recovery is correct for every event, and a test compares the handlers with it. So a handler may pass on any
event, and a new rule belongs in recovery.

Violations and modes
--------------------

Every deviation is passed to `ViolationLog.report`, which raises if the rule is fatal and otherwise returns.
That is the only difference between strict and tolerant mode: the code after each `report` call recovers.

Each handler first checks, then reserves memory, and only then changes a record. So an event that raises
leaves no trace in the result. This holds for one event, so the writer validates a call that emits several
before it emits the first.

The result
----------

The machine only stores what it received: each item's added, done and terminal forms, and its deltas. These
may disagree. `assembly.py` chooses among them when a `Result` is read, and `calls.py` decides which calls
the client is offered.
"""

from collections.abc import Callable, Iterable
from typing import Any, Final, final

from .. import events, rules
from .._codec.required_fields import MODEL_KEY_BY_EVENT_CLASS, DefaultsFiller
from .._json.codec import Json
from .._util.budget import MemoryBudgetExceeded, MemoryReservation
from ..events import Event
from ..items import ServerError
from . import delta_types
from .context import Context
from .delta_cache import DeltaCache
from .handlers import items, lifecycle, values
from .outcome import Outcome
from .records import RECORD_BYTES, ItemState, ResponseState, ValueState
from .recovery import endings, replays
from .recovery.attempts import Attempts
from .registry import ItemRegistry
from .sequence import SequenceChecker
from .transitions import FINAL_STATUSES, RESPONSE_TABLE, ResponseInput, ResponseStatus
from .violations import ViolationLog, ViolationRecord

type Target = ValueState | ItemState | ResponseState | None
"""The record that an event applies to, or None if the event was ignored."""

type _HandlerFunction = Callable[[ResponseMachine, Any], Target]
type _FunctionTable = dict[object, _HandlerFunction]


@final
class ResponseMachine:
    """Checks the order of one response's events, and records what its result is computed from.

    Args:
        context: The settings and location that the response shares with its stream or connection.
        starting_after: If given, reading begins after this sequence number, in the middle of the response.
        is_headless: Whether the response may lack `response.created`.

    Attributes:
        address_warnings: The warnings about the address of the last event that needed recovery.
        hosted_calls: The types and names of the calls that the echoed tools attribute to the server.
        attempts: Set once the server may have restarted its output.
        first_added_index: When reading began later, the lowest index that was seen added. Items below it
            may have begun before reading did.
        remaining_records: How many more items and parts `max_items` allows.
        audio_done_indexes: The index of each audio done event. None if the response has no audio.
        snapshot_bytes: The bytes that are reserved for the latest response object.
        is_followed: Another response has begun in the same body, so later errors are not this one's.
    """

    __slots__ = (
        "_direct_functions",
        "_functions_by_status",
        "address_warnings",
        "attempts",
        "audio_done_indexes",
        "context",
        "delta_cache",
        "first_added_index",
        "hosted_calls",
        "is_followed",
        "is_resumed",
        "items",
        "remaining_records",
        "reservation",
        "sequence",
        "snapshot_bytes",
        "state",
        "status",
        "violations",
    )

    def __init__(
        self, context: Context, starting_after: int | None = None, is_headless: bool = False
    ) -> None:
        self.context = context
        has_beginning = starting_after is None
        self.is_resumed = not has_beginning
        self.reservation = reservation = MemoryReservation(context.budget)
        self.violations = violations = ViolationLog(context, reservation)
        self.sequence = SequenceChecker(violations, reservation, starting_after)
        self.state = state = ResponseState(violations.records, has_beginning)
        self.items = ItemRegistry(state, has_beginning)
        self.delta_cache = DeltaCache(reservation)
        self._functions_by_status = _AUDIT_FUNCTIONS if context.policy.audits else _DIRECT_FUNCTIONS
        self.status = _NEW if has_beginning and not is_headless else ResponseStatus.HEADLESS
        self._direct_functions = self._functions_by_status[self.status]
        self.hosted_calls: set[tuple[str, str | None]] | None = None
        self.address_warnings: list[ViolationRecord] = []
        self.remaining_records: int = context.limits.max_items
        self.attempts: Attempts | None = None
        self.first_added_index: int | None = None
        self.audio_done_indexes: dict[str, int] | None = None
        self.snapshot_bytes = 0
        self.is_followed = False

    def receive(self, event: Event) -> Target:
        """Process one decoded event.

        Raises:
            ProtocolError: It violates a fatal rule. It has not changed the output.
        """
        function = self._direct_functions.get(type(event))
        sequence = self.sequence
        try:
            if function is None or event.sequence_number != sequence.expected_number:
                return self._receive_with_transition(event)
            target = function(self, event)
            sequence.expected_number += 1
            if sequence.fingerprints is not None:
                sequence.add_fingerprint(event)
            return target
        except MemoryBudgetExceeded as error:
            self.violations.report(rules.LIMIT_EXCEEDED, event, str(error))
            raise

    def _receive_with_transition(self, event: Event) -> Target:
        """Process an event that may change the response's status, or whose number may be wrong."""
        handler = _HANDLERS[type(event)]
        function = handler.function
        number = event.sequence_number
        sequence = self.sequence
        if handler.input is None:
            sequence.advance_out_of_band(number)
            return function(self, event)

        next_status, rule = RESPONSE_TABLE[self.status][handler.input]
        if next_status is not _RUNNING:  # an ending, a second `response.created`, or an event after the end
            is_created = handler.input is ResponseInput.CREATE
            if is_created and endings.has_other_response_id(self, event):
                return endings.handle_unordered_event(self, event, ResponseInput.RESTART)
            if self.status in FINAL_STATUSES:
                return endings.handle_unordered_event(self, event, handler.input)
            if is_created:  # a replay of the same events, or a new attempt under the same id
                self.get_attempts().record_restart()

        if number != sequence.expected_number:
            is_new = sequence.check_unexpected_number(event, number)
            if number is not None and number < sequence.expected_number:
                replays.track_replay(self, event, number, is_new)
            if not is_new:
                return None
        if rule is not None:
            self.violations.report(rule, event, endings.describe_order_violation(rule))
        target: Target = None
        if next_status is not None:
            if self.context.policy.audits:
                self._report_absent_fields(event)
            target = function(self, event)
            if next_status is not self.status:
                self.set_status(next_status)
        sequence.advance(event, number)
        return target

    def _report_absent_fields(self, event: Event) -> None:
        filler = DefaultsFiller(always_adds_annotations=False)
        filler.find_event_changes(event)
        for path in filler.absent_paths:
            self.violations.report(rules.FIELD_MISSING, event, f"{path} is absent", path.rpartition(".")[2])

    # Services for the handlers

    def set_status(self, status: ResponseStatus) -> None:
        self.status = status
        self._direct_functions = self._functions_by_status[status]

    def reserve_records(self, event: Event, record_count: int, byte_count: int) -> None:
        """Reserve `record_count` items or parts against `max_items`, and their memory plus `byte_count`."""
        if record_count > self.remaining_records:
            message = f"there are more than max_items ({self.context.limits.max_items}) items and parts"
            self.violations.report(rules.LIMIT_EXCEEDED, event, message)
        self.reservation.reserve_bytes(byte_count + RECORD_BYTES * record_count)
        self.remaining_records -= record_count

    def get_attempts(self) -> Attempts:
        if self.attempts is None:
            self.attempts = Attempts(self.state, self.context)
            self.items.is_regular = False
        return self.attempts

    # Queries and commands for the machine's owner

    def has_ended(self) -> bool:
        return self.status in FINAL_STATUSES

    def can_input_end(self) -> bool:
        """Return True if the response has ended, or has failed. No terminal event has to follow an error."""
        return self.status in FINAL_STATUSES or self.state.outcome is Outcome.FAILED

    def is_empty(self) -> bool:
        """Return True if no part of a response has arrived."""
        state = self.state
        return state.response is None and state.error is None and not state.items_in_arrival_order

    def stop(self, outcome: Outcome, error: ServerError | None = None) -> None:
        """Set the outcome of a response whose input stops here, unless the server has determined it."""
        if not self.can_input_end():
            self.state.outcome = outcome
            self.state.error = error or self.state.error

    def resume(self) -> None:
        """Undo a truncation, because more input will come."""
        self.stop(Outcome.IN_PROGRESS)
        self.violations.remove_violations(rules.TRUNCATED)
        self.violations.remove_violations(rules.FINAL_BLANK_LINE_MISSING)

    def abort(self, error: ServerError) -> None:
        """End the response from this side. An outcome that is already known is kept."""
        if not self.has_ended():
            self.set_status(ResponseStatus.FAILED)
            self.state.error = error
            if self.state.outcome is Outcome.IN_PROGRESS:
                self.state.outcome = Outcome.FAILED

    def fail_after_end(self, error: ServerError) -> None:
        """Mark a response that has ended as failed, because it cannot be delivered intact."""
        self.state.outcome = Outcome.FAILED
        self.state.error = error

    def add_injected_outputs(self, outputs: Iterable[Json]) -> None:
        """Record tool outputs that the server has accepted into the running response."""
        item_count = len(self.state.items_in_arrival_order)
        self.state.injected_outputs += [(item_count, output) for output in outputs]


@final
class _Handler:
    """The function for an event class, and the class's column in the response table.

    Attributes:
        input: None for an out-of-band event.
    """

    __slots__ = ("function", "input")

    def __init__(
        self,
        function: _HandlerFunction,
        input: ResponseInput | None = ResponseInput.OUTPUT,
    ) -> None:
        self.function = function
        self.input = input


def _handle_error(machine: ResponseMachine, event: Event) -> Target:
    return endings.handle_unordered_event(machine, event, ResponseInput.ERROR)


def _handle_out_of_band_event(machine: ResponseMachine, event: Event) -> Target:
    return machine.state


def _build_handlers() -> dict[object, _Handler]:
    handlers: dict[object, _Handler] = {
        events.ResponseCreated: _Handler(lifecycle.handle_snapshot, ResponseInput.CREATE),
        events.ResponseQueued: _Handler(lifecycle.handle_progress),
        events.ResponseInProgress: _Handler(lifecycle.handle_progress),
        events.ResponseCompleted: _Handler(lifecycle.handle_terminal, ResponseInput.COMPLETE),
        events.ResponseIncomplete: _Handler(lifecycle.handle_terminal, ResponseInput.COMPLETE),
        events.ResponseFailed: _Handler(lifecycle.handle_terminal, ResponseInput.FAIL),
        events.ErrorEvent: _Handler(_handle_error, None),
        events.OutputItemAdded: _Handler(items.handle_item_added),
        events.OutputItemDone: _Handler(items.handle_item_done),
        events.OutputItemInterrupted: _Handler(items.handle_item_interrupted),
        events.ContentPartAdded: _Handler(values.handle_part_added),
        events.ContentPartDone: _Handler(values.handle_part_done),
        events.ReasoningSummaryPartAdded: _Handler(values.handle_part_added),
        events.ReasoningSummaryPartDone: _Handler(values.handle_part_done),
        events.OutputTextAnnotationAdded: _Handler(values.handle_annotation),
        events.ShellCallCommandAdded: _Handler(values.handle_command_added),
        events.ShellCallOutputContentDelta: _Handler(values.handle_shell_output_delta),
        events.ShellCallOutputContentDone: _Handler(values.handle_shell_output_done),
        events.AudioDelta: _Handler(values.handle_audio),
        events.AudioDone: _Handler(values.handle_audio),
        events.AudioTranscriptDelta: _Handler(values.handle_audio),
        events.AudioTranscriptDone: _Handler(values.handle_audio),
    }
    for delta_type in delta_types.STRING_DELTA_TYPES:
        handlers[delta_type.delta_class] = _Handler(values.handle_delta)
        handlers[delta_type.done_class] = _Handler(values.handle_value_done)

    ordered_bases = (events.LifecycleEvent, events.InItemEvent, events.DeltaEvent, events.DoneEvent)
    for cls in [*Event._classes_by_type.values(), events.UnknownEvent]:
        if cls in handlers:
            continue
        if issubclass(cls, events.ProgressEvent):
            handlers[cls] = _Handler(items.handle_item_progress)
        elif issubclass(cls, ordered_bases):  # its content would be lost silently
            raise TypeError(f"{cls.__name__} has neither a handler nor an entry in STRING_DELTA_TYPES")
        else:
            handlers[cls] = _Handler(_handle_out_of_band_event, None)
    return handlers


_HANDLERS: Final = _build_handlers()


def _build_direct_functions(status: ResponseStatus) -> _FunctionTable:
    """Return the row of the response table for `status`, as a function for each class that it permits."""
    functions: _FunctionTable = {}
    for cls, handler in _HANDLERS.items():
        if handler.input is not None:
            next_status, rule = RESPONSE_TABLE[status][handler.input]
            if rule is None and next_status is status:
                functions[cls] = handler.function
            elif rule is None and next_status is not None:
                functions[cls] = _append_transition(handler.function, next_status)
    return functions


def _append_transition(function: _HandlerFunction, next_status: ResponseStatus) -> _HandlerFunction:
    def handle_event(machine: ResponseMachine, event: Any) -> Target:
        target = function(machine, event)
        machine.set_status(next_status)
        return target

    return handle_event


_NEW: Final = ResponseStatus.NEW
_RUNNING: Final = ResponseStatus.RUNNING
_DIRECT_FUNCTIONS: Final[dict[ResponseStatus, _FunctionTable]] = {
    status: _build_direct_functions(status) if status in (_NEW, _RUNNING) else {} for status in ResponseStatus
}
# An audit looks for absent fields in `_receive_with_transition`, so the events that may lack one go there.
_AUDIT_FUNCTIONS: Final[dict[ResponseStatus, _FunctionTable]] = {
    status: {cls: function for cls, function in functions.items() if cls not in MODEL_KEY_BY_EVENT_CLASS}
    for status, functions in _DIRECT_FUNCTIONS.items()
}

ORDERED_CLASSES: Final = frozenset([cls for cls, handler in _HANDLERS.items() if handler.input is not None])
"""The event classes that have a position in a response's order. All others are out of band."""
