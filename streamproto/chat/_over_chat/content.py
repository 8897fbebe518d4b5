"""Translates the content of a message or of a tool's output."""

from ..._json.codec import Json
from ...server import RequestRefused
from ...server._errors import format_value
from .fields import get_required_field, list_objects, record_other_fields, reject_unsupported, select_fields

_TEXT_KEY_BY_TYPE = {"input_text": "text", "output_text": "text", "text": "text", "refusal": "refusal"}
_KEYS_BY_UPSTREAM_TYPE = {
    "text": {"type", "text", "refusal"},
    "image_url": {"type", "image_url", "detail"},
    "file": {"type", "file_data", "file_id", "filename"},
    "input_audio": {"type", "input_audio"},
}


def translate_parts(content: object, path: str, omitted_params: list[str]) -> list[Json]:
    """Return the Chat Completions parts for `content`, which is a string or a list of parts."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise RequestRefused("invalid_type", f"{path} must be a string or a list.", path)
    parts = []
    for part, part_path in list_objects(content, path):
        parts.append(_translate_part(part, part_path))
        record_other_fields(part, _KEYS_BY_UPSTREAM_TYPE[parts[-1]["type"]], part_path, omitted_params)
    return parts


def join_text(content: object, path: str, separator: str, omitted_params: list[str]) -> str:
    """Return the text of `content`, for a role that cannot have images or files."""
    if isinstance(content, str):
        return content
    parts = translate_parts(content, path, omitted_params)
    for index, part in enumerate(parts):
        if part["type"] != "text":
            reject_unsupported(f"{path}[{index}]", "an image, a file or audio in a message of this role")
    return separator.join([part["text"] for part in parts])


def _translate_part(part: Json, path: str) -> Json:
    part_type = get_required_field(part, "type", str, path)
    if part_type in _TEXT_KEY_BY_TYPE:
        return {"type": "text", "text": get_required_field(part, _TEXT_KEY_BY_TYPE[part_type], str, path)}
    if part_type == "input_image":
        if part.get("file_id") and not part.get("image_url"):
            reject_unsupported(f"{path}.file_id", "an image by its file id: send image_url")
        image = {"url": get_required_field(part, "image_url", str, path)} | select_fields(part, ("detail",))
        if image.get("detail") == "original":
            image["detail"] = "high"
        return {"type": "image_url", "image_url": image}
    if part_type == "input_file":
        if part.get("file_url"):
            reject_unsupported(f"{path}.file_url", "a file by its URL: send file_data")
        get_required_field(part, "file_id" if part.get("file_id") else "file_data", str, path)
        return {"type": "file", "file": select_fields(part, ("file_data", "file_id", "filename"))}
    if part_type != "input_audio":
        reject_unsupported(f"{path}.type", f"a part of type {format_value(part_type)}")
    return {"type": part_type, part_type: get_required_field(part, part_type, dict, path)}
