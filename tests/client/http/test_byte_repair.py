"""`repair` and `arepair`, which map input chunks to repaired bytes."""

import asyncio

import pytest

import streamproto
from streamproto import LimitExceeded, parse
from tests.helpers.builders import HELLO_EVENTS, encode_numbered
from tests.helpers.reading import read_stream


def collect_repaired_bytes(chunks, is_async, output_chunks):
    """Run `repair` or `arepair`, appending to `output_chunks` so that output survives an exception."""

    async def generate_chunks():
        for chunk in chunks:
            yield chunk

    async def collect_chunks():
        async for data in streamproto.arepair(generate_chunks()):
            output_chunks.append(data)

    if is_async:
        asyncio.run(collect_chunks())
    else:
        output_chunks.extend(streamproto.repair(chunks))
    return b"".join(output_chunks)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("chunk_size", [1, 100, 10**6])
def test_repair_keeps_positions_of_comments_and_done_marker(chunk_size, is_async):
    first_block, *remaining_blocks = map(
        streamproto.encode_sse, read_stream(encode_numbered(HELLO_EVENTS))[0]
    )
    body = b": one\n\n" + first_block + b": two\n\n" + b"".join(remaining_blocks) + b"data: [DONE]\n\n"
    assert (
        collect_repaired_bytes(
            [body[offset : offset + chunk_size] for offset in range(0, len(body), chunk_size)], is_async, []
        )
        == body
    )


def test_repair_forwards_comment_immediately_and_emits_done_marker_after_failure():
    assert next(streamproto.repair(iter([b": ping\n", None]))) == b": ping\n\n"
    body = b"".join(streamproto.repair([encode_numbered(HELLO_EVENTS[:4]), b"data: [DONE]\n\n"]))
    assert body.count(b"[DONE]") == 1
    assert body.endswith(b"[DONE]\n\n") is True
    assert parse(body).outcome == "failed"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("exception_class", [OSError, LimitExceeded])
def test_repair_emits_failure_before_raising_and_omits_exception_message(exception_class, is_async):
    def generate_chunks():
        chunk = encode_numbered(HELLO_EVENTS[:4])
        if exception_class is LimitExceeded:
            chunk += b"data: %b\n\n" % (b"[" * 999)
        yield chunk
        raise OSError("https://user:KEY@host")

    output_chunks = []
    with pytest.raises(exception_class):
        collect_repaired_bytes(generate_chunks(), is_async, output_chunks)
    body = b"".join(output_chunks)
    result = parse(body)
    assert result.outcome == "failed"
    assert result.text == "Hel"
    assert b"KEY" not in body
