"""Writes the events that a caller passes to `ResponseWriter.send`."""

from .. import events
from .._codec.api import decode
from .._codec.messages import encode_object
from .._codec.models import replace_fields
from .._json.codec import Json
from .._json.model import is_as_received
from .._state.policy import get_policy
from .._state.recovery.endings import describe_order_violation
from .._state.transitions import RESPONSE_TABLE, ResponseInput, ResponseStatus
from ..events import Event
from ..items import Response
from .credentials import remove_credentials
from .items import ItemWriter
from .lifecycle import Lifecycle
from .relay import Relay

# The machine records a restart or a server error even if it then rejects the event, as a reader must.
# A rejected write must change nothing, so these events are checked before the machine receives them.
_INPUT_BY_EVENT_CLASS = {
    events.ResponseCreated: ResponseInput.CREATE,
    events.ResponseFailed: ResponseInput.FAIL,
    events.ErrorEvent: ResponseInput.ERROR,
}


class Forwarder:
    """Gives each event the writer's response id, `stream_id` and sequence number, and removes credentials.

    Another stream's `response.created` begins a relay, if it precedes every item.
    """

    def __init__(self, items: ItemWriter, lifecycle: Lifecycle) -> None:
        self._items = items
        self._lifecycle = lifecycle
        self._emitter = items.emitter
        self._machine = items.emitter.machine
        self._relay: Relay | None = None

    def forward_message(self, message: object) -> None:
        """Emit `message`, which is an event or its JSON, unless a relay has to defer or omit it."""
        if isinstance(message, Event) and is_as_received(message):
            event = message
        else:
            event = decode(encode_object(message))

        # An upstream's first event starts the response itself, or rejects the request.
        if self._lifecycle.auto_start and not isinstance(event, (events.ResponseCreated, events.ErrorEvent)):
            self._lifecycle.start()
        if isinstance(event, events.ResponseCreated) and self._is_before_upstream_response():
            self._begin_relay(event.response)
            if self._machine.status is not ResponseStatus.NEW:  # `start()` has sent a created event
                return
        elif (response_input := _INPUT_BY_EVENT_CLASS.get(type(event))) is not None:
            self._check_response_order(event, response_input)

        # The relay also records an event that the machine then rejects. Otherwise a rejected edit would
        # go undetected, and the done events would reveal the upstream's text.
        relay = self._relay
        changes = {} if relay is None else relay.find_changes(event, is_modified=event is not message)
        self._add_writer_changes(event, changes)
        if relay is not None:
            if relay.defer_annotation(event):
                return
            for annotation_event, annotation_changes in relay.pop_annotations(event, changes):
                self._emit_event(annotation_event, annotation_changes)
        self._emit_event(event, changes)

        # No terminal event follows an upstream's rejection of the request.
        if isinstance(event, events.ErrorEvent) and self._is_before_upstream_response():
            self._lifecycle.end_rejected(event.error)
        self._items.synchronize_with_machine()

    def _check_response_order(self, event: Event, response_input: ResponseInput) -> None:
        """Raise `ProtocolError` if the response's status does not permit `event`."""
        _, rule = RESPONSE_TABLE[self._machine.status][response_input]
        violations = self._machine.violations
        if rule is not None and rule.name in violations.fatal_rules:
            violations.report(rule, event, describe_order_violation(rule))

    def _is_before_upstream_response(self) -> bool:
        """Return True if no relay has begun, and the response has neither an item nor an ending."""
        machine = self._machine
        return self._relay is None and not machine.state.items_in_arrival_order and not machine.has_ended()

    def _begin_relay(self, upstream_response: Response) -> None:
        self._relay = Relay(self._machine)
        # A relay passes on what only causes warnings, because it cannot repair the upstream's events.
        self._machine.violations.fatal_rules &= get_policy("strict").fatal_rules
        self._lifecycle.response = self._adopt_response(upstream_response)

    def _add_writer_changes(self, event: Event, changes: Json) -> None:
        """Add the writer's ids to `changes`, and remove credentials from the object that `event` carries."""
        if isinstance(event, events.LifecycleEvent):
            changes["response"] = self._adopt_response(changes.get("response", event.response))
        elif isinstance(event, events.OutputItemEvent) and "tools" in event.item:
            changes["item"] = remove_credentials(changes.get("item", event.item))

    def _adopt_response(self, response: Response) -> Response:
        """Return `response` without credentials, and with the ids that the client steers and continues by."""
        own_ids = {
            "id": self._lifecycle.response_id,
            "previous_response_id": self._lifecycle.response.previous_response_id,
        }
        changes = {key: value for key, value in own_ids.items() if getattr(response, key) != value}
        return remove_credentials(replace_fields(response, changes))

    def _emit_event(self, event: Event, changes: Json) -> None:
        stream_id = self._emitter.stream_id
        if event.stream_id != stream_id:
            changes = changes | {"stream_id": stream_id}
        self._emitter.forward(event, changes)
