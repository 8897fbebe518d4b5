"""Draws a valid stream, together with the result that a client should read from it."""

import attrs

from .._dialects import DIALECTS, Dialect, collapse_commentary
from .._framing import Framing, Json, number_events
from .builders import ItemBuilder, build_lifecycle_event, join_text_deltas
from .expectation import Expectation, build_expectation
from .interleaving import draw_interleaving
from .items import draw_item
from .source import Source

OUTCOMES = ("completed", "incomplete", "failed")
_COMMON_ITEM_KINDS = ("message", "function_call")
_FRAMING_FLAGS = [field.name for field in attrs.fields(Framing) if field.type is bool]
_SERVER_ERROR = {"code": "server_error", "message": "The model failed."}
# Each group belongs to no item, so it may be inserted between any two item events.
_OPTIONAL_EVENT_GROUPS: dict[str, list[Json]] = {
    "keepalive": [{"type": "keepalive"}],
    "unknown": [{"type": "acme:trace", "spans": 2}],
    "audio": [
        {"type": "response.audio.delta", "delta": "aGk="},
        {"type": "response.audio.transcript.delta", "delta": "hi"},
        {"type": "response.audio.done"},
        {"type": "response.audio.transcript.done"},
    ],
}


@attrs.frozen
class ValidStream:
    """A `body` in the dialect of `server`, the JSON of its `events`, and its `expected` result."""

    server: str
    body: bytes
    events: list[Json]
    expected: Expectation


@attrs.frozen(kw_only=True)
class StreamOptions:
    """The validated arguments of `streams`. A name that a list repeats is drawn more often."""

    servers: list[str]
    outcomes: list[str]
    item_kinds: list[str]
    min_items: int = 0
    max_items: int
    overlap: bool
    any_framing: bool


def draw_stream(source: Source, options: StreamOptions) -> ValidStream:
    server = source.draw_choice(options.servers)
    dialect = DIALECTS[server]
    outcome = source.draw_choice(options.outcomes)
    builders = _draw_items(source, options, dialect, outcome)
    output_events = _draw_output_events(source, builders, options.overlap, outcome)

    # A failure may have removed events, so the expected result comes from those that remain.
    text = ""
    done_items: list[Json] = []
    for builder in builders:
        sent_events = [event for event in output_events if event["output_index"] == builder.output_index]
        text += join_text_deltas(sent_events)
        if sent_events == builder.events:
            done_items.append(builder.item)

    opening_events = _draw_opening_events(source, dialect)
    if dialect.has_optional_events:
        _insert_optional_events(source, output_events)
    if dialect.has_unstreamed_commentary and options.overlap:
        output_events = collapse_commentary(output_events)
    terminal_events = _draw_terminal_events(source, outcome, done_items)
    wire_events = dialect.rewrite_events(number_events(opening_events + output_events + terminal_events))

    framing = dialect.framing
    if options.any_framing:
        framing = _draw_framing(source, framing)
    complete_items = [
        builder.item for builder in builders if not (builder.is_truncated or dialect.executes_calls)
    ]
    expected = build_expectation(outcome, text, complete_items)
    return ValidStream(server, framing.encode_body(wire_events), wire_events, expected)


def _draw_items(source: Source, options: StreamOptions, dialect: Dialect, outcome: str) -> list[ItemBuilder]:
    supported_kinds = [kind for kind in options.item_kinds if dialect.supports_kind(kind)]
    common_kinds = [kind for kind in supported_kinds if kind in _COMMON_ITEM_KINDS]
    weighted_kinds = supported_kinds + common_kinds * 4
    item_kinds = source.draw_choices(weighted_kinds, options.min_items, options.max_items)

    truncated_index = None
    if outcome == "incomplete" and not dialect.executes_calls and source.draw_boolean():
        truncated_index = len(item_kinds) - 1
    return [
        draw_item(source, item_kind, index, is_truncated=index == truncated_index)
        for index, item_kind in enumerate(item_kinds)
    ]


def _draw_output_events(
    source: Source, builders: list[ItemBuilder], may_overlap: bool, outcome: str
) -> list[Json]:
    """Return the events of all items in one list. A failed response has only a prefix of them."""
    if may_overlap and len(builders) > 1 and source.draw_boolean():
        events = draw_interleaving(source, [builder.events for builder in builders])
    else:
        events = [event for builder in builders for event in builder.events]
    if outcome == "failed":
        unsent_count = source.draw_integer(0, len(events))
        del events[len(events) - unsent_count :]
    return events


def _draw_opening_events(source: Source, dialect: Dialect) -> list[Json]:
    events = [build_lifecycle_event("created")]
    if source.draw_boolean():
        events.append(build_lifecycle_event("in_progress"))
    if dialect.has_optional_events and source.draw_boolean():
        events.insert(1, build_lifecycle_event("queued"))
    return events


def _insert_optional_events(source: Source, events: list[Json]) -> None:
    group_names = dict.fromkeys(source.draw_choices(list(_OPTIONAL_EVENT_GROUPS), 0, 3))
    for group_name in group_names:
        index = source.draw_integer(0, len(events))
        events[index:index] = _OPTIONAL_EVENT_GROUPS[group_name]


def _draw_terminal_events(source: Source, outcome: str, output: list[Json]) -> list[Json]:
    if outcome == "completed":
        return [build_lifecycle_event("completed", output=output)]
    if outcome == "incomplete":
        details = {"reason": "max_output_tokens"}
        return [build_lifecycle_event("incomplete", output=output, incomplete_details=details)]
    failed_event = build_lifecycle_event("failed", output=output, error=_SERVER_ERROR)
    nested_error_event = {"type": "error", "error": {"type": "server_error", "param": None, **_SERVER_ERROR}}
    flat_error_event = {"type": "error", "param": None, **_SERVER_ERROR}
    alternatives = [[failed_event], [nested_error_event, failed_event], [flat_error_event]]
    return source.draw_choice(alternatives)


def _draw_framing(source: Source, usual_framing: Framing) -> Framing:
    """Draw any valid framing. It shrinks to `usual_framing`."""
    inverted_flags = source.draw_choices(_FRAMING_FLAGS, 0, 4)
    changes: Json = {flag: not getattr(usual_framing, flag) for flag in inverted_flags}
    line_ending = source.draw_choice(["\n", "\r\n", "\r"])
    return attrs.evolve(usual_framing, line_ending=line_ending, **changes)
