"""Renders the page of `show --html`. All input text passes through `escape_html` or `_render_text`."""

import base64
import hashlib
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

import attrs

from .._state import delta_types
from .._state.outcome import Outcome
from .._util.text import escape_text
from ..items import Item, Message, Reasoning
from ..rules import RULES
from ._html_chart import (
    Axis,
    Mark,
    ViolationMark,
    escape_html,
    render_axis,
    render_marks,
    render_row,
    render_span,
    render_stall,
    render_violation_marks,
    render_violation_rings,
)
from ._timeline import AssembledItem, ResponseTracker, format_item_label

PAGE_END = "</body>\n</html>\n"

_MAX_JSON_LENGTH = 20_000
_MAX_EXPANDED_ITEMS = 20
# Control characters other than tab and LF, bidirectional overrides, and surrogates.
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LEGEND = (
    '<p class="legend"><svg><rect class="span" width="14" height="14"/></svg>item '
    '<svg><rect class="span" width="14" height="14"/><rect class="span" width="14" height="14"/></svg>part '
    '<svg><line class="delta" x1="7" x2="7" y1="0" y2="14"/></svg>delta '
    '<svg><circle class="event" cx="7" cy="7" r="4"/></svg>other event '
    '<svg><circle class="ring error" cx="7" cy="7" r="6"/></svg>error '
    '<svg><circle class="ring warning" cx="7" cy="7" r="6"/></svg>warning '
    "<span>Hover over a shape to list its events.</span></p>\n"
)


@attrs.define
class ResponseMarks:
    events: list[Mark] = attrs.field(factory=list)
    violations: list[ViolationMark] = attrs.field(factory=list)


def render_page_start(paths: Iterable[str]) -> str:
    """Return the page up to its first section. The CSP permits only the embedded style sheet."""
    style_sheet = resources.files(__package__).joinpath("timeline.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style_sheet.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>streamproto show {escape_html(' '.join(paths), 200)}</title>\n"
        f"<style>{style_sheet}</style>\n</head>\n<body>\n{_LEGEND}"
    )


def render_errors(messages: Iterable[str]) -> str:
    return "".join(f'<p class="notice">{escape_html(message)}</p>\n' for message in messages)


def render_recording(
    label: str,
    summary: str,
    responses: dict[ResponseTracker, ResponseMarks],
    connection_marks: ResponseMarks,
    *,
    is_timed: bool,
) -> str:
    """Return the section of one recording. `connection_marks` belong to none of its responses."""
    id_prefix = "r" + hashlib.sha256(label.encode()).hexdigest()[:8]  # unique among the page's recordings
    heading = re.sub(r"^-(?=#|$)", "Standard input", label)
    fragments = [f"<h1>{escape_html(heading)}</h1><p>{escape_html(summary)}</p>\n"]
    if len(responses) > 1 or connection_marks.events or connection_marks.violations:
        fragments += _render_overview(responses, connection_marks, id_prefix, is_timed=is_timed)
    for number, (response, marks) in enumerate(responses.items(), 1):
        fragments += _render_response(response, marks, f"{id_prefix}-{number}", is_timed=is_timed)
    return "".join(fragments)


def _render_overview(
    responses: dict[ResponseTracker, ResponseMarks],
    connection_marks: ResponseMarks,
    id_prefix: str,
    *,
    is_timed: bool,
) -> Iterator[str]:
    """Yield a chart with one row for each response of a WebSocket, on a common axis."""
    times = [mark.time for marks in (connection_marks, *responses.values()) for mark in marks.events]
    axis = Axis("message_index", 0, len(times) - 1)
    if is_timed and len(set(times)) > 1:
        axis = Axis("time", min(times), max(times))
    yield f"<section><h2>Connection</h2>{render_axis(axis)}"
    if connection_marks.events:
        yield render_row("frames, other events", render_marks(axis, connection_marks.events, has_span=False))
    for number, (response, marks) in enumerate(responses.items(), 1):
        link = f'<a href="#{id_prefix}-{number}">{_format_response_name(response)}</a>'
        yield render_row(link, render_marks(axis, marks.events), "message")
    yield from _render_violation_list(connection_marks.violations, id_prefix)
    yield "</section>\n"


def _format_response_name(response: ResponseTracker) -> str:
    lane = f"[{response.stream_id}] " if response.stream_id else ""
    return escape_html(lane + (response.result.response_id or "response without an id"), 72)


def _render_response(
    response: ResponseTracker, marks: ResponseMarks, id_prefix: str, *, is_timed: bool
) -> Iterator[str]:
    result = response.result
    yield f'<section id="{id_prefix}"><h2>{_format_response_name(response)} '
    yield f'<span class="outcome {result.outcome}">{result.outcome}</span></h2>'
    if result.outcome in (Outcome.INCOMPLETE, Outcome.FAILED):  # the others are explained by a violation
        yield f"<p>{escape_html(result.explanation)}</p>"
    if is_timed:
        yield f"<p>{response.format_latency()}</p>"

    items = response.assemble_items()
    all_marks: list[Mark | ViolationMark] = [*marks.events, *marks.violations]
    axis = Axis("event_index", 0, max((mark.event_index for mark in all_marks), default=0))
    # If everything arrived in one read, as from `cat`, a time axis would have a single position.
    if is_timed and len(times := {mark.time for mark in all_marks}) > 1:
        axis = Axis("time", response.start_time, max(response.end_time, *times))
    yield from _render_chart(axis, response, marks, items, id_prefix)
    yield from _render_violation_list(marks.violations, id_prefix)
    if items:
        yield "<h3>Content</h3>"
    for item_index, item in enumerate(items):
        yield _render_content(item_index, item, id_prefix, is_expanded=len(items) <= _MAX_EXPANDED_ITEMS)
    yield "</section>\n"


def _render_chart(
    axis: Axis, response: ResponseTracker, marks: ResponseMarks, items: list[AssembledItem], id_prefix: str
) -> Iterator[str]:
    events_by_item = _group_by_item(marks.events)
    violations_by_item = _group_by_item(marks.violations)
    yield f'<div class="chart">{render_axis(axis)}'
    if marks.violations:
        number_by_mark = {mark: number for number, mark in enumerate(marks.violations, 1)}
        shapes = render_violation_marks(axis, marks.violations, number_by_mark, id_prefix)
        yield render_row("violations", shapes, "violations")
    if axis.field == "time" and response.longest_stall:
        yield render_row("longest stall", render_stall(axis, response.longest_stall))
    shapes = render_marks(axis, events_by_item[None], has_span=False)
    yield render_row("response", shapes + render_violation_rings(axis, violations_by_item[None]))

    for item_index, (item, _) in enumerate(items):
        label = escape_html(format_item_label(item_index, item))
        item_marks = events_by_item[item_index]
        marks_by_part: defaultdict[str, list[Mark]] = defaultdict(list)
        for mark in item_marks:
            if mark.part_name is not None:
                marks_by_part[mark.part_name].append(mark)
        shapes = "".join([render_span(axis, part_marks) for part_marks in marks_by_part.values()])
        shapes += render_marks(axis, item_marks) + render_violation_rings(
            axis, violations_by_item[item_index]
        )
        if not item_marks:
            shapes = '<text x="50%" y="17">only in the output of a lifecycle event</text>'
        css_class = _get_css_class(item)
        yield render_row(f'<a href="#{id_prefix}-i{item_index}">{label}</a>', shapes, css_class)
        if len(marks_by_part) > 1:  # a single part would repeat the item's row
            for part_name, part_marks in marks_by_part.items():
                yield render_row(escape_html(part_name), render_marks(axis, part_marks), f"part {css_class}")
    yield "</div>"


def _group_by_item[T: (Mark, ViolationMark)](marks: Sequence[T]) -> defaultdict[int | None, list[T]]:
    marks_by_item: defaultdict[int | None, list[T]] = defaultdict(list)
    for mark in marks:
        marks_by_item[mark.item_index].append(mark)
    return marks_by_item


def _get_css_class(item: Item) -> str:
    if isinstance(item, Message | Reasoning):
        return item.type
    return "tool"


def _render_violation_list(marks: Sequence[ViolationMark], id_prefix: str) -> Iterator[str]:
    if marks:
        yield "<h3>Violations</h3>"
    for number, mark in enumerate(marks, 1):
        violation = mark.violation
        details = [violation.severity, f"line {mark.line}", f"event {mark.event_index}", violation.event_type]
        if violation.count > 1:
            details.append(f"{violation.count:,} occurrences")
        yield (
            f'<div class="violation {violation.severity}" id="{id_prefix}-v{number}"><b>{number}</b><div>'
            f"<code>{violation.rule}</code> <small>{escape_html(', '.join(filter(None, details)))}</small>"
            f"<p>{escape_html(violation.message)}</p>"
            f'<p class="effect">{escape_html(RULES[violation.rule].effect)}</p></div></div>\n'
        )


def _render_content(item_index: int, assembled: AssembledItem, id_prefix: str, *, is_expanded: bool) -> str:
    """Return the streamed values of an item, or its JSON if it has none."""
    item = assembled.item
    texts = [
        text
        for delta_type in delta_types.get_string_delta_types(item.type)
        for text in delta_type.read_values(item)
        if text
    ]
    if not texts:
        item_json = json.dumps(item.to_dict(), indent=2, ensure_ascii=False)
        texts = [item_json[:_MAX_JSON_LENGTH] + ("..." if len(item_json) > _MAX_JSON_LENGTH else "")]
    heading = " ".join(filter(None, (f"#{item_index}", item.type, item.name)))
    status = "discarded" if assembled.is_discarded else item.status
    details = ", ".join(filter(None, (item.id, item.call_id, status)))
    # A link to an element inside a closed <details> opens it.
    return (
        f'<details class="{_get_css_class(item)}"{" open" if is_expanded else ""}>'
        f"<summary>{escape_html(heading, 200)} <small>{escape_html(details, 300)}</small></summary>"
        f'<div id="{id_prefix}-i{item_index}">{"".join(map(_render_text, texts))}</div></details>\n'
    )


def _render_text(text: str) -> str:
    visible_text = _UNSAFE_CHARACTER.sub(lambda match: escape_text(match[0]), text)
    return f"<pre>\n{html.escape(visible_text)}</pre>"  # the HTML parser drops the first LF of a <pre>
