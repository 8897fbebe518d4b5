"""Builds WebSocket events, and feeds them to a `Connection`."""

import json

from streamproto import Connection
from tests.helpers.builders import (
    HELLO_EVENTS,
    make_call_events,
    make_message_events,
    make_response_events,
    number_events,
)

CALL_EVENTS = make_response_events(*make_call_events("{}"))
REQUIRED_OUTPUT = {"type": "function_call_output", "call_id": "call_1", "name": "f"}


def feed_events(connection, *events, stream_id=None):
    envelope = {"stream_id": stream_id} if stream_id else {}
    return [output for event in events for output in connection.feed(json.dumps(event | envelope))]


def make_steer_reply(name, id="s1", target="resp_1", input=None, **fields):
    steer = {"id": id, "previous_response_id": target, "input": input}
    return {"type": f"response.steer.{name}", "steer": steer, **fields}


def make_error_event(param=None, code=None, **fields):
    return {"type": "error", "error": {"message": "no", "code": code, "param": param}, **fields}


def make_successor_events(parent_id="resp_1"):
    return number_events(
        make_response_events(*make_message_events("Next"), id="resp_2", previous_response_id=parent_id)
    )


def start_connection(events=HELLO_EVENTS, stream_id=None, **options):
    """Return a connection with one running response, its turn, and the remaining events."""
    connection = Connection(**options)
    turn = connection.create(model="m", input="a", stream_id=stream_id)
    created, *remaining_events = number_events(events)
    feed_events(connection, created, stream_id=stream_id)
    return connection, turn, remaining_events
