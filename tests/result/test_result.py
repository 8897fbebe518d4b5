"""`Result`: the outcome, text and output items of a stream."""

import pytest
from hypothesis import given

from streamproto import ResponseError, ResponseStream, parse
from streamproto.testing import streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import read_tolerantly


@given(streams())
def test_parse_returns_outcome_text_and_calls_of_generated_stream(example):
    result = parse(example.body)
    assert (result.outcome, result.text, result.calls) == (example.outcome, example.text, example.calls)


@pytest.mark.parametrize(
    ("capture_name", "expected_text", "expected_arguments"),
    [
        ("hermes-text", "Hello, world!", []),
        ("hermes-tools", "First, a list.\n\nNow two searches.\n\nAll done.", []),
        ("hermes-split-surrogate", "party 🎉 done", []),
        ("llamacpp-reasoning", "The answer is 4.", []),
        ("llamacpp-call", "", ['{"city": "Paris"}']),
        ("litellm-calls", "", ['{"city": "Paris"}', '{"city": "Tokyo"}']),
        ("litellm-1.80-reasoning", "The answer is 4.", []),
        ("litellm-1.80-call", "", ['{"city": "Zürich"}']),
    ],
)
def test_parse_returns_text_and_calls_of_capture(capture_name, expected_text, expected_arguments):
    result = parse(CAPTURES[capture_name], mode="tolerant")
    assert result.outcome == "completed"
    assert result.text == expected_text
    assert [call.arguments for call in result.calls] == expected_arguments


@pytest.mark.parametrize(
    ("item_done_text", "text_done_text", "terminal_text", "expected"),
    [
        ("item", "done", "copy", "item"),
        ("", "done", "copy", "done"),
        ("", "", "copy", "copy"),
        ("", "", "", "deltas"),
    ],
)
def test_text_uses_highest_priority_non_empty_value(item_done_text, text_done_text, terminal_text, expected):
    text_done_event = make_item_event("output_text.done", content_index=0, text=text_done_text)
    events = [
        *HELLO_EVENTS[:3],
        make_text_delta("deltas"),
        text_done_event,
        make_done_event(make_message(item_done_text)),
        make_lifecycle_event("completed", make_message(terminal_text)),
    ]
    result = parse(encode_numbered(events))
    assert result.text == result.output[0].text == result.response.output[0].text == expected


@pytest.mark.parametrize(
    ("terminal_items", "expected"),
    [
        ([make_message("b", "m2"), make_message("a", "m1")], "ba"),
        ([make_message("b", None), make_message("a", None)], "ab"),
        ([make_message("a", None), make_message("b", None)], "ab"),
        ([make_message("a", "m1"), make_message("a", "m1"), make_message("b", "m2")], "ab"),
        ([make_message("ab", "x")], "ab"),
        ([make_message("a", "m1"), make_message("new", "m3"), make_message("b", "m2")], "anewb"),
        ([make_message("new", None), make_message("a", None), make_message("b", None)], "newab"),
    ],
)
def test_terminal_items_are_matched_to_streamed_items_and_unmatched_ones_added_once(terminal_items, expected):
    streamed_events = make_message_events("a", id="m1") + make_message_events("b", id="m2", index=1)
    events = [
        make_lifecycle_event("created"),
        *streamed_events,
        make_lifecycle_event("completed", *terminal_items),
    ]
    assert parse(encode_numbered(events)).text == expected


def test_output_is_sorted_by_output_index():
    events = make_response_events(*make_message_events("b", id="m2", index=1), *make_message_events("a"))
    assert parse(encode_numbered(events)).text == "ab"


def test_final_text_excludes_commentary_and_refusal():
    refusal = make_message(id="m3", content=[{"type": "refusal", "refusal": "No."}])
    events = make_message_events("Hm.", phase="commentary") + make_message_events("Yes.", id="m2", index=1)
    result = parse(
        encode_numbered(
            make_response_events(*events, make_added_event(refusal, 2), make_done_event(refusal, 2))
        )
    )
    assert (result.text, result.final_text, result.refusal) == ("Hm.Yes.", "Yes.", "No.")


def test_open_item_is_in_progress_until_close_marks_it_incomplete():
    stream = ResponseStream(mode="tolerant")
    citation = make_item_event(
        "output_text.annotation.added", content_index=0, annotation={"type": "file_path"}
    )
    stream.feed(encode_numbered([*HELLO_EVENTS[:4], citation]))
    (item,) = stream.result.output
    assert item.status == "in_progress"
    assert item.text == "Hel"
    assert item.content[0].annotations == [{"type": "file_path"}]
    stream.close()
    assert (stream.result.output[0].status, stream.result.to_input()) == ("incomplete", [])


def test_text_excludes_duplicate_event():
    events = number_events([*HELLO_EVENTS[:3], make_text_delta("ha"), make_text_delta("ha")])
    body = encode_unnumbered([*events, events[3] | {"obfuscation": "x"}, events[4]])
    assert parse(body, mode="tolerant").text == "haha"
    assert parse(encode_unnumbered([*events, events[4] | {"delta": "!"}]), mode="tolerant").text == "haha!"


@pytest.mark.parametrize(
    ("final_events", "expected_outcome", "expected_message"),
    [
        (
            [make_lifecycle_event("incomplete", incomplete_details={"reason": "steered"})],
            "incomplete",
            "steered",
        ),
        ([make_lifecycle_event("completed", status="incomplete")], "incomplete", "incomplete"),
        ([make_lifecycle_event("completed", status="cancelled")], "failed", "cancelled"),
        (
            [make_lifecycle_event("failed", error={"code": "c", "message": "\x1b[2Jm"})],
            "failed",
            r"c: \\x1b\[2Jm",
        ),
        ([{"type": "error", "message": "boom"}, make_lifecycle_event("completed")], "failed", "boom"),
        ([], "truncated", "the input ended"),
    ],
)
def test_raise_for_outcome_raises_unless_completed(final_events, expected_outcome, expected_message):
    result = read_tolerantly([make_lifecycle_event("created"), *final_events])
    with pytest.raises(ResponseError, match=expected_message) as exc_info:
        result.raise_for_outcome()
    assert exc_info.value.result.outcome == expected_outcome
