"""Scenarios for `POST /responses/compact`."""

from ...._json.codec import Json
from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD,
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    build_message,
    check_input_growth,
    require_answer,
)
from ..recorder import format_value
from ..replies import (
    NOT_OFFERED_STATUSES,
    get_field,
    get_objects,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

_PATH = "responses/compact"
_HISTORY = [build_message("user", CODE_WORD_STATEMENT), build_message("assistant", "Noted.")]


def compact_history(client: Client) -> Steps[list[Json]]:
    """Compact a history that states the code word, and return the items that replace it."""
    request = {"model": client.model, "input": _HISTORY, "prompt_cache_key": "streamproto-probe"}
    reply = yield from client.send_request("POST", _PATH, request)
    if reply.status in (400, 422):
        client.require_accepted(reply, request, ["compact"])
    client.require_endpoint(reply, "compaction")
    compaction = client.read_object(reply)
    client.check_equal("object", compaction.get("object"), "response.compaction")
    for path, expected_type in ((["id"], str), (["created_at"], int), (["usage", "total_tokens"], int)):
        if not isinstance(value := get_field(compaction, *path), expected_type):
            message = f"expected {'.'.join(path)} of type {expected_type.__name__}, got {format_value(value)}"
            client.report_finding(rules.REPLY_FIELD, message)
    items = get_objects(compaction, "output")
    if not any(item.get("type") == "compaction" and item.get("encrypted_content") for item in items):
        message = f"expected a compaction item with encrypted_content, got output={format_value(items)}"
        client.abort_scenario(rules.REPLY_FIELD, message)
    return items


@GROUP.add_scenario("compaction-continue", "The output of a compaction is the input of a new chain.")
def check_compaction(client: Client) -> Steps[None]:
    items = yield from compact_history(client)
    exchange = yield from client.create_response([*items, build_message("user", CODE_WORD_QUESTION)])
    if CODE_WORD not in exchange.result.text.lower():
        baseline = yield from client.create_response([build_message("user", CODE_WORD_QUESTION)])
        check_input_growth(client, "the compacted history", baseline, exchange, min_growth=1)
    require_answer(exchange, CODE_WORD)


@GROUP.add_scenario("compaction-missing-model", "Status 400 answers a compaction without `model`.")
def check_compaction_without_model(client: Client) -> Steps[None]:
    reply = yield from client.send_request("POST", _PATH, {"input": _HISTORY})
    if reply.status in NOT_OFFERED_STATUSES:
        client.require_endpoint(reply, "compaction")
    client.check_rejected(reply, "a compaction without model", statuses=(400, 422))
