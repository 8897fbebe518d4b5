"""The state of one `ResponsesApp` that outlives a request: its generations and its writes to the storage."""

import asyncio
from collections.abc import Coroutine

from ._config import Config
from ._event_log import EventLog
from ._generation import SHUTDOWN_MESSAGE, Generation

_SHUTDOWN_TIMEOUT_SECONDS = 5


class Worker:
    """Holds references to the running tasks, which the event loop does not.

    Each dict is indexed by the storage key of the response, which includes its owner.

    Attributes:
        generations: The generations whose task has not finished.
        saves: The latest unfinished write of each response.
        event_logs: The background responses that are running or being saved.
        background_bytes: The memory of those responses.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.generations: dict[str, Generation] = {}
        self.saves: dict[str, asyncio.Task[None]] = {}
        self.event_logs: dict[str, EventLog] = {}
        self.background_bytes = 0

    def add_generation(self, key: str, generation: Generation) -> None:
        self.generations[key] = generation
        generation.task.add_done_callback(lambda _: self.generations.pop(key, None))

    def start_save(self, key: str, write_values: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run `write_values` in its own task, so that a client's disconnect does not cancel it."""

        def remove_save(task: asyncio.Task[None]) -> None:
            if self.saves.get(key) is task:
                del self.saves[key]

        task = self.saves[key] = asyncio.create_task(write_values, name="save response")
        task.add_done_callback(remove_save)
        return task

    async def shut_down(self) -> None:
        """Fail the running responses, and wait until their generators are closed and they are stored."""
        generations = list(self.generations.values())
        for generation in generations:
            generation.fail_response(SHUTDOWN_MESSAGE)
            generation.stop_generator()
        if generations:
            tasks = [generation.task for generation in generations]
            await asyncio.wait(tasks, timeout=_SHUTDOWN_TIMEOUT_SECONDS)
        if self.saves:
            await asyncio.wait(self.saves.values())
