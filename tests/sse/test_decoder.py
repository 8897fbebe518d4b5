"""`sse.Decoder` follows the WHATWG framing rules for any chunking, and enforces its limits."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz.sse import tokenize_chunks
from streamproto import (
    LimitExceeded,
    Limits,
)
from streamproto.sse import Decoder
from streamproto.testing import chunkings
from tests.helpers.memory import measure_memory
from tests.helpers.paths import ROOT

WHATWG_CASES = json.loads((ROOT / "tests/data/sse_cases.json").read_text())["cases"]


def feed_chunks(decoder, chunks):
    return [(block.event, block.data.decode(), block.id) for chunk in chunks for block in decoder.feed(chunk)]


BODY_FRAGMENTS = [
    b"event: a\ndata: 1\n\n",
    b"event: a\ndata: 1\n\n" * 40,
    b"data: 2\r\n\r\n" * 60,
    b"data: 3\nevent: c\n\n" * 40,
    b"data: 4\r\nevent: c\r\n\r\n" * 40,
    b"event:b\r\n",
    b"event: a\n",
    b"data: ",
    b"data",
    b": data: c\n",
    b"id: 7\n",
    b"\n",
    b"\r",
    b"\xef\xbb\xbf",
    b"x" * 700,
]


@pytest.mark.parametrize("case", WHATWG_CASES, ids=lambda case: case["name"])
def test_decoder_matches_whatwg_case_for_any_chunking(case):
    body = bytes.fromhex(case["input_hex"]) if "input_hex" in case else case["input"].encode()
    chunk_lists = [
        [body[offset : offset + 1] for offset in range(len(body))],
        *([body[:offset], body[offset:]] for offset in range(min(len(body), 300) + 1)),
    ]
    for chunks in chunk_lists:
        decoder = Decoder()
        assert feed_chunks(decoder, chunks) == [
            (block["event"], block["data"], block["id"]) for block in case["expected"]
        ]
        assert decoder.retry == case.get("retry")
        assert decoder.last_event_id == case.get("last_event_id", decoder.last_event_id)


@given(st.lists(st.sampled_from(BODY_FRAGMENTS), max_size=12).map(b"".join), st.data())
def test_tokenizer_fast_paths_match_bytewise_feeding(body, data):
    expected = tokenize_chunks(bytes([byte]) for byte in body)
    assert tokenize_chunks([body]) == expected
    assert tokenize_chunks(re.split(rb"(?<=\n\n)|(?<=\n\r\n)", body)) == expected
    assert tokenize_chunks(data.draw(chunkings(body))) == expected


@pytest.mark.parametrize(
    "block",
    [
        b"event: a\ndata: %b\n\n",
        b"event: a\r\ndata: %b\r\n\r\n",
        b"id:7\nevent:a\n: note\ndata:%b\n\n",
        b"data: %b\nretry: 5\ndata: more\n\n",
        b"data: %b\r\r",
    ],
)
@pytest.mark.parametrize("next_chunk_size", [0, 3, 90, 700, 5000])
def test_tokenizer_matches_bytewise_feeding_when_large_chunk_ends_inside_block(block, next_chunk_size):
    prefix = b"event: a\ndata: 1\n\n" * 40
    block = block % (b"x" * 20)
    body = prefix + block * 30
    for split_offset in range(len(prefix), len(prefix) + 2 * len(block)):
        received_bytes = body[: split_offset + next_chunk_size]
        assert tokenize_chunks(
            [received_bytes[:split_offset], received_bytes[split_offset:]]
        ) == tokenize_chunks(bytes([byte]) for byte in received_bytes)


def test_decoder_is_unaffected_by_reuse_of_input_buffer():
    decoder = Decoder()
    buffer = bytearray(b"data: a")
    assert decoder.feed(memoryview(buffer)) == []
    buffer[:] = b"bcdef\n\n"
    assert feed_chunks(decoder, [buffer]) == [("message", "abcdef", "")]


def test_decoder_rejects_block_that_exceeds_max_event_bytes_in_second_chunk():
    decoder = Decoder(limits=Limits(max_event_bytes=1000))
    assert feed_chunks(decoder, [b"data: a\n\ndata: " + b"x" * 700]) == [("message", "a", "")]
    with pytest.raises(LimitExceeded, match="byte 9"):
        decoder.feed(b"x" * 700 + b"\n\n")


def test_decoder_returns_blocks_that_precede_oversized_block():
    decoder = Decoder(limits=Limits(max_event_bytes=20))
    assert feed_chunks(decoder, [b"data: a\n\ndata: " + b"x" * 30]) == [("message", "a", "")]
    with pytest.raises(LimitExceeded, match="byte 9"):
        decoder.feed(b"")


def test_decoder_shares_long_id_between_blocks():
    decoder = Decoder()
    blocks = []
    event_id = "a" * (2**20 // 100)
    body = b"id: %b\n\n" % event_id.encode() + b"data\n\n" * 60
    retained_bytes, _ = measure_memory(lambda: blocks.extend(decoder.feed(body)))
    assert retained_bytes < 2**20
    assert {block.id for block in blocks} == {event_id}


def test_decoder_rejects_unterminated_block_above_max_held_bytes():
    with pytest.raises(LimitExceeded, match="max_held_bytes"):
        Decoder(limits=Limits(max_held_bytes=2**20)).feed(b"data: " + b"x" * 2**20)


@pytest.mark.parametrize("chunks", [[b"data: \r\n"], [b"data: \r", b"\n"]])
def test_decoder_counts_split_crlf_toward_max_event_bytes(chunks):
    with pytest.raises(LimitExceeded):
        feed_chunks(Decoder(limits=Limits(max_event_bytes=7)), chunks)
