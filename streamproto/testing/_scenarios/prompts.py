"""Prompts that both a real model and the mock server understand, and the checks of their answers."""

from collections.abc import Callable

from ..._json.codec import Json
from . import rules
from .actions import Steps
from .recorder import Recorder, ScenarioEnded, format_value
from .replies import Exchange, require_completed

CODE_WORD = "juniper"
CODE_WORD_STATEMENT = f"The code word is {CODE_WORD}."
CODE_WORD_QUESTION = "What is the code word?"
SHORT_PROMPT = "Reply with exactly this text: pong"
# The response runs long enough for a cancel, steer or interrupt to arrive.
LONG_PROMPT = "Count from 1 to 150."
UNKNOWN_RESPONSE_ID = "resp_" + "0123456789abcdef" * 3

PADDING = "This sentence only makes the request longer. " * 6
# `PADDING` has 42 words, so every tokenizer gives it more tokens than this.
_MIN_PADDING_TOKENS = 20


def build_message(role: str, content: str | list[Json], **fields: object) -> Json:
    return {"type": "message", "role": role, "content": content, **fields}


def require_answer(exchange: Exchange, expected_text: str) -> None:
    """End the scenario as inconclusive unless the model's answer contains `expected_text`."""
    if expected_text.lower() not in exchange.result.text.lower():
        require_completed(exchange)
        answer = format_value(exchange.result.text)
        raise ScenarioEnded("inconclusive", f"the model answered {answer}, not {format_value(expected_text)}")


def check_input_growth(
    recorder: Recorder,
    subject: str,
    baseline: Exchange,
    extended: Exchange,
    min_growth: int = _MIN_PADDING_TOKENS,
) -> None:
    """Check that `extended`, which adds `subject` to the request of `baseline`, has more input tokens."""
    baseline_count = baseline.get_token_count("input_tokens")
    extended_count = extended.get_token_count("input_tokens")
    if not baseline_count or not extended_count:
        raise ScenarioEnded("inconclusive", f"no input_tokens show whether the model received {subject}")
    if extended_count - baseline_count < min_growth:
        message = f"input_tokens is {baseline_count} without {subject}, and {extended_count} with it"
        recorder.report_finding(rules.INPUT_IGNORED, message)


def check_model_receives(
    recorder: Recorder,
    subject: str,
    send_prompt: Callable[[str], Steps[Exchange]],
    expected_text: str = CODE_WORD,
) -> Steps[None]:
    """Check that a part of a request reaches the model.

    The answer `expected_text` proves that it does. A wrong answer may be the model's fault, so the request is
    repeated with padding in that part, and fails only if `input_tokens` does not grow.

    Args:
        recorder: Receives the findings.
        subject: The part, for messages.
        send_prompt: Sends the request, with its argument as a prefix of the part.
        expected_text: Text that only the part states.
    """
    exchange = yield from send_prompt("")
    if expected_text not in exchange.result.text.lower():
        padded_exchange = yield from send_prompt(PADDING)
        check_input_growth(recorder, f"the padding in {subject}", exchange, padded_exchange)
        require_answer(padded_exchange, expected_text)
