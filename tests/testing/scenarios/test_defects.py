"""Each defect that a relay injects in front of the mock server gives a finding."""

import re

import pytest

from tests.helpers.relay import (
    create_http_relay,
    create_websocket_relay,
    edit_field,
    edit_items,
    edit_objects,
    edit_setting,
    override_settings,
    remove_items,
    remove_setting,
    repeat_first_event,
    replace_content_type,
    replace_path,
    replace_status,
    replace_text,
    run_named_scenario,
)


def remove_image_parts(items):
    return [item | {"content": item["content"][:1]} for item in items]


def edit_unstreamed(edits):
    return {"edit_body": lambda body: edits["edit_body"](body) if body.startswith(b"{") else body}


def edit_tools(**fields):
    return edit_setting("tools", lambda tools: [tool | fields for tool in tools])


def replace_non_ascii(replacement):
    return {"edit_body": lambda body: re.sub(r"[^\x00-\x7f]", replacement, body.decode()).encode()}


# Each row has the defect, the scenario that detects it, and the relay's edits.
REQUEST_DEFECTS = [
    *(
        (f"{setting} is dropped", scenario_name, remove_setting(setting))
        for setting, scenario_name in {
            "instructions": "instructions",
            "max_output_tokens": "token-limit-streamed",
            "store": "store-false",
            "parallel_tool_calls": "tools-parallel-disabled",
            "tools": "tools-call-streamed",
            "tool_choice": "tools-choice-required",
            "stream": "text-streamed",
            "background": "background-poll",
            "include": "settings-logprobs",
            "top_logprobs": "settings-logprobs",
            "metadata": "settings-metadata",
            "temperature": "settings-sampling",
            "presence_penalty": "settings-penalties",
            "top_p": "settings-sampling",
            "truncation": "settings-truncation",
            "max_tool_calls": "settings-max-tool-calls",
            "prompt_cache_key": "settings-identifiers",
            "safety_identifier": "settings-identifiers",
            "reasoning": "settings-reasoning",
            "text": "structured-schema-streamed",
            "previous_response_id": "history-previous-streamed",
            "model": "text-streamed",
            "input": "text-streamed",
        }.items()
    ),
    ("encrypted reasoning is not included", "settings-reasoning", remove_setting("include")),
    ("store is always true", "store-false", override_settings(store=True)),
    ("store is always false", "history-previous-streamed", override_settings(store=False)),
    ("stream is always true", "text-unstreamed", override_settings(stream=True)),
    ("calls are never parallel", "tools-parallel", override_settings(parallel_tool_calls=False)),
    ("tool_choice is always auto", "tools-choice-none", override_settings(tool_choice="auto")),
    ("instructions are replaced", "instructions", override_settings(instructions="Be brief.")),
    (
        "the token limit is doubled",
        "token-limit-streamed",
        edit_setting("max_output_tokens", lambda n: n * 2),
    ),
    (
        "temperature 0 means unset",
        "settings-zero-temperature",
        edit_setting("temperature", lambda t: t or None),
    ),
    ("only the first tool is kept", "tools-parallel", edit_setting("tools", lambda tools: tools[:1])),
    ("strict is ignored", "tools-echo", edit_tools(strict=False)),
    ("tool parameters are dropped", "tools-echo", edit_tools(parameters={"type": "object"})),
    ("tool descriptions are dropped", "tools-echo", edit_tools(description=None)),
    ("only the last item is kept", "history-user", edit_items(lambda items: items[-1:])),
    ("the first item is dropped", "history-user", edit_items(lambda items: items[1:])),
    ("items are reversed", "store-input-items", edit_items(lambda items: items[::-1])),
    ("system messages are dropped", "instructions-system", remove_items(role="system")),
    ("developer messages are dropped", "instructions-developer", remove_items(role="developer")),
    ("assistant messages are dropped", "history-assistant", remove_items(role="assistant")),
    ("tool outputs are dropped", "tools-round-trip", remove_items(type="function_call_output")),
    ("calls are dropped", "tools-output-by-input", remove_items(type="function_call")),
    ("references are dropped", "reference-item", remove_items(type="item_reference")),
    ("compaction items are dropped", "compaction-continue", remove_items(type="compaction")),
    ("images are dropped", "image-input", edit_items(remove_image_parts)),
    ("later text parts are dropped", "text-parts", edit_items(remove_image_parts)),
    ("a string input is replaced", "text-streamed", edit_setting("input", lambda _: "Hello.")),
]
BODY_DEFECTS = [
    *(
        (f"{event_type} is sent {count} times", scenario_name, repeat_first_event(event_type, count))
        for count in (0, 2)
        for event_type, scenario_name in {
            "created": "text-streamed",
            "in_progress": "text-streamed",
            "output_item.added": "text-streamed",
            "content_part.added": "text-streamed",
            "output_text.delta": "text-deltas",
            "output_text.done": "text-streamed",
            "content_part.done": "text-streamed",
            "output_item.done": "text-streamed",
            "completed": "text-streamed",
            "incomplete": "token-limit-streamed",
            "function_call_arguments.delta": "tools-call-streamed",
            "function_call_arguments.done": "tools-call-streamed",
            "reasoning_summary_text.delta": "settings-reasoning",
        }.items()
    ),
    ("sequence numbers are constant", "text-streamed", edit_field("sequence_number", lambda _: 0)),
    ("sequence numbers start at 1", "text-streamed", edit_field("sequence_number", lambda n: n + 1)),
    ("sequence numbers are absent", "text-streamed", replace_text('"sequence_number"', '"number"')),
    ("output indexes start at 1", "text-streamed", edit_field("output_index", lambda n: n + 1)),
    ("deltas have another item id", "text-streamed", edit_field("item_id", lambda _: "msg_1")),
    ("the response id is constant", "text-ids", edit_field("id", lambda _: "resp_1", object="response")),
    ("the item id is constant", "text-ids", edit_unstreamed(edit_field("id", lambda _: "", type="message"))),
    (
        "the response id changes",
        "text-streamed",
        edit_field("id", str.upper, status="completed", object="response"),
    ),
    ("response ids are rewritten", "history-previous-streamed", replace_text('"resp_', '"chatcmpl_')),
    ("item ids are rewritten", "reference-item", replace_text('"msg_', '"item_')),
    ("call ids are rewritten", "tools-round-trip", edit_field("call_id", lambda value: value + "x")),
    ("the call id is constant", "tools-parallel", edit_field("call_id", lambda _: "call_1")),
    ("the call id is empty", "tools-call-unstreamed", edit_field("call_id", lambda _: "")),
    ("the call id changes", "tools-call-streamed", edit_field("call_id", str.upper, status="completed")),
    ("the call has another name", "tools-call-streamed", edit_field("name", str.upper, type="function_call")),
    (
        "done arguments differ",
        "tools-call-streamed",
        edit_field("arguments", lambda _: "{}", status="completed"),
    ),
    ("arguments are an object", "tools-call-unstreamed", edit_field("arguments", lambda _: {})),
    ("arguments are truncated", "tools-call-unstreamed", edit_field("arguments", lambda text: text[:-1])),
    (
        "the done text differs",
        "text-streamed",
        edit_field("text", str.upper, type="response.output_text.done"),
    ),
    ("deltas are stripped", "text-deltas", edit_field("delta", str.strip)),
    ("the terminal output is empty", "text-streamed", edit_field("output", lambda _: [])),
    ("the unstreamed output is empty", "text-unstreamed", edit_field("output", lambda _: [])),
    ("usage is null", "usage-reported", edit_field("usage", lambda _: None)),
    (
        "usage is zero",
        "usage-reported",
        {"edit_body": lambda body: re.sub(rb'(put_tokens"|total_tokens"):\d+(?=,"[iot]|})', rb"\1:0", body)},
    ),
    ("usage does not add up", "text-streamed", edit_field("total_tokens", lambda count: count + 1)),
    ("usage has chat names", "text-streamed", replace_text('"input_tokens"', '"prompt_tokens"')),
    ("the role is user", "text-streamed", replace_text('"role":"assistant"', '"role":"user"')),
    ("the object is wrong", "text-unstreamed", replace_text('"object":"response"', '"object":"chat"')),
    ("times are in milliseconds", "text-ids", edit_field("created_at", lambda time: time * 1000)),
    ("the status stays in_progress", "text-unstreamed", replace_text('"completed"', '"in_progress"')),
    (
        "items stay in_progress",
        "text-streamed",
        edit_field("status", lambda _: "in_progress", type="message"),
    ),
    (
        "incomplete becomes completed",
        "token-limit-streamed",
        {"edit_body": lambda body: re.sub(rb"incomplete\b", b"completed", body)},
    ),
    (
        "the incomplete reason is wrong",
        "token-limit-streamed",
        edit_field("reason", lambda _: "content_filter"),
    ),
    (
        "incomplete_details is null",
        "token-limit-unstreamed",
        edit_field("incomplete_details", lambda _: None),
    ),
    ("cancelled becomes completed", "cancel-running", replace_text('"cancelled"', '"completed"')),
    ("cancelled becomes failed", "cancel-running", replace_text('"cancelled"', '"failed"')),
    ("an event type is misspelled", "tools-call-streamed", replace_text("arguments.delta", "args.delta")),
    ("event names differ from types", "text-streamed", replace_text("event: response.", "event: ")),
    ("event names are absent", "text-streamed", replace_text("event: ", ": ")),
    ("events have no blank line", "text-streamed", replace_text("\n\n", "\n")),
    ("the body is truncated", "text-unstreamed", {"edit_body": lambda body: body[:-9]}),
    ("non-ASCII text is dropped", "unicode-output-streamed", replace_non_ascii("")),
    ("non-ASCII text is replaced", "unicode-output-unstreamed", replace_non_ascii("?")),
    ("non-ASCII text becomes U+FFFD", "unicode-echo-streamed", replace_non_ascii("\ufffd")),
    (
        "UTF-8 is encoded twice",
        "unicode-output-streamed",
        {"edit_body": lambda body: body.decode("latin-1").encode()},
    ),
    ("one character is replaced", "unicode-echo-streamed", replace_text("é", "e")),
    ("HTML is unescaped", "unicode-syntax", replace_text("&amp;", "&")),
    ("the error is named detail", "invalid-input-type", replace_text('{"error":', '{"detail":')),
    ("the error is a string", "invalid-input-type", edit_field("error", lambda error: error["message"])),
    ("the error has no message", "invalid-json", edit_objects(lambda value: value.pop("message", None))),
    ("the error has no param", "invalid-setting-type", edit_field("param", lambda _: None)),
    ("the error has no code", "history-unknown-previous", edit_field("code", lambda _: None)),
    ("the error type is wrong", "invalid-json", replace_text("invalid_request_error", "server_error")),
    ("the retrieved text differs", "store-retrieve-streamed", edit_unstreamed(replace_text("end", "END"))),
    (
        "the retrieved usage differs",
        "store-retrieve-streamed",
        edit_unstreamed(edit_field("usage", lambda _: None)),
    ),
    ("deleted is false", "store-delete", edit_field("deleted", lambda _: False)),
    ("a compaction is a response", "compaction-continue", replace_text("response.compaction", "response")),
]
ENVELOPE_DEFECTS = [
    *(
        (f"status {old} becomes {new}", scenario_name, replace_status(old, new))
        for old, new, scenario_name in [
            (200, 201, "text-streamed"),
            (200, 202, "text-unstreamed"),
            (200, 404, "text-streamed"),
            (200, 500, "text-streamed"),
            (400, 200, "invalid-input-type"),
            (400, 404, "invalid-input-type"),
            (400, 422, "invalid-input-type"),
            (400, 500, "invalid-streamed"),
            (404, 200, "store-unknown"),
            (404, 400, "store-unknown"),
            (404, 500, "store-delete"),
        ]
    ),
    ("a stream is JSON", "headers-stream", replace_content_type("text/event-stream", "application/json")),
    ("a stream is plain text", "headers-stream", replace_content_type("text/event-stream", "text/plain")),
    (
        "a stream is Latin-1",
        "headers-stream",
        replace_content_type("text/", "text/event-stream; charset=latin-1"),
    ),
    ("a response is plain text", "headers-json", replace_content_type("application/json", "text/plain")),
    ("an error has no type", "invalid-json", replace_content_type("application/json", "")),
    ("the query is dropped", "resume-ended", {"edit_path": lambda path: path.partition("?")[0]}),
    ("starting_after is ignored", "resume-ended", replace_path("starting_after", "ignored")),
    (
        "starting_after is too high",
        "resume-disconnected",
        replace_path("starting_after=0", "starting_after=1"),
    ),
    ("limit is ignored", "store-input-items", replace_path("limit=", "ignored=")),
    ("order is ignored", "store-input-items", replace_path("order=", "ignored=")),
    ("after is ignored", "store-input-items", replace_path("after=", "ignored=")),
    ("cancel goes to the response", "cancel-running", replace_path("/cancel", "")),
    ("cancel goes nowhere", "cancel-running", replace_path("/cancel", "/stop")),
    (
        "delete only retrieves",
        "store-delete",
        {"edit_method": lambda method: method.replace("DELETE", "GET")},
    ),
    ("ids in paths are corrupted", "store-retrieve-streamed", replace_path("/resp_", "/resp_0")),
    ("compact creates a response", "compaction-continue", replace_path("/compact", "")),
]
HTTP_DEFECTS = [*REQUEST_DEFECTS, *BODY_DEFECTS, *ENVELOPE_DEFECTS]


def remove_frame_field(name):
    return {"edit_frame": lambda frame: {key: value for key, value in frame.items() if key != name}}


def replace_in_messages(old, new):
    return {"edit_message": lambda text: text.replace(old, new)}


WEBSOCKET_DEFECTS = [
    ("the parent is ignored", "websocket-continuation", remove_frame_field("previous_response_id")),
    (
        "an unknown parent is ignored",
        "websocket-unknown-previous",
        remove_frame_field("previous_response_id"),
    ),
    ("store is ignored", "websocket-reconnect", remove_frame_field("store")),
    ("a parent is not evicted", "websocket-eviction", remove_frame_field("store")),
    ("generate is ignored", "websocket-warm-up", remove_frame_field("generate")),
    ("stream_id is ignored", "websocket-lanes", remove_frame_field("stream_id")),
    ("messages are SSE", "websocket-text", {"edit_message": lambda text: f"data: {text}\n\n"}),
    ("the error code is wrong", "websocket-unknown-previous", replace_in_messages("_not_found", "_missing")),
    ("the error has no status", "websocket-invalid-frame", replace_in_messages('"status"', '"http"')),
    ("a pending steer names no call", "steer-pending", replace_in_messages('required_input":', 'other":')),
    ("a failed steer has no input", "steer-unknown-target", replace_in_messages('"input"', '"other"')),
    ("the interrupt reason is wrong", "interrupt-running", replace_in_messages('"interrupted"', '"steered"')),
]


@pytest.mark.parametrize(
    ("scenario_name", "edits"), [pytest.param(*row[1:], id=row[0]) for row in HTTP_DEFECTS]
)
def test_scenario_reports_http_defect(scenario_name, edits):
    result = run_named_scenario(scenario_name, create_http_relay(**edits))
    assert result.findings, result
    assert "no-reply" not in {finding.rule for finding in result.findings}, "the relay itself failed"


@pytest.mark.parametrize(
    ("scenario_name", "edits"), [pytest.param(*row[1:], id=row[0]) for row in WEBSOCKET_DEFECTS]
)
def test_scenario_reports_websocket_defect(scenario_name, edits):
    result = run_named_scenario(scenario_name, create_websocket_relay(**edits))
    assert result.findings, result
    assert "no-reply" not in {finding.rule for finding in result.findings}, "the relay itself failed"
