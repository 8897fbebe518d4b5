"""Output items as plain dicts, and the events and results that contain them."""

from streamproto import parse
from tests.helpers.builders import encode_numbered, make_added_event, make_done_event, make_response_events

ARGUMENTS = '{"count":5}'
REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": []}
CUSTOM_CALL = {
    "type": "custom_tool_call",
    "id": "ct_1",
    "call_id": "call_1",
    "name": "sql",
    "input": "DELETE FROM t",
}
FUNCTION_OUTPUT = {"type": "function_call_output", "id": "fco_1", "call_id": "call_1", "output": "rain"}


def make_custom_call(name):
    return {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": name, "input": "query"}


def make_unstreamed_events(*items):
    """Return an added event and a done event for each of `items`, without deltas."""
    events = []
    for index, item in enumerate(items):
        events += [make_added_event(item, index), make_done_event(item, index)]
    return events


def parse_output_items(*items, **response_fields):
    """Return the strict-mode result of a response whose output is `items`."""
    return parse(encode_numbered(make_response_events(*make_unstreamed_events(*items), **response_fields)))
