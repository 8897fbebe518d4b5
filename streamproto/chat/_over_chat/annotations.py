"""Translates the upstream's annotations and numbered citations."""

import re
from collections.abc import Iterator
from typing import Any

from ..._json.codec import Json
from .._extensions import select_extension_fields

_CITATION_MARKER = re.compile(r"\[([0-9]{1,4})\]")


def translate_annotation(annotation: Any, text_offset: int, text_length: int) -> Json | None:
    """Return `annotation` as a Responses citation, or None unless it is a `url_citation` with a URL.

    Args:
        annotation: Its fields may be nested under its type.
        text_offset: The offset of the annotated part in the upstream's content, which its indexes count.
        text_length: The length of that part.
    """
    if not isinstance(annotation, dict) or annotation.get("type") != "url_citation":
        return None
    fields = annotation.get("url_citation", annotation)
    if not isinstance(fields, dict) or not isinstance(fields.get("url"), str):
        return None
    title = fields.get("title")
    citation = {"type": "url_citation", "url": fields["url"], "title": title if type(title) is str else ""}
    for key in "start_index", "end_index":
        index = fields.get(key)
        citation[key] = min(max(0, index - text_offset), text_length) if type(index) is int else 0
    return select_extension_fields(fields) | citation


def find_numbered_citations(text: str, urls: list[object]) -> Iterator[Json]:
    """Yield a citation for each marker in `text`, such as `[1]`, that is a position in `urls`."""
    for marker in _CITATION_MARKER.finditer(text) if urls else ():
        index = int(marker[1]) - 1
        if 0 <= index < len(urls) and isinstance(url := urls[index], str):
            span = {"start_index": marker.start(), "end_index": marker.end()}
            yield {"type": "url_citation", "url": url, "title": url, **span}
