"""Handlers for the events that carry the response object."""

from typing import TYPE_CHECKING, Any, Final

from ... import events, rules
from ..._json.links import ArraySource, set_field
from ..._json.structure import VALUE_BYTES
from ...items import FunctionCall, Item, Message, Reasoning
from ..assembly import get_content_key
from ..delta_types import CONTENT
from ..outcome import Outcome
from ..records import ItemState, ResponseState
from ..recovery import endings, terminal
from ..sizes import estimate_item_bytes

if TYPE_CHECKING:
    from ..machine import ResponseMachine

_COMPLETED: Final = Outcome.COMPLETED
_COMPLETED_CLASS: Final[object] = events.ResponseCompleted
_FUNCTION_CALL_CLASS: Final[object] = FunctionCall
_MESSAGE_CLASS: Final[object] = Message
_REASONING_CLASS: Final[object] = Reasoning


def handle_snapshot(machine: ResponseMachine, event: Any) -> ResponseState:
    """Store the response object of `event` in place of the previous one."""
    data: bytes = event._source
    response = event._response
    state = machine.state
    response_id: str | None = response.id
    if not response_id or (response_id != state.id and state.id):
        machine.violations.report(
            rules.ID_CHANGED, event, "the response's id is absent, or differs from the first"
        )

    context = machine.context
    context.unmeasured_bytes -= len(data)
    if context.unmeasured_bytes < 0:
        byte_count = estimate_item_bytes(data, response._output or ()) + VALUE_BYTES * len(
            response._tools or ()
        )
        if byte_count > machine.snapshot_bytes:
            machine.reservation.reserve_bytes(byte_count - machine.snapshot_bytes)
            machine.snapshot_bytes = byte_count

    if not state.id:
        state.id = response_id
    if response._source is None:
        set_field(response, "_source", (data, "response"))
    state.response = response
    return state


def handle_progress(machine: ResponseMachine, event: Any) -> ResponseState:
    """Handle `response.in_progress` or `response.queued`."""
    state = machine.state
    if event._response is not state.response:  # the decoder reuses the object of `response.created`
        handle_snapshot(machine, event)
    if state.items_in_arrival_order:
        machine.get_attempts().record_snapshot(len(event.response.output))
    return state


def handle_terminal(machine: ResponseMachine, event: Any) -> ResponseState:
    """Handle `response.completed`, `response.incomplete` or `response.failed`."""
    response = event._response
    output: tuple[Item, ...] = response._output or ()
    state = machine.state
    items = state.items_in_arrival_order
    is_success = (
        type(event) is _COMPLETED_CLASS
        and type(event._source) is bytes  # not `response.done`
        and response.status == "completed"
        and response._error is None
        and state.error is None
        and machine.audio_done_indexes is None
        and not state.needs_sorting
    )
    if is_success and _repeats_done_events(items, output):
        handle_snapshot(machine, event)
        if output:
            state.has_beginning = True
        array = ArraySource(response._source, "output")
        for index, item in enumerate(items):
            item.terminal_item = listed_item = output[index]
            item.assembled_item = None
            if listed_item._source is None:
                set_field(listed_item, "_source", (array, index))
        state.outcome = _COMPLETED
    elif is_success and not output and machine.items.are_all_closed() and not machine.sequence.skip_count:
        terminal.report_missing_output(machine, event)  # the ChatGPT backend always omits it
        handle_snapshot(machine, event)
        state.outcome = _COMPLETED
    else:
        reconciliation = terminal.Reconciliation(machine, event, endings.determine_outcome(machine, event))
        reconciliation.check_output()
        handle_snapshot(machine, event)
        items = reconciliation.apply_output()
        if output:
            state.has_beginning = True
    state.terminal_order = items
    return state


def _repeats_done_events(items: list[ItemState], output: tuple[Item, ...]) -> bool:
    """Return True if `output` lists exactly the finished items, in order and with the same content."""
    if len(items) != len(output):
        return False
    for index, item in enumerate(items):
        done_item: Any = item.done_item
        listed_item: Any = output[index]
        item_class = type(listed_item)
        if not item.done_matches_deltas or type(done_item) is not item_class:
            return False
        if item.id is None or item.id != listed_item.id or item.id != done_item.id:
            return False
        if item_class is _MESSAGE_CLASS:
            done_text = item.confirmed_text or CONTENT.join_values(done_item)
            is_same = done_text == CONTENT.join_values(listed_item)
        elif item_class is _FUNCTION_CALL_CLASS:
            is_same = (
                done_item.arguments == listed_item.arguments
                and done_item.name == listed_item.name
                and done_item.call_id == listed_item.call_id
                and listed_item.status != "incomplete"
            )
        else:
            is_same = item_class is _REASONING_CLASS or _is_same_item(done_item, listed_item)
        if not is_same:
            return False
    return True


def _is_same_item(done_item: Item, listed_item: Item) -> bool:
    return (
        done_item.type == listed_item.type
        and done_item.call_id == listed_item.call_id
        and listed_item.status != "incomplete"
        and get_content_key(done_item) == get_content_key(listed_item)
    )
