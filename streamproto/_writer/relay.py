"""Keeps a relayed stream consistent when the caller edits or omits its deltas.

The upstream's done events and snapshots still contain the old text. So from the first evidence of an edit,
each of them is rebuilt from the deltas that were really sent. Until then they pass unchanged, because a
server's done event may rightly correct its deltas.
"""

from .. import events
from .._codec.models import replace_fields
from .._json.codec import Json
from .._state import assembly, delta_types
from .._state.machine import ORDERED_CLASSES, ResponseMachine
from .._state.outcome import Outcome
from .._state.records import ItemState, ValueState
from .._state.transitions import VALUE_TABLE, ItemStatus, ValueInput, ValueStatus
from ..events import Event
from ..items import Item, OutputText, Part, Response
from .citations import align_texts
from .emitter import ALWAYS_STREAMED_TYPES

type _PartAddress = tuple[int | None, int | None]  # output_index and content_index


class Relay:
    """Detects edits to one upstream's events, and computes the changes that they require in later events.

    Args:
        machine: The state machine of the stream that is being written.
    """

    def __init__(self, machine: ResponseMachine) -> None:
        self._machine = machine
        self._next_upstream_number: int | None = None  # a higher number shows that an event was omitted
        self._follows_gap = False  # an event was omitted just before the latest one
        self._has_gap = False
        self._is_edited = False
        self._deferred_annotations: dict[_PartAddress, list[events.OutputTextAnnotationAdded]] = {}

    def find_changes(self, event: Event, *, is_modified: bool) -> Json:
        """Return the fields of `event` that have to be replaced, with their new values.

        Args:
            event: The upstream's next event.
            is_modified: Whether the caller constructed or changed it.
        """
        self._detect_omission(event)
        if isinstance(event, events.DeltaEvent):
            self._is_edited |= is_modified
            # The tokens would reveal the old text.
            return {"logprobs": []} if is_modified and event.get("logprobs") else {}
        if not self._is_edited:
            return {}
        if isinstance(event, events.TerminalEvent):
            return {"response": self._rebuild_response(event.response)}
        item = self._find_item(event)
        if item is None:
            return {}
        if isinstance(event, events.OutputItemDone):
            return {"item": _rebuild_item(event.item, item)}
        if isinstance(event, (events.ContentPartDone, events.ReasoningSummaryPartDone)):
            return _find_part_changes(event, item)
        # A hosted tool's value may come only in its done event, so a lack of deltas alone proves nothing.
        may_have_omitted_deltas = self._has_gap if item.type in ALWAYS_STREAMED_TYPES else self._follows_gap
        return _find_value_changes(event, item, may_have_omitted_deltas)

    def _detect_omission(self, event: Event) -> None:
        """Compare the sequence number of `event` with that of the upstream's previous event."""
        number = event.sequence_number
        expected_number = self._next_upstream_number
        if number is None:  # such as the server's own reply to a steer, which must not hide an omission
            return
        if type(event) not in ORDERED_CLASSES:
            if number == expected_number:
                self._next_upstream_number = number + 1
            return
        self._follows_gap = expected_number is not None and number > expected_number
        if self._follows_gap:
            self._has_gap = True
            self._is_edited = True
        self._next_upstream_number = max(number + 1, expected_number or 0)  # the caller may delay a delta

    def _find_item(self, event: Event) -> ItemState | None:
        registry = self._machine.items
        item_id = event.item_id if event.item is None else event.item.id
        return registry.by_id.get(item_id) or registry.by_index.get(event.output_index)

    def _rebuild_response(self, response: Response) -> Response:
        """Return the terminal `response` with the items that were really sent."""
        # Repair cannot stream every item at its true index, but its terminal output has the true order.
        index_by_id = {item.id: index for index, item in enumerate(response.output)}
        items = sorted(
            self._machine.state.get_items(), key=lambda item: index_by_id.get(item.id, len(index_by_id))
        )
        output = []
        for form in assembly.assemble_items(items, Outcome.IN_PROGRESS):
            if form.status == "in_progress":
                form = replace_fields(form, {"status": "incomplete"})
            output.append(form)
        changes: Json = {"output": output}
        if "output_text" in response:  # some servers repeat the answer beside the output
            changes["output_text"] = None
        return replace_fields(response, changes)

    # Annotations

    def defer_annotation(self, event: Event) -> bool:
        """Retain `event` if it annotates text that may have been edited, and return whether it does.

        Its indexes refer to the upstream's text, which only the done event reveals.
        """
        if not self._is_edited or not isinstance(event, events.OutputTextAnnotationAdded):
            return False
        item = self._find_item(event)
        if item is None or item.type != "message":
            return False
        self._deferred_annotations.setdefault((event.output_index, event.part_index), []).append(event)
        return True

    def pop_annotations(self, event: Event, changes: Json) -> list[tuple[Event, Json]]:
        """Return the deferred events to send before `event`, each with its changes.

        Args:
            event: Any event of the upstream. Only the done event of a text or part releases annotations.
            changes: The result of `find_changes(event)`.
        """
        if isinstance(event, events.OutputTextDone):
            old_text = event.text
            new_text = changes.get("text", old_text)
            value_input = ValueInput.VALUE_DONE
        elif isinstance(event, events.ContentPartDone):
            old_text = delta_types.get_part_text(event.part)
            new_text = delta_types.get_part_text(changes.get("part", event.part))
            value_input = ValueInput.PART_DONE
        else:
            return []
        address = (event.output_index, event.part_index)
        # No annotation may be emitted before a done event that is then rejected.
        if address not in self._deferred_annotations or self._is_out_of_order(event, value_input):
            return []
        deferred_events = self._deferred_annotations.pop(address)
        index_map = align_texts(old_text, new_text)
        return [
            (added, {"annotation": added.annotation and index_map.map_annotation(added.annotation)})
            for added in deferred_events
        ]

    def _is_out_of_order(self, event: Event, value_input: ValueInput) -> bool:
        """Return True if the done `event` names no open message, or violates a fatal rule of its value."""
        item = self._find_item(event)
        if item is None or item.type != "message" or item.status is ItemStatus.CLOSED:
            return True
        value = item.find_value(delta_types.CONTENT, event.part_index or 0)
        _, rule = VALUE_TABLE[ValueStatus.ABSENT if value is None else value.status][value_input]
        return rule is not None and rule.name in self._machine.violations.fatal_rules


def _find_part_changes(event: events.PartEvent, item: ItemState) -> Json:
    container = delta_types.CONTENT if isinstance(event, events.ContentPartDone) else delta_types.SUMMARY
    value = item.find_value(container, event.part_index or 0)
    return {} if value is None else {"part": _rebuild_part(event.part, value)}


def _find_value_changes(event: Event, item: ItemState, may_have_omitted_deltas: bool) -> Json:
    """Return the changes that make a value's done event state the deltas that were sent."""
    delta_type = delta_types.BY_EVENT_CLASS.get(type(event))
    if delta_type is None or delta_type is delta_types.SHELL_OUTPUT:
        return {}
    value = item.find_value(delta_type.container, event.part_index or 0)
    if value is None:
        return {delta_type.key: ""} if may_have_omitted_deltas else {}
    text = value.get_text()
    if text == getattr(event, delta_type.key):
        return {}
    changes: Json = {delta_type.key: text}
    if "logprobs" in event:
        changes["logprobs"] = []
    return changes


def _rebuild_part(part: Part, value: ValueState) -> Part:
    """Return `part` with the text that was sent for `value`, and with annotations that refer to that text."""
    text = value.get_text()
    if value.delta_type is None or delta_types.get_part_text(part) == text:
        return part
    changes: Json = {value.delta_type.key: text}
    if isinstance(part, OutputText):
        changes["logprobs"] = []
        if annotations := part.annotations:
            index_map = align_texts(part.text, text)
            changes["annotations"] = [index_map.map_annotation(annotation) for annotation in annotations]
    return replace_fields(part, changes)


def _rebuild_item(done_item: Item, item: ItemState) -> Item:
    """Return `done_item` with the values that were sent for `item`."""
    for container, value_by_index in item.values.items():
        values = list(value_by_index.values())
        if container.done_class is not None:
            parts = container.get_parts(done_item)
            if len(parts) != len(values):
                parts = tuple(part for value in values if (part := value.get_part()))
            new_parts = [_rebuild_part(part, value) for part, value in zip(parts, values, strict=False)]
            done_item = replace_fields(done_item, {container.path[0]: new_parts})
            continue
        delta_type = values[0].delta_type
        if delta_type is not None and delta_type is not delta_types.SHELL_OUTPUT:
            texts = [value.get_text() for value in values]
            done_item = assembly.replace_values(done_item, delta_type, texts, values)
    return done_item
