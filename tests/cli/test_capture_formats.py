"""Format detection, line numbers and response boundaries in capture files."""

import gzip
import json

import pytest

from streamproto import parse
from streamproto.cli._check import CheckCommand
from streamproto.cli._command import Options
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.cli_inputs import BYE_EVENTS, CREATE_FRAME, HERMES_CAPTURE, encode_json_lines

HTTP_HEADERS = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n"
CURL_VERBOSE_OUTPUT = (
    b"*   Trying 127.0.0.1:80...\n> POST /v1/responses?key=sk-secret HTTP/1.1\r\n"
    b"> Authorization: Bearer sk-secret\r\n> \r\n} [2 bytes data]\n< HTTP/1.1 200 OK\r\n< Server: x\r\n< \r\n"
)
CURL_PROGRESS_METER = (
    b"  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    b"                                 Dload  Upload   Total   Spent    Left  Speed\n"
    b"\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
)


@pytest.mark.parametrize(
    "transform_body",
    [
        lambda body: body,
        lambda body: body.replace(b"\n", b"\r\n"),
        lambda body: body.replace(b"\n", b"\r"),
        lambda body: b"\xef\xbb\xbf" + body,
        lambda body: b"\xef\xbb\xbf" + HTTP_HEADERS + body,
        lambda body: b"\n\n" + body.rstrip(),
        lambda body: body.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:]),
        lambda body: CURL_VERBOSE_OUTPUT + body,
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        encode_numbered(HELLO_EVENTS),
        encode_json_lines(number_events(HELLO_EVENTS)),
        encode_json_lines([CREATE_FRAME, *number_events(HELLO_EVENTS)]),
        encode_numbered(HELLO_EVENTS).replace(b"\n\n", b"\n") + b"data: [DONE]\n",
        b"".join(
            b"%d:%b\n" % pair for pair in enumerate(encode_numbered(HELLO_EVENTS).strip().split(b"\n\n"))
        ),
        json.dumps(number_events(HELLO_EVENTS)).encode(),
        json.dumps([CREATE_FRAME, *number_events(HELLO_EVENTS)], indent=2).encode(),
        "\n".join(json.dumps(event, indent=2) for event in number_events(HELLO_EVENTS)).encode(),
    ],
    ids=["sse", "log", "transcript", "grep", "grep -n", "array", "array of messages", "jq"],
)
def test_commands_read_capture_in_every_format_and_encoding(run_cli, body, transform_body):
    assert run_cli(transform_body(body), "text") == (0, "Hello\n", "")
    assert "completed; 9 events, 0 errors" in run_cli(transform_body(body), "check")[1]


def test_line_numbers_include_http_headers(run_cli):
    assert run_cli(HTTP_HEADERS + HERMES_CAPTURE.replace(b"\n", b"\r\n"), "check")[1].startswith(
        "capture:12:"
    )


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b'HTTP/2 401\r\n\r\n{"error":{"message":"Bad key"}}', "a JSON error: Bad key"),
        (b'{\n  "error": {"message": "Bad key"}\n}\n', "a JSON error: Bad key"),
        (b"", "empty"),
        (b"data: " + b"[" * 9999 + b"\n\n", "max_depth"),
    ],
)
@pytest.mark.parametrize("command", ["check", "show", "text", "repair"])
def test_command_exits_1_and_names_cause_for_unreadable_body(run_cli, command, body, expected_message):
    exit_status, stdout, stderr = run_cli(body, command)
    assert exit_status == 1
    assert expected_message in stdout + stderr


@pytest.mark.parametrize("command", ["check", "text", "repair"])
@pytest.mark.parametrize(
    "body",
    [HERMES_CAPTURE + HERMES_CAPTURE, encode_numbered(HELLO_EVENTS + BYE_EVENTS)],
    ids=["same id", "continued sequence numbers"],
)
def test_command_reports_second_response_in_one_body(run_cli, command, body):
    exit_status, _, stderr = run_cli(body, command)
    assert exit_status == 1
    assert "more than one response" in stderr


@pytest.mark.parametrize("separator", [b"", b"data: [DONE]\n\n", HTTP_HEADERS, CURL_VERBOSE_OUTPUT])
def test_multiple_responses_are_reported_and_selected_by_entry_number(run_cli, separator):
    body = HERMES_CAPTURE + separator + encode_numbered(BYE_EVENTS)
    line_number = (HERMES_CAPTURE + separator).count(b"\n") + 1
    assert run_cli(body, "check", "--ignore", "part-events-missing", "--ignore", "id-changed") == (
        0,
        "capture#1 (line 1): completed; 9 events, 0 errors, 0 warnings\n"
        f"capture#2 (line {line_number}): completed; 8 events, 0 errors, 0 warnings\n",
        "",
    )
    (report,) = json.loads(run_cli(body, "check", "--json")[1])
    assert report["responses"][1] == {"entry": 2, "line": line_number, "outcome": "completed"}
    assert run_cli(body, "text") == (0, "Hello, world!\nBye\n", "")
    assert run_cli(body, "text", "--entry", "2") == (0, "Bye\n", "")
    assert run_cli(body, "text", "--entry", "3")[0] == 2
    exit_status, stdout, stderr = run_cli(body, "repair")
    assert (exit_status, parse(stdout.encode()).text) == (1, "Hello, world!")
    assert "--entry" in stderr
    exit_status, stdout, _ = run_cli(body, "repair", "--entry", "2")
    assert (exit_status, parse(stdout.encode()).text) == (0, "Bye")


def test_format_sse_reads_file_as_one_unmodified_body(run_cli):
    body = encode_numbered(HELLO_EVENTS) + encode_numbered(BYE_EVENTS)
    assert "created-twice" in run_cli(body, "check", "--format", "sse")[1]
    body = encode_numbered(HELLO_EVENTS).replace(b"\n\n", b"\n")
    assert "--format sse" in run_cli(body, "check")[2]
    assert run_cli(body, "check", "--format", "sse")[0] == 1


@pytest.mark.parametrize(
    "encode_body", [encode_numbered, lambda events: encode_json_lines(number_events(events))]
)
def test_response_followed_by_second_created_event_is_truncated(run_cli, encode_body):
    body = encode_body(HELLO_EVENTS[:4]) + encode_body(BYE_EVENTS)
    assert [run_cli(body, command)[0] for command in ("check", "show", "text", "repair")] == [1] * 4
    assert parse(run_cli(body, "repair")[1].encode()).outcome == "failed"
    (report,) = json.loads(run_cli(body, "check", "--json")[1])
    assert (report["outcomes"], report["events"]) == (["truncated", "completed"], 12)
    assert [(violation["entry"], violation["rule"]) for violation in report["violations"]] == [
        (1, "created-twice"),
        (1, "truncated"),
    ]


def test_error_event_containing_http_status_line_is_preserved(run_cli):
    body = (
        encode_numbered(HELLO_EVENTS[:4]) + b"event: error\ndata: upstream said HTTP/1.1 502 Bad Gateway\n\n"
    )
    assert "502 Bad Gateway" in run_cli(body, "text")[2]


def test_check_omits_request_of_verbose_curl_output(run_cli):
    exit_status, stdout, stderr = run_cli(
        CURL_PROGRESS_METER + (CURL_VERBOSE_OUTPUT + encode_numbered(HELLO_EVENTS[:4])) * 2, "check"
    )
    assert exit_status == 1
    assert stdout.count(": truncated; 4 events") == 2
    assert "sk-secret" not in stdout + stderr


def test_truncated_json_array_reports_line_and_keeps_preceding_events(run_cli):
    text = json.dumps(number_events(HELLO_EVENTS), indent=2)
    prefix = text[: text.index('"lo"')]
    line_number = prefix[: prefix.rindex("{")].count("\n") + 1
    assert f"capture:{line_number}: error: invalid-json" in run_cli(prefix.encode(), "check")[1]
    assert run_cli(prefix.encode(), "text")[:2] == (1, "Hel\n")


def test_text_reads_json_lines_after_malformed_first_line(run_cli):
    body = b'{"type": "resp\n' + encode_json_lines(number_events(HELLO_EVENTS))
    assert run_cli(body, "text")[1] == "Hello\n"


def test_text_prints_decompressed_prefix_of_truncated_gzip(run_cli):
    exit_status, stdout, stderr = run_cli(gzip.compress(encode_numbered(HELLO_EVENTS))[:-6], "text")
    assert (exit_status, stdout) == (2, "Hello\n")
    assert "data is truncated" in stderr


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n", b"\r"])
def test_line_numbers_are_independent_of_chunk_size(line_ending):
    events = number_events(make_response_events(*make_message_events(*"abcdefghij" * 30)))
    events[200]["delta"] = None
    body = encode_unnumbered(events[:-1]).replace(b"\n", line_ending)
    for chunk_size in 1, 7, 1000, len(body):
        chunks = (body[offset : offset + chunk_size] for offset in range(0, len(body), chunk_size))
        stdout = "".join(CheckCommand("f", Options()).run(chunks))
        assert stdout.startswith("f:401: error: invalid-field")
        assert f"f:{2 * len(events) - 3}: error: truncated" in stdout


def test_undecodable_first_created_event_does_not_hide_later_responses(run_cli):
    body = (
        b'data: {"type": "response.created"\n\n' + encode_numbered(HELLO_EVENTS) + encode_numbered(BYE_EVENTS)
    )
    assert run_cli(body, "text")[1] == "Hello\nBye\n"
