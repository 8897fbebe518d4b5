"""Checks the answer against the request's `text.format`, and its length against `max_output_tokens`."""

from ..._json.codec import Json
from ..._result.result import Result
from ..._state.outcome import Outcome
from ...items import Message
from . import rules
from .json_schema import check_json_text
from .json_values import get_object, is_number
from .violations import ConformanceLog, format_value


def check_text_format(request: Json, result: Result, log: ConformanceLog) -> None:
    text_format = get_object(get_object(request, "text"), "format")
    format_type = text_format.get("type")
    if format_type not in ("json_schema", "json_object") or request.get("generate") is False:
        return
    # The format applies only to a complete answer. The text that precedes a call is not one.
    if result.outcome is not Outcome.COMPLETED or result.refusal is not None or result.awaiting:
        return

    text = result.final_text
    # A model may write several messages, each of which is one JSON document. The last is the answer.
    messages = [item for item in result.output if isinstance(item, Message)]
    last_text = "".join(part.text or "" for part in messages[-1].content) if messages else ""
    if last_text and text.endswith(last_text):
        text = last_text

    rule = rules.TEXT_FORMAT_MISMATCH
    if format_type == "json_object" and not text.lstrip().startswith("{"):
        log.report(rule, "text.format", f"requires a JSON object, got {format_value(text)}")
    else:
        schema = get_object(text_format, "schema") if text_format.get("strict") is True else {}
        check_json_text(text, schema, rule, "text.format", log)


def check_token_limit(request: Json, result: Result, log: ConformanceLog) -> None:
    limit = request.get("max_output_tokens")
    token_count = None if result.usage is None else result.usage.output_tokens
    if not is_number(limit) or token_count is None:
        return
    if token_count > limit:
        description = f"is {limit}, but usage.output_tokens is {token_count}"
        log.report(rules.TOKEN_LIMIT_EXCEEDED, "max_output_tokens", description)
    elif token_count == limit and result.outcome is Outcome.COMPLETED:
        description = f"is {limit} and was reached, but the status is 'completed'"
        log.report(rules.COMPLETED_AT_TOKEN_LIMIT, "max_output_tokens", description)
