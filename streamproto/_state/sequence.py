"""Checks sequence numbers.

A skipped number proves nothing by itself, because some servers always skip. It is a warning, and is
counted. If a done or terminal event then differs from the deltas, `report_gap` makes it an error.
"""

from array import array
from typing import Final, final

from .. import rules
from .._util.budget import MemoryReservation
from ..events import Event, ResponseCreated, ResponseFailed, StringDeltaEvent
from .violations import ViolationLog, ViolationRecord

_ARRAY_ENTRY_BYTES: Final = 8
_SET_ENTRY_BYTES: Final = 80
_FINGERPRINTS_PER_RESERVATION: Final = 256


@final
class SequenceChecker:
    """Checks that sequence numbers increase by one.

    Keepalives, unknown events, replies and unnumbered events may or may not consume a number. After such
    events, any number from `_lowest_number` to `expected_number` is in sequence.

    Attributes:
        expected_number: The highest number that is in sequence for the next event.
        skip_count: How many times numbers have been skipped.
        fingerprints: Hashes of the numbered events, which distinguish a repeated event from a misnumbered
            one. None if `sequence-repeat` is fatal, since reading then stops at either.
    """

    __slots__ = (
        "_constant_number",
        "_cursor",
        "_first_number",
        "_last_skip_message",
        "_lowest_number",
        "_missing_record",
        "_range_end",
        "_reservation",
        "_seen_fingerprints",
        "_violations",
        "expected_number",
        "fingerprints",
        "skip_count",
    )

    def __init__(
        self, violations: ViolationLog, reservation: MemoryReservation, starting_after: int | None
    ) -> None:
        self._violations = violations
        self._reservation = reservation
        self.expected_number = 0 if starting_after is None else starting_after + 1
        # `_lowest_number` and `_cursor` are valid only while `expected_number` equals `_range_end`. So an
        # event with the expected number needs no more than an increment.
        self._range_end: int | None = self.expected_number
        self._lowest_number = None if starting_after is None else self.expected_number
        self._cursor = starting_after
        self.fingerprints = None if "sequence-repeat" in violations.fatal_rules else array("q")
        self._first_number = 0
        self._constant_number: int | None = None
        self._missing_record: ViolationRecord | None = None
        self.skip_count = 0
        self._last_skip_message = ""
        self._seen_fingerprints: set[int] | None = None

    def get_cursor(self) -> int | None:
        """Return the last number that is known to be in sequence."""
        return self._cursor if self._range_end == self.expected_number else self.expected_number - 1

    def is_numbered(self) -> bool:
        return self._missing_record is None

    def _get_lowest_number(self) -> int | None:
        """Return the lowest number that is in sequence, or None before the first numbered event."""
        return self._lowest_number if self._range_end == self.expected_number else self.expected_number

    def is_in_sequence(self, number: int | None) -> bool:
        return number is not None and (self._get_lowest_number() or 0) <= number <= self.expected_number

    def check_unexpected_number(self, event: Event, number: int | None) -> bool:
        """Report what is wrong with `number`. Return False if `event` repeats an earlier event."""
        if number is None or number == self._constant_number:
            if self._missing_record is None:
                self._missing_record = self._violations.report(
                    rules.SEQUENCE_MISSING, event, "it has no sequence_number"
                )
            else:
                self._missing_record.count += 1
            return True

        lowest_number = self._get_lowest_number()
        if lowest_number is None:
            self._first_number = number
            if number != 0:
                self._violations.report(rules.SEQUENCE_START, event, f"the first sequence_number is {number}")
            return True

        message = f"expected sequence_number {self.expected_number}, got {number}"
        if number > self.expected_number:
            self._last_skip_message = message
            self._violations.report(rules.SEQUENCE_SKIP, event, message)
            self.skip_count += 1
        elif number < lowest_number and type(event) is not ResponseFailed:  # no number hides a server error
            if number == self._first_number == lowest_number - 1 and type(event) is not ResponseCreated:
                # The second event repeats the first number, so the server writes a constant such as 0 in
                # every event. From here on, that number is treated as absent.
                self._constant_number = number
                message = f"its sequence_number is {number} again"
                self._missing_record = self._violations.report(rules.SEQUENCE_MISSING, event, message)
                return True
            self._violations.report(rules.SEQUENCE_REPEAT, event, message)
            return not self._has_seen(event)
        return True

    def advance(self, event: Event, number: int | None) -> None:
        """Move past an event that has been accepted."""
        if number is None or (number == self._constant_number and number != self.expected_number):
            self.allow_skip()
            return
        if number == self.expected_number:
            self.expected_number += 1
        else:
            lowest_number = self._get_lowest_number()
            if lowest_number is None or number >= lowest_number:
                self.expected_number = number + 1
                self._range_end = None
        if self.fingerprints is not None:
            self.add_fingerprint(event)

    def advance_out_of_band(self, number: int | None) -> None:
        """Move past an event that may be numbered by another counter."""
        if number == self.expected_number:
            self.allow_skip()
            self._cursor = number

    def allow_skip(self) -> None:
        """Move past a message that may or may not have consumed a number."""
        expected_number = self.expected_number
        if self._range_end != expected_number:
            self._lowest_number = expected_number
            self._cursor = expected_number - 1
        self.expected_number = expected_number + 1
        self._range_end = expected_number + 1

    def restart_at(self, number: int) -> None:
        """Expect `number` next, and forget the earlier events, whose numbers a new attempt reuses."""
        self.expected_number = number
        self._range_end = None
        self._seen_fingerprints = None
        if self.fingerprints is not None:
            self.fingerprints = array("q")

    def report_gap(self, event: Event, mismatch: str) -> None:
        """Report `sequence-gap` if an earlier number was skipped.

        Args:
            event: A done or terminal event that does not confirm the deltas.
            mismatch: The difference, for the violation message.
        """
        if self.skip_count:
            self._violations.report(rules.SEQUENCE_GAP, event, f"{self._last_skip_message}; {mismatch}")

    def add_fingerprint(self, event: Event) -> None:
        fingerprints = self.fingerprints
        assert fingerprints is not None
        fingerprints.append(_compute_fingerprint(event))
        if len(fingerprints) % _FINGERPRINTS_PER_RESERVATION == 0:
            self._reservation.reserve_bytes(_FINGERPRINTS_PER_RESERVATION * _ARRAY_ENTRY_BYTES)

    def _has_seen(self, event: Event) -> bool:
        # A set takes ten times the memory, so it is built only for a stream whose numbers have gone back.
        assert self.fingerprints is not None
        self._reservation.reserve_bytes(_SET_ENTRY_BYTES * len(self.fingerprints))
        if self._seen_fingerprints is None:
            self._seen_fingerprints = set()
        self._seen_fingerprints.update(self.fingerprints)
        self.fingerprints = array("q")
        return _compute_fingerprint(event) in self._seen_fingerprints


_STRING_DELTA_CLASSES: Final = frozenset(
    [cls for cls in Event._classes_by_type.values() if issubclass(cls, StringDeltaEvent)]
)


def _compute_fingerprint(event: Event) -> int:
    if type(event) in _STRING_DELTA_CLASSES:  # the padding may differ when a delta is sent again
        return hash((event.sequence_number, event.delta, event.item_id, event.output_index))
    return hash(event._source)
