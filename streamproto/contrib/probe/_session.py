"""Runs many scenarios against one live server, and stops when that server cannot answer any request."""

import json
from http import HTTPStatus
from urllib.parse import urlsplit

from ..._client.http.stream import parse
from ..._util.text import escape_text
from ...errors import ProtocolError
from ...testing import HttpReply, HttpRequest, Scenario, ScenarioResult
from ._credential import Credential
from ._driver import Driver
from ._network import NetworkTransport, normalize_base_url
from ._traffic import Traffic

JSON_HEADERS = {"content-type": "application/json"}

_PROMPT = "Reply with exactly this text: ok"
# The server is available if it answers either. Some require `stream`, or reject `max_output_tokens`.
_AVAILABILITY_SETTINGS = (
    {"input": _PROMPT, "max_output_tokens": 16},
    {"input": [{"type": "message", "role": "user", "content": _PROMPT}], "stream": True, "store": False},
)
_UNAVAILABLE_STATUSES = (401, 402, 403, 404, 429, 502, 503, 504)


class ServerUnavailable(Exception):
    """The server does not answer the simplest request, so no scenario can give a meaningful result."""


class ProbeSession:
    """One server, model and key. All requests share one HTTP client."""

    def __init__(self, base_url: str, model: str, api_key: str | None, timeout: float) -> None:
        self.base_url = normalize_base_url(base_url)
        self.model = model
        self.credential = Credential(api_key)
        self._timeout = timeout
        self._transport = NetworkTransport(base_url)

    async def aclose(self) -> None:
        await self._transport.aclose()

    def create_driver(self) -> Driver:
        return Driver(self._transport, self.credential, self._timeout)

    async def run_scenario(self, scenario: Scenario) -> tuple[ScenarioResult, list[Traffic]]:
        driver = self.create_driver()
        result = await driver.run_steps(scenario.run(self.model))
        return self.credential.redact_result(result), driver.traffic

    async def check_availability_after(self, traffic: list[Traffic]) -> None:
        """Call `check_availability` if `traffic` suggests that the server has stopped answering."""
        if any(entry.error or entry.status in _UNAVAILABLE_STATUSES for entry in traffic):
            await self.check_availability()

    async def check_availability(self) -> None:
        """Raise `ServerUnavailable`, with the cause, unless the server accepts a minimal request."""
        causes = []
        for settings in _AVAILABILITY_SETTINGS:
            body = json.dumps({"model": self.model, **settings}).encode()
            try:
                reply = await self.create_driver().send_request(
                    HttpRequest("POST", "responses", body, JSON_HEADERS)
                )
            except (TimeoutError, ConnectionError) as error:
                causes.append(f"failed: {escape_text(self.credential.redact_text(str(error)))}")
                break
            cause = self._describe_rejection(reply)
            if cause is None:
                return
            causes.append(cause)
            if reply.status in _UNAVAILABLE_STATUSES:
                break
        url = escape_text(self.credential.redact_message(self.base_url))
        raise ServerUnavailable(f"POST {url}/responses {causes[0]}")

    def _describe_rejection(self, reply: HttpReply) -> str | None:
        """Return None if `reply` accepts the request, however faulty its response is."""
        if not 200 <= reply.status < 300:
            text = reply.headers.get("location") or reply.body.decode(errors="replace")
            return f"got status {reply.status}: {self.format_wire_text(text)}{self._get_advice(reply.status)}"
        if reply.body.lstrip().startswith(b"<"):
            return f"got a web page{self._get_advice(HTTPStatus.NOT_FOUND)}"
        try:
            error = parse(reply.body, mode="tolerant").error
        except ProtocolError:
            return None
        return None if error is None else f"got the error: {self.format_wire_text(error.message)}"

    def format_wire_text(self, text: str) -> str:
        """Return `text` as one short line. Redaction comes first, because truncation could split the key."""
        return escape_text(" ".join(self.credential.redact_text(text).split()), 300) or "(no text)"

    def _get_advice(self, status: int) -> str:
        if 300 <= status < 400:
            return " (redirects are not followed)"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) and not self.credential.headers:
            return " (no key was sent: use --api-key-env NAME)"
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            has_path = bool(urlsplit(self.base_url).path)
            return " (check the URL and --model)" if has_path else " (a base URL usually ends in /v1)"
        return ""
