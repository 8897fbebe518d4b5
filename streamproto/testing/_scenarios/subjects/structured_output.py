"""Scenarios for `text.format`. `check_conformance` validates the answer."""

from ..actions import Steps
from ..client import Client
from ..replies import require_completed
from ..scenario import ScenarioGroup

GROUP = ScenarioGroup()

# The prompt does not mention these fields, so only a server that applies the schema can satisfy it.
_SCHEMA = {
    "type": "object",
    "properties": {
        "zone_code": {"type": "string", "enum": ["K7", "Q2"]},
        "is_coastal": {"type": "boolean"},
        "population": {"type": "integer"},
    },
    "required": ["zone_code", "is_coastal", "population"],
    "additionalProperties": False,
}
_KEYWORDS = ("format", "response_format", "json", "schema")


@GROUP.add_scenario("structured-schema", "The answer satisfies a strict JSON schema.", both_modes=True)
def check_json_schema(client: Client) -> Steps[None]:
    text = {"format": {"type": "json_schema", "name": "city", "schema": _SCHEMA, "strict": True}}
    require_completed(
        (yield from client.create_response("Describe Lisbon briefly.", text=text, keywords=_KEYWORDS))
    )


@GROUP.add_scenario("structured-json-object", "The answer in JSON mode is a JSON object.")
def check_json_object(client: Client) -> Steps[None]:
    prompt = "Give the country of Lisbon as a short JSON object."
    text = {"format": {"type": "json_object"}}
    require_completed((yield from client.create_response(prompt, text=text, keywords=_KEYWORDS)))
