"""Formats a `ProbeReport` as JUnit XML."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .._util.text import escape_text
from ..testing import Finding
from ._probe_report import ProbeReport, ReportEntry

_SUITE_NAME = "streamproto.probe"
_MAX_TEXT_LENGTH = 10_000


def format_junit(report: ProbeReport) -> bytes:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_SUITE_NAME)
    for entry in report.entries:
        _add_test_case(suite, report, entry)
    if report.error is not None:
        case = SubElement(suite, "testcase", classname=_SUITE_NAME, name="availability")
        SubElement(case, "error", message=_escape_line(report.error))
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(entry.seconds for entry in report.entries):.3f}")
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _add_test_case(suite: Element, report: ProbeReport, entry: ReportEntry) -> None:
    result = entry.result
    case = SubElement(suite, "testcase", classname=_SUITE_NAME, name=result.name, time=f"{entry.seconds:.3f}")
    failures = report.get_failures(result)
    if failures:
        message = _escape_line(failures[0].evidence)
        failure = SubElement(case, "failure", type=failures[0].rule, message=message)
        failure.text = _format_findings(entry, failures)
    elif (status := report.get_status(result)) != "passed":
        reason = "the baseline has each failure" if status == "known" else result.reason
        SubElement(case, "skipped", message=_escape_line(f"{status}: {reason}"))
    if other_findings := [finding for finding in result.findings if finding not in failures]:
        SubElement(case, "system-out").text = _format_findings(entry, other_findings)


def _format_findings(entry: ReportEntry, findings: list[Finding]) -> str:
    lines = []
    for finding in findings:
        lines += [str(finding), f"  Clients: {finding.effect}"]
        if finding.rule in entry.commands:
            lines.append(f"  Reproduce: {entry.commands[finding.rule]}")
    return "\n".join(map(_escape_line, lines))


def _escape_line(text: str) -> str:
    """ElementTree escapes markup, but writes the control characters and surrogates that XML forbids."""
    return escape_text(text, _MAX_TEXT_LENGTH)
