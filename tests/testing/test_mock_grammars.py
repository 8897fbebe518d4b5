"""The mock model derives a custom tool's input from its grammar, or rejects the grammar."""

import pytest

from streamproto.server import RequestRefused
from streamproto.testing._mock.grammars import generate_sentence

EXPRESSION_GRAMMAR = """
?start: sum  // left recursion comes first
sum: sum "+" term -> add
   | term
term: "(" sum ")" | INT "*" NAME
NAME.2: /[x-z]+/i
%import common.INT
"""


@pytest.mark.parametrize(
    ("syntax", "definition", "expected_text"),
    [
        ("regex", r"(SELECT|DROP) \d{2}", "SELECT 00"),
        ("lark", EXPRESSION_GRAMMAR, "1*x"),
        ("lark", r'start: "a\n" ["b"] ("c" | "d")+ "e"* "0".."9" ~ 2..4 "//"', "a\nc00//"),
    ],
)
def test_generate_sentence_returns_derivation(syntax, definition, expected_text):
    assert generate_sentence(syntax, definition, "format") == expected_text


@pytest.mark.parametrize(
    ("syntax", "definition"),
    [
        ("regex", "(?!a)a"),
        ("regex", "("),
        ("lark", 'start: "a" start'),
        ("lark", 'start: ("a"'),
        ("lark", "start: undefined"),
        ("lark", 'start: ("a" ~ 9999) ~ 9999'),
        ("ebnf", "a"),
    ],
)
def test_generate_sentence_rejects_grammar_without_derivation(syntax, definition):
    with pytest.raises(RequestRefused, match="cannot satisfy the grammar in format"):
        generate_sentence(syntax, definition, "format")
