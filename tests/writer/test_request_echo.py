"""The request settings that `ResponseWriter` echoes, and the credentials that it omits."""

import pytest
from openai.types.responses import Response

from streamproto import ResponseWriter, UsageError, encode

SECRET = "placeholder-secret"
NETWORK_POLICY = {
    "type": "allowlist",
    "allowed_domains": ["example.test"],
    "domain_secrets": [{"domain": "example.test", "name": "TOKEN", "value": SECRET}],
}
MCP_TOOL = {"type": "mcp", "server_label": "crm"}
TOOLS = [
    {"type": "shell", "environment": {"type": "container_auto", "network_policy": NETWORK_POLICY}},
    {"type": "code_interpreter", "container": {"type": "auto", "network_policy": NETWORK_POLICY}},
    MCP_TOOL | {"authorization": SECRET, "headers": {"X-Key": SECRET}},
    MCP_TOOL | {"server_url": f"https://example.test/{SECRET}"},
]
VENDOR_TOOLS = [
    {"type": "namespace", "name": "crm", "tools": TOOLS},
    {"type": "acme:search", "apiKey": SECRET, "extra_headers": {"a": SECRET}, "auth": {"token": SECRET}},
]


def write_response(request):
    writer = ResponseWriter.for_request({"model": "m", **request})
    return writer.start() + writer.complete()


def encode_as_json(events):
    return "".join(map(encode, events))


@pytest.mark.parametrize(
    "request_fields",
    [
        {"tools": TOOLS},
        {"tools": VENDOR_TOOLS},
        {"tool_choice": {"type": "allowed_tools", "tools": TOOLS}},
        {"instructions": [{"type": "additional_tools", "role": "developer", "tools": TOOLS}]},
    ],
)
def test_for_request_omits_credentials_and_does_not_modify_request(request_fields):
    original_text = repr(request_fields)
    text = encode_as_json(write_response(request_fields))
    assert SECRET not in text
    assert "allowed_domains" in text
    assert repr(request_fields) == original_text


def test_redacted_tools_match_sdk_schema():
    response = Response.model_validate(write_response({"tools": TOOLS})[-1].response.to_dict())
    assert response.tools[0].environment.network_policy.allowed_domains == ["example.test"]


def test_constructor_item_and_terminal_methods_omit_credentials():
    writer = ResponseWriter(model="m", tools=tuple(TOOLS))
    item = {"type": "tool_search_output", "execution": "server"}
    events = writer.start() + writer.item(item | {"tools": TOOLS}) + writer.begin_item(item)
    events += writer.finish_item(events[-1].item.id, tools=TOOLS) + writer.complete(tools=TOOLS)
    assert SECRET not in encode_as_json(events)
    assert [len(item["tools"]) for item in writer.result.output] == [len(TOOLS)] * 2


@pytest.mark.parametrize("upstream_completes", [True, False])
def test_relay_omits_credentials_that_upstream_echoed(upstream_completes):
    writer = ResponseWriter(model="m")
    response = {"id": "resp_upstream", "tools": TOOLS}
    item = {"type": "tool_search_output", "id": "ts_1", "status": "completed", "tools": TOOLS}
    events = writer.send({"type": "response.created", "response": response})
    for step in "added", "done":
        events += writer.send({"type": f"response.output_item.{step}", "output_index": 0, "item": item})
    completed = {"type": "response.completed", "response": response | {"output": [item]}}
    events += writer.send(completed) if upstream_completes else writer.fail("The upstream failed.")
    assert SECRET not in encode_as_json(events)
    assert len(events[-1].response["tools"]) == len(TOOLS)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"https://user:{SECRET}@example.test:8443/mcp", "https://example.test:8443"),
        (f"https://example.test?key={SECRET}", "https://example.test"),
        (f"https://example.test/@{SECRET}", "https://example.test"),
        (f"http://[::1]:80#{SECRET}", "http://[::1]:80"),
        (f"https://user:{SECRET}/x@example.test", None),
        (SECRET, None),
    ],
)
def test_server_url_is_reduced_to_origin(url, expected):
    (tool,) = write_response({"tools": [MCP_TOOL | {"server_url": url}]})[-1].response["tools"]
    assert tool["server_url"] == expected


def test_schema_properties_named_like_credentials_are_echoed():
    schema = {"type": "object", "properties": {"password": {"type": "string"}, "headers": {"type": "object"}}}
    tools = [{"type": "function", "name": "log_in", "parameters": schema}]
    assert write_response({"tools": tools})[-1].response["tools"][0]["parameters"] == schema


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ttl": "12h"}, {"mode": "implicit", "ttl": "12h"}),
        ({"mode": "explicit", "ttl": None, "prewarm": True}, {"mode": "explicit", "ttl": "30m"}),
    ],
)
def test_prompt_cache_options_are_echoed_with_required_fields(options, expected):
    assert write_response({"prompt_cache_options": options})[-1].response["prompt_cache_options"] == expected


def test_update_settings_changes_only_later_events():
    writer = ResponseWriter(model="m", temperature=0.5)
    created_event = writer.start()[0]
    writer.update_settings(temperature=0.25)
    responses = created_event.response, writer.complete()[-1].response
    assert [response.get("temperature") for response in responses] == [0.5, 0.25]
    with pytest.raises(UsageError, match="status"):
        writer.update_settings(status="failed")
