"""Records the violations of one response, and alone decides whether a violation raises."""

from collections.abc import Sequence
from typing import Final, final

from .. import rules
from .._util.budget import MemoryBudgetExceeded, MemoryReservation
from .._util.text import escape_text
from ..errors import ProtocolError
from ..events import Event
from ..rules import Rule, Severity, Violation
from .context import Context

MAX_RECORDS: Final = 1000
"""Beyond this many records, or without memory for another, violations are counted by rule alone."""

_RECORD_BYTES: Final = 600
_UNRECOVERABLE_RULES: Final = (rules.TRUNCATED, rules.NOT_A_STREAM, rules.LIMIT_EXCEEDED)


@final
class ViolationRecord:
    """A violation whose `count` may still increase."""

    __slots__ = ("count", "event_type", "index", "message", "offset", "rule")

    def __init__(self, rule: Rule, event: Event | str | None, message: str, context: Context) -> None:
        event_type = event if event is None or isinstance(event, str) else event.type
        self.rule = rule
        self.message = escape_text(message)
        self.event_type = escape_text(event_type, 100) if event_type else event_type
        self.index = context.index
        self.offset = context.offset
        self.count = 1

    def to_violation(self) -> Violation:
        rule = self.rule
        return Violation(
            rule.name, rule.severity, self.message, self.index, self.offset, self.event_type, self.count
        )


@final
class ViolationLog:
    """The violations of one response or connection.

    Attributes:
        records: One record for each pair of rule and subject, in the order of first occurrence.
        fatal_rules: The names of the rules that raise.
    """

    __slots__ = ("_context", "_record_by_key", "_reservation", "fatal_rules", "records")

    def __init__(self, context: Context, reservation: MemoryReservation) -> None:
        self._context = context
        self._reservation = reservation
        self.fatal_rules = context.policy.fatal_rules
        self.records: list[ViolationRecord] = []
        self._record_by_key: dict[tuple[str, object], ViolationRecord] = {}

    def report(
        self, rule: Rule, event: Event | str | None, message: str, subject: object = None
    ) -> ViolationRecord:
        """Record a violation of `rule`.

        Args:
            rule: The violated rule.
            event: The event, or its type if it could not be decoded.
            message: What is wrong.
            subject: What it is about, usually an item. A repeat for the same subject only increments `count`.

        Raises:
            ProtocolError: `rule` is fatal.
        """
        rule_name: str = rule.name
        record = self._record_by_key.get((rule_name, subject))
        if record is None and subject is not None and not self._reserve_record():
            subject = None
            record = self._record_by_key.get((rule_name, None))
        if record is None:
            record = ViolationRecord(rule, event, message, self._context)
            self._record_by_key[rule_name, subject] = record
            self.records.append(record)
            if self._context.on_violation is not None:
                self._context.call_on_violation(record.to_violation())
        else:
            record.count += 1
        if rule_name in self.fatal_rules:
            violation = ViolationRecord(rule, event, message, self._context).to_violation()
            raise ProtocolError.from_violation(violation, _get_advice(rule))
        return record

    def _reserve_record(self) -> bool:
        if len(self.records) >= MAX_RECORDS:
            return False
        try:
            self._reservation.reserve_bytes(_RECORD_BYTES)
        except MemoryBudgetExceeded:
            return False
        return True

    def has_violation(self, rule: Rule, subject: object = None) -> bool:
        return (rule.name, subject) in self._record_by_key

    def get_counts(self) -> list[int]:
        return [record.count for record in self.records]

    def restore_counts(self, counts: Sequence[int]) -> None:
        """Undo every report since `get_counts` returned `counts`."""
        del self.records[len(counts) :]
        for record, count in zip(self.records, counts, strict=True):
            record.count = count
        remaining_records = set(self.records)
        self._record_by_key = {
            key: record for key, record in self._record_by_key.items() if record in remaining_records
        }

    def remove_violations(self, rule: Rule) -> None:
        self.records[:] = [record for record in self.records if record.rule is not rule]
        self._record_by_key = {
            key: record for key, record in self._record_by_key.items() if record.rule is not rule
        }


def _get_advice(rule: Rule) -> str:
    if rule in _UNRECOVERABLE_RULES:
        return ""
    if rule.severity is Severity.WARNING:
        return "It is a warning, and raises because it is in `forbid`."
    return f'To continue reading, pass allow={{"{rule.name}"}} or mode="tolerant".'
