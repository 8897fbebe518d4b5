"""A reference server for the `Conversation` state machine.

It uses only dicts and JSON, and shares no code with the library. It computes the model's context for each
response, including responses whose events never reach the client.
"""

import itertools
import json
from collections import deque


class Response:
    def __init__(self, id, request, context_items):
        self.id = id
        self.request = request
        self.context_items = context_items
        self.stream_id = request.get("stream_id")
        self.output = []
        self.steers = []
        self.status = "in_progress"
        self.has_successor = False
        self.sequence_numbers = itertools.count()

    def to_dict(self, **fields):
        parent_id = self.request.get("previous_response_id")
        return {
            "id": self.id,
            "status": self.status,
            "output": self.output,
            "previous_response_id": parent_id,
        } | fields

    @property
    def required_call_ids(self):
        """The ids of the calls whose outputs the queued steers wait for."""
        return find_unanswered_call_ids(self.output) if self.status == "completed" else []


def find_unanswered_call_ids(items):
    answered_ids = {item["call_id"] for item in items if item["type"] == "function_call_output"}
    calls = [item for item in items if item["type"] == "function_call" and not item.get("async")]
    return [call["call_id"] for call in calls if call["call_id"] not in answered_ids]


class Service:
    """The state that outlives a socket. `on_start` is called with each response when it starts."""

    def __init__(self, steering_mode, on_start):
        self.steering_mode = steering_mode
        self.on_start = on_start
        self.stored_responses = {}
        self.conversations = {}
        self.responses = {}
        self.id_numbers = itertools.count(1)

    def generate_id(self, prefix):
        return f"{prefix}_{next(self.id_numbers)}"


class Socket:
    def __init__(self, service):
        self.service = service
        self.inbox = deque()
        self.outbox = deque()
        self.responses = {}
        self.cached_responses = {}
        self.running_responses = {}
        self.queued_creates = {}
        self.is_closing = False

    def emit_event(self, response, type, /, **fields):
        envelope = {"stream_id": response.stream_id} if response.stream_id else {}
        event = {"type": type, "sequence_number": next(response.sequence_numbers), **envelope, **fields}
        self.outbox.append(json.dumps(event))

    def emit_error(self, code, stream_id=None, param=None):
        error = {"type": "invalid_request_error", "code": code, "message": "No.", "param": param}
        event = {"type": "error", "status": 400, "error": error} | (
            {"stream_id": stream_id} if stream_id else {}
        )
        self.outbox.append(json.dumps(event))

    def close_with_error(self, code):
        self.emit_error(code)
        self.is_closing = True

    def read_frame(self, accepts_steer=True):
        if not self.inbox or self.is_closing:
            return
        frame = json.loads(self.inbox.popleft())
        if frame["type"] == "response.create":
            self.queued_creates.setdefault(frame.get("stream_id"), deque()).append(frame)
        else:
            self.read_steer(frame, accepts_steer)

    def read_steer(self, frame, accepts_steer):
        assert frame.keys() == {"type", "previous_response_id", "input"}
        assert all(message["role"] == "user" for message in frame["input"])
        target = self.responses[frame["previous_response_id"]]
        steering_mode = self.service.steering_mode
        assert "conversation" not in target.request
        steer = {"previous_response_id": target.id, "input": frame["input"]}
        if steering_mode == "error event":
            self.emit_error("invalid_value", param="type")
        elif steering_mode == "disconnect":
            self.close_with_error("unsupported_native_inflight_message")
        elif steering_mode == "unsupported":
            self.fail_steer(target, steer, "steering_not_supported")
        elif target.status == "failed" or target.has_successor:
            self.fail_steer(target, steer, "response_not_active")
        elif not accepts_steer:
            is_running = target.status == "in_progress"
            self.fail_steer(
                target, steer, "too_many_pending_steers" if is_running else "response_already_completed"
            )
        else:
            steer["id"] = self.service.generate_id("steer")
            target.steers.append(steer)
            self.emit_event(
                target,
                "response.steer.accepted",
                steer={"id": steer["id"], "previous_response_id": target.id},
            )

    def fail_steer(self, target, steer, code):
        steer = {key: value for key, value in steer.items() if key != "is_pending"}
        self.emit_event(target, "response.steer.failed", steer=steer, error={"code": code, "message": "No."})

    def fail_queued_steer(self, stream_id):
        for target in self.responses.values():
            if target.stream_id == stream_id and target.steers and not self.is_closing:
                self.fail_steer(target, target.steers.pop(0), "successor_creation_failed")

    def advance_lane(self, stream_id, scenario):
        """Perform one action on the lane `stream_id`. Return False if none is possible."""
        if self.is_closing:
            return False
        if stream_id in self.running_responses:
            self.end_response(self.running_responses.pop(stream_id), scenario)
            return True
        steered_responses = [
            target for target in self.responses.values() if target.stream_id == stream_id and target.steers
        ]
        for target in steered_responses:
            if not target.required_call_ids:
                self.start_response(target.request | {"previous_response_id": target.id, "input": []}, target)
                return True
        if self.queued_creates.get(stream_id):
            self.handle_create(self.queued_creates[stream_id].popleft(), is_rejected=scenario == "reject")
            return True
        for target in steered_responses:
            for steer in target.steers:
                if not steer.get("is_pending"):
                    steer["is_pending"] = True
                    required_input = [
                        {"type": "function_call_output", "call_id": call_id}
                        for call_id in target.required_call_ids
                    ]
                    reference = {"id": steer["id"], "previous_response_id": target.id}
                    self.emit_event(
                        target, "response.steer.pending", steer=reference, required_input=required_input
                    )
                    return True
        return False

    def handle_create(self, request, is_rejected):
        stream_id = request.get("stream_id")
        parent_id = request.get("previous_response_id")
        assert not (parent_id and "conversation" in request)
        has_results = request["input"] and any(
            item["type"] == "function_call_output" for item in request["input"][-1:]
        )
        assert not (has_results and request.get("tool_choice") == "required")
        cached_response = self.cached_responses.get(stream_id)
        parent = (
            cached_response
            if cached_response and cached_response.id == parent_id
            else self.service.stored_responses.get(parent_id)
        )
        if parent_id and not parent:
            self.emit_error("previous_response_not_found", stream_id, "previous_response_id")
        elif is_rejected:
            self.emit_error("simulated", stream_id, "model")
            self.cached_responses.pop(stream_id, None)
        else:
            self.start_response(request, parent)

    def start_response(self, request, parent):
        context_items = list(self.service.conversations.get(request.get("conversation"), ()))
        if parent:
            context_items = parent.context_items + parent.output
            if parent.id in self.responses:
                context_items += [message for steer in parent.steers for message in steer["input"]]
                parent.steers = []
                parent.has_successor = True
        response = Response(self.service.generate_id("resp"), request, context_items + request["input"])
        if request["input"]:
            assert not find_unanswered_call_ids(response.context_items), "a tool output is missing"
        self.responses[response.id] = self.running_responses[response.stream_id] = self.service.responses[
            response.id
        ] = response
        self.service.on_start(response)
        self.emit_event(response, "response.created", response=response.to_dict())

    def add_item(self, response, item):
        index = len(response.output)
        item = {"id": self.service.generate_id("item"), "status": "completed"} | item
        response.output.append(item)
        self.emit_event(
            response, "response.output_item.added", output_index=index, item=item | {"status": "in_progress"}
        )
        self.emit_event(response, "response.output_item.done", output_index=index, item=item)

    def add_call(self, response, **fields):
        call = {
            "type": "function_call",
            "call_id": self.service.generate_id("call"),
            "name": "f",
            "arguments": "{}",
        }
        self.add_item(response, call | fields)

    def end_response(self, response, scenario):
        text = {"type": "output_text", "text": response.id, "annotations": []}
        self.add_item(response, {"type": "message", "role": "assistant", "content": [text]})
        if scenario in ("call", "two calls", "call, then fail", "call, then truncated call"):
            self.add_call(response)
        if scenario in ("async call", "two calls"):
            self.add_call(response, **{"async": True})
        if (
            scenario in ("truncated call", "call, then truncated call")
            and "conversation" not in response.request
        ):
            self.add_call(response, arguments='{"a', status="incomplete")
        if scenario in ("fail", "call, then fail", "error", "error, then fail", "fail, then successor"):
            self.fail_response(response, scenario)
            return
        is_steered = scenario == "steered" and response.steers
        if is_steered or scenario in ("token limit", "truncated call", "call, then truncated call"):
            response.status = "incomplete"
            details = {"reason": "steered" if is_steered else "max_output_tokens"}
            self.emit_event(
                response, "response.incomplete", response=response.to_dict(incomplete_details=details)
            )
            while response.steers and find_unanswered_call_ids(response.output):
                self.fail_steer(response, response.steers.pop(0), "successor_creation_failed")
        else:
            response.status = "completed"
            self.emit_event(response, "response.completed", response=response.to_dict())
        self.cached_responses[response.stream_id] = response
        if response.request.get("store", True):
            self.service.stored_responses[response.id] = response
        if conversation_id := response.request.get("conversation"):
            self.service.conversations[conversation_id] = response.context_items + response.output

    def fail_response(self, response, scenario):
        response.status = "failed"
        error = {"code": "simulated", "message": "No."}
        self.cached_responses.pop(response.stream_id, None)
        if scenario.startswith("error"):
            self.emit_event(response, "error", error=error)
        if scenario != "error":
            self.emit_event(response, "response.failed", response=response.to_dict(error=error))
        # Depending on `scenario`, queued steers fail, are dropped without an event, or get a successor.
        while response.steers and scenario == "fail":
            self.fail_steer(response, response.steers.pop(0), "response_not_active")
        if scenario != "fail, then successor":
            response.steers = []
