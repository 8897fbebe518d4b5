"""Defines and parses the command line's arguments."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .._build_info import __version__
from .._json.codec import Json
from .._state.outcome import Outcome
from ..errors import UsageError
from ..testing._conformance.api import parse_request
from ..testing._conformance.rules import get_rule
from ._check import AuditCommand, CheckCommand
from ._command import Command
from ._formats import FORMATS
from ._mock_arguments import add_mock_arguments, add_vectors_arguments
from ._probe_arguments import add_probe_arguments
from ._proxy_arguments import add_proxy_arguments
from ._repair import RepairCommand
from ._show import ShowCommand
from ._text import TextCommand

COMMANDS: dict[str, type[Command]] = {
    "check": CheckCommand,
    "show": ShowCommand,
    "text": TextCommand,
    "repair": RepairCommand,
}
# Each has a module `_NAME`, which is imported only when the command runs. Its function `run_command` takes
# the arguments, and returns the exit status or None.
STANDALONE_COMMANDS = ("mock", "vectors", "probe", "proxy")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Return the arguments, with a default for each option that the command does not have.

    Raises:
        SystemExit: The arguments are invalid, or ask for the help or the version.
    """
    parser = _build_parser()
    arguments = parser.parse_args(argv)
    conflicting_rules = set(arguments.ignore) & set(arguments.forbid)
    if conflicting_rules:
        parser.error(f"{', '.join(sorted(conflicting_rules))} cannot be in both --ignore and --forbid")
    return arguments


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="streamproto",
        description="Check, show, repair and proxy Responses API streams, and test servers and clients.",
        epilog="Exit status: 0 for success, 1 for an invalid stream, 2 for a usage error or unreadable file.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.set_defaults(json=False, html=False, fail_on="error", ignore=[], forbid=[], drop_unknown=False)
    parser.set_defaults(request=None, outcomes=[])
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command_class in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command_class.summary, description=command_class.summary)
        _add_input_arguments(subparser, accepts_several_files=command_class is not RepairCommand)
        if issubclass(command_class, AuditCommand):
            _add_rule_arguments(subparser)
    _add_conformance_arguments(subparsers.choices["check"])
    subparsers.choices["check"].add_argument(
        "--json", action="store_true", help="print one JSON array, with an object for each file"
    )
    subparsers.choices["show"].add_argument(
        "--html", action="store_true", help="print one self-contained HTML page that draws the timeline"
    )
    subparsers.choices["repair"].add_argument(
        "--drop-unknown", action="store_true", help="omit events of unknown types"
    )
    summary = "run a correct server that needs no model, and can be scripted to fail"
    add_mock_arguments(subparsers.add_parser("mock", help=summary, description=summary))
    summary = "write streams and their expected results, to test a client"
    add_vectors_arguments(subparsers.add_parser("vectors", help=summary, description=summary))
    summary = "run the conformance scenarios against a live server"
    add_probe_arguments(subparsers.add_parser("probe", help=summary, description=summary))
    summary = "serve the Responses and Chat Completions APIs from any server that has either"
    add_proxy_arguments(subparsers.add_parser("proxy", help=summary, description=summary))
    return parser


def _add_input_arguments(parser: argparse.ArgumentParser, *, accepts_several_files: bool) -> None:
    file_count = "+" if accepts_several_files else 1
    parser.add_argument("files", nargs=file_count, metavar="FILE", help="a capture, or - for standard input")
    parser.add_argument("--format", choices=FORMATS, help="default: detected from the name and first lines")
    parser.add_argument("--entry", type=int, metavar="N", help="read only the entry reported as FILE#N")
    parser.add_argument(
        "--starting-after", type=int, metavar="N", help="the body was resumed after sequence number N"
    )


def _add_rule_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on", choices=["error", "warning"], default="error", help="the lowest severity that fails"
    )
    for option, validate, help_text in (
        ("--ignore", _validate_ignore_pattern, "do not report RULE, or with RULE:FIELD one field of it"),
        ("--forbid", _validate_rule_name, "also fail on the warning RULE"),
    ):
        parser.add_argument(
            option, type=validate, action="append", default=[], metavar="RULE", help=help_text
        )


def _add_conformance_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--request", type=_load_request, metavar="FILE", help="also check against this JSON request body"
    )
    parser.add_argument(
        "--outcome",
        dest="outcomes",
        type=Outcome,
        choices=list(Outcome),
        action="append",
        default=[],
        help="accept this outcome instead of success; can be repeated",
    )


def _load_request(path: str) -> Json:
    try:
        return parse_request(Path(path).read_bytes())
    except (OSError, UsageError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path!r}: {error}") from None


def _validate_ignore_pattern(pattern: str) -> str:
    name, separator, field = pattern.partition(":")
    if separator and not field:
        raise argparse.ArgumentTypeError(f"expected RULE or RULE:FIELD, got {pattern!r}")
    _validate_rule_name(name)
    return pattern


def _validate_rule_name(name: str) -> str:
    try:
        return get_rule(name).name
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
