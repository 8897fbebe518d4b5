"""The routes that send one upstream request for each request of a client."""

import asyncio
import contextlib
import re
from collections.abc import Sequence

import attrs
import httpx2
from starlette.requests import Request

from ..._json.codec import Json, dump_json
from ..._relay.blocks import BlockRedactor
from ..._relay.bodies import convert_to_event_stream, convert_to_response_object
from ..._relay.chat_streams import ChatStreamFilter
from ..._relay.filters import BodyFilter, CopyFilter, create_repair_filter, create_resumable_filter
from ..._relay.inputs import CachingFilter, InputCompleter
from ..._state.outcome import Outcome
from ...chat import ChatOverResponses, UpstreamError, encode_chunks
from ...errors import LimitExceeded
from ...limits import DEFAULT_LIMITS
from ...server import RequestRefused
from ...server._requests import parse_request
from ._credentials import identify_owner
from ._exchange import Reply
from ._headers import HeaderList, select_response_headers, set_content_type
from ._omissions import OmissionReporter
from ._recording import Recorder, Recording
from ._upstream import END_OF_BODY_SECONDS, Upstream, UpstreamResponse, get_query, omit_parameters

_SEQUENCE_NUMBER = re.compile(r"-?[0-9]{1,18}")


@attrs.frozen
class Exchange:
    """A client's request, with its body and its path relative to the base URL, and the reply to it."""

    request: Request
    path: str
    body: bytes
    reply: Reply

    def parse_fields(self) -> Json:
        """Return the request's JSON object, or raise `RequestRefused`."""
        if self.request.headers.get("content-encoding", "identity") != "identity":
            message = "The proxy reads this request's body, which must have no Content-Encoding."
            raise RequestRefused("unsupported_content_encoding", message, status=415)
        return parse_request(self.body, DEFAULT_LIMITS)


class Routes:
    """Each public method handles one exchange, and may raise `RequestRefused` until the reply has started."""

    def __init__(
        self, upstream: Upstream, recorder: Recorder, omissions: OmissionReporter, secrets: Sequence[str]
    ) -> None:
        self._upstream = upstream
        self._recorder = recorder
        self._omissions = omissions
        self._secrets = secrets
        self._completer = InputCompleter()

    def _build_request(self, exchange: Exchange, body: bytes, *omitted_parameters: str) -> httpx2.Request:
        query = omit_parameters(get_query(exchange.request), *omitted_parameters)
        return self._upstream.build_request(
            exchange.request, exchange.request.method, exchange.path, query, body
        )

    def _build_edited_request(
        self, exchange: Exchange, fields: Json, completed_fields: Json
    ) -> httpx2.Request:
        """Keep the client's bytes, whose JSON is `fields`, unless completion or an edit changes it."""
        edited_fields = self._upstream.edit_fields(completed_fields)
        return self._build_request(
            exchange, exchange.body if edited_fields is fields else dump_json(edited_fields)
        )

    async def forward_request(self, exchange: Exchange) -> None:
        async with self._upstream.send_request(self._build_request(exchange, exchange.body)) as response:
            await self._forward_response(response, exchange.reply)

    async def forward_generation(self, exchange: Exchange) -> None:
        """Forward `POST /chat/completions` with the configured edits, and check how its stream ends."""
        fields = exchange.parse_fields()
        request = self._build_edited_request(exchange, fields, fields)
        del fields  # it can be large, and the stream can last for minutes
        async with self._upstream.send_request(request) as response:
            if not (response.is_success and response.is_event_stream):
                await self._forward_response(response, exchange.reply)
                return
            exchange.reply.set_head(response.status, _select_headers(response))
            body_filter = ChatStreamFilter(BlockRedactor(self._secrets) if self._secrets else CopyFilter())
            await _relay_body(response, body_filter, exchange.reply)

    async def _forward_response(self, response: UpstreamResponse, reply: Reply) -> None:
        headers = _select_headers(response)
        # An error's body is often mislabelled as SSE.
        if self._secrets and not (response.is_event_stream and response.is_success):
            reply.set_response(response.status, headers, await response.read_body())
            return
        if "content-length" in response.headers and "content-encoding" not in response.headers:
            if "transfer-encoding" not in response.headers:
                headers.append(("content-length", response.headers["content-length"]))
        reply.set_head(response.status, headers)
        await _relay_body(response, BlockRedactor(self._secrets) if self._secrets else CopyFilter(), reply)

    async def create_response(self, exchange: Exchange) -> None:
        """Relay `POST /responses`, in the form that the client asked for, whatever the upstream sends."""
        fields = exchange.parse_fields()
        is_streamed, is_background = fields.get("stream") is True, fields.get("background") is True
        is_stored = fields.get("store") is not False
        owner = identify_owner(exchange.request)
        request = self._build_edited_request(
            exchange, fields, self._completer.complete_request(fields, owner)
        )
        del fields  # it can be large, and the stream can last for minutes
        reply = exchange.reply
        async with (
            self._upstream.send_request(request) as response,
            self._recorder.record_body(exchange.request) as recording,
        ):
            if not response.is_success:
                await self._forward_response(response, reply)
            elif is_streamed:
                reply.set_stream_head(response.status, _select_headers(response))
                create_filter = create_resumable_filter if is_background else create_repair_filter
                body_filter: BodyFilter = create_filter(self._secrets)
                if is_stored:
                    body_filter = CachingFilter(body_filter, self._completer, owner)
                await _relay_body(response, body_filter, reply, recording)
            else:
                body = await response.read_body()
                if recording is not None:
                    recording.add_chunk(convert_to_event_stream(body))
                headers = set_content_type(_select_headers(response), "application/json")
                body = convert_to_response_object(body, self._secrets)
                if is_stored:
                    self._completer.cache_output(body, owner)
                reply.set_response(response.status, headers, body)

    async def retrieve_response(self, exchange: Exchange) -> None:
        """Relay `GET /responses/{id}`. `_relay/filters.py` explains why secrets need the whole stream."""
        parameters = exchange.request.query_params
        if parameters.get("stream", "false").lower() in ("false", "0"):
            await self.forward_request(exchange)
            return
        starting_after = parameters.get("starting_after") or "-1"
        if not _SEQUENCE_NUMBER.fullmatch(starting_after):
            raise RequestRefused("invalid_value", "starting_after must be an integer.", "starting_after")
        omitted_parameters = ["starting_after"] if self._secrets else []
        request = self._build_request(exchange, exchange.body, *omitted_parameters)
        async with self._upstream.send_request(request) as response:
            if not response.is_success:
                await self._forward_response(response, exchange.reply)
                return
            exchange.reply.set_stream_head(response.status, _select_headers(response))
            body_filter = create_resumable_filter(self._secrets, int(starting_after))
            await _relay_body(response, body_filter, exchange.reply)

    async def translate_chat_completion(self, exchange: Exchange) -> None:
        """Serve `POST /chat/completions` from a Responses upstream."""
        fields = exchange.parse_fields()
        translator = ChatOverResponses(self._upstream.edit_fields(fields))
        is_streamed = fields.get("stream") is True
        request = self._upstream.build_generation_request(
            exchange.request, "/responses", translator.upstream_request
        )
        reply = exchange.reply
        async with (
            self._upstream.send_request(request) as response,
            self._recorder.record_body(exchange.request) as recording,
        ):
            await response.raise_for_status(self._secrets)
            headers = _select_headers(response)
            headers += self._omissions.report_omissions("params", translator.omitted_params).items()
            reply.set_stream_head(200, headers)
            async with reply.send_keepalives() if is_streamed else contextlib.nullcontext():
                last_chunks = await self._translate_body(
                    response, translator, reply if is_streamed else None, recording
                )
        self._omissions.report_omissions("calls", [call.type for call in translator.omitted_calls])
        if not is_streamed:
            reply.set_response(
                200, set_content_type(headers, "application/json"), dump_json(translator.completion)
            )
        elif translator.error is not None and not reply.has_started and len(last_chunks) <= 1:
            raise translator.error
        else:
            await reply.write(encode_chunks(last_chunks, is_last=True))

    async def _translate_body(
        self,
        response: UpstreamResponse,
        translator: ChatOverResponses,
        reply: Reply | None,
        recording: Recording | None,
    ) -> list[Json]:
        """Pass the upstream's body to `translator`, and its chunks to `reply`. Return the last chunks."""
        body_filter = create_repair_filter(self._secrets) if self._secrets else CopyFilter()
        chunks: list[Json] = []
        try:
            # An error can follow the terminal event, but some servers never end the body.
            async with asyncio.timeout(None) as deadline:
                async for data in response.chunks:
                    if recording is not None:
                        recording.add_chunk(data)
                    chunks += translator.feed(body_filter.feed(data))
                    if translator.result.outcome is not Outcome.IN_PROGRESS:
                        if deadline.when() is None:
                            deadline.reschedule(asyncio.get_running_loop().time() + END_OF_BODY_SECONDS)
                    elif chunks:
                        if reply is not None:
                            await reply.write(encode_chunks(chunks))
                        chunks.clear()
        except TimeoutError:
            pass
        except UpstreamError as error:
            return chunks + translator.fail(error)
        except LimitExceeded as error:
            return chunks + translator.fail(str(error))
        return chunks + translator.feed(body_filter.close() or b"") + translator.close()


def _select_headers(response: UpstreamResponse) -> HeaderList:
    return select_response_headers(response.headers.raw)


async def _relay_body(
    response: UpstreamResponse, body_filter: BodyFilter, reply: Reply, recording: Recording | None = None
) -> None:
    await reply.start()
    try:
        async for chunk in response.chunks:
            if recording is not None:
                recording.add_chunk(chunk)
            if data := body_filter.feed(chunk):
                await reply.write(data)
            if isinstance(body_filter, ChatStreamFilter) and body_filter.is_done:
                await response.discard_remainder()
                break
        ending = body_filter.close()
    except (UpstreamError, LimitExceeded) as error:
        ending = None
        with contextlib.suppress(LimitExceeded):  # the ending may exceed the limit too
            ending = body_filter.close(error)
    if ending is None:
        reply.is_aborted = True
    elif ending:
        await reply.write(ending)
