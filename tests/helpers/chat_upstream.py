"""Builds the bodies of a Chat Completions upstream, and translates them with `ResponsesOverChat`."""

import json

from streamproto import Limits, encode_sse, parse
from streamproto.chat import ResponsesOverChat
from streamproto.testing import assert_conforms

DONE = b"data: [DONE]\n\n"
USER_MESSAGE = {"role": "user", "content": "Hi"}
ALL_TOOLS = [
    {"type": "function", "name": "add", "parameters": {"type": "object"}},
    {"type": "function", "name": "negate", "parameters": {"type": "object"}},
    {"type": "custom", "name": "run"},
    {
        "type": "namespace",
        "name": "files",
        "description": "File access.",
        "tools": [{"type": "function", "name": "read"}, {"type": "custom", "name": "write"}],
    },
    {"type": "shell"},
    {"type": "local_shell"},
    {"type": "apply_patch"},
    {"type": "tool_search", "execution": "client"},
]


def make_request(**settings):
    return {"model": "m", "input": [USER_MESSAGE], "tools": ALL_TOOLS, **settings}


def translate_request(**settings):
    return ResponsesOverChat({"model": "m", "input": "Hi", **settings}).upstream_request


def encode_chunk(**fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


def encode_delta(**delta):
    return encode_chunk(choices=[{"index": 0, "delta": delta}])


def encode_finish(finish_reason="stop", **fields):
    return encode_chunk(choices=[{"index": 0, "delta": {}, "finish_reason": finish_reason}], **fields)


def encode_call(index=0, call_id=None, name=None, arguments=None, **fields):
    function = {"name": name, "arguments": arguments}
    return encode_delta(tool_calls=[{"index": index, "id": call_id, "function": function, **fields}])


END = encode_finish() + DONE


def translate_body(body, *, chunk_size=None, limits=Limits(), ignore=(), **settings):  # noqa: B008
    """Return the closed translator and its events, after asserting that a client reads the same result."""
    translator = ResponsesOverChat(make_request(**settings), limits=limits)
    chunk_size = chunk_size or len(body) or 1
    events = []
    for start in range(0, len(body), chunk_size):
        events += translator.feed(body[start : start + chunk_size])
    events += translator.close()
    output = b"".join(map(encode_sse, events))
    assert_conforms(output, outcome=("completed", "incomplete", "failed"), fail_on="warning", ignore=ignore)
    assert parse(output).response == translator.result.response
    return translator, events


def read_result(body, **options):
    return translate_body(body, **options)[0].result


def list_calls(result):
    return [(call.name, call.arguments) for call in result.awaiting]


def replay_result(result):
    """Return the upstream's messages for the next turn, in which each call has an output."""
    outputs = []
    for call in result.awaiting:
        output_type = "tool_search_output" if call.type == "tool_search_call" else f"{call.type}_output"
        outputs.append({"type": output_type, "call_id": call.call_id, "output": "ok", "tools": []})
    request = make_request(input=[USER_MESSAGE, *result.to_input(), *outputs])
    return ResponsesOverChat(request).upstream_request["messages"]
