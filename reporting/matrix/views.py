from typing import Any, cast

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from cases.holdout import build_holdout_context
from cases.models import Run
from cases.scorecards.text_report import format_paired_change
from evalcore.errors import EvalsiteError
from evalweb.request_data import parse_form_data
from model_calls.jobs.heartbeat import get_stall_reason
from projects.access import Access, Permission
from projects.decorators import require_permission
from prompts.generation.finalization import find_grading_timeout
from prompts.generation.selectors import MatrixSource, get_matrix_source
from reporting.matrix import grid, side_by_side
from reporting.matrix.cells import CellQuery, get_cell_detail, get_visible_case
from reporting.matrix.history import build_trend_lines, get_history
from reporting.matrix.run_changes import (
    ChangesPageQuery,
    compute_answer_changes,
    compute_changes,
    get_baseline,
    get_changed_rows,
    get_system_names,
)

FILTER_CHOICES = [("all", "All cases"), ("failing", "With a failure"), ("differing", "Where variants differ")]
MAX_BASELINE_CHOICES = 100


@require_permission(Permission.VIEW)
def matrix_view(request: HttpRequest, access: Access, **ids: int) -> HttpResponse:
    source, query = get_matrix_source(access, **ids), parse_form_data(request.GET, grid.MatrixQuery)
    matrix = grid.build_matrix(access, source, query)
    context = {
        "query": query,
        "filters": FILTER_CHOICES,
        "matrix": matrix,
        "best_rate": max((column.pass_rate.value or 0 for column in matrix.columns), default=0),
        "page": Paginator(range(matrix.matching), grid.PAGE_SIZE).get_page(query.page),
    }
    if (generation := source.generation) and not source.run:
        state, job = generation.state, generation.current_job
        progress = {"state": state, "live": state == "running", "reason": job.reason or get_stall_reason(job)}
        progress["grading_error"] = find_grading_timeout(generation) if state == "failed" else None
        context |= progress | {"output_count": source.outputs.count()}
    return render(request, "matrix/matrix.html", context | _build_heading_context(access, source))


@require_permission(Permission.VIEW)
def cell_detail_view(request: HttpRequest, access: Access, **ids: int) -> HttpResponse:
    source, query = get_matrix_source(access, **ids), parse_form_data(request.GET, CellQuery)
    case = get_visible_case(access, source, query.case)
    context = {"source": source, "case": case, "cell": get_cell_detail(access, source, case, query)}
    return render(request, "matrix/cell.html", context)


@require_permission(Permission.VIEW)
def side_by_side_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    source = get_matrix_source(access, run_id)
    query = parse_form_data(request.GET, side_by_side.SideBySideQuery)
    comparison = side_by_side.compare_variants(access, source, query)
    context = {
        "query": query,
        "sides": comparison,
        "paired": format_paired_change(comparison.paired),
        "page": Paginator(range(comparison.matching), side_by_side.PAGE_SIZE).get_page(query.page),
    }
    return render(request, "matrix/sides.html", context | _build_heading_context(access, source))


@require_permission(Permission.VIEW)
def regressions_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    source, query = get_matrix_source(access, run_id), parse_form_data(request.GET, ChangesPageQuery)
    run = cast(Run, source.run)
    baseline = get_baseline(access, run, query)
    baseline_choices = list(
        access.project.runs.exclude(pk=run_id).order_by("-id").only("name", "project")[:MAX_BASELINE_CHOICES]
    )
    context: dict[str, Any] = {
        "query": query,
        "baseline": baseline,
        "baseline_choices": baseline_choices,
        "systems": get_system_names(run),
    }
    if baseline:
        if baseline not in baseline_choices:
            baseline_choices.insert(0, baseline)
        context["baseline_systems"] = get_system_names(baseline)
        context["baseline_url"] = MatrixSource.from_run(baseline).url
        try:
            context |= _build_changes_context(access, baseline, run, query)
        except EvalsiteError as error:  # the variant was selected for another baseline
            context |= {"problems": error.problems}
    return render(request, "matrix/changes.html", context | _build_heading_context(access, source))


def _build_changes_context(access: Access, baseline: Run, run: Run, query: ChangesPageQuery) -> dict[str, Any]:
    changes = compute_changes(access, baseline, run, query, use_case_keys=False)
    kind = query.kind or next((kind for kind, count in changes.counts.items() if count), "regressed")
    visible_count, rows = get_changed_rows(baseline, run, changes, kind, query.page)
    return {
        "changes": changes,
        "paired": format_paired_change(changes.paired),
        "answers": compute_answer_changes(baseline, run),
        "kind": kind,
        "rows": rows,
        "holdout_count": changes.counts[kind] - visible_count,
        "page": Paginator(range(visible_count), side_by_side.PAGE_SIZE).get_page(query.page),
    }


@require_permission(Permission.VIEW)
def history_view(request: HttpRequest, access: Access, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(access.project.datasets, pk=dataset_id)
    history = get_history(dataset)
    trend = build_trend_lines(history)
    return render(request, "matrix/history.html", {"dataset": dataset, "history": history, "trend": trend})


@require_permission(Permission.VIEW)
def latest_history_view(request: HttpRequest, access: Access) -> HttpResponse:
    dataset = access.project.runs.order_by("id").values_list("dataset_version__dataset_id", flat=True).last()
    slug = access.project.slug
    return redirect("history", slug, dataset) if dataset else redirect("prompts", slug)


def _build_heading_context(access: Access, source: MatrixSource) -> dict[str, Any]:
    only_dev = source.generation and source.generation.split == "dev"
    return {"source": source} | ({} if only_dev else build_holdout_context(access, source.version))
