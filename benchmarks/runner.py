"""Runs suites in this process, on the build of streamproto that it imported."""

import gc
import sys
import time
import warnings
from collections.abc import Collection
from pathlib import Path

import msgspec

import streamproto

from .contenders import SDK_READER, UNTYPED_READER
from .environment import describe_environment
from .inputs.agent import generate_agent_turns
from .inputs.captures import load_captures
from .inputs.generated import generate_mixed_streams
from .inputs.streams import LONG_STREAM_MIN_EVENTS, SHORT_STREAM_MAX_EVENTS, Stream, SuiteInput
from .results import BuildResults, Row
from .suites import MEMORY_SUITE, TIMED_SUITES
from .suites.memory import measure_memory

_REPORTED_PACKAGES = ("msgspec", "openai", "httpx", "httpx-sse", "orjson", "aiohttp")


def _is_supported_by_baselines(stream: Stream) -> bool:
    return UNTYPED_READER.supports_input(stream) and SDK_READER.supports_input(stream)


def _load_input(capture_directory: Path | None, seed: int, round_count: int) -> tuple[SuiteInput, str]:
    """Return the input of the suites, and its description."""
    if capture_directory is None:
        origin = "generated"
        all_streams = generate_mixed_streams(seed)
    else:
        origin = "recorded"
        all_streams = load_captures(capture_directory)
    streams = list(filter(_is_supported_by_baselines, all_streams))
    if not streams:
        sys.exit(f"error: {capture_directory} has no completed stream that every contender reads correctly")
    suite_input = SuiteInput(
        agent_turns=generate_agent_turns(seed),
        short_streams=[stream for stream in streams if len(stream) <= SHORT_STREAM_MAX_EVENTS],
        long_streams=[stream for stream in streams if len(stream) >= LONG_STREAM_MIN_EVENTS],
        seed=seed,
        round_count=round_count,
    )
    description = (
        f"Inputs: {len(suite_input.agent_turns)} generated agent turns, and {len(suite_input.short_streams)} "
        f"short and {len(suite_input.long_streams)} long {origin} streams. {len(all_streams) - len(streams)} "
        f"streams were excluded because a baseline fails on them or disagrees. "
        f"Rounds: {round_count}. Seed: {seed}."
    )
    return suite_input, description


def _run_timed_suites(suite_names: Collection[str], suite_input: SuiteInput) -> list[Row]:
    rows = []
    for name, suite in TIMED_SUITES.items():
        if name not in suite_names:
            continue
        start_time = time.monotonic()
        for row in suite.measure(suite_input):
            rows.append(msgspec.structs.replace(row, section=suite.section))
        print(f"{name}: {time.monotonic() - start_time:.0f} s", file=sys.stderr)
    return rows


def run_suites(
    suite_names: Collection[str], capture_directory: Path | None, seed: int, round_count: int
) -> BuildResults:
    """Run the named suites. Without `capture_directory`, the short and long streams are generated."""
    warnings.simplefilter("ignore")  # the SDK warns about each unexpected field
    suite_input, input_description = _load_input(capture_directory, seed, round_count)
    gc.collect()
    gc.freeze()  # otherwise a collection during a job would traverse all the inputs
    return BuildResults(
        is_compiled=streamproto.COMPILED,
        setup=f"{describe_environment(*_REPORTED_PACKAGES)}\n{input_description}",
        rows=_run_timed_suites(suite_names, suite_input),
        memory=measure_memory(seed) if MEMORY_SUITE in suite_names else {},
    )
