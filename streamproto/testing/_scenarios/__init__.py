"""Sans-IO scenarios that test a live server.

A script in `subjects/` is a generator. It sends requests through `Client` or `WebSocket`, which yield actions
to the driver, pass each response to `check_conformance`, and record findings. A script adds only the checks
that need several requests, or that depend on its prompt.
"""

from .scenario import Scenario
from .subjects import (
    background,
    compaction,
    headers,
    history,
    images,
    instructions,
    invalid_requests,
    references,
    settings,
    steering,
    storage,
    structured_output,
    text,
    token_limits,
    tools,
    unicode,
    usage,
    websocket,
)

_SUBJECTS = (
    text,
    unicode,
    instructions,
    images,
    tools,
    structured_output,
    token_limits,
    usage,
    settings,
    history,
    storage,
    references,
    invalid_requests,
    headers,
    background,
    compaction,
    websocket,
    steering,
)

SCENARIOS: tuple[Scenario, ...] = tuple(
    scenario for subject in _SUBJECTS for scenario in subject.GROUP.scenarios
)
"""Every scenario, grouped by subject."""
