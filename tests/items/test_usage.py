"""`Usage` with Chat Completions field names."""

import attrs

from streamproto import parse
from streamproto.items import Usage
from tests.helpers.builders import encode_numbered, make_response_events

CHAT_USAGE = {
    "prompt_tokens": 12,
    "completion_tokens": 7,
    "prompt_tokens_details": {"cached_tokens": 4},
    "completion_tokens_details": {"reasoning_tokens": 3},
}


def parse_usage(fields):
    return parse(encode_numbered(make_response_events(usage=fields))).usage


def test_usage_reads_chat_completions_names_and_keeps_original_json():
    usage = parse_usage(CHAT_USAGE)
    assert (usage.input_tokens, usage.output_tokens) == (12, 7)
    assert (usage.input_tokens_details.cached_tokens, usage.output_tokens_details.reasoning_tokens) == (4, 3)
    assert usage.to_dict() == CHAT_USAGE


def test_usage_prefers_responses_name_unless_its_count_is_zero():
    usage = parse_usage(CHAT_USAGE | {"input_tokens": 0, "output_tokens": 9})
    assert (usage.input_tokens, usage.output_tokens) == (12, 9)


def test_usage_ignores_chat_completions_field_of_wrong_type():
    usage = parse_usage({"input_tokens": 0, "prompt_tokens": "12", "prompt_tokens_details": []})
    assert (usage.input_tokens, usage.output_tokens, usage.input_tokens_details) == (0, None, None)


def test_usage_sum_combines_both_naming_schemes():
    assert (parse_usage(CHAT_USAGE) + Usage(input_tokens=1, output_tokens=1)).to_dict() == {
        "input_tokens": 13,
        "output_tokens": 8,
        "total_tokens": 21,
        "input_tokens_details": {"cached_tokens": 4},
        "output_tokens_details": {"reasoning_tokens": 3},
    }


def test_evolved_usage_keeps_chat_completions_counts():
    usage = attrs.evolve(parse_usage(CHAT_USAGE), output_tokens=0)
    assert (usage.input_tokens, usage.output_tokens) == (12, 0)
