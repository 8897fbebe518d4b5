"""Skipping repeated `instructions` and `tools` changes no event and bypasses no check."""

import json

import pytest

from streamproto import Connection, LimitExceeded, Limits, ResponseStream, decode
from tests.helpers.builders import make_lifecycle_event, make_message, make_message_events, number_events
from tests.helpers.reading import get_rule_names, read_stream

INSTRUCTIONS = "Answer briefly. " * 300
TOOLS = [
    {"type": "function", "name": f"tool_{index}", "description": "d" * 200, "parameters": {"type": "object"}}
    for index in range(10)
]
SETTINGS = {"instructions": INSTRUCTIONS, "tools": TOOLS}


@pytest.fixture(params=[(",", ":"), (", ", ": ")], ids=["compact", "spaced"])
def dump_json(request):
    return lambda value: json.dumps(value, separators=request.param).encode()


def build_body(messages):
    return b"".join(b"data: %b\n\n" % data for data in messages)


def build_events(text="Hi", settings=SETTINGS, **terminal_fields):
    return number_events(
        [
            make_lifecycle_event("created", **settings),
            make_lifecycle_event("in_progress", **settings),
            *make_message_events(text),
            make_lifecycle_event("completed", make_message(text), **settings | terminal_fields),
        ]
    )


def get_typed_fields(event):
    response = event.response
    fields = response and (response.id, response.status, response.model, response.output)
    texts = response and [item.text for item in response.output]
    return type(event), event.sequence_number, event.stream_id, event.raw_json(), fields, texts


def assert_matches_separate_decoding(messages):
    """Assert that a stream gives the events that `decode`, which has no state, gives. Return the result."""
    events, result, _ = read_stream(build_body(messages), mode="tolerant")
    assert list(map(get_typed_fields, events)) == [get_typed_fields(decode(data)) for data in messages]
    assert [event.response.to_dict() for event in events if event.response] == [
        fields["response"] for fields in map(json.loads, messages) if "response" in fields
    ]
    return result


def nest_value(value, depth):
    for _ in range(depth):
        value = [value]
    return value


def encode_lifecycle_event(name, number, is_number_first, **changes):
    """Return compact JSON, in one of the two key orders in which a repeated response object is recognized."""
    event = make_lifecycle_event("created", instructions="i" * 600) | {"type": f"response.{name}"}
    event["response"] |= changes
    leading_fields = {"type": None, "sequence_number": None} if is_number_first else {}
    return json.dumps(leading_fields | event | {"sequence_number": number}, separators=(",", ":")).encode()


def test_decoder_keeps_echoed_settings_accessible(dump_json):
    result = assert_matches_separate_decoding(list(map(dump_json, build_events())))
    assert result.response["instructions"] == INSTRUCTIONS
    assert result.response["tools"] == TOOLS
    assert result.violations == []


@pytest.mark.parametrize(
    "changes",
    [
        {"instructions": INSTRUCTIONS + "!"},
        {"instructions": INSTRUCTIONS[:-1] + "!"},
        {"instructions": None, "model": INSTRUCTIONS},
        {"instructions": "\0echo", "model": INSTRUCTIONS},
        {"instructions": [INSTRUCTIONS]},
        {"tools": [*TOOLS, {"type": "web_search"}]},
        {"tools": [{"type": "web_search"}, *TOOLS]},
        {"tools": TOOLS[:-1]},
        {"tools": ["\0echo"], "instructions": None, "model": INSTRUCTIONS},
        {"tools": [], "metadata": {"tools": TOOLS}},
    ],
)
def test_decoder_decodes_changed_or_moved_settings(dump_json, changes):
    assert_matches_separate_decoding(list(map(dump_json, build_events(**changes))))


@pytest.mark.parametrize("text", [INSTRUCTIONS, f'"{INSTRUCTIONS}', "\0echo"], ids=["equal", "inside", "nul"])
@pytest.mark.parametrize("changes", [{}, {"instructions": None}, {"instructions": "\0echo"}])
def test_decoder_keeps_output_text_that_repeats_instructions(dump_json, text, changes):
    result = assert_matches_separate_decoding(list(map(dump_json, build_events(text, **changes))))
    assert result.text == text
    assert result.violations == []


def test_decoder_reports_invalid_json_for_unescaped_tools_inside_string(dump_json):
    messages = list(map(dump_json, build_events(tools=[], metadata="MARKER")))
    messages[-1] = messages[-1].replace(b"MARKER", b'" ' + dump_json(TOOLS)[1:-1] + b' "')
    assert "invalid-json" in get_rule_names(read_stream(build_body(messages), mode="tolerant")[1])


@pytest.mark.parametrize("key", ["tools", "instructions"])
@pytest.mark.parametrize("has_original", [False, True])
def test_decoder_enforces_max_depth_on_echoed_value_at_greater_depth(dump_json, key, has_original):
    settings = SETTINGS | {key: [*TOOLS, {"parameters": nest_value(1, 20)}]}

    def read_error(extra_depth):
        changes = {"extra": nest_value(settings[key], extra_depth)} | ({} if has_original else {key: []})
        body = build_body(map(dump_json, build_events(settings=settings, **changes)))
        return read_stream(body, limits=Limits(max_depth=30))[2]

    assert read_error(6) is None
    assert isinstance(read_error(7), LimitExceeded)


def test_decoder_reports_changed_tools_of_wrong_type(dump_json):
    result = read_stream(build_body(map(dump_json, build_events(tools=7))), mode="tolerant")[1]
    unechoed_events = build_events(settings={}, tools=7)
    expected = read_stream(build_body(map(dump_json, unechoed_events)), mode="tolerant")[1]
    assert get_rule_names(result) == get_rule_names(expected) != []


def test_connection_keeps_settings_of_each_response(dump_json):
    connection = Connection()
    for index, instructions in enumerate([INSTRUCTIONS, INSTRUCTIONS + "!", INSTRUCTIONS]):
        turn = connection.create(model="m", input="Hi")
        for event in build_events(settings=SETTINGS | {"instructions": instructions}):
            list(connection.feed(dump_json(event).replace(b"resp_1", b"resp_%d" % index)))
        assert turn.result.response["instructions"] == instructions
        assert turn.result.text == "Hi"


@pytest.mark.parametrize("is_number_first", [False, True])
@pytest.mark.parametrize(
    ("number", "changes"), [(1, {}), (2, {}), (1, {"id": "resp_2"}), (1, {"model": "x"}), (1, {"extra": 1})]
)
def test_in_progress_after_created_has_its_own_fields(is_number_first, number, changes):
    assert_matches_separate_decoding(
        [
            encode_lifecycle_event("created", 0, is_number_first),
            encode_lifecycle_event("in_progress", number, is_number_first, **changes),
        ]
    )


@pytest.mark.parametrize("is_number_first", [False, True])
def test_in_progress_after_created_keeps_stream_id(is_number_first):
    assert_matches_separate_decoding(
        [
            encode_lifecycle_event(name, number, is_number_first).replace(
                b'"response":', b'"stream_id":"a","response":'
            )
            for number, name in enumerate(["created", "in_progress"])
        ]
    )


@pytest.mark.parametrize("changes", [{}, {"model": "x"}, {"id": "resp_2"}])
def test_in_progress_with_sorted_keys_has_its_own_fields(changes):
    messages = [
        encode_lifecycle_event("created", 0, True),
        encode_lifecycle_event("in_progress", 1, True, **changes),
    ]
    assert_matches_separate_decoding(
        [json.dumps(json.loads(data), sort_keys=True, separators=(",", ":")).encode() for data in messages]
    )


def test_in_progress_after_created_is_checked_against_max_event_bytes():
    created_data = encode_lifecycle_event("created", 0, True)
    limits = Limits(max_event_bytes=len(created_data))
    connection = Connection(limits=limits)
    connection.create(model="m", input="Hi")
    assert len(list(connection.feed(created_data))) == 1
    with pytest.raises(LimitExceeded):
        list(connection.feed(encode_lifecycle_event("in_progress", 1, True)))


def test_in_progress_after_created_is_checked_against_its_block_name():
    created_data = encode_lifecycle_event("created", 0, True)
    in_progress_data = encode_lifecycle_event("in_progress", 1, True)
    stream = ResponseStream(mode="tolerant")
    list(stream.feed(b"data: %b\n\nevent: response.created\ndata: %b\n\n" % (created_data, in_progress_data)))
    assert get_rule_names(stream.result) == ["event-name-mismatch"]
