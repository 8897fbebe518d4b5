import json
import random

import pytest

from streamproto._relay.blocks import BlockRedactor
from tests.helpers.paths import CAPTURES
from tests.helpers.proxy import (
    SECRET,
    encode_chat_block,
    encode_chat_blocks,
    join_chat_text,
    read_chat_choices,
)


def split_randomly(sequence, rng):
    offsets = [0, *sorted(rng.choices(range(len(sequence) + 1), k=len(sequence) // 4)), len(sequence)]
    return [sequence[start:end] for start, end in zip(offsets, offsets[1:], strict=False)]


def redact_chunks(chunks):
    redactor = BlockRedactor([SECRET])
    return b"".join(map(redactor.feed, chunks)) + redactor.close()


@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b"\r"])
def test_secret_is_replaced_for_any_deltas_and_chunks(line_break):
    rng = random.Random(1)
    for _ in range(40):
        text = "".join(rng.choices([SECRET, SECRET[:7], "s", " é"], k=6))
        body = b"".join(encode_chat_blocks(*split_randomly(text, rng))).replace(b"\n", line_break)
        assert join_chat_text(redact_chunks(split_randomly(body, rng))) == text.replace(SECRET, "[REDACTED]")


@pytest.mark.parametrize(
    "body",
    [*CAPTURES.values(), b"".join(encode_chat_blocks("s", "k", "-ma", "x", "s")), b": a\nid: 1\n\ntext"],
)
def test_body_without_secret_keeps_its_bytes(body):
    assert redact_chunks(split_randomly(body, random.Random(1))) == body


def test_escaped_secret_in_interleaved_call_arguments_is_replaced():
    arguments = json.dumps({"key": SECRET}).replace("/", "\\/")
    blocks = [
        encode_chat_block({"tool_calls": [{"index": index, "function": {"arguments": character}}]})
        for character in arguments
        for index in range(2)
    ]
    calls = [choice["delta"]["tool_calls"][0] for choice in read_chat_choices(redact_chunks(blocks))]
    for index in range(2):
        joined = "".join(call["function"]["arguments"] for call in calls if call["index"] == index)
        assert json.loads(joined) == {"key": "[REDACTED]"}


def test_interleaved_texts_release_at_most_three_characters_of_secret():
    blocks = [encode_chat_block({key: character}) for character in SECRET for key in ("reasoning", "content")]
    assert join_chat_text(redact_chunks(blocks)) == "sk-[REDACTED]"


def test_logprob_tokens_that_spell_secret_are_masked():
    blocks = [
        encode_chat_block({"content": token}, logprobs={"content": [{"token": token, "logprob": -1.0}]})
        for token in ("A", SECRET[:8], SECRET[8:])
    ]
    choices = read_chat_choices(redact_chunks(blocks))
    tokens = [entry["token"] for choice in choices for entry in choice["logprobs"]["content"]]
    assert tokens == ["A", "[REDACTED]", "[REDACTED]"]


def test_reasoning_that_ends_in_short_prefix_does_not_delay_content():
    blocks = [encode_chat_block({"reasoning_content": "Yes"}), encode_chat_block({"content": "A"})]
    redactor = BlockRedactor([SECRET])
    assert [redactor.feed(block) for block in blocks] == [b"", b"".join(blocks)]


@pytest.mark.parametrize(
    "template",
    [
        'event: x\ndata: {"index": 0, "delta": {"type": "text_delta", "text": "%s"}}\n\n',
        'data: {"choices": [{"index": 0, "text": "%s"}]}\n\n',
        'data: {"delta":\ndata: "%s"}\n\n',
        'data: {"delta": "%s"}\n',
    ],
)
def test_split_secret_is_replaced_in_other_formats(template):
    body = redact_chunks([(template % half).encode() for half in (SECRET[:8], SECRET[8:])])
    assert b"[REDACTED]" in body and b"sk-" not in body and b"12345678" not in body
