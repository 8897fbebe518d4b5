"""The two guarantees of `Redactor`: no secret remains, and nothing else changes."""

import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproto import Redactor, ResponseWriter
from streamproto.testing import streams
from tests.helpers.builders import make_call_events, make_message_events, make_response_events
from tests.helpers.redaction import find_leaks, join_deltas, parse_events, redact_events

# Few letters make overlaps and near matches frequent, and the protocol's own names have none of these.
LETTERS = "ЖЯ"
JSON_CHARACTERS = 'ЖЖЯЯ/"\\\n🎉'
SEEDS = range(2)


def draw_text(rng, alphabet, min_length, max_length):
    return "".join(rng.choices(alphabet, k=rng.randint(min_length, max_length)))


def split_randomly(rng, text):
    offsets = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, len(text))))
    return [text[start:end] for start, end in zip([0, *offsets], [*offsets, len(text)], strict=True)]


def interleave_randomly(rng, event_lists):
    """Merge the events of several items, which are still added in their order."""
    events = [event_list.pop(0) for event_list in event_lists]
    while event_lists := [event_list for event_list in event_lists if event_list]:
        events.append(rng.choice(event_lists).pop(0))
    return events


def replace_naively(text, secrets):
    """Replace each group of overlapping occurrences."""
    spans = [
        (i, i + len(secret)) for secret in secrets for i in range(len(text)) if text.startswith(secret, i)
    ]
    output = ""
    offset = 0
    for start, end in sorted(spans):
        if start >= offset:
            output += text[offset:start] + "[REDACTED]"
        offset = max(offset, end)
    return output + text[offset:]


def encode_with_random_escapes(rng, text):
    def encode_character(character):
        if rng.random() < 0.3:
            return "".join(f"\\u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())
        return "\\/" if character == "/" else json.dumps(character, ensure_ascii=False)[1:-1]

    return '"' + "".join(map(encode_character, text)) + '"'


def get_rules(events):
    return {violation.rule for violation in parse_events(events).violations}


@given(
    streams(text=st.text(LETTERS + " ", max_size=3)),
    st.lists(st.text(LETTERS, min_size=1, max_size=4), min_size=1, max_size=2),
)
def test_redactor_on_any_dialect_leaves_no_secret_and_adds_no_violation(example, secrets):
    output = redact_events(example.events, secrets)
    result = parse_events(output)
    assert find_leaks(output, secrets) == []
    assert get_rules(output) <= get_rules(example.events)
    assert (result.outcome, len(result.calls)) == (example.outcome, len(example.calls))


@given(streams())
def test_redactor_with_only_prefixes_of_a_secret_preserves_every_value(example):
    output = redact_events(example.events, ["a wordЖЯЖ", "é\nЖЯЖ"])
    assert parse_events(output).output == parse_events(example.events).output
    assert {key: text for key, text in join_deltas(output).items() if text} == {
        key: text for key, text in join_deltas(example.events).items() if text
    }


@given(streams(text=st.text("ab ", max_size=4)), st.sampled_from(["e", "t", "_", "1", "id", "."]))
def test_redactor_with_a_secret_inside_protocol_names_keeps_the_stream_valid(example, secret):
    result = parse_events(redact_events(example.events, [secret]))
    expected = parse_events(example.events)
    assert result.outcome == expected.outcome
    assert list(map(type, result.output)) == list(map(type, expected.output))


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_on_any_split_and_truncation_equals_naive_replacement(seed):
    rng = random.Random(seed)
    for _ in range(200):
        secrets = [draw_text(rng, LETTERS, 1, 5) for _ in range(rng.randint(1, 3))]
        text = draw_text(rng, LETTERS * 3 + " ", 1, 20)
        fragments = split_randomly(rng, text)
        events = make_response_events(*make_message_events(*fragments))
        output = redact_events(events, secrets)
        result = parse_events(output)
        assert (result.text, result.violations) == (replace_naively(text, secrets), [])

        delta_count = rng.randint(1, len(fragments))
        truncated_output = redact_events(events[: 3 + delta_count], secrets)
        expected_text = replace_naively("".join(fragments[:delta_count]), secrets)
        assert list(join_deltas(truncated_output).values()) == [expected_text]


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_on_interleaved_messages_leaves_no_secret_in_their_concatenation(seed):
    rng = random.Random(seed)
    for _ in range(150):
        secrets = [draw_text(rng, LETTERS, 2, 5) for _ in range(rng.randint(1, 2))]
        event_lists = [
            make_message_events(
                *split_randomly(rng, draw_text(rng, LETTERS, 0, 4)),
                id=f"msg_{index}",
                index=index,
                phase=rng.choice(["commentary", "final_answer"]),
            )
            for index in range(rng.randint(2, 5))
        ]
        events = make_response_events(*interleave_randomly(rng, event_lists))
        events[-1]["response"]["output"].sort(key=lambda item: item["id"])
        output = redact_events(events, secrets)
        assert find_leaks(output, secrets) == []
        assert get_rules(output) <= get_rules(redact_events(events, []))


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_on_escaped_arguments_leaves_valid_json_without_a_secret(seed):
    rng = random.Random(seed)
    for _ in range(200):
        secret = "Ж" + draw_text(rng, JSON_CHARACTERS, 0, 2)
        if rng.random() < 0.5:
            secret = secret[::-1]
        texts = [draw_text(rng, [*JSON_CHARACTERS, secret], 0, 5) for _ in range(2)]
        if rng.random() < 0.3:
            texts[1] = encode_with_random_escapes(rng, texts[1])
        arguments = "[{},{},7]".format(*(encode_with_random_escapes(rng, text) for text in texts))
        output = redact_events(
            make_response_events(*make_call_events(*split_randomly(rng, arguments))), secret
        )
        result = parse_events(output)
        assert (find_leaks(output, [secret]), result.violations) == ([], [])
        assert json.loads(result.calls[0].arguments)[2:] == [7]
        if "Ж" not in texts[0]:
            assert json.loads(result.calls[0].arguments)[0] == texts[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_with_a_secret_in_numbers_or_across_punctuation_leaves_valid_json(seed):
    rng = random.Random(seed)
    for _ in range(200):
        elements = rng.choices([7878, -8.7e78, "78", "a\n87", True, [], 9], k=4)
        arguments = json.dumps({"k": elements}, separators=(",", ":"))
        secret = rng.choice(["78", "878", "7,", "[78", "rue", "n87", "8,7", "-8", '8,"', '":[7'])
        events = make_response_events(*make_call_events(*split_randomly(rng, arguments)))
        result = parse_events(redact_events(events, secret))
        redacted_arguments = result.calls[0].arguments
        assert secret not in redacted_arguments and result.violations == []
        assert len(json.loads(redacted_arguments)["k"]) == 4
        assert secret in arguments or redacted_arguments == arguments


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_with_any_replacement_forms_no_new_secret(seed):
    rng = random.Random(seed)
    for _ in range(200):
        secrets = [draw_text(rng, "ab*#", 1, 3) for _ in range(rng.randint(1, 3))]
        redactor = Redactor(secrets, replacement=draw_text(rng, "ab*c", 1, 3))
        output = redactor.redact_text(draw_text(rng, "ab*#", 0, 20))
        assert not re.search("|".join(map(re.escape, secrets)), output)


@pytest.mark.parametrize("seed", SEEDS)
def test_redactor_leaves_no_secret_in_joined_logprobs(seed):
    rng = random.Random(seed)
    for _ in range(60):
        secret = draw_text(rng, LETTERS, 2, 4)
        writer = ResponseWriter(model="m")
        events = writer.start()
        for _ in range(3):
            for token in filter(None, split_randomly(rng, draw_text(rng, LETTERS + " ", 1, 5))):
                logprob = {"token": token, "logprob": -1, "bytes": list(token.encode()), "top_logprobs": []}
                events += writer.text(token, logprobs=[logprob])
            events += writer.end_part()
        events += writer.complete()
        output = redact_events(events, secret)
        for event_type in "response.output_text.delta", "response.output_text.done":
            source_logprobs, logprobs = (
                [logprob for event in stream if event.type == event_type for logprob in event.logprobs]
                for stream in (events, output)
            )
            assert secret not in "".join(logprob.token for logprob in logprobs)
            assert secret.encode() not in b"".join(bytes(logprob.bytes) for logprob in logprobs)
            assert secret in writer.result.text or logprobs == source_logprobs
