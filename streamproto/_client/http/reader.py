"""The implementation of `ResponseStream`: one response, read from one body or from several in turn.

A caller may exit a loop over the returned events early, or never iterate. The `DeliveryQueue` then retains
the remaining events and any error for the next call.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, final

from ..._state.context import Context
from ..._state.outcome import Outcome
from ..._state.transitions import ResponseStatus
from ..._util.delivery import DeliveryQueue
from ..._util.text import convert_to_bytes
from ...errors import ProtocolError, TruncatedStream, UsageError
from ...events import Event
from ..receiver import Receiver
from .body import BodyReader


@final
class StreamReader:
    """The compiled core of `ResponseStream`, which documents the methods of the same names.

    Args:
        context: The policy, limits and violation callback.
        starting_after: The sequence number after which the first body begins, if any.
        on_comment: Called with each SSE comment or `[DONE]` line, and the chunk's events that precede it.
    """

    __slots__ = (
        "_body",
        "_context",
        "_error",
        "_is_aborted",
        "_is_closed",
        "_on_comment",
        "_queue",
        "receiver",
    )

    def __init__(
        self,
        context: Context,
        starting_after: int | None,
        on_comment: Callable[[bytes, list[Event]], None] | None = None,
    ) -> None:
        self._context = context
        self._on_comment = on_comment
        self.receiver = Receiver(context, starting_after)
        self._body = BodyReader(context, self.receiver, starting_after, on_comment)
        self._queue: DeliveryQueue[Event] = DeliveryQueue()
        self._error: ProtocolError | None = None
        self._is_closed = False
        self._is_aborted = False

    def feed(self, data: Any) -> Iterator[Event]:
        if self._is_closed:
            return self._handle_feed_after_close()
        chunk: bytes = (
            data if type(data) is bytes else convert_to_bytes(data, "each chunk of a body must be bytes")
        )
        queue = self._queue
        has_pending = queue.has_pending
        events = queue.pop_undelivered() if has_pending else []
        try:
            self._body.feed(chunk, events)
        except ProtocolError as error:
            self._stop(error)
            return queue.deliver(events, error)
        if self._context.on_violation is not None:
            return queue.deliver(events, self._context.pop_callback_error())
        # A single event cannot be partly delivered, so the queue does not need to track it.
        return queue.deliver(events) if has_pending or len(events) > 1 else iter(events)

    def _handle_feed_after_close(self) -> Iterator[Event]:
        """Return the undelivered events, followed by the error that closed the stream."""
        if self._error is None:
            raise UsageError("feed() called on a closed stream")
        undelivered_events = self._queue.pop_undelivered()
        if undelivered_events:
            return self._queue.deliver(undelivered_events, self._error)
        raise self._error.with_traceback(None)

    def _stop(self, error: ProtocolError) -> None:
        self.receiver.stop(error)
        self._error = error
        self._is_closed = True

    def close(self) -> list[Event]:
        queue = self._queue
        events = queue.pop_undelivered() if queue.has_pending else []
        if not self._is_closed:
            self._is_closed = True
            if self._body.is_complete() and not queue.errors:
                return events
            try:
                self._body.close(events)
                self.receiver.finish(events)
            except ProtocolError as protocol_error:
                self._stop(protocol_error)
        error = self._error or queue.pop_error() or self._context.pop_callback_error()
        if error is not None:
            queue.requeue(events)
            # `_error` is raised by every later call, and each raise would lengthen its traceback.
            raise error if self._error is None else error.with_traceback(None)
        return events

    def requeue_events(self, events: list[Event]) -> None:
        self._queue.requeue(events)

    def iterate_batches(self, chunks: Iterable[Any]) -> Generator[Iterable[Event]]:
        """Feed each chunk and then close the stream, and yield the events in batches for `read` to flatten.

        `chain` would continue with the next batch after one has raised. So the events of a batch that may
        raise are yielded one at a time, and its error is raised here, where it ends this generator.
        """
        queue = self._queue
        if queue.has_pending:
            for event in self.iterate_undelivered_events():
                yield (event,)
        is_transport_error = True
        try:
            for chunk in chunks:
                batch = self.feed(chunk)
                if queue.errors:
                    is_transport_error = False  # `batch` ends with a violation or a callback's exception
                    for event in batch:
                        yield (event,)
                else:
                    yield batch
                    if queue.has_pending:
                        queue.forget_batch(batch)
        except Exception as error:
            if is_transport_error:
                yield self.handle_transport_error(error)
            raise
        yield self.iterate_closing_events()

    def iterate_undelivered_events(self) -> Iterator[Event]:
        return self._queue.deliver(self._queue.pop_undelivered())

    def iterate_closing_events(self) -> Iterator[Event]:
        """Close the stream. Return an iterator of the remaining events, which then raises any error."""
        try:
            events = self.close()
            return self._queue.deliver(events) if events else iter(events)
        except Exception as error:
            return self._queue.deliver(self._queue.pop_undelivered(), error)

    def handle_transport_error(self, error: Exception) -> Iterator[Event]:
        """Record a truncation, and return the remaining events. The caller raises `error` after them."""
        events = self._queue.pop_undelivered()
        if not self._is_closed:
            self._is_closed = True
            try:
                self._body.truncate(f"the transport raised {type(error).__name__}")
                self.receiver.finish(events)
            except ProtocolError as truncation:
                self._stop(truncation)
        self._queue.pop_error()  # the transport's exception takes precedence
        return self._queue.deliver(events)

    def resume(self) -> None:
        machine = self.receiver.machine
        if self._is_aborted:
            raise UsageError("resume() called after abort(), which has ended the response")
        is_invalid = machine.state.outcome is Outcome.INVALID or machine.status is ResponseStatus.SUPERSEDED
        if is_invalid or (self._error is not None and not isinstance(self._error, TruncatedStream)):
            raise UsageError("resume() called on an invalid stream: only a truncated one can be resumed")
        if not machine.sequence.is_numbered():
            raise UsageError("resume() called on a stream that has no sequence numbers")
        if not self.receiver.can_resume():
            raise UsageError(
                "the repaired stream has been ended: use feed(), and call resume() before close()"
            )
        self._queue.pop_error()  # a pending truncation no longer applies
        machine.resume()
        self._body = BodyReader(self._context, self.receiver, machine.sequence.get_cursor(), self._on_comment)
        self._error = None
        self._is_closed = False

    def abort(self, message: str) -> list[Event]:
        self._is_closed = True
        self._is_aborted = True
        events = self._queue.pop_undelivered()
        self.receiver.abort(message, events)
        return events
