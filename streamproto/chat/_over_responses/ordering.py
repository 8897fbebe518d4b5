"""Decides whether a delta can be sent immediately.

A chat message has one string for each kind of text, and a chunk can only append to it. A response has many
items and parts, which may overlap, and whose done events may have text that no delta had. So deltas are sent
only while they continue the text of the result. After the first event that makes that uncertain, the rest of
the text is deferred: it is taken from the result when the response has ended.
"""

from ...events import Event


class DeltaOrder:
    """Tracks the text that has been sent from the items of one type.

    Attributes:
        is_deferred: No further delta may be sent.
        address: The class and the indexes of the deltas of the open value, or None.
        value_length: The number of characters that have been sent from the open value.
    """

    __slots__ = (
        "_is_item_open",
        "_item_id",
        "_item_index",
        "_item_length",
        "address",
        "is_deferred",
        "value_length",
    )

    def __init__(self) -> None:
        self.is_deferred = False
        self.address: tuple[object, ...] | None = None
        self.value_length = 0
        self._item_length = 0  # of the finished values of the open item
        self._item_index: int | None = None
        self._item_id: str | None = None  # of the open value
        self._is_item_open = False

    def defer_text(self) -> None:
        self.is_deferred = True
        self.address = None

    def begin_item(self, output_index: int | None, initial_length: int) -> None:
        # A server that reuses the index of an open item has finished writing to that item.
        is_index_reused = output_index is not None and output_index == self._item_index
        if initial_length or (self._is_item_open and not is_index_reused):
            self.defer_text()
        self._is_item_open = True
        self._item_index = output_index
        self._item_length = self.value_length = 0
        self.address = None

    def begin_value(self, delta_class: type[Event], event: Event, initial_length: int = 0) -> bool:
        """Open the value that `event` belongs to. Return True if its deltas can be sent."""
        address = (delta_class, event.part_index, event.output_index)
        if initial_length:
            self.defer_text()
        elif self.address is not None:
            # Some servers change the `output_index` of an open message, and keep its id.
            is_same_item = event.item_id is not None and event.item_id == self._item_id
            if not is_same_item or address[:2] != self.address[:2]:
                self.defer_text()
        if not self.is_deferred:
            self.address = address
            self._item_id = event.item_id
        return not self.is_deferred

    def finish_value(self, stated_length: int) -> None:
        """Close the open value. An empty done event does not contradict the deltas."""
        if stated_length and stated_length != self.value_length:
            self.defer_text()
        self._item_length += self.value_length
        self.value_length = 0
        self.address = None

    def is_item_unsent(self) -> bool:
        """Return True if the whole text of the open item can be sent next."""
        return not (self.is_deferred or self._item_length or self.value_length)

    def finish_item(self, stated_length: int) -> None:
        self.finish_value(0)
        if stated_length and stated_length != self._item_length:
            self.defer_text()
        self._item_length = 0
        self._is_item_open = False


def find_unsent_text(text: str, sent_text: str) -> str | None:
    """Return the rest of `text` after `sent_text`, or None if `text` contradicts `sent_text`."""
    if text.startswith(sent_text):
        return text[len(sent_text) :]
    # Some servers strip the whitespace around a finished text, which does not change the answer.
    stripped_text = text.lstrip()
    stripped_sent_text = sent_text.strip()
    if not stripped_text.startswith(stripped_sent_text):
        return None
    return stripped_text[len(stripped_sent_text) :].removeprefix(sent_text[len(sent_text.rstrip()) :])
