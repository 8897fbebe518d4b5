"""Merges the events of several items, or the messages of several lanes, in a drawn order."""

from collections import deque
from collections.abc import Sequence

from .source import Source


def draw_interleaving[Element](source: Source, sequences: Sequence[list[Element]]) -> list[Element]:
    """Return the elements of all `sequences`. Each keeps its order, and starts after the previous one has."""
    # A short schedule that repeats needs fewer draws than one for each element, and so shrinks faster.
    schedule = source.draw_choices(range(len(sequences) + 1), 1, 8)
    unstarted = deque(deque(sequence) for sequence in sequences if sequence)
    active: list[deque[Element]] = []
    merged: list[Element] = []
    while active or unstarted:
        # The choices are each active sequence, and the next unstarted one.
        choice_count = len(active) + 1 if unstarted else len(active)
        index = schedule[len(merged) % len(schedule)] % choice_count
        if index == len(active):
            active.append(unstarted.popleft())
        merged.append(active[index].popleft())
        if not active[index]:
            del active[index]
    return merged
