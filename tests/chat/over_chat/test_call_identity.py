"""Which call a fragment belongs to, when the upstream's ids, indexes and names are irregular."""

import pytest

from ...helpers.chat_upstream import (
    DONE,
    END,
    encode_call,
    encode_delta,
    encode_finish,
    list_calls,
    read_result,
    replay_result,
)

A = '{"a":1}'
B = '{"b":2}'
NESTED = '{"a":{"a":1}}'
ONE_CALL = [("add", A)]
TWO_CALLS = [("add", A), ("add", B)]

# Each fragment is its index, id, name and arguments.
CASES = {
    "interleaved": (
        [(0, "x", "add", ""), (1, "y", "add", '{"b"'), (0, None, None, A), (1, None, None, ":2}")],
        TWO_CALLS,
    ),
    "interleaved without indexes": (
        [(None, "x", "add", '{"a"'), (None, "y", "add", B), (None, "x", None, ":1}")],
        TWO_CALLS,
    ),
    "no ids": ([(0, None, "add", A), (1, "", "add", B)], TWO_CALLS),
    "no ids or indexes": ([(None, None, "add", A), (None, None, "add", B)], TWO_CALLS),
    "identical without ids": ([(0, None, "add", A), (0, None, "add", A)], ONE_CALL * 2),
    "shared id": (
        [(0, "x", "add", ""), (1, "x", "add", ""), (0, "x", None, A), (1, "x", None, B)],
        TWO_CALLS,
    ),
    "shared index": ([(0, "x", "add", A), (0, "y", "add", ""), (0, None, None, B)], TWO_CALLS),
    "shared id and index": ([(0, "x", "add", A), (0, "x", "add", ""), (0, None, None, B)], TWO_CALLS),
    "shared index after whitespace": (
        [(0, None, "add", A), (0, None, None, "\n"), (0, None, "add", B)],
        [("add", A + "\n"), ("add", B)],
    ),
    "shared index with whitespace header": (
        [(0, "x", "add", A), (0, "y", "add", " "), (0, None, None, B)],
        TWO_CALLS,
    ),
    "shared index with other name": (
        [(0, None, "add", None), (0, None, "negate", A)],
        [("add", "{}"), ("negate", A)],
    ),
    "changing id": ([(0, "x", "add", ""), (0, "y", None, '{"a"'), (0, "z", None, ":1}")], ONE_CALL),
    "changing id with repeated name": (
        [(0, "w", "add", '{"a"'), (0, "x", "add", ":"), (0, "y", "add", A + "}"), (0, "z", "add", "")],
        [("add", NESTED)],
    ),
    "changing index": ([(0, "x", "add", ""), (1, None, None, '{"a"'), (2, None, None, ":1}")], ONE_CALL),
    "index as a string": ([("0", "x", "add", A), ("1", "y", "add", B)], TWO_CALLS),
    "repeated name": (
        [(0, "x", "add", '{"a":'), (0, "x", "add", A + "}"), (0, "x", "add", "")],
        [("add", NESTED)],
    ),
    "name in fragments": ([(0, "x", "ad", ""), (0, None, "d", ""), (0, None, None, A)], ONE_CALL),
    "name after the arguments": ([(0, "x", None, A), (0, None, "add", None)], ONE_CALL),
    "unknown name": ([(0, "x", "absent", None), (1, "y", "add", A)], [("absent", "{}"), *ONE_CALL]),
    "no arguments": ([(0, "x", "add", None), (1, "y", "add", "")], [("add", "{}")] * 2),
    "arguments as an object": ([(0, "x", "add", {"a": 1})], ONE_CALL),
    "placeholder first": ([(0, "x", "add", "{}"), (0, None, None, A)], ONE_CALL),
    "placeholder with changing id": ([(0, "x", "add", "{}"), (0, "y", None, A)], ONE_CALL),
    "placeholder last": ([(0, "x", "add", A), (0, None, None, "{}")], ONE_CALL),
    "placeholder in a repeated header": ([(0, "x", "add", A), (0, "x", "add", "{}")], ONE_CALL),
    "empty object as a value": (
        [(0, "x", "add", '{"a":'), (0, None, None, "{}"), (0, None, None, "}")],
        [("add", '{"a":{}}')],
    ),
    "repeated call": ([(0, "x", "add", '{"a"'), (0, None, None, ":1}"), (0, "x", "add", A)], ONE_CALL),
    "repeated arguments": ([(0, "x", "add", A), (0, None, None, A)], ONE_CALL),
    "cumulative arguments": (
        [(0, "x", "add", '{"a"'), (0, None, None, '{"a":'), (0, None, None, A)],
        ONE_CALL,
    ),
    "empty fragments": ([(0, "", "", ""), (0, "x", "add", A), (1, "", "", "")], ONE_CALL),
}


@pytest.mark.parametrize(("fragments", "expected_calls"), CASES.values(), ids=CASES)
def test_fragments_form_the_expected_calls_with_unique_ids(fragments, expected_calls):
    result = read_result(b"".join(encode_call(*fragment) for fragment in fragments) + END)
    assert list_calls(result) == expected_calls
    assert len({call.call_id for call in result.awaiting}) == len(expected_calls)


def test_name_fragment_that_is_another_tool_is_not_called():
    tools = [{"type": "function", "name": name} for name in ("get", "get_time")]
    body = encode_call(0, "x", "get") + encode_call(name="_time") + encode_call(arguments=A) + END
    assert list_calls(read_result(body, tools=tools)) == [("get_time", A)]


def test_free_text_calls_that_share_an_index_are_separate():
    result = read_result(encode_call(0, "x", "run", '{"input":"a"}') + encode_call(0, "y", "run", "b") + END)
    assert [call.input for call in result.awaiting] == ["a", "b"]


def test_id_from_the_history_is_replaced():
    history = [
        {"type": "function_call", "call_id": "x", "name": "add", "arguments": A},
        {"type": "function_call_output", "call_id": "x", "output": "1"},
    ]
    result = read_result(encode_call(0, "x", "add", A) + encode_call(1, "y", "add", B) + END, input=history)
    assert result.awaiting[0].call_id not in ("", "x") and result.awaiting[1].call_id == "y"


def test_deprecated_function_call_field_is_a_call():
    body = encode_delta(function_call={"name": "add"}) + encode_delta(function_call={"arguments": A}) + END
    assert list_calls(read_result(body)) == ONE_CALL


def test_call_without_a_name_fails_the_response():
    assert "the call x has no name" in read_result(encode_call(0, "x", None, A) + END).error.message


def test_invalid_arguments_of_a_finished_function_call_reach_the_client():
    result = read_result(encode_call(0, "x", "add", "{a}") + END, ignore=["arguments-not-json"])
    assert list_calls(result) == [("add", "{a}")]


@pytest.mark.parametrize("last_arguments", ["", "{}", '{"b'])
def test_token_limit_withholds_only_the_doubtful_call(last_arguments):
    body = encode_call(0, "x", "add", A) + encode_call(1, "y", "add", last_arguments)
    assert list_calls(read_result(body + encode_finish("length") + DONE)) == ONE_CALL


def test_text_around_a_call_is_replayed_as_the_upstream_sent_it():
    body = (
        encode_delta(content="Let me") + encode_call(0, "x", "add", A) + encode_delta(content=" add.") + END
    )
    assert replay_result(read_result(body))[1]["content"] == "Let me add."
