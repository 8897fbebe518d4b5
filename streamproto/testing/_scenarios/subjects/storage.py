"""Scenarios for `store`, and for the retrieval and deletion of responses."""

from typing import Any
from urllib.parse import urlencode

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client, build_response_path
from ..prompts import (
    SHORT_PROMPT,
    UNKNOWN_RESPONSE_ID,
    build_message,
)
from ..recorder import ScenarioEnded
from ..replies import (
    Exchange,
    get_item_text,
    get_objects,
)
from ..scenario import ScenarioGroup
from .history import check_parent_not_found
from .unicode import UNICODE_TEXT

GROUP = ScenarioGroup()

# The fields that cannot change after a response has ended. OpenAI re-encrypts reasoning for each copy.
_STABLE_FIELDS = ("id", "status", "model", "created_at", "usage", "instructions", "metadata")
_STABLE_ITEM_FIELDS = ("type", "id", "role", "status", "call_id", "name", "arguments")


def check_same_response(client: Client, original: Json, copy: Json) -> None:
    for name in _STABLE_FIELDS:
        client.check_equal(name, copy.get(name), original.get(name), rules.STORED_COPY_DIFFERS)
    original_items, copied_items = get_objects(original, "output"), get_objects(copy, "output")
    client.check_equal("len(output)", len(copied_items), len(original_items), rules.STORED_COPY_DIFFERS)
    for index, (item, copied_item) in enumerate(zip(original_items, copied_items, strict=False)):
        path = f"output[{index}]"
        client.check_equal(
            f"{path}.content", get_item_text(copied_item), get_item_text(item), rules.STORED_COPY_DIFFERS
        )
        for name in _STABLE_ITEM_FIELDS:
            if name in item:
                client.check_equal(
                    f"{path}.{name}", copied_item.get(name), item[name], rules.STORED_COPY_DIFFERS
                )


def _create_and_retrieve(client: Client, request_input: object, **settings: Any) -> Steps[Exchange]:
    """Create a stored response, and compare it with its retrieved copy."""
    exchange = yield from client.create_response(request_input, store=True, **settings)
    reply = yield from client.send_request("GET", build_response_path(exchange.response_id))
    client.require_endpoint(
        reply, "retrieval", implied_by="store=true" if exchange.response.get("store") else None
    )
    copy = client.read_response(reply, exchange.request | {"stream": False}, is_streamed=False)
    check_same_response(client, exchange.response, copy.response)
    return exchange


def _check_not_retrievable(client: Client, response_id: str, cause: str) -> Steps[None]:
    reply = yield from client.send_request("GET", build_response_path(response_id))
    client.check_rejected(reply, f"a response that is {cause}", statuses=(404,))


@GROUP.add_scenario("store-retrieve", "A retrieved response equals the original.", both_modes=True)
def check_retrieve(client: Client) -> Steps[None]:
    yield from _create_and_retrieve(client, f"Reply with exactly this text: {UNICODE_TEXT}")


@GROUP.add_scenario("store-default", "A response that states `store: true` by default can be retrieved.")
def check_store_default(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(SHORT_PROMPT)
    if exchange.response.get("store") is not True:
        raise ScenarioEnded("skipped", "the server does not store responses by default")
    reply = yield from client.send_request("GET", build_response_path(exchange.response_id))
    client.require_endpoint(reply, "retrieval", implied_by="store=true")
    check_same_response(client, exchange.response, client.read_object(reply))


@GROUP.add_scenario("store-false", "A response with `store: false` cannot be retrieved or continued.")
def check_store_false(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(SHORT_PROMPT, store=False)
    reply = yield from client.send_request("GET", build_response_path(exchange.response_id))
    # Any error is correct here, because a server without retrieval also keeps the promise.
    if reply.status // 100 == 2:
        client.check_rejected(
            reply, "a response with store=false", statuses=(404,), rule=rules.SETTING_IGNORED
        )
    yield from check_parent_not_found(client, exchange.response_id, "not stored")


@GROUP.add_scenario("store-unknown", "The retrieval or deletion of an unknown id gets status 404.")
def check_unknown_response(client: Client) -> Steps[None]:
    yield from _create_and_retrieve(client, SHORT_PROMPT)
    yield from _check_not_retrievable(client, UNKNOWN_RESPONSE_ID, "unknown")
    reply = yield from client.send_request("DELETE", build_response_path(UNKNOWN_RESPONSE_ID))
    if reply.status not in (405, 501):
        client.check_rejected(reply, "a response that is unknown", statuses=(404,))


@GROUP.add_scenario("store-delete", "A deleted response cannot be retrieved.")
def check_delete(client: Client) -> Steps[None]:
    exchange = yield from _create_and_retrieve(client, SHORT_PROMPT)
    reply = yield from client.send_request("DELETE", build_response_path(exchange.response_id))
    client.require_endpoint(reply, "deletion", implied_by="store=true")
    confirmation = client.read_object(reply)
    client.check_equal("id", confirmation.get("id"), exchange.response_id)
    client.check_equal("deleted", confirmation.get("deleted"), True)
    yield from _check_not_retrievable(client, exchange.response_id, "deleted")


def _list_input_items(client: Client, response_id: str, query: str) -> Steps[Json]:
    reply = yield from client.send_request("GET", build_response_path(response_id, f"/input_items?{query}"))
    client.require_endpoint(reply, "the list of input items")
    page = client.read_object(reply)
    client.check_equal("object", page.get("object"), "list")
    return page


@GROUP.add_scenario(
    "store-input-items", "The input items are listed unchanged, by `order`, `limit` and `after`."
)
def check_input_items(client: Client) -> Steps[None]:
    turns = [
        ("developer", "Be brief."),
        ("user", UNICODE_TEXT),
        ("assistant", "Noted."),
        ("user", SHORT_PROMPT),
    ]
    messages = [build_message(role, text) for role, text in turns]
    exchange = yield from _create_and_retrieve(client, messages, keywords=["developer", "role"])

    def check_page(query: str, expected_turns: list[tuple[str, str]], *, has_more: bool) -> Steps[Json]:
        page = yield from _list_input_items(client, exchange.response_id, query)
        listed_turns = [(item.get("role"), get_item_text(item)) for item in get_objects(page, "data")]
        client.check_equal("data", listed_turns, expected_turns, rules.STORED_COPY_DIFFERS)
        client.check_equal("has_more", page.get("has_more"), has_more)
        return page

    yield from check_page("order=desc", turns[::-1], has_more=False)
    first_page = yield from check_page("order=asc&limit=2", turns[:2], has_more=True)
    query = urlencode({"order": "asc", "after": first_page.get("last_id")}, errors="replace")
    yield from check_page(query, turns[2:], has_more=False)
