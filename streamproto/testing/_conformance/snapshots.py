"""Checks that the values in a snapshot agree with each other, and with those of earlier snapshots."""

from collections.abc import Iterable

from ..._json.codec import Json
from . import rules
from .json_values import enumerate_objects, get_object, is_number
from .violations import ConformanceLog, format_value

# Servers resolve other settings, such as `service_tier`, `tools` and `reasoning`, while they generate.
CONSTANT_RESPONSE_FIELDS = (
    *("created_at", "model", "previous_response_id", "instructions", "metadata", "store", "background"),
    *("temperature", "top_p", "max_output_tokens", "tool_choice", "parallel_tool_calls"),
)
CONSTANT_ITEM_FIELDS = ("role", "call_id", "name", "namespace")

_MAX_UNIX_SECONDS = 10**11  # the year 5138 in seconds, and 1973 in milliseconds
_UNFINISHED_STATUSES = ("queued", "in_progress")


def check_usage(response: Json, log: ConformanceLog) -> None:
    usage = get_object(response, "usage")
    counts = {key: usage.get(key) for key in ("input_tokens", "output_tokens", "total_tokens")}
    input_tokens, output_tokens, total_tokens = counts.values()
    if is_number(input_tokens) and is_number(output_tokens) and is_number(total_tokens):
        if total_tokens != input_tokens + output_tokens:
            description = f"is {total_tokens}, expected {input_tokens} + {output_tokens} (input plus output)"
            log.report(rules.USAGE_INCONSISTENT, "response.usage.total_tokens", description)

    for key, detail_key in ("input_tokens", "cached_tokens"), ("output_tokens", "reasoning_tokens"):
        path = f"{key}_details.{detail_key}"
        count = counts[key]
        detail_count = counts[path] = get_object(usage, f"{key}_details").get(detail_key)
        if is_number(count) and is_number(detail_count) and detail_count > count >= 0:
            description = f"is {detail_count}, which exceeds {key}={count}"
            log.report(rules.USAGE_INCONSISTENT, f"response.usage.{path}", description)

    for path, count in counts.items():
        if is_number(count) and count < 0:
            log.report(rules.USAGE_INCONSISTENT, f"response.usage.{path}", f"is {count}, expected 0 or more")


def check_timestamps(response: Json, log: ConformanceLog) -> None:
    timestamps = {key: response.get(key) for key in ("created_at", "completed_at")}
    for key, value in timestamps.items():
        if value is not None and not (is_number(value) and 0 <= value < _MAX_UNIX_SECONDS):
            description = f"is {format_value(value)}, expected Unix time in seconds"
            log.report(rules.TIMESTAMP_INVALID, f"response.{key}", description)
            return
    created_at, completed_at = timestamps.values()
    # One of the two may have been truncated to an integer.
    if is_number(created_at) and is_number(completed_at) and completed_at < int(created_at):
        description = f"is {completed_at}, which precedes created_at={created_at}"
        log.report(rules.TIMESTAMP_INVALID, "response.completed_at", description)


def check_initial_status(response: Json, log: ConformanceLog) -> None:
    """Check the snapshot of an event that is not terminal."""
    status = response.get("status")
    if status in ("completed", "incomplete"):
        log.report(rules.STATUS_INCONSISTENT, "response.status", f"is {status!r} before the terminal event")


def check_final_status(response: Json, log: ConformanceLog) -> None:
    rule = rules.STATUS_INCONSISTENT
    status = response.get("status")
    reason = get_object(response, "incomplete_details").get("reason")
    if status == "incomplete" and not reason:
        log.report(rule, "response.incomplete_details", "has no reason although status is 'incomplete'")
    elif status == "failed" and not response.get("error"):
        log.report(rule, "response.error", "is absent or null although status is 'failed'")
    elif status == "completed":
        if reason:
            description = f"has the reason {format_value(reason)} although status is 'completed'"
            log.report(rule, "response.incomplete_details", description)
        for index, item in enumerate_objects(response, "output"):
            check_finished_item(item, f"response.output[{index}]", log)


def check_finished_item(item: Json, path: str, log: ConformanceLog) -> None:
    # OpenAI leaves an unfinished status on some hosted tools, and on the calls that a program awaits.
    if get_object(item, "caller").get("type") == "program":
        return
    if item.get("type") in ("message", "function_call") and item.get("status") in _UNFINISHED_STATUSES:
        log.report(rules.STATUS_INCONSISTENT, f"{path}.status", f"is {item['status']!r} in a finished item")


def check_constant_fields(
    snapshot: Json, known_values: Json, keys: Iterable[str], path: str, log: ConformanceLog
) -> None:
    """Compare `snapshot` with `known_values`, and update those. A null or empty value is not yet known."""
    for key in keys:
        value = snapshot.get(key)
        if value in (None, "", {}):
            continue
        previous_value = known_values.get(key, value)
        known_values[key] = value
        if value != previous_value:
            description = f"changed from {format_value(previous_value)} to {format_value(value)}"
            log.report(rules.FIELD_CHANGED, f"{path}.{key}", description)
