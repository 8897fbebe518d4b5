"""Reads and checks replies in the same way for HTTP and for a WebSocket. A reply may be any JSON value."""

import re
from collections.abc import Iterable
from typing import Any

import attrs

from ..._json.codec import Json, load_untrusted_json
from ..._result.result import Result
from .._conformance.api import check_conformance
from .._conformance.rules import get_rule
from . import rules
from .recorder import Recorder, ScenarioEnded, format_value

TERMINAL_TYPES = ("response.completed", "response.incomplete", "response.failed")
RUNNING_STATUSES = ("queued", "in_progress")
NOT_OFFERED_STATUSES = (404, 405, 501)

# Every server must accept these fields, so an error that names one does not skip a scenario.
_BASIC_FIELDS = ("type", "model", "input", "stream", "max_output_tokens")
_UNSUPPORTED_PATTERN = re.compile(r"unsupported|not (\w+ )?(support|implement)|n't support", re.IGNORECASE)


@attrs.frozen
class Exchange:
    """One request and its checked response.

    Attributes:
        request: The request's fields.
        response: The last response object, as the server sent it.
        events: The events, which are empty if the response was not streamed.
        result: The assembled output.
    """

    request: Json
    response: Json
    events: list[Json]
    result: Result

    @property
    def response_id(self) -> str:
        return str(self.response.get("id"))

    def get_token_count(self, name: str) -> int:
        """Return the field `name` of `usage`, or 0 if it is not an integer."""
        token_count = get_field(self.response, "usage", name)
        return token_count if isinstance(token_count, int) else 0

    def find_items(self, item_type: str) -> list[Json]:
        return [item for item in get_objects(self.response, "output") if item.get("type") == item_type]


def get_field(value: object, *path: str) -> Any:
    """Return the value at `path` in nested objects, or None if it is absent."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def get_objects(value: object, key: str) -> list[Json]:
    """Return the objects in the array `value[key]`, or an empty list if that is not an array."""
    elements = get_field(value, key)
    return (
        [element for element in elements if isinstance(element, dict)] if isinstance(elements, list) else []
    )


def get_item_text(item: Json) -> str:
    """Return the text of a message, whose `content` is a string or a list of parts."""
    if isinstance(content := item.get("content"), str):
        return content
    return "".join(str(part.get("text", "")) for part in get_objects(item, "content"))


def parse_object(data: bytes) -> Json | None:
    """Return the JSON object in `data`, or None if `data` is anything else."""
    try:
        value = load_untrusted_json(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def check_response(
    recorder: Recorder, request: Json, body: bytes | list[Json], events: list[Json], **options: Any
) -> Exchange:
    """Record the violations that `check_conformance(body, request=request, **options)` finds.

    Raises:
        ScenarioEnded: `body` has no response object, so later requests have nothing to refer to.
    """
    report = check_conformance(body, request=request, **options)
    for violation in report.violations:
        message = str(violation).removeprefix(f"{violation.rule}: ") if events else violation.message
        recorder.report_finding(attrs.evolve(get_rule(violation.rule), severity=violation.severity), message)
    snapshots = [event["response"] for event in events if isinstance(event.get("response"), dict)]
    if snapshots:
        return Exchange(request, snapshots[-1], events, report.result)
    response = parse_object(body) if isinstance(body, bytes) else None
    if response is None:
        recorder.abort_scenario(rules.BODY_FORMAT, "no event has a response object")
    return Exchange(request, response, events, report.result)


def is_feature_rejected(status: object, error_body: object, request: Json, keywords: Iterable[str]) -> bool:
    """Return whether an error means that the server does not offer an optional feature of `request`.

    Args:
        status: The HTTP status of the error.
        error_body: The parsed body or `error` event, or the text of a body that is not JSON.
        request: The request, whose optional fields are features.
        keywords: Words that identify the features in the request's `input`, such as "image".
    """
    features = [*(name for name in request if name not in _BASIC_FIELDS), *keywords]
    # The server understood the id, and lost the object that it names.
    is_lookup_failure = str(get_field(error_body, "error", "code")).endswith("_not_found")
    if not features or is_lookup_failure:
        return False
    error_text = str(get_field(error_body, "error", "message") or error_body)
    if status in NOT_OFFERED_STATUSES or _UNSUPPORTED_PATTERN.search(error_text):
        return True
    error_text = f"{get_field(error_body, 'error', 'param')} {error_text}".lower()
    return status in (400, 422) and any(re.search(rf"\b{feature}", error_text) for feature in features)


def describe_error(status: object, error_body: object) -> str:
    return f"status {status}: {format_value(get_field(error_body, 'error', 'message') or error_body)}"


def check_error_object(
    recorder: Recorder, error_body: object, *, param: str | None, code: str | None
) -> None:
    """Check the form of an error, the start of its `param` and its `code`. None accepts any value."""
    error = get_field(error_body, "error")
    message = get_field(error, "message")
    if not isinstance(message, str) or not message:
        recorder.report_finding(rules.ERROR_BODY, f"expected error.message, got {format_value(error_body)}")
        return
    if not isinstance(error.get("type"), str) or error["type"] in ("", "server_error"):
        actual_type = format_value(error.get("type"))
        recorder.report_finding(rules.ERROR_FIELD, f"expected the type of a client error, got {actual_type}")
    for name in ("code", "param"):
        if name not in error or not isinstance(error[name], str | None):
            recorder.report_finding(rules.ERROR_FIELD, f"error.{name} must be present, as a string or null")
    if param is not None and not str(error.get("param")).startswith(param):
        recorder.check_equal("error.param", error.get("param"), param, rules.ERROR_FIELD)
    if code is not None:
        recorder.check_equal("error.code", error.get("code"), code, rules.ERROR_FIELD)


def require_completed(exchange: Exchange) -> None:
    """End the scenario as inconclusive unless the response completed. A model can exhaust any token limit."""
    if (status := exchange.response.get("status")) != "completed":
        raise ScenarioEnded("inconclusive", f"the response has status={format_value(status)}")


def end_if_rate_limited(status: object, error_body: object) -> None:
    """End the scenario as inconclusive if `status` is 429. A correct server may rate-limit any request."""
    if status == 429:
        reason = f"the server rate-limits the request with {describe_error(status, error_body)}"
        raise ScenarioEnded("inconclusive", reason)


def skip_if_unsupported(status: object, error_body: object) -> None:
    """End the scenario as skipped if an expected error rejects the feature, and not the invalid value."""
    message = get_field(error_body, "error", "message")
    if status == 501 or (isinstance(message, str) and _UNSUPPORTED_PATTERN.search(message)):
        raise ScenarioEnded(
            "skipped", f"the server rejects the feature with {describe_error(status, error_body)}"
        )
