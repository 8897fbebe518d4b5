"""Redacts every ASGI message, so that no route can omit the step.

Each message is redacted alone. So routes send a whole body or whole SSE blocks, and a stream first passes
through a filter that finds the secrets which are split over several events. A body that exceeds the limits
of redaction raises `LimitExceeded`, which closes the connection.
"""

from starlette.types import Message, Send

from ..._relay.bodies import BodyRedactor

# Clients cannot read a reply without these, and a placeholder key such as `x` occurs in them.
_FIXED_HEADERS = ((b"content-type", b"application/json"), (b"content-type", b"text/event-stream"))


def wrap_send(send: Send, redactor: BodyRedactor) -> Send:
    """Return a `send` that redacts the headers, the body and the text of each message."""

    async def send_redacted(message: Message) -> None:
        message = dict(message)
        if message.get("headers"):
            message["headers"] = _redact_headers(message["headers"], redactor)
        elif message.get("text"):
            message["text"] = redactor.redact_literals(message["text"].encode()).decode()
        elif message.get("body"):
            redact = redactor.redact_literals if message.get("more_body") else redactor.redact_body
            message["body"] = redact(message["body"])
        await send(message)

    return send_redacted


def reassemble_blocks(send: Send) -> Send:
    """Return a `send` for `ResponsesApp`, which splits a large block or body at any offset."""
    buffer = bytearray()

    async def send_reassembled(message: Message) -> None:
        if message["type"] != "http.response.body":
            await send(message)
            return
        search_start = max(0, len(buffer) - 1)
        buffer.extend(message.get("body", b""))
        length = len(buffer)
        if message.get("more_body"):
            separator_index = buffer.rfind(b"\n\n", search_start)  # the application's JSON has no line break
            if separator_index < 0:
                return
            length = separator_index + 2
        body = bytes(buffer[:length])
        del buffer[:length]
        await send({**message, "body": body})

    return send_reassembled


def _redact_headers(headers: list[tuple[bytes, bytes]], redactor: BodyRedactor) -> list[tuple[bytes, bytes]]:
    redacted_headers = []
    for name, value in headers:
        if (name, value.removesuffix(b"; charset=utf-8")) in _FIXED_HEADERS:
            redacted_headers.append((name, value))
        elif name != b"content-length" and not redactor.has_secret_in_name(name):
            redacted_headers.append((name, redactor.redact_header(value)))
    return redacted_headers
