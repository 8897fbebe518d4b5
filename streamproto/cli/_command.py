"""The base class of the commands: the loop over one file's recordings, and the reporting of errors.

A command turns a file's chunks into text for standard output. It does no I/O, and it escapes whatever it
prints from the wire.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import ClassVar

import attrs

from .._json.codec import Json
from .._state.outcome import Outcome
from .._state.policy import Mode
from .._util.text import escape_text
from ..rules import CREATED_TWICE, EVENT_AFTER_TERMINAL, Severity, Violation
from ..testing._conformance.violations import ViolationSelector
from ._capture import ARCHIVE_FORMATS, Capture, InputChunk, Recording, SkippedEntry
from ._chunks import CaptureFormatError
from ._formats import read_capture
from ._readers import ChunkOutput, LocatedViolation, RecordingReader, create_reader

EXIT_SUCCESS = 0
EXIT_INVALID_STREAM = 1
EXIT_UNREADABLE = 2

MAX_PATH_LENGTH = 4000

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
"""A character that a terminal would interpret."""


@attrs.frozen(kw_only=True)
class Options:
    """The command-line options of the same names, the properties of standard output, and a clock."""

    format: str | None = None
    entry: int | None = None
    starting_after: int | None = None
    fail_on: Severity = Severity.ERROR
    ignore: Collection[str] = ()
    forbid: Collection[str] = ()
    request: Json | None = None
    outcomes: Collection[Outcome] = ()
    keep_unknown: bool = True
    is_terminal: bool = False
    uses_color: bool = False
    clock: Callable[[], float] = time.monotonic


class Command(ABC):
    """One run of a command on one file.

    Args:
        path: The file's path, or `-`.
        options: The options.
        is_live: The file is a pipe, whose bytes may still be arriving.

    Attributes:
        summary: The command's line in the help.
        mode: The mode in which the command reads.
        finishes_on_interrupt: On a pipe, SIGINT ends the input, so that the summary is still printed.
        exit_status: The status for this file. It is final once `run` is exhausted.
        error_messages: The lines for standard error. They are complete once `run` is exhausted.
    """

    summary: ClassVar[str]
    mode: ClassVar[Mode]
    finishes_on_interrupt: ClassVar[bool] = False

    def __init__(self, path: str, options: Options, is_live: bool = False) -> None:
        self.exit_status = EXIT_SUCCESS
        self.error_messages: list[str] = []
        self._path = path
        self._file_name = escape_text(path, MAX_PATH_LENGTH)
        self._options = options
        self._is_live = is_live
        self._ignored_violations = ViolationSelector(options.ignore)
        self._capture: Capture | None = None
        self._is_archive = False
        self._recording_count = 0
        self._skipped_count = 0
        self._skip_cause: str | None = None
        self._violations: list[LocatedViolation] = []  # of the current recording, without the ignored ones

    def run(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """Read the file's `chunks`, and yield the text for standard output. Some strings are empty."""
        try:
            self._capture = read_capture(chunks, self._path, self._options.format)
            self._is_archive = self._capture.format in ARCHIVE_FORMATS
            yield from self._process_entries(self._capture.entries)
        except CaptureFormatError as error:
            self._report_error(self._file_name, str(error), EXIT_UNREADABLE)

    def _process_entries(self, entries: Iterable[Recording | SkippedEntry]) -> Iterator[str]:
        selected_number = self._options.entry
        # A recording's label depends on whether another follows, so it is finished only once that is known.
        reader: RecordingReader | None = None
        for entry in entries:
            if selected_number not in (None, entry.number):
                continue
            if isinstance(entry, SkippedEntry):
                self._skip_entry(entry)
                continue
            if reader is not None:
                yield self._finish_recording(reader, self._format_label(reader, is_only_recording=False))
                if not self._accept_next_recording():
                    return
            reader = self._begin_recording(entry)
            yield from self._process_recording(reader)
            if selected_number is not None or (reader.has_exceeded_limit and not self._is_archive):
                break

        if reader is not None:
            label = self._format_label(reader, is_only_recording=reader.recording.number == 1)
            yield self._finish_recording(reader, label)
        elif selected_number is not None:
            raise CaptureFormatError(f"--entry {selected_number} is not a Responses stream in this file")
        yield self._finish_file()

    def _skip_entry(self, entry: SkippedEntry) -> None:
        self._skipped_count += 1
        self._skip_cause = self._skip_cause or entry.cause
        if entry.reason is not None:
            exit_status = EXIT_UNREADABLE if isinstance(entry.reason, CaptureFormatError) else EXIT_SUCCESS
            self._report_error(f"{self._file_name}#{entry.number}", f"skipped: {entry.reason}", exit_status)

    def _begin_recording(self, recording: Recording) -> RecordingReader:
        if recording.starting_after is None:
            recording = recording._replace(starting_after=self._options.starting_after)
        self._recording_count += 1
        self._violations = []
        return create_reader(recording, self.mode)

    def _iterate_chunks(self, reader: RecordingReader) -> Iterator[InputChunk]:
        """Yield the chunks until a limit is exceeded. Corrupt data ends them too, so the rest is reported."""
        try:
            for chunk in self._get_chunks(reader.recording):
                yield chunk
                if reader.has_exceeded_limit:
                    return
        except CaptureFormatError as error:
            self._report_error(self._format_source(reader), str(error), EXIT_UNREADABLE)

    def _record_violations(self, output: ChunkOutput) -> ChunkOutput:
        """Retain the violations that `--ignore` does not name, and return `output` with only those."""
        if not output.violations:
            return output
        is_ignored = self._ignored_violations.matches_violation
        violations = [located for located in output.violations if not is_ignored(located.violation)]
        self._violations += violations
        return output._replace(violations=violations)

    # Locations and errors

    def _format_source(self, reader: RecordingReader) -> str:
        """Return the name of what line numbers refer to: the file or, in an archive, the entry's body."""
        return f"{self._file_name}#{reader.recording.number}" if self._is_archive else self._file_name

    def _format_label(self, reader: RecordingReader, *, is_only_recording: bool) -> str:
        """Return the name of a recording as a whole."""
        if is_only_recording or self._is_archive:
            return self._format_source(reader)
        return f"{self._file_name}#{reader.recording.number} (line {reader.responses[0].line})"

    def _report_error(self, location: str, message: str, exit_status: int = EXIT_SUCCESS) -> None:
        self.error_messages.append(f"{location}: {message}")
        self._set_failure_status(exit_status)

    def _set_failure_status(self, exit_status: int = EXIT_INVALID_STREAM) -> None:
        """Set `exit_status`, unless it is already higher."""
        self.exit_status = max(self.exit_status, exit_status)

    def _has_violation(self, rule_name: str) -> bool:
        return any(violation.rule == rule_name for _, violation in self._violations)

    def _report_second_response(self, label: str, exit_status: int) -> None:
        """Report it if the violations show that the recording's body has a second response."""
        if self._has_violation(CREATED_TWICE.name) and self._has_violation(EVENT_AFTER_TERMINAL.name):
            message = "the body contains more than one response, and only the first was read"
            self._report_error(label, message, exit_status)

    def _report_error_violations(self, reader: RecordingReader) -> None:
        for line, violation in self._violations:
            if violation.severity is Severity.ERROR:
                self._report_error(
                    f"{self._format_source(reader)}:{line}", f"error: {format_violation(violation)}"
                )

    # The steps that a command overrides

    def _process_recording(self, reader: RecordingReader) -> Iterator[str]:
        """Read a recording to its end, and yield the text for its chunks."""
        for chunk in self._iterate_chunks(reader):
            yield self._format_output(reader, self._record_violations(reader.feed(chunk)))
        yield self._format_output(reader, self._record_violations(reader.close()))

    def _get_chunks(self, recording: Recording) -> Iterable[InputChunk]:
        return recording.chunks

    def _format_output(self, reader: RecordingReader, output: ChunkOutput) -> str:
        """Return the text for one chunk."""
        return ""

    @abstractmethod
    def _finish_recording(self, reader: RecordingReader, label: str) -> str:
        """Set the exit status for a recording that has been read, and return its last text."""

    def _accept_next_recording(self) -> bool:
        """Return True to read the recording that follows a finished one."""
        return True

    def _finish_file(self) -> str:
        """Return the file's last text."""
        if not self._recording_count:
            cause = self._skip_cause or "no recorded body has Responses events"
            message = f"the file contains no Responses stream: {cause}"
            self._report_error(self._file_name, message, EXIT_INVALID_STREAM)
        return ""


def format_violation(violation: Violation) -> str:
    """Return `violation` without its offset, which is relative to the body and not to the file."""
    return str(attrs.evolve(violation, offset=None))
