"""Writes one upstream function call as the type of call that its tool has in the request.

Each writer streams what it can, but emits no done event until `finish_call`. Many clients run a call at
its done event, so the caller first validates every call of the response with `parse_arguments`.
"""

import json
import math

from ..._json.codec import Json, is_json
from ..._json.structure import bound_value_count, exceeds_depth
from ..._util.text import replace_surrogates
from .json_strings import StringExtractor, StringFragment
from .output import Output
from .text import TextWriter
from .tools import ToolKey

_ENVELOPE_DEPTH = 4  # the levels of a terminal event around an item's field


class CallWriter:
    """Writes a function call. Its arguments pass unchanged."""

    def __init__(self, output: Output, text_writer: TextWriter, key: ToolKey, call_id: str) -> None:
        self._output = output
        self._writer = output.writer
        self._text_writer = text_writer
        self._key = key
        self._call_id = call_id
        self._fields: Json = {"namespace": key.namespace} if key.namespace else {}

    def begin_call(self) -> None:
        self._text_writer.flush_before_call()
        self._output.events += self._writer.call(self._key.name, call_id=self._call_id, **self._fields)

    def append_arguments(self, text: str) -> None:
        self._output.events += self._writer.call(None, text, call_id=self._call_id)

    def parse_arguments(self, arguments: str, is_finished: bool) -> None:
        """Raise `ValueError` unless the client can run the call.

        Args:
            arguments: All that was appended.
            is_finished: The upstream has stated that the model finished. Invalid arguments are then the
                model's mistake, which the client of a function can tell the model about.
        """
        if not is_finished and not is_json(replace_surrogates(arguments)):
            raise ValueError("its arguments are not complete JSON")

    def finish_call(self) -> None:
        self._output.events += self._writer.end_call(self._call_id)


class ExtractingWriter(CallWriter):
    """The base of the writers whose item has fields of the arguments."""

    def __init__(self, output: Output, text_writer: TextWriter, key: ToolKey, call_id: str) -> None:
        super().__init__(output, text_writer, key, call_id)
        self._extractor = StringExtractor()

    def append_arguments(self, text: str) -> None:
        for fragment in self._extractor.feed(text):
            self._handle_fragment(fragment)

    def _handle_fragment(self, fragment: StringFragment) -> None:
        raise NotImplementedError

    def _load_object(self, arguments: str) -> Json:
        arguments = replace_surrogates(arguments)
        data = arguments.encode()
        max_depth = self._output.limits.max_depth
        if exceeds_depth(data, max(0, max_depth - _ENVELOPE_DEPTH)):
            raise ValueError(f"its arguments are nested deeper than max_depth ({max_depth})")
        self._output.reserve_values(bound_value_count(data))
        # Models often leave the line breaks in a patch or a script unescaped.
        fields = json.loads(arguments, strict=False, parse_float=_parse_float, parse_constant=_parse_float)
        if not isinstance(fields, dict):
            raise ValueError("its arguments are not a JSON object")
        return fields


class CustomCallWriter(ExtractingWriter):
    def __init__(self, output: Output, text_writer: TextWriter, key: ToolKey, call_id: str) -> None:
        super().__init__(output, text_writer, key, call_id)
        self._streamed_fragments: list[str] = []
        self._remaining_text = ""

    def begin_call(self) -> None:
        self._text_writer.flush_before_call()
        self._output.events += self._writer.custom_call(self._key.name, call_id=self._call_id, **self._fields)

    def _handle_fragment(self, fragment: StringFragment) -> None:
        if fragment.key == "input" and fragment.depth == 1:
            self._output.reserve_text(fragment.text)
            self._streamed_fragments.append(fragment.text)
            self._output.events += self._writer.custom_call(None, fragment.text, call_id=self._call_id)

    def parse_arguments(self, arguments: str, is_finished: bool) -> None:
        # A model that knows the tool as free text may write the text itself, or give it another key.
        if is_finished and not arguments.lstrip().startswith("{"):
            text: object = arguments
        else:
            fields = self._load_object(arguments)
            text = next(iter(fields.values()), "") if len(fields) <= 1 else fields.get("input")
        if not isinstance(text, str):
            raise ValueError("its arguments have no string `input`")
        text = replace_surrogates(text)
        streamed_text = replace_surrogates("".join(self._streamed_fragments))
        if streamed_text and streamed_text != text:
            raise ValueError("its arguments have more than one `input`")
        self._remaining_text = text.removeprefix(streamed_text)

    def finish_call(self) -> None:
        self._output.events += self._writer.custom_call(None, self._remaining_text, call_id=self._call_id)
        super().finish_call()


def _parse_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"its arguments contain {text:.40}, which is not a finite number")
    return number
