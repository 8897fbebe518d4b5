"""`ResponseStream` and `parse`, the public entry points for an HTTP body.

mypyc drops docstrings and signatures, so this module is not compiled. It validates the caller's arguments,
and delegates to `reader.py`.
"""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator

from ..._result.result import Result
from ..._state.context import Context
from ..._state.policy import Mode, RuleNames, ViolationCallback, check_reader_options, get_policy
from ..._util.arguments import check_async_iterable, check_string, reject_argument
from ..._util.closing import Closeable
from ..._util.text import convert_to_bytes
from ...events import Event
from ...limits import DEFAULT_LIMITS, Limits
from .event_iterator import EventIterator
from .reader import StreamReader

Bytes = bytes | bytearray | memoryview

_PARSE_CHUNK_BYTES = 128 * 1024


class ResponseStream(Closeable):
    """Reads one response from an SSE body, with the same result however the bytes are split into chunks.

    As a context manager it closes at the end of the block, and never replaces an exception with its own.

    Args:
        mode: What an error does: `strict` raises, `tolerant` records it and recovers, `audit` also reports
            absent fields that other clients need, and `repair` rewrites the events to violate no rule.
        allow: The names of error rules to record and recover from in strict mode.
        forbid: The names of rules that raise in every mode.
        starting_after: The `starting_after` with which the body was requested, if it begins in the middle
            of the response.
        limits: The limits on the input.
        on_violation: Called with each new violation when it is found.
        keep_unknown: In repair mode, whether to deliver events of unknown types.

    Raises:
        UsageError: An argument has a wrong type, or names no mode or rule.
    """

    __slots__ = ("_reader",)

    def __init__(
        self,
        *,
        mode: Mode = "strict",
        allow: RuleNames = (),
        forbid: RuleNames = (),
        starting_after: int | None = None,
        limits: Limits = DEFAULT_LIMITS,
        on_violation: ViolationCallback | None = None,
        keep_unknown: bool = True,
    ) -> None:
        if limits is not DEFAULT_LIMITS or starting_after is not None or on_violation is not None:
            check_reader_options(limits, starting_after, on_violation)
        context = Context(get_policy(mode, allow, forbid, keep_unknown), limits, on_violation)
        self._reader = StreamReader(context, starting_after)

    def __repr__(self) -> str:
        return f"<ResponseStream outcome={self.result.outcome.value!r} cursor={self.cursor}>"

    @property
    def result(self) -> Result:
        """The result so far. It is a live view, and is valid after an exception too."""
        return self._reader.receiver.get_result()

    @property
    def cursor(self) -> int | None:
        """The number to send as `starting_after` on a reconnect. None before the first numbered event."""
        return self._reader.receiver.machine.sequence.get_cursor()

    def feed(self, data: Bytes) -> Iterator[Event]:
        """Process the next chunk of the body. The result is updated even if you do not iterate.

        Args:
            data: The chunk.

        Returns:
            An iterator of the events that `data` completes. If you stop iterating early, the next call
            returns the rest first.

        Raises:
            ProtocolError: From the iterator, after the events that precede a fatal violation. Later calls
                raise it again.
            UsageError: `data` is not bytes-like, or the stream is closed.
        """
        return self._reader.feed(data)

    def close(self) -> list[Event]:
        """End the input. This is what detects a truncated stream.

        Returns:
            The events that have not been delivered, such as a last one that lacked its blank line.

        Raises:
            TruncatedStream: In strict mode, the response has not ended.
            ProtocolError: Another fatal violation has occurred.
        """
        return self._reader.close()

    def _close_at_exit(self) -> None:
        self._reader.requeue_events(self.close())

    def read(self, chunks: Iterable[Bytes]) -> Iterator[Event]:
        """Feed each chunk, and then close the stream.

        Args:
            chunks: The body. If it raises, the outcome becomes `truncated` and its exception propagates.

        Returns:
            An iterator of all the events, with a `close` method like that of a generator. If you stop
            iterating early, the next call returns the rest of the current chunk's events first. An exception
            from `on_violation` also ends the iterator, and leaves the stream open.

        Raises:
            ProtocolError: From the iterator, as for `feed` and `close`.
            UsageError: `chunks` is not iterable.
        """
        try:
            chunk_iterator = iter(chunks)
        except TypeError:
            reject_argument("chunks", chunks, "an iterable")
        batches = self._reader.iterate_batches(chunk_iterator)
        events: EventIterator = EventIterator.from_iterable(batches)  # type: ignore[assignment]
        events.batches = batches
        return events

    async def aread(self, chunks: AsyncIterable[Bytes]) -> AsyncIterator[Event]:
        """Like `read`, for an asynchronous iterable.

        Args:
            chunks: The body.

        Yields:
            Each event.

        Raises:
            ProtocolError: As for `feed` and `close`.
            UsageError: `chunks` is not an asynchronous iterable.
        """
        check_async_iterable("chunks", chunks)
        reader = self._reader
        for event in reader.iterate_undelivered_events():
            yield event
        is_transport_error = True
        try:
            async for chunk in chunks:
                batch = reader.feed(chunk)
                try:
                    for event in batch:
                        yield event
                except Exception:
                    is_transport_error = False  # a violation, or a callback's exception
                    raise
        except Exception as error:
            if is_transport_error:
                for event in reader.handle_transport_error(error):
                    yield event
            raise
        for event in reader.iterate_closing_events():
            yield event

    def resume(self) -> None:
        """Prepare to read a new body, which you request with `starting_after=cursor`.

        This discards the unfinished block and clears a truncation. Replayed events are ignored.

        Raises:
            UsageError: The stream is invalid, aborted or unnumbered, or its repaired output has ended.
        """
        self._reader.resume()

    def abort(self, message: str) -> list[Event]:
        """End a relayed response as failed.

        Args:
            message: The error message, unless the server has sent an error of its own.

        Returns:
            Any undelivered events, and then those that end the response, if it has not ended.

        Raises:
            UsageError: `message` is not a string.
        """
        check_string("message", message)
        return self._reader.abort(message)


def parse(
    body: Bytes,
    *,
    mode: Mode = "strict",
    allow: RuleNames = (),
    forbid: RuleNames = (),
    starting_after: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Result:
    """Read a complete SSE body.

    Args:
        body: The body.
        mode: As for `ResponseStream`.
        allow: As for `ResponseStream`.
        forbid: As for `ResponseStream`.
        starting_after: As for `ResponseStream`.
        limits: As for `ResponseStream`.

    Returns:
        The result of the response.

    Raises:
        ProtocolError: The body violates a fatal rule.
        UsageError: An argument is invalid.
    """
    if type(body) is not bytes:
        body = convert_to_bytes(body, "body must be bytes")
    check_reader_options(limits, starting_after)
    reader = StreamReader(Context(get_policy(mode, allow, forbid), limits), starting_after)
    for start in range(0, len(body), _PARSE_CHUNK_BYTES):  # so that few events are alive at once
        reader.feed(body[start : start + _PARSE_CHUNK_BYTES])
    reader.close()
    return reader.receiver.get_result()
