"""`ResponsesOverChat`, the public entry point."""

from collections.abc import Mapping

from ..._json.codec import Json
from ..._result.result import Result
from ..._util.arguments import check_instance, reject_argument
from ..._util.text import convert_to_bytes, escape_text
from ..._writer.failure import build_server_error
from ...errors import UsageError
from ...events import Event
from ...limits import DEFAULT_LIMITS, Limits
from ...server import Job
from .._errors import UpstreamError
from .answer import AnswerWriter
from .body import BodyReader
from .opening import open_job, open_request
from .output import Output, TranslationError
from .summary import SummaryWriter


class _EndFlag:
    """Records that the writer has ended. A callback that referred to the translator would form a cycle."""

    is_set = False

    def set_flag(self) -> None:
        self.is_set = True


class ResponsesOverChat:
    """Serves one Responses request from a Chat Completions server.

    Send `upstream_request`, pass each chunk of the answer's body to `feed`, and then call `close`. No bytes
    make either raise: an invalid, truncated or failed answer ends the response as failed, with the output
    that had arrived.

    Args:
        request: The request's JSON, or its `Job`. Only a `Job` can continue an earlier response or refer to
            stored items. The output is written to the job's writer.
        limits: The limits on the request and on the upstream's answer.

    Attributes:
        upstream_request: The body to POST to `/chat/completions`. It always asks for a stream. You may
            change it before you send it.
        omitted_tools: The hosted tools, such as `web_search`, which are neither sent upstream nor echoed.
        omitted_params: The request's paths that have no effect upstream, such as `reasoning.summary`.

    Raises:
        RequestRefused: The request is invalid or cannot be translated. `param` is the field's path.
        UsageError: An argument has a wrong type.
    """

    def __init__(self, request: Mapping[str, object] | Job, *, limits: Limits = DEFAULT_LIMITS) -> None:
        check_instance("limits", limits, Limits)
        if isinstance(request, Job):
            translated_request, self._writer = open_job(request, limits)
        elif isinstance(request, Mapping):
            translated_request, self._writer = open_request(request, limits)
        else:
            reject_argument("request", request, "a JSON object or a Job")
        self.upstream_request: Json = translated_request.body
        self.omitted_tools: list[Json] = translated_request.tools.hosted_tools
        self.omitted_params: tuple[str, ...] = tuple(translated_request.omitted_params)

        self._output = Output(self._writer, limits)
        writer_class = SummaryWriter if translated_request.is_compaction else AnswerWriter
        self._answer = writer_class(self._output, translated_request)
        self._body = BodyReader(self._answer.write_chunk, limits)
        self._error: UpstreamError | None = None
        self._has_started = False
        self._end_flag = _EndFlag()  # a job's writer can also be ended by an interrupt, or by the caller
        self._writer.when_ended(self._end_flag.set_flag)

    def __repr__(self) -> str:
        return f"<ResponsesOverChat id={self._writer.id!r} outcome={self.result.outcome.value!r}>"

    @property
    def result(self) -> Result:
        """What has been written, as the client reads it. `result.response` is the unstreamed answer."""
        return self._writer.result

    @property
    def error(self) -> UpstreamError | None:
        """The error that has failed the response. It has the status and headers for an HTTP response."""
        return self._error

    @property
    def omitted_output(self) -> tuple[str, ...]:
        """The kinds of the upstream's output that were invalid or have no Responses form, such as `audio`."""
        return tuple(sorted(self._output.omitted_types))

    def start(self) -> list[Event]:
        """Begin the response before the upstream's first bytes. Otherwise the other methods begin it.

        Returns:
            `response.created` and `response.in_progress`, or no events if the response has begun.
        """
        self._has_started = True
        return [] if self._writer.next_sequence_number else self._writer.start()

    def feed(self, data: bytes | bytearray | memoryview) -> list[Event]:
        """Translate the next chunk of the upstream's body.

        Args:
            data: The chunk. It is ignored once the response has ended.

        Returns:
            The events to send. `[DONE]` or a failure adds the terminal event.

        Raises:
            UsageError: `data` is not bytes-like.
        """
        if type(data) is not bytes:
            data = convert_to_bytes(data, "data must be bytes")
        return self._translate_input(data)

    def close(self) -> list[Event]:
        """End the upstream's body. This is what detects a truncated answer.

        Returns:
            The remaining events, which end the response if it has not ended.
        """
        return self._translate_input(None)

    def fail(self, error: UpstreamError | str) -> list[Event]:
        """End the response as failed, after an HTTP error status or an error of the transport.

        Args:
            error: A message, or an error whose status, code and `Retry-After` the client is to receive.

        Returns:
            The events that end the response, or no events if it has ended.

        Raises:
            UsageError: `error` has another type.
        """
        if not isinstance(error, (UpstreamError, str)):
            reject_argument("error", error, "an UpstreamError or a string")
        if self._end_flag.is_set:
            return []
        self._error = UpstreamError(build_server_error(error)) if isinstance(error, str) else error
        return self.start() + self._writer.fail(self._error.error, usage=self._answer.build_usage())

    def _translate_input(self, data: bytes | None) -> list[Event]:
        """Return the events for `data`, or for the end of the body if it is None."""
        if self._end_flag.is_set:
            return []
        body = self._body
        events = self._output.events = [] if self._has_started else self.start()
        try:
            if data is None:
                body.close()
            else:
                body.feed(data)
            if data is None or body.has_end_marker:
                self._answer.end_response(body.has_end_marker)
        except UpstreamError as error:
            # The traceback and the context refer to this frame, and so to `self`.
            error.__context__ = None
            events += self.fail(error.with_traceback(None))
        except (TranslationError, RecursionError, UsageError) as error:
            # The writer raises `UsageError` for a value that no Responses client could read.
            message = f"The upstream's answer cannot be translated at byte {body.offset}: {error}."
            events += self.fail(escape_text(message, 1000))
        return events
