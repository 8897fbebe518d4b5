"""`parse(cls)`: supported types, and their round trip through `reply(output)`."""

import collections
import dataclasses
import subprocess
import sys
import typing
from collections import abc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NewType
from uuid import UUID

import attrs
import cattrs
import msgspec
import pydantic
import pytest

from streamproto import OutputParseError, UsageError
from tests.helpers.paths import ROOT
from tests.helpers.user_types import (
    Access,
    Add,
    Box,
    Cat,
    Color,
    DateBox,
    Directory,
    File,
    Inner,
    Level,
    LinkedNode,
    MixedRecord,
    Model,
    ModelWithStructs,
    NamedDict,
    Negate,
    Outer,
    Page,
    Pair,
    Pet,
    Point,
    PydanticDataclass,
    RenamedField,
    StrictModel,
    StringSubclass,
    Struct,
    StructWithModels,
    Thread,
    Tree,
    UnsupportedClass,
    encode_reply_output,
    make_text_result,
    parse_function_call,
)

LONG_DECIMAL = "0.12345678901234567890123456789012"

ROUND_TRIP_CASES = [
    (datetime, '"2025-01-02T03:04:05Z"', datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)),
    (date, '"2025-01-02"', date(2025, 1, 2)),
    (time, '"03:04:05"', time(3, 4, 5)),
    (timedelta, '"P1DT5S"', timedelta(1, 5)),
    (UUID, f'"{UUID(int=1)}"', UUID(int=1)),
    (Decimal, f'"{LONG_DECIMAL}"', Decimal(LONG_DECIMAL)),
    (bytes, '"aGk="', b"hi"),
    (Path, '"a"', Path("a")),
    (StringSubclass, '"a"', StringSubclass("a")),
    (Level, "1", Level.LOW),
    (Access, "3", Access.READ | Access.WRITE),
    (Literal[Color.RED], '"red"', Color.RED),
    (NewType("Id", int), "1", 1),
    (Annotated[int, "a comment"], "1", 1),
    (Any, '{"a":[1.5,null,true]}', {"a": [1.5, None, True]}),
    (dict, '{"a":1.5}', {"a": 1.5}),
    (list, "[1.5]", [1.5]),
    (dict[int, str], '{"-1":"a"}', {-1: "a"}),
    (dict[Level, date], '{"1":"2025-01-02"}', {Level.LOW: date(2025, 1, 2)}),
    (abc.Mapping[Color, int], '{"red":1}', {Color.RED: 1}),
    (collections.Counter[str], '{"a":2}', collections.Counter("aa")),
    (collections.defaultdict[str, list[int]], '{"a":[1]}', collections.defaultdict(list, a=[1])),
    (abc.Set[int], "[1]", frozenset({1})),
    (collections.deque[int], "[1]", collections.deque([1])),
    (tuple[int, ...], "[1,2]", (1, 2)),
    (Point, "[1,2]", Point(1, 2)),
    (NamedDict, '{"more":1.5,"name":"a"}', {"more": 1.5, "name": "a"}),
    (Model, '{"userId":1}', Model(userId=1)),
    (PydanticDataclass, '{"userId":1}', PydanticDataclass(userId=1)),
    (StrictModel, '{"day":"2025-01-02"}', StrictModel(day=date(2025, 1, 2))),
    (Struct, '{"userId":1}', Struct(1)),
    (ModelWithStructs, '{"all":[{"userId":1}]}', ModelWithStructs(all=[Struct(1)])),
    (
        StructWithModels,
        '{"type":"StructWithModels","models":[{"userId":1}],"checked":{"userId":2},'
        '"price":"1.10","day":"2025-01-02"}',
        StructWithModels([Model(userId=1)], PydanticDataclass(userId=2), Decimal("1.10"), date(2025, 1, 2)),
    ),
    (
        MixedRecord,
        '{"model":{"userId":1},"checked":[{"userId":2}],"structs":{"a":{"userId":3}}}',
        MixedRecord(Model(userId=1), [PydanticDataclass(userId=2)], {"a": Struct(3)}),
    ),
    (Directory, '{"files":[{"archive":{"files":[]}}]}', Directory([File(Directory([]))])),
    (Thread, '{"replies":[{}]}', {"replies": [{}]}),
    (LinkedNode, '{"next":{"next":null}}', LinkedNode(LinkedNode())),
    (Box[Box[Level]], '{"content":{"content":1}}', Box(Box(Level.LOW))),
    (Box, '{"content":1.5}', Box(1.5)),
    (DateBox[Level], '{"content":"2025-01-02","labels":[1]}', DateBox(date(2025, 1, 2), [Level.LOW])),
    (Page[Inner], '{"rows":[{"size":1.5}]}', {"rows": [Inner(1.5)]}),
    (RenamedField, '{"from":"a"}', RenamedField("a")),
    (Tree, "[1,[2,[]]]", [1, [2, []]]),
    (Pair[Level], "[1,1]", (Level.LOW, Level.LOW)),
    (list[Pet | Cat], '[{"name":"a"},{"name":"b","lives":9}]', [Pet("a"), Cat("b", 9)]),
    (Add | Negate, '{"op":"-","left":{"op":"+","left":1}}', Negate("-", Add("+", 1))),
    (
        list[Model | StrictModel | None],
        '[{"day":"2025-01-02"},null]',
        [StrictModel(day=date(2025, 1, 2)), None],
    ),
    (list[Inner | Struct | date], '[{"userId":1},"2025-01-02"]', [Struct(1), date(2025, 1, 2)]),
    (list[float | int | bool], "[1,1.0,true]", [1, 1.0, True]),
]


@pytest.mark.parametrize(("cls", "text", "value"), ROUND_TRIP_CASES)
def test_supported_type_round_trips_through_parse_and_reply(cls, text, value):
    assert (
        repr(make_text_result(text).parse(cls)) == repr(parse_function_call(text).parse(cls)) == repr(value)
    )
    assert encode_reply_output([value]) == f"[{text}]"


def test_parse_returns_instances_of_user_classes():
    text = '{"ok":false,"count":2,"tags":["a"],"pair":["p",1],"inner":{"size":3},"color":"red","either":"1"}'
    assert make_text_result(text).parse(Outer) == Outer(False, 2, ["a"], ("p", 1), Inner(3.0), either="1")
    assert make_text_result('[{"name":"a"}]').parse(list[NamedDict]) == [{"name": "a"}]
    assert parse_function_call("").parse(Inner) == Inner()


def test_parse_preserves_decimal_precision_of_json_number():
    assert make_text_result(f'{{"content":{LONG_DECIMAL}}}').parse(Box[Decimal | None]).content == Decimal(
        LONG_DECIMAL
    )
    text = f'{{"models":[],"checked":{{}},"price":{LONG_DECIMAL},"day":"2025-01-02"}}'
    assert make_text_result(text).parse(StructWithModels).price == Decimal(LONG_DECIMAL)


def test_parse_preserves_decimal_precision_in_pydantic_and_msgspec_classes():
    class Bill(pydantic.BaseModel):
        prices: dict[str, list[Box[Decimal | None]]]
        note: Any

    bill = make_text_result(f'{{"prices":{{"a":[{{"content":{LONG_DECIMAL}}}]}},"note":1.50}}').parse(Bill)
    assert (bill.prices, bill.note) == ({"a": [Box(Decimal(LONG_DECIMAL))]}, 1.5)
    assert make_text_result(LONG_DECIMAL).parse(pydantic.RootModel[Decimal]).root == Decimal(LONG_DECIMAL)
    assert make_text_result(f'{{"a":{LONG_DECIMAL}}}').parse(
        msgspec.defstruct("A", [("a", Decimal)])
    ).a == Decimal(LONG_DECIMAL)


def test_parse_runs_validators_converters_and_post_init():
    @attrs.define
    class Local:
        _secret: int = attrs.field(validator=attrs.validators.gt(0))
        wrapped: UnsupportedClass = attrs.field(converter=lambda value: [value])
        child: Local | None = None

    @dataclasses.dataclass
    class Scaled:
        unit: typing.ClassVar[str]
        factor: dataclasses.InitVar[int]
        size: int = dataclasses.field(init=False)

        def __post_init__(self, factor):
            self.size = 2 * factor

    local = make_text_result('{"_secret":1,"wrapped":1.5,"child":{"_secret":2,"wrapped":0}}').parse(Local)
    assert local == Local(1, 1.5, Local(2, 0))
    assert "secret" not in encode_reply_output(local)
    with pytest.raises(OutputParseError, match="must be > 0"):
        make_text_result('{"_secret":0,"wrapped":0}').parse(Local)
    assert (
        encode_reply_output(make_text_result('{"factor":2,"size":"ignored"}').parse(Scaled)) == '{"size":4}'
    )


@dataclasses.dataclass
class IntegerNode:
    next: IntegerNode | StringNode | None
    value: int


@dataclasses.dataclass
class StringNode:
    next: IntegerNode | StringNode | None
    value: str
    instances: typing.ClassVar[list] = []

    def __post_init__(self):
        self.instances.append(self)


def test_parse_constructs_each_object_once_in_nested_unions_of_similar_classes():
    make_text_result('{"value":"a","next":' * 12 + "null" + "}" * 12).parse(IntegerNode | StringNode)
    assert len(StringNode.instances) == 12


def test_parse_and_reply_use_hooks_and_options_of_custom_converter():
    converter = cattrs.Converter(forbid_extra_keys=True)
    converter.register_structure_hook(complex, lambda value, _: complex(*value))
    assert parse_function_call('{"content":[1.5,2]}').parse(Box[complex], converter=converter) == Box(
        1.5 + 2j
    )
    converter.register_unstructure_hook(complex, lambda value: [value.real, value.imag])
    assert parse_function_call("{}").reply(1 + 2j, converter=converter) == parse_function_call("{}").reply(
        [1.0, 2.0]
    )
    assert make_text_result('{"size":"1"}').parse(Inner, converter=converter) == Inner(1.0)
    with pytest.raises(OutputParseError, match="more"):
        make_text_result('{"more":1}').parse(Inner, converter=converter)
    with pytest.raises(UsageError, match="cannot structure"):
        make_text_result("[{}]").parse(list[UnsupportedClass], converter=converter)


def test_parse_and_reply_do_not_import_pydantic_for_dataclass():
    program = (
        "import dataclasses, sys; from streamproto.items import FunctionCall\n"
        "call, cls = FunctionCall(arguments='{\"a\":1}'), dataclasses.make_dataclass('A', [('a', int)])\n"
        "print(call.reply(call.parse(cls))['output'], 'pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == '{"a":1} False\n'
