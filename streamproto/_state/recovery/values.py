"""The general form of the value handlers, for any event that is not the expected one."""

from typing import TYPE_CHECKING, Any, Final

from ... import events
from ...events import Event, StringDeltaEvent
from .. import delta_types
from ..delta_types import BY_EVENT_CLASS, BY_PART_CLASS, DeltaType, get_part_text
from ..records import ValueState
from ..sizes import estimate_part_event_bytes
from ..transitions import VALUE_TABLE, WRITABLE_STATUSES, ItemStatus, ValueInput
from . import addressing, continuation, mismatches, value_addressing

if TYPE_CHECKING:
    from ..machine import ResponseMachine

_UNKNOWN_PART_TYPES: Final[dict[object, DeltaType]] = {
    events.ContentPartAdded: delta_types.UNKNOWN_CONTENT,
    events.ContentPartDone: delta_types.UNKNOWN_CONTENT,
    events.ReasoningSummaryPartAdded: delta_types.UNKNOWN_SUMMARY,
    events.ReasoningSummaryPartDone: delta_types.UNKNOWN_SUMMARY,
}


def find_value_for_delta(machine: ResponseMachine, event: StringDeltaEvent) -> ValueState | None:
    """Return the value to append to, or None if the delta has been ignored or stored as a late one."""
    item_count = len(machine.state.items_in_arrival_order)
    delta_type = BY_EVENT_CLASS[type(event)]
    value = advance_value(machine, event, delta_type, ValueInput.DELTA, None)
    if value is None:
        return None
    if value.done_text:
        mismatches.store_late_delta(machine, value.item, delta_type, event.delta)
        return None
    # If this delta created its item, the next delta has to resolve the address again: only that lookup
    # reports the address warnings that the cache then counts for each further delta.
    is_known_item = len(machine.state.items_in_arrival_order) == item_count
    is_cacheable = (
        is_known_item and value.item.status is not ItemStatus.CLOSED and value.status in WRITABLE_STATUSES
    )
    machine.delta_cache.select_value(value)
    if is_cacheable:
        machine.delta_cache.set_address(event, delta_type, machine.address_warnings)
    return value


def finish_value(machine: ResponseMachine, event: Event) -> ValueState | None:
    delta_type = BY_EVENT_CLASS[type(event)]
    text: str = getattr(event, delta_type.key)
    value = advance_value(machine, event, delta_type, ValueInput.VALUE_DONE, text)
    if value is not None:
        _set_done_text(machine, value, text)
    return value


def add_part(machine: ResponseMachine, event: Any) -> ValueState | None:
    delta_type = _get_part_type(event)
    value = advance_value(machine, event, delta_type, ValueInput.ADD, None, estimate_part_event_bytes(event))
    if value is None:
        return None
    value.was_added = True
    value.part_event = event
    item = value.item
    delta_type = value.delta_type or delta_type
    is_exact = item.status is ItemStatus.OPEN and item.is_id_confirmed and not machine.address_warnings
    machine.delta_cache.select_value(value)
    if is_exact and delta_type.key and delta_type.item_type == item.type:
        machine.delta_cache.set_address(event, delta_type, None)
    text = get_part_text(event._part)
    if text and not value.has_deltas():
        machine.delta_cache.write_to_buffer(value, text)
    return value


def finish_part(machine: ResponseMachine, event: Any) -> ValueState | None:
    delta_type = _get_part_type(event)
    text = get_part_text(event._part)
    value = advance_value(
        machine, event, delta_type, ValueInput.PART_DONE, text, estimate_part_event_bytes(event)
    )
    if value is not None and value.delta_type is BY_PART_CLASS.get(type(event._part)):
        value.part_event = event
        if text != value.done_text:
            _set_done_text(machine, value, text)
    return value


def _get_part_type(event: Any) -> DeltaType:
    # `_part` is the slot behind `part`. The property would also locate its JSON, which is rarely needed.
    unknown_type = _UNKNOWN_PART_TYPES[type(event)]
    delta_type = BY_PART_CLASS.get(type(event._part), unknown_type)
    return delta_type if delta_type.container is unknown_type.container else unknown_type


def advance_value(
    machine: ResponseMachine,
    event: Event,
    delta_type: DeltaType,
    input: ValueInput,
    text: str | None,
    byte_count: int = 0,
) -> ValueState | None:
    """Apply `input` to the value that `event` refers to, and create that value if it is new.

    Args:
        text: The complete value, if the event states it.
        byte_count: The memory to reserve for what the caller will store.

    Returns:
        The value, or None if the event is ignored.
    """
    value = value_addressing.resolve_value(machine, event, delta_type, input)
    if value is None:
        return None
    next_status, rule = VALUE_TABLE[value.status][input]
    if rule is not None:
        mismatches.report_value_order(machine, rule, event, value)
    if next_status is None:
        if input is ValueInput.VALUE_DONE and text:
            mismatches.store_late_value(machine, value.item, delta_type, value.get_text(), text)
        return None
    if text is not None and text != (value.done_text or value.get_text()):
        mismatches.check_done_text(machine, event, value, delta_type, input, text)

    if value.item.find_value(value.container, value.index) is None:
        _add_value(machine, event, value, byte_count)
    elif byte_count:
        machine.reservation.reserve_bytes(byte_count)
    value.item.value_bytes += byte_count
    if value.delta_type is not delta_type and (input is ValueInput.DELTA or input is ValueInput.VALUE_DONE):
        value.delta_type = delta_type
    if next_status is not value.status:
        value.status = next_status
        value.status_event_index = machine.context.index
    return value


def _add_value(machine: ResponseMachine, event: Event, value: ValueState, byte_count: int) -> None:
    item = value.item
    if item.status is ItemStatus.ABSENT:
        addressing.add_unannounced_item(machine, event, item)
    machine.reserve_records(event, 0 if value.container.index_key is None else 1, byte_count)
    item.values.setdefault(value.container, {})[value.index] = value
    item.done_matches_deltas = False


def _set_done_text(machine: ResponseMachine, value: ValueState, text: str) -> None:
    """Replace the deltas of `value` with `text`, the value in a done event.

    The deltas are kept if `text` is empty, or is a placeholder such as `{}` that differs from them. A server
    that builds its done events from a template sends those in place of the real value.
    """
    if value.item.repeated_text:
        text = continuation.remove_repeated_text(value, text)
    if not text:
        return
    delta_type = value.delta_type
    if (
        delta_type is not None
        and delta_type.part_class is None
        and delta_type.is_placeholder(text)
        and value.get_text() not in ("", text)
    ):
        return
    value.set_done_text(text, machine.reservation)
