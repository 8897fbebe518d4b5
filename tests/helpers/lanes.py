"""Starts responses and queues steers on several lanes of one `Connection`."""

import pytest

from tests.helpers.builders import make_message_events, make_response_events, number_events
from tests.helpers.connection import feed_events

SERVER_ERROR = {"code": "server_error", "message": "Internal error."}
ERROR_EVENT = {"type": "error", "status": 500, "error": SERVER_ERROR}
STEER_FAILED = {"type": "response.steer.failed", "error": {"code": "invalid_input", "message": "Invalid."}}
ALL_MODES = pytest.mark.parametrize("mode", ["strict", "tolerant", "repair"])


def make_response(name, **fields):
    """Return the numbered events of the response `resp_{name}`, whose text is `name`."""
    return number_events(make_response_events(*make_message_events(name), id=f"resp_{name}", **fields))


def start_response(connection, stream_id):
    """Return a running turn on `stream_id`, and the remaining events of its response."""
    turn = connection.create(model="m", input="x", stream_id=stream_id)
    created, *remaining_events = make_response(stream_id or "default")
    feed_events(connection, created, stream_id=stream_id)
    return turn, remaining_events


def make_accepted_event(turn):
    return {
        "type": "response.steer.accepted",
        "steer": {"id": f"steer_{turn.id}", "previous_response_id": turn.id},
    }


def queue_steer(connection, stream_id):
    """Return a completed turn on `stream_id`, and an accepted steer that awaits its successor."""
    turn, remaining_events = start_response(connection, stream_id)
    steer = connection.steer(f"Steer {stream_id}", turn)
    feed_events(connection, make_accepted_event(turn), *remaining_events, stream_id=stream_id)
    return turn, steer


def get_outcomes(*turns):
    return [turn.result.outcome for turn in turns]
