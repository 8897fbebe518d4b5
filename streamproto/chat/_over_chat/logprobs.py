"""Validates the upstream's logprobs. An invalid entry is omitted, and never fails the response."""

from typing import Any

from ..._json.codec import Json

_MIN_LOGPROB = -9999.0  # what the API writes for negative infinity, which JSON lacks


def translate_logprobs(entries: object, omitted_types: set[str]) -> list[Json]:
    """Return the valid ones among `entries`, each with its valid alternatives."""
    logprobs = []
    for entry in _select_valid_entries(entries, omitted_types):
        alternatives = _select_valid_entries(entry.get("top_logprobs"), omitted_types)
        logprobs.append(_build_entry(entry) | {"top_logprobs": list(map(_build_entry, alternatives))})
    return logprobs


def _select_valid_entries(entries: object, omitted_types: set[str]) -> list[Json]:
    valid_entries = list(filter(_is_valid_entry, entries)) if isinstance(entries, list) else []
    if entries and valid_entries != entries:
        omitted_types.add("logprobs")
    return valid_entries


def _is_valid_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("token"), str):
        return False
    # Rounding can make a logprob slightly positive. The comparison is false for NaN.
    return type(entry.get("logprob")) in (int, float) and entry["logprob"] < 1


def _build_entry(entry: Json) -> Json:
    values = entry.get("bytes")
    are_bytes = isinstance(values, list) and all(type(value) is int and 0 <= value < 256 for value in values)
    logprob = max(entry["logprob"], _MIN_LOGPROB)
    return {
        "token": entry["token"],
        "logprob": logprob,
        "bytes": values if are_bytes and values else list(entry["token"].encode(errors="replace")),
    }
