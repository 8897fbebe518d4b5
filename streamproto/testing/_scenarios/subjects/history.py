"""Scenarios for history, by input items and by `previous_response_id`."""

from ..actions import Steps
from ..client import Client, parse_error_body
from ..prompts import (
    CODE_WORD,
    CODE_WORD_QUESTION,
    CODE_WORD_STATEMENT,
    SHORT_PROMPT,
    UNKNOWN_RESPONSE_ID,
    build_message,
    check_model_receives,
    require_answer,
)
from ..replies import Exchange, require_completed, skip_if_unsupported
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

_QUESTION = build_message("user", CODE_WORD_QUESTION)


@GROUP.add_scenario("history-user", "An earlier user message reaches the model. Its `type` is optional.")
def check_user_history(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        statement = {"role": "user", "content": padding + CODE_WORD_STATEMENT}
        return client.create_response([statement, {"role": "assistant", "content": "Noted."}, _QUESTION])

    return check_model_receives(client, "the first user message", send_prompt)


@GROUP.add_scenario("history-assistant", "An earlier assistant message reaches the model.")
def check_assistant_history(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        part = {"type": "output_text", "text": padding + CODE_WORD_STATEMENT, "annotations": []}
        messages = [build_message("user", "Choose a word."), build_message("assistant", [part]), _QUESTION]
        return client.create_response(messages)

    return check_model_receives(client, "the assistant message", send_prompt)


@GROUP.add_scenario("history-phase", "Assistant messages with a `phase` are accepted.")
def check_phase_history(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        commentary = build_message("assistant", "I am choosing one.", phase="commentary")
        answer = build_message("assistant", padding + CODE_WORD_STATEMENT, phase="final_answer")
        messages = [build_message("user", "Choose a word."), commentary, answer, _QUESTION]
        return client.create_response(messages, keywords=["phase"])

    return check_model_receives(client, "the final answer", send_prompt)


@GROUP.add_scenario("history-replay", "The server accepts its own output as input.")
def check_output_replay(client: Client) -> Steps[None]:
    statement = build_message("user", CODE_WORD_STATEMENT)
    first = yield from client.create_response([statement])
    require_completed(first)
    second = yield from client.create_response([statement, *first.result.to_input(), _QUESTION])
    require_answer(second, CODE_WORD)


@GROUP.add_scenario("history-previous", "`previous_response_id` supplies the history.", both_modes=True)
def check_previous_response(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        parent = yield from client.create_response(padding + CODE_WORD_STATEMENT, store=True)
        require_completed(parent)
        return (
            yield from client.create_response(CODE_WORD_QUESTION, previous_response_id=parent.response_id)
        )

    return check_model_receives(client, "the previous response", send_prompt)


@GROUP.add_scenario("history-chain", "A chain of three responses keeps its first turn.")
def check_response_chain(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        exchange = yield from client.create_response(padding + CODE_WORD_STATEMENT, store=True)
        for prompt in ("Thank you.", CODE_WORD_QUESTION):
            require_completed(exchange)
            exchange = yield from client.create_response(
                prompt, previous_response_id=exchange.response_id, store=True
            )
        return exchange

    return check_model_receives(client, "the first response of the chain", send_prompt)


def check_parent_not_found(client: Client, response_id: str, cause: str) -> Steps[None]:
    """Check that a continuation of `response_id` is rejected. `cause` describes that response."""
    request = client.build_request(SHORT_PROMPT, previous_response_id=response_id)
    reply = yield from client.send_request("POST", "responses", request)
    skip_if_unsupported(reply.status, parse_error_body(reply))
    cause = f"a previous_response_id that is {cause}"
    client.check_rejected(reply, cause, statuses=(400, 404), code="previous_response_not_found")


@GROUP.add_scenario("history-unknown-previous", "An unknown `previous_response_id` is rejected.")
def check_unknown_previous_response(client: Client) -> Steps[None]:
    return check_parent_not_found(client, UNKNOWN_RESPONSE_ID, "unknown")
