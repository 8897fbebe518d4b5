"""Renders the rows of an HTML timeline as inline SVG, with coordinates in percent of the row's width.

Events that would overlap share one shape, so the size of a row is bounded whatever its number of events.
"""

import html
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from .._util.text import escape_text
from ..rules import Severity, Violation
from ._timeline import Stall

_BUCKETS_PER_ROW = 300
_BUCKETS_PER_VIOLATION_ROW = 25
_MAX_TICK_COUNT = 10
_MAX_TOOLTIP_ENTRIES = 4


class Mark(NamedTuple):
    """One event or client frame. `event_index` counts in its response, `message_index` in its recording."""

    event_index: int
    message_index: int
    time: float
    line: int
    type: str
    detail: str
    is_delta: bool
    item_index: int | None
    part_name: str | None


class ViolationMark(NamedTuple):
    event_index: int
    time: float
    line: int
    item_index: int | None
    violation: Violation


class Axis(NamedTuple):
    """The horizontal axis: the field of `Mark` that it shows, and the range of that field."""

    field: Literal["time", "event_index", "message_index"]
    start: float
    end: float

    def scale_value(self, value: float) -> float:
        """Return the position of `value`, from 0 to 100."""
        return min(max(100 * (value - self.start) / ((self.end - self.start) or 1), 0), 100)

    def locate_mark(self, mark: Mark | ViolationMark) -> float:
        return self.scale_value(getattr(mark, self.field))


def escape_html(text: str, max_length: int = 4000) -> str:
    """Return one line of untrusted `text` for an element or a quoted attribute."""
    return html.escape(escape_text(text, max_length))


def render_row(label_html: str, shapes: str, css_class: str = "") -> str:
    return f'<div class="row {css_class}"><div class="label">{label_html}</div><svg>{shapes}</svg></div>\n'


def render_axis(axis: Axis) -> str:
    """Return the row of tick labels. Their interval is 1, 2 or 5 times a power of ten."""
    is_timed = axis.field == "time"
    extent = axis.end - axis.start
    min_interval = max(extent / _MAX_TICK_COUNT, 0.001 if is_timed else 1)
    magnitude = 10 ** math.floor(math.log10(min_interval))
    interval = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_interval)
    shapes = []
    for tick_index in range(int(extent / interval) + 1):
        value = tick_index * interval
        x = f"{axis.scale_value(axis.start + value):.2f}%"
        text = f"{value:g} s" if is_timed else f"{value:,.0f}"
        shapes.append(f'<text x="{x}" y="13">{text}</text><line x1="{x}" x2="{x}" y1="18" y2="26"/>')
    return render_row(axis.field.replace("_", " "), "".join(shapes), "axis")


def render_span(axis: Axis, marks: Sequence[Mark]) -> str:
    """Return a translucent bar from the first to the last of `marks`."""
    start, end = axis.locate_mark(marks[0]), axis.locate_mark(marks[-1])
    return f'<rect class="span" x="{start:.2f}%" width="{end - start:.2f}%" y="5" height="16"/>'


def render_marks(axis: Axis, marks: Sequence[Mark], *, has_span: bool = True) -> str:
    """Return the span of `marks`, a tick for each delta, and a dot for each other event."""
    if not marks:
        return ""
    shapes = [render_span(axis, marks)] if has_span else []
    for is_delta in (True, False):
        selected_marks = [mark for mark in marks if mark.is_delta is is_delta]
        for bucket in _group_by_position(axis, selected_marks, _BUCKETS_PER_ROW):
            x = f"{axis.locate_mark(bucket[0]):.2f}%"
            title = _render_tooltip((_describe_mark(axis, mark) for mark in bucket), len(bucket))
            if is_delta:
                shapes.append(f'<line class="delta" x1="{x}" x2="{x}" y1="5" y2="21">{title}</line>')
            else:
                shapes.append(f'<circle class="event" cx="{x}" cy="13" r="4">{title}</circle>')
    return "".join(shapes)


def render_stall(axis: Axis, stall: Stall) -> str:
    start = axis.scale_value(stall.start_time)
    end = axis.scale_value(stall.start_time + stall.duration)
    return (
        f'<rect class="stall" x="{start:.2f}%" width="{end - start:.2f}%" y="5" height="16"/>'
        f'<text x="{(start + end) / 2:.2f}%" y="17">{stall.duration:.3f} s</text>'
    )


def render_violation_marks(
    axis: Axis, marks: Sequence[ViolationMark], number_by_mark: dict[ViolationMark, int], id_prefix: str
) -> str:
    """Return a numbered marker for each violation, which links to its entry in the list."""
    shapes = []
    for bucket in _group_by_position(axis, marks, _BUCKETS_PER_VIOLATION_ROW):
        x = f"{axis.locate_mark(bucket[0]):.2f}%"
        number = number_by_mark[bucket[0]]
        text = f"{number}+" if len(bucket) > 1 else str(number)
        title = _render_tooltip((f"{m.violation.rule}: {m.violation.message}" for m in bucket), len(bucket))
        shapes.append(
            f'<a class="{_get_highest_severity(bucket)}" href="#{id_prefix}-v{number}">{title}'
            f'<ellipse cx="{x}" cy="13" rx="{max(11, 4 + 4 * len(text))}" ry="11"/>'
            f'<text x="{x}" y="17">{text}</text></a>'
        )
    return "".join(shapes)


def render_violation_rings(axis: Axis, marks: Sequence[ViolationMark]) -> str:
    """Return a ring around each event of an item's row that has a violation."""
    return "".join(
        f'<circle class="ring {_get_highest_severity(bucket)}" cx="{axis.locate_mark(bucket[0]):.2f}%" '
        'cy="13" r="9"/>'
        for bucket in _group_by_position(axis, marks, _BUCKETS_PER_ROW)
    )


def _get_highest_severity(marks: Sequence[ViolationMark]) -> Severity:
    has_error = any(mark.violation.severity is Severity.ERROR for mark in marks)
    return Severity.ERROR if has_error else Severity.WARNING


def _group_by_position[T: (Mark, ViolationMark)](
    axis: Axis, marks: Sequence[T], bucket_count: int
) -> list[list[T]]:
    """Group ascending `marks`, so that the first marks of two groups are at least one bucket apart."""
    buckets: list[list[T]] = []
    bucket_end = -1.0
    for mark in marks:
        position = axis.locate_mark(mark)
        if position >= bucket_end:
            buckets.append([])
            bucket_end = position + 100 / bucket_count
        buckets[-1].append(mark)
    return buckets


def _describe_mark(axis: Axis, mark: Mark) -> str:
    time = f", {mark.time - axis.start:.3f} s" if axis.field == "time" else ""
    detail = f'"{mark.detail}"' if mark.is_delta else mark.detail
    return f"event {mark.event_index}, line {mark.line}{time}: {mark.type} {detail}"


def _render_tooltip(entries: Iterable[str], entry_count: int) -> str:
    lines = [escape_html(entry, 300) for entry in itertools.islice(entries, _MAX_TOOLTIP_ENTRIES)]
    if entry_count > len(lines):
        lines.append(f"and {entry_count - len(lines):,} more")
    return f"<title>{'\n'.join(lines)}</title>"
