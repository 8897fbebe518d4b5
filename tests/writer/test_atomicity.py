"""A `ResponseWriter` call that raises `UsageError` emits nothing and changes nothing."""

from operator import methodcaller

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import UsageError, decode
from tests.helpers.builders import (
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
    number_events,
)
from tests.helpers.writer_setup import start_writer

ERROR = {"message": "boom"}
OTHER_PARTS = [{"type": "output_text", "text": "other"}]
CITATION = {"type": "url_citation", "url": "u", "title": "t", "start_index": 0, "end_index": 1}


def make_send(event):
    return methodcaller("send", event)


WRITE_TEXT = methodcaller("text", "a")
WRITE_REASONING = methodcaller("reasoning", "r", encrypted_content="secret")
BEGIN_CALL = methodcaller("call", "f", '{"a":', call_id="call_1", id="fc_1")
BEGIN_SEARCH = methodcaller("begin_item", {"type": "web_search_call", "id": "ws_1"})
BEGIN_RELAY = make_send(make_lifecycle_event("created", id="resp_upstream"))
SEND_ANNOTATION = make_send(
    make_item_event("output_text.annotation.added", content_index=0, annotation=CITATION)
)
SEND_EDITED_DELTA = make_send(make_text_delta("edited"))
COMPLETE = methodcaller("complete")
FAIL = methodcaller("fail", "boom")

UPSTREAM_SENDS = [
    make_send(decode(event)) for event in number_events(make_response_events(*make_message_events("a")))
]
CREATED_SENDS = [BEGIN_RELAY, UPSTREAM_SENDS[0]]
SENDS = [
    make_send({"type": "error", **ERROR}),
    make_send(make_lifecycle_event("completed")),
    make_send(make_lifecycle_event("failed", error=ERROR)),
    make_send(make_added_event(make_call(name=""))),
    make_send(make_added_event(make_call(name=""), 1)),
    make_send(make_added_event(make_call(call_id=""), 1)),
    make_send(make_done_event(make_call("{"))),
    make_send(make_text_delta("x", "unknown", 9)),
    SEND_EDITED_DELTA,
    SEND_ANNOTATION,
    *map(make_send, make_call_events("{}")),
    *map(make_send, make_message_events("a", id="msg_1_0")),
    BEGIN_RELAY,
    *UPSTREAM_SENDS,
]

OPERATIONS = [
    WRITE_TEXT,
    WRITE_REASONING,
    BEGIN_CALL,
    BEGIN_SEARCH,
    COMPLETE,
    FAIL,
    methodcaller("start"),
    methodcaller("keepalive"),
    methodcaller("text", "b", phase="commentary"),
    methodcaller("text", "\ud83d"),
    methodcaller("text", "a", logprobs=[{"token": "a", "logprob": 0}]),
    methodcaller("text", "a", logprobs=[{"token": "a", "logprob": 0, "bytes": [object()]}]),
    methodcaller("text", "a", logprobs=[{"token": "a", "logprob": 0, "bytes": ["a"]}]),
    methodcaller("text", "a", logprobs=[{"token": "a", "logprob": float("nan")}]),
    methodcaller("refusal", "no"),
    methodcaller("summary", "s"),
    methodcaller("annotation", CITATION),
    methodcaller("annotation", CITATION | {"url": 1}),
    methodcaller("end_part"),
    methodcaller("end_item"),
    methodcaller("end_item", id="other"),
    methodcaller("end_item", id=None),
    methodcaller("end_item", type="reasoning"),
    methodcaller("end_item", content=[]),
    methodcaller("end_item", content=OTHER_PARTS),
    methodcaller("end_item", summary=[{"type": "summary_text", "text": "other"}]),
    methodcaller("end_item", status="incomplete"),
    methodcaller("call", None, "1}", call_id="call_1"),
    methodcaller("call", "g", "{}"),
    methodcaller("call", "g", id="ws_1"),
    methodcaller("call", "g", id=""),
    methodcaller("call", "g", type="message"),
    methodcaller("custom_call", "g", "x", call_id="call_2"),
    methodcaller("end_call", "call_1"),
    methodcaller("item", make_call("{}")),
    methodcaller("item", make_call("{}", name="")),
    methodcaller("item", make_message("m", id="ws_1")),
    methodcaller("item", {"type": "function_call_output", "call_id": "call_1", "output": "x"}),
    methodcaller("begin_item", make_call()),
    methodcaller("begin_item", make_call("{}")),
    methodcaller("begin_item", make_call(name="")),
    methodcaller("begin_item", make_message()),
    methodcaller("begin_item", {"type": "function_call_output", "call_id": "call_1", "output": ""}),
    methodcaller("progress", "ws_1", "searching"),
    methodcaller("progress", "ws_1", "searching", output_index=9),
    methodcaller("finish_item", "ws_1"),
    methodcaller("finish_item", "ws_1", id="other"),
    methodcaller("finish_item", "ws_1", type="message"),
    methodcaller("finish_item", "msg_1", content=OTHER_PARTS),
    methodcaller("finish_item", "fc_1", arguments="{}"),
    methodcaller("finish_item", "fc_1", call_id="other"),
    methodcaller("finish_item", "fc_1", name=""),
    methodcaller("finish_item", "fc_1", name="f"),
    methodcaller("complete", error=ERROR),
    methodcaller("complete", tools=5),
    methodcaller("incomplete"),
    methodcaller("incomplete", error=ERROR),
    methodcaller("interrupt"),
    methodcaller("interrupt", error=ERROR),
    methodcaller("cancel", error=ERROR),
    *SENDS,
]


def apply_operation(operation, writer):
    """Return the JSON of the events that `operation` emits, or None if the writer rejects it."""
    try:
        return [event.to_dict() for event in operation(writer)]
    except UsageError:
        return None


def assert_rejections_have_no_effect(operations):
    """Compare a writer that receives all `operations` with one that receives only the accepted ones."""
    writer, _ = start_writer()
    reference_writer, _ = start_writer()
    is_relay = False
    for operation in [*operations, WRITE_TEXT, COMPLETE, FAIL]:
        events = apply_operation(operation, writer)
        if events is not None:
            assert events == apply_operation(operation, reference_writer)
        assert writer.next_sequence_number == reference_writer.next_sequence_number
        assert writer.result.to_dict() == reference_writer.result.to_dict()

        is_relay |= operation in CREATED_SENDS
        if is_relay and events is None and operation in SENDS:
            # A relay uses even a rejected event to detect edits, so its later `send` calls may differ.
            assert apply_operation(FAIL, writer) == apply_operation(FAIL, reference_writer)
            return


@given(st.lists(st.sampled_from(OPERATIONS), min_size=3, max_size=10))
def test_rejected_call_emits_nothing_and_changes_nothing(operations):
    assert_rejections_have_no_effect(operations)


@pytest.mark.parametrize(
    "setup_operations",
    [
        [BEGIN_SEARCH, BEGIN_CALL, WRITE_TEXT],
        [WRITE_REASONING],
        [BEGIN_RELAY, BEGIN_SEARCH, make_send(make_added_event(make_call(name=""), 1)), WRITE_TEXT],
        [*UPSTREAM_SENDS[:3], SEND_EDITED_DELTA, SEND_ANNOTATION],
        [WRITE_TEXT, COMPLETE],
    ],
    ids=[
        "open items",
        "encrypted reasoning",
        "relayed call without name",
        "deferred annotation",
        "completed",
    ],
)
def test_no_rejected_operation_changes_writer(setup_operations):
    for operation in OPERATIONS:
        assert_rejections_have_no_effect([*setup_operations, operation])
