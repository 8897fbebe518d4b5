"""The interface through which a generator makes its choices, and the implementation that has a seed."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

# After two ordinary strings, these are the ones that break a careless decoder: multi-byte characters, line
# separators that only `str.splitlines` recognizes, SSE syntax, JSON escapes and the byte order mark.
EDGE_CASE_TEXTS = [
    "a",
    " word",
    "",
    "\u00e9",
    "\u2028",
    "\U0001f389",
    "\x85",
    "\n",
    "\r\n",
    "\n\ndata: x\n\n",
    '"\\',
    "[DONE]",
    "\ufeff",
]


class Source(Protocol):
    def draw_integer(self, minimum: int, maximum: int) -> int: ...

    def draw_boolean(self) -> bool: ...

    def draw_choice[Choice](self, choices: Sequence[Choice]) -> Choice: ...

    def draw_choices[Choice](self, choices: Sequence[Choice], min_count: int, max_count: int) -> list[Choice]:
        """Return a list of `choices`, which may repeat."""

    def draw_deltas(self) -> list[str]:
        """Return the deltas of one value."""


class SeededSource:
    """A `Source` that uses only `Random.random`, whose sequence is the same in every Python version.

    Every value has a delta, and no delta is empty.
    """

    def __init__(self, seed: str) -> None:
        self._random = Random(seed)

    def draw_integer(self, minimum: int, maximum: int) -> int:
        return minimum + int(self._random.random() * (maximum - minimum + 1))

    def draw_boolean(self) -> bool:
        return self.draw_choice((False, True))

    def draw_choice[Choice](self, choices: Sequence[Choice]) -> Choice:
        return choices[self.draw_integer(0, len(choices) - 1)]

    def draw_choices[Choice](self, choices: Sequence[Choice], min_count: int, max_count: int) -> list[Choice]:
        return [self.draw_choice(choices) for _ in range(self.draw_integer(min_count, max_count))]

    def draw_deltas(self) -> list[str]:
        return [text or "\u4f60\u597d" for text in self.draw_choices(EDGE_CASE_TEXTS, 1, 4)]
