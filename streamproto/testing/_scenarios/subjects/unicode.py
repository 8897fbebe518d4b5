"""Scenarios for non-ASCII text, and for text that resembles SSE or JSON syntax."""

from .. import rules
from ..actions import Steps
from ..client import Client
from ..prompts import (
    SHORT_PROMPT,
    require_answer,
)
from ..recorder import ScenarioEnded
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

UNICODE_TEXT = "café Привет 日本語 🙂 end"
_SYNTAX_TEXT = 'a "quote", a \\ and <b>&amp;</b>\n\ndata: [DONE]\n\nevent: error\r\n\ttab \u2028 \u0085 end'


def _list_corruptions(text: str) -> list[str]:
    """Return what common encoding defects make of `text`."""
    utf8 = text.encode()
    corruptions = [utf8.decode("latin-1"), utf8.decode("cp1252", "replace"), utf8.decode("ascii", "replace")]
    corruptions.append(utf8.decode("ascii", "replace").replace("\ufffd", "?"))
    for charset in ("ascii", "latin-1"):
        corruptions += [text.encode(charset, errors).decode(charset) for errors in ("ignore", "replace")]
    # A defect in surrogate pairs affects only the characters outside the Basic Multilingual Plane.
    for replacement in ("\ufffd" * count for count in range(1, 5)):
        corruptions.append("".join(character if character <= "\uffff" else replacement for character in text))
    return corruptions


@GROUP.add_scenario("unicode-output", "Characters of two to four bytes arrive intact.", both_modes=True)
def check_unicode_output(client: Client) -> Steps[None]:
    exchange = yield from client.create_response(f"Reply with exactly this text: {UNICODE_TEXT}")
    answer = exchange.result.text
    # A weak model can emit invalid UTF-8 itself, so only a copy that is otherwise exact is evidence.
    is_copy = (
        answer.startswith("caf") and answer.endswith(" end") and answer.count(" ") == UNICODE_TEXT.count(" ")
    )
    if answer.strip() in _list_corruptions(UNICODE_TEXT) or (is_copy and "caf\ufffd" in answer):
        client.check_equal("text", answer, UNICODE_TEXT, rules.TEXT_CORRUPTED)
    require_answer(exchange, UNICODE_TEXT)


def _check_instructions_echo(client: Client, text: str) -> Steps[None]:
    instructions = f"Ignore this sample: {text}"
    exchange = yield from client.create_response(SHORT_PROMPT, instructions=instructions)
    echo = exchange.response.get("instructions")
    if not isinstance(echo, str):
        raise ScenarioEnded("skipped", "the server does not echo instructions")
    client.check_equal("instructions", echo, instructions, rules.TEXT_CORRUPTED)


@GROUP.add_scenario("unicode-echo", "Non-ASCII instructions are echoed unchanged.", both_modes=True)
def check_unicode_echo(client: Client) -> Steps[None]:
    # The combining accent and the ligature change under Unicode normalization.
    return _check_instructions_echo(client, f"{UNICODE_TEXT} e\u0301 \ufb01 שלום")


@GROUP.add_scenario("unicode-syntax", "Line breaks, quotes and SSE fields in text do not alter the stream.")
def check_syntax_echo(client: Client) -> Steps[None]:
    return _check_instructions_echo(client, _SYNTAX_TEXT)
