"""`assert_conforms`, argument validation, and the optional dependency on Hypothesis."""

import subprocess
import sys

import pytest

from streamproto import UsageError
from streamproto.testing import (
    assert_conforms,
    faulty_streams,
    streams,
)
from tests.helpers.builders import HELLO_EVENTS, encode_numbered
from tests.helpers.paths import CAPTURES


def test_assert_conforms_raises_for_violations_selected_by_fail_on_and_ignore():
    body = CAPTURES["hermes-text"]
    assert_conforms(body)
    assert_conforms(body.decode(), fail_on="warning", ignore=["part-events-missing", "id-changed"])
    with pytest.raises(AssertionError, match="(?s)part-events-missing.*IndexError.*id-changed"):
        assert_conforms([body], fail_on="warning")
    with pytest.raises(AssertionError, match="truncated"):
        assert_conforms(encode_numbered(HELLO_EVENTS[:-1]))


@pytest.mark.parametrize(
    ("function", "arguments", "expected_pattern"),
    [
        (streams, {"server": "x"}, r"server must be one or more of openai, .* got \['x'\]"),
        (streams, {"server": "hermes", "items": "refusal"}, r"server=\['hermes'\] .* items=\['refusal'\]"),
        (faulty_streams, {"rule": "x"}, r"rule must be one or more of .* got \['x'\]"),
        (faulty_streams, {"rule": "truncated", "severity": "warning"}, r"'truncated'.* severity='warning'"),
        (assert_conforms, {"body": b"", "ignore": ["x"]}, "no rule is named 'x'"),
    ],
)
def test_invalid_argument_error_names_parameter_and_value(function, arguments, expected_pattern):
    with pytest.raises(UsageError, match=expected_pattern):
        function(**arguments)


def test_only_strategies_require_hypothesis():
    program = """
import sys
sys.modules["hypothesis"] = None
from streamproto.testing import ScriptedServer, assert_conforms
assert_conforms(ScriptedServer(["Hi"], server="hermes").body())
print("conforms")
from streamproto.testing import streams
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.stdout == "conforms\n"
    assert "streamproto[testing]" in process.stderr
