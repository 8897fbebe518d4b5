"""`check_input`, `repair_input` and the incremental validation under them."""

import base64
import copy
import json
import zlib

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.beta import BetaResponseInputItemParam
from openai.types.responses import ResponseReasoningItem

from streamproto import InvalidFrame, check_input, items, repair_input
from streamproto._result.input_rules import INPUT_RULES
from streamproto._result.input_state import UNKNOWN_HISTORY
from streamproto._result.input_validation import validate_input
from streamproto.frames import UserMessage
from tests.helpers.manual import PAGES

USER = {"role": "user", "content": "Count the apples."}
TRIGGER = {"type": "compaction_trigger"}
REFERENCE = {"id": "fc_stored"}
FAILED_IMAGE = {"type": "image_generation_call", "id": "ig_1", "status": "failed", "result": None}
PROGRAM_CALLER = {"type": "program", "caller_id": "call_program"}
LONG_ID = "x" * 65
SDK_INPUT_ITEM = pydantic.TypeAdapter(BetaResponseInputItemParam)

CLIENT_CALL_FIELDS = {
    "function_call": {"arguments": "{}"},
    "custom_tool_call": {},
    "shell_call": {"action": {"commands": ["ls"]}},
    "local_shell_call": {},
    "apply_patch_call": {},
    "computer_call": {},
    "tool_search_call": {"execution": "client"},
    "mcp_approval_request": {},
    "video_metadata_call": {},
    "video_read_call": {"execution": "client"},
}


def build_call(call_id="call_1", item_type="function_call", **fields):
    id_field = "id" if item_type == "mcp_approval_request" else "call_id"
    return {"type": item_type, id_field: call_id, **CLIENT_CALL_FIELDS[item_type], **fields}


def build_output(call_id="call_1", item_type="function_call_output", **fields):
    return {"type": item_type, "call_id": call_id, "output": "3", **fields}


def build_message(text="Three.", item_id="msg_1"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": item_id, "role": "assistant", "status": "completed", "content": content}


def build_string_content_message(text="Three."):
    return {"type": "message", "role": "assistant", "content": text}


def build_reasoning(**fields):
    return {"type": "reasoning", "id": "rs_1", "summary": [], **fields}


def get_rule_names(violations):
    return [violation.rule for violation in violations]


CALL, OUTPUT, MESSAGE, REASONING = build_call(), build_output(), build_message(), build_reasoning()
CUSTOM_CALL = build_call(item_type="custom_tool_call")
CUSTOM_OUTPUT = build_output(item_type="custom_tool_call_output")
PLACEHOLDER = build_output(output="This call has no result: it was interrupted, and may or may not have run.")
REASONING_TEXT = [{"type": "reasoning_text", "text": "Look."}]

# The rule, the index of the violation, the input, and the expected repair.
INVALID_CASES = [
    ("call-without-output", 1, [USER, CALL, USER], [USER, CALL, PLACEHOLDER, USER]),
    ("call-without-output", 0, [CALL, TRIGGER], [CALL, PLACEHOLDER, TRIGGER]),
    ("call-without-output", 0, [CALL, USER, CALL, OUTPUT], [CALL, PLACEHOLDER, USER, CALL, OUTPUT]),
    (
        "call-without-output",
        0,
        [CALL, build_call("call_2"), build_output("call_2"), USER],
        [CALL, build_call("call_2"), build_output("call_2"), PLACEHOLDER, USER],
    ),
    ("output-without-call", 1, [USER, OUTPUT], [USER]),
    ("output-without-call", 0, [OUTPUT, CALL, USER], [CALL, OUTPUT, USER]),
    ("duplicate-call", 1, [CALL, CALL, OUTPUT], [CALL, OUTPUT]),
    ("duplicate-output", 2, [CALL, OUTPUT, build_output(output="4")], [CALL, OUTPUT]),
    ("duplicate-output", 3, [CALL, PLACEHOLDER, USER, OUTPUT], [CALL, OUTPUT, USER]),
    ("duplicate-output", 2, [CALL, OUTPUT, PLACEHOLDER], [CALL, OUTPUT]),
    ("output-type-mismatch", 1, [CALL, CUSTOM_OUTPUT], [CALL, OUTPUT]),
    ("output-type-mismatch", 1, [CUSTOM_CALL, OUTPUT], [CUSTOM_CALL, CUSTOM_OUTPUT]),
    ("output-without-call", 0, [CUSTOM_OUTPUT, CALL], [CALL, OUTPUT]),
    (
        "output-field-missing",
        1,
        [build_call(caller=PROGRAM_CALLER), OUTPUT],
        [build_call(caller=PROGRAM_CALLER), build_output(caller=PROGRAM_CALLER)],
    ),
    (
        "output-field-missing",
        1,
        [build_call(item_type="local_shell_call"), build_output(item_type="local_shell_call_output")],
        [
            build_call(item_type="local_shell_call"),
            build_output(item_type="local_shell_call_output", id="call_1"),
        ],
    ),
    (
        "arguments-not-json",
        0,
        [build_call(arguments="{a"), OUTPUT],
        [build_call(arguments='{"malformed_arguments":"{a"}'), OUTPUT],
    ),
    (
        "arguments-not-json",
        0,
        [build_call(arguments={"a": 1}), OUTPUT],
        [build_call(arguments='{"a":1}'), OUTPUT],
    ),
    ("reasoning-without-following-item", 1, [USER, REASONING], [USER]),
    ("reasoning-without-following-item", 0, [REASONING, USER, MESSAGE], [USER, MESSAGE]),
    ("reasoning-without-following-item", 1, [CALL, REASONING, OUTPUT], [CALL, OUTPUT]),
    ("duplicate-item-id", 1, [MESSAGE, MESSAGE], [MESSAGE]),
    ("duplicate-item-id", 2, [MESSAGE, USER, MESSAGE], [MESSAGE, USER, build_string_content_message()]),
    (
        "duplicate-item-id",
        1,
        [MESSAGE, build_message("Four.")],
        [MESSAGE, build_string_content_message("Four.")],
    ),
    ("duplicate-item-id", 1, [USER | {"id": "msg_u"}] * 2, [USER | {"id": "msg_u"}, USER]),
    ("item-id-too-long", 0, [build_message(item_id=LONG_ID)], [build_string_content_message()]),
    ("item-id-too-long", 0, [build_call(id=LONG_ID), OUTPUT], [CALL, OUTPUT]),
    ("failed-image-call", 1, [REASONING, FAILED_IMAGE, MESSAGE], [REASONING, MESSAGE]),
    ("compaction-trigger-not-last", 0, [TRIGGER, USER], [USER]),
    ("output-only-field", 0, [build_reasoning(status=None), MESSAGE], [REASONING, MESSAGE]),
    (
        "output-only-field",
        1,
        [CALL, build_output(output=[{"stdout": "", "created_by": "x"}])],
        [CALL, build_output(output=[{"stdout": ""}])],
    ),
    ("reasoning-not-stored", 0, [REASONING, MESSAGE], [MESSAGE]),
    (
        "reasoning-not-stored",
        0,
        [build_reasoning(content=REASONING_TEXT), MESSAGE],
        [{"type": "reasoning", "summary": [], "content": REASONING_TEXT}, MESSAGE],
    ),
]

VALID_CASES = {
    "tool turn": [USER, REASONING, CALL, OUTPUT, MESSAGE, USER, TRIGGER],
    "consecutive reasoning": [REASONING, build_reasoning(id="rs_2"), MESSAGE],
    "call_id reused after its output": [CALL, OUTPUT, CALL, OUTPUT],
    "output after a steer": [CALL, USER, MESSAGE, OUTPUT],
    "async call": [build_call(**{"async": True}), USER],
    "hosted shell call": [build_call(item_type="shell_call", environment={"type": "container_reference"})],
    "hosted tool search": [build_call(None, "tool_search_call", execution="server")],
    "hosted video call": [build_call(item_type="video_metadata_call", file_id="file_1")],
    "several custom outputs": [CUSTOM_CALL, CUSTOM_OUTPUT, USER, CUSTOM_OUTPUT],
    "referenced call": [REFERENCE, OUTPUT],
    "referenced output": [CALL, REFERENCE | {"type": "item_reference"}],
    "referenced message after reasoning": [REASONING, REFERENCE],
    "approved MCP call": [
        build_call("mcpr_1", "mcp_approval_request"),
        {"type": "mcp_call", "id": "mcp_1", "approval_request_id": "mcpr_1"},
    ],
    "local shell output named by id": [
        build_call(item_type="local_shell_call"),
        {"type": "local_shell_call_output", "id": "call_1", "output": ""},
    ],
    "function output for a local shell call": [build_call(item_type="local_shell_call"), OUTPUT],
    "unknown types": [{"type": "acme:call", "call_id": "a"}, {"type": "acme:call_output", "call_id": "b"}],
    "id of 64 characters": [build_message(item_id="x" * 64)],
}


@pytest.mark.parametrize(("rule", "index", "history", "expected"), INVALID_CASES)
def test_invalid_input_is_reported_and_repaired(rule, index, history, expected):
    store = rule != "reasoning-not-stored"
    (violation,) = check_input(history, store=store)
    assert str(violation).startswith(f"{rule}: input[{index}]: ")
    assert repair_input(history, store=store) == expected


def test_invalid_cases_cover_every_rule():
    assert {case[0] for case in INVALID_CASES} == INPUT_RULES.keys()


@pytest.mark.parametrize("history", VALID_CASES.values(), ids=VALID_CASES)
def test_valid_input_has_no_violation_and_is_unchanged(history):
    assert (check_input(history), repair_input(history)) == ([], history)


def test_client_call_fields_cover_every_call_class():
    classes = [
        value for value in vars(items).values() if isinstance(value, type) and issubclass(value, items.Call)
    ]
    assert {cls.type for cls in classes if isinstance(cls.type, str)} == CLIENT_CALL_FIELDS.keys()


@pytest.mark.parametrize("item_type", CLIENT_CALL_FIELDS)
def test_repair_input_adds_schema_valid_output_for_each_call_type(item_type):
    call = build_call(item_type=item_type)
    assert get_rule_names(check_input([call])) == ["call-without-output"]
    repaired_call, output = repair_input([call])
    SDK_INPUT_ITEM.validate_python(output)
    assert repaired_call == call and check_input([call, output]) == []
    assert output.get("approve") is not True


@pytest.mark.parametrize("item_type", CLIENT_CALL_FIELDS)
def test_repair_input_keeps_late_output_after_its_own_placeholder(item_type):
    history = repair_input([build_call(item_type=item_type), USER])
    call, placeholder, _ = history
    content_key = next(key for key in ("output", "tools", "approve") if key in placeholder)
    output = placeholder | {content_key: True if content_key == "approve" else [{"text": "3"}]}
    allows_multiple_outputs = item_type == "custom_tool_call"
    expected = [*history, output] if allows_multiple_outputs else [call, output, USER]
    assert repair_input([*history, output]) == expected


@pytest.mark.parametrize("item_type", CLIENT_CALL_FIELDS)
def test_repair_input_replaces_output_of_wrong_type_with_schema_valid_output(item_type):
    output_type = "function_call_output" if item_type == "custom_tool_call" else "custom_tool_call_output"
    history = [build_call(item_type=item_type), build_output(item_type=output_type)]
    assert get_rule_names(check_input(history)) == ["output-type-mismatch"]
    call, output = repair_input(history)
    SDK_INPUT_ITEM.validate_python(output)
    assert output["type"] != output_type and check_input([call, output]) == []


def test_repair_input_answers_computer_call_with_png_and_acknowledges_no_safety_check():
    call, output = repair_input(
        [build_call(item_type="computer_call", pending_safety_checks=[{"id": "sc_1"}])]
    )
    assert call["pending_safety_checks"] == [] and "acknowledged_safety_checks" not in output
    png = base64.b64decode(output["output"]["image_url"].partition(",")[2])
    assert zlib.decompress(png[png.index(b"IDAT") + 4 :]) == bytes(5)


def test_repair_input_shortens_id_of_type_that_requires_one():
    history = [{"type": "web_search_call", "id": LONG_ID + suffix} for suffix in "ab"]
    first_id, second_id = (item["id"] for item in repair_input(history))
    assert first_id != second_id and max(len(first_id), len(second_id)) <= 64


def test_repair_input_accepts_typed_items_and_sdk_objects():
    sdk_reasoning = ResponseReasoningItem(id="rs_1", type="reasoning", summary=[], status=None)
    typed_call = items.FunctionCall(call_id="call_1", name="count", arguments="{}")
    assert repair_input((UserMessage("Hi"), sdk_reasoning, typed_call, OUTPUT)) == [
        *repair_input("Hi"),
        REASONING,
        build_call(name="count"),
        OUTPUT,
    ]


def test_repair_input_returns_deep_copy():
    assert repair_input([MESSAGE])[0]["content"] is not MESSAGE["content"]


@pytest.mark.parametrize(
    ("history", "path"),
    [(None, "input"), (USER, "input"), ([USER, "Hi"], "input[1]"), ([{"content": {1}}], "input[0].content")],
)
def test_check_input_raises_with_path_for_value_that_is_not_an_item(history, path):
    with pytest.raises(InvalidFrame) as exc_info:
        check_input(history)
    assert exc_info.value.path == path


def test_violation_message_escapes_control_characters():
    (violation,) = check_input([build_output("\x1b[2J\n")])
    assert str(violation).isprintable()


def test_validate_input_continues_from_state_without_changing_it():
    state = validate_input([USER, CALL], allow_open_calls=True).state
    assert validate_input([OUTPUT], state=state).violations == []
    report = validate_input([USER], state=state)
    assert (get_rule_names(report.violations), report.items) == (["call-without-output"], [PLACEHOLDER, USER])
    assert get_rule_names(validate_input([OUTPUT], state=report.state).violations) == ["output-without-call"]


def test_validate_input_accepts_additional_custom_output_in_later_request():
    state = validate_input([CUSTOM_CALL, CUSTOM_OUTPUT]).state
    state = validate_input(
        [CUSTOM_CALL | {"call_id": "b"}, CUSTOM_OUTPUT | {"call_id": "b"}], state=state
    ).state
    assert validate_input([CUSTOM_OUTPUT], state=state).violations == []
    assert validate_input([CUSTOM_OUTPUT | {"call_id": "c"}], state=state).violations != []


def test_validate_input_accepts_output_after_unknown_history_and_exempt_call():
    report = validate_input([build_output("call_0"), CALL], state=UNKNOWN_HISTORY, exempt_call_ids={"call_1"})
    assert report.violations == []


SAMPLE_ITEMS = [item for case in INVALID_CASES for item in case[2]] + [
    item for history in VALID_CASES.values() for item in history
]
JSON_VALUES = st.sampled_from(
    [None, 1, True, "", "call_1", "rs_1", "msg_1", LONG_ID, [], [1], {}, {"type": []}]
)
FIELD_NAMES = st.sampled_from(
    ["id", "call_id", "type", "content", "output", "arguments", "caller", "environment", "action", "async"]
)
INPUT_ITEMS = st.one_of(
    st.sampled_from(SAMPLE_ITEMS),
    st.sampled_from([USER, CALL, OUTPUT, REASONING]),
    st.builds(build_call, st.sampled_from(["call_1", "call_2"]), st.sampled_from(list(CLIENT_CALL_FIELDS))),
    st.builds(
        lambda item, key, value: item | {key: value},
        st.sampled_from([item for item in SAMPLE_ITEMS if item.get("role") != "user"]),
        FIELD_NAMES,
        JSON_VALUES,
    ),
)
HISTORIES = st.lists(INPUT_ITEMS, max_size=14)


@settings(max_examples=5 * settings.default.max_examples)
@given(HISTORIES, st.booleans())
def test_repair_input_is_valid_idempotent_and_changes_only_invalid_input(history, store):
    repaired = repair_input(history, store=store)
    assert check_input(repaired, store=store) == []
    assert repair_input(repaired, store=store) == repaired
    assert (repaired == history) == (check_input(history, store=store) == [])


@given(HISTORIES, st.booleans())
def test_repair_input_keeps_every_user_message_in_order(history, store):
    def get_user_content(input_items):
        return [item["content"] for item in input_items if item.get("role") == "user"]

    history = [
        item | {"content": str(index)} if item.get("role") == "user" else item
        for index, item in enumerate(history)
    ]
    assert get_user_content(repair_input(history, store=store)) == get_user_content(history)


@given(HISTORIES)
def test_validate_input_does_not_modify_its_argument(history):
    original = copy.deepcopy(history)
    json.dumps(validate_input(history).items)
    assert history == original


def test_manual_lists_every_input_rule():
    page = PAGES["input.md"].read_text(encoding="utf-8")
    expected_rows = [f"| `{rule.name}` | {rule.summary} | {rule.effect} |" for rule in INPUT_RULES.values()]
    assert [line for line in page.splitlines() if line.startswith("| `")] == expected_rows
