"""`allow`, `forbid`, `on_violation` and audit mode select how violations are reported."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import Accumulator, Connection, ProtocolError, ResponseStream, UsageError, parse
from streamproto.testing import faulty_streams
from tests.helpers.builders import (
    encode_events,
    encode_numbered,
    make_added_event,
    make_done_event,
    make_response_events,
)
from tests.helpers.output_items import REASONING_ITEM
from tests.helpers.paths import CAPTURES
from tests.helpers.reading import get_rule_names, read_stream


@given(faulty_streams(severity="error"))
def test_allowed_error_is_recovered_as_in_tolerant_mode(example):
    events, result, _ = read_stream(example.body, mode="tolerant")
    allowed_events, allowed_result, error = read_stream(example.body, allow=set(get_rule_names(result)))
    assert error is None
    assert allowed_events == events
    assert allowed_result.output == result.output
    assert allowed_result.violations == result.violations


@given(faulty_streams(severity="warning"), st.sampled_from(["strict", "tolerant", "repair"]))
def test_forbidden_warning_raises_in_every_mode(example, mode):
    error = read_stream(example.body, mode=mode, forbid=example.rule)[2]
    assert error.violation.rule == example.rule
    assert "`forbid`" in str(error)


def test_allow_does_not_affect_other_rules():
    body = CAPTURES["litellm-1.80-reasoning"]
    assert parse(body, allow={"item-not-added"}).text == "The answer is 4."
    with pytest.raises(ProtocolError, match="truncated"):
        parse(body[:-900], allow={"item-not-added"})


@pytest.mark.parametrize("reader_class", [ResponseStream, Connection, Accumulator])
@pytest.mark.parametrize(
    "options",
    [
        {"allow": {"no-such-rule"}},
        {"forbid": ["no-such-rule"]},
        {"allow": None},
        {"allow": {"limit-exceeded"}},
        {"allow": {"done-twice"}, "forbid": {"done-twice"}},
    ],
)
def test_invalid_allow_or_forbid_raises_usage_error(reader_class, options):
    with pytest.raises(UsageError):
        reader_class(**options)


def test_allow_rejects_limit_exceeded_with_advice_to_raise_the_limit():
    with pytest.raises(UsageError, match="allow cannot contain limit-exceeded: raise the limit"):
        parse(b"", allow={"limit-exceeded"})


def test_field_missing_is_reported_only_in_audit_mode_or_when_forbidden():
    body = encode_numbered(
        make_response_events(
            make_added_event(REASONING_ITEM | {"summary": None}),
            make_done_event(REASONING_ITEM),
            created_at=None,
        )
    )
    assert parse(body).violations == []
    messages = [violation.message for violation in parse(body, mode="audit").violations]
    assert messages == ["response.created_at is absent", "item.summary is absent"]
    assert read_stream(body, forbid={"field-missing"})[2].violation.message == messages[0]
    assert parse(encode_events(read_stream(body, mode="repair")[0]), mode="audit").violations == []


def test_on_violation_receives_each_violation():
    reported_violations = []
    assert (
        read_stream(CAPTURES["hermes-text"], on_violation=reported_violations.append)[1].violations
        == reported_violations
        != []
    )
