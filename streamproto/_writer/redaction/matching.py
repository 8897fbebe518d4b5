"""Finds secrets, and the prefixes of secrets, in text that may contain JSON escapes."""

import functools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, count, filterfalse

from ..._json.codec import load_untrusted_json
from .json_text import BARE_CHARACTER, ESCAPE, INCOMPLETE_ESCAPE, PUNCTUATION, may_occur_in_bare_value

type Span = tuple[int, int]

# A call's arguments are JSON, and one of their strings may be a JSON document too.
_MAX_ESCAPE_DEPTH = 2
# The length of a surrogate pair that is escaped twice.
_MAX_ESCAPED_LENGTH = 14
_TRIGGER_LENGTH = 3

_ESCAPE_TOKEN = re.compile(f"({INCOMPLETE_ESCAPE})|{ESCAPE}")
_SHORT_ESCAPES = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))
# An escape of one of these characters may be a part of another escape.
_ESCAPE_ALPHABET = "\\/u0123456789abcdefABCDEFnrt"


@functools.lru_cache(maxsize=256)
def _decode_escape(escape: str) -> str:
    character: str = load_untrusted_json(f'"{escape}"'.encode())
    return character[0]


@functools.lru_cache(maxsize=16)
def _compile_escape_pattern(characters: frozenset[str]) -> re.Pattern[bytes]:
    """Return the pattern of the escapes that can be a part of an escaped text of `characters`."""
    escapes = {re.escape(_SHORT_ESCAPES[character]) for character in characters & _SHORT_ESCAPES.keys()}
    for character in characters.union(_ESCAPE_ALPHABET):
        escapes.add("u" + character.encode("utf-16-be")[:2].hex())
    return re.compile(rf"\\(?i:{'|'.join(sorted(escapes))})".encode())


class _DecodedText:
    """A text with one level of escapes decoded, and the correspondence of its indexes to the source's.

    Attributes:
        text: The decoded text. An invalid or incomplete escape is copied.
        complete_length: The length of `text` without an incomplete escape at its end.
    """

    def __init__(self, source: str) -> None:
        self._escape_indexes: list[int] = []
        self._source_ends: list[int] = []
        fragments: list[str] = []
        length = 0
        offset = 0
        incomplete_length = 0
        for match in _ESCAPE_TOKEN.finditer(source):
            if match[1]:
                incomplete_length = len(match[1])
                break
            fragments += source[offset : match.start()], _decode_escape(match[0])
            length += match.start() - offset + 1
            offset = match.end()
            self._escape_indexes.append(length - 1)
            self._source_ends.append(offset)
        self.text = "".join(fragments) + source[offset:]
        self.complete_length = len(self.text) - incomplete_length

    def map_to_source(self, index: int) -> int:
        escape_count = bisect_left(self._escape_indexes, index)
        if not escape_count:
            return index
        return self._source_ends[escape_count - 1] + index - self._escape_indexes[escape_count - 1] - 1

    def map_from_source(self, index: int) -> int:
        """Return the index of the character that the source's character at `index` belongs to."""
        escape_count = bisect_right(self._source_ends, index)
        if escape_count:
            index += self._escape_indexes[escape_count - 1] + 1 - self._source_ends[escape_count - 1]
        return min(index, self.complete_length, *self._escape_indexes[escape_count : escape_count + 1])


class Matcher:
    """A set of secrets, and the text that replaces them.

    Attributes:
        replacement: A text that cannot overlap any secret.
        bare_replacement: The replacement for a JSON number or literal.
        context_length: The number of characters on each side of a text that one secret can extend over.
        can_keep_json: False if a secret is only JSON punctuation, which has to be replaced too.
        matches_bare_values: Whether a secret can include a part of a JSON number or literal.
        find_trigger: Returns None for a text that has no secret, and does not end in a prefix of one.
        find_json_trigger: The same for JSON text, which must not end inside a value that may be replaced.
    """

    def __init__(self, secrets: Sequence[str], replacement: str) -> None:
        self._secrets = secrets
        self._encoded_secrets = [secret.encode() for secret in secrets]
        self.replacement = self._select_replacement(replacement)
        # Whitespace separates the quotes from a secret that begins or ends with one.
        quoted_forms = (f'{padding}"{self.replacement}"{padding}' for padding in ("", " ", "\t", "\n"))
        self.bare_replacement = next(filterfalse(self._can_overlap_secret, quoted_forms), self.replacement)
        self.context_length = _MAX_ESCAPED_LENGTH * max(map(len, secrets), default=1)
        self.can_keep_json = all(secret.strip(PUNCTUATION) for secret in secrets)
        self.matches_bare_values = any(map(may_occur_in_bare_value, secrets))

        triggers = {r"\\" if secrets else "(?!)"}
        for secret in secrets:
            triggers.add(re.escape(secret[:_TRIGGER_LENGTH]))
            triggers.update(re.escape(secret[:length]) + r"\Z" for length in range(1, _TRIGGER_LENGTH))
        self.find_trigger = re.compile("|".join(sorted(triggers))).search
        if self.matches_bare_values:
            triggers.add(BARE_CHARACTER + r"\Z")
        self.find_json_trigger = re.compile("|".join(sorted(triggers))).search
        self._find_escape = _compile_escape_pattern(frozenset("".join(secrets))).search

    def _select_replacement(self, preferred: str) -> str:
        masks = (character * 3 for character in chain("*#", map(chr, count(ord("\N{FULL BLOCK}")))))
        return next(filterfalse(self._can_overlap_secret, chain([preferred], masks)))

    def _can_overlap_secret(self, text: str) -> bool:
        prefixes = tuple([text[:index] for index in range(1, len(text))])
        suffixes = tuple([text[index:] for index in range(1, len(text))])
        return any(
            secret in text or text in secret or secret.startswith(suffixes) or secret.endswith(prefixes)
            for secret in self._secrets
        )

    @functools.cached_property
    def byte_matcher(self) -> Matcher:
        """The matcher for UTF-8 bytes that are decoded as Latin-1, which gives one character per byte."""
        return Matcher([secret.decode("latin-1") for secret in self._encoded_secrets], self.replacement)

    def may_match_json(self, data: bytes) -> bool:
        """Return False if no single key or value of the JSON `data` has a secret."""
        for secret in self._encoded_secrets:
            if data.find(secret) >= 0:
                return True
        return 92 in data and self._find_escape(data) is not None  # 92 is a backslash

    def scan_text(self, text: str) -> tuple[list[Span], int]:
        """Find the secrets in `text`.

        Returns:
            The span of every occurrence, and the index of the longest suffix that more text could extend to
            a secret. That index is not inside an escape, and is `len(text)` if there is no such suffix.
        """
        spans = list(self._find_literal_spans(text))
        prefix_start = self._find_literal_prefix(text)
        levels: list[_DecodedText] = []
        while "\\" in text and len(levels) < _MAX_ESCAPE_DEPTH:
            level = _DecodedText(text)
            levels.append(level)
            for start, end in self._find_literal_spans(level.text):
                spans.append((_map_to_source(levels, start), _map_to_source(levels, end)))
            text = level.text[: level.complete_length]
            prefix_start = min(level.map_from_source(prefix_start), self._find_literal_prefix(text))
        return spans, _map_to_source(levels, prefix_start)

    def _find_literal_spans(self, text: str) -> Iterator[Span]:
        for secret in self._secrets:
            start = text.find(secret)
            while start >= 0:
                yield start, start + len(secret)
                start = text.find(secret, start + 1)

    def _find_literal_prefix(self, text: str) -> int:
        prefix_start = len(text)
        for secret in self._secrets:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1), prefix_start)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, prefix_start)
            if start >= 0:
                prefix_start = start
        return prefix_start


def _map_to_source(levels: list[_DecodedText], index: int) -> int:
    for level in reversed(levels):
        index = level.map_to_source(index)
    return index
