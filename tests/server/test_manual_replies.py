"""The methods of `ServerConnection` with which a server replies to each frame itself."""

import json

import pytest
from hypothesis import given

from streamproto import (
    Connection,
    InjectFrame,
    InvalidFrame,
    ServerConnection,
    SteerFrame,
    UsageError,
    encode,
)
from streamproto.testing import faulty_steers
from tests.helpers.server_session import SDK_EVENT_ADAPTER


class ManualSession:
    """A `Connection` connected to a server, with `resp_1` started. The test sends each reply."""

    def __init__(self):
        self.client = Connection()
        self.server = ServerConnection()
        self.events = []
        self.turn = self.client.create(model="m", stream_id="lane")
        self.writer = self.server.respond(self.send_record(self.turn), id="resp_1")
        self.deliver_events(self.writer.start())

    def send_record(self, record):
        (frame,) = self.server.feed(record.message)
        return frame

    def deliver_events(self, events):
        for event in events:
            SDK_EVENT_ADAPTER.validate_python(event.to_dict())
            self.events += self.client.feed(encode(event))


def test_respond_to_steer_starts_successor_only_after_target_ends():
    session = ManualSession()
    steer = session.client.steer("shorter")
    frame = session.send_record(steer)
    session.deliver_events(session.writer.text("Long") + session.server.accept(frame))
    with pytest.raises(UsageError, match="running"):
        session.server.respond(frame)
    session.deliver_events(session.writer.incomplete("steered"))
    event_count = len(session.events)
    assert session.server.queued("resp_1") == [frame]
    successor = session.server.respond(frame)
    session.deliver_events(successor.start() + successor.complete())
    assert [event.sequence_number for event in session.events] == [*range(event_count), 0, 1, 2]
    assert {event.stream_id for event in session.events} == {"lane"}
    assert steer.state == "committed"
    assert session.client.idle is True
    assert session.server.queued("resp_1") == []
    assert session.events[-1].response.model == "m"
    late_steer = session.client.steer("late", "resp_1")
    session.deliver_events(session.server.accept(session.send_record(late_steer)))
    assert late_steer.error.code == "response_already_completed"


def test_pending_lists_required_outputs_and_continuation_commits_steer():
    session = ManualSession()
    steer = session.client.steer("shorter")
    frame = session.send_record(steer)
    session.deliver_events(session.server.accept(frame) + session.writer.call("f", "{}", call_id="c"))
    with pytest.raises(UsageError):
        session.server.pending(frame)
    session.deliver_events(session.writer.complete() + session.server.pending(frame))
    assert steer.required_input == [{"type": "function_call_output", "call_id": "c", "name": "f"}]
    session.deliver_events(
        session.server.respond(session.send_record(session.client.continue_with(steer, {"c": "ok"}))).start()
    )
    assert steer.state == "committed"


def test_reject_fails_accepted_steer_and_dequeues_it():
    session = ManualSession()
    steer = session.client.steer("a")
    frame = session.send_record(steer)
    session.deliver_events(
        session.server.accept(frame) + session.server.reject(frame, "successor_creation_failed")
    )
    assert steer.state == "failed"
    assert session.events[-1].steer.id == steer.id
    assert session.server.queued("resp_1") == []


def test_accept_fails_steer_of_unknown_target_without_stream_id():
    (event,) = ManualSession().server.accept(SteerFrame(previous_response_id="other", input="a"))
    assert event.error.code == "response_not_found"
    assert event.steer.input == "a"
    assert event.stream_id is None


@given(faulty_steers())
def test_reject_of_invalid_steer_echoes_its_input(invalid_steer):
    server = ManualSession().server
    with pytest.raises(InvalidFrame) as caught:
        server.feed(invalid_steer.message)
    (event,) = server.reject(caught.value)
    assert event.type == "response.steer.failed"
    assert event.error.code == "invalid_input"
    assert event.sequence_number == 2
    assert event.stream_id == "lane"
    assert (event.steer.input, event.steer.id) == (json.loads(invalid_steer.message)["input"], None)
    assert invalid_steer.path in event.error.message


def test_reject_of_other_invalid_frame_returns_error_event():
    server = ServerConnection()
    for message, code in (
        ("{", "invalid_input"),
        ('{"type":"response.create","stream_id":""}', "invalid_stream_id"),
    ):
        with pytest.raises(InvalidFrame) as caught:
            server.feed(message)
        (event,) = server.reject(caught.value)
        assert event.type == "error"
        assert event.code == code
        assert event.stream_id is None
        assert event.sequence_number is None


def test_accept_fails_inject_after_response_ends():
    session = ManualSession()
    frame = InjectFrame(response_id="resp_1", input=[{"call_id": "c"}])
    replies = session.server.accept(frame) + session.writer.complete() + session.server.accept(frame)
    assert [event.type for event in replies] == [
        "response.inject.created",
        "response.completed",
        "response.inject.failed",
    ]


def test_successor_inherits_parent_settings_and_writer_options():
    server = ServerConnection()
    (create,) = server.feed({"type": "response.create", "model": "alias", "store": False})
    writer = server.respond(create, id="r", model="real")
    steer = SteerFrame(previous_response_id="r", input="y")
    writer.start()
    server.accept(steer)
    writer.incomplete("steered")
    successor = server.respond(steer).start()[0].response
    assert successor.model == "real"
    assert successor["store"] is False
    assert (successor.id != "r") is True


def test_reject_reports_given_status_and_param():
    server = ServerConnection()
    (create,) = server.feed({"type": "response.create", "stream_id": "a"})
    (event,) = server.reject(create, "overloaded", status=503, param="model")
    assert event.status == 503
    assert event.error.param == "model"
    assert event.error.type == "server_error"
    assert event.stream_id == "a"
