"""`Redactor` on each kind of event and body."""

import json

import pytest

from streamproto import LimitExceeded, Limits, Redactor, ResponseWriter, UsageError
from tests.helpers.builders import (
    HELLO_EVENTS,
    make_added_event,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
)
from tests.helpers.redaction import decode_events, find_leaks, get_deltas, parse_events, redact_events

SECRET = "sk-made/up&123"
HEAD, TAIL = SECRET[:6], SECRET[6:]


def redact_response(*events, **options):
    output = redact_events(make_response_events(*events, **options), [SECRET])
    assert find_leaks(output, [SECRET]) == []
    return output


def test_feed_without_a_secret_returns_the_same_objects():
    events = decode_events(HELLO_EVENTS)
    assert list(map(id, redact_events(events, [SECRET]))) == list(map(id, events))


def test_feed_withholds_only_a_prefix_and_releases_it_before_the_done_event():
    output = redact_response(*make_message_events("A sk-", "y, sk-m"))
    assert get_deltas(output) == ["A ", "sk-y, ", "sk-m"]
    assert [event.sequence_number for event in output] == list(range(len(output)))
    assert parse_events(output).violations == []


@pytest.mark.parametrize(
    ("name", "item_type", "key", "address"),
    [
        ("refusal", "message", "refusal", {"content_index": 0}),
        ("reasoning_text", "reasoning", "text", {"content_index": 0}),
        ("reasoning", "reasoning", "text", {"content_index": 0}),
        ("reasoning_summary_text", "reasoning", "text", {"summary_index": 0}),
        ("custom_tool_call_input", "custom_tool_call", "input", {}),
        ("code_interpreter_call_code", "code_interpreter_call", "code", {}),
        ("apply_patch_call_operation_diff", "apply_patch_call", "diff", {}),
        ("mcp_call_arguments", "mcp_call", "arguments", {}),
        ("shell_call_command", "shell_call", "command", {"command_index": 0, "item_id": None}),
        ("audio.transcript", "message", "transcript", {"item_id": None, "output_index": None}),
        ("acme_notes", "acme_call", "notes", {"note_index": 2}),
    ],
)
def test_feed_replaces_a_secret_split_over_deltas_of_any_type(name, item_type, key, address):
    fragments = f'"{HEAD}', f"{TAIL} sk"
    output = redact_response(
        make_added_event({"type": item_type, "id": "msg_1"}),
        *(make_item_event(f"{name}.delta", delta=fragment, **address) for fragment in fragments),
        make_item_event(f"{name}.done", **{key: "".join(fragments)}, **address),
        ending="failed",
    )
    assert get_deltas(output) == ['"', "[REDACTED] ", "sk"]
    assert [event["type"] for event in output[-3:-1]] == [f"response.{name}.delta", f"response.{name}.done"]
    assert output[-2][key] == '"[REDACTED] sk'


def test_feed_scans_stdout_and_stderr_separately():
    deltas = {"stdout": HEAD, "stderr": f"a{HEAD}"}, {"stdout": f"{TAIL}s"}, {"stderr": TAIL}
    output = redact_response(
        make_added_event({"type": "shell_call_output", "id": "msg_1", "call_id": "c", "output": []}),
        *(
            make_item_event("shell_call_output_content.delta", command_index=0, delta=delta)
            for delta in deltas
        ),
        ending="failed",
    )
    assert parse_events(output).output[0].output == [{"stdout": "[REDACTED]s", "stderr": "a[REDACTED]"}]


def test_feed_does_not_move_base64_between_audio_deltas():
    events = [{"type": "response.audio.delta", "delta": delta} for delta in ("aGks", "aGk=")]
    assert get_deltas(redact_response(*events)) == ["aGks", "aGk="]


def test_feed_joins_the_text_of_an_added_part_with_its_deltas():
    events = make_message_events(HEAD, TAIL)
    events[1]["part"]["text"] = events.pop(2)["delta"]
    result = parse_events(redact_response(*events))
    assert (result.text, result.violations) == ("[REDACTED]", [])


def test_feed_replaces_the_rest_of_a_secret_in_the_next_part():
    writer = ResponseWriter(model="m")
    events = (
        writer.start() + writer.text(HEAD) + writer.end_part() + writer.text(f"{TAIL}!") + writer.complete()
    )
    result = parse_events(redact_events(events, [SECRET]))
    assert (result.text, result.violations) == (f"{HEAD}[REDACTED]!", [])


def test_feed_joins_messages_that_only_the_terminal_output_has():
    events = [
        make_lifecycle_event("created"),
        make_lifecycle_event("completed", make_message(HEAD), make_message(TAIL, "msg_2")),
    ]
    assert parse_events(redact_events(events, [SECRET]), mode="tolerant").text == f"{HEAD}[REDACTED]"


def test_feed_joins_the_neighbors_of_an_interrupted_item():
    output = redact_response(
        *make_message_events(HEAD),
        *make_message_events("x", id="msg_2", index=1)[:3],
        make_item_event("output_item.interrupted", "msg_2", 1),
        *make_message_events(TAIL, id="msg_3", index=2),
    )
    assert get_deltas(output)[-1] == "[REDACTED]"


@pytest.mark.parametrize(
    ("fragments", "expected_deltas", "expected_text"),
    [
        (["Do ", "not ", "delete it."], ["Do ", "delete it."], "Do not delete it."),
        ([HEAD, TAIL], ["", "[REDACTED]"], "[REDACTED]"),
    ],
)
def test_feed_after_a_lost_delta_keeps_the_text_of_the_done_event(fragments, expected_deltas, expected_text):
    events = make_message_events(*fragments)
    del events[3]
    output = redact_response(*events)
    assert (get_deltas(output), parse_events(output, mode="tolerant").text) == (
        expected_deltas,
        expected_text,
    )


def test_feed_releases_withheld_text_before_an_error():
    error = {"type": "error", "code": "bad_key", "message": f"{SECRET} is wrong"}
    result = parse_events(redact_response(*make_message_events("Cats")[:3], error, ending="failed"))
    assert (result.text, result.error.message) == ("Cats", "[REDACTED] is wrong")


def test_feed_redacts_echoed_settings_with_their_keys_and_numbers():
    events = make_response_events(instructions=f"Use {SECRET}.", metadata={SECRET: "a", "pin": 987654})
    for event in redact_events(events, [SECRET, "8765"]):
        assert event["response"]["instructions"] == "Use [REDACTED]."
        assert event["response"]["metadata"] == {"[REDACTED]": "a", "pin": "[REDACTED]"}


def test_feed_redacts_an_escaped_key_in_arguments():
    output = redact_response(*make_call_events('{"sk-made\\', "/up\\u00", '26123": 1}'))
    assert parse_events(output).calls[0].arguments == '{"[REDACTED]": 1}'


@pytest.mark.parametrize("event_index", [2, 3, 4, 5], ids=["before", "inside", "after", "done"])
def test_feed_moves_an_annotation_to_its_text(event_index):
    events = make_message_events(f"A {HEAD}", f"{TAIL} cited.")
    start = len(SECRET) + 3
    citation = {
        "type": "url_citation",
        "url": SECRET,
        "title": "t",
        "start_index": start,
        "end_index": start + 5,
    }
    events[-1]["item"]["content"][0]["annotations"].append(citation)
    events.insert(
        event_index,
        make_item_event(
            "output_text.annotation.added", content_index=0, annotation_index=0, annotation=citation
        ),
    )
    output = redact_response(*events)
    result = parse_events(output)
    (streamed_annotation,) = [event.annotation for event in output if "annotation" in event]
    for annotation in streamed_annotation, *result.annotations:
        assert result.text[annotation.start_index : annotation.end_index] == "cited"


@pytest.mark.parametrize("key", ["token", "bytes"])
def test_feed_masks_logprobs_that_spell_a_secret_which_the_text_lacks(key):
    events = make_message_events("a", "b", "c")
    for event, token in zip(events[2:5], [HEAD, TAIL, "c"], strict=True):
        event["logprobs"] = [{key: token if key == "token" else list(token.encode()), "logprob": -1}]
    spellings = [entry[key] for event in redact_response(*events) for entry in event.get("logprobs", ())]
    tokens = spellings if key == "token" else [bytes(codes).decode() for codes in spellings]
    assert tokens == ["[REDACTED]", "[REDACTED]", "c"]


def test_feed_over_max_held_bytes_raises_and_close_returns_the_withheld_text():
    redactor = Redactor([SECRET], limits=Limits(max_held_bytes=50_000))
    (delta,) = decode_events([make_text_delta("a" * 1000 + HEAD)])
    with pytest.raises(LimitExceeded, match="max_held_bytes"):
        for _ in range(60):
            redactor.feed(delta)
    assert get_deltas(redactor.close()) == [HEAD]


def test_feed_does_not_count_released_logprobs_against_max_held_bytes():
    events = make_message_events(*["Cats", "."] * 100)
    for event in events[2:-3]:
        event["logprobs"] = [{"token": event["delta"], "logprob": -1, "bytes": [0] * 50}]
    output = redact_events(events, [SECRET], limits=Limits(max_held_bytes=50_000))
    assert sum(len(event.get("logprobs", ())) for event in output) == 200


def test_feed_joins_a_late_delta_to_the_end_of_its_item():
    events = [*make_message_events(HEAD), make_text_delta(TAIL) | {"content_index": -1}]
    assert get_deltas(redact_response(*events))[-1] == "[REDACTED]"


def test_feed_with_endlessly_overlapping_secrets_withholds_nothing():
    events = make_response_events(*make_message_events(*["ЖЯ"] * 500))
    assert get_deltas(redact_events(events, ["ЖЯЖЯ"])) == ["", "[REDACTED]", *[""] * 498]


def test_feed_with_an_item_that_is_never_streamed_redacts_its_added_and_done_events():
    item = {"type": "local_shell_call", "id": "l", "call_id": "c", "action": {"env": {"KEY": SECRET}}}
    output = redact_response(make_added_event(item), make_done_event(item))
    assert output[2]["item"]["action"] == {"env": {"KEY": "[REDACTED]"}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{ "a": "\\u0073\\/" }', b'{ "a": "\\u0073\\/" }'),
        (b'{"a": "sk-made\\/up\\u0026123"}', b'{"a":"[REDACTED]"}'),
        (b'{"a": "sk-made/up&123", "a": 1}', b'{"a":1}'),
        (b'{"a": "sk-made\\/up&123', b'{"a": "[REDACTED]'),
        (b"\xff<p>sk-made/up&123</p>", b"\xff<p>[REDACTED]</p>"),
        (b"", b""),
    ],
)
def test_redact_bytes_replaces_secrets_in_json_and_in_text(body, expected):
    assert Redactor([SECRET]).redact_bytes(body) == expected


def test_redact_bytes_joins_the_messages_of_a_response_object():
    body = json.dumps({"output": [make_message(HEAD), make_message(TAIL, "msg_2")]}).encode()
    output = json.loads(Redactor([SECRET]).redact_bytes(body))["output"]
    assert [item["content"][0]["text"] for item in output] == [HEAD, "[REDACTED]"]


@pytest.mark.parametrize("name", ["max_event_bytes", "max_depth", "max_held_bytes"])
def test_redact_bytes_over_a_limit_raises(name):
    with pytest.raises(LimitExceeded, match=name):
        Redactor([SECRET], limits=Limits(**{name: 2})).redact_bytes(b"[[[1]]]")


def test_redact_text_with_a_replacement_that_could_form_a_secret_uses_a_mask():
    assert Redactor(["key", "]x"]).redact_text("keyx") == "***x"


@pytest.mark.parametrize(
    ("secrets", "options", "message"),
    [
        ([SECRET, ""], {}, r"secrets\[1\]"),
        ([SECRET.encode()], {}, r"secrets\[0\]"),
        ([SECRET + "\ud800"], {}, r"secrets\[0\]"),
        (None, {}, "secrets"),
        ([SECRET], {"replacement": ""}, "replacement"),
        ([SECRET], {"replacement": f'"{SECRET}'}, "replacement"),
        ([SECRET], {"limits": None}, "limits"),
    ],
)
def test_constructor_with_an_invalid_argument_raises_without_the_secret(secrets, options, message):
    with pytest.raises(UsageError, match=message) as caught:
        Redactor(secrets, **options)
    assert SECRET not in repr(caught.value)


def test_feed_with_a_dict_or_after_close_raises():
    redactor = Redactor([SECRET])
    with pytest.raises(UsageError, match="event must be"):
        redactor.feed(HELLO_EVENTS[0])
    assert (redactor.close(), repr(redactor)) == ([], "<Redactor closed, secrets=1, events=0>")
    with pytest.raises(UsageError, match="closed"):
        redactor.feed(decode_events(HELLO_EVENTS)[0])
