"""Converts the first SIGINT to the end of the input, so that a command can still print its summary."""

import signal
from collections.abc import Callable
from types import FrameType
from typing import Self


class InterruptibleInput:
    """A context manager that handles SIGINT while the chunks from `read_chunk` are processed.

    The handler raises only inside a read. Elsewhere, an exception would leave an event partly processed, so
    it takes effect at the next read. A second SIGINT raises `KeyboardInterrupt` anywhere.
    """

    def __init__(self, read_chunk: Callable[[], bytes]) -> None:
        self.is_interrupted = False
        self._read_chunk = read_chunk
        self._is_reading = False

    def __enter__(self) -> Self:
        self._previous_handler = signal.signal(signal.SIGINT, self._handle_signal)
        return self

    def __exit__(self, *exception_info: object) -> None:
        signal.signal(signal.SIGINT, self._previous_handler)

    def read_chunk(self) -> bytes:
        """Return the next chunk, or no bytes at the end of the input and after SIGINT."""
        try:
            self._is_reading = True
            return b"" if self.is_interrupted else self._read_chunk()
        except KeyboardInterrupt:
            return b""
        finally:
            self._is_reading = False

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        must_raise = self._is_reading or self.is_interrupted
        self.is_interrupted = True
        if must_raise:
            raise KeyboardInterrupt
