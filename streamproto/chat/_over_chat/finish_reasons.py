"""Classifies a `finish_reason`. Providers have many values for success, so only the others are listed."""

from typing import Final

FINISHED: Final = "finished"
FAILED: Final = "failed"

# These are substrings, because some values are compounds, such as `content_filter: PROHIBITED_CONTENT`.
_SUBSTRINGS_BY_ENDING = {
    FAILED: ("abort", "cancel", "error", "fail", "insufficient", "malformed", "timeout", "unexpected"),
    "content_filter": (
        "blocklist",
        "filter",
        "guardrail",
        "prohibited",
        "recitation",
        "refusal",
        "safety",
        "sensitive",
        "spii",
    ),
    "max_output_tokens": ("context_window", "length", "limit", "max_", "repetition", "truncat"),
}


def classify_finish_reason(finish_reason: str) -> str | None:
    """Return `FINISHED`, `FAILED`, the reason of an incomplete response, or None for a spelling of null."""
    finish_reason = finish_reason.lower()
    if finish_reason in ("null", "none", "not_finished"):
        return None
    for ending, substrings in _SUBSTRINGS_BY_ENDING.items():
        if any(substring in finish_reason for substring in substrings):
            return ending
    return FINISHED
