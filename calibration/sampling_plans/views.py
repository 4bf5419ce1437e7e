from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from calibration.estimates.lookups import list_judged_criteria
from calibration.sampling_plans.api_views import find_plan
from calibration.sampling_plans.selectors import describe_goal, get_plan_status
from calibration.sampling_plans.services import PlanGoal, draw_round, start_plan
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_form


@require_permission(Permission.VIEW, post=Permission.EDIT)
def plan_list_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    run = get_object_or_404(access.project.runs, pk=run_id)
    criteria = list_judged_criteria(access.project, run)

    def handle_post() -> HttpResponse:
        goal = parse_form_data(request.POST, PlanGoal)
        # The form asks for a share's margin in points.
        if goal.margin:
            goal.margin /= goal.resolve_criterion(criteria, "this run").spec.scale.difference_factor
        return redirect("plan", access.project.slug, start_plan(access, run, goal).pk)

    def build_context() -> dict[str, Any]:
        plans = run.sampling_plans.select_related("criterion").order_by("-pk")
        initial = {"criterion_id": request.GET.get("criterion_id"), "labels": request.GET.get("labels", "")}
        goals = [(plan, describe_goal(plan)) for plan in plans]
        return {"run": run, "criteria": criteria, "plans": goals, "form_values": initial}

    return handle_form(request, "sampling_plans/list.html", handle_post, build_context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def plan_detail_view(request: HttpRequest, access: Access, plan_id: int) -> HttpResponse:
    plan = find_plan(access, plan_id)

    def handle_post() -> HttpResponse:
        draw_round(access, plan)
        return redirect(request.path)

    def build_context() -> dict[str, Any]:
        status = get_plan_status(access, plan)
        return {"plan": plan, "run": plan.run, "goal": describe_goal(plan), "status": status}

    return handle_form(request, "sampling_plans/detail.html", handle_post, build_context)
