"""Runs the manual's programs in subprocesses."""

import contextlib
import os
import re
import subprocess
import sys
import threading

from streamproto import ResponseWriter

from .loopback import API_KEY
from .manual import PROGRAMS, ROOT

FIRST_DELTA = "Grüße"
SECOND_DELTA = " 🎉\u2028data: 世界"
FULL_TEXT = FIRST_DELTA + SECOND_DELTA

# A test run in the background ignores SIGINT, and a subprocess would inherit that.
_ENABLE_SIGINT = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


@contextlib.contextmanager
def start_program(name, base_url, *, api_key=API_KEY, timeout_seconds=300, **variables):
    """Yield the process of the program `name`, with its 300-second timeouts set to `timeout_seconds`.

    If `api_key` is None, OPENAI_API_KEY is unset.
    """
    source = _ENABLE_SIGINT + re.sub(r"\b300\b", str(timeout_seconds), PROGRAMS[name])
    variables |= {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": api_key}
    environment = os.environ | {"PORT": "0", "PYTHONUTF8": "1", "no_proxy": "*"} | variables
    if api_key is None:
        del environment["OPENAI_API_KEY"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", source]
    with subprocess.Popen(command, cwd=ROOT, env=environment, encoding="utf-8", **pipes) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def wait_for_exit(process):
    """Return the unread standard output, the standard error and the exit status."""
    return process.stdout.read(), process.stderr.read(), process.wait()


def make_split_response():
    """Return a response's events up to and including `FIRST_DELTA`, and its remaining events."""
    writer = ResponseWriter(model="m", id="resp_1")
    return writer.start() + writer.text(FIRST_DELTA), writer.text(SECOND_DELTA) + writer.complete()


class FirstDeltaBarrier:
    """Blocks the server after `FIRST_DELTA` until the client has printed it, which detects buffering."""

    def __init__(self):
        self._printed = threading.Event()
        self._was_released = None

    def wait_until_printed(self):
        if self._was_released is None:
            self._was_released = self._printed.wait(30)

    def read_output(self, process):
        """Return the standard output of `process`, and assert that it streamed and succeeded."""
        first_output = process.stdout.read(len(FIRST_DELTA))
        self._printed.set()
        remaining_output, stderr, status = wait_for_exit(process)
        assert (stderr, status, self._was_released) == ("", 0, True)
        return first_output + remaining_output
