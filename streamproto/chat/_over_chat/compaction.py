"""Compacts a history by asking the upstream for a summary of it.

The summary is stored in the `encrypted_content` of a `compaction` item. It is encoded, not encrypted, and
becomes a user's message in later requests, so a client that edits it gains nothing.
"""

import base64

from ..._json.codec import Json
from ...server import RequestRefused
from .fields import get_required_field

SUMMARY_REQUEST = (
    "Your messages and tool calls above are about to be removed from the context. Write a summary from "
    "which you can continue the work without them. State the goal, the constraints, the decisions, the "
    "results so far and the remaining steps. Keep exact names, paths and values. Reply with only the "
    "summary, and call no tool."
)
_SUMMARY_INTRODUCTION = "The earlier conversation was compacted. Continue from this summary of it:\n\n"
_PREFIX = "streamproto.compaction.v1."  # a stored format: clients keep it in their histories


def build_compaction_request(settings: Json, history: list[Json]) -> Json:
    """Return the Responses request that is equivalent to a request to `/responses/compact`."""
    return settings | {"input": [*history, {"type": "compaction_trigger"}], "previous_response_id": None}


def select_retained_items(history: list[Json]) -> list[Json]:
    """Return the items that precede the `compaction` item in the output of `/responses/compact`."""
    return [
        item
        for item in history
        if item.get("type") == "additional_tools" or item.get("role") in ("user", "system", "developer")
    ]


def build_compaction_item(summary: str) -> Json:
    encrypted_content = _PREFIX + base64.urlsafe_b64encode(summary.encode()).decode()
    return {"type": "compaction", "encrypted_content": encrypted_content}


def build_summary_message(item: Json, path: str) -> Json:
    """Return the Chat Completions message for the `compaction` item at `path`.

    Raises:
        RequestRefused: Another server wrote the item, or it is damaged.
    """
    encrypted_content = get_required_field(item, "encrypted_content", str, path)
    try:
        encoded_summary = encrypted_content.removeprefix(_PREFIX)
        summary = base64.b64decode(encoded_summary, altchars=b"-_", validate=True).decode()
    except ValueError:
        summary = ""
    if not summary or not encrypted_content.startswith(_PREFIX):
        message = f"{path} is a compaction item that another server wrote, or that is damaged."
        raise RequestRefused("invalid_encrypted_content", message, f"{path}.encrypted_content")
    return {"role": "user", "content": _SUMMARY_INTRODUCTION + summary}
