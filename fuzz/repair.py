"""Checks that a repaired stream passes strict mode and has the content of its source."""

from collections.abc import Iterable

from streamproto import LimitExceeded, Limits, Result, repair
from streamproto.events import Event, OutputItemDone

from .invariants import get_content, get_error_rules
from .reading import SMALL_LIMITS, encode_body, read_stream, read_valid_body, split_randomly

_RESTART_RULES = ("output-reset", "created-twice", "sequence-repeat")


def _assert_content_preserved(repaired: Result, source: Result) -> None:
    actual = get_content(repaired)
    expected = get_content(source)
    assert actual.text == expected.text
    # Repair may have to emit a call last. A reader treats an incomplete response's last call as truncated.
    if repaired.outcome == "incomplete" and len(actual.calls) == len(expected.calls) - 1:
        assert set(actual.calls) <= set(expected.calls)
    else:
        assert actual.calls == expected.calls


def _has_failed_for_restart(repaired: Result, source: Result) -> bool:
    """Repair cannot retract the events of a first attempt, so it fails a response that restarts."""
    has_restarted = any(violation.rule in _RESTART_RULES for violation in source.violations)
    return has_restarted and repaired.outcome == "failed"


def _is_consistent(result: Result) -> bool:
    """Return whether the stream had no error, and its terminal output matched its events."""
    if get_error_rules(result):
        return False
    return not any("output-differs" in violation.rule for violation in result.violations)


def check_event_repair(data: bytes) -> None:
    """Check the events of `ResponseStream(mode="repair")`."""
    source = read_stream([data], "tolerant")
    if source.error is not None:
        return
    repaired = read_stream(split_randomly(data), "repair")
    repaired_body = encode_body(repaired.events)
    result = read_valid_body(repaired_body)

    if _has_failed_for_restart(result, source.result):
        assert not result.calls
        assert not repaired.result.calls
        return

    _assert_content_preserved(result, source.result)
    if source.result.outcome in ("completed", "incomplete"):
        assert result.outcome == source.result.outcome
    else:
        assert result.outcome == "failed"
    assert get_content(repaired.result) == get_content(result), "the result differs from the emitted events"

    repaired_twice = read_stream([repaired_body], "repair", Limits())
    assert repaired_twice.result.outcome == result.outcome
    _assert_content_preserved(repaired_twice.result, result)
    # For an inconsistent or failed source, a second repair may defer a call's done event further.
    if _is_consistent(source.result) and result.outcome != "failed":
        assert _group_events(repaired_twice.events) == _group_events(repaired.events), (
            "repair is not idempotent"
        )

    audit = read_stream([repaired_body], "audit", Limits())
    assert "field-missing" not in [violation.rule for violation in audit.result.violations]


def _group_events(events: Iterable[Event]) -> dict[object, list[object]]:
    """Return the events of each item, and the order in which items are done.

    Repair may defer a call's done event past the deltas of a later call, so only these orders are stable.
    """
    groups: dict[object, list[object]] = {}
    for event in events:
        groups.setdefault(event.output_index, []).append(event.to_dict() | {"sequence_number": None})
        if isinstance(event, OutputItemDone):
            groups.setdefault("done order", []).append(event.output_index)
    return groups


def _repair_chunks(chunks: Iterable[bytes]) -> tuple[bytes, bool]:
    """Return the repaired body, and whether a limit was exceeded."""
    body = bytearray()
    try:
        for chunk in repair(chunks, limits=SMALL_LIMITS):
            body += chunk
    except LimitExceeded:
        return bytes(body), True
    return bytes(body), False


def check_byte_repair(data: bytes) -> None:
    """Check the bytes of `repair()`."""
    body, is_limit_exceeded = _repair_chunks([data])
    split_output = _repair_chunks(split_randomly(data))
    assert split_output == (body, is_limit_exceeded), "the output depends on the chunk boundaries"
    body.decode()  # raises for invalid UTF-8
    result = read_valid_body(body)
    if is_limit_exceeded:
        return
    source = read_stream([data], "tolerant").result
    if not _has_failed_for_restart(result, source):
        _assert_content_preserved(result, source)
