"""Decides who may use the proxy.

Any web page can make a browser send requests to a loopback port. A proxy that holds a key must reject them,
or the page could spend that key.
"""

import hashlib
import hmac
import re

from starlette.datastructures import Headers

from ...server import RequestRefused
from .._hosts import is_loopback_host
from ._credentials import CREDENTIAL_HEADERS, extract_token

_HOST_HEADER = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


def reject_web_page(headers: Headers) -> None:
    """Raise `RequestRefused` if a browser sent `headers` for a page. `none` marks a URL that a user typed."""
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        message = "This proxy holds an API key, so it rejects requests with Origin or Sec-Fetch-Site headers."
        raise RequestRefused("permission_denied", message, status=403)


def require_loopback_host(headers: Headers) -> None:
    """Raise `RequestRefused` for any other `Host`. After DNS rebinding, only that header reveals a page."""
    match = _HOST_HEADER.fullmatch(headers.get("host", ""))
    if match is None or not is_loopback_host(match[1] or match[2]):
        message = "This proxy holds an API key, so the Host header must be localhost or a loopback address."
        raise RequestRefused("permission_denied", message, status=403)


def is_client_key(header_value: str, client_key: str) -> bool:
    """Compare in constant time. Comparing digests also hides the length of `client_key`."""
    actual_digest = hashlib.sha256(extract_token(header_value).encode()).digest()
    return hmac.compare_digest(actual_digest, hashlib.sha256(client_key.encode()).digest())


def require_client_key(headers: Headers, client_key: str) -> None:
    """Raise `RequestRefused` unless a credential header has `client_key`."""
    if not any([is_client_key(headers.get(name, ""), client_key) for name in CREDENTIAL_HEADERS]):
        message = "This proxy requires its client key, as `Authorization: Bearer KEY`."
        raise RequestRefused("invalid_api_key", message, status=401)
