"""Redacts complete JSON data: every key, string and number, and the values that a client joins."""

import functools
from typing import Any

from ..._json.model import WireObject
from ...limits import Limits
from .logprobs import LogprobFilter, is_logprob
from .matching import Matcher
from .registry import ValueRegistry
from .scanner import redact_string
from .values import Value

_ENUM_KEYS = frozenset(["type", "status", "role", "phase", "object", "reason", "execution"])
# The names that no model class declares.
_OTHER_NAMES = """
    type object response token bytes logprob top_logprobs commands diff path outcome exit_code obfuscation
    queued in_progress completed incomplete failed cancelled assistant commentary final_answer client server
    max_output_tokens content_filter steered interrupted create_file update_file delete_file exit timeout
"""


@functools.cache
def _get_protocol_names() -> frozenset[str]:
    """Return the protocol's field names and enumeration values, without which an event cannot be read."""
    names = set(_OTHER_NAMES.split())
    classes = [WireObject]
    while classes:
        cls = classes.pop()
        classes += cls.__subclasses__()
        names.update(info.key for info in cls._fields)
        names.update(cls._array_keys, cls._null_keys, cls._raw_keys, getattr(cls, "_classes_by_type", ()))
    return frozenset(names)


def may_have_logprobs(data: bytes) -> bool:
    return data.find(b'"logprob"') >= 0


def redact_document(matcher: Matcher, limits: Limits, data: Any, parent_key: str = "") -> Any:
    """Return the JSON `data`, which is the value of `parent_key`, with its secrets replaced.

    `data` may be modified.
    """
    if isinstance(data, str):
        if parent_key in _ENUM_KEYS and data in _get_protocol_names():
            return data
        return redact_string(matcher, data, is_json=parent_key == "arguments")
    if isinstance(data, dict):
        fields = {}
        for key, value in data.items():
            name = key if key in _get_protocol_names() else redact_string(matcher, key)
            fields[name] = redact_document(matcher, limits, value, key)
        return fields
    if isinstance(data, list):
        if any(map(is_logprob, data)):
            data = LogprobFilter(matcher).feed_entries(data, is_final=True)
        elif parent_key in ("output", "data"):
            ValueRegistry(matcher, limits).redact_output(data, Value.state_text)
        return [redact_document(matcher, limits, element, parent_key) for element in data]
    if type(data) in (int, float) and parent_key not in _get_protocol_names():
        digits = str(data)
        return data if redact_string(matcher, digits) == digits else matcher.replacement
    return data
