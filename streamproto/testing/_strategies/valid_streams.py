"""`streams`, which draws valid SSE bodies together with the result that a client should read from each."""

from collections.abc import Iterable

import attrs
from hypothesis import strategies as st

from ..._codec.api import decode
from ..._state.outcome import Outcome
from ...errors import UsageError
from ...events import Event
from ...items import FunctionCall
from .._dialects import CANONICAL_SERVER, DIALECTS, SERVERS
from .._generation.items import ITEM_KINDS
from .._generation.streams import OUTCOMES, StreamOptions, draw_stream
from .options import select_names
from .printing import PrettyPrinter, format_body
from .source import HypothesisSource
from .text import DELTA_TEXTS


@attrs.frozen(repr=False)
class StreamExample:
    """A valid stream, and its expected result. That comes from what was drawn, not from reading the body.

    Attributes:
        body: The SSE body.
        events: The events in the body.
        text: The output text of all messages.
        calls: The function calls that the client has to execute.
        outcome: How the response ends.
        server: The dialect of the stream, from `SERVERS`.
    """

    body: bytes
    events: list[Event]
    text: str
    calls: list[FunctionCall]
    outcome: Outcome
    server: str

    def __repr__(self) -> str:
        return (
            f"StreamExample(server={self.server!r}, outcome={self.outcome.value!r}, text={self.text!r}, "
            f"calls={self.calls!r}, body={format_body(self.body)})"
        )

    def _repr_pretty_(self, printer: PrettyPrinter, cycle: bool) -> None:
        printer.text(repr(self))


def streams(
    *,
    server: str | Iterable[str] | None = None,
    outcome: str | Iterable[str] | None = None,
    items: str | Iterable[str] | None = None,
    text: st.SearchStrategy[str] = DELTA_TEXTS,
    max_items: int = 5,
    overlap: bool = True,
    any_framing: bool = True,
) -> st.SearchStrategy[StreamExample]:
    """Build a strategy for valid streams, all of which strict mode accepts.

    Args:
        server: One or more dialects from `SERVERS`. The default is all.
        outcome: One or more of `completed`, `incomplete` and `failed`. The default is all.
        items: One or more of `ITEM_KINDS`. The default is all.
        text: The strategy for the text of one delta.
        max_items: The maximum number of items that are drawn. A dialect may add its own.
        overlap: Whether the events of items may interleave. If false, all text is also sent as deltas.
        any_framing: Whether to draw any valid SSE framing. If false, it is the server's usual one.

    Returns:
        A strategy for `StreamExample`.

    Raises:
        UsageError: `server`, `outcome` or `items` is empty or has an unknown name, or no selected server
            sends any of `items`.
    """
    item_kinds = select_names("items", items, ITEM_KINDS)
    outcomes = select_names("outcome", outcome, OUTCOMES)
    selected_servers = select_names("server", server, SERVERS)
    servers = [name for name in selected_servers if any(map(DIALECTS[name].supports_kind, item_kinds))]
    if not servers:
        raise UsageError(f"none of server={selected_servers!r} sends any of items={item_kinds!r}")

    # Only the canonical dialect has every event type, so it gets a higher weight.
    if CANONICAL_SERVER in servers:
        servers += [CANONICAL_SERVER, CANONICAL_SERVER]
    if "completed" in outcomes:
        outcomes.append("completed")
    options = StreamOptions(
        servers=servers,
        outcomes=outcomes,
        item_kinds=item_kinds,
        max_items=max_items,
        overlap=overlap,
        any_framing=any_framing,
    )
    return _draw_example(options, st.lists(text, max_size=4))


@st.composite
def _draw_example(
    draw: st.DrawFn, options: StreamOptions, delta_lists: st.SearchStrategy[list[str]]
) -> StreamExample:
    stream = draw_stream(HypothesisSource(draw, delta_lists), options)
    expected = stream.expected
    events = [decode(event) for event in stream.events]
    # Each call is as the dialect's last event for it has it.
    calls_by_id = {event.item.call_id: event.item for event in events if isinstance(event.item, FunctionCall)}
    calls = [calls_by_id[call["call_id"]] for call in expected.calls]
    return StreamExample(stream.body, events, expected.text, calls, Outcome(expected.outcome), stream.server)
