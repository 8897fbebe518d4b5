"""Checks that both chat translators accept any bytes, write valid output, and ignore chunk boundaries."""

import re

from streamproto import Outcome
from streamproto.chat import ChatOverResponses, ResponsesOverChat, encode_chunks
from streamproto.server import ResponseStore
from streamproto.testing import assert_conforms

from .invariants import assert_utf8_json, get_content, inspect_result
from .reading import SMALL_LIMITS, encode_body, split_randomly

_RESPONSES_REQUEST = {
    "model": "m",
    "input": "Hi",
    "include": ["reasoning.encrypted_content"],
    "tools": [
        {"type": "function", "name": "add"},
        {"type": "namespace", "name": "files", "tools": [{"type": "custom", "name": "write"}]},
        {"type": "shell"},
        {"type": "local_shell"},
        {"type": "apply_patch"},
        {"type": "tool_search", "execution": "client"},
    ],
}
_CHAT_REQUEST = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hi"}],
    "stream": True,
    "stream_options": {"include_usage": True},
    "logprobs": True,
    "tools": [{"type": "function", "function": {"name": "add"}}],
}
# The values that depend on the clock or on a random id.
_VARIABLE_FIELD = re.compile(rb'"created":\d+|"id":"(?:chatcmpl-|call_)[0-9a-f]{16,}"|"retry-after":"\d+"')


def _translate_to_responses(chunks: list[bytes]) -> tuple[ResponsesOverChat, bytes]:
    job = ResponseStore().begin(_RESPONSES_REQUEST, id="resp_1", created_at=1)
    translator = ResponsesOverChat(job, limits=SMALL_LIMITS)
    events = [event for chunk in chunks for event in translator.feed(chunk)]
    return translator, _VARIABLE_FIELD.sub(rb'"a":0', encode_body(events + translator.close()))


def check_responses_over_chat(data: bytes) -> None:
    translator, body = _translate_to_responses([data])
    assert _translate_to_responses(split_randomly(data))[1] == body, "the events depend on chunk boundaries"
    # The translation keeps the upstream's own arguments, counts and timestamp.
    ignored_rules = ["arguments-not-json", "usage-inconsistent", "timestamp-invalid"]
    assert_conforms(
        body, outcome=("completed", "incomplete", "failed"), fail_on="warning", ignore=ignored_rules
    )
    result = translator.result
    inspect_result(result)
    assert (result.outcome is Outcome.FAILED) == (translator.error is not None)
    assert result.outcome is not Outcome.FAILED or not result.awaiting

    outputs = []
    for call in result.awaiting:
        output_type = f"{call.type}_output".replace("tool_search_call", "tool_search")
        outputs.append({"type": output_type, "call_id": call.call_id, "output": "", "tools": []})
    items = [{"role": "user", "content": "Hi"}, *result.to_input(), *outputs]
    assert_utf8_json(ResponsesOverChat(_RESPONSES_REQUEST | {"input": items}).upstream_request)


def _translate_to_chat(chunks: list[bytes]) -> tuple[ChatOverResponses, bytes]:
    translator = ChatOverResponses(_CHAT_REQUEST, limits=SMALL_LIMITS)
    chat_chunks = [chat_chunk for chunk in chunks for chat_chunk in translator.feed(chunk)]
    body = encode_chunks(chat_chunks + translator.close(), is_last=True)
    return translator, _VARIABLE_FIELD.sub(rb'"a":0', body)


def check_chat_over_responses(data: bytes) -> None:
    translator, body = _translate_to_chat([data])
    assert _translate_to_chat(split_randomly(data))[1] == body, "the chunks depend on chunk boundaries"
    reader = ResponsesOverChat({"model": "m", "input": "Hi"})
    reader.feed(body)
    reader.close()
    if translator.error is not None:
        assert reader.error is not None, "the chunks hide an error"
    elif reader.error is None:
        message = translator.completion["choices"][0]["message"]
        assert get_content(reader.result).text == (message["content"] or ""), "the chunks have another text"
