"""`Result.to_input` returns items that the API accepts as input, according to the SDK's types."""

import json

import pydantic
import pytest
from openai.types.beta import BetaResponseInputItemParam

from streamproto import Result, parse
from tests.helpers.builders import (
    encode_numbered,
    make_call,
    make_call_events,
    make_message,
    make_response_events,
)
from tests.helpers.output_items import REASONING_ITEM, make_unstreamed_events, parse_output_items
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import read_tolerantly
from tests.helpers.sdk_models import SDK_ITEM_MODELS, assert_valid_sdk_input, make_sample


def test_to_input_omits_unanswered_call_of_failed_response():
    item_events = make_unstreamed_events(make_message("Hm"), REASONING_ITEM, make_call("{}"))
    result = read_tolerantly(make_response_events(*item_events, ending="failed"))
    assert result.to_input() == [make_message("Hm")]


@pytest.mark.parametrize("item_type", SDK_ITEM_MODELS)
def test_to_input_returns_valid_input_for_every_item_type(item_type):
    payload = make_sample(SDK_ITEM_MODELS[item_type])
    if "tools" in payload and item_type != "mcp_list_tools":
        if item_type == "configuration_update":
            del payload["tools"]
        else:
            payload["tools"] = []
    if item_type == "additional_tools":
        payload["role"] = "developer"  # the only role that the input type accepts
    if item_type == "multi_agent_call_output":
        payload["output"] = [{"type": "output_text", "text": "done"}]
    following_items = [make_message("Hi", "msg_following")] if item_type == "reasoning" else []
    history = parse_output_items(payload, *following_items).to_input()
    assert [item["type"] for item in history] == [item["type"] for item in (payload, *following_items)]
    assert_valid_sdk_input(history)


@pytest.mark.parametrize(
    "capture_name", [capture_name for capture_name in CAPTURES if "hermes-tools" not in capture_name]
)
def test_to_input_returns_valid_input_for_captures(capture_name):
    history = parse(CAPTURES[capture_name], mode="tolerant").to_input()
    assert history
    pydantic.TypeAdapter(list[BetaResponseInputItemParam]).validate_python(history)


@pytest.mark.parametrize(
    ("arguments", "expected_arguments"), [("", {}), ('{"a": "b', {"malformed_arguments": '{"a": "b'})]
)
def test_to_input_converts_empty_or_malformed_arguments_to_json(arguments, expected_arguments):
    result = parse(encode_numbered(make_response_events(*make_call_events(arguments))))
    assert result.calls[0].arguments == arguments
    assert json.loads(result.to_input()[0]["arguments"]) == expected_arguments


def test_to_input_uses_string_content_for_message_without_id():
    history = Result.from_response({"status": "completed", "output": [make_message("Hi", None)]}).to_input()
    assert history == [{"type": "message", "role": "assistant", "content": "Hi"}]
