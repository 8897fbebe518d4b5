"""`Result.to_dict`, `from_dict`, pickling, and `from_response` on stored response objects."""

import json
import pickle
import pickletools

import pytest
from hypothesis import given

from streamproto import Connection, ResponseStream, ResponseWriter, Result, UsageError, Violation, parse
from streamproto.frames import InjectFrame
from streamproto.testing import faulty_streams, streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    make_call,
    make_call_events,
    make_lifecycle_event,
    make_message,
    make_message_events,
    make_response_events,
    number_events,
)
from tests.helpers.paths import CAPTURES, ROOT
from tests.helpers.reading import read_stream

VERSION_1_DATA = json.loads((ROOT / "tests/data/result_version_1.json").read_text(encoding="utf-8"))
PROPERTY_NAMES = [name for name, member in vars(Result).items() if isinstance(member, property)]


def get_property_values(result):
    return {name: getattr(result, name) for name in PROPERTY_NAMES} | {"input": result.to_input()}


def assert_round_trips(result):
    data = json.loads(json.dumps(result.to_dict()))
    assert data == result.to_dict()
    for restored in Result.from_dict(data), pickle.loads(pickle.dumps(result)):
        assert get_property_values(restored) == get_property_values(result)
        assert restored.to_dict() == data


@pytest.mark.parametrize("mode", ["strict", "tolerant", "repair"])
@pytest.mark.parametrize("capture_name", CAPTURES)
def test_capture_round_trips_when_complete_or_truncated(capture_name, mode):
    body = CAPTURES[capture_name]
    for length in 0, len(body) // 2, len(body) - 100, len(body):
        assert_round_trips(read_stream(body[:length], mode=mode)[1])


@given(streams() | faulty_streams())
def test_generated_stream_round_trips(example):
    assert_round_trips(read_stream(example.body, mode="tolerant")[1])


def test_restored_result_is_independent_of_stream_and_returns_copies():
    stream = ResponseStream()
    list(stream.feed(encode_numbered(HELLO_EVENTS[:4])))
    restored = Result.from_dict(stream.result.to_dict())
    list(stream.feed(encode_numbered(HELLO_EVENTS)[len(encode_numbered(HELLO_EVENTS[:4])) :]))
    assert (restored.outcome, restored.text, stream.result.text) == ("in_progress", "Hel", "Hello")

    restored = Result.from_dict(stream.result.to_dict())
    restored.to_input()[0]["content"].clear()
    assert restored.to_input() == stream.result.to_input()


def test_restored_error_keeps_status_and_headers_of_its_event():
    event = {"type": "error", "status": 429, "headers": {"Retry-After": "7"}, "error": {"detail": "Slow"}}
    result = parse(encode_numbered([make_lifecycle_event("created"), event]))
    error = Result.from_dict(result.to_dict()).error
    assert (error.message, error.status, error.retry_after, error) == ("Slow", 429, 7, result.error)


def test_result_with_infinite_number_and_mistyped_field_round_trips():
    events = make_response_events(usage={"cost": float("inf")}, model=7)
    assert_round_trips(parse(encode_numbered(events), mode="tolerant"))


def test_from_dict_returns_stored_values_of_version_1_without_recomputing_them():
    result = Result.from_dict(VERSION_1_DATA)
    assert result.explanation == "the outcome is incomplete: max_output_tokens"
    assert (result.text, result.usage.total_tokens, len(result.response.output)) == ("Checking.", 7, 3)
    assert [offered.call_id for offered in result.calls] == ["call_2"]
    assert result.to_input() == VERSION_1_DATA["input"]
    assert result.violations == [Violation(**VERSION_1_DATA["violations"][0])]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"version": 2, "output": None}, "format version 2.*upgrade streamproto"),
        ({"version": True}, r"positive integer.*\$.version"),
        ({"format": None}, r"Result.from_response\(\)"),
        ({"outcome": "done"}, r"\$.outcome"),
        ({"outcome": "truncated"}, r"outcome is truncated.*\$.awaiting"),
        ({"awaiting": [0]}, r"\$.awaiting\[0\]"),
        ({"awaiting": [-1]}, r"\$.awaiting\[0\]"),
        ({"awaiting": [3]}, r"\$.awaiting\[0\]"),
        ({"awaiting": [1, 1]}, r"\$.awaiting\[1\]"),
        ({"output": [{}]}, r"\$.output\[0\].type"),
        ({"response": []}, r"\$.response"),
        ({"input": ["text"]}, r"\$.input\[0\]"),
        ({"error": 5}, r"\$.error"),
        ({"error": {}, "error_envelope": []}, r"\$.error_envelope"),
        ({"violations": [{"rule": "r"}]}, r"\$.violations\[0\]"),
        ({"input": [{1, 2}]}, "not JSON data"),
    ],
)
def test_from_dict_names_the_invalid_field(changes, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        Result.from_dict(VERSION_1_DATA | changes)


@pytest.mark.parametrize("key", VERSION_1_DATA)
def test_from_dict_rejects_missing_key(key):
    with pytest.raises(UsageError, match=key):
        Result.from_dict({name: value for name, value in VERSION_1_DATA.items() if name != key})


@pytest.mark.parametrize("data", [None, [], 1, "text"])
def test_from_dict_rejects_non_mapping(data):
    with pytest.raises(UsageError, match="dict"):
        Result.from_dict(data)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickle_references_only_the_top_level_package(protocol):
    result = parse(CAPTURES["litellm-1.80-call"], mode="tolerant")
    data = pickle.dumps(result, protocol)
    arguments = [str(argument) for _, argument, _ in pickletools.genops(data)]
    assert [text for text in arguments if text.startswith("streamproto.")] == [result.to_dict()["format"]]
    assert pickle.loads(data).calls == result.calls


@pytest.mark.parametrize(("suffix", "outcome"), [(b"", "truncated"), (b"data: {\n\n", "invalid")])
def test_from_response_restores_unterminated_outcome_and_offers_no_call(suffix, outcome):
    _, result, _ = read_stream(
        encode_numbered([make_lifecycle_event("created"), *make_call_events("{}")]) + suffix
    )
    stored = result.response.to_dict()
    assert (stored["status"], stored["error"]["code"]) == ("failed", "server_error")
    restored = Result.from_response(stored)
    assert (restored.outcome, restored.calls, restored.to_input()) == (outcome, [], [])
    assert (restored.explanation, restored.response) == (result.explanation, result.response)


def test_from_response_keeps_incomplete_message_in_input():
    writer = ResponseWriter(model="m")
    result = parse(encode_events(writer.start() + writer.text("Partial answer") + writer.incomplete()))
    input_items = Result.from_response(result.response.to_dict()).to_input()
    assert input_items == result.to_input()
    assert input_items[0]["content"][0]["text"] == "Partial answer"


def test_from_response_returns_compaction_output_as_input_of_new_chain():
    user_message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}
    output = [
        user_message,
        make_message("Hello"),
        make_call("{}"),
        {"type": "compaction", "encrypted_content": "x"},
    ]
    body = {"id": "resp_1", "object": "response.compaction", "output": output, "usage": {"total_tokens": 9}}
    result = Result.from_response(json.dumps(body))
    for restored in result, Result.from_response(result.response), Result.from_dict(result.to_dict()):
        assert (restored.outcome, restored.usage.total_tokens) == ("completed", 9)
        assert (restored.to_input(), restored.response_id, restored.calls) == (output, None, [])


@pytest.mark.parametrize("mode", ["strict", "repair"])
def test_from_response_restores_injected_output_and_does_not_offer_its_call(mode):
    connection = Connection(mode=mode)
    turn = connection.create(model="m", input="Hi")
    events = number_events(
        make_response_events(*make_call_events("{}"), *make_message_events("Seven.", index=1))
    )
    output = {"type": "function_call_output", "call_id": "call_1", "output": "7"}
    for event in events:
        list(connection.feed(json.dumps(event)))
        if event["type"] == "response.output_item.done" and event["output_index"] == 0:
            connection.send(InjectFrame(response_id="resp_1", input=[output]))
            list(connection.feed('{"type":"response.inject.created","response_id":"resp_1"}'))

    restored = Result.from_response(json.dumps(turn.result.response.to_dict()))
    assert (restored.outcome, restored.calls) == ("completed", [])
    assert restored.to_input() == turn.result.to_input()
    assert restored.to_input()[1] == output
    assert restored.response.to_dict() == turn.result.response.to_dict()
    assert_round_trips(turn.result)


def test_from_response_rejects_malformed_injected_outputs():
    stored = parse(encode_numbered(HELLO_EVENTS)).response.to_dict() | {
        "streamproto_injected_outputs": [{"item": {}}]
    }
    with pytest.raises(UsageError, match="missing required field `output_index`"):
        Result.from_response(stored)
