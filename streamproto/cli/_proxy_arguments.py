"""The options of `proxy`. This module imports nothing that needs an extra."""

import argparse
import functools

from ._shared_arguments import add_address_arguments, parse_integer, parse_timeout


def add_proxy_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--upstream", required=True, metavar="URL", help="the server's base URL, which usually ends in /v1"
    )
    parser.add_argument(
        "--upstream-api",
        choices=["responses", "chat"],
        default="responses",
        help="the API that the server has (default: %(default)s)",
    )
    add_address_arguments(parser)
    for option, help_text in (
        ("--api-key-env", "send the key in the environment variable NAME, in place of the client's"),
        ("--client-key-env", "require clients to present the key in the environment variable NAME"),
    ):
        parser.add_argument(option, metavar="NAME", help=help_text)
    for option, metavar, help_text in (
        ("--redact-env", "NAME", "redact the value of the environment variable NAME from all output"),
        ("--drop-field", "PATH", "remove a field, such as stream_options, from each generation request"),
    ):
        parser.add_argument(
            option, action="append", default=[], metavar=metavar, help=f"{help_text}; repeatable"
        )
    parser.add_argument(
        "--max-completion-tokens",
        action="store_true",
        help="send max_completion_tokens in place of max_tokens",
    )
    parser.add_argument("--record", metavar="DIR", help="save each Responses body in DIR, for `check`")
    parser.add_argument(
        "--max-request-bytes",
        type=functools.partial(parse_integer, minimum=1),
        default=64 * 1024 * 1024,
        metavar="N",
        help="the largest request body or WebSocket message (default: 64 MiB)",
    )
    parser.add_argument(
        "--timeout",
        type=parse_timeout,
        default=600,
        metavar="SECONDS",
        help="the longest wait for a silent upstream or a stalled client (default: %(default)s)",
    )
