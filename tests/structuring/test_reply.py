"""`reply(output)`: JSON encoding of users' objects."""

from datetime import date
from decimal import Decimal

import pytest

from streamproto import UsageError
from tests.helpers.user_types import (
    Box,
    Inner,
    Model,
    PydanticDataclass,
    StructWithModels,
    UnsupportedClass,
    encode_reply_output,
)


def test_reply_replaces_lone_surrogates_and_does_not_modify_output():
    assert encode_reply_output(Box({"\ud800": "é\udc00"})) == '{"content":{"\ufffd":"é\ufffd"}}'
    struct = StructWithModels([Model()], PydanticDataclass(), Decimal(1), date.min)
    encode_reply_output(struct)
    assert struct.models == [Model()]


def test_reply_raises_usage_error_for_unserializable_output():
    circular_list = []
    circular_list.append(circular_list)
    for value in UnsupportedClass(), Box(UnsupportedClass()), Inner, {(1, 2): 3}, circular_list:
        with pytest.raises(UsageError, match="cannot be written as JSON"):
            encode_reply_output(value)
