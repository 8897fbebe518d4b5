"""What all the responses of one stream or connection share."""

from collections.abc import Callable
from typing import Final, final

from .._util.budget import MemoryBudget
from ..limits import Limits
from ..rules import Violation

# Decoded JSON takes at most about 50 times its size, so unmeasured events take under 2% of `max_held_bytes`.
_UNMEASURED_DIVISOR: Final = 4096


@final
class Policy:
    """How a reader reacts to violations.

    Attributes:
        fatal_rules: The names of the rules that raise.
        audits: Whether to check what other clients need but the result does not depend on.
        repairs: Whether to deliver a rewritten stream.
        keeps_unknown: Whether the rewritten stream has the events of unknown types.
    """

    __slots__ = ("audits", "fatal_rules", "keeps_unknown", "repairs")

    def __init__(
        self,
        fatal_rules: frozenset[str],
        audits: bool = False,
        repairs: bool = False,
        keeps_unknown: bool = True,
    ) -> None:
        self.fatal_rules = fatal_rules
        self.audits = audits
        self.repairs = repairs
        self.keeps_unknown = keeps_unknown


@final
class Context:
    """A reader's settings, its memory budget, and the location of the message that it is reading.

    Attributes:
        index: The number of earlier events. The owner of the context advances it.
        offset: The offset of the current SSE block, or None for other transports.
        unmeasured_bytes: How many more bytes of JSON the handlers may retain without reserving memory. They
            subtract each event's size, and reserve once this is negative. A short stream never gets there.
    """

    __slots__ = (
        "_callback_error",
        "budget",
        "index",
        "limits",
        "offset",
        "on_violation",
        "policy",
        "unmeasured_bytes",
    )

    def __init__(
        self,
        policy: Policy,
        limits: Limits,
        on_violation: Callable[[Violation], object] | None = None,
        evict_one: Callable[[], bool] | None = None,
    ) -> None:
        self.policy = policy
        self.limits = limits
        self.on_violation = on_violation
        self.budget = MemoryBudget(limits.max_held_bytes, evict_one, 2 if policy.repairs else 1)
        self.unmeasured_bytes: int = limits.max_held_bytes // _UNMEASURED_DIVISOR
        self.index = 0
        self.offset: int | None = None
        self._callback_error: Exception | None = None

    def call_on_violation(self, violation: Violation) -> None:
        """Call `on_violation`. Its exception is deferred, so that it cannot abort a half-processed event."""
        if self.on_violation is None:
            return
        try:
            self.on_violation(violation)
        except Exception as error:
            if self._callback_error is None:
                self._callback_error = error

    def pop_callback_error(self) -> Exception | None:
        """Return and clear the first exception that `on_violation` has raised since the last call."""
        error = self._callback_error
        self._callback_error = None
        return error
