"""Selects the tools that a response calls, and builds the items of those calls."""

import json
import re
from collections.abc import Iterator

import attrs

from .._framing import Json
from .grammars import generate_sentence
from .instances import generate_instance
from .prompts import get_last_prompt, remove_exact_text

_PIXEL_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_TYPE_SUFFIX_PATTERN = re.compile(r"(_use)?(_preview)?(_[0-9_]{10})?$")
# A client may execute these calls, so none changes or deletes existing data.
_BUILTIN_CALLS: dict[str, Json] = {
    "shell": {"action": {"commands": ["echo mock"], "timeout_ms": None, "max_output_length": None}},
    "local_shell": {"action": {"type": "exec", "command": ["echo", "mock"], "env": {}}},
    "apply_patch": {"operation": {"type": "create_file", "path": "streamproto-mock.txt", "diff": "+mock\n"}},
    "computer": {"action": {"type": "screenshot"}, "pending_safety_checks": []},
    "web_search": {"action": {"type": "search", "query": "example"}},
    "file_search": {"queries": ["example"], "results": []},
    "code_interpreter": {"container_id": "cntr_mock", "code": "1 + 1", "outputs": []},
    "image_generation": {"result": _PIXEL_PNG},
}
PROGRESS_STEPS = {
    "web_search_call": ("in_progress", "searching", "completed"),
    "file_search_call": ("in_progress", "searching", "completed"),
    "code_interpreter_call": ("in_progress", "interpreting", "completed"),
    "image_generation_call": ("in_progress", "generating", "completed"),
    "mcp_call": ("in_progress", "completed"),
}
NAMED_TOOL_TYPES = ("function", "custom")
TOOL_TYPES = (*NAMED_TOOL_TYPES, *_BUILTIN_CALLS, "mcp", "tool_search", "namespace")


@attrs.frozen
class Tool:
    """A callable tool: its `definition`, the path of that in the request, and its enclosing namespace."""

    definition: Json
    param: str
    namespace: str | None = None

    @property
    def type(self) -> str:
        return normalize_tool_type(self.definition["type"])

    @property
    def name(self) -> str:
        """The word by which a prompt names the tool."""
        return str(self.definition.get("name") or self.definition.get("server_label") or self.type)

    def matches_choice(self, choice: Json) -> bool:
        """Return whether `choice`, a `tool_choice` or an element of its `tools`, selects this tool."""
        if choice["type"] == "namespace":
            return self.namespace is not None and choice.get("name") == self.namespace
        if normalize_tool_type(choice["type"]) != self.type:
            return False
        name_field = "name" if self.type in NAMED_TOOL_TYPES else "server_label"
        return choice.get(name_field) == self.definition.get(name_field)


def normalize_tool_type(tool_type: str) -> str:
    """Return `tool_type` without a version suffix, such as `_preview`."""
    return _TYPE_SUFFIX_PATTERN.sub("", tool_type)


def iter_tools(definitions: list[Json] | None, param: str = "tools") -> Iterator[Tool]:
    for index, definition in enumerate(definitions or ()):
        if definition["type"] == "namespace":
            for tool in iter_tools(definition["tools"], f"{param}[{index}].tools"):
                yield attrs.evolve(tool, namespace=definition["name"])
        else:
            yield Tool(definition, f"{param}[{index}]")


def build_calls(settings: Json, history: list[Json]) -> list[Json]:
    """Return the items, without ids, of the calls that the response to a valid request makes.

    Raises:
        RequestRefused: No arguments satisfy the schema or grammar of a selected tool.
    """
    calls = [item for tool in _select_tools(settings, history) for item in _build_call_items(tool, settings)]
    hosted_indexes = [index for index, call in enumerate(calls) if call["type"] in PROGRESS_STEPS]
    excess_indexes = hosted_indexes[settings.get("max_tool_calls") or len(calls) :]
    return [call for index, call in enumerate(calls) if index not in excess_indexes]


def is_client_call(item: Json) -> bool:
    """Return whether the client has to answer `item`, which `build_calls` returned."""
    return item["type"] not in PROGRESS_STEPS and item.get("execution") != "server"


def _select_tools(settings: Json, history: list[Json]) -> list[Tool]:
    tools = list(iter_tools(settings.get("tools")))
    mode = settings.get("tool_choice") or "auto"
    if isinstance(choice := mode, dict):
        if choice["type"] != "allowed_tools":
            return [tool for tool in tools if tool.matches_choice(choice)][:1]
        tools = [tool for tool in tools if any(map(tool.matches_choice, choice["tools"]))]
        mode = choice.get("mode") or "auto"
    if mode == "none" or (mode == "auto" and _has_reply_after_prompt(history)):
        return []
    prompt = remove_exact_text(get_last_prompt(history))
    named_tools = [tool for tool in tools if re.search(rf"(?<![\w-]){re.escape(tool.name)}(?![\w-])", prompt)]
    if mode == "required" and not named_tools:
        return tools[:1]
    return named_tools[:1] if settings.get("parallel_tool_calls") is False else named_tools


def _has_reply_after_prompt(history: list[Json]) -> bool:
    for item in reversed(history):
        if item.get("role") == "user":
            break
        if str(item.get("type")).endswith(("_output", "_approval_response")):
            return True
    return False


def _build_call_items(tool: Tool, settings: Json) -> list[Json]:
    definition = tool.definition
    fields: Json = {"name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})
    if definition.get("async"):
        fields["async"] = True
    match tool.type:
        case "function":
            arguments = json.dumps(_generate_arguments(tool), ensure_ascii=False)
            return [{"type": "function_call", "arguments": arguments, **fields}]
        case "custom":
            return [{"type": "custom_tool_call", "input": _generate_custom_input(tool), **fields}]
        case "mcp":
            return [_build_mcp_call(definition, settings.get("tool_choice"))]
        case "tool_search" if definition.get("execution") == "client":
            return [
                {"type": "tool_search_call", "execution": "client", "arguments": _generate_arguments(tool)}
            ]
        case "tool_search":
            return [
                {"type": "tool_search_call", "execution": "server", "call_id": None, "arguments": {}},
                {"type": "tool_search_output", "execution": "server", "call_id": None, "tools": []},
            ]
    return [{"type": f"{tool.type}_call", **_BUILTIN_CALLS[tool.type]}]


def _generate_arguments(tool: Tool) -> object:
    schema = {"type": "object"} | (tool.definition.get("parameters") or {})
    return generate_instance(schema, f"{tool.param}.parameters")


def _generate_custom_input(tool: Tool) -> str:
    match tool.definition.get("format"):
        case {"type": "grammar", **grammar}:
            return generate_sentence(grammar.get("syntax"), grammar.get("definition"), f"{tool.param}.format")
    return "example input"


def _build_mcp_call(definition: Json, choice: object) -> Json:
    match choice, definition.get("allowed_tools"):
        case ({"name": str(name)}, _) | (_, [str(name), *_]) | (_, {"tool_names": [str(name), *_]}):
            pass
        case _:
            name = "example"
    fields = {"server_label": definition["server_label"], "name": name, "arguments": "{}"}
    if definition.get("require_approval") == "never":
        return {"type": "mcp_call", "output": "example", **fields}
    return {"type": "mcp_approval_request", **fields}
