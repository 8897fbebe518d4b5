"""`ResponseWriter.send`: relaying an upstream's events, with or without edits to the deltas."""

import attrs
from hypothesis import given
from hypothesis import strategies as st

from streamproto import ResponseStream, ResponseWriter, encode, parse
from streamproto.events import StringDeltaEvent
from streamproto.testing import SERVERS, streams
from tests.helpers.builders import encode_events
from tests.helpers.writer_setup import start_writer


def relay_body(body, edit_delta, *, is_started=False):
    """Relay `body`, and return the upstream result, the written events and their parsed result.

    `edit_delta` returns the replacement for a delta event, or None to drop it.
    """
    writer = ResponseWriter(model="m", id="resp_own", stream_id="lane")
    events = writer.start() if is_started else []
    upstream = ResponseStream(mode="repair")
    for event in upstream.read([body]):
        if isinstance(event, StringDeltaEvent):
            event = edit_delta(event)
        if event is not None:
            events += writer.send(event)
    return upstream.result, events, parse(encode_events(events))


@given(streams(), st.booleans(), st.sampled_from([lambda event: event, attrs.evolve]))
def test_relay_of_repaired_stream_preserves_result_and_sets_stream_id(example, is_started, edit_delta):
    upstream, events, result = relay_body(example.body, edit_delta, is_started=is_started)
    assert {event.stream_id for event in events} == {"lane"}
    assert result.outcome == upstream.outcome
    assert result.text == upstream.text
    assert result.reasoning == upstream.reasoning
    assert (result.awaiting, result.annotations) == (upstream.awaiting, upstream.annotations)
    assert [(item.id, item.phase) for item in result.output] == [
        (item.id, item.phase) for item in upstream.output
    ]


@given(
    streams(
        server=[name for name in SERVERS if "hermes" not in name],  # Hermes calls have no deltas to edit.
        text=st.sampled_from(["OLD", "a"]),
        items=[
            "message",
            "cited_message",
            "summary",
            "reasoning",
            "refusal",
            "function_call",
            "custom_tool_call",
        ],
    ),
    st.booleans(),
)
def test_relay_omits_replaced_text_from_done_events_and_snapshots(example, is_dropped):
    def edit_delta(event):
        if "OLD" not in event.delta:
            return event
        return None if is_dropped else attrs.evolve(event, delta=event.delta.replace("OLD", "new"))

    upstream, events, result = relay_body(example.body, edit_delta)
    assert "OLD" not in "".join(map(encode, events))
    assert is_dropped or result.text == upstream.text.replace("OLD", "new")
    assert [item.id for item in result.output] == [item.id for item in upstream.output]


def test_relay_drops_logprobs_of_edited_delta():
    writer, events = start_writer()
    events += writer.text("OLD", logprobs=[{"token": "OLD", "logprob": -1}]) + writer.complete()
    _, events, result = relay_body(encode_events(events), lambda event: attrs.evolve(event, delta="new"))
    assert result.text == "new"
    assert b"OLD" not in encode_events(events)
