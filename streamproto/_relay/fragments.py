"""Redacts the values that clients join from the JSON of several SSE blocks, whatever the API.

Streaming APIs put a value's fragments under the key `delta`. Its path, with the indexes and ids along it,
identifies the value. Fragments are rewritten only if they contain a secret, so a path that joins too much
can delay a block but cannot corrupt one.
"""

from collections.abc import Iterator
from typing import Any

from .._json.codec import Json
from .._writer.redaction.logprobs import LogprobFilter, is_logprob
from .._writer.redaction.matching import Matcher
from .._writer.redaction.scanner import Scanner

type Path = tuple[object, ...]

_ADDRESS_KEYS = (
    "type",
    "index",
    "output_index",
    "item_id",
    "content_index",
    "summary_index",
    "command_index",
)
_METADATA_KEYS = ("id", "role", "type")
_MAX_RELEASED_PREFIX_LENGTH = 3


class Document:
    """The JSON of one block. It cannot be sent while `unresolved_count` values may still rewrite it."""

    __slots__ = ("fields", "is_modified", "unresolved_count")

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        self.is_modified = False
        self.unresolved_count = 0


class JoinedValue:
    """One text, or one list of logprobs, and its fragments that may begin a secret."""

    def __init__(self, matcher: Matcher, path: Path, is_text: bool) -> None:
        self._is_arguments = path[-1] == "arguments"
        self._scanner = Scanner(matcher, is_json=self._is_arguments) if is_text else LogprobFilter(matcher)
        self._locations: list[tuple[Document, Json, str]] = []
        self._outputs: list[Any] = []
        self._withheld_entry_count = 0

    def add_fragment(self, document: Document, parent: Json, key: str) -> bool:
        """Scan `parent[key]`. Return whether the value now ends in a possible prefix of a secret."""
        fragment = parent[key]
        document.unresolved_count += 1
        self._locations.append((document, parent, key))
        if isinstance(self._scanner, Scanner):
            self._outputs.append(self._scanner.feed_text(fragment))
            return bool(self._scanner.pending)
        self._outputs.append(self._scanner.feed_entries(fragment, is_final=False))
        self._withheld_entry_count += len(fragment) - len(self._outputs[-1])
        return self._withheld_entry_count > 0

    def can_release_early(self) -> bool:
        """Return True if the prefix is too short to reveal anything, and the value may have ended."""
        scanner = self._scanner
        if not isinstance(scanner, Scanner) or self._is_arguments:
            return False
        released_length = max(map(len, scanner.prefixes), default=0)
        return released_length + len(scanner.pending) <= _MAX_RELEASED_PREFIX_LENGTH

    def resolve_fragments(self) -> None:
        """Release the fragments. If a later one completes a secret, only the rest of it is replaced."""
        locations, outputs = self._locations, self._outputs
        fragments = [parent[key] for _, parent, key in locations]
        if isinstance(self._scanner, Scanner):
            if self._scanner.pending:
                outputs[-1] += self._scanner.feed_text("", is_final=True)
            is_modified = "".join(outputs) != "".join(fragments)
        else:
            outputs[-1] += self._scanner.feed_entries([], is_final=True)
            is_modified = _join_lists(outputs) != _join_lists(fragments)
        for (document, parent, key), output in zip(locations, outputs, strict=True):
            document.unresolved_count -= 1
            if is_modified:
                parent[key] = output
                document.is_modified = True
        self._locations, self._outputs = [], []
        self._withheld_entry_count = 0


def _join_lists(lists: list[list[object]]) -> list[object]:
    return [entry for entries in lists for entry in entries]


def find_fragments(fields: Json, path: Path = (), is_delta: bool = False) -> Iterator[tuple[Path, Json, str]]:
    """Yield the path, the parent and the key of each non-empty fragment in `fields`."""
    for key in _ADDRESS_KEYS:
        # A tool call states its `type` only in its first fragment.
        if type(fields.get(key)) in (str, int) and (key != "type" or not path):
            path += (key, fields[key])
    for key, value in fields.items():
        if not value:
            continue
        has_fragments = is_delta or key == "delta"
        if type(value) is str:
            is_completion_text = key == "text" and "choices" in path and "delta" not in fields
            if (has_fragments and key not in _METADATA_KEYS) or is_completion_text:
                yield (*path, key), fields, key
        elif type(value) is dict:
            yield from find_fragments(value, (*path, key), has_fragments)
        elif type(value) is list:
            if is_logprob(value[0]):
                if "choices" in path or "delta" in fields:  # elsewhere, the list is complete
                    yield (*path, key, "entries"), fields, key
            else:
                for element in value:
                    if type(element) is dict:
                        yield from find_fragments(element, (*path, key), has_fragments)
