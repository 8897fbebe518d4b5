"""`check_conformance` and `assert_conforms`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

import attrs

from ..._client.accumulator.api import Accumulator
from ..._client.http.stream import ResponseStream
from ..._codec import sniffing
from ..._codec.messages import encode_message, encode_object
from ..._codec.size_limits import find_exceeded_limit
from ..._json.codec import Json, load_untrusted_json
from ..._result.result import Result
from ..._state.outcome import Outcome
from ..._util.arguments import check_iterable
from ..._util.text import convert_to_bytes
from ...errors import LimitExceeded, ProtocolError, UsageError
from ...events import Event
from ...items import Response
from ...limits import DEFAULT_LIMITS
from ...rules import Severity, Violation
from .checker import CHECKED_EVENT_CLASSES, ResponseChecker
from .locations import BlockLocator
from .rules import get_rule
from .violations import ViolationSelector

_BYTES_TYPES = (bytes, bytearray, memoryview)
_CHUNK_BYTES = 128 * 1024


@attrs.frozen
class ConformanceReport:
    """What `check_conformance` found.

    Attributes:
        result: The result of the response. Its own `violations` are only those of the order rules.
        violations: The violations of order and conformance rules that are not ignored, in event order.
    """

    result: Result
    violations: list[Violation]


def check_conformance(
    body: object,
    *,
    request: Mapping[str, object] | bytes | str | None = None,
    outcome: str | Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    starting_after: int | None = None,
) -> ConformanceReport:
    """Check a response against the order rules, the API's schema and its request.

    Args:
        body: An SSE body as bytes, text or an iterable of bytes chunks; a non-streamed response as JSON, a
            dict or an object; or an iterable of events, each an `Event`, a dict or JSON text.
        request: The request's body, as a mapping or JSON. Without it, the rules that need it are skipped.
        outcome: The accepted outcome or outcomes. The default is `completed`, and what the client itself
            causes: `incomplete` at its token limit or by a steer, and `in_progress` for a background request.
        ignore: The violations to omit, each as `rule` or `rule:field`.
        starting_after: The `starting_after` with which the body was requested, if it begins in the middle
            of the response.

    Returns:
        The result and every violation.

    Raises:
        UsageError: An argument has a wrong type, or names no outcome or rule.
        ImportError: The request has a strict schema, and the extra `schema` is not installed.
    """
    ignored_violations = ViolationSelector(ignore)
    checker = ResponseChecker(None if request is None else parse_request(request), parse_outcomes(outcome))
    content = _collect_body(body)
    if isinstance(content, list):
        result = _check_events(content, checker, starting_after)
    else:
        result = check_json_body(content, checker) or _check_sse_body(content, checker, starting_after)

    locator = BlockLocator(content if isinstance(content, bytes) else b"")
    first_occurrences = zip(checker.log.get_violations(), checker.log.pop_new_violations(), strict=True)
    violations = result.violations + [
        attrs.evolve(violation, offset=locator.find_offset(event))
        for violation, (_, event) in first_occurrences
    ]
    violations = [
        violation for violation in violations if not ignored_violations.matches_violation(violation)
    ]
    return ConformanceReport(result, sorted(violations, key=lambda violation: violation.index))


def assert_conforms(
    body: object,
    *,
    request: Mapping[str, object] | bytes | str | None = None,
    outcome: str | Iterable[str] | None = None,
    fail_on: Literal["error", "warning"] = "error",
    ignore: Iterable[str] = (),
    starting_after: int | None = None,
) -> Result:
    """Assert that a response succeeded, and violates no order or conformance rule.

    Args:
        body: As for `check_conformance`.
        request: As for `check_conformance`.
        outcome: As for `check_conformance`.
        fail_on: The lowest severity that fails the assertion.
        ignore: As for `check_conformance`.
        starting_after: As for `check_conformance`.

    Returns:
        The result of the response.

    Raises:
        AssertionError: A rule is violated. The message lists each violation and its effect on clients.
        UsageError: An argument has a wrong type, or names no severity, outcome or rule.
        ImportError: The request has a strict schema, and the extra `schema` is not installed.
    """
    __tracebackhide__ = True  # pytest then reports the caller's line
    if fail_on not in tuple(Severity):
        raise UsageError(f"fail_on must be 'error' or 'warning', got {fail_on!r}")
    report = check_conformance(
        body, request=request, outcome=outcome, ignore=ignore, starting_after=starting_after
    )
    descriptions = [
        _format_violation(violation)
        for violation in report.violations
        if violation.severity in (Severity.ERROR, fail_on)
    ]
    if descriptions:
        raise AssertionError("\n".join(["The response does not conform:", *descriptions]))
    return report.result


def parse_request(request: object) -> Json:
    """Return `request`, a mapping or JSON, as JSON data. Raises `UsageError` unless it is an object."""
    try:
        fields = load_untrusted_json(encode_message(request).removeprefix(sniffing.BOM))
    except (ValueError, UsageError) as error:
        raise UsageError(f"request must be a mapping or a JSON object: {error}") from None
    if not isinstance(fields, dict):
        raise UsageError(f"request must be a mapping or a JSON object, got {type(fields).__name__}")
    return fields


def parse_outcomes(outcome: str | Iterable[str] | None) -> list[Outcome]:
    if outcome is None:
        return []
    names = list(outcome) if isinstance(outcome, Iterable) and not isinstance(outcome, str) else [outcome]
    if not names or any(name not in tuple(Outcome) for name in names):
        raise UsageError(f"outcome must be one or more of {', '.join(Outcome)}, got {outcome!r}")
    return [Outcome(name) for name in names]


def _collect_body(body: Any) -> bytes | list[object]:
    """Return the bytes of an HTTP body, or a list of events."""
    if isinstance(body, str):
        # An unpaired surrogate then reaches the reader, which reports it as invalid UTF-8.
        return body.encode(errors="surrogatepass")
    if isinstance(body, (*_BYTES_TYPES, Mapping, Response)) or hasattr(body, "__pydantic_fields_set__"):
        return encode_object(body)
    check_iterable("body", body)
    elements = list(body)
    if elements and not isinstance(elements[0], _BYTES_TYPES):
        return elements
    return b"".join([convert_to_bytes(chunk, "each chunk of body must be bytes") for chunk in elements])


def check_json_body(data: bytes, checker: ResponseChecker) -> Result | None:
    """Check `data` and return its result if it is a non-streamed response. Otherwise return None."""
    data = data.removeprefix(sniffing.BOM)
    if not data.lstrip().startswith(b"{") or find_exceeded_limit(data, DEFAULT_LIMITS) is not None:
        return None
    try:
        result = Result.from_response(data)
    except ProtocolError:
        return None
    checker.check_response_object(load_untrusted_json(data))
    checker.finish(result, "json")
    return result


def _check_sse_body(data: bytes, checker: ResponseChecker, starting_after: int | None) -> Result:
    stream = ResponseStream(mode="audit", starting_after=starting_after)
    chunks = (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))
    _run_event_checks(stream.read(chunks), checker)
    # The request for a resumed body is a GET, whose `stream` is not that of the original request.
    checker.finish(stream.result, "sse" if starting_after is None else "events")
    return stream.result


def _check_events(messages: list[object], checker: ResponseChecker, starting_after: int | None) -> Result:
    accumulator = Accumulator(mode="audit", starting_after=starting_after)

    def iterate_events() -> Iterator[Event | None]:
        for message in messages:
            yield accumulator.add(message).event
        accumulator.close()

    _run_event_checks(iterate_events(), checker)
    checker.finish(accumulator.result, "events")
    return accumulator.result


def _run_event_checks(events: Iterable[Event | None], checker: ResponseChecker) -> None:
    # An exceeded limit raises in every mode, but is recorded as a violation too.
    with suppress(LimitExceeded):
        for index, event in enumerate(events):
            if event is not None and type(event) in CHECKED_EVENT_CLASSES:
                checker.check_event(event, index)


def _format_violation(violation: Violation) -> str:
    summary = f"{violation.severity}: {violation}"
    if violation.count > 1:
        summary += f" ({violation.count} times)"
    return f"{summary}\n    {get_rule(violation.rule).effect}"
