"""Writes the events that carry the response object: the start, and each kind of ending."""

import time
import warnings
from collections.abc import Callable

from .. import events
from .._codec.models import replace_fields
from .._json.codec import Json, split_object
from .._state.assembly import assemble_item, assemble_items
from .._state.calls import has_complete_arguments
from .._state.outcome import Outcome
from .._state.records import ItemState
from .._state.transitions import ItemStatus, ResponseStatus
from .._util.arguments import check_string
from ..errors import UsageError
from ..items import Call, Item, Response, ServerError
from .credentials import remove_credentials
from .defaults import build_response_fields, complete_settings
from .failure import build_failure_events
from .items import ItemWriter
from .validation import JsonObject, complete_usage, validate_model

_RESERVED_KEYS = ("id", "output", "status")


class Lifecycle:
    """Owns the response object, and knows how the response ended.

    The methods that write take the arguments of `ResponseWriter`, and validate them before they emit.

    Attributes:
        response: The object that each snapshot is based on. It has no credentials.
        auto_start: The first write starts the response, and a repeated start is ignored.
        is_preempted: The response was ended by a cancellation, an interrupt or a relayed rejection. The code
            that drives the model does not control these endings, so its later writes are not misuse.
        end_callbacks: The callbacks that have not been called yet.
    """

    def __init__(
        self, items: ItemWriter, response_id: str, model: str, created_at: float | None, settings: JsonObject
    ) -> None:
        self._items = items
        self._emitter = items.emitter
        self._machine = items.emitter.machine
        self._fixed_time = created_at
        self.response_id = response_id
        fields = build_response_fields(response_id, model, self._get_time()) | complete_settings(settings)
        self.response = remove_credentials(validate_model(Response, "settings", fields))
        self.auto_start = False
        self.is_preempted = False
        self.end_callbacks: list[Callable[[], None]] = []

    def _get_time(self) -> float:
        return int(time.time()) if self._fixed_time is None else self._fixed_time

    def run_end_callbacks(self) -> None:
        """Call each pending callback, if the response has ended."""
        while self.end_callbacks and self._machine.has_ended():
            callback = self.end_callbacks.pop(0)
            try:
                callback()
            except Exception as error:
                message = f"when_ended callback {callback!r} raised {error!r}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)

    def update_settings(self, settings: Json) -> None:
        changes = self._validate_final_fields(None, complete_settings(settings))
        self.response = replace_fields(self.response, changes)

    def start(self) -> None:
        if self._machine.status not in (ResponseStatus.NEW, ResponseStatus.REJECTED):
            if self.auto_start:
                return
            raise UsageError("start() was called on a response that has already started")
        self._emitter.emit_snapshot(events.ResponseCreated, self.response)
        self._emitter.emit_snapshot(events.ResponseInProgress, self.response)

    # Endings

    def end_completed(self, usage: object, fields: Json) -> None:
        changes = {"completed_at": self._get_time()} | self._validate_error_free_ending(usage, fields)
        open_items = self._get_open_items()
        for item in open_items:
            self._items.check_can_close(item)
        for item in open_items:
            self._items.close_item(item)
        response = self._build_final_response(changes, "completed", Outcome.COMPLETED)
        self._emitter.emit_snapshot(events.ResponseCompleted, response)

    def end_incomplete(self, reason: str, usage: object, fields: Json) -> None:
        check_string("reason", reason)
        changes = self._validate_error_free_ending(
            usage, {"incomplete_details": {"reason": reason}, **fields}
        )
        # Any other call may be truncated, and some clients run a call at its done event.
        items_to_close = [
            item
            for item in self._get_open_items()
            if not isinstance(item.added_item, Call)
            or has_complete_arguments(assemble_item(item, Outcome.IN_PROGRESS))
        ]
        for item in items_to_close:
            self._items.check_can_close(item)
        for item in items_to_close:
            self._items.close_item(item, "completed" if isinstance(item.added_item, Call) else "incomplete")
        response = self._build_final_response(changes, "incomplete", Outcome.INCOMPLETE)
        self._emitter.emit_snapshot(events.ResponseIncomplete, response)

    def end_interrupted(self, usage: object, fields: Json) -> None:
        changes = self._validate_error_free_ending(
            usage, {"incomplete_details": {"reason": "interrupted"}, **fields}
        )
        for item in self._get_open_items():
            address = {"response_id": self.response_id, "item_id": item.id, "output_index": item.index}
            self._emitter.emit({"type": events.OutputItemInterrupted.type, **address})
        self._items.clear_current_item()
        response = self._build_final_response(changes, "incomplete", Outcome.INCOMPLETE)
        self._emitter.emit_snapshot(events.ResponseIncomplete, response)
        self.is_preempted = True

    def end_cancelled(self, usage: object, fields: Json) -> None:
        changes = self._validate_final_fields(usage, fields)
        response = self._build_final_response(changes, "cancelled", Outcome.FAILED)
        self._emitter.emit({"type": events.ResponseFailed.type, "response": response})
        self._items.clear_current_item()
        self.is_preempted = True

    def end_failed(self, error: object, code: object, usage: object, fields: Json) -> None:
        if isinstance(error, str):
            error = {"message": error}
        server_error = validate_model(ServerError, "error", error)
        if code is not None:
            if not isinstance(code, str) or not code:
                raise UsageError(f"code must be a non-empty string, got {code!r}")
            server_error = replace_fields(server_error, {"code": code})
        response = replace_fields(self.response, self._validate_final_fields(usage, fields))
        self._emit_failure(response, server_error)

    def end_rejected(self, error: ServerError) -> None:
        """End the response after a relayed `error` that rejected the request."""
        self.is_preempted = True
        self._emit_failure(self.response, error)

    def _emit_failure(self, response: Response, error: ServerError) -> None:
        output = self._assemble_output(Outcome.FAILED)
        has_sent_error = self._machine.state.error is not None
        for fields in build_failure_events(response, error, output, has_sent_error=has_sent_error):
            self._emitter.emit(fields)
        self._items.clear_current_item()

    def _validate_final_fields(self, usage: object, fields: Json) -> Json:
        """Return the changes that `usage` and `fields` make to the response object, without credentials."""
        reserved_keys = [key for key in _RESERVED_KEYS if key in fields]
        if reserved_keys:
            raise UsageError(f"fields cannot contain {', '.join(reserved_keys)}, which the writer sets")
        if usage is not None:
            usage = complete_usage(usage)
        if not fields:
            return {"usage": usage}
        partial_response = validate_model(Response, "fields", {"usage": usage, **fields})
        return split_object(remove_credentials(partial_response).raw_json())

    def _validate_error_free_ending(self, usage: object, fields: Json) -> Json:
        """Like `_validate_final_fields`, for an ending whose status would contradict an error.

        Raises:
            UsageError: An `error` event has been sent, or the final response object would have an `error`.
        """
        changes = self._validate_final_fields(usage, fields)
        if self._machine.state.error is not None:
            raise UsageError("an error event has been sent, so the response can only fail: call fail()")
        error = (replace_fields(self.response, changes) if "error" in changes else self.response).error
        if error is not None and (error.message or error.code):
            raise UsageError("a response object with an error can only fail: pass the error to fail()")
        return changes

    def _get_open_items(self) -> list[ItemState]:
        return [item for item in self._machine.state.items_in_arrival_order if item.status is ItemStatus.OPEN]

    def _build_final_response(self, changes: Json, status: str, outcome: Outcome) -> Response:
        output = self._assemble_output(outcome)
        return replace_fields(self.response, {**changes, "status": status, "output": output})

    def _assemble_output(self, outcome: Outcome) -> list[Item]:
        return assemble_items(self._machine.state.get_items(), outcome)
