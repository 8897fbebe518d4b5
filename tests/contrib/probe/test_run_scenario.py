"""`run_scenario`, and the example that calls it from pytest."""

import contextlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from streamproto.contrib.mock import create_mock_app
from streamproto.contrib.probe import run_scenario
from streamproto.errors import UsageError
from streamproto.testing import SCENARIOS
from tests.helpers.manual import EXAMPLES_DIRECTORY, ROOT
from tests.helpers.probe import SECRET, create_http_application, serve_application


def test_application_runs_within_its_lifespan_and_under_base_path():
    calls = []
    mock_application = create_mock_app()

    @contextlib.asynccontextmanager
    async def run_lifespan(_):
        calls.append("startup")
        yield {"engine": "loaded"}
        calls.append("shutdown")

    async def serve_request(scope, receive, send):
        calls.append(scope["state"]["engine"])
        await mock_application(scope, receive, send)

    application = Starlette(routes=[Mount("/api", serve_request)], lifespan=run_lifespan)
    assert run_scenario(SCENARIOS[0], app=application, model="m", base_path="api/").status == "passed"
    assert list(dict.fromkeys(calls)) == ["startup", "loaded", "shutdown"]


def test_failed_startup_raises_with_its_cause():
    @contextlib.asynccontextmanager
    async def run_lifespan(_):
        raise RuntimeError("no weights")
        yield

    with pytest.raises(ConnectionError, match="no weights"):
        run_scenario(SCENARIOS[0], app=Starlette(lifespan=run_lifespan), model="m")


def test_exception_in_application_fails_the_scenario_without_the_key():
    def raise_error(request, _):
        raise RuntimeError(f"bad {request.headers['authorization']}")

    result = run_scenario(SCENARIOS[0], app=create_http_application(raise_error), model="m", api_key=SECRET)
    with pytest.raises(AssertionError, match=r"RuntimeError.*bad Bearer \[REDACTED\]"):
        result.raise_for_failure()
    assert SECRET not in repr(result)


@pytest.mark.parametrize("api_key", ["a", "completed"])
def test_live_server_passes_with_a_placeholder_key_that_occurs_in_replies(api_key):
    with serve_application(create_mock_app()) as base_url:
        result = run_scenario(SCENARIOS[0], base_url=f"{base_url}/responses/", model="m", api_key=api_key)
    assert (result.status, result.findings) == ("passed", ())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"app": print, "base_url": "http://127.0.0.1"}, "exactly one"),
        ({"base_url": "127.0.0.1:8000/v1"}, "http or https"),
        ({"base_url": "http://127.0.0.1:port/v1"}, "http or https"),
        ({"base_url": f"http://user:{SECRET[-8:]}@127.0.0.1/v1"}, "no user name"),
        ({"app": print, "timeout": 0}, "timeout"),
        ({"app": print, "api_key": f"{SECRET}\r\nX: y"}, "api_key"),
    ],
)
def test_invalid_argument_raises_usage_error_without_the_key(arguments, message):
    with pytest.raises(UsageError, match=message) as error_info:
        run_scenario(SCENARIOS[0], model="m", **arguments)
    assert SECRET[-8:] not in str(error_info.value)


@pytest.mark.parametrize("drops_upgrade", [False, True])
def test_server_without_websocket_that_sends_no_http_1_1_status_is_skipped(drops_upgrade):
    class Handler(BaseHTTPRequestHandler):  # answers in HTTP/1.0
        def do_GET(self):
            if not (drops_upgrade and self.headers["Upgrade"]):
                self.send_error(404)

    scenario = next(scenario for scenario in SCENARIOS if scenario.name.startswith("websocket"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        result = run_scenario(scenario, base_url=f"http://127.0.0.1:{server.server_port}/v1", model="m")
        server.shutdown()
    assert result.status == "skipped" and "refuses the WebSocket upgrade" in result.reason


def test_each_request_to_a_live_server_uses_a_new_connection():
    mock_application = create_mock_app()
    client_addresses = []

    async def record_client_address(scope, receive, send):
        client_addresses.append(scope["client"])
        await mock_application(scope, receive, send)

    scenario = next(scenario for scenario in SCENARIOS if scenario.name == "text-ids")
    with serve_application(record_client_address) as base_url:
        result = run_scenario(scenario, base_url=base_url, model="m")
    assert result.status == "passed"
    assert len(set(client_addresses)) == len(client_addresses) > 1


def test_pytest_example_passes_each_scenario():
    example_path = EXAMPLES_DIRECTORY / "test_conformance.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", example_path]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0 and f"{len(SCENARIOS)} passed in" in process.stdout, process.stdout
