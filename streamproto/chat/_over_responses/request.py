"""Translates a Chat Completions request to a Responses request."""

import attrs

from ..._json.codec import Json
from .fields import NUMBER, FieldReader, JsonType
from .messages import translate_messages
from .tools import translate_tool_settings

# These have the same name and meaning in both APIs.
_COPIED_FIELDS: dict[str, JsonType] = {
    "metadata": dict,
    "prompt_cache_key": str,
    "prompt_cache_options": dict,
    "prompt_cache_retention": str,
    "safety_identifier": str,
    "service_tier": str,
    "store": bool,
    "temperature": NUMBER,
    "top_logprobs": int,
    "top_p": NUMBER,
    "user": str,
}
# Hints: an answer that ignores them is still a correct answer to the request.
_OMITTED_KEYS = ("prediction", "seed")
# Settings that Responses lacks, with the values that request its own behavior.
_DEFAULTS: Json = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "modalities": ["text"]}


@attrs.define
class TranslatedRequest:
    """The upstream request, and the client's settings that determine the form of the answer."""

    upstream_request: Json
    omitted_params: tuple[str, ...]
    model: str
    is_streamed: bool
    includes_usage: bool
    includes_logprobs: bool
    has_custom_tools: bool


def translate_request(chat_request: object) -> TranslatedRequest:
    """Translate `chat_request` without modifying it.

    Raises:
        RequestRefused: It is malformed, or has a setting that Responses cannot express.
    """
    omitted_params: list[str] = []
    request = FieldReader(chat_request, "", omitted_params)
    model = request.pop_required("model", str)
    # Chat Completions stores nothing by default, whereas Responses stores every response.
    upstream_request = {"model": model, "input": translate_messages(request), "stream": True, "store": False}
    upstream_request |= request.pop_fields(_COPIED_FIELDS)
    upstream_request |= translate_tool_settings(request)

    for key in "max_tokens", "max_completion_tokens":  # the newer name takes precedence
        if (token_limit := request.pop_optional(key, int)) is not None:
            upstream_request["max_output_tokens"] = token_limit
    if text_settings := _translate_text_settings(request):
        upstream_request["text"] = text_settings

    included_fields = []
    if effort := request.pop_optional("reasoning_effort", str):
        upstream_request["reasoning"] = {"effort": effort}
        # Some servers send it only on request. A model without reasoning may reject it.
        if effort != "none":
            included_fields.append("reasoning.encrypted_content")
    if includes_logprobs := bool(request.pop_optional("logprobs", bool)):
        included_fields.append("message.output_text.logprobs")
    elif upstream_request.get("top_logprobs"):
        request.reject_field("top_logprobs", "requires logprobs=true")
    if included_fields:
        upstream_request["include"] = included_fields

    is_streamed = bool(request.pop_optional("stream", bool))
    includes_usage = False
    if stream_options := request.pop_optional_object("stream_options"):
        includes_usage = bool(stream_options.pop_optional("include_usage", bool))
        stream_options.finish_object(("include_obfuscation",), {"include_obfuscation": False})
    request.finish_object(_OMITTED_KEYS, _DEFAULTS)

    has_custom_tools = any([tool["type"] == "custom" for tool in upstream_request.get("tools", ())])
    return TranslatedRequest(
        upstream_request,
        tuple(omitted_params),
        model,
        is_streamed,
        includes_usage,
        includes_logprobs,
        has_custom_tools,
    )


def _translate_text_settings(request: FieldReader) -> Json:
    text_settings: Json = {}
    if verbosity := request.pop_optional("verbosity", str):
        text_settings["verbosity"] = verbosity
    if response_format := request.pop_optional_object("response_format"):
        format_type = response_format.pop_choice("type", ("text", "json_object", "json_schema"))
        text_format: Json = {"type": format_type}
        if format_type == "json_schema":
            definition = response_format.pop_object("json_schema")
            # Both fields are optional only in Chat Completions.
            text_format |= {"name": definition.pop_required("name", str), "schema": {}, "strict": False}
            text_format |= definition.pop_fields({"description": str, "schema": dict, "strict": bool})
            definition.finish_object()
        response_format.finish_object()
        text_settings["format"] = text_format
    return text_settings
