"""`ChatOverResponses`, the public entry point. It reads the upstream's body, and ends the answer."""

from collections.abc import Mapping
from typing import Any

from ..._client.http.body import BodyReader
from ..._client.receiver import Receiver
from ..._codec.models import build_model
from ..._json.codec import Json
from ..._result.result import Result
from ..._state.context import Context
from ..._state.outcome import Outcome
from ..._state.policy import get_policy
from ..._util.arguments import check_instance, reject_argument
from ..._util.budget import MemoryBudgetExceeded
from ..._util.text import convert_to_bytes
from ...errors import ProtocolError
from ...items import Call, ServerError
from ...limits import DEFAULT_LIMITS, Limits
from .._errors import UpstreamError
from .chunks import REASONING_KEY, ChunkWriter
from .completion import Answer, build_answer, build_completion, read_service_tier, translate_usage
from .logprobs import LogprobLog
from .request import translate_request

# Repair mode costs three times as much on a short stream, and fails a response whose server withdraws a call.
_POLICY = get_policy("tolerant")
_ANSWERED_OUTCOMES = (Outcome.COMPLETED, Outcome.INCOMPLETE)
_CONTRADICTION_MESSAGE = "The upstream's final text contradicts the deltas that were already sent."


class ChatOverResponses:
    """Serves one Chat Completions request from a Responses upstream.

    Send `upstream_request`, pass the upstream's body to `feed`, and then call `close` or `fail`.

    Args:
        request: The client's request. It is not modified.
        limits: The limits on the upstream's body.

    Attributes:
        upstream_request: The Responses request. It always asks for a stream, and shares schemas and metadata
            with `request`.
        omitted_params: The paths in `request` that were accepted, but have no effect upstream.

    Raises:
        RequestRefused: `request` is malformed, or cannot be translated. Its `param` is the field's path.
        UsageError: `limits` is not a `Limits`.
    """

    def __init__(self, request: Mapping[str, object], *, limits: Limits = DEFAULT_LIMITS) -> None:
        check_instance("limits", limits, Limits)
        self._request = translate_request(request)
        self.upstream_request: Json = self._request.upstream_request
        self.omitted_params: tuple[str, ...] = self._request.omitted_params

        # Violations go into the list of events, so their position does not depend on how the body is split.
        self._entries: list[Any] = []
        context = Context(_POLICY, limits, self._entries.append)
        self._receiver = Receiver(context)
        self._body = BodyReader(context, self._receiver, None, None)
        includes_logprobs = self._request.includes_logprobs
        self._logprobs = LogprobLog(self._receiver.machine.reservation) if includes_logprobs else None
        self._writer = ChunkWriter(self._request, self._logprobs)
        self._has_ended = False
        self._answer: Answer | None = None
        self._error: UpstreamError | None = None

    def __repr__(self) -> str:
        return f"<ChatOverResponses outcome={self.result.outcome.value!r}>"

    @property
    def result(self) -> Result:
        """The upstream's response so far, as a live view."""
        return self._receiver.get_result()

    @property
    def error(self) -> UpstreamError | None:
        """The error, once a chunk has reported one. It has the status and headers for an HTTP response."""
        return self._error

    @property
    def omitted_calls(self) -> list[Call]:
        """The upstream's calls that the client did not receive, because it has declared no such tool type."""
        return [] if self._answer is None else list(self._answer.omitted_calls)

    @property
    def completion(self) -> Json:
        """The unstreamed answer, a `chat.completion` object.

        Raises:
            UpstreamError: The response has failed, or neither `close` nor `fail` has been called.
        """
        if self._answer is None:
            error = self._error or _build_gateway_error(
                "The upstream's body has not ended: call close() first."
            )
            raise error.with_traceback(None)
        state = self._receiver.machine.state
        header = self._writer.get_header() | read_service_tier(state.response, self._request)
        logprobs = None if self._logprobs is None else self._logprobs.collect_entries(self.result.output)
        reasoning = self._writer.collect_reasoning(state)
        return build_completion(header, self.result, self._answer, reasoning, logprobs)

    def feed(self, data: bytes | bytearray | memoryview) -> list[Json]:
        """Translate the next bytes of the upstream's body.

        Args:
            data: The bytes. The body may also be a JSON error, or an unstreamed response.

        Returns:
            The chunks with the text in `data`. If it exceeds a limit, the last chunk is an error. After the
            answer has ended, the list is empty.

        Raises:
            UsageError: `data` is not bytes-like.
        """
        if type(data) is not bytes:
            data = convert_to_bytes(data, "data must be bytes")
        chunks: list[Json] = []
        if self._has_ended:
            return chunks
        try:
            self._body.feed(data, self._entries)
        except ProtocolError as error:
            self._receiver.stop(error)
            return self._finish_answer(None)
        self._write_events(chunks)
        return chunks

    def close(self) -> list[Json]:
        """End the upstream's body. An error can follow the terminal event, so only this ends the answer.

        Returns:
            Any remaining text, and then either the calls, the `finish_reason` and the usage, or one chunk
            with the key `error`. After the answer has ended, the list is empty.
        """
        return self._close_body(None)

    def fail(self, error: UpstreamError | str) -> list[Json]:
        """End the answer after a transport or HTTP error, in place of `close`.

        Args:
            error: The error, or a message for a `server_error`. It is ignored if the upstream has already
                finished the response, or has sent an error event.

        Returns:
            The last chunks, as for `close`.

        Raises:
            UsageError: `error` has another type.
        """
        if not isinstance(error, (UpstreamError, str)):
            reject_argument("error", error, "an UpstreamError or a string")
        return self._close_body(_build_gateway_error(error) if isinstance(error, str) else error)

    def _close_body(self, transport_error: UpstreamError | None) -> list[Json]:
        if self._has_ended:
            return []
        if not self._body.is_complete():
            try:
                self._body.close(self._entries)
            except ProtocolError as error:
                self._receiver.stop(error)
        return self._finish_answer(transport_error)

    def _finish_answer(self, transport_error: UpstreamError | None) -> list[Json]:
        chunks: list[Json] = []
        if not self._write_events(chunks):
            return chunks
        writer = self._writer
        result = self.result
        state = self._receiver.machine.state
        # Reasoning is not the answer, so a contradiction in it is no reason to fail.
        writer.write_unsent_text(REASONING_KEY, writer.collect_reasoning(state), chunks)
        is_consistent = writer.write_unsent_text("content", result.text, chunks)
        is_consistent &= writer.write_unsent_text("refusal", result.refusal or "", chunks)
        if state.outcome not in _ANSWERED_OUTCOMES:
            self._write_error(self._select_error(transport_error), chunks)
            return chunks

        answer = build_answer(result, state, self._request, writer.may_have_citations)
        # A client that did not request a stream has received no delta, so its `completion` is still correct.
        if is_consistent or not self._request.is_streamed:
            self._answer = answer
        if is_consistent:
            self._write_answer(answer, chunks)
        else:
            self._write_error(_build_gateway_error(_CONTRADICTION_MESSAGE), chunks)
        return chunks

    def _write_events(self, chunks: list[Json]) -> bool:
        """Append the chunks of the pending events. Return False if that has ended the answer."""
        try:
            self._writer.write_events(self._entries, chunks)
        except MemoryBudgetExceeded as error:
            self._write_error(_build_gateway_error(f"Cannot store the upstream's logprobs: {error}."), chunks)
        self._entries.clear()
        return not self._has_ended

    def _write_answer(self, answer: Answer, chunks: list[Json]) -> None:
        self._has_ended = True
        result = self.result
        unsent_logprobs = []
        if self._logprobs is not None:
            unsent_logprobs = self._logprobs.collect_entries(result.output)[self._logprobs.entry_count :]
        self._writer.write_answer(answer, unsent_logprobs, chunks)
        chunks[-1] |= read_service_tier(self._receiver.machine.state.response, self._request)
        if self._request.includes_usage and result.usage is not None:
            chunks.append(chunks[-1] | {"choices": [], "usage": translate_usage(result.usage)})

    def _write_error(self, error: UpstreamError, chunks: list[Json]) -> None:
        self._has_ended = True
        self._error = error
        self._receiver.machine.stop(Outcome.INVALID)
        chunks.append(error.to_dict())

    def _select_error(self, transport_error: UpstreamError | None) -> UpstreamError:
        """Return the most informative cause of the failure."""
        result = self.result
        server_error = result.error
        # A body that is only a JSON error is not `failed`. For it, the caller's error adds the HTTP status.
        has_failed = result.outcome is Outcome.FAILED
        if server_error and (server_error.message or server_error.code):
            if has_failed or transport_error is None:
                return UpstreamError(server_error)
        return transport_error or _build_gateway_error(
            f"The upstream's response is unusable: {result.explanation}"
        )


def _build_gateway_error(message: str) -> UpstreamError:
    return UpstreamError(build_model(ServerError, {"code": "server_error", "message": message}), 502)
