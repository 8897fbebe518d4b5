"""The implementation of `streamproto proxy`. The command line is its only public interface.

_app.py          checks access, selects a route, and answers errors
_routes.py       the routes that forward or relay one upstream request
_gateway.py      the Responses API over a Chat Completions upstream
_exchange.py     one client's request and reply
_upstream.py     builds and sends upstream requests, on the connections of `_pool.py`
_recording.py    `--record`
_collection.py   frees the memory of finished streams
_redaction.py    the last step of all output
"""

from .._extras import require_extra

with require_extra("server", "streamproto proxy"):
    from ._app import ProxyApp
    from ._settings import ProxySettings

__all__ = ["ProxyApp", "ProxySettings"]
