"""The record of what a driver sent and received. It holds no request header, and so no key."""

import attrs


@attrs.define
class HttpTraffic:
    """One HTTP request. After a failure, `error` is set and `body` has the bytes that had arrived."""

    method: str
    path: str
    request_body: bytes
    status: int | None = None
    headers: dict[str, str] = attrs.field(factory=dict)
    body: bytearray = attrs.field(factory=bytearray)
    is_stopped_early: bool = False
    error: str = ""
    has_timed_out: bool = False


@attrs.define
class SocketTraffic:
    """One WebSocket. `messages` has those of both directions, in order."""

    status: int | None = None
    messages: list[str] = attrs.field(factory=list)
    received_byte_count: int = 0
    is_closed_by_server: bool = False
    error: str = ""
    has_timed_out: bool = False


type Traffic = HttpTraffic | SocketTraffic
