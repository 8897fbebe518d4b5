"""The HTTP endpoints. Each one sends a successful response, or raises `RequestRefused`."""

import asyncio
import time
from collections.abc import Callable

import attrs

from ..._json.codec import Json, dump_json, load_json
from ...server import Job, RequestRefused, _resources
from ...server._deferred import DeferredStore, StoredResponse, check_supported_request
from ...server._errors import format_value
from ...server._requests import LoadedRequest, extract_settings, is_storage_enabled, parse_request
from ...server._turns import decode_turn
from ._account import Account
from ._background import BackgroundResponse
from ._callbacks import Compaction, RequestContext
from ._event_log import EventLog
from ._generation import Generation
from ._http import HttpExchange
from ._replies import HttpReply


class Endpoints:
    """Serves the request in `exchange` for `account`. `response_id` is the one in the path, if any."""

    def __init__(self, exchange: HttpExchange, account: Account, response_id: str) -> None:
        self._exchange = exchange
        self._account = account
        self._config = account.worker.config
        self._response_id = response_id

    async def create_response(self) -> None:
        request = await self._read_request(allows_background=True)
        if request.get("background"):
            await self._create_background_response(request)
            return
        exchange = self._exchange
        job = await self._begin_job(
            request, lambda response: exchange.outbox.add_barrier(self._account.start_save(response))
        )
        is_streamed = bool(request.get("stream"))
        del request  # the job has a compact copy of the input
        reply = HttpReply(exchange, is_streamed=is_streamed)
        generation = Generation(job, reply, self._config, sends_keepalives=is_streamed)
        self._account.add_generation(generation)
        try:
            await exchange.run_until_disconnect(exchange.send_response())
        finally:
            generation.cancel_response()
            # The generator may use what the framework provides for the duration of the request.
            await asyncio.wait([generation.task])
            await self._account.wait_for_save(job.writer.id)

    async def _create_background_response(self, request: Json) -> None:
        background = BackgroundResponse(self._account)
        job = await self._begin_job(request, background.save_response, store=True)
        await background.start_generation(job)
        if request.get("stream"):
            await self._send_events(background.event_log, 0)
        else:
            await self._send_json(_encode_snapshot(job))

    async def compact_history(self) -> None:
        compact = self._config.compact
        if compact is None:
            raise RequestRefused("not_found", "This server does not support compaction.", status=404)
        request = await self._read_request(allows_background=False)
        _resources.check_compaction_request(request)
        job = await self._begin_job(request, lambda response: None, store=False)

        async def run_callback() -> Compaction:
            result = await compact(job)
            return result if isinstance(result, Compaction) else Compaction(result)

        compaction = await self._exchange.run_until_disconnect(run_callback())
        body = _resources.build_compaction(job, compaction.output, compaction.usage, int(time.time()))
        await self._send_json(dump_json(body))

    async def _read_request(self, *, allows_background: bool) -> Json:
        request = parse_request(await self._exchange.read_body(), self._config.limits)
        check_supported_request(request, allows_background=allows_background)
        return request

    async def _begin_job(
        self, request: Json, save_response: Callable[[StoredResponse], object], **options: object
    ) -> Job:
        loaded = await self._account.load_request(LoadedRequest(request, None))
        options = self._config.build_writer_options(extract_settings(request)) | options
        job = DeferredStore(save_response).begin_loaded(loaded, options)
        context = RequestContext(self._exchange.connection, self._exchange.extra_headers)
        return attrs.evolve(job, context=context)

    # The endpoints of one response

    async def retrieve_response(self) -> None:
        first_sequence_number = _resources.parse_resume_query(self._exchange.connection.query_params)
        if first_sequence_number is None:
            await self._send_json(await self._load_response())
        else:
            await self._send_events(await self._load_event_log(), first_sequence_number)

    async def cancel_response(self) -> None:
        generation = self._get_running_generation()
        if generation is not None and generation.job.settings.get("background"):
            generation.cancel_response()
        data = await self._load_response()
        self._check_is_background(data, "cancelled")
        self._check_has_ended(data, "cancelled")
        await self._send_json(data)

    async def delete_response(self) -> None:
        generation = self._get_running_generation()
        data = await self._load_response()
        if generation is None:
            self._check_has_ended(data, "deleted")
        else:
            generation.is_discarded = True
            generation.cancel_response()
        await self._account.delete_response(self._response_id, data)
        await self._send_json(dump_json(_resources.build_deletion(self._response_id)))

    async def list_input_items(self) -> None:
        generation = self._get_running_generation()
        if generation is not None:
            items = generation.job.input
        else:
            items = decode_turn(await self._load_value("turn")).input
        page = _resources.build_item_page(self._response_id, items, self._exchange.connection.query_params)
        await self._send_json(dump_json(page))

    def _get_running_generation(self) -> Generation | None:
        """Return the generation of the response, if it runs on this worker and is going to be stored."""
        generation = self._account.get_generation(self._response_id)
        if generation is None or generation.has_ended or not generation.has_begun:
            return None
        response = generation.job.writer.result.response
        return generation if response and is_storage_enabled({"store": response.get("store")}) else None

    async def _load_value(self, kind: str) -> bytes:
        data = await self._account.load_value(self._response_id, kind)
        if data is None:
            raise _resources.build_not_found_rejection(self._response_id)
        return data

    async def _load_response(self) -> bytes:
        generation = self._get_running_generation()
        if generation is not None:
            return _encode_snapshot(generation.job)
        max_age_seconds = self._config.background_timeout_seconds + self._config.storage_timeout_seconds
        return _resources.fail_if_abandoned(await self._load_value("response"), time.time() - max_age_seconds)

    async def _load_event_log(self) -> EventLog:
        event_log = self._account.worker.event_logs.get(self._account.build_key(self._response_id))
        if event_log is not None:
            return event_log
        data = await self._load_response()
        self._check_is_background(data, "resumed")
        self._check_has_ended(data, "resumed")
        return EventLog(await self._load_value("events"))

    def _check_is_background(self, response_data: bytes, action: str) -> None:
        if not load_json(response_data).get("background"):
            message = f"Only a response that was created with background=true can be {action}."
            raise RequestRefused("invalid_value", message, "response_id")

    def _check_has_ended(self, response_data: bytes, action: str) -> None:
        if _resources.is_running(load_json(response_data)):
            message = (
                f"The response {format_value(self._response_id)} is running on another worker, "
                f"so it cannot be {action} here until it has ended."
            )
            raise RequestRefused("response_on_other_worker", message, "response_id", status=409)

    # Sending

    async def _send_json(self, body: bytes) -> None:
        self._exchange.write_json(body)
        await self._exchange.send_response()

    async def _send_events(self, event_log: EventLog, first_sequence_number: int) -> None:
        exchange = self._exchange

        async def copy_events() -> None:
            await event_log.copy_to_outbox(exchange.outbox, first_sequence_number)
            exchange.write_stream_end()

        exchange.write_stream_start()
        copy_task = asyncio.create_task(copy_events())
        try:
            await exchange.run_until_disconnect(exchange.send_response())
        finally:
            copy_task.cancel()


def _encode_snapshot(job: Job) -> bytes:
    response = job.writer.result.response
    assert response is not None
    return bytes(response.raw_json())
