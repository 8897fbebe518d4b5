"""Parses a directive, the line of text that scripts how the mock answers one request."""

import re

import attrs

from ..._codec.models import build_model
from ...chat import UpstreamError
from ...errors import UsageError
from ...items import ServerError
from ...server._errors import format_value
from .._dialects import SERVERS
from .._generation.faults import FAULTS

SCRIPTED_ERROR_MESSAGE = "The mock server was scripted to fail."

# For each word, the pattern of its value and a description of that.
_ACTION_SYNTAX = {
    "ok": ("", "no value"),
    "status": (r"[45]\d\d", "a status from 400 to 599"),
    "error": (r"[\w.-]{0,64}", "an error code or no value"),
    "incomplete": (r"[\w.-]{0,64}", "a reason or no value"),
    "drop": ("", "no value"),
    "stall": (r"(\d{1,4}(\.\d+)?)?", "less than 10000 seconds or no value"),
    "invalid_arguments": ("", "no value"),
    "fault": (
        "|".join(rule.name for rule in FAULTS),
        f"one of {', '.join(rule.name for rule in FAULTS)}",
    ),
}
_OPTION_SYNTAX = {
    "after": (r"\d{1,9}", "a token count"),
    "retry_after": (r"\d{1,9}", "an integer number of seconds"),
    "code": (r"[\w.-]{1,64}", "an error code"),
    "server": ("|".join(map(re.escape, SERVERS)), f"one of {', '.join(SERVERS)}"),
}
_ACTIONS_BY_OPTION = {
    "after": ("error", "incomplete", "drop", "stall"),
    "retry_after": ("status",),
    "code": ("status",),
    "server": tuple(action for action in _ACTION_SYNTAX if action != "fault"),
}


@attrs.frozen(kw_only=True)
class Directive:
    """An `action` with its `value`, which may be empty, and the options that docs/mock.md describes."""

    action: str = "ok"
    value: str = ""
    after: int = 1
    retry_after: str | None = None
    code: str | None = None
    server: str | None = None

    def build_status_error(self) -> UpstreamError:
        """Return the rejection for the action `status`."""
        error = build_model(ServerError, {"message": SCRIPTED_ERROR_MESSAGE, "code": self.code})
        headers = {} if self.retry_after is None else {"retry-after": self.retry_after}
        return UpstreamError(error, int(self.value), headers)


def parse_directive(text: str) -> Directive:
    """Return the directive in `text`: words of the form `name` or `name=value`, separated by whitespace.

    Raises:
        UsageError: `text` is invalid.
    """
    syntax = _ACTION_SYNTAX | _OPTION_SYNTAX
    values: dict[str, str] = {}
    for word in text.split():
        name, _, value = word.partition("=")
        if name not in syntax:
            raise UsageError(f"expected one of {', '.join(syntax)}, got {format_value(name)}")
        pattern, description = syntax[name]
        if not re.fullmatch(pattern, value, re.ASCII):
            raise UsageError(f"{name} takes {description}, got {format_value(value)}")
        if name in values:
            raise UsageError(f"{name} occurs twice")
        values[name] = value
    action, *other_actions = [name for name in values if name in _ACTION_SYNTAX] or ["ok"]
    if other_actions:
        raise UsageError(f"expected one action, got {action} and {other_actions[0]}")
    for name in values:
        if name != action and action not in _ACTIONS_BY_OPTION[name]:
            raise UsageError(f"the option {name} does not apply to the action {action}")
    return Directive(
        action=action,
        value=values.get(action, ""),
        after=int(values.get("after", 1)),
        retry_after=values.get("retry_after"),
        code=values.get("code"),
        server=values.get("server"),
    )


def parse_script(script: str) -> list[Directive]:
    """Return the directive on each line of `script`, except for blank lines and `#` comments.

    Raises:
        UsageError: A line is invalid. The message has its number.
    """
    directives = []
    for line_number, line in enumerate(script.split("\n"), 1):
        if text := line.partition("#")[0].strip():
            try:
                directives.append(parse_directive(text))
            except UsageError as error:
                raise UsageError(f"line {line_number} of the script: {error}") from None
    return directives
