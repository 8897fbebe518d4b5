"""Captures and frames that the CLI tests use as input."""

import json

from tests.helpers.builders import make_message_events, make_response_events
from tests.helpers.paths import CAPTURES

HERMES_CAPTURE = CAPTURES["hermes-text"]
CREATE_FRAME = {"type": "response.create"}
BYE_EVENTS = make_response_events(*make_message_events("Bye"), id="resp_2")


def encode_json_lines(events):
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)
