"""The command line of the gateway benchmark, and the comparisons that it runs."""

import argparse
import gc
import sys
import warnings
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path

import msgspec

import streamproto

from ..builds import measure_builds
from ..documentation import replace_generated_text
from ..environment import PROJECT_DIRECTORY, describe_environment
from ..options import parse_options, report_results
from ..results import BuildResults, Row
from ..table import format_table
from ..timing import Contender, compare_contenders
from . import inputs, requests, streams
from .content import read_chat_body, read_responses_body

_MODULE = "benchmarks.gateways"


def _load_capture_cases(capture_directory: Path) -> tuple[dict[str, list[inputs.Body]], str]:
    """Return the captures that every contender translates correctly, by case, and their description."""
    paths = sorted(capture_directory.rglob("*.sse"))
    bodies = [
        body
        for body in map(inputs.load_chat_body, paths)
        if body and all(contender.supports_input(body) for contender in streams.RESPONSES_OVER_CHAT)
    ]
    if not bodies:
        sys.exit(f"error: {capture_directory} has no .sse file that every contender translates correctly")
    cases = {
        "recorded text": [body for body in bodies if not body.content.arguments],
        "recorded calls": [body for body in bodies if body.content.arguments],
    }
    counts = [
        f"{len(case)} streams of {name} ({sum(map(len, case)):,} events)" for name, case in cases.items()
    ]
    return cases, (
        f"generated streams, {' and '.join(counts)}. {len(paths) - len(bodies)} recorded streams were "
        "excluded because they are unfinished or nonconforming, or the contenders disagree"
    )


def _run_comparisons(capture_directory: Path | None, seed: int, round_count: int) -> BuildResults:
    warnings.simplefilter("ignore")  # pydantic warns about each unexpected field
    chat_cases = inputs.generate_body_cases(seed, inputs.generate_chat_body, read_chat_body)
    responses_cases = inputs.generate_body_cases(seed, inputs.generate_responses_body, read_responses_body)
    responses_requests, chat_requests = inputs.generate_requests(seed)
    description = "generated streams"
    if capture_directory is not None:
        capture_cases, description = _load_capture_cases(capture_directory)
        chat_cases |= capture_cases
    gc.collect()
    gc.freeze()  # otherwise a collection during a job would traverse all the inputs

    rows: list[Row] = []

    def add_rows[Input: Sized](
        section: str, work: str, cases: Mapping[str, Sequence[Input]], contenders: list[Contender[Input]]
    ) -> None:
        for row in compare_contenders(work, cases, *contenders, round_count=round_count):
            rows.append(msgspec.structs.replace(row, section=section))

    request_case = f"{inputs.TURN_COUNT} turns, total time"
    section = "`ResponsesOverChat`"
    add_rows(section, "Stream", chat_cases, streams.RESPONSES_OVER_CHAT)
    add_rows(section, "Request", {request_case: responses_requests}, requests.RESPONSES_OVER_CHAT)
    section = "`ChatOverResponses`"
    add_rows(section, "Stream", responses_cases, streams.CHAT_OVER_RESPONSES)
    add_rows(section, "Request", {request_case: chat_requests}, requests.CHAT_OVER_RESPONSES)

    environment = describe_environment("msgspec", "litellm", "openai-agents", "openai", "pydantic")
    setup = f"{environment}\nInputs: {description}. Rounds: {round_count}. Seed: {seed}."
    return BuildResults(is_compiled=streamproto.COMPILED, setup=setup, rows=rows, memory={})


def main() -> None:
    parser = argparse.ArgumentParser(
        prog=f"python -m {_MODULE}", description="Time streamproto.chat, LiteLLM and openai-agents."
    )
    options = parse_options(parser, ".sse captures of Chat Completions, to add to the generated streams")
    if options.builds is None:
        builds = [_run_comparisons(options.capture_directory, options.seed, options.rounds)]
    else:
        builds = measure_builds(_MODULE, options)
    report_results(builds, options)
    if options.update_docs:
        table = format_table(builds, include_minor=False)
        replace_generated_text(PROJECT_DIRECTORY / "docs/performance.md", "bench-gateways", table)


if __name__ == "__main__":
    main()
