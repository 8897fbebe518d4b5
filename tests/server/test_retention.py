"""The responses that a server retains, and its `max_held_bytes` limit."""

import gc
import tracemalloc

import pytest

from streamproto import LimitExceeded, Limits, ServerConnection
from streamproto.server import RequestRefused, ResponseStore
from tests.helpers.server_session import ScheduledSession, get_error_code

SMALL_LIMITS = Limits(max_held_bytes=500_000)
LARGE_TEXT = "a" * 50_000


def measure_retained_bytes(run_workload):
    """Return the bytes that remain allocated while the return value of `run_workload` is alive."""
    tracemalloc.start()
    try:
        retained_object = run_workload()
        gc.collect()
        return tracemalloc.get_traced_memory()[0] if retained_object else 0
    finally:
        tracemalloc.stop()


def test_shared_store_continues_history_across_http_and_websocket():
    store = ResponseStore()
    job = store.begin(b'{"model": "m", "input": "one"}')
    job.writer.start()
    job.writer.text("1")
    job.writer.complete()
    session = ScheduledSession(store=store)
    second = session.send_create("two", previous_response_id=job.writer.id)
    session.complete_job("2")
    session.jobs.append(store.begin({"input": "three", "previous_response_id": second.id}))
    assert session.summarize_history() == ["one", "1", "two", "2", "three"]


def test_store_evicts_oldest_response_to_stay_within_memory_limit():
    store = ResponseStore(limits=SMALL_LIMITS)
    response_ids = []

    def run_workload():
        for _ in range(60):
            writer = store.begin({"input": LARGE_TEXT}).writer
            writer.start()
            writer.complete()
            response_ids.append(writer.id)
        return store

    assert 0 < measure_retained_bytes(run_workload) < 1.5 * SMALL_LIMITS.max_held_bytes
    assert store.begin({"previous_response_id": response_ids[-1]}).history[0]["content"] == LARGE_TEXT
    with pytest.raises(RequestRefused):
        store.begin({"previous_response_id": response_ids[0]})


def test_input_over_memory_limit_is_rejected_and_connection_stays_usable():
    session = ScheduledSession(limits=SMALL_LIMITS)
    first = session.send_create()
    steers = [session.send_steer(LARGE_TEXT, first) for _ in range(6)]
    assert (steers[0].state, steers[-1].error.code) == ("accepted", "too_many_pending_steers")
    oversized_turn = session.send_create(LARGE_TEXT * 3, stream_id="a")
    assert (get_error_code(oversized_turn), oversized_turn.result.error.status) == ("limit_exceeded", 413)
    session.complete_job()
    session.complete_job()
    for _ in range(40):
        assert get_error_code(session.send_create(LARGE_TEXT, instructions=LARGE_TEXT[:9000])) is None
        session.complete_job()


def test_queued_creates_over_memory_limit_raise_limit_exceeded():
    server = ServerConnection(limits=SMALL_LIMITS)

    def run_workload():
        with pytest.raises(LimitExceeded):
            for _ in range(2000):
                server.receive({"type": "response.create", "input": LARGE_TEXT})
                server.advance()
        return server

    assert 0 < measure_retained_bytes(run_workload) < 1.5 * SMALL_LIMITS.max_held_bytes


def test_long_history_counts_each_turn_once_against_memory_limit():
    session = ScheduledSession(limits=SMALL_LIMITS)
    parent_id = None
    for _ in range(200):
        parent_id = session.send_create("a" * 200, previous_response_id=parent_id).id
        session.complete_job()
    assert len(session.summarize_history()) == 399
