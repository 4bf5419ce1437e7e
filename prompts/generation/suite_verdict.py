"""Decide whether a suite run passes. Hard checks and `judge` assertions are counted separately; either can fail it."""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

from cases.checks.grading import build_generation_failure, has_hard_checks, intern_check_result
from cases.regressions.comparison import ResultChanges, compare_results
from cases.scorecards.markdown import render_changes_markdown, render_scorecard_markdown
from cases.scorecards.scorecard import OutputOutcome, Scorecard, build_result_rows, build_totals
from cases.scorecards.text_report import format_change_lines, format_scorecard_lines
from evalcore.formatting import replace_control_characters
from evalcore.markdown import escape_markdown
from evalcore.schema import ResponseSchema
from prompts.generation.run_file import CellEntry, RunFile

MAX_LISTED_FAILURES = 20


class JudgeAssertionFailure(NamedTuple):
    case_id: str
    system: str
    answered: bool
    detail: str

    def __str__(self) -> str:
        return f"{'NO' if self.answered else 'JUDGE ERROR'} {self.case_id} ({self.system}): {self.detail}"


class SuiteVerdict(ResponseSchema):
    reasons: list[str]  # empty if it passed
    passed: bool
    hard: Scorecard  # `results` lists only failures; the run file has every cell
    judge_model: str | None  # the model that evaluated `judge` assertions
    judged_itself: bool
    yes: int
    judge_failures: list[JudgeAssertionFailure]
    changes: ResultChanges | None
    soft_changes: ResultChanges | None

    def format_lines(self) -> Iterator[str]:
        yield from format_scorecard_lines(self.hard)
        if self.yes or self.judge_failures:
            yield f"Judge assertions (soft, outside the pass rate): {self._format_answer_counts()}"
            yield from map(replace_control_characters, map(str, self.judge_failures[:MAX_LISTED_FAILURES]))
        for title, changes in self._iter_comparisons():
            yield from format_change_lines(title, changes)
        yield self._format_conclusion()

    def render_markdown(self) -> str:
        parts = [f"**{self._format_conclusion()}**\n", render_scorecard_markdown(self.hard)]
        if self.yes or self.judge_failures:
            failures = map(str, self.judge_failures[:MAX_LISTED_FAILURES])
            bullets = "".join(f"- {escape_markdown(failure)}\n" for failure in failures)
            counts = self._format_answer_counts()
            parts.append(f"## Judge assertions\n\nSoft, and outside the pass rate: {counts}.\n\n{bullets}")
        return "\n".join([*parts, *starmap(render_changes_markdown, self._iter_comparisons())])

    def _format_answer_counts(self) -> str:
        no_count = sum(failure.answered for failure in self.judge_failures)
        counts = f"{self.yes:,} yes, {no_count:,} no, {len(self.judge_failures) - no_count:,} unanswered"
        note = " (simulated)" if self.judge_model == "demo" else ""
        self_judging_note = ", which also wrote the outputs" if self.judged_itself else ""
        return f"{counts}, from {self.judge_model}{note}{self_judging_note}"

    def _iter_comparisons(self) -> Iterator[tuple[str, ResultChanges]]:
        if self.changes:
            yield "Hard checks against the baseline", self.changes
        if self.soft_changes and self.soft_changes.compared:
            yield "Judge assertions against the baseline", self.soft_changes

    def _format_conclusion(self) -> str:
        return "Passed." if self.passed else f"Failed: {'; '.join(self.reasons)}."


def evaluate_suite_run(run: RunFile, baseline: RunFile | None, regressions_only: bool) -> SuiteVerdict:
    outcomes = [_build_outcome(run, cell) for cell in run.cells]
    failures = build_result_rows(output for output in outcomes if output.passed is False)
    hard = Scorecard.model_construct(**dict(build_totals(str(run.id), outcomes)), results=failures)
    answers = [(cell, entry) for cell in run.cells for entry in run.iter_check_entries(cell, soft=True)]
    judge_failures = [
        JudgeAssertionFailure(cell["caseId"], cell["variantId"], entry["pass"] is False, entry.get("detail") or "")
        for cell, entry in answers
        if not entry["pass"]
    ]
    changes = soft_changes = None
    if baseline:
        changes = compare_results(baseline.build_hard_results(), run.build_hard_results())
        soft_changes = compare_results(baseline.build_soft_results(), run.build_soft_results())
    error_count = sum(bool(cell.get("error")) for cell in run.cells)
    no_count = sum(failure.answered for failure in judge_failures)
    counts = {
        "failed calls": error_count + len(judge_failures) - no_count,
        "outputs that fail a check": 0 if regressions_only else len(failures) - error_count,
        "judge assertions answered no": 0 if regressions_only else no_count,
        "regressions": len(changes.regressed) if changes else 0,
        "judge assertions that regressed": len(soft_changes.regressed) if soft_changes else 0,
    }
    reasons = [f"{name}: {count:,}" for name, count in counts.items() if count]
    return SuiteVerdict.model_construct(
        reasons=reasons,
        passed=not reasons,
        hard=hard,
        judge_model=run.judgeModel,
        judged_itself=run.judgeModel == run.model,
        yes=len(answers) - len(judge_failures),
        judge_failures=judge_failures,
        changes=changes,
        soft_changes=soft_changes,
    )


def _build_outcome(run: RunFile, cell: CellEntry) -> OutputOutcome:
    checks = [
        intern_check_result(e.get("check", ""), e["pass"], e.get("detail") or "")
        for e in run.iter_check_entries(cell, soft=False)
    ]
    if error := cell.get("error"):
        checks = [build_generation_failure(error)]
    case, passed = run.specs[cell["caseId"]], run.get_hard_outcome(cell)
    identity = cell["caseId"], cell.get("outputId"), cell["variantId"], case.category
    return OutputOutcome(*identity, passed, checks, has_hard_checks(case))
