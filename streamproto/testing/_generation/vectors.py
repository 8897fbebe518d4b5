"""Test vectors for clients in any language: SSE bodies, and the result that each one should give."""

from collections.abc import Iterator
from itertools import product

import attrs

from ... import rules
from .._dialects import CANONICAL_SERVER, SERVERS
from .._framing import Json
from .expectation import Expectation
from .faults import FAULTS, OPT_IN_RULES, draw_faulty_body
from .items import ITEM_KINDS
from .source import SeededSource
from .streams import OUTCOMES, StreamOptions, draw_stream

_COUNT_PER_OUTCOME = {"completed": 10, "incomplete": 3, "failed": 3}
_COUNT_PER_RULE = 3


@attrs.frozen
class Vector:
    """A file's relative `path` and `body`, and its `entry` in `expected.json`."""

    path: str
    body: bytes
    entry: Json


def generate_vectors(seed: int) -> Iterator[Vector]:
    """Yield the vectors of `seed`. Each has its own source, so a new dialect or rule changes no other."""
    for server, outcome in product(SERVERS, OUTCOMES):
        for index in range(_COUNT_PER_OUTCOME[outcome]):
            path = f"valid/{server}-{outcome}-{index}.sse"
            yield _draw_valid_vector(seed, path, server, outcome, ITEM_KINDS, any_framing=index % 2 == 1)
    for item_kind in ITEM_KINDS:
        path = f"valid/{CANONICAL_SERVER}-item-{item_kind}.sse"
        yield _draw_valid_vector(seed, path, CANONICAL_SERVER, "completed", (item_kind,), any_framing=False)
    for rule, index in product(FAULTS, range(_COUNT_PER_RULE)):
        if rule not in OPT_IN_RULES:
            path = f"faulty/{rule.name}-{index}.sse"
            body, expected = draw_faulty_body(SeededSource(f"{seed}/{path}"), rule.name)
            strict = "raises" if rule.severity is rules.Severity.ERROR else "passes"
            yield Vector(path, body, _build_entry(expected, strict) | {"rule": rule.name})


def _draw_valid_vector(
    seed: int, path: str, server: str, outcome: str, item_kinds: tuple[str, ...], *, any_framing: bool
) -> Vector:
    options = StreamOptions(
        servers=[server],
        outcomes=[outcome],
        item_kinds=list(item_kinds),
        min_items=1,
        max_items=5,
        overlap=True,
        any_framing=any_framing,
    )
    stream = draw_stream(SeededSource(f"{seed}/{path}"), options)
    return Vector(path, stream.body, _build_entry(stream.expected, "passes") | {"server": server})


def _build_entry(expected: Expectation, strict: str) -> Json:
    calls = [{"name": call["name"], "arguments": call["arguments"]} for call in expected.calls]
    return {"outcome": expected.outcome, "text": expected.text, "calls": calls, "strict": strict}
