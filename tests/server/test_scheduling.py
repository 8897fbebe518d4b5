"""Scheduling, steering and injection through `ServerConnection.receive` and `advance`."""

import pytest

from streamproto import InjectFrame, Limits, ResponseWriter, ServerConnection, encode
from streamproto.server import ResponseStore
from tests.helpers.server_session import ScheduledSession, get_error_code, make_call_output


def test_creates_and_rejections_on_busy_lane_keep_send_order():
    session = ScheduledSession(limits=Limits(max_event_bytes=1000))
    turns = [
        session.send_create(user_input, stream_id="a")
        for user_input in ("one", "two", "x" * 2000, 5, "three")
    ]
    assert (len(session.jobs), [get_error_code(turn) for turn in turns]) == (1, [None] * 5)
    for _ in range(3):
        session.complete_job(session.summarize_history()[0])
    assert [turn.result.text or get_error_code(turn) for turn in turns] == [
        "one",
        "two",
        "invalid_input",
        "invalid_type",
        "three",
    ]
    assert session.client.idle


def test_server_runs_16_responses_concurrently_and_rejects_33rd_lane():
    session = ScheduledSession()
    session.send_create()
    session.complete_job()
    for index in range(32):
        session.send_create(stream_id=f"l{index}")
    assert len(session.jobs) == 1 + 16
    (rejection,) = session.server.receive({"type": "response.create", "stream_id": "more"})
    assert rejection.code == "websocket_stream_limit_reached"
    assert rejection.error.param == "stream_id"
    assert rejection.stream_id == "more"
    session.complete_job()
    assert [job.settings["stream_id"] for job in session.jobs[17:]] == ["l16"]


@pytest.mark.parametrize("store", [None, ResponseStore()])
@pytest.mark.parametrize("is_stored", [True, False])
def test_response_evicted_from_lane_cache_is_found_only_if_stored(is_stored, store):
    session = ScheduledSession(store=store)
    first = session.send_create("one", store=is_stored)
    session.complete_job("1")
    session.send_create("two", previous_response_id=first.id, store=is_stored)
    assert session.summarize_history() == ["one", "1", "two"]
    session.complete_job("2")
    fork = session.send_create("three", previous_response_id=first.id)
    expected = (None, "three") if is_stored else ("previous_response_not_found", "two")
    assert (get_error_code(fork), session.summarize_history()[-1]) == expected


@pytest.mark.parametrize("failure_kind", ["rejected", "failed"])
@pytest.mark.parametrize("stream_id", ["a", "fork"])
def test_failed_continuation_evicts_parent_only_on_same_lane(failure_kind, stream_id):
    session = ScheduledSession()
    first = session.send_create(stream_id="a", store=False)
    session.complete_job()
    session.send_create(
        [make_call_output("x")] if failure_kind == "rejected" else "Hi",
        stream_id=stream_id,
        previous_response_id=first.id,
    )
    if failure_kind == "failed":
        session.deliver_events(session.jobs[-1].writer.fail("boom"))
    retried_turn = session.send_create(stream_id="a", previous_response_id=first.id)
    assert get_error_code(retried_turn) == ("previous_response_not_found" if stream_id == "a" else None)


def test_warm_up_completes_without_job_and_keeps_input():
    session = ScheduledSession()
    warm_up = session.send_create("rules", generate=False, store=False)
    assert warm_up.result.outcome == "completed"
    assert warm_up.result.output == []
    assert session.jobs == []
    session.send_create("go", previous_response_id=warm_up.id)
    assert session.summarize_history() == ["rules", "go"]


def test_successor_precedes_queued_creates_and_commits_all_steers():
    session = ScheduledSession(writer_options=lambda settings: {"model": settings["model"].upper()})
    first = session.send_create("one", temperature=0.5)
    other = session.send_create("other")
    steers = [session.send_steer("same", first), session.send_steer("same", first)]
    assert session.jobs[0].is_steered
    session.complete_job("1")
    assert session.summarize_history() == ["one", "1", "same", "same"]
    assert [steer.state for steer in steers] == ["committed"] * 2
    response = first.successor.result.response
    assert response.model == "M"
    assert response["temperature"] == 0.5
    assert other.id is None
    assert session.jobs[-1].is_steered is False


def test_steer_after_terminal_event_is_accepted_until_next_response_starts():
    session = ScheduledSession()
    first = session.send_create()
    session.complete_job()
    event_count = len(session.events)
    assert session.send_steer("late", first).state == "committed"
    assert session.events[event_count].sequence_number == event_count
    assert session.send_steer("too late", first).error.code == "response_already_completed"


def test_each_steer_is_pending_once_and_precedes_tool_output():
    session = ScheduledSession()
    first = session.send_create("one")
    early_steer = session.send_steer("early", first)
    session.complete_job("1", call_ids="a")
    late_steer = session.send_steer("late", first)
    session.deliver_events([])
    assert [event.steer.id for event in session.events if event.type.endswith("pending")] == [
        early_steer.id,
        late_steer.id,
    ]
    session.send_record(session.client.continue_with(early_steer, {"a": "rain"}))
    assert session.summarize_history() == [
        "one",
        "1",
        "function_call",
        "early",
        "late",
        "function_call_output",
    ]


def test_queued_continuation_replaces_automatic_successor():
    session = ScheduledSession()
    first = session.send_create("one")
    session.send_steer("steer", first)
    session.send_create("two", previous_response_id=first.id)
    session.complete_job("1")
    session.complete_job("2")
    assert session.summarize_history() == ["one", "1", "steer", "two"]
    assert len(session.jobs) == 2
    assert session.client.idle is True


def test_steer_fails_when_target_or_continuation_fails():
    session = ScheduledSession()
    first = session.send_create()
    steer = session.send_steer("a", first)
    session.deliver_events(session.jobs[0].writer.fail("boom"))
    assert (steer.error.code, session.events[-1].steer.input) == ("response_not_active", "a")
    second = session.send_create()
    steer = session.send_steer("b", second)
    session.complete_job(call_ids="a")
    session.send_create("no output", previous_response_id=second.id)
    assert (steer.error.code, session.client.idle) == ("successor_creation_failed", True)


def test_injected_output_reaches_job_and_answers_call():
    session = ScheduledSession()
    first = session.send_create("one")
    session.deliver_events(session.jobs[0].writer.call("f", "{}", call_id="a"))
    session.server.receive(InjectFrame(response_id=first.id, input=[make_call_output("a")]).message)
    assert session.jobs[0].injected == [make_call_output("a")]
    session.jobs[0].writer.complete()
    session.server.receive({"type": "response.create", "input": "two", "previous_response_id": first.id})
    session.jobs += session.server.advance()[1]
    assert session.summarize_history() == ["one", "function_call", "function_call_output", "two"]


def test_steer_reply_does_not_restore_delta_omitted_by_relay():
    upstream = ResponseWriter(model="m")
    session = ScheduledSession()
    turn = session.send_create(stream_id="a")
    for event in upstream.start() + upstream.text("Hi") + upstream.text(" secret") + upstream.complete():
        if event.delta == " secret":
            session.send_steer("more", turn)
        else:
            session.deliver_events(session.jobs[0].writer.send(event))
    assert session.summarize_history() == ["Hi", "Hi", "more"]
    assert "secret" not in "".join(map(encode, session.events))


@pytest.mark.parametrize("is_started", [False, True])
def test_relayed_upstream_error_frees_lane(is_started):
    server = ServerConnection()
    create = {"type": "response.create", "model": "m", "input": "Hi"}
    server.receive(create)
    server.receive(create)
    (job,) = server.advance()[1]
    sent_events = job.writer.start() if is_started else []
    sent_events += job.writer.send({"type": "error", "message": "boom"}) + job.writer.fail("again")
    assert [event.type for event in sent_events[-2:]] == ["error", "response.failed"]
    assert (job.writer.result.error.message, len(server.advance()[1])) == ("boom", 1)


def test_reprs_show_state_without_content():
    server = ServerConnection(writer_options=lambda settings: {"id": "resp_1"})
    create = {"type": "response.create", "model": "m", "instructions": "secret", "input": "secret"}
    server.receive(create)
    server.receive(create)
    _, (job,) = server.advance()
    job.writer.start()
    job.writer.text("secret")
    server.receive({"type": "response.steer", "previous_response_id": "resp_1", "input": "secret"})
    assert repr(server) == "<ServerConnection lanes=1 queued_requests=1 running_responses=1>"
    assert repr(job) == "<Job response_id='resp_1' outcome='in_progress' is_steered=True>"
