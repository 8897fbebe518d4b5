"""The call writers for the tools that the API defines. A call's arguments become one field of its item."""

from typing import Any

from ..._json.codec import Json, dump_json
from ..._util.text import replace_surrogates, split_trailing_surrogate
from .call_writers import ExtractingWriter
from .json_strings import StringFragment
from .output import Output
from .text import TextWriter
from .tools import ToolKey


class _BuiltinCallWriter(ExtractingWriter):
    """The base class. The item has the type `item_type`, and the arguments in the field `payload_key`."""

    item_type: str
    payload_key: str

    def __init__(self, output: Output, text_writer: TextWriter, key: ToolKey, call_id: str) -> None:
        super().__init__(output, text_writer, key, call_id)
        self._address: Json = {}  # empty until the item has been added
        self._payload: Json = {}
        self._streamed_values: list[list[str]] = []
        self._pending_surrogate = ""

    def _build_payload(self, fields: Json) -> Json:
        """Return the value of `payload_key` for the complete arguments, or raise `ValueError`."""
        raise NotImplementedError

    def _add_item(self, payload: Json) -> None:
        item = {"type": self.item_type, "call_id": self._call_id, self.payload_key: payload, **self._fields}
        self._text_writer.flush_before_call()
        self._output.events += self._writer.begin_item(item)
        added_event = self._output.events[-1]
        assert added_event.item is not None
        self._address = {"item_id": added_event.item.id, "output_index": added_event.output_index}

    def _send_event(self, event_type: str, **fields: object) -> None:
        self._output.events += self._writer.send(
            {"type": f"response.{event_type}", **self._address, **fields}
        )

    def _stream_text(self, event_type: str, fragment: StringFragment, **fields: object) -> None:
        if fragment.is_first:
            self._streamed_values.append([])
            self._pending_surrogate = ""
        text, self._pending_surrogate = split_trailing_surrogate(self._pending_surrogate + fragment.text)
        if text:
            self._output.reserve_text(text)
            self._streamed_values[-1].append(text)
            self._send_event(event_type, delta=text, **fields)

    def _check_streamed_values(self, final_values: list[str]) -> None:
        streamed_values = ["".join(fragments) for fragments in self._streamed_values]
        if streamed_values and streamed_values != final_values:
            raise ValueError("its arguments repeat a key, or have an unpaired surrogate")

    def _handle_fragment(self, fragment: StringFragment) -> None:
        """The API has no delta event for this tool."""

    def parse_arguments(self, arguments: str, is_finished: bool) -> None:
        self._payload = self._build_payload(self._load_object(arguments))

    def finish_call(self) -> None:
        if not self._address:
            self._add_item(self._payload)
        item_id = self._address["item_id"]
        self._output.events += self._writer.finish_item(item_id, **{self.payload_key: self._payload})


class ShellCallWriter(_BuiltinCallWriter):
    item_type = "shell_call"
    payload_key = "action"

    def begin_call(self) -> None:
        self._fields = {"environment": None}
        self._add_item({"commands": [], "timeout_ms": None, "max_output_length": None})

    def _handle_fragment(self, fragment: StringFragment) -> None:
        if fragment.key != "commands" or fragment.depth > 2:
            return
        if fragment.is_first:
            self._output.reserve_records(1)
            self._send_event("shell_call_command.added", command="", command_index=len(self._streamed_values))
        index = len(self._streamed_values) - (not fragment.is_first)
        self._stream_text("shell_call_command.delta", fragment, command_index=index)

    def _build_payload(self, fields: Json) -> Json:
        commands = _get_strings(fields, "commands")
        self._check_streamed_values(commands)
        limits = {key: _get_count(fields, key) for key in ("timeout_ms", "max_output_length")}
        return {"commands": commands, **limits}


class LocalShellCallWriter(_BuiltinCallWriter):
    item_type = "local_shell_call"
    payload_key = "action"

    def begin_call(self) -> None:
        self._add_item({"type": "exec", "command": [], "env": {}})

    def _build_payload(self, fields: Json) -> Json:
        if not isinstance(fields.get("command"), list):
            raise ValueError("its `command` is not a list of strings")
        variables = _get_optional(fields, "env", dict) or {}
        return {
            "type": "exec",
            "command": _get_strings(fields, "command"),
            "env": {name: _format_variable(value) for name, value in variables.items()},
            "timeout_ms": _get_count(fields, "timeout_ms"),
            "working_directory": _get_optional(fields, "working_directory", str),
        }


class ToolSearchCallWriter(_BuiltinCallWriter):
    item_type = "tool_search_call"
    payload_key = "arguments"

    def begin_call(self) -> None:
        self._fields = {"execution": "client"}
        self._add_item({})

    def _build_payload(self, fields: Json) -> Json:
        return fields


class PatchCallWriter(_BuiltinCallWriter):
    """The added event needs the `type` and the `path`, so only a `diff` that follows them is streamed."""

    item_type = "apply_patch_call"
    payload_key = "operation"
    _OPERATION_TYPES = ("create_file", "update_file", "delete_file")

    def __init__(self, output: Output, text_writer: TextWriter, key: ToolKey, call_id: str) -> None:
        super().__init__(output, text_writer, key, call_id)
        self._header_fragments: dict[str, list[str]] = {"type": [], "path": []}
        self._header: dict[str, str] = {}  # of the added item
        self._has_seen_diff = False

    def begin_call(self) -> None:
        """The item is added when its header is known."""

    def append_arguments(self, text: str) -> None:
        if self._extractor.has_ended:
            return
        super().append_arguments(text)
        if self._extractor.has_ended and not self._address:
            self._add_header()  # before the next call is added, since the client applies them in order

    def _handle_fragment(self, fragment: StringFragment) -> None:
        if fragment.depth != 1:
            return
        if fragment.key in self._header_fragments:
            self._header_fragments[fragment.key].append(fragment.text)
        elif fragment.key == "diff":
            if not self._has_seen_diff:
                self._has_seen_diff = True
                self._add_header()
            if self._header and self._header["type"] != "delete_file":
                self._stream_text("apply_patch_call_operation_diff.delta", fragment)

    def _add_header(self) -> None:
        """Add the item, if the `type` and the `path` so far are valid."""
        header = {key: replace_surrogates("".join(texts)) for key, texts in self._header_fragments.items()}
        if header["path"] and header["type"] in self._OPERATION_TYPES:
            self._header = header
            self._add_item(header if header["type"] == "delete_file" else header | {"diff": ""})

    def _build_payload(self, fields: Json) -> Json:
        if fields.get("type") not in self._OPERATION_TYPES or not _get_optional(fields, "path", str):
            raise ValueError(f"it needs a `path`, and a `type` among {', '.join(self._OPERATION_TYPES)}")
        operation = {"type": fields["type"], "path": fields["path"]}
        if self._header and self._header != operation:
            raise ValueError("its arguments repeat a key, or have an unpaired surrogate")
        if fields["type"] != "delete_file":
            operation["diff"] = _get_optional(fields, "diff", str)
            if operation["diff"] is None:
                raise ValueError("it has no `diff`")
            self._check_streamed_values([operation["diff"]])
        return operation


def _get_strings(fields: Json, key: str) -> list[str]:
    value = fields.get(key)
    strings = [value] if isinstance(value, str) else value
    if not isinstance(strings, list) or not strings or not all(isinstance(text, str) for text in strings):
        raise ValueError(f"its `{key}` is not a list of strings")
    return strings


def _get_count(fields: Json, key: str) -> int | None:
    value = fields.get(key)
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value < 2**53:
        raise ValueError(f"its `{key}` is not a non-negative number")
    return int(value)


def _format_variable(value: object) -> str:
    return value if isinstance(value, str) else dump_json(value).decode()


def _get_optional(fields: Json, key: str, expected_type: type) -> Any:
    value = fields.get(key)
    if value is not None and type(value) is not expected_type:
        raise ValueError(
            f"its `{key}` has the type {type(value).__name__}, expected {expected_type.__name__}"
        )
    return value
