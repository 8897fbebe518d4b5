"""In-process ASGI clients that can stall and disconnect, and scripted generators for `ResponsesApp`."""

import asyncio
import functools
import json

from streamproto import parse
from streamproto.contrib.asgi import MemoryStorage
from streamproto.testing import assert_conforms

TERMINAL_TYPES = ("response.completed", "response.incomplete", "response.failed")


def run_async(test):
    """Run an async test in a new loop. It fails if a task outlives it, or if a callback raises."""

    @functools.wraps(test)
    def run_test(*arguments, **keyword_arguments):
        async def run_and_check():
            loop_errors = []
            asyncio.get_running_loop().set_exception_handler(lambda _, context: loop_errors.append(context))
            async with asyncio.timeout(30):
                await test(*arguments, **keyword_arguments)
            await run_ready_tasks()
            assert asyncio.all_tasks() == {asyncio.current_task()}
            assert loop_errors == []

        asyncio.run(run_and_check())

    return run_test


async def run_ready_tasks():
    for _ in range(200):
        await asyncio.sleep(0)


async def wait_until(is_done):
    while not is_done():
        await asyncio.sleep(0.001)


class AsgiCall:
    """One call of `app`. While `is_reading` is clear, its `send` blocks, as on a full socket."""

    def __init__(self, app, scope, target, headers):
        path, _, query = target.partition("?")
        raw_headers = [(name.lower().encode(), value.encode()) for name, value in (headers or {}).items()]
        scope |= {"path": path, "query_string": query.encode(), "headers": raw_headers}
        self.is_reading = asyncio.Event()
        self.is_reading.set()
        self.incoming = asyncio.Queue()
        self.sent_messages = []
        self.task = asyncio.create_task(app(scope, self.incoming.get, self._send))
        self._disconnect_message = {"type": f"{scope['type']}.disconnect"}

    async def _send(self, message):
        await self.is_reading.wait()
        self.sent_messages.append(message)

    async def disconnect(self):
        self.incoming.put_nowait(self._disconnect_message)
        await self.task

    @property
    def status(self):
        return self.sent_messages[0].get("status") if self.sent_messages else None

    @property
    def body(self):
        return b"".join(message.get("body", b"") for message in self.sent_messages)

    @property
    def json(self):
        return json.loads(self.body)


class HttpCall(AsgiCall):
    """An HTTP request. Awaiting it waits for the complete response."""

    def __init__(self, app, method, target, body=b"", headers=None, *, more_body=False):
        super().__init__(app, {"type": "http", "method": method}, target, headers)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.incoming.put_nowait({"type": "http.request", "body": data, "more_body": more_body})

    def __await__(self):
        yield from self.task.__await__()
        return self

    @property
    def headers(self):
        return {name.decode(): value.decode() for name, value in self.sent_messages[0]["headers"]}

    @property
    def error(self):
        return self.status, self.json["error"]["code"]

    @property
    def events(self):
        return [json.loads(line[6:]) for line in self.body.splitlines() if line.startswith(b"data: {")]

    @property
    def result(self):
        """The result of a streamed body, which must violate no rule."""
        assert_conforms(self.body, outcome=("completed", "incomplete", "failed"), fail_on="warning")
        return parse(self.body)


def post_response(app, headers=None, **fields):
    return HttpCall(app, "POST", "/responses", {"model": "m", "input": "Hi", **fields}, headers)


class WebSocketCall(AsgiCall):
    """A WebSocket. The end of an `async with` block disconnects it."""

    def __init__(self, app, headers=None, target="/responses"):
        scope = {"type": "websocket", "extensions": {"websocket.http.response": {}}}
        super().__init__(app, scope, target, headers)
        self.incoming.put_nowait({"type": "websocket.connect"})
        self._read_count = 0

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.disconnect()

    @property
    def events(self):
        return [json.loads(message["text"]) for message in self.sent_messages if "text" in message]

    def send_frame(self, frame_type, **fields):
        text = json.dumps({"type": f"response.{frame_type}", **fields})
        self.incoming.put_nowait({"type": "websocket.receive", "text": text})

    def send_create(self, **fields):
        self.send_frame("create", **{"model": "m", "input": "Hi", **fields})

    async def read_until(self, *event_types):
        """Return the next unread event that has one of `event_types`."""
        while True:
            await wait_until(lambda: len(self.sent_messages) > self._read_count)
            event = json.loads(self.sent_messages[self._read_count].get("text", "{}"))
            self._read_count += 1
            if event.get("type") in event_types:
                return event

    async def create_response(self, **fields):
        """Return the final response object of a create, or its `error` event."""
        self.send_create(**fields)
        event = await self.read_until("error", *TERMINAL_TYPES)
        return event.get("response", event)


def get_text(item):
    content = item.get("content") or item.get("output") or item["type"]
    return content if isinstance(content, str) else content[0]["text"]


def get_answer(response):
    return get_text(response["output"][0])


async def echo_history(job):
    """Call the first tool if the request has one. Otherwise answer with the texts of the history."""
    if job.settings.get("tools"):
        yield job.writer.call("f", "{}", call_id="call_1")
    else:
        yield job.writer.text("|".join(map(get_text, job.history)))
    yield job.writer.complete()


class PausedModel:
    """A generator that writes `first_text`, waits for `may_finish`, and then writes "B" and completes."""

    def __init__(self, first_text="A"):
        self.first_text = first_text
        self.may_finish = asyncio.Event()
        self.jobs = []
        self.closed_count = 0

    async def __call__(self, job):
        self.jobs.append(job)
        try:
            if self.first_text:
                yield job.writer.text(self.first_text)
            await self.may_finish.wait()
            yield job.writer.text("B") + job.writer.complete()
        finally:
            await asyncio.sleep(0)  # closing an upstream request suspends too
            self.closed_count += 1


class EndlessModel:
    """A generator that writes 1 KB deltas and never awaits."""

    def __init__(self):
        self.delta_count = 0
        self.is_closed = False

    async def __call__(self, job):
        try:
            while True:
                self.delta_count += 1
                yield job.writer.text("x" * 1000)
        finally:
            self.is_closed = True


class ControlledStorage(MemoryStorage):
    """A storage that blocks while `is_available` is clear, raises `error` if set, and exposes its values."""

    def __init__(self):
        super().__init__()
        self.is_available = asyncio.Event()
        self.is_available.set()
        self.error = None
        self.values = self._values

    async def _wait_for_access(self):
        await self.is_available.wait()
        await asyncio.sleep(0)
        if self.error:
            raise self.error

    async def get(self, key):
        await self._wait_for_access()
        return await super().get(key)

    async def put(self, key, value):
        await self._wait_for_access()
        await super().put(key, value)
