"""The `check`, `show`, `text` and `repair` commands, and their options."""

import json

import pytest

from streamproto import __version__, parse
from streamproto.cli import main
from streamproto.cli._command import Options
from streamproto.cli._text import TextCommand
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.cli_inputs import BYE_EVENTS, CREATE_FRAME, HERMES_CAPTURE, encode_json_lines


def test_check_reports_file_line_rule_and_effect(run_cli):
    exit_status, stdout, _ = run_cli(HERMES_CAPTURE, "check")
    assert exit_status == 0
    assert stdout.startswith(
        "capture:7: warning: part-events-missing: event 2 (response.output_text.delta): "
    )
    assert "IndexError" in stdout
    assert "\x1b" not in stdout
    assert stdout.endswith("capture: completed; 9 events, 0 errors, 2 warnings\n")
    assert run_cli(HERMES_CAPTURE, "check", "--fail-on", "warning")[0] == 1
    ignore_options = ["--ignore", "part-events-missing", "--ignore", "id-changed"]
    assert run_cli(HERMES_CAPTURE, "check", "--fail-on", "warning", *ignore_options)[0] == 0


def test_check_json_lists_every_violation(run_cli):
    exit_status, stdout, _ = run_cli(
        encode_numbered([*HELLO_EVENTS[:-1], make_text_delta("a"), make_text_delta("b")]), "check", "--json"
    )
    (report,) = json.loads(stdout)
    assert (exit_status, report["ok"], report["outcomes"]) == (1, False, ["truncated"])
    assert [
        (violation["rule"], violation["line"], violation["count"]) for violation in report["violations"]
    ] == [
        ("delta-after-done", 17, 2),
        ("truncated", 19, 1),
    ]


def test_show_merges_consecutive_deltas_and_prints_violation_after_its_event(run_cli):
    events = make_response_events(*make_message_events(*"abcd"))
    _, stdout, _ = run_cli(encode_numbered([*events[:-1], make_text_delta("!"), events[-1]]), "show")
    rows = [row.split(None, 1)[1] for row in stdout.splitlines()]
    assert rows[3] == '3 output_text.delta #0 msg_1 "abcd" x4'
    assert rows[7] == '10 output_text.delta #0 msg_1 "!" x1'
    assert rows[8].startswith("^ error: delta-after-done")


def test_check_validates_client_frames_of_transcript_and_repair_rejects_it(run_cli):
    steer = {"type": "response.steer", "previous_response_id": "resp_1", "input": []}
    body = encode_json_lines([{"type": "response.create"}, *number_events(HELLO_EVENTS), steer])
    exit_status, stdout, _ = run_cli(body, "check")
    assert exit_status == 1
    assert "capture:11: error: invalid-field" in stdout
    assert run_cli(body, "repair")[0] == 2


def test_text_prints_partial_text_and_exits_1_unless_response_completed(run_cli):
    assert run_cli(encode_numbered(HELLO_EVENTS[:4]), "text")[:2] == (1, "Hel\n")
    events = [make_lifecycle_event("created"), make_lifecycle_event("failed", error={"message": "boom"})]
    exit_status, _, stderr = run_cli(encode_numbered(events), "text")
    assert exit_status == 1
    assert "boom" in stderr


def test_text_exits_1_for_unanswered_create_frame(run_cli):
    assert run_cli(encode_json_lines([CREATE_FRAME, *number_events(HELLO_EVENTS), CREATE_FRAME]), "text")[
        :2
    ] == (1, "Hello\n")


def test_text_exits_1_for_steer_without_successor(run_cli):
    steer = {"type": "response.steer", "previous_response_id": "resp_1", "input": "More"}
    accepted = {"type": "response.steer.accepted", "steer": {"id": "s", "previous_response_id": "resp_1"}}
    created, *remaining_events = number_events(HELLO_EVENTS)
    exit_status, stdout, stderr = run_cli(
        encode_json_lines([{"type": "response.create"}, created, steer, accepted, *remaining_events]), "text"
    )
    assert exit_status == 1
    assert "Hello" in stdout
    assert "steer was never answered" in stderr


def test_check_reports_audit_violations_and_repair_removes_them(run_cli):
    assert "invalid-utf8" in run_cli(encode_numbered(HELLO_EVENTS).replace(b'"m"', b'"\xfc"'), "check")[1]
    body = encode_numbered(HELLO_EVENTS).replace(b', "annotations": []', b"")
    exit_status, stdout, _ = run_cli(body, "check")
    assert exit_status == 0
    assert "field-missing" in stdout
    assert "annotations" in stdout
    assert run_cli(body, "check", "--forbid", "field-missing")[0] == 1
    assert run_cli(body, "check", "--forbid", "id-changed")[0] == 0
    assert run_cli(run_cli(body, "repair")[1].encode(), "check", "--fail-on", "warning")[0] == 0


def test_repair_keeps_comments_and_done_marker_and_drops_unknown_events_on_request(run_cli):
    body = (
        b": ping\n\n"
        + encode_numbered([HELLO_EVENTS[0], {"type": "vendor.note"}, *HELLO_EVENTS[1:]])
        + b"data: [DONE]\n\n"
    )
    stdout = run_cli(body, "repair")[1]
    assert stdout.startswith(": ping\n\n")
    assert stdout.endswith("data: [DONE]\n\n")
    assert "vendor.note" in stdout
    stdout = run_cli(body, "repair", "--drop-unknown")[1]
    assert "vendor.note" not in stdout
    assert parse(stdout.encode()).text == "Hello"


def run_live_text(chunks):
    """Run `text` in live mode, and return its non-empty writes and its error messages."""
    command = TextCommand("-", Options(), is_live=True)
    return list(filter(None, command.run(chunks))), command.error_messages


def test_live_text_prints_interleaved_messages_in_output_order():
    first_events = make_message_events("a", "b")
    second_events = make_message_events("c", "d", id="msg_2", index=1)
    events = number_events(
        make_response_events(*first_events[:3], *second_events[:3], *first_events[3:], *second_events[3:])
    )
    assert run_live_text(encode_unnumbered([event]) for event in events) == (["a", "b", "c", "d", "\n"], [])


def test_live_text_prints_each_response_of_websocket_transcript():
    messages = [CREATE_FRAME, *number_events(HELLO_EVENTS), CREATE_FRAME, *number_events(BYE_EVENTS)]
    assert run_live_text(encode_json_lines([message]) for message in messages) == (
        ["Hel", "lo", "\n", "Bye", "\n"],
        [],
    )


def test_live_text_prints_text_again_if_done_event_differs_from_deltas():
    events = number_events([*HELLO_EVENTS[:3], make_text_delta("Hullo"), *HELLO_EVENTS[5:]])
    printed_fragments, (error_message,) = run_live_text(encode_unnumbered([event]) for event in events)
    assert "".join(printed_fragments) == "Hullo\nHello\n"
    assert "corrected" in error_message


def test_check_accepts_resumed_capture_with_starting_after(run_cli):
    body = encode_unnumbered(number_events(HELLO_EVENTS)[4:])
    assert run_cli(body, "check", "--starting-after", "3", "--fail-on", "warning")[0] == 0


def test_invalid_arguments_exit_with_status_2(capsys):
    assert main(["check", "no-such-file"]) == main(["text", "."]) == 2
    assert "no-such-file: No such file" in capsys.readouterr().err
    conflicting_options = ["--ignore", "id-changed", "--forbid", "id-changed"]
    for arguments in (
        [],
        ["check"],
        ["check", "--ignore", "no-such-rule", "-"],
        ["check", *conflicting_options, "-"],
    ):
        with pytest.raises(SystemExit, match="2"):
            main(arguments)


def test_version_option_prints_package_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"streamproto {__version__}\n"
