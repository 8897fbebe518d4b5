"""Tells the operator and the client what a translation has omitted."""

import logging
import re
from collections.abc import Iterable
from urllib.parse import quote

_MAX_NAME_COUNT = 20
_MAX_NAME_LENGTH = 60
_MAX_LOGGED_COUNT = 1000
_INDEX = re.compile(r"\[\d+\]")

_logger = logging.getLogger("streamproto.proxy")


class OmissionReporter:
    """Logs each omitted name once, since a client sends the same tools in every request."""

    def __init__(self) -> None:
        self._logged_entries: set[tuple[str, str]] = set()

    def report_omissions(self, category: str, names: Iterable[str]) -> dict[str, str]:
        """Log `names`, and return the response header that lists them. `category` is `tools` or similar."""
        unique_names = list(dict.fromkeys([_INDEX.sub("[]", name) for name in names]))[:_MAX_NAME_COUNT]
        # The names come from the wire, and must not forge a header or a terminal escape.
        safe_names = [
            quote(name, safe="[]", errors="replace") if len(name) <= _MAX_NAME_LENGTH else "..."
            for name in unique_names
        ]
        for name in safe_names:
            if (category, name) not in self._logged_entries and len(self._logged_entries) < _MAX_LOGGED_COUNT:
                self._logged_entries.add((category, name))
                description = f"some elements of {name.removesuffix('[]')}" if name.endswith("[]") else name
                if name == "input[]":
                    description = "the reasoning items of earlier turns in input"
                _logger.warning("The translation omitted %s (%s).", description, category)
        return {f"streamproto-omitted-{category}": ", ".join(safe_names)} if safe_names else {}
