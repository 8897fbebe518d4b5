"""The command as a subprocess, connected to pipes or a terminal."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from streamproto import parse
from tests.helpers.builders import encode_numbered, make_message_events, make_response_events
from tests.helpers.cli_inputs import HERMES_CAPTURE

CLI_COMMAND = [sys.executable, "-m", "streamproto"]


@pytest.mark.parametrize(
    ("command", "expected_early_output"),
    [("repair", b'"Hello"'), ("text", b"Hello"), ("show", b'"Hello"'), ("check", b"part-events-missing")],
)
def test_command_writes_output_before_stdin_is_closed(command, expected_early_output):
    split_offset = HERMES_CAPTURE.index(b"\n\n", HERMES_CAPTURE.index(b'"Hello"')) + 2
    with subprocess.Popen(
        [*CLI_COMMAND, command, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(HERMES_CAPTURE[:split_offset])
        stdout = b""
        while expected_early_output not in stdout:
            stdout += process.stdout.read(1) or pytest.fail(
                f"stdout closed before {expected_early_output!r} was written"
            )
        stdout += process.communicate(HERMES_CAPTURE[split_offset:])[0]
    assert process.returncode == 0
    if command == "repair":
        assert parse(stdout).text == "Hello, world!"
    elif command == "text":
        assert stdout.decode() == "Hello, world!\n"


def test_show_prints_summary_and_exits_130_after_sigint_on_stalled_pipe():
    body = encode_numbered(make_response_events(*make_message_events("Hello"))[:4])
    with subprocess.Popen(
        [*CLI_COMMAND, "show", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(body)
        assert any(b'"Hello" x1' in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        stdout = process.stdout.read().decode()
    assert process.returncode == 130
    assert "-: truncated; 4 events" in stdout
    assert "first token" in stdout
    assert "(after event 3)" in stdout


def test_closed_stdout_pipe_causes_no_traceback():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run(
        [*CLI_COMMAND, "repair", "-"], input=HERMES_CAPTURE, stdout=write_fd, stderr=subprocess.PIPE
    )
    os.close(write_fd)
    assert process.stderr == b""


@pytest.mark.parametrize("command", ["check", "show", "text", "repair"])
def test_terminal_output_has_color_and_no_escape_sequence_from_input(command):
    escape_sequences = "\x1b]0;x\x07\x9b2J"
    events = make_response_events(*make_message_events(escape_sequences, id=escape_sequences))
    controller_fd, terminal_fd = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    subprocess.run(
        [*CLI_COMMAND, command, "-"],
        input=encode_numbered([*events[:2], *events[3:]]),
        stdout=terminal_fd,
        env=environment,
    )
    stdout = os.read(controller_fd, 65536).decode()
    os.close(terminal_fd)
    os.close(controller_fd)
    assert ("\x1b[33m" in stdout) == (command in ("check", "show"))
    assert "]0;x" in stdout
    assert not any(sequence in stdout for sequence in ("\x1b]", "\x07", "\x9b"))
