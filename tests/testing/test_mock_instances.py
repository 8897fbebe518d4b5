"""The mock model generates a valid instance of a JSON Schema, or rejects the schema."""

import pytest
from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for

from streamproto.server import RequestRefused
from streamproto.testing._mock.instances import generate_instance


def build_object_schema(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


SATISFIABLE_SCHEMAS = [
    {},
    {"type": ["null", "integer"], "minimum": 10**20},
    {"type": "integer", "exclusiveMaximum": -3, "multipleOf": 7},
    {"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2},
    {"type": "number", "minimum": 0.5, "maximum": 0.5},
    {"type": "number", "minimum": 0.3, "multipleOf": 0.1},
    {"type": "string", "maxLength": 0},
    {"type": "string", "pattern": r"^[A-Z]{2}-\d+(\.[^\s.]+)?$", "minLength": 12},
    {"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d)[a-zA-Z0-9]{8,}$"},
    *({"type": "string", "format": name} for name in ("date", "email", "ipv4", "ipv6", "uuid")),
    {"type": "string", "enum": [1, "a", "bb"], "minLength": 2},
    {"type": "array", "items": {"type": "array", "items": {"type": "boolean"}, "minItems": 2}, "minItems": 3},
    {"type": "array", "items": build_object_schema(a={"type": "string"}), "minItems": 5, "uniqueItems": True},
    {"type": "array", "prefixItems": [{"const": 1}, {"type": "null"}], "items": False},
    {"type": "array", "items": {"type": "integer"}, "contains": {"minimum": 9}, "minContains": 2},
    {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"const": 1}], "minItems": 1},
    {
        "type": "object",
        "patternProperties": {"^x_[a-z]$": {}},
        "additionalProperties": False,
        "minProperties": 2,
    },
    {"allOf": [{"required": ["a"]}, {"properties": {"a": {"type": "integer", "minimum": 4}}}]},
    {"oneOf": [{"type": "integer"}, {"type": "integer", "maximum": 5}]},
    {"type": "integer", "not": {"const": 1}, "if": {"minimum": 0}, "then": {"multipleOf": 11}},
    build_object_schema(left={"anyOf": [{"$ref": "#"}, {"type": "null"}]}, children={"items": {"$ref": "#"}}),
    build_object_schema(**{f"p{index}": {"anyOf": [{"$ref": "#"}, {"type": "null"}]} for index in range(12)}),
    {
        "$ref": "#/$defs/a~1b",
        "$defs": {"a/b": build_object_schema(x={"$ref": "#/$defs/c"}), "c": {"const": 2}},
    },
]
UNSATISFIABLE_SCHEMAS = [
    {"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 2},
    {"type": "string", "minLength": 10**9},
    {"type": "string", "format": "date-time", "maxLength": 5},
    {"type": "string", "pattern": "("},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 3, "uniqueItems": True},
    {"type": "array", "items": {"type": "array", "minItems": 9999}, "minItems": 9999},
    {"$ref": "#"},
    {"$ref": "#/$defs/absent"},
    {"$ref": "urn:example:absent"},
    {"$ref": "#/title", "title": "not a schema"},
    build_object_schema(child={"$ref": "#"}),
]


@pytest.mark.parametrize("schema", SATISFIABLE_SCHEMAS, ids=range(len(SATISFIABLE_SCHEMAS)))
def test_generate_instance_returns_valid_instance(schema):
    validator = validator_for(schema)(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    assert validator.is_valid(generate_instance(schema, "schema"))


@pytest.mark.parametrize("schema", UNSATISFIABLE_SCHEMAS, ids=range(len(UNSATISFIABLE_SCHEMAS)))
def test_generate_instance_rejects_schema_without_instance(schema):
    with pytest.raises(RequestRefused) as error_info:
        generate_instance(schema, "schema")
    assert (error_info.value.status, error_info.value.param) == (400, "schema")
