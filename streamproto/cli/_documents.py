"""Parses a JSON or YAML file into plain values: dicts with string keys, lists, scalars and bytes."""

import json
import re
from collections.abc import Iterator

from .._json.structure import exceeds_value_count
from ._chunks import CaptureFormatError

MAX_JSON_VALUES = 10_000_000

_MAX_INTEGER_DIGITS = 100
_JSON_START = re.compile(rb"\s*[\[{]")
_DOCUMENT_SEPARATOR = re.compile(r"[\s,\ufeff]*")


def iterate_documents(data: bytes) -> Iterator[object]:
    """Yield each JSON value or YAML document in `data`.

    Raises:
        CaptureFormatError: `data` is malformed or exceeds a limit, or PyYAML is required and missing.
    """
    if _JSON_START.match(data):
        return iterate_json_documents(data)
    try:
        from ._yaml import iterate_yaml_documents
    except ImportError:
        message = "a YAML cassette requires PyYAML: install streamproto[yaml], or PyYAML"
        raise CaptureFormatError(message) from None
    return iterate_yaml_documents(data)


def iterate_json_documents(data: bytes) -> Iterator[object]:
    """Yield consecutive JSON values, such as those of JSON Lines.

    Raises:
        CaptureFormatError: `data` is malformed, or exceeds a limit.
    """
    if exceeds_value_count(data, MAX_JSON_VALUES):
        raise CaptureFormatError(f"the JSON has more than {MAX_JSON_VALUES} values")
    text = data.decode(errors="surrogateescape")
    decoder = json.JSONDecoder(parse_int=_parse_integer)
    end = 0
    while (separator := _DOCUMENT_SEPARATOR.match(text, end)) and separator.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, separator.end())
        except RecursionError:
            raise CaptureFormatError("the JSON is nested deeper than Python's stack allows") from None
        except json.JSONDecodeError as error:
            location = f"line {error.lineno}, column {error.colno}"
            raise CaptureFormatError(f"the JSON is malformed or truncated at {location}") from None
        yield document


def _parse_integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_INTEGER_DIGITS else digits  # int() takes quadratic time
