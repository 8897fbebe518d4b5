"""Writes the items that a caller passes as objects: finished items, and tools that the server runs."""

from .._codec.api import decode
from .._codec.envelopes import EVENT_CLASSES
from .._json.codec import Json
from .._state.records import ItemState
from .._state.transitions import ItemStatus
from .._util.arguments import check_string
from ..errors import UsageError
from ..items import CallOutput, Item
from .defaults import PLACEHOLDER_RESPONSE_ID
from .emitter import WRITER_POLICY, Emitter
from .items import ItemWriter
from .validation import complete_item, validate_model

_DRY_RUN_CREATED_EVENT = decode(
    {"type": "response.created", "sequence_number": 0, "response": {"id": PLACEHOLDER_RESPONSE_ID}}
)


def write_item(items: ItemWriter, item_data: object) -> None:
    """Emit all the events of a finished item. A call's output first closes that call."""
    emitter = items.emitter
    item = _build_new_item(emitter, item_data, "completed")
    _dry_run_item(item)
    answered_call = emitter.machine.items.by_call_id.get(item.call_id)
    if answered_call is not None and answered_call.status is ItemStatus.OPEN:
        items.check_can_close(answered_call)
        items.close_item(answered_call)
    items.close_current_item()
    emitter.emit_finished_item(item)


def _dry_run_item(item: Item) -> None:
    """Raise `ProtocolError` if any event of `item` would, so that it is never partly written."""
    scratch_emitter = Emitter(WRITER_POLICY)
    scratch_emitter.append_event(_DRY_RUN_CREATED_EVENT)
    scratch_emitter.emit_finished_item(item)


def begin_item(items: ItemWriter, item_data: object) -> None:
    """Emit the added event of an item that stays open."""
    item = _build_new_item(items.emitter, item_data, "in_progress")
    items.check_can_close(ItemState(item, None))
    items.close_current_item()
    items.emitter.open_item(item)


def write_progress(emitter: Emitter, item_id: str, step: str, fields: Json) -> None:
    """Emit the event `response.ITEM_TYPE.STEP` for the open item `item_id`."""
    check_string("step", step)
    item = _get_open_item(emitter, item_id)
    event_type = f"response.{item.type}.{step}"
    if event_type not in EVENT_CLASSES:
        raise UsageError(f"an item of type {item.type!r:.100} has no step={step!r:.100}")
    event = decode({"type": event_type, "item_id": item_id, "output_index": item.index, **fields})
    emitter.emit(event.to_dict())


def finish_item(items: ItemWriter, item_id: str, fields: Json) -> None:
    """Emit the done events of the open item `item_id`, with `fields` in its final form."""
    item = _get_open_item(items.emitter, item_id)
    items.check_can_close(item, fields)
    items.close_item(item, "completed", fields)


def _get_open_item(emitter: Emitter, item_id: str) -> ItemState:
    check_string("item_id", item_id)
    item = emitter.machine.items.by_id.get(item_id)
    if item is None:
        raise UsageError(f"unknown item_id={item_id!r:.100}: call begin_item() first")
    if item.status is not ItemStatus.OPEN:
        raise UsageError(f"item_id={item_id!r:.100} is {item.status.value}, expected open")
    return item


def _build_new_item(emitter: Emitter, item_data: object, default_status: str) -> Item:
    """Return the item with its required fields, or raise `UsageError` if it is invalid or reuses an id."""
    item = validate_model(Item, "item", item_data)
    item = complete_item(item, emitter.generate_id(item.type), default_status)
    registry = emitter.machine.items
    if registry.by_id.get(item.id):
        raise UsageError(f"item has id={item.id!r:.100}, which an earlier item has")
    if registry.by_call_id.get(item.call_id) and not isinstance(item, CallOutput):
        raise UsageError(f"item has call_id={item.call_id!r:.100}, which an earlier call has")
    return item
