"""Match outputs to their cases and grade them, for both `evalsite evaluate` and a push."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from cases.checks.grading import (
    NO_OUTPUT,
    CheckResult,
    aggregate_checks,
    build_generation_failure,
    grade_output,
    has_hard_checks,
    join_title_and_body,
)
from cases.checks.patterns import CheckTimeBudget
from cases.checks.spec import CaseSpec
from cases.scorecards.scorecard import OutputOutcome
from evalcore.errors import InputError, Problem
from evalcore.tabular.problems import ProblemCollector, quote_value
lazy from cases.parsers import OutputRow


class GradedOutput(NamedTuple):
    system: str
    text: str
    title: str | None
    body: str | None
    error: str
    passed: bool | None  # None: unchecked
    checks: list[CheckResult]


class GradedItem(NamedTuple):
    key: str
    case: CaseSpec
    output: GradedOutput
    output_b: GradedOutput | None


@dataclass(frozen=True)
class GradedRun:
    cases: Sequence[CaseSpec]
    items: list[GradedItem]
    missing: list[CaseSpec]

    def iter_outcomes(self) -> Iterator[OutputOutcome]:
        """Yield each output's outcome, then a failure for each case in `missing`."""
        for key, case, *outputs in self.items:
            for output in filter(None, outputs):
                has_checks = has_hard_checks(case) if output.error else output.passed is not None
                yield OutputOutcome(
                    case.id, key, output.system, case.category, output.passed, output.checks, has_checks
                )
        for case in self.missing:
            yield OutputOutcome(case.id, None, "", case.category, False, [NO_OUTPUT], has_hard_checks(case))


def grade_outputs(cases: Sequence[CaseSpec] | None, outputs: Sequence[OutputRow], file: str | None = None) -> GradedRun:
    """If `cases` is None, derive them from the columns of `outputs`. `file` is the name used in errors."""
    cases = _derive_cases(outputs, file) if cases is None else cases
    by_id = {case.id: case for case in cases}
    problems = ProblemCollector(file or "outputs")
    for row in outputs:
        if row.case_id not in by_id:
            problems.add(f"there is no case with the id {quote_value(row.case_id)}", row.line, "case_id")
    problems.raise_if_any()
    time_budget = CheckTimeBudget()
    items = []
    for row in outputs:
        try:
            items.append(_grade_item(by_id[row.case_id], row, time_budget))
        except InputError as error:
            raise InputError(replace(p, file=file, line=row.line) for p in error.problems) from None
    answered_ids = {row.case_id for row in outputs}
    return GradedRun(cases, items, [case for case in cases if case.id not in answered_ids])


def _grade_item(case: CaseSpec, row: OutputRow, time_budget: CheckTimeBudget) -> GradedItem:
    def grade_text(system: str, text: str, title: str | None = None, body: str | None = None) -> GradedOutput:
        failure = [build_generation_failure(row.error)] if row.error else None
        checks = failure or grade_output(case, text, title, body, time_budget)
        return GradedOutput(system or "", text, title, body, row.error or "", *_intern_outcome(*checks))

    key = row.output_id or row.case_id
    if row.output_a is not None:
        output_a = grade_text(row.system_a or row.system, row.output_a)
        return GradedItem(key, case, output_a, grade_text(row.system_b or row.system, row.output_b or ""))
    text = row.output or join_title_and_body(row.title, row.body)
    return GradedItem(key, case, grade_text(row.system, text, row.title, row.body), None)


@lru_cache(maxsize=1024)
def _intern_outcome(*checks: CheckResult) -> tuple[bool | None, list[CheckResult]]:
    """Return the outcome and a list of `checks`. The list is cached and must not be mutated."""
    return aggregate_checks(checks), list(checks)


def _derive_cases(outputs: Sequence[OutputRow], file: str | None) -> list[CaseSpec]:
    """Merge `input`, `reference` and `category` across each case's rows. Raise InputError on a conflict."""
    fields_by_case: dict[str, dict[str, str]] = {}
    lines: dict[str, int] = {}
    for row in outputs:
        fields = fields_by_case.setdefault(row.case_id, {"id": row.case_id})
        first_line = lines.setdefault(row.case_id, row.line)
        for name, value in (("input", row.input), ("reference", row.reference), ("category", row.category)):
            if value and fields.setdefault(name, value) != value:
                message = f"differs from the {name} given earlier for case {row.case_id!r}"
                raise InputError(Problem(f"{message} (from line {first_line})", file, row.line, name))
    return [CaseSpec.parse(fields, file, lines[key]) for key, fields in fields_by_case.items()]
