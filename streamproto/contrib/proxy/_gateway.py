"""Serves the Responses API from a Chat Completions upstream."""

import contextlib
from collections.abc import AsyncGenerator, Sequence

import attrs

from ..._relay.blocks import BlockRedactor
from ..._relay.filters import CopyFilter
from ...chat import ResponsesOverChat
from ...chat._over_chat.compaction import build_compaction_request, select_retained_items
from ...errors import LimitExceeded
from ...events import Event, OutputTextDelta, TerminalEvent
from ...server import Job
from ..asgi import Compaction, RequestContext, ResponsesApp
from ._credentials import identify_owner
from ._headers import omit_headers, select_response_headers
from ._omissions import OmissionReporter
from ._recording import Recorder
from ._settings import ProxySettings
from ._upstream import Upstream, report_failure


def create_gateway(
    settings: ProxySettings,
    upstream: Upstream,
    recorder: Recorder,
    omissions: OmissionReporter,
    secrets: Sequence[str],
) -> ResponsesApp:
    gateway = _Gateway(upstream, recorder, omissions, secrets)
    return ResponsesApp(
        gateway.generate_response,
        compact=gateway.compact_history,
        identify=identify_owner,
        max_request_bytes=settings.max_request_bytes,
        client_timeout_seconds=settings.timeout_seconds,
    )


def _get_context(job: Job) -> RequestContext:
    assert isinstance(job.context, RequestContext)
    return job.context


@attrs.frozen(repr=False)
class _Gateway:
    _upstream: Upstream
    _recorder: Recorder
    _omissions: OmissionReporter
    _secrets: Sequence[str]

    async def generate_response(self, job: Job) -> AsyncGenerator[list[Event]]:
        context = _get_context(job)
        translator = ResponsesOverChat(attrs.evolve(job, settings=self._upstream.edit_fields(job.settings)))
        self._recorder.record_writer(job.writer, context.connection)
        async with contextlib.aclosing(self._translate_answer(translator, context)) as event_lists:
            async for events in event_lists:
                yield events
                if job.is_steered and isinstance(
                    events[-1], OutputTextDelta
                ):  # never in the middle of a call
                    yield job.writer.incomplete("steered")
                    return

    async def compact_history(self, job: Job) -> Compaction:
        history = job.history
        translator = ResponsesOverChat(
            build_compaction_request(self._upstream.edit_fields(job.settings), history)
        )
        async for _ in self._translate_answer(translator, _get_context(job)):
            pass
        if translator.error is not None:
            raise translator.error
        output = [item.to_dict() for item in translator.result.output]
        return Compaction(select_retained_items(history) + output, translator.result.usage)

    async def _translate_answer(
        self, translator: ResponsesOverChat, context: RequestContext
    ) -> AsyncGenerator[list[Event]]:
        """Send the upstream's request, and yield each non-empty list of events.

        The upstream's chunks are redacted before translation, so no secret is stored, or encoded in an item.
        """
        report_omissions = self._omissions.report_omissions
        context.response_headers.update(
            report_omissions("tools", [str(tool.get("type")) for tool in translator.omitted_tools])
            | report_omissions("params", translator.omitted_params)
        )
        request = self._upstream.build_generation_request(
            context.connection, "/chat/completions", translator.upstream_request
        )
        translator.upstream_request = {}  # it can be large, and the answer can last for minutes
        body_filter = BlockRedactor(self._secrets) if self._secrets else CopyFilter()
        async with self._upstream.send_request(request) as response:
            await response.raise_for_status(self._secrets)
            headers = select_response_headers(response.headers.raw)
            context.response_headers.update(omit_headers(headers, "content-type", "cache-control", "etag"))
            try:
                async for chunk in response.chunks:
                    if events := translator.feed(body_filter.feed(chunk)):
                        yield events
                        if isinstance(events[-1], TerminalEvent):
                            await response.discard_remainder()
                            break
                else:
                    yield translator.feed(body_filter.close() or b"") + translator.close()
            except LimitExceeded as error:
                raise report_failure(f"The upstream's answer cannot be redacted: {error}") from None
        report_omissions("output", translator.omitted_output)
