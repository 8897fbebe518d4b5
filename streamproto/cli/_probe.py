"""The `probe` command."""

import argparse
import asyncio
import fnmatch
import importlib
import os
import secrets
import shutil
import sys
import time
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

from ..contrib.probe._network import normalize_base_url
from ..contrib.probe._recording import write_recording
from ..contrib.probe._session import ProbeSession, ServerUnavailable
from ..contrib.probe._traffic import Traffic
from ..errors import UsageError
from ..rules import Severity
from ..testing import SCENARIOS, Scenario
from ._command import EXIT_INVALID_STREAM, EXIT_SUCCESS, EXIT_UNREADABLE
from ._environment import read_key
from ._probe_junit import format_junit
from ._probe_report import ProbeReport, ReportEntry, parse_baseline
from ._probe_table import TableFormatter

EXAMPLES_NAME = "examples"

_OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"


def run_command(arguments: argparse.Namespace) -> int:
    """Probe the server, write the reports, and return the exit status.

    Raises:
        UsageError: The arguments are invalid.
        OSError: A file cannot be read or written.
        ImportError: An extra is missing.
    """
    scenarios = _select_scenarios(arguments.only, allows_none=arguments.examples > 0)
    if arguments.list:
        name_width = max((len(scenario.name) for scenario in scenarios), default=0)
        for scenario in scenarios:
            print(f"{scenario.name:{name_width}}  {scenario.description}")
        return EXIT_SUCCESS
    if arguments.url is None or not arguments.model:
        raise UsageError("probe requires a base URL and --model NAME")
    probe_run = _ProbeRun(arguments, scenarios)
    try:
        probe_run.run_all()
    except KeyboardInterrupt:
        probe_run.report.error = "interrupted"
        _write_reports(probe_run.report, arguments)
        raise
    report = probe_run.report
    _write_reports(report, arguments)
    if report.error is not None:
        print(f"streamproto: {report.error}", file=sys.stderr)
        return EXIT_UNREADABLE
    return EXIT_INVALID_STREAM if report.count_statuses()["failed"] else EXIT_SUCCESS


def _select_scenarios(patterns: list[str], *, allows_none: bool) -> list[Scenario]:
    """Return the scenarios whose name contains one of the glob `patterns`, or all if there is none."""
    names = [scenario.name for scenario in SCENARIOS]
    selected_names = set() if patterns else set(names)
    for pattern in patterns:
        matching_names = [] if pattern == EXAMPLES_NAME else fnmatch.filter(names, f"*{pattern}*")
        if not matching_names and not (pattern == EXAMPLES_NAME and allows_none):
            raise UsageError(f"--only {pattern!r} matches no scenario; probe --list prints their names")
        selected_names.update(matching_names)
    return [scenario for scenario in SCENARIOS if scenario.name in selected_names]


def select_key_variable(url: str, api_key_env: str | None) -> str | None:
    """Return the variable that holds the key for `url`. Only its issuer gets OpenAI's key by default."""
    if api_key_env is not None:
        return api_key_env
    is_openai = url.lower().startswith("https://") and urlsplit(url).netloc.lower() == "api.openai.com"
    return _OPENAI_KEY_VARIABLE if is_openai and os.environ.get(_OPENAI_KEY_VARIABLE) else None


class _ProgressDisplay:
    """Rewrites one line on a terminal. Elsewhere it prints a line for each finished step."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._is_terminal = stream.isatty()

    def show_activity(self, text: str) -> None:
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{text[:width]}", end="", file=self._stream, flush=True)

    def show_step(self, text: str) -> None:
        if self._is_terminal:
            self.show_activity(text)
        else:
            print(text, file=self._stream, flush=True)


class _ProbeRun:
    """Fills `report`. The constructor validates the arguments, so that a bad one costs no request."""

    def __init__(self, arguments: argparse.Namespace, scenarios: list[Scenario]) -> None:
        self._arguments = arguments
        self._scenarios = scenarios
        self._progress = _ProgressDisplay(sys.stderr)
        self._key_variable = select_key_variable(normalize_base_url(arguments.url), arguments.api_key_env)
        api_key = read_key("--api-key-env", self._key_variable)
        self._session = ProbeSession(arguments.url, arguments.model, api_key, arguments.timeout)
        base_url = self._session.credential.redact_message(self._session.base_url)
        self.report = ProbeReport(base_url, arguments.model, Severity(arguments.fail_on))
        if arguments.baseline is not None:
            self.report.baseline = parse_baseline(Path(arguments.baseline).read_bytes(), arguments.baseline)
        if arguments.examples:
            importlib.import_module("..contrib.probe._examples", __package__)
        if arguments.record is not None:
            Path(arguments.record).mkdir(parents=True, exist_ok=True)
        if arguments.junit is not None:
            Path(arguments.junit).parent.mkdir(parents=True, exist_ok=True)
            Path(arguments.junit).write_bytes(b"")

    def run_all(self) -> None:
        # Hypothesis is synchronous, so the loop is entered several times.
        with asyncio.Runner() as runner:
            try:
                self._progress.show_activity("checking that the server answers")
                runner.run(self._session.check_availability())
                runner.run(self._run_scenarios())
                if self._arguments.examples:
                    self._run_examples(runner)
            except ServerUnavailable as error:
                context = "the server stopped answering" if self.report.entries else "cannot probe"
                self.report.error = f"{context}: {error}"
            finally:
                self._progress.show_activity("")
                runner.run(self._session.aclose())

    async def _run_scenarios(self) -> None:
        pending_scenarios = iter(self._scenarios)

        async def run_pending_scenarios() -> None:
            for scenario in pending_scenarios:
                await self._run_scenario(scenario)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(min(self._arguments.concurrency, len(self._scenarios))):
                    tasks.create_task(run_pending_scenarios())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            names = [scenario.name for scenario in self._scenarios]
            self.report.entries.sort(key=lambda entry: names.index(entry.result.name))

    async def _run_scenario(self, scenario: Scenario) -> None:
        entries = self.report.entries
        self._progress.show_activity(f"[{len(entries) + 1}/{len(self._scenarios)}] {scenario.name}")
        start_time = time.monotonic()
        result, traffic = await self._session.run_scenario(scenario)
        entries.append(ReportEntry(result, time.monotonic() - start_time))
        self._record_traffic(scenario.name, traffic)
        status = self.report.get_status(result)
        self._progress.show_step(f"[{len(entries)}/{len(self._scenarios)}] {scenario.name}: {status}")
        if result.status != "passed":
            await self._session.check_availability_after(traffic)

    def _run_examples(self, runner: asyncio.Runner) -> None:
        from ..contrib.probe._examples import Attempt, ExampleSearch, format_curl_command, send_example

        traffic_by_body: dict[bytes, list[Traffic]] = {}

        def send_request(body: bytes) -> Attempt:
            attempt, traffic = runner.run(send_example(self._session, body))
            if attempt.findings and self._arguments.record is not None:
                traffic_by_body.setdefault(body, []).extend(traffic)
            return attempt

        seed = secrets.randbelow(1_000_000) if self._arguments.seed is None else self._arguments.seed
        self._progress.show_step(f"drawing {self._arguments.examples} requests with --seed {seed}")
        search = ExampleSearch(
            send_request,
            lambda finding: self.report.is_failure(EXAMPLES_NAME, finding),
            self._progress.show_activity,
            self._arguments.examples,
            seed,
        )
        start_time = time.monotonic()
        try:
            search.run_search(self._session.model)
        finally:
            result, body_by_rule = search.build_result(EXAMPLES_NAME)
            commands = {
                rule: format_curl_command(self.report.base_url, body, self._key_variable)
                for rule, body in body_by_rule.items()
            }
            result = self._session.credential.redact_result(result)
            self.report.entries.append(ReportEntry(result, time.monotonic() - start_time, commands))
            bodies = dict.fromkeys(body_by_rule.values())
            traffic = [entry for body in bodies for entry in traffic_by_body.get(body, ())]
            self._record_traffic(EXAMPLES_NAME, traffic)

    def _record_traffic(self, name: str, traffic: list[Traffic]) -> None:
        if self._arguments.record is not None:
            write_recording(Path(self._arguments.record, name), traffic, self._session.credential)


def _write_reports(report: ProbeReport, arguments: argparse.Namespace) -> None:
    if arguments.junit is not None:
        Path(arguments.junit).write_bytes(format_junit(report))
    text = ""
    if arguments.json:
        text = report.format_json()
    elif report.entries:
        uses_color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        width = shutil.get_terminal_size((120, 24)).columns
        text = TableFormatter(report, width=width, uses_color=uses_color).format_report()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
