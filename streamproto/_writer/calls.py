"""Writes function calls and custom tool calls, which may be interleaved and are identified by `call_id`."""

from .._json.codec import Json
from .._state.delta_types import DeltaType
from .._state.records import ItemState
from .._state.transitions import ItemStatus
from .._util.arguments import check_optional_string, check_string
from ..errors import UsageError
from ..items import Item
from .items import ItemWriter
from .validation import validate_model, validate_string


def write_call(
    items: ItemWriter, delta_type: DeltaType, name: str | None, delta: str, call_id: str | None, fields: Json
) -> None:
    """Append `delta` to the call `call_id`, after adding that call if it is new."""
    emitter = items.emitter
    if type(delta) is not str:
        delta = validate_string(delta_type.key, delta)
    check_optional_string("call_id", call_id)
    call = emitter.machine.items.by_call_id.get(call_id)
    if call is None:
        call = _add_call(items, delta_type, name, call_id, fields)
    elif call.type != delta_type.item_type:
        raise UsageError(
            f"call_id={call_id!r:.100} is a {call.type!r:.100}, expected {delta_type.item_type!r}"
        )
    elif call.status is not ItemStatus.OPEN:
        raise UsageError(f"call_id={call_id!r:.100} is {call.status.value}, expected open")
    elif name and name != call.added_item.name:
        raise UsageError(
            f"call_id={call_id!r:.100} has the name {call.added_item.name!r:.100}, got name={name!r:.100}"
        )
    value = emitter.open_value(call, delta_type)
    if not value.is_writable():
        raise UsageError(f"call_id={call_id!r:.100} has had the done event of its {delta_type.key}")
    items.append_text(value, delta)
    if type(call_id) is str and call_id:
        items.call_values[call_id] = value


def _add_call(
    items: ItemWriter, delta_type: DeltaType, name: str | None, call_id: str | None, fields: Json
) -> ItemState:
    if not name:
        raise UsageError(f"name is required for a new call, got name={name!r} and call_id={call_id!r:.100}")
    check_string("name", name)
    emitter = items.emitter
    call_fields = {
        "type": delta_type.item_type,
        "id": emitter.generate_id(delta_type.item_type),
        "call_id": call_id or emitter.generate_id("call"),
        "name": name,
        "status": "in_progress",
        delta_type.key: "",
        **fields,
    }
    call = validate_model(Item, "fields", call_fields)
    if call.type != delta_type.item_type:
        raise UsageError(f"fields has type={call.type!r:.100}, expected {delta_type.item_type!r}")
    if not call.id or call.id in emitter.machine.items.by_id:
        raise UsageError(f"fields has id={call.id!r:.100}, which is empty or belongs to an earlier item")
    items.close_current_item()
    return emitter.open_item(call)


def end_call(items: ItemWriter, call_id: str) -> None:
    """Emit the done events of the open call `call_id`."""
    check_string("call_id", call_id)
    call = items.emitter.machine.items.by_call_id.get(call_id)
    if call is None:
        raise UsageError(f"unknown call_id={call_id!r:.100}: call call() or custom_call() first")
    if call.status is not ItemStatus.OPEN:
        raise UsageError(f"call_id={call_id!r:.100} is {call.status.value}, expected open")
    items.check_can_close(call)
    items.close_item(call)
