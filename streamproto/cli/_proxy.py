"""The `proxy` command."""

import argparse
from pathlib import Path

from ..contrib._hosts import is_loopback_host
from ..contrib.proxy import ProxyApp, ProxySettings
from ..errors import UsageError
from ._environment import read_key, read_variable
from ._serve import serve_application


def run_command(arguments: argparse.Namespace) -> None:
    """Serve until the process is interrupted.

    Raises:
        UsageError: The arguments are invalid or unsafe.
        OSError: The address cannot be bound, or the recording directory is not writable.
    """
    application = create_application(arguments)
    serve_application(
        application,
        arguments.host,
        arguments.port,
        max_message_bytes=arguments.max_request_bytes,
        stall_seconds=arguments.timeout,
        redact_text=application.redact_text,
    )


def create_application(arguments: argparse.Namespace) -> ProxyApp:
    if arguments.max_completion_tokens and arguments.upstream_api != "chat":
        raise UsageError("--max-completion-tokens requires --upstream-api chat")
    settings = ProxySettings(
        upstream_url=arguments.upstream,
        upstream_api=arguments.upstream_api,
        is_loopback=is_loopback_host(arguments.host),
        api_key=read_key("--api-key-env", arguments.api_key_env),
        client_key=read_key("--client-key-env", arguments.client_key_env),
        secrets=tuple([read_variable("--redact-env", name) for name in arguments.redact_env]),
        record_directory=None if arguments.record is None else Path(arguments.record),
        dropped_fields=tuple(arguments.drop_field),
        uses_max_completion_tokens=arguments.max_completion_tokens,
        max_request_bytes=arguments.max_request_bytes,
        timeout_seconds=arguments.timeout,
    )
    if (
        arguments.record is not None
        and Path(arguments.record).exists(follow_symlinks=False)
        and not Path(arguments.record).is_dir()
    ):
        raise UsageError(f"--record takes a directory, and {arguments.record!r} is not one")
    return ProxyApp(settings)
