"""`transcripts`, which draws the messages of a WebSocket in both directions, with their expected results."""

from enum import Enum, auto

import attrs
from hypothesis import strategies as st

from ..._client.websocket.records import SteerState
from ..._state.outcome import Outcome
from .._framing import CANONICAL_FRAMING, Json, number_events
from .._generation.builders import ItemBuilder, build_lifecycle_event, join_text_deltas
from .._generation.interleaving import draw_interleaving
from .._generation.items import draw_item
from .source import HypothesisSource
from .steers import STEER_INPUTS
from .text import DELTA_TEXTS


@attrs.frozen
class Transcript:
    """The messages of one connection in the order that the client observes, and their expected results.

    Attributes:
        messages: Pairs of the sender, `client` or `server`, and the JSON text.
        steers: The final state of each steer, in the order in which they were sent.
        texts: The output text of each response, by its id.
        outcomes: The outcome of each response, by its id.
    """

    messages: list[tuple[str, str]]
    steers: list[SteerState]
    texts: dict[str, str]
    outcomes: dict[str, Outcome]


class _Scenario(Enum):
    """Whether a response is steered, and what the server does with the steer."""

    NO_STEER = auto()
    ENDS_EARLY = auto()  # accepted; the response ends as `steered`, and has a successor
    COMPLETES = auto()  # accepted; the response completes, and has a successor
    PENDING = auto()  # accepted; the response ends with a call, and the client continues it
    REJECTED = auto()  # fails without being accepted
    SUCCESSOR_FAILS = auto()  # accepted, and fails after the terminal event
    TOO_LATE = auto()  # reaches the server after the response has completed


_COMMITTING_SCENARIOS = (_Scenario.ENDS_EARLY, _Scenario.COMPLETES, _Scenario.PENDING)
_DELTA_LISTS = st.lists(DELTA_TEXTS, max_size=3)
# Each response has one item, at index 0, and `ItemBuilder` derives a `call_id` from the index.
_CALL_ID = "call_0"


@attrs.frozen
class _Message:
    """One message of a transcript. `steer_state` is the final state of a steer, and otherwise None."""

    sender: str
    fields: Json
    steer_state: SteerState | None = None


@attrs.define
class _LaneBuilder:
    """Collects the messages of one lane, and the expected text and outcome of its responses."""

    draw: st.DrawFn
    stream_id: str | None
    messages: list[_Message] = attrs.field(factory=list)
    texts: dict[str, str] = attrs.field(factory=dict)
    outcomes: dict[str, Outcome] = attrs.field(factory=dict)

    def add_turn(self, scenario: _Scenario) -> None:
        """Add a create and its response, and then the successor if a steer is committed."""
        self._add_create()
        response_id = self._add_response(scenario, parent_id=None)
        if scenario is _Scenario.PENDING:
            call_output = {"type": "function_call_output", "call_id": _CALL_ID, "output": "ok"}
            self._add_create(previous_response_id=response_id, input=[call_output])
        if scenario in _COMMITTING_SCENARIOS:
            self._add_response(_Scenario.NO_STEER, parent_id=response_id)

    def _add_create(self, **fields: object) -> None:
        frame = {"type": "response.create", "model": "test-model", "input": "a", **fields}
        self.messages.append(_Message("client", self._add_stream_id(frame)))

    def _add_response(self, scenario: _Scenario, parent_id: str | None) -> str:
        """Add the events of one response, with the steer and replies of `scenario`. Return its id."""
        response_id = f"resp_{self.stream_id or 'default'}_{len(self.texts)}"
        item_kind = "function_call" if scenario is _Scenario.PENDING else "message"
        builder = draw_item(HypothesisSource(self.draw, _DELTA_LISTS), item_kind, 0)
        outcome = Outcome.INCOMPLETE if scenario is _Scenario.ENDS_EARLY else Outcome.COMPLETED
        events = _build_response_events(response_id, parent_id, builder, outcome)
        self.texts[response_id] = join_text_deltas(builder.events)
        self.outcomes[response_id] = outcome

        steer_input = None if scenario is _Scenario.NO_STEER else self.draw(STEER_INPUTS)
        # The client steers after `response.created` and before the terminal event.
        # Moving this draw below the early return would change the examples of every seed.
        steer_index = self.draw(st.integers(1, len(events) - 1))
        if scenario is _Scenario.NO_STEER:
            self.messages += self._build_server_messages(events)
            return response_id

        steer_frame = {"type": "response.steer", "previous_response_id": response_id, "input": steer_input}
        # A steer that ends the response early must be accepted before the terminal event.
        last_reply_index = len(events) - 1 if scenario is _Scenario.ENDS_EARLY else len(events)
        reply_index = self.draw(st.integers(steer_index, last_reply_index))
        _insert_steer_replies(events, reply_index, scenario, steer_frame, builder.item)
        messages = self._build_server_messages(events)
        steer_state = SteerState.COMMITTED if scenario in _COMMITTING_SCENARIOS else SteerState.FAILED
        messages.insert(steer_index, _Message("client", steer_frame, steer_state))
        self.messages += messages
        return response_id

    def _build_server_messages(self, events: list[Json]) -> list[_Message]:
        return [_Message("server", self._add_stream_id(event)) for event in number_events(events)]

    def _add_stream_id(self, fields: Json) -> Json:
        if self.stream_id is None:
            return fields
        return fields | {"stream_id": self.stream_id}


def _build_response_events(
    response_id: str, parent_id: str | None, builder: ItemBuilder, outcome: Outcome
) -> list[Json]:
    created_event = build_lifecycle_event("created", response_id, previous_response_id=parent_id)
    terminal_event = build_lifecycle_event(
        outcome.value,
        response_id,
        previous_response_id=parent_id,
        output=[builder.item],
        incomplete_details={"reason": "steered"} if outcome is Outcome.INCOMPLETE else None,
    )
    return [created_event, *builder.events, terminal_event]


def _insert_steer_replies(
    events: list[Json], reply_index: int, scenario: _Scenario, steer_frame: Json, item: Json
) -> None:
    """Insert the replies to `steer_frame` into the `events` of its target, whose output is `item`.

    The first reply is at `reply_index`, unless it has to follow the terminal event. A second one is last.
    """
    response_id = steer_frame["previous_response_id"]
    # Only an accepted steer has an id.
    rejected_reference = {"previous_response_id": response_id}
    accepted_reference = {"id": f"steer_{response_id}", "previous_response_id": response_id}
    if scenario is _Scenario.TOO_LATE:
        events.append(_build_steer_failed("response_already_completed", rejected_reference, steer_frame))
        return
    if scenario is _Scenario.REJECTED:
        failed_event = _build_steer_failed("too_many_pending_steers", rejected_reference, steer_frame)
        events.insert(reply_index, failed_event)
        return

    events.insert(reply_index, {"type": "response.steer.accepted", "steer": accepted_reference})
    if scenario is _Scenario.SUCCESSOR_FAILS:
        events.append(_build_steer_failed("successor_creation_failed", accepted_reference, steer_frame))
    elif scenario is _Scenario.PENDING:
        pending_event = {
            "type": "response.steer.pending",
            "steer": accepted_reference,
            "reason": "waiting_for_required_input",
            "required_input": [{"type": "function_call_output", "call_id": _CALL_ID, "name": item["name"]}],
        }
        events.append(pending_event)


def _build_steer_failed(code: str, reference: Json, steer_frame: Json) -> Json:
    return {
        "type": "response.steer.failed",
        "steer": reference | {"input": steer_frame["input"]},
        "error": {"type": "invalid_request_error", "code": code, "message": code},
    }


@st.composite
def transcripts(draw: st.DrawFn, *, max_lanes: int = 3, max_turns: int = 2) -> Transcript:
    """Build a strategy for valid transcripts, with interleaved lanes and steers that succeed or fail.

    Args:
        max_lanes: The maximum number of lanes, including the default lane.
        max_turns: The maximum number of turns on each lane, not counting the successors of steered ones.

    Returns:
        A strategy for `Transcript`. After the messages of each, the connection is idle.
    """
    lane_count = draw(st.integers(1, max_lanes))
    lanes = [_LaneBuilder(draw, None)]
    lanes += [_LaneBuilder(draw, f"lane{number}") for number in range(1, lane_count)]
    texts: dict[str, str] = {}
    outcomes: dict[str, Outcome] = {}
    for lane in lanes:
        scenarios = draw(st.lists(st.sampled_from(list(_Scenario)), min_size=1, max_size=max_turns))
        for scenario in scenarios:
            lane.add_turn(scenario)
        texts |= lane.texts
        outcomes |= lane.outcomes

    if lane_count == 1:
        messages = lanes[0].messages
    else:
        messages = draw_interleaving(HypothesisSource(draw, _DELTA_LISTS), [lane.messages for lane in lanes])
    return Transcript(
        messages=[(message.sender, CANONICAL_FRAMING.encode_json(message.fields)) for message in messages],
        steers=[message.steer_state for message in messages if message.steer_state is not None],
        texts=texts,
        outcomes=outcomes,
    )
