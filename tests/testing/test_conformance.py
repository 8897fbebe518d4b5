"""The conformance rules, through `check_conformance`, `assert_conforms` and `streamproto check`."""

import json
import urllib.request

import pytest

from streamproto import UsageError, parse
from streamproto.cli import main
from streamproto.testing import (
    ScriptedCall,
    ScriptedServer,
    ScriptedUsage,
    assert_conforms,
    check_conformance,
)

TEXT_BODY = ScriptedServer([["a b c", ScriptedUsage(5, 20)]]).body()
ERROR_BODY = b'data: {"type":"error","sequence_number":0,"code":"x","message":"model not loaded"}\n\n'
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"type": "function", "name": "stock", "parameters": SCHEMA}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "stock", "arguments": "{}"}
NAMESPACE = {"type": "namespace", "name": "shop", "tools": [TOOL]}
OTHER_CHOICE = {"type": "function", "name": "other"}


def build_response(**fields):
    return parse(TEXT_BODY).response.to_dict() | fields


def build_message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}


def build_format(schema):
    return {"text": {"format": {"type": "json_schema", "name": "n", "schema": schema, "strict": True}}}


def find_rule_names(body, **options):
    return {violation.rule for violation in check_conformance(body, **options).violations}


@pytest.mark.parametrize(
    ("old", "new", "expected_rule"),
    [
        (b"output_text.delta", b"output_txt.delta", "unknown-event-type"),
        (b'"type":"message"', b'"type":"mesage"', "unknown-item-type"),
        (b'"type":"output_text"', b'"type":"output_txt"', "unknown-part-type"),
        (b'"role":"assistant"', b'"role":"banana"', "invalid-enum"),
        (b'"total_tokens":25', b'"total_tokens":26', "usage-inconsistent"),
        (b'"cached_tokens":0', b'"cached_tokens":6', "usage-inconsistent"),
        (b'"reasoning_tokens":0', b'"reasoning_tokens":-1', "usage-inconsistent"),
    ],
)
def test_check_conformance_reports_schema_violation_in_stream(old, new, expected_rule):
    assert expected_rule in find_rule_names(TEXT_BODY.replace(old, new))


def test_check_conformance_suggests_nearest_type_and_accepts_vendor_prefix():
    body = TEXT_BODY.replace(b"output_text.delta", b"output_txt.delta")
    violation = next(found for found in check_conformance(body).violations if "unknown" in found.rule)
    assert violation.message.endswith("the nearest valid name is response.output_text.delta")
    assert body[violation.offset :].startswith(b"event: response.output_txt.delta")
    assert not find_rule_names(build_response(output=[{"type": "acme:note", "id": "n"}]))


@pytest.mark.parametrize(("item_type", "is_reported"), [("function_call", True), ("tool_search_call", False)])
def test_check_conformance_lets_only_tool_search_change_its_call_id(item_type, is_reported):
    item = CALL | {"type": item_type}
    messages = [
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"call_id": "c2"}},
    ]
    assert ("field-changed" in find_rule_names(messages)) is is_reported


def test_check_conformance_reports_field_that_changes_between_snapshots():
    assert find_rule_names(TEXT_BODY.replace(b'"store":true', b'"store":false', 1)) == {"field-changed"}


@pytest.mark.parametrize(
    ("fields", "expected_rules"),
    [
        ({}, set()),
        ({"output": [CALL | {"status": "in_progress"}]}, {"status-inconsistent"}),
        ({"output": [CALL | {"status": "in_progress", "caller": {"type": "program"}}]}, set()),
        ({"id": None}, {"required-field-missing"}),
        ({"tools": None}, {"schema-field-missing"}),
        ({"usage": None}, {"usage-missing"}),
        ({"created_at": 1_800_000_000_000}, {"timestamp-invalid"}),
        ({"status": "incomplete"}, {"status-inconsistent", "unexpected-outcome"}),
        ({"output": [CALL, CALL | {"id": "fc_2"}]}, {"call-id-reused"}),
    ],
)
def test_check_conformance_checks_non_streamed_response(fields, expected_rules):
    assert find_rule_names(json.dumps(build_response(**fields))) == expected_rules


@pytest.mark.parametrize(
    ("settings", "output", "expected_rule"),
    [
        ({"tools": [TOOL]}, [CALL], None),
        ({}, [CALL], "tool-undeclared"),
        ({"tools": [NAMESPACE]}, [CALL | {"namespace": "shop"}], None),
        ({"tools": [NAMESPACE]}, [CALL], "tool-undeclared"),
        ({"input": [{"type": "additional_tools", "tools": [TOOL]}]}, [CALL], None),
        ({"input": [{"type": "tool_search_output", "tools": [TOOL]}]}, [CALL], None),
        ({"tools": [TOOL], "tool_choice": "none"}, [CALL], "tool-choice-violated"),
        ({"tool_choice": "required"}, [build_message("a")], "tool-choice-violated"),
        ({"tool_choice": {"type": "file_search"}}, [build_message("a")], "tool-choice-violated"),
        ({"tools": [TOOL], "tool_choice": {"type": "function", "name": "stock"}}, [CALL], None),
        ({"tools": [TOOL], "tool_choice": OTHER_CHOICE}, [CALL], "tool-choice-violated"),
        (
            {"tools": [TOOL], "tool_choice": {"type": "allowed_tools", "tools": [OTHER_CHOICE]}},
            [CALL],
            "tool-choice-violated",
        ),
        (
            {"tools": [TOOL], "parallel_tool_calls": False},
            [CALL, CALL | {"id": "fc_2", "call_id": "c2"}],
            "parallel-calls",
        ),
        ({"tools": [TOOL | {"strict": True}]}, [CALL], "arguments-schema-mismatch"),
        (build_format(SCHEMA), [build_message('{"city": "Oslo"}')], None),
        (build_format(SCHEMA), [build_message('{"city": 1}')], "text-format-mismatch"),
        (build_format({"type": "banana"}), [build_message("{}")], "schema-unchecked"),
        ({"text": {"format": {"type": "json_object"}}}, [build_message("[]")], "text-format-mismatch"),
        ({"max_output_tokens": 19}, [], "token-limit-exceeded"),
        ({"max_output_tokens": 20}, [], "completed-at-token-limit"),
        ({"stream": True}, [], "stream-mismatch"),
    ],
)
def test_check_conformance_compares_output_with_request(settings, output, expected_rule):
    response = build_response(output=output, **settings)
    assert find_rule_names(response, request=settings) == {expected_rule} - {None}


@pytest.mark.parametrize(
    ("key", "requested", "echoed", "expected_rule"),
    [
        ("model", "gpt-4o", "gpt-4o-2024-08-06", None),
        ("model", "gpt-4o", "gpt-4o-mini", "model-differs"),
        ("temperature", 0.7, 0.699999988079071, None),
        ("temperature", 0, 1.0, "setting-contradicted"),
        ("metadata", {"a": "b"}, None, "setting-not-echoed"),
        ("conversation", "conv_1", {"id": "conv_1"}, None),
        ("reasoning", {"summary": "auto"}, {"summary": "detailed", "effort": "low"}, None),
    ],
)
def test_check_conformance_compares_echoed_setting(key, requested, echoed, expected_rule):
    rule_names = find_rule_names(build_response(**{key: echoed}), request={key: requested})
    assert rule_names == {expected_rule} - {None}


def test_check_conformance_does_not_fetch_remote_reference(monkeypatch):
    requested_urls = []
    monkeypatch.setattr(urllib.request, "urlopen", requested_urls.append)
    settings = build_format({"$ref": "https://schemas.invalid/city.json"})
    response = build_response(output=[build_message("{}")], **settings)
    assert find_rule_names(response, request=settings) == {"schema-unchecked"}
    assert requested_urls == []


def test_assert_conforms_expects_success_unless_outcome_is_given():
    with pytest.raises(AssertionError, match="model not loaded"):
        assert_conforms(ERROR_BODY)
    assert assert_conforms(ERROR_BODY, outcome="failed").outcome == "failed"
    with pytest.raises(UsageError, match="outcome must be"):
        assert_conforms(ERROR_BODY, outcome="done")


def test_assert_conforms_accepts_list_of_events():
    lines = ScriptedServer([ScriptedCall("stock", "{}")]).body().decode().splitlines()
    messages = [line.removeprefix("data: ") for line in lines if line.startswith("data: {")]
    assert assert_conforms(messages, request={"tools": [TOOL]}).calls[0].name == "stock"


def test_check_conformance_ignores_only_the_named_field():
    response = build_response(object="chat", output=[build_message("a") | {"role": "banana"}])
    report = check_conformance(response, ignore=["invalid-enum:role"])
    assert [violation.message.split()[0] for violation in report.violations] == ["response.object"]


@pytest.mark.parametrize(
    ("body", "options", "expected_status", "expected_text"),
    [
        (ERROR_BODY, [], 1, "model not loaded"),
        (ERROR_BODY, ["--outcome", "failed"], 0, "server error: model not loaded"),
        (TEXT_BODY.replace(b"assistant", b"banana"), [], 1, "body:7: error: invalid-enum: event 2"),
        (TEXT_BODY.replace(b"assistant", b"banana"), ["--ignore", "invalid-enum:role"], 0, "0 errors"),
        (TEXT_BODY, ["--request", "request.json"], 1, "token-limit-exceeded"),
        (json.dumps(build_response(), indent=2).encode(), [], 0, "completed"),
        (json.dumps(build_response()).encode(), ["--request", "request.json"], 1, "stream-mismatch"),
    ],
    ids=range(7),
)
def test_check_command_applies_conformance_rules(
    body, options, expected_status, expected_text, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "body").write_bytes(body)
    (tmp_path / "request.json").write_text('{"stream": true, "max_output_tokens": 16}')
    assert main(["check", "body", *options]) == expected_status
    assert expected_text in capsys.readouterr().out
