"""Writes a scripted reply to a job, in place of a model. It is independent of the transport."""

import re
from collections.abc import Iterator
from itertools import chain

import attrs

from .._client.http.stream import ResponseStream
from .._json.codec import Json
from .._state.outcome import Outcome
from .._writer.writer import ResponseWriter
from ..events import Event
from ..server import Job
from ._dialects import Dialect, collapse_commentary
from ._steps import (
    ScriptedCall,
    ScriptedCut,
    ScriptedFailure,
    ScriptedIncomplete,
    ScriptedReasoning,
    ScriptedRefusal,
    ScriptedUsage,
    Step,
    find_step,
)

# A reply with one of these runs to its end, so that a steer cannot skip what a test has scripted.
_UNSKIPPABLE_STEPS = (ScriptedCall, ScriptedFailure, ScriptedCut)


def write_reply(job: Job, steps: list[Step]) -> Iterator[list[Event]]:
    """Write `steps` to the writer of `job`, and yield the events of each write.

    A steer can be applied between two writes. After a `ScriptedCut`, the writer has not ended.
    """
    writer = job.writer
    usage_step = find_step(steps, ScriptedUsage)
    usage = None if usage_step is None else attrs.asdict(usage_step)
    can_stop_early = not any(isinstance(step, _UNSKIPPABLE_STEPS) for step in steps)

    yield writer.start()
    for step in steps:
        match step:
            case str():
                for word in _split_words(step):
                    if can_stop_early and job.is_steered:
                        yield writer.end_item() + writer.incomplete("steered", usage=usage)
                        return
                    yield writer.text(word)
            case ScriptedCall():
                yield from _write_call(writer, step)
            case ScriptedReasoning():
                yield from _write_reasoning(writer, step)
            case ScriptedRefusal():
                for word in _split_words(step.text):
                    yield writer.refusal(word)
            case ScriptedIncomplete():
                yield writer.incomplete(step.reason, usage=usage)
                return
            case ScriptedFailure():
                yield writer.fail({"code": step.code, "message": step.message}, usage=usage)
                return
            case ScriptedCut():
                return
    yield writer.complete(usage=usage)


def _write_call(writer: ResponseWriter, step: ScriptedCall) -> Iterator[list[Event]]:
    opening_events = writer.call(step.name, call_id=step.call_id)
    yield opening_events
    call_id = step.call_id
    if not call_id:
        # The writer generated one. The call is the last item, since the events may close an earlier one.
        items = [event.item for event in opening_events if event.item]
        call_id = items[-1].call_id
    deltas = [step.arguments] if isinstance(step.arguments, str) else step.arguments
    for delta in deltas:
        yield writer.call(step.name, delta, call_id=call_id)


def _write_reasoning(writer: ResponseWriter, step: ScriptedReasoning) -> Iterator[list[Event]]:
    write_delta = writer.reasoning if step.is_raw else writer.summary
    for word in _split_words(step.text):
        yield write_delta(word)
    yield writer.reasoning(encrypted_content=step.encrypted_content) + writer.end_item()


def _split_words(text: str) -> list[str]:
    """Return substrings that join to `text`: each word with the whitespace before it."""
    return re.findall(r"\s*\S+|\s+", text)


def write_reply_in_dialect(job: Job, steps: list[Step], dialect: Dialect) -> list[Json]:
    """Return all the events of `steps`, as a server with `dialect` sends them.

    The writer of `job` cannot write a dialect, so the steps go to a temporary writer. The job's writer gets
    the repaired events, so that the stored history has the output that a client reads from them.
    """
    canonical_writer = ResponseWriter.for_request(job.settings, id=job.writer.id, created_at=0)
    canonical_job = attrs.evolve(job, writer=canonical_writer)
    events = [event.to_dict() for event in chain.from_iterable(write_reply(canonical_job, steps))]
    return convert_to_dialect(
        job, events, dialect, has_ended=canonical_writer.result.outcome is not Outcome.IN_PROGRESS
    )


def convert_to_dialect(job: Job, events: list[Json], dialect: Dialect, *, has_ended: bool) -> list[Json]:
    """Return the canonical `events` in `dialect`. If `has_ended`, also write their repair to `job`."""
    if dialect.has_unstreamed_commentary:
        events = collapse_commentary(events)
    events = dialect.rewrite_events(events)

    # Repair would end a truncated response, but the job's writer has to remain in progress.
    if has_ended:
        body = dialect.framing.encode_body(events)
        for event in ResponseStream(mode="repair").read([body]):
            job.writer.send(event)
    return events
