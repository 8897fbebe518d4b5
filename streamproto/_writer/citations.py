"""Maps the indexes of annotations from an upstream's text to the text that a relay sent in its place.

The texts are aligned on the words that occur exactly once in each. That takes linear time, whereas `difflib`
can take quadratic time. A span that ends inside changed text is widened to include the whole change.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._json.codec import Json

INDEX_KEYS = ("start_index", "end_index", "index")

_WORD = re.compile(r"\w+")


class Change(NamedTuple):
    """A span of the old text, and the span of the new text that replaces it."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


class IndexMap:
    """The correspondence between the character indexes of two texts that differ by the ordered `changes`."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes = changes

    def map_annotation(self, annotation: Mapping[str, object]) -> Json:
        """Return a copy of `annotation` whose indexes refer to the new text."""
        return dict(annotation) | {
            key: self._map_index(index, is_start=key == "start_index")
            for key in INDEX_KEYS
            if type(index := annotation.get(key)) is int
        }

    def _map_index(self, index: int, *, is_start: bool) -> int:
        change_count = bisect_right(self._changes, index, key=lambda change: change.old_start)
        if not change_count:
            return index
        change = self._changes[change_count - 1]
        if index == change.old_start and not is_start:
            return change.new_start
        if index >= change.old_end:
            return change.new_end + index - change.old_end
        return change.new_start if is_start else change.new_end


def align_texts(old_text: str, new_text: str) -> IndexMap:
    """Return the map between two texts whose changes are unknown."""
    changes: list[Change] = []
    new_index_by_word = _find_unique_words(new_text)
    anchors = [
        (old_index, new_index_by_word[word])
        for word, old_index in _find_unique_words(old_text).items()
        if word in new_index_by_word
    ]
    anchors.append((len(old_text), len(new_text)))

    old_offset = 0
    new_offset = 0
    for old_index, new_index in anchors:
        if new_index < new_offset:  # the word has moved
            continue
        old_segment = old_text[old_offset:old_index]
        new_segment = new_text[new_offset:new_index]
        if len(old_segment) != len(new_segment):
            prefix_length, suffix_length = _count_common_characters(old_segment, new_segment)
            change = Change(
                old_start=old_offset + prefix_length,
                old_end=old_index - suffix_length,
                new_start=new_offset + prefix_length,
                new_end=new_index - suffix_length,
            )
            changes.append(change)
        old_offset = old_index
        new_offset = new_index
    return IndexMap(changes)


def _find_unique_words(text: str) -> dict[str, int]:
    """Return the index of each word that occurs once in `text`, in ascending order."""
    counts = Counter(_WORD.findall(text))
    return {match[0]: match.start() for match in _WORD.finditer(text) if counts[match[0]] == 1}


def _count_common_characters(first: str, second: str) -> tuple[int, int]:
    """Return the lengths of the common prefix and of the common suffix, which do not overlap."""
    prefix_length = _count_common_prefix(first, second)
    return prefix_length, _count_common_prefix(first[prefix_length:][::-1], second[prefix_length:][::-1])


def _count_common_prefix(first: str, second: str) -> int:
    mismatches = (
        index for index, (left, right) in enumerate(zip(first, second, strict=False)) if left != right
    )
    return next(mismatches, min(len(first), len(second)))
