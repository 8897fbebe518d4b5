"""`max_depth` is enforced exactly, at any position in a message."""

import contextlib
import json

import pytest

from streamproto import LimitExceeded, decode
from tests.helpers.builders import make_lifecycle_event


def test_decode_enforces_max_depth_and_ignores_brackets_in_strings():
    def make_nested_json(depth):
        return '{"type":"a","s":"' + '[{\\"\\\\' * 500 + '","x":' + "[" * depth + "]" * depth + "}"

    assert decode(make_nested_json(255)).to_dict()["type"] == "a"
    for depth in 256, 1_000_000:
        with pytest.raises(LimitExceeded, match="max_depth"):
            decode(make_nested_json(depth))


@pytest.mark.parametrize("location", [0, 1, 33, 59, "metadata"])
def test_decode_enforces_max_depth_among_many_echoed_tools(location):
    def make_created_json(depth):
        response = {"tools": [{"parameters": [{}] * 20} for _ in range(60)]}
        if location == "metadata":
            parent = response
            parent_depth = 2
        else:
            parent = response["tools"][location]
            parent_depth = 4
        parent["metadata"] = "MARKER"
        nested_arrays = "[" * (depth - parent_depth) + "]" * (depth - parent_depth)
        return json.dumps({"type": "response.created", "response": response}).replace(
            '"MARKER"', nested_arrays
        )

    assert len(decode(make_created_json(256)).response["tools"]) == 60
    with pytest.raises(LimitExceeded, match="max_depth"):
        decode(make_created_json(257))


@pytest.mark.parametrize("location", ["first tool", "last tool", "metadata"])
@pytest.mark.parametrize("depth", [256, 257])
def test_decode_enforces_max_depth_with_bracket_strings_among_many_tools(location, depth):
    def make_nested_arrays(level_count):
        return json.loads('["]",' * (level_count - 1) + "[]" + "]" * (level_count - 1))

    tools = [{"type": "function", "parameters": {"a": {}, "b": {}, "c": []}} for _ in range(200)]
    settings = {}
    if location == "metadata":
        settings["metadata"] = make_nested_arrays(depth - 2)
    else:
        tools[0 if location == "first tool" else -1] = make_nested_arrays(depth - 3)
    payload = make_lifecycle_event("created", tools=tools, **settings)
    with pytest.raises(LimitExceeded) if depth > 256 else contextlib.nullcontext():
        assert decode(payload).to_dict() == payload
