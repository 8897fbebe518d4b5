"""The conformance rules. They are separate from `rules.RULES`, because no reader checks them."""

from ..._util.arguments import check_string
from ...errors import UsageError
from ...rules import RULES, Rule, Severity

CONFORMANCE_RULES: dict[str, Rule] = {}


def get_rule(name: str) -> Rule:
    """Look up an order rule or a conformance rule.

    Args:
        name: The rule's name, as in `Violation.rule`.

    Returns:
        The rule, with its severity and its effect on clients.

    Raises:
        UsageError: No rule has this name.
    """
    check_string("name", name)
    rule = RULES.get(name) or CONFORMANCE_RULES.get(name)
    if rule is None:
        rule_names = [*RULES, *CONFORMANCE_RULES]
        raise UsageError(f"no rule is named {name!r}; the rules are {', '.join(rule_names)}")
    return rule


def _define_error(name: str, summary: str, effect: str) -> Rule:
    return CONFORMANCE_RULES.setdefault(name, Rule(name, Severity.ERROR, summary, effect))


def _define_warning(name: str, summary: str, effect: str) -> Rule:
    return CONFORMANCE_RULES.setdefault(name, Rule(name, Severity.WARNING, summary, effect))


UNEXPECTED_OUTCOME = _define_error(
    "unexpected-outcome",
    "The response did not succeed, or its outcome is not one that the caller accepts.",
    "Clients get an error or a partial answer instead of the expected result.",
)
UNKNOWN_EVENT_TYPE = _define_error(
    "unknown-event-type",
    "A `response.*` event type is not in the API, and has no vendor prefix such as `acme:`.",
    "Clients skip the event and lose its content, or raise.",
)
UNKNOWN_ITEM_TYPE = _define_error(
    "unknown-item-type",
    "An item type is not in the API, and has no vendor prefix.",
    "Clients skip the item, so they do not show its text or run its call.",
)
UNKNOWN_PART_TYPE = _define_error(
    "unknown-part-type",
    "A part or annotation type is not in the API, and has no vendor prefix.",
    "Clients omit the part from the text, or raise.",
)
INVALID_ENUM = _define_error(
    "invalid-enum",
    "A role, status, `object`, phase or incomplete reason is not one of the API's values.",
    "Clients with typed models reject the object, and others take the wrong branch.",
)
REQUIRED_FIELD_MISSING = _define_error(
    "required-field-missing",
    "A non-streamed response lacks its `id`, `status` or `output`, or a call lacks its `call_id` or `name`.",
    "Clients cannot read the result, continue the conversation or answer the call.",
)
USAGE_INCONSISTENT = _define_error(
    "usage-inconsistent",
    "A token count is negative, a detail exceeds its count, or the total is not input plus output.",
    "Clients compute wrong costs, and compact the history too early or too late.",
)
TOOL_UNDECLARED = _define_error(
    "tool-undeclared",
    "The response calls a tool that is neither declared nor loaded.",
    "Clients have no handler for the call; agent frameworks raise.",
)
TOOL_CHOICE_VIOLATED = _define_error(
    "tool-choice-violated",
    "The response has a call that `tool_choice` excludes, or completes without one that it requires.",
    "Clients run a tool that they disabled, or fail on the absent call.",
)
PARALLEL_CALLS = _define_error(
    "parallel-calls",
    "The response has several client calls although `parallel_tool_calls` is false.",
    "Clients answer only the first call, and their next request is rejected.",
)
ARGUMENTS_SCHEMA_MISMATCH = _define_error(
    "arguments-schema-mismatch",
    "The arguments of a call to a strict function do not satisfy its `parameters`.",
    "Clients raise a validation error, or run the tool with invalid arguments.",
)
TEXT_FORMAT_MISMATCH = _define_error(
    "text-format-mismatch",
    "A completed answer is not the JSON that `text.format` requires, or does not satisfy its strict schema.",
    "Clients raise when they parse the structured output.",
)
TOKEN_LIMIT_EXCEEDED = _define_error(
    "token-limit-exceeded",
    "`usage.output_tokens` exceeds the request's `max_output_tokens`.",
    "Clients cannot bound cost or latency.",
)
STREAM_MISMATCH = _define_error(
    "stream-mismatch",
    "The body is SSE although `stream` is not true, or one JSON object although it is.",
    "Clients fail to parse the body, or see no events.",
)
SETTING_CONTRADICTED = _define_error(
    "setting-contradicted",
    "The response echoes a setting with a value that contradicts the request.",
    "The setting was not applied, or clients log and reuse a wrong value.",
)
SETTING_NOT_ECHOED = _define_warning(
    "setting-not-echoed",
    "A setting of the request is absent, null or empty in the response.",
    "Clients cannot tell whether the setting was applied.",
)
MODEL_DIFFERS = _define_warning(
    "model-differs",
    "The response's `model` is not the requested name, nor a dated or prefixed form of it.",
    "Unless the name is an alias, clients get another model's answer and apply the wrong prices.",
)
COMPLETED_AT_TOKEN_LIMIT = _define_warning(
    "completed-at-token-limit",
    "The response is `completed` with exactly `max_output_tokens` tokens, so it was probably truncated.",
    "Clients treat a truncated answer as complete.",
)
SCHEMA_FIELD_MISSING = _define_warning(
    "schema-field-missing",
    "A field that the API's schema requires is absent. In a stream, this is checked only with the request.",
    "Clients that validate the schema reject the response.",
)
USAGE_MISSING = _define_warning(
    "usage-missing",
    "A completed or incomplete response has no `usage`. In a stream, this is checked only with the request.",
    "Clients cannot track cost or context size, and some raise.",
)
TIMESTAMP_INVALID = _define_warning(
    "timestamp-invalid",
    "A timestamp is not in Unix seconds, or `completed_at` precedes `created_at`.",
    "Clients show wrong dates and durations, or raise when they convert them.",
)
STATUS_INCONSISTENT = _define_warning(
    "status-inconsistent",
    "A status contradicts its event, `error` or `incomplete_details`.",
    "Clients treat unfinished output as finished or the reverse, or cannot report why it ended.",
)
FIELD_CHANGED = _define_warning(
    "field-changed",
    "A constant field, such as `created_at`, `model` or a call's `name`, differs between two snapshots.",
    "Clients that read the first snapshot and clients that read the last get different values.",
)
SCHEMA_UNCHECKED = _define_warning(
    "schema-unchecked",
    "A strict schema in the request is invalid or has a remote `$ref`, so the output was not validated.",
    "Clients may get output that does not satisfy the schema.",
)
