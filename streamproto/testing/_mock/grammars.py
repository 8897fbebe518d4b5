"""Generates the input of a custom tool from its grammar: a regular expression, or a subset of Lark."""

import json
import re
from collections import deque

from ...server import RequestRefused
from ...server._errors import format_value
from .patterns import generate_match
from .scalars import MAX_SIZE

_VARIANT_COUNT = 64
_MAX_PASS_COUNT = 100
_TOKEN_PATTERN = re.compile(
    r"""//[^\n]*|"(?:\\.|[^"\\\n])*"i?|/(?:\\.|[^/\\\n])+/[imsux]*|%[^\n]*|->[ ]*\w+|\.\.|\.-?\d+|\w+|\n|\S"""
)
_IMPORT_PATTERN = re.compile(r"%import\s+common\b")
_COMMON_TERMINALS = {
    **dict.fromkeys(("DIGIT", "HEXDIGIT", "INT", "SIGNED_INT", "NUMBER", "SIGNED_NUMBER"), "1"),
    **dict.fromkeys(("DECIMAL", "FLOAT", "SIGNED_FLOAT"), "1.5"),
    **dict.fromkeys(("LETTER", "LCASE_LETTER", "WORD", "CNAME"), "a"),
    **dict.fromkeys(("WS", "WS_INLINE"), " "),
    **dict.fromkeys(("LF", "NEWLINE"), "\n"),
    "UCASE_LETTER": "A",
    "CR": "\r",
    "ESCAPED_STRING": '"a"',
}


def generate_sentence(syntax: object, definition: object, param: str) -> str:
    """Return a string that the grammar accepts.

    Raises:
        RequestRefused: The grammar in the request field `param` is invalid or not supported.
    """
    try:
        if syntax not in ("regex", "lark") or not isinstance(definition, str):
            raise ValueError("expected the syntax regex or lark, and a string as definition")
        return _find_match(definition) if syntax == "regex" else _derive_start_rule(definition)
    except (ValueError, re.PatternError, OverflowError, RecursionError) as error:
        message = f"The mock cannot satisfy the grammar in {param}: {format_value(str(error))}."
        raise RequestRefused("invalid_value", message, param) from None


def _find_match(pattern: str) -> str:
    for variant in range(_VARIANT_COUNT):
        if re.fullmatch(pattern, text := generate_match(pattern, 1, variant)):
            return text
    raise ValueError(f"no match of {pattern} was found")


def _derive_start_rule(grammar: str) -> str:
    """Derive each rule from those that already have a derivation, until `start` has one."""
    rules = _split_rules(grammar)
    derivations = dict(_COMMON_TERMINALS) if _IMPORT_PATTERN.search(grammar) else {}
    derivations = {name: text for name, text in derivations.items() if name not in rules}
    for _ in range(min(len(rules), _MAX_PASS_COUNT)):
        for name, tokens in reversed(rules.items()):  # A rule usually refers to later ones.
            if name not in derivations:
                text = _derive_alternatives(deque([*tokens, "\n"]), "\n", derivations)
                if text is not None:
                    derivations[name] = text
        if "start" in derivations:
            return derivations["start"]
    raise ValueError("the rule start has no finite derivation")


def _split_rules(grammar: str) -> dict[str, list[str]]:
    lines: list[list[str]] = [[]]
    for token in _TOKEN_PATTERN.findall(grammar):
        if token == "\n":
            lines.append([])
        elif not re.match(r"//|%|->|\.-?\d", token):  # a comment, directive, alias or priority
            lines[-1].append(token)
    rules: dict[str, list[str]] = {}
    for line in filter(None, lines):
        match line:
            case ["|", *_] if rules:
                next(reversed(rules.values())).extend(line)
            case [name, ":", *tokens] | ["?" | "!", name, ":", *tokens]:
                rules[name] = tokens
            case _:
                raise ValueError(f"expected a rule, got {' '.join(line)}")
    return rules


def _derive_alternatives(tokens: deque[str], closing_token: str, derivations: dict[str, str]) -> str | None:
    """Consume `tokens` through `closing_token`. Return the first alternative that has a derivation."""
    alternatives: list[list[str | None]] = [[]]
    while (token := tokens.popleft()) != closing_token:
        sequence = alternatives[-1]
        match token:
            case "|":
                alternatives.append([])
            case "(":
                sequence.append(_derive_alternatives(tokens, ")", derivations))
            case "[":
                _derive_alternatives(tokens, "]", derivations)
            case "?" | "*" if sequence:
                sequence[-1] = ""
            case "+" if sequence:
                pass
            case ".." if tokens[0].startswith('"') or tokens[0].isdecimal():
                tokens.popleft()  # The lower bound of the range has been used.
            case "~" if sequence and tokens[0].isdecimal():
                count = int(tokens.popleft())
                _check_size(count * len(sequence[-1] or "x"))
                sequence[-1] = sequence[-1] and sequence[-1] * count
            case _:
                sequence.append(_derive_symbol(token, derivations))
    for sequence in alternatives:
        if None not in sequence:
            _check_size(sum(len(text) for text in sequence if text))
            return "".join(filter(None, sequence))
    return None


def _derive_symbol(token: str, derivations: dict[str, str]) -> str | None:
    if token.isidentifier():
        return derivations.get(token)
    if len(token) > 1 and token.startswith('"'):
        return str(json.loads(token.removesuffix("i"), strict=False))
    if len(token) > 1 and token.startswith("/"):
        pattern, _, flags = token[1:].rpartition("/")
        return _find_match(f"(?{flags}:{pattern})")
    raise ValueError(f"unexpected token {token}")


def _check_size(character_count: int) -> None:
    if character_count > MAX_SIZE:
        raise ValueError(f"a derivation has more than {MAX_SIZE} characters")
