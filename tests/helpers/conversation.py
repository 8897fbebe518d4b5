"""Drives a `Conversation` with events that the test chooses."""

import contextlib
import itertools
import json

import pytest

from streamproto import Connection, Conversation, ResponseError, TruncatedStream

ASYNC_FIELDS = {"async": True}


def make_call_item(call_id, **fields):
    return {"type": "function_call", "call_id": call_id, "name": "f", "arguments": "{}"} | fields


def make_message_item(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def summarize_item(item):
    """Return the text of a message, the output of a tool output, or the `call_id` of a call."""
    content = item.get("content") or item.get("output") or item["call_id"]
    return content if isinstance(content, str) else content[0].get("text")


class ConversationDriver:
    """A conversation on the default lane, with the test as the server."""

    def __init__(self, **settings):
        self.conversation = Conversation(model="m", **settings)
        self.connection = Connection()
        self.frames = []

    def send_due_frames(self):
        """Return each frame that is due as a tuple of its type, its parent id and its input summaries."""
        frames = [json.loads(message) for message in self.conversation.to_send(self.connection)]
        assert self.conversation.to_send(self.connection) == []
        self.frames += frames
        return [
            (
                frame["type"].removeprefix("response."),
                frame.get("previous_response_id"),
                *map(summarize_item, frame["input"]),
            )
            for frame in frames
        ]

    def send_input(self, input):
        self.conversation.say(input)
        return self.send_due_frames()

    def send_output(self, call_id, output):
        (call,) = [call for call in self.conversation.calls if call.call_id == call_id]
        self.conversation.reply(call, output)
        return self.send_due_frames()

    def feed_event(self, type, **fields):
        list(
            self.connection.feed(
                json.dumps({"type": type, "sequence_number": next(self.sequence_numbers)} | fields)
            )
        )

    def start_response(self, id, parent_id=None):
        self.sequence_numbers = itertools.count()
        self.response = {"id": id, "previous_response_id": parent_id}
        self.feed_event("response.created", response=self.response | {"status": "in_progress", "output": []})

    def end_response(self, *items, status="completed", **fields):
        output = [{"id": f"item_{index}", "status": "completed"} | item for index, item in enumerate(items)]
        for index, item in enumerate(output):
            self.feed_event(
                "response.output_item.added", output_index=index, item=item | {"status": "in_progress"}
            )
            self.feed_event("response.output_item.done", output_index=index, item=item)
        self.feed_event(
            f"response.{status}", response=self.response | {"status": status, "output": output} | fields
        )

    def end_incomplete(self, reason, *items):
        self.end_response(*items, status="incomplete", incomplete_details={"reason": reason})

    def fail_response(self, *items):
        self.end_response(*items, status="failed", error={"code": "server_error", "message": "Oops."})

    def feed_steer_reply(self, reply_name, id="steer_1", **fields):
        steer = {"previous_response_id": self.response["id"]} | ({"id": id} if id else {})
        self.feed_event(f"response.steer.{reply_name}", steer=steer, **fields)

    def feed_steer_pending(self, call_id):
        required_input = [{"type": "function_call_output", "call_id": call_id}]
        self.feed_steer_reply("pending", reason="waiting_for_required_input", required_input=required_input)

    def feed_error(self, code, **fields):
        error = {"code": code, "message": "No."} | fields
        list(self.connection.feed(json.dumps({"type": "error", "status": 400, "error": error})))

    def close_connection(self):
        with contextlib.suppress(TruncatedStream):
            self.connection.close()

    def reconnect(self):
        self.connection = Connection()
        return self.send_due_frames()

    def get_failure_message(self):
        """Assert that `to_send` raises `ResponseError` exactly once, and return its message."""
        assert not self.conversation.idle
        with pytest.raises(ResponseError) as raised:
            self.send_due_frames()
        assert self.conversation.idle
        assert self.conversation.error is raised.value
        assert self.send_due_frames() == []
        return str(raised.value)

    def summarize_history(self):
        return [summarize_item(item) for item in self.conversation.history]


def start_conversation(**settings):
    """Return a driver whose input `A` is sent, and whose response `r1` is running."""
    driver = ConversationDriver(**settings)
    driver.send_input("A")
    driver.start_response("r1", settings.get("previous_response_id"))
    return driver


def complete_first_turn(*items, **settings):
    """Return a driver whose response `r1` has completed with `items`, or with the text `a`."""
    driver = start_conversation(**settings)
    driver.end_response(*items or [make_message_item("a")])
    return driver


def start_steered_turn(**settings):
    """Return a driver whose input `B` is sent as a steer of the running response `r1`."""
    driver = start_conversation(**settings)
    assert driver.send_input("B") == [("steer", "r1", "B")]
    return driver
