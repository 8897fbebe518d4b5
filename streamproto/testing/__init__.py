"""Tools for testing clients and servers: a conformance assertion, a scripted server, and strategies.

Only the strategies need Hypothesis. They are in `_strategies/`, and are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

from ._conformance.api import ConformanceReport, assert_conforms, check_conformance
from ._conformance.rules import get_rule
from ._dialects import SERVERS
from ._generation.items import ITEM_KINDS
from ._scenarios import SCENARIOS
from ._scenarios.actions import (
    CloseSocket,
    HttpReply,
    HttpRequest,
    OpenSocket,
    ReceiveMessage,
    SendMessage,
    Sleep,
    SocketReply,
)
from ._scenarios.results import Finding, ScenarioResult
from ._scenarios.scenario import Scenario
from ._scripted_server import ScriptedServer
from ._steps import (
    ScriptedCall,
    ScriptedCut,
    ScriptedFailure,
    ScriptedIncomplete,
    ScriptedReasoning,
    ScriptedRefusal,
    ScriptedSteerFailure,
    ScriptedUsage,
)

__all__ = [
    "SCENARIOS",
    "CloseSocket",
    "HttpReply",
    "HttpRequest",
    "OpenSocket",
    "ReceiveMessage",
    "SendMessage",
    "Sleep",
    "SocketReply",
    "Finding",
    "ScenarioResult",
    "Scenario",
    "ITEM_KINDS",
    "SERVERS",
    "ConformanceReport",
    "FaultySteer",
    "FaultyStream",
    "ScriptedCall",
    "ScriptedCut",
    "ScriptedFailure",
    "ScriptedIncomplete",
    "ScriptedReasoning",
    "ScriptedRefusal",
    "ScriptedServer",
    "ScriptedSteerFailure",
    "ScriptedUsage",
    "StreamExample",
    "Transcript",
    "assert_conforms",
    "check_conformance",
    "chunkings",
    "faulty_steers",
    "faulty_streams",
    "get_rule",
    "steer_frames",
    "streams",
    "transcripts",
]

_STRATEGY_MODULES = {
    "FaultySteer": "steers",
    "FaultyStream": "invalid_streams",
    "StreamExample": "valid_streams",
    "Transcript": "transcripts",
    "chunkings": "chunking",
    "faulty_steers": "steers",
    "faulty_streams": "invalid_streams",
    "steer_frames": "steers",
    "streams": "valid_streams",
    "transcripts": "transcripts",
}


def _import_strategy(name: str) -> object:
    if name not in _STRATEGY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        importlib.import_module("hypothesis")
    except ImportError as error:
        raise ImportError(f"{__name__}.{name} requires Hypothesis: install streamproto[testing]") from error
    module = importlib.import_module(f"._strategies.{_STRATEGY_MODULES[name]}", __name__)
    return getattr(module, name)


if TYPE_CHECKING:
    from ._strategies.chunking import chunkings
    from ._strategies.invalid_streams import FaultyStream, faulty_streams
    from ._strategies.steers import FaultySteer, faulty_steers, steer_frames
    from ._strategies.transcripts import Transcript, transcripts
    from ._strategies.valid_streams import StreamExample, streams
else:
    # A type checker that sees a module `__getattr__` accepts any misspelled name.
    __getattr__ = _import_strategy
