"""The arguments of the commands for testing clients: `mock` and `vectors`."""

import argparse

from ._shared_arguments import add_address_arguments


def add_mock_arguments(parser: argparse.ArgumentParser) -> None:
    add_address_arguments(parser)
    parser.add_argument(
        "--server",
        default="openai",
        metavar="NAME",
        help="the dialect of HTTP streams (default: %(default)s)",
    )
    parser.add_argument("--script", metavar="FILE", help="one directive for each request, such as status=429")


def add_vectors_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", help="the output directory, which is created if necessary"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="selects the streams (default: %(default)s)"
    )
