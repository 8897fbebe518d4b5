"""Builds canonical events as dicts: the lifecycle events of a response, and the events of one item."""

import json

import attrs

from .._framing import Json
from .source import Source

_CITATION = {
    "type": "url_citation",
    "url": "https://example.com",
    "title": "",
    "start_index": 0,
    "end_index": 0,
}
# For each part type: the field that has its text, the prefix of its delta and done events, the prefix of its
# part events, and the field that has its index.
_PART_FORMATS = {
    "output_text": ("text", "output_text", "content_part", "content_index"),
    "refusal": ("refusal", "refusal", "content_part", "content_index"),
    "reasoning_text": ("text", "reasoning_text", "content_part", "content_index"),
    "summary_text": ("text", "reasoning_summary_text", "reasoning_summary_part", "summary_index"),
}


@attrs.define
class ItemBuilder:
    """Collects the events of one item, from added to done. Event names omit the prefix `response.`.

    Attributes:
        source: The source of the choices.
        output_index: The index of the item.
        is_truncated: Whether a token limit ends the item, which is then done as `incomplete`.
        events: The events so far, without sequence numbers.
        item: The item as its latest added or done event has it.
    """

    source: Source
    output_index: int
    is_truncated: bool
    events: list[Json] = attrs.field(factory=list)
    item: Json = attrs.field(factory=dict)

    def add_item(self, item_type: str, id_prefix: str, **fields: object) -> None:
        """Emit `output_item.added`."""
        item_id = f"{id_prefix}_{self.output_index}"
        self.item = {"id": item_id, "type": item_type, "status": "in_progress", **fields}
        self._emit_item_event("response.output_item.added")

    def add_call(self, item_type: str, id_prefix: str, **fields: object) -> None:
        """Emit `output_item.added` for an item that has a `call_id`."""
        self.add_item(item_type, id_prefix, call_id=f"call_{self.output_index}", **fields)

    def finish_item(self, **fields: object) -> None:
        """Emit `output_item.done`, with `fields` updated in the item."""
        status = "incomplete" if self.is_truncated else "completed"
        self.item = self.item | {"status": status, **fields}
        self._emit_item_event("response.output_item.done")

    def _emit_item_event(self, event_type: str) -> None:
        self.events.append({"type": event_type, "output_index": self.output_index, "item": self.item})

    def emit_event(self, name: str, **fields: object) -> None:
        """Emit an event that refers to the item."""
        event: Json = {"type": f"response.{name}", "output_index": self.output_index}
        # The API defines the events of a shell command without `item_id`.
        if not name.startswith("shell_call_command"):
            event["item_id"] = self.item["id"]
        self.events.append(event | fields)

    def emit_progress(self, *stages: str) -> None:
        """Emit a hosted tool's progress event for each of `stages`."""
        for stage in stages:
            self.emit_event(f"{self.item['type']}.{stage}")

    def draw_deltas(self) -> list[str]:
        return self.source.draw_deltas()

    def draw_argument_deltas(self) -> list[str]:
        """Return deltas that join to a JSON object, without its end if the item is truncated."""
        escaped_deltas = [json.dumps(delta, ensure_ascii=False)[1:-1] for delta in self.draw_deltas()]
        if self.is_truncated:
            return ['{"q":"', *escaped_deltas]
        if not escaped_deltas:
            return ["{}"]
        return ['{"q":"', *escaped_deltas, '"}']

    def stream_value(self, event_prefix: str, value_field: str, deltas: list[str], **fields: object) -> str:
        """Emit the delta events of one value, and its done event. Return the value.

        Args:
            event_prefix: The name of the events, without `.delta` or `.done`.
            value_field: The field of the done event that has the value.
            deltas: The text of each delta.
            fields: Other fields of each event.
        """
        for delta in deltas:
            self.emit_event(f"{event_prefix}.delta", **fields, delta=delta)
        value = "".join(deltas)
        self.emit_event(f"{event_prefix}.done", **fields, **{value_field: value})
        return value

    def stream_part(self, part_type: str, part_index: int, *, has_citation: bool = False) -> Json:
        """Emit the events of one part with drawn text, from added to done. Return the done part."""
        text_field, value_prefix, part_prefix, index_field = _PART_FORMATS[part_type]
        address: Json = {index_field: part_index}
        part: Json = {"type": part_type, text_field: ""}
        value_event_fields = dict(address)
        if part_type == "output_text":
            part["annotations"] = []
            value_event_fields["logprobs"] = []

        # The events share `part`, so each later change makes a copy.
        self.emit_event(f"{part_prefix}.added", **address, part=part)
        if has_citation:
            self.emit_event(
                "output_text.annotation.added", **address, annotation_index=0, annotation=_CITATION
            )
            part = part | {"annotations": [_CITATION]}
        text = self.stream_value(value_prefix, text_field, self.draw_deltas(), **value_event_fields)
        part = part | {text_field: text}
        self.emit_event(f"{part_prefix}.done", **address, part=part)
        return part


def build_lifecycle_event(name: str, response_id: str = "resp_1", **response_fields: object) -> Json:
    """Return the event `response.{name}`, whose response object has `response_fields` over the defaults."""
    response = {
        "id": response_id,
        "object": "response",
        "created_at": 1_800_000_000,
        "model": "test-model",
        "status": "in_progress" if name == "created" else name,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    return {"type": f"response.{name}", "response": response | response_fields}


def join_text_deltas(events: list[Json]) -> str:
    """Return the output text that `events` of one item have streamed."""
    return "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta")
