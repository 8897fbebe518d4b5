"""A correct server that obeys each request without a model. Extra: `server`."""

from .._extras import require_extra

with require_extra("server", "streamproto.contrib.mock"):
    from ._app import create_mock_app

__all__ = ["create_mock_app"]
