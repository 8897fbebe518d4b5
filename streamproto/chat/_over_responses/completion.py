"""Builds the Chat Completions form of a finished response. The last chunks of a stream use it too."""

import math
import secrets
import time

import attrs

from ..._json.codec import Json
from ..._result.result import Result
from ..._state import assembly
from ..._state.outcome import Outcome
from ..._state.records import ResponseState
from ...items import (
    Call,
    CustomToolCall,
    FunctionCall,
    Item,
    Message,
    OutputText,
    Reasoning,
    Response,
    TokenDetails,
    UrlCitation,
    Usage,
)
from .reasoning_details import build_reasoning_details
from .request import TranslatedRequest


@attrs.define
class Answer:
    """The values that are certain only when the response has ended.

    Attributes:
        message_fields: The `annotations` and `reasoning_details` of the message, if it has any.
        omitted_calls: The calls for the client that the request had no tool type for.
    """

    tool_calls: list[Json]
    message_fields: Json
    finish_reason: str
    omitted_calls: list[Call]


def build_answer(
    result: Result, state: ResponseState, request: TranslatedRequest, may_have_citations: bool
) -> Answer:
    """Return the answer of a completed or incomplete response."""
    tool_calls = []
    omitted_calls = []
    for call in result.awaiting:
        fields: Json
        if type(call) is FunctionCall:
            fields = {
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments or "{}"},
            }
        elif type(call) is CustomToolCall and request.has_custom_tools:
            fields = {"type": "custom", "custom": {"name": call.name, "input": call.input}}
        else:
            omitted_calls.append(call)
            continue
        tool_calls.append({"id": call.call_id or f"call_{secrets.token_hex(12)}", **fields})

    # `result.output` would assemble every item, which takes longer than the rest of a short stream.
    message_fields: Json = {}
    if may_have_citations and (annotations := _translate_citations(result.output)):
        message_fields["annotations"] = annotations
    if reasoning_states := [item for item in state.get_items() if item.type == "reasoning"]:
        items = assembly.assemble_items(reasoning_states, state.outcome)
        # The encrypted content of an unfinished item may be partial, and would fail the next request.
        finished_items = [item for item in items if type(item) is Reasoning and item.status != "incomplete"]
        if reasoning_details := build_reasoning_details(finished_items, bool(tool_calls)):
            message_fields["reasoning_details"] = reasoning_details

    finish_reason = "tool_calls" if tool_calls else "stop"
    if state.outcome is Outcome.INCOMPLETE:
        details = state.response and state.response.incomplete_details
        finish_reason = "content_filter" if details and details.reason == "content_filter" else "length"
    return Answer(tool_calls, message_fields, finish_reason, omitted_calls)


def build_header(response: Response | None, request: TranslatedRequest) -> Json:
    """Return the fields that identify a completion, which all of its chunks repeat."""
    response = response or Response()
    created_at = response.created_at
    if not created_at or (isinstance(created_at, float) and not math.isfinite(created_at)):
        created_at = time.time()
    return {
        "id": response.id or f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion.chunk",
        "created": int(created_at),
        "model": response.model or request.model,
    }


def read_service_tier(response: Response | None, request: TranslatedRequest) -> Json:
    """Return the `service_tier` field, which is reported only to a client that has requested a tier."""
    if response is None or "service_tier" not in request.upstream_request:
        return {}
    service_tier = response.get("service_tier")
    return {"service_tier": service_tier} if isinstance(service_tier, str) else {}


def build_completion(
    header: Json, result: Result, answer: Answer, reasoning: str, logprobs: list[Json] | None
) -> Json:
    """Return the unstreamed `chat.completion` object."""
    text = result.text
    refusal = result.refusal
    content = None if not text and (answer.tool_calls or refusal) else text
    message: Json = {"role": "assistant", "content": content, "refusal": refusal, **answer.message_fields}
    if reasoning:
        message["reasoning_content"] = reasoning
    if answer.tool_calls:
        message["tool_calls"] = answer.tool_calls
    choice = {
        "index": 0,
        "message": message,
        "logprobs": None if logprobs is None else {"content": logprobs, "refusal": None},
        "finish_reason": answer.finish_reason,
    }
    completion = header | {"object": "chat.completion", "choices": [choice]}
    if result.usage is not None:
        completion["usage"] = translate_usage(result.usage)
    return completion


def translate_usage(usage: Usage) -> Json:
    input_tokens = usage.input_tokens or 0
    output_tokens = usage.output_tokens or 0
    chat_usage: Json = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": usage.total_tokens or input_tokens + output_tokens,
    }
    if counts := _read_token_counts(usage.input_tokens_details):
        chat_usage["prompt_tokens_details"] = counts
    if counts := _read_token_counts(usage.output_tokens_details):
        chat_usage["completion_tokens_details"] = counts
    return chat_usage


def _read_token_counts(details: TokenDetails | None) -> Json:
    """The counts have the same names in both APIs."""
    fields = {} if details is None else details.to_dict()
    return {name: count for name, count in fields.items() if type(count) is int}


def select_text_parts(output: list[Item]) -> list[OutputText]:
    parts = [part for item in output if isinstance(item, Message) for part in item.content]
    return [part for part in parts if isinstance(part, OutputText)]


def _translate_citations(output: list[Item]) -> list[Json]:
    """Return the URL citations, with indexes into the whole content instead of into their own part."""
    citations = []
    part_offset = 0
    for part in select_text_parts(output):
        for annotation in part.annotations:
            if isinstance(annotation, UrlCitation) and annotation.url:
                citation = {
                    "url": annotation.url,
                    "title": annotation.title or "",
                    "start_index": part_offset + (annotation.start_index or 0),
                    "end_index": part_offset + (annotation.end_index or 0),
                }
                citations.append({"type": "url_citation", "url_citation": citation})
        part_offset += len(part.text)
    return citations
