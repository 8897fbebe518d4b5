"""`Limits` bounds the memory that a reader retains, for any input."""

import contextlib
import json
import tracemalloc

import pytest

from streamproto import (
    Accumulator,
    Connection,
    LimitExceeded,
    Limits,
    ProtocolError,
    ResponseStream,
    parse,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.memory import measure_memory
from tests.helpers.parameters import MODES
from tests.helpers.reading import read_stream

MIB = 2**20
LIMITS = Limits(max_held_bytes=MIB)
PADDING = "a" * (MIB // 100)  # small, because the event being decoded does not count toward the limit
PART_WITH_ARRAYS = {"type": "output_text", "text": "", "annotations": [{}] * 250, "logprobs": [{}] * 250}
OPENING_EVENTS = [make_lifecycle_event("created"), make_added_event(make_message())]


def generate_events(make_event, event_count=300):
    return (make_event(index) for index in range(event_count))


EVENT_GENERATORS = {
    "padded items": lambda: generate_events(
        lambda index: make_added_event({"type": "x", "id": f"i{index}"}, index + 1) | {"pad": PADDING}
    ),
    "padded parts": lambda: generate_events(
        lambda index: make_item_event("content_part.added", content_index=index, part={}, pad=PADDING)
    ),
    "empty parts": lambda: generate_events(
        lambda index: make_added_event(make_message(id=f"m{index}", content=[{}] * 2500), index + 1), 20
    ),
    "untyped fields": lambda: generate_events(
        lambda index: make_added_event({"type": "web_search_call", "results": [{}] * 6000}, index + 1), 20
    ),
    "annotations": lambda: generate_events(
        lambda index: make_item_event("output_text.annotation.added", annotation={"x": [[]] * 6000}), 20
    ),
    "arrays in items": lambda: (
        event
        for index in range(1, 200)
        for event in (
            make_added_event(make_message(id=f"m{index}"), index),
            make_done_event(make_message(id=f"m{index}", content=[PART_WITH_ARRAYS]), index),
        )
    ),
    "arrays in parts": lambda: generate_events(
        lambda index: make_item_event("content_part.added", content_index=index, part=PART_WITH_ARRAYS)
    ),
    "text": lambda: generate_events(lambda index: make_text_delta(PADDING)),
    "ids": lambda: generate_events(lambda index: make_text_delta("a", f"{index}{PADDING}", index + 1)),
    "lanes": lambda: generate_events(
        lambda index: (
            make_lifecycle_event("created", id=f"r{index}", instructions=PADDING) | {"stream_id": f"l{index}"}
        )
    ),
    "lanes of text": lambda: generate_events(
        lambda index: make_text_delta(PADDING) | {"stream_id": f"l{index // 2}"}, 600
    ),
    "errors": lambda: generate_events(lambda index: {"type": "error", "stream_id": "x", "message": PADDING}),
    "early events": lambda: generate_events(lambda index: {"type": "acme:note", "pad": PADDING}),
}


@pytest.mark.parametrize("mode", ["tolerant", "repair"])
@pytest.mark.parametrize("reader_class", [ResponseStream, Connection])
@pytest.mark.parametrize("scenario", EVENT_GENERATORS)
def test_reader_memory_stays_near_max_held_bytes_when_errors_are_ignored(scenario, reader_class, mode):
    reader = reader_class(mode=mode, limits=LIMITS)
    parse(encode_numbered(HELLO_EVENTS), mode=mode)  # creates the lazy decoders before the measurement
    opening_events = [] if scenario == "early events" else OPENING_EVENTS

    def feed_events():
        for event in (*opening_events, *EVENT_GENERATORS[scenario]()):
            data = encode_unnumbered([event]) if reader_class is ResponseStream else json.dumps(event)
            with contextlib.suppress(ProtocolError):
                list(reader.feed(data))

    retained_bytes, _ = measure_memory(feed_events)
    assert retained_bytes < 1.25 * MIB


@pytest.mark.parametrize("part_count", [150_000, 2_000_000])
def test_parse_rejects_event_with_too_many_parts_before_allocating_them(part_count):
    body = encode_numbered(OPENING_EVENTS[:1])
    body += b'data: {"type":"response.output_item.added","item":{"type":"message","content":[%b{}]}}\n\n'
    body %= b"{}," * part_count
    _, peak_bytes = measure_memory(lambda: pytest.raises(LimitExceeded, parse, body))
    assert peak_bytes < 15 * MIB + 4 * len(body)


def test_max_items_counts_parts_inside_item():
    item = make_message(content=[{"type": "output_text", "text": "a"}] * 3)
    body = encode_numbered(make_response_events(make_added_event(item), make_done_event(item)))
    assert parse(body, limits=Limits(max_items=4)).text == "aaa"
    with pytest.raises(LimitExceeded, match="max_items"):
        parse(body, limits=Limits(max_items=3))


def test_max_items_ignores_punctuation_in_text_and_undecoded_fields():
    text = "{}," * 200_000
    logprobs = [{"token": "a", "logprob": 0}] * 110_000
    item = make_message(content=[{"type": "output_text", "text": text, "logprobs": logprobs}])
    events = make_response_events(make_added_event(make_message()), make_done_event(item))
    assert parse(encode_numbered(events)).text == text


def test_connection_releases_memory_of_finished_responses_and_repeated_snapshots():
    connection = Connection(limits=LIMITS)
    for index in range(30):
        turn = connection.create()
        for event in number_events(
            make_response_events(
                *[make_lifecycle_event("in_progress", id=f"r{index}", pad=PADDING)] * 5, id=f"r{index}"
            )
        ):
            list(connection.feed(event))
        assert turn.result.outcome == "completed"


def test_accumulator_discards_delta_that_exceeds_max_held_bytes():
    accumulator = Accumulator(limits=Limits(max_held_bytes=5000))
    for event in HELLO_EVENTS[:4]:
        accumulator.add(event)
    with pytest.raises(LimitExceeded, match="max_held_bytes"):
        accumulator.add(make_text_delta("x" * 5000))
    assert accumulator.result.text == "Hel"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("limits", "oversized_data"),
    [
        (Limits(max_event_bytes=1000), b"data: " + b"x" * 1000),
        (Limits(max_event_bytes=1000), b": ping\n" * 200),
        (Limits(max_held_bytes=5000), encode_unnumbered(number_events([make_text_delta("x" * 1000)] * 6, 4))),
        (
            Limits(max_items=4),
            encode_unnumbered(
                number_events(
                    [make_added_event(make_message(id=f"m{index}"), index) for index in (1, 2, 3)], 4
                )
            ),
        ),
        (Limits(), b"data: " + b"[" * 1_000_000 + b"\n\n"),
    ],
    ids=["line", "comments", "max_held_bytes", "max_items", "max_depth"],
)
def test_exceeded_limit_raises_in_every_mode_and_keeps_received_content(limits, oversized_data, mode):
    events, result, error = read_stream(
        encode_numbered(HELLO_EVENTS[:4]) + oversized_data, mode=mode, limits=limits
    )
    assert isinstance(error, LimitExceeded)
    assert result.outcome == "invalid"
    assert result.text[:3] == "Hel"
    assert events[3].delta == "Hel"


def test_huge_output_index_is_accepted_and_violation_count_is_bounded():
    events = [
        make_lifecycle_event("created"),
        *(make_text_delta("a", f"m{index}", 10**30 + index) for index in range(3000)),
    ]
    result = parse(encode_numbered(events), mode="tolerant")
    assert len(result.text) == 3000
    assert len(result.violations) < 1010


def test_stream_retains_only_text_of_deltas():
    stream = ResponseStream()
    chunks = [encode_unnumbered([event]) for event in number_events([make_text_delta("word")] * 20_000, 3)]
    stream.feed(encode_numbered(HELLO_EVENTS[:3]))
    tracemalloc.start()
    for chunk in chunks:
        stream.feed(chunk)
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained_bytes < 2 * len(stream.result.text) == 160_000
