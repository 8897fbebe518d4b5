"""Scenarios for item references."""

from ..actions import Steps
from ..client import Client, parse_error_body
from ..prompts import (
    CODE_WORD,
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    SHORT_PROMPT,
    UNKNOWN_RESPONSE_ID,
    build_message,
    check_input_growth,
    require_answer,
)
from ..recorder import ScenarioEnded
from ..replies import get_objects, require_completed, skip_if_unsupported
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

_KEYWORDS = ("item_reference", "reference")


@GROUP.add_scenario("reference-item", "A reference to a stored output item is replaced by that item.")
def check_item_reference(client: Client) -> Steps[None]:
    parent = yield from client.create_response(
        f"Reply with exactly this text: {CODE_WORD_STATEMENT}", store=True
    )
    require_completed(parent)
    if parent.response.get("store") is not True:
        raise ScenarioEnded("skipped", "the server does not store responses")
    references = [
        {"type": "item_reference", "id": item.get("id")} for item in get_objects(parent.response, "output")
    ]
    greeting, question = build_message("user", "Hello."), build_message("user", CODE_WORD_QUESTION)
    exchange = yield from client.create_response([greeting, *references, question], keywords=_KEYWORDS)
    if CODE_WORD not in exchange.result.text.lower() and parent.result.text:
        baseline = yield from client.create_response([greeting, question])
        check_input_growth(client, "the referenced output", baseline, exchange, min_growth=1)
    require_answer(exchange, CODE_WORD)


@GROUP.add_scenario("reference-unknown", "A reference to an unknown item is rejected.")
def check_unknown_reference(client: Client) -> Steps[None]:
    reference = {"type": "item_reference", "id": UNKNOWN_RESPONSE_ID.replace("resp", "msg")}
    request = client.build_request([reference, build_message("user", SHORT_PROMPT)])
    reply = yield from client.send_request("POST", "responses", request)
    skip_if_unsupported(reply.status, parse_error_body(reply))
    client.check_rejected(reply, "a reference to an unknown item", statuses=(404, 400))
