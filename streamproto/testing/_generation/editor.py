"""`StreamEditor`, the operations with which a fault modifies a valid stream."""

import attrs

from .._framing import CANONICAL_FRAMING, Json, number_events
from .builders import join_text_deltas
from .expectation import Expectation, build_expectation
from .items import draw_item
from .source import Source


@attrs.define
class StreamEditor:
    """The events of a completed response in the canonical order, to be modified in place.

    A `suffix` selects the last event whose type ends with it. So `item.added` and `item.done` select the
    events of the last item, and `.delta` its last delta.

    Attributes:
        source: The source of the choices.
        events: The events, without sequence numbers.
        expected: What a tolerant client reads from the body. A fault that changes it updates it.
    """

    source: Source
    events: list[Json]
    expected: Expectation = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.expect_events("completed", self.events)

    def expect_events(self, outcome: str, events: list[Json]) -> None:
        """Expect `outcome`, with the text and calls that the canonical `events` have streamed."""
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        self.expected = build_expectation(outcome, join_text_deltas(events), items)

    def append_items(self, item_kinds: list[str]) -> None:
        """Append a drawn item of each of `item_kinds` to the output."""
        for item_kind in item_kinds:
            output = self.get_terminal_output()
            builder = draw_item(self.source, item_kind, len(output))
            self.insert_before_terminal(builder.events)
            self.update_terminal_response(output=[*output, builder.item])
        self.expect_events("completed", self.events)

    def draw_choice[Choice](self, *choices: Choice) -> Choice:
        return self.source.draw_choice(choices)

    def draw_split_index(self) -> int:
        """Return an index that has at least one event before it, and is the index of an event."""
        return self.source.draw_integer(1, len(self.events) - 1)

    def find_index(self, suffix: str) -> int:
        return max(index for index, event in enumerate(self.events) if event["type"].endswith(suffix))

    def get_event(self, suffix: str) -> Json:
        return self.events[self.find_index(suffix)]

    def get_last_output_index(self) -> int:
        output_index: int = self.get_event("item.added")["output_index"]
        return output_index

    def get_last_item_events(self) -> list[Json]:
        return self.events[self.find_index("item.added") : -1]

    def get_terminal_output(self) -> list[Json]:
        output: list[Json] = self.get_event("response.completed")["response"]["output"]
        return output

    def remove_event(self, suffix: str) -> None:
        del self.events[self.find_index(suffix)]

    def insert_event(self, event: Json, *, after: str) -> None:
        self.events.insert(self.find_index(after) + 1, event)

    def insert_before_terminal(self, events: list[Json]) -> None:
        self.events[-1:-1] = events

    def repeat_event(self, suffix: str, *, after: str | None = None) -> None:
        """Insert the event again after the suffix `after`, or by default directly after itself."""
        self.insert_event(self.get_event(suffix), after=after or suffix)

    def update_event(self, suffix: str, **fields: object) -> None:
        self.events[self.find_index(suffix)] = self.get_event(suffix) | fields

    def update_terminal_response(self, **fields: object) -> None:
        response = self.get_event("response.completed")["response"]
        self.update_event("response.completed", response=response | fields)

    def replace_last_terminal_item(self, item: Json) -> None:
        self.update_terminal_response(output=[*self.get_terminal_output()[:-1], item])

    def update_last_item(self, **fields: object) -> None:
        """Set `fields` of the last item in its added event, its done event and the terminal output."""
        for suffix in ("item.added", "item.done"):
            self.update_event(suffix, item=self.get_event(suffix)["item"] | fields)
        self.replace_last_terminal_item(self.get_terminal_output()[-1] | fields)

    def encode_body(self) -> bytes:
        """Return the events as an SSE body, numbered from 0 without a gap."""
        return CANONICAL_FRAMING.encode_body(number_events(self.events))

    def encode_with_block(self, block: str, *, after: str) -> bytes:
        """Return the SSE body, with the raw text `block` inserted after the suffix `after`."""
        events = number_events(self.events)
        index = self.find_index(after) + 1
        prefix = CANONICAL_FRAMING.encode_body(events[:index])
        return prefix + block.encode() + CANONICAL_FRAMING.encode_body(events[index:])
