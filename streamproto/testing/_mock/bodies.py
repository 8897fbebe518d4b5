"""Builds the SSE bodies that a `ResponseWriter` cannot write: those in a dialect or with an order fault."""

from collections import defaultdict

import attrs

from ..._writer.writer import ResponseWriter
from ...server import Job, RequestRefused
from .._dialects import Dialect
from .._framing import Json
from .._generation.faults import inject_fault
from .._generation.source import SeededSource
from .._playback import convert_to_dialect
from .directives import Directive
from .model import Disconnect, MockModel, Pause

type BodyStep = bytes | Pause | Disconnect


def build_dialect_body(job: Job, directive: Directive, dialect: Dialect) -> list[BodyStep]:
    """Return the response to `job` in `dialect`, and write what a client reads from it to the job's writer.

    Raises:
        RequestRefused: The request is invalid.
    """
    canonical_events, controls = _run_model(job, directive)
    events = convert_to_dialect(job, canonical_events, dialect, has_ended=True)
    prefix, *blocks, suffix = dialect.framing.encode_blocks(events)
    steps: list[BodyStep] = [prefix]
    delta_count = 0
    for event, block in zip(events[:-1], blocks, strict=False):
        delta_count += _is_delta(event)
        steps += [block, *controls.pop(delta_count, ())]
    # A dialect may have fewer deltas.
    return [*steps, *(step for remaining in controls.values() for step in remaining), blocks[-1], suffix]


def build_faulty_body(job: Job, directive: Directive) -> list[BodyStep]:
    """Return the response to `job` with the directive's fault, and write it without that to the job's writer.

    Raises:
        RequestRefused: The request is invalid, or its response is not completed.
    """
    events, _ = _run_model(job, directive)
    if events[-1]["type"] != "response.completed":
        message = "The directive fault requires a response that fits in max_output_tokens."
        raise RequestRefused("invalid_mock_directive", message, "max_output_tokens")
    for event in events:
        job.writer.send(event)
    body, _ = inject_fault(SeededSource(directive.value), directive.value, events)
    return [body]


def _run_model(job: Job, directive: Directive) -> tuple[list[Json], dict[int, list[Pause | Disconnect]]]:
    """Return the canonical events, and the other steps by the number of deltas that precede them."""
    writer = ResponseWriter.for_request(job.settings, id=job.writer.id)
    events: list[Json] = []
    controls: dict[int, list[Pause | Disconnect]] = defaultdict(list)
    delta_count = 0
    for output in MockModel(attrs.evolve(job, writer=writer), directive).write_response():
        if isinstance(output, list):
            new_events = [event.to_dict() for event in output]
            events += new_events
            delta_count += sum(map(_is_delta, new_events))
        else:
            controls[delta_count].append(output)
    return events, controls


def _is_delta(event: Json) -> bool:
    return bool(event["type"].endswith(".delta"))
