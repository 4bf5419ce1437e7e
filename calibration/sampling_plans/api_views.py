from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from calibration.models import SamplingPlan
from calibration.sampling_plans.selectors import PlanStatus, PlanSummary, get_plan_status, summarize_plan
from calibration.sampling_plans.services import PlanGoal, draw_round, start_plan
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


def find_plan(access: Access, plan_id: int) -> SamplingPlan:
    return get_object_or_404(access.project.samplingplans.filter(run__published=True), pk=plan_id)


@define_endpoint(Permission.VIEW)
def list_plans(request: Request, access: Access, run_id: int, query: PageQuery) -> Page[PlanSummary]:
    """A run's sampling plans, newest first."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    return paginate_by_cursor(request, query, run.sampling_plans.select_related("criterion"), summarize_plan)


@define_endpoint(Permission.EDIT, status=201)
def create_plan(access: Access, run_id: int, body: PlanGoal) -> PlanStatus:
    """Turn a margin or a number of labels into a queue: the first round of a stratified sample."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    return get_plan_status(access, start_plan(access, run, body))


@define_endpoint(Permission.VIEW)
def get_plan(access: Access, plan_id: int) -> PlanStatus:
    """A plan's rounds, its skipped items, and whether to stop."""
    return get_plan_status(access, find_plan(access, plan_id))


@define_endpoint(Permission.EDIT, status=201)
def draw_plan_round(access: Access, plan_id: int) -> PlanStatus:
    """Queue the next round. It is refused while one is unfinished, and once the plan says to stop."""
    plan = find_plan(access, plan_id)
    draw_round(access, plan)
    return get_plan_status(access, plan)
