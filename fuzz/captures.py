"""Checks the commands of the CLI on any input file."""

import gzip
import json
from collections.abc import Iterable
from typing import NamedTuple

from streamproto import parse
from streamproto.cli._check import CheckCommand, JsonCheckCommand
from streamproto.cli._command import CONTROL_CHARACTER, Command, Options
from streamproto.cli._repair import RepairCommand
from streamproto.cli._show import ShowCommand
from streamproto.cli._show_html import HtmlShowCommand
from streamproto.cli._text import TextCommand

from .reading import split_randomly

# No seed contains this value, so it can appear in the output only through a leak.
_API_KEY = "sk-" + "secret"


class _CommandOutput(NamedTuple):
    exit_status: int
    text: str
    error_messages: list[str]

    def has_error(self, substring: str) -> bool:
        return any(substring in message for message in self.error_messages)


def _run_command(
    command_type: type[Command], chunks: Iterable[bytes], is_live: bool = False
) -> _CommandOutput:
    """Run a command as if on a terminal, and assert that its output is safe to print."""
    command = command_type("f", Options(is_terminal=True), is_live)
    text = "".join(command.run(chunks))
    if isinstance(command, JsonCheckCommand):
        text = json.dumps(command.build_report())
    output = _CommandOutput(command.exit_status, text, command.error_messages)
    assert not CONTROL_CHARACTER.search(text), "the output contains a terminal control character"
    assert all(message.isprintable() for message in output.error_messages)
    text.encode()  # raises for a lone surrogate
    return output


def _check_chunk_independence(data: bytes, check_output: _CommandOutput, text_output: _CommandOutput) -> None:
    chunks = split_randomly(data, split_count=30)
    message = "the output depends on the chunk boundaries"
    assert _run_command(CheckCommand, chunks) == check_output, message
    assert _run_command(CheckCommand, data.splitlines(keepends=True)) == check_output, message
    assert _run_command(TextCommand, chunks) == text_output, message
    live_output = _run_command(TextCommand, chunks, is_live=True)
    assert live_output.exit_status == text_output.exit_status
    assert live_output.text == text_output.text or live_output.has_error("corrected")


def _check_repair_command(data: bytes) -> None:
    _run_command(RepairCommand, [data])
    # Without is_terminal, control characters are not escaped.
    repaired_body = "".join(RepairCommand("f", Options()).run([data]))
    if repaired_body:
        parse(repaired_body.encode())  # raises for a violation


def _check_credentials_hidden(data: bytes) -> None:
    """Show `data` as the response body of a cassette that has credentials, compressed and truncated."""
    request = {
        "uri": f"/responses?key={_API_KEY}",
        "headers": {"authorization": [_API_KEY]},
        "body": _API_KEY,
    }
    response = {"headers": {"set-cookie": [_API_KEY]}, "body": {"string": data.decode(errors="replace")}}
    cassette = json.dumps({"interactions": [{"request": request, "response": response}]}).encode()
    truncated_length = len(cassette) * (len(data) % 10) // 10
    for file_content in gzip.compress(cassette, compresslevel=1), cassette[:truncated_length]:
        output = _run_command(ShowCommand, [file_content])
        assert _API_KEY not in str(output) or _API_KEY.encode() in data, "the output contains the API key"


def check_capture(data: bytes) -> None:
    check_output = _run_command(CheckCommand, [data])
    text_output = _run_command(TextCommand, [data])
    assert _run_command(JsonCheckCommand, [data]).exit_status == check_output.exit_status
    for command_type in ShowCommand, HtmlShowCommand:
        for is_live in False, True:
            assert _run_command(command_type, [data], is_live).exit_status == check_output.exit_status
    # For corrupt compressed data, the amount of output before the error depends on the chunk boundaries.
    if not check_output.has_error("corrupt"):
        _check_chunk_independence(data, check_output, text_output)
    _check_repair_command(data)
    _check_credentials_hidden(data)
