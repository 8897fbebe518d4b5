"""Runs each conformance scenario as a test of an ASGI application. Run: pytest test_conformance.py"""

import pytest

from streamproto.contrib.mock import create_mock_app
from streamproto.contrib.probe import run_scenario
from streamproto.testing import SCENARIOS, Scenario

app = create_mock_app()  # replace this with your own application


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_server_passes_scenario(scenario: Scenario) -> None:
    result = run_scenario(scenario, app=app, model="my-model")
    result.raise_for_failure()
    if result.status != "passed":
        pytest.skip(result.reason)
