"""Connects a `Connection` to a `ServerConnection` in memory."""

import pydantic
from openai.types.responses import ResponsesServerEvent

from streamproto import Connection, ServerConnection, encode

SDK_EVENT_ADAPTER = pydantic.TypeAdapter(ResponsesServerEvent)


class ScheduledSession:
    """A `Connection` connected to a server that schedules jobs. The test writes each job's output."""

    def __init__(self, **options):
        self.client = Connection()
        self.server = ServerConnection(**options)
        self.events = []
        self.jobs = []

    def deliver_events(self, events):
        due_events, jobs = self.server.advance()
        self.jobs += jobs
        for event in events + due_events:
            if "steer" in event.type:
                SDK_EVENT_ADAPTER.validate_python(event.to_dict())
            self.events += self.client.feed(encode(event))
        for job in jobs:
            self.deliver_events(job.writer.start())

    def send_record(self, record):
        self.deliver_events(self.server.receive(record.message))
        return record

    def send_create(self, user_input="Hi", **settings):
        return self.send_record(self.client.create(model="m", input=user_input, **settings))

    def send_steer(self, user_input, turn):
        return self.send_record(self.client.steer(user_input, turn.id))

    def complete_job(self, text="ok", *, call_ids=(), job_index=-1, **fields):
        writer = self.jobs[job_index].writer
        events = writer.text(text)
        for call_id in call_ids:
            events += writer.call("f", "{}", call_id=call_id, **fields)
        self.deliver_events(events + writer.complete())

    def summarize_history(self):
        """Return the text of each message in the latest job's history, and the type of each other item."""
        contents = (item.get("content") or item["type"] for item in self.jobs[-1].history)
        return [content if isinstance(content, str) else content[0]["text"] for content in contents]


def make_call_output(call_id):
    return {"type": "function_call_output", "call_id": call_id, "output": "rain"}


def get_error_code(turn):
    return turn.result.error and turn.result.error.code
