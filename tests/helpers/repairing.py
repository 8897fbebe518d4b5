"""Repairs SSE bodies, and extracts from events the values that a client acts on."""

from streamproto import parse, repair
from tests.helpers.builders import encode_unnumbered
from tests.helpers.reading import get_rule_names, read_stream


def get_repaired_events(body, **options):
    """Return the events of a `ResponseStream` that reads `body` in repair mode."""
    return read_stream(body, mode="repair", **options)[0]


def repair_and_read(body):
    """Pass `body` through `repair`, and return the events and the result of its output in strict mode."""
    events, result, error = read_stream(b"".join(repair([body])))
    assert error is None
    return events, result


def join_deltas(events):
    return "".join(event.delta for event in events if event.type.endswith(".delta"))


def join_text_deltas(events):
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def get_done_items(events):
    return [event.item for event in events if event.type == "response.output_item.done"]


def get_done_call_ids(events):
    """Return the `call_id` of each call that a client would execute on `response.output_item.done`."""
    call_types = ("function_call", "custom_tool_call", "shell_call")
    return [item.call_id for item in get_done_items(events) if item.type in call_types]


def get_executable_items(events):
    """Return the items that a client may execute: those in a done event or in the terminal output."""
    return [item.to_dict() for item in (*get_done_items(events), *events[-1].response.output)]


def get_violated_rules(events):
    """Return the names of the rules that the decoded `events` violate in strict mode."""
    return get_rule_names(parse(encode_unnumbered([event.to_dict() for event in events])))
