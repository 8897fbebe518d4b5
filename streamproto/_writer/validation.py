"""Validates what a caller passes to the writer, and adds the required fields that it lacks.

Every function here raises `UsageError` for invalid input.
"""

from collections.abc import Mapping, Sequence

import attrs

from .._codec.models import replace_fields
from .._codec.required_fields import DefaultsFiller
from .._codec.validation import FieldValidator
from .._json.codec import Json
from .._json.embedding import dump_models
from .._json.model import WireObject
from .._util.arguments import check_iterable, reject_argument
from ..errors import UsageError
from ..items import Call, CallOutput, Item, Logprob, Message, OutputText, Part, Usage
from .credentials import remove_credentials

JsonObject = Mapping[str, object]
Logprobs = Sequence[Logprob | JsonObject]

# A call or a call's output requires a status, and any other item does not. These are the exceptions.
_TYPES_WITH_STATUS = ("message", "program_output", "file_search_call", "image_generation_call")
_TYPES_WITHOUT_STATUS = ("mcp_approval_request", "video_metadata_call", "video_metadata_call_output")

_DEFAULT_TOKEN_DETAILS = {
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}

_MIN_LOGPROB = -9999.0  # what the API writes for negative infinity, which JSON lacks


def validate_string(name: str, value: object) -> str:
    """Return the argument `name` as an exact `str`, which msgspec and the compiled core require."""
    if not isinstance(value, str):
        reject_argument(name, value, "a string")
    return str.__str__(value)


def validate_model[M: WireObject](cls: type[M], name: str, value: object) -> M:
    """Return the argument `name`, which is JSON data or a model, as a schema-valid model of class `cls`."""
    validator = FieldValidator()
    try:
        model = validator.read_model(cls, dump_models(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} must be JSON data: {error}") from error
    if model is None or validator.errors:
        raise UsageError(f"invalid {name}: {validator.errors[0]}")
    return model


def complete_item(item: Item, default_id: str, default_status: str) -> Item:
    """Return `item` without credentials, and with the id, status and other required fields that it lacks."""
    changes: Json = {}
    if not item.id:
        changes["id"] = default_id
    if not item.status and _requires_status(item):
        changes["status"] = default_status
    if isinstance(item, Message):
        changes["content"] = [_add_empty_logprobs(part) for part in item.content]
    return DefaultsFiller().fill_item(remove_credentials(replace_fields(item, changes)), default_status)


def _requires_status(item: Item) -> bool:
    if item.type in _TYPES_WITHOUT_STATUS:
        return False
    return item.type in _TYPES_WITH_STATUS or isinstance(item, (Call, CallOutput))


def _add_empty_logprobs(part: Part) -> Part:
    if isinstance(part, OutputText) and not part.has_value("logprobs"):
        return replace_fields(part, {"logprobs": []})
    return part


def complete_usage(usage: object) -> Json:
    """Return the JSON of `usage`, with 0 for each absent count that typed clients require."""
    counts = _remove_nulls(validate_model(Usage, "usage", usage).to_dict())
    if "prompt_tokens" in counts and "input_tokens" not in counts:
        raise UsageError(
            "usage has prompt_tokens, as in Chat Completions: pass input_tokens and output_tokens"
        )
    fields = {"input_tokens": 0, "output_tokens": 0} | counts
    fields.setdefault("total_tokens", fields["input_tokens"] + fields["output_tokens"])
    for key, default_details in _DEFAULT_TOKEN_DETAILS.items():
        fields[key] = default_details | _remove_nulls(counts.get(key, {}))
    return fields


def _remove_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def complete_logprobs(logprobs: Logprobs) -> list[Json]:
    """Return the JSON of `logprobs`, with the `bytes` and `top_logprobs` that clients require."""
    check_iterable("logprobs", logprobs)
    entries = []
    for index, logprob in enumerate(logprobs):
        path = f"logprobs[{index}]"
        entry, alternatives = _read_logprob(path, logprob)
        entry["top_logprobs"] = [
            _read_logprob(f"{path}.top_logprobs[{rank}]", alternative)[0]
            for rank, alternative in enumerate(alternatives)
        ]
        entries.append(entry)
    return entries


def _read_logprob(path: str, value: object) -> tuple[Json, Sequence[object]]:
    """Return the JSON of the logprob at `path` without its `top_logprobs`, and those separately."""
    if isinstance(value, Logprob):
        value = attrs.asdict(value, recurse=False)
    match value:
        case {"token": str(token), "logprob": int(logprob) | float(logprob), **other_fields}:
            token_bytes = other_fields.get("bytes") or token.encode(errors="replace")
            alternatives = other_fields.get("top_logprobs") or ()
        case _:
            raise UsageError(f"{path} must have a string as token and a number as logprob")
    if not isinstance(token_bytes, Sequence) or not all(isinstance(byte, int) for byte in token_bytes):
        reject_argument(f"{path}.bytes", token_bytes, "a list of integers")
    if not isinstance(alternatives, Sequence):
        reject_argument(f"{path}.top_logprobs", alternatives, "a list")
    return {"token": token, "logprob": max(logprob, _MIN_LOGPROB), "bytes": list(token_bytes)}, alternatives
