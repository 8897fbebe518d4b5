"""Checks a response's calls against the tools, `tool_choice` and `parallel_tool_calls` of its request."""

from collections.abc import Iterator

from ..._json.codec import Json
from ..._result.result import Result
from ..._state.hosted import HOSTED_CALL_NAMES
from ..._state.outcome import Outcome
from . import rules
from .json_schema import check_json_text
from .json_values import get_object, get_objects, get_string
from .violations import ConformanceLog, format_value

_NAMED_TOOL_TYPES = ("function", "custom")
_CLIENT_TOOL_TYPES = (*_NAMED_TOOL_TYPES, "apply_patch", "computer", "local_shell", "shell")
_TOOL_TYPE_BY_ITEM_TYPE = {
    "custom_tool_call": "custom",
    "mcp_approval_request": "mcp",
    "program": "programmatic_tool_calling",
    "video_metadata_call": "video_read",
}


def check_calls(request: Json, result: Result, log: ConformanceLog) -> None:
    output = [item.to_dict() for item in result.output]
    calls = [item for item in output if _get_called_type(item)]
    client_calls = _select_client_calls(calls, output, result)

    tools = list(_iterate_tools(request, output))
    has_unknown_tools = _may_have_stored_tools(request, tools)
    tools_by_name: dict[str, list[Json]] = {}
    for tool in tools:
        tools_by_name.setdefault(_get_tool_name(tool), []).append(tool)
    for call in client_calls:
        name = _get_call_name(call)
        matching_tools = [tool for tool in tools_by_name.get(name, ()) if _matches_call(tool, call)]
        if matching_tools:
            _check_arguments(call, matching_tools[-1], log)
        elif not has_unknown_tools:
            description = f"is called as a {call['type']}, but the request declares no such tool"
            log.report(rules.TOOL_UNDECLARED, name, f"{description}; it has {format_value([*tools_by_name])}")

    is_call_possible = result.outcome is Outcome.COMPLETED and result.refusal is None
    _check_tool_choice(request, calls, client_calls, is_call_possible, log)

    # A program or a sub-agent issues its calls independently of the model's turn.
    direct_calls = [
        call
        for call in client_calls
        if not get_object(call, "caller").get("caller_id") and not call.get("agent")
    ]
    if request.get("parallel_tool_calls") is False and len(direct_calls) > 1:
        description = f"is false, but the response has {len(direct_calls)} calls"
        log.report(rules.PARALLEL_CALLS, "parallel_tool_calls", description)


def _get_called_type(item: Json) -> str:
    """Return the type of the tool that `item` calls, or an empty string if it is not a call."""
    item_type = get_string(item, "type")
    default_type = item_type.removesuffix("_call") if item_type.endswith("_call") else ""
    return _TOOL_TYPE_BY_ITEM_TYPE.get(item_type, default_type)


def _get_tool_type(tool: Json) -> str:
    """Return the type of `tool` without a version suffix, as in `web_search_preview_2025_03_11`."""
    tool_type = get_string(tool, "type")
    return next((base for base in ("web_search", "computer") if tool_type.startswith(base)), tool_type)


def _get_tool_name(tool: Json) -> str:
    tool_type = _get_tool_type(tool)
    return get_string(tool, "name") if tool_type in _NAMED_TOOL_TYPES else tool_type


def _get_call_name(call: Json) -> str:
    tool_type = _get_called_type(call)
    return get_string(call, "name") if tool_type in _NAMED_TOOL_TYPES else tool_type


def _select_client_calls(calls: list[Json], output: list[Json], result: Result) -> list[Json]:
    """Return the calls that are addressed to the client. Unlike `awaiting`, they include malformed ones."""
    awaited_ids = {call.get("call_id") for call in result.awaiting}
    answered_ids = {
        get_string(item, "call_id") for item in output if get_string(item, "type").endswith("_output")
    }
    client_calls = []
    for call in calls:
        call_id = get_string(call, "call_id")
        name = _get_call_name(call)
        may_be_hosted = call_id in answered_ids or name in HOSTED_CALL_NAMES or name == "shell"
        if name and _get_called_type(call) in _CLIENT_TOOL_TYPES:
            if call_id in awaited_ids or not may_be_hosted:
                client_calls.append(call)
    return client_calls


def _iterate_tools(request: Json, output: list[Json]) -> Iterator[Json]:
    """Yield each declared or loaded tool. A member of a namespace gets the key `namespace`."""
    loading_items = [
        item
        for item in get_objects(request, "input") + output
        if item.get("type") in ("additional_tools", "tool_search_output")
    ]
    for container in request, *loading_items:
        for tool in get_objects(container, "tools"):
            if tool.get("type") == "namespace":
                yield from (member | {"namespace": tool.get("name")} for member in get_objects(tool, "tools"))
            else:
                yield tool


def _may_have_stored_tools(request: Json, tools: list[Json]) -> bool:
    """Return True if a stored prompt or history may supply tools that the request does not show."""
    has_stored_history = (
        request.get("previous_response_id")
        or request.get("conversation")
        or any(item.get("type") in ("item_reference", "compaction") for item in get_objects(request, "input"))
    )
    may_load_tools = not request.get("tools") or any(tool.get("type") == "tool_search" for tool in tools)
    return bool(request.get("prompt") or (has_stored_history and may_load_tools))


def _matches_call(tool: Json, call: Json) -> bool:
    """Return True if `tool`, a declaration or a reference in `tool_choice`, covers `call`."""
    tool_type = _get_tool_type(tool)
    if tool_type == "namespace":
        return tool.get("name") == call.get("namespace")
    if tool_type != _get_called_type(call):
        return False
    if tool.get("namespace") and tool["namespace"] != call.get("namespace"):
        return False
    return all(tool.get(key) in (None, call.get(key)) for key in ("name", "server_label"))


def _check_arguments(call: Json, tool: Json, log: ConformanceLog) -> None:
    is_finished = call.get("status") in (None, "completed")
    if call["type"] == "function_call" and tool.get("strict") is True and is_finished:
        schema = get_object(tool, "parameters")
        check_json_text(
            get_string(call, "arguments"), schema, rules.ARGUMENTS_SCHEMA_MISMATCH, call["name"], log
        )


def _check_tool_choice(
    request: Json, calls: list[Json], client_calls: list[Json], is_call_possible: bool, log: ConformanceLog
) -> None:
    choice = request.get("tool_choice")
    excluded_calls: list[Json] = []
    lacks_call = choice == "required" and not calls
    if choice == "none":
        excluded_calls = calls
    elif isinstance(choice, dict):
        is_list = choice.get("type") == "allowed_tools"
        allowed_tools = get_objects(choice, "tools") if is_list else [choice]
        is_allowed = [any(_matches_call(tool, call) for tool in allowed_tools) for call in calls]
        lacks_call = (not is_list or choice.get("mode") == "required") and not any(is_allowed)
        if choice.get("mode") == "none":
            allowed_tools = []
        # After a forced hosted tool has run, the model continues with any tool.
        if is_list or _get_tool_type(choice) in _CLIENT_TOOL_TYPES:
            excluded_calls = [
                call for call in client_calls if not any(_matches_call(tool, call) for tool in allowed_tools)
            ]

    if excluded_calls:
        evidence = f"calls {format_value([_get_call_name(call) for call in excluded_calls])}"
    elif lacks_call and is_call_possible and request.get("generate") is not False:
        evidence = "completed without such a call"
    else:
        return
    description = f"is {format_value(choice)}, but the response {evidence}"
    log.report(rules.TOOL_CHOICE_VIOLATED, "tool_choice", description)
