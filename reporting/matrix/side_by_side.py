"""Compare two systems' outputs, from one run or two, with a word diff."""

from collections.abc import Sequence

from django.core.paginator import Paginator
from pydantic import Field

from cases.models import Case
from cases.regressions.comparison import PairedPassRateChange
from evalcore.errors import NotFoundError
from evalcore.schema import InputSchema, ResponseSchema
from evalweb.pagination import NextUrl
from evalweb.queries import iter_raw_rows
from projects.access import Access
from prompts.generation.selectors import MatrixSource
from prompts.generation.word_diffs import DiffSpan, diff_words
from reporting.matrix.grid import compare_tallies, get_tallies, select_visible_case_ids

PAGE_SIZE = 10


class SideBySideQuery(InputSchema):
    a: str | None = Field(None, description="A variant. Defaults to the first.")
    b: str | None = Field(None, description="Another variant. Defaults to the last.")
    differing: bool = Field(False, description="Only the cases where their hard results differ.")
    page: int = Field(1, ge=1, le=1_000_000)


class ComparedOutput(ResponseSchema):
    passed: bool | None
    error: str
    failed_checks: list[str]


class SideBySideRow(ResponseSchema):
    """With repeats, each side is the first failed output, or else the first output."""

    case_id: str
    a: ComparedOutput | None
    b: ComparedOutput | None
    diff: list[DiffSpan]


class SideBySideResponse(ResponseSchema):
    systems: list[str]
    a: str
    b: str
    paired: PairedPassRateChange = Field(description="The change from a to b.")
    matching: int
    page: int
    rows: list[SideBySideRow]
    next: NextUrl = None


def compare_variants(access: Access, source: MatrixSource, query: SideBySideQuery) -> SideBySideResponse:
    tallies = get_tallies(source)
    systems = list(tallies) or [""]
    a, b = query.a or systems[0], query.b or systems[-1]
    if a not in tallies or b not in tallies:
        raise NotFoundError(f"This run has no variant {b if a in tallies else a!r}.")
    cases = select_visible_case_ids(access, source)
    differing = (case for (case,) in iter_raw_rows(cases) if tallies[a].get(case) != tallies[b].get(case))
    page = Paginator(list(differing) if query.differing else cases, PAGE_SIZE).get_page(query.page)
    case_ids = list(page)
    keys = dict(Case.objects.filter(pk__in=case_ids).values_list("id", "key"))
    rows = build_comparison_rows([(keys[case], a, b) for case in case_ids], source, source)
    paired = compare_tallies(tallies[a], tallies[b])
    return SideBySideResponse(
        systems=systems, a=a, b=b, paired=paired, matching=page.paginator.count, page=page.number, rows=rows
    )


def build_comparison_rows(
    comparisons: Sequence[tuple[str, str, str]], first: MatrixSource, second: MatrixSource
) -> list[SideBySideRow]:
    """Build a row per (case key, system in `first`, system in `second`). The caller checks holdout access."""
    keys = [key for key, _, _ in comparisons]
    left, right = _get_representative_outputs(first, keys), _get_representative_outputs(second, keys)
    rows = []
    for key, a, b in comparisons:
        (old, before), (new, after) = left.get((key, a), (None, "")), right.get((key, b), (None, ""))
        rows.append(SideBySideRow(case_id=key, a=old, b=new, diff=diff_words(before, after)))
    return rows


def _get_representative_outputs(
    source: MatrixSource, keys: Sequence[str]
) -> dict[tuple[str, str], tuple[ComparedOutput, str]]:
    cases = Case.objects.filter(dataset_id=source.version.dataset_id, key__in=keys)
    outputs = source.get_case_outputs(list(cases.values_list("id", flat=True))).select_related("case")
    representatives: dict[tuple[str, str], tuple[ComparedOutput, str]] = {}
    for output in sorted(outputs, key=lambda output: (output.passed is not False, output.id)):
        failed = [f"{name}: {detail}" for name, passed, detail in output.checks if passed is False]
        side = ComparedOutput(passed=output.passed, error=output.error, failed_checks=failed)
        representatives.setdefault((output.case.key, output.system), (side, output.text))
    return representatives
