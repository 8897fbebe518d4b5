"""`Job`, the application's view of one response that its model has to generate."""

from collections.abc import Sized
from typing import Any

import attrs

from .._json.codec import Json
from .._state.outcome import Outcome
from .._writer.writer import ResponseWriter
from ..frames import SteerFrame
from ._history import HistoryNode


@attrs.frozen(eq=False, repr=False)
class Job:
    """A response for the model to generate. `ServerConnection.advance` and `ResponseStore.begin` create it.

    Attributes:
        writer: The writer of the response. Start it, and end it even if the model fails, because its lane
            is busy until the terminal event.
        settings: The fields of the request, except `input`.
        steers: The steers that were committed to this response's input.
        injected: The items that the client has injected. The list grows while the response runs.
        context: The `RequestContext` of a job from `contrib.asgi.ResponsesApp`, and otherwise None.
    """

    writer: ResponseWriter
    settings: Json
    _link: HistoryNode  # the last node of the history, which has this request's input
    steers: tuple[SteerFrame, ...] = ()
    injected: list[Json] = attrs.field(factory=list)
    _waiting_steers: Sized = ()  # a live view of the steers that are queued on this response
    context: Any = None

    def __repr__(self) -> str:
        # Reprs reach logs, so this has no settings, input or output.
        outcome = self.writer.result.outcome
        return f"<Job response_id={self.writer.id!r} outcome={outcome.value!r} is_steered={self.is_steered}>"

    @property
    def input(self) -> list[Json]:
        """The new input items: those of `steers`, then the request's. A string is converted to a message."""
        return self._link.load_items()

    @property
    def history(self) -> list[Json]:
        """All the items for the model: the input and output of the earlier responses, then `input`."""
        return self._link.load_history()

    @property
    def is_steered(self) -> bool:
        """Whether a steer is queued. If so, the model may stop early with `writer.incomplete("steered")`."""
        return len(self._waiting_steers) > 0

    @property
    def is_interrupted(self) -> bool:
        """Whether an interrupt has ended the response. If so, stop the model: writes return no events."""
        result = self.writer.result
        if result.outcome is not Outcome.INCOMPLETE or result.response is None:
            return False
        details = result.response.incomplete_details
        return details is not None and details.reason == "interrupted"
