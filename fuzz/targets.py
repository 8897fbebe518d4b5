"""The fuzz targets. Each accepts any bytes, so every exception that it raises is a bug."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from .accumulator import check_accumulator_on_events, check_accumulator_on_payloads
from .captures import check_capture
from .chat import check_chat_over_responses, check_responses_over_chat
from .connection import check_connection, check_repairing_connection
from .conversation import check_conversation
from .frames import check_frame
from .redaction import check_redaction
from .repair import check_byte_repair, check_event_repair
from .server_connection import check_server_connection
from .sse import check_tokenizer
from .stored_response import check_stored_response
from .stream import check_stream

type Check = Callable[[bytes], None]


@dataclass(frozen=True)
class Target:
    """The checks that share one input format and one corpus.

    Attributes:
        checks: These run on every input.
        sampled_checks: Only one of these runs on each input, which keeps an execution cheap.
    """

    checks: tuple[Check, ...]
    sampled_checks: tuple[Check, ...] = ()

    def __call__(self, data: bytes) -> None:
        for check in self.checks:
            check(data)
        if self.sampled_checks:
            # A checksum makes the choice reproducible, and any mutation can change it.
            index = zlib.crc32(data) % len(self.sampled_checks)
            self.sampled_checks[index](data)


TARGETS = {
    "sse": Target(checks=(check_tokenizer,)),
    "stream": Target(
        checks=(check_stream, check_event_repair),
        sampled_checks=(
            check_accumulator_on_payloads,
            check_accumulator_on_events,
            check_byte_repair,
            check_redaction,
            check_stored_response,
        ),
    ),
    "connection": Target(
        checks=(check_connection,),
        sampled_checks=(check_repairing_connection, check_conversation),
    ),
    "frames": Target(checks=(check_frame, check_server_connection)),
    "capture": Target(checks=(check_capture,)),
    "chat": Target(checks=(check_responses_over_chat, check_chat_over_responses)),
}
