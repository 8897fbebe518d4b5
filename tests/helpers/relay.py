"""ASGI relays that edit the traffic between a scenario and the mock server, and builders of such edits."""

import json

from streamproto.contrib.mock import create_mock_app
from streamproto.contrib.probe import run_scenario
from streamproto.testing import SCENARIOS
from tests.helpers.asgi import HttpCall

SCENARIOS_BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def keep_value(value):
    return value


def create_http_relay(
    edit_request=keep_value,
    edit_body=keep_value,
    edit_status=keep_value,
    edit_content_type=keep_value,
    edit_path=keep_value,
    edit_method=keep_value,
    intercept=None,
):
    """Return a buffering relay with no WebSocket. `intercept` may return a status and a body instead."""
    app = create_mock_app()

    async def relay_request(scope, receive, send):
        if scope["type"] == "lifespan":
            await app(scope, receive, send)
            return
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        body = (await receive())["body"]
        try:
            request = edit_request(json.loads(body))
        except ValueError:
            request = {}
        else:
            body = json.dumps(request).encode()
        path = edit_path(f"{scope['path']}?{scope['query_string'].decode()}")
        if intercept and (reply := intercept(scope["method"], path, request)):
            status, content_type, body = reply[0], "application/json", json.dumps(reply[1]).encode()
        else:
            call = await HttpCall(app, edit_method(scope["method"]), path, body)
            status, content_type, body = call.status, call.headers["content-type"], call.body
        headers = [(b"content-type", edit_content_type(content_type).encode())]
        await send({"type": "http.response.start", "status": edit_status(status), "headers": headers})
        await send({"type": "http.response.body", "body": edit_body(body)})

    return relay_request


def create_websocket_relay(edit_frame=keep_value, edit_message=keep_value):
    """Return a relay that edits each client frame, as a dict, and each server message, as text."""
    app = create_mock_app()

    async def relay_connection(scope, receive, send):
        async def receive_edited():
            message = await receive()
            if "text" in message:
                return message | {"text": json.dumps(edit_frame(json.loads(message["text"])))}
            return message

        async def send_edited(message):
            await send(message | {"text": edit_message(message["text"])} if "text" in message else message)

        await app(scope, receive_edited, send_edited)

    return relay_connection


def run_named_scenario(name, app, timeout=20):
    return run_scenario(SCENARIOS_BY_NAME[name], app=app, model="m", timeout=timeout)


def remove_setting(name):
    return {"edit_request": lambda request: {key: value for key, value in request.items() if key != name}}


def override_settings(**settings):
    return {"edit_request": lambda request: request | settings}


def edit_setting(name, edit):
    return {
        "edit_request": lambda request: request | {name: edit(request[name])} if name in request else request
    }


def edit_items(edit):
    return edit_setting("input", lambda items: edit(items) if isinstance(items, list) else items)


def remove_items(**fields):
    return edit_items(lambda items: [item for item in items if not fields.items() <= item.items()])


def replace_text(old, new):
    return {"edit_body": lambda body: body.replace(old.encode(), new.encode())}


def replace_path(old, new):
    return {"edit_path": lambda path: path.replace(old, new)}


def replace_status(old, new):
    return {"edit_status": lambda status: new if status == old else status}


def replace_content_type(old, new):
    return {"edit_content_type": lambda value: new if value.startswith(old) else value}


def repeat_first_event(event_type, count):
    """Send the first event of `event_type` `count` times."""

    def edit_body(body):
        blocks = body.split(b"\n\n")
        for index, block in enumerate(blocks):
            if f'"response.{event_type}"'.encode() in block:
                return b"\n\n".join(blocks[:index] + [block] * count + blocks[index + 1 :])
        return body

    return {"edit_body": edit_body}


def edit_objects(edit):
    """Apply `edit`, which mutates its argument, to each JSON object at any depth of a body."""

    def apply_edit(value):
        edit(value)
        return value

    def edit_line(line):
        prefix, brace, rest = line.partition(b"{")
        return (
            prefix + json.dumps(json.loads(brace + rest, object_hook=apply_edit)).encode() if brace else line
        )

    return {"edit_body": lambda body: b"\n".join(map(edit_line, body.split(b"\n")))}


def edit_field(name, edit, **conditions):
    """Replace the field `name` of each object that has the fields `conditions`."""

    def edit_object(value):
        if name in value and conditions.items() <= value.items():
            value[name] = edit(value[name])

    return edit_objects(edit_object)
