"""Scenarios for instructions and message roles."""

from ..actions import Steps
from ..client import Client
from ..prompts import (
    CODE_WORD,
    SHORT_PROMPT,
    build_message,
    check_model_receives,
)
from ..replies import Exchange
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

_INSTRUCTION = f"Reply with exactly this text: {CODE_WORD}"


@GROUP.add_scenario("instructions", "`instructions` reach the model.")
def check_instructions(client: Client) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        return client.create_response("Hello.", instructions=padding + _INSTRUCTION)

    return check_model_receives(client, "instructions", send_prompt)


def _check_role(client: Client, role: str) -> Steps[None]:
    def send_prompt(padding: str) -> Steps[Exchange]:
        messages = [build_message(role, padding + _INSTRUCTION), build_message("user", "Hello.")]
        return client.create_response(messages, keywords=[role, "role"])

    return check_model_receives(client, f"the {role} message", send_prompt)


@GROUP.add_scenario("instructions-system", "A system message reaches the model.")
def check_system_message(client: Client) -> Steps[None]:
    return _check_role(client, "system")


@GROUP.add_scenario("instructions-developer", "A developer message reaches the model.")
def check_developer_message(client: Client) -> Steps[None]:
    return _check_role(client, "developer")


@GROUP.add_scenario("instructions-not-inherited", "A continuation does not inherit `instructions`.")
def check_instructions_not_inherited(client: Client) -> Steps[None]:
    parent = yield from client.create_response("Hello.", instructions=_INSTRUCTION, store=True)
    child = yield from client.create_response(SHORT_PROMPT, previous_response_id=parent.response_id)
    client.check_equal("instructions", child.response.get("instructions") or None, None)
