"""Properties of `Result` that combine several items or responses."""

from streamproto import decode, items
from tests.helpers.builders import make_message, make_text_delta
from tests.helpers.output_items import parse_output_items


def test_final_text_is_text_of_root_agent():
    agent_texts = ("Cheaper.", "/root/costs"), ("A.", "/root")
    result = parse_output_items(
        *(make_message(text, name, agent={"agent_name": name}) for text, name in agent_texts)
    )
    assert result.text == "Cheaper.A."
    assert result.final_text == "A."
    assert result.output[0].agent.agent_name == "/root/costs"
    assert decode(make_text_delta("a") | {"agent": {"agent_name": "/root"}}).agent == items.Agent(
        agent_name="/root"
    )


def test_result_joins_reasoning_texts_and_decodes_images():
    def make_reasoning_item(id, **parts):
        part_types = {"summary": "summary_text", "content": "reasoning_text"}
        part_lists = {
            key: [{"type": part_types[key], "text": text} for text in texts] for key, texts in parts.items()
        }
        return {"type": "reasoning", "id": id, **part_lists}

    image = {"type": "image_generation_call", "id": "ig", "result": "iVBORw=="}
    result = parse_output_items(
        make_reasoning_item("a", summary=["One", "Two"], content=["raw"]),
        make_reasoning_item("b", content=["Three"]),
        image,
    )
    assert result.reasoning == "One\n\nTwo\n\nThree"
    assert [item.data for item in result.images] == [b"\x89PNG"]


def test_sum_of_usages_adds_counts_and_unknown_numeric_fields():
    first_usage = {
        "input_tokens": 1,
        "output_tokens": 2,
        "input_tokens_details": {"cached_tokens": 1},
        "cost": 0.5,
    }
    second_usage = {
        "input_tokens": 10,
        "output_tokens": 20,
        "total_tokens": 30,
        "input_tokens_details": None,
        "cost": 1,
    }
    total = sum(
        parse_output_items(usage=usage).usage for usage in (first_usage, None, second_usage, first_usage)
    )
    assert total.input_tokens == 12
    assert total.total_tokens == 36
    assert total.input_tokens_details.cached_tokens == 2
    assert total["cost"] == 2
