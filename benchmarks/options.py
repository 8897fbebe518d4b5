"""The command-line options that both benchmarks have."""

import argparse
from pathlib import Path

import msgspec

from .results import BuildResults
from .table import format_table


def parse_options(parser: argparse.ArgumentParser, capture_description: str) -> argparse.Namespace:
    """Add the common options to `parser`, and return the validated command line."""
    parser.add_argument("capture_directory", nargs="?", type=Path, help=capture_description)
    parser.add_argument(
        "--builds",
        type=Path,
        metavar="DIRECTORY",
        help="measure the installations in DIRECTORY/compiled and DIRECTORY/pure "
        "(default: measure the streamproto that this process imports)",
    )
    parser.add_argument("--update-docs", action="store_true", help="write the results to the documentation")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results to FILE")
    parser.add_argument(
        "--rounds", type=int, default=5, help="repetitions of each job (default: %(default)s)"
    )
    parser.add_argument(
        "--seed", type=int, default=1, help="seed of generated streams (default: %(default)s)"
    )

    options = parser.parse_args()
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {options.rounds}")
    if options.capture_directory is not None and not options.capture_directory.is_dir():
        parser.error(f"capture_directory is not a directory: {options.capture_directory}")
    if options.update_docs and options.builds is None:
        parser.error("--update-docs requires --builds, which the make target passes")
    return options


def report_results(builds: list[BuildResults], options: argparse.Namespace) -> None:
    """Print the table, and write the file that `--json` names."""
    print(format_table(builds, include_minor=True))
    if options.json is not None:
        document = builds[0] if options.builds is None else builds
        options.json.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
