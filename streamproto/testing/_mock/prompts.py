"""Reads the prompts that the mock obeys from a history, and composes the answer."""

import base64
import re
from collections.abc import Iterator

import attrs

from ...server import RequestRefused
from .._framing import Json

_EXACT_TEXT_PATTERN = re.compile(r"Reply with exactly this text: ?(.*)", re.DOTALL)
_CODE_WORD_PATTERN = re.compile(r"The code word is ([^\n.]+)\.", re.IGNORECASE)
_COUNT_PATTERN = re.compile(r"Count from 1 to ([0-9]{1,12})\b", re.IGNORECASE)
_CODE_WORD_QUESTION = "what is the code word?"
_DEFAULT_ANSWER = "This is a mock response."
_MIN_PACED_COUNT = 100
_MAX_COUNT = 100_000
_SUMMARY_PREFIX = "mock:"


@attrs.frozen
class Answer:
    """The text of a message. If `is_paced`, it is streamed slowly enough for a client to interrupt it."""

    text: str
    is_paced: bool = False


def compose_answer(instructions: object, history: list[Json]) -> Answer:
    """Return the answer to the last user message of `history`.

    Raises:
        RequestRefused: The message asks for a count above `_MAX_COUNT`.
    """
    prompt = get_last_prompt(history)
    system_messages = [item for item in history if item.get("role") in ("system", "developer")]
    for text in (*_iter_texts(instructions), *_iter_texts(system_messages[::-1]), prompt):
        if match := _EXACT_TEXT_PATTERN.search(text):
            return Answer(match[1])
    if _CODE_WORD_QUESTION in prompt.lower():
        return Answer(_find_code_word([instructions, history]) or "I do not know.")
    if match := _COUNT_PATTERN.search(prompt):
        count = int(match[1])
        if count > _MAX_COUNT:
            raise RequestRefused(
                "invalid_value", f"The mock counts up to {_MAX_COUNT}, got {count}.", "input"
            )
        return Answer(" ".join(map(str, range(1, count + 1))), is_paced=count >= _MIN_PACED_COUNT)
    return Answer(_DEFAULT_ANSWER)


def get_last_prompt(history: list[Json]) -> str:
    """Return the text of the last user message, or an empty string."""
    user_messages = [item for item in history if item.get("role") == "user"]
    return "\n".join(_iter_texts(user_messages[-1:]))


def remove_exact_text(prompt: str) -> str:
    """Return `prompt` without the text that it asks to repeat, which is data and names no tool."""
    return _EXACT_TEXT_PATTERN.sub("", prompt)


def compact_items(history: list[Json]) -> Json:
    """Return a compaction item that retains the code word of `history`."""
    code_word = _find_code_word(history)
    summary = f"The code word is {code_word}." if code_word else "No code word."
    encoded_summary = base64.b64encode(summary.encode(errors="replace")).decode()
    return {"type": "compaction", "encrypted_content": _SUMMARY_PREFIX + encoded_summary}


def _find_code_word(value: object) -> str | None:
    code_words = [match[1] for text in _iter_texts(value) for match in _CODE_WORD_PATTERN.finditer(text)]
    return code_words[-1] if code_words else None


def _iter_texts(value: object) -> Iterator[str]:
    """Yield the text of messages, tool outputs, inline files and compaction items, in order."""
    match value:
        case str():
            yield value
        case list():
            for element in value:
                yield from _iter_texts(element)
        case {"type": "compaction", "encrypted_content": str(content)}:
            yield _decode_base64(content.removeprefix(_SUMMARY_PREFIX))
        case {"type": "input_file", "file_data": str(content)}:
            yield _decode_base64(content.rpartition(",")[2])
        case dict():
            yield from _iter_texts([value.get(name) for name in ("text", "content", "output", "stdout")])


def _decode_base64(content: str) -> str:
    try:
        return base64.b64decode(content).decode(errors="replace")
    except ValueError:
        return ""
