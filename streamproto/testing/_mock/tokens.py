"""The mock's tokenizer: one word, or one Chinese, Japanese or Korean character, is one token."""

import re

from .._framing import Json

_CJK_RANGES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN_PATTERN = re.compile(rf"\s*+(?:[{_CJK_RANGES}]|[^\s{_CJK_RANGES}]+)|\s+")


def split_tokens(text: str) -> list[str]:
    """Return substrings that join to `text`. Each token has the whitespace before it."""
    return _TOKEN_PATTERN.findall(text)


def count_tokens(value: object) -> int:
    """Return the number of tokens in all strings of the JSON `value`."""
    match value:
        case str():
            return len(split_tokens(value))
        case list():
            return sum(map(count_tokens, value))
        case dict():
            return sum(map(count_tokens, value.values()))
    return 0


def count_input_tokens(settings: Json, history: list[Json]) -> int:
    return count_tokens([settings.get("instructions"), settings.get("tools"), history])


def build_usage(input_tokens: int, output_tokens: int, reasoning_tokens: int = 0) -> Json:
    return {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": reasoning_tokens},
        "total_tokens": input_tokens + output_tokens,
    }
