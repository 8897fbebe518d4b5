"""Produces the events of a conforming stream, for the writer and for repair.

The emitter has no ordering logic of its own. It passes every event through a state machine, whose records
show what is open, and which raises if an event would violate a rule.
"""

from collections.abc import Mapping
from typing import Final, cast, final

from .. import events, rules
from .._codec.encoder import (
    DeltaTemplate,
    build_event,
    build_snapshot_event,
    renumber_event,
    replace_event_fields,
)
from .._codec.models import replace_fields
from .._codec.required_fields import DefaultsFiller
from .._json.codec import Json
from .._state import assembly, delta_types
from .._state.context import Context, Policy
from .._state.delta_types import DeltaType, ValueContainer
from .._state.machine import ResponseMachine, Target
from .._state.records import ItemState, ValueState
from .._state.transitions import ValueStatus
from ..events import Event
from ..items import Call, Item, McpCall, OutputText, Part, Response
from ..limits import NO_LIMITS

WRITER_POLICY: Final = Policy(frozenset(rules.RULES) - {rules.ARGUMENTS_NOT_JSON.name})
"""Every rule is fatal but one: invalid arguments must reach the client, so that it can tell the model."""

ALWAYS_STREAMED_TYPES: Final = ("message", "reasoning", "function_call", "custom_tool_call", "mcp_call")
"""The item types whose values are always sent as deltas too, because many clients read nothing else."""

_ID_PREFIXES: Final = {
    "call": "call",
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "mcp_call": "mcp",
}


@final
class Emitter:
    """Numbers, completes and checks events, and appends them to `pending_events`.

    Args:
        policy: The rules that the emitted stream must not violate.
        stream_id: The `stream_id` of each new event.
        wire_types: The `type` to write in place of a standard one.

    Attributes:
        has_source_numbers: Every event so far was emitted with the sequence number that it came with.
    """

    __slots__ = (
        "_delta_templates",
        "_wire_types",
        "has_source_numbers",
        "machine",
        "pending_events",
        "stream_id",
        "unsent_events",
    )

    def __init__(
        self, policy: Policy, stream_id: str | None = None, wire_types: Mapping[str, str] | None = None
    ) -> None:
        self.machine = ResponseMachine(Context(policy, NO_LIMITS))
        self.stream_id = stream_id
        self._wire_types = wire_types
        self.pending_events: list[Event] = []
        self.unsent_events: list[Event] | None = None  # a server's list, which also gets each drained event
        self._delta_templates: dict[ValueState, DeltaTemplate] = {}
        self.has_source_numbers = True

    def drain_events(self) -> list[Event]:
        """Return the events that have been emitted since the last call."""
        pending_events = self.pending_events
        self.pending_events = []
        if self.unsent_events is not None:
            self.unsent_events.extend(pending_events)
        return pending_events

    # Events

    def append_event(self, event: Event) -> Target:
        """Emit `event` exactly as it is."""
        target = self.machine.receive(event)
        self.pending_events.append(event)
        return target

    def emit_unnumbered(self, event: Event) -> Target:
        """Emit `event` with its own sequence number, and with any required fields that it lacks."""
        changes = DefaultsFiller().find_event_changes(event)
        return self.append_event(replace_event_fields(event, changes) if changes else event)

    def emit(self, fields: Json) -> Target:
        """Emit a new event with the JSON `fields`. This takes ownership of the dict."""
        self._add_envelope(fields)
        return self.emit_unnumbered(build_event(fields))

    def emit_snapshot(self, event_class: type[Event], response: Response) -> None:
        """Emit a new lifecycle event that shares `response`, which is valid and costly to decode again."""
        fields: Json = {"type": event_class.type, "response": {}}
        self._add_envelope(fields)
        self.emit_unnumbered(build_snapshot_event(fields, response))

    def _add_envelope(self, fields: Json) -> None:
        """Give the `fields` of a new event their wire type, `stream_id` and `sequence_number`."""
        if self._wire_types:
            fields["type"] = self._wire_types.get(fields["type"], fields["type"])
        if self.stream_id is not None:
            fields["stream_id"] = self.stream_id
        fields["sequence_number"] = self.machine.sequence.expected_number
        self.has_source_numbers = False

    def forward(self, event: Event, changes: Json | None = None) -> Target:
        """Emit an existing event under the next sequence number, with the fields in `changes` replaced."""
        return self.emit_unnumbered(self.assign_number(event, changes))

    def assign_number(self, event: Event, changes: Json | None = None) -> Event:
        """Return `event` with `changes` made, and with a sequence number that is valid for the next event."""
        number = event.sequence_number
        sequence = self.machine.sequence
        # After a keepalive or the like, several numbers are valid, and the server's own choice is kept.
        if number == sequence.expected_number or (
            self.has_source_numbers and sequence.is_in_sequence(number)
        ):
            return replace_event_fields(event, changes) if changes else event
        self.has_source_numbers = False
        if changes:
            return replace_event_fields(event, {**changes, "sequence_number": sequence.expected_number})
        return renumber_event(event, sequence.expected_number)

    # Items

    def get_next_index(self) -> int:
        return len(self.machine.state.items_in_arrival_order)

    def generate_id(self, item_type: str) -> str:
        """Return an unused id. It depends on the response's id and the index, so output is deterministic."""
        response_id = (self.machine.state.id or "").removeprefix("resp_")[:48]
        return self.make_unique(
            f"{_ID_PREFIXES.get(item_type, 'item')}_{response_id}_{self.get_next_index()}"
        )

    def make_unique(self, identifier: str) -> str:
        """Return `identifier`, with a suffix if an item already has it as its id or `call_id`."""
        registry = self.machine.items
        while identifier in registry.by_id or identifier in registry.by_call_id:
            identifier += f"_{self.get_next_index()}"
        return identifier

    def open_item(self, item: Item | Json) -> ItemState:
        """Emit the added event of `item`, at the next index."""
        fields = {"type": "response.output_item.added", "output_index": self.get_next_index(), "item": item}
        return cast(ItemState, self.emit(fields))

    def open_finished_item(self, item: Item) -> ItemState:
        """Add an item that is already finished, in the form that it would have had when it began."""
        if item.type not in ALWAYS_STREAMED_TYPES and not isinstance(item, Call):
            return self.open_item(item)
        changes: Json = {**find_streamed_fields(item), "status": "in_progress"}
        if isinstance(item, McpCall):
            changes["output"] = None
        return self.open_item(replace_fields(item, changes))

    def close_item(self, state: ItemState, item: Item) -> None:
        """Emit every event that `state` still lacks, ending with the done event that has `item`."""
        self.stream_remaining_values(state, item)
        self.emit({"type": "response.output_item.done", "output_index": state.index, "item": item})

    def emit_finished_item(self, item: Item) -> ItemState:
        state = self.open_finished_item(item)
        self.close_item(state, item)
        return state

    def stream_remaining_values(self, state: ItemState, item: Item) -> None:
        """Close the open values of `state`, and stream those that only its final form `item` has."""
        streamed_types: list[DeltaType] = []
        if state.type in ALWAYS_STREAMED_TYPES:
            streamed_types = delta_types.get_string_delta_types(state.type)
        containers = list(state.values)
        for delta_type in streamed_types:
            if delta_type.container not in containers:
                containers.append(delta_type.container)

        for container in containers:
            values = list(state.values[container].values()) if container in state.values else []
            texts = _align_texts(container, item, values)
            for index, value in enumerate(values):
                self.close_value(value, _select_final_text(value, texts[index], len(texts) == 1))
            if not streamed_types or len(texts) == len(values):
                continue
            # Further values can be appended only if `item` agrees with those that were streamed.
            if texts[: len(values)] != [value.get_text() for value in values]:
                continue
            if container.done_class is not None:
                self._stream_parts(state, container, container.get_parts(item)[len(values) :])
            elif texts[0]:
                self.close_value(self.open_value(state, streamed_types[0]), texts[0])

    def _stream_parts(self, state: ItemState, container: ValueContainer, parts: tuple[Part, ...]) -> None:
        """Stream all of `parts`, or none if one has no deltas, since the later indexes would be wrong."""
        part_types: list[DeltaType] = []
        for part in parts:
            delta_type = delta_types.BY_PART_CLASS.get(type(part))
            if (
                delta_type is None
                or delta_type.container is not container
                or delta_type.item_type != state.type
            ):
                return
            part_types.append(delta_type)
        for index, part in enumerate(parts):
            value = self.open_value(state, part_types[index])
            text = delta_types.get_part_text(part)
            self.emit_missing_text(value, text)
            if isinstance(part, OutputText):
                for annotation in part.annotations:
                    self.emit_annotation(value, annotation)
            self.close_value(value, text, part)

    # Values

    def open_value(self, state: ItemState, delta_type: DeltaType, index: int | None = None) -> ValueState:
        """Return a value of `delta_type` in `state`, by default the next. Emit its added event, if any."""
        container = delta_type.container
        if index is None:
            index = 0
            if container.index_key is not None and container in state.values:
                index = len(state.values[container])
        if container.added_class is None:
            value = state.find_value(container, index)
            if value is None:
                value = ValueState(state, container, index, delta_type)
                state.values.setdefault(container, {})[index] = value
            return value
        fields: Json = {"type": container.added_class.type, **build_address(state, container, index)}
        if delta_type.part_class is None:
            fields[delta_type.key] = ""
        else:
            fields["part"] = _build_empty_part(delta_type)
        return cast(ValueState, self.emit(fields))

    def emit_delta(self, value: ValueState, text: str) -> None:
        """Emit a delta of `value`. `text` must have no surrogates."""
        template = self._delta_templates.get(value)
        if template is None:
            fields = build_delta_fields(value)
            self._add_envelope(fields)
            template = DeltaTemplate(fields)
            self._delta_templates[value] = template
        self.append_event(template.build_delta(text, self.machine.sequence.expected_number))

    def emit_annotation(self, value: ValueState, annotation: object) -> None:
        fields = _build_value_event(events.OutputTextAnnotationAdded, value)
        fields["annotation_index"] = len(value.annotations)
        fields["annotation"] = annotation
        self.emit(fields)

    def emit_missing_text(self, value: ValueState, text: str) -> None:
        """Emit the end of `text` that the deltas of `value` lack."""
        streamed_text = value.get_text()
        needs_deltas = bool(streamed_text) or value.item.type in ALWAYS_STREAMED_TYPES
        if needs_deltas and len(text) > len(streamed_text) and text.startswith(streamed_text):
            self.emit_delta(value, text[len(streamed_text) :])

    def emit_value_done(self, value: ValueState, text: str, part: Part | None = None) -> None:
        """Emit the done event that states `text`, after any missing delta, unless `value` has had one."""
        delta_type = value.delta_type
        if delta_type is None or not value.is_writable() or delta_type.item_type != value.item.type:
            return
        fields = _build_value_event(delta_type.done_class, value)
        if delta_type is delta_types.SHELL_OUTPUT:
            fields[delta_type.key] = assembly.get_shell_output(value)
        else:
            fields[delta_type.key] = text
            self.emit_missing_text(value, text)
        if delta_type is delta_types.TEXT:
            logprobs = None if part is None else part.get("logprobs")
            fields["logprobs"] = logprobs or []
        elif delta_type is delta_types.ARGUMENTS:
            fields["name"] = value.item.added_item.name
        self.emit(fields)
        self._delta_templates.pop(value, None)

    def close_value(self, value: ValueState, text: str, part: Part | None = None) -> None:
        """Emit the done events that `value` lacks. `part` has the other fields of its final form."""
        self.emit_value_done(value, text, part)
        done_class = value.container.done_class
        if done_class is not None and value.status is not ValueStatus.CLOSED:
            fields = _build_value_event(done_class, value)
            if value.delta_type is None:
                fields["part"] = value.get_part()
            else:
                fields["part"] = assembly.build_part(value.delta_type, text, part, value)
            self.emit(fields)


def _select_final_text(value: ValueState, stated_text: str, is_only_value: bool) -> str:
    """Return the text for the done events of `value`: the item's `stated_text`, or what was streamed."""
    streamed_text = value.get_text()
    if not stated_text or value.done_text:
        return streamed_text
    # Among several values, a text that does not extend the deltas may belong to another one.
    return stated_text if is_only_value or stated_text.startswith(streamed_text) else streamed_text


def _align_texts(container: ValueContainer, item: Item, values: list[ValueState]) -> list[str]:
    """Return the texts that `item` has in `container`, or those of `values` if its parts differ."""
    texts = container.read_values(item)
    streamed_texts = [value.get_text() for value in values]
    if len(texts) < len(values) or (values and "".join(texts) == "".join(streamed_texts)):
        return streamed_texts
    for index, part in enumerate(container.get_parts(item)[: len(values)]):
        if delta_types.BY_PART_CLASS.get(type(part)) is not values[index].delta_type:
            return streamed_texts
    return texts


def find_streamed_fields(item: Item) -> Json:
    """Return the non-empty fields of `item` that are to be streamed, each with its empty value."""
    fields: Json = {}
    if item.type in ALWAYS_STREAMED_TYPES:
        for delta_type in delta_types.get_string_delta_types(item.type):
            key = delta_type.container.path[0]
            if getattr(item, key):
                fields[key] = "" if delta_type.part_class is None else []
    return fields


def _build_empty_part(delta_type: DeltaType) -> Json:
    assert delta_type.part_class is not None
    part: Json = {"type": delta_type.part_class.type, delta_type.key: ""}
    if delta_type is delta_types.TEXT:
        part["annotations"] = []
        part["logprobs"] = []
    return part


def build_address(state: ItemState, container: ValueContainer, index: int) -> Json:
    """Return the fields by which an event refers to the value at `index` of `container`."""
    fields: Json = {"item_id": state.id, "output_index": state.index}
    if container.index_key is not None:
        fields[container.index_key] = index
    return fields


def _build_value_event(event_class: type[Event], value: ValueState) -> Json:
    return {"type": event_class.type, **build_address(value.item, value.container, value.index)}


def build_delta_fields(value: ValueState) -> Json:
    """Return the fields of a delta for `value`, without `delta` itself."""
    assert value.delta_type is not None
    fields = _build_value_event(value.delta_type.delta_class, value)
    if value.delta_type is delta_types.TEXT:
        fields["logprobs"] = []
    return fields
