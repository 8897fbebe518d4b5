"""Candidate strings and numbers for the conjunction of several JSON Schemas."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count
from typing import Any

from .._framing import Json
from .patterns import generate_match

MAX_SIZE = 100_000

_PATTERN_VARIANT_COUNT = 64
# `index` makes the values distinct, and `padding` extends them to `minLength`.
_FORMAT_TEMPLATES = {
    "date-time": "{year}-01-02T03:04:05Z",
    "date": "{year}-01-02",
    "time": "03:04:05.{index}Z",
    "duration": "P{index}D",
    "email": "user{index}{padding}@example.com",
    "idn-email": "user{index}{padding}@example.com",
    "hostname": "host{index}{padding}.example.com",
    "idn-hostname": "host{index}{padding}.example.com",
    "ipv4": "192.0.2.{index}",
    "ipv6": "2001:db8::{index}",
    "uri": "https://example.com/{index}{padding}",
    "url": "https://example.com/{index}{padding}",
    "iri": "https://example.com/{index}{padding}",
    "uri-reference": "/{index}{padding}",
    "iri-reference": "/{index}{padding}",
    "json-pointer": "/{index}{padding}",
    "relative-json-pointer": "{index}",
    "uuid": "00000000-0000-4000-8000-{index:012}",
}


def collect_values(schemas: list[Json], keyword: str) -> list[Any]:
    """Return the value of `keyword` in each of `schemas` that has it."""
    return [schema[keyword] for schema in schemas if keyword in schema]


def iter_strings(schemas: list[Json]) -> Iterator[str]:
    min_length = int(max(collect_values(schemas, "minLength"), default=0))
    max_length = int(min([*collect_values(schemas, "maxLength"), MAX_SIZE]))
    if min_length > max_length:
        return
    formats = [name for name in collect_values(schemas, "format") if name in _FORMAT_TEMPLATES]
    patterns = collect_values(schemas, "pattern")
    for format_name in formats:
        template = _FORMAT_TEMPLATES[format_name]
        for index in range(1, 255):
            length = len(template.format(index=index, year=2024 + index, padding=""))
            yield template.format(index=index, year=2024 + index, padding="a" * (min_length - length))
    if formats:  # The validator checks few formats, so it would accept a wrong candidate.
        return
    yield "example".ljust(min_length, "x")[:max_length]
    for variant in range(_PATTERN_VARIANT_COUNT):
        for pattern in patterns:
            text = generate_match(pattern, max(min_length, 1), variant)
            yield from (text, text.ljust(min_length, "x"), text.rjust(min_length, "x"))
    if not patterns:
        for index in range(2, 1000):
            yield f"example{index}".rjust(min_length, "x")[-max_length:]


def iter_numbers(schemas: list[Json], *, is_integer: bool) -> Iterator[int | float]:
    def collect_fractions(*keywords: str) -> list[Fraction]:
        values = [value for keyword in keywords for value in collect_values(schemas, keyword)]
        return [Fraction(str(value)) for value in values if not isinstance(value, bool)]

    lower = max(collect_fractions("minimum", "exclusiveMinimum"), default=None)
    upper = min(collect_fractions("maximum", "exclusiveMaximum"), default=None)
    divisors = collect_fractions("multipleOf")
    steps = divisors + [Fraction(1)] if is_integer or not divisors else divisors
    step = Fraction(
        math.lcm(*(value.numerator for value in steps)), math.gcd(*(value.denominator for value in steps))
    )
    first_factor = 1 if lower is None else max(1, math.ceil(lower / step))
    if upper is not None:
        first_factor = min(first_factor, math.floor(upper / step))

    def is_in_range(value: Fraction) -> bool:
        return (lower is None or value >= lower) and (upper is None or value <= upper)

    for offset in range(1000):
        for factor in dict.fromkeys((first_factor + offset, first_factor - offset)):
            if is_in_range(value := factor * step):
                yield int(value) if value.denominator == 1 else float(value)
    if not is_integer and not divisors:
        start = first_factor * step if lower is None else lower
        end = start + 1 if upper is None else upper
        for denominator in count(2) if start < end else ():
            yield float(start + (end - start) / denominator)
        yield float(start)
