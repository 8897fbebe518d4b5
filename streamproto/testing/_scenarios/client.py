"""The HTTP requests of a scenario, with the checks that apply to every reply."""

from collections.abc import Iterable
from email.message import Message
from typing import Any
from urllib.parse import quote

from ..._json.codec import Json, dump_json
from ...errors import LimitExceeded
from ...rules import Rule
from ...sse import Decoder
from . import rules
from .actions import HttpReply, HttpRequest, Steps
from .recorder import Recorder, ScenarioEnded, format_value
from .replies import (
    NOT_OFFERED_STATUSES,
    Exchange,
    check_error_object,
    check_response,
    describe_error,
    end_if_rate_limited,
    get_field,
    is_feature_rejected,
    parse_object,
)

# A reasoning model spends tokens before its answer, so the limit is far above the length of any answer.
DEFAULT_TOKEN_LIMIT = 512
JSON_TYPE = "application/json"
SSE_TYPE = "text/event-stream"


def build_response_path(response_id: str, suffix: str = "") -> str:
    """Return the path of a response. The id is from the wire, so it must not add segments or a query."""
    return f"responses/{quote(response_id, safe='', errors='replace').replace('.', '%2E')}{suffix}"


def parse_error_body(reply: HttpReply) -> object:
    return parse_object(reply.body) or reply.body.decode(errors="replace")


def _find_stream_error(reply: HttpReply) -> Json | None:
    """Return an object with the `error` of the first `error` or `response.failed` event, or None."""
    try:
        blocks = Decoder().feed(reply.body + b"\n\n")
    except LimitExceeded:
        return None
    for event in filter(None, (parse_object(block.data) for block in blocks)):
        if event.get("type") == "error":
            return {"error": event.get("error") or event}
        if event.get("type") == "response.failed":
            return {"error": get_field(event, "response", "error")}
    return None


class Client(Recorder):
    """Builds the requests of one scenario run, and checks their replies.

    Args:
        model: The `model` of each request.
        stream: The default for `stream`.
    """

    def __init__(self, model: str, *, stream: bool) -> None:
        super().__init__()
        self.model = model
        self._stream = stream

    def build_request(self, request_input: object, **settings: object) -> Json:
        defaults = {"model": self.model, "max_output_tokens": DEFAULT_TOKEN_LIMIT}
        # An unstreamed request omits `stream`, as the official SDKs do.
        return defaults | ({"stream": True} if self._stream else {}) | {"input": request_input} | settings

    def send_request(
        self,
        method: str,
        path: str,
        body: Json | bytes = b"",
        *,
        headers: dict[str, str] | None = None,
        stop_after: str | None = None,
    ) -> Steps[HttpReply]:
        self.begin_request(f"{method} {path}")
        data = body if isinstance(body, bytes) else dump_json(body)
        headers = ({"Content-Type": JSON_TYPE} if data else {}) | (headers or {})
        reply: HttpReply = yield HttpRequest(method, path, data, headers, stop_after)
        if reply.status // 100 != 2:
            end_if_rate_limited(reply.status, parse_error_body(reply))
        return reply

    def create_response(
        self, request_input: object, *, keywords: Iterable[str] = (), **settings: object
    ) -> Steps[Exchange]:
        """Create a response that must succeed. See `is_feature_rejected` for `keywords`."""
        request = self.build_request(request_input, **settings)
        reply = yield from self.send_request("POST", "responses", request)
        self.require_accepted(reply, request, keywords)
        return self.read_response(reply, request, is_streamed=request.get("stream") is True)

    def require_accepted(self, reply: HttpReply, request: Json, keywords: Iterable[str] = ()) -> None:
        """End the scenario unless `reply` is a success: as skipped if it rejects a feature of `request`."""
        is_success = reply.status // 100 == 2
        # A gateway sends status 200 before its backend answers, so it can reject a feature only by an event.
        error_body = _find_stream_error(reply) if is_success else parse_error_body(reply)
        description = describe_error(reply.status, error_body)
        if is_feature_rejected(reply.status, error_body, request, keywords):
            raise ScenarioEnded("skipped", f"the server rejects the feature with {description}")
        if not is_success:
            self.abort_scenario(rules.REQUEST_REJECTED, description)
        self.check_equal("status", reply.status, 200, rules.STATUS_UNUSUAL)

    def require_endpoint(self, reply: HttpReply, name: str, *, implied_by: str | None = None) -> None:
        """End the scenario unless `reply` is a success: as skipped if the server has no endpoint `name`.

        Args:
            reply: The endpoint's reply to a valid request.
            name: The endpoint, for messages.
            implied_by: An echoed setting that promises the endpoint, which makes its absence a warning.
        """
        if reply.status in NOT_OFFERED_STATUSES:
            reason = f"{name} is not offered: {describe_error(reply.status, parse_error_body(reply))}"
            if implied_by is not None:
                self.report_finding(rules.ENDPOINT_MISSING, f"the response has {implied_by}, but {reason}")
            raise ScenarioEnded("skipped", reason)
        self.require_accepted(reply, {})

    def read_response(
        self, reply: HttpReply, request: Json, *, is_streamed: bool, **options: Any
    ) -> Exchange:
        """Check a successful reply that holds a response. `options` are those of `check_conformance`."""
        if is_streamed:
            return check_response(self, request, reply.body, self.read_events(reply), **options)
        self.read_object(reply)
        return check_response(self, request, reply.body, [], **options)

    def read_object(self, reply: HttpReply) -> Json:
        self._check_content_type(reply, JSON_TYPE)
        value = parse_object(reply.body)
        if value is None:
            body = format_value(reply.body.decode(errors="replace"))
            self.abort_scenario(rules.BODY_FORMAT, f"expected a JSON object, got {body}")
        return value

    def read_events(self, reply: HttpReply) -> list[Json]:
        """Return the events that are JSON objects. `check_conformance` reports the others."""
        self._check_content_type(reply, SSE_TYPE)
        try:
            blocks = Decoder().feed(reply.body + b"\n\n")
        except LimitExceeded as error:
            self.abort_scenario(rules.BODY_FORMAT, str(error))
        events = [event for block in blocks if (event := parse_object(block.data)) is not None]
        if any(block.event == "message" and block.data.startswith(b"{") for block in blocks):
            self.report_finding(rules.EVENT_NAME_MISSING, "an event has a data field and no event field")
        if not events:
            body = format_value(parse_error_body(reply))
            self.abort_scenario(rules.BODY_FORMAT, f"expected server-sent events, got {body}")
        return events

    def check_rejected(
        self,
        reply: HttpReply,
        cause: str,
        *,
        statuses: tuple[int, ...] = (400,),
        param: str | None = None,
        code: str | None = None,
        rule: Rule = rules.INVALID_REQUEST_ACCEPTED,
    ) -> None:
        """Check that `reply` is a client error in the API's form.

        Args:
            reply: The reply to an invalid request.
            cause: What is invalid, for messages.
            statuses: The correct HTTP statuses.
            param: The expected start of `error.param`.
            code: The expected `error.code`.
            rule: The rule to report if the request succeeded.
        """
        error_body = parse_error_body(reply)
        message = f"expected status {statuses[0]} for {cause}, got {reply.status}"
        has_error = isinstance(error_body, dict) and error_body.get("error") is not None
        if reply.status // 100 == 2 and not has_error:
            if rule is rules.INVALID_REQUEST_ACCEPTED and _find_stream_error(reply) is not None:
                rule, message = rules.ERROR_STATUS, f"{message} and a stream that reports an error"
            self.report_finding(rule, message)
            return
        if reply.status in (401, 403):
            self.abort_scenario(rules.REQUEST_REJECTED, describe_error(reply.status, error_body))
        if reply.status not in statuses:
            self.report_finding(
                rules.STATUS_UNUSUAL if reply.status // 100 == 4 else rules.ERROR_STATUS, message
            )
        self._check_content_type(reply, JSON_TYPE)
        check_error_object(self, error_body, param=param, code=code)

    def _check_content_type(self, reply: HttpReply, expected_type: str) -> None:
        value = next((value for name, value in reply.headers.items() if name.lower() == "content-type"), "")
        header = Message()
        header["Content-Type"] = value
        if header.get_content_type() != expected_type or header.get_content_charset("utf8") not in (
            "utf-8",
            "utf8",
        ):
            self.check_equal("Content-Type", value, expected_type, rules.CONTENT_TYPE)
