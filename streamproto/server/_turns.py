"""The stored form of a history: one JSON object for each response, which names its parent.

A turn has only its own items, so a chain of n responses takes O(n) storage. Users keep turns across releases,
so a field may be added but never removed or redefined.
"""

import msgspec

from .._json.codec import Json, dump_json, load_json
from ._deferred import StoredResponse
from ._history import HistoryNode, append_input, append_output, list_awaited_ids


class Turn(msgspec.Struct, frozen=True):
    """The items that one stored response adds to a history.

    Attributes:
        id: The id of the response.
        previous_response_id: Its nearest stored ancestor.
        context: The items between that ancestor and `input`. On a WebSocket, a stored response can continue
            responses that have `store: false`.
        input: The input items of the request.
        output: The output, as input items. It is None if the response is running or has failed.
        awaited_call_ids: The calls in `output` that the client has to answer.
    """

    id: str
    previous_response_id: str | None
    context: list[Json]
    input: list[Json]
    output: list[Json] | None
    awaited_call_ids: list[str]


def encode_turn(response: StoredResponse) -> bytes:
    input_history = response.input_history
    ancestor = input_history.parent
    while ancestor is not None and ancestor.stored_id is None:
        ancestor = ancestor.parent
    turn = Turn(
        id=response.result.response_id or "",
        previous_response_id=None if ancestor is None else ancestor.stored_id,
        context=input_history.load_earlier_items(ancestor),
        input=input_history.load_items(),
        output=None if response.output_history is None else response.output_history.load_items(),
        awaited_call_ids=list_awaited_ids(response.result),
    )
    return dump_json(msgspec.structs.asdict(turn))


def decode_turn(data: bytes) -> Turn:
    # `load_json` accepts the unpaired surrogates that a client may have sent, and msgspec's decoder does not.
    return msgspec.convert(load_json(data), Turn)


def append_turn(parent: HistoryNode | None, turn: Turn) -> HistoryNode:
    """Return `parent` followed by the items of `turn`, which were validated before they were stored."""
    if turn.context:
        parent, _ = append_input(parent, turn.context)
    input_history, _ = append_input(parent, turn.input)
    return append_output(input_history, turn.output or [], turn.awaited_call_ids, turn.id)
