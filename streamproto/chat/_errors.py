"""An upstream's error, in the form that a gateway passes to its own client. Both APIs use the same form."""

import math
import re
from collections.abc import Mapping

from .._codec import sniffing
from .._codec.models import build_model
from .._json.codec import Json
from .._util.arguments import check_instance
from .._util.text import convert_to_bytes, replace_surrogates
from ..errors import UsageError
from ..items import ServerError
from ..server import RequestRefused
from ._extensions import select_extension_fields

_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")
_RATE_LIMIT_HEADER_PREFIXES = ("x-ratelimit-", "ratelimit")
_HEADER_NAME = re.compile(r"[a-z0-9-]+")
_BAD_GATEWAY = 502

# For an error without a code of its own. Clients retry `server_error`, so no client error may default to it.
_CODE_BY_STATUS = {
    401: "invalid_api_key",
    402: "payment_required",
    403: "permission_denied",
    404: "not_found",
    408: "timeout",
    429: "rate_limit_exceeded",
}
# Agents compact their history when they receive this code. Many servers state the cause only in the message.
_CONTEXT_LENGTH_CODE = "context_length_exceeded"
_CONTEXT_LENGTH_MESSAGE = re.compile(
    r"(?i)maximum (context|prompt) length|(prompt|input) is too long|exceeded model token limit"
    r"|exceeds? (the )?(available |model's )?context[ _](size|length|window|limit)"
    r"|context[ _](size|length|window)( has been)?[ _]exceed|longer than the model's context length"
    r"|token count .{0,30}exceeds the"
)
_GENERIC_TRANSIENT_CODES = ("server_error", "internal_error")
_RATE_LIMIT_NAMES = ("rate_limit_error", "rate_limit_exceeded", "too_many_requests")
_TOO_MANY_REQUESTS = 429
_MAX_FIELD_LENGTH = 16 * 1024


class UpstreamError(RequestRefused):
    """An upstream has rejected or failed a request. Over HTTP, send `to_dict()` with `status` and `headers`.

    The message is the upstream's own, and may quote the credential that the upstream received.

    Args:
        error: The error.
        status: The HTTP status. By default it is the one in `error`. If that has none, it is 400 for an
            error that is not retryable, and otherwise 429 or 502.
        headers: The upstream's response headers.

    Attributes:
        headers: The headers that tell a client when to retry, with lowercase names: `Retry-After` and its
            relatives, and the rate limits.
        error: The error with its code, status and retry headers, for `ResponseWriter.fail`.

    Raises:
        UsageError: `error` is not a `ServerError`.
    """

    def __init__(
        self, error: ServerError, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        check_instance("error", error, ServerError)
        is_context_overflow = _is_context_overflow(error, status or error.status)
        status = status or error.status or _infer_status(error, is_context_overflow)
        code = _select_code(error, status, is_context_overflow)
        message = error.message or f"The upstream answered with status {status}."
        param = error.param and _shorten_text(error.param)
        super().__init__(_shorten_text(code), _shorten_text(message), param, status)
        self.headers = select_retry_headers(headers or {})
        if "retry-after" not in self.headers and error.retry_after is not None:
            self.headers["retry-after"] = str(math.ceil(error.retry_after))

        self._fields = select_extension_fields(error.to_dict()) | super().to_dict()["error"]
        if error.type:
            self._fields["type"] = _shorten_text(error.type)
        self.error = self._build_server_error()
        # The status and `Retry-After` stay as they are, and this header overrides them.
        if is_context_overflow and (self.error.retryable or status >= 500):
            self.headers["x-should-retry"] = "false"
            self.error = self._build_server_error()
        self.args = (build_model(ServerError, self._fields), status, self.headers)

    def _build_server_error(self) -> ServerError:
        fields = self._fields | {"status": self.status}
        if retry_headers := {name: self.headers[name] for name in _RETRY_HEADERS if name in self.headers}:
            fields["headers"] = retry_headers
        return build_model(ServerError, fields)

    @staticmethod
    def from_response(status: int, headers: Mapping[str, str], body: bytes) -> UpstreamError:
        """Read an HTTP response whose status is not a success.

        Args:
            status: Its status. One below 400, such as a redirect, becomes 502.
            headers: Its headers.
            body: Its body, in any format. Only the first 64 KiB are read.

        Returns:
            The error, with the upstream's status, code and message.

        Raises:
            UsageError: `status` is not an integer, or `body` is not bytes.
        """
        if not isinstance(status, int):
            raise UsageError(f"status must be an integer, got {status!r}")
        prefix = convert_to_bytes(body, "body must be bytes")[: sniffing.SNIFFED_BYTES].strip()
        error = _decode_error_body(prefix)
        if 300 <= status < 400:
            # `Location` is omitted, because its query may contain a credential.
            message = f"The upstream answered with a redirect (status {status}), which was not followed."
            error = build_model(ServerError, {"message": f"{message} Check the upstream's base URL."})
        elif error is None or not error.message:
            description = sniffing.identify_content(prefix) or prefix[:300].decode(errors="replace")
            message = f"The upstream answered with status {status}: {description or 'an empty body'}"
            fields = {"code": error.code, "type": error.type} if error else {}
            error = build_model(ServerError, fields | {"message": message})
        return UpstreamError(error, status if 400 <= status < 600 else _BAD_GATEWAY, headers)

    def to_dict(self) -> Json:
        """Build the body of the HTTP error response.

        Returns:
            An object with the one key `error`, which has the upstream's fields.
        """
        return {"error": dict(self._fields)}


def select_retry_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the retry and rate-limit headers, except any whose name or value could forge another header."""
    selected_headers = {}
    for name, value in headers.items():
        name = name.lower()
        is_relevant = name in _RETRY_HEADERS or name.startswith(_RATE_LIMIT_HEADER_PREFIXES)
        if is_relevant and _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable():
            selected_headers[name] = value
    return selected_headers


def _decode_error_body(body: bytes) -> ServerError | None:
    """Return the error in `body`, which is JSON or SSE. The status has shown that any object is an error."""
    if data_line := re.search(rb"(?m)^data:(.*)", body):
        body = data_line[1]
    event = sniffing.decode_server_error(body) or sniffing.decode_server_error(b'{"error":%b}' % body)
    return None if event is None else event.error


def _shorten_text(text: str) -> str:
    return replace_surrogates(text[:_MAX_FIELD_LENGTH])


def _is_context_overflow(error: ServerError, status: int | None) -> bool:
    if error.code == _CONTEXT_LENGTH_CODE:
        return True
    # OpenRouter has the provider's own message only in `metadata`.
    texts = error.message, str(error.get("metadata") or "")
    has_message = any(_CONTEXT_LENGTH_MESSAGE.search(text, 0, _MAX_FIELD_LENGTH) for text in texts)
    return has_message and status != _TOO_MANY_REQUESTS


def _infer_status(error: ServerError, is_context_overflow: bool) -> int:
    """Return the status for an error that arrived inside a stream, and so has none."""
    for status, code in _CODE_BY_STATUS.items():
        if code == error.code:
            return status
    if error.retryable is False or is_context_overflow:
        return 400
    is_rate_limit = error.code in _RATE_LIMIT_NAMES or error.type in _RATE_LIMIT_NAMES
    return _TOO_MANY_REQUESTS if is_rate_limit else _BAD_GATEWAY


def _select_code(error: ServerError, status: int, is_context_overflow: bool) -> str:
    """Return the error's own code, unless it only repeats an HTTP status or would cause a useless retry."""
    has_own_code = bool(error.code) and str(error.code) not in (str(status), str(error.status))
    if is_context_overflow and (not has_own_code or error.code in _GENERIC_TRANSIENT_CODES):
        return _CONTEXT_LENGTH_CODE
    if has_own_code:
        return str(error.code)
    return _CODE_BY_STATUS.get(status, "server_error" if status >= 500 else "invalid_request_error")
