"""Writes the upstream's answer to a request for compaction."""

from ..._json.codec import Json
from ..._state.outcome import Outcome
from ..._writer.writer import ResponseWriter
from .answer import AnswerWriter
from .chunks import Chunk
from .compaction import build_compaction_item
from .output import Output, TranslationError
from .request import TranslatedRequest


class SummaryWriter:
    """Has the methods of `AnswerWriter`. It assembles the answer privately, and writes one item."""

    def __init__(self, output: Output, request: TranslatedRequest) -> None:
        self._output = output
        self._summary_output = Output(ResponseWriter(model=request.body["model"]), output.limits)
        self._summary_output.writer.start()
        self._answer = AnswerWriter(self._summary_output, request)

    def write_chunk(self, chunk: Chunk) -> None:
        self._answer.write_chunk(chunk)
        self._summary_output.events.clear()

    def end_response(self, has_end_marker: bool) -> None:
        """Write the item. The client discards its history for it, so a doubtful summary is an error."""
        self._answer.end_response(has_end_marker)
        result = self._summary_output.writer.result
        if result.outcome is not Outcome.COMPLETED:
            raise TranslationError(f"its summary for the compaction is incomplete ({result.explanation})")
        if result.calls or not result.text.strip():
            raise TranslationError("it has a tool call or no text, in place of a summary for the compaction")
        writer = self._output.writer
        self._output.events += writer.item(build_compaction_item(result.text))
        self._output.events += writer.complete(usage=self.build_usage())

    def build_usage(self) -> Json | None:
        return self._answer.build_usage()
