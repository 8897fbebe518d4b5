"""`ServerConnection`, the public entry point for the server side of one WebSocket.

It validates the caller's arguments, and dispatches each frame: a create to the `LaneScheduler`, and a steer,
inject or interrupt to the `CommandHandler`.
"""

from collections.abc import Callable, Mapping

from .._codec.client_frames import decode_frame_bytes
from .._codec.messages import Message, encode_message
from .._json.codec import Json
from .._state.outcome import Outcome
from .._util.arguments import (
    check_callable,
    check_instance,
    check_optional_string,
    check_string,
    reject_argument,
)
from .._util.budget import MemoryBudgetExceeded
from .._writer.writer import ResponseWriter
from ..errors import InvalidFrame, LimitExceeded, UsageError
from ..events import Event
from ..frames import CreateFrame, Frame, InjectFrame, InterruptFrame, SteerFrame
from ..frames._checks import is_stream_id
from ..limits import DEFAULT_LIMITS, Limits
from ..rules import LIMIT_EXCEEDED, Violation
from ._commands import CommandHandler
from ._errors import RequestRefused, build_limit_rejection, format_value
from ._job import Job
from ._records import QueuedSteer, ResponseRecord
from ._registry import ResponseRegistry
from ._replies import build_error_event
from ._requests import extract_settings
from ._scheduler import LaneScheduler
from ._store import ResponseStore


class ServerConnection:
    """Tracks the protocol state of one WebSocket for a server, which then only has to generate the output.

    Pass each message to `receive`. Call `advance` after that, and whenever a writer has ended. Send all
    events in the order in which they were returned. To use your own queue and history instead, call `feed`,
    `respond`, `accept`, `queued`, `pending` and `reject`.

    Args:
        limits: The limits on a frame, and on the memory that the connection retains.
        store: A store for the responses, so that another connection or an HTTP request can continue them.
        writer_options: Called with the settings of each response that `advance` begins. It returns keyword
            arguments for the `ResponseWriter`, such as `id` or `model`.

    Raises:
        UsageError: An argument has a wrong type.
    """

    def __init__(
        self,
        *,
        limits: Limits = DEFAULT_LIMITS,
        store: ResponseStore | None = None,
        writer_options: Callable[[Json], Mapping[str, object]] = lambda settings: {},
    ) -> None:
        check_instance("limits", limits, Limits)
        check_callable("writer_options", writer_options)
        if store is not None:
            check_instance("store", store, ResponseStore)
        self._limits = limits
        self._registry = ResponseRegistry(limits.max_held_bytes, store)
        self._commands = CommandHandler(self._registry)
        self._scheduler = LaneScheduler(self._registry, self._commands, writer_options)
        self._message_count = 0

    def __repr__(self) -> str:
        # Reprs reach logs, so this has only counts, and nothing that a client sent.
        return (
            f"<ServerConnection lanes={self._scheduler.count_lanes()} "
            f"queued_requests={self._scheduler.count_queued_requests()} "
            f"running_responses={self._registry.running_count}>"
        )

    def receive(self, message: Message) -> list[Event]:
        """Process one message: `feed` it, and then `accept` its frame or `reject` an invalid one.

        Args:
            message: A complete WebSocket message, as text, bytes or a dict.

        Returns:
            The immediate replies. The reply to a queued create comes from `advance`.

        Raises:
            LimitExceeded: Not even the rejection of a create fits in `max_held_bytes`. Close the socket.
            UsageError: `message` has an unsupported type.
        """
        try:
            (frame,) = self.feed(message)
        except InvalidFrame as error:
            return self.reject(error)
        return self.accept(frame)

    def feed(self, message: Message) -> list[Frame]:
        """Decode one message without applying it, so that you can choose between `accept` and `reject`.

        Args:
            message: A complete WebSocket message, as text, bytes or a dict.

        Returns:
            A list of one frame.

        Raises:
            InvalidFrame: The message is malformed or exceeds a limit. Pass the exception to `reject`.
            UsageError: `message` has an unsupported type.
        """
        self._message_count += 1
        return [decode_frame_bytes(encode_message(message), self._limits)]

    def accept(self, frame: Frame) -> list[Event]:
        """Apply a steer, inject or interrupt, or queue a create for `advance`.

        Args:
            frame: A frame from `feed`.

        Returns:
            The immediate replies. If the frame cannot be applied, they are those of `reject`.

        Raises:
            LimitExceeded: As for `receive`.
            UsageError: `frame` is not a `Frame`, or is a steer that is already queued.
        """
        check_instance("frame", frame, Frame)
        try:
            return self._dispatch_frame(frame)
        except RequestRefused as error:
            # A rejection may be queued, and its traceback would retain the frame outside the memory budget.
            rejection = error.with_traceback(None)
        except MemoryBudgetExceeded as error:
            rejection = build_limit_rejection(error)
        return self._reject_frame(frame, rejection)

    def _dispatch_frame(self, frame: Frame) -> list[Event]:
        match frame:
            case CreateFrame():
                self._scheduler.enqueue_create(frame)
                return []
            case SteerFrame():
                return self._commands.handle_steer(frame)
            case InjectFrame():
                return self._commands.handle_inject(frame)
            case InterruptFrame():
                return self._commands.handle_interrupt(frame)
            case _:
                message = f"This server does not support frames with type={format_value(frame.type)}."
                raise RequestRefused("unsupported_frame", message, "type")

    def reject(
        self,
        frame: Frame | InvalidFrame,
        code: str = "invalid_input",
        message: str = "",
        *,
        status: int = 400,
        param: str | None = None,
    ) -> list[Event]:
        """Reject a frame, or the `InvalidFrame` that `feed` raised.

        Args:
            frame: The frame or exception. A steer can be rejected after it was accepted.
            code: The error code. An invalid `stream_id` has the code `invalid_stream_id` regardless.
            message: The error message. It defaults to that of the `InvalidFrame`, or to the words of `code`.
            status: The HTTP status code, for an `error` event.
            param: The field that caused the error, for an `error` event. It defaults to the `path` of the
                `InvalidFrame`.

        Returns:
            `response.steer.failed` with the input for a steer, the `failed` event of an inject or interrupt,
            and otherwise an `error`. On a lane that `accept` has queued a create on, the error for a create
            is queued too: the list is empty, and `advance` returns the error in request order.

        Raises:
            LimitExceeded: As for `receive`.
            UsageError: An argument has a wrong type.
        """
        if not isinstance(frame, (Frame, InvalidFrame)):
            reject_argument("frame", frame, "a Frame or an InvalidFrame")
        if not isinstance(status, int):
            reject_argument("status", status, "an integer")
        check_string("code", code)
        check_optional_string("message", message)
        check_optional_string("param", param)

        if isinstance(frame, InvalidFrame):
            message = message or str(frame)
            param = param or frame.path or None
            # On a steer, `stream_id` is an unexpected field whatever its value.
            if param == "stream_id" and _get_frame_fields(frame).get("type") != SteerFrame.type:
                code = "invalid_stream_id"
        message = message or code.replace("_", " ")
        return self._reject_frame(frame, RequestRefused(code, message, param, status))

    def _reject_frame(self, frame: Frame | InvalidFrame, rejection: RequestRefused) -> list[Event]:
        """Reply in the form that the client expects for the frame's type, as far as that can be read."""
        fields = _get_frame_fields(frame)
        # If the type cannot be read, the frame may be a create whose client waits for a reply on its lane.
        frame_type = fields.get("type", CreateFrame.type)
        parent_id = fields.get("previous_response_id")
        response_id = fields.get("response_id")

        if frame_type == SteerFrame.type and isinstance(parent_id, str):
            return self._commands.reject_steer(frame, parent_id, fields.get("input"), rejection)
        if isinstance(frame, InjectFrame):
            return self._commands.reject_inject(frame.response_id, fields["input"], rejection)
        if frame_type == InterruptFrame.type and isinstance(response_id, str):
            return self._commands.reject_interrupt(response_id, rejection)

        stream_id = fields["stream_id"] if is_stream_id(fields.get("stream_id")) else None
        # A create with an invalid `stream_id` is on no lane, not on the default one.
        is_on_existing_lane = self._scheduler.has_lane(stream_id) and rejection.code != "invalid_stream_id"
        if frame_type != CreateFrame.type or not is_on_existing_lane:
            return [build_error_event(stream_id, rejection)]
        try:
            self._scheduler.enqueue_rejection(stream_id, parent_id, rejection)
        except MemoryBudgetExceeded as error:
            raise self._build_limit_error(error) from None
        return []

    def advance(self) -> tuple[list[Event], list[Job]]:
        """Begin the next response on each free lane. At most 16 responses of a connection run at a time.

        Returns:
            The events to send, and the jobs for the model. The events are the errors for rejected creates,
            the complete responses to warm-ups, and `pending` or `failed` for steers whose target has ended.

        Raises:
            UsageError: `writer_options` returned an invalid option, or the `id` of an earlier response.
        """
        return self._scheduler.advance_lanes()

    # For a server that has its own queue and history, and so does not call `advance`

    def respond(self, frame: CreateFrame | SteerFrame, **options: object) -> ResponseWriter:
        """Begin a response immediately. Unlike `advance`, this does not validate the request.

        The steers that are queued on its parent are committed to it, so read them with `queued` first.

        Args:
            frame: A create, or a queued steer whose target gets an automatic successor.
            options: Keyword arguments for the `ResponseWriter`. A successor inherits them, except `id`,
                `created_at` and `previous_response_id`.

        Returns:
            The writer of the response, on the frame's lane. It has not been started.

        Raises:
            LimitExceeded: The response does not fit in `max_held_bytes`.
            UsageError: A response is running on the lane, the steer is not queued, or an argument is invalid.
        """
        if not isinstance(frame, (CreateFrame, SteerFrame)):
            reject_argument("frame", frame, "a CreateFrame or a SteerFrame")
        try:
            if isinstance(frame, SteerFrame):
                return self._respond_to_steer(frame, options).writer
            return self._respond_to_create(frame, options).writer
        except MemoryBudgetExceeded as error:
            raise self._build_limit_error(error) from None

    def _respond_to_steer(self, frame: SteerFrame, options: Mapping[str, object]) -> Job:
        target, _ = self._get_queued_steer(frame)
        self._ensure_lane_is_free(target.stream_id)
        return self._scheduler.begin_successor(target, lambda settings: options)

    def _respond_to_create(self, frame: CreateFrame, options: Mapping[str, object]) -> Job:
        self._ensure_lane_is_free(frame.stream_id)
        settings = extract_settings(frame.params)
        # The request has not been validated, and the writer requires a string.
        if not isinstance(settings.get("model"), str):
            settings["model"] = ""
        history = self._registry.build_unvalidated_history(frame.stream_id, frame.params)
        return self._registry.begin_response(frame.stream_id, settings, history, options)

    def _ensure_lane_is_free(self, stream_id: str | None) -> None:
        latest = self._registry.get_latest_record(stream_id)
        if latest is None or latest.writer is None:
            return
        if latest.writer.result.outcome is Outcome.IN_PROGRESS:
            raise UsageError(
                f"the response {latest.id!r} is running on stream_id={stream_id!r}: end its writer first"
            )
        # It has sent an `error` but no terminal event, so the writer has not called `end_response`.
        self._registry.end_response(latest)

    def queued(self, response_id: str) -> list[SteerFrame]:
        """Get the steers that were accepted for a response, and are neither committed nor failed.

        Args:
            response_id: The id of the response.

        Returns:
            The frames, in the order in which they were accepted. The list is empty for an unknown response.
        """
        record = self._registry.get_record(response_id)
        if record is None:
            return []
        return [steer.frame for steer in record.steers.values()]

    def pending(self, frame: SteerFrame) -> list[Event]:
        """Tell the client that a queued steer waits for the outputs of its target's calls.

        Args:
            frame: The steer, as it was passed to `accept`.

        Returns:
            The `response.steer.pending` event.

        Raises:
            UsageError: The steer is not queued or is already pending, or its target has not ended with calls
                for the client.
        """
        target, steer = self._get_queued_steer(frame)
        if not target.required_input:
            raise UsageError(
                f"the steer {steer.id!r} cannot be pending: previous_response_id={target.id!r} "
                "has not ended with calls for the client"
            )
        if id(frame) not in target.unannounced_steers:
            raise UsageError(f"frame is the steer {steer.id!r}, which is already pending")
        return self._commands.report_steer_pending(target, steer)

    def _get_queued_steer(self, frame: SteerFrame) -> tuple[ResponseRecord, QueuedSteer]:
        """Return the target of `frame`, and its entry in the target's steers."""
        check_instance("frame", frame, SteerFrame)
        target = self._registry.get_record(frame.previous_response_id)
        if target is None or id(frame) not in target.steers:
            raise UsageError(
                f"frame is not queued on previous_response_id={format_value(frame.previous_response_id)}: "
                "it was never accepted, or is committed or failed"
            )
        return target, target.steers[id(frame)]

    def _build_limit_error(self, error: MemoryBudgetExceeded) -> LimitExceeded:
        # `respond` may be called with a frame that did not come from `feed`.
        message_index = max(0, self._message_count - 1)
        violation = Violation(LIMIT_EXCEEDED.name, LIMIT_EXCEEDED.severity, str(error), message_index)
        return LimitExceeded(violation)


def _get_frame_fields(frame: Frame | InvalidFrame) -> Json:
    """Return the JSON object of `frame`, or as much of it as could be read from an invalid one."""
    if isinstance(frame, InvalidFrame):
        return frame.received or {}
    return frame.to_dict()
