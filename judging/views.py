"""Pages for judges and judge runs."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, F, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from cases.holdout import build_viewable_filter
from evalcore.errors import InputError, NotFoundError
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from judging import erasure
from judging.consistency import compute_consistency
from judging.forms import JudgeForm
from judging.lifecycle import cancel_judging, resume_judging
from judging.models import ORDINARY, JudgeRun, JudgeVersion
from judging.plans import estimate_cost
from judging.prompt import DEFAULT_PROMPT
from judging.schemas import JudgeRunRequest, ResumeJudgeRunRequest
from judging.selectors import describe_judge_run, describe_recent_runs, describe_version, get_judge_runs
from judging.services import get_judge_versions, plan_judge_run, save_judge, submit_judge_run
from judging.spec import JudgeSpec
from judging.versions import build_judge_spec, set_current_version
from model_calls.jobs.selectors import list_model_choices
from model_calls.providers.registry import EFFORTS
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_deletion_form, handle_form


@require_permission(Permission.VIEW)
def judge_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    judges = access.project.judges.exclude(current=None).order_by("name")
    listed = judges.select_related("current__rubric_version__rubric").defer(
        "current__instructions", "current__examples", "current__rubric_version__content"
    )
    context = {
        "page": get_requested_page(request, listed, 100),
        "judge_runs": describe_recent_runs(get_judge_runs(access).filter(panel_run=None)),
        "has_rubric": access.project.rubrics.exists(),
    }
    return render(request, "judging/judges.html", context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def judge_version_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_object_or_404(get_judge_versions(access.project), pk=version_id)
    if request.method == "POST":
        set_current_version(version)
        messages.success(request, f"{version} is now the current version.")
        return redirect(request.path)
    context = {
        "version": version,
        "details": describe_version(version),
        "members": version.members.select_related("judge"),
        "versions": version.judge.versions.order_by("-number").only(
            "number", "model", "imported", "created_at", "judge"
        ),
        "judge_runs": describe_recent_runs(get_judge_runs(access).filter(version=version)),
    }
    return render(request, "judging/version.html", context)


@require_permission(Permission.EDIT)
def judge_edit_view(request: HttpRequest, access: Access, version_id: int | None = None) -> HttpResponse:
    base = get_object_or_404(get_judge_versions(access.project), pk=version_id) if version_id else None
    base_spec = build_judge_spec(base) if base else None

    def submit_form() -> HttpResponse:
        form = parse_form_data(request.POST, JudgeForm)
        spec = form.build_spec(base_spec)
        if not base_spec and access.project.judges.filter(name=spec.name, current__imported=False).exists():
            raise InputError(f"There is already a judge named {spec.name}. Edit it, or choose another name.")
        version = save_judge(access, spec, form.rubric)
        messages.success(request, f"Saved as {version}.")
        if run := request.GET.get("run"):
            query = {"run": run, "version_id": version.pk}
            return redirect(reverse("judge-start", args=[access.project.slug], query=query))
        return redirect("judge-version", access.project.slug, version.pk)

    def build_context() -> dict[str, Any]:
        return {
            "base": base,
            "form_values": _get_form_values(request, base, base_spec),
            "rubrics": access.project.rubrics.order_by("name"),
            "models": list_model_choices(),
            "efforts": EFFORTS,
            "default_prompt": DEFAULT_PROMPT,
        }

    return handle_form(request, "judging/edit.html", submit_form, build_context)


def _get_form_values(request: HttpRequest, base: JudgeVersion | None, spec: JudgeSpec | None) -> dict:
    if not base or not spec:
        return {"repeats": 1, "use_reference": True, "rubric": request.GET.get("rubric")}
    return dict(spec) | {"model": ", ".join(spec.models), "rubric": base.rubric_version.rubric.name}


@require_permission(Permission.EDIT)
def judge_delete_view(request: HttpRequest, access: Access, judge_id: int) -> HttpResponse:
    judge = get_object_or_404(access.project.judges, pk=judge_id)
    url = reverse("judges", args=[access.project.slug])
    summary = erasure.describe_judge_deletion(judge)
    return handle_deletion_form(request, summary, lambda _: erasure.delete_judge(access, judge), url, url)


@require_permission(Permission.SUBMIT)
def judge_run_start_view(request: HttpRequest, access: Access) -> HttpResponse:
    """GET renders the form with a cost estimate, which htmx refreshes on change. POST starts the run."""
    project = access.project

    def submit_form() -> HttpResponse:
        judge_run = submit_judge_run(access, parse_form_data(request.POST, JudgeRunRequest))
        return redirect("judge-run", project.slug, judge_run.pk)

    def build_context() -> dict[str, Any]:
        form_values = (request.POST if request.method == "POST" else request.GET).dict()
        runs = list(project.runs.order_by("-pk").values_list("name", flat=True)[:200])
        requested_id = form_values.get("version_id", "")
        usable = get_judge_versions(project).filter(imported=False).exclude(model="exec")
        requested_version = Q(pk=requested_id) if requested_id.isdecimal() and len(requested_id) < 19 else Q()
        versions = list(usable.filter(Q(judge__current=F("pk")) | requested_version).order_by("judge__name"))
        if not runs or not versions:
            return {"runs": runs, "versions": versions}
        form_values = {"run": runs[0], "version_id": str(versions[0].pk)} | form_values
        runs = list(dict.fromkeys([*runs, form_values["run"]]))
        choices = {"runs": runs, "versions": versions, "form_values": form_values}
        return choices | _build_estimate_context(access, form_values)

    return handle_form(request, "judging/start.html", submit_form, build_context)


def _build_estimate_context(access: Access, form_values: dict[str, Any]) -> dict[str, Any]:
    try:
        run_request = JudgeRunRequest.parse(
            {name: form_values[name] for name in ("run", "version_id", "in_batches") if name in form_values}
        )
        return {"estimate": estimate_cost(plan_judge_run(access, run_request), run_request.in_batches)}
    except (InputError, NotFoundError) as error:
        return {"estimate_error": str(error)}


@require_permission(Permission.VIEW)
def judge_run_detail_view(request: HttpRequest, access: Access, judge_run_id: int) -> HttpResponse:
    judge_run = get_object_or_404(get_judge_runs(access), pk=judge_run_id)
    progress = describe_judge_run(judge_run)
    context: dict[str, Any] = {
        "judge_run": judge_run,
        "progress": progress,
        "is_ordinary": judge_run.purpose == ORDINARY,
    }
    if request.headers.get("HX-Request"):
        if progress.state != "running":
            return HttpResponseClientRefresh()
        return render(request, "judging/progress.html", context)
    if progress.state != "running":
        context["consistency"] = compute_consistency(judge_run)
        context["member_runs"] = describe_recent_runs(judge_run.parts.all())
        budgets = [job.budget_usd for job in judge_run.jobs if job.budget_usd is not None]
        context["budget"] = sum(budgets) if budgets else None
        context["causes"] = _summarize_errors(access, judge_run) if progress.errors else []
    return render(request, "judging/judge_run.html", context)


def _summarize_errors(access: Access, judge_run: JudgeRun) -> list[dict[str, Any]]:
    """Return each error state with its count and the id of one example judgment."""
    errors = judge_run.judgments.filter(score=None)
    if judge_run.run_id:
        errors = errors.filter(item__run_id=judge_run.run_id)
    example = Min("pk", filter=build_viewable_filter(access, "item__case__"))
    return list(
        errors.values("state")
        .annotate(count=Count("*"), example=example, criterion_pk=Min("criterion_id"))
        .order_by("-count")
    )


@require_permission(Permission.SUBMIT)
@require_POST
def judge_run_control_view(request: HttpRequest, access: Access, judge_run_id: int) -> HttpResponse:
    judge_run = get_object_or_404(get_judge_runs(access), pk=judge_run_id)
    if "cancel" in request.POST:
        cancel_judging(judge_run)
    else:
        options = parse_form_data(request.POST, ResumeJudgeRunRequest)
        resume_judging(judge_run, **options.model_dump(exclude_unset=True))
    return redirect("judge-run", access.project.slug, judge_run.pk)
