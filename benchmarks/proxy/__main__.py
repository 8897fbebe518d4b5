"""The command line of the proxy benchmark."""

import argparse
import resource
import sys
from pathlib import Path

import streamproto

from ..environment import describe_environment
from .cpu import compare_cpu_time
from .load import run_load_tests
from .processes import start_module


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.proxy", description="Measure streamproto proxy."
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    cpu_parser = subparsers.add_parser("cpu", help="compare the CPU time per event with other proxies")
    cpu_parser.add_argument("--litellm", type=Path, metavar="EXECUTABLE", help="from litellm[proxy]")
    cpu_parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    load_parser = subparsers.add_parser("load", help="verify events, sockets and memory under load")
    load_parser.add_argument("--api", nargs="+", choices=["responses", "chat"], default=["responses", "chat"])
    load_parser.add_argument("--streams", type=int, default=1000, help="default: %(default)s")
    load_parser.add_argument("--seconds", type=float, default=60, help="default: %(default)s")
    options = parser.parse_args()

    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    build_name = "Compiled" if streamproto.COMPILED else "Pure Python"
    print(f"{describe_environment('uvicorn', 'uvloop', 'h11', 'httpx2')} {build_name} build.\n")
    with start_module("benchmarks.proxy.upstream") as upstream:
        if options.command == "cpu":
            compare_cpu_time(upstream, options.litellm, options.rounds)
        elif not run_load_tests(upstream, options.api, options.streams, options.seconds):
            sys.exit("error: a socket stayed open, or memory grew by over 10% after the second quarter")


if __name__ == "__main__":
    main()
