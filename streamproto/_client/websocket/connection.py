"""`Connection`, the public entry point for the client side of a WebSocket.

mypyc drops docstrings and signatures, so this module is not compiled. It validates the caller's arguments,
and delegates to `reader.py` and `router.py`.
"""

from collections.abc import Iterator
from types import EllipsisType
from typing import overload

from ..._codec.messages import Message
from ..._json.codec import Json
from ..._result.result import Result
from ..._state.policy import Mode, RuleNames, ViolationCallback, check_reader_options, get_policy
from ..._util.arguments import check_optional_string, reject_argument
from ..._util.closing import Closeable
from ..._util.text import escape_text
from ...errors import UsageError
from ...events import Event
from ...frames import (
    BufferFrame,
    CreateFrame,
    Frame,
    InjectFrame,
    InterruptFrame,
    SteerFrame,
    SteerInput,
    UnknownFrame,
)
from ...items import ServerError
from ...limits import DEFAULT_LIMITS, Limits
from ...rules import Violation
from .continuation import Outputs, build_continuation
from .reader import ConnectionReader
from .records import Command, ErrorReport, Record, Steer, SteerState, Turn
from .router import Router


class Connection(Closeable):
    """Tracks every response, steer and command on one WebSocket.

    Each sending method returns a record, whose `message` is the text to send on the socket. A method that
    raises has changed nothing. As a context manager it closes at the end of the block, and never replaces an
    exception with its own.

    Args:
        mode: As for `ResponseStream`.
        allow: As for `ResponseStream`.
        forbid: As for `ResponseStream`.
        limits: The limits on the input. All responses share `max_held_bytes`.
        on_violation: Called with each new violation when it is found.
        keep_unknown: In repair mode, whether to deliver events of unknown types.

    Raises:
        UsageError: An argument has a wrong type, or names no mode or rule.
    """

    def __init__(
        self,
        *,
        mode: Mode = "strict",
        allow: RuleNames = (),
        forbid: RuleNames = (),
        limits: Limits = DEFAULT_LIMITS,
        on_violation: ViolationCallback | None = None,
        keep_unknown: bool = True,
    ) -> None:
        check_reader_options(limits, on_violation=on_violation)
        self._router = Router(get_policy(mode, allow, forbid, keep_unknown), limits, on_violation)
        self._reader = ConnectionReader(self._router)

    def __repr__(self) -> str:
        router = self._router
        state = "open"
        if router.connection_error is not None:
            state = "failed"
        elif self._reader.is_closed:
            state = "closed"
        running_count = len(router.turns.get_active_turns())
        unsettled_count = sum(not steer.is_settled for steer in router.steers.retained)
        return (
            f"<{type(self).__name__} state={state!r} running_responses={running_count} "
            f"pending_requests={len(router.pending.get_requests())} unsettled_steers={unsettled_count}>"
        )

    # Sending

    def create(self, **params: object) -> Turn:
        """Request a response.

        Args:
            **params: The fields of the request. `stream_id` names its lane, and `generate=False` makes it a
                warm-up.

        Returns:
            The turn, whose `message` is the text to send.

        Raises:
            InvalidFrame: `params` is invalid.
            UsageError: The connection has ended.
        """
        return self.send(CreateFrame(params))

    def steer(self, input: SteerInput, previous_response_id: Turn | str | EllipsisType = ...) -> Steer:
        """Add the user's input to a running response.

        Args:
            input: A string, or user messages.
            previous_response_id: The response's turn or id. The default is the only running response.

        Returns:
            The steer, whose `message` is the text to send.

        Raises:
            InvalidFrame: `input` is invalid.
            UsageError: The response is ambiguous or has no id yet, or the connection has ended.
        """
        target_id = self._resolve_response_id("previous_response_id", previous_response_id)
        return self.send(SteerFrame(previous_response_id=target_id, input=input))

    def interrupt(self, response_id: Turn | str | EllipsisType = ...) -> Command:
        """Stop a response and discard its unfinished items. Only some servers support this.

        Args:
            response_id: The response's turn or id. The default is the only running response.

        Returns:
            The command, whose `message` is the text to send.

        Raises:
            InvalidFrame: `response_id` is empty, or has a wrong type.
            UsageError: The response is ambiguous or has no id yet, or the connection has ended.
        """
        return self.send(InterruptFrame(response_id=self._resolve_response_id("response_id", response_id)))

    def _resolve_response_id(self, parameter: str, target: Turn | str | EllipsisType) -> str:
        if target is ...:
            states = self._router.turns.get_active_turns()
            if len(states) != 1:
                raise UsageError(f"{parameter} is required, because {len(states)} responses are running")
            target = states[0].turn
        response_id = target.id if isinstance(target, Turn) else target
        if response_id is None:
            raise UsageError(f"{parameter} is None, or its response has no id yet: wait for response.created")
        return response_id

    def continue_with(self, subject: Turn | Steer, outputs: Outputs, **params: object) -> Turn:
        """Send the tool outputs that a finished turn, or a steer of it, waits for.

        The create has the parent's lane and settings, except for a `tool_choice` that forces a call. Queued
        steers are not sent again.

        Args:
            subject: The turn, or one of its queued steers.
            outputs: The output for each `call_id`, or a list of output items. An async call may be omitted,
                and answered in any later continuation.
            **params: Fields that override the parent's settings. `input` is appended to the outputs.

        Returns:
            The new turn, whose `message` is the text to send.

        Raises:
            InvalidFrame: `outputs` or `params` is not valid in a frame.
            UsageError: `outputs` does not match the calls, `params` names a lane or a parent, the response
                has been continued already, or the connection has ended.
        """
        if not isinstance(subject, (Turn, Steer)):
            reject_argument("subject", subject, "a Turn or a Steer")
        if isinstance(subject, Steer) and subject.state is SteerState.COMMITTED:
            raise UsageError("subject is a committed steer: continue the turn that it was committed into")
        frame = build_continuation(subject, outputs, params)
        parent = subject.target if isinstance(subject, Steer) else subject
        parent_id = frame.previous_response_id if parent is None else parent.id
        if self._router.lanes.has_pending_continuation(parent_id, frame.stream_id):
            raise UsageError(
                f"a continuation of {escape_text(str(parent_id))} has been sent, and applies all its steers"
            )
        self._check_open()
        return self._router.lanes.add_request(frame, parent)

    @overload
    def send(self, frame: CreateFrame) -> Turn: ...
    @overload
    def send(self, frame: SteerFrame) -> Steer: ...
    @overload
    def send(self, frame: InjectFrame | InterruptFrame | BufferFrame | UnknownFrame) -> Command: ...
    @overload
    def send(self, frame: Frame) -> Record: ...
    def send(self, frame: Frame) -> Record:
        """Record that a frame of any type is being sent.

        Args:
            frame: The frame. `decode_frame` converts JSON text or a dict to one.

        Returns:
            A `Turn` for a create, a `Steer` for a steer, and otherwise a `Command`.

        Raises:
            UsageError: `frame` is not a frame, or the connection has ended.
        """
        if not isinstance(frame, Frame):
            reject_argument("frame", frame, "a Frame, such as decode_frame() returns")
        self._check_open()
        return self._router.add_request(frame)

    def _check_open(self) -> None:
        if self._reader.is_closed:
            raise UsageError("the connection has ended: close() has been called")
        if (error := self._router.connection_error) is not None:
            raise UsageError(f"the connection has ended: the server sent {error.code}")

    # Receiving

    def feed(self, message: Message) -> Iterator[Event]:
        """Process one complete message from the server. The records are updated even if you do not iterate.

        Args:
            message: JSON text, as a string or bytes, or the parsed dict.

        Returns:
            An iterator of the message's event. In repair mode it can have any number of events.

        Raises:
            ProtocolError: From the iterator, once for each fatal violation. If the iterator is dropped, the
                next one or `close` raises it. That response is then invalid and its later events are
                dropped, but the connection stays usable.
            UsageError: `message` has an unsupported type, or the connection is closed.
        """
        return self._reader.feed(message)

    def close(self) -> list[Event]:
        """Record that the socket has closed. Unsettled steers and commands become `unknown`.

        Returns:
            The undelivered events, and in repair mode those that end the truncated responses.

        Raises:
            TruncatedStream: In strict mode, a response has not ended.
            ProtocolError: An earlier fatal violation has not been raised yet.
        """
        return self._reader.close()

    def _close_at_exit(self) -> None:
        self._reader.requeue_events(self.close())

    def reclaim_input(self, stream_id: str | EllipsisType | None = ...) -> list[Json]:
        """Remove and return the input of the steers that no successful response contains.

        These steers are `failed` or `unknown`, or their response has failed or was truncated.

        Args:
            stream_id: The lane of the steers. None is the default lane. It is required if several lanes
                have such steers.

        Returns:
            The user messages in the order sent, for the `input` of the next create.

        Raises:
            UsageError: `stream_id` is omitted, and several lanes have such steers.
        """
        tracker = self._router.steers
        steers = [steer for steer in tracker.get_unapplied_steers() if stream_id in (..., steer.stream_id)]
        if len({steer.stream_id for steer in steers}) > 1:
            raise UsageError("stream_id is required, because several lanes have input to reclaim")
        for steer in steers:
            tracker.reclaim_steer(steer)
        return [message for steer in steers for message in steer.to_input()]

    # State

    @property
    def idle(self) -> bool:
        """Whether the server will send nothing more until the client sends a frame.

        A steer that waits for tool outputs leaves the connection idle, even before `response.steer.pending`,
        which the server may skip. So does a steer whose target has failed.
        """
        if self._reader.is_closed or self._router.connection_error is not None:
            return True
        return not self._router.expects_events()

    def turn(self, stream_id: str | None = None) -> Turn | None:
        """Get the running or latest turn of a lane, to which the event just fed belongs.

        Args:
            stream_id: The lane. None is the default lane.

        Returns:
            The turn, or before the lane's first response its oldest create. None if it has neither.

        Raises:
            UsageError: `stream_id` is neither a string nor None.
        """
        check_optional_string("stream_id", stream_id)
        state = self._router.turns.latest_by_lane.get(stream_id)
        if state is not None:
            return state.turn
        return next(iter(self._router.pending.get_creates(stream_id)), None)

    def result(self, response_id: str) -> Result | None:
        """Get the result of a running or recent response.

        Args:
            response_id: The response's id.

        Returns:
            The result, or None if the response is unknown or has been evicted.

        Raises:
            UsageError: `response_id` is neither a string nor None.
        """
        check_optional_string("response_id", response_id)
        turn = self._router.lanes.find_turn(response_id)
        return None if turn is None else turn.result

    @property
    def steers(self) -> list[Steer]:
        """Every unsettled steer and the recent settled ones, in the order sent."""
        return list(self._router.steers.retained)

    @property
    def errors(self) -> list[ErrorReport]:
        """The recent `error` events, each with the record that it concerns."""
        return self._router.errors.get_reports()

    @property
    def error(self) -> ServerError | None:
        """The error with which the server has ended the whole connection, or None."""
        return self._router.connection_error

    @property
    def violations(self) -> list[Violation]:
        """The violations that belong to no response. Those of a response are in its `result`."""
        return [record.to_violation() for record in self._router.violations.records]
