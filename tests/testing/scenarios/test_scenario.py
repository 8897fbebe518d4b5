"""`Scenario.run` and `ScenarioResult`, with no server."""

import pytest

from streamproto.errors import UsageError
from streamproto.rules import Severity
from streamproto.testing import SCENARIOS, Finding, HttpReply, ScenarioResult, SocketReply
from tests.helpers.relay import SCENARIOS_BY_NAME


@pytest.mark.parametrize("error", [TimeoutError(), ConnectionError("reset")])
def test_run_fails_if_driver_throws(error):
    for scenario in SCENARIOS:
        steps = scenario.run("m")
        next(steps)
        with pytest.raises(StopIteration) as stop:
            while True:
                steps.throw(error)
        result = stop.value.value
        assert (result.status, [finding.rule for finding in result.findings]) == ("failed", ["no-reply"])


def test_run_skips_if_handshake_fails_and_http_works():
    steps = SCENARIOS_BY_NAME["websocket-text"].run("m")
    next(steps)
    assert steps.throw(ConnectionError("not a valid HTTP response")).method == "GET"
    with pytest.raises(StopIteration) as stop:
        steps.send(HttpReply(404, {}, b""))
    assert (stop.value.value.status, stop.value.value.findings) == ("skipped", ())


RATE_LIMIT_ERROR = '{"type": "error", "status": 429, "error": {"message": "Try again in 5 seconds."}}'


@pytest.mark.parametrize(
    ("name", "replies"),
    [
        ("text-streamed", [HttpReply(429, {}, RATE_LIMIT_ERROR.encode())]),
        ("invalid-role", [HttpReply(429, {}, b"Too Many Requests")]),
        ("websocket-text", [SocketReply(429)]),
        ("websocket-text", [SocketReply(101), None, RATE_LIMIT_ERROR]),
        ("websocket-unknown-previous", [SocketReply(101), None, RATE_LIMIT_ERROR]),
    ],
)
def test_run_is_inconclusive_if_server_rate_limits(name, replies):
    steps = SCENARIOS_BY_NAME[name].run("m")
    next(steps)
    with pytest.raises(StopIteration) as stop:
        for reply in replies:
            steps.send(reply)
    result = stop.value.value
    assert (result.status, result.findings) == ("inconclusive", ())
    assert "status 429" in result.reason


@pytest.mark.parametrize(
    "event",
    [
        b'{"type": "error", "message": "image input is not supported"}',
        b'{"type": "error", "error": {"message": "image input is not supported"}}',
        b'{"type": "response.failed", "response": {"error": {"message": "image input is not supported"}}}',
    ],
)
@pytest.mark.parametrize(
    ("name", "expected_status", "expected_rules"),
    [("image-input", "skipped", []), ("history-unknown-previous", "failed", ["error-status"])],
)
def test_run_treats_error_event_as_rejection(event, name, expected_status, expected_rules):
    if expected_status == "failed":
        event = event.replace(b"image input is not supported", b"No such response.")
    steps = SCENARIOS_BY_NAME[name].run("m")
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(HttpReply(200, {"Content-Type": "text/event-stream"}, b"data: %s\n\n" % event))
    result = stop.value.value
    assert (result.status, [finding.rule for finding in result.findings]) == (expected_status, expected_rules)


def test_run_escapes_server_text_in_evidence():
    steps = SCENARIOS_BY_NAME["text-streamed"].run("m")
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(HttpReply(500, {}, "\x1b[2J\n\x9bnot loaded".encode()))
    result = stop.value.value
    assert "not loaded" in result.reason
    assert result.reason.isprintable()
    assert result.findings[0].evidence.isprintable()


def test_run_quotes_response_id_in_path():
    steps = SCENARIOS_BY_NAME["store-retrieve-unstreamed"].run("m")
    next(steps)
    body = b'{"id": "../a?b", "object": "response", "status": "completed", "output": []}'
    assert (
        steps.send(HttpReply(200, {"Content-Type": "application/json"}, body)).path
        == "responses/%2E%2E%2Fa%3Fb"
    )


def test_raise_for_failure_raises_at_or_above_severity():
    warning = Finding("a-rule", Severity.WARNING, "the evidence", "the effect")
    result = ScenarioResult("name", "passed", findings=(warning,))
    result.raise_for_failure()
    with pytest.raises(AssertionError, match="a-rule: the evidence\n +the effect"):
        result.raise_for_failure(fail_on="warning")
    with pytest.raises(AssertionError, match="b-rule"):
        ScenarioResult("name", "failed", "", (Finding("b-rule", Severity.ERROR, "", ""),)).raise_for_failure()
    with pytest.raises(UsageError, match="fail_on"):
        result.raise_for_failure(fail_on="never")
