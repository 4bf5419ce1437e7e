"""Render a gate report as text, Markdown or JUnit XML."""

from typing import Literal
from urllib.parse import urlsplit
from xml.etree import ElementTree

from evalcore.formatting import replace_control_characters
from evalcore.markdown import escape_markdown, format_details_block, format_markdown_table
from reporting.gates.schemas import GateNextStep, GateOutcome, GateReport, RuleResult

OUTCOME_ICONS = {
    GateOutcome.PASS: "✅",
    GateOutcome.FAIL: "❌",
    GateOutcome.INCONCLUSIVE: "❔",
    GateOutcome.SKIPPED: "➖",
}


def get_sections(report: GateReport) -> list[tuple[str, list[RuleResult]]]:
    sections = [("Hard checks", report.hard), ("Soft scores", report.soft)]
    return [(heading, results) for heading, results in sections if results]


def _format_subject(report: GateReport) -> str:
    return f"Run {report.run}" + (f", against {report.baseline}" if report.baseline else "")


def render_text(report: GateReport) -> str:
    lines = [f"{report.headline}. {_format_subject(report)}."]
    for heading, results in get_sections(report):
        lines += ["", heading]
        for result in results:
            lines.append(f"  {result.status.upper()}  {result.title}")
            lines += [f"      {line}" for line in _format_details(result)]
    return "\n".join(map(replace_control_characters, [*lines, "", f"Details: {report.url}"])) + "\n"


def _format_details(result: RuleResult) -> list[str]:
    lines = [result.reason, *(f"- {example.output_id}: {example.detail}" for example in result.examples)]
    if result.examples and (omitted_count := (result.count or 0) - len(result.examples)) > 0:
        lines.append(f"- and {omitted_count:,} more")
    if step := result.next_step:
        lines.append(f"Next: {step.text}" + (f" {step.url}" if step.url else ""))
    return lines


def render_markdown(report: GateReport) -> str:
    blocks = [f"## {OUTCOME_ICONS[report.outcome]} {report.headline}", f"{escape_markdown(_format_subject(report))}."]
    for heading, results in get_sections(report):
        blocks += [f"### {heading}", format_markdown_table(["Result", "Rule", "Why"], map(_format_row, results))]
        blocks += [_format_examples(result) for result in results if result.examples]
    if _is_reachable(report.url):
        blocks.append(f"[Open this result in evalsite]({report.url})")
    return "\n\n".join(blocks) + "\n"


def _format_row(result: RuleResult) -> list[str]:
    reason = escape_markdown(result.reason, limit=1000) + (
        f" {_format_next_step(result.next_step)}" if result.next_step else ""
    )
    return [f"{OUTCOME_ICONS[result.outcome]} {result.status}", escape_markdown(result.title), reason]


def _format_next_step(step: GateNextStep) -> str:
    text = escape_markdown(step.text)
    return f"**[{text}]({step.url})**" if step.url and _is_reachable(step.url) else f"**{text}**"


def _is_reachable(url: str) -> bool:
    """A loopback `url` points at the build machine, which the comment's readers cannot open."""
    return urlsplit(url).hostname not in (None, "localhost", "127.0.0.1", "::1")


def _format_examples(result: RuleResult) -> str:
    kind = "Regressions" if result.rule == "max_regressions" else "Failed outputs"
    rows = [[escape_markdown(example.output_id), escape_markdown(example.detail)] for example in result.examples]
    return format_details_block(
        f"{kind}: {len(rows)} of {result.count:,}", format_markdown_table(["Output", "What was wrong"], rows)
    )


def render_junit(report: GateReport) -> str:
    """Render one test case per rule. It fails or errors exactly when the rule blocks the build."""
    root = ElementTree.Element("testsuites", name=replace_control_characters(f"evalsite gate: {report.run}"))
    for name, results in (("hard", report.hard), ("soft", report.soft)):
        if results:
            suite = ElementTree.SubElement(root, "testsuite", name=name)
            suite.extend(_build_test_case(name, result, report) for result in results)
            _set_test_counts(suite)
    _set_test_counts(root)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _build_test_case(suite: str, result: RuleResult, report: GateReport) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=f"evalsite.{suite}", name=replace_control_characters(result.title))
    if result.outcome is GateOutcome.PASS:
        note = ElementTree.SubElement(case, "system-out")
    else:
        tag = "skipped"
        if not result.advisory and result.outcome is GateOutcome.FAIL:
            tag = "failure"
        elif not result.advisory and (result.outcome is GateOutcome.INCONCLUSIVE or _are_all_rules_skipped(report)):
            tag = "error" if report.on_inconclusive == "block" else "skipped"
        note = ElementTree.SubElement(
            case, tag, message=replace_control_characters(f"{result.status}: {result.reason}")
        )
    note.text = "\n".join(map(replace_control_characters, _format_details(result)))
    return case


def _are_all_rules_skipped(report: GateReport) -> bool:
    return all(result.advisory or result.outcome is GateOutcome.SKIPPED for result in report.hard + report.soft)


def _set_test_counts(element: ElementTree.Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for count, tag in tags.items():
        element.set(count, str(len(element.findall(f".//{tag}"))))


GateReportFormat = Literal["text", "markdown", "junit"]
REPORT_RENDERERS = {
    "text": (render_text, "text/plain"),
    "markdown": (render_markdown, "text/markdown"),
    "junit": (render_junit, "application/xml"),
}
