"""Messages that are continued at a new index, or whose index or id another item uses."""

import pytest

from streamproto import (
    Result,
    parse,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    make_added_event,
    make_call,
    make_call_events,
    make_done_event,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
)
from tests.helpers.output_items import ARGUMENTS
from tests.helpers.reading import get_call_pairs, get_rule_names, read_stream, read_tolerantly, read_with_sdk
from tests.helpers.repairing import join_text_deltas, repair_and_read


@pytest.mark.parametrize("index", [1, 2])
@pytest.mark.parametrize("repeats_text", [False, True])
def test_finished_message_that_is_added_again_is_continued(index, repeats_text):
    events = [*make_message_events("One."), *make_call_events(ARGUMENTS, index=1)]
    full_text = "One."
    for offset, text in enumerate(["Two.", "Three."]):
        full_text += text
        continuation = make_message_events(full_text if repeats_text else text, index=index + offset)
        continuation[2]["delta"] = text
        events += continuation
    body = encode_numbered(
        [
            make_lifecycle_event("created"),
            *events,
            make_lifecycle_event("completed", make_message(full_text), make_call(ARGUMENTS)),
        ]
    )
    repaired_events, repaired_result = repair_and_read(body)
    assert parse(body).text == repaired_result.text == join_text_deltas(repaired_events) == "One.Two.Three."
    assert "done-differs" not in get_rule_names(parse(body)) + get_rule_names(repaired_result)


def test_stored_response_keeps_continuation_with_same_text():
    result = parse(
        encode_numbered(make_response_events(*make_message_events("ha"), *make_message_events("ha", index=1)))
    )
    assert Result.from_response(result.response.to_dict()).text == result.text == "haha"


def test_reasoning_streamed_under_message_id_is_kept_once():
    part = {"type": "reasoning_text", "text": "Think."}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "content": [part]}
    events = make_response_events(
        make_item_event("content_part.added", content_index=1, part=part | {"text": ""}),
        make_item_event("reasoning_text.delta", content_index=1, delta="Think."),
        *make_message_events("Answer."),
        make_added_event(reasoning),
        make_done_event(reasoning),
    )
    for result in read_tolerantly(events), repair_and_read(encode_numbered(events))[1]:
        assert result.reasoning == "Think."
        assert result.text == "Answer."


def test_displaced_message_accepts_its_content_part_done():
    text_events = make_message_events("Let me check.")
    function_events = make_call_events(ARGUMENTS)
    result = parse(
        encode_numbered(
            make_response_events(*text_events[:3], *function_events[:-1], text_events[4], function_events[-1])
        )
    )
    assert result.text == "Let me check."
    assert get_call_pairs(result) == [("f", ARGUMENTS)]


def test_open_message_at_completed_is_accepted_only_if_later_item_reuses_its_index():
    def build_body(call_index, *late_events):
        return encode_numbered(
            [
                *HELLO_EVENTS[:5],
                *make_call_events("{}", index=call_index),
                *late_events,
                make_lifecycle_event("completed", make_call("{}")),
            ]
        )

    result = parse(build_body(0))
    assert result.text == "Hello"
    assert get_call_pairs(result) == [("f", "{}")]
    assert result.output[0].status == "completed"
    assert read_with_sdk(encode_events(read_stream(build_body(0), mode="repair")[0])) == (
        "Hello",
        [("f", "{}")],
    )
    for invalid_body in build_body(1), build_body(0, make_text_delta("!")):
        assert read_stream(invalid_body)[2].violation.rule == "completed-while-open"


def test_message_with_streamed_text_cannot_be_done_as_another_type():
    events = [*HELLO_EVENTS[:5], make_done_event(make_call("{}")), make_lifecycle_event("completed")]
    _, _, error = read_stream(encode_numbered(events))
    assert error.violation.rule == "item-not-added"
