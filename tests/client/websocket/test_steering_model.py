"""A `Connection` against a reference server, with messages delayed in both directions."""

import json
from collections import deque
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from streamproto import Connection, TruncatedStream
from tests.helpers.steering_server import ModelServer, OptionalEvent

STREAM_IDS = (None, "a", "b")
RARELY_TRUE = st.sampled_from([False] * 5 + [True])


def is_open(self):
    return self.client.error is None


class SteeringMachine(RuleBasedStateMachine):
    """Identifies each create by its `instructions`, and each steer by its input."""

    def __init__(self):
        super().__init__()
        self.client = Connection()
        self.server = ModelServer()
        self.client_outbox = deque()
        self.turns = []
        self.turns_by_create = {}
        self.continuations = {}
        self.steer_states = {}
        self.reclaimed_inputs = []
        self.ended_response_ids = set()
        self.teardown_kind = "drain"

    @initialize(mode=st.sampled_from(["strict", "repair"]), stream_id=st.sampled_from(STREAM_IDS))
    def open_connection(self, mode, stream_id):
        self.client = Connection(mode=mode)
        self.send_create(stream_id)
        self.receive_client_frame("accept")
        self.run_required_action(0)
        self.deliver_server_events(1)

    # Client actions

    def send_record(self, record):
        self.client_outbox.append(json.loads(record.message))
        return record

    def send_named_create(self, create_turn, *arguments, **params):
        create_name = f"create{len(self.turns_by_create)}"
        self.turns_by_create[create_name] = self.send_record(
            create_turn(*arguments, instructions=create_name, **params)
        )
        return self.turns_by_create[create_name]

    @precondition(is_open)
    @rule(stream_id=st.sampled_from(STREAM_IDS))
    def send_create(self, stream_id):
        self.send_named_create(self.client.create, stream_id=stream_id)

    @precondition(is_open)
    @rule(offset_from_end=st.integers(1, 3), is_accepted_immediately=st.booleans())
    def send_steer(self, offset_from_end, is_accepted_immediately):
        target = self.turns[-min(offset_from_end, len(self.turns))]
        steer = self.send_record(self.client.steer(f"input{len(self.steer_states)}", target.id))
        self.steer_states[steer] = ["sent"]
        while is_accepted_immediately and self.client_outbox:
            self.receive_client_frame("accept")

    @rule()
    def send_tool_results(self):
        for turn in self.turns:
            previous_continuation = self.continuations.get(turn)
            is_due = previous_continuation is None or (
                previous_continuation.result.outcome == "failed" and previous_continuation.id is None
            )
            if turn.result.calls and is_due and is_open(self):
                self.continuations[turn] = self.send_named_create(
                    self.client.continue_with, turn, {"call_1": "ok"}
                )

    @precondition(lambda self: self.server.outbox)
    @rule(event_count=st.integers(1, 6))
    def deliver_server_events(self, event_count):
        for _ in range(min(event_count, len(self.server.outbox))):
            message = self.server.outbox.popleft()
            list(self.client.feed(dict(message)))
            if message["type"] == "response.created":
                self.turns.append(self.client.turn(message.get("stream_id")))
            elif message["type"] in ("response.completed", "response.incomplete"):
                self.ended_response_ids.add(message["response"]["id"])
            self.record_steer_states()

    @rule()
    def reclaim_inputs(self):
        for stream_id in STREAM_IDS:
            inputs = [message["content"] for message in self.client.reclaim_input(stream_id)]
            lane_inputs = [steer.input for steer in self.steer_states if steer.stream_id == stream_id]
            assert inputs == [steer_input for steer_input in lane_inputs if steer_input in inputs], (
                "out of order, or on another lane"
            )
            self.reclaimed_inputs += inputs
        self.record_steer_states()

    def record_steer_states(self):
        for steer, states in self.steer_states.items():
            if steer.state != states[-1]:
                assert states[-1] not in ("committed", "failed", "unknown"), "settled twice"
                states.append(steer.state)
                if steer.state in ("committed", "failed"):
                    assert steer.state == self.server.final_steer_states[steer.input]

    # Server actions

    @precondition(lambda self: self.client_outbox)
    @rule(steer_decision=st.sampled_from(["accept", "accept", "accept", "reject", "error event"]))
    def receive_client_frame(self, steer_decision):
        frame = self.client_outbox.popleft()
        # An `error` event does not identify its steer, so send one only if no other steer is unanswered.
        is_only_unanswered_steer = not any(
            steer.state == "sent" and steer.input != frame.get("input") for steer in self.steer_states
        )
        if steer_decision == "error event" and not is_only_unanswered_steer:
            steer_decision = "reject"
        self.server.receive_frame(frame, steer_decision)

    @precondition(lambda self: any(self.server.iter_required_actions()))
    @rule(action_index=st.integers(0, 20))
    def run_required_action(self, action_index):
        self.run_action(list(self.server.iter_required_actions()), action_index)

    @precondition(lambda self: any(self.server.iter_optional_actions()))
    @rule(action_index=st.integers(0, 20))
    def run_optional_action(self, action_index):
        self.run_action(list(self.server.iter_optional_actions()), action_index)

    def run_action(self, actions, action_index):
        action, *arguments = actions[action_index % len(actions)]
        action(*arguments)

    @precondition(lambda self: not self.server.has_disconnected)
    @rule(action_index=st.integers(0, 20))
    def send_error_attributable_only_by_elimination(self, action_index):
        self.deliver_all_messages()
        server = self.server
        actions = []
        stream_ids = [frame.get("stream_id") for frame in server.queued_creates]
        # An error without `stream_id` could also replace a successor that has not started.
        is_successor_due = any(
            action[0] == server.start_response for action in server.iter_required_actions()
        )
        for response in server.running_responses:
            if not stream_ids and len(server.running_responses) == 1 and not is_successor_due:
                actions.append((server.fail_response_with_unnumbered_error, response, None))
            if not stream_ids or (response.stream_id and response.stream_id not in stream_ids):
                actions.append((server.fail_response_with_unnumbered_error, response, response.stream_id))
        if len(set(stream_ids)) == 1:
            actions.append((server.reject_create, stream_ids[0], None))
        if actions:
            self.run_action(actions, action_index)
            self.deliver_all_messages()

    @precondition(
        lambda self: (
            not self.server.has_disconnected and len(self.turns_by_create) + len(self.steer_states) > 3
        )
    )
    @rule(should_disconnect=RARELY_TRUE)
    def disconnect_server(self, should_disconnect):
        if should_disconnect:
            self.server.disconnect_client()

    # Network actions

    def deliver_all_messages(self):
        while self.client_outbox:
            self.receive_client_frame("accept")
        self.deliver_server_events(len(self.server.outbox))

    @rule(teardown_kind=st.sampled_from(["drain", "drain", "server disconnect", "lost socket"]))
    def choose_teardown_kind(self, teardown_kind):
        self.teardown_kind = teardown_kind

    # Invariants

    @invariant()
    def check_idle_matches_outstanding_work(self):
        server = self.server
        if server.has_disconnected and is_open(self):
            return  # the connection error has not reached the client
        has_outstanding_work = (
            (self.client_outbox and is_open(self))
            or any(server.iter_required_actions())
            or any(type(event) is not OptionalEvent for event in server.outbox)
        )
        assert self.client.idle == (not has_outstanding_work)

    @invariant()
    def check_outcomes_match_after_delivery(self):
        if self.server.outbox:
            return
        for turn in self.turns:
            assert turn.result.outcome == self.server.responses[turn.id].outcome
        for create_name, turn in self.turns_by_create.items():
            if response := self.server.responses_by_create.get(create_name):
                assert turn.id == response.id or self.has_ambiguity()
            elif create_name in self.server.responses_by_create or self.server.has_disconnected:
                assert (turn.result.outcome, turn.id) == ("failed", None) or self.has_ambiguity()
            else:
                assert turn.result.outcome == "in_progress" or self.has_ambiguity()

    def has_ambiguity(self):
        return any(turn.ambiguous for turn in self.turns_by_create.values())

    def assert_each_lost_input_is_reclaimed_once(self):
        self.reclaim_inputs()
        committed_inputs = [
            steer_input
            for response_id in self.ended_response_ids
            for steer_input in self.server.responses[response_id].committed_inputs
        ]
        assert sorted(self.reclaimed_inputs + committed_inputs) == sorted(
            steer.input for steer in self.steer_states
        )

    def teardown(self):
        if self.teardown_kind == "server disconnect" and not self.server.has_disconnected:
            self.server.disconnect_client()
        if self.teardown_kind != "lost socket":
            self.send_tool_results()
            while self.client_outbox or self.server.outbox or any(self.server.iter_required_actions()):
                self.deliver_all_messages()
                self.check_outcomes_match_after_delivery()
                self.send_tool_results()
                if any(self.server.iter_required_actions()):
                    self.run_required_action(0)
            assert self.client.idle
            assert all(turn.result.outcome != "in_progress" for turn in self.turns_by_create.values())
            self.assert_each_lost_input_is_reclaimed_once()
        unsettled = [steer for steer in self.steer_states if not steer.is_settled]
        assert (
            all(steer.input not in self.server.final_steer_states for steer in unsettled)
            or self.server.outbox
            or self.client.errors
        )
        if self.teardown_kind == "lost socket" or self.server.has_disconnected:
            with suppress(TruncatedStream):
                self.client.close()
        else:
            self.client.close()
        self.record_steer_states()
        assert all(steer.is_settled for steer in self.steer_states)
        assert all(steer.state == "unknown" for steer in unsettled)
        self.assert_each_lost_input_is_reclaimed_once()


TestSteering = SteeringMachine.TestCase
TestSteering.settings = settings(stateful_step_count=60, max_examples=2 * settings().max_examples)
