"""The command line. For the commands that read captures, only this module does I/O.

_arguments.py    the options
_chunks.py       decompresses a file, and aligns its chunks to lines or SSE blocks
_formats.py      detects the format; `_archives.py` and `_splitting.py` find the responses in it
_search.py       walks a JSON or YAML document for `_archives.py`, and decodes the bodies in it
_capture.py      the result of that: recordings, each of one HTTP body or one WebSocket
_readers.py      feeds a recording to the library, and gives each violation its line
_conformance.py  adds the schema and request checks to a reader, for `_check`
_command.py      the loop over recordings, which `_check`, `_show`, `_text` and `_repair` extend
_timeline.py     the item of each event, and the latency of each response, for `_show` and `_show_html`
_html_page.py    the page of `show --html`; `_html_chart.py` draws its rows
_serve.py        runs the ASGI application of a server command, such as `_proxy`
_probe.py        runs `probe`; `_probe_report.py` has its results, for `_probe_table` and `_probe_junit`
"""

import argparse
import contextlib
import functools
import importlib
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from io import BufferedReader
from typing import cast

from .._util.text import escape_text
from ..errors import UsageError
from ..rules import Severity
from ._arguments import COMMANDS, STANDALONE_COMMANDS, parse_arguments
from ._check import JsonCheckCommand
from ._chunks import CHUNK_BYTES
from ._command import EXIT_INVALID_STREAM, EXIT_SUCCESS, EXIT_UNREADABLE, MAX_PATH_LENGTH, Command, Options
from ._html_page import PAGE_END, render_errors, render_page_start
from ._interrupts import InterruptibleInput
from ._show_html import HtmlShowCommand

__all__ = ["main"]

_EXIT_INTERRUPTED = 130  # what a shell reports for SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Args:
        argv: The arguments, without the program's name. By default, those of the process.

    Returns:
        The exit status: 0 for success, 1 for an invalid stream, 2 for an unreadable file, and 130 after
        SIGINT.

    Raises:
        SystemExit: With status 2 for invalid arguments, and with 0 after `--help` or `--version`.
    """
    arguments = parse_arguments(argv)
    try:
        if arguments.command in STANDALONE_COMMANDS:
            return _run_standalone_command(arguments)
        return _process_files(arguments)
    except ImportError as error:  # it names the extra
        _print_error(escape_text(str(error)))
        return EXIT_UNREADABLE
    except BrokenPipeError:
        # Python flushes standard output again at exit, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_INVALID_STREAM
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED


def _run_standalone_command(arguments: argparse.Namespace) -> int:
    try:
        module = importlib.import_module(f"._{arguments.command}", __name__)
        return module.run_command(arguments) or EXIT_SUCCESS
    except BrokenPipeError:
        raise
    except (ImportError, OSError, UsageError) as error:
        _print_error(escape_text(str(error)))
        return EXIT_UNREADABLE


def _process_files(arguments: argparse.Namespace) -> int:
    """Run the command on each file, and return the highest exit status."""
    command_class = _select_command_class(arguments)
    options = _build_options(arguments)
    exit_status = EXIT_SUCCESS
    reports = []
    if arguments.html:
        _write_output(render_page_start(arguments.files))
    for path in arguments.files:
        try:
            command = _process_file(path, command_class, options)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = escape_text(f"{path}: {error.strerror or error}", MAX_PATH_LENGTH)
            _print_error(message)
            if arguments.html:
                _write_output(render_errors([message]))
            exit_status = EXIT_UNREADABLE
            continue
        for message in command.error_messages:
            _print_error(message)
        if isinstance(command, JsonCheckCommand) and (report := command.build_report()):
            reports.append(report)
        exit_status = max(exit_status, command.exit_status)
        if exit_status == _EXIT_INTERRUPTED:
            break
    if arguments.html:
        _write_output(PAGE_END)
    if arguments.json:
        _write_output(json.dumps(reports, indent=2) + "\n")
    return exit_status


def _select_command_class(arguments: argparse.Namespace) -> type[Command]:
    if arguments.json:
        return JsonCheckCommand
    return HtmlShowCommand if arguments.html else COMMANDS[arguments.command]


def _build_options(arguments: argparse.Namespace) -> Options:
    is_terminal = sys.stdout.isatty()
    return Options(
        format=arguments.format,
        entry=arguments.entry,
        starting_after=arguments.starting_after,
        fail_on=Severity(arguments.fail_on),
        ignore=arguments.ignore,
        forbid=arguments.forbid,
        request=arguments.request,
        outcomes=arguments.outcomes,
        keep_unknown=not arguments.drop_unknown,
        is_terminal=is_terminal,
        uses_color=is_terminal and not os.environ.get("NO_COLOR"),
    )


def _process_file(path: str, command_class: type[Command], options: Options) -> Command:
    """Run a command on one file, print its output as it is produced, and return the finished command."""
    with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        command = command_class(path, options, is_live=not file.seekable())
        # read1() returns what has arrived, so a pipe is not blocked until a whole chunk is full.
        read_chunk = functools.partial(cast(BufferedReader, file).read1, CHUNK_BYTES)
        # Only the main thread can set a signal handler.
        is_main_thread = threading.current_thread() is threading.main_thread()
        if command.finishes_on_interrupt and not file.seekable() and is_main_thread:
            with InterruptibleInput(read_chunk) as source:
                _run_command(command, source.read_chunk)
            if source.is_interrupted:
                _print_error("interrupted by SIGINT; the output covers the input that had arrived")
                command.exit_status = _EXIT_INTERRUPTED
        else:
            _run_command(command, read_chunk)
    return command


def _run_command(command: Command, read_chunk: Callable[[], bytes]) -> None:
    for text in command.run(iter(read_chunk, b"")):
        if text:
            _write_output(text)


def _write_output(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _print_error(message: str) -> None:
    print(f"streamproto: {message}", file=sys.stderr)
