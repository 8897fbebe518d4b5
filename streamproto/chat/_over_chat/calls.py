"""Assigns the upstream's call fragments to calls.

A conforming server gives each call its own `index` and `id`, and sends the name once. Others omit either one,
give several calls the same one, change it with every fragment, or repeat the name. So a fragment is first
matched to the most likely call, and `_begins_new_call` then decides from its content.
"""

from ..._json.codec import dump_json
from ..._util.text import escape_text, replace_surrogates
from .arguments import PLACEHOLDER, ArgumentBuffer
from .builtin_writers import LocalShellCallWriter, PatchCallWriter, ShellCallWriter, ToolSearchCallWriter
from .call_writers import CallWriter, CustomCallWriter
from .chunks import CallFragment, Function
from .output import Output, TranslationError
from .request import TranslatedRequest
from .text import TextWriter
from .tools import ToolKey

_WRITER_CLASS_BY_TOOL_TYPE: dict[str, type[CallWriter]] = {
    "function": CallWriter,
    "custom": CustomCallWriter,
    "shell": ShellCallWriter,
    "local_shell": LocalShellCallWriter,
    "apply_patch": PatchCallWriter,
    "tool_search": ToolSearchCallWriter,
}
_MAX_NAME_LENGTH = 256  # of a name that arrives in fragments


class _Call:
    """One upstream call.

    Attributes:
        has_unstable_id: A fragment with another id has continued it, so a new id proves nothing.
        is_tentative: It repeats the header of a complete call, and is a call only if arguments follow.
        writer: None until the name is known.
    """

    __slots__ = ("arguments", "call_id", "has_unstable_id", "is_tentative", "name", "upstream_id", "writer")

    def __init__(self, upstream_id: str | int | None, call_id: str) -> None:
        self.upstream_id = upstream_id
        self.call_id = call_id
        self.name = ""
        self.arguments = ArgumentBuffer()
        self.has_unstable_id = False
        self.is_tentative = False
        self.writer: CallWriter | None = None

    def has_other_id(self, fragment: CallFragment) -> bool:
        is_comparable = bool(fragment.id and self.upstream_id) and not self.has_unstable_id
        return is_comparable and fragment.id != self.upstream_id


class CallAssembler:
    """Writes the calls of one response."""

    def __init__(self, output: Output, text_writer: TextWriter, request: TranslatedRequest) -> None:
        self._output = output
        self._text_writer = text_writer
        self._tools = request.tools
        self._used_call_ids = request.used_call_ids
        self._calls: list[_Call] = []
        self._call_by_index: dict[int | None, _Call] = {}
        self._call_by_upstream_id: dict[str | int | None, _Call] = {}

    def has_calls(self) -> bool:
        return bool(self._calls)

    def write_fragment(self, fragment: CallFragment) -> None:
        function = fragment.function
        name = function.name if function else None
        arguments = function.arguments if function else ""
        if not isinstance(arguments, str):
            arguments = _read_arguments(function)
        call = self._call_by_index.get(fragment.index)
        if call is None or name or (fragment.id and fragment.id != call.upstream_id):
            call = self._select_call(fragment, name or "", arguments)
            if call is None:
                return
        if call.writer is None or fragment.extra_content:
            self._extend_call(call, fragment, arguments)
        elif arguments and (text := call.arguments.append_fragment(arguments)):  # the fast path
            self._output.reserve_text(text)
            call.writer.append_arguments(text)

    def write_complete_call(self, fragment: CallFragment) -> None:
        """Write a call of an unstreamed answer. It is a new call, whatever its `index` and `id`."""
        name = fragment.function.name if fragment.function else None
        arguments = _read_arguments(fragment.function)
        if name or arguments or fragment.id:
            call = self._add_call(fragment)
            self._extend_name(call, name or "")
            self._extend_call(call, fragment, arguments)

    def _extend_call(self, call: _Call, fragment: CallFragment, arguments: str) -> None:
        if fragment.extra_content:
            self._text_writer.store_extra_content(call.call_id, fragment.extra_content)
        text = call.arguments.append_fragment(arguments) if arguments else ""
        if text:
            self._output.reserve_text(text)
        if call.writer is not None:
            if text:
                call.writer.append_arguments(text)
            return
        if text or call.arguments.holds_placeholder:
            call.is_tentative = False
        # Until the arguments begin, more of the name may follow.
        if call.name and not call.is_tentative:
            if call.arguments.fragments or self._tools.is_complete_name(call.name):
                self._begin_call(call)

    def _extend_name(self, call: _Call, name: str) -> None:
        if name and name != call.name:
            self._output.reserve_text(name)
            call.name += name

    # Identifying a fragment's call

    def _select_call(self, fragment: CallFragment, name: str, arguments: str) -> _Call | None:
        """Return the call that `fragment` begins or continues, or None if it adds nothing."""
        call = self._call_by_index.get(fragment.index)
        if call is None or (fragment.id and fragment.id != call.upstream_id):
            last_call = self._calls[-1] if self._calls else None
            call = self._call_by_upstream_id.get(fragment.id) or call or last_call
        if not (name or arguments or fragment.id):
            return call  # the fragment may have `extra_content`

        if call is None:
            call = self._add_call(fragment)
        elif self._begins_new_call(call, fragment, name, arguments.lstrip()):
            has_same_address = fragment.index in self._call_by_index and not call.has_other_id(fragment)
            repeats_header = has_same_address and name == call.name
            if repeats_header and fragment.id and fragment.id == call.upstream_id:
                if arguments in (PLACEHOLDER, call.arguments.get_text()):
                    return call  # some servers repeat the call in their last chunk, which adds no text
            call = self._add_call(fragment)
            call.is_tentative = repeats_header
        elif call.has_other_id(fragment):
            call.has_unstable_id = True
        if fragment.index not in self._call_by_index:
            self._output.reserve_json(fragment.index)
        self._call_by_index[fragment.index] = call
        self._extend_name(call, name)
        return call

    def _begins_new_call(self, call: _Call, fragment: CallFragment, name: str, arguments: str) -> bool:
        """Return True if `fragment` is not part of `call`, which it most likely continues."""
        has_new_id = call.has_other_id(fragment)
        has_new_index = fragment.index is not None and fragment.index not in self._call_by_index
        has_new_address = has_new_id or has_new_index
        repeats_name = bool(name) and name == call.name
        if name and call.name and not repeats_name:
            # Otherwise `name` is the next fragment of the call's name.
            return has_new_address or call.writer is not None or len(call.name) >= _MAX_NAME_LENGTH
        if arguments and not arguments.startswith("{"):
            # This is the middle of an object, unless a header introduces it as free text.
            has_header = bool(name) and has_new_address
            return has_header and ((has_new_index and bool(fragment.id)) or call.arguments.is_complete())
        if has_new_address and (repeats_name or (has_new_index and has_new_id)):
            return True
        if call.arguments.holds_placeholder and not has_new_index:
            # The arguments replace the placeholder, unless only the name could separate two calls.
            return (repeats_name and not fragment.id) or (has_new_id and not arguments)
        return (has_new_address or repeats_name) and call.arguments.is_complete()

    def _add_call(self, fragment: CallFragment) -> _Call:
        if self._calls:
            last_call = self._calls[-1]
            if last_call.writer is None and last_call.name and not last_call.is_tentative:
                self._begin_call(last_call)  # so that the calls keep their order
        self._output.reserve_records(2)
        call_id = replace_surrogates(str(fragment.id or ""))
        self._output.reserve_text(call_id)
        # One id is one call, in this response and in the history. Some servers reuse ids in each turn.
        if not call_id or call_id in self._used_call_ids:
            call_id = f"call_{self._output.writer.id.removeprefix('resp_')[:24]}_{len(self._calls)}"
        while call_id in self._used_call_ids:
            call_id += "_"
        self._used_call_ids.add(call_id)

        call = _Call(fragment.id, call_id)
        self._calls.append(call)
        if fragment.id:
            self._call_by_upstream_id[fragment.id] = call
        return call

    # Writing

    def _begin_call(self, call: _Call) -> CallWriter:
        # The client can tell the model that it has called a function that does not exist.
        key = self._tools.find_key(call.name) or ToolKey("function", replace_surrogates(call.name))
        self._output.reserve_text(key.name + (key.namespace or ""))
        call.writer = _WRITER_CLASS_BY_TOOL_TYPE[key.type](self._output, self._text_writer, key, call.call_id)
        call.writer.begin_call()
        call.writer.append_arguments(call.arguments.get_text())
        return call.writer

    def finish_calls(self, *, is_finished: bool, is_truncated: bool) -> None:
        """Write the done events of the calls that the client can run.

        Args:
            is_finished: The upstream has stated that the model finished.
            is_truncated: A limit or a filter has stopped the model, so an invalid call is only withheld.

        Raises:
            TranslationError: A call is invalid. No call has then had its done event.
        """
        valid_writers = []
        for call in self._calls:
            if call.is_tentative or (is_truncated and not call.name):
                continue
            if not call.name:
                raise TranslationError(f"the call {escape_text(call.call_id)} has no name")
            writer = call.writer or self._begin_call(call)
            arguments = call.arguments.get_text()
            if not arguments:
                if is_truncated and (call is self._calls[-1] or not call.arguments.holds_placeholder):
                    continue  # the arguments may not have been generated yet
                arguments = PLACEHOLDER
                writer.append_arguments(arguments)
            try:
                writer.parse_arguments(arguments, is_finished)
                valid_writers.append(writer)
            except ValueError as error:
                if not is_truncated:
                    message = f"the call of {escape_text(call.name)} is invalid: {error}"
                    raise TranslationError(message) from None
        for writer in valid_writers:
            writer.finish_call()


def _read_arguments(function: Function | None) -> str:
    """Return the arguments of `function` as text. Some servers send them as an object."""
    arguments = function.arguments if function else None
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else dump_json(arguments).decode()
