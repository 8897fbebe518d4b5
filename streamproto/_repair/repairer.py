"""Repairs one response. The source's state machine determines what each event means, and an emitter
writes that in the correct order.

This module handles the response's own events, `items.py` and `values.py` what lies between, and `terminal.py`
the final output. An event that needs no change is emitted as the same object, so a conforming stream is not
encoded again.
"""

from collections.abc import Callable
from typing import Final, final

from .. import events, rules
from .._codec.models import replace_fields
from .._json.codec import Json
from .._json.model import get_wire_type
from .._state import delta_types
from .._state.assembly import assemble_items
from .._state.machine import ResponseMachine, Target
from .._state.outcome import Outcome
from .._state.payloads import get_payload
from .._state.policy import get_policy
from .._state.records import RECORD_BYTES, ItemState, ResponseState, ValueState
from .._state.transitions import ResponseStatus
from .._util.budget import MemoryBudgetExceeded
from .._writer import failure
from .._writer.defaults import PLACEHOLDER_RESPONSE_ID
from .._writer.emitter import Emitter
from ..events import Event
from ..items import Call, Item, Response, ServerError
from .items import ItemRepairer
from .terminal import OutputFinalizer
from .values import ValueRepairer

_STRICT_POLICY: Final = get_policy("strict")
_INITIAL_RESPONSE_FIELDS: Final[Json] = {
    "status": "in_progress",
    "output": [],
    "error": None,
    "incomplete_details": None,
    "usage": None,
}
_RESTART_MESSAGE: Final = (
    "The server restarted the response after part of the first attempt had been delivered."
)


@final
class Repairer:
    """Feeds the source machine, and rewrites its stream.

    Args:
        source: The machine for the server's events.
        explain_outcome: Returns the message for a failure that the server has not explained, given the
            states of the source and of the output. A bound method of the owner would form a cycle.
        stream_id: The `stream_id` of new events.
    """

    __slots__ = (
        "_early_events",
        "_emitter",
        "_explain_outcome",
        "_items",
        "_source",
        "_unemitted_count",
        "_values",
    )

    def __init__(
        self,
        source: ResponseMachine,
        explain_outcome: Callable[[ResponseState, ResponseState], str],
        stream_id: str | None = None,
    ) -> None:
        self._source = source
        self._explain_outcome = explain_outcome
        self._emitter = Emitter(_STRICT_POLICY, stream_id)
        self._items = ItemRepairer(source, self._emitter)
        self._values = ValueRepairer(self._items, self._emitter)
        self._early_events: list[Event] = []  # out-of-band events that came before `response.created`
        self._unemitted_count = 0  # the leading abandoned items that are known not to have been emitted

    def get_state(self) -> ResponseState:
        """Return the state of the repaired stream."""
        return self._emitter.machine.state

    def has_ended(self) -> bool:
        return self._emitter.machine.has_ended()

    def has_source_numbers(self) -> bool:
        return self._emitter.has_source_numbers

    def has_deferred_events(self) -> bool:
        return bool(self._early_events) or self._items.has_deferred_events()

    def receive(self, event: Event, output: list[Event]) -> Target:
        """Process one event of the source, and append the repaired events to `output`."""
        target = self._source.receive(event)
        if target is None:
            return None
        self._emitter.pending_events = output
        if (
            self._source.attempts is not None
            and not isinstance(target, ResponseState)
            and self._has_emitted_abandoned_item()
        ):
            return target  # it would join the abandoned attempt; the terminal event may yet restore that
        if self._items.deferred_done is not None and not isinstance(
            event, (events.TerminalEvent, events.ErrorEvent)
        ):
            self._items.flush_deferred_done(event, not isinstance(target, ResponseState))

        if isinstance(target, ValueState):
            if target.container.index_key is None and self._items.deferred_calls.defer_value_event(
                target, event
            ):
                return target
            if not self._values.forward_delta(target, event):
                self._start_response()
                self._values.handle_event(target, event)
        elif isinstance(target, ItemState):
            self._start_response()
            self._items.handle_event(target, event)
        else:
            self._handle_response_event(event)
        return target

    def finish(self, output: list[Event], error: ServerError | None = None) -> None:
        """The input is over. If the repaired stream has not ended, append a failure to `output`."""
        self._emitter.pending_events = output
        # An error that came in place of the whole response needs nothing after it.
        if not self.has_ended() and (
            error is not None or self._emitter.machine.status is not ResponseStatus.REJECTED
        ):
            self._emit_failure(None, error)

    def _handle_response_event(self, event: Event) -> None:
        if isinstance(event, events.LifecycleEvent):
            self._handle_lifecycle_event(event)
        elif isinstance(event, events.ErrorEvent):
            self._flush_early_events()
            error = event.get("error")
            is_standard = get_wire_type(event) == "error" and isinstance(error, dict) and error.get("message")
            self._forward_out_of_band(event, {} if is_standard else failure.build_error_event(event.error))
        elif isinstance(event, (events.DeltaEvent, events.DoneEvent)):  # audio
            self._start_response()
            self._emitter.forward(event)
        elif isinstance(event, events.UnknownEvent) and not self._source.context.policy.keeps_unknown:
            return
        elif self._emitter.machine.status is ResponseStatus.NEW:  # the SDKs raise unless `created` is first
            self._defer_early_event(event)
        else:
            self._forward_out_of_band(event, {})

    def _handle_lifecycle_event(self, event: events.LifecycleEvent) -> None:
        source = self._source
        if self.has_ended():  # a failure that came too late to be the terminal event
            self._emitter.emit(failure.build_error_event(self._get_error()))
        elif type(event) is events.ResponseCreated:
            if source.status is ResponseStatus.SUPERSEDED:
                self._emit_failure(None)
            else:
                self._start_response(event)
        elif isinstance(event, events.TerminalEvent):
            if source.state.outcome is not Outcome.FAILED and self._has_joined_attempts():
                source.fail_after_end(failure.build_server_error(_RESTART_MESSAGE))
            if source.state.outcome is Outcome.FAILED:
                self._emit_failure(event)
            else:
                self._emit_terminal_event(event)
        else:
            self._start_response()
            self._emitter.forward(event, _find_snapshot_changes(event.response, self.get_state().id))

    # The beginning

    def _start_response(self, created_event: events.ResponseCreated | None = None) -> None:
        """Emit `response.created`, unless that has been done."""
        status = self._emitter.machine.status
        if status is not ResponseStatus.NEW and status is not ResponseStatus.REJECTED:
            return
        source_state = self._source.state
        response_id = source_state.id or PLACEHOLDER_RESPONSE_ID
        if created_event is None:
            response = failure.get_response_or_placeholder(source_state.response)
            response = replace_fields(response, {**_INITIAL_RESPONSE_FIELDS, "id": response_id})
            self._emitter.emit({"type": "response.created", "response": response})
        else:
            self._emitter.forward(created_event, _find_snapshot_changes(created_event.response, response_id))
        self._flush_early_events()

    def _defer_early_event(self, event: Event) -> None:
        try:
            self._source.reservation.reserve_bytes(len(event.raw_json()) + RECORD_BYTES)
        except MemoryBudgetExceeded as error:
            self._source.violations.report(rules.LIMIT_EXCEEDED, event, str(error))
        self._early_events.append(event)

    def _flush_early_events(self) -> None:
        for event in self._early_events:
            self._forward_out_of_band(event, {})
        self._early_events.clear()

    def _forward_out_of_band(self, event: Event, changes: Json) -> None:
        if isinstance(event, events.Keepalive) and get_wire_type(event) != event.type:
            changes["type"] = event.type
        if isinstance(event, events.UnknownEvent) and event.get("error"):  # the SDKs raise at this key
            changes["error"] = None
            changes["error_detail"] = event.get("error")
        output_item = self._items.find_output_item(event.item_id)
        if output_item is not None:  # an unknown event about an item must still refer to that item
            address: Json = {"item_id": output_item.id, "output_index": output_item.index}
            changes.update({key: value for key, value in address.items() if event.get(key, value) != value})
        if self._emitter.has_source_numbers and not changes:
            self._emitter.emit_unnumbered(event)  # its number may be from another counter
        else:
            self._emitter.forward(event, changes)

    # Restarts

    def _was_emitted(self, source_item: ItemState) -> bool:
        """Return True if a client may have displayed or executed part of the item. Reasoning is neither."""
        return source_item in self._items.output_items and source_item.type != "reasoning"

    def _has_emitted_abandoned_item(self) -> bool:
        assert self._source.attempts is not None
        abandoned_items = self._source.attempts.abandoned_items
        while self._unemitted_count < len(abandoned_items):
            if self._was_emitted(abandoned_items[self._unemitted_count]):
                return True
            self._unemitted_count += 1
        return False

    def _has_joined_attempts(self) -> bool:
        """Return True if a client has received output of an attempt that the server then abandoned."""
        attempts = self._source.attempts
        if attempts is None:
            return False
        for item in self._source.state.items_in_arrival_order:
            # After a restart under the same ids, only the done event shows that the deltas were mixed.
            has_mixed_deltas = attempts.restart_ordinal > 0 and self._source.violations.has_violation(
                rules.DONE_DIFFERS, item
            )
            if (item.is_abandoned or has_mixed_deltas) and self._was_emitted(item):
                return True
        return False

    # The end

    def _finalize_output(self, outcome: Outcome) -> list[Item]:
        return OutputFinalizer(self._items, self._emitter, outcome).finalize_output(
            self._source.state.get_items()
        )

    def _emit_terminal_event(self, event: events.TerminalEvent) -> None:
        self._start_response()
        outcome = self._source.state.outcome
        output = self._finalize_output(outcome)
        if self._is_terminal_event_correct(event, output):
            self._emitter.forward(event)
        else:
            changes = {"id": self.get_state().id, "status": outcome.value, "output": output}
            self._emitter.forward(
                event, {"type": f"response.{outcome}", "response": replace_fields(event.response, changes)}
            )

    def _is_terminal_event_correct(self, event: events.TerminalEvent, output: list[Item]) -> bool:
        """Return True if a client would read the same from `event` as from one with `output`."""
        response = event.response
        outcome = self._source.state.outcome
        if (
            response.id != self.get_state().id
            or response.status != outcome
            or get_wire_type(event) != f"response.{outcome}"
        ):
            return False
        listed_items = response.output
        return len(output) == len(listed_items) and all(
            map(_is_equivalent, output, listed_items, strict=True)
        )

    def _get_error(self) -> ServerError:
        error = self._source.state.error
        if error is not None and (error.message or error.code):
            return error
        return failure.build_server_error(self._explain_outcome(self._source.state, self.get_state()))

    def _emit_failure(self, event: events.TerminalEvent | None, error: ServerError | None = None) -> None:
        source_state = self._source.state
        has_sent_error = self.get_state().outcome is Outcome.FAILED
        if not has_sent_error or source_state.response is not None or source_state.items_in_arrival_order:
            self._start_response()
        if self._has_joined_attempts():
            output = assemble_items(self.get_state().get_items(), Outcome.FAILED)
        else:
            output = self._finalize_output(Outcome.FAILED)
        response = failure.get_response_or_placeholder(source_state.response)
        response = replace_fields(response, {"id": self.get_state().id or PLACEHOLDER_RESPONSE_ID})
        event_fields = failure.build_failure_events(
            response, error or self._get_error(), output, has_sent_error=has_sent_error
        )
        failed_fields = event_fields.pop()
        for fields in event_fields:
            self._emitter.emit(fields)
        if event is None:
            self._emitter.emit(failed_fields)
            return
        stated_error = event.response.get("error")
        has_reason = (
            isinstance(stated_error, dict)
            and stated_error.get("message")
            and isinstance(stated_error.get("code"), str)
        )
        self._emitter.forward(
            event, {} if has_reason and self._is_terminal_event_correct(event, output) else failed_fields
        )


def _find_snapshot_changes(response: Response, response_id: str | None) -> Json:
    changes: Json = {} if response.id == response_id else {"id": response_id}
    if response.output:  # clients would append the streamed items to these
        changes["output"] = []
    return {"response": replace_fields(response, changes)} if changes else {}


def _is_equivalent(item: Item, listed_item: Item) -> bool:
    if item.type != listed_item.type or item.id != listed_item.id or item.call_id != listed_item.call_id:
        return False
    if item.name != listed_item.name or item.phase != listed_item.phase:
        return False
    if item.status != listed_item.status and not (item.status == "completed" and listed_item.status is None):
        return False
    for delta_type in delta_types.get_string_delta_types(item.type):
        if delta_type.read_values(item) != delta_type.read_values(listed_item):
            return False
    return not isinstance(item, Call) or get_payload(item) == get_payload(listed_item)
