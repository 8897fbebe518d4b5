"""Collects conformance violations, and selects those that the caller ignores.

The first word of a violation's message is its field: a path, or the name of a type or tool. The readers'
field rules have the same form, so `rule:field` applies to both.
"""

import re
import reprlib
from collections.abc import Iterable

import attrs

from ..._util.arguments import check_iterable
from ..._util.text import escape_text
from ...errors import UsageError
from ...events import Event
from ...rules import Rule, Violation
from .rules import get_rule

_MAX_VIOLATIONS = 200
_ARRAY_INDEX = re.compile(r"\[\d+\]")

format_value = reprlib.Repr(maxstring=80, maxlevel=3).repr


class ConformanceLog:
    """One violation for each rule and field, with a count.

    Attributes:
        event: The event that is being checked, if any.
        event_index: Its index in the stream.
    """

    def __init__(self) -> None:
        self.event: Event | None = None
        self.event_index = 0
        self._new_violations: list[tuple[Violation, Event | None]] = []
        self._violation_by_key: dict[tuple[str, str], Violation] = {}

    def report(self, rule: Rule, field: str, description: str) -> None:
        """Record a violation whose message is `field` followed by `description`."""
        key = (rule.name, _ARRAY_INDEX.sub("", field))
        if key not in self._violation_by_key and self.is_full():
            key = (rule.name, "")
        if (previous := self._violation_by_key.get(key)) is not None:
            self._violation_by_key[key] = attrs.evolve(previous, count=previous.count + 1)
            return
        event_type = None if self.event is None else escape_text(self.event.type, 100)
        message = f"{escape_text(field, 100)} {escape_text(description, 2000)}"
        violation = Violation(rule.name, rule.severity, message, self.event_index, None, event_type)
        self._violation_by_key[key] = violation
        self._new_violations.append((violation, self.event))

    def is_full(self) -> bool:
        """Return True if a violation for a further field is only counted under its rule."""
        return len(self._violation_by_key) >= _MAX_VIOLATIONS

    def pop_new_violations(self) -> list[tuple[Violation, Event | None]]:
        """Return the first occurrences since the last call, each with its event."""
        new_violations, self._new_violations = self._new_violations, []
        return new_violations

    def get_violations(self) -> list[Violation]:
        """Return every violation with its current count, in the order of first occurrence."""
        return list(self._violation_by_key.values())


class ViolationSelector:
    """Matches violations against patterns of the form `rule` or `rule:field`.

    Raises:
        UsageError: A pattern names no rule, or has an empty field.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        check_iterable("ignore", patterns)
        self._patterns: list[tuple[str, str]] = []
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            if not isinstance(pattern, str) or pattern.endswith(":"):
                raise UsageError(f"ignore must contain 'rule' or 'rule:field', got {pattern!r}")
            rule_name, _, field = pattern.partition(":")
            self._patterns.append((get_rule(rule_name).name, _ARRAY_INDEX.sub("", field)))

    def matches_violation(self, violation: Violation) -> bool:
        """Return True if a pattern has the violation's rule, and no field or a part of its field's path."""
        path = _ARRAY_INDEX.sub("", violation.message.partition(" ")[0]).rstrip(":")
        return any(
            rule_name == violation.rule and (not field or f".{field}." in f".{path}.")
            for rule_name, field in self._patterns
        )
