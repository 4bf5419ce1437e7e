"""Compare a run with the previous run or a selected baseline."""

from typing import Any

from django.core.paginator import Paginator
from django.shortcuts import get_object_or_404
from pydantic import Field

from cases.models import Case, Run
from cases.regressions.comparison import ChangeKind, ResultChanges, ResultMatrix, compare_results
from cases.regressions.selectors import HIDDEN_CASE_ID, compare_runs, find_previous_run
from evalcore.errors import InputError, NotFoundError
from evalcore.schema import Id, InputSchema, ResponseSchema
from projects.access import Access
from prompts.generation.selectors import MatrixSource
from prompts.models import AssertionResult
from reporting.matrix.side_by_side import PAGE_SIZE, SideBySideRow, build_comparison_rows


class ChangesQuery(InputSchema):
    baseline_id: Id | None = Field(None, description="By default, the previous run on the dataset.")
    system: str | None = Field(None, description="Compare this variant alone.")
    baseline_system: str | None = Field(None, description="The baseline's variant. Defaults to `system`.")


class ChangesPageQuery(ChangesQuery):
    kind: ChangeKind | None = None
    page: int = 1


class AnswerChanges(ResponseSchema):
    """Counts of cells whose `judge` assertions were answered in both runs. They are soft scores."""

    compared: int
    regressed: int
    fixed: int


def get_baseline(access: Access, run: Run, query: ChangesQuery) -> Run | None:
    if query.baseline_id is None:
        return find_previous_run(run)
    if query.baseline_id == run.id and query.system == query.baseline_system:
        raise InputError("A run cannot be its own baseline. Choose another run, or two variants.")
    runs = access.project.runs.select_related("dataset_version__dataset")
    return get_object_or_404(runs, pk=query.baseline_id)


def compute_changes(
    access: Access, baseline: Run, run: Run, query: ChangesQuery, use_case_keys: bool = True
) -> ResultChanges:
    if query.system is None and query.baseline_system is None:
        return compare_runs(access, baseline, run, use_case_keys=use_case_keys)
    before = _resolve_system(baseline, query.baseline_system or query.system)
    after = _resolve_system(run, query.system or query.baseline_system)
    return compare_runs(access, baseline, run, (before, after), use_case_keys)


def compute_answer_changes(baseline: Run, run: Run) -> AnswerChanges | None:
    """Return None unless some cell has `judge` assertion answers in both runs."""
    answers = (AssertionResult.objects.filter(variant__generation__run=side) for side in (baseline, run))
    before, after = (
        ResultMatrix.from_outputs(side.values_list("variant__key", "case__key", "yes")) for side in answers
    )
    changes = compare_results(before, after)
    counts = {"compared": changes.compared, "regressed": len(changes.regressed), "fixed": len(changes.fixed)}
    return AnswerChanges(**counts) if changes.compared else None


def get_system_names(run: Run) -> list[str]:
    return [group["name"] for group in run.totals["systems"]] or [""]


def _resolve_system(run: Run, name: str | None) -> str:
    systems = get_system_names(run)
    if name is None or name not in systems:
        if len(systems) > 1:
            raise NotFoundError(f"The run {run.name!r} has no checked variant {name!r}.")
        return systems[0]
    return name


def get_changed_rows(
    baseline: Run, run: Run, changes: ResultChanges, kind: ChangeKind, page: int
) -> tuple[int, list[tuple[str, str, SideBySideRow]]]:
    """Return the count of visible cells of `kind`, and one page of (baseline system, system, row).

    `changes` must identify cases by primary key.
    """
    cells = [cell for cell in getattr(changes, kind) if cell["case_id"] != HIDDEN_CASE_ID]
    page_cells = Paginator(cells, PAGE_SIZE).get_page(page)
    keys: dict[Any, str] = dict(
        Case.objects.filter(pk__in=[cell["case_id"] for cell in page_cells]).values_list("id", "key")
    )
    comparisons = [
        (keys[cell["case_id"]], changes.renamed.get(cell["system"], cell["system"]), cell["system"])
        for cell in page_cells
    ]
    rows = build_comparison_rows(comparisons, MatrixSource.from_run(baseline), MatrixSource.from_run(run))
    return len(cells), [(old, new, row) for (_, old, new), row in zip(comparisons, rows, strict=True)]
