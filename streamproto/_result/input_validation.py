"""One linear pass over input items that both finds the violations and builds the repaired list.

Checking and repair share the pass, so the items change if and only if a violation is reported.

Some rules depend on later items: a call needs an output, reasoning needs a following item, and a
`compaction_trigger` must be last. The result is therefore built as a list of segments. Each reasoning item
and each trigger has its own segment, which is emptied to remove it. Consecutive calls and outputs share a
segment, to which a missing output is appended.

A server validates a chain of requests incrementally. It stores `InputReport.state` with each response,
and passes it to the next call:

    report = validate_input(request_items, state=parent_state)
    state = validate_input(result.to_input(), state=report.state, allow_open_calls=True).state
"""

import binascii
from collections.abc import Container, Iterable
from typing import Final, final

from .._json.codec import Json
from .._util.text import escape_text
from ..rules import Rule, Violation
from . import input_rules as rules
from .input_calls import (
    CALL_TYPES,
    OUTPUT_TYPES,
    accepts_output_type,
    build_call,
    build_placeholder_output,
    convert_output,
    get_answered_id,
    get_program_caller,
    is_placeholder_output,
)
from .input_fields import (
    encode_arguments,
    find_output_only_fields,
    get_item_type,
    get_string,
    has_reasoning_data,
    is_client_message,
    omit_nested_fields,
    remove_item_id,
)
from .input_state import EMPTY_HISTORY, CallIdChain, InputReport, InputState, OpenCall

# On these types `id` pairs a call with its output, so it cannot be changed in one item alone.
_CALL_ID_IN_ID_TYPES: Final = ("mcp_approval_request", "local_shell_call_output")
# The other types require `id`, so theirs is replaced instead of removed.
OPTIONAL_ID_TYPES: Final = OUTPUT_TYPES | {
    "message",
    "reasoning",
    "function_call",
    "custom_tool_call",
    "shell_call",
    "apply_patch_call",
    "tool_search_call",
    "compaction",
    "compaction_trigger",
}
_STATE_CHANGING_TYPES: Final = CALL_TYPES | OUTPUT_TYPES | {"item_reference"}


def validate_input(
    items: Iterable[Json],
    *,
    store: bool = True,
    state: InputState = EMPTY_HISTORY,
    allow_open_calls: bool = False,
    exempt_call_ids: Container[str] = (),
) -> InputReport:
    """Check and repair `items`, without modifying them.

    Args:
        items: Input items as JSON objects.
        store: The request's `store` setting.
        state: The state after the items that precede `items`.
        allow_open_calls: Leave calls without an output open, as at the end of a response's output.
        exempt_call_ids: Calls that need no output, although the item itself does not show that.
    """
    validator = _InputValidator(store, state, exempt_call_ids)
    for item in items:
        validator.process_item(item)
    return validator.build_report(allow_open_calls)


def advance_state(
    state: InputState, items: list[Json], store: bool, exempt_call_ids: Container[str]
) -> InputState:
    """Return the `state` of the report of `validate_input`, which documents the arguments."""
    if not state.open_calls and _STATE_CHANGING_TYPES.isdisjoint(map(get_item_type, items)):
        return state
    return validate_input(items, store=store, state=state, exempt_call_ids=exempt_call_ids).state


@final
class _CallLocation:
    """An open call and its position.

    Attributes:
        item: The call's item. None for a call from `InputState`.
        reference_count: The number of item references before the call.
    """

    def __init__(
        self, call: OpenCall, item: Json | None, index: int, segment: list[Json], reference_count: int
    ) -> None:
        self.call = call
        self.item = item
        self.index = index
        self.segment = segment
        self.segment_offset = len(segment)
        self.reference_count = reference_count


@final
class _Answer:
    """An answered call, and the position of its output, which is about to be appended to `segment`."""

    def __init__(self, location: _CallLocation, segment: list[Json]) -> None:
        self.location = location
        self.segment = segment
        self.segment_offset = len(segment)


@final
class _InputValidator:
    """The state of one pass."""

    def __init__(self, store: bool, state: InputState, exempt_call_ids: Container[str]) -> None:
        self._store = store
        self._initial_state = state
        self._exempt_call_ids = exempt_call_ids
        self._index = -1
        self._violations: list[Violation] = []

        first_segment: list[Json] = []
        self._segments = [first_segment]
        self._call_segment: list[Json] | None = first_segment  # None unless the last segment holds calls
        self._pending_reasoning: list[tuple[int, list[Json]]] = []
        self._pending_trigger: tuple[int, list[Json]] | None = None

        self._item_ids: set[str] = set()
        self._turn_items: dict[str, Json] = {}  # the model's items since the last client item, by id
        self._reference_count = 0

        self._open_calls: dict[str, _CallLocation] = {}
        for call_id, call in state.open_calls.items():
            self._open_calls[call_id] = _CallLocation(call, None, 0, first_segment, 0)
        self._answers: dict[str, _Answer] = {}
        self._earlier_custom_call_ids: set[str] | None = None
        self._unmatched_outputs: dict[str, Json] = {}

    def process_item(self, item: Json) -> None:
        self._index += 1
        if self._pending_trigger is not None:
            self._remove_pending_trigger(*self._pending_trigger)
        item_type = get_item_type(item)
        if item_type == "image_generation_call" and item.get("status") == "failed":
            self._report_violation(rules.FAILED_IMAGE_CALL, "the image_generation_call has status='failed'")
            return
        is_from_client = (
            item_type in OUTPUT_TYPES or item_type == "compaction_trigger" or is_client_message(item)
        )
        repaired_item = self._check_id(self._check_fields(item, item_type), item_type, is_from_client)
        if repaired_item is None:
            return

        if item_type in CALL_TYPES:
            is_kept = self._add_call(repaired_item)
        elif item_type in OUTPUT_TYPES:
            is_kept = self._add_output(repaired_item)
        else:
            is_kept = True
            self._add_other_item(repaired_item, item_type)

        if is_kept and is_from_client:
            self._remove_pending_reasoning()
            self._turn_items.clear()
        elif is_kept and item_type != "reasoning":
            self._pending_reasoning.clear()

    def build_report(self, allow_open_calls: bool) -> InputReport:
        self._remove_pending_reasoning()
        open_calls = {}
        for call_id, location in self._open_calls.items():
            requires_output = self._requires_output(location)
            if call_id in self._unmatched_outputs or (requires_output and not allow_open_calls):
                self._add_missing_output(call_id, location)
            else:
                open_calls[call_id] = OpenCall(location.call.type, requires_output, location.call.caller)

        chain = self._initial_state.answered_custom_calls
        custom_call_ids = [
            call_id
            for call_id, answer in self._answers.items()
            if answer.location.call.type == "custom_tool_call"
        ]
        if custom_call_ids:
            chain = CallIdChain(frozenset(custom_call_ids), chain)
        if self._violations:
            self._violations.sort(key=lambda violation: violation.index)
        return InputReport(
            self._violations,
            [item for segment in self._segments for item in segment],
            InputState(open_calls, chain, self._has_unknown_items()),
        )

    def _report_violation(self, rule: Rule, message: str, index: int | None = None) -> None:
        """Record a violation of `rule` by the input item at `index`, which defaults to the current item."""
        index = self._index if index is None else index
        self._violations.append(rules.InputViolation(rule.name, rule.severity, message, index))

    # Rules on one item

    def _check_fields(self, item: Json, item_type: str) -> Json:
        if names := find_output_only_fields(item):
            self._report_violation(rules.OUTPUT_ONLY_FIELD, f"not accepted as input: {', '.join(names)}")
            item = omit_nested_fields(item, names)
        if item_type == "function_call" or (item_type == "mcp_call" and "arguments" in item):
            arguments = encode_arguments(item.get("arguments"))
            if arguments != item.get("arguments"):
                self._report_violation(
                    rules.ARGUMENTS_NOT_JSON, f"the arguments of the {item_type} are not JSON text"
                )
                item = item | {"arguments": arguments}
        return item

    def _check_id(self, item: Json, item_type: str, is_from_client: bool) -> Json | None:
        """Return `item` with an acceptable `id`, or None if the item must be removed."""
        item_id = get_string(item, "id")
        if not item_id or item_type in _CALL_ID_IN_ID_TYPES:
            return item
        is_exact_copy = self._turn_items.get(item_id) == item
        if not is_from_client:
            self._turn_items[item_id] = item

        if len(item_id) > rules.MAX_ITEM_ID_LENGTH:
            message = f"id has {len(item_id)} characters, and the maximum is {rules.MAX_ITEM_ID_LENGTH}"
            self._report_violation(rules.ITEM_ID_TOO_LONG, message)
        elif item_type == "reasoning" and not self._store and not item.get("encrypted_content"):
            message = f"reasoning item {_quote_id(item_id)} has no encrypted_content, and store is false"
            self._report_violation(rules.REASONING_NOT_STORED, message)
        elif item_id in self._item_ids:
            self._report_violation(rules.DUPLICATE_ITEM_ID, f"an earlier item has id={_quote_id(item_id)}")
        else:
            self._item_ids.add(item_id)
            return item

        is_empty = item_type == "item_reference" or (
            item_type == "reasoning" and not has_reasoning_data(item)
        )
        if is_empty or (is_exact_copy and not is_from_client):
            return None
        if item_type in OPTIONAL_ID_TYPES:
            return remove_item_id(item)
        return item | {"id": self._generate_item_id(item_id)}

    def _generate_item_id(self, original_id: str) -> str:
        """Return an unused id. It is deterministic, so a repeated repair keeps the prompt cache valid."""
        checksum = binascii.crc32(original_id.encode(errors="replace"))
        item_id = f"{original_id[:32]}_{checksum:08x}{self._index:x}"
        while item_id in self._item_ids:
            checksum += 1
            item_id = f"{original_id[:32]}_{checksum:08x}{self._index:x}"
        self._item_ids.add(item_id)
        return item_id

    # Rules on the following item

    def _add_other_item(self, item: Json, item_type: str) -> None:
        segment = [item]
        self._segments.append(segment)
        self._call_segment = None
        if item_type == "reasoning":
            self._pending_reasoning.append((self._index, segment))
        elif item_type == "compaction_trigger":
            self._pending_trigger = self._index, segment
        elif item_type == "item_reference":
            self._reference_count += 1
        elif item_type == "mcp_call":  # the server made the call, so its approval request is settled
            call_id = get_answered_id(item)
            if location := self._open_calls.get(call_id):
                location.call = OpenCall(location.call.type, False, location.call.caller)

    def _remove_pending_reasoning(self) -> None:
        for index, segment in self._pending_reasoning:
            message = "no message or call from the model follows the reasoning item"
            self._report_violation(rules.REASONING_WITHOUT_FOLLOWING_ITEM, message, index)
            segment.clear()
        self._pending_reasoning.clear()

    def _remove_pending_trigger(self, index: int, segment: list[Json]) -> None:
        self._report_violation(
            rules.COMPACTION_TRIGGER_NOT_LAST, "an item follows the compaction_trigger", index
        )
        segment.clear()
        self._pending_trigger = None

    # Rules on calls and outputs

    def _add_call(self, item: Json) -> bool:
        """Add a call, and return whether it is kept."""
        call = build_call(item)
        call_id = call.reply_id
        earlier = self._open_calls.get(call_id)
        if earlier is not None and self._requires_output(earlier):
            if earlier.segment is self._call_segment:
                self._report_violation(
                    rules.DUPLICATE_CALL, f"a parallel call has call_id={_quote_id(call_id)}"
                )
                return False
            # Some servers use the same call_id in every response, so a later output is the later call's.
            self._add_missing_output(call_id, earlier)

        segment = self._get_call_segment()
        if call_id:
            requires_output = (
                call.is_for_client and not call.is_async and call_id not in self._exempt_call_ids
            )
            open_call = OpenCall(call.type, requires_output, get_program_caller(item))
            self._open_calls[call_id] = _CallLocation(
                open_call, item, self._index, segment, self._reference_count
            )
        segment.append(item)
        return True

    def _add_output(self, item: Json) -> bool:
        """Add an output, and return whether it is kept at this position."""
        call_id = get_answered_id(item)
        answer = self._answers.get(call_id)
        if location := self._open_calls.pop(call_id, None):
            if not accepts_output_type(location.call.type, item["type"]):
                message = (
                    f"a {item['type']} answers the {location.call.type} with call_id={_quote_id(call_id)}"
                )
                self._report_violation(rules.OUTPUT_TYPE_MISMATCH, message)
            else:
                item = self._check_output_fields(item, location.call)
            self._append_output(item, call_id, location, self._get_call_segment())
            return True
        if not call_id or self._has_unknown_items() or self._is_further_custom_output(item, call_id):
            call = answer.location.call if answer else None
            self._get_call_segment().append(self._check_output_fields(item, call))
            return True

        if answer is None:
            self._report_violation(
                rules.OUTPUT_WITHOUT_CALL, f"no earlier call has call_id={_quote_id(call_id)}"
            )
            self._unmatched_outputs.setdefault(call_id, item)
        else:
            self._report_violation(
                rules.DUPLICATE_OUTPUT, f"call_id={_quote_id(call_id)} already has an output"
            )
            if is_placeholder_output(answer.segment[answer.segment_offset], answer.location.call.type):
                answer.segment[answer.segment_offset] = _build_output(item, call_id, answer.location)
        return False

    def _check_output_fields(self, item: Json, call: OpenCall | None) -> Json:
        if missing_fields := _find_missing_output_fields(item, call):
            self._report_violation(
                rules.OUTPUT_FIELD_MISSING, f"the output lacks {' and '.join(missing_fields)}"
            )
            return item | missing_fields
        return item

    def _add_missing_output(self, call_id: str, location: _CallLocation) -> None:
        output = self._unmatched_outputs.pop(call_id, None)  # reported already, as output-without-call
        if output is None:
            message = f"the {location.call.type} with call_id={_quote_id(call_id)} has no output"
            self._report_violation(rules.CALL_WITHOUT_OUTPUT, message, location.index)
        self._append_output(output, call_id, location, location.segment)

    def _append_output(
        self, output: Json | None, call_id: str, location: _CallLocation, segment: list[Json]
    ) -> None:
        """Answer the call at `location` with `output`, or with a placeholder if that is None."""
        valid_output = _build_output(output, call_id, location)
        call_item = location.item
        if call_item and call_item.get("pending_safety_checks"):
            if output is None or valid_output["type"] != output["type"]:
                # The server requires an acknowledgement of each check, which only the user may give.
                location.segment[location.segment_offset] = call_item | {"pending_safety_checks": []}
        self._answers[call_id] = _Answer(location, segment)
        segment.append(valid_output)

    def _get_call_segment(self) -> list[Json]:
        if self._call_segment is None:
            self._call_segment = []
            self._segments.append(self._call_segment)
        return self._call_segment

    def _requires_output(self, location: _CallLocation) -> bool:
        """An item reference after the call may be its output."""
        return location.call.requires_output and location.reference_count == self._reference_count

    def _has_unknown_items(self) -> bool:
        return self._initial_state.has_unknown_items or self._reference_count > 0

    def _is_further_custom_output(self, item: Json, call_id: str) -> bool:
        """Codex's code mode sends several outputs for one custom tool call, also in later requests."""
        if item["type"] != "custom_tool_call_output":
            return False
        if answer := self._answers.get(call_id):
            return answer.location.call.type == "custom_tool_call"
        if self._earlier_custom_call_ids is None:  # rarely needed, so the chain is flattened on demand
            self._earlier_custom_call_ids = set()
            chain = self._initial_state.answered_custom_calls
            while chain is not None:
                self._earlier_custom_call_ids |= chain.call_ids
                chain = chain.parent
        return call_id in self._earlier_custom_call_ids


def _build_output(output: Json | None, call_id: str, location: _CallLocation) -> Json:
    """Return `output` with the type and fields that its call requires, or a placeholder if it is None."""
    call = location.call
    call_item = location.item or {"type": call.type, "id": call_id, "call_id": call_id}
    if output is None:
        output = build_placeholder_output(call_item)
    elif not accepts_output_type(call.type, output["type"]):
        output = convert_output(output, call_item)
    missing_fields = _find_missing_output_fields(output, call)
    return output | missing_fields if missing_fields else output


def _find_missing_output_fields(output: Json, call: OpenCall | None) -> Json:
    """Return the required fields that `output` lacks, with their values."""
    fields: Json = {}
    if call is not None and call.caller and not output.get("caller"):
        fields["caller"] = call.caller
    if output["type"] == "local_shell_call_output" and not output.get("id") and output.get("call_id"):
        fields["id"] = output["call_id"]
    return fields


def _quote_id(identifier: str) -> str:
    return f"'{escape_text(identifier, 100)}'"
