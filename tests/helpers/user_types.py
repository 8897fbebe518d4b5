"""Users' classes of each supported library, and functions that parse and encode them."""

import dataclasses
import enum
import typing
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

import attrs
import cattrs
import msgspec
import pydantic

from streamproto import parse
from tests.helpers.builders import (
    encode_numbered,
    make_call_events,
    make_message_events,
    make_response_events,
)


def make_text_result(text, **options):
    return parse(encode_numbered(make_response_events(*make_message_events(text), **options)))


def parse_function_call(arguments="{}"):
    return parse(encode_numbered(make_response_events(*make_call_events(arguments)))).calls[0]


def encode_reply_output(value):
    return parse_function_call().reply(value)["output"]


class Color(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    LOW = 1


class Rank(enum.Enum):
    FIRST = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class StringSubclass(str):
    pass


class UnsupportedClass:
    pass


@dataclasses.dataclass
class Inner:
    size: float = 0.0


@attrs.define
class Outer:
    ok: bool = True
    count: int | None = None
    tags: list[str] = attrs.Factory(list)
    pair: tuple[str, int] = ("", 0)
    inner: Inner | None = None
    level: Literal[1, 2] = 1
    color: Color = Color.RED
    either: int | str = 0


class NamedDict(TypedDict):
    name: str


class Point(NamedTuple):
    x: int
    y: int = 0


class Model(pydantic.BaseModel):
    user_id: int = pydantic.Field(0, alias="userId", ge=0)

    @pydantic.field_validator("user_id")
    @classmethod
    def reject_thirteen(cls, value):
        if value == 13:
            raise ValueError("must not be 13")
        return value


@pydantic.dataclasses.dataclass
class PydanticDataclass:
    user_id: int = pydantic.Field(default=0, alias="userId", ge=0)


class StrictModel(pydantic.BaseModel, strict=True):
    day: date


class Struct(msgspec.Struct, rename="camel", frozen=True):
    user_id: Annotated[int, msgspec.Meta(ge=0)] = 0


class StructWithModels(msgspec.Struct, tag=True):
    models: list[Model]
    checked: PydanticDataclass
    price: Decimal
    day: date


class ModelWithStructs(pydantic.BaseModel, arbitrary_types_allowed=True):
    structs: list[Struct] = pydantic.Field(alias="all")


@dataclasses.dataclass
class MixedRecord:
    model: Model | None
    checked: list[PydanticDataclass]
    structs: dict[str, Struct]


@dataclasses.dataclass
class Directory:
    files: list[File]


@attrs.define
class File:
    archive: Directory | None = None


class Thread(TypedDict):
    replies: NotRequired[list[Thread]]


@dataclasses.dataclass
class LinkedNode:
    next: typing.Self | None = None


@dataclasses.dataclass
class Box[T]:
    content: T


@dataclasses.dataclass
class DateBox[T](Box[date]):
    labels: list[T]


class Page[T](TypedDict):
    rows: list[T]


@dataclasses.dataclass
class RenamedField:
    converter: Annotated[str, cattrs.override(rename="from"), ["unhashable"]]


@dataclasses.dataclass
class Pet:
    name: str


@dataclasses.dataclass
class Cat:
    name: str
    lives: int


@dataclasses.dataclass
class Add:
    op: Literal["+"]
    left: Add | Negate | int


@dataclasses.dataclass
class Negate:
    op: Literal["-"]
    left: Add | Negate | int


type Tree = "int | list[Tree]"
type Pair[T] = tuple[T, T]
