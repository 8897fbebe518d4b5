"""The command line of the benchmark."""

import argparse
import shutil
import sys

from .builds import measure_builds
from .documentation import update_documentation
from .environment import PROJECT_DIRECTORY
from .options import parse_options, report_results
from .runner import run_suites
from .suites import SUITE_NAMES

_CHART_NAME = "speed.svg"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time streamproto and its baselines."
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SUITE_NAMES,
        default=SUITE_NAMES,
        metavar="SUITE",
        help="run only these suites: %(choices)s",
    )
    options = parse_options(parser, ".sse and .jsonl captures (default: generated streams)")
    if options.update_docs and set(options.only) != set(SUITE_NAMES):
        parser.error("--update-docs requires every suite, so it cannot be combined with --only")
    return options


def _compare_builds(options: argparse.Namespace) -> None:
    from .chart import write_chart  # imported here, so that no measured process loads matplotlib

    builds = measure_builds("benchmarks", options, "--only", *options.only)
    report_results(builds, options)

    chart_path = options.builds / _CHART_NAME
    if "reading" in options.only:
        write_chart(builds, chart_path)
        print(f"Wrote {chart_path}", file=sys.stderr)
    if options.update_docs:
        update_documentation(builds, PROJECT_DIRECTORY)
        shutil.copyfile(chart_path, PROJECT_DIRECTORY / "docs" / _CHART_NAME)


def main() -> None:
    options = _parse_arguments()
    if options.builds is None:
        results = run_suites(options.only, options.capture_directory, options.seed, options.rounds)
        report_results([results], options)
    else:
        _compare_builds(options)


if __name__ == "__main__":
    main()
