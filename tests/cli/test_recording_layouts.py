"""Stream bodies in JSON and YAML documents of any layout, and text that only resembles one."""

import base64
import gzip
import json
import zlib
from compression import zstd

import pytest
import yaml

from streamproto.cli import _bodies
from streamproto.cli._command import Options
from streamproto.cli._text import TextCommand
from tests.helpers.builders import HELLO_EVENTS, encode_numbered, encode_unnumbered, number_events
from tests.helpers.cli_inputs import BYE_EVENTS, CREATE_FRAME, encode_json_lines

API_KEY = "sk-secret"
URL = f"https://example.com/v1/responses?key={API_KEY}"
EVENTS = number_events(HELLO_EVENTS)
BODY = encode_numbered(HELLO_EVENTS)
TEXT = BODY.decode()
OTHER_TEXT = encode_numbered(BYE_EVENTS).decode()
SUMMARY = "completed; 9 events, 0 errors, 0 warnings\n"


def split_data(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def encode_base64(data):
    return base64.b64encode(data).decode()


def encode_json(document):
    return json.dumps(document).encode()


def encode_indented_json(document):
    return json.dumps(document, indent=2).encode()


def encode_yaml(document):
    return yaml.dump(document, Dumper=yaml.CDumper, sort_keys=False).encode()


def make_exchange(body, **response_fields):
    return {"request": {"url": URL}, "response": {"body": body, **response_fields}}


BODIES_BY_ENCODING = {
    "chunks": split_data(TEXT, 7),
    "blocks": [block + "\n\n" for block in TEXT.split("\n\n")[:-1]],
    "blocks without terminators": TEXT.split("\n\n")[:-1],
    "lines": TEXT.splitlines(),
    "lines with terminators": TEXT.splitlines(keepends=True),
    "nonblank lines": [line for e in EVENTS for line in (f"event: {e['type']}", f"data: {json.dumps(e)}")],
    "timed chunks": [{"at": "2020-01-01T00:00:00Z", "value": chunk} for chunk in split_data(TEXT, 50)],
    "time and chunk pairs": [[0.5, chunk] for chunk in split_data(TEXT, 50)],
    "body and done": [TEXT, "data: [DONE]\n\n"],
    "base64": encode_base64(BODY),
    "base64 without padding": base64.urlsafe_b64encode(BODY + b"\n").decode().rstrip("="),
    "base64 chunks": [encode_base64(chunk) for chunk in split_data(BODY, 100)],
    "split base64": split_data(encode_base64(BODY), 70),
    "data URL": "data:text/event-stream;base64," + encode_base64(BODY),
    "hex": BODY.hex(),
    "gzip in hex chunks": [chunk.hex() for chunk in split_data(gzip.compress(BODY), 10)],
    "zlib": encode_base64(zlib.compress(BODY, 3)),
    "raw deflate": encode_base64(zlib.compress(BODY, wbits=-15)),
    "zstd frames": encode_base64(zstd.compress(BODY[:99]) + zstd.compress(BODY[99:])),
    "buffer": {"type": "Buffer", "data": list(gzip.compress(BODY))},
    "buffers": [{"type": "Buffer", "data": list(chunk)} for chunk in split_data(BODY, 500)],
    "JSON string": json.dumps(TEXT),
    "JSON chunks": json.dumps([chunk.hex() for chunk in split_data(BODY, 500)]),
    "JSON object": json.dumps({"status": 200, "body": TEXT}),
    "JSON Lines": encode_json_lines(EVENTS).decode(),
    "events": EVENTS,
    "event strings": [*map(json.dumps, EVENTS), "[DONE]"],
    "SSE messages": [{"event": event["type"], "data": json.dumps(event)} for event in EVENTS],
    "parsed SSE messages": [{"__type__": "Event", "__data__": event} for event in EVENTS],
    "WebSocket messages": [CREATE_FRAME, *EVENTS],
    "directed WebSocket messages": [
        {"direction": "out", "frame": json.dumps(CREATE_FRAME)},
        *({"direction": "in", "frame": json.dumps(event)} for event in EVENTS),
    ],
}


@pytest.mark.parametrize("encoding", BODIES_BY_ENCODING)
@pytest.mark.parametrize("encode_document", [encode_json, encode_indented_json, encode_yaml])
def test_check_finds_body_in_every_encoding_under_any_key(run_cli, encoding, encode_document):
    body = BODIES_BY_ENCODING[encoding]
    for document in {"id": 1, "alpha": {"beta": body}}, [make_exchange(body)]:
        assert run_cli(encode_document(document), "check") == (0, f"capture#1: {SUMMARY}", "")


def make_nock_exchange(request_body, body):
    request = {
        "scope": "https://example.com",
        "method": "POST",
        "path": "/v1/responses",
        "body": request_body,
    }
    return {**request, "status": 200, "response": body, "rawHeaders": ["Set-Cookie", API_KEY]}


EXCHANGE_FACTORIES = {
    "nock": make_nock_exchange,
    "Ruby VCR": lambda request_body, body: {
        "request": {"uri": URL, "body": {"encoding": "UTF-8", "string": request_body}},
        "response": {"status": {"code": 200}, "body": {"base64_string": encode_base64(body.encode())}},
    },
    "WireMock journal": lambda request_body, body: {
        "request": {"url": URL, "body": request_body},
        "response": {"status": 200, "body": body, "bodyAsBase64": encode_base64(body.encode())},
        "stubMapping": {"request": {"bodyPatterns": [{"equalTo": request_body}]}, "response": {"body": body}},
    },
    "HAR": lambda request_body, body: {
        "_initiator": {"stack": {"callFrames": [{"url": URL, "lineNumber": 1, "columnNumber": 1}]}},
        "request": {"url": URL, "postData": {"text": request_body}},
        "response": {"headers": [{"name": ":status", "value": "200"}], "content": {"text": body}},
    },
    "prefixed keys": lambda request_body, body: {
        "RequestUri": URL,
        "RequestBody": request_body,
        "ResponseBody": body.splitlines(keepends=True),
    },
    "flat": lambda request_body, body: {"url": URL, "status": 200, "prompt": request_body, "output": body},
}


@pytest.mark.parametrize("layout", EXCHANGE_FACTORIES)
@pytest.mark.parametrize(
    "encode_exchanges",
    [
        encode_indented_json,
        encode_yaml,
        encode_json_lines,
        lambda exchanges: encode_json({"requests": exchanges}),
        lambda exchanges: b"---\n".join(map(encode_yaml, exchanges)),
        lambda exchanges: b"".join(encode_yaml({"interactions": [exchange]}) for exchange in exchanges),
    ],
    ids=["json", "yaml", "json lines", "journal", "yaml documents", "concatenated yaml"],
)
def test_check_numbers_exchanges_and_ignores_request_bodies(run_cli, layout, encode_exchanges):
    exchanges = [EXCHANGE_FACTORIES[layout](OTHER_TEXT, body) for body in (TEXT, "{}", TEXT)]
    file_summary = "capture: 2 Responses streams; 1 other response skipped\n"
    expected_output = f"capture#1: {SUMMARY}capture#3: {SUMMARY}{file_summary}"
    assert run_cli(encode_exchanges(exchanges), "check") == (0, expected_output, "")


@pytest.mark.parametrize(
    "quotation",
    [
        make_exchange(json.dumps({"object": "response", "output": [{"text": OTHER_TEXT}]})),
        make_exchange(json.dumps({"file": OTHER_TEXT}), headers={"Content-Type": "application/json"}),
        {"url": "/v1/chat/completions", "body": f"data: {json.dumps({'delta': OTHER_TEXT})}\n\n"},
        {"messages": [{"role": "user", "content": OTHER_TEXT}]},
        make_exchange({"type": "response.output_text.delta", "delta": OTHER_TEXT}),
        {"type": "request", "body": OTHER_TEXT},
        {"requests": [{"url": URL, "method": "POST", "body": OTHER_TEXT}]},
        {"note": "Explain this:\n" + OTHER_TEXT},
    ],
)
def test_text_ignores_quoted_sse(run_cli, quotation):
    assert run_cli(encode_json([quotation, make_exchange(TEXT)]), "text") == (0, "Hello\n", "")


@pytest.mark.parametrize(
    "bodies", [[TEXT, OTHER_TEXT], [TEXT, "{}", OTHER_TEXT], {"a": TEXT, "b": OTHER_TEXT}]
)
def test_text_reads_collection_of_bodies_as_separate_entries(run_cli, bodies):
    assert run_cli(encode_json({"fixtures": bodies}), "text") == (0, "Hello\nBye\n", "")


def test_text_joins_consecutive_chunk_lines_of_log(run_cli):
    records = []
    for text in TEXT, OTHER_TEXT:
        records += [{"kind": "request", "body": OTHER_TEXT}, {"status": 200, "headers": {}}]
        records += [{"kind": "chunk", "data": chunk} for chunk in split_data(text, 200)]
    assert run_cli(encode_json_lines(records), "text") == (0, "Hello\nBye\n", "")


def test_check_reads_starting_after_from_path_beside_response(run_cli):
    exchange = make_nock_exchange("", encode_unnumbered(EVENTS[4:]).decode())
    exchange["path"] = "/v1/responses/resp_1?stream=true&starting_after=3"
    assert run_cli(encode_json([exchange]), "check", "--fail-on", "warning")[0] == 0


def test_check_reads_body_with_invalid_first_line_if_content_type_is_absent(run_cli):
    exit_status, stdout, _ = run_cli(encode_json([make_nock_exchange("", "<p>" + TEXT)]), "check")
    assert exit_status == 1
    assert "capture#1:" in stdout


def test_check_fails_for_error_body_with_path_and_status(run_cli):
    assert run_cli(b'{"status": 404, "error": "Not Found", "path": "/v1/responses"}', "check")[0] == 1


def test_check_does_not_quote_url_of_document_without_exchange(run_cli):
    exit_status, stdout, stderr = run_cli(encode_json([{"url": URL}]), "check")
    assert (exit_status, stdout) == (2, "")
    assert "neither a recorded exchange" in stderr
    assert API_KEY not in stderr


def test_text_names_http_status_if_no_entry_is_stream(run_cli):
    exchange = make_exchange('{"error": {}}', status=429, headers={"content-type": "text/event-stream"})
    exit_status, _, stderr = run_cli(encode_json(exchange), "text")
    assert exit_status == 1
    assert "capture#1: skipped: the response has HTTP status 429" in stderr
    assert run_cli(encode_json([exchange, make_exchange(TEXT)]), "text") == (0, "Hello\n", "")


@pytest.mark.parametrize(
    ("exchange", "expected_message"),
    [
        (make_exchange('{"object": "response"}'), "the response is not an event stream"),
        ({"request": {"url": URL}, "response": {"bodyFileName": "a.txt"}}, "the body is in a separate file"),
    ],
)
def test_text_names_cause_if_responses_exchange_has_no_stream(run_cli, exchange, expected_message):
    exit_status, _, stderr = run_cli(encode_json(exchange), "text")
    assert exit_status == 1
    assert expected_message in stderr


def test_text_reads_recordings_before_truncated_json_line(run_cli):
    document = encode_json_lines([make_nock_exchange("", TEXT)] * 2)[:-20]
    exit_status, stdout, stderr = run_cli(document, "text")
    assert (exit_status, stdout) == (2, "Hello\n")
    assert "truncated at line 2" in stderr
    assert API_KEY not in stderr


@pytest.mark.parametrize("body", [b"Error: model not loaded\n", b'{"model": "m", "response": "Hi"}\n' * 2])
def test_check_reports_server_output_that_parses_as_document_as_not_a_stream(run_cli, body):
    exit_status, stdout, _ = run_cli(body, "check")
    assert exit_status == 1
    assert "not-a-stream" in stdout


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
@pytest.mark.parametrize(("padding_size", "body_count"), [(2_000_000, 1), (50_000, 40)])
def test_check_limits_total_expansion_of_bodies(run_cli, monkeypatch, compress, padding_size, body_count):
    monkeypatch.setattr(_bodies, "MAX_DOCUMENT_BYTES", 1_000_000)
    exchange = make_exchange(encode_base64(compress(BODY + b"\n" * padding_size)))
    exit_status, _, stderr = run_cli(encode_json([exchange] * body_count), "check")
    assert exit_status == 2
    assert "expand by more than 1000000 bytes" in stderr


@pytest.mark.parametrize("preamble", [b"", b"retry: 5\n\n", b"id: 1\n", b"unknown: field\n"])
def test_detection_does_not_read_sse_to_its_end(preamble):
    chunks = iter([preamble + encode_numbered(HELLO_EVENTS[:4]), b": unread\n\n"])
    output = TextCommand("-", Options(), is_live=True).run(chunks)
    assert next(filter(None, output)) == "Hel"
    assert list(chunks) == [b": unread\n\n"]
