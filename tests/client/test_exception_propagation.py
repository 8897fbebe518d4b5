"""Readers propagate the caller's exceptions, and never suppress their own."""

import asyncio

import pytest

from streamproto import (
    Accumulator,
    Connection,
    ProtocolError,
    ResponseStream,
    TruncatedStream,
    parse,
)
from tests.helpers.builders import HELLO_EVENTS, encode_numbered, encode_unnumbered, number_events


def raise_key_error(violation):
    raise KeyError(violation.rule)


@pytest.mark.parametrize("reader_class", [ResponseStream, Connection, Accumulator])
def test_context_manager_exit_does_not_mask_exception(reader_class):
    def start_response(reader):
        if reader_class is ResponseStream:
            reader.feed(encode_numbered(HELLO_EVENTS[:4]))
        elif reader_class is Accumulator:
            reader.add(number_events(HELLO_EVENTS)[0])
        else:
            reader.feed(number_events(HELLO_EVENTS)[0])

    for exception_class in KeyboardInterrupt, ValueError:
        with pytest.raises(exception_class), reader_class() as reader:
            start_response(reader)
            raise exception_class
    with pytest.raises(TruncatedStream), reader_class() as reader:
        start_response(reader)


@pytest.mark.parametrize("handled_exception", [KeyboardInterrupt, asyncio.CancelledError, SystemExit])
def test_strict_mode_raises_inside_exception_handler(handled_exception):
    accumulator = Accumulator()
    connection = Connection()
    connection.create(model="m", input="x")
    try:
        raise handled_exception
    except handled_exception:
        for action in lambda: parse(b"<html>"), accumulator.close, connection.close:
            with pytest.raises(ProtocolError):
                action()


@pytest.mark.parametrize("reader_class", [ResponseStream, Connection, Accumulator])
def test_on_violation_exception_propagates_after_event_is_processed(reader_class):
    reader = reader_class(on_violation=raise_key_error)
    error_count = 0
    turn = reader.create(model="m", input="x") if reader_class is Connection else reader
    for event in number_events(event for event in HELLO_EVENTS if "content_part" not in event["type"]):
        try:
            if reader_class is Accumulator:
                reader.add(event)
            else:
                list(reader.feed(encode_unnumbered([event]) if reader_class is ResponseStream else event))
        except KeyError:
            error_count += 1
    reader.close()
    assert error_count == 1
    assert turn.result.outcome == "completed"
    assert turn.result.text == "Hello"


def test_close_raises_on_violation_exception_of_dropped_iterator():
    stream = ResponseStream(on_violation=raise_key_error)
    stream.feed(encode_unnumbered(HELLO_EVENTS))
    with pytest.raises(KeyError, match="sequence-missing"):
        stream.close()
    assert stream.result.text == "Hello"


def read_into_list(stream, chunks, events):
    events.extend(stream.read(chunks))


def aread_into_list(stream, chunks, events):
    async def iterate_chunks():
        for chunk in chunks:
            yield chunk

    async def collect_events():
        async for event in stream.aread(iterate_chunks()):
            events.append(event)

    asyncio.run(collect_events())


@pytest.mark.parametrize("read_chunks", [read_into_list, aread_into_list])
def test_on_violation_exception_in_read_does_not_truncate_stream(read_chunks):
    stream = ResponseStream(on_violation=raise_key_error)
    chunks = iter([encode_unnumbered(HELLO_EVENTS[:4]), encode_unnumbered(HELLO_EVENTS[4:])])
    events = []
    with pytest.raises(KeyError, match="sequence-missing"):
        read_chunks(stream, chunks, events)
    assert len(events) == 4
    assert stream.result.outcome == "in_progress"

    read_chunks(stream, chunks, events)
    assert [event.to_dict() for event in events] == HELLO_EVENTS
    assert stream.result.outcome == "completed"
    assert [violation.rule for violation in stream.result.violations] == ["sequence-missing"]
