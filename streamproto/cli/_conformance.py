"""Adds the conformance checks to a recording's reader, and gives each of their violations its line."""

from collections.abc import Collection
from typing import override

from .._codec.sniffing import BOM
from .._json.codec import Json
from .._result.result import Result
from .._state.outcome import Outcome
from ..events import ErrorEvent, Event, LifecycleEvent
from ..rules import Violation
from ..testing._conformance.api import check_json_body
from ..testing._conformance.checker import CHECKED_EVENT_CLASSES, ResponseChecker
from ..testing._conformance.locations import BlockLocator
from ._capture import InputChunk
from ._chunks import count_line_breaks
from ._readers import ChunkOutput, LocatedResult, LocatedViolation, RecordingReader


class ConformanceReader(RecordingReader):
    """Wraps `reader`, which checks the order rules. `request` and `outcomes` apply to every response."""

    def __init__(self, reader: RecordingReader, request: Json | None, outcomes: Collection[Outcome]) -> None:
        super().__init__(reader.recording)
        self.responses = reader.responses
        self._reader = reader
        self._request = request
        self._outcomes = outcomes
        self._checkers: dict[Result, ResponseChecker] = {}
        self._lifecycle_chunks: dict[Result, InputChunk] = {}  # the last one of each response
        # While the body may be a non-streamed response: its bytes, and its violations as a stream.
        self._json_body = bytearray() if reader.recording.is_verbatim else None
        self._deferred_violations: list[LocatedViolation] = []

    @override
    def feed(self, chunk: InputChunk) -> ChunkOutput:
        self._chunk = chunk
        output = self._check_output(self._reader.feed(chunk))
        if self._json_body is None:
            return output
        self._deferred_violations += output.violations
        self._json_body += chunk.data
        first_byte = bytes(self._json_body[:1024]).removeprefix(BOM).lstrip()[:1]
        if first_byte in (b"", b"{") and not self.event_count:
            return output._replace(violations=[])
        self._json_body = None
        violations, self._deferred_violations = self._deferred_violations, []
        return output._replace(violations=violations)

    @override
    def close(self) -> ChunkOutput:
        if self._json_body:
            checker = ResponseChecker(self._request, self._outcomes)
            if (result := check_json_body(bytes(self._json_body), checker)) is not None:
                line = self.responses[0].line
                self.responses = [LocatedResult(line, result)]
                self._checkers[result] = checker
                return ChunkOutput(line, [], self._pop_violations(checker, InputChunk(line, b"")), result)

        output = self._check_output(self._reader.close())
        violations = self._deferred_violations + output.violations
        is_sse = self.recording.is_verbatim and self.recording.starting_after is None
        for line, result in self.responses:
            checker = self._get_checker(result)
            checker.finish(result, "sse" if is_sse else "events")
            violations += self._pop_violations(
                checker, self._lifecycle_chunks.get(result, InputChunk(line, b""))
            )
        return output._replace(violations=violations)

    def _get_checker(self, result: Result) -> ResponseChecker:
        if result not in self._checkers:
            self._checkers[result] = ResponseChecker(self._request, self._outcomes)
        return self._checkers[result]

    def _check_output(self, output: ChunkOutput) -> ChunkOutput:
        first_index = self.event_count
        self.event_count = self._reader.event_count
        self.has_exceeded_limit = self._reader.has_exceeded_limit
        if output.result is None:
            return output
        checker = self._get_checker(output.result)
        for index, message in enumerate(output.messages, first_index):
            if type(message) in CHECKED_EVENT_CLASSES and isinstance(message, Event):
                checker.check_event(message, index)
                if isinstance(message, (LifecycleEvent, ErrorEvent)):
                    self._lifecycle_chunks[output.result] = self._chunk
        if violations := self._pop_violations(checker, self._chunk):
            return output._replace(
                violations=sorted(output.violations + violations, key=lambda found: found.line)
            )
        return output

    def _pop_violations(self, checker: ResponseChecker, chunk: InputChunk) -> list[LocatedViolation]:
        """Return the new violations of `checker`, whose events are in `chunk`."""
        violations = []
        locator = BlockLocator(chunk.data)
        for violation, event in checker.log.pop_new_violations():
            line_count = count_line_breaks(chunk.data[: locator.find_offset(event) or 0])
            violations.append(LocatedViolation(chunk.line + line_count, violation))
        return violations

    @override
    def _get_violations(self) -> list[Violation]:
        violations = [
            violation for checker in self._checkers.values() for violation in checker.log.get_violations()
        ]
        return self._reader._get_violations() + violations
