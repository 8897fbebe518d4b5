"""A timer that is cheap to restart, since a stream restarts it for every event."""

import asyncio
import time
from collections.abc import Callable


class IdleTimer:
    """Calls `callback` each time that `interval_seconds` pass without a restart. It begins paused.

    A restart only records the time. The one scheduled call reschedules itself if it is early.
    """

    def __init__(self, interval_seconds: float, callback: Callable[[], None]) -> None:
        self._interval_seconds = interval_seconds
        self._callback = callback
        self._start_time: float | None = None
        self._loop = asyncio.get_running_loop()
        self._handle = self._loop.call_later(interval_seconds, self._check_deadline)

    def restart(self) -> None:
        self._start_time = time.monotonic()

    def pause(self) -> None:
        self._start_time = None

    def close(self) -> None:
        self._handle.cancel()
        self._callback = lambda: None  # breaks the reference cycle with the owner

    def _check_deadline(self) -> None:
        elapsed_seconds = 0.0 if self._start_time is None else time.monotonic() - self._start_time
        remaining_seconds = self._interval_seconds - elapsed_seconds
        is_due = remaining_seconds <= 0
        delay_seconds = self._interval_seconds if is_due else remaining_seconds
        self._handle = self._loop.call_later(delay_seconds, self._check_deadline)
        if is_due:
            self._callback()
