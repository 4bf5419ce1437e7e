"""A review's report, and its rendering as a Markdown comment."""

from collections import Counter
from typing import Literal

from pydantic import Field

from evalcore.formatting import format_usd
from evalcore.markdown import escape_markdown, format_details_block, format_markdown_table
from evalcore.schema import ResponseSchema
from prompts.prompt_review.findings import (
    VERDICT_RULE,
    CriterionComparison,
    ReviewFinding,
    ReviewSuiteResult,
    ReviewVerdict,
)

MAX_ROWS = 15


class ReviewReport(ResponseSchema):
    id: int
    state: Literal["running", "done"]
    model: str
    simulated: bool
    base: str
    head: str
    verdict: ReviewVerdict | None = Field(description="Null while the review is running.")
    suites: list[ReviewSuiteResult]
    unaffected: list[str]
    calls: int
    cached: int
    cost_usd: float | None = Field(description="Null when the model's price is unknown.")
    stopped: str | None = Field(description="Why calls were skipped: a budget or a provider error.")
    provider_failed: bool = Field(description="True if the provider answered no call.")
    job_id: int
    status_url: str


def render_review_comment(report: ReviewReport) -> str:
    blocks = [
        f"## Prompt review: {report.verdict}",
        "Advisory only. **Nothing was executed**: a model read the prompts and the cases, and this is its "
        "opinion. One review is not statistical proof, and it never fails the build.",
    ]
    if report.simulated:
        blocks.append("The reviewer is the **simulated** demo model, which only counts shared words.")
    if report.stopped:
        blocks.append(f"**Stopped early:** {escape_markdown(report.stopped)}")
    if report.suites:
        header = ["Suite", "Verdict", "Base", "Head", "Verified", "Why", "Reviewed because"]
        blocks.append(format_markdown_table(header, map(_build_summary_row, report.suites)))
    else:
        blocks.append("The change touches no prompt and no case, so no model was called.")
    for suite in report.suites:
        blocks += _render_changes(suite) + _render_unverified(suite)
    if report.unaffected:
        blocks.append(f"Not affected: {escape_markdown(', '.join(report.unaffected))}.")
    base, head, model = map(escape_markdown, (report.base[:8], report.head[:8], report.model))
    usage = f"{report.calls} calls, {report.cached} from the cache, cost {format_usd(report.cost_usd)}"
    blocks.append(format_details_block("How the verdict is decided", VERDICT_RULE))
    return "\n\n".join([*blocks, f"Compared {base} with {head} using {model}: {usage}."]) + "\n"


def _build_summary_row(suite: ReviewSuiteResult) -> list[str]:
    means = ["–" if mean is None else f"{mean:.2f} of 2" for mean in (suite.base_score, suite.head_score)]
    verified_text = f"{suite.verified} of {len(suite.comparisons)}" if suite.comparisons else "–"
    name, selected_because = escape_markdown(suite.name), escape_markdown(suite.selected_because)
    return [name, suite.verdict, *means, verified_text, suite.reason, selected_because]


def _render_changes(suite: ReviewSuiteResult) -> list[str]:
    deltas = [(scores[1] - scores[0], row) for row in suite.comparisons if (scores := row.scores)]
    changed = [comparison for delta, comparison in sorted(deltas, key=lambda entry: entry[0]) if delta]
    if not changed:
        return []
    heading = f"### Scores that moved in {escape_markdown(suite.name)}"
    header = ["Case", "Criterion", "Base", "Head"]
    rows = format_markdown_table(header, map(_build_change_row, changed[:MAX_ROWS]))
    more = [f"And {len(changed) - MAX_ROWS} more, which `--json` lists."] if changed[MAX_ROWS:] else []
    return [heading, rows, *more]


def _build_change_row(comparison: CriterionComparison) -> list[str]:
    names = map(escape_markdown, (comparison.case, comparison.criterion))
    return [*names, _format_finding(comparison.base), _format_finding(comparison.head)]


def _format_finding(finding: ReviewFinding) -> str:
    quote = f"“{escape_markdown(finding.quote, 200)}”" if finding.quote.strip() else "Nothing to quote."
    return f"**{finding.score}** {quote} {escape_markdown(finding.reason, 200)}"


def _render_unverified(suite: ReviewSuiteResult) -> list[str]:
    problems = Counter(
        (comparison.case, side, finding.problem)
        for comparison in suite.comparisons
        for side, finding in (("base", comparison.base), ("head", comparison.head))
        if finding.problem
    )
    if not problems:
        return []
    rows = [
        [escape_markdown(case), side, str(count), escape_markdown(problem)]
        for (case, side, problem), count in problems.most_common(MAX_ROWS)
    ]
    heading = f"Scores that do not count in {escape_markdown(suite.name)}: {problems.total()}"
    return [format_details_block(heading, format_markdown_table(["Case", "Prompt", "Criteria", "Why"], rows))]
