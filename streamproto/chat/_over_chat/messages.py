"""Translates input items to Chat Completions messages.

Responses has one item for each piece of a turn, and a call's output may come at any later position. Chat
Completions has one assistant message for the turn, which its calls' outputs must follow directly. So items
are first grouped into turns, and the messages are built when all the outputs and tools are known.
"""

from ..._json.codec import Json, dump_json
from ...server import RequestRefused
from ...server._errors import format_value
from .compaction import build_summary_message
from .content import join_text, translate_parts
from .fields import (
    get_optional_field,
    get_required_field,
    list_objects,
    record_other_fields,
    reject_unsupported,
    select_fields,
)
from .reasoning_state import ReasoningState, decode_state, merge_details
from .tools import ToolKey, ToolTable

# The tool's type, and the field that has the call's arguments.
_TOOL_BY_CALL_TYPE = {
    "function_call": ("function", "arguments"),
    "custom_tool_call": ("custom", "input"),
    "shell_call": ("shell", "action"),
    "local_shell_call": ("local_shell", "action"),
    "apply_patch_call": ("apply_patch", "operation"),
    "tool_search_call": ("tool_search", "arguments"),
}
_OUTPUT_TYPES = {
    "function_call_output",
    "custom_tool_call_output",
    "shell_call_output",
    "local_shell_call_output",
    "apply_patch_call_output",
    "tool_search_output",
}
_MESSAGE_KEYS = {"type", "id", "status", "role", "content"}
_PENDING_OUTPUT = "The call is still running. Its output will replace this text."
_ATTACHMENT_OUTPUT = "The output is attached to the next message."


class _Call:
    """A call in the history.

    Attributes:
        output_parts: The content of its outputs, or None if it has had none. Codex sends several.
    """

    __slots__ = ("arguments", "call_id", "is_async", "key", "output_parts", "path")

    def __init__(self, call_id: str, key: ToolKey, arguments: str, is_async: bool, path: str) -> None:
        self.call_id = call_id
        self.key = key
        self.arguments = arguments
        self.is_async = is_async
        self.path = path
        self.output_parts: list[Json] | None = None


class _AssistantTurn:
    """Consecutive reasoning, assistant messages and calls."""

    __slots__ = ("calls", "ends_with_message", "reasoning", "texts")

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.ends_with_message = False
        self.calls: list[_Call] = []
        self.reasoning: list[tuple[Json, str]] = []  # each item, with its path

    def add_text(self, text: str, has_phase: bool) -> None:
        """Append a message. One that only a call or reasoning has split from the last needs no separator."""
        if text:
            if self.texts and (self.ends_with_message or has_phase):
                self.texts.append("\n\n")
            self.texts.append(text)
            self.ends_with_message = True

    def add_call(self, call: _Call) -> None:
        self.calls.append(call)
        self.ends_with_message = False

    def add_reasoning(self, item: Json, path: str) -> None:
        self.reasoning.append((item, path))
        self.ends_with_message = False


class MessageBuilder:
    """Collects the items of one request. Tools that the items declare are added to `tools`.

    Attributes:
        call_by_id: The latest call with each `call_id`. Some servers reuse an id in every turn.
    """

    def __init__(self, tools: ToolTable, omitted_params: list[str]) -> None:
        self._tools = tools
        self._omitted_params = omitted_params
        self._system_texts: list[str] = []
        self._entries: list[Json | _AssistantTurn] = []
        self._turn: _AssistantTurn | None = None
        self._called_keys: list[ToolKey] = []
        self._has_summary = False
        self._summary_index = 0  # in `_entries`
        self.call_by_id: dict[str, _Call] = {}

    def add_item(self, item: Json, path: str) -> None:
        item_type = get_optional_field(item, "type", str, path) or "message"
        if item_type == "message":
            self._add_message(item, path)
        elif item_type == "reasoning":
            self._get_turn().add_reasoning(item, path)
        elif item_type in _TOOL_BY_CALL_TYPE:
            self._add_call(item, item_type, path)
        elif item_type in _OUTPUT_TYPES:
            self._add_output(item, item_type, path)
        elif item_type == "compaction":
            self._add_compaction(item, path)
        elif item_type == "additional_tools":
            self._tools.add_tools(get_required_field(item, "tools", list, path), f"{path}.tools")
        else:
            reject_unsupported(path, f"an item of type {format_value(item_type)}")

    def _get_turn(self) -> _AssistantTurn:
        if self._turn is None:
            self._turn = _AssistantTurn()
            self._entries.append(self._turn)
        return self._turn

    def _add_message(self, item: Json, path: str) -> None:
        role = get_required_field(item, "role", str, path)
        content = item.get("content")
        content_path = f"{path}.content"
        record_other_fields(item, _MESSAGE_KEYS, path, self._omitted_params)
        if role == "assistant":
            text = join_text(content, content_path, "", self._omitted_params)
            self._get_turn().add_text(text, has_phase=bool(item.get("phase")))
            return
        self._turn = None
        if role == "user":
            parts = translate_parts(content, content_path, self._omitted_params)
            is_one_text = len(parts) == 1 and parts[0]["type"] == "text"
            self._entries.append({"role": role, "content": parts[0]["text"] if is_one_text else parts or ""})
        elif role in ("system", "developer"):  # many servers reject the role `developer`
            text = join_text(content, content_path, "\n\n", self._omitted_params)
            if self._entries:
                self._entries.append({"role": "system", "content": text})
            else:  # many chat templates accept only one leading system message
                self._system_texts.append(text)
        else:
            reject_unsupported(f"{path}.role", f"the role {format_value(role)}")

    def _add_compaction(self, item: Json, path: str) -> None:
        """Replace the model's earlier turns, and any earlier summary, with the summary in `item`."""
        self._turn = None
        summarized_entries = self._entries[self._summary_index :]
        del self._entries[self._summary_index :]
        if self._has_summary:
            del summarized_entries[0]
        self._entries += [entry for entry in summarized_entries if _survives_compaction(entry)]
        self._summary_index = len(self._entries)
        self._has_summary = True
        self._entries.append(build_summary_message(item, path))

    def _add_call(self, item: Json, item_type: str, path: str) -> None:
        tool_type, arguments_key = _TOOL_BY_CALL_TYPE[item_type]
        if tool_type == "tool_search" and item.get("execution") == "server":
            reject_unsupported(path, "a tool search that another server ran")
        call_id = get_required_field(item, "call_id", str, path)
        if tool_type == "function" or tool_type == "custom":
            name = get_required_field(item, "name", str, path)
            key = ToolKey(tool_type, name, get_optional_field(item, "namespace", str, path) or None)
            text = get_required_field(item, arguments_key, str, path)
            arguments = dump_json({"input": text}).decode() if tool_type == "custom" else text or "{}"
        else:
            key = ToolKey(tool_type, tool_type)
            fields = get_required_field(item, arguments_key, dict, path)
            arguments = dump_json(select_fields(fields, tuple(fields))).decode()
        call = _Call(call_id, key, arguments, item.get("async") is True, path)
        self._get_turn().add_call(call)
        self._called_keys.append(key)
        self.call_by_id[call_id] = call

    def _add_output(self, item: Json, item_type: str, path: str) -> None:
        self._turn = None
        id_key = "id" if item_type == "local_shell_call_output" and not item.get("call_id") else "call_id"
        call_id = get_required_field(item, id_key, str, path)
        call = self.call_by_id.get(call_id)
        if call is None:
            message = f"{path} answers call_id={format_value(call_id)}, which no earlier call has."
            raise RequestRefused("unknown_tool_call", message, f"{path}.{id_key}")

        output = item.get("output")
        if item_type == "tool_search_output":
            tools = self._tools.add_tools(get_required_field(item, "tools", list, path), f"{path}.tools")
            names = ", ".join([str(tool.get("name") or tool["type"]) for tool in tools])
            output = (
                f"These tools or namespaces are now available: {names}" if tools else "No tool was found."
            )
        elif item_type == "apply_patch_call_output":
            output = dump_json({"status": item.get("status"), "output": output}).decode()
        elif item_type == "shell_call_output":
            output = dump_json(output).decode()
        if call.output_parts is None:
            call.output_parts = []
        call.output_parts += translate_parts(output, f"{path}.output", self._omitted_params)

    def build_messages(self) -> list[Json]:
        """Name the tools, and return the messages.

        Raises:
            RequestRefused: A call that is not `async` has no output.
        """
        self._tools.assign_names(self._called_keys)
        messages: list[Json] = []
        if self._system_texts:
            messages.append({"role": "system", "content": "\n\n".join(self._system_texts)})
        for entry in self._entries:
            if not isinstance(entry, _AssistantTurn):
                messages.append(entry)
            elif entry.calls:
                messages.append(self._build_calling_message(entry))
                messages += _build_output_messages(entry.calls)
            else:  # only a tool loop needs earlier reasoning, and some servers reject it elsewhere
                self._omitted_params += [path for _, path in entry.reasoning]
                if entry.texts:
                    messages.append({"role": "assistant", "content": "".join(entry.texts)})
        return messages

    def _build_calling_message(self, turn: _AssistantTurn) -> Json:
        message: Json = {"role": "assistant", "content": "".join(turn.texts) or None}
        extra_content_by_call_id = self._restore_reasoning(message, turn.reasoning) if turn.reasoning else {}
        message["tool_calls"] = []
        for call in turn.calls:
            function = {"name": self._tools.get_name(call.key), "arguments": call.arguments}
            tool_call = {"id": call.call_id, "type": "function", "function": function}
            if call.call_id in extra_content_by_call_id:
                tool_call["extra_content"] = extra_content_by_call_id[call.call_id]
            message["tool_calls"].append(tool_call)
        return message

    def _restore_reasoning(self, message: Json, items: list[tuple[Json, str]]) -> Json:
        """Add the reasoning to `message` as the upstream sent it. Return its calls' `extra_content`."""
        texts = []
        key = "reasoning_content"
        extra_content_by_call_id: Json = {}
        for item, path in items:
            encrypted_content = get_optional_field(item, "encrypted_content", str, path)
            state = decode_state(encrypted_content) if encrypted_content else ReasoningState()
            if state is None:
                self._omitted_params.append(f"{path}.encrypted_content")
                state = ReasoningState()
            text = state.text or _read_texts(item, "content", path) or _read_texts(item, "summary", path)
            if text:
                texts.append(text)
                key = state.key
            for opaque_key, value in state.opaque_fields.items():
                if isinstance(value, list) and isinstance(message.get(opaque_key), list):
                    message[opaque_key] += value
                else:
                    message[opaque_key] = value
            extra_content_by_call_id |= state.extra_content_by_call_id

        for opaque_key in "reasoning_details", "thinking_blocks":
            if isinstance(message.get(opaque_key), list):  # a signature may be in a later item than its text
                message[opaque_key] = merge_details(message[opaque_key])
        if texts and key == "content":
            thinking_part = {"type": "thinking", "thinking": [{"type": "text", "text": "".join(texts)}]}
            text_parts = [{"type": "text", "text": message["content"]}] if message["content"] else []
            message["content"] = [thinking_part, *text_parts]
        elif texts:
            message[key] = "".join(texts)
        return extra_content_by_call_id


def _survives_compaction(entry: Json | _AssistantTurn) -> bool:
    """Return True for the client's own messages, and for a turn with a call whose output is still to come."""
    return not isinstance(entry, _AssistantTurn) or any([call.output_parts is None for call in entry.calls])


def _read_texts(item: Json, key: str, path: str) -> str:
    parts = list_objects(get_optional_field(item, key, list, path), f"{path}.{key}")
    return "\n\n".join([get_required_field(part, "text", str, part_path) for part, part_path in parts])


def _build_output_messages(calls: list[_Call]) -> list[Json]:
    """Return a `tool` message for each call. Those hold only text, so images and files follow as a user's."""
    messages: list[Json] = []
    attachments: list[Json] = []
    for call in calls:
        if call.output_parts is not None:
            text = "\n".join([part["text"] for part in call.output_parts if part["type"] == "text"])
            other_parts = [part for part in call.output_parts if part["type"] != "text"]
            if other_parts:
                attachments += [{"type": "text", "text": f"The output of call {call.call_id}:"}, *other_parts]
                text = text or _ATTACHMENT_OUTPUT
        elif call.is_async:
            text = _PENDING_OUTPUT
        else:
            message = f"{call.path} has call_id={format_value(call.call_id)}, which no output answers."
            raise RequestRefused("missing_tool_output", message, call.path)
        messages.append({"role": "tool", "tool_call_id": call.call_id, "content": text})
    if attachments:
        messages.append({"role": "user", "content": attachments})
    return messages
