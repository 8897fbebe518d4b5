"""Generates a coding agent's turns: one short call, and three echoes of the tools and instructions."""

import json
import random

from .generated import add_obfuscation, create_writer, encode_body
from .streams import JsonObject, Stream

_TURN_COUNT = 20
_INSTRUCTION_BYTES = 20_000
_CHARACTERS_PER_DELTA = 4  # about one token

_NOUNS = "file patch branch test command directory diff module symbol commit sandbox pattern".split()  # noqa: SIM905
_VERBS = "read edit search run list format review move create inspect".split()  # noqa: SIM905
_PLAIN_TEMPLATES = (
    "Before you {verb} a {noun}, make sure that you understand the {other} that it belongs to.",
    "Keep each change as small as the task allows, and follow the style of the surrounding {noun}.",
    "When the {noun} is too large to {verb} at once, work through it in parts and say what is left.",
    "Do not {verb} a {noun} that the user has not mentioned unless the {other} depends on it.",
    "The result lists every matching {noun}, newest first, and stops after {number} entries.",
)
_MARKDOWN_TEMPLATES = (
    "Prefer `{verb}_{noun}` to a shell command, since it reports the {other} too.",
    'If the user says "{verb} the {noun}", ask which {other} they mean.',
    "**Never** {verb} a {noun} outside the workspace — the user’s approval comes first.",
    "Cite it as [{noun}](src/{other}.py:{number}), or as `src\\{other}.py` on Windows.",
    "Go {noun} → {other}, and mark each finished step with ✓ (完了).",
)
_CODE_TEMPLATES = (
    '```json\n{{"{noun}": "src/{other}.py", "lines": [1, {number}], "options": {{"{verb}": true}}}}\n```',
    '```ts\nfunction {verb}({noun}: string[]) {{\n\tif (!{noun}[0]) {{ throw Error("no {other}"); }}\n}}```',
    "```sh\nrg -n '\\b{noun}\\w+\\(' \"${{ROOT}}/{other}\" | head -{number}\n```",
)


def _fill_template(rng: random.Random, templates: tuple[str, ...]) -> str:
    noun, other_noun = rng.sample(_NOUNS, 2)
    template = rng.choice(templates)
    return template.format(noun=noun, other=other_noun, verb=rng.choice(_VERBS), number=rng.randint(2, 500))


def generate_paragraph(rng: random.Random, max_sentences: int) -> str:
    sentences = []
    for _ in range(rng.randint(1, max_sentences)):
        templates = _MARKDOWN_TEMPLATES if rng.random() < 0.3 else _PLAIN_TEMPLATES
        sentences.append(_fill_template(rng, templates))
    return " ".join(sentences)


def generate_section(rng: random.Random) -> str:
    blocks = [generate_paragraph(rng, max_sentences=4)]
    if rng.random() < 0.5:
        list_items = [f"- {generate_paragraph(rng, max_sentences=1)}" for _ in range(rng.randint(2, 6))]
        blocks.append("\n".join(list_items))
    if rng.random() < 0.3:
        blocks.append(_fill_template(rng, _CODE_TEMPLATES))
    return "\n\n".join(blocks)


def _generate_instructions(rng: random.Random) -> str:
    text = "You are a coding agent that works in the user's repository."
    while len(text.encode()) < _INSTRUCTION_BYTES:
        text += f"\n\n## How to {rng.choice(_VERBS)} a {rng.choice(_NOUNS)}\n\n{generate_section(rng)}"
    return text


def _generate_object_schema(rng: random.Random, max_depth: int) -> JsonObject:
    names = rng.sample(_NOUNS, rng.randint(1, 5))
    properties = {name: _generate_property_schema(rng, max_depth) for name in names}
    required = [name for name in properties if rng.random() < 0.6]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _generate_property_schema(rng: random.Random, max_depth: int) -> JsonObject:
    schemas: list[JsonObject] = [
        {"type": "string"},
        {"type": "boolean", "default": False},
        {"type": "integer", "minimum": 0},
        {"type": "string", "enum": rng.sample(_VERBS, 3)},
        {"anyOf": [{"type": "string"}, {"type": "null"}]},
        {"type": "array", "items": {"type": "string"}},
    ]
    if max_depth > 0 and rng.random() < 0.2:
        nested_schema = _generate_object_schema(rng, max_depth - 1)
        schemas = [nested_schema, {"type": "array", "items": nested_schema}]
    return rng.choice(schemas) | {"description": generate_paragraph(rng, max_sentences=1)}


def _generate_tool(rng: random.Random, name: str) -> JsonObject:
    return {
        "type": "function",
        "name": name,
        "description": generate_section(rng),
        "parameters": _generate_object_schema(rng, max_depth=2),
        "strict": False,
    }


def generate_agent_settings(rng: random.Random) -> JsonObject:
    """Return the `instructions` and the `tools` of a Responses request."""
    tool_names = rng.sample([f"{verb}_{noun}" for verb in _VERBS for noun in _NOUNS], rng.randint(15, 60))
    instructions = _generate_instructions(rng)
    return {"instructions": instructions, "tools": [_generate_tool(rng, name) for name in tool_names]}


def _generate_turn(rng: random.Random) -> Stream:
    settings = generate_agent_settings(rng)
    writer = create_writer(rng, **settings)
    paths = [f"src/{noun}.py" for noun in rng.sample(_NOUNS, rng.randint(1, 4))]
    arguments = json.dumps({"command": ["rg", "-n", rng.choice(_VERBS), *paths]})
    call_id = f"call_{rng.randbytes(12).hex()}"
    events = writer.start()
    for start in range(0, len(arguments), _CHARACTERS_PER_DELTA):
        delta = arguments[start : start + _CHARACTERS_PER_DELTA]
        events += writer.call(settings["tools"][0]["name"], delta, call_id=call_id)
    events += writer.complete(usage={"input_tokens": 18_000, "output_tokens": len(events)})
    return Stream.from_body(encode_body(add_obfuscation(rng, events)))


def generate_agent_turns(seed: int) -> list[Stream]:
    rng = random.Random(seed)
    return [_generate_turn(rng) for _ in range(_TURN_COUNT)]
