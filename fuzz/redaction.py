"""Checks that `Redactor` removes a secret from any stream, keeps it valid, and changes no other text."""

import random

from streamproto import Event, Limits, Redactor, Result

from .invariants import assert_round_trip, get_content, get_error_rules
from .reading import encode_body, read_stream, read_valid_body

_ABSENT_SUFFIX = "\N{SNOWMAN}absent\N{SNOWMAN}"


def _redact_events(events: list[Event], secret: str) -> list[Event]:
    redactor = Redactor([secret])
    return [output for event in events for output in redactor.feed(event)] + redactor.close()


def _read_events(events: list[Event]) -> Result:
    return read_stream([encode_body(events)], "tolerant", Limits()).result


def check_redaction(data: bytes) -> None:
    """Use a substring of the stream's own content as the secret, and then as the prefix of an absent one."""
    source = read_stream([data], "repair")
    if source.error is not None:
        return
    expected = get_content(_read_events(source.events))
    rng = random.Random(len(data))
    text = rng.choice([expected.text, *(arguments for _, arguments in expected.calls)]) or "text"
    start = rng.randrange(len(text))
    secret = text[start : start + rng.randint(2, 8)]

    output = _redact_events(source.events, secret)
    for event in output:
        assert_round_trip(event)
        assert not isinstance(event.delta, str) or secret not in event.delta, "a delta has the secret"
    result = read_valid_body(encode_body(output))
    for value in result.text, result.final_text, result.refusal, *(call.arguments for call in result.calls):
        assert secret not in (value or ""), "a joined value has the secret"

    unchanged_output = _redact_events(source.events, secret + _ABSENT_SUFFIX)
    assert get_content(read_valid_body(encode_body(unchanged_output))) == expected

    # A tolerant reader may join the values of an invalid stream in an order that no address states.
    unrepaired = read_stream([data], "tolerant")
    unrepaired_text = _read_events(_redact_events(unrepaired.events, secret)).text
    assert get_error_rules(unrepaired.result) or secret not in unrepaired_text, "the text has the secret"
