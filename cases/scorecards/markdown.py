"""Render scorecards and comparisons as Markdown, escaped for a pull request comment."""

from collections.abc import Sequence

from cases.regressions.comparison import CHANGE_KINDS, ResultChanges
from cases.scorecards.scorecard import PassRateGroup, Scorecard, ScorecardTotals
from cases.scorecards.text_report import (
    format_cell_name,
    format_change_counts,
    format_failed_checks,
    format_headline,
    format_paired_change,
    format_pass_rate,
)
from evalcore.markdown import escape_markdown, format_markdown_table

MAX_ROWS = 100
PASS_RATE_HEADER = "Pass rate (95% interval)"


def render_scorecard_markdown(scorecard: Scorecard) -> str:
    parts = [f"# Scorecard: {escape_markdown(scorecard.label)}"]
    parts.append(f"**Hard checks: {format_headline(scorecard)}.**")
    if (score := scorecard.mean_check_score) is not None:
        rule = "An output passes only if all its checks do."
        parts.append(f"{rule} The mean check score, {score:.2%}, is only a diagnostic.")
    if rows := [[c.check, f"{c.failed:,}", f"{c.ran:,}", f"{c.not_run:,}"] for c in scorecard.checks]:
        header = ["Check", "Outputs that failed", "Checked", "Not run"]
        parts += ["## Checks", format_markdown_table(header, rows)]
    for name, groups in (("System", scorecard.systems), ("Category", scorecard.categories)):
        rows = [[escape_markdown(g.name) or "(none)", *_format_counts(g)] for g in groups[:MAX_ROWS]]
        parts += _render_section(f"By {name.lower()}", [name, "Passed", PASS_RATE_HEADER], rows, len(groups))
    failures = [result for result in scorecard.results if result["passed"] is False]
    rows = [
        [escape_markdown(format_cell_name(result)), escape_markdown(format_failed_checks(result), 500)]
        for result in failures[:MAX_ROWS]
    ]
    parts += _render_section("Failures", ["Case", "What was wrong"], rows, len(failures))
    return "\n\n".join(parts) + "\n"


def render_changes_markdown(title: str, changes: ResultChanges) -> str:
    parts = [f"## {title}", f"{format_change_counts(changes)}."]
    parts.append(f"Pass rate: {format_paired_change(changes.paired)}")
    for kind in CHANGE_KINDS:
        if cells := getattr(changes, kind):
            names = ", ".join(escape_markdown(format_cell_name(cell)) for cell in cells[:MAX_ROWS])
            parts += [f"**{kind.capitalize()}:** {names}", *_render_truncation_note(len(cells))]
    return "\n\n".join(parts) + "\n"


def render_comparison_markdown(reports: Sequence[ScorecardTotals], changes: Sequence[ResultChanges]) -> str:
    """`changes[i]` compares `reports[i + 1]` with `reports[0]`."""
    labels = [escape_markdown(report.label) for report in reports]
    totals = [
        [label, *_format_counts(report), "none" if (s := report.mean_check_score) is None else f"{s:.2%}"]
        for label, report in zip(labels, reports, strict=True)
    ]
    counts = [{c.check: f"{c.failed:,} of {c.ran:,}" for c in report.checks if c.ran} for report in reports]
    checks = dict.fromkeys(check for column in counts for check in column)
    rows = [[escape_markdown(check), *(column.get(check, "not run") for column in counts)] for check in checks]
    header = ["Report", "Passed", PASS_RATE_HEADER, "Mean check score (diagnostic)"]
    parts = ["# Comparison of hard checks", format_markdown_table(header, totals)]
    parts += ["## Failures by check", format_markdown_table(["Check", *labels], rows)]
    for label, change in zip(labels[1:], changes, strict=True):
        parts.append(render_changes_markdown(f"Change from {labels[0]} to {label}", change).rstrip())
    return "\n\n".join(parts) + "\n"


def _format_counts(group: PassRateGroup | ScorecardTotals) -> list[str]:
    return [f"{group.passed:,} of {group.total:,}", format_pass_rate(group.pass_rate)]


def _render_section(title: str, header: list[str], rows: list[list[str]], total: int) -> list[str]:
    """Return the blocks of a table that shows `rows` out of `total`, or [] if `rows` is empty."""
    blocks = [f"## {title}", format_markdown_table(header, rows), *_render_truncation_note(total)]
    return blocks if rows else []


def _render_truncation_note(count: int) -> list[str]:
    return [f"The JSON report has the other {count - MAX_ROWS:,}."] if count > MAX_ROWS else []
