"""Scenarios for `max_output_tokens`."""

from .. import rules
from ..actions import Steps
from ..client import Client
from ..recorder import ScenarioEnded, format_value
from ..replies import (
    get_field,
)
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

# The lowest value that OpenAI accepts.
_TOKEN_LIMIT = 16
_LAST_NUMBER = 90


@GROUP.add_scenario(
    "token-limit", "A response that reaches `max_output_tokens` is incomplete.", both_modes=True
)
def check_token_limit(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(
        f"Count from 1 to {_LAST_NUMBER}.", max_output_tokens=_TOKEN_LIMIT
    )
    response = exchange.response
    if response.get("status") == "incomplete":
        reason = get_field(response, "incomplete_details", "reason")
        client.check_equal("incomplete_details.reason", reason, "max_output_tokens")
        return
    word_count = len(exchange.result.text.split())
    token_count = max(exchange.get_token_count("output_tokens"), word_count)
    if token_count < _TOKEN_LIMIT:
        raise ScenarioEnded("inconclusive", f"the model stopped after {token_count} of {_TOKEN_LIMIT} tokens")
    status = format_value(response.get("status"))
    message = (
        f"the output has {token_count} tokens with max_output_tokens={_TOKEN_LIMIT}, but status={status}"
    )
    client.report_finding(rules.SETTING_IGNORED, message)
