"""Scenarios for token usage."""

from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    PADDING,
    SHORT_PROMPT,
    check_input_growth,
)
from ..recorder import format_value
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()


@GROUP.add_scenario("usage-reported", "Streamed and unstreamed responses report the same input tokens.")
def check_usage_reported(client: Client) -> Steps[None]:
    input_counts = []
    for stream in (True, False):
        exchange = yield from client.create_response("Count from 1 to 12.", stream=stream)
        input_counts.append(exchange.get_token_count("input_tokens"))
        # A token is rarely more than one word.
        min_output_count = max(1, len(exchange.result.text.split()) // 2)
        if input_counts[-1] < 1 or exchange.get_token_count("output_tokens") < min_output_count:
            usage = format_value(exchange.response.get("usage"))
            client.report_finding(
                rules.USAGE_IMPLAUSIBLE, f"usage={usage} for {format_value(exchange.result.text)}"
            )
    client.check_equal("input_tokens", input_counts[1], input_counts[0], rules.USAGE_IMPLAUSIBLE)


@GROUP.add_scenario("usage-grows", "`input_tokens` grows with the input.")
def check_usage_growth(client: Client) -> Steps[None]:
    baseline = yield from client.create_response(SHORT_PROMPT)
    padded = yield from client.create_response(PADDING + SHORT_PROMPT)
    check_input_growth(client, "the padding in input", baseline, padded)
