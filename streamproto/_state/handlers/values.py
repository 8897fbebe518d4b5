"""Handlers for the events inside an item: its parts, and the deltas and done events of its values.

The events of one value normally follow each other with the same address, which the `DeltaCache` holds.
"""

from typing import TYPE_CHECKING, Any, Final

from ... import events
from ..._json.structure import VALUE_BYTES, estimate_parsed_bytes
from ...events import Event, StringDeltaEvent
from ...items import Call, ShellOutput
from .. import delta_types
from ..delta_cache import MAX_UNRESERVED_EVENT_BYTES, STRING_OVERHEAD
from ..delta_types import BY_EVENT_CLASS, BY_PART_CLASS, DeltaType
from ..records import RECORD_BYTES, ItemState, ResponseState, ValueState
from ..recovery import addressing
from ..recovery import values as recovery
from ..sizes import estimate_event_bytes, estimate_part_event_bytes
from ..transitions import VALUE_TABLE, ItemInput, ItemStatus, ValueInput, ValueStatus

if TYPE_CHECKING:
    from ..machine import ResponseMachine

# Looking up a member of an enum is slow enough to show in a profile.
_OPEN_ITEM: Final = ItemStatus.OPEN
_OPEN: Final = ValueStatus.OPEN
_WRITTEN: Final = ValueStatus.WRITTEN
_CLOSED: Final = ValueStatus.CLOSED


def handle_part_added(machine: ResponseMachine, event: Any) -> ValueState | None:
    """Expect the empty first part of an open item."""
    part = event._part  # the property `part` would also locate its JSON, which is rarely needed
    delta_type = BY_PART_CLASS.get(type(part))
    event_class: object = type(event)
    if (
        delta_type is None
        or delta_type.container.added_class is not event_class
        or event.part_index != 0
        or getattr(part, delta_type.key)
        or not machine.remaining_records
        or (value := _open_first_value(machine, event, delta_type)) is None
    ):
        return recovery.add_part(machine, event)
    machine.remaining_records -= 1
    value.status = _OPEN
    value.status_event_index = machine.context.index
    value.was_added = True
    value.part_event = event
    return value


def _open_first_value(machine: ResponseMachine, event: Any, delta_type: DeltaType) -> ValueState | None:
    """Create and cache the first value of the item that `event` names exactly, if there is one."""
    index: int | None = event.output_index
    item = machine.items.by_index.get(index)
    if (
        item is None
        or item.values
        or item.status is not _OPEN_ITEM
        or item.type != delta_type.item_type
        or item.id is None
        or item.id != event.item_id
        or len(event._source) > MAX_UNRESERVED_EVENT_BYTES
    ):
        return None
    container = delta_type.container
    value = ValueState(item, container, 0, delta_type)
    cache = machine.delta_cache
    if cache.value is not None:
        cache.select_value(value)
    cache.value = value
    cache.is_reserved = False
    cache.delta_class = delta_type.delta_class
    cache.done_class = delta_type.done_class
    cache.item_id = item.id
    cache.output_index = index
    cache.part_index = event.part_index
    cache.warnings = None
    item.values[container] = {0: value}
    item.is_id_confirmed = True
    return value


def handle_delta(machine: ResponseMachine, event: StringDeltaEvent) -> ValueState | None:
    """Expect a delta for the cached value. Nine events in ten are one."""
    cache = machine.delta_cache
    value = cache.value
    if (
        value is not None
        and type(event) is cache.delta_class
        and event.output_index == cache.output_index
        and event.part_index == cache.part_index
        and (event.item_id == cache.item_id or addressing.has_changing_id(machine, event))
    ):
        if cache.warnings is not None:
            for record in cache.warnings:
                record.count += 1
    else:
        delta_type = BY_EVENT_CLASS[type(event)]
        is_single_string = delta_type.container.index_key is None  # such a value has no added event
        value = _open_first_value(machine, event, delta_type) if is_single_string else None
        if value is None:
            value = recovery.find_value_for_delta(machine, event)
            if value is None:
                return None

    text = event.delta
    free_characters = cache.free_characters - len(text) - STRING_OVERHEAD
    if free_characters < 0:
        cache.write_to_buffer(value, text)
    else:
        cache.free_characters = free_characters
        value.recent_deltas.append(text)
    return value


def handle_value_done(machine: ResponseMachine, event: Event) -> ValueState | None:
    """Expect the done event of the cached value, with the text of its deltas."""
    cache = machine.delta_cache
    value = cache.value
    if (
        value is None
        or value.delta_type is None
        or type(event) is not cache.done_class
        or event.item_id != cache.item_id
        or event.output_index != cache.output_index
        or event.part_index != cache.part_index
    ):
        return recovery.finish_value(machine, event)
    text: str = getattr(event, value.delta_type.key)
    if not text or text != value.get_text():
        return recovery.finish_value(machine, event)

    if value.buffer is None:  # `done_text` replaces `recent_deltas`, and neither is reserved
        cache.is_reserved = False
        value.done_text = text
        value.had_deltas = True
        value.recent_deltas.clear()
    else:
        value.set_done_text(text, machine.reservation)
    value.status = _WRITTEN
    value.status_event_index = machine.context.index
    cache.delta_class = None
    cache.done_class = value.container.done_class
    return value


def handle_part_done(machine: ResponseMachine, event: Any) -> ValueState | None:
    """Expect the part of the cached value, with the text of that value's done event."""
    cache = machine.delta_cache
    value = cache.value
    part = event._part
    if (
        value is None
        or value.delta_type is None
        or type(event) is not cache.done_class
        or event.item_id != cache.item_id
        or event.output_index != cache.output_index
        or event.part_index != cache.part_index
        or type(part) is not value.delta_type.part_class
        or getattr(part, value.delta_type.key) != value.done_text
    ):
        return recovery.finish_part(machine, event)
    if cache.is_reserved or len(event._source) > MAX_UNRESERVED_EVENT_BYTES:
        byte_count = estimate_part_event_bytes(event)
        machine.reservation.reserve_bytes(byte_count)
        value.item.value_bytes += byte_count
    cache.done_class = None
    value.status = _CLOSED
    value.status_event_index = machine.context.index
    value.part_event = event
    return value


def handle_command_added(machine: ResponseMachine, event: events.ShellCallCommandAdded) -> ValueState | None:
    value = recovery.advance_value(machine, event, delta_types.SHELL_COMMAND, ValueInput.ADD, None)
    if value is None:
        return None
    value.was_added = True
    if event.command and not value.has_deltas():
        machine.delta_cache.write_to_buffer(value, event.command)
    return value


def handle_annotation(
    machine: ResponseMachine, event: events.OutputTextAnnotationAdded
) -> ValueState | ItemState | None:
    """Expect an annotation of the cached text."""
    data: bytes = event._source
    byte_count = len(data) + estimate_parsed_bytes(data)
    cache = machine.delta_cache
    value = cache.value
    if (
        value is not None
        and cache.done_class is events.OutputTextDone
        and event.item_id == cache.item_id
        and event.output_index == cache.output_index
        and event.part_index == cache.part_index
    ):
        machine.reservation.reserve_bytes(byte_count)
        value.item.value_bytes += byte_count
    else:
        item = machine.items.by_id.get(event.item_id) or machine.items.by_index.get(event.output_index)
        if item is not None and item.type != "message" and isinstance(item.added_item, Call):
            # A citation within a call's arguments. No item has a field for it, so only the event carries it.
            return addressing.resolve_item(machine, event, item.type, ItemInput.OTHER)
        value = recovery.advance_value(
            machine, event, delta_types.TEXT, ValueInput.ANNOTATE, None, byte_count
        )
    annotation = event.annotation
    if value is not None and annotation is not None:
        value.add_annotation(annotation)
    return value


def handle_shell_output_delta(
    machine: ResponseMachine, event: events.ShellCallOutputContentDelta
) -> ValueState | None:
    byte_count = estimate_event_bytes(event) + RECORD_BYTES
    value = recovery.advance_value(
        machine, event, delta_types.SHELL_OUTPUT, ValueInput.DELTA, None, byte_count
    )
    if value is None or value.status is not ValueStatus.UNANNOUNCED:
        return None
    value.add_shell_output(event.delta)
    return value


def handle_shell_output_done(
    machine: ResponseMachine, event: events.ShellCallOutputContentDone
) -> ValueState | None:
    output = list(event.output)
    byte_count = estimate_event_bytes(event) + 2 * VALUE_BYTES * len(output)
    value = recovery.advance_value(
        machine, event, delta_types.SHELL_OUTPUT, ValueInput.VALUE_DONE, None, byte_count
    )
    if value is None:
        return None
    has_skipped = machine.sequence.skip_count > value.item.skip_count_at_start
    if has_skipped and _join_shell_output(value.shell_output) != _join_shell_output(output):
        machine.sequence.report_gap(event, f"the output of {value.item.describe()} differs from its deltas")
    if output:
        value.shell_output = output
    return value


def _join_shell_output(output: list[ShellOutput]) -> tuple[str, str]:
    return "".join([chunk.stdout for chunk in output]), "".join([chunk.stderr for chunk in output])


def handle_audio(machine: ResponseMachine, event: Event) -> ResponseState | None:
    """Check the order of audio or its transcript, which belong to no item and are not retained."""
    name, _, step = event.type.rpartition(".")
    if machine.audio_done_indexes is None:
        machine.audio_done_indexes = {}
    done_index = machine.audio_done_indexes.get(name)
    status = ValueStatus.UNANNOUNCED if done_index is None else ValueStatus.WRITTEN
    _, rule = VALUE_TABLE[status][ValueInput.DELTA if step == "delta" else ValueInput.VALUE_DONE]
    if rule is not None:
        machine.violations.report(rule, event, f"{name} was finished by event {done_index}")
        return None
    if step == "done":
        machine.audio_done_indexes[name] = machine.context.index
    return machine.state
