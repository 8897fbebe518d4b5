"""Translates the upstream's `usage`. An invalid value in it never fails the response."""

from typing import Any

from ..._json.codec import Json
from ..._writer.validation import complete_usage
from ...errors import UsageError
from .._extensions import select_extension_fields

_MERGED_KEYS = (
    "completion_tokens",
    "completion_tokens_details",
    "prompt_tokens",
    "prompt_tokens_details",
    "total_tokens",
)
_CACHED_KEYS = ("cache_read_input_tokens", "cached_tokens", "num_cached_tokens", "prompt_cache_hit_tokens")
_MAX_DETAIL_COUNT = 64


def merge_usage(earlier_usage: Json | None, usage: object) -> Json | None:
    """Return `usage`, which has the totals so far, with the earlier value of each count that it lacks."""
    if not isinstance(usage, dict):
        return earlier_usage
    if earlier_usage is not None:
        for key in _MERGED_KEYS:
            if key in earlier_usage and not usage.get(key):
                usage[key] = earlier_usage[key]
    return usage


def translate_usage(usage: Json, omitted_types: set[str]) -> Json:
    """Return `usage` with Responses field names. A provider's own fields, such as `cost`, are kept."""
    fields = dict(usage)
    input_details = _pop_details(fields, "prompt_tokens_details", "input_tokens_details")
    output_details = _pop_details(fields, "completion_tokens_details", "output_tokens_details")
    input_count = _pop_count(fields, "prompt_tokens", "input_tokens")
    output_count = _pop_count(fields, "completion_tokens", "output_tokens")
    total_count = _pop_count(fields, "total_tokens")
    cached_count = max(input_details.get("cached_tokens", 0), _pop_count(fields, *_CACHED_KEYS))
    written_count = max(
        input_details.get("cache_write_tokens", 0), _pop_count(fields, "cache_creation_input_tokens")
    )
    reasoning_count = max(output_details.get("reasoning_tokens", 0), _pop_count(fields, "reasoning_tokens"))

    # Some tokens may be counted only in the total: the cache by gateways to Claude, and reasoning by xAI
    # and Gemini. In Responses they are part of the input and of the output.
    excess_count = max(0, total_count - input_count - output_count) if input_count else 0
    if excess_count == cached_count + written_count and excess_count != reasoning_count:
        input_count += excess_count
    else:
        output_count += excess_count
        reasoning_count = reasoning_count or excess_count

    # Some providers estimate the reasoning count from its text, and exceed the output count that they bill.
    reasoning_count = min(reasoning_count, output_count)

    input_details |= {"cached_tokens": cached_count, "cache_write_tokens": written_count}
    counts = {
        "input_tokens": input_count,
        "output_tokens": output_count,
        "total_tokens": max(total_count, input_count + output_count),
        "input_tokens_details": input_details,
        "output_tokens_details": output_details | {"reasoning_tokens": reasoning_count},
    }
    extension_fields = select_extension_fields(fields)
    try:
        complete_usage(extension_fields | counts)
    except UsageError:
        extension_fields = {}
    if len(extension_fields) < len(fields):
        omitted_types.add("usage")
    return extension_fields | counts


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**50


def _pop_details(fields: Json, *keys: str) -> dict[str, int]:
    """Remove `keys`, which are spellings of one object, and return the valid counts in it."""
    counts: dict[str, int] = {}
    for key in keys:
        details = fields.pop(key, None)
        if isinstance(details, dict) and len(details) <= _MAX_DETAIL_COUNT:
            counts = {name: int(value) for name, value in details.items() if _is_count(value)} | counts
    return counts


def _pop_count(fields: Json, *keys: str) -> int:
    """Remove `keys`, which are spellings of one count, and return the largest of their values."""
    values = [fields.pop(key, None) for key in keys]
    return max([int(value) for value in values if _is_count(value)], default=0)
