"""The iterator that `ResponseStream.read` returns. It is not compiled, because it subclasses a C type."""

from collections.abc import Generator, Iterable
from itertools import chain
from typing import NoReturn

from ...events import Event


class EventIterator(chain[Event]):
    """Flattens batches of events in C, so that no generator is resumed for each event.

    Attributes:
        batches: The generator that was passed to `from_iterable`.
    """

    __slots__ = ("batches",)

    batches: Generator[Iterable[Event]]

    def close(self) -> None:
        """End the iteration, like `close` of a generator. The stream keeps the undelivered events."""
        self.batches.close()
        # `chain` cannot release its current batch, and a flag in `__next__` would slow down every event.
        self.__class__ = _ClosedEventIterator


class _ClosedEventIterator(EventIterator):
    __slots__ = ()

    def __next__(self) -> NoReturn:
        raise StopIteration
