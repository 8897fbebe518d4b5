"""The canonical events of each kind of item. To add a kind, add its function to `_ITEM_FUNCTIONS`."""

from collections.abc import Callable
from functools import partial

from .._framing import Json
from .builders import ItemBuilder
from .source import Source


def _build_message(builder: ItemBuilder, *, part_count: int = 1, has_citation: bool = False) -> None:
    builder.add_item("message", "msg", role="assistant", content=[])
    parts = [
        builder.stream_part("output_text", index, has_citation=has_citation) for index in range(part_count)
    ]
    builder.finish_item(content=parts)


def _build_refusal(builder: ItemBuilder) -> None:
    builder.add_item("message", "msg", role="assistant", content=[])
    part = builder.stream_part("refusal", 0)
    builder.finish_item(content=[part])


def _build_reasoning(builder: ItemBuilder) -> None:
    builder.add_item("reasoning", "rs", summary=[], content=[])
    part = builder.stream_part("reasoning_text", 0)
    builder.finish_item(content=[part])


def _build_summary(builder: ItemBuilder) -> None:
    builder.add_item("reasoning", "rs", summary=[])
    part_count = builder.source.draw_integer(1, 2)
    parts = [builder.stream_part("summary_text", index) for index in range(part_count)]
    builder.finish_item(summary=parts)


def _build_function_call(builder: ItemBuilder) -> None:
    name = builder.source.draw_choice(["search", "lookup"])
    builder.add_call("function_call", "fc", name=name, arguments="")
    arguments = builder.stream_value("function_call_arguments", "arguments", builder.draw_argument_deltas())
    builder.finish_item(arguments=arguments)


def _build_custom_tool_call(builder: ItemBuilder) -> None:
    builder.add_call("custom_tool_call", "ctc", name="run", input="")
    tool_input = builder.stream_value("custom_tool_call_input", "input", builder.draw_deltas())
    builder.finish_item(input=tool_input)


def _build_mcp_call(builder: ItemBuilder, *, final_stage: str) -> None:
    builder.add_item("mcp_call", "mcp", name="ask", server_label="docs", arguments="")
    builder.emit_progress("in_progress")
    arguments = builder.stream_value("mcp_call_arguments", "arguments", builder.draw_argument_deltas())
    builder.emit_progress(final_stage)
    builder.finish_item(arguments=arguments, status=final_stage)


def _build_mcp_list_tools(builder: ItemBuilder, *, final_stage: str) -> None:
    builder.add_item("mcp_list_tools", "mcpl", server_label="docs", tools=[])
    builder.emit_progress("in_progress", final_stage)
    builder.finish_item()


def _build_code_interpreter_call(builder: ItemBuilder) -> None:
    builder.add_item("code_interpreter_call", "ci", container_id="cntr_1", code="", outputs=[])
    builder.emit_progress("in_progress")
    code = builder.stream_value("code_interpreter_call_code", "code", builder.draw_deltas())
    builder.emit_progress("interpreting", "completed")
    builder.finish_item(code=code)


def _build_shell_call(builder: ItemBuilder) -> None:
    builder.add_call("shell_call", "sh", action={"commands": []})
    builder.emit_event("shell_call_command.added", command_index=0, command="")
    command = builder.stream_value("shell_call_command", "command", builder.draw_deltas(), command_index=0)
    builder.finish_item(action={"commands": [command]})


def _build_shell_call_output(builder: ItemBuilder) -> None:
    builder.add_call("shell_call_output", "sho", output=[])
    # These deltas are objects, so `stream_value` does not apply.
    deltas = builder.draw_deltas()
    for delta in deltas:
        builder.emit_event("shell_call_output_content.delta", command_index=0, delta={"stdout": delta})
    output = [{"stdout": "".join(deltas), "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    builder.emit_event("shell_call_output_content.done", command_index=0, output=output)
    builder.finish_item(output=output)


def _build_apply_patch_call(builder: ItemBuilder) -> None:
    operation = {"type": "create_file", "path": "notes.txt", "diff": ""}
    builder.add_call("apply_patch_call", "apc", operation=operation)
    diff = builder.stream_value("apply_patch_call_operation_diff", "diff", builder.draw_deltas())
    builder.finish_item(operation=operation | {"diff": diff})


def _build_search_call(builder: ItemBuilder, *, item_type: str, fields: Json) -> None:
    builder.add_item(item_type, "search", **fields)
    builder.emit_progress("in_progress", "searching", "completed")
    builder.finish_item()


def _build_image_generation_call(builder: ItemBuilder) -> None:
    builder.add_item("image_generation_call", "ig")
    builder.emit_progress("in_progress", "generating")
    builder.emit_event("image_generation_call.partial_image", partial_image_index=0, partial_image_b64="aGk=")
    builder.emit_progress("completed")
    builder.finish_item(result="aGk=")


def _build_compaction(builder: ItemBuilder) -> None:
    builder.add_item("compaction", "cmp", encrypted_content="")
    builder.emit_progress("compacting")
    builder.finish_item(encrypted_content="c2VjcmV0")


_ITEM_FUNCTIONS: dict[str, Callable[[ItemBuilder], None]] = {
    "message": _build_message,
    "function_call": _build_function_call,
    "reasoning": _build_reasoning,
    "summary": _build_summary,
    "cited_message": partial(_build_message, part_count=2, has_citation=True),
    "refusal": _build_refusal,
    "custom_tool_call": _build_custom_tool_call,
    "mcp_call": partial(_build_mcp_call, final_stage="completed"),
    "failed_mcp_call": partial(_build_mcp_call, final_stage="failed"),
    "mcp_list_tools": partial(_build_mcp_list_tools, final_stage="completed"),
    "failed_mcp_list_tools": partial(_build_mcp_list_tools, final_stage="failed"),
    "code_interpreter_call": _build_code_interpreter_call,
    "shell_call": _build_shell_call,
    "shell_call_output": _build_shell_call_output,
    "apply_patch_call": _build_apply_patch_call,
    "web_search_call": partial(
        _build_search_call, item_type="web_search_call", fields={"action": {"type": "search", "query": ""}}
    ),
    "file_search_call": partial(_build_search_call, item_type="file_search_call", fields={"queries": []}),
    "image_generation_call": _build_image_generation_call,
    "compaction": _build_compaction,
}

ITEM_KINDS = tuple(_ITEM_FUNCTIONS)
"""The kinds of item that `streams` can draw."""


def draw_item(
    source: Source,
    item_kind: str,
    output_index: int,
    *,
    is_truncated: bool = False,
) -> ItemBuilder:
    """Return a builder with all the events of an item of `item_kind`. The rest are its attributes."""
    builder = ItemBuilder(source, output_index, is_truncated)
    _ITEM_FUNCTIONS[item_kind](builder)
    return builder
