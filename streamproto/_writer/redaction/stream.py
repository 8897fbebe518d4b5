"""Redacts the events of one response."""

from collections import deque
from typing import Any

from ... import events
from ..._codec.decoder import decode_own_event
from ..._codec.encoder import renumber_event
from ..._json.codec import Json, dump_json, load_json
from ..._json.structure import estimate_parsed_bytes
from ..._state import delta_types
from ..._state.delta_types import BY_EVENT_CLASS, DeltaType
from ...events import Event
from ...limits import Limits
from ..citations import INDEX_KEYS
from .documents import may_have_logprobs, redact_document
from .matching import Matcher
from .registry import ValueRegistry, get_item_id, get_part_delta_type
from .values import ItemRecord, Value

# The fields of an object delta that are fragments. Any other field may be an enumeration.
_FRAGMENT_KEYS = ("stdout", "stderr", "text")
_ADDRESS_KEYS = ("sequence_number", "stream_id", "agent", "item_id", "output_index")
_STRING_DELTA_TYPE_BY_CLASS: dict[object, DeltaType] = {
    delta_type.delta_class: delta_type for delta_type in delta_types.STRING_DELTA_TYPES
}


class StreamRedactor:
    """Appends the redacted form of each event to `output`. An event that needs no change is not copied."""

    def __init__(self, matcher: Matcher, limits: Limits) -> None:
        self.output: list[Event] = []
        self._matcher = matcher
        self._limits = limits
        self._registry = ValueRegistry(matcher, limits)
        self._next_sequence_number: int | None = None
        # The address of the last event, if that was a delta, and its value.
        self._cached_address: object = None
        self._cached_value: Value | None = None

    def handle_event(self, event: Event) -> None:
        delta_type = _STRING_DELTA_TYPE_BY_CLASS.get(type(event))
        if delta_type is not None:
            self._handle_string_delta(event, delta_type)
            return
        self._cached_address = None
        if isinstance(event, events.LifecycleEvent):
            self._handle_snapshot(event)
            return
        fields = event.to_dict()
        is_changed = self._redact_values(event, fields)
        if isinstance(event, events.OutputTextAnnotationAdded):
            self._handle_annotation(event, fields)
        else:
            self._emit_event(event, fields if is_changed else None)

    def release_all_values(self) -> None:
        for item in self._registry.open_items:
            self._release_item(item)
        self._registry.open_items.clear()

    # Output

    def _emit_event(self, event: Event, fields: Json | None = None) -> None:
        """Emit `event`, or the event with the JSON `fields` in its place, without any remaining secret."""
        data = event.raw_json()
        if self._matcher.may_match_json(data):  # always encoded again, since a repeated key can hide a value
            event = self._build_redacted_event(fields or load_json(data), event)
        elif may_have_logprobs(data):
            redacted_event = self._build_redacted_event(fields or load_json(data), event)
            event = event if redacted_event == event else redacted_event
        elif fields is not None:
            event = decode_own_event(dump_json(fields))
        self._append_event(event)

    def _build_redacted_event(self, fields: Json, source_event: Event) -> Event:
        redacted_fields = redact_document(self._matcher, self._limits, fields)
        if "type" in fields and not isinstance(source_event, events.UnknownEvent):
            redacted_fields["type"] = fields["type"]  # it may be an alias of the standard name
        return decode_own_event(dump_json(redacted_fields))

    def _emit_fields(self, fields: Json) -> None:
        self._emit_event(decode_own_event(dump_json(fields)))

    def _append_event(self, event: Event) -> None:
        number = event.sequence_number
        if number is not None:
            if self._next_sequence_number is not None and number != self._next_sequence_number:
                number = self._next_sequence_number
                event = renumber_event(event, number)
            self._next_sequence_number = number + 1
        self.output.append(event)

    # Deltas

    def _handle_string_delta(self, event: Any, delta_type: DeltaType) -> None:
        address = delta_type, event.item_id, event.output_index, event.part_index
        value = self._cached_value
        if value is None or address != self._cached_address:
            value = self._cached_value = self._resolve_value(event, delta_type)
            self._cached_address = address
        text = event.delta
        data = event.raw_json()
        has_logprobs = may_have_logprobs(data)
        if has_logprobs and value.logprob_filter is None:
            value.start_logprobs()
        output = value.append_text(text)
        if output == text and not (has_logprobs or value.scanner.pending or value.annotation_events):
            if self._matcher.may_match_json(data):
                self._emit_event(event)
            else:
                self._append_event(event)
            return

        is_replaced = value.reserve_changes()
        fields = load_json(data)
        self._retain_delta_fields(value, fields, len(data))
        changes: Json = {} if output == text else {"delta": output}
        if value.logprob_filter is not None and isinstance(entries := fields.get("logprobs"), list):
            logprobs = value.logprob_filter.feed_entries(entries, is_final=False, masks_all=is_replaced)
            value.reserve_logprobs(data)
            if logprobs != entries:
                changes["logprobs"] = logprobs
        self._emit_event(event, fields | changes if changes else None)
        self._release_annotations(value, is_final=False)

    def _append_fragment(self, value: Value, parent: Json, key: str, delta_fields: Json) -> bool:
        """Append `parent[key]` to `value`, and replace it with the output. Return True if they differ."""
        text = parent[key]
        parent[key] = value.append_text(text)
        value.reserve_changes()
        if value.scanner.pending:
            self._retain_delta_fields(value, delta_fields, len(dump_json(delta_fields)))
        return bool(parent[key] != text)

    def _retain_delta_fields(self, value: Value, fields: Json, byte_count: int) -> None:
        if byte_count > value.delta_field_bytes:
            self._registry.reservation.reserve_bytes(8 * (byte_count - value.delta_field_bytes))
            value.delta_field_bytes = byte_count
        value.delta_fields = fields

    def _release_value(self, value: Value, stated_text: str = "") -> None:
        """Emit a delta with the text and the logprobs that `value` has withheld, if there are any."""
        change_count = len(value.scanner.changes)
        text = value.release_text(stated_text)
        logprobs = []
        if value.logprob_filter is not None:
            is_replaced = len(value.scanner.changes) > change_count
            logprobs = value.logprob_filter.feed_entries([], is_final=True, masks_all=is_replaced)
        if not text and not logprobs:
            return
        fields = value.delta_fields | {"delta": text}
        if isinstance(value.kind, tuple) and value.kind[1]:
            delta = value.delta_fields["delta"]
            fields["delta"] = (
                delta | {key: "" for key in _FRAGMENT_KEYS if key in delta} | {value.kind[1]: text}
            )
        if logprobs or "logprobs" in fields:
            fields["logprobs"] = logprobs
        self._emit_fields(fields)

    def _release_item(self, item: ItemRecord) -> None:
        for value in list(item.open_values):
            self._release_value(value)
            self._release_annotations(value, is_final=True)

    def _state_text(self, value: Value, text: str) -> str:
        """Release what `value` has withheld, and return the redacted form of its complete `text`."""
        if value in value.item.open_values:
            self._release_value(value, text)
        output = value.state_text(text)
        self._release_annotations(value, is_final=True)
        return output

    # Annotations

    def _handle_annotation(self, event: Event, fields: Json) -> None:
        """Delay an annotation until the text that it refers to is released, since that may move it."""
        item = self._registry.resolve_item(event.item_id, event.output_index)
        if item.type not in (None, "message"):  # a citation in a call's arguments
            value = self._registry.resolve_value(item, delta_types.ARGUMENTS, None)
        else:
            value = self._resolve_value(event, delta_types.TEXT)
        if not value.annotation_events and (value.is_done or _is_text_released(value, fields)):
            self._emit_event(event, fields if _map_annotation(value, fields) else None)
            return
        data = event.raw_json()
        self._registry.reservation.reserve_bytes(len(data) + estimate_parsed_bytes(data))
        value.annotation_events = value.annotation_events or deque()
        value.annotation_events.append(fields)
        self._registry.mark_open(value)

    def _release_annotations(self, value: Value, *, is_final: bool) -> None:
        queue = value.annotation_events
        while queue and (is_final or _is_text_released(value, queue[0])):
            fields = queue.popleft()
            _map_annotation(value, fields)
            self._emit_fields(fields)

    # Other events

    def _resolve_value(self, event: Event, delta_type: DeltaType) -> Value:
        item = self._registry.resolve_item(event.item_id, event.output_index, delta_type.item_type)
        # A reader appends a late delta to the end of its item, whatever part it names.
        is_late_delta = item.is_done and isinstance(event, events.DeltaEvent)
        return self._registry.resolve_value(item, delta_type, None if is_late_delta else event.part_index)

    def _redact_values(self, event: Event, fields: Json) -> bool:
        """Redact the values that `event` writes in its JSON `fields`. Return True if any has changed."""
        delta_type = BY_EVENT_CLASS.get(type(event))
        if delta_type is not None and delta_type is not delta_types.SHELL_OUTPUT:
            return self._finish_value(event, delta_type, fields)
        match event:
            case events.OutputItemAdded() | events.OutputItemDone():
                return self._redact_item(event, fields["item"])
            case events.ContentPartAdded() | events.ReasoningSummaryPartAdded():
                part = fields["part"]
                return self._start_value(event, get_part_delta_type(part), fields, part)
            case events.ContentPartDone() | events.ReasoningSummaryPartDone():
                return self._finish_value(event, get_part_delta_type(fields["part"]), fields["part"])
            case events.ShellCallCommandAdded():
                return self._start_value(event, delta_types.SHELL_COMMAND, fields, fields)
            case events.OutputItemInterrupted():
                item = self._registry.resolve_item(event.item_id, event.output_index)
                self._release_item(item)
                self._registry.exclude_item(item, is_discarded=True)
            case events.ErrorEvent():
                self.release_all_values()
            # Each audio delta is decoded from base64 by itself, so it cannot be split differently.
            case _ if event.type.endswith((".delta", ".done")) and not event.type.endswith("audio.delta"):
                return self._redact_other_value(event, fields)
        return False

    def _start_value(self, event: Event, delta_type: DeltaType | None, fields: Json, parent: Json) -> bool:
        """Handle an added event, whose `parent` object may have the first fragment of a value."""
        if delta_type is None:
            return False
        value = self._resolve_value(event, delta_type)
        if value.is_done:  # the server reuses an index, or sends none
            index = (
                len(value.item.values_by_kind[delta_type]) if event.part_index is None else event.part_index
            )
            value = self._registry.add_value(value.item, delta_type, index)
        text = parent.get(delta_type.key)
        if not text or not isinstance(text, str):
            return False
        keys = (*_ADDRESS_KEYS, delta_type.container.index_key)
        delta_fields = {"type": delta_type.delta_class.type} | {
            key: fields[key] for key in keys if key in fields
        }
        if delta_type is delta_types.TEXT:
            delta_fields["logprobs"] = []
        self._retain_delta_fields(value, delta_fields, len(dump_json(delta_fields)))
        output = value.append_text(text)
        value.reserve_changes()
        return value.replace_string(parent, delta_type.key, output)

    def _finish_value(self, event: Event, delta_type: DeltaType | None, parent: Json) -> bool:
        """Handle a done event, whose `parent` object should have the complete value."""
        if delta_type is None:
            return False
        value = self._resolve_value(event, delta_type)
        value.is_done = True
        text = parent.get(delta_type.key)
        if not isinstance(text, str):
            self._state_text(value, "")
            return False
        return value.replace_string(parent, delta_type.key, self._state_text(value, text))

    def _redact_other_value(self, event: Event, fields: Json) -> bool:
        """Handle a delta or done event of shell output, of a transcript, or of an unknown type."""
        name, _, step = event.type.rpartition(".")
        item = self._registry.resolve_item(event.item_id, event.output_index)
        indexes = {key: fields[key] for key in fields if key.endswith("_index") and key != "output_index"}
        address = repr(sorted(indexes.items()))
        if step == "done":
            for key in ("", *_FRAGMENT_KEYS):
                if (value := item.value_by_key.get(((name, key), address))) is not None:
                    self._release_value(value)
            return False

        delta = fields.get("delta")
        if isinstance(delta, str):
            value = self._registry.resolve_value(item, (name, ""), address)
            return self._append_fragment(value, fields, "delta", fields)
        is_changed = False
        for key in _FRAGMENT_KEYS:
            if isinstance(delta, dict) and isinstance(delta.get(key), str):
                value = self._registry.resolve_value(item, (name, key), address)
                is_changed |= self._append_fragment(value, delta, key, fields)
        return is_changed

    def _redact_item(self, event: Event, fields: Json) -> bool:
        registry = self._registry
        index = event.output_index
        if isinstance(event, events.OutputItemAdded):
            if index in registry.item_by_index:  # a later delta could not address the earlier item
                self._release_item(registry.item_by_index[index])
            return registry.redact_item(
                registry.add_item(get_item_id(fields), index), fields, self._state_text
            )
        item = registry.resolve_item(get_item_id(fields), index, fields.get("type"))
        item.is_done = True
        is_changed = registry.redact_item(item, fields, self._state_text)
        self._release_item(item)
        if index in registry.item_by_index:  # it is another item if the done event changes the type
            self._release_item(registry.item_by_index[index])
        return is_changed

    def _handle_snapshot(self, event: events.LifecycleEvent) -> None:
        # The rest of the response object can be large, and is parsed only if it may have a secret.
        output = [item.to_dict() for item in event.response.output]
        is_changed = self._registry.redact_output(output, self._state_text)
        if isinstance(event, (events.TerminalEvent, events.ResponseCreated)):
            self.release_all_values()
        if self._registry.has_released_prefix():  # the output may join other values than the events did
            registry = ValueRegistry(self._matcher, self._limits)
            is_changed |= registry.redact_output(output, Value.state_text)
        fields = None
        if is_changed:
            fields = event.to_dict()
            fields["response"]["output"] = output
        self._emit_event(event, fields)


def _is_text_released(value: Value, fields: Json) -> bool:
    """Return True if `value` has released the text that the annotation event with `fields` refers to."""
    annotation = fields.get("annotation")
    indexes = [annotation.get(key) for key in INDEX_KEYS] if isinstance(annotation, dict) else []
    return all(index <= value.scanner.position for index in indexes if type(index) is int)


def _map_annotation(value: Value, fields: Json) -> bool:
    """Update the indexes in the `fields` of an annotation event. Return True if any has changed."""
    annotation = fields.get("annotation")
    if (mapped_annotation := value.map_annotation(annotation)) == annotation:
        return False
    fields["annotation"] = mapped_annotation
    return True
