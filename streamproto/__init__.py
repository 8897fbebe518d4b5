"""A sans-IO implementation of the Responses API event stream: bytes in, typed and ordered events out."""

import importlib as _importlib
import typing as _typing

from . import events, items, rules, sse
from ._build_info import COMPILED
from ._build_info import __version__ as __version__
from ._client.http.stream import ResponseStream, parse
from ._result.result import Result
from ._state.outcome import Outcome
from .errors import (
    InvalidFrame,
    LimitExceeded,
    NotAStream,
    OutputParseError,
    ProtocolError,
    ResponseError,
    StreamProtoError,
    TruncatedStream,
    UsageError,
)
from .events import Event
from .limits import Limits
from .rules import Severity, Violation

# Most programs only read a body, so the rest is imported on first use.
if _typing.TYPE_CHECKING:
    from . import frames
    from ._client.accumulator.api import Accumulator
    from ._client.accumulator.update import Update
    from ._client.conversation.conversation import Conversation
    from ._client.http.repair import arepair, repair
    from ._client.websocket.connection import Connection
    from ._client.websocket.records import Command, ErrorReport, ErrorScope, Steer, SteerState, Turn
    from ._codec.api import decode, encode_sse
    from ._codec.client_frames import decode_frame, encode
    from ._repair.replay import replay
    from ._result.input_items import check_input, repair_input
    from ._writer.redaction.redactor import Redactor
    from ._writer.writer import ResponseWriter
    from .frames import CreateFrame, Frame, InjectFrame, InterruptFrame, SteerFrame
    from .server import ServerConnection
else:
    _LAZY_NAMES_BY_MODULE = {
        "_codec.api": ("decode", "encode_sse"),
        "_codec.client_frames": ("decode_frame", "encode"),
        "_result.input_items": ("check_input", "repair_input"),
        "_client.accumulator.api": ("Accumulator",),
        "_client.accumulator.update": ("Update",),
        "_client.websocket.connection": ("Connection",),
        "_client.conversation.conversation": ("Conversation",),
        "frames": ("CreateFrame", "Frame", "InjectFrame", "InterruptFrame", "SteerFrame"),
        "_client.websocket.records": ("Command", "ErrorReport", "ErrorScope", "Steer", "SteerState", "Turn"),
        "_client.http.repair": ("arepair", "repair"),
        "server": ("ServerConnection",),
        "_repair.replay": ("replay",),
        "_writer.redaction.redactor": ("Redactor",),
        "_writer.writer": ("ResponseWriter",),
    }

    def __getattr__(name: str) -> object:
        for module_name, names in _LAZY_NAMES_BY_MODULE.items():
            if name == module_name or name in names:
                module = _importlib.import_module(f".{module_name}", __name__)
                return module if name == module_name else globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "COMPILED",
    "Accumulator",
    "Command",
    "Connection",
    "Conversation",
    "CreateFrame",
    "ErrorReport",
    "ErrorScope",
    "Event",
    "Frame",
    "InjectFrame",
    "InterruptFrame",
    "InvalidFrame",
    "LimitExceeded",
    "Limits",
    "NotAStream",
    "Outcome",
    "OutputParseError",
    "ProtocolError",
    "Redactor",
    "ResponseError",
    "ResponseStream",
    "ResponseWriter",
    "Result",
    "ServerConnection",
    "Severity",
    "Steer",
    "SteerFrame",
    "SteerState",
    "StreamProtoError",
    "TruncatedStream",
    "Turn",
    "Update",
    "UsageError",
    "Violation",
    "arepair",
    "check_input",
    "decode",
    "decode_frame",
    "encode",
    "encode_sse",
    "events",
    "frames",
    "items",
    "parse",
    "repair",
    "repair_input",
    "replay",
    "rules",
    "sse",
]
