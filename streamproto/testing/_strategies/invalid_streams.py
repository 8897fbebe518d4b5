"""`faulty_streams`, which draws a valid stream and injects one of the faults in `_generation/faults.py`."""

from collections.abc import Iterable

import attrs
from hypothesis import strategies as st

from ... import rules
from ...errors import UsageError
from .._generation.faults import FAULTS, OPT_IN_RULES, draw_faulty_body
from .options import select_names
from .printing import PrettyPrinter, format_body
from .source import HypothesisSource
from .text import DELTA_TEXTS

# Removing or repeating a delta has to change the value, so there is at least one and none is empty.
_NON_EMPTY_DELTA_LISTS = st.lists(DELTA_TEXTS.map(lambda text: text or "a"), min_size=1, max_size=3)


@attrs.frozen(repr=False)
class FaultyStream:
    """A stream that violates one rule.

    Attributes:
        body: The SSE body.
        rule: The name of the rule.
    """

    body: bytes
    rule: str

    def __repr__(self) -> str:
        return f"FaultyStream(rule={self.rule!r}, body={format_body(self.body)})"

    def _repr_pretty_(self, printer: PrettyPrinter, cycle: bool) -> None:
        printer.text(repr(self))


def faulty_streams(
    *, rule: str | Iterable[str] | None = None, severity: str | None = None
) -> st.SearchStrategy[FaultyStream]:
    """Build a strategy for streams that each violate one rule.

    Args:
        rule: One or more rule names. The default is every rule that an SSE body can violate, except
            `field-missing` and `limit-exceeded`.
        severity: Selects only the rules of this severity: `error`, for which strict mode raises, or
            `warning`, which it only records.

    Returns:
        A strategy for `FaultyStream`.

    Raises:
        UsageError: `rule` or `severity` has an unsupported name, or no selected rule has `severity`.
    """
    severities = select_names("severity", severity, tuple(rules.Severity))
    if rule is None:
        rule_names = [candidate.name for candidate in FAULTS if candidate not in OPT_IN_RULES]
    else:
        rule_names = select_names("rule", rule, [candidate.name for candidate in FAULTS])
    matching_names = [name for name in rule_names if rules.RULES[name].severity in severities]
    if not matching_names:
        raise UsageError(f"none of rule={rule_names!r} has severity={severity!r}")
    return _draw_faulty_stream(matching_names)


@st.composite
def _draw_faulty_stream(draw: st.DrawFn, rule_names: list[str]) -> FaultyStream:
    rule_name = draw(st.sampled_from(rule_names))
    body, _ = draw_faulty_body(HypothesisSource(draw, _NON_EMPTY_DELTA_LISTS), rule_name)
    return FaultyStream(body, rule_name)
