"""`Annotated` constraints and aliases, closed TypedDicts, and the caches of users' types."""

import dataclasses
import gc
import linecache
import weakref
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Never, NewType, NotRequired, ReadOnly, TypeAliasType

import annotated_types
import attrs
import cattrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from streamproto import OutputParseError, UsageError
from streamproto.items import FunctionCall

Positive = Annotated[int, msgspec.Meta(gt=0)]


def parse_arguments(text, cls):
    return FunctionCall(arguments=text).parse(cls)


def encode_output(value):
    return FunctionCall(call_id="call_1").reply(value)["output"]


def make_dataclass(hint):
    return dataclasses.make_dataclass("Record", [("value", hint)])


def make_attrs_class(hint):
    return attrs.make_class("Record", {"value": attrs.field(type=hint)})


def make_typed_dict(hint):
    return TypedDict("Record", {"value": NotRequired[hint]})


def make_struct(hint):
    return msgspec.defstruct("Record", [("value", hint)])


def make_model(hint):
    return pydantic.create_model("Record", value=(hint, ...))


@dataclasses.dataclass
class Box[T]:
    content: T


class Row(NamedTuple):
    amount: Positive


NAIVE_TIME, AWARE_TIME = '"2030-01-02T00:00:00"', '"2030-01-02T00:00:00Z"'
CONSTRAINT_CASES = [
    (Positive, "1", 1, "0"),
    (Annotated[int, msgspec.Meta(ge=0, le=5)], "0", 0, "6"),
    (Annotated[float, msgspec.Meta(multiple_of=0.1)], "0.3", 0.3, "0.35"),
    (Annotated[str, msgspec.Meta(pattern="^a", max_length=2)], '"ab"', "ab", '"ba"'),
    (Annotated[datetime, msgspec.Meta(tz=True)], AWARE_TIME, datetime(2030, 1, 2, tzinfo=UTC), NAIVE_TIME),
    (Annotated[datetime, annotated_types.Timezone(None)], NAIVE_TIME, datetime(2030, 1, 2), AWARE_TIME),
    (Annotated[Decimal, annotated_types.Interval(gt=0, lt=1)], "0.50", Decimal("0.50"), "1"),
    (Annotated[Decimal, pydantic.Field(ge=0.01)], "0.01", Decimal("0.01"), "0.00999999999999999999"),
    (Annotated[Decimal, annotated_types.Le(0.3)], "0.3", Decimal("0.3"), "0.30000000000000000001"),
    (Annotated[Decimal, annotated_types.Gt(0.3)], "0.31", Decimal("0.31"), "0.3"),
    (Annotated[Decimal, annotated_types.Lt(0.01)], "0.009", Decimal("0.009"), "0.01"),
    (Annotated[float, annotated_types.Le(Decimal("0.1"))], "0.1", 0.1, "0.11"),
    (Annotated[list[int], annotated_types.Len(1, 2)], "[1]", [1], "[]"),
    (annotated_types.LowerCase[str], '"a"', "a", '"A"'),
    (pydantic.PositiveInt, "1", 1, "-1"),
    (pydantic.StrictInt, "1", 1, '"1"'),
    (Annotated[int, pydantic.Field(le=5, description="d"), ["unhashable"]], "5", 5, "6"),
    (Annotated[str, pydantic.Field(pattern="^a$")], '"a"', "a", '"a\\n"'),
    (Annotated[Decimal, pydantic.Field(decimal_places=1)], "1.5", Decimal("1.5"), "1.55"),
    (pydantic.constr(strip_whitespace=True, min_length=1), '" a "', "a", '" "'),
    (Annotated[str, pydantic.AfterValidator(int)], '"1"', 1, '"a"'),
    (Annotated[int | None, msgspec.Meta(gt=0)], "null", None, "0"),
    (Annotated[int | float, annotated_types.Gt(0)] | str, "0.5", 0.5, "-1"),
    (Positive | Annotated[int, msgspec.Meta(lt=-5)], "-6", -6, "-5"),
    (list[Positive | None], "[1,null]", [1, None], "[1,0]"),
    (dict[Positive, Positive], '{"1":1}', {1: 1}, '{"0":1}'),
    (tuple[Positive, str], '[1,"a"]', (1, "a"), '[0,"a"]'),
    (Row, "[1]", Row(1), "[0]"),
    (Box[Positive], '{"content":1}', Box(1), '{"content":0}'),
    (TypeAliasType("Amount", Positive), "1", 1, "0"),
    (NewType("Amount", Positive), "1", 1, "0"),
]


@pytest.mark.parametrize("make_class", [make_dataclass, make_attrs_class, make_typed_dict])
@pytest.mark.parametrize(("hint", "valid_text", "expected", "invalid_text"), CONSTRAINT_CASES)
def test_parse_validates_constraint_of_field(make_class, hint, valid_text, expected, invalid_text):
    cls = make_class(hint)
    assert parse_arguments(f'{{"value":{valid_text}}}', cls) == cls(value=expected)
    with pytest.raises(OutputParseError, match=r"@ \$\.value"):
        parse_arguments(f'{{"value":{invalid_text}}}', cls)


def test_parse_error_names_constraint_and_path_of_root_type():
    with pytest.raises(OutputParseError, match=r"satisfies gt=0 @ \$\[1\]$"):
        parse_arguments("[1,0]", Annotated[list[Positive], {"unhashable": True}])


def test_parse_validates_constraint_of_field_with_attrs_converter():
    class Tags(list):
        pass

    hint = Annotated[Tags, annotated_types.MinLen(1)]
    cls = attrs.make_class("Record", {"value": attrs.field(type=hint, converter=Tags)})
    assert parse_arguments('{"value":[1.5]}', cls).value == [1.5]
    with pytest.raises(OutputParseError, match="min_length=1"):
        parse_arguments('{"value":[]}', cls)


def test_parse_accepts_pydantic_discriminator_on_union_of_dataclasses():
    first, second = make_dataclass(Literal["a"]), make_dataclass(Literal["b"])
    hint = Annotated[first | second, pydantic.Field(discriminator="value")]
    assert parse_arguments('{"value":"b"}', hint) == second("b")


@pytest.mark.parametrize("alias", [pydantic.Field(alias="from"), cattrs.override(rename="from")])
@pytest.mark.parametrize("make_class", [make_dataclass, make_attrs_class, make_typed_dict])
def test_parse_reads_field_from_its_alias(make_class, alias):
    cls = make_class(Annotated[int, alias])
    assert parse_arguments('{"from":1}', cls) == cls(value=1)
    with pytest.raises(OutputParseError):
        parse_arguments('{"value":"unvalidated"}', cls)


def test_reply_writes_serialization_alias_and_omits_excluded_fields():
    @dataclasses.dataclass
    class Account:
        name: Annotated[str, pydantic.Field(validation_alias="in", serialization_alias="out")]
        is_admin: Annotated[bool, cattrs.override(omit=True)] = False
        token: Annotated[str, pydantic.Field(exclude=True)] = ""

    account = parse_arguments('{"in":"a","is_admin":true,"token":"t"}', Account)
    assert account == Account("a", is_admin=False, token="t")
    assert encode_output(account) == '{"out":"a"}'


@pytest.mark.parametrize(
    ("cls", "expected_message"),
    [
        (make_dataclass(Annotated[int, pydantic.BeforeValidator(int)]), "BeforeValidator"),
        (make_dataclass(Annotated[int, pydantic.Field(validation_alias=pydantic.AliasPath("a"))]), "a str"),
        (make_dataclass(Annotated[int, cattrs.override(struct_hook=max)]), "struct_hook"),
        (dataclasses.make_dataclass("Record", [("value", int, pydantic.Field(gt=0))]), "default of field"),
        (make_struct(list[pydantic.PositiveInt]), "would ignore Gt"),
        (make_struct(Annotated[int, pydantic.Field(alias="a")]), "would ignore"),
        (make_model(Positive), "would ignore msgspec.Meta"),
        (make_model(make_dataclass(Annotated[int, cattrs.override(rename="a")])), "would ignore"),
        (
            TypedDict("Record", {"a": int, "b": Annotated[int, cattrs.override(rename="a")]}),
            "JSON key 'a'",
        ),
    ],
)
def test_parse_rejects_class_whose_option_would_be_ignored(cls, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        parse_arguments('{"value":1}', cls)


def test_parse_accepts_foreign_metadata_that_is_only_documentation():
    struct = make_struct(Annotated[int, pydantic.Field(description="d")])
    model = make_model(Annotated[int, msgspec.Meta(description="d")])
    assert [parse_arguments('{"value":1}', cls).value for cls in (struct, model)] == [1, 1]


class Closed(TypedDict, closed=True):
    count: int


class ClosedSubclass(Closed):
    pass


class Extensible[T](TypedDict, extra_items=ReadOnly[T]):
    count: int


class ExtensibleSubclass(Extensible[Positive]):
    pass


@pytest.mark.parametrize("cls", [Closed, ClosedSubclass, Extensible[Never]])
def test_parse_rejects_unknown_key_of_closed_typed_dict(cls):
    assert parse_arguments('{"count":1}', cls) == {"count": 1}
    with pytest.raises(OutputParseError, match="unknown field `role`"):
        parse_arguments('{"count":1,"role":"admin"}', cls)


@pytest.mark.parametrize(
    "cls", [Extensible[int], ExtensibleSubclass, TypedDict("Quoted", {"count": int}, extra_items="int")]
)
def test_parse_validates_extra_items_of_typed_dict(cls):
    assert parse_arguments('{"count":1,"other":2}', cls) == {"count": 1, "other": 2}
    with pytest.raises(OutputParseError, match=r"got `str` @ \$\.role"):
        parse_arguments('{"count":1,"role":"admin"}', cls)


@pytest.mark.parametrize("make_class", [make_dataclass, make_typed_dict, make_struct, make_model])
def test_parse_and_reply_release_least_recently_used_class(make_class):
    def round_trip_new_class():
        cls = make_class(tuple[int, Any])
        assert encode_output(parse_arguments('{"value":[1,2]}', cls)) == '{"value":[1,2]}'
        return weakref.ref(cls)

    references = [round_trip_new_class() for _ in range(300)]
    gc.collect()
    assert references[0]() is None
    assert not [name for name in linecache.cache if name.startswith("<cattrs") and "Fields" in name]
