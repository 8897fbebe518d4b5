"""Handlers for the events that add, finish or report on a whole item."""

from typing import TYPE_CHECKING, Any, Final

from ... import events
from ..._json.codec import is_json
from ..._json.links import set_field
from ...items import Call, CallOutput, CustomToolCall, FunctionCall, Item, Message, OutputText, Reasoning
from ..delta_types import SUMMARY, get_part_text
from ..hosted import HOSTED_CALL_NAMES
from ..records import RECORD_BYTES, ItemState, ValueState
from ..recovery import addressing
from ..recovery import items as recovery
from ..sizes import estimate_item_bytes
from ..transitions import ItemInput, ItemStatus

if TYPE_CHECKING:
    from ..machine import ResponseMachine

_FUNCTION_CALL_CLASS: Final[object] = FunctionCall
_CUSTOM_CALL_CLASS: Final[object] = CustomToolCall
_MESSAGE_CLASS: Final[object] = Message
_TEXT_CLASS: Final[object] = OutputText
_REASONING_CLASS: Final[object] = Reasoning
_HOSTED_CLASSES: Final = frozenset(
    [
        cls
        for cls in Item._classes_by_type.values()
        if not issubclass(cls, (Call, CallOutput, Message, Reasoning))
    ]
)
_OPEN: Final = ItemStatus.OPEN
_ITEM_TYPE_BY_PROGRESS_CLASS: Final[dict[object, str]] = {
    cls: event_type.split(".")[1]
    for event_type, cls in events.Event._classes_by_type.items()
    if issubclass(cls, events.ProgressEvent)
}


def handle_item_added(machine: ResponseMachine, event: Any) -> ItemState | None:
    """Expect an empty item with new ids and the next index."""
    data: bytes = event._source
    added_item = event._item
    item_class = type(added_item)
    registry = machine.items
    call_id: str | None = None
    if item_class is _MESSAGE_CLASS:
        is_expected = not added_item._content
    elif item_class is _FUNCTION_CALL_CLASS or item_class is _CUSTOM_CALL_CLASS:
        call_id = added_item.call_id
        name: str | None = added_item.name
        is_expected = bool(
            call_id and name and name not in HOSTED_CALL_NAMES and call_id not in registry.by_call_id
        )
    elif item_class is _REASONING_CLASS:
        is_expected = not added_item._summary and not added_item._content
    else:
        is_expected = item_class in _HOSTED_CLASSES

    item_id: str | None = added_item.id
    index = registry.next_index
    if not (
        is_expected
        and registry.is_regular
        and machine.remaining_records
        and event.output_index == index
        and item_id
        and item_id not in registry.by_id
    ):
        return recovery.add_item(machine, event)

    context = machine.context
    context.unmeasured_bytes -= len(data)
    if context.unmeasured_bytes < 0:
        machine.reservation.reserve_bytes(RECORD_BYTES + estimate_item_bytes(data, (added_item,)))
    machine.remaining_records -= 1
    machine.delta_cache.clear()
    if added_item._source is None:
        set_field(added_item, "_source", (data, "item"))
    item = ItemState(added_item, index, _OPEN, context.index)
    item.skip_count_at_start = machine.sequence.skip_count
    registry.add_next_item(item, call_id)
    return item


def handle_item_done(machine: ResponseMachine, event: Any) -> ItemState | None:
    """Expect the open item at that index, with the value that its done events have stated."""
    data: bytes = event._source
    done_item = event._item
    registry = machine.items
    item = registry.by_index.get(event.output_index)
    if (
        item is None
        or item.status is not _OPEN
        or not registry.is_regular
        or machine.sequence.skip_count
        or item.id is None
        or item.id != done_item.id
        or type(done_item) is not type(item.added_item)
        or not _is_confirmed_by(machine, item, done_item)
    ):
        return recovery.finish_item(machine, event)

    context = machine.context
    context.unmeasured_bytes -= len(data)
    if context.unmeasured_bytes < 0:
        machine.reservation.reserve_bytes(estimate_item_bytes(data, (done_item,)))
    machine.delta_cache.clear()
    if done_item._source is None:
        set_field(done_item, "_source", (data, "item"))
    item.is_id_confirmed = True
    if item.type == "message" and item.values and item.late_deltas is None:
        part = event._item._content[0]
        item.confirmed_text = part.text if type(part) is _TEXT_CLASS else ""
    registry.close_item(item, context.index)
    item.finish(done_item, True, machine.reservation)
    return item


def _is_confirmed_by(machine: ResponseMachine, item: ItemState, done_item: Any) -> bool:
    """Return True if `done_item` has what was streamed into `item`: nothing, or one finished value."""
    value: ValueState | None = None
    for container in item.values:
        values = item.values[container]
        if value is not None or len(values) != 1:
            return False
        value = values.get(0)
        if value is None or value.status is not container.final_status:
            return False

    item_class = type(done_item)
    is_function_call = item_class is _FUNCTION_CALL_CLASS
    if is_function_call or item_class is _CUSTOM_CALL_CLASS:
        added_call = item.added_item
        text: str = done_item.arguments if is_function_call else done_item.input
        return bool(
            (value is None or value.done_text == text)
            and done_item.name
            and done_item.name == added_call.name
            and machine.items.by_call_id.get(done_item.call_id) is item
            and done_item.call_id == added_call.call_id
            and (not is_function_call or is_json(text))
        )
    if item_class is _MESSAGE_CLASS:
        parts = done_item._content
    elif item_class is _REASONING_CLASS:
        if value is not None and value.container is SUMMARY:
            parts = done_item._summary
            other_parts = done_item._content
        else:
            parts = done_item._content
            other_parts = done_item._summary
        if other_parts:
            return False
    else:
        return value is None and item_class in _HOSTED_CLASSES
    if value is None or not parts:
        return value is None and not parts
    return len(parts) == 1 and get_part_text(parts[0]) == value.done_text


def handle_item_interrupted(
    machine: ResponseMachine, event: events.OutputItemInterrupted
) -> ItemState | None:
    item = machine.items.by_id.get(event.item_id) or machine.items.by_index.get(event.output_index)
    if item is not None:
        machine.delta_cache.clear()
        machine.items.discard_item(item, machine.context.index)
    return item


def handle_item_progress(machine: ResponseMachine, event: events.ProgressEvent) -> ItemState | None:
    """Expect an open item of the hosted tool that the event's type names."""
    item_type = _ITEM_TYPE_BY_PROGRESS_CLASS[type(event)]
    item = machine.items.by_index.get(event.output_index)
    if (
        item is not None
        and item.status is _OPEN
        and item.type == item_type
        and item.id
        and item.id == event.item_id
    ):
        item.is_id_confirmed = True
        return item
    item = addressing.resolve_item(machine, event, item_type, ItemInput.OTHER)
    if item is not None and item.status is ItemStatus.ABSENT:
        addressing.add_unannounced_item(machine, event, item)
    return item
