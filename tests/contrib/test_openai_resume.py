"""Background and resumed streams through the drop-in clients."""

import json
from functools import partial
from urllib.parse import parse_qs, urlsplit

import httpx2
import openai
import pytest

from streamproto import Limits, ResponseWriter, encode_sse, parse
from tests.helpers.drop_in import REQUEST, create_stream, for_each_reader, join_text, make_client, read_sync
from tests.helpers.loopback import serve_http
from tests.helpers.paths import CAPTURES

create_background_stream = partial(create_stream, background=True)


def write_events(arguments='{"shelf": 1}', text="Done."):
    writer = ResponseWriter(model="m", id="resp_1")
    events = writer.start() + writer.text("One, ") + writer.text("two. ")
    events += writer.call("count_jars", arguments, call_id="call_1") + writer.text(text)
    return [event.to_dict() for event in events + writer.complete()]


def read_capture(name):
    lines = CAPTURES[name].splitlines()
    return [json.loads(line.removeprefix(b"data:")) for line in lines if line.startswith(b"data: {")]


def encode_body(events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)


def select_events(events, starting_after):
    return [event for event in events if event["sequence_number"] > starting_after]


def serve_events(events):
    """Serve a response, from the `starting_after` of each request."""

    def respond(path, _):
        [starting_after] = parse_qs(urlsplit(path).query).get("starting_after", [-1])
        yield encode_body(select_events(events, int(starting_after)))

    return serve_http(respond)


def resume_stream(client, starting_after):
    return client.responses.retrieve("resp_1", stream=True, starting_after=starting_after)


def create_transport(body):
    return httpx2.MockTransport(lambda _: httpx2.Response(200, content=body))


def read_from_memory(body, open_stream):
    return read_sync("http://127.0.0.1/v1", open_stream, transport=create_transport(body))


def read_text_with_sdk_helper(source_events, starting_after):
    with (
        make_client("http://127.0.0.1/v1", transport=create_transport(encode_body(source_events))) as client,
        client.responses.stream(response_id="resp_1", starting_after=starting_after) as stream,
    ):
        return join_text(stream)


@for_each_reader
@pytest.mark.parametrize(
    ("open_stream", "first_index"),
    [
        (create_background_stream, 0),
        (lambda client: client.responses.retrieve("resp_1", stream=True), 0),
        (partial(resume_stream, starting_after=-1), 0),
        (partial(resume_stream, starting_after=4), 5),
    ],
)
def test_conforming_resumable_stream_is_unchanged(read_events, open_stream, first_index):
    source_events = write_events()
    with serve_events(source_events) as url:
        events, error = read_events(url, open_stream)
    assert ([event.to_dict() for event in events], error) == (source_events[first_index:], None)


@pytest.mark.parametrize(
    "source_events",
    [
        write_events(),
        write_events(arguments="{}"),
        [event for event in write_events() if "content_part" not in event["type"]],
        read_capture("hermes-split-surrogate"),
        read_capture("ollama-text-then-call"),
    ],
    ids=["conforming", "deferred-call", "missing-part-events", "split-surrogate", "ollama"],
)
def test_resume_after_truncation_at_any_event_delivers_text_and_calls_once(source_events):
    expected = parse(encode_body(source_events), mode="tolerant")
    for event_count in range(1, len(source_events)):
        events, error = read_from_memory(encode_body(source_events[:event_count]), create_background_stream)
        assert type(error) is openai.APIError
        first_text = join_text(events)
        cursor = events[-1].sequence_number
        body = encode_body(select_events(source_events, cursor))
        resumed_events, error = read_from_memory(body, partial(resume_stream, starting_after=cursor))
        events += resumed_events
        items = [event.item for event in events if event.type == "response.output_item.done"]
        call_ids = [item.call_id for item in items if item.type == "function_call"]
        assert (join_text(events), error) == (expected.text, None), event_count
        assert call_ids == [call.call_id for call in expected.calls], event_count
        assert [event.type for event in events].count("response.created") == 1
        assert first_text + read_text_with_sdk_helper(source_events, cursor) == expected.text, event_count


def test_resume_after_early_exit_at_inserted_part_event_delivers_the_next_delta():
    source_events = read_capture("hermes-text")
    events, _ = read_from_memory(encode_body(source_events), create_background_stream)
    cursor = next(event.sequence_number for event in events if event.type == "response.content_part.added")
    body = encode_body(select_events(source_events, cursor))
    resumed_events, _ = read_from_memory(body, partial(resume_stream, starting_after=cursor))
    assert join_text(resumed_events) == "Hello, world!"


@pytest.mark.parametrize("name", ["hermes-text", "hermes-tools", "llamacpp-reasoning", "ollama-reasoning"])
def test_sdk_helper_with_background_stream_returns_repaired_response(name):
    with (
        make_client("http://127.0.0.1/v1", transport=create_transport(CAPTURES[name])) as client,
        client.responses.stream(**REQUEST, background=True) as stream,
    ):
        text = join_text(stream)
        response = stream.get_final_response()
    assert text == response.output_text == parse(CAPTURES[name], mode="tolerant").text
    assert "function_call" not in [item.type for item in response.output]


@for_each_reader
@pytest.mark.parametrize("open_stream", [create_background_stream, partial(resume_stream, starting_after=3)])
@pytest.mark.parametrize("ending", [b"", b"data: [DONE]\n\n", b'data: {"type": "resp', ConnectionError])
def test_truncated_resumable_stream_raises_after_its_text(read_events, open_stream, ending):
    def respond(*_):
        yield encode_body(write_events()[:5])
        if ending is ConnectionError:
            raise ConnectionError
        yield ending

    with serve_http(respond) as url:
        events, error = read_events(url, open_stream)
    assert (join_text(events), events[-1].sequence_number) == ("One, ", 4)
    if ending is ConnectionError:
        assert type(error) is openai.APIConnectionError
    else:
        assert type(error) is openai.APIError and "before the response ended" in error.message


SERVER_ERROR = {"code": "rate_limit_exceeded", "message": "Retry later."}


@pytest.mark.parametrize("open_stream", [create_background_stream, partial(resume_stream, starting_after=3)])
@pytest.mark.parametrize(
    "failure",
    [
        {"type": "error", **SERVER_ERROR},
        {"type": "response.failed", "response": {"id": "resp_1", "status": "failed", "error": SERVER_ERROR}},
    ],
)
def test_server_error_in_resumable_stream_raises_with_its_code(open_stream, failure):
    source_events = write_events(arguments="{}")[:-1]
    body = encode_body([*source_events, failure | {"sequence_number": len(source_events)}])
    events, error = read_from_memory(body, open_stream)
    assert join_text(events) == "One, two. Done."
    assert (error.code, error.message) == (SERVER_ERROR["code"], SERVER_ERROR["message"])


def test_resumed_stream_with_invalid_field_delivers_the_event():
    source_events = write_events()
    source_events[-1]["response"]["output"] = 7
    events, error = read_from_memory(encode_body(source_events[4:]), partial(resume_stream, starting_after=3))
    assert (events[-1].type, error) == ("response.completed", None)


def test_resumed_stream_with_json_body_raises_and_repeats_no_text():
    body = json.dumps(write_events()[-1]["response"]).encode()
    events, error = read_from_memory(body, partial(resume_stream, starting_after=4))
    assert events == [] and "cannot be resumed" in error.message


def test_events_behind_deferred_call_count_toward_max_held_bytes():
    writer = ResponseWriter(model="m")
    events = writer.start() + writer.call("count_jars", "{}")
    events += [event for _ in range(2000) for event in writer.text("x")] + writer.complete()
    transport = create_transport(b"".join(map(encode_sse, events)))
    options = {"transport": transport, "stream_limits": Limits(max_held_bytes=200_000)}
    assert read_sync("http://127.0.0.1/v1", **options)[1] is None
    assert (
        "max_held_bytes" in read_sync("http://127.0.0.1/v1", create_background_stream, **options)[1].message
    )
