"""The contenders that translate a client's request into the upstream's, from JSON bytes to JSON bytes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from litellm.completion_extras.litellm_responses_transformation.transformation import (
    LiteLLMResponsesTransformationHandler,
)
from litellm.responses.litellm_completion_transformation.transformation import (
    LiteLLMCompletionResponsesConfig,
)

from streamproto.chat import ChatOverResponses, ResponsesOverChat

from ..inputs.streams import JsonObject
from ..timing import Contender
from .content import summarize_chat_request, summarize_responses_request
from .inputs import Request


def _build_chat_request(request: JsonObject) -> JsonObject:
    return ResponsesOverChat(request).upstream_request


def _build_chat_request_with_litellm(request: JsonObject) -> Any:
    return LiteLLMCompletionResponsesConfig.transform_responses_api_request_to_chat_completion_request(
        model=request.pop("model"),
        input=request.pop("input"),
        responses_api_request=request,
        custom_llm_provider="openai",
        stream=True,
    )


def _build_responses_request(request: JsonObject) -> JsonObject:
    return ChatOverResponses(request).upstream_request


def _build_responses_request_with_litellm(request: JsonObject) -> Any:
    return LiteLLMResponsesTransformationHandler().transform_request(
        model=request.pop("model"),
        messages=request.pop("messages"),
        optional_params=request,
        litellm_params={},
        headers={},
        litellm_logging_obj=None,
    )


def _create_contender(
    name: str, translate: Callable[[JsonObject], JsonObject], summarize: Callable[[JsonObject], object]
) -> Contender[Request]:
    def translate_bytes(data: bytes) -> bytes:
        return msgspec.json.encode(translate(msgspec.json.decode(data)))

    def is_correct(request: Request, data: bytes) -> bool:
        return summarize(msgspec.json.decode(data)) == request.summary

    return Contender(name, lambda request: partial(translate_bytes, request.data), is_correct)


# In each list, streamproto is first. openai-agents is absent, because it takes its own objects as a request.
RESPONSES_OVER_CHAT = [
    _create_contender("streamproto", _build_chat_request, summarize_chat_request),
    _create_contender("LiteLLM", _build_chat_request_with_litellm, summarize_chat_request),
]
CHAT_OVER_RESPONSES = [
    _create_contender("streamproto", _build_responses_request, summarize_responses_request),
    _create_contender("LiteLLM", _build_responses_request_with_litellm, summarize_responses_request),
]
