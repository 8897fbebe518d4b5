"""Translates a Responses request. Each setting is translated, recorded as omitted, or rejected."""

from ..._json.codec import Json
from ...limits import Limits
from ...server import RequestRefused
from ...server._errors import format_value
from .compaction import SUMMARY_REQUEST
from .fields import get_optional_field, get_required_field, list_objects, reject_unsupported, select_fields
from .messages import MessageBuilder
from .tools import ToolKey, ToolTable

_COPIED_KEYS = (
    "frequency_penalty",
    "moderation",
    "presence_penalty",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "temperature",
    "top_p",
    "user",
    # These are not in the Responses API. A client that sends one means it for the server of an open model.
    "chat_template_kwargs",
    "logit_bias",
    "min_p",
    "repetition_penalty",
    "seed",
    "stop",
    "top_k",
)
_STRING_KEYS = ("prompt_cache_key", "prompt_cache_retention", "safety_identifier", "user")
_TRANSLATED_KEYS = (
    "include",
    "input",
    "instructions",
    "max_output_tokens",
    "model",
    "parallel_tool_calls",
    "reasoning",
    "text",
    "tool_choice",
    "tools",
    "top_logprobs",
    "truncation",
)
# These are for the gateway itself, and do not affect what the model generates.
_GATEWAY_KEYS = ("background", "metadata", "previous_response_id", "store", "stream")
# `max_tool_calls` counts only the calls of hosted tools.
_OMITTED_KEYS = ("client_metadata", "max_tool_calls", "stream_options")
_OMITTED_REASONING_KEYS = ("context", "generate_summary", "summary")
_KNOWN_KEYS = frozenset((*_COPIED_KEYS, *_TRANSLATED_KEYS, *_GATEWAY_KEYS, *_OMITTED_KEYS))

_LOGPROBS = "message.output_text.logprobs"
_ENCRYPTED_REASONING = "reasoning.encrypted_content"


class TranslatedRequest:
    """The upstream's request, and what is needed to translate its answer.

    Args:
        settings: The fields of the request, whose types have been checked.
        items: The whole history, each item with its path in the request.
        limits: The limit on the size of the tools.

    Attributes:
        body: The Chat Completions request.
        echoed_tools: The request's `tools` without the hosted ones.
        used_call_ids: The ids of the calls in the history.
        is_compaction: The last item is a `compaction_trigger`, so `body` asks for a summary.
        includes_encrypted_reasoning: The client will return `encrypted_content`, and perhaps nothing else.

    Raises:
        RequestRefused: The request is invalid, or cannot be translated.
    """

    def __init__(self, settings: Json, items: list[tuple[Json, str]], limits: Limits) -> None:
        self._settings = settings
        self.omitted_params: list[str] = []
        self._check_keys()
        self.is_compaction = bool(items) and items[-1][0].get("type") == "compaction_trigger"
        if self.is_compaction:
            items = items[:-1]

        self.tools = ToolTable(self.omitted_params, limits)
        self.echoed_tools = self.tools.add_tools(settings.get("tools"), "tools")
        builder = MessageBuilder(self.tools, self.omitted_params)
        for item, path in (*_list_instructions(settings.get("instructions")), *items):
            builder.add_item(item, path)
        self.used_call_ids = set(builder.call_by_id)

        self.body: Json = {
            "model": get_required_field(settings, "model", str, ""),
            "messages": builder.build_messages(),
            "stream": True,
            "stream_options": {"include_usage": True},
            **select_fields(settings, _COPIED_KEYS),
        }
        for key in _STRING_KEYS:
            get_optional_field(settings, key, str, "")
        if not self.body["messages"]:
            raise RequestRefused("missing_required_parameter", "input must have a message.", "input")
        if settings.get("max_output_tokens") is not None:
            # Many servers ignore its successor, `max_completion_tokens`, without an error.
            self.body["max_tokens"] = settings["max_output_tokens"]
        self._translate_tools()
        self._translate_reasoning(settings.get("reasoning") or {})
        self._translate_text(settings.get("text") or {})
        included_names = get_optional_field(settings, "include", list, "") or []
        self._translate_include(included_names)
        self.includes_encrypted_reasoning = _ENCRYPTED_REASONING in included_names
        if self.is_compaction:
            self._request_summary()

    def _request_summary(self) -> None:
        self.body["messages"].append({"role": "user", "content": SUMMARY_REQUEST})
        for key in "response_format", "stop":  # these describe an answer, and would corrupt a summary
            self.body.pop(key, None)
        # The tools stay declared: some servers reject calls to unknown tools, and others cache the prefix.
        if "tools" in self.body:
            self.body["tool_choice"] = "none"

    def _check_keys(self) -> None:
        for key, value in self._settings.items():
            if value is None or value == []:
                continue
            if key not in _KNOWN_KEYS:
                reject_unsupported(key, "this parameter", "unsupported_parameter")
            if key in _OMITTED_KEYS:
                self.omitted_params.append(key)
        if self._settings.get("truncation") not in (None, "disabled"):
            reject_unsupported("truncation", "truncating the input")

    def _translate_tools(self) -> None:
        choice = self._settings.get("tool_choice")
        keys = list(self.tools.functions)
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            # Few servers know `allowed_tools`, so the other tools are not declared.
            references = list_objects(
                get_required_field(choice, "tools", list, "tool_choice"), "tool_choice.tools"
            )
            # A namespace may be listed many times. Its first member identifies it.
            groups = [self._find_tools(reference, path) for reference, path in references]
            unique_groups = {(group[0], len(group)): group for group in groups if group}
            allowed_keys = {key for group in unique_groups.values() for key in group}
            keys = [key for key in keys if key in allowed_keys]
            choice = get_optional_field(choice, "mode", str, "tool_choice") or "auto"

        if isinstance(choice, dict):
            chosen_keys = self._find_tools(choice, "tool_choice")
            if len(chosen_keys) != 1:
                reject_unsupported("tool_choice", "a choice of a hosted tool, or of several tools")
            choice = {"type": "function", "function": {"name": self.tools.get_name(chosen_keys[0])}}
        elif choice not in (None, "auto", "none", "required"):
            reject_unsupported("tool_choice", format_value(choice))
        elif choice == "required" and not keys:
            reject_unsupported("tool_choice", "requiring a call when there is no tool for the client")

        if keys:  # servers reject the other two fields without `tools`
            self.body["tools"] = [self.tools.build_upstream_tool(key) for key in keys]
            self.body |= select_fields(self._settings, ("parallel_tool_calls",))
            if choice is not None:
                self.body["tool_choice"] = choice

    def _find_tools(self, reference: Json, path: str) -> list[ToolKey]:
        """Return the tools that an entry of `tool_choice` names. There are none for a hosted tool."""
        tool_type = get_required_field(reference, "type", str, path)
        name = get_optional_field(reference, "name", str, path) or tool_type
        key = ToolKey(tool_type, name, get_optional_field(reference, "namespace", str, path))
        if tool_type == "namespace":
            keys = self.tools.get_members(name)
        elif key in self.tools.functions:
            keys = [key]
        else:
            member_key = None if key.namespace else self.tools.find_key(name)
            keys = [member_key] if member_key in self.tools.functions and member_key.type == tool_type else []
        if not keys and tool_type in ("function", "custom", "namespace"):
            raise RequestRefused(
                "invalid_value", f"{path} names {format_value(name)}, which is no tool.", path
            )
        return keys

    def _translate_reasoning(self, reasoning: Json) -> None:
        for key in select_fields(reasoning, tuple(reasoning)):
            if key == "effort":
                self.body["reasoning_effort"] = get_required_field(reasoning, key, str, "reasoning")
            elif key in _OMITTED_REASONING_KEYS:
                self.omitted_params.append(f"reasoning.{key}")
            else:
                reject_unsupported(f"reasoning.{key}", "this parameter", "unsupported_parameter")

    def _translate_text(self, text: Json) -> None:
        for key in select_fields(text, tuple(text)):
            if key not in ("format", "verbosity"):
                reject_unsupported(f"text.{key}", "this parameter", "unsupported_parameter")
        if verbosity := get_optional_field(text, "verbosity", str, "text"):
            self.body["verbosity"] = verbosity
        text_format = get_optional_field(text, "format", dict, "text") or {"type": "text"}
        format_type = get_required_field(text_format, "type", str, "text.format")
        if format_type == "json_schema":
            get_required_field(text_format, "schema", dict, "text.format")
            get_optional_field(text_format, "name", str, "text.format")
            schema = {"name": "response"} | select_fields(
                text_format, ("name", "description", "schema", "strict")
            )
            self.body["response_format"] = {"type": format_type, "json_schema": schema}
        elif format_type == "json_object":
            self.body["response_format"] = {"type": format_type}
        elif format_type != "text":
            reject_unsupported("text.format.type", format_value(format_type))

    def _translate_include(self, included_names: list[object]) -> None:
        top_logprobs = self._settings.get("top_logprobs")
        if top_logprobs or _LOGPROBS in included_names:
            self.body["logprobs"] = True
        if top_logprobs:
            self.body["top_logprobs"] = top_logprobs
        for index, name in enumerate(included_names):
            if name not in (_LOGPROBS, _ENCRYPTED_REASONING):  # the others are details of hosted tools
                self.omitted_params.append(f"include[{index}]")


def _list_instructions(instructions: str | list[object] | None) -> list[tuple[Json, str]]:
    if isinstance(instructions, str):
        return [({"role": "system", "content": instructions}, "instructions")] if instructions else []
    return list_objects(instructions, "instructions")
