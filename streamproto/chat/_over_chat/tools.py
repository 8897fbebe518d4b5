"""Declares each tool of a request as a Chat Completions function, and maps the names in both directions."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from ..._json.codec import Json
from ...limits import Limits
from ...server._errors import RequestRefused, build_limit_rejection, format_value
from .fields import (
    get_optional_field,
    get_required_field,
    list_objects,
    record_other_fields,
    reject_unsupported,
    select_fields,
)

_MAX_NAME_LENGTH = 64
_INVALID_NAME_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_HOSTED_TYPE_PREFIXES = (
    "clock",
    "code_interpreter",
    "file_search",
    "image_generation",
    "mcp",
    "programmatic_tool_calling",
    "web_search",
    "x_search",
)
_TRANSLATED_KEYS = {"type", "name", "description", "parameters", "strict", "format", "execution"}

_STRING: Json = {"type": "string"}
_INTEGER: Json = {"type": "integer"}


def _build_schema(required_keys: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required_keys}


def _build_builtin_function(tool_type: str) -> Json:
    """Return the function for a tool whose definition only OpenAI's own models know."""
    strings = {"type": "array", "items": _STRING}
    if tool_type == "shell":
        description = "Run shell commands in order, and return their output."
        schema = _build_schema(
            ["commands"], commands=strings, timeout_ms=_INTEGER, max_output_length=_INTEGER
        )
    elif tool_type == "local_shell":
        description = "Run one program, given as its argument vector, and return its output."
        variables = {"type": "object", "additionalProperties": _STRING}
        schema = _build_schema(
            ["command"], command=strings, working_directory=_STRING, timeout_ms=_INTEGER, env=variables
        )
    elif tool_type == "apply_patch":
        description = (
            "Create, update or delete one file. To create one, diff has each line after a +. To update one, "
            "diff has hunks that begin with a line @@, in which each line follows a space (context), "
            "a - (removed) or a + (added). It has no file headers or line numbers."
        )
        operations = {"type": "string", "enum": ["create_file", "update_file", "delete_file"]}
        schema = _build_schema(["type", "path"], type=operations, path=_STRING, diff=_STRING)
    else:
        description = "Search for further tools, which you can call once they have been found."
        schema = _build_schema(["query"], query=_STRING)
    return {"description": description, "parameters": schema}


class ToolKey(NamedTuple):
    """The identity of a tool on the Responses side. A built-in tool has its type as its name."""

    type: str
    name: str
    namespace: str | None = None


class ToolTable:
    """The tools of one request.

    Attributes:
        functions: The upstream's definition of each declared tool, without its name.
        hosted_tools: The tools that were left out.
    """

    def __init__(self, omitted_params: list[str], limits: Limits) -> None:
        self.functions: dict[ToolKey, Json] = {}
        self.hosted_tools: list[Json] = []
        self._omitted_params = omitted_params
        self._max_repeated_bytes = limits.max_event_bytes
        self._repeated_bytes = 0
        self._members_by_namespace: dict[str, list[ToolKey]] = {}
        self._sorted_names: list[str] = []
        self._name_by_key: dict[ToolKey, str] = {}
        self._key_by_name: dict[str, ToolKey] = {}

    def add_tools(self, tools: list[object] | None, path: str) -> list[Json]:
        """Declare the client's tools in the list at `path`, and return them. Hosted tools are recorded."""
        client_tools = []
        for tool, tool_path in list_objects(tools, path):
            tool_type = get_required_field(tool, "type", str, tool_path)
            if _is_hosted(tool, tool_type, tool_path):
                self.hosted_tools.append(tool)
                self._omitted_params.append(tool_path)
                continue
            client_tools.append(tool)
            if tool_type == "namespace":
                self._add_namespace(tool, tool_path)
            else:
                self._add_tool(tool, tool_path, None, None)
        return client_tools

    def _add_namespace(self, tool: Json, path: str) -> None:
        namespace = _get_tool_name(tool, path)
        description = get_optional_field(tool, "description", str, path)
        members = get_required_field(tool, "tools", list, path)
        self._repeated_bytes += len(members) * (len(namespace) + len(description or ""))
        if self._repeated_bytes > self._max_repeated_bytes:
            limit = f"max_event_bytes ({self._max_repeated_bytes})"
            raise build_limit_rejection(f"the namespaces, repeated for each member, exceed {limit}")
        for member, member_path in list_objects(members, f"{path}.tools"):
            self._add_tool(member, member_path, namespace, description)
        record_other_fields(tool, {"type", "name", "description", "tools"}, path, self._omitted_params)

    def _add_tool(
        self, tool: Json, path: str, namespace: str | None, namespace_description: str | None
    ) -> None:
        tool_type = get_required_field(tool, "type", str, path)
        descriptions = [namespace_description, get_optional_field(tool, "description", str, path)]
        get_optional_field(tool, "parameters", dict, path)
        get_optional_field(tool, "strict", bool, path)
        if "direct" not in (get_optional_field(tool, "allowed_callers", list, path) or ["direct"]):
            reject_unsupported(f"{path}.allowed_callers", "a tool that only a program may call")

        if tool_type == "function":
            name = _get_tool_name(tool, path)
            function = {"parameters": _build_schema([])} | select_fields(tool, ("parameters", "strict"))
        elif tool_type == "custom":
            name = _get_tool_name(tool, path)
            function = {"parameters": _build_schema(["input"], input=_describe_custom_input(tool, path))}
        elif tool_type in ("shell", "local_shell", "apply_patch", "tool_search") and namespace is None:
            name = tool_type
            function = _build_builtin_function(tool_type) | select_fields(tool, ("parameters",))
        else:
            reject_unsupported(f"{path}.type", f"a tool of type {format_value(tool_type)}")

        if any(descriptions):
            function["description"] = "\n\n".join(filter(None, descriptions))
        self.functions[ToolKey(tool_type, name, namespace)] = function
        record_other_fields(tool, _TRANSLATED_KEYS, path, self._omitted_params)

    def assign_names(self, called_keys: list[ToolKey]) -> None:
        """Name the declared tools, and the `called_keys` of the history, which may no longer be declared.

        A name depends only on the tool and on whether another tool would have the same one. It never
        depends on their order, so it is the same in every turn.
        """
        name_by_key = {key: _build_readable_name(key) for key in (*self.functions, *called_keys)}
        name_counts = Counter(name_by_key.values())
        for key, name in name_by_key.items():
            if name_counts[name] > 1 and key != ToolKey("function", name):  # a function keeps its own name
                name = _append_digest(name, key)
                while name in name_counts:
                    name = _append_digest(name, ToolKey(key.type, name))
            self._name_by_key[key] = name

        # A model that was trained on a namespace's tools may omit the namespace.
        member_counts = Counter(key.name for key in self.functions)
        self._key_by_name = {key.name: key for key in self.functions if member_counts[key.name] == 1}
        # A client cannot answer a call of another type than `function` for a tool that it no longer declares.
        self._key_by_name |= {
            name: key
            for key, name in self._name_by_key.items()
            if key in self.functions or key.type == "function"
        }
        self._sorted_names = sorted(self._key_by_name)
        for key in self.functions:
            if key.namespace is not None:
                self._members_by_namespace.setdefault(key.namespace, []).append(key)

    def get_name(self, key: ToolKey) -> str:
        return self._name_by_key[key]

    def find_key(self, name: str) -> ToolKey | None:
        """Return the tool that the upstream calls `name`."""
        return self._key_by_name.get(name)

    def is_complete_name(self, name: str) -> bool:
        """Return True if `name` is a tool's name, and not also the prefix of another."""
        index = bisect_right(self._sorted_names, name)
        is_prefix = index < len(self._sorted_names) and self._sorted_names[index].startswith(name)
        return name in self._key_by_name and not is_prefix

    def get_members(self, namespace: str) -> list[ToolKey]:
        return self._members_by_namespace.get(namespace, [])

    def build_upstream_tool(self, key: ToolKey) -> Json:
        return {"type": "function", "function": {"name": self._name_by_key[key], **self.functions[key]}}


def _get_tool_name(tool: Json, path: str) -> str:
    name = get_required_field(tool, "name", str, path)
    if not name:
        raise RequestRefused("invalid_value", f"{path}.name must not be empty.", f"{path}.name")
    return name


def _is_hosted(tool: Json, tool_type: str, path: str) -> bool:
    if tool_type == "tool_search":
        return tool.get("execution") != "client"
    if tool_type == "shell":
        environment = get_optional_field(tool, "environment", dict, path) or {}
        return environment.get("type") not in (None, "local")
    return tool_type.startswith(_HOSTED_TYPE_PREFIXES)


def _describe_custom_input(tool: Json, path: str) -> Json:
    """Return the schema of a custom tool's text. The upstream is told its grammar, and cannot enforce it."""
    description = "The tool's entire input, as plain text."
    text_format = get_optional_field(tool, "format", dict, path) or {}
    if text_format.get("type") == "grammar":
        syntax = get_required_field(text_format, "syntax", str, f"{path}.format")
        definition = get_required_field(text_format, "definition", str, f"{path}.format")
        description += f" It must match this {syntax} grammar:\n{definition}"
    return {"type": "string", "description": description}


def _build_readable_name(key: ToolKey) -> str:
    name = f"{key.namespace}__{key.name}" if key.namespace else key.name
    if 0 < len(name) <= _MAX_NAME_LENGTH and not _INVALID_NAME_CHARACTER.search(name):
        return name
    return _append_digest(_INVALID_NAME_CHARACTER.sub("_", name), key)


def _append_digest(name: str, key: ToolKey) -> str:
    """Return `name` with a hash of `key`. A long name keeps its end, which is the more specific part."""
    suffix = "_" + hashlib.sha256(ascii(tuple(key)).encode()).hexdigest()[:10]
    stem = name[len(suffix) - _MAX_NAME_LENGTH :].lstrip(
        "0123456789_-"
    )  # some servers require a letter first
    return (stem or "tool") + suffix
