"""Finds the SSE block of an event, which the event itself does not record."""

from functools import cached_property

from ..._codec.decoder import EventDecoder
from ..._codec.results import DecodeResult
from ...events import Event
from ...limits import DEFAULT_LIMITS
from ...sse._tokenizer import Token, Tokenizer


class BlockLocator:
    """Locates events in `data`. It is parsed only if an event is looked up, and then only once."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def find_offset(self, event: Event | None) -> int | None:
        """Return the offset of the first block that has `event`, or None if there is none."""
        if event is None:
            return None
        event_json = bytes(event.raw_json())
        offset = self._offset_by_data.get(event_json)
        return self._offset_by_decoded_json.get(event_json) if offset is None else offset

    @cached_property
    def _reversed_blocks(self) -> list[Token]:
        terminated_data = self._data + b"\n\n"
        return Tokenizer(len(terminated_data)).feed(terminated_data)[::-1]

    @cached_property
    def _offset_by_data(self) -> dict[bytes, int]:
        return {data: offset for _, data, offset in self._reversed_blocks}

    @cached_property
    def _offset_by_decoded_json(self) -> dict[bytes, int]:
        """Decoding changes some JSON: it replaces invalid UTF-8, for example, and adds a missing `type`."""
        offsets = {}
        decoder = EventDecoder(DEFAULT_LIMITS, checks_utf8=True)
        for name, data, offset in self._reversed_blocks:
            decoded = decoder.decode_event(data, name)
            event = decoded.event if isinstance(decoded, DecodeResult) else decoded
            if event is not None:
                offsets[bytes(event.raw_json())] = offset
        return offsets
