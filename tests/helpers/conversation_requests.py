"""Builds items, and records each request that a `Conversation` sends."""

import itertools
import json

import pytest

from streamproto import Connection, Conversation, ResponseError

COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "compacted"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
SERVER_ERROR = {"code": "server_error", "message": "Storage failed."}


def build_user_message(text):
    return {"type": "message", "role": "user", "content": text}


def build_message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": f"msg_{text}", "role": "assistant", "status": "completed"}
    return message | {"content": content} | fields


def build_call(call_id, **fields):
    call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "f"}
    return call | {"arguments": "{}", "status": "completed"} | fields


def summarize_items(items):
    """Return the text of each message, and the type of each other item."""
    contents = [item["content"] if "role" in item else item["type"] for item in items]
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]


class Session:
    """A conversation whose first request is sent, with the test as the server."""

    def __init__(self, input="A", **settings):
        self.conversation = Conversation(model="m", input=input, **settings)
        self.connection = Connection()
        self.response_numbers = itertools.count(1)
        self.send_request()

    def send_request(self):
        """Return the parent id and the input summary of the one frame that is due."""
        (self.request,) = map(json.loads, self.conversation.to_send(self.connection))
        return self.request.get("previous_response_id"), summarize_items(self.request["input"])

    def send_input(self, input):
        self.conversation.say(input)
        return self.send_request()

    def reconnect(self):
        self.connection = Connection()
        return self.send_request()

    def feed_event(self, event_type, **fields):
        event = {"type": event_type, "sequence_number": next(self.sequence_numbers)} | fields
        list(self.connection.feed(json.dumps(event)))

    def start_response(self, **fields):
        self.sequence_numbers = itertools.count()
        parent_id = self.request.get("previous_response_id")
        self.response = {"id": f"r{next(self.response_numbers)}", "previous_response_id": parent_id} | fields
        self.feed_event("response.created", response=self.response | {"status": "in_progress", "output": []})

    def end_response(self, *output, status="completed", **fields):
        for index, item in enumerate(output):
            self.feed_event("response.output_item.added", output_index=index, item=item)
            self.feed_event("response.output_item.done", output_index=index, item=item)
        response = self.response | {"status": status, "output": output} | fields
        self.feed_event(f"response.{status}", response=response)
        assert self.conversation.result.outcome == status  # reading `result` processes the terminal event

    def run_response(self, *output, **fields):
        self.start_response()
        self.end_response(*output, **fields)

    def reject_request(self, **error):
        event = {"type": "error", "status": 400, "error": {"type": "invalid_request_error"} | error}
        list(self.connection.feed(json.dumps(event)))

    def fail_response(self):
        response = self.response | {"status": "failed", "output": [], "error": SERVER_ERROR}
        self.feed_event("response.failed", response=response)

    def assert_error(self, pattern):
        assert not self.conversation.idle
        with pytest.raises(ResponseError, match=pattern):
            self.conversation.to_send(self.connection)
        assert self.conversation.idle

    def assert_nothing_due(self):
        assert self.conversation.to_send(self.connection) == []
