"""A correct server gets no finding, even if it lacks a feature or has a weak model."""

import asyncio

import pytest

from streamproto.contrib.asgi import ResponsesApp
from streamproto.contrib.mock import create_mock_app
from streamproto.contrib.probe import run_scenario_async
from streamproto.testing import SCENARIOS
from tests.helpers.relay import create_http_relay, run_named_scenario


def run_all_scenarios(create_app, scenarios=SCENARIOS):
    async def run_concurrently():
        runs = (
            run_scenario_async(scenario, app=create_app(), model="m", timeout=30) for scenario in scenarios
        )
        return await asyncio.gather(*runs)

    return asyncio.run(run_concurrently())


def test_every_scenario_passes_against_mock_without_findings():
    results = run_all_scenarios(create_mock_app)
    assert [result for result in results if result.status != "passed" or result.findings] == []
    assert len({result.name for result in results}) == len(SCENARIOS) >= 50


def test_buffering_relay_skips_only_websocket_scenarios():
    for result in run_all_scenarios(create_http_relay):
        uses_websocket = result.name.startswith(("websocket-", "steer-", "interrupt-"))
        assert (result.status, result.findings) == ("skipped" if uses_websocket else "passed", ()), result


def count_input_words(job):
    return len(f"{job.settings.get('instructions')} {job.settings.get('tools')} {job.history}".split())


async def generate_unrelated_text(job):
    usage = {"input_tokens": count_input_words(job), "output_tokens": 3}
    yield job.writer.text("Nice weather today.") + job.writer.complete(usage=usage)


async def generate_only_reasoning(job):
    usage = {"input_tokens": count_input_words(job), "output_tokens": job.settings["max_output_tokens"]}
    yield job.writer.reasoning("Let me think.") + job.writer.incomplete("max_output_tokens", usage=usage)


@pytest.mark.parametrize(
    "name",
    [
        "text-streamed",
        "unicode-output-streamed",
        "instructions",
        "instructions-system",
        "tools-call-streamed",
        "tools-parallel",
        "tools-round-trip",
        "tools-output-by-input",
        "token-limit-streamed",
        "history-user",
        "history-chain",
        "reference-item",
        "settings-reasoning",
        "websocket-continuation",
    ],
)
def test_scenario_is_inconclusive_if_model_ignores_prompt(name):
    result = run_named_scenario(name, ResponsesApp(generate_unrelated_text))
    assert (result.status, result.findings) == ("inconclusive", ())


def test_no_scenario_has_findings_if_reasoning_exhausts_token_limit():
    # This application has none of the mock's validation.
    scenarios = [scenario for scenario in SCENARIOS if not scenario.name.startswith("invalid-")]
    results = run_all_scenarios(lambda: ResponsesApp(generate_only_reasoning), scenarios)
    assert [result for result in results if result.findings] == []


def build_error(message, param=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": None}}


@pytest.mark.parametrize(
    ("name", "trigger", "status", "body"),
    [
        ("settings-sampling", "temperature", 400, build_error("Not with this model.", "temperature")),
        ("settings-logprobs", "include", 403, build_error("logprobs are not supported with this model")),
        ("background-poll", "background", 422, {"detail": [{"loc": ["body", "background"]}]}),
        ("history-previous-streamed", "previous_response_id", 400, build_error("No previous_response_id.")),
        ("history-unknown-previous", "previous_response_id", 400, build_error("We do not support that.")),
        ("image-input", "input_image", 500, build_error("image input is not supported")),
        ("tools-call-streamed", "tools", 501, {}),
        ("compaction-continue", "/compact", 404, {"detail": "Not Found"}),
        ("compaction-missing-model", "/compact", 405, {}),
        ("store-input-items", "/input_items", 404, {}),
    ],
)
def test_scenario_is_skipped_if_server_rejects_feature(name, trigger, status, body):
    def intercept(method, path, request):
        return (status, body) if trigger in f"{path} {request}" else None

    result = run_named_scenario(name, create_http_relay(intercept=intercept))
    assert (result.status, result.findings) == ("skipped", ())
    assert f"status {status}" in result.reason


@pytest.mark.parametrize("status", [400, 401, 500])
def test_scenario_fails_if_error_names_no_feature(status):
    app = create_http_relay(intercept=lambda *_: (status, build_error("The model is not loaded.")))
    result = run_named_scenario("settings-sampling", app)
    assert (result.status, [finding.rule for finding in result.findings]) == ("failed", ["request-rejected"])
