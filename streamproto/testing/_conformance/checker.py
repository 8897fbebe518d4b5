"""Runs the conformance checks on one response, as its events arrive and when it has ended."""

from collections.abc import Collection
from typing import Literal

from ... import events
from ..._codec.decoder import EventDecoder
from ..._codec.required_fields import DefaultsFiller
from ..._codec.results import DecodeResult
from ..._json.codec import Json, dump_json, is_json
from ..._result.result import Result
from ..._state.outcome import Outcome
from ...events import Event
from ...limits import DEFAULT_LIMITS
from ...rules import ARGUMENTS_NOT_JSON, CALL_ID_REUSED, FIELD_MISSING, STATUS_MISMATCH
from . import echo, output, rules, schema, snapshots, tools
from .json_values import enumerate_objects, get_object, get_string
from .violations import ConformanceLog, format_value

type BodyFormat = Literal["sse", "json", "events"]

CHECKED_EVENT_CLASSES = frozenset(
    [events.UnknownEvent, events.OutputTextAnnotationAdded]
    + [
        cls
        for cls in Event._classes_by_type.values()
        if issubclass(
            cls, (events.LifecycleEvent, events.OutputItemEvent, events.PartEvent, events.ErrorEvent)
        )
    ]
)
"""The classes that `check_event` needs. Deltas are not among them, so they cost one lookup each."""


class ResponseChecker:
    """Checks one response.

    Args:
        request: The request's JSON, if it is known.
        outcomes: The accepted outcomes. If empty, the response has to succeed.
    """

    def __init__(self, request: Json | None, outcomes: Collection[Outcome]) -> None:
        self.log = ConformanceLog()
        self._request = request
        self._outcomes = outcomes
        self._last_snapshot: Json = {}
        self._last_lifecycle_event: tuple[Event | None, int] = (None, 0)
        self._known_response_values: Json = {}
        self._added_items: dict[tuple[int | None, str | None], Json] = {}

    def check_event(self, event: Event, event_index: int) -> None:
        log = self.log
        log.event = event
        log.event_index = event_index
        match event:
            case events.UnknownEvent():
                schema.check_event_type(event.type, log)
            case events.LifecycleEvent():
                self._last_lifecycle_event = (event, event_index)
                self._check_snapshot(event.response.to_dict(), isinstance(event, events.TerminalEvent))
            case events.ErrorEvent():
                self._last_lifecycle_event = (event, event_index)
            case events.OutputItemEvent():
                self._check_item_event(event)
            case events.PartEvent():
                schema.check_part(event.part.to_dict(), log)
            case events.OutputTextAnnotationAdded() if isinstance(
                annotation := event.get("annotation"), dict
            ):
                schema.check_annotation(annotation, log)

    def _check_item_event(self, event: events.OutputItemEvent) -> None:
        item = event.item.to_dict()
        schema.check_item(item, "item", self.log)
        key = (event.output_index, event.item.id)
        if event.item.type == "tool_search_call":
            return  # OpenAI assigns its final `call_id` only in the done event
        if isinstance(event, events.OutputItemAdded):
            self._added_items[key] = {
                name: item[name] for name in snapshots.CONSTANT_ITEM_FIELDS if item.get(name)
            }
        elif isinstance(event, events.OutputItemDone):
            snapshots.check_finished_item(item, "item", self.log)
            added_values = self._added_items.pop(key, {})
            snapshots.check_constant_fields(
                item, added_values, snapshots.CONSTANT_ITEM_FIELDS, "item", self.log
            )

    def _check_snapshot(self, response: Json, is_final: bool) -> None:
        log = self.log
        self._last_snapshot = response
        schema.check_response(response, log)
        snapshots.check_usage(response, log)
        snapshots.check_timestamps(response, log)
        keys = snapshots.CONSTANT_RESPONSE_FIELDS
        snapshots.check_constant_fields(response, self._known_response_values, keys, "response", log)
        if is_final:
            snapshots.check_final_status(response, log)
        else:
            snapshots.check_initial_status(response, log)

    def check_response_object(self, response: Json) -> None:
        """Check a non-streamed response, including the rules that a reader checks in a stream."""
        log = self.log
        message = dump_json({"type": "response.completed", "sequence_number": 0, "response": response})
        decoded = EventDecoder(DEFAULT_LIMITS, True).decode_event(message)
        event = decoded.event if isinstance(decoded, DecodeResult) else decoded
        for issue in decoded.issues if isinstance(decoded, DecodeResult) else ():
            field, _, description = issue.message.partition(" ")
            log.report(issue.rule, field, description)
        filler = DefaultsFiller()
        filler.find_event_changes(event)
        for path in filler.absent_paths:
            log.report(FIELD_MISSING, path, "is absent")
        if response.get("status") == "completed" and response.get("error"):
            log.report(STATUS_MISMATCH, "response.error", "is set although status is 'completed'")

        schema.check_essential_fields(response, log)
        self._check_call_objects(response)
        self._check_snapshot(response, is_final=True)

    def _check_call_objects(self, response: Json) -> None:
        call_ids: set[str] = set()
        for index, item in enumerate_objects(response, "output"):
            path = f"response.output[{index}]"
            call_id = get_string(item, "call_id")
            if call_id and get_string(item, "type").endswith("_call"):
                if call_id in call_ids:
                    self.log.report(CALL_ID_REUSED, f"{path}.call_id", f"repeats {format_value(call_id)}")
                call_ids.add(call_id)
            if item.get("type") == "function_call" and item.get("status") in (None, "completed"):
                if (arguments := get_string(item, "arguments")) and not is_json(arguments):
                    self.log.report(ARGUMENTS_NOT_JSON, f"{path}.arguments", f"is {format_value(arguments)}")

    def finish(self, result: Result, body_format: BodyFormat) -> None:
        """Run the checks that need the complete `result`. They are reported at the event that ended it."""
        log = self.log
        request = self._request
        log.event, log.event_index = self._last_lifecycle_event
        self._check_outcome(result, body_format)
        if not self._last_snapshot:
            return
        if request is not None or body_format == "json":
            schema.check_schema_fields(self._last_snapshot, log)
        if request is None:
            return

        if body_format == ("json" if request.get("stream") is True else "sse"):
            description = (
                f"is {request.get('stream', 'absent')} in the request, but the body is {body_format.upper()}"
            )
            log.report(rules.STREAM_MISMATCH, "stream", description)
        echo.check_echoed_settings(request, self._last_snapshot, log)
        output.check_token_limit(request, result, log)
        if not result.partial:
            tools.check_calls(request, result, log)
            output.check_text_format(request, result, log)

    def _check_outcome(self, result: Result, body_format: BodyFormat) -> None:
        outcome = result.outcome
        is_expected = outcome in self._outcomes if self._outcomes else self._is_success(outcome, body_format)
        if not is_expected:
            expected = " or ".join(self._outcomes or [Outcome.COMPLETED])
            actual = result.explanation.removeprefix("the outcome ")
            self.log.report(rules.UNEXPECTED_OUTCOME, "outcome", f"{actual} (expected {expected})")

    def _is_success(self, outcome: Outcome, body_format: BodyFormat) -> bool:
        """Return True if the response ended as its request intended, or if an order rule reports it."""
        request = self._request
        if outcome is Outcome.INCOMPLETE:
            reason = get_object(self._last_snapshot, "incomplete_details").get("reason")
            if reason in ("max_output_tokens", "max_tool_calls"):
                return request is None or request.get(reason) is not None
            return reason in ("steered", "interrupted")
        if outcome is Outcome.IN_PROGRESS and body_format == "json":
            return (self._last_snapshot if request is None else request).get("background") is True
        return outcome is not Outcome.FAILED
