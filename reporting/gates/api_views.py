from datetime import datetime
from functools import partial

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from pydantic import Field
from rest_framework.request import Request

from evalcore.rubric_spec import Name
from evalcore.schema import Id, InputSchema, ResponseSchema
from evalcore.tabular.documents import read_spec
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.absolute_urls import build_absolute_url
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.api.uploads import Upload
from reporting.gates.baselines import BaselineChoice, get_run_by_name
from reporting.gates.policy import GatePolicy
from reporting.gates.renderers import REPORT_RENDERERS, GateReportFormat
from reporting.gates.schemas import GateOutcome, GatePlan, GateReport
from reporting.gates.services import build_gate_plan, build_gate_report, evaluate_gate
from reporting.models import GateResult


class GateRequest(BaselineChoice):
    run: Name
    policy: Upload
    version_ids: list[Id] = Field(
        [], max_length=50, description="Ids of the versions to use. By default, those that judged the run."
    )


class GateQuery(PageQuery):
    run: str | None = None
    branch: str | None = None
    outcome: GateOutcome | None = None


class GateSummary(ResponseSchema):
    id: int
    created_at: datetime
    run: str
    baseline: str | None
    outcome: GateOutcome


class GateReportQuery(InputSchema):
    format: GateReportFormat


def select_gate_results(access: Access, query: GateQuery) -> QuerySet[GateResult]:
    filters = {"run__name": query.run, "run__branch": query.branch, "outcome": query.outcome}
    gates = access.project.gate_results.filter(**{field: value for field, value in filters.items() if value})
    return gates.select_related("run").defer("policy", "hard", "soft", "run__totals")


def _summarize_gate_result(gate_result: GateResult) -> GateSummary:
    return GateSummary(
        id=gate_result.id,
        created_at=gate_result.created_at,
        run=gate_result.run.name,
        baseline=gate_result.baseline_name or None,
        outcome=GateOutcome(gate_result.outcome),
    )


@define_endpoint(Permission.SUBMIT, status=201)
def apply_gate(request: Request, access: Access, body: GateRequest) -> GateReport:
    """Apply a policy to a run. A failed gate also returns 201: check `exit_code`."""
    policy = read_spec(body.policy, GatePolicy)
    run = get_run_by_name(access.project, body.run, "run")
    gate_result = evaluate_gate(access, run, policy, body, body.version_ids)
    return build_gate_report(gate_result, partial(build_absolute_url, request))


@define_endpoint(Permission.VIEW)
def list_gates(request: Request, access: Access, query: GateQuery) -> Page[GateSummary]:
    """List gate results, newest first."""
    return paginate_by_cursor(request, query, select_gate_results(access, query), _summarize_gate_result)


@define_endpoint(Permission.VIEW)
def get_gate(request: Request, access: Access, gate_id: int) -> GateReport:
    """Get a gate result, with the outcome of each rule."""
    gate_result = get_object_or_404(access.project.gate_results, pk=gate_id)
    return build_gate_report(gate_result, partial(build_absolute_url, request))


@define_endpoint(Permission.VIEW)
def download_gate_report(request: Request, access: Access, gate_id: int, query: GateReportQuery) -> HttpResponse:
    """Download a gate result as text, Markdown or JUnit XML."""
    render_report, media_type = REPORT_RENDERERS[query.format]
    report = get_gate.handler(request, access, gate_id)
    return HttpResponse(render_report(report), content_type=f"{media_type}; charset=utf-8")


@define_endpoint(Permission.SUBMIT)
def plan_gate(access: Access, body: GateRequest) -> GatePlan:
    """Validate a gate request and list the judge runs that it requires. Nothing is stored."""
    policy = read_spec(body.policy, GatePolicy)
    return build_gate_plan(get_run_by_name(access.project, body.run, "run"), policy, body, body.version_ids)
