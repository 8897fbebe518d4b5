"""`probe --examples`: the search, its budget, and the `curl` command."""

import json
import random
import shlex
import subprocess

import pytest
from starlette.requests import Request

from streamproto.cli import main
from streamproto.contrib.mock import create_mock_app
from streamproto.contrib.probe import _examples
from streamproto.contrib.probe._examples import Attempt, ExampleSearch, encode_request, format_curl_command
from streamproto.rules import Severity
from streamproto.testing import Finding
from tests.helpers.probe import SECRET, serve_application

BASE_REQUEST = {"model": "m", "input": "Hi", "max_output_tokens": 16}


def run_search(find_rules, *, example_count=60, has_timed_out=False):
    """Return the result, the smallest request of each rule, and the number of requests that were sent."""
    bodies = []

    def send_request(body):
        bodies.append(body)
        findings = tuple(Finding(rule, Severity.ERROR, "", "") for rule in find_rules(json.loads(body)))
        return Attempt(findings, has_timed_out=has_timed_out)

    search = ExampleSearch(send_request, lambda _: True, lambda _: None, example_count, seed=1)
    search.run_search("m")
    result, body_by_rule = search.build_result("examples")
    return result, {rule: json.loads(body) for rule, body in body_by_rule.items()}, len(bodies)


def test_search_shrinks_each_rule_to_its_own_minimal_request():
    _, requests, _ = run_search(lambda request: request.keys() & {"instructions", "metadata"})
    expected = {
        "instructions": BASE_REQUEST | {"instructions": "Hi"},
        "metadata": BASE_REQUEST | {"metadata": {}},
    }
    assert requests == expected


def test_search_shrinks_an_intermittent_failure():
    generator = random.Random(0)
    result, requests, _ = run_search(
        lambda request: ["r"] * ("tools" in request and generator.random() < 0.6)
    )
    assert result.status == "failed" and requests["r"].keys() == {*BASE_REQUEST, "tools"}
    assert len(requests["r"]["tools"]) == 1


def test_search_reports_a_failure_that_never_recurs():
    rules = iter([[], [], ["r"]])
    result, _, _ = run_search(lambda _: next(rules, []), example_count=5)
    assert result.status == "failed" and "intermittent: 1 of 4 attempts" in result.findings[0].evidence


def test_search_stays_within_the_budget_and_reports_every_rule(monkeypatch):
    monkeypatch.setattr(_examples, "MAX_SHRINK_REQUESTS", 7)
    _, requests, request_count = run_search(
        lambda request: request.keys() & {"tools", "text"}, example_count=30
    )
    assert requests.keys() == {"tools", "text"} and request_count == 37


def test_search_sends_few_requests_that_time_out():
    assert run_search(lambda request: request.keys() & {"tools"}, has_timed_out=True)[2] <= 60 + 5


def test_search_raises_the_first_exception_and_sends_no_more():
    requests = []

    def raise_error(request):
        requests.append(request)
        raise OSError("gone")

    with pytest.raises(OSError, match="gone"):
        run_search(raise_error)
    assert len(requests) == 1


def test_curl_command_gives_the_shell_the_exact_body_and_the_key_variable():
    text = "'\"\\ $(echo a) `echo b` ! \n\x00\x1b\x7f\u2028é🎉\U000e0001"
    body = encode_request({"input": text})
    command = format_curl_command("http://127.0.0.1/a b", body, "KEY")
    script = f'curl() {{ printf "%s\\n" "$@"; }}; KEY=value; {command}'
    words = subprocess.check_output(["sh", "-c", script]).splitlines()
    assert command.isprintable() and json.loads(body) == {"input": text}
    assert (words[1], words[5], words[7]) == (
        b"http://127.0.0.1/a b/responses",
        b"Authorization: Bearer value",
        body,
    )


def test_mock_passes_examples_and_no_file_is_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = "--model m --only examples --examples 40 --seed 1 --json"
    with serve_application(create_mock_app()) as base_url:
        exit_status = main(["probe", base_url, *options.split()])
    (scenario,) = json.loads(capsys.readouterr().out)["scenarios"]
    assert (exit_status, scenario["status"], scenario["reason"]) == (0, "passed", "40 requests, --seed 1")
    assert list(tmp_path.iterdir()) == []


def test_ignored_text_format_is_printed_as_a_minimal_curl_command(monkeypatch, capsys):
    mock_application = create_mock_app()

    async def ignore_text_format(scope, receive, send):
        request = await Request(scope, receive).json()
        request.pop("text", None)
        messages = [{"type": "http.request", "body": json.dumps(request).encode()}]

        async def receive_edited_body():
            return messages.pop() if messages else await receive()

        await mock_application(scope, receive_edited_body, send)

    monkeypatch.setenv("KEY", SECRET)
    options = "--model m --only examples --examples 30 --seed 1 --api-key-env KEY"
    with serve_application(ignore_text_format) as base_url:
        assert main(["probe", base_url, *options.split()]) == 1
    stdout = capsys.readouterr().out
    words = shlex.split(stdout.split("Reproduce: ")[1].splitlines()[0])
    request = json.loads(words[-1])
    assert request.pop("text")["format"]["schema"]["properties"] == {} and request == BASE_REQUEST
    assert "Authorization: Bearer $KEY" in words and SECRET not in stdout
