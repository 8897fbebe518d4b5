"""The options and value parsers that several commands have."""

import argparse

_MAX_TIMEOUT_SECONDS = 7 * 24 * 3600


def add_address_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=_parse_port, default=8000, help="0 selects a free port (default: %(default)s)"
    )


def _parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"expected an integer from 0 to 65535, got {text!r}")
    return int(text)


def parse_integer(text: str, minimum: int = 0) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise argparse.ArgumentTypeError(f"expected an integer of at least {minimum}, got {text!r}")
    return int(text)


def parse_timeout(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0.001 <= float(text) <= _MAX_TIMEOUT_SECONDS:
        raise argparse.ArgumentTypeError(
            f"expected a number from 0.001 to {_MAX_TIMEOUT_SECONDS}, got {text!r}"
        )
    return float(text)
