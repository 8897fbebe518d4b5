"""The WebSocket: lanes, commands, rejections, backpressure and the loading of stored responses."""

import asyncio

import pytest

from streamproto.chat import UpstreamError
from streamproto.contrib.asgi import ResponsesApp
from streamproto.server import RequestRefused
from tests.helpers.asgi import (
    TERMINAL_TYPES,
    ControlledStorage,
    EndlessModel,
    PausedModel,
    WebSocketCall,
    echo_history,
    get_answer,
    post_response,
    run_async,
    run_ready_tasks,
    wait_until,
)


async def start_response(socket, **fields):
    socket.send_create(**fields)
    return (await socket.read_until("response.created"))["response"]["id"]


def assert_consecutive_numbers(events):
    assert [event["sequence_number"] for event in events] == list(range(len(events)))


@run_async
async def test_lanes_run_concurrently_and_each_lane_in_order():
    model = PausedModel()
    async with WebSocketCall(ResponsesApp(model)) as socket:
        for stream_id in "aab":
            socket.send_create(stream_id=stream_id)
        await run_ready_tasks()
        assert len(model.jobs) == 2
        model.may_finish.set()
        stream_ids = [(await socket.read_until("response.completed"))["stream_id"] for _ in range(3)]
    assert stream_ids == ["a", "b", "a"]


@run_async
async def test_disconnect_closes_every_generator_and_starts_no_queued_one():
    model = PausedModel()
    async with WebSocketCall(ResponsesApp(model)) as socket:
        for stream_id in "aab":
            socket.send_create(stream_id=stream_id)
        await run_ready_tasks()
    assert (len(model.jobs), model.closed_count) == (2, 2)


@run_async
async def test_interrupt_closes_a_silent_generator_and_the_response_can_be_continued():
    model = PausedModel()
    async with WebSocketCall(ResponsesApp(model)) as socket:
        response_id = await start_response(socket)
        socket.send_frame("interrupt", response_id=response_id, mode="discard_partial_items")
        await socket.read_until("response.incomplete")
        await wait_until(lambda: model.closed_count == 1)
        assert_consecutive_numbers(socket.events)
        model.may_finish.set()
        assert (await socket.create_response(previous_response_id=response_id))["status"] == "completed"


@run_async
async def test_replies_follow_the_events_that_the_generator_has_not_yielded():
    async def generate(job):
        yield job.writer.start()
        events = job.writer.text("|".join(item["type"] for item in job.history))
        await wait_until(lambda: job.steers or job.injected)
        yield events + job.writer.complete()

    async with WebSocketCall(ResponsesApp(generate)) as socket:
        response_id = await start_response(socket)
        socket.send_frame("steer", previous_response_id=response_id, input="Stop.")
        output = {"type": "function_call_output", "call_id": "call_1", "output": "rain"}
        socket.send_frame("inject", response_id=response_id, input=[output])
        await socket.read_until("response.steer.accepted")
        await socket.read_until("response.inject.created")
        terminal_event = await socket.read_until("response.completed")
        assert_consecutive_numbers(socket.events[: socket.events.index(terminal_event) + 1])
        successor = (await socket.read_until("response.completed"))["response"]
    assert successor["previous_response_id"] == response_id


@run_async
async def test_rejection_by_the_generator_is_an_error_event_that_frees_the_lane():
    async def generate(job):
        if job.settings["model"] == "busy":
            raise UpstreamError.from_response(429, {"Retry-After": "7"}, b"")
        yield job.writer.complete()

    storage = ControlledStorage()
    async with WebSocketCall(ResponsesApp(generate, storage=storage)) as socket:
        socket.send_create(model="busy", stream_id="a")
        socket.send_create(stream_id="a", store=False)
        await socket.read_until("response.completed")
    error, created, *_ = socket.events
    assert (error["status"], error["stream_id"], error["error"]["headers"]) == (
        429,
        "a",
        {"retry-after": "7"},
    )
    assert (created["type"], "sequence_number" in error, storage.values) == ("response.created", False, {})


@run_async
async def test_rejection_of_an_automatic_successor_is_a_failed_response():
    async def generate(job):
        if job.steers:
            raise RequestRefused("context_length_exceeded", "Too long.")
        yield job.writer.complete()

    async with WebSocketCall(ResponsesApp(generate)) as socket:
        response_id = (await socket.create_response())["id"]
        socket.send_frame("steer", previous_response_id=response_id, input="More.")
        successor = (await socket.read_until("response.failed"))["response"]
    assert successor["previous_response_id"] == response_id
    assert successor["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"conversation": "conv_1"}, "unsupported_parameter"),
        ({"background": True}, "invalid_input"),
        ({"previous_response_id": "resp_unknown"}, "previous_response_not_found"),
        ({"input": [{"type": "item_reference", "id": "msg_unknown"}]}, "item_not_found"),
        ({"input": "x" * 1000}, "invalid_input"),
    ],
)
@run_async
async def test_rejected_create_is_answered_in_order_and_the_socket_stays_open(fields, code):
    async with WebSocketCall(ResponsesApp(echo_history, max_request_bytes=1000)) as socket:
        for create_fields in {}, fields, {}:
            socket.send_create(**create_fields)
        first, error, last = [await socket.read_until("error", *TERMINAL_TYPES) for _ in range(3)]
    assert (first["type"], error["error"]["code"], last["type"]) == (
        TERMINAL_TYPES[0],
        code,
        TERMINAL_TYPES[0],
    )


@run_async
async def test_warm_up_and_unstored_ancestors_are_in_the_history_of_a_stored_response():
    app = ResponsesApp(echo_history)
    async with WebSocketCall(app) as socket:
        warm_up = await socket.create_response(input="a", generate=False)
        unstored = await socket.create_response(input="b", previous_response_id=warm_up["id"], store=False)
        stored = await socket.create_response(input="c", previous_response_id=unstored["id"])
    continuation = await post_response(app, input="d", previous_response_id=stored["id"])
    assert get_answer(continuation.json) == "a|b|a|b|c|a|b|a|b|c|d"


@run_async
async def test_create_that_waits_for_the_storage_blocks_only_its_lane():
    storage = ControlledStorage()
    app = ResponsesApp(echo_history, storage=storage)
    parent_id = (await post_response(app)).json["id"]
    storage.is_available.clear()
    async with WebSocketCall(app) as socket:
        socket.send_create(stream_id="a", previous_response_id=parent_id, input="1")
        socket.send_create(stream_id="a", input="2")
        assert get_answer(await socket.create_response(stream_id="b", input="3", store=False)) == "3"
        storage.is_available.set()
        events = [await socket.read_until("response.completed") for _ in range(2)]
    assert [get_answer(event["response"]) for event in events] == ["Hi|Hi|1", "2"]


@run_async
async def test_queued_create_can_refer_to_an_item_of_the_running_response():
    model = PausedModel()
    async with WebSocketCall(ResponsesApp(model, storage=ControlledStorage())) as socket:
        socket.send_create()
        item_id = (await socket.read_until("response.output_item.added"))["item"]["id"]
        socket.send_create(input=[{"id": item_id}])
        await run_ready_tasks()
        model.may_finish.set()
        assert (await socket.read_until("response.created", "error"))["type"] == "response.created"
    assert model.jobs[1].input[0]["content"][0]["text"] == "AB"


@run_async
async def test_slow_client_suspends_the_generator_and_can_still_interrupt():
    model = EndlessModel()
    async with WebSocketCall(ResponsesApp(model)) as socket:
        response_id = await start_response(socket)
        socket.is_reading.clear()
        delta_count = model.delta_count
        await run_ready_tasks()
        assert model.delta_count < delta_count + 70
        socket.send_frame("interrupt", response_id=response_id)
        await wait_until(lambda: model.is_closed)
        socket.is_reading.set()
        await socket.read_until("response.incomplete")
    assert_consecutive_numbers(socket.events)


@run_async
async def test_stalled_client_is_dropped_and_its_generator_closed():
    model = EndlessModel()
    socket = WebSocketCall(ResponsesApp(model, client_timeout_seconds=0.02))
    await start_response(socket)
    socket.is_reading.clear()
    await wait_until(lambda: model.is_closed)
    socket.is_reading.set()
    await socket.task
    assert socket.sent_messages[-1] == {"type": "websocket.close", "code": 1008}


@run_async
async def test_frames_are_not_read_beyond_the_backlog_of_replies():
    async with WebSocketCall(ResponsesApp(echo_history)) as socket:
        await run_ready_tasks()
        socket.is_reading.clear()
        for _ in range(20):
            socket.send_frame("steer", previous_response_id="resp_unknown", input="x" * 2**20)
        await run_ready_tasks()
        assert socket.incoming.qsize() == 4
        socket.is_reading.set()


@run_async
async def test_silent_generator_gets_keepalives():
    async with WebSocketCall(ResponsesApp(PausedModel(""), keepalive_seconds=0.01)) as socket:
        socket.send_create(stream_id="a")
        assert (await socket.read_until("keepalive"))["stream_id"] == "a"


@run_async
async def test_exception_in_writer_options_closes_the_socket():
    socket = WebSocketCall(ResponsesApp(echo_history, writer_options=lambda settings: settings["absent"]))
    socket.send_create()
    await asyncio.wait([socket.task])
    assert socket.sent_messages[-1] == {"type": "websocket.close", "code": 1011}


@run_async
async def test_handshake_for_another_path_gets_404():
    socket = WebSocketCall(ResponsesApp(echo_history), target="/v1/realtime")
    await socket.task
    assert (socket.status, socket.json["error"]["code"]) == (404, "not_found")
