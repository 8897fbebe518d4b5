"""`Accumulator` and the `Update` that it returns for each event."""

import json
import queue
import sys
import threading

import attrs
import httpx2
import openai
import pytest
from hypothesis import given

from streamproto import Accumulator, OutputParseError, ProtocolError, Update, UsageError, encode, parse
from streamproto.testing import streams
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_events,
    encode_numbered,
    make_call_events,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import read_stream


def collect_updates(events, **options):
    accumulator = Accumulator(**options)
    return [accumulator.add(event) for event in events]


@given(streams())
def test_update_keeps_item_and_snapshot_of_its_delta_after_later_events(example):
    accumulator = Accumulator()
    records = []
    text_by_value = {}
    for event in example.events:
        update = accumulator.add(event)
        if isinstance(event.delta, str) and "audio" not in event.type:
            key = update.index, event.type, event.part_index
            text_by_value[key] = text_by_value.get(key, "") + event.delta
            records.append((update, text_by_value[key], update.item))
    for update, text, item in records[::-1] + records:
        assert update.item is item
        assert update.snapshot.endswith(text)
        # The added event of a shell call may already contain a prefix of the command.
        assert update.snapshot == text or item.type == "shell_call"
    assert accumulator.result.text == example.text


@pytest.mark.parametrize("convert_event", [lambda event: event, encode, lambda event: event.to_dict()])
def test_update_exposes_call_name_and_partial_arguments(convert_event):
    events = read_stream(CAPTURES["llamacpp-call"])[0]
    delta_updates = [update for update in collect_updates(map(convert_event, events)) if update.event.delta]
    assert {(update.index, update.item.name, update.item.phase) for update in delta_updates} == {
        (0, "get_weather", None)
    }
    assert [delta_updates[0].partial(), delta_updates[-1].partial()] == [{}, {"city": "Paris"}]
    assert {"city": "Paris"} in [
        update.partial() for update in delta_updates if not update.snapshot.endswith('"}')
    ]


def test_update_fields_are_none_when_inapplicable_and_result_tracks_added_events():
    accumulator = Accumulator()
    updates = []
    result_texts = []
    for event in number_events(make_response_events(*make_message_events("é", "b", phase="commentary"))):
        updates.append(accumulator.add(event))
        result_texts.append(accumulator.result.text)
    assert [update.snapshot for update in updates] == [None, "", "", "é", "éb", "éb", "éb", "éb", None]
    assert result_texts == ["", "", "", "é", "éb", "éb", "éb", "éb", "éb"]
    assert [update.item and update.item.phase for update in updates] == [None, *["commentary"] * 7, None]
    assert updates[0].partial() is None
    assert updates[1].partial() is None
    assert updates[0].index is None
    with pytest.raises(OutputParseError, match="not JSON"):
        updates[3].partial()


def test_partial_returns_arguments_of_call_that_is_added_complete():
    updates = collect_updates(read_stream(CAPTURES["hermes-tools"])[0])
    call_update = next(update for update in updates if update.item and update.item.name)
    assert call_update.item.name == "todo"
    assert list(call_update.partial()) == ["todos"]


@pytest.mark.parametrize("method_name", ["create", "stream"])
def test_add_accepts_sdk_event_objects(method_name):
    async_call = make_call_events('{"a"', ":1}", index=1)
    async_call[-1]["item"] |= {"async": True, "acme": [1]}
    body = encode_events(
        read_stream(
            encode_numbered(make_response_events(*make_message_events("Hi"), *async_call)), mode="repair"
        )[0]
    )
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=body))
    client = openai.OpenAI(api_key="unused", http_client=httpx2.Client(transport=transport))
    options = {"stream": True} if method_name == "create" else {}
    with (
        getattr(client.responses, method_name)(model="m", input="a", **options) as events,
        Accumulator() as accumulator,
    ):
        assert not any("snapshot" in accumulator.add(event).event for event in events)
    assert accumulator.result.output == parse(body).output
    assert accumulator.result.violations == []


def test_add_joins_surrogate_pair_split_between_dicts():
    events = [*HELLO_EVENTS[:3], make_text_delta("\ud83c"), make_text_delta("\udf89")]
    assert collect_updates(events)[-1].snapshot == "🎉"


def test_invalid_input_raises_persistently_in_strict_mode_and_is_skipped_in_tolerant_mode():
    accumulator = Accumulator()
    for event in make_text_delta("a"), make_lifecycle_event("created"):
        with pytest.raises(ProtocolError, match="event-before-created"):
            accumulator.add(event)
    updates = collect_updates(["{", json.dumps(make_lifecycle_event("created"))], mode="tolerant")
    assert updates[0].event is None
    with pytest.raises(UsageError):
        Accumulator(mode="repair")
    with pytest.raises(UsageError):
        Accumulator().add(5)


def test_partial_without_jiter_raises_import_error_that_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jiter", None)
    with pytest.raises(ImportError, match=r"streamproto\[partial\]"):
        collect_updates(HELLO_EVENTS)[3].partial()


def test_add_returns_no_event_for_done_marker():
    with Accumulator() as accumulator:
        updates = [accumulator.add(data) for data in (*number_events(HELLO_EVENTS), "[DONE]")]
    assert updates[-1].event is None
    assert accumulator.result.text == "Hello"
    assert accumulator.result.violations == []


def test_snapshot_in_another_thread_does_not_break_add():
    accumulator = Accumulator()
    updates = queue.SimpleQueue()
    lengths = []
    reader_thread = threading.Thread(
        target=lambda: lengths.extend(len(update.snapshot) for update in iter(updates.get, None))
    )
    events = number_events(make_response_events(*make_message_events(*["word "] * 20_000)))
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    reader_thread.start()
    try:
        for event in events:
            update = accumulator.add(event)
            if update.event.delta:
                updates.put(update)
    finally:
        updates.put(None)
        reader_thread.join()
        sys.setswitchinterval(switch_interval)
    assert lengths == list(range(5, 100_001, 5))


@pytest.mark.parametrize("step", [1, 7, -1, -7])
def test_snapshot_of_long_text_is_correct_in_any_reading_order(step):
    deltas = [f"é{number}🎉" for number in range(300)]
    delta_updates = [
        update
        for update in collect_updates(make_response_events(*make_message_events(*deltas)))
        if update.event.delta
    ]
    for index in [*range(len(deltas))][::step] * 2:
        assert delta_updates[index].snapshot == "".join(deltas[: index + 1])


def test_update_is_frozen_attrs_instance_compared_by_identity():
    update = collect_updates(HELLO_EVENTS)[3]
    evolved_update = attrs.evolve(update, index=5)
    assert evolved_update.index == 5
    assert evolved_update.snapshot == "Hel"
    assert Update(None).snapshot is None
    assert update != attrs.evolve(update)
    assert len({update, update, attrs.evolve(update)}) == 2
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        update.index = 1


def test_repr_shows_progress_without_content():
    accumulator = Accumulator()
    for event in HELLO_EVENTS[:4]:
        accumulator.add(event)
    assert repr(accumulator) == "<Accumulator outcome='in_progress' events=4 items=1 closed=False>"
