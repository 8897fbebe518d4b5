"""The implementation of `repair`: SSE bytes in, repaired SSE bytes out."""

from collections.abc import Callable, Iterable
from typing import Any, final

from ..._codec.encoder import encode_block
from ..._state.context import Context
from ..._state.policy import get_policy
from ..._state.records import ResponseState
from ..._util.text import replace_invalid_utf8
from ...errors import StreamProtoError
from ...events import Event
from ...limits import Limits
from ..receiver import Receiver
from .body import DONE_LINE
from .reader import StreamReader
from .resumable import ResumableOutput


@final
class _BlockWriter:
    """Encodes events, and keeps comments and `[DONE]` in position among them.

    The reader calls it back, so it must not refer to the reader. A cycle would retain a stream's text until
    the next full garbage collection.
    """

    __slots__ = ("_edit_event", "blocks", "has_deferred_done", "receiver", "resumable_output")

    def __init__(self, edit_event: Callable[[Event], list[Event]] | None) -> None:
        self._edit_event = edit_event
        self.blocks: list[bytes] = []  # also what a chunk produced before it exceeded a limit
        self.has_deferred_done = False
        self.receiver: Receiver | None = None
        self.resumable_output: ResumableOutput | None = None

    def handle_comment(self, line: bytes, earlier_events: list[Event]) -> None:
        assert self.receiver is not None
        if line == DONE_LINE and not self.receiver.machine.has_ended():
            self.has_deferred_done = True  # clients stop at it, so it has to follow the terminal event
            return
        self.deliver_events(earlier_events)
        earlier_events.clear()
        self.blocks.append(replace_invalid_utf8(line) + b"\n\n")

    def deliver_events(self, events: Iterable[Event]) -> None:
        if self.resumable_output is not None:
            events = self.resumable_output.filter_events(list(events))
        self.encode_events(events)

    def encode_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._edit_event is None:
                self.blocks.append(encode_block(event))
            else:
                self.blocks += [encode_block(edited_event) for edited_event in self._edit_event(event)]

    def drain_blocks(self) -> bytes:
        data = b"".join(self.blocks)
        self.blocks.clear()
        return data


@final
class ByteRepairer:
    """Connects a repairing reader to a `_BlockWriter`.

    `edit_event`, if given, returns the events to encode in place of each repaired event.
    """

    __slots__ = ("_reader", "_writer")

    def __init__(
        self,
        context: Context,
        starting_after: int | None,
        is_resumable: bool = False,
        edit_event: Callable[[Event], list[Event]] | None = None,
    ) -> None:
        self._writer = _BlockWriter(edit_event)
        self._reader = StreamReader(context, starting_after, self._writer.handle_comment)
        self._writer.receiver = self._reader.receiver
        if is_resumable:
            self._writer.resumable_output = ResumableOutput(self._reader.receiver, starting_after)

    def feed(self, chunk: Any) -> bytes:
        if self._writer.resumable_output is None:
            self._writer.deliver_events(self._reader.feed(chunk))
        else:
            for line in chunk.splitlines(keepends=True):  # a line completes at most one block
                self._writer.deliver_events(self._reader.feed(line))
        return self._writer.drain_blocks()

    def get_source_state(self) -> ResponseState:
        return self._reader.receiver.machine.state

    def close(self, error: Exception | None = None) -> bytes:
        """Return the end of the repaired body. `error` is the exception that has interrupted the input."""
        if error is None:
            events = self._reader.close()
        elif isinstance(error, StreamProtoError):
            events = self._reader.abort(str(error))
        else:  # the message of a transport's exception may contain a URL or a key
            events = self._reader.abort(f"the transport raised {type(error).__name__}")
        if self._writer.resumable_output is not None:
            events = self._writer.resumable_output.filter_closing_events(events, error is not None)
        self._writer.encode_events(events)
        if self._writer.has_deferred_done:
            self._writer.blocks.append(DONE_LINE + b"\n\n")
        return self._writer.drain_blocks()


def create_resumable_repairer(limits: Limits, starting_after: int | None) -> ByteRepairer:
    """Return a repairer whose output has the server's sequence numbers, as `resumable.py` describes."""
    policy = get_policy("repair" if starting_after is None else "tolerant")
    return ByteRepairer(Context(policy, limits), starting_after, is_resumable=True)
