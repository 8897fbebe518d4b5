"""Extracts string values from a JSON object while it is still being streamed.

It does not validate. The caller parses the complete text, and checks that it has what was extracted.
"""

import json
import re
from typing import NamedTuple

_STRUCTURAL_CHARACTER = re.compile(r'["{}\[\],:]')
_STRING_CONTENT = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')
_MAX_ESCAPE_LENGTH = 6
_MAX_KEY_LENGTH = 64


class StringFragment(NamedTuple):
    """Part of a string value.

    Attributes:
        key: The top-level key that the string is under.
        depth: 1 if the string is that key's value, 2 if it is an element of that value, and so on.
        is_first: Whether the string begins here. `text` may then be empty.
    """

    key: str
    depth: int
    is_first: bool
    text: str


class StringExtractor:
    """Takes time linear in the input, however that is split.

    Attributes:
        has_ended: The top-level object has been closed, or the text is no object or has an invalid escape.
    """

    def __init__(self) -> None:
        self.has_ended = False
        self._depth = 0
        self._key = ""
        self._expects_key = False
        self._is_in_string = False
        self._is_first = False
        self._partial_escape = ""

    def feed(self, text: str) -> list[StringFragment]:
        text = self._partial_escape + text
        self._partial_escape = ""
        fragments: list[StringFragment] = []
        position = 0
        if self._depth == 0 and text.strip() and not text.lstrip().startswith("{"):
            self.has_ended = True
        while position < len(text) and not self.has_ended:
            if self._is_in_string:
                position = self._read_string(text, position, fragments)
            elif match := _STRUCTURAL_CHARACTER.search(text, position):
                self._read_structural_character(match[0])
                position = match.end()
            else:
                break
        return fragments

    def _read_structural_character(self, character: str) -> None:
        if character == '"':
            self._is_in_string = True
            self._is_first = True
            if self._expects_key:
                self._key = ""
        elif character in "{[":
            self._depth += 1
            self._expects_key = self._depth == 1
        elif character in "}]":
            self._depth -= 1
            self.has_ended = self._depth <= 0
        else:
            self._expects_key = self._depth == 1 and character == ","

    def _read_string(self, text: str, position: int, fragments: list[StringFragment]) -> int:
        """Consume string content from `position`, and return the position after it."""
        match = _STRING_CONTENT.match(text, position)
        assert match is not None
        content = match[0]
        if "\\" in content:
            content = json.loads(f'"{content}"', strict=False)
        if self._expects_key:
            self._key = (self._key + content)[:_MAX_KEY_LENGTH]
        elif content or self._is_first:
            fragments.append(StringFragment(self._key, self._depth, self._is_first, content))
            self._is_first = False

        end = match.end()
        if text.startswith('"', end):
            self._is_in_string = False
            return end + 1
        if len(text) - end < _MAX_ESCAPE_LENGTH:
            self._partial_escape = text[end:]
        else:
            self.has_ended = True
        return len(text)
