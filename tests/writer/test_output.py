"""`ResponseWriter`: the events for each type of output item."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import ResponseWriter, UsageError, parse, sse
from streamproto.testing import streams
from tests.helpers.builders import encode_events, make_added_event, make_message
from tests.helpers.reading import get_call_pairs, read_with_sdk
from tests.helpers.writer_setup import SDK_EVENT_ADAPTER, start_writer

CITATION = {"type": "file_path", "file_id": "f", "index": 0}
WRITE_STEPS = st.lists(
    st.tuples(
        st.sampled_from(["text", "refusal", "reasoning", "summary", "a", "b", "cite", "item"]), st.text()
    )
)


@given(WRITE_STEPS, st.sampled_from(["completed", "incomplete", "failed"]))
def test_generated_writes_conform_and_round_trip(steps, outcome):
    writer, events = start_writer()
    expected_text = ""
    arguments = {}
    for step, value in steps:
        if step in ("a", "b"):
            fragment = json.dumps(value)[1:-1]
            if step not in arguments:
                fragment = '{"q":"' + fragment
            arguments[step] = arguments.get(step, "") + fragment
            events += writer.call(step, fragment, call_id=step)
        elif step == "cite":
            events += writer.text("x") + writer.annotation(CITATION)
        elif step == "item":
            events += writer.item({"type": "compaction", "encrypted_content": value})
        else:
            events += getattr(writer, step)(value)
        expected_text += {"text": value, "cite": "x"}.get(step, "")
    if outcome == "completed":
        events += [event for name in arguments for event in writer.call(None, '"}', call_id=name)]
        events += writer.complete(usage={"input_tokens": 1, "output_tokens": 2})
    elif outcome == "incomplete":
        events += writer.incomplete()
    else:
        events += writer.fail("boom")

    result = parse(encode_events(events))
    expected_calls = [(name, value + '"}') for name, value in arguments.items() if outcome == "completed"]
    assert result.violations == []
    assert result.outcome == outcome
    assert result.text == expected_text
    assert get_call_pairs(result) == expected_calls
    assert result.output == writer.result.output == list(events[-1].response.output)
    for event in events:
        SDK_EVENT_ADAPTER.validate_python(event.to_dict())
    if outcome == "completed":
        assert read_with_sdk(encode_events(events)) == (expected_text, expected_calls)


@given(streams(server="openai", outcome="completed"))
def test_item_writes_complete_item_of_every_type(example):
    writer, events = start_writer()
    output = list(example.events[-1].response.output)
    events += [event for item in output for event in writer.item(item)] + writer.complete()
    result = parse(encode_events(events))
    assert (result.violations, result.text) == ([], example.text)
    assert [(item.type, item.id) for item in result.output] == [(item.type, item.id) for item in output]
    assert all(
        written_item[key] == source_item[key]
        for written_item, source_item in zip(result.output, output, strict=True)
        for key in source_item
        if key != "content"
    )
    assert (
        "".join(event.delta for event in events if event.type == "response.output_text.delta") == example.text
    )


def test_text_preserves_part_order_and_starts_new_message_on_phase_change():
    writer, events = start_writer()
    events += (
        writer.text("Hm", phase="commentary") + writer.text(".") + writer.text("A", phase="final_answer")
    )
    events += writer.refusal("B") + writer.text("C") + writer.complete()
    result = parse(encode_events(events))
    assert (result.text, result.final_text) == ("Hm.AC", "AC")
    assert [part.type for part in result.output[1].content] == ["output_text", "refusal", "output_text"]


def test_events_are_deterministic_only_with_explicit_id_and_created_at():
    def write_response(**options):
        writer = ResponseWriter(model="m", **options)
        return writer.start() + writer.call("f") + writer.complete()

    assert write_response(id="resp_1", created_at=0) == write_response(id="resp_1", created_at=0)
    assert write_response()[2].item.call_id != write_response()[2].item.call_id


def test_text_joins_split_surrogate_pair_and_preserves_percent_sign():
    writer = ResponseWriter(model="m", id="resp_%s", stream_id="lane")
    events = writer.start() + writer.text("%d\ud83c") + writer.text("\udf89\ud83c") + writer.complete()
    assert parse(encode_events(events)).text == "%d🎉\ufffd"
    assert {event["stream_id"] for event in events} == {"lane"}


def test_incomplete_response_offers_only_complete_unanswered_calls():
    writer, events = start_writer()
    events += (
        writer.call("complete", "{}")
        + writer.call("answered", "{}", call_id="r")
        + writer.call("truncated", '{"a"')
    )
    events += (
        writer.item({"type": "function_call_output", "call_id": "r", "output": "ok"}) + writer.incomplete()
    )
    assert get_call_pairs(parse(encode_events(events))) == [("complete", "{}")]


def test_send_numbers_raw_events_and_complete_closes_their_items():
    writer, events = start_writer()
    events += (
        writer.send(make_added_event(make_message()))
        + writer.send({"type": "keepalive"})
        + writer.text("a")
        + writer.complete()
    )
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert parse(encode_events(events)).violations == []


REQUIRED_KEYS = """id object created_at completed_at status incomplete_details model previous_response_id
instructions output error tools tool_choice truncation parallel_tool_calls text top_p presence_penalty
frequency_penalty top_logprobs temperature reasoning usage max_output_tokens max_tool_calls store background
service_tier metadata safety_identifier prompt_cache_key"""


def validate_and_parse(events):
    """Validate `events` against the SDK's types and in audit mode, and return the result."""
    for event in events:
        SDK_EVENT_ADAPTER.validate_python(event.to_dict())
    result = parse(encode_events(events), mode="audit")
    assert result.violations == []
    return result


@pytest.mark.parametrize(
    ("method_name", "arguments"), [("complete", []), ("incomplete", []), ("fail", ["boom"])]
)
def test_snapshots_have_required_keys_and_terminal_method_sets_extra_fields(method_name, arguments):
    writer, events = start_writer()
    events += writer.text("a") + getattr(writer, method_name)(*arguments, completed_at=5, extra=1)
    snapshots = [event.response.to_dict() for event in events if "response" in event]
    assert all(set(REQUIRED_KEYS.split()) <= snapshot.keys() for snapshot in snapshots)
    assert (snapshots[-1]["completed_at"], snapshots[-1]["extra"]) == (5, 1)
    assert {"annotations", "logprobs"} <= snapshots[-1]["output"][0]["content"][0].keys()


def test_for_request_echoes_settings_without_input_or_credentials():
    mcp = {"type": "mcp", "server_label": "s", "authorization": "private", "headers": {"key": "private"}}
    request = {"model": "alias", "input": "private", "stream": True, "top_p": 0.5, "temperature": None}
    request |= {"tools": [{"type": "function", "name": "f"}, mcp], "reasoning": {"effort": "low"}}
    writer = ResponseWriter.for_request(request, model="real")
    events = writer.start() + writer.complete()
    echo = validate_and_parse(events).response
    assert (echo.model, echo["top_p"], echo["temperature"], "stream" in echo) == ("real", 0.5, 1.0, False)
    assert echo["reasoning"] == {"effort": "low", "summary": None}
    assert {"description", "parameters", "strict"} <= echo["tools"][0].keys()
    assert b"private" not in encode_events(events)


def test_reasoning_uses_event_types_of_selected_spelling():
    for spelling, name in ("openai", "reasoning_text"), ("open-responses", "reasoning"):
        writer = ResponseWriter(model="m", spelling=spelling)
        events = writer.start() + writer.reasoning("a") + writer.reasoning("b") + writer.complete()
        event_types = [event.to_dict()["type"] for event in events]
        assert [event_type for event_type in event_types if "reasoning" in event_type] == [
            f"response.{name}.{step}" for step in ("delta", "delta", "done")
        ]
        body = encode_events(events)
        assert f"event: response.{name}.done".encode() in body
        assert parse(body).reasoning == "ab"


def test_summary_writes_separate_parts_and_encrypted_content():
    writer, events = start_writer()
    events += writer.summary("one", encrypted_content="first") + writer.end_part() + writer.summary("two")
    events += writer.end_item() + writer.reasoning(encrypted_content="second") + writer.text("a")
    events += writer.summary("three") + writer.end_item(encrypted_content="third") + writer.complete()
    items = [item for item in validate_and_parse(events).output if item.type == "reasoning"]
    assert [([part.text for part in item.summary], item.encrypted_content) for item in items] == [
        (["one", "two"], "first"),
        ([], "second"),
        (["three"], "third"),
    ]


def test_text_writes_logprobs_on_delta_and_accumulates_them_per_part():
    writer, events = start_writer()
    for token in "é", "b":
        events += writer.text(token, logprobs=[{"token": token, "logprob": float("-inf")}])
    events += writer.end_part() + writer.text("c") + writer.complete()
    first_logprobs, second_logprobs = (
        part["logprobs"] for part in validate_and_parse(events).output[0].content
    )
    assert ([logprob["bytes"] for logprob in first_logprobs], second_logprobs) == ([[195, 169], [98]], [])
    assert [len(event["logprobs"]) for event in events if "output_text" in event.type] == [1, 1, 2, 0, 0]


def test_calls_preserve_custom_input_namespace_and_malformed_arguments():
    writer, events = start_writer()
    events += writer.custom_call("patch", "*** ", call_id="a") + writer.call(
        "f", "{'", call_id="b", namespace="crm"
    )
    events += writer.custom_call(None, "Begin", call_id="a") + writer.complete()
    result = parse(encode_events(events))
    custom_call, call = result.awaiting
    assert (custom_call.input, call.arguments, call.namespace) == ("*** Begin", "{'", "crm")
    assert [event.delta for event in events if "custom" in event.type] == ["*** ", "Begin", None]
    assert [violation.rule for violation in result.violations] == ["arguments-not-json"]


def test_progress_of_hosted_tool_interleaves_with_text():
    writer, events = start_writer()
    events += writer.begin_item({"type": "image_generation_call"})
    image_id = events[-1].item.id
    events += writer.progress(image_id, "generating") + writer.text("Wait.")
    events += writer.progress(image_id, "partial_image", partial_image_b64="aGk=", partial_image_index=0)
    with pytest.raises(UsageError, match="no step"):
        writer.progress(image_id, "searching")
    events += writer.finish_item(image_id, result="aGk=") + writer.complete()
    result = validate_and_parse(events)
    assert (result.images[0].data, result.images[0].status, result.text) == (b"hi", "completed", "Wait.")


def test_keepalive_consumes_sequence_number_and_stream_accepts_done_marker():
    writer, events = start_writer()
    events += writer.text("a") + writer.keepalive() + writer.text("b") + writer.complete()
    assert [event.sequence_number for event in events] == list(range(writer.next_sequence_number))
    result = parse(encode_events(events) + sse.DONE)
    assert (events[5].type, result.text, result.violations) == ("keepalive", "ab", [])


def test_when_ended_invokes_each_callback_once():
    writer, _ = start_writer()
    callback_log = []
    writer.when_ended(lambda: callback_log.append(writer.result.outcome))
    writer.text("a")
    assert callback_log == []
    writer.fail("boom")
    writer.send({"type": "keepalive"})
    writer.when_ended(lambda: callback_log.append("late"))
    assert callback_log == ["failed", "late"]


def test_repr_shows_progress_without_content():
    writer = ResponseWriter(model="m", id="resp_1", instructions="private")
    writer.start()
    writer.text("private")
    assert repr(writer) == "<ResponseWriter id='resp_1' status='running' items=1 next_sequence_number=5>"


def test_logprobs_of_part_closed_by_send_are_not_added_to_next_part():
    writer, events = start_writer()
    events += writer.text("a", logprobs=[{"token": "a", "logprob": -1}])
    address = {key: events[-1][key] for key in ("item_id", "output_index", "content_index")}
    events += writer.send({"type": "response.output_text.done", **address, "text": "a", "logprobs": []})
    events += writer.text("b") + writer.complete()
    assert events[-1].response.output[0].content[1].logprobs == ()
