import shlex
import socket
import subprocess
import sys

import httpx2
import pytest

from streamproto.cli import main
from tests.helpers.manual import PAGES, read_code_blocks
from tests.helpers.paths import ROOT
from tests.helpers.proxy import REQUEST, SECRET, encode_chat_blocks, encode_responses_blocks, serve_upstream

DOCUMENTED_COMMANDS = {
    tuple(shlex.split(line, comments=True))
    for page_name in PAGES
    for block in read_code_blocks(page_name)
    if (block.marker, block.name) == ("server", "proxy")
    for line in block.code.splitlines()
}


@pytest.mark.parametrize("command", sorted(DOCUMENTED_COMMANDS), ids=" ".join)
def test_documented_command_serves_a_response(command):
    with serve_upstream() as upstream:
        upstream.set_reply(*(encode_chat_blocks if "chat" in command else encode_responses_blocks)("Hi"))
        arguments = [sys.executable, "-m", *command, "--upstream", upstream.url, "--port", "0"]
        with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
            try:
                response = httpx2.post(
                    f"{process.stdout.readline().strip()}/responses", json=REQUEST, trust_env=False
                )
            finally:
                process.kill()
    assert response.json()["output"][0]["content"][0]["text"] == "Hi"


def test_proxy_prints_base_url_first_and_logs_no_secret(monkeypatch):
    monkeypatch.setenv("SECRET", "made_up_secret")
    with serve_upstream() as upstream:
        upstream.set_reply(*encode_chat_blocks("Hi"))
        options = [
            "--upstream",
            upstream.url,
            "--upstream-api",
            "chat",
            "--redact-env",
            "SECRET",
            "--port",
            "0",
        ]
        command = [sys.executable, "-m", "streamproto", "proxy", *options]
        with subprocess.Popen(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                url = f"{process.stdout.readline().strip()}/responses"
                fields = REQUEST | {"tools": [{"type": "web_search"}], "include": ["x"]}
                response = httpx2.post(url, json=fields | {"client_metadata": {}}, trust_env=False)
                message = {"role": "user", "content": "Hi", "made_up_secret": 1}
                httpx2.post(url, json=REQUEST | {"input": [message]}, trust_env=False)
            finally:
                process.terminate()
            log = process.stderr.read()
    assert response.json()["status"] == "completed"
    assert "web_search" in log and "[REDACTED]" in log and "made_up_secret" not in log


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--upstream", f"localhost:1/?key={SECRET}"], "http or https URL"),
        (["--api-key-env", "UNSET_VARIABLE"], "UNSET_VARIABLE is unset"),
        (["--redact-env", SECRET], "takes the name of an environment variable"),
        (["--max-completion-tokens"], "requires --upstream-api chat"),
    ],
)
def test_proxy_with_invalid_option_exits_with_status_2(capsys, options, expected_message):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        assert main(["proxy", "--upstream", f"http://127.0.0.1:{port}", "--port", port, *options]) == 2
    message = capsys.readouterr().err
    assert expected_message in message and SECRET not in message


def test_only_proxy_command_needs_server_extra():
    program = """
import sys
sys.modules.update(uvicorn=None, starlette=None, httpx2=None)
from streamproto.cli import main
assert main(["check", "docs/captures/litellm-calls.sse"]) == 0 and "streamproto.contrib" not in sys.modules
sys.exit(main(["proxy", "--upstream", "unused"]))
"""
    process = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 2 and "pip install 'streamproto[server]'" in process.stderr
