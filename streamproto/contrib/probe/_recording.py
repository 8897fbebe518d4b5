"""Writes the traffic of a scenario as files that a person and `streamproto check` can read."""

import re
from pathlib import Path

from ..._util.text import escape_text
from ._credential import Credential
from ._traffic import HttpTraffic, SocketTraffic, Traffic

_RECORDING_NAME = re.compile(r"\d{3,}-(request\.json|response\.(json|sse)|websocket\.jsonl|status\.txt)")


def write_recording(directory: Path, traffic: list[Traffic], credential: Credential) -> None:
    """Write numbered files in `directory`, and remove those of an earlier run.

    Raises:
        OSError: `directory` is not writable.
    """
    directory.mkdir(parents=True, exist_ok=True)
    for path in list(directory.iterdir()):
        if _RECORDING_NAME.fullmatch(path.name):
            path.unlink()
    for number, entry in enumerate(traffic, start=1):
        if isinstance(entry, HttpTraffic):
            status_lines, files = _describe_request(entry), _build_http_files(entry, credential)
        else:
            status_lines, files = _describe_socket(entry), _build_socket_files(entry, credential)
        if entry.error:
            status_lines.append(f"error: {entry.error}")
        escaped_lines = [escape_text(credential.redact_text(line), 4000) for line in status_lines]
        files["status.txt"] = "".join(f"{line}\n" for line in escaped_lines).encode()
        for suffix, content in files.items():
            if content:
                (directory / f"{number:03}-{suffix}").write_bytes(content)


def _describe_request(traffic: HttpTraffic) -> list[str]:
    lines = [f"{traffic.method} {traffic.path}", f"status: {traffic.status}"]
    # A cookie may be a credential.
    lines += [f"{name}: {value}" for name, value in traffic.headers.items() if name != "set-cookie"]
    return [*lines, "the probe disconnected early"] if traffic.is_stopped_early else lines


def _describe_socket(traffic: SocketTraffic) -> list[str]:
    lines = ["WebSocket responses", f"status: {traffic.status}"]
    return [*lines, "the server closed the connection"] if traffic.is_closed_by_server else lines


def _build_http_files(traffic: HttpTraffic, credential: Credential) -> dict[str, bytes]:
    suffix = "sse" if "event-stream" in traffic.headers.get("content-type", "") else "json"
    return {
        "request.json": credential.redact_body(traffic.request_body),
        f"response.{suffix}": credential.redact_body(bytes(traffic.body)),
    }


def _build_socket_files(traffic: SocketTraffic, credential: Credential) -> dict[str, bytes]:
    # As one SSE body, the messages are redacted together, which finds a key that is split between deltas.
    lines = [re.sub("[\r\n]", " ", message).encode(errors="replace") for message in traffic.messages]
    body = credential.redact_body(b"".join(b"data: %b\n\n" % line for line in lines))
    messages = [line.removeprefix(b"data: ") for line in body.splitlines() if line]
    return {"websocket.jsonl": b"".join(message + b"\n" for message in messages)}
