"""Loads YAML as JSON values and bytes. No tag constructs an object, and aliases and nesting are limited.

This is the only module that requires PyYAML. It is imported when a YAML file is read.
"""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ..limits import DEFAULT_LIMITS
from ._chunks import CaptureFormatError

MAX_NODES = 2_000_000
MAX_EXPANSION_RATIO = 50
"""The maximum size of a file with its aliases expanded, as a multiple of its own size."""

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BINARY_TAGS = ("tag:yaml.org,2002:binary", "!binary")
_JSON_LITERAL = re.compile(r"null|true|false|-?(?:0|[1-9][0-9]{0,18})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")


def iterate_yaml_documents(data: bytes) -> Iterator[object]:
    """Yield each document in `data`.

    Raises:
        CaptureFormatError: `data` is malformed, or exceeds a limit.
    """
    try:
        yield from _build_documents(data)
    except yaml.reader.ReaderError as error:
        message = f"the YAML has invalid UTF-8 or a control character at offset {error.position}"
        raise CaptureFormatError(message) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # PyYAML's own message quotes the file
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise CaptureFormatError(f"the YAML is malformed or truncated{location}") from None


def _build_documents(data: bytes) -> Iterator[object]:
    """Build values from the parser's events, because libyaml's composer overflows the C stack if nested."""
    expanded_size = 0
    max_expanded_size = MAX_EXPANSION_RATIO * len(data) + 10_000
    value_and_size_by_anchor: dict[str | None, tuple[object, int]] = {}
    # The anchor, the children so far, and `expanded_size` at the start of each unfinished collection.
    open_collections: list[tuple[str | None, list[object], int]] = []
    for event_count, event in enumerate(yaml.parse(data, _SafeLoader)):
        if event_count > MAX_NODES:
            raise CaptureFormatError(f"the YAML has more than {MAX_NODES} values")
        if isinstance(event, yaml.CollectionStartEvent):
            if len(open_collections) == DEFAULT_LIMITS.max_depth:
                raise CaptureFormatError(f"the YAML is nested deeper than {DEFAULT_LIMITS.max_depth} levels")
            # An alias inside its own anchor expands infinitely.
            value_and_size_by_anchor[event.anchor] = None, max_expanded_size
            open_collections.append((event.anchor, [], expanded_size))
            expanded_size += 1
            continue
        if isinstance(event, yaml.ScalarEvent):
            value = _convert_scalar(event)
            expanded_size += len(event.value) + 1
            value_and_size_by_anchor[event.anchor] = value, len(event.value) + 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, children, start_size = open_collections.pop()
            value = _build_mapping(children) if isinstance(event, yaml.MappingEndEvent) else children
            value_and_size_by_anchor[anchor] = value, expanded_size - start_size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in value_and_size_by_anchor:
                raise yaml.MarkedYAMLError(problem_mark=event.start_mark)  # type: ignore[arg-type]
            value, size = value_and_size_by_anchor[event.anchor]
            expanded_size += size
        else:
            continue

        if expanded_size > max_expanded_size:
            raise CaptureFormatError(
                f"aliases expand the YAML to more than {MAX_EXPANSION_RATIO} times its size"
            )
        if open_collections:
            open_collections[-1][1].append(value)
        elif value is not None:
            yield value


def _convert_scalar(event: yaml.ScalarEvent) -> object:
    if event.tag in _BINARY_TAGS:
        return base64.b64decode(event.value)
    is_plain = event.implicit[0]
    if is_plain and event.value in ("", "~"):
        return None
    return json.loads(event.value) if is_plain and _JSON_LITERAL.fullmatch(event.value) else event.value


def _build_mapping(children: list[object]) -> dict[str, object]:
    """Return the mapping of alternating keys and values. Every key is converted to a string."""
    mapping: dict[str, object] = {}
    merged_fields: dict[str, object] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key == "<<":
            for source in reversed(value) if isinstance(value, list) else [value]:
                merged_fields |= source if isinstance(source, dict) else {}
            continue
        while isinstance(key, list | dict):  # a pickled string subclass has its text as the first argument
            key = next(iter(key.values() if isinstance(key, dict) else key), "")
        name = key.decode(errors="replace") if isinstance(key, bytes) else str(key)
        # Concatenated files repeat their top-level keys, and both values have recordings.
        mapping[f"{name} {len(mapping)}" if name in mapping else name] = value
    return merged_fields | mapping
