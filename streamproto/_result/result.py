"""`Result`, the public view of one response. It only reads the machine's state."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs

from .._codec.models import replace_fields
from .._json.codec import Json
from .._state import assembly, calls, delta_types
from .._state.outcome import Outcome
from .._state.records import ItemState, ResponseState
from .._util.text import escape_text
from ..errors import OutputParseError, ResponseError
from ..items import (
    Annotation,
    Call,
    FunctionCall,
    ImageGenerationCall,
    Item,
    Message,
    OutputText,
    Response,
    ServerError,
    Usage,
)
from ..rules import Severity, Violation

# Reading needs no storage format, input validation or cattrs, so the methods that do import them.
if TYPE_CHECKING:
    from cattrs import BaseConverter

    from .snapshot import Snapshot

__all__ = ["Outcome", "Result"]


_CANCELLED_STATUSES = ("cancelled", "canceled")


def _get_status(response: Response, outcome: Outcome) -> str:
    """Return the API status that represents `outcome`."""
    if outcome is Outcome.IN_PROGRESS:
        return "queued" if response.status == "queued" else "in_progress"
    if outcome is Outcome.FAILED and response.status in _CANCELLED_STATUSES:
        return "cancelled"
    return outcome.value if outcome in (Outcome.COMPLETED, Outcome.INCOMPLETE) else "failed"


@attrs.define(eq=False, repr=False)
class Result:
    """The outcome and the output of a response so far.

    It is a live view: it reflects each event as soon as that has been processed, and stays valid after an
    exception. Get one from a reader's `result`, from `parse`, or from `from_response` or `from_dict`.
    """

    _state: ResponseState
    _delivered_state: ResponseState  # in repair mode, that of the repaired stream; otherwise `_state`

    @staticmethod
    def from_response(response: object) -> Result:
        """Read a response object: non-streamed, compacted, or stored with `result.response.to_dict()`.

        Args:
            response: A dict, JSON text, a `Response` or the official SDK's object.

        Returns:
            The result of the response. It has no violations, because those describe a stream.

        Raises:
            ProtocolError: `response` is not a response object.
            UsageError: Its `streamproto_injected_outputs` is malformed.
        """
        from . import restoration

        compaction = restoration.read_compaction(response)
        if compaction is not None:
            return _RestoredResult(compaction)
        state = restoration.read_response(response)
        return Result(state, state)

    @staticmethod
    def from_dict(data: Mapping[str, object]) -> Result:
        """Restore a result that `to_dict` stored, in this or an earlier release.

        Args:
            data: The value that `to_dict` returned.

        Returns:
            A result with the same attribute values as the stored one. It does not update.

        Raises:
            UsageError: `data` is malformed, or has a newer format version than this release reads.
        """
        from .snapshot import decode_snapshot

        return _RestoredResult(decode_snapshot(data))

    def to_dict(self) -> Json:
        """Return the whole result as versioned JSON data, for `from_dict`.

        Returns:
            A new dict with the response, outcome, error, violations, offered calls and input items.
        """
        from .snapshot import Snapshot, encode_snapshot

        snapshot = Snapshot(
            outcome=self.outcome,
            partial=self.partial,
            response_id=self.response_id,
            response=self.response,
            output=self.output,
            awaiting=self.awaiting,
            input_items=self.to_input(),
            error=self.error,
            violations=self.violations,
        )
        return encode_snapshot(snapshot)

    def __reduce__(self) -> tuple[object, ...]:
        return Result.from_dict, (self.to_dict(),)

    @property
    def outcome(self) -> Outcome:
        """The state of the response. Only `completed` is a success."""
        return self._state.outcome

    @property
    def text(self) -> str:
        """All `output_text` of the messages, in output order."""
        return "".join(assembly.select_texts(self._delivered_state.get_items(), delta_types.TEXT))

    @property
    def final_text(self) -> str:
        """The answer: `text` without `commentary` messages, and without those of sub-agents."""
        return "".join(assembly.select_texts(self._get_answer_items(), delta_types.TEXT))

    def _get_answer_items(self) -> list[ItemState]:
        return [
            item
            for item in self._delivered_state.get_items()
            if assembly.get_phase(item) != "commentary" and assembly.is_from_root_agent(item)
        ]

    @property
    def refusal(self) -> str | None:
        """The model's refusal, if any."""
        return "".join(assembly.select_texts(self._delivered_state.get_items(), delta_types.REFUSAL)) or None

    @property
    def reasoning(self) -> str:
        """The reasoning's summaries, or else its raw text, with a blank line between parts."""
        parts: list[str] = []
        for state in self._delivered_state.get_items():
            if state.type == "reasoning":
                summary = assembly.select_values(state, delta_types.REASONING_SUMMARY)
                parts += summary if any(summary) else assembly.select_values(state, delta_types.REASONING)
        return "\n\n".join(filter(None, parts))

    @property
    def annotations(self) -> list[Annotation]:
        """The citations in the answer. Their indexes are relative to the text of their own part."""
        items = assembly.assemble_items(self._get_answer_items(), self.outcome)
        parts = [part for item in items if isinstance(item, Message) for part in item.content]
        return [
            annotation for part in parts if isinstance(part, OutputText) for annotation in part.annotations
        ]

    @property
    def images(self) -> list[ImageGenerationCall]:
        """The generated images. `image.data` is the file's bytes."""
        return [item for item in self.output if isinstance(item, ImageGenerationCall) and item.result]

    @property
    def output(self) -> list[Item]:
        """The items in output order. A partial one has the status `in_progress` or `incomplete`."""
        return assembly.assemble_items(self._delivered_state.get_items(), self._state.outcome)

    @property
    def awaiting(self) -> list[Call]:
        """The finished calls that the client has to answer. Empty unless completed or incomplete."""
        return calls.find_awaiting_calls(self._delivered_state.get_items(), self._state)

    @property
    def calls(self) -> list[FunctionCall]:
        """The function calls among `awaiting`: those that the client should run."""
        return [call for call in self.awaiting if isinstance(call, FunctionCall)]

    def to_input(self) -> list[Json]:
        """Convert the output to input for the next request.

        Returns:
            The finished items, as plain dicts in the form that the API accepts.
        """
        from .input_from_output import convert_output_to_input

        return convert_output_to_input(self._delivered_state.get_items(), self._state)

    @property
    def response(self) -> Response | None:
        """The latest response object, with the `output`, `status` and `error` of this result.

        A truncated or invalid result has the status `failed`, and an error whose `type` names the outcome.
        """
        from . import restoration

        response = self._state.response
        if response is None:
            return None
        outcome = self.outcome
        error = self.error
        changes: Json = {"output": self.output, "status": _get_status(response, outcome)}
        if outcome in restoration.ERROR_TYPE_BY_OUTCOME:
            changes["error"] = restoration.build_outcome_error(outcome, self._get_reason() or outcome.value)
        elif outcome is Outcome.FAILED and error and not (response.error and response.error.message):
            changes["error"] = error
        if self._state.injected_outputs:
            injected_outputs = restoration.encode_injected_outputs(
                self._state, self._delivered_state.get_items()
            )
            changes[restoration.INJECTED_OUTPUTS_KEY] = injected_outputs
        return replace_fields(response, changes)

    @property
    def response_id(self) -> str | None:
        """The latest response object's id, for `previous_response_id`."""
        response = self._state.response
        return (response and response.id) or self._state.id

    @property
    def usage(self) -> Usage | None:
        """The token counts, once the server has reported them."""
        response = self._state.response
        return response.usage if response else None

    @property
    def error(self) -> ServerError | None:
        """The server's error, from an `error` event, the terminal event, or a body that is a JSON error."""
        return self._state.error

    @property
    def partial(self) -> bool:
        """True if reading began with `starting_after`, and no terminal event has supplied the beginning."""
        return not self._state.has_beginning

    @property
    def violations(self) -> list[Violation]:
        """The violations so far. A repeated one is listed once for each item, with a count."""
        return [record.to_violation() for record in self._state.violations]

    def raise_for_outcome(self) -> None:
        """Check that the response has completed.

        Raises:
            ResponseError: The outcome is not `completed`. The message has the server's reason.
        """
        if self.outcome is not Outcome.COMPLETED:
            raise ResponseError(self.explanation, self)

    @property
    def explanation(self) -> str:
        """The outcome and its reason, as one line for a log or a person."""
        reason = self._get_reason()
        return f"the outcome is {self.outcome}" + (f": {escape_text(reason, 2000)}" if reason else "")

    def _get_reason(self) -> str | None:
        """Return the cause of the outcome, if it is known."""
        response = self._state.response
        outcome = self.outcome
        error = self.error
        if outcome is Outcome.COMPLETED:
            return None
        if outcome is Outcome.IN_PROGRESS:
            return "no terminal event has been read (a truncated stream is detected only by close())"
        if outcome is Outcome.INCOMPLETE:
            return response.incomplete_details.reason if response and response.incomplete_details else None
        if outcome is Outcome.FAILED:
            if error and (error.code or error.message):
                return ": ".join(str(part) for part in (error.code, error.message) if part)
            return "cancelled" if response and response.status in _CANCELLED_STATUSES else None
        violations = self.violations
        if not violations:
            return error.message if error else None
        errors = [violation for violation in violations if violation.severity is Severity.ERROR]
        return str((errors or violations)[-1]).removeprefix(f"{outcome}: ")

    def parse[T](self, cls: type[T], *, converter: "BaseConverter | None" = None) -> T:
        """Return `final_text` as an instance of your own class.

        Args:
            cls: The type to construct from the JSON in `final_text`.
            converter: A cattrs converter to use instead of the strict default.

        Returns:
            The validated instance.

        Raises:
            OutputParseError: The response did not complete, the model refused, or the text is invalid.
            UsageError: `cls` has a type or a constraint that is not supported.
        """
        from .._structuring import parse_json

        if self.outcome is not Outcome.COMPLETED:
            raise OutputParseError(self.explanation)
        if self.refusal and not self.final_text:
            raise OutputParseError(f"the model refused: {escape_text(self.refusal)}")
        return parse_json(self.final_text, cls, "the text", converter)

    def __repr__(self) -> str:
        return f"Result(outcome={self.outcome.value!r}, text={escape_text(self.text, 60)!r})"


# Pickles reference this function by module name, and only the top-level import path is stable.
Result.from_dict.__module__ = "streamproto"


class _RestoredResult(Result):
    """A result that returns the stored values for whatever the output items alone do not determine."""

    __slots__ = ("_snapshot",)

    def __init__(self, snapshot: Snapshot) -> None:
        from .restoration import build_state

        state = build_state(snapshot)
        super().__init__(state, state)
        self._snapshot = snapshot

    @property
    def awaiting(self) -> list[Call]:
        return list(self._snapshot.awaiting)

    @property
    def response_id(self) -> str | None:
        return self._snapshot.response_id

    @property
    def violations(self) -> list[Violation]:
        return list(self._snapshot.violations)

    def to_input(self) -> list[Json]:
        return copy.deepcopy(self._snapshot.input_items)
