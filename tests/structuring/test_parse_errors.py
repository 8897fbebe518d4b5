"""`parse(cls)`: invalid JSON values and unsupported classes."""

import collections
import dataclasses
import json
import traceback
from collections import abc
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import msgspec
import pydantic
import pytest

from streamproto import OutputParseError, UsageError
from tests.helpers.user_types import (
    Add,
    Box,
    Cat,
    Inner,
    Level,
    LinkedNode,
    Model,
    ModelWithStructs,
    Negate,
    Outer,
    Page,
    Pair,
    Pet,
    Point,
    PydanticDataclass,
    Rank,
    RenamedField,
    StringSubclass,
    Struct,
    StructWithModels,
    Thread,
    UnsupportedClass,
    make_text_result,
)


@pytest.mark.parametrize(
    "text",
    ['{"ok":"false"}', '{"count":1.9}', '{"count":true}', '{"tags":"ab"}', '{"tags":[null]}', '{"pair":"ab"}']
    + ['{"inner":"x"}', '{"inner":{"size":"1"}}', '{"level":true}', '{"either":1.5}', "[]", "{", ""],
)
def test_parse_rejects_field_of_wrong_json_type(text):
    with pytest.raises(OutputParseError):
        make_text_result(text).parse(Outer)


INVALID_TEXTS_BY_TYPE = {
    dict: ['[["a",1]]', "[]"],
    abc.Mapping[str, int]: ['[["a",1]]', '{"a":"1"}'],
    dict[int, int]: ['{" 1":1}', '{"01":1}', '{"1_0":1}', '{"1.0":1}', '{"true":1}'],
    dict[bool, int]: ['{"no":1}'],
    dict[float, int]: ['{"1.0":1,"1.00":2}', '{"nan":1}'],
    collections.Counter[str]: ['"aa"', '{"a":1.5}'],
    Thread: ["[]", '"a"', "null"],
    bytes: ["3", "[1]", '"not base64"'],
    abc.Set[str]: ['"ab"', '{"a":1}'],
    abc.MutableSet: ['"ab"'],
    collections.deque[str]: ['"ab"'],
    tuple[()]: ["[1]"],
    Point: ['"12"', '{"x":1}', "[]", "[1,2,3]", '["1"]'],
    Level: ["true", "1.0", '"1"'],
    Rank: ["true", "1.0", '"FIRST"'],
    StringSubclass: ["1"],
    Path: ["1"],
    None: ["0"],
    int: ["1.0", "1e0"],
    float: ["true", "1e999"],
    Decimal: ["true", '"a"', "[0,[1],0]"],
    datetime: ["0", '"2025-01-02"'],
    timedelta: ["5"],
    UUID: ["1"],
    Pair[int]: ['["1",1]'],
    Page[int]: ['{"rows":["1"]}'],
    int | date: ["null", "true"],
    Inner | Cat: ['{"name":"a"}'],
    Model | Struct | Cat: ['{"name":"a","lives":"9"}'],
}


@pytest.mark.parametrize(
    ("cls", "text"), [(cls, text) for cls, texts in INVALID_TEXTS_BY_TYPE.items() for text in texts]
)
def test_parse_rejects_value_that_requires_coercion(cls, text):
    with pytest.raises(OutputParseError, match="does not fit"):
        make_text_result(text).parse(cls)


@pytest.mark.parametrize(
    ("cls", "text", "expected_suffix"),
    [
        (Outer, '{"tags":["a",1]}', "got `int` @ $.tags[1]"),
        (list[Cat], '[{"name":"a"}]', "required field missing @ $[0].lives"),
        (dict[str, Point], '{"a b":[1,null]}', "@ $['a b'][1]"),
        (RenamedField, '{"from":1}', "@ $.from"),
        (Box[list[Model]], '{"content":[{"userId":13}]}', "must not be 13 @ $.content[0].userId"),
        (Box[PydanticDataclass], '{"content":{"userId":-1}}', "@ $.content.userId"),
        (Box[Struct], '{"content":{"userId":-1}}', ">= 0 @ $.content.userId"),
        (ModelWithStructs, '{"all":[{"userId":"1"}]}', "@ $.all[0].userId"),
        (StructWithModels, '{"checked":{"userId":-1}}', "@ $.checked.userId"),
        (Pet | Cat, '{"name":"a","lives":"9"}', "@ $.lives"),
        (Add | Negate, '{"op":"-","left":{"op":"+","left":"1"}}', "@ $.left.left"),
        (int | list[int], '[1,"2"]', "@ $[1]"),
    ],
)
def test_parse_error_ends_with_json_path(cls, text, expected_suffix):
    with pytest.raises(OutputParseError) as exc_info:
        make_text_result(text).parse(cls)
    assert str(exc_info.value).endswith(expected_suffix)


def test_parse_rejects_incomplete_response():
    with pytest.raises(OutputParseError, match="incomplete"):
        make_text_result("{}", ending="incomplete").parse(Outer)


def test_parse_error_and_traceback_contain_no_terminal_escape():
    class ClosedModel(pydantic.BaseModel, extra="forbid"):
        pass

    @dataclasses.dataclass
    class RaisingRecord:
        name: str

        def __post_init__(self):
            raise ValueError(self.name)

    for cls in ClosedModel, RaisingRecord, dict[str, int]:
        with pytest.raises(OutputParseError, match=r"\\x1b") as exc_info:
            make_text_result(json.dumps({"\x1b[2J": "", "name": "\x1b[2J"})).parse(cls)
        assert "\x1b" not in "".join(traceback.format_exception(exc_info.value))


def test_parse_rejects_deeply_nested_json():
    for depth in 600, 100_000:
        with pytest.raises(OutputParseError):
            make_text_result('{"next":' * depth + "null" + "}" * depth).parse(LinkedNode)


def test_parse_raises_usage_error_for_unsupported_class():
    class UnresolvedModel(pydantic.BaseModel):
        field: Missing  # noqa: F821

    unresolved = dataclasses.make_dataclass("Unresolved", [("field", "Missing")])
    for cls in (
        UnsupportedClass,
        list[UnsupportedClass],
        Box[UnsupportedClass] | None,
        abc.Callable,
        unresolved,
        UnresolvedModel,
        "Inner",
        3,
    ):
        with pytest.raises(UsageError, match="cannot structure"):
            make_text_result("[]").parse(cls)


def test_parse_raises_usage_error_for_unsupported_pydantic_or_msgspec_field():
    class ArbitraryTypeModel(pydantic.BaseModel, arbitrary_types_allowed=True):
        field: UnsupportedClass

    for cls in ArbitraryTypeModel, msgspec.defstruct("Opaque", [("field", UnsupportedClass)]):
        with pytest.raises(UsageError, match="cannot structure"):
            make_text_result('{"field":{}}').parse(cls)
