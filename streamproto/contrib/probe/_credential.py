"""Sends the API key, and removes it from what the server sends back."""

import attrs

from ..._relay.bodies import BodyRedactor
from ...errors import LimitExceeded, UsageError
from ...testing import HttpReply, ScenarioResult

# A placeholder key such as `x` or `completed` occurs in valid replies, which redaction would corrupt.
_MIN_DISTINCTIVE_KEY_LENGTH = 12


class Credential:
    """An optional API key.

    A distinctive key is removed from each reply before a scenario reads it, because evidence that truncates
    the key could no longer be redacted. Any key is removed from results and recordings.
    """

    def __init__(self, api_key: str | None) -> None:
        key = api_key or ""
        if not (isinstance(key, str) and key.isascii() and key.isprintable()) or " " in key:
            raise UsageError("api_key must be a string of printable ASCII characters, without spaces")
        self.headers = {"authorization": f"Bearer {key}"} if key else {}
        self._secrets = [key] if key else []
        self._redactor = BodyRedactor(self._secrets)
        self._is_distinctive = len(key) >= _MIN_DISTINCTIVE_KEY_LENGTH

    def redact_text(self, text: str) -> str:
        return self._redactor.redact_text(text)

    def redact_message(self, text: str) -> str:
        return self.redact_text(text) if self._is_distinctive else text

    def redact_reply(self, reply: HttpReply) -> HttpReply:
        """Raise `ConnectionError` if the body exceeds the limits of redaction."""
        if not self._is_distinctive:
            return reply
        try:
            body = self._redactor.redact_body(reply.body)
        except LimitExceeded as error:
            raise ConnectionError(f"the reply cannot be read: {error}") from None
        headers = {name: self.redact_text(value) for name, value in reply.headers.items()}
        return HttpReply(reply.status, headers, body)

    def redact_body(self, body: bytes) -> bytes:
        """Return `body` without the key, even if that is split over several events."""
        try:
            return self._redactor.redact_body(body) if self._secrets else body
        except LimitExceeded:
            return b"The body exceeds the limits of redaction, so it was not recorded.\n"

    def redact_result(self, result: ScenarioResult) -> ScenarioResult:
        findings = [
            attrs.evolve(finding, evidence=self.redact_text(finding.evidence)) for finding in result.findings
        ]
        return attrs.evolve(result, reason=self.redact_text(result.reason), findings=tuple(findings))
