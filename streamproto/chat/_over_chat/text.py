"""Writes the text, refusal and reasoning of the upstream's deltas, with their annotations and logprobs."""

from typing import Any, Literal

from ..._json.codec import Json, dump_json
from ..._util.text import replace_surrogates
from .annotations import find_numbered_citations, translate_annotation
from .chunks import Delta
from .logprobs import translate_logprobs
from .output import Output
from .reasoning_state import OpaqueKey, ReasoningKey, ReasoningState, encode_state, merge_details

type PartType = Literal["text", "refusal", "reasoning"]

_TEXT_KEYS = ("text", "summary", "thinking", "refusal", "content")
_EMPTY_MESSAGE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ""}]}


class TextWriter:
    """Writes everything in a delta but its calls.

    Attributes:
        written_types: The types of the parts that have begun.
        citations: The URLs that the text refers to by number.
    """

    def __init__(self, output: Output, includes_encrypted_reasoning: bool) -> None:
        self._output = output
        self._writer = output.writer
        self._includes_encrypted_reasoning = includes_encrypted_reasoning
        self.written_types: set[PartType] = set()
        self.citations: list[object] = []
        self._open_part: PartType | None = None
        self._fragments: list[str] = []  # of the open part
        self._text_offset = 0  # of the open part, in all of the upstream's content
        self._annotations: list[object] = []
        self._logprobs: list[Json] = []
        self._state = ReasoningState()
        self._details: dict[OpaqueKey, list[Json]] = {}
        self._has_reasoning_field = False  # if so, the text in the details is only a copy

    def write_delta(self, delta: Delta, logprobs: object) -> None:
        if delta.reasoning_details or delta.thinking_blocks or delta.reasoning_opaque:
            self._store_opaque_fields(delta)
        # Some servers send the same reasoning in two spellings.
        if delta.reasoning_content:
            self._write_reasoning("reasoning_content", delta.reasoning_content)
        elif delta.reasoning:
            self._write_reasoning("reasoning", _extract_text(delta.reasoning))
        elif delta.reasoning_text:
            self._write_reasoning("reasoning_text", delta.reasoning_text)
        elif delta.thinking:
            self._write_reasoning("thinking", _extract_text(delta.thinking))
        elif delta.reasoning_details or delta.thinking_blocks:
            self._write_details(delta.reasoning_details or delta.thinking_blocks)
        if logprobs and not delta.tool_calls and (delta.content or self._open_part != "reasoning"):
            self._store_logprobs(logprobs)

        content = delta.content
        if content:
            if isinstance(content, str):
                self._write_text(content)
            else:
                self._write_parts(content)
        if delta.refusal:
            self._write_refusal(delta.refusal)
        if delta.annotations:
            self._output.reserve_json(delta.annotations)
            self._annotations += delta.annotations
        if delta.images or delta.audio:
            self._output.omitted_types.add("images" if delta.images else "audio")

    def _write_parts(self, parts: list[Json | str]) -> None:
        for part in parts:
            part_type = "text" if isinstance(part, str) else part.get("type", "text")
            if part_type in ("text", "output_text"):
                self._write_text(_extract_text(part))
            elif part_type in ("thinking", "reasoning"):
                self._write_reasoning("content", _extract_text(part))
            elif part_type == "refusal":
                self._write_refusal(_extract_text(part))
            else:
                self._output.omitted_types.add("content")

    def _write_text(self, text: str) -> None:
        if not text:
            return
        if self._open_part != "text":
            self._begin_part("text")
        self._output.reserve_text(text)
        self._fragments.append(text)
        if self._logprobs:
            self._output.events += self._writer.text(text, logprobs=self._logprobs)
            self._logprobs = []
        else:
            self._output.events += self._writer.text(text)

    def _write_refusal(self, text: str) -> None:
        if not text:
            return
        if self._open_part != "refusal":
            self._begin_part("refusal")
        self._output.reserve_text(text)
        self._output.events += self._writer.refusal(text)

    def _write_reasoning(self, key: ReasoningKey, text: str) -> None:
        if not text:
            return
        if self._open_part != "reasoning":
            self._begin_part("reasoning")
            self._state.key = key
        self._has_reasoning_field = True
        self._output.reserve_text(text)
        self._fragments.append(text)
        self._output.events += self._writer.reasoning(text)

    def _write_details(self, details: list[Json] | None) -> None:
        if not self._has_reasoning_field:
            self._write_reasoning("reasoning", _extract_text(details))
            self._has_reasoning_field = False

    def _store_logprobs(self, logprobs: object) -> None:
        """Keep `logprobs` for the next text. A token that is part of a character has no text of its own."""
        entries = logprobs.get("content") if isinstance(logprobs, dict) else logprobs
        valid_entries = translate_logprobs(entries, self._output.omitted_types)
        self._output.reserve_json(valid_entries)
        self._logprobs += valid_entries

    def _store_opaque_fields(self, delta: Delta) -> None:
        self._output.reserve_json((delta.reasoning_details, delta.thinking_blocks, delta.reasoning_opaque))
        if delta.reasoning_details:
            self._details.setdefault("reasoning_details", []).extend(delta.reasoning_details)
        if delta.thinking_blocks:
            self._details.setdefault("thinking_blocks", []).extend(delta.thinking_blocks)
        if delta.reasoning_opaque:
            self._state.opaque_fields["reasoning_opaque"] = delta.reasoning_opaque

    def store_extra_content(self, call_id: str, extra_content: Json) -> None:
        self._output.reserve_json((call_id, extra_content))
        self._state.extra_content_by_call_id[call_id] = extra_content

    # Ending a part

    def _begin_part(self, part_type: PartType) -> None:
        self._flush_part()
        self._output.reserve_records(2)
        self._open_part = part_type
        self.written_types.add(part_type)

    def flush_before_call(self) -> None:
        """End the open item, and write any state that came without reasoning text."""
        self._flush_part()
        self._write_state()
        self._output.events += self._writer.end_item()

    def flush_answer(self, *, has_calls: bool) -> None:
        """Write what is pending. An item that stays open gets its status from the response's ending."""
        state = self._state
        has_signature = bool(self._details or state.opaque_fields or state.extra_content_by_call_id)
        self._flush_part()
        if has_calls and has_signature:  # only a tool loop needs it
            self._write_state()
            # Clients discard a reasoning item that no message or call follows.
            self._output.events += self._writer.item(_EMPTY_MESSAGE)
        if self._annotations:
            self._output.omitted_types.add("annotations")

    def _flush_part(self) -> None:
        """Write what belongs to the open part, which the writer closes when it begins anything else."""
        text = replace_surrogates("".join(self._fragments))
        if self._open_part == "text":
            self._write_annotations(text)
            self._text_offset += len(text)
        elif self._open_part == "reasoning":
            if self._includes_encrypted_reasoning:
                self._output.reserve_text(text)
                self._state.text = text
            self._write_state()
        self._open_part = None
        self._fragments = []

    def _write_state(self) -> None:
        state = self._state
        for key, details in self._details.items():
            state.opaque_fields[key] = merge_details(details)
        if state != ReasoningState():
            if self._open_part != "reasoning":
                self._output.reserve_records(1)
            self._output.events += self._writer.reasoning(encrypted_content=encode_state(state))
        self._state = ReasoningState()
        self._details = {}

    def _write_annotations(self, text: str) -> None:
        # Some servers repeat the annotations in every chunk.
        for annotation in {dump_json(annotation): annotation for annotation in self._annotations}.values():
            self._write_citation(translate_annotation(annotation, self._text_offset, len(text)))
        self._annotations = []
        for citation in find_numbered_citations(text, self.citations):
            self._output.reserve_json(citation)
            self._write_citation(citation)

    def _write_citation(self, citation: Json | None) -> None:
        if citation is None:
            self._output.omitted_types.add("annotations")
        else:
            self._output.events += self._writer.annotation(citation)


def _extract_text(value: Any) -> str:
    """Return the text in a string, a part, or a list of either."""
    if isinstance(value, list):
        return "".join(map(_extract_text, value))
    if isinstance(value, dict):
        return _extract_text(next((value[key] for key in _TEXT_KEYS if value.get(key)), ""))
    return value if isinstance(value, str) else ""
