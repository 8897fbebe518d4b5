"""Redacts one string that arrives in fragments."""

from collections.abc import Iterable, Sequence

from ..citations import Change
from .json_text import TokenBoundaries, has_odd_quote_count, replace_json_values
from .matching import Matcher, Span


class Scanner:
    """Replaces secrets, and withholds a suffix while it may still become one.

    Attributes:
        prefixes: Texts that may precede `pending` and begin a secret. They have been released or replaced,
            so only the rest of that secret is replaced.
        pending: The withheld source text.
        position: The length of the source text before `pending`.
        output: The fragments that have been released.
        changes: The replaced spans, in ascending order.
    """

    __slots__ = (
        "_find_trigger",
        "_is_in_string",
        "_is_json",
        "_lexed_fragment_count",
        "_matcher",
        "changes",
        "output",
        "pending",
        "position",
        "prefixes",
    )

    def __init__(self, matcher: Matcher, *, is_json: bool = False, prefixes: Iterable[str] = ()) -> None:
        self._matcher = matcher
        self._is_json = is_json and matcher.can_keep_json
        self._find_trigger = matcher.find_json_trigger if self._is_json else matcher.find_trigger
        self._is_in_string = False
        self._lexed_fragment_count = 0
        self.prefixes = set(prefixes)
        self.pending = ""
        self.position = 0
        self.output: list[str] = []
        self.changes: list[Change] = []

    def feed_text(self, text: str, *, is_final: bool = False, suffixes: Sequence[str] = ()) -> str:
        """Return the output that `text` releases.

        Args:
            text: The next fragment.
            is_final: Whether to withhold nothing. Further fragments are still accepted.
            suffixes: Texts that may follow a final fragment, and complete a secret that begins in it.
        """
        if not self.pending and not self.prefixes and self._find_trigger(text) is None:
            self.position += len(text)
            self.output.append(text)
            return text

        text = self.pending + text
        spans, prefix_start = self._find_spans(text, suffixes)
        if self._is_json and (spans or self._matcher.matches_bare_values):
            spans, prefix_start = self._align_with_tokens(text, spans, prefix_start, is_final=is_final)
        first_fragment_index = len(self.output)
        length = self._release_text(text, spans, len(text) if is_final else prefix_start)

        if prefix_start >= 0:
            self.prefixes = {text[prefix_start:length]}
        else:
            self.prefixes = {prefix[prefix_start:] + text[:length] for prefix in self.prefixes}
        self.prefixes.discard("")
        self.pending = text[length:]
        self.position += length
        return "".join(self.output[first_fragment_index:])

    def _find_spans(self, text: str, suffixes: Sequence[str]) -> tuple[list[Span], int]:
        """Return the result of `Matcher.scan_text` in every context. An index in a prefix is negative."""
        spans, prefix_start = self._matcher.scan_text(text)
        if not self.prefixes and not suffixes:
            return spans, prefix_start
        for prefix in ("", *self.prefixes):
            for suffix in ("", *suffixes) if prefix else suffixes:
                context_spans, context_prefix_start = self._matcher.scan_text(prefix + text + suffix)
                spans += [
                    (start - len(prefix), min(end - len(prefix), len(text))) for start, end in context_spans
                ]
                if not suffix:
                    prefix_start = min(prefix_start, context_prefix_start - len(prefix))
        return spans, prefix_start

    def _align_with_tokens(
        self, text: str, spans: list[Span], prefix_start: int, *, is_final: bool
    ) -> tuple[list[Span], int]:
        """Widen `spans` to whole JSON tokens, and defer those whose last token is incomplete."""
        tokens = TokenBoundaries(
            text,
            is_in_string=self._ends_in_string(),
            includes_bare_values=self._matcher.matches_bare_values,
        )
        complete_length = len(text) if is_final else tokens.complete_length
        aligned_spans = []
        for start, end in spans:
            if end > complete_length:
                prefix_start = min(prefix_start, start)
            else:
                aligned_spans.append((tokens.expand_index(start)[0], tokens.expand_index(end)[1]))
        return aligned_spans, tokens.expand_index(min(prefix_start, complete_length))[0]

    def _release_text(self, text: str, spans: list[Span], min_length: int) -> int:
        """Output `text[:min_length]` and the rest of a secret that begins there. Return the length used."""
        offset = 0
        for start, end in sorted(spans):
            if start >= max(offset, min_length):
                break
            if end > offset:
                if start > offset:
                    self.output.append(text[offset:start])
                self._replace_span(text, max(start, offset), end, began_earlier=start < offset)
                offset = end
        if offset < min_length:
            self.output.append(text[offset:min_length])
        return max(offset, min_length)

    def _replace_span(self, text: str, start: int, end: int, *, began_earlier: bool) -> None:
        matcher = self._matcher
        replacement = matcher.replacement
        if self._is_json:
            replacement = replace_json_values(
                text[start:end], replacement, matcher.bare_replacement, is_in_string=self._ends_in_string()
            )
        old_start = self.position + start
        old_end = self.position + end
        last = self.changes[-1] if self.changes else Change(0, 0, 0, 0)
        new_start = last.new_end + old_start - last.old_end
        is_overlap = began_earlier and self.changes and last.old_end == old_start
        if is_overlap and self.output[-1].endswith(matcher.replacement):
            replacement = replacement.removeprefix(matcher.replacement)
            self.changes[-1] = last._replace(old_end=old_end, new_end=new_start + len(replacement))
        else:
            self.changes.append(Change(old_start, old_end, new_start, new_start + len(replacement)))
        if replacement:
            self.output.append(replacement)

    def _ends_in_string(self) -> bool:
        """Return True if the output ends inside a JSON string. Most streams never need to know."""
        self._is_in_string ^= has_odd_quote_count("".join(self.output[self._lexed_fragment_count :]))
        self._lexed_fragment_count = len(self.output)
        return self._is_in_string

    def get_output_for(self, source: str) -> str | None:
        """Return the whole output if it is the redacted form of `source`, and otherwise None."""
        if len(source) != self.position:
            return None
        output = "".join(self.output)
        old_offset = 0
        new_offset = 0
        for change in self.changes:
            if source[old_offset : change.old_start] != output[new_offset : change.new_start]:
                return None
            old_offset = change.old_end
            new_offset = change.new_end
        return output if source[old_offset:] == output[new_offset:] else None


def redact_string(matcher: Matcher, text: str, *, is_json: bool = False) -> str:
    """Return the complete string `text` with its secrets replaced."""
    if matcher.find_trigger(text) is None:
        return text
    return Scanner(matcher, is_json=is_json).feed_text(text, is_final=True)
