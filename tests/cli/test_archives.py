"""HAR files and VCR cassettes on the command line."""

import base64
import gzip
import io
import json
import sys
import zlib

import pytest
import yaml

from streamproto import parse
from streamproto.cli import _chunks, _documents, _yaml
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.cli_inputs import CREATE_FRAME

API_KEY = "sk-secret"
URL = f"https://user:{API_KEY}@example.com/v1/responses?key={API_KEY}"
BODY = encode_numbered(make_response_events(*make_message_events("Grüße ", "🎉"))).replace(
    b"\\u00fc", "ü".encode()
)
EXPECTED_TEXT = "Grüße 🎉\n"
COMMANDS = [["check"], ["check", "--json"], ["show"], ["show", "--html"], ["text"], ["repair"]]
CHAT_COMPLETIONS_BODY = 'data: {"object": "chat.completion.chunk", "choices": []}\n\ndata: [DONE]\n\n'


def make_interaction(body, url=URL, **headers):
    request = {"uri": url, "headers": {"authorization": [API_KEY]}, "body": API_KEY}
    headers = {"Content-Type": ["text/event-stream"], "Set-Cookie": [API_KEY], **headers}
    return {"request": request, "response": {"headers": headers, "body": {"string": body}}}


def encode_cassette(*interactions):
    return yaml.dump({"interactions": list(interactions), "version": 1}).encode()


def encode_cassette_with_response(**response):
    return encode_cassette(make_interaction("") | {"response": response})


def encode_har(*entries, indent=None):
    request = {
        "url": URL,
        "headers": [{"name": "authorization", "value": API_KEY}],
        "postData": {"text": API_KEY},
    }
    log = {"version": "1.2", "entries": [{"request": request, **entry} for entry in entries]}
    return json.dumps({"log": log}, indent=indent).encode()


def make_content_entry(**fields):
    return {"response": {"content": {"mimeType": "text/event-stream", **fields}}}


def make_websocket_entry(*messages):
    records = []
    for message in messages:
        direction = "send" if message["type"] == "response.create" else "receive"
        records.append({"type": direction, "opcode": 1, "data": json.dumps(message)})
    return {"_webSocketMessages": records}


VALID_INTERACTION = make_interaction(BODY.decode())
ARCHIVES_BY_LAYOUT = {
    "text": encode_cassette(VALID_INTERACTION),
    "binary": encode_cassette(make_interaction(BODY)),
    "gzip": encode_cassette(make_interaction(gzip.compress(BODY))),
    "deflate": encode_cassette(make_interaction(zlib.compress(BODY))),
    "decoded despite Content-Encoding": encode_cassette(
        make_interaction(BODY, **{"Content-Encoding": ["br"]})
    ),
    "another URL": encode_cassette(make_interaction(BODY, "http://localhost/chat")),
    "httpx": encode_cassette_with_response(content=BODY.decode(), status_code=200),
    "plain body": encode_cassette_with_response(body=BODY.decode()),
    "base64": encode_cassette_with_response(
        body={"string": "", "base64_string": base64.encodebytes(BODY).decode()}
    ),
    "python tags": encode_cassette(
        VALID_INTERACTION | {"request": {"body": io.BytesIO(b"x"), "headers": ("a",)}}
    ),
    "two lists": gzip.compress(
        yaml.dump({f"{key}s": [value] for key, value in VALID_INTERACTION.items()}).encode()
    ),
    "unversioned": yaml.dump([VALID_INTERACTION]).encode(),
    "edited": b"# A note\n\n---\n" + encode_cassette(VALID_INTERACTION).replace(b"\n", b"\r\n"),
    "merge key": b"version: &a %b\ninteractions: [{<<: *a}]" % json.dumps(VALID_INTERACTION).encode(),
    "utf-16": encode_cassette(VALID_INTERACTION).decode().encode("utf-16"),
    "json": json.dumps({"version": 1, "interactions": [VALID_INTERACTION]}, indent=4).encode(),
    "har": encode_har(make_content_entry(text=BODY.decode()), indent=2),
    "har base64": encode_har(make_content_entry(text=base64.b64encode(BODY).decode(), encoding="base64")),
}


@pytest.mark.parametrize("layout", ARCHIVES_BY_LAYOUT)
def test_commands_read_body_of_every_layout_and_print_no_credential(run_cli, layout):
    archive = ARCHIVES_BY_LAYOUT[layout]
    assert run_cli(archive, "text") == (0, EXPECTED_TEXT, "")
    assert run_cli(archive, "check") == (0, "capture#1: completed; 9 events, 0 errors, 0 warnings\n", "")
    assert parse(run_cli(archive, "repair")[1].encode()).text + "\n" == EXPECTED_TEXT
    assert not [command for command in COMMANDS if API_KEY in str(run_cli(archive, *command))]


@pytest.mark.parametrize("layout", ["text", "json", "har", "har base64"])
def test_check_reports_location_of_malformed_archive_and_prints_no_credential(run_cli, layout):
    archive = ARCHIVES_BY_LAYOUT[layout]
    offset = archive.index(API_KEY.encode()) + len(API_KEY)
    for malformed_archive in archive[:offset] + b'\n\t"]: [', archive[:offset] + b"\x00" + archive[offset:]:
        exit_status, stdout, stderr = run_cli(malformed_archive, "check")
        assert exit_status == 2
        assert " at " in stderr
        assert API_KEY not in stdout + stderr


def test_check_skips_responses_that_are_not_responses_streams(run_cli):
    other_interactions = [
        make_interaction(
            '{"object": "response", "status": "completed"}', **{"Content-Type": ["application/json"]}
        ),
        make_interaction('{"error": {"message": "Bad key"}}', **{"Content-Type": ["application/json"]}),
        make_interaction(CHAT_COMPLETIONS_BODY, "https://example.com/v1/chat/completions"),
        make_interaction(b"\x1f\x8b\xff\xff\xff", "https://example.com/image"),
        {"request": None, "response": [5]},
    ]
    assert run_cli(encode_cassette(*other_interactions), "check") == (
        0,
        "capture: 0 Responses streams; 5 other responses skipped\n",
        "",
    )
    assert run_cli(encode_cassette(*other_interactions), "text")[0] == 1
    exit_status, stdout, _ = run_cli(
        encode_cassette(
            *other_interactions, VALID_INTERACTION, make_interaction(encode_numbered(HELLO_EVENTS[:4]))
        ),
        "check",
    )
    assert exit_status == 1
    assert "capture#6: completed" in stdout
    assert "capture#7:7: error: truncated" in stdout


def test_check_json_reports_entry_number_of_each_response(run_cli):
    archive = encode_cassette(
        VALID_INTERACTION,
        make_interaction("x", "/other"),
        make_interaction(encode_numbered(HELLO_EVENTS[:4])),
    )
    (report,) = json.loads(run_cli(archive, "check", "--json")[1])
    assert (report["format"], report["ok"], report["skipped"]) == ("cassette", False, 1)
    assert [(response["entry"], response["outcome"]) for response in report["responses"]] == [
        (1, "completed"),
        (3, "truncated"),
    ]
    assert [(violation["entry"], violation["line"]) for violation in report["violations"]] == [(3, 7)]
    assert run_cli(archive, "check", "--entry", "1")[0] == 0


@pytest.mark.parametrize(
    ("body", "expected_rule"),
    [
        (CHAT_COMPLETIONS_BODY, "not-a-stream"),
        (encode_numbered(HELLO_EVENTS) + encode_numbered(make_response_events(id="resp_2")), "created-twice"),
    ],
    ids=["chat", "two"],
)
def test_check_validates_stream_from_responses_endpoint_as_one_body(run_cli, body, expected_rule):
    exit_status, stdout, _ = run_cli(encode_cassette(make_interaction(body)), "check")
    assert exit_status == 1
    assert expected_rule in stdout


def test_check_reads_starting_after_from_request_url(run_cli):
    resumed_interaction = make_interaction(
        encode_unnumbered(number_events(HELLO_EVENTS)[4:]),
        "/v1/responses/resp_1?stream=true&starting_after=3",
    )
    assert run_cli(encode_cassette(resumed_interaction), "check", "--fail-on", "warning")[0] == 0


@pytest.mark.parametrize(
    ("archive", "expected_status", "expected_message"),
    [
        (encode_har(make_content_entry(), make_content_entry(text=BODY.decode())), 0, "not recorded"),
        (
            encode_har(
                make_content_entry(text="?", encoding="base64"), make_content_entry(text=BODY.decode())
            ),
            2,
            "base64",
        ),
        (
            encode_cassette(make_interaction(b"\x8b\x02", **{"content-encoding": "br"}), VALID_INTERACTION),
            2,
            "compressed with br",
        ),
        (
            encode_cassette(make_interaction(gzip.compress(BODY)[:50]), VALID_INTERACTION),
            2,
            "data is truncated",
        ),
    ],
    ids=["absent", "base64", "brotli", "gzip"],
)
def test_text_reports_unreadable_entry_and_prints_remaining_entries(
    run_cli, archive, expected_status, expected_message
):
    exit_status, stdout, stderr = run_cli(archive, "text")
    assert (exit_status, stdout) == (expected_status, EXPECTED_TEXT)
    assert "capture#1" in stderr
    assert expected_message in stderr


def test_commands_read_websocket_messages_of_chrome_har(run_cli):
    realtime_entry = make_websocket_entry({"type": "session.created"}, {"type": "response.audio.delta"})
    archive = encode_har(
        realtime_entry, make_websocket_entry(CREATE_FRAME | {"input": API_KEY}, *number_events(HELLO_EVENTS))
    )
    assert run_cli(archive, "text") == (0, "Hello\n", "")
    exit_status, stdout, _ = run_cli(archive, "show")
    assert exit_status == 0
    assert "1  sent create\n" in stdout
    assert API_KEY not in stdout
    archive = encode_har(make_websocket_entry(CREATE_FRAME, *number_events(HELLO_EVENTS[:4])))
    assert "capture#1:5: error: truncated" in run_cli(archive, "check")[1]


def test_yaml_tag_executes_no_code(run_cli, tmp_path):
    archive = (
        encode_cassette(VALID_INTERACTION)
        + b"x: !!python/object/apply:os.mkdir [created]\ny: !!int abc\nz: 2027-99-99\n"
    )
    assert run_cli(archive, "text") == (0, EXPECTED_TEXT, "")
    assert not (tmp_path / "created").exists()


EXPONENTIAL_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("interactions: []\n" + EXPONENTIAL_ALIASES, "aliases"),
        ("interactions: &a [*a]", "aliases"),
        ("interactions:\n" + "- " * 200_000, "nested"),
        ('{"log": {"entries": ' + "[" * 200_000, "nested"),
        ("version: 3\nservices: {}", "neither"),
    ],
    ids=["exponential aliases", "circular alias", "deep yaml", "deep json", "other yaml"],
)
def test_check_rejects_document_that_exceeds_limit_or_is_not_archive(run_cli, text, expected_message):
    exit_status, _, stderr = run_cli(text.encode(), "check")
    assert exit_status == 2
    assert expected_message in stderr


@pytest.mark.parametrize(
    ("module", "limit_name", "layout"),
    [
        (_chunks, "MAX_DOCUMENT_BYTES", "two lists"),
        (_yaml, "MAX_NODES", "text"),
        (_documents, "MAX_JSON_VALUES", "har"),
    ],
)
def test_check_rejects_document_over_size_limit(run_cli, monkeypatch, module, limit_name, layout):
    monkeypatch.setattr(module, limit_name, 7)
    exit_status, _, stderr = run_cli(ARCHIVES_BY_LAYOUT[layout], "check")
    assert exit_status == 2
    assert "than 7 " in stderr


def test_missing_pyyaml_fails_only_for_yaml_cassette(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    monkeypatch.delitem(sys.modules, _yaml.__name__)
    exit_status, _, stderr = run_cli(ARCHIVES_BY_LAYOUT["text"], "check")
    assert exit_status == 2
    assert "streamproto[yaml]" in stderr
    assert run_cli(ARCHIVES_BY_LAYOUT["json"], "text") == (0, EXPECTED_TEXT, "")
