"""`Accumulator`, the public entry point for events that are already framed.

mypyc drops docstrings and signatures, so this module is not compiled. It validates the caller's arguments,
and delegates to `tracker.py`.
"""

from typing import Literal

from ..._result.result import Result
from ..._state.context import Context
from ..._state.policy import RuleNames, ViolationCallback, check_reader_options, get_policy
from ..._util.closing import Closeable
from ...errors import UsageError
from ...limits import DEFAULT_LIMITS, Limits
from .tracker import UpdateTracker
from .update import Update


class Accumulator(Closeable):
    """Follows one response, for events from a stream, a connection, a log or the official SDK.

    It checks the same rules as `ResponseStream`, and is a context manager in the same way.

    Args:
        mode: As for `ResponseStream`, except that `repair` is not available.
        allow: As for `ResponseStream`.
        forbid: As for `ResponseStream`.
        starting_after: As for `ResponseStream`.
        limits: As for `ResponseStream`.
        on_violation: As for `ResponseStream`.

    Raises:
        UsageError: An argument has a wrong type, or names no mode or rule.
    """

    __slots__ = ("_tracker",)

    def __init__(
        self,
        *,
        mode: Literal["strict", "tolerant", "audit"] = "strict",
        allow: RuleNames = (),
        forbid: RuleNames = (),
        starting_after: int | None = None,
        limits: Limits = DEFAULT_LIMITS,
        on_violation: ViolationCallback | None = None,
    ) -> None:
        check_reader_options(limits, starting_after, on_violation)
        policy = get_policy(mode, allow, forbid)
        if policy.repairs:
            raise UsageError(
                "mode='repair' is not available, because repair can turn one event into several: "
                "add the events of a ResponseStream(mode='repair')"
            )
        self._tracker = UpdateTracker(Context(policy, limits, on_violation), starting_after)

    def __repr__(self) -> str:
        machine = self._tracker.receiver.machine
        return (
            f"<Accumulator outcome={machine.state.outcome.value!r} events={machine.context.index} "
            f"items={len(machine.state.get_items())} closed={self._tracker.is_closed}>"
        )

    @property
    def result(self) -> Result:
        """The result so far. It is a live view, and is never ahead of the last `add`."""
        return self._tracker.receiver.get_result()

    def add(self, event: object) -> Update:
        """Process the next event.

        Args:
            event: An `Event`, JSON text, a dict, or one of the official SDK's event objects.

        Returns:
            The decoded event, with its item and the text so far.

        Raises:
            ProtocolError: `event` violates a fatal rule. Later calls raise it again.
            UsageError: `event` has another type or is not JSON data, or the accumulator is closed.
        """
        return self._tracker.add(event)

    def close(self) -> None:
        """End the input. This is what detects a truncated response.

        Raises:
            TruncatedStream: In strict mode, the response has not ended.
            ProtocolError: Another fatal violation has occurred.
        """
        self._tracker.close()

    def _close_at_exit(self) -> None:
        self.close()
