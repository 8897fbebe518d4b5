"""Writes the chunks of one completion from the events and the result of a response.

Text is sent as it arrives, under the conditions in `ordering.py`. Calls are sent only at the end, because
until then the server may still run one itself, or truncate it, and a chunk cannot be retracted.
"""

import functools
from collections.abc import Callable, Iterable
from io import StringIO
from typing import Any

from ... import events, rules
from ..._json.codec import Json, dump_json
from ..._state import assembly, delta_types
from ..._state.delta_types import DeltaType
from ..._state.records import ResponseState
from ...events import Event
from ...rules import Severity, Violation
from .completion import Answer, build_header
from .logprobs import LogprobLog
from .ordering import DeltaOrder, find_unsent_text
from .request import TranslatedRequest

REASONING_KEY = "reasoning_content"

_PART_SEPARATOR = "\n\n"
_REASONING_TYPES = (delta_types.REASONING_SUMMARY, delta_types.REASONING)
_KEY_BY_DELTA_TYPE = {delta_types.TEXT: "content", delta_types.REFUSAL: "refusal"} | dict.fromkeys(
    _REASONING_TYPES, REASONING_KEY
)
_KEY_BY_DELTA_CLASS: dict[type, str] = {
    delta_type.delta_class: key for delta_type, key in _KEY_BY_DELTA_TYPE.items()
}
# The reader may ignore or reorder the deltas that follow any other error.
_ERRORS_WITHOUT_EFFECT_ON_DELTAS = (rules.EVENT_BEFORE_CREATED.name, rules.ITEM_NOT_ADDED.name)


def encode_chunks(chunks: Iterable[Json], *, is_last: bool = False) -> bytes:
    """Encode Chat Completions chunks as SSE.

    Args:
        chunks: The chunks that `ChatOverResponses` has returned.
        is_last: Whether to append `data: [DONE]`. Set it for the chunks of `close` or `fail`.

    Returns:
        One SSE block for each chunk.
    """
    data = b"".join([b"data: %b\n\n" % dump_json(chunk) for chunk in chunks])
    return data + b"data: [DONE]\n\n" if is_last else data


class ChunkWriter:
    """Converts events to chunks, and records the text that it has sent.

    Attributes:
        may_have_citations: False if no event has mentioned a URL citation.
    """

    __slots__ = (
        "_first_response",
        "_header",
        "_logprobs",
        "_message_order",
        "_reasoning_order",
        "_reasoning_type",
        "_request",
        "_sent_texts",
        "may_have_citations",
    )

    def __init__(self, request: TranslatedRequest, logprobs: LogprobLog | None) -> None:
        self._request = request
        self._logprobs = logprobs
        self._first_response: Any = None
        self._header: Json | None = None  # set by the first chunk
        self._message_order = DeltaOrder()
        self._reasoning_order = DeltaOrder()
        # A server may stream both raw reasoning and its summary. Only the type that begins first is sent.
        self._reasoning_type: DeltaType | None = None
        self._sent_texts = {"content": StringIO(), "refusal": StringIO(), REASONING_KEY: StringIO()}
        self.may_have_citations = False

    def write_events(self, entries: list[Any], chunks: list[Json]) -> None:
        """Append the chunks for `entries`: events, each preceded by the violations that it caused.

        Raises:
            MemoryBudgetExceeded: The logprobs do not fit in `max_held_bytes`.
        """
        for entry in entries:
            handler = _HANDLERS.get(type(entry))
            if handler is not None:
                handler(self, entry, chunks)

    def _handle_message_delta(self, event: Any, chunks: list[Json]) -> None:
        order = self._message_order
        delta_class = type(event)
        text = event.delta
        is_open = (delta_class, event.part_index, event.output_index) == order.address
        if not is_open and not order.begin_value(delta_class, event):
            return
        logprobs = None
        if self._logprobs is not None and delta_class is events.OutputTextDelta:
            logprobs = self._logprobs.record_delta(event)
        if text or logprobs:
            order.value_length += len(text)
            self._write_text(_KEY_BY_DELTA_CLASS[delta_class], text, chunks, logprobs)

    def _handle_reasoning_delta(self, event: Any, chunks: list[Json]) -> None:
        order = self._reasoning_order
        delta_class = type(event)
        text = event.delta
        if not text:
            return
        self._reasoning_type = self._reasoning_type or delta_types.BY_EVENT_CLASS[delta_class]
        if delta_class is not self._reasoning_type.delta_class:
            return
        is_open = (delta_class, event.part_index, event.output_index) == order.address
        if is_open or order.begin_value(delta_class, event):
            self._write_reasoning(text, chunks)

    def _write_reasoning(self, text: str, chunks: list[Json]) -> None:
        order = self._reasoning_order
        needs_separator = not order.value_length and self._sent_texts[REASONING_KEY].tell()
        order.value_length += len(text)
        self._write_text(REASONING_KEY, _PART_SEPARATOR + text if needs_separator else text, chunks)

    def _handle_part_added(self, event: Any, chunks: list[Json]) -> None:
        part = event._part  # the property `part` would also locate its JSON
        delta_type = delta_types.BY_PART_CLASS.get(type(part))
        if delta_type is not None and (order := self._select_order(delta_type)):
            order.begin_value(delta_type.delta_class, event, len(delta_types.get_part_text(part)))

    def _handle_value_done(self, event: Any, chunks: list[Json]) -> None:
        delta_type = delta_types.BY_EVENT_CLASS[type(event)]
        if order := self._select_order(delta_type):
            order.finish_value(len(getattr(event, delta_type.key)))

    def _select_order(self, delta_type: DeltaType) -> DeltaOrder | None:
        if delta_type.item_type == "message":
            return self._message_order
        return self._reasoning_order if delta_type is self._reasoning_type else None

    def _handle_item_added(self, event: Any, chunks: list[Json]) -> None:
        item = event._item
        if item.type == "message":
            self._message_order.begin_item(event.output_index, len(delta_types.CONTENT.join_values(item)))
        elif item.type == "reasoning":
            self._reasoning_order.begin_item(event.output_index, 0)

    def _handle_item_done(self, event: Any, chunks: list[Json]) -> None:
        item = event._item
        if item.type == "message":
            self._message_order.finish_item(len(delta_types.CONTENT.join_values(item)))
            self._detect_citations(event, chunks)
        elif item.type == "reasoning":
            order = self._reasoning_order
            parts = self._select_reasoning(lambda delta_type: delta_type.read_values(item))
            if order.is_item_unsent():  # clients expect reasoning before the answer, so it is not deferred
                for part in parts:
                    self._write_reasoning(part, chunks)
                    order.finish_value(0)
            order.finish_item(sum(map(len, parts)))

    def _handle_lifecycle_event(self, event: Any, chunks: list[Json]) -> None:
        self._first_response = self._first_response or event._response

    def _handle_terminal_event(self, event: Any, chunks: list[Json]) -> None:
        self._handle_lifecycle_event(event, chunks)
        self._detect_citations(event, chunks)

    def _detect_citations(self, event: Event, chunks: list[Json]) -> None:
        self.may_have_citations |= b"url_citation" in event.raw_json()

    def _handle_violation(self, violation: Violation, chunks: list[Json]) -> None:
        is_error = violation.severity is Severity.ERROR
        if is_error and violation.rule not in _ERRORS_WITHOUT_EFFECT_ON_DELTAS:
            self._defer_all_text(violation, chunks)

    def _defer_all_text(self, cause: object, chunks: list[Json]) -> None:
        self._message_order.defer_text()
        self._reasoning_order.defer_text()

    def _select_reasoning(self, read_values: Callable[[DeltaType], list[str]]) -> list[str]:
        """Return the non-empty parts of one item, of the streamed type if it has any."""
        for delta_type in self._reasoning_type or delta_types.REASONING_SUMMARY, *_REASONING_TYPES:
            if parts := [part for part in read_values(delta_type) if part]:
                return parts
        return []

    def collect_reasoning(self, state: ResponseState) -> str:
        """Return the response's whole reasoning, in the form in which it is streamed."""
        parts: list[str] = []
        for item in state.get_items():
            if item.type == "reasoning":
                parts += self._select_reasoning(functools.partial(assembly.select_values, item))
        return _PART_SEPARATOR.join(parts)

    def write_unsent_text(self, key: str, text: str, chunks: list[Json]) -> bool:
        """Send the rest of `text`, the final value of `key`. Return False if it contradicts the sent text."""
        unsent_text = find_unsent_text(text, self._sent_texts[key].getvalue())
        if unsent_text:
            self._write_text(key, unsent_text, chunks)
        return unsent_text is not None

    def write_answer(self, answer: Answer, unsent_logprobs: list[Json], chunks: list[Json]) -> None:
        """Append the chunks that follow the text, up to the one with the `finish_reason`."""
        # The SDK's accumulator fails on a second list of annotations, so all of them are in one chunk.
        if answer.message_fields or unsent_logprobs:
            chunks.append(self._build_chunk(dict(answer.message_fields), unsent_logprobs))
        for index, tool_call in enumerate(answer.tool_calls):
            chunks.append(self._build_chunk({"tool_calls": [{"index": index, **tool_call}]}))
        if self._header is None:
            chunks.append(self._build_chunk({"content": ""}))
        chunks.append(self._build_chunk({}, None, answer.finish_reason))

    def get_header(self) -> Json:
        """Return the fields that every chunk has. They are fixed by the first call."""
        if self._header is None:
            self._header = build_header(self._first_response, self._request)
        return self._header

    def _write_text(
        self, key: str, text: str, chunks: list[Json], logprobs: list[Json] | None = None
    ) -> None:
        self._sent_texts[key].write(text)
        chunks.append(self._build_chunk({key: text}, logprobs))

    def _build_chunk(
        self, delta: Json, logprobs: list[Json] | None = None, finish_reason: str | None = None
    ) -> Json:
        header = self._header
        # The role has no chunk of its own, so a gateway can still send an HTTP error until output begins.
        if header is None:
            header = self.get_header()
            delta = {"role": "assistant", **delta}
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        if logprobs:
            choice["logprobs"] = {"content": logprobs, "refusal": None}
        chunk = header.copy()
        chunk["choices"] = [choice]
        return chunk


_HANDLERS: dict[type, Callable[[ChunkWriter, Any, list[Json]], None]] = {
    events.OutputTextDelta: ChunkWriter._handle_message_delta,
    events.RefusalDelta: ChunkWriter._handle_message_delta,
    events.ReasoningTextDelta: ChunkWriter._handle_reasoning_delta,
    events.ReasoningSummaryTextDelta: ChunkWriter._handle_reasoning_delta,
    events.ContentPartAdded: ChunkWriter._handle_part_added,
    events.ReasoningSummaryPartAdded: ChunkWriter._handle_part_added,
    **{delta_type.done_class: ChunkWriter._handle_value_done for delta_type in _KEY_BY_DELTA_TYPE},
    events.OutputTextAnnotationAdded: ChunkWriter._detect_citations,
    events.OutputItemAdded: ChunkWriter._handle_item_added,
    events.OutputItemDone: ChunkWriter._handle_item_done,
    events.OutputItemInterrupted: ChunkWriter._defer_all_text,
    events.ResponseCreated: ChunkWriter._handle_lifecycle_event,
    events.ResponseInProgress: ChunkWriter._handle_lifecycle_event,
    events.ResponseCompleted: ChunkWriter._handle_terminal_event,
    events.ResponseIncomplete: ChunkWriter._handle_terminal_event,
    Violation: ChunkWriter._handle_violation,
}
