"""Dispatches each chunk of the upstream's answer to the writers, and decides how the response ends."""

from ..._json.codec import Json
from .body import build_upstream_error
from .calls import CallAssembler
from .chunks import CallFragment, Choice, Chunk, Delta
from .finish_reasons import FAILED, FINISHED, classify_finish_reason
from .output import Output, TranslationError
from .request import TranslatedRequest
from .text import TextWriter
from .usage import merge_usage, translate_usage

_EMPTY_DELTA = Delta()


class AnswerWriter:
    """Writes one answer. Its methods raise `UpstreamError` and `TranslationError`."""

    def __init__(self, output: Output, request: TranslatedRequest) -> None:
        self._output = output
        self._text_writer = TextWriter(output, request.includes_encrypted_reasoning)
        self._calls = CallAssembler(output, self._text_writer, request)
        self._usage: Json | None = None
        self._has_choice = False
        self._text_choice_index = 0
        self._message_contents: list[object] = []  # of the unstreamed messages that were written
        self._finish_reason = ""
        self._ending: str | None = None  # the classification of `_finish_reason`
        self._has_output_after_finish = False

    def write_chunk(self, chunk: Chunk) -> None:
        if chunk.usage:
            self._usage = merge_usage(self._usage, chunk.usage)
        if chunk.x_groq is not None:
            self._usage = merge_usage(self._usage, chunk.x_groq.usage)
            if chunk.x_groq.error:
                raise build_upstream_error(chunk.x_groq.error)
        if chunk.citations and isinstance(chunk.citations, list):
            self._text_writer.citations = chunk.citations
        if chunk.choices:
            self._has_choice = True
            if chunk.choices[0].message is not None:
                self._write_messages(chunk.choices)
            for choice in chunk.choices:
                self._write_choice(choice)

    def _write_choice(self, choice: Choice) -> None:
        delta = choice.delta
        if delta is not None:
            if self._ending is FINISHED and (delta.content or delta.tool_calls):
                self._ending = None  # some servers send a `finish_reason` after each call
                self._has_output_after_finish = True
            if (choice.index or 0) != self._text_choice_index and delta.content:
                self._switch_choice(choice.index or 0)
            self._text_writer.write_delta(delta, choice.logprobs)
            if delta.tool_calls:
                for fragment in delta.tool_calls:
                    self._calls.write_fragment(fragment)
            elif delta.function_call is not None:
                self._calls.write_fragment(CallFragment(function=delta.function_call))
        if choice.usage:
            self._usage = merge_usage(self._usage, choice.usage)
        if choice.error:
            raise build_upstream_error(choice.error)
        # The response ends with the body, because usage, or a filter's verdict, follows the `finish_reason`.
        if choice.finish_reason and self._ending in (None, FINISHED):
            if ending := classify_finish_reason(choice.finish_reason):
                self._finish_reason, self._ending = choice.finish_reason, ending

    def _switch_choice(self, index: int) -> None:
        """Accept an index that only increases: gateways to Claude give each block of one answer its own."""
        if index < self._text_choice_index:
            raise TranslationError("it interleaves several choices, and a response can have only one")
        self._text_choice_index = index

    def _write_messages(self, choices: list[Choice]) -> None:
        """Write each unstreamed `message`, except for the kinds of output that earlier chunks have had."""
        written_types = set(self._text_writer.written_types)
        has_calls = self._calls.has_calls()
        earlier_contents = self._message_contents
        contents: list[object] = []
        for choice in choices:
            message = choice.message
            if message is None or choice.delta not in (None, _EMPTY_DELTA):
                continue
            if not written_types:
                self._text_writer.write_delta(message, choice.logprobs)
            elif "text" not in written_types:
                self._text_writer.write_delta(Delta(content=message.content), choice.logprobs)
            if message.content and "text" not in written_types:
                contents.append(message.content)
            elif message.content and earlier_contents and [message.content] != earlier_contents:
                raise TranslationError("several of its chunks have a `message` in place of a `delta`")
            if not has_calls:
                for call in message.tool_calls or [CallFragment(function=message.function_call)]:
                    self._calls.write_complete_call(call)
        self._message_contents = contents or earlier_contents

    def end_response(self, has_end_marker: bool) -> None:
        """Write the terminal event, or raise the error that the response is to fail with.

        Args:
            has_end_marker: The body's framing proves that it is complete.
        """
        ending = self._ending
        if not self._has_choice:
            raise TranslationError("it has no Chat Completions choice")
        if ending is None and not has_end_marker:
            raise TranslationError("it is truncated, since no finish_reason or [DONE] follows its output")
        if ending is FAILED:
            raise build_upstream_error(f"The upstream ended with finish_reason={self._finish_reason!r:.100}.")

        incomplete_reason = None if ending is FINISHED else ending
        self._text_writer.flush_answer(has_calls=self._calls.has_calls())
        self._calls.finish_calls(
            is_finished=ending is FINISHED and (has_end_marker or not self._has_output_after_finish),
            is_truncated=incomplete_reason is not None,
        )
        output = self._output
        if incomplete_reason is None:
            output.events += output.writer.complete(usage=self.build_usage())
        else:
            output.events += output.writer.incomplete(incomplete_reason, usage=self.build_usage())

    def build_usage(self) -> Json | None:
        return None if self._usage is None else translate_usage(self._usage, self._output.omitted_types)
