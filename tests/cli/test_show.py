"""`show`: item labels, live output and latency with a simulated clock, and the HTML page."""

import base64
import hashlib
import html
import itertools
import re
import signal
from html.parser import HTMLParser

import pytest

from streamproto.cli import main
from streamproto.cli._command import Options
from streamproto.cli._interrupts import InterruptibleInput
from streamproto.cli._show import ShowCommand
from streamproto.cli._show_html import HtmlShowCommand
from streamproto.rules import RULES
from tests.helpers.builders import (
    encode_numbered,
    encode_unnumbered,
    make_call_events,
    make_item_event,
    make_message_events,
    make_response_events,
    make_text_delta,
    number_events,
)
from tests.helpers.cli_inputs import BYE_EVENTS, CREATE_FRAME, encode_json_lines

TEXT_EVENTS = make_response_events(*make_message_events("a", "b", "c"))
TEXT_BLOCKS = [encode_unnumbered([event]) for event in number_events(TEXT_EVENTS)]


def interleave_events(*event_lists):
    return [event for events in itertools.zip_longest(*event_lists) for event in events if event]


OVERLAPPING_CALLS = encode_numbered(
    make_response_events(
        *interleave_events(
            make_call_events('{"a"', ":1}", name="first"),
            make_call_events('{"b"', ":2}", id="fc_2", index=1, call_id="call_2", name="second"),
        )
    )
)


def run_live(times, chunks, command_class=ShowCommand, end_time=100, is_terminal=True):
    """Deliver each chunk at its time. Return the output before the end of the input, and all output."""
    current_time = 0
    fragments = []
    output_before_end = None

    def iterate_chunks():
        nonlocal current_time, output_before_end
        for time, chunk in zip(times, chunks, strict=True):
            current_time = time
            yield chunk
        output_before_end = "".join(fragments)
        current_time = end_time

    options = Options(is_terminal=is_terminal, clock=lambda: current_time)
    for text in command_class("-", options, is_live=True).run(iterate_chunks()):
        fragments.append(text)
    return output_before_end, "".join(fragments)


def make_lane_transcript(event_count=None):
    lanes = [
        [{**event, "stream_id": lane} for event in [CREATE_FRAME, *number_events(events)[:event_count]]]
        for lane, events in (("left", TEXT_EVENTS), ("right", BYE_EVENTS))
    ]
    return encode_json_lines(interleave_events(*lanes))


def find_span(page, label):
    """Return the start and the end, in percent, of the first bar in the row that has `label`."""
    match = re.search(rf'>{re.escape(label)}(?:</a>)?</div><svg><rect[^>]* x="(.*?)%" width="(.*?)%"', page)
    return round(float(match[1])), round(float(match[1]) + float(match[2]))


def test_show_labels_interleaved_deltas_with_their_items(run_cli):
    stdout = run_cli(OVERLAPPING_CALLS, "show")[1]
    assert re.findall(r"delta (.*) x1", stdout) == [
        '#0 first fc_1 "{"a""',
        '#1 second fc_2 "{"b""',
        '#0 first fc_1 ":1}"',
        '#1 second fc_2 ":2}"',
    ]


def test_show_elides_long_row_and_prints_no_times_for_file(run_cli):
    stdout = run_cli(encode_numbered(make_response_events(*make_message_events(*["abcde"] * 30))), "show")[1]
    assert f'"{"abcde" * 12}..." x30\n' in stdout
    assert not re.search(r"\d\.\d{3}s", stdout)


@pytest.mark.parametrize(("is_terminal", "expected_suffix"), [(True, '"ab'), (False, '"b" x1\n')])
def test_live_show_prints_delta_before_next_read(is_terminal, expected_suffix):
    output_before_end, _ = run_live([1] * 5, TEXT_BLOCKS[:5], is_terminal=is_terminal)
    assert output_before_end.endswith(expected_suffix)


def test_live_show_continues_long_text_on_new_rows():
    body = encode_numbered(make_response_events(*make_message_events(*["abcde"] * 30)))
    assert "".join(re.findall(r'"(.*)" x', run_live([1], [body])[1])) == "abcde" * 30


def test_live_show_reports_first_token_and_longest_stall():
    _, output = run_live([1, 1, 1, 2, 2.25, 6, 7, 7, 7, 8], TEXT_BLOCKS)
    assert '   2.000s      7     3 output_text.delta #0 msg_1 "ab" x2\n   6.000s' in output
    assert output.endswith("first token 2.000s, longest stall 3.750s (after event 4), total 8.000s\n")


def test_live_show_extends_stall_across_keepalive_to_end_of_truncated_input():
    chunks = [*TEXT_BLOCKS[:3], encode_unnumbered([{"type": "keepalive"}])]
    _, output = run_live([1, 1, 2, 6], chunks, end_time=10)
    assert output.endswith("no token, longest stall 8.000s (after event 2), total 10.000s\n")


def test_live_show_measures_each_lane_from_its_create_frame():
    messages = make_lane_transcript().splitlines(keepends=True)
    _, output = run_live(range(1, len(messages) + 1), messages)
    assert "resp_1: first token 8.000s" in output
    assert "resp_2: first token 8.000s" in output


def test_interruptible_input_defers_sigint_outside_read_to_next_read():
    previous_handler = signal.getsignal(signal.SIGINT)
    with InterruptibleInput(lambda: b"data") as source:
        assert source.read_chunk() == b"data"
        signal.raise_signal(signal.SIGINT)
        assert source.read_chunk() == b""
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is previous_handler


def test_html_draws_overlapping_rows_and_assembled_content(run_cli):
    exit_status, page, _ = run_cli(OVERLAPPING_CALLS, "show", "--html")
    assert exit_status == 0
    assert (find_span(page, "#0 first fc_1"), find_span(page, "#1 second fc_2")) == ((9, 82), (18, 91))
    assert html.escape('{"b":2}') + "</pre>" in page
    assert run_cli(OVERLAPPING_CALLS, "show", "--html")[1] == page


def test_html_has_row_for_each_of_several_parts(run_cli):
    second_part_delta = make_item_event("output_text.delta", content_index=1, delta="d")
    page = run_cli(encode_numbered([*TEXT_EVENTS[:6], second_part_delta]), "show", "--html")[1]
    assert (find_span(page, "content 0"), find_span(page, "content 1")) == ((29, 71), (86, 86))


def test_live_html_positions_events_by_time():
    _, page = run_live([1, 2, 2, 3, 3, 8, 9, 9, 9, 10], TEXT_BLOCKS, HtmlShowCommand)
    assert (find_span(page, "#0 msg_1"), find_span(page, "longest stall")) == ((20, 90), (30, 80))


def test_html_links_violation_marker_to_message_effect_and_count(run_cli):
    body = encode_numbered([*TEXT_EVENTS[:-1], make_text_delta("!"), make_text_delta("!"), TEXT_EVENTS[-1]])
    exit_status, page, _ = run_cli(body, "show", "--html")
    assert exit_status == 1
    anchor, position = re.search(r'href="#([^"]*)"><title>delta-after-done.*? cx="(.*?)"', page).groups()
    assert position == "81.82%"
    entry = re.search(rf'id="{anchor}">.*', page)[0]
    assert "2 occurrences" in entry
    assert html.escape(RULES["delta-after-done"].effect) in entry


def test_html_lists_truncation_under_each_lane(run_cli):
    page = run_cli(make_lane_transcript(event_count=4), "show", "--html")[1]
    overview, *sections = page.split("<section")[1:]
    assert (find_span(overview, "[left] resp_1"), find_span(overview, "[right] resp_2")) == (
        (22, 89),
        (33, 100),
    )
    assert [section.count("<code>truncated</code>") for section in (overview, *sections)] == [0, 1, 1]


def test_html_escapes_wire_text_and_permits_only_its_style_sheet(run_cli):
    markup = "\"'></title></pre><img src=x>\x1b\u202e"
    events = [
        *make_message_events(markup, id=markup),
        *make_call_events(markup, id="<img>", index=1, name=markup, call_id=markup),
        make_text_delta(markup, id=markup),
        {"type": markup},
        {"type": "error", "message": markup},
    ]
    page = run_cli(encode_numbered(make_response_events(*events, id=markup)), "show", "--html")[1]
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    assert "pre" in tags
    assert not tags & {"img", "script", "link"}
    assert not re.search("<img|[\x1b\u202e]", page)
    digest = hashlib.sha256(re.search(r"(?s)<style>(.*)</style>", page)[1].encode()).digest()
    assert f"default-src 'none'; style-src 'sha256-{base64.b64encode(digest).decode()}';" in page


def test_html_merges_deltas_of_long_response(run_cli):
    page = run_cli(
        encode_numbered(make_response_events(*make_message_events(*"x" * 5000))), "show", "--html"
    )[1]
    assert 250 < page.count('<line class="delta"') < 310
    assert "x" * 5000 in page


def test_html_puts_several_files_and_their_errors_in_one_page(tmp_path, capsys):
    capture_path = tmp_path / "capture"
    capture_path.write_bytes(encode_numbered(TEXT_EVENTS) + encode_numbered(BYE_EVENTS))
    assert main(["show", "--html", str(tmp_path / "absent"), str(capture_path)]) == 2
    page = capsys.readouterr().out
    assert (page.count("<html"), page.count("<section"), page.count("</html>")) == (1, 2, 1)
    assert "absent: No such file" in page
