"""Runs a `Redactor` over a stream, and searches its output independently of it."""

import contextlib
import json
from collections import defaultdict

from streamproto import Event, Redactor, decode, parse

from .builders import encode_events, number_events


def decode_events(events):
    return [decode(event) for event in number_events(events)]


def redact_events(events, secrets, **options):
    """Return the output for `events`, which are either all dicts or all instances of `Event`."""
    redactor = Redactor(secrets, **options)
    if events and not isinstance(events[0], Event):
        events = decode_events(events)
    return [output for event in events for output in redactor.feed(event)] + redactor.close()


def parse_events(events, **options):
    return parse(encode_events(events), **options)


def get_deltas(events):
    return [event["delta"] for event in events if "delta" in event]


def join_deltas(events):
    """Return the concatenated deltas of each value."""
    texts = defaultdict(str)
    for event in events:
        if isinstance(event.delta, str) and event.type != "response.audio.delta":
            item_key = event.item_id if event.output_index is None else event.output_index
            texts[event.type, item_key, event.part_index] += event.delta
    return dict(texts)


def iterate_strings(data):
    """Yield every key and string of `data`, and those of any JSON document that is one of its strings."""
    if isinstance(data, dict):
        yield from iterate_strings([*data, *data.values()])
    elif isinstance(data, list):
        for element in data:
            yield from iterate_strings(element)
    elif isinstance(data, str):
        yield data
        with contextlib.suppress(ValueError):
            yield from iterate_strings(json.loads(data))


def find_leaks(events, secrets):
    """Return the strings in `events`, and the values joined from them, that contain one of `secrets`."""
    result = parse_events(events, mode="tolerant")
    joined_values = [result.text, result.final_text, result.refusal, *join_deltas(events).values()]
    strings = iterate_strings([joined_values, [model.to_dict() for model in (*events, *result.output)]])
    return [text for text in strings if any(secret in text for secret in secrets)]
