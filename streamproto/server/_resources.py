"""Parses the queries and builds the bodies of the HTTP endpoints other than `POST /responses`."""

import hashlib
import re
from collections.abc import Mapping

from .._json.codec import Json, dump_json, load_json
from .._result.input_fields import get_string
from .._writer.validation import complete_usage
from ._errors import RequestRefused, format_value
from ._job import Job
from ._requests import normalize_input

_DEFAULT_PAGE_SIZE = 20
_MAX_PAGE_SIZE = 100
_MAX_SEQUENCE_NUMBER = 2**63 - 1
_ID_PREFIXES = {"message": "msg", "compaction": "cmp", "function_call": "fc", "reasoning": "rs"}
_TYPES_WITH_STATUS = ("message", "function_call", "function_call_output")


def build_not_found_rejection(response_id: str) -> RequestRefused:
    message = f"The response {format_value(response_id)} was not found."
    return RequestRefused("response_not_found", message, "response_id", status=404)


def is_running(response: Json) -> bool:
    return response.get("status") in ("queued", "in_progress")


def fail_if_abandoned(response_data: bytes, min_created_at: float) -> bytes:
    """Return a stored response object, as failed if it is still running but older than `min_created_at`.

    Its worker would have ended it by then, so that worker has crashed. A client would poll it indefinitely.
    """
    response = load_json(response_data)
    # `created_at` is rounded down to a second.
    if not is_running(response) or response["created_at"] + 1 >= min_created_at:
        return response_data
    error = {"code": "server_error", "message": "The server stopped before the response ended."}
    return dump_json(response | {"status": "failed", "error": error})


def parse_resume_query(query: Mapping[str, str]) -> int | None:
    """Return the first `sequence_number` to stream, or None if the client asks for the response object."""
    is_streamed = _parse_choice(query, "stream", ("false", "true")) == "true"
    starting_after = _parse_integer(query, "starting_after", -1, _MAX_SEQUENCE_NUMBER, default=-1)
    return starting_after + 1 if is_streamed else None


def build_item_page(response_id: str, input_items: list[Json], query: Mapping[str, str]) -> Json:
    """Return the page of a response's `input_items` that `limit`, `order` and `after` in `query` select."""
    limit = _parse_integer(query, "limit", 1, _MAX_PAGE_SIZE, default=_DEFAULT_PAGE_SIZE)
    items = _complete_items(response_id, input_items)
    if _parse_choice(query, "order", ("desc", "asc")) == "desc":
        items.reverse()
    start = 0
    if "after" in query:
        item_ids = [item["id"] for item in items]
        if query["after"] not in item_ids:
            raise _build_query_rejection(query, "after", "the id of an input item of this response")
        start = item_ids.index(query["after"]) + 1
    page = items[start : start + limit]
    return {
        "object": "list",
        "data": page,
        "first_id": page[0]["id"] if page else None,
        "last_id": page[-1]["id"] if page else None,
        "has_more": start + limit < len(items),
    }


def build_deletion(response_id: str) -> Json:
    return {"id": response_id, "object": "response", "deleted": True}


def check_compaction_request(request: Mapping[str, object]) -> None:
    if not request.get("model"):
        raise RequestRefused("missing_required_parameter", "model is required.", "model")


def build_compaction(job: Job, output: list[Json], usage: object, created_at: int) -> Json:
    """Return the body of `/responses/compact`, in which a count that `usage` lacks is 0."""
    return {
        "id": job.writer.id,
        "object": "response.compaction",
        "created_at": created_at,
        "output": _complete_items(job.writer.id, normalize_input(output)),
        "usage": complete_usage(usage or {}),
    }


def _complete_items(response_id: str, items: list[Json]) -> list[Json]:
    """Return input items in the form that a server returns: with a unique id, a status and content parts."""
    completed_items: list[Json] = []
    item_ids: set[str] = set()
    for index, input_item in enumerate(items):
        item = dict(input_item)
        item_type = get_string(item, "type")
        if not get_string(item, "id") or item["id"] in item_ids:
            # The id is a page cursor, so it has to be the same in every request.
            digest = hashlib.blake2b(f"{response_id!a}/{index}".encode(), digest_size=16).hexdigest()
            item["id"] = f"{_ID_PREFIXES.get(item_type, 'item')}_{digest}"
        item_ids.add(item["id"])
        if item_type in _TYPES_WITH_STATUS:
            item["status"] = item.get("status") or "completed"
        if item_type == "message":
            item["content"] = _complete_content(item.get("content"), item.get("role"))
        completed_items.append(item)
    return completed_items


def _complete_content(content: object, role: object) -> object:
    if isinstance(content, str):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": content}]
    if not isinstance(content, list):
        return content
    return [
        {"annotations": [], "logprobs": [], **part}
        if isinstance(part, dict) and part.get("type") == "output_text"
        else part
        for part in content
    ]


def _parse_choice(query: Mapping[str, str], name: str, choices: tuple[str, ...]) -> str:
    """Return the value of the parameter `name`, which defaults to the first of `choices`."""
    value = query.get(name, choices[0]).lower()
    if value not in choices:
        raise _build_query_rejection(query, name, " or ".join(choices))
    return value


def _parse_integer(query: Mapping[str, str], name: str, minimum: int, maximum: int, *, default: int) -> int:
    text = query.get(name, str(default))
    if not re.fullmatch(r"-?[0-9]{1,19}", text) or not minimum <= int(text) <= maximum:
        raise _build_query_rejection(query, name, f"an integer from {minimum} to {maximum}")
    return int(text)


def _build_query_rejection(query: Mapping[str, str], name: str, requirement: str) -> RequestRefused:
    return RequestRefused(
        "invalid_value", f"{name} must be {requirement}, got {format_value(query[name])}.", name
    )
