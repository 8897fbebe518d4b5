"""The contenders that translate an upstream's SSE bytes into the client's.

The baselines run only their translators. LiteLLM's proxy also has `CustomStreamWrapper`, logging and hooks,
and openai-agents also has its runner. Neither translator reads or writes SSE, so the least code that does is
supplied here.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from typing import Any

import litellm
import msgspec
from agents.models.chatcmpl_stream_handler import ChatCmplStreamHandler
from litellm.completion_extras.litellm_responses_transformation.transformation import (
    OpenAiResponsesToChatCompletionStreamIterator,
)
from litellm.responses.litellm_completion_transformation.streaming_iterator import (
    LiteLLMCompletionStreamingIterator,
)
from openai._models import construct_type
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import Response

import streamproto
from streamproto.chat import ChatOverResponses, ResponsesOverChat, encode_chunks

from ..inputs.streams import Content, JsonObject
from ..timing import Contender, Job
from .content import read_chat_body, read_responses_body
from .inputs import Body, build_short_chat_request, build_short_responses_request

type Translate = Callable[[JsonObject, list[bytes]], list[bytes]]

# If a capture has no usage, LiteLLM counts the tokens, and could download the model's tokenizer for that.
litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True  # it prints to stdout for each model that it does not know


def _iterate_data(chunks: list[bytes]) -> Iterator[bytes]:
    """Yield the JSON of each event. This relies on `chunks` having one event each."""
    for chunk in chunks:
        data = chunk.partition(b"data:")[2].strip()
        if data and data != b"[DONE]":
            yield data


def _encode_model(model: Any) -> bytes:
    return b"data: %b\n\n" % model.model_dump_json(exclude_none=True, exclude_unset=True).encode()


def _serve_responses(request: JsonObject, chunks: list[bytes]) -> list[bytes]:
    translator = ResponsesOverChat(request)
    blocks = [streamproto.encode_sse(event) for chunk in chunks for event in translator.feed(chunk)]
    return blocks + [streamproto.encode_sse(event) for event in translator.close()]


class _LiteLlmChunks:
    """The part of `CustomStreamWrapper` that LiteLLM's translator uses."""

    logging_obj = None

    def __init__(self, chunks: list[bytes]) -> None:
        self._data = _iterate_data(chunks)

    def __next__(self) -> Any:
        return litellm.ModelResponseStream(**msgspec.json.decode(next(self._data)))


def _serve_responses_with_litellm(request: JsonObject, chunks: list[bytes]) -> list[bytes]:
    events = LiteLLMCompletionStreamingIterator(
        model=request.pop("model"),
        litellm_custom_stream_wrapper=_LiteLlmChunks(chunks),
        request_input=request.pop("input"),
        responses_api_request=request,
        custom_llm_provider="openai",
    )
    return [_encode_model(event) for event in events]


def _serve_responses_with_agents(request: JsonObject, chunks: list[bytes]) -> list[bytes]:
    blocks: list[bytes] = []

    async def iterate_chunks() -> AsyncIterator[object]:
        for data in _iterate_data(chunks):  # the SDK's `AsyncStream` builds its chunks in the same way
            yield construct_type(type_=ChatCompletionChunk, value=msgspec.json.decode(data))

    async def translate_chunks() -> None:
        response = Response(
            id="resp_1",
            created_at=0,
            model=request["model"],
            object="response",
            output=[],
            tool_choice="auto",
            tools=[],
            parallel_tool_calls=False,
        )
        async for event in ChatCmplStreamHandler.handle_stream(response, iterate_chunks()):
            blocks.append(_encode_model(event))

    # The coroutine never suspends, so it finishes in one step, without the cost of an event loop.
    next(translate_chunks().__await__(), None)
    return blocks


def _serve_chat(request: JsonObject, chunks: list[bytes]) -> list[bytes]:
    translator = ChatOverResponses(request)
    blocks = [encode_chunks(output) for chunk in chunks if (output := translator.feed(chunk))]
    return [*blocks, encode_chunks(translator.close(), is_last=True)]


def _serve_chat_with_litellm(request: JsonObject, chunks: list[bytes]) -> list[bytes]:
    lines = map(bytes.decode, _iterate_data(chunks))
    output: Iterable[object] = OpenAiResponsesToChatCompletionStreamIterator(lines, sync_stream=True)
    return [*map(_encode_model, output), b"data: [DONE]\n\n"]


def _create_contender(
    name: str,
    translate: Translate,
    build_request: Callable[[], JsonObject],
    read_content: Callable[[bytes], Content | None],
) -> Contender[Body]:
    def prepare_job(body: Body) -> Job:
        return partial(translate, build_request(), body.chunks)

    return Contender(name, prepare_job, lambda body, blocks: read_content(b"".join(blocks)) == body.content)


# In each list, streamproto is first.
RESPONSES_OVER_CHAT = [
    _create_contender(name, translate, build_short_responses_request, read_responses_body)
    for name, translate in [
        ("streamproto", _serve_responses),
        ("LiteLLM", _serve_responses_with_litellm),
        ("openai-agents", _serve_responses_with_agents),
    ]
]
CHAT_OVER_RESPONSES = [
    _create_contender(name, translate, build_short_chat_request, read_chat_body)
    for name, translate in [("streamproto", _serve_chat), ("LiteLLM", _serve_chat_with_litellm)]
]
