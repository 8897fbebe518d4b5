"""When a server restarts a response, output of the abandoned attempt never joins the next attempt."""

import pytest

from streamproto import parse
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_call,
    make_call_events,
    make_item_event,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.output_items import ARGUMENTS
from tests.helpers.reading import get_call_pairs, get_rule_names, read_stream
from tests.helpers.repairing import (
    get_done_call_ids,
    get_executable_items,
    get_repaired_events,
    join_deltas,
    join_text_deltas,
    repair_and_read,
)
from tests.helpers.transports import parametrize_transports


def make_reset_events(second_call_id):
    """Return a response whose call is discarded by a snapshot, and then made again."""
    second_call = make_call_events(ARGUMENTS, id=f"fc_{second_call_id}", index=1, call_id=second_call_id)
    return [
        make_lifecycle_event("created"),
        *make_message_events("Step one."),
        *make_call_events('{"count":1}', id="fc_call_1", index=1),
        make_lifecycle_event("in_progress", make_message("Step one.")),
        *second_call,
        make_lifecycle_event("completed", make_message("Step one."), second_call[-1]["item"]),
    ]


@parametrize_transports
@pytest.mark.parametrize("mode", ["strict", "tolerant"])
@pytest.mark.parametrize("call_id", ["call_1", "call_2"])
@pytest.mark.parametrize("event_count", [2, 4])
def test_terminal_output_with_new_id_replaces_call_after_reset(read_events, mode, call_id, event_count):
    first_attempt = make_call_events('{"count":100}')[:event_count]
    terminal_event = make_lifecycle_event("completed", make_call(ARGUMENTS, "fc_2", call_id))
    events = number_events(
        [make_lifecycle_event("created"), *first_attempt, make_lifecycle_event("in_progress"), terminal_event]
    )
    result, _ = read_events(events, mode)
    assert [(item.call_id, item.arguments) for item in result.calls] == [(call_id, ARGUMENTS)]
    assert "output-reset" in get_rule_names(result)
    assert read_events(events, "repair")[0].outcome == "failed"


@parametrize_transports
def test_terminal_output_replaces_only_text_after_checkpoint(read_events):
    kept_item = make_message("One. ")
    new_item = make_message("Transfer 5", "msg_3")
    events = [
        make_lifecycle_event("created"),
        *make_message_events("One. "),
        *make_message_events("Transfer 100", id="msg_2", index=1),
        *make_call_events(ARGUMENTS, index=2),
        make_lifecycle_event("in_progress", kept_item),
        make_lifecycle_event("in_progress", kept_item, new_item),
        make_lifecycle_event("completed", kept_item, new_item),
    ]
    result, _ = read_events(number_events(events), "strict")
    assert result.text == "One. Transfer 5"
    assert result.calls == []


@parametrize_transports
@pytest.mark.parametrize(
    ("snapshot_index", "output"),
    [
        (6, []),
        (6, [make_message("Hello", "msg_2")]),
        (6, [make_message("Hel", None)]),
        (3, [make_message("Hel", "msg_2")]),
    ],
    ids=["empty output", "same text", "no id", "continued after the snapshot"],
)
def test_heartbeat_snapshot_discards_nothing(read_events, snapshot_index, output):
    events = make_message_events("Hello")
    events.insert(snapshot_index, make_lifecycle_event("in_progress"))
    result, _ = read_events(
        number_events([make_lifecycle_event("created"), *events, make_lifecycle_event("completed", *output)]),
        "repair",
    )
    assert result.outcome == "completed"
    assert result.text == "Hello"


@parametrize_transports
@pytest.mark.parametrize("snapshot", ["created", "in_progress"])
@pytest.mark.parametrize("event_count", [5, 8])
def test_renumbered_restart_does_not_join_attempts(read_events, snapshot, event_count):
    first_attempt = [
        make_lifecycle_event("created"),
        *make_message_events("Transfer ", "100", " now")[:event_count],
    ]
    second_attempt = [
        make_lifecycle_event(snapshot),
        *make_message_events("Transfer ", "5", " now")[:5],
        make_lifecycle_event("completed"),
    ]
    events = number_events(first_attempt) + number_events(second_attempt)
    assert read_events(events, "tolerant")[0].text == "Transfer 5 now"
    result, repaired_events = read_events(events, "repair")
    assert result.outcome == "failed"
    assert join_deltas(repaired_events) == "Transfer 100 now"


@parametrize_transports
def test_renumbered_restart_offers_only_second_call(read_events):
    first_attempt = [make_lifecycle_event("created"), *make_call_events('{"count":', "100}")]
    events = number_events(first_attempt) + number_events(
        make_response_events(*make_call_events('{"count":', "5}"))
    )
    assert get_call_pairs(read_events(events, "tolerant")[0]) == [("f", ARGUMENTS)]


@parametrize_transports
def test_exact_replay_is_not_a_restart(read_events):
    events = number_events(make_response_events(*make_message_events("a", "b", "c")))
    result, repaired_events = read_events(events[:4] + events[:5] + events, "repair")
    assert result.outcome == "completed"
    assert join_deltas(repaired_events) == "abc"


@pytest.mark.parametrize("second_call_id", ["call_1", "call_2"])
def test_snapshot_discards_items_whose_index_is_reused(second_call_id):
    body = encode_numbered(make_reset_events(second_call_id))
    result = parse(body)
    assert result.text == "Step one."
    assert get_call_pairs(result) == [("f", ARGUMENTS)]
    assert get_rule_names(result) == ["output-reset"]

    events, repaired_result = repair_and_read(body)
    assert repaired_result.outcome == parse(body, mode="repair").outcome == "failed"
    assert ARGUMENTS not in [item.get("arguments") for item in get_executable_items(events)]


def test_snapshot_without_index_reuse_discards_nothing():
    body = encode_numbered(
        make_response_events(
            *make_message_events("a"),
            make_lifecycle_event("in_progress"),
            *make_message_events("b", id="m2", index=1),
        )
    )
    assert parse(body).text == repair_and_read(body)[1].text == "ab"


def test_snapshot_discards_nothing_that_the_terminal_output_lists():
    body = encode_numbered(
        make_response_events(
            *make_message_events("a"), make_lifecycle_event("in_progress"), *make_message_events("b", id="m2")
        )
    )
    _, repaired_result = repair_and_read(body)
    assert parse(body).text == "ab"
    assert repaired_result.text == "ab"
    assert repaired_result.outcome == "completed"


@pytest.mark.parametrize("first_item_id", ["msg_1", "msg_first"])
@pytest.mark.parametrize("encode_body", [encode_numbered, encode_unnumbered])
def test_restart_under_one_response_id_does_not_join_attempts(first_item_id, encode_body):
    first_attempt = [
        make_lifecycle_event("created"),
        *make_message_events("Transfer 100", id=first_item_id)[:3],
    ]
    body = encode_body(first_attempt) + encode_body(make_response_events(*make_message_events("Transfer 5")))
    assert parse(body, mode="tolerant").text == "Transfer 5"
    assert repair_and_read(body)[1].outcome == "failed"


def test_replayed_body_completes_with_its_text_once():
    events = number_events(make_response_events(*make_message_events("Hel", "lo")))
    repaired_events, result = repair_and_read(encode_unnumbered(events[:4]) + encode_unnumbered(events))
    assert result.outcome == "completed"
    assert join_text_deltas(repaired_events) == "Hello"


@pytest.mark.parametrize("terminal_output", [[], [make_message("Hel")]])
def test_interrupted_item_is_discarded(terminal_output):
    body = encode_numbered(
        [
            *HELLO_EVENTS[:4],
            make_item_event("output_item.interrupted"),
            make_lifecycle_event("incomplete", *terminal_output),
        ]
    )
    for mode in "strict", "repair":
        result = parse(body, mode=mode)
        assert result.text == ""
        assert result.output == []
        assert result.to_input() == []


@pytest.mark.parametrize("restarts_numbering", [True, False])
def test_restart_with_new_response_id_truncates_first_response_and_ignores_second(restarts_numbering):
    first_attempt = make_response_events(*make_message_events("One"), *make_call_events('{"n":1}', index=1))[
        :-1
    ]
    second_attempt = make_response_events(
        *make_message_events("Two", id="m2"),
        *make_call_events("{}", id="fc_2", index=1, call_id="c2"),
        id="r2",
    )
    body = (
        encode_numbered(first_attempt) + encode_numbered(second_attempt)
        if restarts_numbering
        else encode_numbered(first_attempt + second_attempt)
    )
    result = parse(body, mode="tolerant")
    assert result.outcome == "truncated"
    assert result.text == "One"
    assert result.awaiting == []
    assert len(result.output) == 2
    assert read_stream(body)[2].violation.rule == "created-twice"
    events = get_repaired_events(body)
    assert [event.type for event in events[-2:]] == ["error", "response.failed"]
    assert get_done_call_ids(events) == ["call_1"]


def test_restart_with_same_response_id_offers_only_second_call():
    first_attempt = [make_lifecycle_event("created"), *make_call_events('{"a":1}')]
    body = encode_numbered(first_attempt) + encode_numbered(
        make_response_events(*make_call_events('{"a":2}', id="fc_2", call_id="call_2"))
    )
    assert [item.call_id for item in parse(body, mode="tolerant").calls] == ["call_2"]
    # Repair has delivered the first call's done, so completing would run the tool twice.
    assert parse(encode_events(get_repaired_events(body))).outcome == "failed"
