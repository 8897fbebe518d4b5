"""The options of `probe`. This module imports nothing that needs an extra."""

import argparse
import functools

from ._shared_arguments import parse_integer, parse_timeout


def add_probe_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if no scenario failed, 1 if one did, 2 if the probe could not run."
    parser.add_argument("url", nargs="?", metavar="URL", help="the base URL, which usually ends in /v1")
    parser.add_argument("--model", metavar="NAME", help="the model of each request")
    parser.add_argument(
        "--api-key-env",
        metavar="NAME",
        help="send the key in the variable NAME (default: OPENAI_API_KEY, for api.openai.com only)",
    )
    parser.add_argument(
        "--fail-on", choices=["error", "warning"], default="error", help="the lowest severity that fails"
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="PATTERN",
        help="run the scenarios whose name contains the glob PATTERN; repeatable",
    )
    parser.add_argument("--list", action="store_true", help="print the scenarios, and send nothing")
    parser.add_argument(
        "--timeout",
        type=parse_timeout,
        default=120,
        metavar="SECONDS",
        help="the limit on each request with its whole reply (default: %(default)s)",
    )
    parser.add_argument(
        "--concurrency",
        type=functools.partial(parse_integer, minimum=1),
        default=1,
        metavar="N",
        help="the number of scenarios that run at once (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML to FILE")
    parser.add_argument("--baseline", metavar="FILE", help="fail only on what an earlier --json output lacks")
    parser.add_argument("--record", metavar="DIR", help="save the traffic of each scenario in DIR")
    parser.add_argument(
        "--examples",
        type=parse_integer,
        default=0,
        metavar="N",
        help="also send N generated requests, and shrink each failure with at most 450 more in all",
    )
    parser.add_argument("--seed", type=parse_integer, metavar="N", help="for --examples (default: random)")
