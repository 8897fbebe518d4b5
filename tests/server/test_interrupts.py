"""`response.interrupt` between a `Connection` and a `ServerConnection`."""

import pytest

from streamproto import Connection, InterruptFrame, ServerConnection, encode


class SocketPair:
    """A strict client connected to a server, with one response that has started."""

    def __init__(self, mode="strict"):
        self.client = Connection(mode=mode)
        self.server = ServerConnection()
        self.turn = self.client.create(model="m", input="Hi", stream_id="lane")
        self.job = self.start_job(self.turn)
        self.writer = self.job.writer

    def deliver_events(self, events):
        return [received for event in events for received in self.client.feed(encode(event))]

    def send_record(self, record):
        return self.deliver_events(self.server.receive(record.message))

    def start_job(self, record):
        self.send_record(record)
        events, (job,) = self.server.advance()
        self.deliver_events(events + job.writer.start())
        return job


@pytest.mark.parametrize("mode", ["strict", "tolerant", "repair"])
def test_interrupt_ends_response_and_keeps_only_finished_items(mode):
    pair = SocketPair(mode)
    pair.deliver_events(pair.writer.text("Kept") + pair.writer.call("f", "{}", call_id="finished"))
    pair.deliver_events(pair.writer.end_call("finished") + pair.writer.call("f", "{", call_id="partial"))
    command = pair.client.interrupt()
    assert not pair.job.is_interrupted
    events = pair.send_record(command)
    assert (events[0].type, events[-1].type) == ("response.interrupt.accepted", "response.incomplete")
    assert command.state == "accepted"
    assert pair.client.idle is True
    assert pair.job.is_interrupted is True
    result = pair.turn.result
    assert result.outcome == "incomplete"
    assert result.text == "Kept"
    assert result.violations == []
    assert [call.call_id for call in result.calls] == ["finished"]

    output = {"type": "function_call_output", "call_id": "finished", "output": "3"}
    turn = pair.client.create(model="m", input=[output], previous_response_id=pair.turn.id, stream_id="lane")
    history = pair.start_job(turn).history
    assert [item.get("call_id") for item in history] == [None, None, "finished", "finished"]


def test_interrupt_that_crosses_terminal_event_fails_and_leaves_result():
    pair = SocketPair()
    command = pair.client.interrupt(pair.turn)
    pair.deliver_events(pair.writer.text("Done") + pair.writer.complete())
    assert not pair.client.idle
    pair.send_record(command)
    assert (command.state, command.error.code) == ("failed", "response_already_completed")
    assert pair.turn.result.outcome == "completed"
    assert pair.client.idle is True
    assert pair.job.is_interrupted is False


@pytest.mark.parametrize(
    ("fields", "code"),
    [({"response_id": "resp_other"}, "response_not_found"), ({"mode": "x"}, "invalid_input")],
)
def test_rejected_interrupt_leaves_response_running(fields, code):
    pair = SocketPair()
    command = pair.client.send(InterruptFrame(**{"response_id": pair.turn.id, **fields}))
    pair.send_record(command)
    pair.deliver_events(pair.writer.complete())
    assert (command.state, command.error.code) == ("failed", code)
    assert pair.turn.result.outcome == "completed"
    assert pair.turn.result.violations == []
    assert pair.client.idle is True


def test_plain_error_fails_interrupt_and_not_its_response():
    pair = SocketPair()
    command = pair.client.interrupt()
    error = {"type": "invalid_request_error", "code": "unsupported_frame", "message": "No.", "param": "type"}
    list(pair.client.feed({"type": "error", "status": 400, "error": error}))
    assert (command.state, pair.turn.result.outcome) == ("failed", "in_progress")


def test_steer_gets_successor_after_interrupt():
    pair = SocketPair()
    steer = pair.client.steer("In French.")
    pair.send_record(steer)
    successor = pair.start_job(pair.client.interrupt())
    assert (steer.state, successor.input[0]["content"]) == ("committed", "In French.")


@pytest.mark.parametrize(
    ("fields", "expected_type"),
    [
        ({}, "response.interrupt.accepted"),
        ({"mode": 1}, "response.interrupt.failed"),
        ({"response_id": None}, "error"),
    ],
)
def test_server_answers_interrupt_with_missing_or_malformed_field(fields, expected_type):
    pair = SocketPair()
    events = pair.server.receive({"type": "response.interrupt", "response_id": pair.turn.id, **fields})
    assert events[0].type == expected_type
