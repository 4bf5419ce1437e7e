from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from pydantic import Field

from calibration.escalations.api_views import find_escalation
from calibration.escalations.partition import ESCALATED
from calibration.escalations.services import (
    EscalationDecisions,
    EscalationRequest,
    enqueue_escalated_items,
    select_escalations,
    serialize_escalation,
    store_escalation,
)
from calibration.estimates.item_lists import PAGE_SIZE, build_item_rows
from calibration.estimates.lookups import CriterionChoice, list_judged_criteria
from calibration.estimates.plots import build_coverage_plot
from calibration.models import Escalation
from cases.holdout import build_viewable_filter
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_form


class TargetForm(CriterionChoice):
    percent: float = Field(ge=50, lt=100)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def escalation_list_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    run = get_object_or_404(access.project.runs, pk=run_id)

    def handle_post() -> HttpResponse:
        form = parse_form_data(request.POST, TargetForm)
        body = EscalationRequest(criterion_id=form.criterion_id, target=form.percent / 100)
        return redirect("escalation", access.project.slug, store_escalation(access, run, body).pk)

    def build_context() -> dict[str, Any]:
        return {
            "run": run,
            "criteria": list_judged_criteria(access.project, run),
            "escalations": list(map(serialize_escalation, select_escalations(run))),
            "form_values": {"criterion_id": request.GET.get("criterion_id"), "percent": 95},
        }

    return handle_form(request, "escalations/list.html", handle_post, build_context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def escalation_detail_view(request: HttpRequest, access: Access, escalation_id: int) -> HttpResponse:
    escalation = find_escalation(access, escalation_id)

    def handle_post() -> HttpResponse:
        return redirect("queue", access.project.slug, enqueue_escalated_items(access, escalation.pk).pk)

    def build_context() -> dict[str, Any]:
        serialized = serialize_escalation(escalation)
        context = {"run": escalation.run, "escalation": serialized, "plot": build_coverage_plot(serialized)}
        return context | (_build_items_context(request, access, escalation) if "by" in request.GET else {})

    return handle_form(request, "escalations/detail.html", handle_post, build_context)


def _build_items_context(request: HttpRequest, access: Access, escalation: Escalation) -> dict[str, Any]:
    """Items are listed only on request, since seeing the judges' answer makes a later label non-blind."""
    decisions, by_judges = EscalationDecisions.from_escalation(escalation), request.GET["by"] == "judges"
    ids = decisions.ids[decisions.codes >= 0 if by_judges else decisions.codes == ESCALATED]
    id_page = get_requested_page(request, ids.tolist(), PAGE_SIZE)
    viewable = escalation.run.items.filter(build_viewable_filter(access))
    items = list(viewable.filter(pk__in=id_page.object_list).order_by("pk"))
    if not by_judges:
        return {"page": id_page, "items": [{"item_id": item.pk, "output_id": item.key} for item in items]}
    rows = build_item_rows(access, items, decisions.get_item_fields)
    return {"page": id_page, "items": rows, "by_judges": True}
