"""Translates the token probabilities of a response's text."""

from ..._json.codec import Json, dump_json, load_json
from ..._util.budget import MemoryReservation
from ...events import OutputTextDelta
from ...items import Item, Logprob
from .completion import select_text_parts


class LogprobLog:
    """The entries that deltas have carried. Some servers do not repeat them in the finished item."""

    def __init__(self, reservation: MemoryReservation) -> None:
        self._reservation = reservation
        self._encoded_entries = bytearray()  # as JSON, so that their size is known
        self.entry_count = 0

    def record_delta(self, event: OutputTextDelta) -> list[Json]:
        """Return the entries of `event`.

        Raises:
            MemoryBudgetExceeded: They do not fit in `max_held_bytes`.
        """
        entries = [_translate_logprob(logprob) for logprob in event.logprobs]
        if entries:
            data = dump_json(entries)[1:-1] + b","
            self._reservation.reserve_bytes(len(data))
            self._encoded_entries += data
            self.entry_count += len(entries)
        return entries

    def collect_entries(self, output: list[Item]) -> list[Json]:
        """Return the entries of the whole text: those in `output`, unless the deltas had more."""
        logprobs = [logprob for part in select_text_parts(output) for logprob in part.logprobs]
        if len(logprobs) > self.entry_count:
            return [_translate_logprob(logprob) for logprob in logprobs]
        entries: list[Json] = load_json(b"[%b]" % bytes(self._encoded_entries[:-1]))
        return entries


def _translate_logprob(logprob: Logprob) -> Json:
    alternatives = [_translate_token(alternative) for alternative in logprob.top_logprobs]
    return _translate_token(logprob) | {"top_logprobs": alternatives}


def _translate_token(logprob: Logprob) -> Json:
    # JSON cannot represent minus infinity. Chat Completions uses -9999 for a very unlikely token.
    return {
        "token": logprob.token,
        "logprob": max(logprob.logprob, -9999.0),
        "bytes": list(logprob.bytes) or None,
    }
