"""Redacts the prefix of a secret that remains when an error message truncates the text that it quotes."""

import re
from collections.abc import Sequence

from .blocks import REPLACEMENT

_MESSAGE_KEY = b'"message":"'
_MESSAGE_VALUE = re.compile(rb'(?<="message":")(?:[^"\\\r\n]++|\\.)*+')
_PARTIAL_ESCAPE = re.compile(rf"(\\\\)|\\(?:u[0-9a-fA-F]{{0,3}})?(?={re.escape(REPLACEMENT)})")
_MIN_PREFIX_LENGTH = 4
_MAX_UNREDACTED_LENGTH = 7


def _compile_prefix_pattern(secret: str) -> re.Pattern[str]:
    """Return the pattern of the long prefixes of `secret`, in any case and with escaped punctuation."""
    required_length = max(_MIN_PREFIX_LENGTH, min(len(secret) // 4, _MAX_UNREDACTED_LENGTH + 1))
    atoms = [
        re.escape(character) if character.isalnum() or not index else rf"\\*{re.escape(character)}"
        for index, character in enumerate(secret)
    ]
    # Each optional character requires the previous group. Nested groups would exceed the recursion limit.
    optional_atoms = [f"(?({index})({atom})?)" for index, atom in enumerate(atoms[required_length:], 1)]
    return re.compile(f"({''.join(atoms[:required_length])}){''.join(optional_atoms)}", re.IGNORECASE)


class PrefixRedactor:
    """Applies only to diagnostics, because generated text may legitimately begin like a secret."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._patterns = [
            _compile_prefix_pattern(secret) for secret in secrets if len(secret) > _MIN_PREFIX_LENGTH
        ]

    def redact_text(self, text: str) -> str:
        # Secrets can share a prefix, so all patterns are matched before any span is replaced.
        spans = sorted([match.span() for pattern in self._patterns for match in pattern.finditer(text)])
        fragments: list[str] = []
        offset = 0
        for start, end in spans:
            if start >= offset:
                fragments += text[offset:start], REPLACEMENT
            offset = max(offset, end)
        return "".join(fragments) + text[offset:]

    def redact_messages(self, data: bytes) -> bytes:
        """Redact each `message` string in `data`, which is compact JSON or SSE blocks of it."""
        return _MESSAGE_VALUE.sub(self._redact_message, data) if _MESSAGE_KEY in data else data

    def _redact_message(self, match: re.Match[bytes]) -> bytes:
        redacted_text = self.redact_text(match[0].decode(errors="surrogateescape"))
        # A prefix can begin inside an escape, whose remainder would make the JSON invalid.
        redacted_text = _PARTIAL_ESCAPE.sub(lambda escape: escape[1] or "", redacted_text)
        return redacted_text.encode(errors="surrogateescape")
