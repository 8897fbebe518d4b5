"""The types, enumerations and required fields of OpenAI's API and of Open Responses."""

from ...events import Event
from ...items import Item

EVENT_TYPES = frozenset(Event._classes_by_type) | {
    # Valid types that have no event class.
    "response.done",
    "response.error",
    "response.cancelled",
    "response.metadata",
    "response.reasoning.delta",
    "response.reasoning.done",
}
ITEM_TYPES = frozenset(Item._classes_by_type)
PART_TYPES = frozenset(
    {"output_text", "refusal", "reasoning_text", "summary_text", "text"}
    | {"input_text", "input_image", "input_file", "input_video"}
)
ANNOTATION_TYPES = frozenset({"file_citation", "url_citation", "container_file_citation", "file_path"})

RESPONSE_STATUSES = ("queued", "in_progress", "completed", "incomplete", "failed", "cancelled")
INCOMPLETE_REASONS = (
    "max_output_tokens",
    "max_messages",
    "max_tool_calls",
    "content_filter",
    "steered",
    "interrupted",
    "reasoning_deadline_exceeded",
)
RESPONSE_ENUMERATIONS = {
    "object": ("response",),
    "status": RESPONSE_STATUSES,
    "truncation": ("auto", "disabled"),
}

ITEM_STATUSES = ("in_progress", "completed", "incomplete")
_TOOL_STATUSES = (*ITEM_STATUSES, "failed")
_EXECUTIONS = ("client", "server")
ITEM_ENUMERATIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "message": {"role": ("assistant",), "phase": ("commentary", "final_answer")},
    "apply_patch_call_output": {"status": _TOOL_STATUSES},
    "code_interpreter_call": {"status": (*_TOOL_STATUSES, "interpreting")},
    "computer_call_output": {"status": _TOOL_STATUSES},
    "file_search_call": {"status": (*_TOOL_STATUSES, "searching")},
    "image_generation_call": {"status": (*_TOOL_STATUSES, "generating")},
    "mcp_call": {"status": (*_TOOL_STATUSES, "calling")},
    "mcp_list_tools": {"status": _TOOL_STATUSES},
    "tool_search_call": {"execution": _EXECUTIONS},
    "tool_search_output": {"execution": _EXECUTIONS},
    "web_search_call": {"status": (*_TOOL_STATUSES, "searching")},
}
"""The enumerated fields of each item type. `status` is one of `ITEM_STATUSES` unless it is listed."""

ESSENTIAL_RESPONSE_FIELDS = ("id", "status", "output")
ESSENTIAL_ITEM_FIELDS = {
    "function_call": ("call_id", "name"),
    "custom_tool_call": ("call_id", "name"),
    "apply_patch_call": ("call_id", "operation"),
    "computer_call": ("call_id",),
    "local_shell_call": ("call_id", "action"),
    "shell_call": ("call_id", "action"),
}

# Audit mode reports the fields that are not listed here, as `field-missing`.
SCHEMA_RESPONSE_FIELDS = ("object", "status", "tools", "tool_choice", "parallel_tool_calls")
SCHEMA_ITEM_FIELDS = {"message": ("id", "status"), "reasoning": ("id",)}
SCHEMA_USAGE_FIELDS = ("input_tokens_details", "output_tokens_details")
