"""Citation indexes in a relay that edits the text deltas."""

import attrs
import pytest

from streamproto import ResponseWriter, parse
from tests.helpers.builders import encode_events

DELTAS = ["Ask Bob. ", "It rains in Paris, ", "says Bob ", "on Monday."]


def relay_cited_text(cited_text, edit_delta):
    """Relay `DELTAS` with a citation of `cited_text`, and return the cited text in each event that has it."""
    start_index = "".join(DELTAS).index(cited_text)
    indexes = {"start_index": start_index, "end_index": start_index + len(cited_text)}
    upstream = ResponseWriter(model="m")
    writer = ResponseWriter(model="m")
    upstream_events = upstream.start() + [event for delta in DELTAS for event in upstream.text(delta)]
    upstream_events += upstream.annotation({"type": "url_citation", "url": "u", "title": "t", **indexes})
    events = []
    for event in upstream_events + upstream.complete():
        if not event.delta:
            events += writer.send(event)
        elif delta := edit_delta(event.delta):
            events += writer.send(attrs.evolve(event, delta=delta))
    result = parse(encode_events(events))
    assert result.violations == []
    event_by_type = {event.type.removeprefix("response."): event for event in events}
    annotations = [
        event_by_type["output_text.annotation.added"].annotation,
        *event_by_type["content_part.done"].part.annotations,
        *event_by_type["output_item.done"].item.content[0].annotations,
        *event_by_type["completed"].response.output[0].content[0].annotations,
    ]
    return [result.text[annotation.start_index : annotation.end_index] for annotation in annotations]


@pytest.mark.parametrize(
    ("cited_text", "expected"),
    [
        ("Ask", "Ask"),
        ("It rains in Paris", "It rains in Paris"),
        ("says Bob", "says [redacted]"),
        ("ob on", "[redacted] on"),
        ("Monday.", "Monday."),
    ],
)
def test_citation_indexes_are_adjusted_after_replacements(cited_text, expected):
    assert relay_cited_text(cited_text, lambda delta: delta.replace("Bob", "[redacted]")) == [expected] * 4


@pytest.mark.parametrize(("cited_text", "expected"), [("Monday", "Monday"), ("Paris", "")])
def test_citation_indexes_are_adjusted_after_omitted_delta(cited_text, expected):
    assert relay_cited_text(cited_text, lambda delta: "" if "Paris" in delta else delta) == [expected] * 4


def test_citation_keeps_indexes_if_length_is_unchanged():
    assert relay_cited_text("Paris", str.upper) == ["PARIS"] * 4
