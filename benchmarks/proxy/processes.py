"""Starts the servers, and reads their resource usage."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..environment import build_child_environment
from .upstream import MODEL

CLIENT_KEY = "sk-benchmark-placeholder"

_STARTUP_SECONDS = 120


@dataclass(frozen=True)
class Server:
    url: str
    process_id: int

    def read_cpu_seconds(self) -> float:
        """Return the user and system time of all the process's threads."""
        fields = Path(f"/proc/{self.process_id}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def read_resident_bytes(self) -> int:
        page_count = int(Path(f"/proc/{self.process_id}/statm").read_text().split()[1])
        return page_count * os.sysconf("SC_PAGE_SIZE")

    def count_open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.process_id}/fd"))


@contextlib.contextmanager
def start_module(*arguments: str) -> Iterator[Server]:
    """Run a Python module that prints its base URL first."""
    command = [sys.executable, "-m", *arguments]
    environment = build_child_environment() | {"BENCHMARK_KEY": CLIENT_KEY}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        assert process.stdout is not None
        try:
            url = process.stdout.readline().strip()
            if not url:
                raise RuntimeError(f"{arguments[0]} exited with status {process.wait()} during startup")
            yield Server(url, process.pid)
        finally:
            process.kill()


def start_proxy(upstream: Server, api: str, *options: str) -> contextlib.AbstractContextManager[Server]:
    arguments = ["proxy", "--upstream", upstream.url, "--upstream-api", api, "--port", "0", *options]
    return start_module("streamproto", *arguments)


@contextlib.contextmanager
def start_litellm(executable: Path, upstream: Server) -> Iterator[Server]:
    """Run the LiteLLM proxy with one worker, no database and no callbacks, over Chat Completions."""
    parameters = {"model": f"custom_openai/{MODEL}", "api_base": upstream.url, "api_key": "unused"}
    configuration = {"model_list": [{"model_name": MODEL, "litellm_params": parameters}]}
    environment = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MASTER_KEY": CLIENT_KEY,
        "LITELLM_TELEMETRY": "False",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "config.yaml").write_text(json.dumps(configuration))
        command = [
            str(executable.absolute()),
            "--config",
            "config.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
        with subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                _wait_for_port(process, port)
                yield Server(f"http://127.0.0.1:{port}/v1", process.pid)
            finally:
                process.kill()


def _wait_for_port(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise RuntimeError(f"LiteLLM did not listen on port {port}; its exit status is {process.poll()}")
