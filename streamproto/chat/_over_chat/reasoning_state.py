"""What the upstream needs back in the next turn, stored in `encrypted_content`.

Clients return that field unchanged, whereas many discard a reasoning item's text. The value is encoded,
not encrypted: it has only what the upstream sent, which the client may see and may change.
"""

import base64
from typing import Any, Literal

import msgspec

from ..._json.codec import Json, dump_json
from ..._json.structure import exceeds_depth

type ReasoningKey = Literal["reasoning_content", "reasoning", "reasoning_text", "thinking", "content"]
type OpaqueKey = Literal["reasoning_details", "thinking_blocks", "reasoning_opaque"]

_PREFIX = "streamproto.chat.v1."
_MAX_DEPTH = 64
_DETAIL_TEXT_KEYS = ("text", "summary", "thinking")


class ReasoningState(msgspec.Struct, omit_defaults=True):
    """A stored format: clients keep it in their histories, so fields can be added but not changed.

    Attributes:
        key: The field in which the upstream sent its reasoning. `content` stands for `thinking` parts.
        text: The reasoning, if the request asked for `reasoning.encrypted_content`.
        opaque_fields: Signed or encrypted reasoning, by the field of the assistant message that it goes in.
        extra_content_by_call_id: The signature that Gemini attaches to a call.
    """

    key: ReasoningKey = "reasoning_content"
    text: str = ""
    opaque_fields: dict[OpaqueKey, list[Json] | str] = {}
    extra_content_by_call_id: dict[str, Any] = {}


def encode_state(state: ReasoningState) -> str:
    return _PREFIX + base64.urlsafe_b64encode(dump_json(msgspec.to_builtins(state))).decode()


def decode_state(encrypted_content: str) -> ReasoningState | None:
    """Return the state in `encrypted_content`, or None if another server wrote it or it is damaged."""
    if not encrypted_content.startswith(_PREFIX):
        return None
    try:
        data = base64.urlsafe_b64decode(encrypted_content.removeprefix(_PREFIX))
        return None if exceeds_depth(data, _MAX_DEPTH) else msgspec.json.decode(data, type=ReasoningState)
    except ValueError:
        return None


def merge_details(details: list[Json]) -> list[Json]:
    """Join the streamed fragments of each block, since a signature is valid only for the whole text."""
    blocks: list[tuple[Json, str | None, list[str]]] = []  # the fields, the key of the text, and the text
    for detail in details:
        text_key = next((key for key in _DETAIL_TEXT_KEYS if isinstance(detail.get(key), str)), None)
        if not blocks or blocks[-1][1] is None or not _is_continuation(blocks[-1][0], detail):
            blocks.append(({}, text_key, []))
        fields, _, fragments = blocks[-1]
        fields |= {key: value for key, value in detail.items() if value or key not in fields}
        # The fragment with the signature may repeat the whole text.
        if text_key is not None and not (detail.get("signature") and detail[text_key] == "".join(fragments)):
            fragments.append(detail[text_key])
    return [fields | {key: "".join(fragments)} if key else fields for fields, key, fragments in blocks]


def _is_continuation(block: Json, detail: Json) -> bool:
    is_same_block = block.get("type") == detail.get("type") and block.get("index") == detail.get("index")
    return is_same_block and not block.get("signature")
