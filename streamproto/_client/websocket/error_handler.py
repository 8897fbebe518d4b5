"""Attributes each `error` event to the connection, a request or a response, and fails that.

An `error` event has no id, so the evidence is indirect. From strongest to weakest:

1. Some codes end the whole connection.
2. A numbered error or an internal server error belongs to the response that is running on its lane. The
   server has not looked at the requests that are queued behind that response.
3. Otherwise the error is the reply to a pending request. Its lane and its `param` narrow the candidates.
4. If no request can have caused it, it has ended a running response.
5. If no response is running either, it fails the lane's latest response, as it would over HTTP.

If several candidates remain, the error is delivered at once and attributed later: among requests by
`pending.py`, and among responses by `response_errors.py`.
"""

from collections import deque
from collections.abc import Callable

from ..._json.structure import estimate_parsed_bytes
from ..._util.budget import MemoryBudgetExceeded, MemoryReservation
from ...events import ErrorEvent, Event, ResponseFailed, SteerFailed
from . import error_attribution
from .dispatcher import DecodedMessage, Dispatcher
from .pending import PendingRequests
from .placeholders import build_error_event, truncate_error_event
from .records import ErrorReport, ErrorScope, Record, Steer, SteerState
from .response_errors import AmbiguousResponseErrors, Candidate
from .steering import SteerTracker
from .stream_ids import StreamIdResolver
from .turn_registry import TurnRegistry
from .turn_state import TurnState

_MAX_REPORTS = 128


class ErrorHandler:
    """Handles the `error` events of one connection, and retains the recent reports.

    `on_connection_error` is called with each error that ends the connection.
    """

    def __init__(
        self,
        turns: TurnRegistry,
        pending: PendingRequests,
        steers: SteerTracker,
        stream_ids: StreamIdResolver,
        dispatcher: Dispatcher,
        reservation: MemoryReservation,
        on_connection_error: Callable[[ErrorEvent], None],
    ) -> None:
        self._turns = turns
        self._pending = pending
        self._steers = steers
        self._stream_ids = stream_ids
        self._dispatcher = dispatcher
        self._reservation = reservation
        self._on_connection_error = on_connection_error
        self._response_errors = AmbiguousResponseErrors(turns)
        self._reports: deque[tuple[ErrorReport, int]] = deque()  # each with its reserved bytes
        self._has_sent_unknown_frame = False
        self._may_answer_unknown_frame = False  # the next error may be the reply to it

    def get_reports(self) -> list[ErrorReport]:
        return [report for report, _ in self._reports]

    def record_unknown_frame(self) -> None:
        """Record that a frame was sent whose success has no known reply, so that it cannot be pending."""
        self._has_sent_unknown_frame = True
        self._may_answer_unknown_frame = True

    def expire_unknown_frame(self) -> None:
        """Record that all running responses have ended. An error for the frame would have come by now."""
        self._may_answer_unknown_frame = False

    def handle_error(self, event: ErrorEvent, message: DecodedMessage, output: list[Event]) -> None:
        """Deliver and attribute `event`, which was decoded as `message`, and add its report."""
        data = bytes(event.raw_json())
        byte_count = 5 * len(data) + estimate_parsed_bytes(data)
        try:
            self._reservation.reserve_bytes(byte_count)
        except MemoryBudgetExceeded as error:
            # The error must still end its request, or the caller would wait forever.
            self._dispatcher.report_exceeded_budget(event, error)
            message = event = truncate_error_event(event)
            byte_count = 0
        if error_attribution.ends_connection(event):
            self._dispatcher.deliver(None, message, output)
            self._on_connection_error(event)
            report = ErrorReport(event, ErrorScope.CONNECTION)
        else:
            report = self._attribute_error(event, message, output)
        self._reports.append((report, byte_count))
        if len(self._reports) > _MAX_REPORTS:
            self.evict_one()

    def evict_one(self) -> bool:
        """Evict the oldest report. Return False if there is none."""
        if not self._reports:
            return False
        report, byte_count = self._reports.popleft()
        if report in self._response_errors:  # it stays referenced there, outside the memory budget
            report.event = truncate_error_event(report.event)
        self._reservation.release_bytes(byte_count)
        return True

    # Attribution on arrival

    def _attribute_error(
        self, event: ErrorEvent, message: DecodedMessage, output: list[Event]
    ) -> ErrorReport:
        stream_id = event.stream_id or None
        default_scope = ErrorScope.LANE if stream_id else ErrorScope.UNKNOWN
        is_response_error = error_attribution.is_response_error(event)
        latest = self._stream_ids.get_latest_turn(stream_id)
        states = [
            state for state in self._turns.get_active_turns() if stream_id in (None, state.turn.stream_id)
        ]
        is_latest_running = latest in states
        if is_latest_running:
            states = [state for state in states if state is latest]
        steers = [] if is_latest_running else self._find_steers_awaiting_successor(stream_id)

        if not (is_response_error and is_latest_running):
            requests = self._find_requests(event, has_running_response=bool(states))
            if requests and is_response_error and states and _are_all_steers(requests):
                # An internal server error is as likely to end a response as to reject a steer.
                oldest_steers = self._pending.get_queue_heads("steer")
                steers += [steer for steer in oldest_steers if steer.suspected_error is None]
            elif requests:
                self._dispatcher.deliver(None, message, output)
                return self._pending.add_error(event, requests)
            elif self._may_answer_unknown_frame and not is_response_error:
                self._may_answer_unknown_frame = False
                self._dispatcher.deliver(None, message, output)
                return ErrorReport(event, default_scope)

        failed_state = self._find_failed_turn(event, states, steers, latest)
        if failed_state is not None:
            self._dispatcher.fail_turn(failed_state, message, output)
            return ErrorReport(event, ErrorScope.RESPONSE, failed_state.turn)
        self._dispatcher.deliver(None, message, output)
        report = ErrorReport(event, default_scope)
        if states or steers:
            self._response_errors.add_report(report, [*states, *steers])
        return report

    def _find_requests(self, event: ErrorEvent, *, has_running_response: bool) -> list[Record]:
        """Return the pending requests that `event` may have rejected."""
        requests = error_attribution.find_candidate_requests(event, self._pending)
        if requests or (has_running_response and error_attribution.is_response_error(event)):
            return requests
        requests = error_attribution.find_fallback_requests(event, self._pending)
        if has_running_response:  # it is likelier than a request that an earlier error may have rejected
            return [record for record in requests if record.suspected_error is None]
        return requests

    def _find_steers_awaiting_successor(self, stream_id: str | None) -> list[Steer]:
        """Return one steer for each successor that has not begun. A `stream_id` of None matches any lane."""
        steer_by_target_id: dict[str, Steer] = {}
        for steer in self._steers.awaiting_successor:
            if stream_id in (None, steer.stream_id) and not self._turns.is_lane_running(steer.stream_id):
                steer_by_target_id.setdefault(steer.previous_response_id, steer)
        return list(steer_by_target_id.values())

    def _find_failed_turn(
        self, event: ErrorEvent, states: list[TurnState], steers: list[Steer], latest: TurnState | None
    ) -> TurnState | None:
        """Return the one turn that `event` must have failed. `states` and `steers` are the candidates."""
        numbered_state = self._find_turn_by_sequence_number(event, states)
        if numbered_state is not None:
            return numbered_state
        if steers or len(states) > 1:
            return None
        if states:
            return states[0]

        if latest is None and not event.stream_id and len(self._turns.latest_by_lane) == 1:
            (latest,) = self._turns.latest_by_lane.values()
        if latest is None or not latest.response_ids:
            return None
        # Unless this connection tracks every request, the error may be the reply to an untracked one.
        tracks_all_requests = latest.is_requested and not self._has_sent_unknown_frame
        return latest if tracks_all_requests or error_attribution.is_response_error(event) else None

    def _find_turn_by_sequence_number(self, event: ErrorEvent, states: list[TurnState]) -> TurnState | None:
        """Return the only turn whose numbering `event` continues, among `states` or else the latest turns."""
        if not states:
            states = [
                state
                for stream_id, state in self._turns.latest_by_lane.items()
                if state.response_ids and (not event.stream_id or event.stream_id == stream_id)
            ]
        matches = [state for state in states if state.next_sequence_number == event.sequence_number]
        return matches[0] if len(matches) == 1 else None

    # Attribution by later events

    def defer_steer_failure(self, event: SteerFailed, steers: list[Steer]) -> None:
        """Record that one of `steers`, which have different targets, has failed."""
        error_event = build_error_event(event)
        if steers[0].state is SteerState.SENT:
            self._pending.add_error(error_event, [*steers])
        else:
            self._response_errors.add_report(ErrorReport(error_event, ErrorScope.UNKNOWN), steers)

    def match_failed_event(self, state: TurnState, event: ResponseFailed) -> None:
        self._response_errors.match_failed_event(state, event)

    def resolve_ambiguous_errors(self) -> None:
        """Fail each response or steer that an earlier error is now known to have ended."""
        for candidate, report in self._response_errors.resolve_errors():
            self._fail_candidate(candidate, report.event)

    def _fail_candidate(self, candidate: Candidate, event: ErrorEvent) -> None:
        if isinstance(candidate, TurnState):
            self._dispatcher.fail_turn_with_delivered_error(candidate, event)
        elif candidate.state is SteerState.SENT:
            self._pending.add_error(event, [candidate])
        elif candidate in self._steers.awaiting_successor:  # it represents all the steers of its target
            self._steers.reject_successor((candidate.previous_response_id,), event.error)
        elif not candidate.is_settled:
            self._steers.reject_steer(candidate, event.error)


def _are_all_steers(records: list[Record]) -> bool:
    return all(isinstance(record, Steer) for record in records)
