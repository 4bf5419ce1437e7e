import json

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from evalcore.errors import ConflictError, EvalsiteError
from evalcore.schema import Id, InputSchema
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from judging.models import JudgeVersion
from projects.access import Access, Permission
from projects.decorators import require_permission
from reporting.gates.api_views import GateQuery, select_gate_results
from reporting.gates.baselines import BaselineChoice, get_run_by_name
from reporting.gates.forms import GateForm
from reporting.gates.policy import GatePolicy
from reporting.gates.renderers import get_sections
from reporting.gates.services import build_gate_report, evaluate_gate

PAGE_SIZE = 50


class GateFormQuery(InputSchema):
    version_id: Id | None = None


@require_permission(Permission.VIEW)
def gate_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    query = GateQuery.parse({name: request.GET.get(name) or None for name in ("run", "branch", "outcome")})
    gates = get_requested_page(request, select_gate_results(access, query).order_by("-id"), PAGE_SIZE)
    filtered = bool(query.run or query.branch or query.outcome)
    return render(request, "gates/list.html", {"gates": gates, "query": query, "filtered": filtered})


@require_permission(Permission.SUBMIT)
def gate_create_view(request: HttpRequest, access: Access) -> HttpResponse:
    version_id = parse_form_data(request.GET, GateFormQuery).version_id
    versions = JudgeVersion.objects.filter(judge__project=access.project).select_related("judge")
    version = get_object_or_404(versions, pk=version_id) if version_id else None
    form = GateForm(access.project, request.POST or None, {"run": request.GET.get("run")}, version)
    problems = []
    if form.is_valid():
        try:
            run = get_run_by_name(access.project, form.cleaned_data["run"], "run")
            choice = BaselineChoice(baseline=form.cleaned_data["baseline"] or None)
            gate_result = evaluate_gate(access, run, form.build_policy(), choice)
            return redirect("gate", access.project.slug, gate_result.id)
        except EvalsiteError as error:
            problems = error.problems
    context = {"form": form, "problems": problems}
    return render(request, "gates/new.html", context, status=400 if form.is_bound else 200)


@require_permission(Permission.VIEW, post=Permission.SUBMIT)
def gate_detail_view(request: HttpRequest, access: Access, gate_id: int) -> HttpResponse:
    gate_result = get_object_or_404(access.project.gate_results.select_related("run"), pk=gate_id)
    is_baseline_deleted = bool(gate_result.baseline_name) and gate_result.baseline_id is None
    if request.method == "POST":
        if is_baseline_deleted:
            raise ConflictError(
                f"The baseline {gate_result.baseline_name} was deleted. Gate the run against another one."
            )
        choice = BaselineChoice(baseline=gate_result.baseline_name or None)
        versions = [result["judge_version_id"] for result in gate_result.soft]
        new_result = evaluate_gate(access, gate_result.run, GatePolicy.parse(gate_result.policy), choice, versions)
        if new_result == gate_result:
            messages.info(request, "The evidence has not changed, and neither has the result.")
        return redirect("gate", access.project.slug, new_result.id)
    report = build_gate_report(gate_result)
    context = {
        "gate_result": gate_result,
        "report": report,
        "is_baseline_deleted": is_baseline_deleted,
        "report_sections": get_sections(report),
        "policy": json.dumps(gate_result.policy, indent=2),
    }
    return render(request, "gates/result.html", context)
