"""`DeferredStore`, a store that retains nothing, because its owner loads and saves responses with I/O."""

from collections.abc import Callable, Mapping

import attrs

from .._json.codec import Json
from .._result.result import Result
from ..frames import CreateFrame
from ._errors import RequestRefused
from ._history import HistoryNode
from ._job import Job
from ._references import is_item_reference
from ._requests import LoadedRequest, check_field_types, is_storage_enabled, normalize_input
from ._store import ResponseStore

type LoadCallback = Callable[[LoadedRequest | RequestRefused], None]


@attrs.frozen
class StoredResponse:
    """A response to save.

    Attributes:
        result: What its writer has written.
        input_history: The history that ends with its input.
        output_history: The history that ends with its output, or None if it is running or has failed.
    """

    result: Result
    input_history: HistoryNode
    output_history: HistoryNode | None


class DeferredStore(ResponseStore):
    """Passes each stored response to `save_response` before its terminal event is returned."""

    def __init__(self, save_response: Callable[[StoredResponse], object]) -> None:
        super().__init__()
        self._save_response = save_response

    def begin_loaded(self, loaded: LoadedRequest, options: Mapping[str, object]) -> Job:
        """Like `begin`, for an HTTP request whose parent and references the owner has loaded."""
        return self._begin_loaded(loaded, options)

    def _add_response(
        self, result: Result, input_history: HistoryNode, output_history: HistoryNode | None
    ) -> None:
        self._save_response(StoredResponse(result, input_history, output_history))


class DeferredConnectionStore(DeferredStore):
    """The store of one WebSocket. A create that refers to stored data blocks its lane until that is loaded.

    Args:
        save_response: As for `DeferredStore`.
        start_load: Called when such a create is next on its lane. The owner later passes the outcome to the
            callback, and then calls `advance`.
    """

    def __init__(
        self,
        save_response: Callable[[StoredResponse], object],
        start_load: Callable[[LoadedRequest, LoadCallback], object],
    ) -> None:
        super().__init__(save_response)
        self._start_load = start_load
        # By stream_id, since only the first create of a lane is loaded. None means that it is in progress.
        self._loads: dict[str | None, LoadedRequest | RequestRefused | None] = {}

    def _load_request(self, frame: CreateFrame, parent_history: HistoryNode | None) -> LoadedRequest | None:
        stream_id = frame.stream_id
        if stream_id not in self._loads:
            loaded = LoadedRequest(frame.params, parent_history)
            check_supported_request(loaded.request, allows_background=False)
            if get_missing_parent_id(loaded) is None and not list_referenced_ids(loaded.request):
                return loaded
            self._loads[stream_id] = None
            self._start_load(loaded, lambda outcome: self._loads.update({stream_id: outcome}))
        if self._loads[stream_id] is None:
            return None
        outcome = self._loads.pop(stream_id)
        if isinstance(outcome, RequestRefused):
            raise outcome
        return outcome


def check_supported_request(request: Mapping[str, object], *, allows_background: bool) -> None:
    """Raise `RequestRefused` for a field that has a wrong type, or that the server would have to ignore."""
    check_field_types(request)
    if request.get("conversation") is not None:
        message = "This server does not store conversations. Use previous_response_id instead."
        raise RequestRefused("unsupported_parameter", message, "conversation")
    if request.get("background") and not allows_background:
        message = "background=true is supported only in an HTTP POST to /responses."
        raise RequestRefused("unsupported_parameter", message, "background")
    if request.get("background") and not is_storage_enabled(request):
        message = "background=true requires store=true, because the response has to be retrievable."
        raise RequestRefused("invalid_value", message, "store")


def get_missing_parent_id(loaded: LoadedRequest) -> str | None:
    """Return the `previous_response_id` of the request, if its history has yet to be loaded."""
    parent_id = loaded.request.get("previous_response_id")
    return parent_id if isinstance(parent_id, str) and loaded.parent_history is None else None


def list_referenced_ids(request: Mapping[str, object]) -> list[str]:
    """Return the distinct ids of the item references in the input of `request`."""
    items: list[Json] = normalize_input(request.get("input"))
    ids = (item.get("id") for item in items if is_item_reference(item))
    return list(dict.fromkeys(item_id for item_id in ids if isinstance(item_id, str)))
