"""Runs the user's generator for one job, and makes sure that the response ends."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Protocol

from ...chat import UpstreamError
from ...errors import UsageError
from ...events import Event
from ...server import Job, RequestRefused
from ._config import Config, logger
from ._timer import IdleTimer

SHUTDOWN_MESSAGE = "The server is shutting down."

_CLEANUP_TIMEOUT_SECONDS = 10
_MAX_BLOCKING_SECONDS = 0.002


class EventSink(Protocol):
    """The destination of a generation's events."""

    def write_events(self, generation: Generation, events: list[Event]) -> None:
        """Queue `events`. They include the terminal event if `generation.has_ended`."""

    def write_rejection(self, rejection: RequestRefused, stream_id: str | None) -> None:
        """Queue the rejection of a request for which no event was written."""

    def has_capacity(self) -> bool:
        """Return whether the generator may continue without `wait_for_capacity`."""

    async def wait_for_capacity(self) -> None: ...


class Generation:
    """The task that iterates `generate(job)`. The constructor starts it.

    Attributes:
        job: The job.
        task: The task. It may outlast the response, since the generator may clean up after its last yield.
        has_begun: The sink has received an event, so the request can no longer be rejected.
        has_ended: The writer has ended.
        is_discarded: The response must not be stored, because no client has its id or it was deleted.
    """

    def __init__(self, job: Job, sink: EventSink, config: Config, *, sends_keepalives: bool = True) -> None:
        self.job = job
        self.has_begun = False
        self.late_rejection: RequestRefused | None = None  # the one that has failed the response
        self.has_ended = False
        self.is_discarded = False
        self._sink = sink
        self._is_stopped = False
        self._unsent_events = job.writer._track_unsent_events()
        self._keepalive_timer = IdleTimer(
            config.keepalive_seconds, self._write_keepalive if sends_keepalives else lambda: None
        )
        self._keepalive_timer.restart()
        self._cleanup_timer: asyncio.TimerHandle | None = None
        job.writer.when_ended(self._handle_writer_end)
        self.task = asyncio.create_task(self._run_generator(config), name=f"generate {job.writer.id}")
        # A task that is cancelled before its first step runs no `finally` block.
        self.task.add_done_callback(self._handle_task_end)

    def flush_events(self) -> None:
        """Pass all that has been written to the sink, whether or not the generator has yielded it."""
        if self._unsent_events:
            events = self._unsent_events.copy()
            self._unsent_events.clear()
            self.has_begun = True
            self._keepalive_timer.restart()
            self._sink.write_events(self, events)

    def discard_unsent_events(self) -> None:
        self._unsent_events.clear()

    def cancel_response(self) -> None:
        """End the response as cancelled, and cancel the generator. Do nothing if the response has ended."""
        self._end_response(self.job.writer.cancel)

    def fail_response(self, message: str) -> None:
        """End the response as failed, and cancel the generator. Do nothing if the response has ended."""
        self._end_response(lambda: self.job.writer.fail(message))

    def _end_response(self, write_ending: Callable[[], object]) -> None:
        if not self.has_ended:
            self.is_discarded |= not self.has_begun
            write_ending()
            self.stop_generator()
        self.flush_events()

    def stop_generator(self) -> None:
        """Cancel the task once. A second cancellation would interrupt the generator's cleanup."""
        if not self._is_stopped and not self.task.cancelling():
            self.task.cancel()
        self._is_stopped = True

    async def _run_generator(self, config: Config) -> None:
        try:
            await self._iterate_generator(config)
        except RequestRefused as rejection:
            self._reject_request(rejection)
        except Exception as error:
            if not (self._is_stopped and isinstance(error, UsageError)):  # a write after the ending
                logger.exception("generate raised an exception for the response %s.", self.job.writer.id)
        else:
            if not self.has_ended:
                logger.error("generate returned without ending the response %s.", self.job.writer.id)

    async def _iterate_generator(self, config: Config) -> None:
        suspension_time = time.monotonic()
        async with aclosing(config.generate(self.job)) as event_lists:
            async for events in event_lists:
                if self._is_stopped:  # the generator has suppressed its cancellation
                    return
                if events:
                    if events != self._unsent_events:
                        self._check_yielded_events(events)
                    self.flush_events()
                    if not self.has_ended and not self._sink.has_capacity():
                        await self._sink.wait_for_capacity()
                # A generator that never awaits would otherwise block the sender and every other client.
                if time.monotonic() - suspension_time > _MAX_BLOCKING_SECONDS:
                    await asyncio.sleep(0)
                    suspension_time = time.monotonic()

    def _check_yielded_events(self, events: object) -> None:
        """Reject an event that the writer did not return, because the stored response would lack it."""
        if not isinstance(events, (list, tuple)):
            raise UsageError(f"generate must yield lists of events, got {type(events).__name__}")
        first_unsent_number = self.job.writer.next_sequence_number - len(self._unsent_events)
        for event in events:
            if isinstance(event, Event) and event.sequence_number is not None:
                index = event.sequence_number - first_unsent_number
                if index < 0 or self._unsent_events[index : index + 1] == [event]:
                    continue
            raise UsageError(
                f"generate yielded a {type(event).__name__} that job.writer did not return: "
                "pass a constructed or edited event to job.writer.send, and yield the result"
            )

    def _reject_request(self, rejection: RequestRefused) -> None:
        if self.has_ended:
            return
        # An `error` in place of a response answers a create, and a response to steers may have no create.
        if self.has_begun or self.job.steers:
            error = rejection.error if isinstance(rejection, UpstreamError) else rejection.to_dict()["error"]
            self.late_rejection = rejection
            self.job.writer.fail(error)
            self.flush_events()
            return
        self.is_discarded = True
        discarded_events = self.job.writer.cancel()  # frees the lane
        self.discard_unsent_events()
        self._sink.write_rejection(rejection, discarded_events[-1].stream_id)

    def _write_keepalive(self) -> None:
        if self._sink.has_capacity():
            with suppress(UsageError):  # the writer has sent an `error`, and only the ending may follow
                self.job.writer.keepalive()
            self.flush_events()

    def _handle_writer_end(self) -> None:
        self.has_ended = True
        self._keepalive_timer.close()
        loop = asyncio.get_running_loop()
        # The generator may await something before it yields the terminal event.
        loop.call_soon(self.flush_events)
        if not self.task.done():
            self._cleanup_timer = loop.call_later(_CLEANUP_TIMEOUT_SECONDS, self.task.cancel)

    def _handle_task_end(self, _: asyncio.Task[None]) -> None:
        if self._cleanup_timer is not None:
            self._cleanup_timer.cancel()
        if not self.has_ended:
            self.job.writer.fail("The server failed to generate the response.")
        self.flush_events()
