"""`ServerError.retryable` and `ServerError.retry_after`."""

import time

import pytest

from streamproto import decode


def decode_error(error, **envelope):
    return decode({"type": "error", "error": {"message": "m", **error}, **envelope}).error


@pytest.mark.parametrize("key", ["code", "type"])
@pytest.mark.parametrize(
    "code",
    [
        "credit_balance_exhausted",
        "organization_usage_limit_exceeded",
        "organization_spend_limit_exceeded",
        "project_spend_limit_exceeded",
        "api_key_spend_limit_exceeded",
        "billing_hard_limit_reached",
        "billing_not_active",
        "budget_exceeded",
        "bio_policy",
        "misalignment_policy_violation",
        "image_too_large",
    ],
)
def test_retryable_is_false_for_permanent_code_despite_status_and_headers(key, code):
    headers = {"retry-after": "1", "x-should-retry": "true"}
    assert decode_error({key: code}, status=429, headers=headers).retryable is False
    assert decode_error({key: code}, status=500).retryable is False


@pytest.mark.parametrize(
    ("error", "status", "expected"),
    [
        ({"code": "rate_limit_exceeded"}, 402, False),
        ({"code": "429", "message": "RateLimitError: You exceeded your current quota."}, 429, False),
        ({"code": "server_error", "message": "Your credit balance is too low."}, 500, False),
        ({"message": "You exceeded your current quota. Please retry in 20s."}, 429, True),
        ({"code": "rate_limit_exceeded", "message": "Add a payment method on the billing page."}, 429, True),
    ],
)
def test_retryable_detects_billing_error_with_generic_code(error, status, expected):
    assert decode_error(error, status=status).retryable is expected


@pytest.mark.parametrize(
    ("header_value", "status", "expected"),
    [("false", 500, False), (False, 429, False), ("true", 400, True), ("maybe", 400, False)],
)
def test_should_retry_header_overrides_status(header_value, status, expected):
    assert decode_error({}, status=status, headers={"X-Should-Retry": header_value}).retryable is expected


def test_should_retry_header_overrides_transient_code():
    assert decode_error({"code": "server_error", "headers": {"x-should-retry": "false"}}).retryable is False


@pytest.mark.parametrize(
    ("duration", "expected_seconds"),
    [
        ("3 microseconds", 3e-6),
        ("850µs", 850e-6),
        ("5 milliseconds", 0.005),
        ("6m0s", 360),
        ("1 hour, 2 mins and 3 seconds", 3723),
        ("2 weeks", 1_209_600),
        ("20s 3 times", 20),
        ("3 steps", None),
        ("2 decades", None),
        ("1 month 2 days", None),
        ("20", None),
    ],
)
def test_retry_after_converts_only_known_units(duration, expected_seconds):
    assert decode_error({"message": f"Try again in {duration}."}).retry_after == pytest.approx(
        expected_seconds
    )


@pytest.mark.parametrize(
    ("header_value", "expected_seconds"),
    [("Thu, 01 Jan 1970 00:20:00 GMT", 200), ("Thu Jan  1 00:00:01 1970", 0), ("soon", None)],
)
def test_retry_after_reads_http_date(monkeypatch, header_value, expected_seconds):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert decode_error({}, headers={"Retry-After": header_value}).retry_after == expected_seconds
