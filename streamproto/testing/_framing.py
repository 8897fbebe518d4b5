"""Numbers events and encodes them as SSE, in each valid way that a server may choose.

It uses the standard `json` module and none of the library's encoders, so that it can test the decoder.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

import attrs

type Json = dict[str, Any]

_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


@attrs.frozen(kw_only=True)
class Framing:
    """How a server encodes its events as SSE. The defaults are OpenAI's.

    Attributes:
        line_ending: The terminator of each line.
        has_event_lines: Each block has an `event:` line.
        has_space_after_colon: A space precedes the value of each SSE field.
        escapes_non_ascii: The JSON has escapes for all non-ASCII characters.
        has_json_spaces: The JSON has a space after each comma and colon.
        sorts_keys: The keys of each JSON object are sorted.
        has_multiline_data: The JSON is split over two `data:` lines.
        has_comments: The body begins with a comment, and each block contains one.
        has_id_lines: Each block has an `id:` and a `retry:` line.
        has_bom: The body begins with a byte order mark.
        has_done_marker: The body ends with `data: [DONE]`.
        untyped_events: The event types that are only on the `event:` line, and not in the JSON.
    """

    line_ending: str = "\n"
    has_event_lines: bool = True
    has_space_after_colon: bool = True
    escapes_non_ascii: bool = False
    has_json_spaces: bool = False
    sorts_keys: bool = False
    has_multiline_data: bool = False
    has_comments: bool = False
    has_id_lines: bool = False
    has_bom: bool = False
    has_done_marker: bool = False
    untyped_events: tuple[str, ...] = ()

    def encode_json(self, value: Json) -> str:
        """Return the JSON text of an event or frame."""
        separators = (", ", ": ") if self.has_json_spaces else (",", ":")
        text = json.dumps(
            value, ensure_ascii=self.escapes_non_ascii, separators=separators, sort_keys=self.sorts_keys
        )
        # UTF-8 cannot encode a surrogate, so it needs an escape in every framing.
        return _SURROGATE_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

    def encode_body(self, events: Iterable[Json]) -> bytes:
        """Return the SSE body of `events`."""
        return b"".join(self.encode_blocks(events))

    def encode_blocks(self, events: Iterable[Json]) -> list[bytes]:
        """Return the SSE body in pieces: what precedes the events, each event, and what follows them."""
        block_terminator = self.line_ending * 2
        text_parts = ["\ufeff" if self.has_bom else ""]
        if self.has_comments:
            text_parts[0] += ": processing" + block_terminator
        for index, event in enumerate(events):
            lines = self._build_block_lines(event, index)
            text_parts.append(self.line_ending.join(lines) + block_terminator)
        text_parts.append("data: [DONE]" + block_terminator if self.has_done_marker else "")
        return [text.encode() for text in text_parts]

    def _build_block_lines(self, event: Json, index: int) -> list[str]:
        separator = ": " if self.has_space_after_colon else ":"
        is_untyped = event["type"] in self.untyped_events
        data = self.encode_json(omit_fields(event, "type") if is_untyped else event)

        lines: list[str] = []
        if self.has_id_lines:
            lines += [f"id{separator}{index}", f"retry{separator}1000"]
        if self.has_event_lines or is_untyped:
            lines.append(f"event{separator}{event['type']}")
        if self.has_comments:
            lines.append(": a comment")
        # A reader joins the lines with a line feed, which is valid JSON after the opening brace.
        data_lines = [data[0], data[1:]] if self.has_multiline_data else [data]
        lines += [f"data{separator}{data_line}" for data_line in data_lines]
        return lines


CANONICAL_FRAMING = Framing()


def number_events(events: list[Json], start: int = 0) -> list[Json]:
    """Return copies of `events` with consecutive sequence numbers from `start`."""
    return [event | {"sequence_number": number} for number, event in enumerate(events, start)]


def omit_fields(value: Json, *field_names: str) -> Json:
    """Return a copy of the object `value` without `field_names`."""
    return {name: field_value for name, field_value in value.items() if name not in field_names}
