"""Matches the output in the terminal event to the items that were streamed.

It should list the same items in the same order. On real servers it may be empty, lack ids, have another
order, divide the same text into other messages, or have items that were never streamed.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Final, final

from ... import rules
from ..._json.codec import is_json
from ...events import TerminalEvent
from ...items import Call, CallOutput, FunctionCall, Item, Message
from .. import calls
from ..assembly import assemble_item, get_content_key
from ..hosted import classify_remaining_calls
from ..outcome import Outcome
from ..records import ItemState
from ..sizes import count_parts
from . import mismatches

if TYPE_CHECKING:
    from ..machine import ResponseMachine


def report_missing_output(machine: ResponseMachine, event: TerminalEvent) -> None:
    machine.violations.report(rules.TERMINAL_OUTPUT_MISSING, event, "its output is empty or absent")


@final
class Reconciliation:
    """`check_output` identifies the items and reports the differences. `apply_output` then updates them."""

    __slots__ = ("_event", "_machine", "_matches", "_order", "_outcome", "_output", "_retyped_items")

    def __init__(self, machine: ResponseMachine, event: TerminalEvent, outcome: Outcome) -> None:
        self._machine = machine
        self._event = event
        self._outcome = outcome
        self._output = event.response.output
        self._matches: list[ItemState | None] = []  # the streamed item for each element of `_output`
        self._order: list[ItemState] = []
        self._retyped_items: list[tuple[ItemState, Item]] = []

    def check_output(self) -> None:
        if self._machine.audio_done_indexes is not None and self._outcome is not Outcome.FAILED:
            self._machine.sequence.report_gap(self._event, "no event can confirm the audio")
        if self._machine.attempts is not None:
            self._machine.attempts.restore_listed_items(self._output)
            self._machine.attempts.discard_replaced_items(self._machine, self._event)
        if self._outcome is Outcome.COMPLETED:
            self._report_open_items()
        items = self._machine.state.get_items()
        output = self._output
        has_same_items = len(output) == len(items)
        if has_same_items and all(map(_has_same_id_and_type, items, output, strict=False)):
            self._matches = list(items)
            self._order = items
        else:
            self._matches = _match_items(items, output)
            matched_items = [item for item in self._matches if item is not None]
            has_same_items = has_same_items and len(matched_items) == len(output)
            # If the output lists exactly the streamed ids in another order, that order is used. The exception
            # is `needs_sorting`: the server sent explicit indexes out of order, or discarded an item.
            is_reordered = has_same_items and all(
                map(_has_same_id_and_type, matched_items, output, strict=False)
            )
            if is_reordered and not self._machine.state.needs_sorting:
                self._order = matched_items
            else:
                self._order = self._insert_unstreamed_items(items)
            self._report_omitted_items(items)

        for item, listed_item in self._get_matched_pairs():
            self._compare_item(item, listed_item)
        classify_remaining_calls(self._machine, self._order, self._event.response)
        if self._machine.sequence.skip_count and self._outcome is not Outcome.FAILED:
            self._confirm_nothing_was_lost(has_same_items)

    def apply_output(self) -> list[ItemState]:
        """Set the outcome, give each item its terminal form, and return the items in output order."""
        for item, listed_item in self._get_matched_pairs():
            item.terminal_item = listed_item
            item.assembled_item = None
            if item.done_item is None or get_content_key(item.done_item) != get_content_key(listed_item):
                item.done_matches_deltas = False
        order = self._order
        attempts = self._machine.attempts
        if attempts is not None and attempts.restart_ordinal and self._output:
            order = attempts.remove_unlisted_items(order)

        retyped_call_ids = {item.added_item.call_id for item, _ in self._retyped_items}
        for item, listed_item in self._retyped_items:
            item.change_type(listed_item)
            item.terminal_item = listed_item
            item.assembled_item = None
        if retyped_call_ids:  # the output of an item that is no longer a call would answer nothing
            order = [item for item in order if item.terminal_item or not _answers_any(item, retyped_call_ids)]
        calls.mark_truncated_calls(
            order, self._machine.state, self._event.response, self._outcome, self._machine.violations
        )
        state = self._machine.state
        state.outcome = self._outcome
        if self._outcome is Outcome.FAILED and not (state.error and state.error.message):
            state.error = self._event.response.error or state.error
        return order

    def _get_matched_pairs(self) -> list[tuple[ItemState, Item]]:
        return [(item, self._output[index]) for index, item in enumerate(self._matches) if item is not None]

    def _report_difference(self, message: str, item: ItemState | None = None) -> None:
        self._machine.violations.report(rules.TERMINAL_OUTPUT_DIFFERS, self._event, message, item)

    def _report_open_items(self) -> None:
        sequence = self._machine.sequence
        for item in self._machine.items.get_open_items():
            if item.type == "message":
                rule = rules.MESSAGE_DISPLACED if item.is_displaced else rules.COMPLETED_WHILE_OPEN
            else:
                rule = (
                    rules.COMPLETED_WHILE_OPEN
                    if item.is_client_call(item.added_item)
                    else rules.HOSTED_ITEM_OPEN
                )
            message = f"{item.describe()} is still open"
            self._machine.violations.report(rule, self._event, message, item)
            if sequence.skip_count > item.skip_count_at_start and rule is not rules.MESSAGE_DISPLACED:
                sequence.report_gap(self._event, message)

    def _report_omitted_items(self, items: list[ItemState]) -> None:
        matched_items = set(self._matches)
        for item in items:
            if item in matched_items or (item.done_item is None and self._outcome is not Outcome.COMPLETED):
                continue
            if not self._output:
                report_missing_output(self._machine, self._event)
                return
            if get_content_key(item.done_item or item.added_item) is not None:
                self._report_difference(f"its output lacks {item.describe()}", item)

    def _compare_item(self, item: ItemState, listed_item: Item) -> None:
        done_item = item.done_item
        known_item = done_item or item.added_item
        has_other_id = listed_item.id != known_item.id or (listed_item.call_id or None) != (
            known_item.call_id or None
        )
        if has_other_id and (done_item is not None or not item.started_before_resume):
            message = f"{item.describe()} has another id, or none, in its output"
            self._machine.violations.report(rules.ID_CHANGED, self._event, message, item)
        listed_content = get_content_key(listed_item)
        if done_item is None or get_content_key(done_item) == listed_content:
            return
        if item.done_matches_deltas or listed_content != get_content_key(
            assemble_item(item, Outcome.COMPLETED)
        ):
            self._report_difference(f"{item.describe()} has another value in its output", item)

    def _confirm_nothing_was_lost(self, has_same_items: bool) -> None:
        sequence = self._machine.sequence
        if not has_same_items:
            sequence.report_gap(self._event, "its output does not have exactly the items that were streamed")
        for item, listed_item in self._get_matched_pairs():
            if get_content_key(listed_item) != get_content_key(assemble_item(item, Outcome.IN_PROGRESS)):
                sequence.report_gap(self._event, f"{item.describe()} has another value in its output")

    def _insert_unstreamed_items(self, items: list[ItemState]) -> list[ItemState]:
        """Return `items` with each new output element inserted before the matched item that follows it."""
        if None not in self._matches:
            return items
        matched_items = set(self._matches)
        matched_output = [listed_item for _, listed_item in self._get_matched_pairs()]
        seen_identities = {_get_identity(listed_item) for listed_item in matched_output}
        call_ids = {listed_item.call_id for listed_item in matched_output if isinstance(listed_item, Call)}
        streamed_text = _join_text([assemble_item(item, Outcome.IN_PROGRESS) for item in items])
        has_same_text = _join_text(self._output) == streamed_text
        # If a call's type and ids have all changed, only its name still identifies it.
        unmatched_names = {
            item.added_item.name
            for item in items
            if item not in matched_items and isinstance(item.added_item, Call)
        }

        preceding_items: dict[ItemState, list[ItemState]] = {}
        new_items: list[ItemState] = []
        for index, listed_item in enumerate(self._output):
            match = self._matches[index]
            if match is not None:
                preceding_items[match] = new_items
                new_items = []
                continue
            if not self._machine.is_resumed:
                self._report_difference(f"its output has a {listed_item.type} that was not streamed")
            if isinstance(listed_item, Message):
                # In a stored response, a continued message may have the id and the text of an earlier one.
                is_repeat = (
                    bool(items) and bool(listed_item.id) and _get_identity(listed_item) in seen_identities
                )
                is_known = is_repeat or (has_same_text and bool(listed_item.text))
            else:
                is_repeat = (
                    bool(listed_item.id or listed_item.call_id)
                    and _get_identity(listed_item) in seen_identities
                )
                is_call = isinstance(listed_item, Call)
                is_known = is_repeat or (
                    is_call and bool(listed_item.name) and listed_item.name in unmatched_names
                )
            if is_known or self._is_discarded_or_retyped(listed_item, matched_items):
                continue
            if isinstance(listed_item, Call) and listed_item.call_id:
                if listed_item.call_id in call_ids:
                    message = f"two calls have call_id {listed_item.call_id}"
                    self._machine.violations.report(rules.CALL_ID_REUSED, self._event, message)
                call_ids.add(listed_item.call_id)
            seen_identities.add(_get_identity(listed_item))
            new_items.append(self._create_item(listed_item))

        order: list[ItemState] = []
        for item in items:
            order += preceding_items.get(item, [])
            order.append(item)
        return order + new_items

    def _is_discarded_or_retyped(self, listed_item: Item, matched_items: set[ItemState | None]) -> bool:
        registry = self._machine.items
        call = registry.by_call_id.get(listed_item.call_id) if isinstance(listed_item, Call) else None
        if call is not None and call not in matched_items:
            return True
        item = registry.by_id.get(listed_item.id)
        if item is None or item in matched_items:
            return False
        if isinstance(item.added_item, Call) and calls.is_hosted_item(listed_item):
            self._retyped_items.append((item, listed_item))  # the server has executed the call itself
            return True
        return item.is_discarded

    def _create_item(self, listed_item: Item) -> ItemState:
        machine = self._machine
        item = ItemState(listed_item, None)
        if type(listed_item) is FunctionCall and listed_item.arguments and not is_json(listed_item.arguments):
            mismatches.report_invalid_arguments(machine, self._event, item, listed_item)
        machine.reserve_records(self._event, 1 + count_parts(listed_item), 0)
        item.terminal_item = listed_item
        item.ordinal = len(machine.state.items_in_arrival_order)
        return item


def _get_id(item: Item) -> Hashable:
    return item.id


def _get_call_id(item: Item) -> Hashable:
    return item.call_id


def _get_name(item: Item) -> Hashable:
    return (item.name if isinstance(item, Call) else None,)


def _is_unnamed_call(item: Item) -> Hashable:
    return isinstance(item, Call) and item.name == ""


def _match_any(item: Item) -> Hashable:
    return True


# The key of a streamed item and the key of a listed item, for each pass. A pass matches what the earlier
# ones left. The pass by content keeps an item without ids from being matched to its neighbor when some items
# were never streamed. The last pass is for calls that lost their added event, and with it their name.
_MATCHING_PASSES: Final[list[tuple[Callable[[Item], object], Callable[[Item], object]]]] = [
    (_get_id, _get_id),
    (_get_call_id, _get_call_id),
    (get_content_key, get_content_key),
    (_get_name, _get_name),
    (_is_unnamed_call, _match_any),
]


def _match_items(items: list[ItemState], output: tuple[Item, ...]) -> list[ItemState | None]:
    """Return the streamed item, or None, for each element of `output`."""
    matches: list[ItemState | None] = [None] * len(output)
    if not output:
        return matches
    unmatched_items = {item: item.done_item or assemble_item(item, Outcome.IN_PROGRESS) for item in items}
    for get_streamed_key, get_listed_key in _MATCHING_PASSES:
        queues: dict[object, deque[ItemState]] = {}
        for item, form in unmatched_items.items():
            key = get_streamed_key(form)
            if key:
                queues.setdefault((form.type, key), deque()).append(item)
        for index, listed_item in enumerate(output):
            queue = None if matches[index] else queues.get((listed_item.type, get_listed_key(listed_item)))
            if queue:
                match = queue.popleft()
                matches[index] = match
                del unmatched_items[match]
        if not unmatched_items:
            break
    return matches


def _has_same_id_and_type(item: ItemState, listed_item: Item) -> bool:
    return item.id is not None and item.id == listed_item.id and item.type == listed_item.type


def _answers_any(item: ItemState, call_ids: set[str | None]) -> bool:
    return isinstance(item.added_item, CallOutput) and item.added_item.call_id in call_ids


def _get_identity(item: Item) -> object:
    return item.type, item.call_id or item.id, get_content_key(item)


def _join_text(output: Sequence[Item]) -> str:
    return "".join([item.text for item in output if isinstance(item, Message)])
