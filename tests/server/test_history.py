"""Item references, tool outputs and compaction triggers in the history that a server builds."""

import gc
import tracemalloc

import pytest

from streamproto import Limits, ServerConnection
from streamproto.server import RequestRefused, ResponseStore

USER_MESSAGE = {"type": "message", "role": "user", "content": "Next"}
COMPACTION_TRIGGER = {"type": "compaction_trigger"}


class SocketServer:
    """Gives a `ServerConnection` the `begin` method of a `ResponseStore`."""

    def __init__(self, **options):
        self.connection = ServerConnection(**options)

    def begin(self, request):
        self.connection.receive({"type": "response.create", **request})
        events, jobs = self.connection.advance()
        if events:
            raise RequestRefused(events[0].code, events[0].message, status=events[0].status)
        return jobs[0]


@pytest.fixture(params=["http", "socket", "socket with store"])
def create_server(request):
    return {
        "http": ResponseStore,
        "socket": SocketServer,
        "socket with store": lambda **options: SocketServer(store=ResponseStore(**options), **options),
    }[request.param]


def run_turn(server, write_output=lambda writer: writer.text("Hello"), **request):
    job = server.begin({"model": "m", "input": "Hi", **request})
    job.writer.start()
    write_output(job.writer)
    if job.writer.result.outcome == "in_progress":
        job.writer.complete()
    return job


def get_references(job):
    return [{"type": "item_reference", "id": item.id} for item in job.writer.result.output]


def get_rejection(server, **request):
    with pytest.raises(RequestRefused) as caught:
        server.begin({"model": "m", **request})
    return caught.value.status, caught.value.code


def build_output(call_id, call_type="function_call"):
    return {"type": f"{call_type}_output", "call_id": call_id, "output": "3"}


def build_message(item_id, text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": item_id, "role": "assistant", "content": content}


def make_async_call_writer(call_id):
    return lambda writer: writer.call("notify", "{}", call_id=call_id, **{"async": True})


@pytest.mark.parametrize("type_field", [{}, {"type": None}, {"type": "item_reference"}])
def test_references_are_replaced_by_output_items(create_server, type_field):
    server = create_server()
    first = run_turn(
        server,
        lambda writer: writer.summary("Plan") + writer.text("Hello") + writer.call("f", "{}", call_id="a"),
    )
    run_turn(server)
    references = [{"id": item.id, **type_field} for item in first.writer.result.output]
    assert get_rejection(server, input=references) == (400, "missing_tool_output")
    job = run_turn(server, input=[*references, build_output("a")])
    assert job.history == job.input == [*first.writer.result.to_input(), build_output("a")]


def test_reference_to_other_owners_or_unstored_item_is_rejected(create_server):
    server = create_server()
    for job in run_turn(create_server()), run_turn(server, store=False):
        assert get_rejection(server, input=get_references(job)) == (404, "item_not_found")


def test_input_item_does_not_redefine_an_id(create_server):
    server = create_server()
    (reference,) = get_references(run_turn(server))
    run_turn(server, input=[build_message(reference["id"], "Forged"), USER_MESSAGE])
    assert run_turn(server, input=[reference]).input[0]["content"][0]["text"] == "Hello"


def test_reference_to_id_of_two_different_items_is_rejected(create_server):
    server = create_server()
    references = [{"id": "msg_0"}]
    for _ in range(2):
        run_turn(server, lambda writer: writer.item(build_message("msg_0", "One")))
    assert run_turn(server, input=references).input[0]["content"][0]["text"] == "One"
    run_turn(server, lambda writer: writer.item(build_message("msg_0", "Two")))
    assert get_rejection(server, input=references) == (404, "item_not_found")


@pytest.mark.parametrize("terminal_method", ["incomplete", "fail"])
def test_references_to_unfinished_response_keep_text_and_drop_partial_call(create_server, terminal_method):
    server = create_server()
    first = run_turn(
        server,
        lambda writer: (
            writer.call("f", '{"a"') + writer.text("Half") + getattr(writer, terminal_method)("reason")
        ),
    )
    message, user_message = run_turn(server, input=[*get_references(first), USER_MESSAGE]).input
    assert (message["content"][0]["text"], user_message) == ("Half", USER_MESSAGE)


def test_unresolved_reference_is_kept_in_a_conversation(create_server):
    items = [{"id": "fc_1"}, build_output("a")]
    assert run_turn(create_server(), input=items, conversation="conv_1").input == items


def test_repeated_reference_past_memory_limit_is_rejected(create_server):
    server = create_server(limits=Limits(max_held_bytes=500_000))
    references = get_references(run_turn(server, lambda writer: writer.text("a" * 50_000)))
    assert get_rejection(server, input=references * 20) == (413, "limit_exceeded")


def test_referenced_items_outlive_evicted_histories(create_server):
    server = create_server(limits=Limits(max_held_bytes=500_000))
    references = []
    for _ in range(60):
        job = run_turn(server, lambda writer: writer.text("a" * 1000), input=references)
        references += get_references(job)
    assert len(job.history) == 59


def test_store_evicts_items_to_stay_within_memory_limit():
    store = ResponseStore(limits=Limits(max_held_bytes=500_000))
    first_references = get_references(run_turn(store))
    tracemalloc.start()
    try:
        for _ in range(60):
            last_references = get_references(run_turn(store, lambda writer: writer.text("a" * 50_000)))
        gc.collect()
        retained_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert retained_bytes < 550_000
    assert get_rejection(store, input=first_references) == (404, "item_not_found")
    assert run_turn(store, input=last_references).input[0]["type"] == "message"


def test_custom_tool_call_accepts_more_outputs_in_any_later_request(create_server):
    server = create_server()
    output = build_output("a", "custom_tool_call")
    job = run_turn(server, lambda writer: writer.custom_call("exec", "x", call_id="a"))
    for items in [output, output], [USER_MESSAGE], [output], [output]:
        job = run_turn(server, input=items, previous_response_id=job.writer.id)
    assert job.history.count(output) == 4
    items = [build_output("b", "custom_tool_call")]
    assert get_rejection(server, input=items, previous_response_id=job.writer.id)[1] == "unknown_tool_call"


def test_async_calls_are_answered_once_in_each_fork():
    store = ResponseStore()
    response_ids = [None]
    for index in range(20):
        job = run_turn(store, make_async_call_writer(f"call_{index}"), previous_response_id=response_ids[-1])
        response_ids.append(job.writer.id)
    for index in range(20):
        items = [build_output(f"call_{index}")]
        job = run_turn(store, input=items, previous_response_id=response_ids[-1])
        for parent_id in job.writer.id, response_ids[index]:
            assert get_rejection(store, input=items, previous_response_id=parent_id)[1] == "unknown_tool_call"


def test_long_history_with_open_async_calls_fits_in_small_store():
    store = ResponseStore(limits=Limits(max_held_bytes=2_000_000))
    parent_id = None
    for index in range(400):
        job = run_turn(store, make_async_call_writer(f"call_{index}"), previous_response_id=parent_id)
        parent_id = job.writer.id
    assert len(run_turn(store, input=[build_output("call_0")], previous_response_id=parent_id).history) == 801


def test_compaction_trigger_applies_to_one_request(create_server):
    server = create_server()
    assert get_rejection(server, input=[COMPACTION_TRIGGER, USER_MESSAGE]) == (400, "invalid_input")
    first = run_turn(server, input=[USER_MESSAGE, COMPACTION_TRIGGER])
    assert first.history == [USER_MESSAGE, COMPACTION_TRIGGER]
    assert COMPACTION_TRIGGER not in run_turn(server, previous_response_id=first.writer.id).history


def test_output_replayed_unchanged_is_accepted(create_server):
    server = create_server()
    first = run_turn(
        server,
        lambda writer: writer.summary("Plan") + writer.call("f", "{'", call_id="a") + writer.summary("More"),
    )
    items = [*(item.to_dict() for item in first.writer.result.output), build_output("a")]
    assert run_turn(server, input=items, store=False).input == items
