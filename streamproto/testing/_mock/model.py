"""Writes the response that obeys a request."""

import json
from collections.abc import Iterator

import attrs

from ...events import Event
from ...server import Job, RequestRefused
from .._framing import Json, omit_fields
from .directives import SCRIPTED_ERROR_MESSAGE, Directive
from .instances import generate_instance
from .prompts import Answer, compact_items, compose_answer
from .tokens import build_usage, count_input_tokens, split_tokens
from .tools import PROGRESS_STEPS, build_calls, is_client_call
from .validation import validate_request

_PACED_SECONDS = 1.0
_MAX_PAUSE_COUNT = 50
_DEFAULT_STALL_SECONDS = 600
_SUMMARY = "Following the request."
_VALUE_FIELDS = {"function_call": "arguments", "custom_tool_call": "input"}


@attrs.frozen
class Pause:
    """The server waits for `seconds` before the next write."""

    seconds: float


@attrs.frozen
class Disconnect:
    """The server drops the connection before the next event."""


type Output = Iterator[list[Event] | Pause | Disconnect]


class _EarlyStop(Exception):
    """Ends the response as incomplete. The argument is the reason."""


class _ScriptedError(Exception):
    """Ends the response as failed. The argument is the error code."""


class MockModel:
    """The model for one job. The constructor decides the output, and writes nothing.

    Raises:
        RequestRefused: The request is invalid, or has a schema that the model cannot satisfy.
    """

    def __init__(self, job: Job, directive: Directive) -> None:
        validate_request(job.settings, job.input)
        self._job = job
        self._pending_directive: Directive | None = directive
        self._writer = job.writer
        self._settings = job.settings
        self._history = job.history
        self._included_fields = job.settings.get("include") or ()
        self._input_token_count = count_input_tokens(job.settings, self._history)
        self._output_token_count = 0
        self._reasoning_token_count = 0
        self._calls = build_calls(job.settings, self._history)
        self._answer = self._compose_answer(self._history)
        if directive.action == "invalid_arguments":
            self._truncate_arguments()

    def write_response(self) -> Output:
        """Write the whole response, and yield the events of each write."""
        yield self._writer.start()
        try:
            yield from self._write_output()
            yield from self._apply_directive()  # if the output has at most `after` tokens
            self._check_token_limit()  # a real model needs one more token to end its answer
        except _ScriptedError as error:
            yield self._writer.fail(SCRIPTED_ERROR_MESSAGE, code=error.args[0], usage=self._build_usage())
        except _EarlyStop as stop:
            yield self._writer.incomplete(stop.args[0], usage=self._build_usage())
        else:
            yield self._writer.complete(usage=self._build_usage())

    def _compose_answer(self, history: list[Json]) -> Answer:
        answer = compose_answer(self._settings.get("instructions"), history)
        match self._settings.get("text"):
            case {"format": {"type": "json_schema", "schema": schema}}:
                return Answer(json.dumps(generate_instance(schema, "text.format.schema"), ensure_ascii=False))
            case {"format": {"type": "json_object"}}:
                return Answer(json.dumps({"answer": answer.text}, ensure_ascii=False), answer.is_paced)
        return answer

    def _write_output(self) -> Output:
        is_compaction_request = any(item["type"] == "compaction_trigger" for item in self._job.input)
        if is_compaction_request or self._exceeds_compaction_threshold():
            yield from self._consume_token()
            yield self._writer.item(compact_items(self._history))
            if is_compaction_request:
                return
        yield from self._write_reasoning()
        for index, call in enumerate(self._calls):
            yield from self._write_call(call, f"call_{self._writer.id.removeprefix('resp_')}_{index}")
        if any(map(is_client_call, self._calls)):
            return
        yield from self._write_answer(self._answer)
        answered_count = 0
        while answered_count < len(self._job.injected):
            answered_count = len(self._job.injected)
            yield from self._write_answer(self._compose_answer(self._history + self._job.injected))

    def _exceeds_compaction_threshold(self) -> bool:
        match self._settings.get("context_management"):
            case [{"type": "compaction", "compact_threshold": int(threshold)}, *_]:
                return self._input_token_count > threshold
        return False

    def _write_reasoning(self) -> Output:
        reasoning = self._settings.get("reasoning") or {}
        if reasoning.get("effort") == "none":
            return
        if "reasoning.encrypted_content" in self._included_fields:
            yield self._writer.summary(encrypted_content="bW9jayByZWFzb25pbmc=")
        if reasoning.get("summary"):
            for token in split_tokens(_SUMMARY):
                yield from self._consume_token()
                self._reasoning_token_count += 1
                yield self._writer.summary(token)
        yield self._writer.end_item()

    def _write_call(self, call: Json, call_id: str) -> Output:
        writer = self._writer
        if value_field := _VALUE_FIELDS.get(call["type"]):
            write_delta = writer.call if call["type"] == "function_call" else writer.custom_call
            fields = omit_fields(call, "type", "name", value_field)
            for token in split_tokens(call[value_field]) or [""]:
                yield from self._consume_token()
                yield write_delta(call["name"], token, call_id=call_id, **fields)
            yield writer.end_call(call_id)
            return
        yield from self._consume_token()
        if steps := PROGRESS_STEPS.get(call["type"]):
            item_id = f"{call['type']}_{call_id.removeprefix('call_')}"
            yield writer.begin_item(call | {"id": item_id})
            for step in steps:
                yield writer.progress(item_id, step)
            yield writer.finish_item(item_id)
        else:
            yield writer.item(call if call["type"] == "mcp_approval_request" else {"call_id": call_id} | call)

    def _write_answer(self, answer: Answer) -> Output:
        tokens = split_tokens(answer.text)
        if not tokens:
            part = {"type": "output_text", "text": "", "annotations": [], "logprobs": []}
            yield self._writer.item({"type": "message", "role": "assistant", "content": [part]})
        pause_interval = max(1, len(tokens) // _MAX_PAUSE_COUNT)
        for index, token in enumerate(tokens):
            if self._job.is_steered:
                yield self._writer.end_item()
                raise _EarlyStop("steered")
            yield from self._consume_token()
            yield self._writer.text(token, logprobs=self._build_logprobs(token))
            if answer.is_paced and index % pause_interval == 0:
                yield Pause(_PACED_SECONDS * pause_interval / len(tokens))
        yield self._writer.end_item()

    def _build_logprobs(self, token: str) -> list[Json]:
        if "message.output_text.logprobs" not in self._included_fields:
            return []

        def build_entry(rank: int) -> Json:
            text = f"{token}{rank or ''}"
            return {"token": text, "logprob": -0.5 - 2 * rank, "bytes": list(text.encode(errors="replace"))}

        alternatives = [build_entry(rank) for rank in range(self._settings.get("top_logprobs") or 0)]
        return [build_entry(0) | {"top_logprobs": alternatives}]

    def _truncate_arguments(self) -> None:
        function_calls = [call for call in self._calls if call["type"] == "function_call"]
        if not function_calls:
            message = "The directive invalid_arguments requires a request that causes a function call."
            raise RequestRefused("invalid_mock_directive", message)
        for call in function_calls:
            call["arguments"] = call["arguments"][:-1]

    def _apply_directive(self) -> Output:
        directive, self._pending_directive = self._pending_directive, None
        match directive:
            case Directive(action="error"):
                raise _ScriptedError(directive.value or "server_error")
            case Directive(action="incomplete"):
                raise _EarlyStop(directive.value or "max_output_tokens")
            case Directive(action="stall"):
                yield Pause(float(directive.value or _DEFAULT_STALL_SECONDS))
            case Directive(action="drop"):
                yield Disconnect()

    def _consume_token(self) -> Output:
        if self._pending_directive and self._pending_directive.after == self._output_token_count:
            yield from self._apply_directive()
        self._check_token_limit()
        self._output_token_count += 1

    def _check_token_limit(self) -> None:
        if self._output_token_count == self._settings.get("max_output_tokens"):
            raise _EarlyStop("max_output_tokens")

    def _build_usage(self) -> Json:
        return build_usage(self._input_token_count, self._output_token_count, self._reasoning_token_count)


def compact_history(job: Job) -> tuple[list[Json], Json]:
    """Return the items that replace the history of `job`, and the usage.

    Raises:
        RequestRefused: The request is invalid.
    """
    validate_request(job.settings, job.input)
    return [compact_items(job.history)], build_usage(count_input_tokens(job.settings, job.history), 1)
