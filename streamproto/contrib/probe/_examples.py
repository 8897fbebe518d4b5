"""Draws requests with Hypothesis, and shrinks each one that gets a faulty response.

Hypothesis needs a deterministic test, and a model is not one. So each distinct request has one cached
verdict for each rule: it fails if any attempt failed. A rule that a repeat of its first request does not
reproduce gets several attempts for each candidate. After the budget is spent, the run stops.
"""

import contextlib
import itertools
import json
import shlex
import tempfile
from collections.abc import Callable
from typing import Final

import attrs

from ...testing import Finding, ScenarioResult
from .._extras import require_extra
from ._session import ProbeSession
from ._traffic import Traffic

with require_extra("testing", "--examples"):
    import hypothesis
    from hypothesis.configuration import set_hypothesis_home_dir

    from ...testing._strategies.requests import JsonObject, build_request_scenario, draw_request

MAX_SHRINK_REQUESTS_PER_RULE: Final = 150
MAX_SHRINK_REQUESTS: Final = 450
_REPEAT_COUNT = 3
_INTERMITTENT_ATTEMPT_COUNT = 4
_TIMEOUT_COST = 30  # a request that times out counts as this many, or shrinking could take hours


@attrs.frozen
class Attempt:
    """The outcome of sending one request. `rejection` is the server's reason, if it lacks a feature."""

    findings: tuple[Finding, ...] = ()
    rejection: str | None = None
    has_timed_out: bool = False


async def send_example(session: ProbeSession, body: bytes) -> tuple[Attempt, list[Traffic]]:
    """Send `body`, and check its reply.

    Raises:
        ServerUnavailable: The request failed, and the server no longer answers any.
    """
    result, traffic = await session.run_scenario(build_request_scenario(body))
    await session.check_availability_after(traffic)
    rejection = result.reason if result.status in ("skipped", "inconclusive") else None
    return Attempt(result.findings, rejection, traffic[-1].has_timed_out), traffic


class _RuleViolated(Exception):
    """Tells Hypothesis that the request is a failing example."""


class _RunStopped(BaseException):
    """Ends a Hypothesis run at once. It would take an `Exception` for a failing example, and shrink it."""


class ExampleSearch:
    """Sends at most `example_count` drawn requests, and `MAX_SHRINK_REQUESTS` more for shrinking.

    Args:
        send_request: Sends a request body, and checks its reply.
        should_shrink: Whether a finding fails the run. Others are reported with the request that had them.
        report_progress: Receives a description of the progress before each request.
    """

    def __init__(
        self,
        send_request: Callable[[bytes], Attempt],
        should_shrink: Callable[[Finding], bool],
        report_progress: Callable[[str], None],
        example_count: int,
        seed: int,
    ) -> None:
        self._send_request = send_request
        self._should_shrink = should_shrink
        self._report_progress = report_progress
        self._example_count = example_count
        self._seed = seed
        self._attempts_by_body: dict[bytes, list[Attempt]] = {}
        self._drawn_bodies: list[bytes] = []
        self._shrunk_rules: set[str] = set()
        self._shrink_cost = 0
        self._abort_error: Exception | None = None
        # The state of the current shrink.
        self._target_rule: str | None = None
        self._attempt_count = 1
        self._max_shrink_cost = 0

    def run_search(self, model: str) -> None:
        """Search until no rule is left to shrink. An exception from `send_request` ends it, and is raised."""
        with tempfile.TemporaryDirectory() as cache_directory:
            set_hypothesis_home_dir(cache_directory)  # even with no database, it writes caches
            try:
                self._run_batches(model)
            finally:
                set_hypothesis_home_dir(None)
        if self._abort_error is not None:
            raise self._abort_error

    def _run_batches(self, model: str) -> None:
        # Duplicates are not sent, so one batch may have fewer than `example_count` requests.
        for batch_index in itertools.count():
            # A run ends at its first failure. The next has the same seed, so it replays from the cache.
            while (rule := self._run_hypothesis(model, batch_index)) and self._abort_error is None:
                self._shrunk_rules.add(rule)
            if self._abort_error is not None or len(self._drawn_bodies) == self._example_count:
                return

    def _run_hypothesis(self, model: str, batch_index: int) -> str | None:
        """Return the rule that was found and shrunk, if any."""

        @hypothesis.seed(f"{self._seed}/{batch_index}")
        @hypothesis.settings(
            max_examples=self._example_count,
            database=None,
            deadline=None,
            derandomize=False,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(draw_request(model))
        def check_request(request: JsonObject) -> None:
            if self._is_failing(encode_request(request)):
                raise _RuleViolated

        self._target_rule = None
        with contextlib.suppress(_RuleViolated, _RunStopped):
            check_request()
        return self._target_rule

    def _is_failing(self, body: bytes) -> bool:
        if self._target_rule is None:
            self._send_drawn_request(body)
        else:
            self._send_shrink_requests(body, self._attempt_count, stops_at_failure=True)
        return any(self._has_target_rule(attempt) for attempt in self._attempts_by_body[body])

    def _send_drawn_request(self, body: bytes) -> None:
        if body not in self._attempts_by_body:
            if len(self._drawn_bodies) == self._example_count:
                raise _RunStopped
            self._add_attempt(body, f"example {len(self._drawn_bodies) + 1} of {self._example_count}")
            self._drawn_bodies.append(body)
        for attempt in self._attempts_by_body[body]:
            for finding in attempt.findings:
                if finding.rule not in self._shrunk_rules and self._should_shrink(finding):
                    self._begin_shrink(finding.rule, body)
                    return

    def _begin_shrink(self, rule: str, body: bytes) -> None:
        self._target_rule = rule
        self._max_shrink_cost = min(self._shrink_cost + MAX_SHRINK_REQUESTS_PER_RULE, MAX_SHRINK_REQUESTS)
        self._send_shrink_requests(body, 1 + _REPEAT_COUNT, stops_at_failure=False)
        is_consistent = all(map(self._has_target_rule, self._attempts_by_body[body]))
        self._attempt_count = 1 if is_consistent else _INTERMITTENT_ATTEMPT_COUNT

    def _send_shrink_requests(self, body: bytes, attempt_count: int, *, stops_at_failure: bool) -> None:
        while len(attempts := self._attempts_by_body.get(body, ())) < attempt_count:
            if stops_at_failure and any(map(self._has_target_rule, attempts)):
                return
            if self._shrink_cost >= self._max_shrink_cost:
                raise _RunStopped
            attempt = self._add_attempt(body, f"shrinking {self._target_rule}")
            self._shrink_cost += _TIMEOUT_COST if attempt.has_timed_out else 1

    def _add_attempt(self, body: bytes, progress: str) -> Attempt:
        self._report_progress(progress)
        try:
            attempt = self._send_request(body)
        except Exception as error:
            self._abort_error = error
            raise _RunStopped from None
        self._attempts_by_body.setdefault(body, []).append(attempt)
        return attempt

    def _has_target_rule(self, attempt: Attempt) -> bool:
        return any(finding.rule == self._target_rule for finding in attempt.findings)

    def build_result(self, name: str) -> tuple[ScenarioResult, dict[str, bytes]]:
        """Return the result so far, and the shortest request body that violated each rule."""
        findings: dict[str, Finding] = {}
        body_by_rule: dict[str, bytes] = {}
        for body in sorted(self._attempts_by_body, key=lambda body: (len(body), body)):
            attempts = self._attempts_by_body[body]
            for finding in (finding for attempt in attempts for finding in attempt.findings):
                if finding.rule not in findings:
                    body_by_rule[finding.rule] = body
                    findings[finding.rule] = _add_failure_rate(finding, attempts)
        first_attempts = [self._attempts_by_body[body][0] for body in self._drawn_bodies]
        rejections = [attempt.rejection for attempt in first_attempts if attempt.rejection is not None]
        reason = f"{len(first_attempts)} requests, --seed {self._seed}"
        if rejections:
            reason += f"; {len(rejections)} skipped, the first because {rejections[0]}"
        result = ScenarioResult(name, "passed", reason, tuple(findings.values()))
        if any(finding.severity == "error" for finding in result.findings):
            result = attrs.evolve(result, status="failed")
        elif len(rejections) == len(first_attempts):
            result = attrs.evolve(result, status="inconclusive")
        return result, body_by_rule


def _add_failure_rate(finding: Finding, attempts: list[Attempt]) -> Finding:
    failure_count = sum(any(other.rule == finding.rule for other in attempt.findings) for attempt in attempts)
    if failure_count == len(attempts):
        return finding
    rate = f"intermittent: {failure_count} of {len(attempts)} attempts"
    return attrs.evolve(finding, evidence=f"{finding.evidence} ({rate})")


def encode_request(request: JsonObject) -> bytes:
    """Return JSON with only printable characters, so that a `curl` command can send the very same bytes."""
    text = json.dumps(request, ensure_ascii=False, separators=(",", ":"))
    characters = [character if character.isprintable() else json.dumps(character)[1:-1] for character in text]
    return "".join(characters).encode()


def format_curl_command(base_url: str, body: bytes, key_variable: str | None) -> str:
    """Return a POSIX shell command that sends `body`. It has the name of the key's variable, not the key."""
    words = ["curl", "-sSNg", f"{base_url}/responses", "-H", "Content-Type: application/json"]
    authorization = f' -H "Authorization: Bearer ${key_variable}"' if key_variable else ""
    return f"{shlex.join(words)}{authorization} --data-raw {shlex.quote(body.decode())}"
