"""Validates generated JSON against a schema of the request, with the optional jsonschema package."""

import re
from typing import TYPE_CHECKING, Any

import msgspec

from ..._json.codec import Json
from ...rules import Rule
from . import rules
from .violations import ConformanceLog, format_value

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def check_json_text(text: str, schema: Json, rule: Rule, field: str, log: ConformanceLog) -> None:
    """Report `rule` for `field` unless `text` is JSON that satisfies `schema`, which may be empty.

    Raises:
        ImportError: `schema` is not empty, and jsonschema is not installed.
    """
    try:
        instance = msgspec.json.decode(text)
    except ValueError, msgspec.DecodeError, RecursionError:
        log.report(rule, field, f"requires JSON, got {format_value(text)}")
        return
    if schema:
        _validate_instance(instance, schema, rule, field, log)


def _validate_instance(instance: Any, schema: Json, rule: Rule, field: str, log: ConformanceLog) -> None:
    try:
        from jsonschema import Draft202012Validator, exceptions, validators
        from referencing import Registry
        from referencing.exceptions import Unresolvable
    except ImportError as error:
        message = "validating a strict schema requires jsonschema: run pip install 'streamproto[schema]'"
        raise ImportError(message, name=error.name) from error

    validator_class: type[Validator] = Draft202012Validator
    try:
        if isinstance(schema.get("$schema"), str):
            validator_class = validators.validator_for(schema, default=validator_class)
        validator_class.check_schema(schema)
        # The default registry downloads remote references. An explicit one has no retrieval function.
        mismatch = exceptions.best_match(validator_class(schema, registry=Registry()).iter_errors(instance))
    except (
        exceptions.SchemaError,
        Unresolvable,
        re.error,
        RecursionError,
        ValueError,
        OverflowError,
    ) as error:
        reason = str(error).partition("\n")[0]
        log.report(rules.SCHEMA_UNCHECKED, field, f"has a schema that cannot be applied: {reason}")
        return
    if mismatch is not None:
        log.report(rule, field, f"has a schema that {mismatch.json_path} violates: {mismatch.message}")
