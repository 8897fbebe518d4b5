"""`Conversation` against a reference server, with client, server and network actions in any order."""

import contextlib

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from streamproto import Connection, Conversation, ResponseError, TruncatedStream
from tests.helpers.conversation_server import Service, Socket


class User:
    def __init__(self, stream_id, **settings):
        self.stream_id = stream_id
        self.settings = settings
        self.conversation = Conversation(model="m", stream_id=stream_id, **settings)
        self.input_texts = []
        self.calls = {}
        self.replied_call_ids = []
        self.is_abandoned = False


def get_input_texts(items):
    return [item["content"] for item in items if item.get("role") in ("user", "developer")]


def get_call_ids(item_type, items):
    return [item["call_id"] for item in items if item["type"] == item_type]


def get_assistant_texts(items):
    return [item["content"][0]["text"] for item in items if item.get("role") == "assistant"]


SETTINGS = [{}, {}, {"store": False}, {"tool_choice": "required"}, {"conversation": "conv"}]
SCENARIOS = ["call", "answer", "steered", "call", "two calls", "async call"] * 3 + [
    "token limit",
    "truncated call",
    "call, then truncated call",
    "reject",
    "reject",
    "fail",
    "call, then fail",
    "error",
    "error, then fail",
    "fail, then successor",
]
USER_INDEXES = st.integers(0, 2)
USUALLY_TRUE = st.sampled_from([True, True, True, False])
ROUND_TRIPS = st.tuples(st.booleans(), USUALLY_TRUE, st.sampled_from(SCENARIOS), USUALLY_TRUE)


class ConversationMachine(RuleBasedStateMachine):
    @initialize(
        steering_mode=st.sampled_from(["supported"] * 5 + ["unsupported", "error event", "disconnect"]),
        stream_ids=st.lists(st.sampled_from([None, "a", "b"]), min_size=1, unique=True),
        settings_per_user=st.lists(st.sampled_from(SETTINGS), min_size=3, max_size=3),
    )
    def create_users(self, steering_mode, stream_ids, settings_per_user):
        self.service = Service(steering_mode, self.check_model_context)
        self.socket = Socket(self.service)
        self.connection = Connection()
        self.users = {}
        for stream_id, user_settings in zip(stream_ids, settings_per_user, strict=False):
            if "conversation" in user_settings:
                user_settings = {"conversation": f"conv_{stream_id}"}
            self.users[stream_id] = User(stream_id, **user_settings)
            self.add_input(len(self.users) - 1, "user", True)

    def get_user(self, user_index):
        return list(self.users.values())[user_index % len(self.users)]

    def check_model_context(self, response):
        user = self.users[response.stream_id]
        input_texts = get_input_texts(response.context_items)
        assert input_texts == user.input_texts[: len(input_texts)]
        output_call_ids = get_call_ids("function_call_output", response.context_items)
        assert len(set(output_call_ids)) == len(output_call_ids)
        assert set(output_call_ids) <= set(get_call_ids("function_call", response.context_items))
        assistant_texts = get_assistant_texts(response.context_items)
        assert len(set(assistant_texts)) == len(assistant_texts)

    def send_due_frames(self):
        for user in self.users.values():
            if user.is_abandoned:
                continue
            try:
                self.socket.inbox += user.conversation.to_send(self.connection)
            except ResponseError as error:
                self.handle_failure(user, error)
            for call in user.conversation.take_calls():
                assert call.call_id not in user.calls, "take_calls returned a call twice"
                user.calls[call.call_id] = call
            open_call_ids = [call_id for call_id in user.calls if call_id not in user.replied_call_ids]
            assert [call.call_id for call in user.conversation.calls] == open_call_ids

    def handle_failure(self, user, error):
        assert user.conversation.idle
        assert user.conversation.error is error
        assert user.conversation.to_send(self.connection) == []
        if "may or may not" in error.reason:  # the manual says to inspect the server's conversation
            stored_items = self.service.conversations.get(user.settings["conversation"], [])
            history = user.conversation.history
            user.is_abandoned = get_assistant_texts(stored_items) != get_assistant_texts(history)
        else:
            assert "simulated" in error.reason or "consecutive attempts" in error.reason

    @rule(
        user_index=USER_INDEXES,
        role=st.sampled_from(["user"] * 7 + ["developer"]),
        sends_immediately=st.booleans(),
    )
    def add_input(self, user_index, role, sends_immediately):
        user = self.get_user(user_index)
        text = f"{user.stream_id} {len(user.input_texts)}"
        user.input_texts.append(text)
        user.conversation.say(text if role == "user" else {"type": "message", "role": role, "content": text})
        if sends_immediately:
            self.send_due_frames()

    @rule(user_index=USER_INDEXES, call_slice=st.sampled_from([slice(None), slice(1), slice(-1, None)]))
    def reply_to_calls(self, user_index, call_slice):
        user = self.get_user(user_index)
        open_calls = [call for call_id, call in user.calls.items() if call_id not in user.replied_call_ids]
        for call in open_calls[call_slice]:
            user.conversation.reply(call, "done")
            user.replied_call_ids.append(call.call_id)
        self.send_due_frames()

    @rule(user_index=USER_INDEXES)
    def retry_request(self, user_index):
        self.send_due_frames()
        self.get_user(user_index).conversation.retry()
        self.send_due_frames()

    @rule(accepts_steer=st.booleans())
    def read_client_frame(self, accepts_steer):
        self.socket.read_frame(accepts_steer)

    @rule(user_index=USER_INDEXES, scenario=st.sampled_from(SCENARIOS))
    def advance_server(self, user_index, scenario):
        self.socket.advance_lane(self.get_user(user_index).stream_id, scenario)

    @rule(event_count=st.sampled_from([1, 2, 100]), sends_immediately=st.booleans())
    def deliver_events(self, event_count, sends_immediately):
        for _ in range(min(event_count, len(self.socket.outbox))):
            list(self.connection.feed(self.socket.outbox.popleft()))
            if sends_immediately:
                self.send_due_frames()
        self.send_due_frames()

    @rule(user_index=USER_INDEXES, round_trips=st.lists(ROUND_TRIPS, min_size=2, max_size=6))
    def run_round_trips(self, user_index, round_trips):
        """Run complete round trips, without which few examples would reach a long history."""
        for adds_input, sends_outputs, scenario, delivers_events in round_trips:
            if adds_input:
                self.add_input(user_index, "user", True)
            if sends_outputs:
                self.reply_to_calls(user_index, slice(None))
            while self.socket.inbox and not self.socket.is_closing:
                self.socket.read_frame()
            self.advance_server(user_index, scenario)
            if delivers_events:
                self.deliver_events(100, sends_immediately=False)

    @rule(
        user_index=USER_INDEXES,
        failure_kind=st.sampled_from(["steer fails", "steer fails", "store expires", "connection limit"]),
    )
    def inject_server_failure(self, user_index, failure_kind):
        if failure_kind == "steer fails":
            self.socket.fail_queued_steer(self.get_user(user_index).stream_id)
        elif failure_kind == "store expires":
            self.service.stored_responses.clear()
        elif not self.socket.is_closing:
            self.socket.close_with_error("websocket_connection_limit_reached")

    @rule(calls_close=st.booleans(), calls_to_send=st.booleans(), server_continues=st.booleans())
    def drop_connection(self, calls_close, calls_to_send, server_continues):
        if server_continues:  # the client receives none of these events
            self.run_server()
        if calls_close:
            with contextlib.suppress(TruncatedStream):
                self.connection.close()
        if calls_to_send:
            self.send_due_frames()
        self.socket = Socket(self.service)
        self.connection = Connection()
        self.send_due_frames()

    def run_server(self):
        while self.socket.inbox and not self.socket.is_closing:
            self.socket.read_frame()
        for stream_id in self.users:
            while self.socket.advance_lane(stream_id, "answer"):
                pass

    @invariant()
    def check_idle_implies_all_input_answered(self):
        for user in self.users.values():
            conversation = user.conversation
            if conversation.idle and not conversation.error:
                assert get_input_texts(conversation.history) == user.input_texts
                assert not conversation.calls

    def teardown(self):
        """Assert that all input is answered once failures stop, reconnecting only if the server closes."""
        if not hasattr(self, "users"):
            return
        for _ in range(20):
            for user_index in range(len(self.users)):
                self.retry_request(user_index)
                self.reply_to_calls(user_index, slice(None))
            self.run_server()
            self.deliver_events(10_000, True)
            if self.socket.is_closing:
                self.drop_connection(False, False, False)
            active_users = [user for user in self.users.values() if not user.is_abandoned]
            if all(user.conversation.idle and not user.conversation.error for user in active_users):
                break
        for user in active_users:
            assert user.conversation.idle and not user.conversation.error, (
                "the conversation did not finish in 20 rounds"
            )
            last_response = self.service.responses[user.conversation.result.response_id]
            history = user.conversation.history
            assert (
                get_input_texts(last_response.context_items) == get_input_texts(history) == user.input_texts
            )
            server_history = last_response.context_items + last_response.output
            assert get_assistant_texts(server_history) == get_assistant_texts(history)
            assert get_call_ids("function_call_output", last_response.context_items) == user.replied_call_ids
            assert get_call_ids("function_call", history) == list(user.calls)


TestConversation = ConversationMachine.TestCase
TestConversation.settings = settings(stateful_step_count=40, report_multiple_bugs=False)
