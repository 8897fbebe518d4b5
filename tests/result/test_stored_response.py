"""`Result.from_response` and `replay` restore a result from a stored response object."""

import json

import pytest
from hypothesis import given
from openai.types.responses import Response as SdkResponse

from streamproto import NotAStream, Result, parse, replay
from streamproto.testing import streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
)
from tests.helpers.reading import read_with_sdk


@given(streams())
def test_from_response_and_replay_reproduce_original_result(example):
    result = parse(example.body)
    stored_json = json.dumps(result.response.to_dict())
    for restored_result in Result.from_response(stored_json), Result.from_response(json.loads(stored_json)):
        assert restored_result.outcome == result.outcome
        assert restored_result.text == result.text
        assert restored_result.awaiting == result.awaiting
        assert restored_result.output == result.output
        assert restored_result.violations == []
        assert restored_result.partial is False
    replayed_result = parse(encode_events(replay(stored_json)), mode="audit")
    assert replayed_result.outcome == result.outcome
    assert replayed_result.text == result.text
    assert replayed_result.violations == []
    assert [item.arguments for item in replayed_result.calls] == [item.arguments for item in result.calls]


@pytest.mark.parametrize(
    ("events", "expected_outcome"),
    [(HELLO_EVENTS[:4], "truncated"), ([*HELLO_EVENTS[:4], {"type": "error", "message": "boom"}], "failed")],
)
def test_stored_truncated_or_failed_response_keeps_its_outcome(events, expected_outcome):
    stored_response = parse(encode_numbered(events), mode="tolerant").response
    assert Result.from_response(stored_response).outcome == expected_outcome
    assert Result.from_response(stored_response).text == "Hel"
    assert [event.type for event in replay(stored_response)][-2:] == ["error", "response.failed"]


def test_from_response_accepts_sdk_object_and_rejects_other_values():
    response = make_response_events(*make_message_events("Hi"))[-1]["response"]
    assert (
        Result.from_response(SdkResponse.construct(**response)).text
        == read_with_sdk(encode_events(replay(response)))[0]
        == "Hi"
    )
    for invalid_value, expected_pattern in (
        ({"error": {"message": "Bad key"}}, "Bad key"),
        ("[]", "something else"),
        (make_lifecycle_event("completed"), "events"),
    ):
        with pytest.raises(NotAStream, match=expected_pattern):
            Result.from_response(invalid_value)
