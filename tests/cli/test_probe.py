"""The `probe` command: exit statuses, reports, the key and recordings."""

import json
import socket
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from streamproto import ResponseWriter, encode_sse, parse
from streamproto.cli import _probe, main
from streamproto.contrib.mock import create_mock_app
from streamproto.rules import Severity
from streamproto.testing import SCENARIOS, Finding, HttpRequest, ScenarioResult
from tests.helpers.probe import SECRET, SwitchableApplication, create_http_application, serve_application

ERROR = Finding("broken-rule", Severity.ERROR, "got <a> \x1b[2J\x00\ud800", "The SDK raises.")
WARNING = Finding("bent-rule", Severity.WARNING, "got b", "Some clients lose text.")


@pytest.fixture(scope="module")
def live_server():
    switch = SwitchableApplication()
    with serve_application(switch) as base_url:
        yield switch, base_url


@pytest.fixture
def run_probe(live_server, capsys, tmp_path, monkeypatch):
    """Return a function that probes `application`, by default the mock: (exit status, stdout, stderr)."""
    switch, base_url = live_server
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROBE_KEY", SECRET)

    def run_command(*options, application=None):
        switch.application = application or create_mock_app()
        return main(["probe", base_url, "--model", "m", *options]), *capsys.readouterr()

    return run_command


@pytest.fixture
def set_results(monkeypatch):
    """Return a function that replaces the scenarios with some that send one request and return `results`."""

    def create_scenario(result):
        def run_steps(model):
            yield HttpRequest("POST", "responses", json.dumps({"model": model, "input": "Hi"}).encode())
            return result

        return SimpleNamespace(name=result.name, description="", run=run_steps)

    return lambda *results: monkeypatch.setattr(_probe, "SCENARIOS", tuple(map(create_scenario, results)))


def create_failure(name, *findings):
    return ScenarioResult(name, "failed", "", findings or (ERROR,))


def test_mock_passes_every_scenario_and_each_recording_is_readable(run_probe, tmp_path, capsys):
    options = "--fail-on", "warning", "--json", "--record", "traffic", "--concurrency", "8"
    exit_status, stdout, stderr = run_probe(*options)
    statuses = [(scenario["name"], scenario["status"]) for scenario in json.loads(stdout)["scenarios"]]
    assert (exit_status, statuses) == (0, [(scenario.name, "passed") for scenario in SCENARIOS])
    assert f"[{len(SCENARIOS)}/{len(SCENARIOS)}]" in stderr
    for pattern in ("*/001-response.sse", "*/001-websocket.jsonl"):
        paths = sorted(map(str, (tmp_path / "traffic").glob(pattern)))
        assert paths and main(["check", *paths]) != 2, capsys.readouterr().err


def test_table_reports_a_shared_fault_once_and_escapes_evidence(run_probe, set_results):
    set_results(
        *[create_failure(f"s{index}") for index in range(8)], ScenarioResult("t", "skipped", "no tools")
    )
    exit_status, stdout, _ = run_probe()
    assert exit_status == 1 and stdout.endswith("8 failed, 1 skipped\n")
    assert stdout.count("The SDK raises.") == stdout.count(r"got <a> \x1b[2J\x00\ud800") == 1
    assert "s0, s1, s2, s3, s4 and 3 more" in stdout and "no tools" in stdout


@pytest.mark.parametrize(("fail_on", "expected_status"), [("error", 0), ("warning", 1)])
def test_warning_fails_only_with_fail_on_warning(run_probe, set_results, fail_on, expected_status):
    set_results(ScenarioResult("a", "passed", "", (WARNING,)))
    exit_status, stdout, _ = run_probe("--fail-on", fail_on)
    assert exit_status == expected_status and "warning: bent-rule" in stdout


def test_junit_is_valid_xml_and_marks_inconclusive_as_skipped(run_probe, set_results):
    other_results = [
        ScenarioResult(status, status, "\x01") for status in ("passed", "skipped", "inconclusive")
    ]
    set_results(create_failure("a"), *other_results)
    run_probe("--junit", "reports/probe.xml")
    suite = ElementTree.parse("reports/probe.xml").find("testsuite")
    assert [[child.tag for child in case] for case in suite] == [["failure"], [], ["skipped"], ["skipped"]]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "2"]
    assert "got <a>" in suite.findtext("testcase/failure")


def test_baseline_fails_only_on_new_findings(run_probe, set_results, tmp_path):
    set_results(create_failure("a"), create_failure("b"))
    (tmp_path / "baseline.json").write_text(run_probe("--json")[1])
    set_results(create_failure("a"), ScenarioResult("b", "passed"))
    exit_status, stdout, _ = run_probe("--baseline", "baseline.json")
    assert exit_status == 0 and "1 passed, 1 known; 1 of the baseline's findings no longer occur" in stdout
    for result in (create_failure("c"), create_failure("a", ERROR, Finding("other", Severity.ERROR, "", ""))):
        set_results(result)
        assert run_probe("--baseline", "baseline.json")[0] == 1


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"format": "streamproto-probe/1", "scenarios": [1]}'])
def test_invalid_baseline_exits_with_2(run_probe, tmp_path, content):
    (tmp_path / "baseline.json").write_text(content)
    exit_status, _, stderr = run_probe("--baseline", "baseline.json")
    assert exit_status == 2 and "baseline.json is not the output of probe --json" in stderr


@pytest.mark.parametrize(
    ("response", "expected_cause"),
    [
        (JSONResponse({"error": {"message": "Missing key"}}, 401), "use --api-key-env"),
        (JSONResponse({"error": {"message": "No model 'm'"}}, 404), "No model 'm'"),
        (JSONResponse({"error": {"message": "No model 'm'"}}, 400), "No model 'm'"),
        (JSONResponse({"error": {"message": "No model 'm'"}}), "No model 'm'"),
        (Response(b'data: {"type":"error","message":"not loaded"}\n\n'), "not loaded"),
        (HTMLResponse("<!doctype html>"), "a web page"),
        (RedirectResponse("/login"), "/login (redirects are not followed)"),
    ],
)
def test_server_that_rejects_every_request_exits_with_2_and_one_line(run_probe, response, expected_cause):
    application = create_http_application(lambda *_: response)
    exit_status, stdout, stderr = run_probe("--junit", "probe.xml", application=application)
    assert (exit_status, stdout, stderr.count("\n")) == (2, "", 1) and expected_cause in stderr
    assert expected_cause in ElementTree.parse("probe.xml").find(".//error").get("message")


def test_unreachable_server_exits_with_2(capsys):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        assert main(["probe", f"http://127.0.0.1:{bound_socket.getsockname()[1]}/v1", "--model", "m"]) == 2
    assert "cannot probe: POST http://127.0.0.1:" in capsys.readouterr().err


def test_server_that_stops_answering_exits_with_2_and_keeps_the_results(run_probe, set_results):
    statuses = iter([200, 200])
    application = create_http_application(lambda *_: JSONResponse({}, next(statuses, 503)))
    set_results(ScenarioResult("a", "passed"), create_failure("b"), create_failure("c"))
    exit_status, stdout, stderr = run_probe(application=application)
    assert exit_status == 2 and "1 passed, 1 failed; the run stopped early" in stdout
    assert "the server stopped answering" in stderr


@pytest.mark.parametrize("accepted_count", [0, 1])
@pytest.mark.parametrize("padding_length", [0, 150, 260])
def test_key_that_the_server_echoes_is_in_no_output(run_probe, tmp_path, accepted_count, padding_length):
    statuses = iter([200] * accepted_count)

    def echo_key(request, _):
        key = request.headers["authorization"]
        status = next(statuses, 500)
        body = json.dumps({} if status == 200 else {"error": {"message": "x" * padding_length + key * 9}})
        return Response(body.replace("/", r"\/"), status, {"x-key": key})

    options = "--api-key-env", "PROBE_KEY", "--junit", "probe.xml", "--record", "traffic", "--examples", "1"
    application = create_http_application(echo_key)
    _, stdout, stderr = run_probe(*options, "--only", SCENARIOS[0].name, application=application)
    text = "".join([stdout, stderr, *[path.read_text() for path in tmp_path.rglob("*") if path.is_file()]])
    assert "[REDACTED]" in text and SECRET[:5] not in text and SECRET[-8:] not in text


def test_recording_omits_a_key_that_is_split_between_deltas(run_probe, set_results, tmp_path):
    writer = ResponseWriter(model="m")
    events = writer.start() + writer.text(f"a {SECRET[:9]}")
    events += writer.text(f"{SECRET[9:]} b") + writer.complete()
    body = b"".join(map(encode_sse, events))
    set_results(ScenarioResult("a", "passed"))
    application = create_http_application(lambda *_: Response(body, media_type="text/event-stream"))
    run_probe("--api-key-env", "PROBE_KEY", "--record", ".", application=application)
    recorded_body = (tmp_path / "a/001-response.sse").read_bytes()
    assert SECRET[9:].encode() not in recorded_body and parse(recorded_body).text == "a [REDACTED] b"


def test_recording_replaces_only_the_files_of_an_earlier_run(run_probe, set_results, tmp_path):
    (directory := tmp_path / "a").mkdir()
    for name in ("009-response.sse", "notes.txt"):
        (directory / name).touch()
    set_results(ScenarioResult("a", "passed"))
    run_probe("--record", ".")
    expected_names = {"001-request.json", "001-response.json", "001-status.txt", "notes.txt"}
    assert {path.name for path in directory.iterdir()} == expected_names


@pytest.mark.parametrize(
    ("url", "expected_variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example/v1", None),
        ("https://server.example/api.openai.com", None),
        ("http://127.0.0.1:8000/v1", None),
    ],
)
def test_select_key_variable_defaults_to_openai_key_only_for_its_issuer(monkeypatch, url, expected_variable):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert _probe.select_key_variable(url, None) == expected_variable


@pytest.mark.parametrize("options", [("--only", "no-such-name"), ("--api-key-env", SECRET), ("--junit", ".")])
def test_invalid_option_exits_with_2_before_any_request(run_probe, options):
    bodies = []
    application = create_http_application(lambda _, body: bodies.append(body))
    exit_status, _, stderr = run_probe(*options, application=application)
    assert (exit_status, bodies) == (2, []) and stderr and SECRET not in stderr


def test_list_prints_the_matching_scenarios_without_a_url(set_results, capsys):
    set_results(*[ScenarioResult(name, "passed") for name in ("text-a", "tool-b", "tool-c")])
    assert main(["probe", "--list", "--only", "to*b", "--only", "text"]) == 0
    assert capsys.readouterr().out.split() == ["text-a", "tool-b"]
