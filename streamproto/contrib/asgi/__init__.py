"""An ASGI application that serves the whole Responses API from one async generator. Extra: `server`."""

# `_app.py` routes each ASGI call to `_endpoints.py` or `_websocket.py`. Events then flow in one direction:
#
#     generate(job) ──► Generation ──► EventSink ──► Outbox ──► ASGI send
#
# A `Generation` is the task that runs the user's generator. Its sink is an HTTP reply (`_replies.py`), a
# WebSocket session, or the event log of a background response (`_background.py`). An `Outbox` is the bounded
# queue of one client, and a full one suspends the generator. `_account.py` reads and writes the `Storage`,
# and `_worker.py` has the state that outlives a request.

from .._extras import require_extra

with require_extra("server", "streamproto.contrib.asgi"):
    from ._app import ResponsesApp
    from ._callbacks import Compaction, RequestContext
    from ._storage import MemoryStorage, Storage

__all__ = ["Compaction", "MemoryStorage", "RequestContext", "ResponsesApp", "Storage"]
