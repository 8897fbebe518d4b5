"""A body that is not a well-framed event stream is identified, and its content is recovered if possible."""

import gzip
import json

import pytest

from streamproto import NotAStream, TruncatedStream, parse
from tests.helpers.builders import HELLO_EVENTS, encode_events, encode_numbered, encode_unnumbered
from tests.helpers.reading import read_stream, read_with_sdk

NON_STREAMED_RESPONSE = HELLO_EVENTS[-1]["response"] | {"instructions": "x" * 100_000}


@pytest.mark.parametrize(
    ("body", "expected_pattern"),
    [
        (b"<!DOCTYPE html>\n<title>502 Bad Gateway</title>", "an HTML page: 502 Bad Gateway"),
        (json.dumps({"error": {"message": "Bad key"}}, indent=2).encode(), "a JSON error: Bad key"),
        (b'{"detail":"Not Found"}', "a JSON error: Not Found"),
        (b'{"id":"resp_1","object":"response","error":null}', "a non-streamed response"),
        (b'data: {"object":"chat.completion.chunk","choices":[]}\n\n', "Chat Completions"),
        (b'event: message_start\ndata: {"type":"message_start"}\n\n', "Anthropic"),
        (b"".join(encode_numbered(HELLO_EVENTS).splitlines()), "without the blank lines"),
        (json.dumps(HELLO_EVENTS, indent=2).encode(), "JSON events without SSE framing"),
        (gzip.compress(encode_numbered(HELLO_EVENTS), mtime=0), "gzip"),
        (encode_numbered(HELLO_EVENTS).decode().encode("utf-16"), "UTF-16"),
        (b"upstream \x1b[31mtimeout", r"begins 'upstream \\x1b\[31mtimeout'"),
    ],
)
def test_not_a_stream_error_identifies_body_format(body, expected_pattern):
    with pytest.raises(NotAStream, match=expected_pattern):
        parse(body)
    assert parse(body, mode="tolerant").outcome == "invalid"


def test_json_error_body_sets_result_error_code():
    body = b'{"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}'
    _, result, error = read_stream(body)
    assert type(error) is NotAStream
    assert result.outcome == "invalid"
    assert result.error.code == "rate_limit_exceeded"
    assert read_stream(body, mode="repair")[0][-1].response.error == result.error


def test_truncation_error_quotes_trailing_plain_text():
    with pytest.raises(TruncatedStream, match="upstream timed out"):
        parse(encode_numbered(HELLO_EVENTS[:4]) + b"upstream timed out")


@pytest.mark.parametrize("chunk_size", [1000, 10**6])
@pytest.mark.parametrize(
    ("body", "expected_pattern"),
    [
        (encode_numbered(HELLO_EVENTS).replace(b"\n\n", b"\n"), "without the blank lines"),
        (
            encode_numbered(HELLO_EVENTS).replace(b"\n\n", b"\n") + b"data: [DONE]\n\n",
            "blank lines",
        ),
        (
            encode_numbered(HELLO_EVENTS).replace(b"data: ", b"").replace(b"\n\n", b"\n"),
            "without SSE framing",
        ),
        (json.dumps(NON_STREAMED_RESPONSE, indent=2).encode(), "non-streamed"),
        (encode_unnumbered([NON_STREAMED_RESPONSE]), "non-streamed"),
    ],
    ids=[
        "no blank lines",
        "no blank lines before done marker",
        "JSON lines",
        "JSON response",
        "response in a block",
    ],
)
def test_misframed_body_is_rejected_in_strict_mode_and_recovered_in_other_modes(
    body, expected_pattern, chunk_size
):
    chunks = [body[offset : offset + chunk_size] for offset in range(0, len(body), chunk_size)]
    with pytest.raises(NotAStream, match=expected_pattern):
        parse(body)
    events, result, _ = read_stream(chunks, mode="tolerant")
    assert result.outcome == "completed"
    assert result.text == "Hello"
    assert "".join(event.delta or "" for event in events) == "Hello"
    assert read_with_sdk(encode_events(read_stream(chunks, mode="repair")[0])) == ("Hello", [])


def test_truncated_body_without_blank_lines_has_truncated_outcome():
    result = parse(encode_numbered(HELLO_EVENTS).replace(b"\n\n", b"\n")[:-20], mode="tolerant")
    assert result.outcome == "truncated"
    assert result.text == "Hello"


def test_non_streamed_response_is_recovered_after_keepalive_comments():
    body = b": wait\n\n: wait\n\n" + json.dumps(HELLO_EVENTS[-1]["response"]).encode()
    assert parse(body, mode="tolerant").text == "Hello"
