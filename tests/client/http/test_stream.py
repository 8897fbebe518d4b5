"""`ResponseStream`: feeding, closing, aborting and argument validation."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import (
    Limits,
    ProtocolError,
    ResponseStream,
    UsageError,
    encode_sse,
    parse,
)
from streamproto.testing import chunkings, faulty_streams, streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    make_lifecycle_event,
    make_text_delta,
)
from tests.helpers.parameters import MODES
from tests.helpers.reading import read_stream


@given(streams() | faulty_streams(), st.sampled_from(MODES), st.data())
def test_events_and_result_are_independent_of_chunking(example, mode, data):
    def read_and_summarize(chunks):
        events, result, error = read_stream(chunks, mode=mode)
        return events, result.outcome, result.output, result.violations, str(error)

    assert read_and_summarize(data.draw(chunkings(example.body))) == read_and_summarize(example.body)


@given(streams())
def test_stream_yields_events_of_generated_body(example):
    assert read_stream(example.body)[0] == example.events


def test_feed_processes_eagerly_and_every_later_call_raises_the_error():
    stream = ResponseStream()
    events = stream.feed(encode_numbered([*HELLO_EVENTS[:4], make_lifecycle_event("created")]))
    assert stream.result.outcome == "invalid"
    assert stream.result.text == "Hel"
    assert [next(events).sequence_number for _ in range(4)] == [0, 1, 2, 3]
    for operation in lambda: next(events), lambda: stream.feed(b""), stream.close:
        with pytest.raises(ProtocolError, match="created-twice"):
            operation()


def test_feed_after_close_and_unknown_mode_raise_usage_error():
    stream = ResponseStream()
    stream.feed(encode_numbered(HELLO_EVENTS))
    assert stream.close() == stream.close() == []
    with pytest.raises(UsageError, match="closed"):
        stream.feed(b"")
    with pytest.raises(UsageError, match="mode"):
        ResponseStream(mode="lenient")


@pytest.mark.parametrize(
    ("invalid_call", "expected_pattern"),
    [
        (lambda: ResponseStream().feed("data: text\n\n"), "must be bytes, got str"),
        (lambda: list(ResponseStream().read(encode_numbered(HELLO_EVENTS))), "each chunk .* got int"),
        (lambda: ResponseStream(starting_after="3"), "starting_after"),
        (lambda: ResponseStream(limits=None), "limits"),
        (lambda: Limits(max_items=None), "max_items"),
        (lambda: Limits(max_depth=-1), "max_depth"),
        (lambda: encode_sse([]), "an Event, got list"),
    ],
)
def test_invalid_argument_error_names_parameter_or_type(invalid_call, expected_pattern):
    with pytest.raises(UsageError, match=expected_pattern):
        invalid_call()


def test_close_returns_last_event_without_trailing_blank_line():
    stream = ResponseStream()
    stream.feed(encode_numbered(HELLO_EVENTS).rstrip())
    assert [event.type for event in stream.close()] == ["response.completed"]


@pytest.mark.parametrize("mode", MODES)
def test_aread_propagates_transport_error_and_marks_result_truncated(mode):
    async def generate_chunks():
        yield encode_numbered(HELLO_EVENTS[:4])
        raise ConnectionResetError

    async def consume_events():
        async for event in stream.aread(generate_chunks()):
            events.append(event)

    stream = ResponseStream(mode=mode)
    events = []
    with pytest.raises(ConnectionResetError):
        asyncio.run(consume_events())
    assert stream.result.outcome == "truncated"
    assert stream.result.text == "Hel"
    assert events[-1].type == ("response.failed" if mode == "repair" else "response.output_text.delta")


def test_stream_joins_split_surrogate_pairs_and_replaces_unpaired_surrogates():
    events, result, _ = read_stream(
        encode_numbered(
            [*HELLO_EVENTS[:3], *map(make_text_delta, ["a\ud83c", "\udf89", "\ud83c", "b", "\udf89"])]
        )
    )
    assert [event.delta for event in events[3:]] == ["a", "🎉", "", "\ufffdb", "\ufffd"]
    assert result.text == "a🎉\ufffdb\ufffd"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "relayed_body",
    [
        b"",
        encode_numbered(HELLO_EVENTS[:4]),
        encode_numbered([*HELLO_EVENTS[:4], make_lifecycle_event("created")]),
    ],
)
def test_abort_fails_partially_relayed_response(mode, relayed_body):
    stream = ResponseStream(mode=mode)
    events = []
    try:
        events.extend(
            event for event in stream.feed(relayed_body) if mode != "tolerant" or event.sequence_number < 4
        )
    except ProtocolError:
        assert mode == "strict"
    failure_events = stream.abort("upstream died")
    result = parse(
        encode_events(events + failure_events), mode="tolerant" if mode == "tolerant" else "strict"
    )
    assert result.outcome == "failed"
    assert result.error.message == "upstream died"
    assert result.text == stream.result.text
    assert stream.abort("again") == []


def test_repr_shows_outcome_and_cursor_but_no_content():
    stream = ResponseStream()
    assert repr(stream) == "<ResponseStream outcome='in_progress' cursor=None>"
    list(stream.feed(encode_numbered(HELLO_EVENTS)))
    assert repr(stream) == f"<ResponseStream outcome='completed' cursor={len(HELLO_EVENTS) - 1}>"
