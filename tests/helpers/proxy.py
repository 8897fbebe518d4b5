"""A scripted upstream on loopback, and the bodies that the proxy's tests send through it."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from streamproto import ResponseStream, ResponseWriter, encode_sse

SECRET = "sk-made/up-12345678"
REQUEST = {"model": "m", "input": "Hi"}
STREAM_REQUEST = REQUEST | {"stream": True}
CHAT_REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@dataclass
class ReceivedRequest:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int

    @property
    def fields(self):
        return json.loads(self.body)


class ScriptedUpstream:
    """Answers every request with the last `set_reply`. A chunk may be a function of the socket."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/base"
        self.requests = []
        self.disconnected = threading.Event()
        self.set_reply(b"{}")

    def set_reply(self, *chunks, status=200, headers=None):
        is_json = isinstance(chunks[0], bytes) and chunks[0].startswith(b"{")
        content_type = "application/json" if is_json else "text/event-stream"
        self.reply = status, {"Content-Type": content_type} | (headers or {}), chunks

    def wait_for_disconnect(self, connection):
        connection.settimeout(10)
        if not connection.recv(1):
            self.disconnected.set()


def drop_connection(_):
    raise ConnectionError


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        upstream = self.server.upstream
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream.requests.append(
            ReceivedRequest(self.command, self.path, self.headers, body, self.client_address[1])
        )
        status, headers, chunks = upstream.reply
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        try:
            for chunk in chunks:
                if callable(chunk):
                    chunk(self.connection)
                else:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        except OSError:
            self.close_connection = True

    do_GET = do_POST = do_DELETE = handle_request

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve_upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream = ScriptedUpstream(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server.upstream
        server.shutdown()


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline, "the condition is still false after 10 s"
        time.sleep(0.005)


def encode_responses_blocks(*deltas):
    writer = ResponseWriter(model="m", id="resp_1", created_at=1)
    events = writer.start() + [event for delta in deltas for event in writer.text(delta)] + writer.complete()
    return [encode_sse(event) for event in events]


def encode_chat_block(delta, finish_reason=None, **choice_fields):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, **choice_fields}
    return f"data: {json.dumps({'id': 'chat', 'choices': [choice]})}\n\n".encode()


def encode_chat_blocks(*texts, finish_reason="stop"):
    blocks = [encode_chat_block({"content": text}) for text in texts]
    return [*blocks, encode_chat_block({}, finish_reason), b"data: [DONE]\n\n"]


def read_chat_choices(body):
    chunks = [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]
    return [choice for chunk in chunks for choice in chunk.get("choices", ())]


def join_chat_text(body):
    return "".join(choice["delta"].get("content") or "" for choice in read_chat_choices(body))


def join_deltas(body):
    return "".join(event.delta or "" for event in ResponseStream(mode="tolerant").read([body]))
