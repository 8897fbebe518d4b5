"""Renders the rules page from the rule definitions and the transition tables."""

from collections.abc import Mapping
from typing import Any

from streamproto import rules
from streamproto._client.websocket.steer_transitions import STEER_TABLE
from streamproto._state import transitions
from streamproto.testing._conformance.rules import CONFORMANCE_RULES

from . import GENERATED_NOTICE

_PAGE_TEMPLATE = """\
# Rules

{notice}

An **error** breaks the [order of events](concepts.md#a-response-and-its-events), or makes the result
uncertain. Strict mode raises for it. A **warning** is a deviation of real servers that leaves the result
certain. It is recorded in `result.violations`, and does not raise. `allow=` and `forbid=`
[change that for one rule](reading.md#configure-single-rules).

The names are stable, and `streamproto.rules.RULES` has these tables as data. A request's input has
[separate rules](input.md#rules).

## Errors

{errors}

## Warnings

{warnings}

## Not violations

- Items that overlap, or that are open at `response.incomplete` or `response.failed`.
- A done event without deltas, and repeated progress events.
- Comments, `[DONE]` after the terminal event, and blocks without content, such as `{{}}` or `keep-alive`.
- An `error` that is followed by `response.failed` or by the end of input, even as the first event. The
  outcome is `failed`.
- Unknown events, keepalives, and replies to a steer or an inject, at any position and with or without a
  sequence number.

## Conformance rules

[`assert_conforms`](testing.md#test-a-server) and [`streamproto check`](cli.md#check) also check
the API's schema and, if they are given the request, the response against it. Readers do not, so they stay
open to new types and values. `streamproto.testing.get_rule(name)` returns any rule on this page.

### Conformance errors

{conformance_errors}

### Conformance warnings

{conformance_warnings}

## States

The diagrams show the transitions that violate no error rule. Any other transition is an error.

### A response

`output` is any event between the first and the last, and `completed` includes `response.incomplete`.

{response}

### An item

`other` is a part event, a progress event, or the done event of a value.

{item}

### A part or value

A value is one streamed string. If it has no part events, like a call's arguments, it starts as `unannounced`.

{part}

### A steer

A reply that is not in the diagram violates `steer-out-of-order`, and does not change the state.

{steer}
"""


def _render_rule_table(rules_by_name: Mapping[str, rules.Rule], severity: rules.Severity) -> str:
    rows = [
        f"| `{rule.name}` | {rule.summary} | {rule.effect} |"
        for rule in rules_by_name.values()
        if rule.severity is severity
    ]
    return "\n".join(["| Rule | Violated when | Effect on clients |", "|---|---|---|", *rows])


def _render_diagram(table: transitions.Table[Any, Any]) -> str:
    """Return a Mermaid diagram of the states that are reachable without an error."""
    initial_state = next(iter(table))
    reachable_states = [initial_state]
    labels_by_edge: dict[str, list[str]] = {}
    for state in reachable_states:
        for machine_input, (next_state, rule) in table[state].items():
            if next_state is None or (rule and rule.severity is rules.Severity.ERROR):
                continue
            label = f"{machine_input.value} (warning)" if rule else machine_input.value
            labels_by_edge.setdefault(f"{state.value} --> {next_state.value}", []).append(label)
            if next_state not in reachable_states:
                reachable_states.append(next_state)
    edges = [f"    {edge}: {', '.join(labels)}" for edge, labels in labels_by_edge.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", f"    [*] --> {initial_state.value}", *edges, "```"])


def render_rules_page() -> str:
    return _PAGE_TEMPLATE.format(
        notice=GENERATED_NOTICE,
        errors=_render_rule_table(rules.RULES, rules.Severity.ERROR),
        warnings=_render_rule_table(rules.RULES, rules.Severity.WARNING),
        conformance_errors=_render_rule_table(CONFORMANCE_RULES, rules.Severity.ERROR),
        conformance_warnings=_render_rule_table(CONFORMANCE_RULES, rules.Severity.WARNING),
        response=_render_diagram(transitions.RESPONSE_TABLE),
        item=_render_diagram(transitions.ITEM_TABLE),
        part=_render_diagram(transitions.VALUE_TABLE),
        steer=_render_diagram(STEER_TABLE),
    )
