"""`Redactor`, the public class."""

from collections.abc import Iterable
from typing import NoReturn

from ... import rules
from ..._json.codec import dump_json, load_untrusted_json
from ..._json.structure import estimate_parsed_bytes, exceeds_depth
from ..._util.arguments import check_instance, check_iterable, check_string
from ..._util.budget import MemoryBudgetExceeded
from ..._util.text import convert_to_bytes, replace_surrogates
from ...errors import LimitExceeded, UsageError
from ...events import Event
from ...limits import DEFAULT_LIMITS, Limits
from .documents import redact_document
from .matching import Matcher
from .scanner import redact_string
from .stream import StreamRedactor


class Redactor:
    """Replaces secrets in the events of one response, however they are split or escaped.

    No secret remains in an event, or in a value that a client joins from several events. The output is
    numbered consecutively, and passes strict mode if the input did.

    Args:
        secrets: The strings to replace. A single string is one secret.
        replacement: The text that replaces each one. If it could form a secret with the text around it,
            a mask such as `***` is used instead.
        limits: The limits on the retained text, and on a body.

    Raises:
        UsageError: A secret is empty or is not a string, or `replacement` is empty or needs a JSON escape.
    """

    def __init__(
        self,
        secrets: str | Iterable[str],
        *,
        replacement: str = "[REDACTED]",
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        check_iterable("secrets", secrets)
        check_string("replacement", replacement)
        check_instance("limits", limits, Limits)
        secrets = [secrets] if isinstance(secrets, str) else list(secrets)
        for index, secret in enumerate(secrets):
            check_string(f"secrets[{index}]", secret)
            if not secret or replace_surrogates(secret) != secret:
                raise UsageError(f"secrets[{index}] must be a non-empty string without surrogates")
        if not replacement or dump_json(replacement).decode() != f'"{replacement}"':
            raise UsageError(
                "replacement must be a non-empty string without quotes, backslashes or control characters"
            )
        self._secret_count = len(secrets)
        self._limits = limits
        self._matcher = Matcher(secrets, replacement)
        self._stream = StreamRedactor(self._matcher, limits)
        self._event_count = 0
        self._is_closed = False

    def __repr__(self) -> str:
        state = "closed" if self._is_closed else "open"
        return f"<Redactor {state}, secrets={self._secret_count}, events={self._event_count}>"

    def feed(self, event: Event) -> list[Event]:
        """Redact the next event.

        Args:
            event: An event of the response.

        Returns:
            The events to send in its place. The end of a delta is withheld while it may become a secret,
            and is sent with a later delta, at the latest just before the done event.

        Raises:
            LimitExceeded: The retained text exceeds `max_held_bytes`. `close` still returns withheld text.
            UsageError: `event` is not an `Event`, or the redactor is closed.
        """
        if self._is_closed or not isinstance(event, Event):
            check_instance("event", event, Event)
            raise UsageError("feed() called on a closed Redactor")
        stream = self._stream
        try:
            stream.handle_event(event)
        except (MemoryBudgetExceeded, RecursionError) as error:
            self._raise_limit_exceeded(str(error))
        self._event_count += 1
        output, stream.output = stream.output, []
        return output

    def close(self) -> list[Event]:
        """End the stream.

        Returns:
            The events with the text that is still withheld, which only a truncated stream has.
        """
        self._is_closed = True
        self._stream.release_all_values()
        output, self._stream.output = self._stream.output, []
        return output

    def redact_text(self, text: str) -> str:
        """Redact one complete string, such as a header or a log line. This does not affect the stream.

        Args:
            text: The string.

        Returns:
            `text` with each secret replaced.

        Raises:
            UsageError: `text` is not a string.
        """
        check_string("text", text)
        return redact_string(self._matcher, text)

    def redact_bytes(self, data: bytes | bytearray | memoryview) -> bytes:
        """Redact one complete body that is not an event stream. This does not affect the stream.

        Args:
            data: JSON, such as a response object or an error, or any other UTF-8 text.

        Returns:
            `data` with each secret replaced. JSON stays valid, and a body without a secret is unchanged.

        Raises:
            LimitExceeded: `data` exceeds `max_event_bytes`, `max_depth` or `max_held_bytes`.
            UsageError: `data` is not bytes-like.
        """
        data = convert_to_bytes(data, "data must be bytes")
        limits = self._limits
        if len(data) > limits.max_event_bytes:
            self._raise_limit_exceeded(f"the body exceeds max_event_bytes ({limits.max_event_bytes})")
        if data.lstrip().startswith((b"{", b"[")):
            if exceeds_depth(data, limits.max_depth):
                self._raise_limit_exceeded(f"the body exceeds max_depth ({limits.max_depth})")
            if estimate_parsed_bytes(data) > limits.max_held_bytes:
                self._raise_limit_exceeded(
                    f"the parsed body exceeds max_held_bytes ({limits.max_held_bytes})"
                )
        try:
            return self._redact_json(data)
        except ValueError:
            return self.redact_text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        except (MemoryBudgetExceeded, RecursionError) as error:
            self._raise_limit_exceeded(str(error))

    def _redact_json(self, data: bytes) -> bytes:
        document = load_untrusted_json(data)
        normalized_data = dump_json(document)
        redacted_data = dump_json(redact_document(self._matcher, self._limits, document))
        if redacted_data != normalized_data:
            return redacted_data
        text = data.decode(errors="replace")
        return data if self.redact_text(text) == text else normalized_data  # a repeated key can hide a value

    def _raise_limit_exceeded(self, message: str) -> NoReturn:
        rule = rules.LIMIT_EXCEEDED
        violation = rules.Violation(rule.name, rule.severity, message, self._event_count, None, None)
        raise LimitExceeded(violation) from None
