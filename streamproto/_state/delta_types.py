"""The table of streamed values: which events build which value of which item."""

from typing import Any, Final, final

from .. import events, items
from ..events import DeltaEvent, DoneEvent, Event
from ..items import Item, Part
from .transitions import ValueStatus

_REFUSAL_CLASS: Final[object] = items.Refusal
_PLACEHOLDERS: Final = ("{}", "", "null", '""')
_MAX_PLACEHOLDER_LENGTH: Final = 8  # with whitespace


@final
class ValueContainer:
    """A field of an item that holds streamed values.

    Attributes:
        path: The keys that lead from the item to the field.
        index_key: The event field that selects one of several values, or None if there is only one.
        added_class: The event that announces a value, if there is one.
        done_class: The event that closes a part, if the values are parts.
        initial_status: The status of a value before its first event.
        final_status: The status of a value that has had all its done events.
    """

    __slots__ = (
        "_slot_name",
        "added_class",
        "done_class",
        "final_status",
        "index_key",
        "initial_status",
        "path",
    )

    def __init__(
        self,
        path: tuple[str, ...],
        index_key: str | None = None,
        added_class: type[Event] | None = None,
        done_class: type[Event] | None = None,
    ) -> None:
        self.path = path
        self.index_key = index_key
        self.added_class = added_class
        self.done_class = done_class
        self.initial_status = ValueStatus.UNANNOUNCED if added_class is None else ValueStatus.ABSENT
        self.final_status = ValueStatus.WRITTEN if done_class is None else ValueStatus.CLOSED
        self._slot_name = path[0] if done_class is None else f"_{path[0]}"

    def get_parts(self, item: Item) -> tuple[Part, ...]:
        return () if self.done_class is None else getattr(item, self.path[0], ())

    def join_values(self, item: Item) -> str:
        """Return the concatenation of `read_values`."""
        value: Any = getattr(item, self._slot_name, None)
        if type(value) is str:
            return value
        if type(value) is tuple and len(value) == 1 and self.done_class is not None:
            return get_part_text(value[0])
        return "".join(self.read_values(item))

    def read_values(self, item: Item, part_class: type[Part] | None = None) -> list[str]:
        """Return the strings that `item` has in this field, or only those in parts of `part_class`."""
        if self.done_class is not None:
            # The private slot has the same parts. Only their text is needed, so their JSON is not located.
            parts: tuple[Part, ...] = getattr(item, self._slot_name, None) or ()
            return [get_part_text(part) for part in parts if part_class is None or type(part) is part_class]
        value: Any = getattr(item, self.path[0], None)
        for key in self.path[1:]:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            return [value]
        return [element for element in value if isinstance(element, str)] if isinstance(value, list) else []


CONTENT: Final = ValueContainer(
    ("content",), "content_index", events.ContentPartAdded, events.ContentPartDone
)
SUMMARY: Final = ValueContainer(
    ("summary",), "summary_index", events.ReasoningSummaryPartAdded, events.ReasoningSummaryPartDone
)
COMMANDS: Final = ValueContainer(("action", "commands"), "command_index", events.ShellCallCommandAdded)
SHELL_OUTPUTS: Final = ValueContainer(("output",), "command_index")


@final
class DeltaType:
    """One kind of streamed value.

    Attributes:
        delta_class: The event that appends to the value.
        done_class: The event that states the complete value.
        key: The value's field in that done event, and in its part.
        item_type: The type of the item that has such values.
        container: The item's field that holds them.
        part_class: The class of their parts, or None if they are plain strings.
    """

    __slots__ = ("container", "delta_class", "done_class", "item_type", "key", "part_class")

    def __init__(
        self,
        delta_class: type[DeltaEvent],
        done_class: type[DoneEvent],
        key: str,
        item_type: str,
        container: ValueContainer,
        part_class: type[Part] | None = None,
    ) -> None:
        self.delta_class = delta_class
        self.done_class = done_class
        self.key = key
        self.item_type = item_type
        self.container = container
        self.part_class = part_class

    def read_values(self, item: Item | None) -> list[str]:
        """Return the values of this type in `item`."""
        return [] if item is None else self.container.read_values(item, self.part_class)

    def is_placeholder(self, value: str) -> bool:
        """Return True if `value` is what a server writes for a call's value that it does not have."""
        if self.part_class is not None or len(value) > _MAX_PLACEHOLDER_LENGTH:
            return False
        return "".join(value.split()) in _PLACEHOLDERS


def _define_string(
    delta_class: type[DeltaEvent], done_class: type[DoneEvent], item_type: str, *path: str
) -> DeltaType:
    """Return the type of a value that is the single string at `path` of its item."""
    return DeltaType(delta_class, done_class, path[-1], item_type, ValueContainer(path))


TEXT: Final = DeltaType(
    events.OutputTextDelta, events.OutputTextDone, "text", "message", CONTENT, items.OutputText
)
REFUSAL: Final = DeltaType(
    events.RefusalDelta, events.RefusalDone, "refusal", "message", CONTENT, items.Refusal
)
REASONING: Final = DeltaType(
    events.ReasoningTextDelta, events.ReasoningTextDone, "text", "reasoning", CONTENT, items.ReasoningText
)
REASONING_SUMMARY: Final = DeltaType(
    events.ReasoningSummaryTextDelta,
    events.ReasoningSummaryTextDone,
    "text",
    "reasoning",
    SUMMARY,
    items.SummaryText,
)
SHELL_COMMAND: Final = DeltaType(
    events.ShellCallCommandDelta, events.ShellCallCommandDone, "command", "shell_call", COMMANDS
)
SHELL_OUTPUT: Final = DeltaType(
    events.ShellCallOutputContentDelta,
    events.ShellCallOutputContentDone,
    "output",
    "shell_call_output",
    SHELL_OUTPUTS,
)
ARGUMENTS: Final = _define_string(
    events.FunctionCallArgumentsDelta, events.FunctionCallArgumentsDone, "function_call", "arguments"
)
CUSTOM_INPUT: Final = _define_string(
    events.CustomToolCallInputDelta, events.CustomToolCallInputDone, "custom_tool_call", "input"
)

# For the events of a part whose type is unknown. They have no `key`, and no value records them as its type.
UNKNOWN_CONTENT: Final = DeltaType(DeltaEvent, DoneEvent, "", "message", CONTENT)
UNKNOWN_SUMMARY: Final = DeltaType(DeltaEvent, DoneEvent, "", "reasoning", SUMMARY)

STRING_DELTA_TYPES: Final = [
    TEXT,
    REFUSAL,
    REASONING_SUMMARY,
    REASONING,
    SHELL_COMMAND,
    ARGUMENTS,
    CUSTOM_INPUT,
    _define_string(events.McpCallArgumentsDelta, events.McpCallArgumentsDone, "mcp_call", "arguments"),
    _define_string(
        events.CodeInterpreterCallCodeDelta,
        events.CodeInterpreterCallCodeDone,
        "code_interpreter_call",
        "code",
    ),
    _define_string(
        events.ApplyPatchCallOperationDiffDelta,
        events.ApplyPatchCallOperationDiffDone,
        "apply_patch_call",
        "operation",
        "diff",
    ),
]
"""Every delta type but `SHELL_OUTPUT`, whose deltas are objects."""

BY_EVENT_CLASS: Final[dict[object, DeltaType]] = {
    cls: delta_type
    for delta_type in [*STRING_DELTA_TYPES, SHELL_OUTPUT]
    for cls in (delta_type.delta_class, delta_type.done_class)
}
BY_PART_CLASS: Final[dict[object, DeltaType]] = {
    delta_type.part_class: delta_type
    for delta_type in STRING_DELTA_TYPES
    if delta_type.part_class is not None
}
_BY_ITEM_TYPE: Final[dict[str, list[DeltaType]]] = {
    delta_type.item_type: [other for other in STRING_DELTA_TYPES if other.item_type == delta_type.item_type]
    for delta_type in STRING_DELTA_TYPES
}


def get_string_delta_types(item_type: str) -> list[DeltaType]:
    """Return the types of the strings that are streamed into an item of `item_type`."""
    return _BY_ITEM_TYPE.get(item_type) or []


def get_part_text(part: Any) -> str:
    text: str = part.refusal if type(part) is _REFUSAL_CLASS else part.text or ""
    return text
