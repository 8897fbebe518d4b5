"""The public functions that run one scenario."""

import asyncio
import contextlib
import math

from ..._util.arguments import check_instance, check_string
from ...errors import UsageError
from ...testing import Scenario, ScenarioResult
from ._application import Application, ApplicationTransport
from ._credential import Credential
from ._driver import DEFAULT_TIMEOUT_SECONDS, Driver
from ._network import NetworkTransport
from ._transport import Transport


def run_scenario(
    scenario: Scenario,
    *,
    model: str,
    base_url: str | None = None,
    app: Application | None = None,
    base_path: str = "/v1",
    api_key: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> ScenarioResult:
    """Run one scenario against a live server or an ASGI application, in a new event loop.

    Args:
        scenario: An element of `streamproto.testing.SCENARIOS`.
        model: The `model` of each request.
        base_url: The base URL of a live server, which usually ends in `/v1`.
        app: An ASGI application, in place of `base_url`. It is called in this process, with no socket. Its
            lifespan starts before the scenario and ends after it.
        base_path: The path under which `app` serves `/responses`.
        api_key: The bearer token. It is redacted from the result. The environment is not read.
        timeout: The seconds in which each request must get its whole reply.

    Returns:
        The result. A timeout, a lost connection or an exception in `app` is a finding in it.

    Raises:
        UsageError: An argument is invalid, or not exactly one of `base_url` and `app` is given.
        ConnectionError: The startup of `app` failed.
        TimeoutError: The startup or the shutdown of `app` exceeded `timeout`.
    """
    return asyncio.run(
        run_scenario_async(
            scenario,
            model=model,
            base_url=base_url,
            app=app,
            base_path=base_path,
            api_key=api_key,
            timeout=timeout,
        )
    )


async def run_scenario_async(
    scenario: Scenario,
    *,
    model: str,
    base_url: str | None = None,
    app: Application | None = None,
    base_path: str = "/v1",
    api_key: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> ScenarioResult:
    """Run one scenario in the running asyncio loop, which an application's async fixtures may need.

    Args:
        scenario: An element of `streamproto.testing.SCENARIOS`.
        model: The `model` of each request.
        base_url: The base URL of a live server.
        app: An ASGI application, in place of `base_url`. Its lifespan runs around the scenario.
        base_path: The path under which `app` serves `/responses`.
        api_key: The bearer token. It is redacted from the result.
        timeout: The seconds in which each request must get its whole reply.

    Returns:
        The result, as from `run_scenario`.

    Raises:
        UsageError: An argument is invalid, or not exactly one of `base_url` and `app` is given.
        ConnectionError: The startup of `app` failed.
        TimeoutError: The startup or the shutdown of `app` exceeded `timeout`.
    """
    check_instance("scenario", scenario, Scenario)
    check_string("model", model)
    check_string("base_path", base_path)
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise UsageError(f"timeout must be a positive number of seconds, got {timeout!r}")
    credential = Credential(api_key)
    transport: Transport
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(base_url, str) and app is None:
            transport = await stack.enter_async_context(contextlib.aclosing(NetworkTransport(base_url)))
        elif callable(app) and base_url is None:
            transport = ApplicationTransport(app, base_path)
            await stack.enter_async_context(transport.run_lifespan(timeout))
        else:
            raise UsageError("pass exactly one of base_url (a string) and app (an ASGI application)")
        result = await Driver(transport, credential, timeout).run_steps(scenario.run(model))
    return credential.redact_result(result)
