"""The general form of the item handlers, for any added or done event that is not the expected one."""

from typing import TYPE_CHECKING

from ... import events, rules
from ..._json.codec import is_json
from ...events import Event
from ...items import CustomToolCall, FunctionCall, Item, Message
from .. import delta_types
from ..calls import CALL_CLASSES
from ..delta_types import ValueContainer
from ..hosted import classify_call, is_undecided_call
from ..records import ItemState, ValueState
from ..sizes import count_parts, estimate_item_bytes
from ..transitions import ITEM_TABLE, ItemInput, ItemStatus, ValueStatus
from . import addressing, continuation, mismatches

if TYPE_CHECKING:
    from ..machine import ResponseMachine


def add_item(machine: ResponseMachine, event: events.OutputItemAdded) -> ItemState | None:
    added_item = event.item
    registry = machine.items
    machine.delta_cache.clear()
    if machine.attempts is not None:
        machine.attempts.discard_abandoned_items(machine, event)

    is_call = type(added_item) in CALL_CLASSES
    item = addressing.resolve_added_item(machine, event)
    next_status, rule = ITEM_TABLE[item.status][ItemInput.ADD]
    if rule is not None:
        mismatches.report_item_order(machine, rule, event, item)
    if next_status is None:
        return None
    if is_call:
        _check_added_call(machine, event, item, added_item)

    is_new = item.status is ItemStatus.ABSENT
    _reserve_item(machine, event, item, added_item, 0)
    item.status = next_status
    item.status_event_index = machine.context.index
    if is_new:
        registry.add_item(item, machine.sequence.skip_count)
    else:
        addressing.adopt_unannounced_item(machine, item, added_item)
    if is_call:
        classify_call(machine, item, added_item)
    if machine.is_resumed and item.index is not None:
        first_index = machine.first_added_index
        machine.first_added_index = item.index if first_index is None else min(first_index, item.index)
    return item


def _check_added_call(machine: ResponseMachine, event: Event, item: ItemState, call: Item) -> None:
    _check_call_id_is_unused(machine, event, item, call)
    if not (call.call_id and call.name) and isinstance(call, (FunctionCall, CustomToolCall)):
        addressing.warn_about_field(
            machine, rules.ID_CHANGED, event, item, "name" if call.call_id else "call_id", None
        )


def _check_call_id_is_unused(machine: ResponseMachine, event: Event, item: ItemState, call: Item) -> None:
    other_item = machine.items.by_call_id.get(call.call_id)
    if other_item is not None and other_item is not item:
        message = f"call_id {call.call_id} was used by {other_item.describe()}"
        machine.violations.report(rules.CALL_ID_REUSED, event, message, item)


def finish_item(machine: ResponseMachine, event: events.OutputItemDone) -> ItemState | None:
    done_item = event.item
    registry = machine.items
    machine.delta_cache.clear()
    item = addressing.resolve_done_item(machine, event)
    next_status, rule = ITEM_TABLE[item.status][ItemInput.FINISH]
    if rule is not None:
        mismatches.report_item_order(machine, rule, event, item)
    if next_status is None:
        _keep_repeated_values(machine, item, done_item)
        return None

    if item.repeated_text and type(done_item) is Message:
        done_item = continuation.remove_repeated_text_from_message(item, done_item)
    is_retyped = item.type != done_item.type
    if is_retyped:
        machine.violations.report(
            rules.ITEM_RETYPED, event, f"{item.describe()} was added as a {item.type}", item
        )
    is_call = type(done_item) in CALL_CLASSES
    if is_call:
        _check_done_call(machine, event, item, done_item)
    matches_deltas = True
    value_count = 0
    if not is_retyped:
        for container, values in item.values.items():
            value_count += len(values)
            if not _check_closed_values(machine, event, item, done_item, container, values):
                matches_deltas = False
        if machine.sequence.skip_count > item.skip_count_at_start:
            mismatches.check_item_was_streamed(machine, event, item)
    _reserve_item(machine, event, item, done_item, value_count)

    if item.status is ItemStatus.ABSENT:
        registry.add_item(item, machine.sequence.skip_count)
    registry.close_item(item, machine.context.index)
    if is_retyped:
        item.change_type(done_item)
    if is_call:
        classify_call(machine, item, done_item)
        if is_undecided_call(machine, done_item):
            matches_deltas = False  # so that the terminal event is reconciled, and its tools are read
    item.finish(done_item, matches_deltas, machine.reservation)
    registry.add_ids(item, done_item)
    return item


def _keep_repeated_values(machine: ResponseMachine, item: ItemState, repeated_item: Item) -> None:
    """Keep the values of a second done event for which the first had placeholders."""
    if (
        item.done_item is None
        or item.type != repeated_item.type
        or item.done_item.call_id != repeated_item.call_id
    ):
        return
    for delta_type in delta_types.get_string_delta_types(item.type):
        container = delta_type.container
        stated_text = container.join_values(item.done_item)
        mismatches.store_late_value(
            machine, item, delta_type, stated_text, container.join_values(repeated_item)
        )


def _check_done_call(machine: ResponseMachine, event: Event, item: ItemState, call: Item) -> None:
    _check_call_id_is_unused(machine, event, item, call)
    added_item = item.added_item
    if added_item.call_id and call.call_id != added_item.call_id:
        addressing.warn_about_field(machine, rules.ID_CHANGED, event, item, "call_id", call.call_id or None)
    if not (call.name and call.call_id) and isinstance(call, (FunctionCall, CustomToolCall)):
        if not (call.name or added_item.name):
            machine.violations.report(rules.INVALID_FIELD, event, "item.name: absent", item)
        if not (call.call_id or added_item.call_id):
            machine.violations.report(rules.INVALID_FIELD, event, "item.call_id: absent", item)
    if type(call) is FunctionCall and call.arguments and not is_json(call.arguments):
        mismatches.report_invalid_arguments(machine, event, item, call)


def _check_closed_values(
    machine: ResponseMachine,
    event: Event,
    item: ItemState,
    done_item: Item,
    container: ValueContainer,
    values: dict[int, ValueState],
) -> bool:
    """Report values without a done event. Return True if `done_item` has the deltas of `container`."""
    streamed_texts: list[str] = []
    for value in values.values():
        streamed_texts.append(value.done_text or value.get_text())
        if value.status is ValueStatus.CLOSED or item.started_before_resume:
            continue
        if value.status is not ValueStatus.WRITTEN or (value.was_added and container.done_class is not None):
            message = f"{item.describe()} has a text or part without a done event"
            machine.violations.report(rules.DONE_MISSING, event, message, item)
    if container is delta_types.SHELL_OUTPUTS:
        return bool(getattr(done_item, "output", None))
    streamed_text = "".join(streamed_texts)
    if not streamed_text or streamed_text == container.join_values(done_item):
        return True
    mismatches.report_done_differs(machine, event, item)
    return False


def _reserve_item(
    machine: ResponseMachine, event: Event, item: ItemState, form: Item, value_count: int
) -> None:
    """Reserve memory for `form`, and count its parts unless they were counted as `value_count` values."""
    byte_count = estimate_item_bytes(event._source, (form,))
    new_part_count = count_parts(form) - value_count - item.counted_part_count
    if new_part_count > 0:
        machine.reserve_records(event, new_part_count + (item.status is ItemStatus.ABSENT), byte_count)
        item.counted_part_count += new_part_count
    elif item.status is ItemStatus.ABSENT:
        machine.reserve_records(event, 1, byte_count)
    else:
        machine.reservation.reserve_bytes(byte_count)
