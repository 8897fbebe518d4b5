"""Measures the nesting depth and the value count of JSON text without parsing it.

Each measure has a fast upper bound, which also counts the brackets inside strings. The exact scan runs only
for text whose bound exceeds the limit.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Final

VALUE_BYTES: Final = 100
"""The approximate size of one small JSON value as a Python object."""

_OPENING_BRACKET: Final = 91
_OPENING_BRACE: Final = 123
_WINDOW_BYTES: Final = 256 * 1024
_STRUCTURE_TO_STEPS: Final = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")
_NON_STRUCTURAL_BYTES: Final = bytes(set(range(256)) - set(b'[{]},"'))


def count_opening_brackets(data: bytes) -> int:
    """Return an upper bound on the number of arrays and objects, and therefore on the depth."""
    # replace() searches with memchr, which makes it several times faster than count().
    return len(data) - len(data.replace(b"{", b"").replace(b"[", b""))


def is_certainly_shallow(data: bytes, limit: int) -> bool:
    """Return True if an upper bound proves that `data`, if it is JSON, has at most `limit` levels."""
    # Overwriting the first N brackets and searching for another takes one pass, and counting takes two.
    max_array_count = limit // 12
    if _OPENING_BRACKET in data.replace(b"[", b" ", max_array_count):
        return False
    # An array takes at least two bytes, and each object but the innermost five, so the size may suffice.
    if len(data) + 3 * max_array_count + 3 <= 5 * limit:
        return True
    return _OPENING_BRACE not in data.replace(b"{", b" ", limit - max_array_count)


def bound_value_count(data: bytes) -> int:
    """Return an upper bound on the number of values."""
    return count_opening_brackets(data) + len(data) - len(data.replace(b",", b""))


def bound_sibling_depth(elements: Sequence[Any], limit: int) -> int:
    """Return an upper bound on the depth of the deepest of `elements`, which are JSON buffers.

    A path enters only one element, so their brackets do not add up. Counting each element separately would
    cost more than it saves, so they are counted in groups that are small enough to stay under `limit`.
    """
    if not elements:
        return 0
    group_size = max(1, limit // (2 * count_opening_brackets(bytes(elements[0])) + 2))
    bound = 0
    for start in range(0, len(elements), group_size):
        group = elements[start : start + group_size]
        group_bound = count_opening_brackets(b"".join(group))
        if group_bound > limit:
            group_bound = max([count_opening_brackets(bytes(element)) for element in group])
        bound = max(bound, group_bound)
    return bound


def exceeds_depth(data: bytes, limit: int) -> bool:
    """Return True if arrays and objects are nested more than `limit` levels deep."""
    if count_opening_brackets(data) <= limit:
        return False
    depth = 0
    for steps in _iterate_depth_steps(data):
        depths = list(accumulate(memoryview(steps.replace(b"\x00", b"")).cast("b"), initial=depth))
        if max(depths) > limit:
            return True
        depth = depths[-1]
    return False


def exceeds_value_count(data: bytes, limit: int) -> bool:
    """Return True if `data` has more than `limit` values. It stops scanning once that is known."""
    if len(data) <= limit:
        return False
    value_count = 0
    for steps in _iterate_depth_steps(data):
        value_count += len(steps) - steps.count(b"\xff")
        if value_count > limit:
            return True
    return False


def estimate_parsed_bytes(data: bytes) -> int:
    """Return the approximate size of the values in `data` as Python objects, excluding their text."""
    value_count = bound_value_count(data)
    if value_count >= 2000:
        value_count = sum([len(steps) - steps.count(b"\xff") for steps in _iterate_depth_steps(data)])
    return VALUE_BYTES * value_count


def _iterate_depth_steps(data: bytes) -> Iterator[bytes]:
    """Yield, per window and outside strings: 1 per opening bracket, -1 per closing one, 0 per comma."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    is_in_string = 0
    for start in range(0, len(data), _WINDOW_BYTES):
        marks = data[start : start + _WINDOW_BYTES].translate(_STRUCTURE_TO_STEPS, _NON_STRUCTURAL_BYTES)
        segments = marks.replace(b'""', b"").split(b'"')
        yield b"".join(segments[is_in_string::2])
        is_in_string ^= (len(segments) - 1) & 1
