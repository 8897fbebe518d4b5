"""`Conversation`, the public entry point for one dialogue on one lane, across sockets.

This module validates the caller's arguments. `scheduler.py` decides what to send and when, and `history.py`
holds the items.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from ..._json.codec import Json
from ..._result.result import Result
from ..._util.arguments import reject_argument
from ..._util.text import escape_text
from ...errors import InvalidFrame, ResponseError, UsageError
from ...frames import CreateFrame, UserMessage
from ...frames._checks import describe_type
from ...frames._input import build_user_message
from ...frames._json_data import copy_json
from ...items import Call, Item
from ...items._replies import get_reply_id
from ..websocket.connection import Connection
from .history import ConversationHistory
from .scheduler import RequestScheduler

_InputItem = UserMessage | Item | Mapping[str, object]


class Conversation:
    """One dialogue on one lane. The model's history gets each input item exactly once, and in order.

    Args:
        steering: Whether input that is added during a response steers it. Otherwise it waits for the end.
        **settings: The fields of every `response.create`. `previous_response_id` applies only to the
            beginning of the dialogue, and `input` is passed to `say`.

    Raises:
        InvalidFrame: `settings` is not valid in a create.
        UsageError: `settings` has both `conversation` and `previous_response_id`.
    """

    def __init__(self, *, steering: bool = True, **settings: object) -> None:
        # The values are read-only, so every request shares them without validating them again.
        params = dict(CreateFrame(settings).params)
        initial_input = params.pop("input", None)
        initial_parent_id = params.pop("previous_response_id", None)
        is_server_managed = params.get("conversation") is not None
        if is_server_managed and initial_parent_id is not None:
            raise UsageError("conversation and previous_response_id exclude each other")
        self._history = ConversationHistory(
            initial_parent_id, is_server_managed=is_server_managed, store=params.get("store") is not False
        )
        can_steer = bool(steering) and not is_server_managed and not params.get("context_management")
        self._scheduler = RequestScheduler(self._history, params, can_steer)
        if initial_input:
            self.say(initial_input)

    def __repr__(self) -> str:
        # It does not call `update_state`, so that a debugger or a log line cannot change what is sent.
        history = self._history
        turn = self._scheduler.latest_turn
        outcome = None if turn is None else turn.result.outcome.value
        return (
            f"<{type(self).__name__} latest_outcome={outcome!r} history_items={history.count_items()} "
            f"pending_input={len(history.pending_input)} open_calls={len(history.open_calls)}>"
        )

    def say(self, input: str | _InputItem | Sequence[_InputItem]) -> None:
        """Add input at any time. After a failure, this also retries.

        User messages steer a running response where the server allows it. Other items wait for its end.

        Args:
            input: The user's text, an input item, or a list of input items. It is copied.

        Raises:
            InvalidFrame: `input` is an empty list, or is not input items.
            UsageError: An item is the output of one of `calls`, which requires `reply`.
        """
        items = _copy_input(input)
        self._scheduler.update_state()
        for item in items:
            if (reply_id := get_reply_id(item)) in self._history.open_calls:
                raise UsageError(f"input has the output of the call {escape_text(reply_id)}: use reply()")
        self._history.pending_input += items
        self._scheduler.handle_new_input()

    def reply(self, call: Call, output: object, **fields: Any) -> None:
        """Answer one of `calls`, at any time. After a failure, this also retries.

        Args:
            call: The call.
            output: The tool's result, as for `Call.reply`.
            **fields: Further arguments of `Call.reply`.

        Raises:
            InvalidFrame: `fields` is not JSON data.
            UsageError: `output` does not suit the call, or `call` does not await a reply. After a failure,
                a second reply is accepted, and replaces the one that the server has not consumed.
        """
        if not isinstance(call, Call):
            reject_argument("call", call, "one of the conversation's calls")
        (reply,) = _copy_input(call.reply(output, **fields))
        self._scheduler.update_state()
        if call.reply_id in self._history.open_calls:
            self._history.add_reply(call.reply_id, reply)
        elif not (self._scheduler.is_stopped and self._history.replace_reply(call.reply_id, reply)):
            raise UsageError(f"the call {escape_text(call.reply_id)} does not await a reply")
        self._scheduler.handle_new_input()

    def to_send(self, connection: Connection) -> list[str]:
        """Get the messages that are now due. Call it after each `say`, `reply` and `feed`.

        Args:
            connection: The current connection. After a reconnect pass the new one, and the requests that
                the old socket lost are sent again.

        Returns:
            The messages to send on the socket, in order. `connection` has recorded them.

        Raises:
            ResponseError: Once, for a response that has failed. Its input is kept.
            UsageError: `connection` is not a `Connection`, or a newer one has replaced it.
        """
        return self._scheduler.send_due_frames(connection)

    @property
    def calls(self) -> list[Call]:
        """The calls that await a reply. Each is listed until it has one."""
        self._scheduler.update_state()
        return list(self._history.open_calls.values())

    def take_calls(self) -> list[Call]:
        """Get each of `calls` once, for tools that run in the background.

        Returns:
            The calls that await a reply, and that this method has not returned before.
        """
        self._scheduler.update_state()
        return self._history.drain_untaken_calls()

    @property
    def idle(self) -> bool:
        """Whether all input is answered, the model has ended its turn, and no call awaits a reply.

        It is also true once `to_send` has raised `error`, because nothing is sent until you retry.
        """
        self._scheduler.update_state()
        return self._scheduler.is_idle()

    @property
    def result(self) -> Result | None:
        """The result of the running or latest response. None before the first request."""
        self._scheduler.update_state()
        turn = self._scheduler.latest_turn
        return None if turn is None else turn.result

    @property
    def history(self) -> list[Json]:
        """A copy of the input and output of every successful response so far, as valid input items."""
        self._scheduler.update_state()
        return copy.deepcopy(self._history.get_items())

    @property
    def error(self) -> ResponseError | None:
        """The failure that blocks the conversation until `retry`, `say` or `reply`. Otherwise None."""
        self._scheduler.update_state()
        return self._scheduler.error

    def retry(self) -> None:
        """Clear `error`, so that `to_send` sends the input that was kept."""
        self._scheduler.update_state()
        self._scheduler.clear_error()

    def withdraw(self) -> list[Json]:
        """Remove the input from `say` that is not in flight. After a failure, that is all unanswered input.

        Returns:
            The removed items, in order.
        """
        self._scheduler.update_state()
        return self._scheduler.drain_unsent_input()


def _copy_input(input: str | _InputItem | Sequence[_InputItem]) -> list[Json]:
    """Return `input` as JSON data. Invalid input has to be rejected now, and not when it is sent."""
    if isinstance(input, str):
        return [build_user_message(copy_json(input, "input"))]
    items: list[Json] = copy_json(input if isinstance(input, (list, tuple)) else [input], "input")
    requirement = "must be a string, an input item, or a non-empty list of input items"
    if not items:
        raise InvalidFrame("input", f"{requirement}, got an empty list")
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise InvalidFrame("input", f"{requirement}, got {describe_type(item)} at index {index}")
    return items
