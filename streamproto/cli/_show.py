"""`show`: prints a timeline, with consecutive deltas in one row and each violation under its event."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import override

import attrs

from .. import events
from .._util.text import escape_text
from ..events import Event
from ..frames import Frame
from ._capture import InputChunk, Recording
from ._check import AuditCommand
from ._readers import ChunkOutput, RecordingReader, split_into_blocks
from ._timeline import ItemReference, RecordingTracker, ResponseTracker

_MAX_ROW_LENGTH = 200
_MAX_QUOTE_LENGTH = 60
_MAX_DELTA_ROW_SECONDS = 0.5


class TimelineCommand(AuditCommand):
    """The base of `show` and `show --html`. It reads one event at a time, and records when it arrived."""

    summary = "print a timeline of the events, as text or as HTML"
    finishes_on_interrupt = True

    _tracker: RecordingTracker
    _arrival_time = 0.0  # of the last read, in seconds since `run` began
    _last_message_time = 0.0
    _is_last_block = True  # of its chunk, so the next read may block

    @property
    def _is_timed(self) -> bool:
        return self._is_live and not self._is_archive

    @override
    def run(self, chunks: Iterable[bytes]) -> Iterator[str]:
        return super().run(self._record_arrival_times(chunks) if self._is_live else chunks)

    def _record_arrival_times(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        start_time = self._options.clock()
        for chunk in chunks:
            self._arrival_time = self._options.clock() - start_time
            yield chunk
        self._arrival_time = self._options.clock() - start_time

    @override
    def _begin_recording(self, recording: Recording) -> RecordingReader:
        reader = super()._begin_recording(recording)
        # An HTTP request is not in the input. It was sent no earlier than the end of the previous response.
        self._tracker = RecordingTracker(reader, self._last_message_time)
        return reader

    @override
    def _get_chunks(self, recording: Recording) -> Iterator[InputChunk]:
        for chunk in recording.chunks:
            blocks = list(split_into_blocks([chunk])) if recording.is_verbatim else [chunk]
            for block in blocks:
                self._is_last_block = block is blocks[-1]
                yield block

    @override
    def _process_recording(self, reader: RecordingReader) -> Iterator[str]:
        yield from super()._process_recording(reader)
        self._tracker.close(self._arrival_time)

    @override
    def _format_output(self, reader: RecordingReader, output: ChunkOutput) -> str:
        self._tracker.register_responses(self._arrival_time)
        response = None if output.result is None else self._tracker.responses[output.result]
        tracked_messages: list[tuple[Event | Frame, ItemReference | None]] = []
        for message in output.messages:
            self._last_message_time = self._arrival_time
            item = None
            if response is not None and isinstance(message, Event):
                item = response.add_event(message, self._arrival_time)
            tracked_messages.append((message, item))
        return self._format_messages(output, response, tracked_messages)

    @abstractmethod
    def _format_messages(
        self,
        output: ChunkOutput,
        response: ResponseTracker | None,
        messages: list[tuple[Event | Frame, ItemReference | None]],
    ) -> str:
        """Return the text for one chunk, given its response and the item of each of its messages."""

    def _describe_message(self, message: Event | Frame) -> str:
        """Return the main fields of a message that is not a delta. The text is not escaped."""
        match message:
            case events.OutputItemEvent(item=item):
                return " ".join(filter(None, (item.type, item.name, item.id)))
            case events.LifecycleEvent(response=response):
                reason = response.incomplete_details and response.incomplete_details.reason
                error_message = response.error and response.error.message
                return " ".join(str(value) for value in (response.id, reason, error_message) if value)
            case events.PartEvent(part=part):
                return part.type
            case events.ErrorEvent(error=error) | events.SteerFailed(error=error) if error:
                return f"{error.code or ''} {error.message}"
            case events.SteerEvent(steer=steer):
                return steer.id or ""
            case Frame() if not self._is_archive:  # an archive's requests are never printed
                if isinstance(user_input := getattr(message, "input", None), str):
                    return f'"{escape_text(user_input, _MAX_QUOTE_LENGTH)}"'
        return ""


@attrs.define
class _DeltaRow:
    """A row of consecutive deltas whose closing quote has not been printed."""

    key: tuple[object, ...]
    start_time: float
    delta_count: int = 0
    text_length: int = 0


class ShowCommand(TimelineCommand):
    _delta_row: _DeltaRow | None = None

    @override
    def _format_messages(
        self,
        output: ChunkOutput,
        response: ResponseTracker | None,
        messages: list[tuple[Event | Frame, ItemReference | None]],
    ) -> str:
        # A delta that has a violation gets a row of its own.
        text = self._close_delta_row() if output.violations else ""
        for message, item in messages:
            if isinstance(message, events.StringDeltaEvent):
                text += self._format_delta(output.line, message, item)
            else:
                text += f"{self._close_delta_row()}{self._format_row(output.line, message, item)}\n"
        # A terminal displays an unterminated line, but a program such as grep waits for its end.
        must_end_line = self._is_timed and self._is_last_block and not self._options.is_terminal
        if output.violations or must_end_line:
            text += self._close_delta_row()
        for line, violation in output.violations:
            text += f"{self._format_columns(line, '')}^ {self._format_with_severity(violation)}\n"
        return text

    def _format_delta(self, line: int, event: events.StringDeltaEvent, item: ItemReference | None) -> str:
        """Return the text of `event`, after the start of a new row if it cannot continue the current one."""
        key = (type(event), event.stream_id, item or event.item_id)
        text = ""
        row = self._delta_row
        if row is None or row.key != key or self._is_row_full(row):
            text = f'{self._close_delta_row()}{self._format_row(line, event, item)} "'
            row = self._delta_row = _DeltaRow(key, self._arrival_time)
        # Live input continues on a new row. For a file, the rest of a long row is elided.
        remaining_length = _MAX_ROW_LENGTH if self._is_timed else _MAX_QUOTE_LENGTH - row.text_length
        if remaining_length >= 0:
            text += escape_text(event.delta, remaining_length)
        row.delta_count += 1
        row.text_length += len(event.delta)
        return text

    def _is_row_full(self, row: _DeltaRow) -> bool:
        if not self._is_timed:
            return False
        duration = self._arrival_time - row.start_time
        return row.text_length >= _MAX_QUOTE_LENGTH or duration >= _MAX_DELTA_ROW_SECONDS

    def _close_delta_row(self) -> str:
        row = self._delta_row
        self._delta_row = None
        return "" if row is None else f'" x{row.delta_count}\n'

    def _format_columns(self, line: int, sequence_number: str) -> str:
        time_column = f"{self._arrival_time:8.3f}s " if self._is_timed else ""
        return f"{time_column}{line:>6} {sequence_number:>5} "

    def _format_row(self, line: int, message: Event | Frame, item: ItemReference | None) -> str:
        if isinstance(message, Frame):
            sequence_number = "sent"
        else:
            sequence_number = "" if message.sequence_number is None else str(message.sequence_number)
        fields = [message.type.removeprefix("response.")]
        if stream_id := getattr(message, "stream_id", None):
            fields.insert(0, f"[{stream_id}]")
        if item is not None:
            # The description of an item event has the complete id.
            fields.append(
                f"#{item.item_index}" if isinstance(message, events.OutputItemEvent) else item.label
            )
        elif isinstance(message, Event) and message.item_id:
            fields.append(message.item_id)
        if not isinstance(message, events.StringDeltaEvent) and (detail := self._describe_message(message)):
            fields.append(detail.strip())
        return self._format_columns(line, sequence_number) + escape_text(" ".join(fields), _MAX_ROW_LENGTH)

    @override
    def _finish_recording(self, reader: RecordingReader, label: str) -> str:
        lines = [self._close_delta_row(), super()._finish_recording(reader, label)]
        if self._is_timed:
            responses = self._tracker.responses.values()
            for number, response in enumerate(responses, 1):
                name = escape_text(response.result.response_id or f"response {number}")
                prefix = f"{name}: " if len(responses) > 1 else ""
                lines.append(f"    {prefix}{response.format_latency()}\n")
        return "".join(lines)
