"""`encode` and `encode_sse` round-trip an event, and always produce valid UTF-8 and SSE."""

import json

from hypothesis import given
from hypothesis import strategies as st

from streamproto import decode, encode, encode_sse, events
from streamproto.sse import Decoder
from streamproto.testing import streams

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=6,
)


@given(streams(), JSON_VALUES)
def test_decode_and_encode_round_trip_with_unknown_fields(example, extra_value):
    for event in example.events:
        payload = event.to_dict() | {"x-extra": extra_value}
        decoded_event = decode(json.dumps(payload))
        assert decoded_event.to_dict() == json.loads(encode(decoded_event)) == payload
        (block,) = Decoder().feed(encode_sse(decoded_event))
        assert block.event == event.type
        assert decode(block.data) == decoded_event


def test_encode_replaces_invalid_utf8_and_unpaired_surrogates():
    event = decode(b'{"type":"response.output_text.delta","delta":"a\xff\\ud83c\\\\ud83c"}')
    assert event.delta == "a\ufffd\ufffd\\ud83c"
    event = decode(b'{"type":"keepalive","k\xff":"\xff"}')
    assert event.to_dict() == json.loads(encode(event)) == {"type": "keepalive", "k\ufffd": "\ufffd"}
    assert "\ufffd" in encode_sse(event).decode()
    assert json.loads(encode(events.OutputTextDelta(delta="\ud83c")))["delta"] == "\ufffd"


def test_encode_sse_prevents_field_injection_through_newlines():
    for payload in '{\r\n"type":"keepalive"\n\n}', {"type": "x\n\ndata: forged"}:
        (block,) = Decoder().feed(encode_sse(decode(payload)))
        assert decode(block.data) == decode(payload)
