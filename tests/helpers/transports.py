"""Runs a test on both transports. Each reader returns the result and the delivered events."""

import json

import pytest

from streamproto import Connection, ResponseStream
from tests.helpers.builders import encode_unnumbered


def read_over_sse(events, mode):
    stream = ResponseStream(mode=mode)
    delivered_events = list(stream.read([encode_unnumbered(events)]))
    return stream.result, delivered_events


def read_over_websocket(events, mode):
    connection = Connection(mode=mode)
    turn = connection.create(model="m", input="x")
    delivered_events = [output for event in events for output in connection.feed(json.dumps(event))]
    return turn.result, delivered_events


parametrize_transports = pytest.mark.parametrize(
    "read_events", [read_over_sse, read_over_websocket], ids=["sse", "websocket"]
)
