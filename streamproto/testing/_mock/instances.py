"""Generates an instance of a JSON Schema, by a bounded search whose candidates a validator checks."""

import re
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from ...server import RequestRefused
from ...server._errors import format_value
from .._framing import Json, omit_fields
from .patterns import generate_match
from .scalars import MAX_SIZE, collect_values, iter_numbers, iter_strings

_MAX_STEP_COUNT = 20_000
_MAX_CANDIDATE_COUNT = 1000
_MAX_REFERENCE_REPEATS = 2
# From this depth on, an instance has no optional property or element.
_OPTIONAL_DEPTH = 3
_KEYWORDS_BY_TYPE = {
    "object": ("properties", "required", "additionalProperties", "minProperties"),
    "array": ("items", "prefixItems", "minItems", "contains"),
    "string": ("pattern", "format", "minLength", "maxLength"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")

type _Schema = Json | bool
type _References = tuple[str, ...]


class _SearchLimitExceeded(Exception):
    """The search has used `_MAX_STEP_COUNT` steps."""


def check_schema(schema: Json, param: str) -> None:
    """Raise `RequestRefused` for the request field `param` if `schema` is not a JSON Schema."""
    try:
        # Without a format checker, because a `pattern` may have syntax that only ECMAScript accepts.
        _get_validator_class(schema).check_schema(schema, format_checker=None)
    except SchemaError as error:
        reason = f"{format_value(error.json_path)} is invalid: {format_value(error.message)}"
        raise _build_rejection(param, reason) from None
    except RecursionError:
        raise _build_rejection(param, "it is nested too deeply") from None


def generate_instance(schema: Json, param: str) -> object:
    """Return a valid instance of `schema`, which has passed `check_schema`. It is always the same one.

    Raises:
        RequestRefused: No instance was found. Its `param` is `param`.
    """
    for optional_depth in (_OPTIONAL_DEPTH, 0):
        try:
            for instance in _InstanceSearch(schema, optional_depth).iter_instances([schema], (), 0):
                return instance
        except _SearchLimitExceeded, RecursionError, OverflowError:
            continue
        except Unresolvable as error:
            raise _build_rejection(param, f"it has no schema at {format_value(error.ref)}") from None
        except re.PatternError as error:
            raise _build_rejection(param, f"a pattern is not supported: {format_value(error.msg)}") from None
    raise _build_rejection(param, "the mock found no instance that satisfies it")


def _get_validator_class(schema: Json) -> Any:
    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    return validator_for(schema, default=Draft202012Validator)


def _build_rejection(param: str, reason: str) -> RequestRefused:
    return RequestRefused("invalid_json_schema", f"Invalid schema for {param}: {reason}.", param)


class _InstanceSearch:
    """A list of schemas is their conjunction. `references` has each `$ref` on the path from the root."""

    def __init__(self, root: Json, optional_depth: int) -> None:
        registry: Registry[Any] = Registry()  # It is empty, so that no reference is fetched.
        self._validator = _get_validator_class(root)(root, registry=registry)
        self._resolver = registry.resolver_with_root(DRAFT202012.create_resource(root))
        self._optional_depth = optional_depth
        self._step_count = 0

    def iter_instances(self, schemas: list[_Schema], references: _References, depth: int) -> Iterator[Any]:
        validators = [self._validator.evolve(schema=schema) for schema in schemas]
        for flat_schemas, new_references in self._iter_alternatives(schemas, [], references):
            for candidates in self._iter_candidate_groups(flat_schemas, new_references, depth):
                for candidate in islice(candidates, _MAX_CANDIDATE_COUNT):
                    self._count_step()
                    if all(validator.is_valid(candidate) for validator in validators):
                        yield candidate

    def _resolve_reference(self, reference: str) -> _Schema:
        try:
            target = self._resolver.lookup(reference).contents
        except ValueError, TypeError:  # a pointer into a list or a scalar
            raise Unresolvable(reference) from None
        if not isinstance(target, (dict, bool)):
            raise Unresolvable(reference)
        return target

    def _count_step(self) -> None:
        self._step_count += 1
        if self._step_count > _MAX_STEP_COUNT:
            raise _SearchLimitExceeded

    def _iter_alternatives(
        self, pending: list[_Schema], flat_schemas: list[Json], references: _References
    ) -> Iterator[tuple[list[Json], _References]]:
        """Yield each conjunction that results from expanding the references and combinators of `pending`."""
        if not pending:
            yield flat_schemas, references
            return
        self._count_step()
        schema, *remaining = pending
        branches: list[list[_Schema]]
        match schema:
            case bool():
                branches = [[]] if schema else []
            case {"$ref": reference}:
                if references.count(reference) >= _MAX_REFERENCE_REPEATS:
                    return
                references = (*references, reference)
                branches = [[omit_fields(schema, "$ref"), self._resolve_reference(reference)]]
            case {"allOf": members}:
                branches = [[omit_fields(schema, "allOf"), *members]]
            case {"anyOf": members} | {"oneOf": members}:
                base = omit_fields(schema, "anyOf" if "anyOf" in schema else "oneOf")
                branches = [[base, member] for member in members]
            case {"if": condition}:
                base = omit_fields(schema, "if")
                branches = [[base, condition, schema.get("then", True)], [base, schema.get("else", True)]]
            case _:
                branches, flat_schemas = [[]], [*flat_schemas, schema]
        for branch in branches:
            yield from self._iter_alternatives(branch + remaining, flat_schemas, references)

    def _iter_candidate_groups(
        self, schemas: list[Json], references: _References, depth: int
    ) -> Iterator[Iterator[Any]]:
        constants = collect_values(schemas, "const")
        enumerations = collect_values(schemas, "enum")
        if constants or enumerations:
            yield iter(constants or enumerations[0])
            return
        for type_name in _list_types(schemas):
            match type_name:
                case "string":
                    yield iter_strings(schemas)
                case "integer" | "number":
                    yield iter_numbers(schemas, is_integer=type_name == "integer")
                case "boolean":
                    yield iter((True, False))
                case "null":
                    yield iter((None,))
                case "object":
                    yield self._iter_objects(schemas, references, depth)
                case "array":
                    yield self._iter_arrays(schemas, references, depth)

    def _iter_objects(self, schemas: list[Json], references: _References, depth: int) -> Iterator[Json]:
        def iter_values(name: str) -> Iterator[Any]:
            return self.iter_instances(_collect_property_schemas(schemas, name), references, depth + 1)

        declared_names = list(chain.from_iterable(collect_values(schemas, "properties")))
        required_names = _list_required_names(schemas)
        min_count = max(collect_values(schemas, "minProperties"), default=0)
        instance: Json = {}
        for name in dict.fromkeys(declared_names + required_names):
            if name in required_names or depth < self._optional_depth or len(instance) < min_count:
                instance.update((name, value) for value in islice(iter_values(name), 1))
                if name in required_names and name not in instance:
                    return
        extra_names = self._iter_extra_names(schemas, references, depth)
        while len(instance) < min_count and (name := next(extra_names, "")):
            instance.update((name, value) for value in islice(iter_values(name), 1))
        yield instance

        # The remaining candidates are for `oneOf`, `not`, `maxProperties` and `uniqueItems`.
        optional_names = [name for name in instance if name not in required_names]
        for index in range(len(optional_names)):
            yield omit_fields(instance, *optional_names[index:])
        for name in instance:
            for value in islice(iter_values(name), 1, 100):
                yield instance | {name: value}
        for values in product(*(list(islice(iter_values(name), 3)) for name in instance)):
            yield dict(zip(instance, values, strict=True))

    def _iter_extra_names(self, schemas: list[Json], references: _References, depth: int) -> Iterator[str]:
        for pattern in chain.from_iterable(collect_values(schemas, "patternProperties")):
            yield from (generate_match(pattern, 1, variant) for variant in range(26))
        name_schemas = [{"type": "string"}, *collect_values(schemas, "propertyNames")]
        yield from self.iter_instances(name_schemas, references, depth + 1)

    def _iter_arrays(self, schemas: list[Json], references: _References, depth: int) -> Iterator[list[Any]]:
        contained_schemas = [
            schema["contains"]
            for schema in schemas
            if "contains" in schema
            for _ in range(int(min(schema.get("minContains", 1), MAX_SIZE)))
        ]
        prefix_length = max((len(_split_item_schemas(schema)[0]) for schema in schemas), default=0)
        min_length = int(max([*collect_values(schemas, "minItems"), len(contained_schemas)]))
        max_length = int(min([*collect_values(schemas, "maxItems"), MAX_SIZE]))
        optional_length = max(prefix_length + len(contained_schemas), int(depth < self._optional_depth))
        is_unique = any(collect_values(schemas, "uniqueItems"))
        for length in dict.fromkeys((max(min_length, optional_length), min_length, min_length + 2)):
            if length > max_length:
                continue
            elements: list[Any] = []
            previous_schemas = None
            for index in range(length):
                element_schemas = _collect_element_schemas(schemas, index)
                if index >= length - len(contained_schemas):
                    element_schemas.append(contained_schemas[index - length])
                if element_schemas != previous_schemas or not is_unique:
                    values = self.iter_instances(element_schemas, references, depth + 1)
                previous_schemas = element_schemas
                elements += islice((value for value in values if not is_unique or value not in elements), 1)
                if len(elements) == index:
                    break
            else:
                yield elements


def _list_types(schemas: list[Json]) -> list[str]:
    """Return the types that all `schemas` allow. Those that their keywords imply are first."""
    types = list(_TYPES)
    for declared in collect_values(schemas, "type"):
        names = [declared] if isinstance(declared, str) else declared
        types = [name for name in types if name in names or (name == "integer" and "number" in names)]
    keywords = set(chain.from_iterable(schemas))
    return sorted(types, key=lambda name: keywords.isdisjoint(_KEYWORDS_BY_TYPE.get(name, ())))


def _list_required_names(schemas: list[Json]) -> list[str]:
    names = list(dict.fromkeys(chain.from_iterable(collect_values(schemas, "required"))))
    for name in names:  # The list grows, so dependencies are transitive.
        for dependencies in collect_values(schemas, "dependentRequired"):
            names += [dependency for dependency in dependencies.get(name, ()) if dependency not in names]
    return names


def _collect_property_schemas(schemas: list[Json], name: str) -> list[_Schema]:
    property_schemas: list[_Schema] = []
    for schema in schemas:
        patterns = schema.get("patternProperties", {})
        matches = [subschema for pattern, subschema in patterns.items() if re.search(pattern, name)]
        if name in schema.get("properties", {}):
            matches.append(schema["properties"][name])
        property_schemas += matches or [schema.get("additionalProperties", True)]
    return property_schemas


def _split_item_schemas(schema: Json) -> tuple[list[_Schema], _Schema]:
    """Return the schemas of an array's first elements, and the schema of the others."""
    if isinstance(schema.get("items"), list):  # before draft 2020-12
        return schema["items"], schema.get("additionalItems", True)
    return schema.get("prefixItems", []), schema.get("items", True)


def _collect_element_schemas(schemas: list[Json], index: int) -> list[_Schema]:
    return [
        prefix[index] if index < len(prefix) else other for prefix, other in map(_split_item_schemas, schemas)
    ]
