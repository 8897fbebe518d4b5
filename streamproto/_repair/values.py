"""Repairs the events inside an item. Each value of the source stream gets an output value."""

from typing import cast, final

from .. import events
from .._codec.models import replace_fields
from .._json.codec import Json
from .._state import delta_types
from .._state.assembly import prepend_added_brace
from .._state.records import ItemState, ValueState
from .._state.transitions import ValueStatus
from .._writer.emitter import Emitter, build_address
from ..events import Event
from .items import ItemRepairer, find_changed_fields


@final
class ValueRepairer:
    __slots__ = ("_emitter", "_items", "_output_values")

    def __init__(self, items: ItemRepairer, emitter: Emitter) -> None:
        self._items = items
        self._emitter = emitter
        self._output_values: dict[ValueState, ValueState] = {}

    def forward_delta(self, source_value: ValueState, event: Event) -> bool:
        """Emit `event` and return True if it is a delta that needs no change, except perhaps its number."""
        output_value = self._output_values.get(source_value)
        if output_value is None or output_value.delta_type is None:
            return False
        if type(event) is not output_value.delta_type.delta_class or not output_value.is_writable():
            return False
        if not _is_addressed_to(output_value, event):
            return False
        self._emitter.append_event(self._emitter.assign_number(event))
        return True

    def handle_event(self, source_value: ValueState, event: Event) -> None:
        delta_type = source_value.delta_type
        is_delta = delta_type is not None and type(event) is delta_type.delta_class
        output_item = self._items.get_open_item(source_value.item, is_delta)
        if output_item is None:
            return
        output_value = self._output_values.get(source_value)
        # Clients add an `output_text` part to the answer even if it is inside reasoning. Such a part is
        # left to the item's done event.
        fits_item = delta_type is not None and delta_type.item_type == output_item.type
        if type(event) is source_value.container.added_class:
            if output_value is None and (fits_item or delta_type is None):
                self._emit_added(source_value, output_item, event)
            return

        changes: Json = {}
        if output_value is None or output_value.delta_type is not delta_type:
            if delta_type is None or not fits_item:
                return
            index = source_value.index if delta_type is delta_types.SHELL_OUTPUT else None
            output_value = self._emitter.open_value(output_item, delta_type, index)
            self._output_values[source_value] = output_value
            if is_delta and delta_type is not delta_types.SHELL_OUTPUT:
                # The first emitted delta includes those that arrived before the item could be added.
                text = source_value.get_text()
                if delta_type.part_class is None:
                    text = prepend_added_brace(source_value.item, delta_type, text)
                if text != event.delta:
                    changes["delta"] = text

        if isinstance(event, events.PartEvent):
            self._handle_part_done(source_value, output_value, event)
        elif type(event) is events.OutputTextAnnotationAdded:
            changes = find_changed_fields(event, {"annotation_index": len(output_value.annotations)})
            self._forward(output_value, event, changes)
        elif output_value.is_writable():
            if is_delta or delta_type is None or delta_type is delta_types.SHELL_OUTPUT:
                self._forward(output_value, event, changes)
            elif not _is_provisional(source_value):
                self._handle_value_done(source_value, output_value, event, delta_type.key)

    def _emit_added(self, source_value: ValueState, output_item: ItemState, event: Event) -> None:
        container = source_value.container
        index = len(output_item.values[container]) if container in output_item.values else 0
        changes = find_changed_fields(event, build_address(output_item, container, index))
        if output_item.type == "shell_call" and event.item_id is None:  # as OpenAI sends it
            changes.pop("item_id", None)
        initial_text = ""
        if source_value.delta_type is not None and isinstance(event, events.PartEvent):
            initial_text = delta_types.get_part_text(event.part)
            if initial_text:
                changes["part"] = replace_fields(event.part, {source_value.delta_type.key: ""})
        output_value = cast(ValueState, self._emitter.forward(event, changes))
        self._output_values[source_value] = output_value
        if initial_text:
            self._emitter.emit_delta(output_value, initial_text)

    def _handle_value_done(
        self, source_value: ValueState, output_value: ValueState, event: Event, key: str
    ) -> None:
        text = source_value.done_text
        self._emitter.emit_missing_text(output_value, text)
        is_correct = getattr(event, key) == text and (bool(text) or event.has_value(key))
        self._forward(output_value, event, {} if is_correct else {key: text})

    def _handle_part_done(
        self, source_value: ValueState, output_value: ValueState, event: events.PartEvent
    ) -> None:
        if output_value.status is ValueStatus.CLOSED or _is_provisional(source_value):
            return
        text = source_value.done_text
        part = event.part
        if source_value.get_part() is part and delta_types.get_part_text(part) == text:
            self._emitter.emit_value_done(output_value, text)
            self._forward(output_value, event, {})
        else:
            self._emitter.close_value(output_value, text)

    def _forward(self, output_value: ValueState, event: Event, changes: Json) -> None:
        if not _is_addressed_to(output_value, event):
            changes.update(build_address(output_value.item, output_value.container, output_value.index))
        self._emitter.forward(event, changes)


def _is_addressed_to(value: ValueState, event: Event) -> bool:
    item = value.item
    item_id = event.item_id
    if item_id != item.id and not (item_id is None and item.type == "shell_call"):
        return False
    return event.output_index == item.index and (
        value.container.index_key is None or event.part_index == value.index
    )


def _is_provisional(value: ValueState) -> bool:
    """Return True if the done event of `value` was empty or a placeholder, so it may be replaced."""
    if value.delta_type is None:
        return False
    if not value.done_text:
        return value.has_deltas()
    return value.delta_type.is_placeholder(value.done_text) and not value.has_deltas()
