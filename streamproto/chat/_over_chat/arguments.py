"""The arguments of one upstream call, as they arrive."""

from ..._json.codec import is_json
from ..._util.text import replace_surrogates

PLACEHOLDER = "{}"

_MAX_PARSE_COUNT = 16  # each one reads all the arguments so far
_MAX_TRAILING_FRAGMENTS = 8
_MAX_TRAILING_CHARACTERS = 64


class ArgumentBuffer:
    """Collects fragments, and removes what servers add to them: a `{}` placeholder, and repeated text.

    Attributes:
        fragments: The arguments so far.
        holds_placeholder: Only `{}` has arrived. It is not in `fragments`, since the arguments may follow.
    """

    __slots__ = ("_is_cumulative", "_parse_count", "fragments", "holds_placeholder")

    def __init__(self) -> None:
        self.fragments: list[str] = []
        self.holds_placeholder = False
        self._is_cumulative = False
        self._parse_count = 0

    def append_fragment(self, text: str) -> str:
        """Append the non-empty `text`, and return the part of it that is new."""
        if not self.fragments:
            if text == PLACEHOLDER or text.isspace():
                self.holds_placeholder |= text == PLACEHOLDER
                return ""
            self.holds_placeholder = False
        elif text[0] == "{":
            text = "" if text == PLACEHOLDER and self.is_complete() else self._remove_repeated_prefix(text)
            if not text:
                return ""
        self.fragments.append(text)
        return text

    def _remove_repeated_prefix(self, text: str) -> str:
        """Return `text` without the arguments so far, which some servers repeat in each or the last chunk."""
        position = 0
        for fragment in self.fragments:
            if not text.startswith(fragment, position):
                return text
            position += len(fragment)
        if not self._is_cumulative and text[:position].rstrip().endswith((":", "[", ",")):
            return text  # it may be a nested object that begins like the outer one
        self._is_cumulative = True
        return text[position:]

    def is_complete(self) -> bool:
        """Return True if the arguments are certainly one JSON object."""
        if self.holds_placeholder:
            return True
        tails = [text[-_MAX_TRAILING_CHARACTERS:] for text in self.fragments[-_MAX_TRAILING_FRAGMENTS:]]
        if self._parse_count > _MAX_PARSE_COUNT or not "".join(tails).rstrip().endswith("}"):
            return False
        self._parse_count += 1
        return is_json(replace_surrogates(self.get_text()))

    def get_text(self) -> str:
        return "".join(self.fragments)
