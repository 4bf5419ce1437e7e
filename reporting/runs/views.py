from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from cases.holdout import build_holdout_context, pair_with_holdout_uses
from cases.models import Item, Output, Run
from cases.runs.api_views import ExperimentLinkRequest, get_runs
from cases.runs.selectors import get_output_or_404, get_run_totals
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from judging.selectors import describe_recent_runs, get_judge_runs
from labeling.adjudication.disputes import select_disputed_items
from labeling.selectors import get_open_queue_items
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_deletion_form
from reporting.runs.api_views import RevealQuery
from reporting.runs.output_details import describe_output, get_output_detail
from reporting.runs.output_filters import (
    PASSED_BY_RESULT,
    OutputFilter,
    filter_outputs,
    get_item_id,
    get_judge_scores,
    get_judge_versions,
)
from reporting.runs.services import delete_run, describe_run_deletion

PAGE_SIZE = 50


@require_permission(Permission.VIEW)
def run_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    runs = get_requested_page(request, get_runs(access).order_by("-id"), PAGE_SIZE)
    return render(request, "runs/runs.html", {"runs": pair_with_holdout_uses(runs), "page": runs})


@require_permission(Permission.VIEW, post=Permission.SUBMIT)
def run_detail_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    run = get_object_or_404(get_runs(access), pk=run_id)
    if request.method == "POST":
        experiment = parse_form_data(request.POST, ExperimentLinkRequest)
        access.project.runs.filter(pk=run_id).update(**experiment.model_dump())
        return redirect(request.path)
    context: dict[str, object] = {"run": run, "hard": get_run_totals(run)}
    context["judge_runs"] = describe_recent_runs(get_judge_runs(access).filter(run=run, panel_run=None))
    if run.holdout_cases:
        context |= build_holdout_context(access, run.dataset_version)
    return render(request, "runs/run.html", context | _build_outputs_context(request, access, run))


def _build_outputs_context(request: HttpRequest, access: Access, run: Run) -> dict[str, object]:
    query = parse_form_data(request.GET, OutputFilter)
    versions = get_judge_versions(run)
    if request.GET.get("criterion_id") == "":  # "none" is submitted together with the fields that it hides
        query.version_id = query.score = None
    # The judge and criterion are selected independently, so default an unselected one to its first option.
    if versions and (query.version_id, query.criterion_id, query.score) != (None, None, None):
        version = next((version for version in versions if version.id == query.version_id), versions[0])
        query.version_id = query.version_id or version.id
        query.criterion_id = query.criterion_id or version.rubric_version.criteria[0].id
    criteria = {c.id: c for version in {v.rubric_version for v in versions} for c in version.criteria}
    selected = criteria.get(query.criterion_id or 0)
    outputs = get_requested_page(request, filter_outputs(access, run, query), PAGE_SIZE)
    scores = get_judge_scores(access, outputs, query)
    return {
        "output_filter": query,
        "results": list(PASSED_BY_RESULT),
        "categories": run.categories,
        "systems": run.systems,
        "judges": versions,
        "criteria": sorted(criteria.values(), key=lambda criterion: criterion.id),
        "levels": list(zip(selected.spec.points, selected.spec.names, strict=True)) if selected else [],
        "page": outputs,
        "outputs": [
            (describe_output(output), output.case, scores.get(get_item_id(output) or 0, [])) for output in outputs
        ],
        "any_hidden": None in scores.values() or (query.score is not None and _has_hidden_scores(access, run, query)),
    }


def _has_hidden_scores(access: Access, run: Run, query: OutputFilter) -> bool:
    in_run = Q(item__run=run)
    return not query.reveal and (
        get_open_queue_items(access.user).filter(in_run).exists() or select_disputed_items(access, in_run).exists()
    )


@require_permission(Permission.VIEW)
def output_detail_view(request: HttpRequest, access: Access, output_id: int) -> HttpResponse:
    output = get_output_or_404(access, output_id)
    item = Item.objects.filter(pk=get_item_id(output) or 0).first()
    sides: list[Output] = [item.output, item.output_b] if item and item.output_b else [output]
    context = {
        "output": output,
        "item": item,
        "sides": list(map(describe_output, sides)),
        "detail": get_output_detail(access, output, parse_form_data(request.GET, RevealQuery).reveal),
    }
    return render(request, "runs/output.html", context)


@require_permission(Permission.VIEW)
def item_redirect_view(request: HttpRequest, access: Access, item_id: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.filter_by_project(access.project), pk=item_id)
    return redirect("output", access.project.slug, item.output_id)


@require_permission(Permission.EDIT)
def run_delete_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    run, slug = get_object_or_404(access.project.runs, pk=run_id), access.project.slug
    return handle_deletion_form(
        request,
        describe_run_deletion(run),
        lambda confirmation: delete_run(access, run, confirmation),
        cancel_url=reverse("run", args=[slug, run.id]),
        success_url=reverse("runs", args=[slug]),
    )
