"""The lexical rules that keep JSON text valid when a span of it is replaced.

A bare value is a number, `true`, `false` or `null`. Every `text` here starts outside an escape.
"""

import re
from bisect import bisect_left

_HEX = "[0-9a-fA-F]"
_HIGH_SURROGATE = f"u[dD][89abAB]{_HEX}{{2}}"
ESCAPE = rf'\\(?:{_HIGH_SURROGATE}\\u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}|["\\/bfnrt])'
INCOMPLETE_ESCAPE = rf"\\(?:{_HIGH_SURROGATE}(?:\\(?:u{_HEX}{{0,3}})?)?|u{_HEX}{{0,3}})?\Z"
BARE_CHARACTER = r"[-+.\w]"
PUNCTUATION = '{}[],:" \t\r\n'

# A bare value is withheld until it ends, so a longer one is treated as plain text.
_MAX_BARE_LENGTH = 400

_WORD = re.compile(f"[^{re.escape(PUNCTUATION)}]+")
_NUMBER_FRAGMENT = re.compile(r"[-+.0-9eE]+")
_TOKEN = re.compile(rf'(?P<incomplete>{INCOMPLETE_ESCAPE})|{ESCAPE}|(?P<quote>")|(?P<bare>{BARE_CHARACTER}+)')
_BETWEEN_QUOTES = re.compile(r'(?s)(?:[^"\\]++|\\.?)++|"')


def may_occur_in_bare_value(secret: str) -> bool:
    words = _WORD.findall(secret)
    return any(_NUMBER_FRAGMENT.fullmatch(word) or word in "true false null" for word in words)


def has_odd_quote_count(text: str) -> bool:
    return text.replace("\\\\", "").replace('\\"', "").count('"') % 2 == 1


class TokenBoundaries:
    """The escapes and bare values in `text`, which can be replaced only whole.

    Attributes:
        complete_length: The length of `text` without a last token that more text may extend.
    """

    def __init__(self, text: str, *, is_in_string: bool, includes_bare_values: bool) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self.complete_length = len(text)
        for match in _TOKEN.finditer(text):
            is_bare = match.lastgroup == "bare"
            if match.lastgroup == "quote":
                is_in_string = not is_in_string
            elif not is_bare or (
                includes_bare_values and not is_in_string and len(match[0]) <= _MAX_BARE_LENGTH
            ):
                self._starts.append(match.start())
                self._ends.append(match.end())
                if match.lastgroup is not None and match.end() == len(text):
                    self.complete_length = match.start()

    def expand_index(self, index: int) -> tuple[int, int]:
        """Return the span of the token that `index` would split, or else the empty span at `index`."""
        position = bisect_left(self._starts, index) - 1
        if position >= 0 and index < self._ends[position]:
            return self._starts[position], self._ends[position]
        return index, index


def replace_json_values(text: str, replacement: str, bare_replacement: str, *, is_in_string: bool) -> str:
    """Return the punctuation of `text`, with a replacement for each string's content and each bare value."""
    fragments = []
    for token in _BETWEEN_QUOTES.findall(text):
        if token == '"':
            is_in_string = not is_in_string
            fragments.append(token)
        else:
            fragments.append(replacement if is_in_string else bare_replacement.join(_WORD.split(token)))
    return "".join(fragments)
