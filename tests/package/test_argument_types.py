"""No argument and no JSON value causes a `TypeError`, which the compiled core raises for a wrong type."""

import asyncio
import copy
import enum
import inspect
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial

import pytest

import streamproto
from streamproto import (
    Accumulator,
    Connection,
    CreateFrame,
    Limits,
    ResponseStream,
    ResponseWriter,
    Result,
    ServerConnection,
    StreamProtoError,
    UsageError,
)
from streamproto.server import ResponseStore
from streamproto.sse import Decoder
from streamproto.testing import assert_conforms
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    encode_unnumbered,
    make_call_events,
    make_message,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)

BODY = encode_numbered(HELLO_EVENTS)
HUGE_INTEGER = 10**30


class StringSubclass(str):
    pass


class StringEnum(enum.StrEnum):
    VALUE = "value"


UNUSUAL_VALUES = [
    *(None, True, 0, -1, HUGE_INTEGER, 1.5, "", "a", "\ud800", StringSubclass("a"), StringEnum.VALUE),
    *(b"a", bytearray(b"a"), [], [1], ["a"], {}, {1: 2}, {"type": 1}, {"a"}, object()),
]


def run_stream(**options):
    return ResponseStream(**options).read([encode_unnumbered(HELLO_EVENTS)])


def run_accumulator(**options):
    with Accumulator(**options) as accumulator:
        return [accumulator.add(event) for event in HELLO_EVENTS]


def run_connection(**options):
    with Connection(**options) as connection:
        connection.create(model="m", input="a")
        return [list(connection.feed(event)) for event in HELLO_EVENTS]


def run_writer(**options):
    writer = ResponseWriter(**options)
    return encode_events(writer.start() + writer.text("a") + writer.text("b") + writer.complete())


def run_server(**options):
    server = ServerConnection(**options)
    server.receive({"type": "response.create", "model": "m", "input": "a", "previous_response_id": "resp_0"})
    server.receive({"type": "response.create", "model": "m", "input": "a"})
    return [job.writer.start() + job.writer.complete() for job in server.advance()[1]]


def create_connection():
    connection = Connection()
    connection.create(model="m", input="a")
    connection.feed(number_events(HELLO_EVENTS)[0])
    return connection


def create_writer():
    writer = ResponseWriter(model="m", id="resp_1", created_at=1)
    writer.start()
    writer.begin_item({"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "q"}})
    writer.call("f", "{", call_id="call_1")
    writer.text("a")
    return writer


async def iterate_chunks():
    yield BODY


# Each entry: the callable whose parameters are varied, a function that calls it, and valid arguments.
ENTRY_POINTS = {
    "ResponseStream": (ResponseStream, run_stream, {}),
    "Accumulator": (Accumulator, run_accumulator, {}),
    "Connection": (Connection, run_connection, {}),
    "ResponseWriter": (ResponseWriter, run_writer, {"model": "m", "id": "resp_1", "created_at": 1}),
    "ServerConnection": (ServerConnection, run_server, {}),
    "ResponseStore": (ResponseStore, lambda **options: run_server(store=ResponseStore(**options)), {}),
    "Decoder": (Decoder, lambda **options: Decoder(**options).feed(BODY), {}),
    "Limits": (Limits, lambda **options: run_stream(limits=Limits(**options)), {}),
    "arepair": (
        streamproto.arepair,
        lambda **options: streamproto.arepair(**{"chunks": iterate_chunks()} | options),
        {},
    ),
}
for function, valid_arguments in [
    (streamproto.parse, {"body": BODY}),
    (streamproto.repair, {"chunks": [BODY]}),
    (streamproto.replay, {"response": HELLO_EVENTS[-1]["response"]}),
    (streamproto.decode, {"message": make_text_delta("a")}),
    (streamproto.decode_frame, {"message": {"type": "response.create"}}),
    (streamproto.encode, {"message": CreateFrame(model="m")}),
    (streamproto.encode_sse, {"event": streamproto.decode(make_text_delta("a"))}),
    (Result.from_response, {"response": HELLO_EVENTS[-1]["response"]}),
    (Result.from_dict, {"data": streamproto.parse(BODY).to_dict()}),
    (ResponseWriter.for_request, {"request": {"model": "m"}}),
    (assert_conforms, {"body": run_writer(model="m")}),
]:
    ENTRY_POINTS[function.__qualname__] = (function, function, valid_arguments)


def call_method(create_instance, method_name, /, **arguments):
    instance = create_instance()
    value = getattr(instance, method_name)(**arguments)
    if isinstance(instance, ResponseWriter) and instance.result.outcome == "in_progress":
        return encode_events((value or []) + instance.complete())
    return value


for create_instance, arguments_by_method in {
    ResponseStream: {
        "feed": {"data": BODY},
        "read": {"chunks": [BODY]},
        "aread": {"chunks": None},
        "abort": {"message": "a"},
    },
    Accumulator: {"add": {"event": HELLO_EVENTS[0]}},
    Decoder: {"feed": {"data": BODY}},
    create_connection: {
        "feed": {"message": HELLO_EVENTS[1]},
        "create": {"model": "m", "stream_id": "a", "previous_response_id": "resp_1"},
        "send": {"frame": CreateFrame(model="m")},
        "steer": {"input": "a"},
        "interrupt": {},
        "turn": {},
        "result": {"response_id": "resp_1"},
        "reclaim_input": {},
    },
    ServerConnection: {
        "feed": {"message": {"type": "response.create"}},
        "receive": {"message": {"type": "response.create"}},
        "accept": {"frame": CreateFrame(model="m")},
        "reject": {"frame": CreateFrame(model="m")},
        "respond": {"frame": CreateFrame(model="m")},
        "queued": {"response_id": "resp_1"},
    },
    create_writer: {
        "text": {"delta": "a"},
        "refusal": {"delta": "a"},
        "reasoning": {"delta": "a"},
        "summary": {"delta": "a"},
        "annotation": {"annotation": {"type": "file_path", "file_id": "f", "index": 0}},
        "call": {"name": "f", "arguments": "}", "call_id": "call_1"},
        "custom_call": {"name": "g", "input": "a", "call_id": "call_2"},
        "end_call": {"call_id": "call_1"},
        "item": {"item": make_message("a", id="msg_2")},
        "begin_item": {"item": {"type": "file_search_call", "queries": []}},
        "progress": {"item_id": "ws_1", "step": "searching"},
        "finish_item": {"item_id": "ws_1"},
        "send": {"event": {"type": "keepalive"}},
        "when_ended": {"callback": list},
        "complete": {},
        "incomplete": {},
        "fail": {"error": "a"},
        "cancel": {},
        "interrupt": {},
    },
}.items():
    for method_name, valid_arguments in arguments_by_method.items():
        method = getattr(create_instance(), method_name)
        ENTRY_POINTS[method.__qualname__] = (
            method,
            partial(call_method, create_instance, method_name),
            valid_arguments,
        )


def exhaust_iterator(value):
    """Exhaust `value` if it is an iterator, because a generator validates nothing before that."""

    async def collect_elements():
        return [element async for element in value]

    if isinstance(value, AsyncIterator):
        return asyncio.run(collect_elements())
    return list(value) if isinstance(value, Iterator) else value


def iterate_argument_outcomes(entry_point):
    """Yield each parameter with each unusual value, and the exception that this raises, or None."""
    target, call, valid_arguments = ENTRY_POINTS[entry_point]
    parameters = inspect.signature(target).parameters.values()
    names = {parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD}
    for name in sorted(names | valid_arguments.keys()):
        for value in UNUSUAL_VALUES:
            try:
                exhaust_iterator(call(**valid_arguments | {name: value}))
            except Exception as error:
                yield name, value, error
            else:
                yield name, value, None


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_unusual_argument_is_accepted_or_raises_a_library_error(entry_point):
    _, call, valid_arguments = ENTRY_POINTS[entry_point]
    if entry_point == "ResponseStream.aread":
        valid_arguments = {"chunks": iterate_chunks()}
    exhaust_iterator(call(**valid_arguments))
    allowed_errors = (StreamProtoError, AssertionError) if call is assert_conforms else StreamProtoError
    unexpected_errors = [
        f"{name}={value!r}: {error!r}"
        for name, value, error in iterate_argument_outcomes(entry_point)
        if error is not None and not isinstance(error, allowed_errors)
    ]
    assert unexpected_errors == []


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda: ResponseStream(on_violation="a"), "on_violation"),
        (lambda: Accumulator(on_violation="a"), "on_violation"),
        (lambda: Connection(on_violation="a"), "on_violation"),
        (lambda: Decoder(limits=None), "limits"),
        (lambda: ServerConnection(limits=None), "limits"),
        (lambda: ResponseWriter(model="m", stream_id=1), "stream_id"),
        (lambda: ResponseWriter(model="m", id=1), "id"),
        (lambda: create_writer().call("f", call_id=1), "call_id"),
    ],
)
def test_usage_error_names_the_parameter(call, parameter):
    with pytest.raises(UsageError, match=rf"\b{parameter}\b"):
        call()


def test_writer_accepts_string_subclasses():
    def write_response(cls):
        writer = ResponseWriter(model=cls("m"), id=cls("resp_1"), created_at=1, stream_id=cls("a"))
        events = writer.start() + writer.reasoning(cls("r"), encrypted_content=cls("e"))
        events += writer.text(cls("a"), phase=cls("commentary")) + writer.text(cls("b"))
        for arguments in "{", "}":
            events += writer.call(cls("f"), cls(arguments), call_id=cls("call_1"))
        return encode_events(events + writer.end_call(cls("call_1")) + writer.incomplete(cls("steered")))

    assert write_response(StringSubclass) == write_response(str)


WIRE_VALUES = [None, True, -1, 2**63, HUGE_INTEGER, 1.5, "", "a", [], [1], {}]
WIRE_EVENTS = number_events(
    make_response_events(
        *make_message_events("a", "b"),
        *make_call_events("{", "}", index=1),
        usage={"input_tokens": 1, "output_tokens": 2, "output_tokens_details": {"reasoning_tokens": 1}},
    )
)


def iterate_mutations(value):
    """Yield a copy of the JSON `value` for each nested value replaced by each of `WIRE_VALUES`."""
    if not isinstance(value, dict | list):
        return
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        for replacement in [*WIRE_VALUES, *iterate_mutations(value[key])]:
            mutated_value = copy.copy(value)
            mutated_value[key] = replacement
            yield mutated_value


@pytest.mark.parametrize("event_index", range(len(WIRE_EVENTS)))
def test_wire_value_of_any_json_type_is_tolerated(event_index):
    for event in iterate_mutations(WIRE_EVENTS[event_index]):
        events = [*WIRE_EVENTS[:event_index], event, *WIRE_EVENTS[event_index + 1 :]]
        result = streamproto.parse(encode_unnumbered(events), mode="audit")
        assert Result.from_dict(json.loads(json.dumps(result.to_dict()))).text == result.text, event
        repaired_body = b"".join(streamproto.repair([encode_unnumbered(events)]))
        assert streamproto.parse(repaired_body).text == result.text, event
