"""Selects the headers that cross the proxy. Names are lowercase, and values are decoded as Latin-1."""

from collections.abc import Iterable

type HeaderList = list[tuple[str, str]]

_HOP_BY_HOP_HEADERS = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
# Browsers send every cookie of `localhost` to every port, so a cookie may belong to another application.
_CLIENT_ONLY_HEADERS = frozenset({"accept-encoding", "content-length", "cookie", "expect", "host"})
# The body is decoded and may be rewritten. The other headers describe the upstream's origin or server.
_UPSTREAM_ONLY_HEADERS = frozenset(
    {
        "alt-svc",
        "content-digest",
        "content-encoding",
        "content-length",
        "content-md5",
        "date",
        "server",
        "set-cookie",
        "strict-transport-security",
    }
)


def select_request_headers(raw_headers: Iterable[tuple[bytes, bytes]]) -> HeaderList:
    headers = _select_headers(raw_headers, _CLIENT_ONLY_HEADERS)
    return [(name, value) for name, value in headers if not name.startswith("sec-websocket-")]


def select_response_headers(raw_headers: Iterable[tuple[bytes, bytes]]) -> HeaderList:
    return _select_headers(raw_headers, _UPSTREAM_ONLY_HEADERS)


def _select_headers(raw_headers: Iterable[tuple[bytes, bytes]], excluded_names: frozenset[str]) -> HeaderList:
    headers = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in raw_headers]
    connection_options = {
        option.strip().lower()
        for name, value in headers
        if name == "connection"
        for option in value.split(",")
    }
    return omit_headers(headers, *excluded_names, *_HOP_BY_HOP_HEADERS, *connection_options)


def omit_headers(headers: HeaderList, *names: str) -> HeaderList:
    excluded_names = set(names)
    return [(name, value) for name, value in headers if name not in excluded_names]


def set_content_type(headers: HeaderList, content_type: str) -> HeaderList:
    return [*omit_headers(headers, "content-type"), ("content-type", content_type)]


def encode_headers(headers: HeaderList) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
