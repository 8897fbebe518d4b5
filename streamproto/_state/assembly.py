"""Builds the final form of an item from all the events that refer to it.

A server sends each value (a text, or a call's arguments) several times, and the copies may differ. Assembly
uses the first of these sources that has the value:

1. The item's done event.
2. The done event of the part or the text.
3. The terminal output.
4. The concatenated deltas.
5. The item's added event.

Done events have priority because they may correct the deltas, and because the terminal output is unreliable:
Hermes shortens it, and the ChatGPT backend omits it.

Servers that build each event from a template send an empty value, or a placeholder such as `{}`, where they
lack the real value. A placeholder is therefore used only if no source has another value.

Late text consists of the deltas that arrived after their done event. It replaces a placeholder, and is
appended to any other value, unless `_get_late_text` identifies it as a duplicate.
"""

import re
from collections import Counter
from typing import Final

from .._codec.models import build_model, replace_fields
from .._json.codec import Json, find_missing_fields, is_json
from ..items import Call, FunctionCall, Item, Message, Part, Reasoning
from . import delta_types
from .delta_types import DeltaType
from .outcome import Outcome
from .payloads import fill_payload
from .records import ItemState, ValueState
from .transitions import ItemStatus, ValueStatus

ROOT_AGENT_NAMES: Final = (None, "", "/root", "root")

# The other fields of an added item are provisional. Its `encrypted_content`, for example, may be partial.
_CALL_FIELDS_FIXED_WHEN_ADDED: Final = ("id", "call_id", "name", "agent", "caller", "namespace", "async_")
_FIELDS_FIXED_WHEN_ADDED: Final = ("id", "call_id", "name", "role", "phase", "agent", "caller", "namespace")
# `select_values` chooses the whole content of these item types.
_STREAMED_PAYLOAD_TYPES: Final = ("message", "reasoning", "function_call", "custom_tool_call")
_EMPTY_OBJECTS: Final = re.compile(r"\s*+(?:\{\s*+\}\s*+)++")


def select_values(item: ItemState, delta_type: DeltaType) -> list[str]:
    """Return the best values of `delta_type` in `item`."""
    if item.done_matches_deltas and item.done_item is not None and delta_type.part_class is not None:
        values = delta_type.container.read_values(item.done_item, delta_type.part_class)
        if any(values) and item.late_deltas is None:
            return values
    values = _select_stated_values(item, delta_type)
    return values if item.late_deltas is None else _apply_late_text(item, delta_type, values)


def _apply_late_text(item: ItemState, delta_type: DeltaType, values: list[str]) -> list[str]:
    """Return the stated `values` with the text that followed their done event."""
    stated_text = "".join(values)
    late_text = _get_late_text(item, delta_type, stated_text)
    if not late_text:
        return values
    if delta_type.part_class is not None or not values:
        return [*values, late_text]
    if delta_type.is_placeholder(stated_text):
        return [late_text]
    return [*values[:-1], values[-1] + late_text]


def _get_late_text(item: ItemState, delta_type: DeltaType, stated_text: str) -> str:
    """Return the text that followed the done event, or "" if `stated_text` accounts for it."""
    buffer = None if item.late_deltas is None else item.late_deltas.get(delta_type)
    if buffer is None:
        return ""
    late_text = buffer.getvalue().decode()
    if delta_type.is_placeholder(stated_text):
        return "" if late_text in stated_text or delta_type.is_placeholder(late_text) else late_text
    # A late delta that occurs in the value may be new or a repeat. A longer terminal value shows which.
    terminal_text = "".join(delta_type.read_values(item.terminal_item))
    if len(terminal_text) > len(stated_text) and terminal_text.startswith(stated_text):
        confirmed_text = terminal_text[len(stated_text) :]
        return late_text if late_text.startswith(confirmed_text) else confirmed_text
    if delta_type.key == "arguments":
        if is_json(stated_text):
            return ""
        if is_json(stated_text + late_text):
            return late_text
    return "" if late_text in stated_text else late_text


def _select_stated_values(item: ItemState, delta_type: DeltaType) -> list[str]:
    """Return the best values of `delta_type` in `item`, without late text."""
    if delta_type.part_class is None:  # the text of a part is never a placeholder
        values = _select_among_forms(item, delta_type, ignores_placeholders=True)
        if any(values):
            return values
    return _select_among_forms(item, delta_type, ignores_placeholders=False)


def _select_among_forms(item: ItemState, delta_type: DeltaType, *, ignores_placeholders: bool) -> list[str]:
    """Return the values of `delta_type` from the sources in the module docstring, in that priority."""
    done_values = delta_type.read_values(item.done_item)
    if ignores_placeholders:
        done_values = _clear_placeholders(delta_type, done_values)
    if any(done_values) and (item.done_matches_deltas or delta_type is not delta_types.ARGUMENTS):
        return done_values

    terminal_values = delta_type.read_values(item.terminal_item)
    if ignores_placeholders:
        terminal_values = _clear_placeholders(delta_type, terminal_values)
    if any(done_values):  # the done event may have truncated arguments, and the terminal output complete ones
        is_completed_later = is_json("".join(terminal_values)) and not is_json("".join(done_values))
        return terminal_values if is_completed_later else done_values

    values = item.get_values(delta_type)
    streamed_values = [value.get_text() for value in values]
    done_texts = [value.done_text for value in values]
    if ignores_placeholders:
        streamed_values = _clear_placeholders(delta_type, streamed_values)
        done_texts = _clear_placeholders(delta_type, done_texts)
        if any(streamed_values) and _are_empty_arguments(item, delta_type, streamed_values[0]):
            streamed_values = [""]
    best_values = _overlay_values(terminal_values, streamed_values)
    # The done events of an item that began before a resume may be only those of its later parts.
    if any(terminal_values) and any(done_texts) and not item.started_before_resume:
        terminal_omits_parts = len(best_values) < len(values)
        best_values = streamed_values if terminal_omits_parts else _overlay_values(done_texts, best_values)
    best_values = _overlay_values(done_values, best_values)
    if any(best_values):
        return best_values

    added_values = delta_type.read_values(item.added_item)
    if ignores_placeholders:
        added_values = _clear_placeholders(delta_type, added_values)
        # The added event precedes the arguments, so its opening brace is no evidence of a truncation.
        if any(added_values) and _has_added_brace(item, delta_type):
            return best_values
    return _overlay_values(added_values, best_values)


def _clear_placeholders(delta_type: DeltaType, values: list[str]) -> list[str]:
    """Return `values` with "" in place of each placeholder."""
    return ["" if not value or delta_type.is_placeholder(value) else value for value in values]


def _are_empty_arguments(item: ItemState, delta_type: DeltaType, streamed_text: str) -> bool:
    """Return True if `streamed_text` only repeats `{}`, or completes a `{}` that the added event began.

    A streamed `{` alone does not qualify, because it may be the prefix of truncated arguments.
    """
    arguments = prepend_added_brace(item, delta_type, streamed_text)
    return delta_type.key == "arguments" and _EMPTY_OBJECTS.fullmatch(arguments) is not None


def prepend_added_brace(item: ItemState, delta_type: DeltaType, streamed_text: str) -> str:
    """Return `streamed_text` with the opening brace of the arguments, if only the added event has that."""
    if _has_added_brace(item, delta_type) and streamed_text.lstrip().startswith(('"', "}")):
        return delta_type.container.join_values(item.added_item) + streamed_text
    return streamed_text


def _has_added_brace(item: ItemState, delta_type: DeltaType) -> bool:
    return delta_type.key == "arguments" and delta_type.container.join_values(item.added_item).strip() == "{"


def _overlay_values(preferred: list[str], fallback: list[str]) -> list[str]:
    """Return `preferred` with its empty values taken from `fallback`, if both have the same parts."""
    if not any(preferred):
        return fallback if any(fallback) or len(fallback) > len(preferred) else preferred
    if len(preferred) > len(fallback) or "".join(preferred) == "".join(fallback):
        return preferred
    missing_counts = Counter(fallback) - Counter(preferred)  # a value at another index has only moved
    missing_values = [value if missing_counts[value] else "" for value in fallback]
    merged_values = [value or missing_values[index] for index, value in enumerate(preferred)]
    if merged_values == fallback[: len(preferred)]:
        merged_values += [value for value in missing_values[len(preferred) :] if value]
    return merged_values


def assemble_item(item: ItemState, outcome: Outcome) -> Item:
    """Return the best form of `item` in a response that has `outcome`."""
    if item.assembled_item is not None and item.assembled_outcome is outcome:
        return item.assembled_item
    assembled_item = _merge_forms(item, outcome)
    if item.status is ItemStatus.CLOSED:  # a late event that changes the item clears the cache
        item.assembled_item = assembled_item
        item.assembled_outcome = outcome
    return assembled_item


def _merge_forms(item: ItemState, outcome: Outcome) -> Item:
    form = item.done_item or item.terminal_item or item.added_item
    if form is not item.added_item:
        form = _copy_fixed_fields(form, item.added_item)
    if item.done_item is not None and item.terminal_item is not None:
        form = replace_fields(form, find_missing_fields(form.raw_json(), item.terminal_item.raw_json()))
    if item.type not in _STREAMED_PAYLOAD_TYPES and isinstance(form, Call):
        form = fill_payload(fill_payload(form, item.terminal_item), item.added_item)

    is_streaming = item.done_item is None and item.terminal_item is None
    for delta_type in delta_types.get_string_delta_types(item.type):
        texts = select_values(item, delta_type)
        values = item.get_values(delta_type)
        has_better_text = texts != delta_type.read_values(form) and (is_streaming or any(texts))
        if has_better_text or (is_streaming and any([value.annotations for value in values])):
            form = replace_values(form, delta_type, texts, values)
    if item.type == delta_types.SHELL_OUTPUT.item_type:
        form = _add_shell_output(form, item)

    status: str | None
    if item.is_truncated or (isinstance(form, Call) and _has_unconfirmed_value(item, form)):
        status = "incomplete"
    elif item.done_item is not None:
        status = form.status
    else:
        status = _infer_status(item, form, outcome)
    return form if status == form.status else replace_fields(form, {"status": status})


def _copy_fixed_fields(form: Item, added_item: Item) -> Item:
    """Return `form` with the identifying fields that only `added_item` has."""
    names = _CALL_FIELDS_FIXED_WHEN_ADDED if isinstance(form, Call) else _FIELDS_FIXED_WHEN_ADDED
    for name in names:
        if getattr(added_item, name, None) and not getattr(form, name, None):
            missing_fields = find_missing_fields(form.raw_json(), added_item.raw_json())
            keys = {"async", *_FIELDS_FIXED_WHEN_ADDED}
            return replace_fields(form, {key: value for key, value in missing_fields.items() if key in keys})
    return form


def _has_unconfirmed_value(item: ItemState, call: Item) -> bool:
    """Return True if the assembled `call` has a value that the server's own done event contradicts.

    Complete JSON confirms itself. Any other text may be a fragment.
    """
    for delta_type in delta_types.get_string_delta_types(call.type):
        values = delta_type.read_values(call)
        done_values = delta_type.read_values(item.done_item)
        is_contradicted = delta_type.key == "arguments" and any(done_values) and values != done_values
        if item.late_deltas is not None and _get_late_text(
            item, delta_type, "".join(_select_stated_values(item, delta_type))
        ):
            is_contradicted = True
        if is_contradicted and not (delta_type.key == "arguments" and is_json("".join(values))):
            return True
    return False


def replace_values(form: Item, delta_type: DeltaType, texts: list[str], values: list[ValueState]) -> Item:
    """Return `form` with `texts` as its values of `delta_type`. `values` complete any new parts."""
    container = delta_type.container
    key = container.path[0]
    if delta_type.part_class is None:
        field: object = "".join(texts) if container.index_key is None else texts
        if len(container.path) > 1:
            field = {**(getattr(form, key) or {}), container.path[1]: field}
        return replace_fields(form, {key: field})

    parts: list[Part] = []
    index = 0
    for part in container.get_parts(form):
        if type(part) is not delta_type.part_class:
            parts.append(part)
        elif index < len(texts):
            parts.append(
                build_part(delta_type, texts[index], part, values[index] if index < len(values) else None)
            )
            index += 1
    for new_index in range(index, len(texts)):
        value = values[new_index] if new_index < len(values) else None
        parts.append(build_part(delta_type, texts[new_index], None, value))
    return replace_fields(form, {key: parts})


def build_part(delta_type: DeltaType, text: str, part: Part | None, value: ValueState | None) -> Part:
    """Return a part with `text`, and the other fields of `part` or of the part that `value` was given."""
    if part is None and value is not None and type(value.get_part()) is delta_type.part_class:
        part = value.get_part()
    fields: Json = {delta_type.key: text}
    if delta_type is delta_types.TEXT and not getattr(part, "_annotations", None):
        fields["annotations"] = [] if value is None else value.annotations
    if part is not None:
        return replace_fields(part, fields)
    assert delta_type.part_class is not None
    return build_model(Part, {"type": delta_type.part_class.type, **fields})


def _add_shell_output(form: Item, item: ItemState) -> Item:
    value_by_index = {value.index: value for value in item.get_values(delta_types.SHELL_OUTPUT)}
    if not value_by_index or (form is not item.added_item and form.get("output")):
        return form
    output: list[object] = []
    for index in sorted(value_by_index):  # commands finish in any order
        output += get_shell_output(value_by_index[index])
    return replace_fields(form, {"output": output})


def get_shell_output(value: ValueState) -> list[object]:
    """Return the output of one command: that of its done event, or else its joined deltas."""
    if value.status is not ValueStatus.UNANNOUNCED:
        return list(value.shell_output)
    stdout = "".join([chunk.stdout for chunk in value.shell_output])
    stderr = "".join([chunk.stderr for chunk in value.shell_output])
    return [{"stdout": stdout, "stderr": stderr}]


def _infer_status(item: ItemState, form: Item, outcome: Outcome) -> str | None:
    """Return the status of an item that has no done event."""
    if outcome is Outcome.IN_PROGRESS:
        return "in_progress"
    if item.terminal_item is not None:
        status = item.terminal_item.status
        was_streamed = item.status is not ItemStatus.ABSENT
        if status != "in_progress" and (status or not was_streamed or outcome is Outcome.COMPLETED):
            return status
    if outcome is Outcome.COMPLETED:
        values = item.get_values()
        are_values_finished = bool(values) and not any([value.is_writable() for value in values])
        has_complete_arguments = isinstance(form, FunctionCall) and is_json(form.arguments)
        if are_values_finished or has_complete_arguments or isinstance(form, (Message, Reasoning)):
            return "completed"
    return "incomplete"


def get_content_key(form: Item) -> object:
    """Return the text or the call that a client would take from `form`. None for other items."""
    if type(form) is Message:
        return delta_types.CONTENT.join_values(form)
    if type(form) is FunctionCall:
        return form.name, form.arguments
    if isinstance(form, Call) and form.name is not None:
        return form.name, getattr(form, "arguments", None) or getattr(form, "input", "")
    return None


def get_phase(item: ItemState) -> str | None:
    for form in item.done_item, item.terminal_item, item.added_item:
        if form is not None and form.phase:
            return form.phase
    return None


def is_from_root_agent(item: ItemState) -> bool:
    """Return False for an item of a sub-agent, in a multi-agent response."""
    for form in item.done_item, item.terminal_item, item.added_item:
        if form is not None and form.agent is not None:
            return form.agent.agent_name in ROOT_AGENT_NAMES
    return True


def select_texts(items: list[ItemState], delta_type: DeltaType) -> list[str]:
    """Return the best values of `delta_type` in all of `items`."""
    texts: list[str] = []
    for item in items:
        if item.confirmed_text and item.done_matches_deltas and delta_type is delta_types.TEXT:
            texts.append(item.confirmed_text)
        elif item.type == delta_type.item_type:
            texts += select_values(item, delta_type)
    return texts


def assemble_items(items: list[ItemState], outcome: Outcome) -> list[Item]:
    return [assemble_item(item, outcome) for item in items]
