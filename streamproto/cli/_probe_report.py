"""The results of `probe`, and which of them fail. This is also the format of `--json` and `--baseline`."""

import json
from collections import Counter
from typing import Any

import attrs

from .._build_info import __version__
from ..errors import UsageError
from ..rules import Severity
from ..testing import Finding, ScenarioResult

type FindingKey = tuple[str, str, str]  # the scenario, the rule and the severity

_FORMAT_NAME = "streamproto-probe/1"
_STATUSES = ("passed", "failed", "skipped", "inconclusive")


@attrs.frozen
class ReportEntry:
    """One result. `commands` maps a rule to a `curl` command that reproduces its finding."""

    result: ScenarioResult
    seconds: float
    commands: dict[str, str] = attrs.field(factory=dict)


@attrs.define
class ProbeReport:
    """The results so far. `error` is the reason why the run stopped early, if it did."""

    base_url: str
    model: str
    fail_on: Severity
    baseline: frozenset[FindingKey] = frozenset()
    entries: list[ReportEntry] = attrs.field(factory=list)
    error: str | None = None

    def is_in_baseline(self, scenario_name: str, finding: Finding) -> bool:
        return (scenario_name, finding.rule, finding.severity.value) in self.baseline

    def has_failing_severity(self, finding: Finding) -> bool:
        return finding.severity in (Severity.ERROR, self.fail_on)

    def is_failure(self, scenario_name: str, finding: Finding) -> bool:
        return self.has_failing_severity(finding) and not self.is_in_baseline(scenario_name, finding)

    def get_failures(self, result: ScenarioResult) -> list[Finding]:
        return [finding for finding in result.findings if self.is_failure(result.name, finding)]

    def get_status(self, result: ScenarioResult) -> str:
        """Return the status under `fail_on`. It is `known` if the baseline has each failing finding."""
        if self.get_failures(result):
            return "failed"
        return "known" if any(map(self.has_failing_severity, result.findings)) else result.status

    def count_statuses(self) -> dict[str, int]:
        counts = Counter(self.get_status(entry.result) for entry in self.entries)
        return {status: counts[status] for status in (*_STATUSES, "known")}

    def count_resolved_findings(self) -> int:
        """Return how many findings of the baseline are absent from scenarios that reached a conclusion."""
        results = [entry.result for entry in self.entries if entry.result.status in ("passed", "failed")]
        names = {result.name for result in results}
        rules = {(result.name, finding.rule) for result in results for finding in result.findings}
        return sum(key[0] in names and key[:2] not in rules for key in self.baseline)

    def format_json(self) -> str:
        document = {
            "format": _FORMAT_NAME,
            "version": __version__,
            "base_url": self.base_url,
            "model": self.model,
            "fail_on": self.fail_on.value,
            "error": self.error,
            "counts": self.count_statuses(),
            "scenarios": [self._convert_entry(entry) for entry in self.entries],
        }
        return json.dumps(document, indent=2) + "\n"

    def _convert_entry(self, entry: ReportEntry) -> dict[str, Any]:
        result = entry.result
        return {
            "name": result.name,
            "status": self.get_status(result),
            "reason": result.reason,
            "seconds": round(entry.seconds, 3),
            "findings": [
                {
                    **attrs.asdict(finding),
                    "in_baseline": self.is_in_baseline(result.name, finding),
                    "curl": entry.commands.get(finding.rule),
                }
                for finding in result.findings
            ],
        }


def parse_baseline(data: bytes, path: str) -> frozenset[FindingKey]:
    """Return the findings in the output of `format_json`.

    Raises:
        UsageError: `data`, the content of the file `path`, is anything else.
    """
    try:
        document = json.loads(data)
        if document["format"] != _FORMAT_NAME:
            raise ValueError(f"its format is not {_FORMAT_NAME}")
        return frozenset(
            (scenario["name"], finding["rule"], finding["severity"])
            for scenario in document["scenarios"]
            for finding in scenario["findings"]
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no field {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"--baseline {path} is not the output of probe --json: {cause}") from None
