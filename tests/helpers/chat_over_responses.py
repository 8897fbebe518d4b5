"""Runs `ChatOverResponses` on a body, and reads its chunks."""

from streamproto.chat import ChatOverResponses
from tests.helpers.builders import encode_numbered

CHAT_REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}


def translate_body(body, **request_fields):
    """Return the closed translator and its chunks. `body` is bytes, or a list of events."""
    translator = ChatOverResponses(CHAT_REQUEST | request_fields)
    data = body if isinstance(body, bytes) else encode_numbered(body)
    return translator, translator.feed(data) + translator.close()


def select_choices(chunks):
    return [choice for chunk in chunks for choice in chunk.get("choices", ())]


def select_deltas(chunks, key="content"):
    return [choice["delta"][key] for choice in select_choices(chunks) if key in choice["delta"]]


def select_finish_reasons(chunks):
    return [choice["finish_reason"] for choice in select_choices(chunks) if choice["finish_reason"]]
