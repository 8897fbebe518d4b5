"""The official SDK as the client of `ChatOverResponses`, over a mock transport."""

import json

import httpx2
import openai
import pytest

from streamproto.chat import ChatOverResponses, encode_chunks
from tests.helpers.builders import (
    HELLO_EVENTS,
    encode_numbered,
    make_added_event,
    make_call_events,
    make_done_event,
    make_lifecycle_event,
    make_message_events,
    make_response_events,
)

MESSAGES = [{"role": "user", "content": "Hi"}]
CONTEXT_ERROR = {"code": "context_length_exceeded", "message": "Too long."}


def create_client(upstream_body, upstream_requests):
    def handle_request(request):
        translator = ChatOverResponses(json.loads(request.content))
        upstream_requests.append(translator.upstream_request)
        content = encode_chunks(translator.feed(upstream_body)) + encode_chunks(
            translator.close(), is_last=True
        )
        return httpx2.Response(200, content=content)

    http_client = httpx2.Client(transport=httpx2.MockTransport(handle_request))
    return openai.OpenAI(api_key="unused", base_url="http://127.0.0.1", http_client=http_client)


def test_stream_helper_assembles_a_message_that_the_next_request_accepts():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    events = make_response_events(
        make_added_event(reasoning),
        make_done_event(reasoning),
        *make_message_events("One ", "moment.", index=1),
        *make_call_events('{"a":', "1}", index=2),
        *make_call_events("{}", id="fc_2", call_id="call_2", index=3),
    )
    upstream_requests = []
    client = create_client(encode_numbered(events), upstream_requests)
    with client.chat.completions.stream(model="m", messages=MESSAGES) as stream:
        (choice,) = stream.get_final_completion().choices
    assert (choice.message.content, choice.finish_reason) == ("One moment.", "tool_calls")

    client.chat.completions.create(model="m", messages=[choice.message.model_dump()], stream=True).close()
    assert upstream_requests[1]["input"] == [
        reasoning,
        {"type": "message", "role": "assistant", "content": "One moment."},
        {"type": "function_call", "call_id": "call_1", "name": "f", "arguments": '{"a":1}'},
        {"type": "function_call", "call_id": "call_2", "name": "f", "arguments": "{}"},
    ]


@pytest.mark.parametrize(
    ("body", "expected_text", "expected_code"),
    [
        (encode_numbered(HELLO_EVENTS[:4]), "Hel", "server_error"),
        (
            encode_numbered([*HELLO_EVENTS[:4], make_lifecycle_event("failed", error=CONTEXT_ERROR)]),
            "Hel",
            "context_length_exceeded",
        ),
        (json.dumps({"error": CONTEXT_ERROR}).encode(), "", "context_length_exceeded"),
        (b"<html>Bad gateway</html>", "", "server_error"),
        (b"", "", "server_error"),
    ],
    ids=["truncated", "failed", "json-error", "html", "empty"],
)
def test_failure_raises_after_the_text_that_arrived(body, expected_text, expected_code):
    text = ""
    with pytest.raises(openai.APIError) as raised:
        for chunk in create_client(body, []).chat.completions.create(
            model="m", messages=MESSAGES, stream=True
        ):
            text += chunk.choices[0].delta.content
    assert (text, raised.value.code) == (expected_text, expected_code)


def test_encode_chunks_escapes_line_breaks_and_appends_done():
    assert (
        encode_chunks([{"a": "\n\ndata: x"}], is_last=True)
        == b'data: {"a":"\\n\\ndata: x"}\n\ndata: [DONE]\n\n'
    )
    assert encode_chunks([]) == b""
