"""The filters that rewrite a Responses stream as it arrives.

A client resumes a background stream by its sequence numbers. Repair alone can keep the server's numbers.
Redaction cannot, because a body that begins inside a secret would reveal the rest of it. So with secrets,
each resumed body is requested from its first event. Repair and redaction are deterministic, so they assign
the same numbers again, and the events that the client already has are skipped.
"""

from collections.abc import Sequence
from typing import Protocol

from .._client.http.byte_repairer import ByteRepairer, create_resumable_repairer
from .._codec.encoder import renumber_event
from .._state.context import Context
from .._state.outcome import Outcome
from .._state.policy import get_policy
from .._state.records import ResponseState
from .._writer.redaction.redactor import Redactor
from ..events import ErrorEvent, Event
from ..limits import DEFAULT_LIMITS

_REPAIR_POLICY = get_policy("repair")


class BodyFilter(Protocol):
    """Rewrites a body in chunks. Both methods raise `LimitExceeded` if it exceeds the default limits."""

    def feed(self, chunk: bytes, /) -> bytes: ...

    def close(self, error: Exception | None = None, /) -> bytes | None:
        """Return the last bytes. None means that only closing the connection can report `error`."""


class CopyFilter:
    def feed(self, chunk: bytes) -> bytes:
        return chunk

    def close(self, error: Exception | None = None) -> bytes | None:
        return b"" if error is None else None


def create_repair_filter(secrets: Sequence[str]) -> ByteRepairer:
    redact_event = Redactor(secrets).feed if secrets else None
    return ByteRepairer(Context(_REPAIR_POLICY, DEFAULT_LIMITS), None, edit_event=redact_event)


def create_resumable_filter(secrets: Sequence[str], starting_after: int = -1) -> BodyFilter:
    """Return the filter for a background stream. With `secrets`, the body must begin at its first event."""
    if secrets:
        return _ResumableRedactor(secrets, starting_after)
    return create_resumable_repairer(DEFAULT_LIMITS, None if starting_after < 0 else starting_after)


class _ResumableEditor:
    """Ends a truncated body with only an `error` event, because the response may still be running."""

    source_state: ResponseState

    def __init__(self, secrets: Sequence[str], starting_after: int) -> None:
        self._redactor = Redactor(secrets)
        self._cursor = starting_after
        self.is_aborted = False

    def edit_event(self, source_event: Event) -> list[Event]:
        if self.is_aborted or self.source_state.outcome in (Outcome.TRUNCATED, Outcome.INVALID):
            if not isinstance(source_event, ErrorEvent):
                return []
            # This bypasses the redactor, which would release the prefix of a secret that it withholds.
            return [renumber_event(source_event, self._cursor)]
        events = []
        for event in self._redactor.feed(source_event):
            if event.sequence_number is None:
                events.append(event)
            elif event.sequence_number > self._cursor:
                self._cursor = event.sequence_number
                events.append(event)
        return events


class _ResumableRedactor:
    def __init__(self, secrets: Sequence[str], starting_after: int) -> None:
        self._editor = _ResumableEditor(secrets, starting_after)
        context = Context(_REPAIR_POLICY, DEFAULT_LIMITS)
        self._repairer = ByteRepairer(context, None, edit_event=self._editor.edit_event)
        self._editor.source_state = self._repairer.get_source_state()

    def feed(self, chunk: bytes) -> bytes:
        return self._repairer.feed(chunk)

    def close(self, error: Exception | None = None) -> bytes:
        self._editor.is_aborted = error is not None
        return self._repairer.close(error)
