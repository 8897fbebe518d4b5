"""Translates a request's tools and the settings that control their use."""

from ..._json.codec import Json
from .fields import STRING_OR_OBJECT, FieldReader

TOOL_TYPES = ("function", "custom")

_LOCATION_FIELDS = dict.fromkeys(("city", "country", "region", "timezone"), str)


def translate_tool_settings(request: FieldReader) -> Json:
    """Return the `tools`, `tool_choice` and `parallel_tool_calls` of the upstream request."""
    settings: Json = {}
    tools = []
    if chat_tools := request.pop_optional("tools", list):
        tools = [_translate_tool(tool) for tool in request.read_objects("tools", chat_tools)]
    if search_options := request.pop_optional_object("web_search_options"):
        tools.append(_translate_web_search(search_options))
    if tools:
        settings["tools"] = tools

    tool_choice = request.pop_optional("tool_choice", STRING_OR_OBJECT)
    if isinstance(tool_choice, dict):
        settings["tool_choice"] = _translate_tool_choice(request.read_object("tool_choice", tool_choice))
    elif tool_choice is not None:
        if tool_choice not in ("auto", "none", "required"):
            request.reject_field("tool_choice", "must be auto, none, required or an object")
        settings["tool_choice"] = tool_choice
    if (is_parallel := request.pop_optional("parallel_tool_calls", bool)) is not None:
        settings["parallel_tool_calls"] = is_parallel
    return settings


def _translate_tool(tool: FieldReader) -> Json:
    tool_type = tool.pop_choice("type", TOOL_TYPES, "function")
    definition = tool.pop_object(tool_type)
    upstream_tool = {"type": tool_type, "name": definition.pop_required("name", str)}
    if (description := definition.pop_optional("description", str)) is not None:
        upstream_tool["description"] = description
    if tool_type == "function":
        # A function is strict by default only in Responses, which also requires `parameters`.
        upstream_tool["strict"] = bool(definition.pop_optional("strict", bool))
        upstream_tool["parameters"] = definition.pop_optional("parameters", dict) or {
            "type": "object",
            "properties": {},
            "additionalProperties": False,
        }
    elif input_format := definition.pop_optional_object("format"):
        upstream_tool["format"] = _translate_input_format(input_format)
    definition.finish_object()
    tool.finish_object(("cache_control",))
    return upstream_tool


def _translate_input_format(input_format: FieldReader) -> Json:
    upstream_format = {"type": input_format.pop_choice("type", ("text", "grammar"))}
    if upstream_format["type"] == "grammar":
        grammar = input_format.pop_object("grammar")
        upstream_format |= {key: grammar.pop_required(key, str) for key in ("syntax", "definition")}
        grammar.finish_object()
    input_format.finish_object()
    return upstream_format


def _translate_web_search(options: FieldReader) -> Json:
    tool = {"type": "web_search", **options.pop_fields({"search_context_size": str})}
    if location := options.pop_optional_object("user_location"):
        location_type = location.pop_choice("type", ("approximate",), "approximate")
        location_fields = location.pop_object(location_type)
        tool["user_location"] = {"type": location_type, **location_fields.pop_fields(_LOCATION_FIELDS)}
        location_fields.finish_object()
        location.finish_object()
    options.finish_object()
    return tool


def _translate_tool_choice(tool_choice: FieldReader) -> Json:
    choice_type = tool_choice.pop_choice("type", (*TOOL_TYPES, "allowed_tools"))
    if choice_type != "allowed_tools":
        return _translate_tool_reference(tool_choice, choice_type)
    selection = tool_choice.pop_object(choice_type)
    mode = selection.pop_choice("mode", ("auto", "required"))
    references = [
        _translate_tool_reference(reference, reference.pop_choice("type", TOOL_TYPES))
        for reference in selection.read_objects("tools", selection.pop_required("tools", list))
    ]
    selection.finish_object()
    tool_choice.finish_object()
    return {"type": choice_type, "mode": mode, "tools": references}


def _translate_tool_reference(reference: FieldReader, tool_type: str) -> Json:
    definition = reference.pop_object(tool_type)
    name = definition.pop_required("name", str)
    definition.discard_fields("description", "parameters", "strict", "format")  # copies of those in `tools`
    definition.finish_object()
    reference.finish_object()
    return {"type": tool_type, "name": name}
