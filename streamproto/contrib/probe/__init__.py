"""Runs the conformance scenarios against a live server or an ASGI application. Extra: `server`."""

# A scenario yields actions. A `Driver` performs them on a `Transport`, which is either the network
# (`_network.py`) or an application in this process (`_application.py`), and records the traffic.

from .._extras import require_extra

with require_extra("server", "streamproto.contrib.probe"):
    from ._running import run_scenario, run_scenario_async

__all__ = ["run_scenario", "run_scenario_async"]
