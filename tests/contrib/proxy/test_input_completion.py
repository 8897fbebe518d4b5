"""Message types and item references in requests to a Responses upstream."""

import pytest

from streamproto import ResponseWriter, parse
from streamproto._relay.inputs import InputCompleter
from tests.helpers.proxy import REQUEST, encode_responses_blocks


def test_message_without_type_gets_one(start_proxy, upstream):
    message = {"role": "assistant", "content": "Hi"}
    start_proxy().post("responses", json=REQUEST | {"input": [message]})
    assert upstream.requests[0].fields["input"] == [message | {"type": "message"}]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("key", "store", "is_resolved"), [("a", True, True), ("b", True, False), ("a", False, False)]
)
def test_reference_is_resolved_only_for_stored_item_of_same_credential(
    start_proxy, upstream, is_streamed, key, store, is_resolved
):
    upstream.set_reply(*encode_responses_blocks("Hello"))
    client = start_proxy()
    fields = REQUEST | {"stream": is_streamed, "store": store}
    body = client.post("responses", json=fields, headers={"api-key": "a"}).content
    item_ids = parse(body, mode="tolerant").output[0].id, "unknown"
    references = [{"type": "item_reference", "id": item_id} for item_id in item_ids]
    client.post("responses", json=REQUEST | {"input": references}, headers={"api-key": key})
    first_item, second_item = upstream.requests[1].fields["input"]
    assert second_item == references[1]
    if is_resolved:
        assert first_item["content"][0]["text"] == "Hello"
    else:
        assert first_item == references[0]


def test_full_cache_evicts_oldest_item():
    completer = InputCompleter(max_cache_bytes=1_000_000)
    references = []
    for _ in range(30):
        writer = ResponseWriter(model="m")
        events = writer.start() + writer.text("a" * 50_000) + writer.complete()
        completer.cache_output(bytes(events[-1].response.raw_json()), "owner")
        references.append({"type": "item_reference", "id": writer.result.output[0].id})
    items = completer.complete_request({"input": [references[0], references[-1]]}, "owner")["input"]
    assert [item["type"] for item in items] == ["item_reference", "message"]
