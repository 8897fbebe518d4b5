"""Streamed and non-streamed POST requests, routing, and the errors of both."""

import asyncio

import attrs
import pytest

from streamproto import ResponseWriter, UsageError
from streamproto.chat import UpstreamError
from streamproto.contrib.asgi import Compaction, ResponsesApp
from streamproto.server import RequestRefused
from tests.helpers.asgi import (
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

RATE_LIMIT_BODY = b'{"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}'


@run_async
async def test_post_returns_the_same_response_streamed_and_not():
    app = ResponsesApp(echo_history)
    streamed, unstreamed = await post_response(app, stream=True), await post_response(app)
    assert streamed.headers["content-type"].startswith("text/event-stream")
    assert streamed.body.endswith(b"data: [DONE]\n\n")
    assert (streamed.result.text, get_answer(unstreamed.json)) == ("Hi", "Hi")
    assert unstreamed.headers["content-length"] == str(len(unstreamed.body))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("first_text", ["A", ""])
@run_async
async def test_disconnect_closes_a_silent_generator(stream, first_text):
    model = PausedModel(first_text)
    app = ResponsesApp(model)
    call = post_response(app, stream=stream)
    await run_ready_tasks()
    await call.disconnect()
    assert model.closed_count == 1
    stored = await HttpCall(app, "GET", f"/responses/{model.jobs[0].writer.id}")
    assert stored.json.get("status") == ("cancelled" if first_text else None)


@run_async
async def test_cancelled_asgi_call_closes_the_generator():
    model = PausedModel()
    call = post_response(ResponsesApp(model), stream=True)
    await wait_until(lambda: call.status)
    call.task.cancel()
    await asyncio.wait([call.task])
    assert (call.task.cancelled(), model.closed_count) == (True, 1)


@run_async
async def test_generator_that_suppresses_its_cancellation_is_closed_at_its_next_yield():
    steps = []

    async def generate(job):
        try:
            yield job.writer.start()
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            steps.append("cancelled")
        yield job.writer.text("A")
        steps.append("continued")

    call = post_response(ResponsesApp(generate), stream=True)
    await wait_until(lambda: call.status)
    await call.disconnect()
    assert steps == ["cancelled"]


@run_async
async def test_code_after_the_terminal_event_runs_after_the_client_has_left():
    may_continue, steps = asyncio.Event(), []

    async def generate(job):
        yield job.writer.complete()
        await may_continue.wait()
        steps.append("billed")

    call = post_response(ResponsesApp(generate), stream=True)
    await wait_until(lambda: b"[DONE]" in call.body)
    may_continue.set()
    await call.disconnect()
    assert steps == ["billed"]


@run_async
async def test_slow_client_suspends_the_generator_until_it_reads():
    model = EndlessModel()
    call = post_response(ResponsesApp(model), stream=True)
    call.is_reading.clear()
    await run_ready_tasks()
    assert 0 < model.delta_count < 70
    call.is_reading.set()
    await wait_until(lambda: model.delta_count > 200)
    await call.disconnect()
    assert [event["sequence_number"] for event in call.events] == list(range(len(call.events)))


@run_async
async def test_stalled_client_is_dropped_and_its_generator_closed():
    model = EndlessModel()
    call = post_response(ResponsesApp(model, client_timeout_seconds=0.02), stream=True)
    call.is_reading.clear()
    await call
    assert model.is_closed


@run_async
async def test_silent_generator_gets_keepalives_and_no_client_timeout():
    model = PausedModel("")
    call = post_response(
        ResponsesApp(model, keepalive_seconds=0.01, client_timeout_seconds=0.01), stream=True
    )
    await wait_until(lambda: call.body.count(b"event: keepalive") >= 3)
    model.may_finish.set()
    assert (await call).result.text == "B"


@run_async
async def test_keepalive_follows_the_events_that_the_generator_has_not_yielded():
    async def generate(job):
        events = job.writer.text("A")
        await wait_until(lambda: b"keepalive" in call.body)
        yield events + job.writer.text("B") + job.writer.complete()

    call = post_response(ResponsesApp(generate, keepalive_seconds=0.01), stream=True)
    assert (await call).result.text == "AB"


@pytest.mark.parametrize("stream", [True, False])
@run_async
async def test_rejection_before_the_first_event_sets_the_status_and_headers(stream):
    async def generate(job):
        job.writer.start()
        yield []
        job.context.response_headers["X-Request-Id"] = job.context.connection.headers["x-trace"]
        raise UpstreamError.from_response(429, {"Retry-After": "7"}, RATE_LIMIT_BODY)

    call = await post_response(ResponsesApp(generate), {"X-Trace": "t"}, stream=stream)
    assert call.error == (429, "rate_limit_exceeded")
    assert (call.headers["retry-after"], call.headers["x-request-id"]) == ("7", "t")


@run_async
async def test_rejection_after_the_first_event_fails_the_response_with_its_code():
    async def generate(job):
        yield job.writer.text("A")
        raise RequestRefused("model_not_found", "No such model.", "model", 404)

    result = (await post_response(ResponsesApp(generate), stream=True)).result
    assert (result.outcome, result.text, result.error.code) == ("failed", "A", "model_not_found")


async def raise_before_yield(job):
    yield job.writer.text("A") + job.writer.text({}["secret"])


async def return_early(job):
    yield job.writer.text("A")


async def raise_cancelled_error(job):
    yield job.writer.text("A")
    raise asyncio.CancelledError


async def yield_bare_event(job):
    yield job.writer.text("A")[0]


async def yield_edited_event(job):
    yield job.writer.text("A")
    yield [attrs.evolve(event, delta="[redacted]") for event in job.writer.text("secret")]


@pytest.mark.parametrize(
    "generate", [raise_before_yield, return_early, raise_cancelled_error, yield_bare_event]
)
@run_async
async def test_faulty_generator_fails_the_response_without_details(generate):
    call = await post_response(ResponsesApp(generate), stream=True)
    assert (call.result.outcome, call.result.text, call.result.error.code) == ("failed", "A", "server_error")
    assert b"secret" not in call.body


@run_async
async def test_event_that_was_edited_after_the_writer_fails_the_response(caplog):
    call = await post_response(ResponsesApp(yield_edited_event), stream=True)
    assert call.result.outcome == "failed"
    assert "job.writer.send" in caplog.text


@run_async
async def test_relayed_events_get_the_id_of_the_job():
    upstream = ResponseWriter(model="m", id="resp_upstream")

    async def generate(job):
        for event in upstream.start() + upstream.text("A") + upstream.complete():
            yield job.writer.send(event)

    app = ResponsesApp(generate)
    result = (await post_response(app, stream=True)).result
    assert get_answer((await HttpCall(app, "GET", f"/responses/{result.response_id}")).json) == "A"


@run_async
async def test_response_headers_cannot_forge_a_header_or_change_the_framing():
    async def generate(job):
        job.context.response_headers.update(
            {"a": "1\r\nb: 2", "c\n": "3", "Transfer-Encoding": "x", "d": "4"}
        )
        yield job.writer.complete()

    call = await post_response(ResponsesApp(generate))
    assert set(call.headers) == {"content-type", "content-length", "d"}


@pytest.mark.parametrize(
    ("method", "target", "body", "expected_error"),
    [
        ("GET", "/models", b"", (404, "not_found")),
        ("POST", "/responses/input_tokens", b"{}", (404, "not_found")),
        ("POST", "/responses/compact", b"{}", (404, "not_found")),
        ("PUT", "/v1/responses", b"{}", (405, "method_not_allowed")),
        ("GET", "/responses/resp_1/cancel", b"", (405, "method_not_allowed")),
        ("GET", "/responses/resp_1", b"", (404, "response_not_found")),
        ("DELETE", "/responses/\ud800 ..", b"", (404, "response_not_found")),
        ("POST", "/responses/resp_1/cancel", b"", (404, "response_not_found")),
        ("GET", "/responses/resp_1/input_items", b"", (404, "response_not_found")),
        ("GET", "/responses/resp_1?stream=maybe", b"", (400, "invalid_value")),
        ("GET", "/responses/resp_1?stream=true&starting_after=1.5", b"", (400, "invalid_value")),
        ("GET", f"/responses/resp_1?starting_after={'9' * 5000}", b"", (400, "invalid_value")),
        ("POST", "/responses", b"[", (400, "invalid_json")),
        ("POST", "/responses", {"stream": "yes"}, (400, "invalid_type")),
        ("POST", "/responses", {"user": 5}, (400, "invalid_type")),
        ("POST", "/responses", {"conversation": "conv_1"}, (400, "unsupported_parameter")),
        ("POST", "/responses", {"conversation": {}}, (400, "unsupported_parameter")),
        ("POST", "/responses", {"background": True, "store": False}, (400, "invalid_value")),
        ("POST", "/responses", {"input": "x" * 1000}, (413, "limit_exceeded")),
    ],
    ids=lambda value: ascii(value)[:40],
)
@run_async
async def test_invalid_request_gets_a_json_error(method, target, body, expected_error):
    call = await HttpCall(ResponsesApp(echo_history, max_request_bytes=1000), method, target, body)
    assert (call.error, call.headers["content-type"]) == (expected_error, "application/json")
    assert ("allow" in call.headers) == (call.status == 405)


@pytest.mark.parametrize(
    ("headers", "status"),
    [({"Content-Length": "9" * 12}, 413), ({"Content-Encoding": "zstd"}, 415), ({}, 408)],
)
@run_async
async def test_unfinished_request_body_is_rejected(headers, status):
    app = ResponsesApp(echo_history, client_timeout_seconds=0.01)
    assert (await HttpCall(app, "POST", "/responses", b"{", headers, more_body=True)).status == status


@run_async
async def test_disconnect_during_the_request_body_starts_no_generator():
    model = PausedModel()
    call = HttpCall(ResponsesApp(model), "POST", "/responses", b"{}", more_body=True)
    await call.disconnect()
    assert (model.jobs, call.status) == ([], None)


@run_async
async def test_compact_passes_the_history_and_completes_the_items():
    async def compact(job):
        summary = {"type": "compaction", "encrypted_content": str(len(job.history))}
        return Compaction([job.history[0], summary], {"input_tokens": 3})

    app = ResponsesApp(echo_history, compact=compact)
    request = {"input": "More", "previous_response_id": (await post_response(app)).json["id"]}
    assert (await HttpCall(app, "POST", "/responses/compact", request)).error[0] == 400
    body = (await HttpCall(app, "POST", "/responses/compact", request | {"model": "m"})).json
    message, summary = body["output"]
    assert (body["object"], body["usage"]["total_tokens"]) == ("response.compaction", 3)
    assert (message["content"], message["status"]) == ([{"type": "input_text", "text": "Hi"}], "completed")
    assert (summary["id"][:4], summary["encrypted_content"]) == ("cmp_", "3")
    assert (await post_response(app, previous_response_id=body["id"])).status == 400


@run_async
async def test_compact_is_cancelled_by_a_disconnect_and_hides_its_exception():
    async def compact(job):
        if job.settings["model"] == "faulty":
            raise RuntimeError("secret")
        await asyncio.Event().wait()

    app = ResponsesApp(echo_history, compact=compact)
    failed = await HttpCall(app, "POST", "/responses/compact", {"model": "faulty"})
    assert failed.error == (500, "server_error") and b"secret" not in failed.body
    pending = HttpCall(app, "POST", "/responses/compact", {"model": "m"})
    await run_ready_tasks()
    await pending.disconnect()
    assert pending.status is None


@run_async
async def test_writer_options_apply_to_the_response():
    app = ResponsesApp(echo_history, writer_options=lambda settings: {"model": settings["model"] + "-2026"})
    assert (await post_response(app)).json["model"] == "m-2026"


@pytest.mark.parametrize(
    "options",
    [{"storage": {}}, {"compact": 1}, {"max_request_bytes": -1}, {"keepalive_seconds": 0}, {"limits": None}],
)
def test_constructor_with_an_invalid_argument_names_it(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        ResponsesApp(echo_history, **options)


@pytest.mark.parametrize(
    ("failure", "expected_error"),
    [
        ("Broken.", (500, "server_error")),
        ({"code": "rate_limit_exceeded", "message": "Wait."}, (429, "rate_limit_exceeded")),
        ({"code": "server_error", "message": "Busy.", "status": 503}, (503, "server_error")),
        (RequestRefused("model_not_found", "No such model.", "model", 404), (404, "model_not_found")),
    ],
)
@run_async
async def test_failed_unstreamed_response_has_error_status(failure, expected_error):
    async def generate(job):
        yield job.writer.text("A")
        if isinstance(failure, Exception):
            raise failure
        yield job.writer.fail(failure)

    assert (await post_response(ResponsesApp(generate))).error == expected_error
