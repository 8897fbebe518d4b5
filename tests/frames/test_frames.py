"""Construction, validation, encoding and decoding of client frames."""

import copy
import json

import pytest
from hypothesis import given

from streamproto import InvalidFrame, decode_frame, encode
from streamproto.frames import (
    BufferAppendFrame,
    BufferCreateFrame,
    BufferDeleteFrame,
    CreateFrame,
    InjectFrame,
    InputFile,
    InputImage,
    InputText,
    InterruptFrame,
    SteerFrame,
    UnknownFrame,
    UserMessage,
)
from streamproto.testing import faulty_steers, steer_frames


def make_user_input(content, **fields):
    return [{"role": "user", "content": content, **fields}]


@given(steer_frames())
def test_steer_frame_encodes_three_keys_and_round_trips(frame):
    assert list(json.loads(encode(frame))) == ["type", "previous_response_id", "input"]
    assert decode_frame(encode(frame)) == frame


@given(faulty_steers())
def test_decode_frame_rejects_invalid_steer_with_field_path(invalid_steer):
    with pytest.raises(InvalidFrame) as caught:
        decode_frame(invalid_steer.message)
    assert caught.value.path == invalid_steer.path


def test_steer_frame_converts_typed_input_to_json_values():
    typed_message = UserMessage(
        [InputText("a"), InputImage(file_id="f", detail="low"), InputFile(file_url="u")]
    )
    expected_content = [
        {"type": "input_text", "text": "a"},
        {"type": "input_image", "file_id": "f", "detail": "low"},
        {"type": "input_file", "file_url": "u"},
    ]
    assert SteerFrame(previous_response_id="r", input=[typed_message]).input == make_user_input(
        expected_content, type="message"
    )


@pytest.mark.parametrize(
    ("steer_input", "expected_path"),
    [
        ([], "input"),
        (None, "input"),
        (make_user_input("a")[0], "input"),
        (b"a", "input"),
        pytest.param("a" * 10_485_761, "input", id="too long"),
        (["a"], "input[0]"),
        (make_user_input("a") + [UserMessage("b", role="system")], "input[1].role"),
        (make_user_input("a", status="completed"), "input[0].status"),
        (make_user_input(["a"]), "input[0].content[0]"),
        (make_user_input([{"type": "output_text", "text": "a"}]), "input[0].content[0].type"),
        (make_user_input([{"type": "input_text"}]), "input[0].content[0].text"),
        (
            make_user_input([{"type": "input_image", "image_url": {"url": "u"}}]),
            "input[0].content[0].image_url",
        ),
        (make_user_input([{"type": "input_file", "detail": "original"}]), "input[0].content[0].detail"),
        (make_user_input([{"type": "input_file", "x": object()}]), "input[0].content[0].x"),
    ],
)
def test_steer_frame_rejects_invalid_input_with_field_path(steer_input, expected_path):
    with pytest.raises(InvalidFrame) as caught:
        SteerFrame(previous_response_id="r", input=steer_input)
    assert caught.value.path == expected_path


@pytest.mark.parametrize(
    "steer_input",
    ["", make_user_input([]), make_user_input([{"type": "input_image", "new_key": 1}]), '","model":"x'],
)
def test_steer_frame_preserves_input_that_specification_does_not_forbid(steer_input):
    assert json.loads(encode(SteerFrame(previous_response_id="r", input=steer_input)))["input"] == steer_input


def test_steer_frame_is_unaffected_by_later_mutation_of_input():
    steer_input = make_user_input("a")
    frame = SteerFrame(previous_response_id="r", input=steer_input)
    steer_input[0]["role"] = "system"
    assert frame.input == frame.to_dict()["input"] == make_user_input("a")


@pytest.mark.parametrize(
    ("build_frame", "expected_path"),
    [
        (lambda: SteerFrame(previous_response_id="", input="a"), "previous_response_id"),
        (lambda: CreateFrame(stream=True), "stream"),
        (lambda: CreateFrame(background=True), "background"),
        (lambda: CreateFrame(type="response.steer"), "type"),
        (lambda: CreateFrame(stream_id=""), "stream_id"),
        (lambda: CreateFrame(stream_id="a\n"), "stream_id"),
        (lambda: CreateFrame(stream_id="a" * 257), "stream_id"),
        (lambda: InterruptFrame(response_id=""), "response_id"),
        (lambda: InterruptFrame(response_id="r", mode=1), "mode"),
        (lambda: InjectFrame(response_id="r", input=[]), "input"),
        (lambda: InjectFrame(response_id="r", input=[{}] * 16_385), "input"),
        (lambda: BufferCreateFrame(buffer_id="b", format="audio/pcm"), "content.format.sample_rate"),
        (
            lambda: BufferCreateFrame(buffer_id="b", format="audio/wav", sample_rate=8000),
            "content.format.sample_rate",
        ),
        (lambda: BufferAppendFrame(buffer_id="b", data=bytes(256 * 1024 + 1)), "data"),
        (lambda: BufferAppendFrame(buffer_id="b", data="data:audio/wav;base64,aGk="), "data"),
        (lambda: UnknownFrame(type="response.steer"), "type"),
        (lambda: decode_frame("[]"), ""),
        (lambda: decode_frame("{"), ""),
        (lambda: decode_frame("[" * 100_000), ""),
    ],
)
def test_frame_with_invalid_field_is_rejected_with_field_path(build_frame, expected_path):
    with pytest.raises(InvalidFrame) as caught:
        build_frame()
    assert caught.value.path == expected_path


@pytest.mark.parametrize(
    ("frame", "expected_fields"),
    [
        (CreateFrame(model="m", novel={"a": 1}, stream_id=None), {"model": "m", "novel": {"a": 1}}),
        (InjectFrame(response_id="r", input=[{"a": 1}]), {"response_id": "r", "input": [{"a": 1}]}),
        (
            BufferCreateFrame(buffer_id="b", format="audio/pcm", sample_rate=8000),
            {
                "buffer_id": "b",
                "content": {"type": "input_audio", "format": {"type": "audio/pcm", "sample_rate": 8000}},
            },
        ),
        (BufferAppendFrame(buffer_id="b", data=b"hi"), {"buffer_id": "b", "data": "aGk="}),
        (BufferDeleteFrame(buffer_id="b", stream_id="s"), {"buffer_id": "b", "stream_id": "s"}),
        (InterruptFrame(response_id="r"), {"response_id": "r", "mode": "discard_partial_items"}),
        (InterruptFrame(response_id="r", mode=None), {"response_id": "r"}),
        (UnknownFrame(type="vendor.pause", members={"mode": "x"}), {"mode": "x"}),
    ],
)
def test_frame_encodes_expected_fields_and_round_trips_with_unknown_field(frame, expected_fields):
    wire_frame = {"type": frame.type, **expected_fields}
    assert json.loads(encode(frame)) == wire_frame
    assert (type(decode_frame(wire_frame)), decode_frame(wire_frame)) == (type(frame), frame)
    assert decode_frame(wire_frame | {"x": 1}).to_dict() == wire_frame | {"x": 1}


def test_create_frame_is_immutable_and_hashes_by_content():
    frame = CreateFrame(model="m", input=[{"role": "user", "content": "a"}])
    params = frame.params
    for mutate in (
        lambda: params.update(model="n"),
        lambda: params["input"].append(1),
        params["input"][0].clear,
    ):
        with pytest.raises(TypeError, match="cannot be changed"):
            mutate()
    assert frame == CreateFrame(input=params["input"], model="m") == copy.deepcopy(frame)
    assert len({hash(frame), hash(CreateFrame({**params})), hash(CreateFrame(model="n"))}) == 2


def test_decode_frame_drops_http_only_fields_and_rejects_background():
    wire_frame = {
        "type": "response.create",
        "model": "m",
        "stream": True,
        "background": False,
        "stream_id": None,
    }
    assert decode_frame(wire_frame) == CreateFrame(model="m")
    with pytest.raises(InvalidFrame, match="background"):
        decode_frame(wire_frame | {"background": True})


@pytest.mark.parametrize(
    ("input", "expected_message"),
    [
        ([{"role": "a\x1b" + "b" * 99}], "input[0].role: must be 'user', got 'a\\x1b" + "b" * 38 + "...'"),
        ([{"role": 10**5000}], "input[0].role: must be 'user', got int"),
        (["secret"], "input[0]: must be a user message, got str"),
        (
            [{"role": "user", "content": [{}, {"a": {1}}]}],
            "input[0].content[1].a: must be JSON data, got set",
        ),
        ([{1: "a"}], "input[0]: keys must be strings, got 1"),
    ],
    ids=["long string", "long integer", "user's text", "set", "key"],
)
def test_invalid_frame_names_path_and_bounded_value(input, expected_message):
    with pytest.raises(InvalidFrame) as error:
        SteerFrame(previous_response_id="resp_1", input=input)
    assert str(error.value) == expected_message
