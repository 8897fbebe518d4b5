"""The limits on the upstream's body, and the release of a translator's memory."""

import gc
import itertools
import weakref

import pytest

from streamproto import Limits
from streamproto.chat import ResponsesOverChat

from ...helpers.chat_upstream import END, encode_call, encode_chunk, encode_delta, make_request, read_result
from ...helpers.memory import measure_memory

TEXT = encode_delta(content="A")
MAX_HELD_BYTES = 1_000_000


@pytest.mark.parametrize("chunk_size", [None, 100])
@pytest.mark.parametrize(
    ("limit_name", "limit", "chunks"),
    [
        ("max_event_bytes", 2000, encode_delta(content="x" * 2000)),
        ("max_held_bytes", 50_000, encode_delta(content="x" * 1000) * 50),
        ("max_items", 4, (encode_delta(reasoning="R") + encode_delta(content="B")) * 2),
        ("max_depth", 20, b'data: {"a": %b}\n\n' % (b"[" * 20 + b"]" * 20)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_exceeded_limit_fails_with_what_had_arrived(limit_name, limit, chunks, chunk_size):
    result = read_result(TEXT + chunks + END, limits=Limits(**{limit_name: limit}), chunk_size=chunk_size)
    assert limit_name in result.error.message and result.text.startswith("A")


def test_nesting_past_the_stack_fails_the_response():
    body = b'data: {"choices": [{"delta": {"reasoning": %b}}]}\n\n' % (b"[" * 5000 + b"]" * 5000)
    assert read_result(body + END, limits=Limits(max_depth=10_000)).outcome == "failed"


@pytest.mark.parametrize("chunk_size", [None, 7])
def test_leading_comments_do_not_count_against_max_event_bytes(chunk_size):
    body = b": waiting\n\n" * 1000 + b'{"choices": [{"message": {"content": "A"}}]}'
    assert read_result(body, limits=Limits(max_event_bytes=2000), chunk_size=chunk_size).text == "A"


ENDLESS_STREAMS = {
    "text": lambda _: encode_delta(content="ab"),
    "wide text": lambda _: encode_delta(content="🎉" + "x" * 500),
    "escaped text": lambda _: encode_delta(content="\x01" * 500),
    "reasoning": lambda _: encode_delta(reasoning="x" * 500),
    "items": lambda _: encode_delta(reasoning="R", content="A"),
    "calls": lambda index: encode_call(index, f"c{index}", "add", "{}"),
    "indexes": lambda index: encode_call(index, None, None, "a"),
    "arguments": lambda index: encode_call(0, "c", "add", "x" * 500),
    "commands": lambda index: encode_call(0, "c", "shell", '"a",' if index else '{"commands":['),
    "details": lambda _: encode_delta(reasoning_details=[{"a": [[]] * 20}]),
    "annotations": lambda index: encode_delta(
        content="A", annotations=[{"type": "url_citation", "url": f"{index}"}]
    ),
    "logprobs": lambda _: encode_chunk(
        choices=[{"delta": {"content": "A"}, "logprobs": {"content": [{"token": "A" * 50, "logprob": -1}]}}]
    ),
    "unframed": lambda _: b"{" + b" " * 1000,
}


@pytest.mark.parametrize("encode_next", ENDLESS_STREAMS.values(), ids=ENDLESS_STREAMS)
def test_endless_stream_fails_within_max_held_bytes(encode_next):
    request = make_request(include=["reasoning.encrypted_content"])
    ResponsesOverChat(request).feed(encode_next(0) + END)  # decoders are built on first use
    translator = ResponsesOverChat(request, limits=Limits(max_held_bytes=MAX_HELD_BYTES))

    def feed_until_failure():
        for index in itertools.takewhile(lambda _: translator.error is None, range(100_000)):
            translator.feed(encode_next(index))

    _, peak_bytes = measure_memory(feed_until_failure)
    assert "max_held_bytes" in translator.error.message and peak_bytes < MAX_HELD_BYTES


@pytest.mark.parametrize(
    "ending",
    [b"", END, b"data: {oops\n\n", b"event: error\ndata: oops\n\n", encode_chunk(error="oops")],
    ids=["abandoned", "completed", "invalid", "text error", "json error"],
)
def test_translator_and_its_writer_are_freed_without_the_garbage_collector(ending):
    gc.disable()
    try:
        translator = ResponsesOverChat(make_request())
        translator.feed(TEXT + encode_call(0, "c", "run", '{"input": "a"}') + ending)
        references = [weakref.ref(translator), weakref.ref(translator._writer)]
        del translator
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
