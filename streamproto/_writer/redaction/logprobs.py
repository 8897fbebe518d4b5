"""Redacts logprobs, whose tokens and bytes each spell a text."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

from ..citations import Change
from .matching import Matcher
from .scanner import Scanner


def is_logprob(entry: object) -> bool:
    return isinstance(entry, dict) and "logprob" in entry and ("token" in entry or "bytes" in entry)


def _get_spellings(entry: Any) -> tuple[str, str]:
    """Return the token of `entry`, and its bytes decoded as Latin-1."""
    if not isinstance(entry, dict):
        return "", ""
    token = entry.get("token")
    codes = entry.get("bytes")
    characters = [chr(code % 256) for code in codes if type(code) is int] if isinstance(codes, list) else []
    return token if isinstance(token, str) else "", "".join(characters)


class LogprobFilter:
    """Masks the entries that spell a part of a secret, and withholds those that still may.

    The entries are scanned separately from their text, because a server may send them ahead of it.
    """

    def __init__(self, matcher: Matcher, prefixes: Iterable[str] = ()) -> None:
        self._replacement = matcher.replacement
        self._scanners = Scanner(matcher, prefixes=prefixes), Scanner(matcher.byte_matcher)
        self._pending_entries: deque[tuple[Any, list[tuple[int, int]]]] = deque()
        self._masked_count = 0  # of the first pending entries

    def has_pending_entries(self) -> bool:
        return bool(self._pending_entries)

    def feed_entries(self, entries: list[Any], *, is_final: bool, masks_all: bool = False) -> list[Any]:
        """Return the entries that can be sent.

        Args:
            entries: The next entries.
            is_final: Whether to withhold nothing.
            masks_all: Whether to mask `entries` and those that are withheld, because their text was replaced.
        """
        for entry in entries:
            spans = []
            for scanner, text in zip(self._scanners, _get_spellings(entry), strict=True):
                start = scanner.position + len(scanner.pending)
                spans.append((start, start + len(text)))
                scanner.feed_text(text)
            self._pending_entries.append((entry, spans))
        if masks_all:
            self._masked_count = len(self._pending_entries)
        for scanner in self._scanners:
            scanner.feed_text("", is_final=is_final)
            del scanner.output[:-1]  # only `changes` is read

        released_entries = []
        while self._pending_entries:
            entry, spans = self._pending_entries[0]
            scanned_spans = list(zip(self._scanners, spans, strict=True))
            if any(end > scanner.position for scanner, (_, end) in scanned_spans):
                break
            self._pending_entries.popleft()
            is_masked = self._masked_count > 0 or any(
                _overlaps_change(scanner.changes, *span) for scanner, span in scanned_spans
            )
            self._masked_count -= 1
            released_entries.append(_mask_entry(entry, self._replacement) if is_masked else entry)
        return released_entries


def mask_changed_tokens(entries: list[Any], text: str, changes: list[Change], replacement: str) -> list[Any]:
    """Mask the `entries` for the `changes` of `text`, or all of them if their tokens do not spell `text`."""
    tokens = [_get_spellings(entry)[0] for entry in entries]
    masks_all = "".join(tokens) != text
    spans = pairwise(accumulate(map(len, tokens), initial=0))
    return [
        _mask_entry(entry, replacement) if masks_all or _overlaps_change(changes, *span) else entry
        for entry, span in zip(entries, spans, strict=True)
    ]


def _mask_entry(entry: object, replacement: str) -> object:
    """Return `entry` with `replacement` as its token. Omitting it would make its neighbors adjacent."""
    if not isinstance(entry, dict):
        return entry
    # The alternatives usually include the token itself.
    mask = {"token": replacement, "bytes": list(replacement.encode()), "top_logprobs": []}
    return {key: mask.get(key, value) for key, value in entry.items() if key in mask or key == "logprob"}


def _overlaps_change(changes: list[Change], start: int, end: int) -> bool:
    index = bisect_right(changes, start, key=lambda change: change.old_end)
    return index < len(changes) and changes[index].old_start < end
