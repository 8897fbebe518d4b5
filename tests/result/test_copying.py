"""`copy.deepcopy` and `pickle` preserve a `Result`, also inside an exception."""

import copy
import pickle

import pytest

from streamproto import ResponseError, parse
from tests.helpers.builders import HELLO_EVENTS, encode_numbered
from tests.helpers.paths import CAPTURES


@pytest.mark.parametrize("mode", ["tolerant", "repair"])
@pytest.mark.parametrize("copy_object", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(
    "body",
    [encode_numbered(HELLO_EVENTS[:4]), CAPTURES["hermes-tools"], CAPTURES["litellm-calls"]],
    ids=["truncated", "hermes-tools", "litellm-calls"],
)
def test_copied_result_equals_original(body, copy_object, mode):
    def get_result_fields(result):
        return (
            result.outcome,
            result.text,
            result.calls,
            result.response,
            result.violations,
            result.to_input(),
        )

    result = parse(body, mode=mode)
    assert result.text or result.calls
    assert get_result_fields(copy_object(result)) == get_result_fields(result)
    assert get_result_fields(copy_object(ResponseError("reason", result)).result) == get_result_fields(result)
