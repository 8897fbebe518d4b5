"""Text, refusals, annotations, logprobs and usage, streamed and unstreamed."""

import json

import pytest

from streamproto.chat import ResponsesOverChat

from ...helpers.chat_upstream import (
    DONE,
    END,
    encode_call,
    encode_chunk,
    encode_delta,
    encode_finish,
    list_calls,
    make_request,
    read_result,
    translate_body,
)

TEXT = encode_delta(content="A")
DEEP_VALUE = json.loads("[" * 250 + "]" * 250)


def make_call(arguments):
    return {"function": {"name": "add", "arguments": arguments}}


def encode_logprobs(content, logprobs):
    return encode_chunk(choices=[{"delta": {"content": content}, "logprobs": logprobs}])


def test_text_is_returned_by_the_feed_that_completes_its_chunk():
    translator = ResponsesOverChat(make_request())
    assert translator.feed(TEXT)[-1].delta == "A"
    assert [event.delta for event in translator.feed(bytearray(encode_delta(content="B")))] == ["B"]


def test_refusal_is_a_refusal_part():
    assert read_result(encode_delta(refusal="No") + encode_delta(refusal=".") + END).refusal == "No."


@pytest.mark.parametrize("key", ["content", "reasoning", "refusal"])
@pytest.mark.parametrize(
    ("second_delta", "expected_text"), [("\udf89", "🎉"), ("A", "\ufffdA"), ("", "\ufffd")]
)
def test_split_surrogate_pair_is_joined_or_replaced(key, second_delta, expected_text):
    result = read_result(encode_delta(**{key: "\ud83c"}) + encode_delta(**{key: second_delta}) + END)
    assert (result.text or result.reasoning or result.refusal) == expected_text


def test_surrogate_pair_split_in_arguments_is_joined():
    body = encode_call(0, "c", "add", '{"a":"\ud83c') + encode_call(arguments='\udf89"}') + DONE
    assert list_calls(read_result(body)) == [("add", '{"a":"🎉"}')]


def test_repeated_annotation_is_written_once_with_indexes_in_its_part():
    fields = {"url": "u", "title": "T", "start_index": 1, "end_index": 3}
    annotations = encode_delta(annotations=[{"type": "url_citation", "url_citation": fields}])
    body = TEXT + encode_delta(reasoning="R") + encode_delta(content="BC") + annotations * 2 + END
    (annotation,) = read_result(body).output[2].content[0].annotations
    assert annotation.to_dict() == fields | {"type": "url_citation", "start_index": 0, "end_index": 2}


def test_numbered_citations_become_annotations():
    body = encode_chunk(choices=[{"delta": {"content": "A[2][3]"}}], citations=["u", "v"]) + END
    (annotation,) = read_result(body).output[0].content[0].annotations
    assert (annotation.url, annotation.start_index, annotation.end_index) == ("v", 1, 4)


@pytest.mark.parametrize(
    ("delta", "expected_type"),
    [
        ({"audio": {"data": "AA=="}}, "audio"),
        ({"images": [{}]}, "images"),
        ({"content": [{"type": "image_url"}]}, "content"),
        ({"annotations": [1, {"type": "file"}, {"type": "url_citation"}]}, "annotations"),
    ],
)
def test_output_without_a_responses_form_is_listed(delta, expected_type):
    translator, _ = translate_body(TEXT + encode_delta(**delta) + END)
    assert (translator.result.outcome, translator.omitted_output) == ("completed", (expected_type,))


def test_logprobs_of_a_token_without_text_join_the_next_delta():
    first_entry = {"token": "", "logprob": float("-inf"), "bytes": [195], "top_logprobs": None}
    second_entry = {
        "token": "",
        "logprob": -1,
        "bytes": [169],
        "top_logprobs": [{"token": "a", "logprob": -2}],
    }
    body = encode_logprobs("", {"content": [first_entry]}) + encode_logprobs("é", {"content": [second_entry]})
    assert read_result(body + END).output[0].content[0].to_dict()["logprobs"] == [
        first_entry | {"logprob": -9999, "top_logprobs": []},
        second_entry | {"top_logprobs": [{"token": "a", "logprob": -2, "bytes": [97]}]},
    ]


@pytest.mark.parametrize(
    "entry",
    [
        None,
        {"logprob": -1},
        {"token": "A", "logprob": float("nan")},
        {"token": "A", "logprob": 10**400},
        {"token": "A", "logprob": -(10**400), "bytes": [10**30], "top_logprobs": [1]},
    ],
)
def test_invalid_logprob_is_omitted_and_the_text_is_kept(entry):
    translator, _ = translate_body(encode_logprobs("A", {"content": [entry]}) + END)
    assert (translator.result.outcome, translator.result.text) == ("completed", "A")
    assert translator.omitted_output == ("logprobs",)


def read_counts(body):
    usage = read_result(body).response.to_dict()["usage"]
    details = usage["input_tokens_details"] | usage["output_tokens_details"]
    return (
        usage["input_tokens"],
        details["cached_tokens"],
        usage["output_tokens"],
        details["reasoning_tokens"],
    )


@pytest.mark.parametrize(
    ("fields", "expected_counts"),
    [
        (
            {
                "prompt_tokens_details": {"cached_tokens": 4},
                "completion_tokens_details": {"reasoning_tokens": 2},
            },
            (10, 4, 5, 2),
        ),
        ({"input_tokens_details": {"cached_tokens": 4}, "prompt_tokens_details": None}, (10, 4, 5, 0)),
        ({"prompt_cache_hit_tokens": 4, "reasoning_tokens": 2}, (10, 4, 5, 2)),
        ({"num_cached_tokens": 4}, (10, 4, 5, 0)),
        ({"total_tokens": 22}, (10, 0, 12, 7)),
        ({"total_tokens": 115, "cache_read_input_tokens": 100}, (110, 100, 5, 0)),
        ({"prompt_tokens": -1, "completion_tokens": 10**400, "total_tokens": "x"}, (0, 0, 0, 0)),
        ({"prompt_tokens_details": [], "cached_tokens": float("nan"), "cost": float("inf")}, (10, 0, 5, 0)),
        ({"cost": "free", "\ud800": "\ud800", "deep": DEEP_VALUE, "long": "x" * 100_000}, (10, 0, 5, 0)),
    ],
)
@pytest.mark.parametrize("finish_reason", ["stop", "error"])
def test_usage_has_responses_counts(fields, expected_counts, finish_reason):
    usage = {"prompt_tokens": 10, "completion_tokens": 5} | fields
    body = TEXT + encode_finish(finish_reason) + encode_chunk(choices=[], usage=usage) + DONE
    assert read_counts(body) == expected_counts


def test_usage_is_merged_from_every_location():
    body = encode_chunk(choices=[{"delta": {}, "usage": {"prompt_tokens": 10}}])
    body += encode_chunk(x_groq={"usage": {"completion_tokens": 5}}) + encode_finish(
        usage={"total_tokens": 0}
    )
    assert read_counts(body + encode_finish(usage="none")) == (10, 0, 5, 0)


def test_usage_keeps_the_cost():
    assert read_result(TEXT + encode_finish(usage={"cost": 0.5})).response.to_dict()["usage"]["cost"] == 0.5


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", b": waiting\n\n\n"])
@pytest.mark.parametrize("chunk_size", [None, 1])
def test_unstreamed_answer_is_translated(prefix, chunk_size):
    message = {"content": "A", "reasoning_content": "R", "tool_calls": [make_call("{}"), make_call("{}")]}
    completion = {"choices": [{"message": message}], "usage": {"prompt_tokens": 3}}
    result = read_result(prefix + json.dumps(completion, indent=2).encode(), chunk_size=chunk_size)
    assert (result.outcome, result.text, result.reasoning) == ("completed", "A", "R")
    assert (list_calls(result), result.usage.input_tokens) == ([("add", "{}")] * 2, 3)


def test_unstreamed_answer_with_a_choice_for_each_block_is_one_answer():
    messages = [{"tool_calls": [make_call('{"a":1}')]}, {"content": "A"}, {"tool_calls": [make_call("{}")]}]
    result = read_result(json.dumps({"choices": [{"message": message} for message in messages]}).encode())
    assert (result.text, list_calls(result)) == ("A", [("add", '{"a":1}'), ("add", "{}")])


@pytest.mark.parametrize("deltas", [TEXT, encode_delta(reasoning="R")])
def test_final_message_adds_only_what_was_not_streamed(deltas):
    message = {"content": "A", "tool_calls": [make_call("{}")]}
    result = read_result(deltas + encode_chunk(choices=[{"delta": {}, "message": message}]) + END)
    assert (result.text, list_calls(result)) == ("A", [("add", "{}")])


def test_messages_in_place_of_deltas_fail_the_response():
    body = b"".join(encode_chunk(choices=[{"message": {"content": text}}]) for text in "AB") + END
    assert "in place of a `delta`" in read_result(body).error.message


@pytest.mark.parametrize(("indexes", "expected_outcome"), [((0, 1, 2), "completed"), ((0, 1, 0), "failed")])
def test_choice_index_may_only_increase(indexes, expected_outcome):
    body = b"".join(encode_chunk(choices=[{"index": index, "delta": {"content": "A"}}]) for index in indexes)
    assert read_result(body + END).outcome == expected_outcome
