"""Format hard results as plain text."""

from collections.abc import Iterator

from cases.regressions.comparison import ChangedCell, PairedPassRateChange, ResultChanges
from cases.scorecards.scorecard import ResultRow, Scorecard, ScorecardTotals
from evalcore.formatting import replace_control_characters
from evalcore.stats.interval import IntervalEstimate


def format_pass_rate(rate: IntervalEstimate) -> str:
    return "unchecked" if rate.value is None else f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"


def format_headline(totals: ScorecardTotals) -> str:
    if not totals.total:
        absent = f"; {totals.absent_count:,} missing or not generated" if totals.absent_count else ""
        return f"none of the {totals.unchecked:,} outputs has a hard check, so there is no pass rate{absent}"
    unchecked = f"; {totals.unchecked:,} unchecked" if totals.unchecked else ""
    return f"{totals.passed:,} of {totals.total:,} passed, {format_pass_rate(totals.pass_rate)}{unchecked}"


def format_unrun_checks(totals: ScorecardTotals) -> list[str]:
    return [f"  {c.check}: not run on {c.not_run:,} outputs" for c in totals.checks if c.not_run]


def format_failed_checks(result: ResultRow) -> str:
    return "; ".join(f"{c['check']}: {c['detail']}" for c in result["checks"] if c["passed"] is False)


def format_cell_name(cell: ChangedCell | ResultRow) -> str:
    return f"{cell['case_id']} ({cell['system']})" if cell.get("system") else cell["case_id"]


def format_paired_change(paired: PairedPassRateChange) -> str:
    change = paired.difference
    if change.value is None or change.low is None or change.high is None:
        return "No checked case is in both, so there is nothing to compare."
    if not paired.better and not paired.worse:
        return f"No net change on any of the {change.n:,} shared cases."
    p_value = "p < 0.001" if paired.p_value < 0.001 else f"p = {paired.p_value:.3f}"
    interpretation = "could be chance" if paired.could_be_chance else "is unlikely to be chance"
    points = f"{change.value * 100:+.1f} points ({change.low * 100:+.1f} to {change.high * 100:+.1f})"
    counts = f"{paired.better:,} better, {paired.worse:,} worse"
    return f"{points} on {change.n:,} shared cases: {counts}. This {interpretation} ({p_value})."


def format_change_counts(changes: ResultChanges) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in changes.counts.items())


def format_scorecard_lines(scorecard: Scorecard, limit: int = 20) -> Iterator[str]:
    failures = [result for result in scorecard.results if result["passed"] is False]
    lines = [f"{scorecard.label}: {format_headline(scorecard)}"]
    for group in scorecard.systems[:limit] if len(scorecard.systems) > 1 else ():
        rate = format_pass_rate(group.pass_rate)
        lines.append(f"  {group.name}: {group.passed:,} of {group.total:,} passed, {rate}")
    lines += format_unrun_checks(scorecard)
    lines += [f"FAIL {format_cell_name(row)}: {format_failed_checks(row)}" for row in failures[:limit]]
    if len(failures) > limit:
        lines.append(f"... and {len(failures) - limit:,} more failures")
    return map(replace_control_characters, lines)


def format_change_lines(title: str, changes: ResultChanges, limit: int = 20) -> Iterator[str]:
    lines = [f"{title}: {format_change_counts(changes)}", f"  {format_paired_change(changes.paired)}"]
    for kind, count in changes.counts.items():
        if names := ", ".join(map(format_cell_name, getattr(changes, kind)[:limit])):
            lines.append(f"  {kind}: {names}{' and more' if count > limit else ''}")
    return map(replace_control_characters, lines)
