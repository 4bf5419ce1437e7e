"""The matrix of variants by cases: each variant's pass rate, the best variant's lead, and one page of rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from pydantic import Field

from cases.exposures import record_item_exposures
from cases.holdout import build_viewable_filter
from cases.models import Case
from cases.regressions.comparison import PairedPassRateChange, PassCounts, summarize_deltas
from cases.regressions.selectors import load_result_matrix
from evalcore.schema import InputSchema, ResponseSchema
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import estimate_pass_rate
from evalweb.pagination import NextUrl
from evalweb.queries import iter_raw_rows
from labeling.adjudication.disputes import select_disputed_items
from labeling.selectors import get_open_queue_items
from projects.access import Access
from prompts.generation.selectors import MatrixSource, VariantTotals
from prompts.generation.template_fields import render_case_field
from prompts.models import AssertionResult

PAGE_SIZE = 25
MAX_COLUMNS = 24
EXCERPT_LENGTH = 160
TalliesByCase = Mapping[int, PassCounts]  # by case


class MatrixQuery(InputSchema):
    show: Literal["all", "failing", "differing", "unsteady", "no"] = "all"
    system: str | None = Field(None, description="The variant that `failing`, `unsteady` and `no` apply to.")
    page: int = Field(1, ge=1, le=1_000_000)


class MatrixCell(ResponseSchema):
    """`outputs` is 0 while the cell is pending, and `total` is 0 if it has no checks."""

    system: str
    outputs: int = 0
    passed: int = 0
    total: int = 0
    errors: int = 0
    excerpt: str = ""
    failed_checks: list[str] = []
    answers: list[bool | None] = Field([], description="Answers to `judge` assertions, excluded from the pass rate.")


class MatrixRow(ResponseSchema):
    case_id: str
    category: str
    excerpt: str
    cells: list[MatrixCell]


class MatrixResponse(ResponseSchema):
    """Totals count every case. Rows omit unopened holdout cases."""

    columns: list[MatrixColumn]
    columns_left_out: int
    lead: BestVariantComparison | None
    matching: int
    page: int
    rows: list[MatrixRow]
    next: NextUrl = None


def get_tallies(source: MatrixSource) -> dict[str, TalliesByCase]:
    """Return each system's results by case, in variant order."""
    tallies = load_result_matrix(source.outputs, source.run.systems if source.run else list(source.variants)).systems
    return {system: tallies.get(system, {}) for system in source.variants or sorted(tallies)}


def build_matrix(access: Access, source: MatrixSource, query: MatrixQuery) -> MatrixResponse:
    tallies = get_tallies(source)
    columns = [build_column(source, system, cells) for system, cells in tallies.items()]
    cases = _filter_case_ids(access, source, query, tallies)
    page = Paginator(cases, PAGE_SIZE).get_page(query.page)
    return MatrixResponse(
        columns=columns[:MAX_COLUMNS],
        columns_left_out=len(columns[MAX_COLUMNS:]),
        lead=compare_best_variant(columns, tallies) if source.run else None,
        matching=page.paginator.count,
        page=page.number,
        rows=_build_rows(access, source, list(tallies)[:MAX_COLUMNS], list(page)),
    )


def select_visible_case_ids(access: Access, source: MatrixSource) -> QuerySet[Any, int]:
    """Select the ids of the cases that `access` may view, in dataset order."""
    if source.version.holdout_size:
        return source.cases.filter(build_viewable_filter(access, "")).values_list("id", flat=True)
    # Without a holdout every case is visible, so avoid reading the wide `Case` rows.
    return source.version.entries.order_by("id").values_list("case_id", flat=True)


def _filter_case_ids(
    access: Access, source: MatrixSource, query: MatrixQuery, tallies: Mapping[str, TalliesByCase]
) -> list[int] | QuerySet[Any, int]:
    cases = select_visible_case_ids(access, source)
    if query.show == "all":
        return cases
    selected_tallies = [cells for system, cells in tallies.items() if query.system in (None, system)]
    if query.show == "no":
        variants = [variant for key, variant in source.variants.items() if query.system in (None, key)]
        matching_ids = set(
            _select_visible_answers(access, source)
            .filter(variant__in=variants)
            .exclude(yes=True)
            .values_list("case_id", flat=True)
        )
    elif query.show == "differing":
        first_tallies: dict[int, PassCounts] = {}
        matching_ids = {
            case
            for cells in tallies.values()
            for case, tally in cells.items()
            if first_tallies.setdefault(case, tally) != tally
        }
    else:
        min_passed = query.show == "unsteady"
        matching_ids = {
            case
            for cells in selected_tallies
            for case, (passed, total) in cells.items()
            if min_passed <= passed < total
        }
    return [case for (case,) in iter_raw_rows(cases) if case in matching_ids]


def _build_rows(
    access: Access, source: MatrixSource, systems: Sequence[str], case_ids: Sequence[int]
) -> list[MatrixRow]:
    cells = {case: {system: MatrixCell(system=system) for system in systems} for case in case_ids}
    outputs = source.get_case_outputs(case_ids).order_by("id")
    columns = ("case_id", "key", "system", "passed", "error", "checks", Left("text", EXCERPT_LENGTH))
    for case, key, system, passed, error, checks, text in outputs.values_list(*columns):
        # A case with no output is one row, which fails for every system.
        for cell in (cell for cell in cells[case].values() if cell.system == system or not key):
            if not cell.outputs or (passed is False and cell.passed == cell.total):
                cell.excerpt = error[:EXCERPT_LENGTH] or text
            cell.outputs += 1
            cell.passed += passed is True
            cell.total += passed is not None
            cell.errors += bool(error)
            failed = (name for name, check_passed, _ in checks if check_passed is False and not error)
            cell.failed_checks = list(dict.fromkeys([*cell.failed_checks, *failed]))
    answers = list(
        _select_visible_answers(access, source)
        .filter(case_id__in=case_ids)
        .values_list("case_id", "variant__key", "yes")
    )
    for case, system, yes in answers:
        cells[case][system].answers.append(yes)
    if answers and source.run:
        exposed_items = source.run.items.filter(case_id__in={case for case, _, _ in answers})
        record_item_exposures(access, exposed_items.values_list("id", flat=True))
    cases = Case.objects.in_bulk(case_ids)
    return [
        MatrixRow(
            case_id=cases[pk].key,
            category=cases[pk].category,
            excerpt=(render_case_field(cases[pk], "input") or "")[:EXCERPT_LENGTH],
            cells=list(cells[pk].values()),
        )
        for pk in case_ids
    ]


def _select_visible_answers(access: Access, source: MatrixSource) -> QuerySet[AssertionResult]:
    """Exclude cases that the user has yet to label or rule on, because an answer could bias the label."""
    unlabelled_case_ids = get_open_queue_items(access.user).filter(item__run=source.run).values("item__case_id")
    answers = AssertionResult.objects.filter(variant__in=source.variants.values()).exclude(
        case_id__in=unlabelled_case_ids
    )
    if source.run is None:
        return answers
    disputed = source.run.items.filter(pk__in=select_disputed_items(access, Q(item__run=source.run)))
    return answers.exclude(case_id__in=disputed.values("case_id"))


class MatrixColumn(ResponseSchema):
    system: str
    prompt: str | None
    prompt_version: int | None
    prompt_id: int | None
    passed: int
    total: int
    pass_rate: IntervalEstimate
    unsteady: int = Field(description="Cases that pass on some repeats and fail on others.")
    totals: VariantTotals | None


class BestVariantComparison(ResponseSchema):
    """A paired test of the best variant against the competitor with the largest p-value."""

    system: str
    rival: str
    tied: bool
    could_be_chance: bool
    paired: PairedPassRateChange


def build_column(source: MatrixSource, system: str, tallies: TalliesByCase) -> MatrixColumn:
    counts = Counter(tallies.values())
    variant = source.variants.get(system)
    return MatrixColumn(
        system=system,
        prompt=variant.prompt.name if variant else None,
        prompt_version=variant.prompt.number if variant else None,
        prompt_id=variant.prompt_id if variant else None,
        passed=sum(passed * count for (passed, _), count in counts.items()),
        total=sum(total * count for (_, total), count in counts.items()),
        pass_rate=estimate_pass_rate(counts),
        unsteady=sum(count for (passed, total), count in counts.items() if 0 < passed < total),
        totals=VariantTotals.model_validate(variant.totals) if variant and variant.totals else None,
    )


def compare_tallies(before: TalliesByCase, after: TalliesByCase) -> PairedPassRateChange:
    changes: Counter[float] = Counter()
    for (old, new), count in Counter(zip(map(before.get, after), after.values(), strict=True)).items():
        if old and old[1] and new[1]:
            changes[new[0] / new[1] - old[0] / old[1]] += count
    return summarize_deltas(changes)


def compare_best_variant(
    columns: list[MatrixColumn], tallies: Mapping[str, TalliesByCase]
) -> BestVariantComparison | None:
    """A lead is significant only against every competitor, so adding variants cannot create one."""
    rates = {column.system: column.passed / column.total for column in columns if column.total}
    if len(rates) < 2:
        return None
    best = max(rates, key=rates.__getitem__)
    tests = {
        competitor: compare_tallies(tallies[competitor], tallies[best]) for competitor in rates if competitor != best
    }
    competitor = max(
        tests, key=lambda name: (rates[name] == rates[best], _get_superiority_p_value(tests[name]), rates[name])
    )
    tied = rates[competitor] == rates[best]
    could_be_chance = tied or tests[competitor].could_be_chance or _get_superiority_p_value(tests[competitor]) == 1
    return BestVariantComparison(
        system=best, rival=competitor, tied=tied, could_be_chance=could_be_chance, paired=tests[competitor]
    )


def _get_superiority_p_value(paired: PairedPassRateChange) -> float:
    return paired.p_value if paired.better > paired.worse else 1.0
