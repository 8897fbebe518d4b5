"""Passes the blocks of one HTTP body to a receiver, and handles what only SSE has.

That is `[DONE]`, comments, the events that a resumed body replays, a last block without its blank line, and a
body that is not a stream or whose framing is damaged.
"""

from collections.abc import Callable
from typing import Final, final

from ... import rules
from ..._codec import sniffing
from ..._codec.decoder import EventDecoder
from ..._codec.lenient import decode_leniently
from ..._codec.results import DecodeResult
from ..._codec.size_limits import find_exceeded_limit
from ..._state.context import Context
from ..._state.machine import ResponseMachine
from ..._state.outcome import Outcome
from ..._state.transitions import ResponseStatus
from ...events import ErrorEvent, Event, Keepalive, ResponseFailed, TerminalEvent, UnknownEvent
from ...sse._tokenizer import COMMENT, Tokenizer
from ..receiver import Receiver

DONE_LINE: Final = b"data: [DONE]"
_ENDED: Final = ResponseStatus.ENDED


@final
class BodyReader:
    """Reads one body.

    Args:
        replayed_number: Events up to this sequence number were read from an earlier body, and are ignored.
        on_comment: Called with each comment line and each `DONE_LINE`, and with the list of events so far.
    """

    __slots__ = (
        "_context",
        "_decoder",
        "_direct_machine",
        "_on_comment",
        "_prefix",
        "_receiver",
        "_replayed_number",
        "_tokenizer",
    )

    def __init__(
        self,
        context: Context,
        receiver: Receiver,
        replayed_number: int | None,
        on_comment: Callable[[bytes, list[Event]], None] | None,
    ) -> None:
        self._context = context
        self._receiver = receiver
        self._replayed_number = replayed_number
        self._on_comment = on_comment
        self._decoder = EventDecoder(context.limits, context.policy.audits)
        self._tokenizer = Tokenizer(context.limits.max_event_bytes)
        # The beginning of the body, for naming it in an error. None once it has proved to be a stream.
        self._prefix: bytes | bytearray | None = b""
        # Set while a valid event needs nothing from this class or from the receiver.
        self._direct_machine = (
            receiver.machine if replayed_number is None and not context.policy.repairs else None
        )

    def feed(self, chunk: bytes, output: list[Event]) -> None:
        """Process `chunk`, and append its events to `output`."""
        context = self._context
        decoder = self._decoder
        machine = self._direct_machine
        for name, data, context.offset in self._tokenizer.feed(chunk):
            event = decoder.decode_valid_event(data, name)
            if event is not None and machine is not None:
                machine.receive(event)
                output.append(event)
                context.index += 1
            elif event is not None and self._replayed_number is None:
                self._receiver.receive_event(event, output)
                context.index += 1
                if not context.policy.repairs:
                    machine = self._update_direct_machine()
            elif name == COMMENT:
                self._forward_comment(data, output)
            elif data.strip() == b"[DONE]":
                self._handle_done_line(output)
            else:
                decoded = decode_leniently(data, name, context.limits) if event is None else event
                self._handle_message(decoded, output)
                machine = self._direct_machine
        if self._tokenizer.has_overflowed:
            context.offset = self._tokenizer.block_offset
            message = f"an event is longer than max_event_bytes ({context.limits.max_event_bytes})"
            self._receiver.machine.violations.report(rules.LIMIT_EXCEEDED, None, message)
        if self._prefix is not None:
            if self._receiver.machine.state.response is None:
                self._update_prefix(chunk)
            else:
                self._prefix = None

    def _forward_comment(self, line: bytes, output: list[Event]) -> None:
        if self._on_comment is not None:
            self._on_comment(line, output)

    def _handle_done_line(self, output: list[Event]) -> None:
        if self._tokenizer.unrecognized_lines:
            self._receive_unframed_error(output)
        self._forward_comment(DONE_LINE, output)
        if not self._receiver.machine.has_ended():
            self.truncate("[DONE] was received")

    def _update_prefix(self, chunk: bytes) -> None:
        """Keep enough to identify the body, or all of it if it may be a response in another format."""
        machine = self._receiver.machine
        if not machine.is_empty():
            self._prefix = None
            return
        prefix = self._prefix if isinstance(self._prefix, bytearray) else bytearray()
        self._prefix = prefix
        limits = self._context.limits
        max_size = sniffing.SNIFFED_BYTES
        if len(prefix) + len(chunk) > max_size and sniffing.may_be_json(bytes(prefix[:100]) + chunk[:100]):
            max_size = max(max_size, min(limits.max_event_bytes, limits.max_held_bytes))
        prefix.extend(chunk[: max(0, max_size - len(prefix))])

    def _handle_message(self, decoded: Event | DecodeResult, output: list[Event]) -> None:
        event = decoded.event if isinstance(decoded, DecodeResult) else decoded
        if event is None:
            assert isinstance(decoded, DecodeResult)
            self._handle_undecodable_block(decoded, output)
            return
        if self._replayed_number is not None and self._is_replayed(event, self._replayed_number):
            return
        self._receiver.receive_message(decoded, output)
        self._context.index += 1
        self._update_direct_machine()

    def _update_direct_machine(self) -> ResponseMachine | None:
        is_direct = self._replayed_number is None and self._receiver.is_transparent()
        self._direct_machine = self._receiver.machine if is_direct else None
        return self._direct_machine

    def _is_replayed(self, event: Event, replayed_number: int) -> bool:
        number = event.sequence_number
        if number is None:
            return False
        if isinstance(event, (ErrorEvent, ResponseFailed)):  # a new error counts, whatever its number
            machine = self._receiver.machine
            is_known = machine.has_ended() or (
                isinstance(event, ErrorEvent) and machine.state.error is not None
            )
            return number <= replayed_number and is_known
        if number > replayed_number and not isinstance(event, (Keepalive, UnknownEvent)):
            self._replayed_number = None
        return number <= replayed_number

    def _handle_undecodable_block(self, decoded: DecodeResult, output: list[Event]) -> None:
        machine = self._receiver.machine
        data = decoded.data
        rule = decoded.issues[0].rule
        if not data.strip():
            machine.violations.report(rules.EMPTY_DATA, None, "the block's data is empty")
            return

        lines = sniffing.split_json_lines(data) if rule is rules.INVALID_JSON else []
        if lines:
            rule = rules.NOT_A_STREAM if machine.is_empty() else rule
            machine.violations.report(rule, None, f"the body is {sniffing.MISSING_SEPARATORS}")
            self._handle_json_lines(lines, output)
            return
        if (
            rule is not rules.LIMIT_EXCEEDED
            and machine.is_empty()
            and sniffing.is_foreign_block(data, decoded.event_type)
        ):
            self._handle_foreign_content(data, output)
        else:
            self._receiver.receive_message(decoded, output)
        self._context.index += 1

    def _handle_foreign_content(self, data: bytes, output: list[Event]) -> None:
        """Report what came in place of a stream, and recover it if it is a response in another format."""
        machine = self._receiver.machine
        prefix = data[: sniffing.SNIFFED_BYTES]
        is_within_limits = find_exceeded_limit(data, self._context.limits) is None
        is_response_object = is_within_limits and sniffing.is_finished_response_object(data)
        lines = (
            sniffing.split_json_lines(data)
            if not is_response_object and sniffing.is_event_log(prefix)
            else []
        )
        if not is_response_object and not lines:
            error_event = sniffing.decode_server_error(prefix)
            machine.stop(Outcome.INVALID, None if error_event is None else error_event.error)
        message = sniffing.describe_body(prefix, is_response_object=is_response_object)
        machine.violations.report(rules.NOT_A_STREAM, None, message)

        self._handle_json_lines(lines, output)
        if is_response_object:
            from ..._repair.replay import replay

            for event in replay(data):
                self._receiver.receive_event(event, output)

    def _handle_json_lines(self, lines: list[bytes], output: list[Event]) -> None:
        for line in lines:
            self._handle_message(self._decoder.decode_event(line), output)

    def _receive_unframed_error(self, output: list[Event]) -> None:
        """A gateway whose upstream fails often writes its JSON error into the body, or after `error:`."""
        text = self._tokenizer.unrecognized_lines.removeprefix(b"error:")
        machine = self._receiver.machine
        if text and not machine.is_empty() and machine.state.error is None:
            error_event = sniffing.decode_server_error(text)
            if error_event is not None:
                self._receiver.receive_event(error_event, output)

    def is_complete(self) -> bool:
        """Return True if `close` would do nothing, because the body has ended with the terminal event."""
        machine = self._direct_machine
        return machine is not None and machine.status is _ENDED and self._tokenizer.is_clean_boundary()

    def close(self, output: list[Event]) -> None:
        """End the body, and append any remaining events to `output`."""
        machine = self._receiver.machine
        tokenizer = self._tokenizer
        last_block = tokenizer.finish()
        if last_block is not None:
            name, data, self._context.offset = last_block
            self._handle_unterminated_block(name, data, output)
        self._context.offset = tokenizer.get_byte_count()
        if tokenizer.unrecognized_lines:
            self._receive_unframed_error(output)
        if machine.can_input_end():
            return

        body = sniffing.remove_leading_comments(bytes(self._prefix or b""))
        if (
            machine.is_empty()
            and machine.state.outcome is not Outcome.INVALID
            and self._is_foreign_body(body)
        ):
            self._context.offset = 0
            self._handle_foreign_content(body, output)
        cause = (
            "the input ended"
            if self._prefix or not machine.is_empty()
            else "the input, which was empty, ended"
        )
        text = tokenizer.unrecognized_lines[:400].decode(errors="replace").strip()
        self.truncate(cause, f"; a line that is not SSE reads {text!r}" if text else "")

    def _handle_unterminated_block(self, name: str, data: bytes, output: list[Event]) -> None:
        """Handle a last block that lacks its blank line. It may be complete, or truncated."""
        decoded = self._decoder.decode_event(data, name)
        machine = self._receiver.machine
        event = decoded.event if isinstance(decoded, DecodeResult) else decoded
        if not data.rstrip().endswith(b"}") and (data.lstrip().startswith(b"{") or name != "error"):
            event = None  # it is truncated, although it could pass as the text of a named block
        if event is None and sniffing.split_json_lines(data):
            self._handle_message(self._decoder.decode_event(data), output)
        elif data.strip() == b"[DONE]":
            self._forward_comment(DONE_LINE, output)
        elif event is not None or machine.can_input_end():
            # Unless this ends the response, strict mode is about to raise, and could not deliver it.
            ends_response = machine.can_input_end() or isinstance(event, (TerminalEvent, ErrorEvent))
            if ends_response or rules.TRUNCATED.name not in machine.violations.fatal_rules:
                machine.violations.report(rules.FINAL_BLANK_LINE_MISSING, event, "no blank line follows it")
                if event is not None:
                    self._handle_message(decoded, output)

    def _is_foreign_body(self, body: bytes) -> bool:
        prefix = body[: sniffing.SNIFFED_BYTES]
        if not prefix:
            return False
        if self._tokenizer.unrecognized_lines or sniffing.lacks_event_separators(prefix):
            return True
        return self._context.index > 0 and sniffing.identify_content(prefix) is not None

    def truncate(self, cause: str, detail: str = "") -> None:
        """Record that the body has ended, unless it has already been reported as not a stream."""
        state = self._receiver.machine.state
        if state.outcome is not Outcome.INVALID or state.response is not None or state.items_in_arrival_order:
            self._receiver.truncate(f"{cause} before the response ended{detail}")
