"""Generates strings for a regular expression. Assertions are ignored, so the caller checks each result."""

import importlib
import re
import string
from collections.abc import Iterable
from typing import Any

# The standard library has no public parser for regular expressions.
_PARSER = importlib.import_module("re._parser")
_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " \t\n\u00e9\u4e2d"
_CATEGORY_PATTERNS = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_MAX_LENGTH = 100_000


def generate_match(pattern: str, min_length: int = 0, variant: int = 0) -> str:
    """Return a string for `pattern`, with repetitions extended toward `min_length`.

    Args:
        pattern: The regular expression.
        min_length: The preferred minimum length.
        variant: Selects among the alternatives and the characters of a class.

    Raises:
        re.PatternError: `pattern` is invalid, or its shortest match exceeds `_MAX_LENGTH`.
    """
    nodes = _PARSER.parse(pattern)
    shortest_length = nodes.getwidth()[0]
    return _MatchBuilder(variant, min_length - shortest_length).build_sequence(nodes)


class _MatchBuilder:
    def __init__(self, variant: int, missing_length: int) -> None:
        self._variant = variant
        self._missing_length = missing_length
        self._character_index = 0
        self._groups: dict[int, str] = {}

    def build_sequence(self, nodes: Iterable[tuple[Any, Any]]) -> str:
        text = ""
        for operator, argument in nodes:
            text += self._build_node(operator.name, argument)
            _check_length(len(text))
        return text

    def _build_node(self, operator: str, argument: Any) -> str:
        match operator:
            case "LITERAL":
                return chr(argument)
            case "NOT_LITERAL":
                return self._select_character(_ALPHABET.replace(chr(argument), ""))
            case "ANY":
                return self._select_character(_ALPHABET)
            case "IN":
                return self._select_character(_list_class_characters(argument))
            case "CATEGORY":
                return self._select_character(_list_category_characters(argument.name))
            case "BRANCH":
                return self.build_sequence(argument[1][self._variant % len(argument[1])])
            case "SUBPATTERN":
                self._groups[argument[0]] = self.build_sequence(argument[3])
                return self._groups[argument[0]]
            case "GROUPREF":
                return self._groups.get(argument, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._build_repetition(*argument)
        return ""

    def _build_repetition(self, min_count: int, max_count: int, nodes: Any) -> str:
        width = max(nodes.getwidth()[0], 1)
        extra_count = min(max_count - min_count, max(0, -(-self._missing_length // width)))
        self._missing_length -= extra_count * width
        count = min_count + extra_count
        _check_length(count * width)
        if width == 1 and len(nodes) == 1 and nodes[0][0].name in ("IN", "ANY"):
            return "".join(self.build_sequence(nodes) for _ in range(count))
        text = self.build_sequence(nodes) if count else ""
        _check_length(len(text) * count)
        return text * count

    def _select_character(self, characters: str) -> str:
        # Later variants mix the characters of a class, which satisfies the usual lookaheads.
        self._character_index += 1
        return characters[self._variant * self._character_index % len(characters)] if characters else ""


def _check_length(length: int) -> None:
    if length > _MAX_LENGTH:
        raise re.PatternError(f"a match has more than {_MAX_LENGTH} characters")


def _list_class_characters(members: list[tuple[Any, Any]]) -> str:
    ranges: list[range] = []
    characters = ""
    for operator, argument in members:
        match operator.name:
            case "LITERAL":
                characters += chr(argument)
            case "RANGE":
                ranges.append(range(argument[0], argument[1] + 1))
            case "CATEGORY":
                characters += _list_category_characters(argument.name)
    if members[0][0].name != "NEGATE":
        return "".join(chr(code) for code_range in ranges for code in code_range[:26]) + characters
    return "".join(
        character
        for character in _ALPHABET
        if character not in characters and not any(ord(character) in code_range for code_range in ranges)
    )


def _list_category_characters(category_name: str) -> str:
    pattern = _CATEGORY_PATTERNS[category_name.rpartition("_")[2]]
    return "".join(re.findall(pattern.upper() if "_NOT_" in category_name else pattern, _ALPHABET))
