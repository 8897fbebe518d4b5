"""`cursor`, `resume` and `starting_after` continue a response in another body."""

import pytest

from streamproto import (
    ResponseStream,
    TruncatedStream,
    UsageError,
)
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_added_event,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import get_rule_names, read_stream, read_with_sdk
from tests.helpers.repairing import get_repaired_events


def test_repair_mode_with_starting_after_emits_complete_stream():
    body = encode_unnumbered(
        number_events(
            make_response_events(*make_message_events("a"), *make_message_events("b", id="m2", index=1))
        )[8:]
    )
    assert read_with_sdk(encode_events(get_repaired_events(body, starting_after=7))) == ("ab", [])


def test_resume_in_repair_mode_is_allowed_until_failure_is_emitted():
    stream = ResponseStream(mode="repair")
    events = list(stream.feed(encode_numbered(HELLO_EVENTS[:4]) + b"data: {"))
    stream.resume()
    assert (
        events + list(stream.read([encode_numbered(HELLO_EVENTS)]))
        == read_stream(encode_numbered(HELLO_EVENTS))[0]
    )
    stream = ResponseStream(mode="repair")
    stream.close()
    with pytest.raises(UsageError):
        stream.resume()


@pytest.mark.parametrize("replays_all_events", [False, True])
@pytest.mark.parametrize("mode", ["strict", "tolerant"])
def test_resume_completes_stream_truncated_at_any_offset(mode, replays_all_events):
    body = CAPTURES["hermes-split-surrogate"]
    blocks = [block + b"\n\n" for block in body.split(b"\n\n")[:-1]]
    expected_events = read_stream(body)[0]
    for offset in range(len(body) - 2):
        stream = ResponseStream(mode=mode)
        events = list(stream.feed(body[:offset]))
        try:
            events += stream.close()
        except TruncatedStream:
            assert mode == "strict"
        assert stream.result.outcome == "truncated"
        stream.resume()
        events += stream.read(
            blocks if replays_all_events or stream.cursor is None else blocks[stream.cursor + 1 :]
        )
        assert events == expected_events
        assert stream.result.outcome == "completed"
        assert stream.result.text == "party 🎉 done"
        assert "truncated" not in get_rule_names(stream.result)


def test_cursor_ignores_keepalive_with_separate_sequence_number():
    stream = ResponseStream()
    stream.feed(
        encode_numbered(HELLO_EVENTS[:4]) + encode_unnumbered([{"type": "keepalive", "sequence_number": 40}])
    )
    assert stream.cursor == 3


@pytest.mark.parametrize(
    "body",
    [encode_unnumbered(HELLO_EVENTS[:2]), encode_numbered([HELLO_EVENTS[1]])],
    ids=["unnumbered", "invalid"],
)
def test_resume_rejects_unnumbered_or_invalid_stream(body):
    stream = ResponseStream()
    stream.feed(body)
    with pytest.raises(UsageError):
        stream.resume()


@pytest.mark.parametrize("starting_after", range(len(HELLO_EVENTS) - 1))
def test_starting_after_gives_partial_result_until_terminal_event(starting_after):
    stream = ResponseStream(starting_after=starting_after)
    stream.feed(encode_unnumbered(number_events(HELLO_EVENTS)[starting_after + 1 : -1]))
    assert stream.result.partial
    stream.feed(encode_unnumbered(number_events(HELLO_EVENTS)[-1:]))
    assert stream.close() == []
    assert stream.result.text == "Hello"
    assert stream.result.partial is False
    assert stream.result.violations == []


def test_starting_after_still_requires_added_event_for_later_item():
    body = encode_unnumbered(
        number_events([make_added_event(make_message(), 1), make_text_delta("a", "msg_2", 2)], 5)
    )
    assert read_stream(body, starting_after=4)[2].violation.rule == "item-not-added"


def test_resume_rejects_aborted_stream():
    stream = ResponseStream()
    stream.feed(encode_numbered(HELLO_EVENTS[:4]))
    stream.abort("The upstream failed.")
    with pytest.raises(UsageError, match="abort"):
        stream.resume()
