"""`check`: lists every violation with its location, as text or as JSON."""

from typing import override

import attrs

from .._json.codec import Json
from .._util.text import escape_text
from ..rules import Severity, Violation
from ..testing._conformance.rules import UNEXPECTED_OUTCOME, get_rule
from ._capture import Recording
from ._command import EXIT_SUCCESS, Command, Options, format_violation
from ._conformance import ConformanceReader
from ._readers import ChunkOutput, RecordingReader

_ANSI_COLOR_BY_SEVERITY = {Severity.ERROR: "31", Severity.WARNING: "33"}


class AuditCommand(Command):
    """The base of `check` and `show`. It fails for the selected rules, and prints summaries."""

    mode = "audit"

    @override
    def _finish_recording(self, reader: RecordingReader, label: str) -> str:
        failing_severities = (Severity.ERROR, self._options.fail_on)
        for _, violation in self._violations:
            if violation.severity in failing_severities or violation.rule in self._options.forbid:
                self._set_failure_status()
        self._report_second_response(label, EXIT_SUCCESS)
        return self._summarize_recording(reader, label)

    def _summarize_recording(self, reader: RecordingReader, label: str) -> str:
        outcomes = ", ".join([result.outcome for _, result in reader.responses]) or "no response"
        severities = [violation.severity for _, violation in self._violations]
        counts = [_format_count(reader.event_count, "event")]
        counts += [_format_count(severities.count(severity), severity) for severity in Severity]
        lines = [f"{label}: {outcomes}; {', '.join(counts)}\n"]
        for line, violation in reader.update_counts(self._violations):
            if violation.count > 1:
                lines.append(f"    {violation.rule} (line {line}) occurred {violation.count} times\n")
        return "".join(lines)

    @override
    def _finish_file(self) -> str:
        if self._capture is not None and self._capture.format_warning:
            self._report_error(self._file_name, self._capture.format_warning)
        return self._summarize_file() if self._skipped_count or not self._recording_count else ""

    def _summarize_file(self) -> str:
        streams = _format_count(self._recording_count, "Responses stream")
        skipped_responses = _format_count(self._skipped_count, "other response")
        return f"{self._file_name}: {streams}; {skipped_responses} skipped\n"

    def _format_with_severity(self, violation: Violation) -> str:
        severity: str = violation.severity
        if self._options.uses_color:
            severity = f"\x1b[{_ANSI_COLOR_BY_SEVERITY[violation.severity]}m{severity}\x1b[0m"
        return f"{severity}: {format_violation(violation)}"


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


class ConformanceCommand(AuditCommand):
    """The base of `check` and `check --json`, which apply the conformance rules too."""

    @override
    def _begin_recording(self, recording: Recording) -> RecordingReader:
        reader = super()._begin_recording(recording)
        return ConformanceReader(reader, self._options.request, self._options.outcomes)


class CheckCommand(ConformanceCommand):
    summary = "list every violation, and its effect on clients"

    @override
    def _summarize_recording(self, reader: RecordingReader, label: str) -> str:
        summary = super()._summarize_recording(reader, label)
        if self._has_violation(UNEXPECTED_OUTCOME.name):  # its message has the server's error
            return summary
        for _, result in reader.responses:
            if result.error is not None and result.error.message:
                summary += f"    server error: {escape_text(result.error.message, 2000)}\n"
        return summary

    @override
    def _format_output(self, reader: RecordingReader, output: ChunkOutput) -> str:
        lines = []
        for line, violation in output.violations:
            lines.append(f"{self._format_source(reader)}:{line}: {self._format_with_severity(violation)}\n")
            lines.append(f"    {get_rule(violation.rule).effect}\n")
        return "".join(lines)


class JsonCheckCommand(ConformanceCommand):
    """`check --json`. It prints nothing, because the reports of all files go into one array."""

    def __init__(self, path: str, options: Options, is_live: bool = False) -> None:
        super().__init__(path, options, is_live)
        self._event_count = 0
        self._response_reports: list[Json] = []
        self._violation_reports: list[Json] = []

    @override
    def _summarize_recording(self, reader: RecordingReader, label: str) -> str:
        recording = reader.recording
        self._event_count += reader.event_count
        for line, result in reader.responses:
            self._response_reports.append(
                {"entry": recording.number, "line": line, "outcome": result.outcome}
            )
        entry_field = {} if label == self._file_name else {"entry": recording.number}
        for line, violation in reader.update_counts(self._violations):
            report = {**entry_field, "line": line, **attrs.asdict(violation)}
            if not recording.is_verbatim:
                report["offset"] = None
            report["effect"] = get_rule(violation.rule).effect
            self._violation_reports.append(report)
        return ""

    @override
    def _summarize_file(self) -> str:
        return ""

    def build_report(self) -> Json | None:
        """Return the file's object for the array, or None if the file could not be parsed."""
        if self._capture is None:
            return None
        report = {
            "file": self._file_name,
            "format": self._capture.format,
            "ok": self.exit_status == EXIT_SUCCESS,
            "events": self._event_count,
            "outcomes": [response["outcome"] for response in self._response_reports],
            "violations": self._violation_reports,
        }
        if self._is_archive or len(self._response_reports) > 1:
            report["responses"] = self._response_reports
            report["skipped"] = self._skipped_count
        return report
