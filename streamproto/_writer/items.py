"""Writes the deltas of open items, and closes them."""

from typing import Any, Final, final

from .._codec.models import replace_fields
from .._json.codec import Json
from .._json.model import WireObject
from .._state import assembly, delta_types
from .._state.delta_types import DeltaType
from .._state.outcome import Outcome
from .._state.records import ItemState, ValueState
from .._state.transitions import ItemStatus, ResponseStatus, ValueStatus
from .._util.text import split_trailing_surrogate
from ..errors import UsageError
from ..events import Event
from ..items import Item
from .credentials import remove_credentials
from .defaults import build_item_fields
from .emitter import Emitter, build_delta_fields
from .validation import JsonObject, complete_logprobs, validate_model, validate_string

_ITEM_OPEN: Final = ItemStatus.OPEN
_RUNNING: Final = ResponseStatus.RUNNING
_TYPES_WITH_PARTS: Final = ("message", "reasoning")
_NAMED_CALL_TYPES: Final = ("function_call", "custom_tool_call")
_REPLACEMENT_CHARACTER: Final = "\ufffd"


@final
class ItemWriter:
    """Tracks the current item: the message or reasoning that the next text is appended to.

    Calls and hosted tools may be open beside it. The `write_` and `end_` methods take the arguments of
    `ResponseWriter`, and validate them.

    Attributes:
        call_values: By `call_id`, each value that `write_call` has validated and written to.
    """

    __slots__ = (
        "_done_fields",
        "_item",
        "_logprobs",
        "_pending_surrogates",
        "_value",
        "call_values",
        "emitter",
    )

    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self._item: ItemState | None = None
        self._done_fields: Json = {}  # for the done event of `_item`
        self._value: ValueState | None = None  # the open part of `_item`; None between two parts
        self._logprobs: list[Json] = []  # of `_value`
        # The high surrogate at the end of a value's last delta, which the next delta completes.
        self._pending_surrogates: dict[ValueState, str] = {}
        self.call_values: dict[str, ValueState] = {}

    # Deltas

    def extend_current_value(self, delta_type: DeltaType, delta: object) -> list[Event] | None:
        """Append `delta` to the open part and return the events, or return None if it needs another part."""
        return self._extend_value(self._value, delta_type, delta)

    def extend_call(
        self, delta_type: DeltaType, name: object, delta: object, call_id: object
    ) -> list[Event] | None:
        """Append `delta` to a call that is still streaming, or return None if it needs `write_call`."""
        value = self.call_values.get(call_id) if type(call_id) is str else None
        if value is None or not value.is_writable() or value.item.status is not _ITEM_OPEN:
            return None
        if self.emitter.machine.status is not _RUNNING or (name and name != value.item.added_item.name):
            return None
        return self._extend_value(value, delta_type, delta)

    def _extend_value(
        self, value: ValueState | None, delta_type: DeltaType, delta: object
    ) -> list[Event] | None:
        if value is None or value.delta_type is not delta_type or type(delta) is not str:
            return None
        self.append_text(value, delta)
        return self.emitter.drain_events()

    def write_text(self, delta_type: DeltaType, delta: object, phase: object = None) -> None:
        text = validate_string("delta", delta)
        phase_name = validate_string("phase", phase) if phase else None
        if text:
            self.append_text(self._select_value(delta_type, phase_name), text)

    def write_text_with_logprobs(self, delta: object, phase: object, logprobs: Any) -> None:
        text = validate_string("delta", delta)
        phase_name = validate_string("phase", phase) if phase else None
        entries = complete_logprobs(logprobs)
        value = self._select_value(delta_types.TEXT, phase_name)
        fields = build_delta_fields(value)
        fields["delta"] = self._join_surrogates(value, text)
        fields["logprobs"] = entries
        self.emitter.emit(fields)
        self._logprobs += entries

    def write_reasoning(self, delta_type: DeltaType, delta: object, encrypted_content: object) -> None:
        text = validate_string("delta", delta)
        if encrypted_content is not None:
            content = validate_string("encrypted_content", encrypted_content)
            self._select_item("reasoning", None)
            self._done_fields["encrypted_content"] = content
        self.write_text(delta_type, text)

    def write_annotation(self, annotation: object) -> None:
        if self._value is None or self._value.delta_type is not delta_types.TEXT:
            raise UsageError("annotation() requires an open text part: call text() first")
        self.emitter.emit_annotation(self._value, validate_model(WireObject, "annotation", annotation))

    def append_text(self, value: ValueState, text: str) -> None:
        """Emit `text` as a delta of `value`, unless it is empty."""
        if self._pending_surrogates or not text.isascii():
            text = self._join_surrogates(value, text)
        if text:
            self.emitter.emit_delta(value, text)

    def _join_surrogates(self, value: ValueState, text: str) -> str:
        """Return `text` after the pending surrogate of `value`, and retain a trailing high surrogate."""
        text, surrogate = split_trailing_surrogate(self._pending_surrogates.pop(value, "") + text)
        if surrogate:
            self._pending_surrogates[value] = surrogate
        return text

    # Opening

    def _select_item(self, item_type: str, phase: str | None) -> ItemState:
        """Return the current item if it has `item_type` and `phase`. Otherwise replace it with a new one."""
        item = self._item
        if item is not None and item.type == item_type and phase in (None, assembly.get_phase(item)):
            return item
        self.close_current_item()
        fields: Json = {"id": self.emitter.generate_id(item_type), **build_item_fields(item_type)}
        if phase is not None:
            fields["phase"] = phase
        self._item = self.emitter.open_item(fields)
        return self._item

    def _select_value(self, delta_type: DeltaType, phase: str | None) -> ValueState:
        """Return the open part if it has `delta_type` and `phase`. Otherwise replace it with a new one."""
        item = self._select_item(delta_type.item_type, phase)
        if self._value is None or self._value.delta_type is not delta_type:
            self.end_part()
            self._value = self.emitter.open_value(item, delta_type)
        return self._value

    # Closing

    def end_part(self) -> None:
        if self._value is not None:
            self._close_value(self._value)
        self._clear_current_value()

    def end_item(self, fields: Json) -> None:
        if fields:
            if self._item is None:
                raise UsageError(f"no message or reasoning is open to take the fields {', '.join(fields)}")
            self.check_can_close(self._item, fields)
            self._done_fields |= fields
        self.close_current_item()

    def check_can_close(self, item: ItemState, fields: JsonObject | None = None) -> None:
        """Raise `UsageError` if the done event of the open `item`, with `fields` in it, would violate a rule.

        The done events of the item's values precede that event, and cannot be recalled if it is rejected.
        """
        done_item = added_item = item.added_item
        if fields:
            done_item = validate_model(Item, "fields", {**added_item.to_dict(), **fields})
        if item.type in _NAMED_CALL_TYPES and not (done_item.name and done_item.call_id):
            raise UsageError(
                f"{item.describe()} needs a name and a call_id, "
                f"got name={done_item.name!r:.100} and call_id={done_item.call_id!r:.100}"
            )
        if not fields:
            return
        for key in "type", "id", "call_id":
            added_value = getattr(added_item, key)
            if added_value and getattr(done_item, key) != added_value:
                raise UsageError(f"fields cannot change {key}={added_value!r:.100} of {item.describe()}")
        for container, values in item.values.items():
            key = container.path[0]
            streamed_text = "".join([self._get_final_text(value) for value in values.values()])
            if key in fields and streamed_text and container.join_values(done_item) != streamed_text:
                raise UsageError(f"fields has {key} whose text differs from the deltas of {item.describe()}")

    def _get_final_text(self, value: ValueState) -> str:
        """Return the text that `value` will have after `_close_value`."""
        has_unpaired_surrogate = value in self._pending_surrogates and value.is_writable()
        return value.get_text() + (_REPLACEMENT_CHARACTER if has_unpaired_surrogate else "")

    def close_current_item(self) -> None:
        if self._item is not None:
            self.close_item(self._item)

    def close_item(
        self, item: ItemState, status: str = "completed", fields: JsonObject | None = None
    ) -> None:
        """Emit the done events of `item` and its values. `check_can_close` must have passed."""
        for value in item.get_values():
            self._close_value(value)
        changes: Json = {"status": status}
        if fields:
            changes.update(fields)
        for container, values in item.values.items():
            if container.done_class is not None:
                changes[container.path[0]] = [value.get_part() for value in values.values()]
        if item is self._item:
            changes |= self._done_fields
            self.clear_current_item()

        # If the values are parts, `changes` already has all that was streamed.
        form = item.added_item
        if item.type not in _TYPES_WITH_PARTS:
            form = assembly.assemble_item(item, Outcome.IN_PROGRESS)
        form = replace_fields(form, changes)
        if fields:
            form = remove_credentials(form)
        self.emitter.close_item(item, form)

    def _close_value(self, value: ValueState) -> None:
        if self._pending_surrogates.pop(value, None) and value.is_writable():
            self.emitter.emit_delta(value, _REPLACEMENT_CHARACTER)
        part = None
        if value is self._value and self._logprobs and (added_part := value.get_part()):
            part = replace_fields(added_part, {"logprobs": self._logprobs})
        self.emitter.close_value(value, value.get_text(), part)

    def clear_current_item(self) -> None:
        """Stop appending to the current item, without emitting its done events."""
        self._item = None
        self._done_fields = {}
        self._clear_current_value()

    def _clear_current_value(self) -> None:
        self._value = None
        self._logprobs = []

    def synchronize_with_machine(self) -> None:
        """Stop appending to an item or part that an event from the caller has closed."""
        item = self._item
        if item is not None and (item.status is not ItemStatus.OPEN or self.emitter.machine.has_ended()):
            self.clear_current_item()
        elif self._value is not None and self._value.status is not ValueStatus.OPEN:
            self._clear_current_value()
