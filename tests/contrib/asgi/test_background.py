"""Background responses: polling, resumption, cancellation, limits and shutdown."""

import asyncio
import time

import pytest

from streamproto import parse
from streamproto.contrib.asgi import MemoryStorage, ResponsesApp
from streamproto.server import RequestRefused
from tests.helpers.asgi import (
    AsgiCall,
    ControlledStorage,
    EndlessModel,
    HttpCall,
    PausedModel,
    echo_history,
    get_answer,
    post_response,
    run_async,
    run_ready_tasks,
    wait_until,
)


async def start_background_response(app, **fields):
    """Return the path of a new background response."""
    call = await post_response(app, background=True, **fields)
    assert call.json["status"] == "in_progress"
    await run_ready_tasks()
    return f"/responses/{call.json['id']}"


@run_async
async def test_background_response_can_be_polled_and_then_continued():
    model = PausedModel()
    app = ResponsesApp(model)
    path = await start_background_response(app)
    running = (await HttpCall(app, "GET", path)).json
    assert (running["status"], get_answer(running)) == ("in_progress", "A")
    assert (await post_response(app, previous_response_id=running["id"])).status == 400
    model.may_finish.set()
    await asyncio.sleep(0)
    ended = (await HttpCall(app, "GET", path)).json
    assert (ended["status"], get_answer(ended)) == ("completed", "AB")
    assert (await post_response(app, previous_response_id=ended["id"])).status == 200


@run_async
async def test_background_stream_survives_a_disconnect_and_resumes_after_any_event():
    model = PausedModel()
    app = ResponsesApp(model)
    first = post_response(app, background=True, stream=True)
    await wait_until(lambda: b"output_text.delta" in first.body)
    await first.disconnect()
    target = f"/responses/{first.events[0]['response']['id']}?stream=true"
    live_calls = [HttpCall(app, "GET", f"{target}&starting_after={number}") for number in range(12)]
    await run_ready_tasks()
    model.may_finish.set()
    assert parse(first.body + (await live_calls[4]).body).text == "AB"

    all_events = (await HttpCall(app, "GET", target)).events
    assert all_events[:5] == first.events
    for number, live_call in enumerate(live_calls):
        stored_call = await HttpCall(app, "GET", f"{target}&starting_after={number}")
        assert (await live_call).events == stored_call.events == all_events[number + 1 :]


@run_async
async def test_terminal_event_of_a_background_stream_waits_for_the_storage():
    model, storage = PausedModel(), ControlledStorage()
    call = post_response(ResponsesApp(model, storage=storage), background=True, stream=True)
    await wait_until(lambda: model.jobs)
    storage.is_available.clear()
    model.may_finish.set()
    await run_ready_tasks()
    assert b"response.completed" not in call.body
    storage.is_available.set()
    assert (await call).result.text == "AB"


@run_async
async def test_cancel_closes_the_generator_ends_the_streams_and_is_idempotent():
    model = PausedModel()
    app = ResponsesApp(model)
    path = await start_background_response(app)
    follower = HttpCall(app, "GET", f"{path}?stream=true")
    for _ in range(2):
        assert (await HttpCall(app, "POST", f"{path}/cancel")).json["status"] == "cancelled"
    assert ((await follower).result.response.status, model.closed_count) == ("cancelled", 1)


@run_async
async def test_delete_of_a_running_response_closes_the_generator_and_stores_nothing():
    model, storage = PausedModel(), ControlledStorage()
    app = ResponsesApp(model, storage=storage)
    path = await start_background_response(app)
    assert (await HttpCall(app, "DELETE", path)).json["deleted"] is True
    await run_ready_tasks()
    assert (model.closed_count, storage.values) == (1, {})
    assert (await HttpCall(app, "GET", f"{path}?stream=true")).status == 404


@run_async
async def test_foreground_response_can_be_neither_cancelled_nor_resumed():
    app = ResponsesApp(echo_history)
    path = f"/responses/{(await post_response(app)).json['id']}"
    assert (await HttpCall(app, "POST", f"{path}/cancel")).error == (400, "invalid_value")
    assert (await HttpCall(app, "GET", f"{path}?stream=true")).error == (400, "invalid_value")


@run_async
async def test_rejection_by_the_generator_fails_the_background_response_with_its_code():
    async def generate(job):
        raise RequestRefused("model_not_found", "No such model.")
        yield

    app = ResponsesApp(generate)
    response = (await HttpCall(app, "GET", await start_background_response(app))).json
    assert (response["status"], response["error"]["code"]) == ("failed", "model_not_found")


@run_async
async def test_other_worker_can_only_read_a_running_response_and_resumes_an_ended_one():
    model, storage = PausedModel(), MemoryStorage()
    app, other_app = ResponsesApp(model, storage=storage), ResponsesApp(model, storage=storage)
    path = await start_background_response(app)
    assert (await HttpCall(other_app, "GET", path)).json["status"] == "in_progress"
    assert len((await HttpCall(other_app, "GET", f"{path}/input_items")).json["data"]) == 1
    for method, suffix in ("POST", "/cancel"), ("DELETE", ""), ("GET", "?stream=true"):
        assert (await HttpCall(other_app, method, path + suffix)).error == (409, "response_on_other_worker")
    model.may_finish.set()
    await run_ready_tasks()
    assert (await HttpCall(other_app, "GET", f"{path}?stream=true")).result.text == "AB"


@run_async
async def test_response_of_a_crashed_worker_is_reported_as_failed_after_the_timeout():
    storage = MemoryStorage()
    created_at = int(time.time()) - 4000
    app = ResponsesApp(PausedModel(), storage=storage, writer_options=lambda _: {"created_at": created_at})
    path = await start_background_response(app)
    assert (await HttpCall(ResponsesApp(echo_history, storage=storage), "GET", path)).json[
        "status"
    ] == "failed"
    await app.aclose()


@run_async
async def test_response_count_is_limited_until_one_ends():
    app = ResponsesApp(PausedModel(), max_background_responses=1)
    path = await start_background_response(app)
    assert (await post_response(app, background=True)).error == (429, "rate_limit_exceeded")
    await HttpCall(app, "POST", f"{path}/cancel")
    await start_background_response(app)
    await app.aclose()


@run_async
async def test_memory_limit_fails_only_the_largest_response_and_is_then_released():
    paused_model, endless_model = PausedModel(), EndlessModel()
    app = ResponsesApp(
        lambda job: (endless_model if job.settings["model"] == "endless" else paused_model)(job),
        max_background_bytes=100_000,
    )
    small_path = await start_background_response(app)
    large = await post_response(app, background=True, stream=True, model="endless")
    assert "max_background_bytes" in large.result.error.message and endless_model.delta_count < 100
    assert (await HttpCall(app, "GET", small_path)).json["status"] == "in_progress"
    assert (await post_response(app, background=True, input="x" * 100_000)).status == 429
    await start_background_response(app, input="x" * 50_000)
    await app.aclose()


@run_async
async def test_timeout_fails_the_response_and_closes_the_generator():
    model = PausedModel()
    call = await post_response(
        ResponsesApp(model, background_timeout_seconds=0.01), background=True, stream=True
    )
    assert ("background_timeout_seconds" in call.result.error.message, model.closed_count) == (True, 1)


@run_async
async def test_storage_failure_rejects_the_request_and_releases_its_slot():
    storage = ControlledStorage()
    app = ResponsesApp(echo_history, storage=storage, max_background_responses=1)
    storage.error = OSError("secret")
    assert (await post_response(app, background=True)).status == 503
    storage.error = None
    await start_background_response(app)


@pytest.mark.parametrize("has_lifespan", [True, False])
def test_shutdown_closes_the_generator_and_stores_the_response_as_failed(has_lifespan):
    model = PausedModel()
    app = ResponsesApp(model)

    async def serve_and_stop():
        path = await start_background_response(app)
        if has_lifespan:
            lifespan = AsgiCall(app, {"type": "lifespan"}, "", None)
            for message_type in "lifespan.startup", "lifespan.shutdown":
                lifespan.incoming.put_nowait({"type": message_type})
            await lifespan.task
            assert (len(lifespan.sent_messages), model.closed_count) == (2, 1)
        return path

    async def retrieve_response(path):
        return (await HttpCall(app, "GET", path)).json

    response = asyncio.run(retrieve_response(asyncio.run(serve_and_stop())))
    assert (response["status"], get_answer(response), model.closed_count) == ("failed", "A", 1)
