"""The `mock` command, on loopback."""

import subprocess
import sys

import httpx2
import openai
import pytest

from streamproto.cli import main
from tests.helpers.paths import ROOT


def test_mock_serves_script_and_dialect_to_official_sdk(tmp_path):
    script_path = tmp_path / "script.txt"
    script_path.write_text("status=429 retry_after=1\ndrop after=2\n")
    options = ["--port", "0", "--server", "ogx", "--script", script_path]
    command = [sys.executable, "-m", "streamproto", "mock", *options]
    request = {"model": "m", "input": "Count from 1 to 3.", "stream": True}
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            base_url = process.stdout.readline().strip()
            with httpx2.Client(trust_env=False) as http_client:
                client = openai.OpenAI(base_url=base_url, api_key="a", max_retries=0, http_client=http_client)
                with pytest.raises(openai.RateLimitError):
                    client.responses.create(**request)
                with pytest.raises(httpx2.RemoteProtocolError):
                    http_client.post(f"{base_url}/responses", json=request)
                events = list(client.responses.create(**request))
        finally:
            process.kill()
    assert events[-1].response.output_text == "1 2 3"
    assert "response.output_text.done" not in [event.type for event in events]


def test_mock_with_unknown_server_lists_dialects(capsys):
    assert main(["mock", "--port", "0", "--server", "unknown"]) == 2
    assert "server must be one of openai, chatgpt" in capsys.readouterr().err
