from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from calibration.calibrated_judges.services import (
    ScoreMapRequest,
    create_score_map,
    get_mapped_run,
    serialize_score_map,
)
from calibration.estimates.item_lists import PAGE_SIZE, build_item_rows
from calibration.estimates.lookups import CriterionChoice, find_selected, list_judged_criteria, list_scoring_versions
from calibration.estimates.plots import build_reliability_plot
from cases.holdout import build_viewable_filter
from evalcore.errors import InputError
from evalcore.schema import Id, InputSchema
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_form

MAX_LIST_LENGTH = 100


class MappedRunQuery(InputSchema):
    run_id: Id | None = None


@require_permission(Permission.VIEW, post=Permission.EDIT)
def score_map_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    def handle_post() -> HttpResponse:
        if not (version_ids := request.POST.getlist("version_ids")):
            raise InputError("Choose at least one judge.")
        choice = parse_form_data(request.POST, CriterionChoice)
        body = ScoreMapRequest.parse(dict(choice) | {"version_ids": version_ids})
        return redirect("score-map", access.project.slug, create_score_map(access, body).pk)

    def build_context() -> dict[str, Any]:
        criteria = list(list_judged_criteria(access.project))
        chosen = find_selected(criteria, request.GET.get("criterion_id"))
        maps = access.project.scoremaps.select_related("criterion").order_by("-pk")[:MAX_LIST_LENGTH]
        return {
            "criteria": criteria,
            "chosen": chosen,
            "versions": list_scoring_versions(chosen) if chosen else [],
            "maps": list(map(serialize_score_map, maps)),
        }

    return handle_form(request, "calibrated_judges/list.html", handle_post, build_context)


@require_permission(Permission.VIEW)
def score_map_detail_view(request: HttpRequest, access: Access, map_id: int) -> HttpResponse:
    score_map = get_object_or_404(access.project.scoremaps, pk=map_id)
    serialized = serialize_score_map(score_map)
    runs = access.project.runs.order_by("-pk").only("name", "project")[:MAX_LIST_LENGTH]
    context: dict[str, Any] = {"map": serialized, "plot": build_reliability_plot(serialized), "runs": runs}
    if (run_id := parse_form_data(request.GET, MappedRunQuery).run_id) is not None:
        run = context["run"] = get_object_or_404(access.project.runs, pk=run_id)
        viewable = run.items.filter(build_viewable_filter(access)).order_by("pk")
        items = get_requested_page(request, viewable, PAGE_SIZE)
        try:
            rows = build_item_rows(access, items, get_mapped_run(score_map, run).get_item_fields)
            context |= {"page": items, "items": rows}
        except InputError as error:
            context["problems"] = error.problems
    return render(request, "calibrated_judges/detail.html", context)
