"""The result that a client should read from a generated stream."""

import attrs

from .._framing import Json


@attrs.define
class Expectation:
    """The `outcome`, the `text` of all messages, and the items of the function `calls` to execute."""

    outcome: str
    text: str
    calls: list[Json]


def build_expectation(outcome: str, text: str, complete_items: list[Json]) -> Expectation:
    """Return the expectation for a response that has sent all of `complete_items`."""
    has_result = outcome in ("completed", "incomplete")
    calls = [item for item in complete_items if has_result and item["type"] == "function_call"]
    return Expectation(outcome, text, calls)
