"""Reasoning items as `reasoning_details`, and back.

Chat Completions has no field for the reasoning that a model needs in the next request of a tool loop. This is
OpenRouter's extension for it, which clients send back unchanged in the assistant's message.
"""

from ..._json.codec import Json
from ...items import Reasoning
from .fields import FieldReader

_FORMAT = "openai-responses-v1"
_ENCRYPTED_TYPE = "reasoning.encrypted"
_TEXT_TYPE = "reasoning.text"


def build_reasoning_details(items: list[Reasoning], has_calls: bool) -> list[Json]:
    """Return one entry for each item that has encrypted content or, in a tool loop, raw text."""
    details: list[Json] = []
    for item in items:
        fields: Json
        if item.encrypted_content:
            fields = {"type": _ENCRYPTED_TYPE, "data": item.encrypted_content, "id": item.id}
        elif has_calls and (text := "\n\n".join([part.text for part in item.content if part.text])):
            fields = {"type": _TEXT_TYPE, "text": text}  # no id, which servers would look up in their storage
        else:
            continue
        details.append(fields | {"format": _FORMAT, "index": len(details)})
    return details


def translate_reasoning_details(message: FieldReader) -> list[Json]:
    """Return the reasoning items of an assistant's `message`. Entries of other formats are omitted."""
    details = message.pop_optional("reasoning_details", list)
    if not details:
        return []
    items = []
    for detail in message.read_objects("reasoning_details", details):
        detail_type = detail.pop_required("type", str)
        if detail.pop_optional("format", str) != _FORMAT or detail_type not in (_ENCRYPTED_TYPE, _TEXT_TYPE):
            detail.omit_object()
            continue
        item: Json = {"type": "reasoning", "summary": []}
        if detail_type == _ENCRYPTED_TYPE:
            item |= {"encrypted_content": detail.pop_required("data", str), **detail.pop_fields({"id": str})}
        else:
            item["content"] = [{"type": "reasoning_text", "text": detail.pop_required("text", str)}]
        detail.discard_fields("index")
        detail.finish_object(("id", "signature"))
        items.append(item)
    return items
