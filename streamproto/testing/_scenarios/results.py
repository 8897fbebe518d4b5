"""The result of a scenario."""

from typing import Literal

import attrs

from ...errors import UsageError
from ...rules import Severity

type ScenarioStatus = Literal["passed", "failed", "skipped", "inconclusive"]


@attrs.frozen
class Finding:
    """One violation that a scenario observed.

    Attributes:
        rule: The name of the rule.
        severity: The severity of the rule.
        evidence: The request, and what was wrong with its reply. Text from the wire is escaped.
        effect: What the violation does to clients.
    """

    rule: str
    severity: Severity
    evidence: str
    effect: str

    def __str__(self) -> str:
        return f"{self.severity}: {self.rule}: {self.evidence}"


@attrs.frozen
class ScenarioResult:
    """The result of one scenario against one server.

    Attributes:
        name: The name of the scenario.
        status: `failed` if a finding is an error. Otherwise `skipped` if the server lacks the feature,
            `inconclusive` if the model's output proves nothing, or `passed`. Each status can have warnings.
        reason: Why the scenario did not pass. It is empty if the scenario passed.
        findings: The errors and warnings, in the order of their discovery.
    """

    name: str
    status: ScenarioStatus
    reason: str = ""
    findings: tuple[Finding, ...] = ()

    def raise_for_failure(self, fail_on: Literal["error", "warning"] = "error") -> None:
        """Raise if the scenario has a finding of severity `fail_on` or higher.

        Args:
            fail_on: The lowest severity that raises.

        Raises:
            AssertionError: There is such a finding. The message lists each one, with its effect on clients.
            UsageError: `fail_on` is neither "error" nor "warning".
        """
        __tracebackhide__ = True
        if fail_on not in ("error", "warning"):
            raise UsageError(f'fail_on must be "error" or "warning", got {fail_on!r}')
        failures = [finding for finding in self.findings if finding.severity in (Severity.ERROR, fail_on)]
        if failures:
            lines = [f"  {finding}\n    {finding.effect}" for finding in failures]
            raise AssertionError("\n".join([f"scenario {self.name} failed:", *lines]))
