"""Converts and redacts complete bodies."""

import re
from collections.abc import Sequence

from .._client.http.stream import ResponseStream, parse
from .._codec.encoder import encode_block
from .._codec.size_limits import find_exceeded_limit
from .._codec.sniffing import is_finished_response_object
from .._state.outcome import Outcome
from .._writer.failure import build_server_error
from .._writer.redaction.matching import Matcher
from .._writer.redaction.redactor import Redactor
from ..chat import UpstreamError
from ..errors import LimitExceeded
from ..limits import DEFAULT_LIMITS
from .blocks import REPLACEMENT, BlockRedactor
from .filters import create_repair_filter
from .prefixes import PrefixRedactor

_EVENT_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_REWRITTEN_COMMENT = b": This stream was repaired in order to redact it.\n\n"


def is_json_object(body: bytes) -> bool:
    return _JSON_START.match(body) is not None


class BodyRedactor:
    """Redacts any number of independent values. Its methods raise `LimitExceeded` for an excessive one."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._redactor = Redactor(secrets, replacement=REPLACEMENT)
        self._matcher = Matcher(secrets, REPLACEMENT)
        self._prefix_redactor = PrefixRedactor(secrets)
        self._lowercase_secrets = [secret.encode().lower() for secret in secrets]

    def redact_text(self, text: str) -> str:
        return self._redactor.redact_text(text)

    def redact_log_entry(self, text: str) -> str:
        """Like `redact_text`, and also redact a secret that a message has truncated."""
        return self._prefix_redactor.redact_text(self.redact_text(text))

    def has_secret_in_name(self, header_name: bytes) -> bool:
        """Ignore the letter case, because header names are lowercased."""
        return any(secret in header_name.lower() for secret in self._lowercase_secrets)

    def redact_header(self, data: bytes) -> bytes:
        return self.redact_text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def redact_body(self, body: bytes) -> bytes:
        """Redact a body of any format. Servers mislabel bodies, so its first bytes determine the format."""
        if _EVENT_STREAM_START.match(body):
            block_redactor = BlockRedactor(self._secrets)
            body = block_redactor.feed(body) + block_redactor.finish_body()
        else:
            body = self._redactor.redact_bytes(body)
        return self._prefix_redactor.redact_messages(body)

    def redact_literals(self, data: bytes) -> bytes:
        """Like `redact_body`, but fast for whole events from which split secrets have been removed."""
        if self._matcher.may_match_json(data):
            return self.redact_body(data)
        return self._prefix_redactor.redact_messages(data)


def redact_recording(body: bytes, secrets: Sequence[str]) -> bytes:
    """Return a Responses body without `secrets`, and with the server's faults wherever possible."""
    if not secrets:
        return body
    body = BodyRedactor(secrets).redact_body(body)
    if is_json_object(body):
        return body
    # Only the protocol's own redactor finds a secret that spans parts or items, and it needs valid events.
    stream = ResponseStream(mode="repair")
    events = list(stream.read([body]))
    redactor = Redactor(secrets)
    redacted_body = b"".join([encode_block(output) for event in events for output in redactor.feed(event)])
    if parse(redacted_body, mode="tolerant").output == stream.result.output:
        return body
    return _REWRITTEN_COMMENT + redacted_body


def convert_to_event_stream(body: bytes) -> bytes:
    """Return the SSE form of the answer to a request without `stream`, or nothing if it has not ended."""
    if not is_json_object(body):
        return body
    if find_exceeded_limit(body, DEFAULT_LIMITS) or not is_finished_response_object(body):
        return b""
    repairer = create_repair_filter(())
    return repairer.feed(body) + repairer.close()


def convert_to_response_object(body: bytes, secrets: Sequence[str]) -> bytes:
    """Return the JSON for a request without `stream`. Some servers answer even that with events.

    Raises:
        UpstreamError: `body` is neither JSON nor a stream that ends.
    """
    if is_json_object(body):
        return body
    repairer = create_repair_filter(secrets)
    try:
        repaired_body = repairer.feed(body) + repairer.close()
    except LimitExceeded as error:
        raise UpstreamError(
            build_server_error(f"The upstream's body exceeds a limit: {error}"), 502
        ) from None
    result = parse(repaired_body, mode="tolerant")
    if result.response is not None and result.outcome in (Outcome.COMPLETED, Outcome.INCOMPLETE):
        return result.response.raw_json()
    raise UpstreamError(result.error or build_server_error(result.explanation))
