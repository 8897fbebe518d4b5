"""`show --html`: collects the events and violations of each recording, for `_html_page` to render."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import override

import attrs

from .. import events
from ..events import Event
from ..frames import Frame
from ..rules import Violation
from ._capture import Recording
from ._html_chart import Mark, ViolationMark
from ._html_page import ResponseMarks, render_errors, render_recording
from ._readers import ChunkOutput, LocatedViolation, RecordingReader
from ._show import TimelineCommand
from ._timeline import ItemReference, ResponseTracker

_MAX_DETAIL_LENGTH = 120


class HtmlShowCommand(TimelineCommand):
    """Prints one section for each recording. The caller prints the start and the end of the page."""

    # The key None has the messages of a WebSocket that belong to no response, such as client frames.
    _marks_by_response: defaultdict[ResponseTracker | None, ResponseMarks]
    _message_count = 0

    @override
    def run(self, chunks: Iterable[bytes]) -> Iterator[str]:
        yield from super().run(chunks)
        yield render_errors(self.error_messages)

    @override
    def _begin_recording(self, recording: Recording) -> RecordingReader:
        self._marks_by_response = defaultdict(ResponseMarks)
        self._message_count = 0
        return super()._begin_recording(recording)

    @override
    def _format_messages(
        self,
        output: ChunkOutput,
        response: ResponseTracker | None,
        messages: list[tuple[Event | Frame, ItemReference | None]],
    ) -> str:
        marks = self._marks_by_response[response]
        item_index = None
        for message, item in messages:
            item_index = None if item is None else item.item_index
            delta = message.delta if isinstance(message, events.StringDeltaEvent) else None
            detail = self._describe_message(message) if delta is None else delta
            marks.events.append(
                Mark(
                    event_index=len(marks.events),
                    message_index=self._message_count,
                    time=self._arrival_time,
                    line=output.line,
                    type=message.type.removeprefix("response."),
                    detail=detail[:_MAX_DETAIL_LENGTH],
                    is_delta=isinstance(message, events.DeltaEvent),
                    item_index=item_index,
                    part_name=_get_part_name(message),
                )
            )
            self._message_count += 1
        event_index = len(marks.events) - 1 if messages else len(marks.events)
        for line, violation in output.violations:
            marks.violations.append(
                ViolationMark(event_index, self._arrival_time, line, item_index, violation)
            )
        return ""

    @override
    def _summarize_recording(self, reader: RecordingReader, label: str) -> str:
        self._assign_connection_violations()
        marks_by_response = self._marks_by_response
        # Two responses can have equal violations, so each takes its counts from its own result.
        for response, marks in marks_by_response.items():
            if response is None:
                located = [LocatedViolation(mark.line, mark.violation) for mark in marks.violations]
                violations = [violation for _, violation in reader.update_counts(located)]
            else:
                violations = response.result.violations
            current_by_first = {attrs.evolve(violation, count=1): violation for violation in violations}
            marks.violations = [
                mark._replace(violation=current_by_first.get(mark.violation, mark.violation))
                for mark in marks.violations
            ]
        responses = {response: marks_by_response[response] for response in self._tracker.responses.values()}
        summary = super()._summarize_recording(reader, label).partition("\n")[0].removeprefix(f"{label}: ")
        return render_recording(label, summary, responses, marks_by_response[None], is_timed=self._is_timed)

    def _assign_connection_violations(self) -> None:
        """Move each violation that no event caused, such as a truncation, to the response that has it."""
        responses_by_violation: defaultdict[Violation, deque[ResponseTracker]] = defaultdict(deque)
        for response in self._tracker.responses.values():
            assigned_violations = {mark.violation for mark in self._marks_by_response[response].violations}
            for violation in response.result.violations:
                if (first_violation := attrs.evolve(violation, count=1)) not in assigned_violations:
                    responses_by_violation[first_violation].append(response)

        connection_marks = self._marks_by_response[None]
        violation_marks, connection_marks.violations = connection_marks.violations, []
        for mark in violation_marks:
            if responses := responses_by_violation[mark.violation]:
                marks = self._marks_by_response[responses.popleft()]
                marks.violations.append(mark._replace(event_index=len(marks.events)))
            else:
                connection_marks.violations.append(mark)

    @override
    def _summarize_file(self) -> str:
        return render_errors([super()._summarize_file().rstrip()])


def _get_part_name(message: Event | Frame) -> str | None:
    """Return the name of the part that `message` addresses, such as `summary 1`."""
    for container in ("content", "summary", "command"):
        if (part_index := getattr(message, f"{container}_index", None)) is not None:
            return f"{container} {part_index}"
    return None
