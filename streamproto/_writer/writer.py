"""`ResponseWriter`, the public entry point for writing one response.

Each method passes its arguments to a function in another module of this package, through `_write`. Those
functions validate them, because a preempted response ignores even an invalid call.
"""

from collections.abc import Callable, Mapping
from random import SystemRandom
from typing import Final, Literal, Self

from .. import events
from .._json.codec import Json
from .._result.result import Result
from .._state.delta_types import (
    ARGUMENTS,
    CUSTOM_INPUT,
    REASONING,
    REASONING_SUMMARY,
    REFUSAL,
    TEXT,
    DeltaType,
)
from .._state.transitions import ResponseStatus
from .._util.arguments import check_callable, check_optional_string, check_string, reject_argument
from ..errors import ProtocolError, UsageError
from ..events import Event
from ..items import Item, ServerError, Usage
from . import calls, item_objects
from .defaults import select_echoed_settings
from .emitter import WRITER_POLICY, Emitter
from .forwarding import Forwarder
from .items import ItemWriter
from .lifecycle import Lifecycle
from .validation import JsonObject, Logprobs

_RUNNING: Final = ResponseStatus.RUNNING
_SYSTEM_RANDOM: Final = SystemRandom()
_WIRE_TYPES_BY_SPELLING: Final = {
    "openai": {},
    "open-responses": {
        "response.reasoning_text.delta": "response.reasoning.delta",
        "response.reasoning_text.done": "response.reasoning.done",
    },
}


class ResponseWriter:
    """Produces the events of one response, in an order that violates no rule.

    Each method that writes returns the events to send. An invalid call raises `UsageError`, emits nothing,
    and leaves the writer usable. After `cancel`, `interrupt` or a relayed rejection, every write returns no
    events, because the model may still be running.

    Args:
        model: The model's name in the response object.
        id: The response's id. By default it is random.
        created_at: A fixed Unix time for `created_at` and `completed_at`. By default the clock is read.
        stream_id: The `stream_id` of every event, for a WebSocket.
        spelling: The event types for raw reasoning: `response.reasoning_text.*` with `openai`, and
            `response.reasoning.*` with `open-responses`.
        auto_start: Whether the first write also returns the events of `start`. `start` then returns no
            events once the response has started.
        settings: Other fields of the response object, such as `tools` or `previous_response_id`.
            Credentials are removed from them.

    Raises:
        UsageError: An argument has a wrong type or an unknown value.
    """

    def __init__(
        self,
        *,
        model: str,
        id: str | None = None,
        created_at: float | None = None,
        stream_id: str | None = None,
        spelling: Literal["openai", "open-responses"] = "openai",
        auto_start: bool = False,
        **settings: object,
    ) -> None:
        check_optional_string("id", id)
        check_optional_string("stream_id", stream_id)
        check_string("spelling", spelling)
        if not isinstance(auto_start, bool):
            reject_argument("auto_start", auto_start, "a boolean")
        if spelling not in _WIRE_TYPES_BY_SPELLING:
            raise UsageError(
                f"spelling must be one of {', '.join(_WIRE_TYPES_BY_SPELLING)}, got {spelling!r}"
            )
        response_id = id or f"resp_{_SYSTEM_RANDOM.getrandbits(128):032x}"
        self._emitter = Emitter(WRITER_POLICY, stream_id, _WIRE_TYPES_BY_SPELLING[spelling])
        self._machine = self._emitter.machine
        self._items = ItemWriter(self._emitter)
        self._lifecycle = Lifecycle(self._items, response_id, model, created_at, settings)
        self._lifecycle.auto_start = auto_start
        self._forwarder = Forwarder(self._items, self._lifecycle)

    @classmethod
    def for_request(cls, request: JsonObject, **options: object) -> Self:
        """Create a writer whose response echoes the settings of a request.

        Args:
            request: The request's JSON. Its input and credentials are never echoed, and the settings that
                it omits get the API's defaults.
            options: Arguments for the constructor. They override the request's settings.

        Returns:
            The writer, which has not been started.

        Raises:
            UsageError: `request` is not a mapping, or a setting or option is invalid.
        """
        if not isinstance(request, Mapping):
            reject_argument("request", request, "a JSON object")
        arguments: Json = {"model": request.get("model") or "", **select_echoed_settings(request), **options}
        return cls(**arguments)

    def __repr__(self) -> str:
        return (
            f"<ResponseWriter id={self.id!r} status={self._machine.status.value!r} "
            f"items={len(self._machine.state.get_items())} next_sequence_number={self.next_sequence_number}>"
        )

    @property
    def id(self) -> str:
        """The response's id."""
        return self._lifecycle.response_id

    @property
    def result(self) -> Result:
        """What has been written, as a client would read it."""
        return Result(self._machine.state, self._machine.state)

    @property
    def next_sequence_number(self) -> int:
        """The `sequence_number` of the next event."""
        return self._machine.sequence.expected_number

    def when_ended(self, callback: Callable[[], None]) -> None:
        """Call `callback` before the terminal event is returned, or at once if the response has ended.

        Args:
            callback: Takes no arguments. If it raises, the exception is reported as a `RuntimeWarning`,
                so the caller still receives the terminal event and the other callbacks still run.

        Raises:
            UsageError: `callback` is not callable.
        """
        check_callable("callback", callback)
        self._lifecycle.end_callbacks.append(callback)
        self._lifecycle.run_end_callbacks()

    def update_settings(self, **settings: object) -> None:
        """Change settings of the response object, for the events that have not been written yet.

        Args:
            settings: As for the constructor, such as the `tools` that the model actually has.

        Raises:
            UsageError: A setting is invalid, or is `id`, `output` or `status`.
        """
        self._lifecycle.update_settings(settings)

    def _track_unsent_events(self) -> list[Event]:
        """Return a list to which each later write appends its events. A server removes those that it sends.

        A server writes too, such as a keepalive or a failure, while the code that drives the model may hold
        earlier events that it has not passed on. This list has all of them in order.
        """
        unsent_events: list[Event] = []
        self._emitter.unsent_events = unsent_events
        return unsent_events

    def _write[*Arguments](
        self, operation: Callable[[*Arguments], object], *arguments: *Arguments, requires_start: bool = True
    ) -> list[Event]:
        """Call `operation`, and return the events that it emits.

        Raises:
            UsageError: The response is not running, or `operation` would violate a rule.
        """
        machine = self._machine
        if machine.status is not _RUNNING:
            if self._lifecycle.is_preempted:
                return []
            if requires_start and machine.has_ended():
                raise UsageError(f"the response has ended, with outcome={machine.state.outcome}")
            if requires_start:
                if not self._lifecycle.auto_start:
                    raise UsageError("the response has not started: call start() first")
                self._lifecycle.start()
        violations = machine.violations
        violation_counts = violations.get_counts() if violations.records else ()
        try:
            operation(*arguments)
        except ProtocolError as error:
            # The event is not sent, so the stream has neither this violation nor the event's warnings.
            violations.restore_counts(violation_counts)
            raise UsageError(f"{error.violation.rule}: {error.violation.message}") from None
        emitted_events = self._emitter.drain_events()
        if machine.status is not _RUNNING:
            self._lifecycle.run_end_callbacks()
        return emitted_events

    def start(self) -> list[Event]:
        """Begin the response.

        Returns:
            `response.created` and `response.in_progress`.

        Raises:
            UsageError: The response has already started, and `auto_start` is false.
        """
        return self._write(self._lifecycle.start, requires_start=False)

    def keepalive(self) -> list[Event]:
        """Show that the server is still working, for clients whose timeout an SSE comment does not reset.

        Returns:
            A `keepalive` event.

        Raises:
            UsageError: The response is not running.
        """
        return self._write(self._emitter.emit, {"type": events.Keepalive.type})

    # Text and reasoning

    def text(self, delta: str, *, phase: str | None = None, logprobs: Logprobs = ()) -> list[Event]:
        """Append to the answer.

        Args:
            delta: The text. A surrogate pair may be split over two calls.
            phase: The message's phase, such as `commentary`. A different phase begins a new message.
            logprobs: The tokens of `delta`, each with `token` and `logprob`, and optionally `bytes` and
                `top_logprobs`.

        Returns:
            The delta, after any events that close the previous part or item and open the next. No events if
            `delta` is empty and there are no `logprobs`.

        Raises:
            UsageError: The response is not running, or an argument is invalid.
        """
        if logprobs:
            return self._write(self._items.write_text_with_logprobs, delta, phase, logprobs)
        if not phase and (emitted_events := self._items.extend_current_value(TEXT, delta)) is not None:
            return emitted_events
        return self._write(self._items.write_text, TEXT, delta, phase)

    def refusal(self, delta: str) -> list[Event]:
        """Append to a refusal.

        Args:
            delta: The text.

        Returns:
            The events, as for `text`.

        Raises:
            UsageError: The response is not running, or `delta` is not a string.
        """
        if (emitted_events := self._items.extend_current_value(REFUSAL, delta)) is not None:
            return emitted_events
        return self._write(self._items.write_text, REFUSAL, delta, None)

    def reasoning(self, delta: str = "", *, encrypted_content: str | None = None) -> list[Event]:
        """Append to the raw reasoning.

        Args:
            delta: The text.
            encrypted_content: The value for the item's done event. It opens the item even without `delta`.

        Returns:
            The events, as for `text`.

        Raises:
            UsageError: The response is not running, or an argument is not a string.
        """
        return self._write_reasoning(REASONING, delta, encrypted_content)

    def summary(self, delta: str = "", *, encrypted_content: str | None = None) -> list[Event]:
        """Append to a summary of the reasoning. After `end_part`, this begins another summary.

        Args:
            delta: The text.
            encrypted_content: As for `reasoning`.

        Returns:
            The events, as for `text`.

        Raises:
            UsageError: The response is not running, or an argument is not a string.
        """
        return self._write_reasoning(REASONING_SUMMARY, delta, encrypted_content)

    def _write_reasoning(
        self, delta_type: DeltaType, delta: str, encrypted_content: str | None
    ) -> list[Event]:
        if encrypted_content is None:
            if (emitted_events := self._items.extend_current_value(delta_type, delta)) is not None:
                return emitted_events
        return self._write(self._items.write_reasoning, delta_type, delta, encrypted_content)

    def annotation(self, annotation: JsonObject) -> list[Event]:
        """Attach a citation to the open text part.

        Args:
            annotation: The citation's JSON.

        Returns:
            A `response.output_text.annotation.added` event.

        Raises:
            UsageError: The response is not running, no text part is open, or `annotation` is invalid.
        """
        return self._write(self._items.write_annotation, annotation)

    def end_part(self) -> list[Event]:
        """Finish the open part, so that the next text or summary begins another in the same item.

        Returns:
            The part's done events, or no events if no part is open.

        Raises:
            UsageError: The response is not running.
        """
        return self._write(self._items.end_part)

    def end_item(self, **fields: object) -> list[Event]:
        """Finish the open message or reasoning, so that the next text begins a new item.

        Args:
            fields: Fields for the finished item, such as `encrypted_content`.

        Returns:
            The done events of the item and its open part, or no events if no such item is open.

        Raises:
            UsageError: The response is not running, or `fields` are invalid or have no item to go to.
        """
        return self._write(self._items.end_item, fields)

    # Calls

    def call(
        self, name: str | None, arguments: str = "", *, call_id: str | None = None, **fields: object
    ) -> list[Event]:
        """Begin a function call or, with the `call_id` of an open one, append to its arguments.

        Calls may be interleaved. Each stays open until `end_call`, or until the response ends.

        Args:
            name: The function's name. It may be None if the call is already open.
            arguments: The next fragment of the JSON arguments.
            call_id: The call's id. If it is None, this begins a call with a generated id.
            fields: Other fields of a new call, such as `namespace`.

        Returns:
            For a new call, the events that close the open message or reasoning and add the call. Then a
            delta, unless `arguments` is empty.

        Raises:
            UsageError: The response is not running, an argument is invalid, a new call has no `name`, or
                `call_id` belongs to a call that is finished or has another name or type.
        """
        if (emitted_events := self._items.extend_call(ARGUMENTS, name, arguments, call_id)) is not None:
            return emitted_events
        return self._write(calls.write_call, self._items, ARGUMENTS, name, arguments, call_id, fields)

    def custom_call(
        self, name: str | None, input: str = "", *, call_id: str | None = None, **fields: object
    ) -> list[Event]:
        """Like `call`, for a tool that takes free text.

        Args:
            name: The tool's name. It may be None if the call is already open.
            input: The next fragment of the text.
            call_id: As for `call`.
            fields: As for `call`.

        Returns:
            The events, as for `call`.

        Raises:
            UsageError: As for `call`.
        """
        if (emitted_events := self._items.extend_call(CUSTOM_INPUT, name, input, call_id)) is not None:
            return emitted_events
        return self._write(calls.write_call, self._items, CUSTOM_INPUT, name, input, call_id, fields)

    def end_call(self, call_id: str) -> list[Event]:
        """Finish a call, so that the client can run it before the response ends.

        Args:
            call_id: The call's id.

        Returns:
            The done events of the call and its value.

        Raises:
            UsageError: The response is not running, or no open call has `call_id`.
        """
        return self._write(calls.end_call, self._items, call_id)

    # Other items

    def item(self, item: Item | JsonObject) -> list[Event]:
        """Write a finished item of any type.

        Args:
            item: The item or its JSON. It gets the id, status and other required fields that it lacks.

        Returns:
            The item's events, after those that close the open message or reasoning and any call that
            `item` is the output of.

        Raises:
            UsageError: The response is not running, or `item` is invalid or reuses an id or `call_id`.
        """
        return self._write(item_objects.write_item, self._items, item)

    def begin_item(self, item: Item | JsonObject) -> list[Event]:
        """Add the item of a tool that the server runs, such as a search. Its id is `events[-1].item.id`.

        Args:
            item: As for `item`.

        Returns:
            `response.output_item.added`, after any events that close the open message or reasoning.

        Raises:
            UsageError: As for `item`.
        """
        return self._write(item_objects.begin_item, self._items, item)

    def progress(self, item_id: str, step: str, **fields: object) -> list[Event]:
        """Report the progress of an item from `begin_item`.

        Args:
            item_id: The item's id.
            step: The last segment of the event's type, such as `searching` or `partial_image`.
            fields: Other fields of the event.

        Returns:
            The progress event.

        Raises:
            UsageError: The response is not running, no open item has `item_id`, its type has no such `step`,
                or `fields` are invalid.
        """
        return self._write(item_objects.write_progress, self._emitter, item_id, step, fields)

    def finish_item(self, item_id: str, **fields: object) -> list[Event]:
        """Finish an item from `begin_item`.

        Args:
            item_id: The item's id.
            fields: Fields for the finished item, such as its results.

        Returns:
            The item's done events.

        Raises:
            UsageError: The response is not running, no open item has `item_id`, or `fields` are invalid.
        """
        return self._write(item_objects.finish_item, self._items, item_id, fields)

    # Constructed and relayed events

    def send(self, event: Event | JsonObject) -> list[Event]:
        """Write an event that you construct or relay, with this writer's `stream_id` and next number.

        Sending another stream's `response.created` begins a relay, under this writer's id. To edit its text,
        send a delta that `attrs.evolve` changed, or omit it. The done events and snapshots then follow the
        deltas that were sent.

        Args:
            event: The event or its JSON.

        Returns:
            Usually the one event. A relay may defer an annotation until the done event of its text, and adds
            `response.failed` after an `error` that rejects the request.

        Raises:
            UsageError: `event` is invalid, or would violate a rule.
        """
        return self._write(self._forwarder.forward_message, event, requires_start=False)

    # Endings

    def complete(self, *, usage: Usage | JsonObject | None = None, **fields: object) -> list[Event]:
        """End the response as a success.

        Args:
            usage: The token counts. An absent count is written as 0.
            fields: Other fields of the response object, such as `completed_at`.

        Returns:
            The done events of the open items, and `response.completed`.

        Raises:
            UsageError: The response is not running or has sent an `error`, or an argument is invalid.
        """
        return self._write(self._lifecycle.end_completed, usage, fields)

    def incomplete(
        self, reason: str = "max_output_tokens", *, usage: Usage | JsonObject | None = None, **fields: object
    ) -> list[Event]:
        """End the response as incomplete. A call that may be truncated gets no done event.

        Args:
            reason: The value of `incomplete_details.reason`.
            usage: The token counts.
            fields: Other fields of the response object.

        Returns:
            The done events of the other open items, and `response.incomplete`.

        Raises:
            UsageError: The response is not running or has sent an `error`, or an argument is invalid.
        """
        return self._write(self._lifecycle.end_incomplete, reason, usage, fields)

    def fail(
        self,
        error: str | ServerError | JsonObject,
        *,
        code: str | None = None,
        usage: Usage | JsonObject | None = None,
        **fields: object,
    ) -> list[Event]:
        """End the response as failed. Open items get no done event, so no client runs a partial call.

        Args:
            error: The message, or a complete error object.
            code: The error's code. It overrides that of `error`; the default is `server_error`.
            usage: The token counts.
            fields: Other fields of the response object.

        Returns:
            An `error` event, unless one has been sent, and `response.failed`.

        Raises:
            UsageError: The response is not running, or an argument is invalid.
        """
        return self._write(self._lifecycle.end_failed, error, code, usage, fields)

    def cancel(self, *, usage: Usage | JsonObject | None = None, **fields: object) -> list[Event]:
        """End the response with the status `cancelled` and no error. Open items get no done event.

        Args:
            usage: The token counts.
            fields: Other fields of the response object.

        Returns:
            A `response.failed` event. The API defines no terminal event for a cancellation.

        Raises:
            UsageError: The response is not running, or an argument is invalid.
        """
        return self._write(self._lifecycle.end_cancelled, usage, fields)

    def interrupt(self, *, usage: Usage | JsonObject | None = None, **fields: object) -> list[Event]:
        """Discard the open items, and end the response as incomplete with the reason `interrupted`.

        Args:
            usage: The token counts.
            fields: Other fields of the response object.

        Returns:
            A `response.output_item.interrupted` event for each open item, and `response.incomplete`.

        Raises:
            UsageError: The response is not running or has sent an `error`, or an argument is invalid.
        """
        return self._write(self._lifecycle.end_interrupted, usage, fields)
