"""Aggregate hard results: the output of `evalsite evaluate`, and the `hard` key of a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, NotRequired, TypedDict

from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import estimate_pass_rate


class OutputOutcome(NamedTuple):
    """One output's result, from a file or the database. Each of `checks` is (check, passed, detail)."""

    case_id: str
    output_id: str | None  # None: the case has no output
    system: str
    category: str
    passed: bool | None
    checks: Sequence[Sequence[Any]]
    case_has_checks: bool = True


class CheckRow(TypedDict):
    check: str
    passed: bool | None
    detail: str


class ResultRow(TypedDict):
    case_id: str
    output_id: NotRequired[str | None]
    system: NotRequired[str]
    category: NotRequired[str]
    passed: bool | None
    checks: list[CheckRow]


class CheckCounts(ResponseSchema):
    """Counts of outputs, not assertions: an output that fails two `contains` assertions counts once."""

    check: str
    failed: int
    ran: int
    not_run: int


class PassRateGroup(ResponseSchema):
    name: str
    passed: int
    total: int
    pass_rate: IntervalEstimate


class ScorecardTotals(ResponseSchema):
    label: str
    passed: int
    total: int
    unchecked: int = 0
    pass_rate: IntervalEstimate
    mean_check_score: float | None
    checks: list[CheckCounts] = []
    categories: list[PassRateGroup] = []
    systems: list[PassRateGroup] = []

    @property
    def absent_count(self) -> int:
        """The number of outputs that are missing or failed to generate."""
        return sum(counts.failed for counts in self.checks if counts.check in ("output", "generation"))


class Scorecard(ScorecardTotals):
    results: list[ResultRow]


def build_scorecard(label: str, outcomes: Iterable[OutputOutcome]) -> Scorecard:
    outputs = list(outcomes)
    return Scorecard.model_construct(**dict(build_totals(label, outputs)), results=build_result_rows(outputs))


def build_totals(label: str, outcomes: Iterable[OutputOutcome]) -> ScorecardTotals:
    outputs = list(outcomes)
    # If no case has a check, no output could pass, and a rate would count only the missing and failed ones.
    has_checks = any(output.case_has_checks for output in outputs)
    checked = [output for output in outputs if has_checks and output.passed is not None]
    overall = _summarize_group(label, checked)
    mean_score = round(sum(map(_compute_check_score, checked)) / len(checked), 4) if checked else None
    return ScorecardTotals.model_construct(
        label=label,
        passed=overall.passed,
        total=overall.total,
        unchecked=len(outputs) - len(checked),
        pass_rate=overall.pass_rate,
        mean_check_score=mean_score,
        checks=_count_checks(outputs),
        categories=_summarize_groups(checked, "category"),
        systems=_summarize_groups(checked, "system"),
    )


def _compute_check_score(output: OutputOutcome) -> float:
    if output.passed:
        return 1.0
    ran = [passed for _, passed, _ in output.checks if passed is not None]
    return sum(ran) / len(ran) if ran else 0.0


def _summarize_group(name: str, outputs: list[OutputOutcome]) -> PassRateGroup:
    totals = Counter(output.case_id for output in outputs)
    passes = Counter(output.case_id for output in outputs if output.passed)
    rate = estimate_pass_rate(Counter((passes.get(case, 0), total) for case, total in totals.items()))
    return PassRateGroup.model_construct(name=name, passed=passes.total(), total=len(outputs), pass_rate=rate)


def _summarize_groups(outputs: list[OutputOutcome], field: str) -> list[PassRateGroup]:
    members = defaultdict(list)
    for output in outputs:
        members[getattr(output, field)].append(output)
    return [_summarize_group(name, members[name]) for name in sorted(members)] if any(members) else []


def _count_checks(outputs: list[OutputOutcome]) -> list[CheckCounts]:
    patterns = Counter(frozenset([(check[0], check[1]) for check in output.checks]) for output in outputs)
    failed, ran, seen = Counter[str](), Counter[str](), Counter[str]()
    for pattern, count in patterns.items():
        for check in {check for check, _ in pattern}:
            seen[check] += count
            failed[check] += count * ((check, False) in pattern)
            ran[check] += count * ((check, False) in pattern or (check, True) in pattern)
    return [
        CheckCounts(check=name, failed=failed[name], ran=ran[name], not_run=seen[name] - ran[name])
        for name in sorted(seen, key=lambda name: (-failed[name], name))
    ]


def build_result_rows(outputs: Iterable[OutputOutcome]) -> list[ResultRow]:
    @cache  # most outputs have equal results, and copies would dominate a large report's memory
    def build_check_rows(*checks: tuple[Any, ...]) -> list[CheckRow]:
        return [{"check": check, "passed": passed, "detail": detail} for check, passed, detail in checks]

    return [
        {
            "case_id": output.case_id,
            "output_id": output.output_id,
            "system": output.system,
            "category": output.category,
            "passed": output.passed,
            "checks": build_check_rows(*map(tuple, output.checks)),
        }
        for output in outputs
    ]
