"""`ServerError.status`, `retryable` and `retry_after` for the error formats that servers send."""

import pickle
import time

import pytest

from streamproto import decode, items, parse
from tests.helpers.builders import encode_numbered


@pytest.mark.parametrize(
    ("error_fields", "status", "retryable", "retry_after"),
    [
        ({"code": "server_error", "message": "m"}, None, True, None),
        ({"code": "context_length_exceeded", "message": "m"}, None, False, None),
        ({"code": "never_heard_of_it", "message": "m"}, None, None, None),
        ({"error": {"type": "invalid_request_error", "message": "m"}}, None, False, None),
        ({"error": {"code": "503", "message": "m"}}, 503, True, None),
        ({"error": {"code": "400", "type": "server_error", "message": "m"}}, 400, False, None),
        ({"status": 429, "error": {"code": "insufficient_quota"}}, 429, False, None),
        ({"status": 429, "headers": {"Retry-After": "7"}, "error": {"message": "m"}}, 429, True, 7),
        ({"error": {"message": "m", "headers": {"retry-after-ms": 250}}}, None, True, 0.25),
        (
            {"status_code": 429, "error": {"type": "usage_limit_reached", "resets_in_seconds": 600}},
            429,
            True,
            600,
        ),
        ({"code": "rate_limit_exceeded", "message": "Please try again in 1m30.5s."}, None, True, 90.5),
        ({"code": "usage_limit_reached", "message": "Try again in 2 days 1 minute."}, None, True, 172860),
        ({"code": "usage_limit_reached", "message": "Try again in 1 month."}, None, True, None),
        ({"code": "rate_limit_exceeded", "message": "Try again in 20ms."}, None, True, 0.02),
        ({"code": "rate_limit_exceeded", "message": "Retry after 2 minutes."}, None, True, 120),
        ({"code": "rate_limit_exceeded", "message": "Request too large for gpt-4o."}, None, False, None),
        ({"status": 400, "error": {"code": "websocket_connection_limit_reached"}}, 400, True, None),
    ],
)
def test_server_error_derives_status_retryable_and_retry_after(error_fields, status, retryable, retry_after):
    event = decode({"type": "error", **error_fields})
    error = pickle.loads(pickle.dumps(parse(encode_numbered([event.to_dict()])).error))
    assert event.status == status
    assert error.status == status
    assert error.retryable == retryable
    assert error.retry_after == retry_after


def test_retry_after_is_resets_at_minus_current_time(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert items.ServerError().retry_after is None
    assert decode({"error": {"resets_at": 1060}}).error.retry_after == 60
