"""The sink of a generation whose client waits for the response to its POST."""

from ..._codec.encoder import encode_block
from ..._writer.failure import build_server_error
from ...chat import UpstreamError
from ...events import Event, LifecycleEvent
from ...server import RequestRefused
from ._generation import Generation
from ._http import HttpExchange
from ._outbox import CAPACITY_BYTES


class HttpReply:
    """Writes the events as an SSE body if `is_streamed`, and otherwise the final response or its error."""

    def __init__(self, exchange: HttpExchange, *, is_streamed: bool) -> None:
        self._exchange = exchange
        self._outbox = exchange.outbox
        self._is_streamed = is_streamed

    def write_events(self, generation: Generation, events: list[Event]) -> None:
        if self._is_streamed:
            if not self._exchange.has_status:
                self._exchange.write_stream_start()
            self._outbox.add_messages(list(map(encode_block, events)))
            if generation.has_ended:
                self._exchange.write_stream_end()
        elif generation.has_ended:
            terminal_event = events[-1]
            assert isinstance(terminal_event, LifecycleEvent)
            if terminal_event.response.status == "failed":
                # SDKs raise no exception for a failed response that has status 200.
                self._exchange.write_rejection(generation.late_rejection or _build_rejection(generation))
            else:
                self._exchange.write_json(bytes(terminal_event.response.raw_json()))

    def write_rejection(self, rejection: RequestRefused, stream_id: str | None) -> None:
        self._exchange.write_rejection(rejection)

    def has_capacity(self) -> bool:
        return self._outbox.byte_count <= CAPACITY_BYTES

    async def wait_for_capacity(self) -> None:
        await self._outbox.wait_for_capacity()


def _build_rejection(generation: Generation) -> RequestRefused:
    """Return the error of a failed response, with its own status or else the one that its code implies."""
    error = generation.job.writer.result.error or build_server_error("The response has failed.")
    rejection = UpstreamError(error)
    if 400 <= rejection.status < 600 and (error.status or rejection.status != 502):
        return rejection
    return UpstreamError(error, 500)  # nothing indicates that an upstream has caused it
