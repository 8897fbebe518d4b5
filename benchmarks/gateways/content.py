"""Extracts what a translation must preserve from bodies and requests. It does not use streamproto."""

from collections import defaultdict
from typing import Any

import msgspec

from ..inputs.streams import Content, JsonObject


def _decode_blocks(body: bytes) -> list[JsonObject]:
    payloads = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
    return [msgspec.json.decode(payload) for payload in payloads if payload != b"[DONE]"]


def _sort_by_index(arguments_by_index: dict[int, str]) -> list[str]:
    return [arguments for _, arguments in sorted(arguments_by_index.items())]


def read_chat_body(body: bytes) -> Content | None:
    """Return the content of the deltas, or None if no chunk has a `finish_reason`."""
    choices = [choice for chunk in _decode_blocks(body) for choice in chunk.get("choices") or ()]
    if not any(choice.get("finish_reason") for choice in choices):
        return None
    text = ""
    arguments_by_index: defaultdict[int, str] = defaultdict(str)
    for choice in choices:
        text += choice["delta"].get("content") or ""
        for call in choice["delta"].get("tool_calls") or ():
            arguments_by_index[call["index"]] += call["function"].get("arguments") or ""
    return Content(text, _sort_by_index(arguments_by_index))


def read_responses_body(body: bytes) -> Content | None:
    """Return the content of the deltas, or None unless a successful terminal event has the same content."""
    events = _decode_blocks(body)
    if events[-1]["type"] not in ("response.completed", "response.incomplete"):
        return None
    text = ""
    arguments_by_index: defaultdict[int, str] = defaultdict(str)
    for event in events:
        if event["type"] == "response.output_text.delta":
            text += event["delta"]
        elif event["type"] == "response.function_call_arguments.delta":
            arguments_by_index[event["output_index"]] += event["delta"]
    content = Content(text, _sort_by_index(arguments_by_index))

    output = events[-1]["response"]["output"]
    final_text = "".join(_join_text(item["content"]) for item in output if item["type"] == "message")
    final_arguments = [item["arguments"] for item in output if item["type"] == "function_call"]
    return content if content == Content(final_text, final_arguments) else None


def _join_text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())


def summarize_chat_request(request: JsonObject) -> list[tuple[object, ...]]:
    """Return the tools, texts, calls and call outputs, in a form that is the same for both APIs."""
    functions = [tool["function"] for tool in request["tools"]]
    entries: list[tuple[object, ...]] = [("tool", tool["name"], tool["parameters"]) for tool in functions]
    for message in request["messages"]:
        text = _join_text(message.get("content"))
        if message["role"] == "tool":
            entries.append(("output", message["tool_call_id"], text))
        elif text:
            entries.append((message["role"], text))
        for call in message.get("tool_calls") or ():
            entries.append(("call", call["id"], call["function"]["name"], call["function"]["arguments"]))
    return entries


def summarize_responses_request(request: JsonObject) -> list[tuple[object, ...]]:
    """Like `summarize_chat_request`. The instructions count as a system message."""
    tools = request["tools"]
    entries: list[tuple[object, ...]] = [("tool", tool["name"], tool["parameters"]) for tool in tools]
    if request.get("instructions"):
        entries.append(("system", request["instructions"]))
    for item in request["input"]:
        if item.get("type") == "function_call":
            entries.append(("call", item["call_id"], item["name"], item["arguments"]))
        elif item.get("type") == "function_call_output":
            entries.append(("output", item["call_id"], _join_text(item["output"])))
        else:
            entries.append((item["role"], _join_text(item["content"])))
    return entries
