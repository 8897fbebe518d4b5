"""Saves Responses bodies for `streamproto check`.

A secret can be split over any number of chunks, so a body is kept in memory, and is redacted and written
when it ends. The file has no header, URL or request.
"""

import asyncio
import contextlib
import datetime
import logging
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from starlette.requests import HTTPConnection

from ..._codec.encoder import encode_block
from ..._relay.bodies import is_json_object, redact_recording
from ..._repair.replay import replay
from ..._writer.writer import ResponseWriter
from ...errors import LimitExceeded
from ._credentials import find_client_credentials

_MAX_RECORDING_BYTES = 64 * 1024 * 1024
# Clients of keyless servers send placeholders such as `x`. Redacting those would destroy the recording.
_MIN_CREDENTIAL_LENGTH = 6

_logger = logging.getLogger("streamproto.proxy")


class Recording:
    """The chunks of one body. It discards them once they exceed `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.body = bytearray()
        self.remaining_bytes = max_bytes

    def add_chunk(self, chunk: bytes) -> None:
        self.remaining_bytes -= len(chunk)
        if self.remaining_bytes >= 0:
            self.body += chunk
        else:
            self.body.clear()


class Recorder:
    """Writes one file for each body, if `directory` is not None.

    Raises:
        OSError: `directory` cannot be created or written to.
    """

    def __init__(self, directory: Path | None, secrets: Sequence[str]) -> None:
        self._directory = directory
        self._secrets = secrets
        if directory is not None:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()

    @contextlib.asynccontextmanager
    async def record_body(self, connection: HTTPConnection) -> AsyncIterator[Recording | None]:
        """Yield a recording, or None if recording is off. It is saved on exit, also after a failure."""
        if self._directory is None:
            yield None
            return
        recording = Recording(_MAX_RECORDING_BYTES)
        try:
            yield recording
        finally:
            if recording.remaining_bytes < 0:
                _logger.warning("A body was not recorded, because it exceeds %d bytes.", _MAX_RECORDING_BYTES)
            elif recording.body:
                await asyncio.shield(asyncio.to_thread(self._write_file, bytes(recording.body), connection))

    def record_writer(self, writer: ResponseWriter, connection: HTTPConnection) -> None:
        """Save the response of `writer` when it ends, unless it is cancelled before it has any output."""

        def write_response() -> None:
            result = writer.result
            if result.response is not None and (result.output or result.response.status != "cancelled"):
                self._write_file(b"".join(map(encode_block, replay(result.response.to_dict()))), connection)

        if self._directory is not None:
            writer.when_ended(write_response)

    def _write_file(self, body: bytes, connection: HTTPConnection) -> None:
        credentials = find_client_credentials(connection)
        secrets = [*self._secrets, *[value for value in credentials if len(value) >= _MIN_CREDENTIAL_LENGTH]]
        prefix = f"{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S.%f}Z-"
        suffix = ".json" if is_json_object(body) else ".sse"
        try:
            data = redact_recording(body, secrets)
            # This creates a new file with mode 0600, and follows no symbolic link.
            with tempfile.NamedTemporaryFile(
                dir=self._directory, prefix=prefix, suffix=suffix, delete=False
            ) as file:
                file.write(data)
        except (OSError, LimitExceeded) as error:
            _logger.warning("A body was not recorded: %s", error)
