"""Formats a `ProbeReport` for a terminal: a row for each scenario, then each rule once."""

import re
import textwrap

from .._util.text import escape_text
from ..rules import Severity
from ..testing import Finding
from ._probe_report import ProbeReport, ReportEntry

type _Occurrence = tuple[ReportEntry, Finding]

_LABEL_WIDTH = 13
_MAX_TEXT_LENGTH = 1000
_MAX_EVIDENCE_COUNT = 3
_MAX_SCENARIO_COUNT = 5
_COLOR_BY_WORD = {"passed": 32, "failed": 31, "error": 31, "warning": 33, "inconclusive": 33, "known": 33}


class TableFormatter:
    def __init__(self, report: ProbeReport, *, width: int, uses_color: bool) -> None:
        self._report = report
        self._width = width
        self._uses_color = uses_color

    def format_report(self) -> str:
        name_width = max(len(entry.result.name) for entry in self._report.entries)
        lines = [f"{'RESULT':{_LABEL_WIDTH}} {'SCENARIO':{name_width}}  RULES OR REASON"]
        lines += [self._format_row(entry, name_width) for entry in self._report.entries]
        for occurrences in self._group_findings():
            lines += ["", *self._format_rule(occurrences)]
        return "\n".join([*lines, "", self._format_summary(), ""])

    def _format_row(self, entry: ReportEntry, name_width: int) -> str:
        result = entry.result
        status = self._report.get_status(result)
        # A warning that does not fail is often in every scenario, so only its own section lists it.
        rules = [finding.rule for finding in result.findings if self._report.has_failing_severity(finding)]
        detail = ", ".join(dict.fromkeys(rules)) or escape_text(result.reason, _MAX_TEXT_LENGTH)
        padding = " " * (_LABEL_WIDTH - len(status))
        return f"{self._apply_color(status)}{padding} {result.name:{name_width}}  {detail}".rstrip()

    def _group_findings(self) -> list[list[_Occurrence]]:
        """Return the findings by rule. Failures are last, where a terminal still shows them."""
        groups: dict[tuple[bool, bool, str], list[_Occurrence]] = {}
        for entry in self._report.entries:
            for finding in entry.result.findings:
                is_failure = self._report.is_failure(entry.result.name, finding)
                key = (is_failure, finding.severity is Severity.ERROR, finding.rule)
                groups.setdefault(key, []).append((entry, finding))
        return [groups[key] for key in sorted(groups)]

    def _format_rule(self, occurrences: list[_Occurrence]) -> list[str]:
        first_finding = occurrences[0][1]
        heading = f"{self._apply_color(first_finding.severity.value)}: {first_finding.rule}"
        names = list(dict.fromkeys(entry.result.name for entry, _ in occurrences))
        lines = [heading, *self._wrap_field("Scenarios", _join_names(names))]
        if all(self._report.is_in_baseline(entry.result.name, finding) for entry, finding in occurrences):
            return [f"{heading} (in the baseline)", *lines[1:]]
        evidence_by_pattern: dict[str, str] = {}
        for entry, finding in occurrences:
            # Evidence of one fault differs only in ids, indexes and offsets.
            words = [word for word in finding.evidence.split() if not re.search(r"\d", word)]
            prefix = f"{entry.result.name}, " if len(names) > 1 else ""
            evidence_by_pattern.setdefault(" ".join(words), prefix + finding.evidence)
        for evidence in list(evidence_by_pattern.values())[:_MAX_EVIDENCE_COUNT]:
            lines += self._wrap_field("Evidence", evidence)
        if (omitted_count := len(evidence_by_pattern) - _MAX_EVIDENCE_COUNT) > 0:
            lines += self._wrap_field("Evidence", f"{omitted_count} more, which --json lists")
        lines += self._wrap_field("Clients", first_finding.effect)
        commands = [entry.commands.get(finding.rule) for entry, finding in occurrences]
        # A command is neither wrapped nor truncated, so that it can be copied.
        return lines + [f"  {'Reproduce:':11}{command}" for command in dict.fromkeys(commands) if command]

    def _wrap_field(self, label: str, text: str) -> list[str]:
        return textwrap.wrap(
            escape_text(text, _MAX_TEXT_LENGTH),
            max(self._width, 60),
            initial_indent=f"  {label + ':':11}",
            subsequent_indent=" " * _LABEL_WIDTH,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _format_summary(self) -> str:
        report = self._report
        summary = ", ".join(f"{count} {status}" for status, count in report.count_statuses().items() if count)
        if resolved_count := report.count_resolved_findings():
            summary += f"; {resolved_count} of the baseline's findings no longer occur"
        return summary if report.error is None else f"{summary}; the run stopped early"

    def _apply_color(self, word: str) -> str:
        if not self._uses_color or word not in _COLOR_BY_WORD:
            return word
        return f"\x1b[{_COLOR_BY_WORD[word]}m{word}\x1b[0m"


def _join_names(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_SCENARIO_COUNT])
    omitted_count = len(names) - _MAX_SCENARIO_COUNT
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
