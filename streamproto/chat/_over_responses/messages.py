"""Translates a request's `messages` to input items."""

from ..._json.codec import Json
from ...server._errors import format_value
from .fields import STRING_OR_LIST, FieldReader
from .reasoning_details import translate_reasoning_details
from .tools import TOOL_TYPES

_ROLES = ("user", "assistant", "tool", "system", "developer")
# For each tool type: the type of its call item, and the field with the model's text in both APIs.
_CALL_FORMATS = {"function": ("function_call", "arguments"), "custom": ("custom_tool_call", "input")}
_FILE_FIELDS = dict.fromkeys(("file_data", "file_id", "filename"), str)

_OMITTED_PART_KEYS = ("cache_control",)
_OMITTED_MESSAGE_KEYS = ("name", "cache_control")
# Clients send back the whole message that they received, from this or from another server.
_REASONING_TEXT_KEYS = ("reasoning_content", "reasoning")
_OMITTED_ASSISTANT_KEYS = (
    *_OMITTED_MESSAGE_KEYS,
    *_REASONING_TEXT_KEYS,
    "annotations",
    "provider_specific_fields",
)


def translate_messages(request: FieldReader) -> list[Json]:
    """Return the `input` for the `messages` of `request`. Instructions keep their role and their position."""
    messages = request.pop_required("messages", list)
    if not messages:
        request.reject_field("messages", "must not be empty")
    items: list[Json] = []
    output_type_by_call_id: dict[str, str] = {}
    for message in request.read_objects("messages", messages):
        role = message.pop_choice("role", _ROLES)
        if role == "assistant":
            items += _translate_assistant_message(message, output_type_by_call_id)
        elif role == "tool":
            items.append(_translate_tool_message(message, output_type_by_call_id))
        else:
            content = _translate_input_content(message, message.pop_required("content", STRING_OR_LIST))
            items.append({"type": "message", "role": role, "content": content})
            message.finish_object(_OMITTED_MESSAGE_KEYS)
    return items


def _translate_input_content(message: FieldReader, content: str | list[object]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [_translate_input_part(part) for part in message.read_objects("content", content)]


def _translate_input_part(part: FieldReader) -> Json:
    part_type = part.pop_choice("type", ("text", "image_url", "file"))
    if part_type == "text":
        input_part = {"type": "input_text", "text": part.pop_required("text", str)}
    elif part_type == "image_url":
        image = part.pop_object("image_url")
        url = image.pop_required("url", str)
        input_part = {
            "type": "input_image",
            "image_url": url,
            "detail": image.pop_optional("detail", str) or "auto",
        }
        image.finish_object()
    else:
        file = part.pop_object("file")
        input_part = {"type": "input_file", **file.pop_fields(_FILE_FIELDS)}
        file.finish_object()
        if "file_data" not in input_part and "file_id" not in input_part:
            part.reject_field("file", "must have file_data or file_id")
    if cache_breakpoint := part.pop_optional("prompt_cache_breakpoint", dict):
        input_part["prompt_cache_breakpoint"] = cache_breakpoint
    part.finish_object(_OMITTED_PART_KEYS)
    return input_part


def _translate_tool_message(message: FieldReader, output_type_by_call_id: dict[str, str]) -> Json:
    call_id = message.pop_required("tool_call_id", str)
    output_type = output_type_by_call_id.get(call_id)
    if output_type is None:
        message.reject_field(
            "tool_call_id", f"is {format_value(call_id)}, which matches no earlier tool call"
        )
    output = _translate_input_content(message, message.pop_optional("content", STRING_OR_LIST) or "")
    if isinstance(output, list) and len(output) == 1 and output[0].keys() == {"type", "text"}:
        output = output[0]["text"]  # many servers accept only a string
    message.discard_fields("name")  # the call has it
    message.finish_object(_OMITTED_MESSAGE_KEYS)
    return {"type": output_type, "call_id": call_id, "output": output}


def _translate_assistant_message(message: FieldReader, output_type_by_call_id: dict[str, str]) -> list[Json]:
    items: list[Json] = []
    if text := _read_assistant_text(message):
        items.append({"type": "message", "role": "assistant", "content": text})
    if tool_calls := message.pop_optional("tool_calls", list):
        for tool_call in message.read_objects("tool_calls", tool_calls):
            call = _translate_tool_call(tool_call)
            output_type_by_call_id[call["call_id"]] = f"{call['type']}_output"
            items.append(call)
    # Servers reject a reasoning item that no message or call follows.
    if items and (reasoning_items := translate_reasoning_details(message)):
        items = reasoning_items + items
        message.discard_fields(*_REASONING_TEXT_KEYS)
    message.discard_fields("parsed")  # the SDK's copy of `content`
    message.finish_object(
        _OMITTED_ASSISTANT_KEYS if items else (*_OMITTED_ASSISTANT_KEYS, "reasoning_details")
    )
    return items


def _read_assistant_text(message: FieldReader) -> str:
    """Return the content and the refusal as one string. A refusal part is valid only with an item id."""
    content = message.pop_optional("content", STRING_OR_LIST) or ""
    if isinstance(content, str):
        text = content
    else:
        fragments = []
        for part in message.read_objects("content", content):
            fragments.append(part.pop_required(part.pop_choice("type", ("text", "refusal")), str))
            part.finish_object((*_OMITTED_PART_KEYS, "prompt_cache_breakpoint"))
        text = "".join(fragments)
    refusal: str = message.pop_optional("refusal", str) or ""
    return f"{text}\n\n{refusal}" if text and refusal else text or refusal


def _translate_tool_call(tool_call: FieldReader) -> Json:
    tool_type = tool_call.pop_choice("type", TOOL_TYPES, "function")
    item_type, text_key = _CALL_FORMATS[tool_type]
    invocation = tool_call.pop_object(tool_type)
    call = {
        "type": item_type,
        "call_id": tool_call.pop_required("id", str),
        "name": invocation.pop_required("name", str),
        text_key: invocation.pop_optional(text_key, str) or ("{}" if tool_type == "function" else ""),
    }
    # The SDK's stream accumulator adds both fields.
    invocation.discard_fields("parsed_arguments")
    tool_call.discard_fields("index")
    invocation.finish_object()
    tool_call.finish_object(("extra_content", "provider_specific_fields"))
    return call
