"""Stored responses: their owners, histories, input items, and the failures and bounds of the storage."""

import asyncio
import json

import pytest

from streamproto import Limits
from streamproto.contrib.asgi import MemoryStorage, ResponsesApp
from streamproto.server import RequestRefused
from tests.helpers.asgi import (
    ControlledStorage,
    HttpCall,
    PausedModel,
    WebSocketCall,
    echo_history,
    get_answer,
    get_text,
    post_response,
    run_async,
    run_ready_tasks,
)

OWNER = {"Authorization": "Bearer owner-key"}
TOOLS = [{"type": "function", "name": "f"}]


async def create_over_http(app, headers=None, **fields):
    return (await post_response(app, headers, **fields)).json


async def create_over_websocket(app, headers=None, **fields):
    async with WebSocketCall(app, headers) as socket:
        return await socket.create_response(**fields)


for_each_transport = pytest.mark.parametrize("create", [create_over_http, create_over_websocket])


@for_each_transport
@pytest.mark.parametrize("other", [None, {"Authorization": "Bearer other"}, OWNER | {"x-api-key": "other"}])
@run_async
async def test_other_credential_can_use_neither_a_response_nor_its_items(create, other):
    app = ResponsesApp(echo_history)
    first = await create(app, OWNER)
    continuation = {"previous_response_id": first["id"]}
    reference = {"input": [{"id": first["output"][0]["id"]}]}
    assert (await create(app, other, **continuation))["error"]["code"] == "previous_response_not_found"
    assert (await create(app, other, **reference))["error"]["code"] == "item_not_found"
    assert get_answer(await create(app, {"api-key": "owner-key"}, **continuation)) == "Hi|Hi|Hi"
    assert get_answer(await create(app, OWNER, **reference)) == "Hi"


@pytest.mark.parametrize("has_ended", [True, False])
@run_async
async def test_other_credential_gets_404_from_every_endpoint(has_ended):
    model = PausedModel()
    app = ResponsesApp(model)
    path = f"/responses/{(await create_over_http(app, OWNER, background=True))['id']}"
    if has_ended:
        model.may_finish.set()
    await run_ready_tasks()
    requests = [
        ("GET", ""),
        ("GET", "?stream=true"),
        ("GET", "/input_items"),
        ("POST", "/cancel"),
        ("DELETE", ""),
    ]
    for method, suffix in requests:
        assert (await HttpCall(app, method, path + suffix, headers={"api-key": "other"})).status == 404
    status = (await HttpCall(app, "GET", path, headers=OWNER)).json["status"]
    assert status == ("completed" if has_ended else "in_progress")
    await app.aclose()


@run_async
async def test_identify_authenticates_both_transports_and_defines_the_owner():
    async def identify(connection):
        if "authorization" not in connection.headers:
            raise RequestRefused("invalid_api_key", "No key.", status=401)
        return "team"

    app = ResponsesApp(echo_history, identify=identify)
    assert (await post_response(app)).error == (401, "invalid_api_key")
    socket = WebSocketCall(app)
    await socket.task
    assert (socket.status, socket.json["error"]["code"]) == (401, "invalid_api_key")
    path = f"/responses/{(await create_over_http(app, OWNER))['id']}"
    assert (await HttpCall(app, "GET", path, headers={"Authorization": "other"})).status == 200


@for_each_transport
@run_async
async def test_response_with_store_false_is_not_stored(create):
    storage = ControlledStorage()
    app = ResponsesApp(echo_history, storage=storage)
    response = await create(app, store=False)
    assert (await HttpCall(app, "GET", f"/responses/{response['id']}")).status == 404
    assert storage.values == {}


@pytest.mark.parametrize("store", [True, False])
@run_async
async def test_running_foreground_response_is_retrievable_only_if_stored(store):
    model = PausedModel()
    app = ResponsesApp(model)
    call = post_response(app, stream=True, store=store)
    await run_ready_tasks()
    retrieved = await HttpCall(app, "GET", f"/responses/{model.jobs[0].writer.id}")
    assert retrieved.status == (200 if store else 404)
    await call.disconnect()


@for_each_transport
@run_async
async def test_client_gets_no_terminal_event_until_the_response_is_stored(create):
    storage = ControlledStorage()
    storage.is_available.clear()
    task = asyncio.create_task(create(ResponsesApp(echo_history, storage=storage), OWNER))
    await asyncio.wait([task], timeout=0.02)
    assert not task.done()
    storage.is_available.set()
    response = await task
    assert response in map(json.loads, storage.values.values())
    assert "owner-key" not in repr(storage.values)


@for_each_transport
@run_async
async def test_loaded_history_keeps_its_open_calls(create):
    app = ResponsesApp(echo_history)
    parent = {"previous_response_id": (await create(app, tools=TOOLS))["id"]}
    assert (await create(app, **parent))["error"]["code"] == "missing_tool_output"
    output = {"type": "function_call_output", "call_id": "call_1", "output": "rain"}
    assert get_answer(await create(app, input=[output], **parent)) == "Hi|function_call|rain"


@run_async
async def test_stored_turns_in_the_first_format_can_be_continued():
    storage = MemoryStorage()
    owner_hash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    await storage.put(
        f"{owner_hash}:turn:resp_1",
        b'{"id": "resp_1", "previous_response_id": null, "context": [{"role": "user", "content": "a"}],'
        b'"input": [{"role": "user", "content": "b"}], "output": [{"role": "assistant", "content": "c"}],'
        b'"awaited_call_ids": []}',
    )
    app = ResponsesApp(echo_history, storage=storage)
    assert get_answer(await create_over_http(app, previous_response_id="resp_1")) == "a|b|c|Hi"


@run_async
async def test_unpaired_surrogate_in_the_input_can_be_continued():
    app = ResponsesApp(echo_history)
    first = await create_over_http(app, input="a\ud800")
    assert (await create_over_http(app, previous_response_id=first["id"]))["status"] == "completed"


@run_async
async def test_chain_takes_the_same_storage_for_each_turn():
    async def generate(job):
        yield job.writer.text(f"{len(job.history):04}") + job.writer.complete()

    storage = ControlledStorage()
    app = ResponsesApp(generate, storage=storage)
    response, byte_counts = {"id": None}, []
    for _ in range(30):
        response = await create_over_http(app, previous_response_id=response["id"])
        byte_counts.append(sum(map(len, storage.values.values())))
    assert get_answer(response) == "0059"
    assert byte_counts[29] - byte_counts[28] == byte_counts[2] - byte_counts[1]


@run_async
async def test_history_beyond_max_held_bytes_is_rejected():
    app = ResponsesApp(echo_history, limits=Limits(max_held_bytes=10_000))
    first = await create_over_http(app, input="x" * 6000)
    assert (await post_response(app, previous_response_id=first["id"])).error == (413, "limit_exceeded")


@run_async
async def test_delete_removes_every_value_and_a_descendant_names_the_missing_ancestor():
    storage = ControlledStorage()
    app = ResponsesApp(echo_history, storage=storage)
    first = await create_over_http(app)
    second = await create_over_http(app, previous_response_id=first["id"])
    await HttpCall(app, "DELETE", f"/responses/{first['id']}")
    error = (await create_over_http(app, previous_response_id=second["id"]))["error"]
    assert error["code"] == "previous_response_not_found" and first["id"] in error["message"]
    await HttpCall(app, "DELETE", f"/responses/{second['id']}")
    assert storage.values == {}


@run_async
async def test_reference_to_an_id_that_two_items_have_had_is_rejected():
    async def generate(job):
        message = {
            "type": "message",
            "id": "msg_0",
            "content": [{"type": "output_text", "text": job.writer.id}],
        }
        yield job.writer.item(message) + job.writer.complete()

    app = ResponsesApp(generate)
    for _ in range(3):
        await post_response(app)
    assert (await post_response(app, input=[{"id": "msg_0"}])).error == (404, "item_not_found")


@for_each_transport
@pytest.mark.parametrize("error", [OSError("secret"), None])
@run_async
async def test_failed_or_stalled_storage_keeps_the_output_and_rejects_a_continuation(create, error, caplog):
    storage = ControlledStorage()
    storage.error = error
    if error is None:
        storage.is_available.clear()
    app = ResponsesApp(echo_history, storage=storage, storage_timeout_seconds=0.01)
    first = await create(app)
    assert get_answer(first) == "Hi" and "The storage failed" in caplog.text
    rejection = await create(app, previous_response_id=first["id"])
    assert rejection["error"]["code"] == "server_error" and "secret" not in repr(rejection)


@run_async
async def test_input_items_are_paginated_in_either_order():
    app = ResponsesApp(echo_history)
    messages = [{"role": "user", "content": text, "id": "repeated"} for text in "abcde"]
    path = f"/responses/{(await create_over_http(app, input=messages))['id']}/input_items"
    newest = (await HttpCall(app, "GET", f"{path}?limit=3")).json
    oldest = (await HttpCall(app, "GET", f"{path}?limit=2&after={newest['last_id']}")).json
    assert list(map(get_text, newest["data"] + oldest["data"])) == list("edcba")
    assert (newest["has_more"], oldest["has_more"]) == (True, False)
    assert (await HttpCall(app, "GET", f"{path}?order=asc")).json["first_id"] == "repeated"
    for name, value in ("limit", 0), ("limit", 101), ("order", "up"), ("after", "unknown"):
        assert (await HttpCall(app, "GET", f"{path}?{name}={value}")).json["error"]["param"] == name


@run_async
async def test_memory_storage_evicts_the_least_recently_used_value_and_skips_an_oversized_one():
    storage = MemoryStorage(max_bytes=2500)
    for key in "a", "b", "b":
        await storage.put(key, bytes(1000))
    await storage.get("a")
    await storage.put("c", bytes(1000))
    await storage.put("d", bytes(2500))
    assert [key for key in "abcd" if await storage.get(key)] == ["a", "c"]
