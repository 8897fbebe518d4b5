"""`Scenario`, which runs a script and converts its findings to a result."""

from collections.abc import Callable, Generator
from typing import Any

import attrs

from ...rules import Severity
from . import rules
from .actions import Action, Steps
from .client import Client
from .recorder import ScenarioEnded
from .results import ScenarioResult, ScenarioStatus

type Script = Callable[[Client], Steps[None]]


@attrs.frozen
class Scenario:
    """One test of a live server. It does no I/O: a driver performs the actions that `run` yields.

    Attributes:
        name: The stable name, which starts with the subject.
        description: The behaviour that a correct server shows.
    """

    name: str
    description: str
    _script: Script = attrs.field(repr=False)
    _stream: bool = attrs.field(default=True, repr=False)

    def run(self, model: str) -> Generator[Action, Any, ScenarioResult]:
        """Start the scenario.

        Args:
            model: The `model` of each request.

        Returns:
            A generator that yields actions and returns the result. Send it the reply to each action, or throw
            `TimeoutError` or `ConnectionError` into it.
        """
        client = Client(model, stream=self._stream)
        status: ScenarioStatus = "passed"
        reason = ""
        try:
            yield from self._script(client)
        except ScenarioEnded as end:
            status, reason = end.status, end.reason
        except (TimeoutError, ConnectionError) as error:
            client.report_finding(rules.NO_REPLY, f"{type(error).__name__}: {error}".removesuffix(": "))
        errors = [finding for finding in client.findings if finding.severity is Severity.ERROR]
        if errors:
            status, reason = "failed", errors[0].evidence
        return ScenarioResult(self.name, status, reason, client.findings)


class ScenarioGroup:
    """The scenarios of one subject, in the order of their definition."""

    def __init__(self) -> None:
        self.scenarios: list[Scenario] = []

    def add_scenario(
        self, name: str, description: str, *, both_modes: bool = False
    ) -> Callable[[Script], Script]:
        """Return a decorator that adds a script, whose requests are streamed by default.

        With `both_modes`, it is added twice, as `NAME-streamed` and `NAME-unstreamed`.
        """

        def add_script(script: Script) -> Script:
            if both_modes:
                self.scenarios.append(Scenario(f"{name}-streamed", description, script))
                self.scenarios.append(Scenario(f"{name}-unstreamed", description, script, stream=False))
            else:
                self.scenarios.append(Scenario(name, description, script))
            return script

        return add_script
