"""`UpstreamError`."""

import json
import pickle

import pytest

from streamproto import UsageError
from streamproto.chat import UpstreamError
from streamproto.items import ServerError


def read_error(status, body, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return UpstreamError.from_response(status, headers or {}, data)


def test_error_keeps_its_status_fields_and_retry_headers():
    fields = {"message": "M", "type": "tokens", "code": "slow_down", "param": "input", "metadata": {"a": 1}}
    headers = {
        "Retry-After": "7",
        "X-RateLimit-Reset": "1s",
        "Set-Cookie": "a=b",
        "retry-after-ms": "1\r\nA: b",
    }
    error = read_error(429, {"error": fields}, headers)
    assert (error.status, error.to_dict()) == (429, {"error": fields})
    assert error.headers == {"retry-after": "7", "x-ratelimit-reset": "1s"}
    assert (error.error.status, error.error.retry_after, error.error.retryable) == (429, 7, True)


@pytest.mark.parametrize(
    ("body", "expected_code"),
    [
        ({"error": {"message": "Oops", "code": "own"}}, "own"),
        ({"error": {"message": "Oops", "code": 1210}}, "1210"),
        (
            [{"error": {"message": "Oops", "code": 400, "status": "INVALID_ARGUMENT"}}],
            "invalid_request_error",
        ),
        ({"error": "Oops", "code": "own"}, "own"),
        ({"object": "error", "message": "Oops", "code": 400}, "invalid_request_error"),
        ({"message": "Oops", "code": 20015, "data": None}, "20015"),
        ({"detail": "Oops"}, "invalid_request_error"),
        ({"errors": [{"message": "Oops"}]}, "invalid_request_error"),
        (
            {"error": {"message": {"detail": "Oops"}, "param": 1, "type": [], "code": {}}},
            "invalid_request_error",
        ),
        (b'event: error\ndata: {"message": "Oops", "code": "own"}\n\ndata: [DONE]\n\n', "own"),
        (b"<html><title>Oops</title>", "invalid_request_error"),
        (b"Oops \xff", "invalid_request_error"),
    ],
)
def test_body_in_any_form_gives_its_message_and_code(body, expected_code):
    error = read_error(400, body)
    assert "Oops" in error.message
    assert (error.status, error.code, error.error.retryable) == (400, expected_code, False)


@pytest.mark.parametrize(
    ("status", "expected_status", "expected_code", "is_retryable"),
    [
        (302, 502, "server_error", True),
        (401, 401, "invalid_api_key", False),
        (413, 413, "invalid_request_error", False),
        (429, 429, "rate_limit_exceeded", True),
        (529, 529, "server_error", True),
    ],
)
def test_empty_body_gets_the_code_of_its_status(status, expected_status, expected_code, is_retryable):
    error = read_error(status, b"")
    assert (error.status, error.code, error.error.retryable) == (expected_status, expected_code, is_retryable)


@pytest.mark.parametrize("code", [None, 400, "server_error"])
@pytest.mark.parametrize(
    "fields",
    [
        {"message": "This model's maximum context length is 8 tokens."},
        {"message": "This model's maximum prompt length is 8."},
        {"message": "prompt is too long: 9 tokens > 8 maximum"},
        {"message": "Input is too long for requested model."},
        {"message": "The input token count (9) exceeds the maximum."},
        {"message": "Your request exceeded model token limit: 8"},
        {
            "message": "Provider returned error",
            "metadata": {"raw": "The request exceeds the context window."},
        },
    ],
)
def test_context_overflow_without_a_specific_code_gets_the_standard_one(fields, code):
    error = read_error(400, {"error": fields | {"code": code}})
    assert (error.status, error.code, error.error.retryable) == (400, "context_length_exceeded", False)


@pytest.mark.parametrize("status", [400, 500])
def test_context_overflow_with_retry_after_is_not_retryable(status):
    error = read_error(
        status, {"error": {"message": "prompt is too long", "code": "own"}}, {"Retry-After": "1"}
    )
    assert (error.status, error.code, error.error.retryable) == (status, "own", False)
    assert error.headers == {"retry-after": "1", "x-should-retry": "false"}


@pytest.mark.parametrize(
    ("fields", "expected_status"),
    [
        ({"code": 503}, 503),
        ({"code": "context_length_exceeded"}, 400),
        ({"type": "rate_limit_error"}, 429),
        ({"type": "invalid_request_error"}, 400),
        ({}, 502),
    ],
)
def test_error_from_a_stream_gets_an_inferred_status(fields, expected_status):
    error = ServerError(message="M", **fields)
    assert UpstreamError(error).status == expected_status


def test_delay_in_the_message_becomes_retry_after():
    assert read_error(429, {"error": {"message": "Try again in 1.5s."}}).headers == {"retry-after": "2"}


def test_oversized_fields_are_not_passed_on():
    error = UpstreamError(ServerError(message="x" * 1_000_000, param="x" * 1_000_000))
    assert len(json.dumps(error.to_dict())) < 100_000


def test_error_survives_pickling():
    error = read_error(429, {"error": {"message": "M", "code": "own"}}, {"Retry-After": "7"})
    restored_error = pickle.loads(pickle.dumps(error))
    assert (restored_error.to_dict(), restored_error.headers) == (error.to_dict(), error.headers)


@pytest.mark.parametrize("arguments", [("400", {}, b""), (400, {}, "text")])
def test_argument_of_a_wrong_type_raises_usage_error(arguments):
    with pytest.raises(UsageError):
        UpstreamError.from_response(*arguments)
