"""The suites, by the names that `--only` accepts, in the order of the table."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..inputs.streams import SuiteInput
from ..results import Row
from .accumulator import measure_accumulator
from .check import measure_check
from .connection import measure_connection
from .conversation import measure_conversation
from .dialects import measure_dialects
from .import_time import measure_import
from .key_access import measure_key_access
from .parse import measure_parse
from .reading import measure_reading
from .repair import measure_repair
from .result_access import measure_result_access
from .snapshot import measure_snapshot
from .sockets import measure_client
from .sse import measure_sse
from .writing import measure_writing


class Suite(NamedTuple):
    section: str
    measure: Callable[[SuiteInput], Iterable[Row]]


TIMED_SUITES = {
    "reading": Suite("Reading an HTTP response", measure_reading),
    "parse": Suite("Reading a complete body", measure_parse),
    "check": Suite("Reading a complete body", measure_check),
    "connection": Suite("WebSocket messages", measure_connection),
    "conversation": Suite("WebSocket messages", measure_conversation),
    "accumulator": Suite("Live views", measure_accumulator),
    "snapshot": Suite("Live views", measure_snapshot),
    "result": Suite("Live views", measure_result_access),
    "writing": Suite("Writing and repair", measure_writing),
    "repair": Suite("Writing and repair", measure_repair),
    "client": Suite("Loopback sockets", measure_client),
    "import": Suite("Startup", measure_import),
    "key": Suite("Key access", measure_key_access),
    "sse": Suite("SSE decoding", measure_sse),
    "dialects": Suite("Dialects, chunk sizes and modes", measure_dialects),
}
MEMORY_SUITE = "memory"
SUITE_NAMES = [*TIMED_SUITES, MEMORY_SUITE]
