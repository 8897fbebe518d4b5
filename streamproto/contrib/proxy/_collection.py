"""Schedules garbage collection by the number of bytes relayed.

The state of an abandoned or redacted stream has reference cycles, and may retain megabytes of text in a few
objects. Python schedules collections by the number of objects, so that text would accumulate.
"""

import asyncio
import gc

_THRESHOLD_BYTES = 16 * 1024 * 1024
_DELAY_SECONDS = 1  # lets the request release its state, and limits the rate of collections


class CollectionScheduler:
    def __init__(self) -> None:
        self._byte_count = 0
        self._is_scheduled = False

    def add_closed_body(self, byte_count: int) -> None:
        self._byte_count += byte_count
        if self._byte_count >= _THRESHOLD_BYTES and not self._is_scheduled:
            self._is_scheduled = True
            asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._collect_garbage)

    def _collect_garbage(self) -> None:
        self._byte_count = 0
        self._is_scheduled = False
        gc.collect()
