"""Repairs item events. Each item of the source stream gets an output item in the repaired stream.

An event cannot be recalled, so an item is emitted only once that is safe. Until then it is deferred, and
`terminal.py` emits it when the end of the response has shown what it is. These are deferred:

- A call that is added with its arguments, because the server may be about to execute it itself.
- A call without a name or a `call_id` of its own, and a tool search, whose real `call_id` comes last.
- The done event of a call that may be truncated, because some clients execute a call at its done event
  whatever its status.
- Every call that follows one which the server has executed.
- A shell, patch or computer call until its first delta. Without one, it is like a call added whole.
- The events that `deferred_calls.py` retains.
"""

from typing import Final, cast, final

from .. import events, rules
from .._codec.models import build_model, replace_fields
from .._json.codec import Json
from .._state import calls, delta_types
from .._state.assembly import assemble_item
from .._state.machine import ResponseMachine
from .._state.outcome import Outcome
from .._state.payloads import get_payload
from .._state.records import ItemState
from .._state.transitions import ItemStatus
from .._writer.defaults import build_item_fields
from .._writer.emitter import Emitter, find_streamed_fields
from ..events import Event
from ..items import Call, CallOutput, CustomToolCall, FunctionCall, Item, McpApprovalRequest, ToolSearchCall
from .deferred_calls import DeferredCalls, is_needed_before_end
from .inert_calls import has_arguments, merge_call_and_output

NAMED_CALL_CLASSES: Final = (FunctionCall, CustomToolCall)


@final
class ItemRepairer:
    """Emits the added, progress and done events of items.

    Attributes:
        output_items: The item in the repaired stream, for each source item that has been emitted.
        merged_items: For each call that the server executed, the `mcp_call` that was emitted in its place.
            For the output of such a call, None.
        deferred_done: A call's done event that waits for the next event.
    """

    __slots__ = ("_emitter", "_source", "deferred_calls", "deferred_done", "merged_items", "output_items")

    def __init__(self, source: ResponseMachine, emitter: Emitter) -> None:
        self._source = source
        self._emitter = emitter
        self.output_items: dict[ItemState, ItemState] = {}
        self.merged_items: dict[ItemState, ItemState | None] = {}
        self.deferred_calls = DeferredCalls(source)
        self.deferred_done: tuple[ItemState, events.OutputItemDone] | None = None

    def find_output_item(self, item_id: str | None) -> ItemState | None:
        """Return the output item for an id of either stream."""
        source_item = self._source.items.by_id.get(item_id)
        output_item = None if source_item is None else self.output_items.get(source_item)
        return output_item or self._emitter.machine.items.by_id.get(item_id)

    def handle_event(self, source_item: ItemState, event: Event) -> None:
        if source_item in self.merged_items:
            return
        if source_item.type != "message":
            self.deferred_calls.record_output(event.item)
        if type(event) is events.OutputItemAdded:
            item = event.item
            if source_item in self.output_items or self._must_defer(source_item, item):
                return
            if (
                is_executable(item)
                and not isinstance(item, NAMED_CALL_CLASSES)
                and not is_needed_before_end(item)
            ):
                self.deferred_calls.defer_added_event(source_item, event)
            else:
                self._emit_added(source_item, event)
        elif type(event) is events.OutputItemDone:
            self._handle_done(source_item, event)
        else:
            output_item = (
                self.output_items.get(source_item)
                if source_item.is_discarded
                else self.get_open_item(source_item)
            )
            if output_item is not None:
                address = {"item_id": output_item.id, "output_index": output_item.index}
                self._emitter.forward(event, find_changed_fields(event, address))

    def has_deferred_events(self) -> bool:
        """Return True if a source item, or one of its events, has not been emitted yet."""
        if self.deferred_done is not None or self.deferred_calls.has_retained_events():
            return True
        return len(self.output_items) + len(self.merged_items) < len(
            self._source.state.items_in_arrival_order
        )

    def _must_defer(self, source_item: ItemState, item: Item) -> bool:
        if source_item.type == "message" or source_item.type == "reasoning":
            return False
        if is_executable(item) and (has_arguments(item) or isinstance(item, ToolSearchCall)):
            return True
        return not self._can_stream(source_item, item)

    def _can_stream(self, source_item: ItemState, item: Item) -> bool:
        """Return True if `item` can be emitted before it is finished."""
        if self.deferred_calls.has_executed_call and is_executable(item) and not is_needed_before_end(item):
            return False
        return self._find_deferred_call(item) is None and self._can_add(source_item, item)

    def _can_add(self, source_item: ItemState, item: Item) -> bool:
        if isinstance(item, NAMED_CALL_CLASSES) and not (item.name and item.call_id):
            return False
        if source_item.is_hosted_call or self.is_call_id_used(item):
            return False
        return not self._source.violations.has_violation(rules.CALL_ID_REUSED, source_item)

    def is_call_id_used(self, item: Item) -> bool:
        return item.call_id in self._emitter.machine.items.by_call_id and isinstance(item, Call)

    def _find_deferred_call(self, output: Item) -> ItemState | None:
        """Return the call that `output` answers, if it has not been emitted."""
        call = self._source.items.by_call_id.get(output.call_id) if isinstance(output, CallOutput) else None
        if call is not None and call not in self.output_items and is_executable(call.added_item):
            return call
        return None

    def _emit_added(self, source_item: ItemState, event: events.OutputItemAdded) -> None:
        added_item = event.item
        item = self.assign_unique_ids(replace_fields(added_item, find_streamed_fields(added_item)))
        changes = find_changed_fields(event, {"output_index": self._emitter.get_next_index()})
        if item is not added_item:
            changes["item"] = item
        self.output_items[source_item] = cast(ItemState, self._emitter.forward(event, changes))

    def get_open_item(self, source_item: ItemState, has_delta: bool = False) -> ItemState | None:
        """Return the output item if it is open.

        A message or reasoning item that was never added is added now. So is a deferred call that gets a
        delta, since a server does not stream a call that it has already executed.
        """
        output_item = self.output_items.get(source_item)
        if output_item is None and source_item not in self.merged_items:
            if source_item.type == "message" or source_item.type == "reasoning":
                item = build_model(Item, {**build_item_fields(source_item.type), "id": source_item.id})
                output_item = self._emitter.open_item(self.assign_unique_ids(item))
                self.output_items[source_item] = output_item
            elif source_item.status is ItemStatus.OPEN and self._can_stream(
                source_item, source_item.added_item
            ):
                output_item = self._emit_deferred_added(source_item)
                if output_item is None and has_delta:
                    output_item = self.add_finished_item(source_item, source_item.added_item)
        return output_item if output_item is not None and output_item.status is ItemStatus.OPEN else None

    def _emit_deferred_added(self, source_item: ItemState) -> ItemState | None:
        event = self.deferred_calls.pop_added_event(source_item)
        if type(event) is events.OutputItemAdded and event.item.type == source_item.type:
            self._emit_added(source_item, event)
        return self.output_items.get(source_item)

    def emit_deferred_events(self, source_item: ItemState, call: Item) -> None:
        """Emit the retained events of `source_item` that agree with `call`, its final form."""
        output_item = self.output_items.get(source_item)
        if output_item is None and call.call_id == source_item.added_item.call_id:
            output_item = self._emit_deferred_added(source_item)
        if output_item is None or output_item.status is not ItemStatus.OPEN or output_item.type != call.type:
            return
        for event in self.deferred_calls.pop_events(source_item):
            if type(event) is events.OutputItemDone:
                self._emit_done(source_item, event, call)
            elif _agrees_with_call(event, output_item, call):
                self._emitter.forward(event)

    def add_finished_item(self, source_item: ItemState, item: Item) -> ItemState:
        output_item = self._emitter.open_finished_item(self.assign_unique_ids(item))
        self.output_items[source_item] = output_item
        return output_item

    def _handle_done(self, source_item: ItemState, event: events.OutputItemDone) -> None:
        item = assemble_item(source_item, Outcome.IN_PROGRESS)
        if item is not event.item and _has_other_values(item, event.item):
            return  # the done event lacks the value, and the terminal event may have a better one
        output_item = self.output_items.get(source_item)
        if output_item is None:
            call = self._find_deferred_call(item)
            if call is not None:
                self.emit_merged_call(call, source_item, Outcome.IN_PROGRESS)
                return
            if source_item.is_hosted_call and isinstance(item, NAMED_CALL_CLASSES):  # it will have no output
                self.emit_merged_call(source_item, None, Outcome.IN_PROGRESS)
                return
            if (is_executable(item) and not isinstance(item, ToolSearchCall)) or not self._can_add(
                source_item, item
            ):
                return
        elif item.type != output_item.type:
            if has_become_hosted(output_item, item) or not self._can_add(source_item, item):
                return
        if item.name == "" and isinstance(item, Call):
            return
        if self.deferred_calls.defer_done_event(source_item, item, event):
            return
        if not calls.may_be_truncated(source_item, item, self._source.violations):
            self._emit_done(source_item, event, item)
        elif item.status != "incomplete":
            self.deferred_done = (source_item, event)

    def flush_deferred_done(self, next_event: Event, has_output: bool) -> None:
        """The response has continued, so no limit truncated the call. But `next_event` may be its output.

        Args:
            has_output: False if `next_event` is a keepalive or the like, which a server also sends while it
                executes the call.
        """
        assert self.deferred_done is not None
        source_item, event = self.deferred_done
        if not has_output and not is_needed_before_end(source_item.added_item):
            return
        self.deferred_done = None
        call = assemble_item(source_item, Outcome.IN_PROGRESS)
        next_item = next_event.item
        is_answered = isinstance(next_item, CallOutput) and next_item.call_id == call.call_id
        if source_item.is_discarded or source_item.late_deltas or is_answered or call.status == "incomplete":
            return
        self._emit_done(source_item, event, call)

    def _emit_done(self, source_item: ItemState, event: events.OutputItemDone, item: Item) -> None:
        output_item = self.output_items.get(source_item)
        if output_item is None:
            self.output_items[source_item] = self._emitter.emit_finished_item(self.assign_unique_ids(item))
            return
        item = self.restore_emitted_ids(output_item, item)
        if item.type == output_item.type:
            self._emitter.stream_remaining_values(output_item, item)
        changes = find_changed_fields(event, {"output_index": output_item.index})
        if item is not event.item:
            changes["item"] = item
        self._emitter.forward(event, changes)

    def emit_merged_call(self, call: ItemState, output: ItemState | None, outcome: Outcome) -> None:
        """Emit a call that the server executed, and its output, as one item that no client executes."""
        if output is not None and output not in self.output_items:
            self.merged_items[output] = None
        if call not in self.merged_items:
            output_form = None if output is None else assemble_item(output, outcome)
            item = merge_call_and_output(assemble_item(call, outcome), output_form)
            self.merged_items[call] = self._emitter.emit_finished_item(self.assign_unique_ids(item))

    def assign_unique_ids(self, item: Item) -> Item:
        """Return a new `item` with an id and a `call_id` that no emitted item has."""
        emitter = self._emitter
        changes: Json = {}
        if not item.id or item.id in emitter.machine.items.by_id:
            changes["id"] = emitter.generate_id(item.type)
        if item.call_id:
            if self.is_call_id_used(item):
                changes["call_id"] = emitter.make_unique(item.call_id)
        elif isinstance(item, NAMED_CALL_CLASSES):
            changes["call_id"] = emitter.generate_id("call")
        return replace_fields(item, changes)

    def restore_emitted_ids(self, output_item: ItemState, item: Item) -> Item:
        """Return a later form of an item with the id and `call_id` under which it was emitted."""
        changes: Json = {}
        if item.id != output_item.id:
            changes["id"] = output_item.id
        emitted_item = output_item.done_item or output_item.added_item
        if (
            item.call_id != emitted_item.call_id
            and item.type == emitted_item.type
            and not isinstance(item, CallOutput)
        ):
            if emitted_item.call_id or self.is_call_id_used(item):
                changes["call_id"] = emitted_item.call_id
        return replace_fields(item, changes)


def is_executable(item: Item) -> bool:
    """Return True if a client would execute `item`. It only asks its user about an approval request."""
    return isinstance(item, Call) and item.is_for_client and not isinstance(item, McpApprovalRequest)


def has_become_hosted(output_item: ItemState, item: Item) -> bool:
    """Only the terminal output can show this change, because the SDKs raise for a done of another type."""
    return isinstance(output_item.added_item, Call) and calls.is_hosted_item(item)


def _has_other_values(assembled_item: Item, done_item: Item) -> bool:
    if isinstance(done_item, CallOutput):
        return bool(assembled_item.get("output") != done_item.get("output"))
    for delta_type in delta_types.get_string_delta_types(done_item.type):
        if delta_type.read_values(assembled_item) != delta_type.read_values(done_item):
            return True
    return isinstance(done_item, Call) and get_payload(assembled_item) != get_payload(done_item)


def _agrees_with_call(event: Event, output_item: ItemState, call: Item) -> bool:
    """Return True if the delta or value done `event` needs no change, and ends the value of `call`."""
    delta_type = delta_types.BY_EVENT_CLASS.get(type(event))
    if delta_type is None or event.item_id != output_item.id or event.output_index != output_item.index:
        return False
    text = delta_type.container.join_values(call)
    emitted_text = "".join([value.get_text() for value in output_item.get_values(delta_type)])
    if isinstance(event, events.StringDeltaEvent):
        return emitted_text + event.delta == text
    return emitted_text == text and event.get(delta_type.key) == text


def find_changed_fields(event: Event, expected_fields: Json) -> Json:
    """Return the `expected_fields` whose value `event` does not have."""
    return {key: value for key, value in expected_fields.items() if getattr(event, key) != value}
