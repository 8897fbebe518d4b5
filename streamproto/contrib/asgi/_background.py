"""A background response, whose events go to a log instead of a client."""

import asyncio

from ..._codec.encoder import encode_block
from ...events import Event
from ...server import Job, RequestRefused
from ...server._deferred import StoredResponse
from ...server._records import estimate_response_bytes
from ._account import Account
from ._event_log import EventLog
from ._generation import SHUTDOWN_MESSAGE, Generation


class BackgroundResponse:
    """The sink of a background generation. It waits for no client, so a memory limit bounds its log.

    Attributes:
        event_log: The events that clients may read.
    """

    def __init__(self, account: Account) -> None:
        self.event_log = EventLog()
        self._account = account
        self._worker = account.worker
        self._config = account.worker.config
        self._key = ""
        self._byte_count = 0
        self._ended_response: StoredResponse | None = None
        self._supervisor: asyncio.Task[None] | None = None

    def save_response(self, response: StoredResponse) -> None:
        """Keep `response` until its terminal event arrives, because the log is saved with it."""
        self._ended_response = response

    async def start_generation(self, job: Job) -> None:
        """Store the response as in progress, so that every worker can retrieve it, and start its generator.

        Raises:
            RequestRefused: A limit on background responses is reached, or the storage has failed.
        """
        request_bytes = job._link.total_byte_count + estimate_response_bytes(job.settings)
        self._check_limits(request_bytes)
        self._key = self._account.build_key(job.writer.id)
        self._worker.event_logs[self._key] = self.event_log
        self._reserve_bytes(request_bytes)
        try:
            start_events = job.writer.start()
            await self._account.save_response(StoredResponse(job.writer.result, job._link, None))
        except BaseException:
            self._release_resources()
            raise
        generation = Generation(job, self, self._config)
        generation.has_begun = True
        self._account.add_generation(generation)
        self._supervisor = asyncio.create_task(self._supervise_generation(generation))
        self.write_events(generation, start_events)

    async def _supervise_generation(self, generation: Generation) -> None:
        """Apply the timeout. If the event loop shuts down without `aclose`, store the response as failed."""
        timeout_seconds = self._config.background_timeout_seconds
        try:
            await asyncio.wait([generation.task], timeout=timeout_seconds)
        except asyncio.CancelledError:
            generation.fail_response(SHUTDOWN_MESSAGE)
            await self._account.wait_for_save(generation.job.writer.id)
            raise
        generation.fail_response(f"The response exceeded background_timeout_seconds={timeout_seconds}.")

    def _check_limits(self, request_bytes: int) -> None:
        if len(self._worker.event_logs) >= self._config.max_background_responses:
            limit = f"max_background_responses={self._config.max_background_responses}"
        elif self._worker.background_bytes + request_bytes > self._config.max_background_bytes:
            limit = f"max_background_bytes={self._config.max_background_bytes}"
        else:
            return
        message = f"Another background response would exceed {limit}."
        raise RequestRefused("rate_limit_exceeded", message, "background", status=429)

    def write_events(self, generation: Generation, events: list[Event]) -> None:
        blocks = b"".join(map(encode_block, events))
        self._reserve_bytes(len(blocks))
        if self._ended_response is None:
            self.event_log.append_blocks(blocks)
            if not self.has_capacity():
                self._fail_largest_response()
            return
        save = self._account.start_save(self._ended_response, b"".join((self.event_log.data, blocks)))
        save.add_done_callback(lambda _: self._publish_ending(blocks))

    def _fail_largest_response(self) -> None:
        """Fail the response with the longest log, unless it has ended and is about to release its memory."""
        event_logs = self._worker.event_logs
        generation = self._worker.generations.get(max(event_logs, key=lambda key: len(event_logs[key].data)))
        if generation is not None:
            message = f"The events exceed max_background_bytes={self._config.max_background_bytes}."
            generation.fail_response(message)

    def _publish_ending(self, blocks: bytes) -> None:
        self.event_log.append_blocks(blocks)
        self._release_resources()

    def _reserve_bytes(self, byte_count: int) -> None:
        self._byte_count += byte_count
        self._worker.background_bytes += byte_count

    def _release_resources(self) -> None:
        self.event_log.close()
        self._worker.event_logs.pop(self._key, None)
        self._worker.background_bytes -= self._byte_count

    def write_rejection(self, rejection: RequestRefused, stream_id: str | None) -> None:
        raise AssertionError("a background response has begun before its generator runs")

    def has_capacity(self) -> bool:
        return self._worker.background_bytes <= self._config.max_background_bytes

    async def wait_for_capacity(self) -> None:
        """Wait until the responses that have ended are saved, which releases their memory."""
        if self._worker.saves:
            await asyncio.wait(self._worker.saves.values())
