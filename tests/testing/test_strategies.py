"""The Hypothesis strategies find client bugs, shrink to minimal examples, and cover the protocol."""

import contextlib
import json

from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from streamproto._codec.envelopes import EVENT_CLASSES
from streamproto.sse import Decoder
from streamproto.testing import (
    SERVERS,
    chunkings,
    faulty_streams,
    streams,
)
from tests.helpers.parameters import BODY_RULES


def decode_payloads(body):
    return [json.loads(block.data) for block in Decoder().feed(body) if block.data != b"[DONE]"]


def join_text_payloads(events):
    return "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta")


def make_mismatch_predicate(read_text):
    def is_mismatch(example):
        try:
            return read_text(example.body) != example.text
        except ValueError:
            return True

    return is_mismatch


SIMPLE_STREAMS = streams(server="openai", outcome="completed", overlap=False, any_framing=False)


def find_ungenerated_features(expected_features, strategy, get_features):
    missing_features = set(expected_features)

    def covers_remaining_features(example):
        missing_features.difference_update(get_features(example))
        return not missing_features

    with contextlib.suppress(NoSuchExample):
        find(
            strategy, covers_remaining_features, settings=settings(max_examples=5000, phases=[Phase.generate])
        )
    return missing_features


def test_streams_finds_bug_in_client_that_uses_splitlines():
    def read_text(body):
        return join_text_payloads(
            json.loads(line[6:]) for line in body.decode().splitlines() if line.startswith("data: ")
        )

    example = find(SIMPLE_STREAMS, make_mismatch_predicate(read_text))
    assert len(example.events) <= 8
    assert any(character in example.body.decode() for character in "\u2028\u2029\x85")


def test_chunkings_finds_bug_in_client_that_decodes_chunks_separately():
    def is_mismatch(case):
        example, chunks = case
        return (
            join_text_payloads(
                decode_payloads("".join(chunk.decode(errors="replace") for chunk in chunks).encode())
            )
            != example.text
        )

    example, chunks = find(
        SIMPLE_STREAMS.flatmap(lambda example: st.tuples(st.just(example), chunkings(example.body))),
        is_mismatch,
    )
    assert len(example.events) <= 8
    assert len(example.text) == 1
    assert len(chunks) == 2


def test_streams_finds_bug_in_client_that_reads_only_terminal_output():
    def read_text(body):
        messages = [
            item for item in decode_payloads(body)[-1]["response"]["output"] if item["type"] == "message"
        ]
        return "".join(part.get("text", "") for item in messages for part in item["content"])

    example = find(streams(outcome="completed"), make_mismatch_predicate(read_text))
    assert example.server == "chatgpt"
    assert len(example.events) <= 8


def test_faulty_streams_finds_bug_in_client_that_accepts_truncated_stream():
    def is_success(body):
        return not any(event["type"] in ("error", "response.failed") for event in decode_payloads(body))

    example = find(faulty_streams(rule="truncated"), lambda example: is_success(example.body))
    assert [event["type"] for event in decode_payloads(example.body)] == ["response.created"]


def test_streams_generates_every_sse_event_type_server_and_outcome():
    edge_case_texts = ("\u2028", "🎉", "data:")
    event_types = [
        name
        for name in EVENT_CLASSES
        if not any(word in name for word in ("steer", "inject", "buffer", "interrupt"))
    ]

    def get_features(example):
        present_texts = [text for text in edge_case_texts if text in example.text]
        return [example.server, example.outcome, *present_texts, *(event.type for event in example.events)]

    assert not find_ungenerated_features(
        [*event_types, *SERVERS, *edge_case_texts, "completed", "incomplete", "failed"],
        streams(),
        get_features,
    )


def test_faulty_streams_generates_every_body_rule():
    assert not find_ungenerated_features(BODY_RULES, faulty_streams(), lambda example: [example.rule])


@given(streams(server="hermes", outcome="completed", items="message", text=st.just("x")))
def test_streams_arguments_restrict_generated_examples(example):
    assert example.outcome == "completed"
    assert set(example.text) - {"x"} == set()
    assert not any("content_part" in event.type or "call" in event.type for event in example.events)
