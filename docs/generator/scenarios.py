"""Renders the scenarios page from the definitions of the scenarios and their rules."""

from streamproto.testing import SCENARIOS
from streamproto.testing._scenarios.rules import SCENARIO_RULES

from . import GENERATED_NOTICE

_PAGE_TEMPLATE = """\
# Scenarios

{notice}

`streamproto.testing.SCENARIOS` has {scenario_count} tests of a live server, which `streamproto probe` runs.
Each response is checked against its request with `check_conformance`, and each reply's status and
`Content-Type` are checked too. A valid request has `max_output_tokens` of at most 512, except
for a compaction. Stored responses are not deleted afterwards.

| Status | Meaning |
|---|---|
| `passed` | The server showed the behaviour. It may have warnings. |
| `failed` | A finding is an error. A feature that is accepted and then ignored fails. |
| `skipped` | The server lacks the feature: it answers 404, 405 or 501, refuses the upgrade, or rejects \
the parameter by name or as unsupported. |
| `inconclusive` | The model did not do what the scenario needs, such as call a tool or finish within the \
token limit. Or the server answered with status 429. |

A wrong answer alone is never a failure. The request is repeated with a longer instruction or history, and the
scenario fails only if `input_tokens` does not grow.

## List

{scenarios}

## Rules

A scenario reports the [rules of a single response](rules.md), and these:

{rules}
"""


def render_scenarios_page() -> str:
    scenario_rows = [f"| `{scenario.name}` | {scenario.description} |" for scenario in SCENARIOS]
    rule_rows = [
        f"| `{rule.name}` | {rule.severity} | {rule.summary} | {rule.effect} |" for rule in SCENARIO_RULES
    ]
    rule_header = ["| Rule | Severity | Violated when | Effect on clients |", "|---|---|---|---|"]
    return _PAGE_TEMPLATE.format(
        notice=GENERATED_NOTICE,
        scenario_count=len(SCENARIOS),
        scenarios="\n".join(["| Scenario | Expected behaviour |", "|---|---|", *scenario_rows]),
        rules="\n".join([*rule_header, *rule_rows]),
    )
