from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from cases.regressions.comparison import ResultChanges
from cases.runs.api_views import get_runs
from evalcore.errors import NotFoundError
from evalweb.pagination import build_next_page_url
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from prompts.generation.selectors import get_matrix_source
from reporting.matrix import grid, side_by_side
from reporting.matrix.cells import CellDetail, CellQuery, get_cell_detail, get_visible_case
from reporting.matrix.grid import MatrixQuery, MatrixResponse, build_matrix
from reporting.matrix.history import DatasetHistory, get_history
from reporting.matrix.run_changes import (
    AnswerChanges,
    ChangesQuery,
    compute_answer_changes,
    compute_changes,
    get_baseline,
)
from reporting.matrix.side_by_side import SideBySideQuery, SideBySideResponse, compare_variants


class RunChangesResponse(ResultChanges):
    baseline: str
    baseline_id: int
    answers: AnswerChanges | None


@define_endpoint(Permission.VIEW)
def get_matrix(request: Request, access: Access, run_id: int, query: MatrixQuery) -> MatrixResponse:
    """Get each variant's hard pass rate, the best variant's lead, and one page of the matrix."""
    response = build_matrix(access, get_matrix_source(access, run_id), query)
    response.next = build_next_page_url(request, response.page, grid.PAGE_SIZE, response.matching)
    return response


@define_endpoint(Permission.VIEW)
def get_matrix_cell(access: Access, run_id: int, query: CellQuery) -> CellDetail:
    """Get the outputs, hard checks, chain steps and soft scores of one variant on one case."""
    source = get_matrix_source(access, run_id)
    return get_cell_detail(access, source, get_visible_case(access, source, query.case), query)


@define_endpoint(Permission.VIEW)
def get_side_by_side(request: Request, access: Access, run_id: int, query: SideBySideQuery) -> SideBySideResponse:
    """Compare two variants by case, with a word diff and a paired test."""
    response = compare_variants(access, get_matrix_source(access, run_id), query)
    response.next = build_next_page_url(request, response.page, side_by_side.PAGE_SIZE, response.matching)
    return response


@define_endpoint(Permission.VIEW)
def get_regressions(access: Access, run_id: int, query: ChangesQuery) -> RunChangesResponse:
    """List the cells whose hard checks regressed, were fixed, added, changed or removed since a baseline.

    Unopened holdout cases are counted under the id `(holdout case)`.
    """
    run = get_object_or_404(get_runs(access), pk=run_id)
    baseline = get_baseline(access, run, query)
    if baseline is None:
        raise NotFoundError("This is the first run on its dataset. Name a baseline.")
    changes = compute_changes(access, baseline, run, query)
    return RunChangesResponse.model_construct(
        **dict(changes), baseline=baseline.name, baseline_id=baseline.id, answers=compute_answer_changes(baseline, run)
    )


@define_endpoint(Permission.VIEW)
def get_dataset_history(access: Access, dataset_id: int) -> DatasetHistory:
    """Get the hard pass rates of a dataset's latest runs."""
    return get_history(get_object_or_404(access.project.datasets, pk=dataset_id))
