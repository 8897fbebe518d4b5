"""The input items that `Result.to_input` and `Call.reply` produce."""

import json

import cattrs
import pytest
from hypothesis import given

from streamproto import Result, check_input, items, parse
from streamproto.frames import InputFile, InputImage, InputText
from streamproto.testing import streams
from tests.helpers.builders import encode_events

REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "count", "arguments": "{}"}
MESSAGE = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "content": [{"type": "output_text", "text": "Three.", "annotations": []}],
}
FUNCTION_CALL = items.FunctionCall(call_id="call_1")
TEXT_PART = {"type": "input_text", "text": "A chart"}
IMAGE_PART = {"type": "input_image", "file_id": "file_1"}


def convert_output(*output, status="completed"):
    return Result.from_response({"id": "resp_1", "status": status, "output": list(output)}).to_input()


def parse_output(*output, tools=()):
    response = {"id": "resp_1", "status": "in_progress", "tools": tools}
    events = [{"type": "response.created", "response": response}]
    for index, item in enumerate(output):
        added_item = item | {"content": []} if "content" in item else item
        events.append({"type": "response.output_item.added", "output_index": index, "item": added_item})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    final_response = response | {"status": "completed", "output": output}
    events.append({"type": "response.completed", "response": final_response})
    return parse("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


@pytest.mark.parametrize("status", ["completed", "incomplete", "failed"])
def test_to_input_omits_trailing_reasoning(status):
    assert convert_output(MESSAGE, REASONING, REASONING | {"id": "rs_2"}, status=status) == [MESSAGE]


def test_to_input_keeps_reasoning_text_without_encrypted_content():
    reasoning = REASONING | {"content": [{"type": "reasoning_text", "text": "Look."}]}
    assert convert_output(reasoning, CALL) == [reasoning, CALL]


def test_to_input_omits_failed_image_call_and_its_reasoning():
    image_call = {"type": "image_generation_call", "id": "ig_1", "status": "failed", "result": None}
    assert convert_output(MESSAGE, REASONING, image_call) == [MESSAGE]


def test_to_input_omits_item_ids_over_64_characters():
    reasoning = REASONING | {"id": "r" * 408, "encrypted_content": "opaque"}
    history = convert_output(reasoning, MESSAGE | {"id": "m" * 408}, CALL | {"id": "f" * 408})
    assert [item.get("id") for item in history] == [None] * 3
    assert (history[0]["encrypted_content"], history[1]["content"]) == ("opaque", "Three.")


def test_to_input_keeps_output_of_call_from_earlier_response():
    output = {"type": "function_call_output", "id": "fco_1", "call_id": "call_0", "output": "3"}
    assert convert_output(output) == [output]


def test_to_input_omits_hosted_call_without_output():
    search = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "xs_1", "name": "x_search", "input": "a"}
    assert parse_output(search, MESSAGE, tools=[{"type": "x_search"}]).to_input() == [MESSAGE]
    assert parse_output(search, MESSAGE, tools=[{"type": "custom", "name": "x_search"}]).to_input() == [
        search,
        MESSAGE,
    ]


def test_to_input_keeps_hosted_call_with_output():
    call = {"type": "shell_call", "id": "sh_1", "call_id": "call_1", "action": {"commands": ["ls"]}}
    output = {"type": "shell_call_output", "id": "sho_1", "call_id": "call_1", "output": []}
    tools = [{"type": "shell", "environment": {"type": "container_auto"}}]
    assert parse_output(call, output, tools=tools).to_input() == [call, output]
    assert parse_output(call, tools=tools).to_input() == []


@pytest.mark.parametrize("second_text", ["Four.", "Three."])
def test_to_input_keeps_both_texts_of_continued_message(second_text):
    continuation = MESSAGE | {"content": [MESSAGE["content"][0] | {"text": second_text}]}
    expected = [MESSAGE, {"type": "message", "role": "assistant", "content": second_text}]
    result = parse_output(MESSAGE, continuation)
    assert result.text == f"Three.{second_text}"
    assert result.to_input() == expected
    assert check_input(result.to_input()) == []


@given(streams())
def test_to_input_lacks_only_the_outputs_of_awaited_calls(stream):
    result = parse(encode_events(stream.events))
    missing_output_count = sum(not call.is_async for call in result.awaiting)
    rule_names = [violation.rule for violation in check_input(result.to_input())]
    assert rule_names.count("call-without-output") == missing_output_count
    # The strategy also draws a shell output whose call was in an earlier response.
    assert set(rule_names) <= {"call-without-output", "output-without-call"}


@pytest.mark.parametrize("converter", [None, cattrs.Converter()])
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([InputText("A chart"), InputImage(file_id="file_1")], [TEXT_PART, IMAGE_PART]),
        ((TEXT_PART, InputImage(file_id="file_1")), [TEXT_PART, IMAGE_PART]),
        (["A chart", InputImage(file_id="file_1")], [TEXT_PART, IMAGE_PART]),
        ([TEXT_PART], [TEXT_PART]),
        (InputFile(file_id="file_1"), [{"type": "input_file", "file_id": "file_1"}]),
        (["A chart"], '["A chart"]'),
        ([], "[]"),
    ],
)
def test_reply_sends_input_parts_as_parts_and_other_lists_as_json(output, expected, converter):
    assert FUNCTION_CALL.reply(output, converter=converter)["output"] == expected


def test_local_shell_reply_is_always_text():
    assert json.loads(items.LocalShellCall(call_id="call_1").reply([TEXT_PART])["output"]) == [TEXT_PART]


def test_shell_reply_copies_max_output_length_unless_overridden():
    call = items.ShellCall(call_id="call_1", action={"commands": ["ls"], "max_output_length": 4096})
    assert call.reply([])["max_output_length"] == 4096
    assert call.reply([], max_output_length=10)["max_output_length"] == 10
    assert "max_output_length" not in items.ShellCall(call_id="call_1", action={"commands": []}).reply([])
