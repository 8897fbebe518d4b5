"""Translates a request in either of its forms, and prepares the writer of its response."""

from collections.abc import Mapping

from ..._codec.messages import encode_message
from ..._json.codec import Json
from ..._writer.writer import ResponseWriter
from ...errors import UsageError
from ...limits import Limits
from ...server import Job, RequestRefused
from ...server._requests import check_field_types, extract_settings, normalize_input, parse_request
from .fields import list_objects
from .request import TranslatedRequest


def open_request(request: Mapping[str, object], limits: Limits) -> tuple[TranslatedRequest, ResponseWriter]:
    """Translate a copy of `request`, and create its writer. Any invalid value raises `RequestRefused`."""
    try:
        fields = parse_request(encode_message(request), limits)
    except UsageError as error:
        raise RequestRefused("invalid_json", f"The request is invalid: {error}.") from None
    check_field_types(fields)
    if fields.get("previous_response_id") is not None:
        message = "previous_response_id requires a stored history: pass the Job from ResponseStore.begin."
        raise RequestRefused("previous_response_not_found", message, "previous_response_id")
    settings = extract_settings(fields)
    items = list_objects(normalize_input(fields.get("input")), "input")
    translated_request = TranslatedRequest(settings, items, limits)
    return translated_request, _create_writer(settings | {"tools": translated_request.echoed_tools})


def _create_writer(settings: Json) -> ResponseWriter:
    try:
        return ResponseWriter.for_request(settings)
    except UsageError as error:
        param = next((key for key, value in settings.items() if not _can_echo(key, value)), None)
        raise RequestRefused("invalid_value", f"{param or 'A setting'} is invalid: {error}.", param) from None


def _can_echo(key: str, value: object) -> bool:
    try:
        ResponseWriter.for_request({key: value})
    except UsageError:
        return False
    return True


def open_job(job: Job, limits: Limits) -> tuple[TranslatedRequest, ResponseWriter]:
    """Translate `job` with its history, and remove the hosted tools from the echo of its writer."""
    check_field_types(job.settings)
    history = job.history
    input_start = len(history) - len(job.input)
    earlier_items = [(item, "previous_response_id") for item in history[:input_start]]
    items = earlier_items + list_objects(history[input_start:], "input")
    translated_request = TranslatedRequest(job.settings, items, limits)
    if translated_request.tools.hosted_tools:
        job.writer.update_settings(tools=translated_request.echoed_tools)
    return translated_request, job.writer
