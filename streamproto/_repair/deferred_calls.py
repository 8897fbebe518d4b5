"""Retains the events of calls that only the rest of the response can confirm.

Some clients execute a call at its done event, and an event cannot be recalled. The retained events are
emitted unchanged if the final form of the call confirms them. Otherwise new events are built from that form.
"""

from contextlib import suppress
from typing import Final, final

from .._state.hosted import is_undecided_call
from .._state.machine import ResponseMachine
from .._state.payloads import has_placeholder_payload
from .._state.records import ItemState, ValueState
from .._state.sizes import estimate_event_bytes
from .._util.budget import MemoryBudgetExceeded
from ..events import Event
from ..items import Call, CallOutput, FunctionCall, Item

# A placeholder has at most 8 characters. A value's recent deltas plus its buffered bytes estimate its length
# without joining the deltas, which for each delta would take quadratic time. The estimate counts a recent
# delta as one character, and the limit is doubled to allow for empty deltas.
_MAX_PLACEHOLDER_SIZE: Final = 16


@final
class DeferredCalls:
    """Decides which events of a client's call wait, and retains them.

    Attributes:
        has_executed_call: The server has sent the output of a call that looked like the client's.
    """

    __slots__ = ("_added_events", "_events_by_call", "_parameterless_names", "_source", "has_executed_call")

    def __init__(self, source: ResponseMachine) -> None:
        self._source = source
        self._added_events: dict[ItemState, Event] = {}
        self._events_by_call: dict[ItemState, list[Event]] = {}
        self._parameterless_names: set[str] | None = None
        self.has_executed_call = False

    def record_output(self, output: Item | None) -> None:
        """Set `has_executed_call` if `output` answers a client's call of this response."""
        call = self._source.items.by_call_id.get(output.call_id) if isinstance(output, CallOutput) else None
        if call is not None and call.is_client_call(call.added_item):
            self.has_executed_call = True

    def defer_added_event(self, call: ItemState, event: Event) -> None:
        self._added_events[call] = event

    def pop_added_event(self, call: ItemState) -> Event | None:
        return self._added_events.pop(call, None)

    def defer_value_event(self, value: ValueState, event: Event) -> bool:
        """Return True if `event` must not be emitted yet, because it makes the string `value` a placeholder.

        The deltas before it are emitted: `{` also begins the true arguments.
        """
        delta_type = value.delta_type
        if delta_type is None:
            return False
        call = value.item
        is_delta = type(event) is delta_type.delta_class
        if call in self._events_by_call:
            if is_delta:
                return True
        elif len(value.recent_deltas) + value.get_buffer_size() > _MAX_PLACEHOLDER_SIZE:
            return False
        else:
            text = value.get_text()
            if not delta_type.is_placeholder(text) or (is_delta and not text.strip()):
                return False
            if not call.is_client_call(call.added_item) or is_needed_before_end(call.added_item):
                return False
            if self._is_parameterless(call.added_item):
                return False
        retained_events = self._events_by_call.setdefault(call, [])
        with suppress(MemoryBudgetExceeded):  # an event that is not retained is built again
            self._source.reservation.reserve_bytes(estimate_event_bytes(event))
            retained_events.append(event)
        return True

    def defer_done_event(self, call: ItemState, form: Item, event: Event) -> bool:
        """Return True if the done `event` of `call`, whose best form is `form`, must wait for the end."""
        if not call.is_client_call(form) or is_needed_before_end(form):
            return False
        may_be_replaced = has_placeholder_payload(form) and not self._is_parameterless(form)
        # Calls after a deferred one wait too, so that a client executes them in order.
        if self._events_by_call or may_be_replaced or is_undecided_call(self._source, form):
            self._events_by_call.setdefault(call, []).append(event)
            return True
        return False

    def _is_parameterless(self, call: Item) -> bool:
        """Return True if the echoed tools show that `{}` is the only value for the arguments of `call`."""
        if not isinstance(call, FunctionCall) or call.namespace:
            return False
        if self._parameterless_names is None:
            response = self._source.state.response
            self._parameterless_names = _find_parameterless_names(response.get("tools") if response else None)
        return call.name in self._parameterless_names

    def has_retained_events(self) -> bool:
        return bool(self._events_by_call)

    def pop_events(self, call: ItemState) -> list[Event]:
        """Return the value and done events of `call` that have been retained."""
        return self._events_by_call.pop(call, [])


def is_needed_before_end(call: Item) -> bool:
    """Return True if the response may continue only once the client has executed `call`, or while it does."""
    return isinstance(call, Call) and (call.is_async or call.agent is not None)


def _find_parameterless_names(tools: object) -> set[str]:
    """Return the names of the functions in `tools` whose schema declares no parameters."""
    names: set[str] = set()
    for tool in tools if isinstance(tools, list) else []:
        schema = tool.get("parameters") if isinstance(tool, dict) and tool.get("type") == "function" else None
        if (
            isinstance(schema, dict)
            and schema.get("properties") == {}
            and not schema.get("additionalProperties")
        ):
            names.add(str(tool.get("name")))
    return names
