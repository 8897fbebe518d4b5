"""A reference server for the steering state machine.

It may fail a response, reject a frame or close the connection without any further event. It sends only
errors that can be attributed from the events, because the client leaves the others unattributed.
"""

from collections import deque

from tests.helpers.builders import make_call_events, make_lifecycle_event

SUCCESS_KINDS = ("completed", "tools", "steered")
FAILURE_KINDS = ("failed", "error", "error and failed", "unnumbered server_error")


def make_error_event(stream_id=None, **fields):
    return {"type": "error", "error": {"message": "no", **fields}} | (
        {"stream_id": stream_id} if stream_id else {}
    )


class ResponseRecord:
    def __init__(self, id, stream_id):
        self.id = id
        self.stream_id = stream_id
        self.sequence_number = 0
        self.outcome = "in_progress"
        self.requires_tool_outputs = False
        self.has_successor = False
        self.queued_inputs = []
        self.pending_inputs = set()
        self.committed_inputs = []

    @property
    def allows_automatic_successor(self):
        return self.outcome != "failed" and not self.requires_tool_outputs


class OptionalEvent(dict):
    """An event that a server may omit, so the client must not wait for it."""


class ModelServer:
    """A reference server that shares no code with the library.

    `final_steer_states` maps a steer's input to its final state. `responses_by_create` maps a create's
    `instructions` to its response, or to None if the create was rejected.
    """

    def __init__(self):
        self.responses = {}
        self.queued_creates = []
        self.outbox = deque()
        self.final_steer_states = {}
        self.responses_by_create = {}
        self.has_disconnected = False

    @property
    def running_responses(self):
        return [response for response in self.responses.values() if response.outcome == "in_progress"]

    def emit_event(self, response, event, event_class=dict):
        envelope = {"stream_id": response.stream_id} if response.stream_id else {}
        self.outbox.append(event_class(event | envelope | {"sequence_number": response.sequence_number}))
        response.sequence_number += 1

    def emit_steer_reply(self, response, reply_name, steer_input, has_id=True, event_class=dict, **fields):
        steer = {"previous_response_id": response.id} | ({"id": f"steer_{steer_input}"} if has_id else {})
        if reply_name == "failed":
            steer["input"] = steer_input
        self.emit_event(
            response, {"type": f"response.steer.{reply_name}", "steer": steer, **fields}, event_class
        )

    def receive_frame(self, frame, steer_decision):
        if self.has_disconnected:
            return
        if frame["type"] == "response.create":
            self.queued_creates.append(frame)
            return
        response = self.responses[frame["previous_response_id"]]
        steer_input = frame["input"]
        if steer_decision == "accept" and not response.has_successor:
            response.queued_inputs.append(steer_input)
            self.emit_steer_reply(response, "accepted", steer_input)
            return
        self.final_steer_states[steer_input] = "failed"
        if steer_decision == "error event":
            self.outbox.append(make_error_event(param="input"))
        else:
            self.emit_steer_reply(
                response, "failed", steer_input, has_id=False, error={"code": "response_not_active"}
            )

    def iter_required_actions(self):
        """Yield the possible next actions, one of which the server must eventually perform."""
        if self.has_disconnected:
            return
        busy_stream_ids = {response.stream_id for response in self.running_responses}
        for response in self.responses.values():
            if response.outcome == "in_progress":
                yield from ((self.end_response, response, ending_kind) for ending_kind in SUCCESS_KINDS)
            elif (
                response.queued_inputs
                and response.allows_automatic_successor
                and response.stream_id not in busy_stream_ids
            ):
                yield self.start_response, response.stream_id, response.id
        for stream_id in dict.fromkeys(frame.get("stream_id") for frame in self.queued_creates):
            if stream_id not in busy_stream_ids:
                yield self.start_create, stream_id

    def iter_optional_actions(self):
        """Yield the actions that the server may perform, but never has to."""
        if self.has_disconnected:
            return
        for response in self.responses.values():
            if response.outcome == "in_progress":
                yield from ((self.fail_response, response, ending_kind) for ending_kind in FAILURE_KINDS)
            for steer_input in response.queued_inputs:
                if not response.requires_tool_outputs:
                    yield self.fail_steer, response, steer_input
                elif steer_input not in response.pending_inputs:
                    yield self.emit_steer_pending, response, steer_input
        for stream_id in dict.fromkeys(frame.get("stream_id") for frame in self.queued_creates):
            yield self.reject_create, stream_id, stream_id

    def pop_create(self, stream_id):
        frame = next(frame for frame in self.queued_creates if frame.get("stream_id") == stream_id)
        self.queued_creates.remove(frame)
        return frame

    def start_create(self, stream_id):
        frame = self.pop_create(stream_id)
        self.responses_by_create[frame["instructions"]] = self.start_response(
            stream_id, frame.get("previous_response_id")
        )

    def reject_create(self, stream_id, echoed_id):
        self.responses_by_create[self.pop_create(stream_id)["instructions"]] = None
        self.outbox.append(make_error_event(echoed_id, param="model"))

    def start_response(self, stream_id, parent_id):
        response_id = f"resp_{len(self.responses)}"
        response = self.responses[response_id] = ResponseRecord(response_id, stream_id)
        if parent := self.responses.get(parent_id):
            self.final_steer_states |= dict.fromkeys(parent.queued_inputs, "committed")
            response.committed_inputs = parent.queued_inputs
            parent.queued_inputs = []
            parent.has_successor = True
        self.emit_event(
            response, make_lifecycle_event("created", id=response_id, previous_response_id=parent_id)
        )
        return response

    def end_response(self, response, ending_kind):
        response.requires_tool_outputs = ending_kind == "tools"
        response.outcome = (
            "incomplete" if ending_kind == "steered" and response.queued_inputs else "completed"
        )
        events = make_call_events("{}") if response.requires_tool_outputs else []
        if response.outcome == "incomplete":
            events.append(
                make_lifecycle_event("incomplete", id=response.id, incomplete_details={"reason": "steered"})
            )
        else:
            events.append(
                make_lifecycle_event("completed", *[event["item"] for event in events[-1:]], id=response.id)
            )
        for event in events:
            self.emit_event(response, event)

    def fail_response(self, response, ending_kind):
        response.outcome = "failed"
        if ending_kind.startswith("error"):
            self.emit_event(response, make_error_event())
        if ending_kind.endswith("failed"):
            failed = make_lifecycle_event(
                "failed", id=response.id, error={"code": "server_error", "message": "no"}
            )
            self.emit_event(response, failed, dict if ending_kind == "failed" else OptionalEvent)
        if ending_kind == "unnumbered server_error":
            self.outbox.append(make_error_event(response.stream_id, code="server_error"))

    def fail_response_with_unnumbered_error(self, response, echoed_id):
        response.outcome = "failed"
        self.outbox.append(make_error_event(echoed_id))

    def disconnect_client(self):
        self.has_disconnected = True
        for response in self.running_responses:
            response.outcome = "failed"
        self.outbox.append(make_error_event(code="websocket_connection_limit_reached"))

    def fail_steer(self, response, steer_input):
        response.queued_inputs.remove(steer_input)
        self.final_steer_states[steer_input] = "failed"
        event_class = OptionalEvent if response.outcome == "failed" else dict
        self.emit_steer_reply(
            response,
            "failed",
            steer_input,
            event_class=event_class,
            error={"code": "successor_creation_failed"},
        )

    def emit_steer_pending(self, response, steer_input):
        response.pending_inputs.add(steer_input)
        required_output = {"type": "function_call_output", "call_id": "call_1"}
        self.emit_steer_reply(
            response, "pending", steer_input, event_class=OptionalEvent, required_input=[required_output]
        )
