"""The `mock` command."""

import argparse
from pathlib import Path

from ..contrib.mock import create_mock_app
from ._serve import serve_application


def run_command(arguments: argparse.Namespace) -> None:
    """Serve until the process is interrupted.

    Raises:
        UsageError: The dialect is unknown, or the script is invalid.
        OSError: The script cannot be read, or the address cannot be bound.
    """
    script = "" if arguments.script is None else Path(arguments.script).read_text("utf-8-sig", "replace")
    serve_application(create_mock_app(arguments.server, script=script), arguments.host, arguments.port)
