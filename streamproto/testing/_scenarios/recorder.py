"""Collects the findings of one scenario run, and ends the run early."""

from typing import NoReturn

from ..._json.codec import dump_json
from ..._util.text import escape_text
from ...rules import Rule
from . import rules
from .results import Finding, ScenarioStatus

_MAX_VALUE_LENGTH = 160
_MAX_EVIDENCE_LENGTH = 700


class ScenarioEnded(Exception):
    """Ends a script. An error finding takes precedence over `status`."""

    def __init__(self, status: ScenarioStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = escape_text(reason)


def format_value(value: object) -> str:
    """Return the JSON value `value` as truncated, printable text."""
    return escape_text(dump_json(value).decode(), _MAX_VALUE_LENGTH)


class Recorder:
    """The findings of one run. Each is attributed to the latest request."""

    def __init__(self) -> None:
        self._findings: dict[tuple[str, str], Finding] = {}
        self._request_count = 0
        self._request_label = ""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings.values())

    def begin_request(self, description: str) -> None:
        self._request_count += 1
        self._request_label = f"request {self._request_count} ({description})"

    def report_finding(self, rule: Rule, message: str) -> None:
        """Record a violation of `rule`, unless an earlier request had the same `message`."""
        evidence = escape_text(f"{self._request_label}: {message}", _MAX_EVIDENCE_LENGTH)
        finding = Finding(rule.name, rule.severity, evidence, rule.effect)
        self._findings.setdefault((rule.name, message), finding)

    def check_equal(
        self, name: str, actual: object, expected: object, rule: Rule = rules.REPLY_FIELD
    ) -> None:
        """Report `rule` if the field `name` has a value other than `expected`."""
        if actual != expected:
            self.report_finding(rule, f"expected {name}={format_value(expected)}, got {format_value(actual)}")

    def abort_scenario(self, rule: Rule, message: str) -> NoReturn:
        """Report an error after which the scenario cannot continue."""
        self.report_finding(rule, message)
        raise ScenarioEnded("failed", message)
