"""Converts a response object to the events of a conforming stream."""

from .._codec.response_object import build_last_event
from .._state.stored import create_tolerant_machine, receive_response_object
from ..events import Event, TerminalEvent
from .repairer import Repairer


def replay(response: object) -> list[Event]:
    """Return the events that a conforming server would have streamed for `response`.

    Args:
        response: A response object, in any form that `Result.from_response` accepts.

    Returns:
        The events. A response that has not ended is replayed as failed.

    Raises:
        ProtocolError: `response` is not a response object.
    """
    last_event = build_last_event(response)
    source = create_tolerant_machine()
    repairer = Repairer(source, lambda *_: "The response had not ended, or gave no reason for failing.")
    events: list[Event] = []
    if isinstance(last_event, TerminalEvent):
        repairer.receive(last_event, events)
    else:
        receive_response_object(source, last_event)
    repairer.finish(events)
    return events
