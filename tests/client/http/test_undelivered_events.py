"""Events that remain when a loop exits early are delivered by the next call."""

import asyncio
import contextlib

import pytest

from streamproto import (
    ProtocolError,
    ResponseStream,
    TruncatedStream,
    parse,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_unnumbered,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.parameters import MODES

WORD_EVENTS = number_events(make_response_events(*make_message_events("Do ", "not ", "delete ", "it")))


def read_until_delta(events):
    received_events = []
    for event in events:
        received_events.append(event)
        if event.delta:
            return received_events
    raise AssertionError("events contains no non-empty delta")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("first_method", ["feed", "read"])
@pytest.mark.parametrize("next_method", ["feed", "read", "resume", "close"])
def test_undelivered_events_are_returned_first_by_next_call(mode, first_method, next_method):
    stream = ResponseStream(mode=mode)
    split_index = len(WORD_EVENTS) if next_method == "close" else 6
    first_chunk = encode_unnumbered(WORD_EVENTS[:split_index])
    second_chunk = encode_unnumbered(WORD_EVENTS[split_index:])
    iterator = stream.feed(first_chunk) if first_method == "feed" else stream.read([first_chunk])
    received_events = read_until_delta(iterator)
    if next_method == "resume":
        stream.resume()
    if next_method == "close":
        received_events += stream.close()
    elif next_method == "feed":
        received_events += stream.feed(second_chunk)
    else:
        received_events += stream.read([second_chunk])
    assert [event.to_dict() for event in received_events] == WORD_EVENTS


def test_aread_returns_undelivered_events_after_break():
    async def generate_chunks(*chunks):
        for chunk in chunks:
            yield chunk

    async def read_text():
        stream = ResponseStream()
        text = ""
        async for event in stream.aread(generate_chunks(encode_unnumbered(WORD_EVENTS[:6]))):
            if text := event.delta or "":
                break
        return text + "".join(
            [
                event.delta or ""
                async for event in stream.aread(generate_chunks(encode_unnumbered(WORD_EVENTS[6:])))
            ]
        )

    assert asyncio.run(read_text()) == "Do not delete it"


def test_undelivered_events_survive_truncation_and_precede_violation():
    stream = ResponseStream()
    received_events = read_until_delta(stream.feed(encode_unnumbered(WORD_EVENTS[:6])))
    with pytest.raises(TruncatedStream):
        stream.close()
    stream.resume()
    assert [
        event.to_dict() for event in [*received_events, *stream.read([encode_unnumbered(WORD_EVENTS)])]
    ] == WORD_EVENTS
    stream = ResponseStream()
    received_events = read_until_delta(stream.feed(encode_unnumbered([*WORD_EVENTS[:6], WORD_EVENTS[0]])))
    with pytest.raises(ProtocolError):
        received_events.extend(stream.feed(b""))
    assert len(received_events) == 6


@pytest.mark.parametrize("mode", MODES)
def test_abort_returns_undelivered_events(mode):
    stream = ResponseStream(mode=mode)
    relayed_events = read_until_delta(stream.read([encode_unnumbered(WORD_EVENTS[:6])])) + stream.abort(
        "gone"
    )
    result = parse(encode_events(relayed_events))
    assert result.outcome == "failed"
    assert result.text == "Do not delete "
    assert result.violations == []


@pytest.mark.parametrize("delivered_count", [0, 1, 4, len(HELLO_EVENTS)])
def test_closing_read_iterator_ends_it_and_stream_keeps_undelivered_events(delivered_count):
    stream = ResponseStream()
    numbered_events = number_events(HELLO_EVENTS)
    chunks = iter([encode_unnumbered(numbered_events[:4]), encode_unnumbered(numbered_events[4:])])
    with contextlib.closing(stream.read(chunks)) as iterator:
        events = [next(iterator) for _ in range(delivered_count)]
    assert list(iterator) == []
    iterator.close()

    events += stream.read(chunks)
    assert [event.to_dict() for event in events] == numbered_events
    assert stream.result.outcome == "completed"
