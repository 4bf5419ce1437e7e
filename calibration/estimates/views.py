from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from calibration.estimates.api_views import BaselineQuery
from calibration.estimates.page_cost import build_estimates_context, paginate_criteria
from calibration.estimates.result_cache import CacheKeyBuilder
from calibration.estimates.selectors import compare_runs, list_shared_criteria
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission

MAX_BASELINE_CHOICES = 200


@require_permission(Permission.VIEW)
def estimates_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    """Render the estimates page, or for an htmx request the run page's deferred section."""
    run = get_object_or_404(access.project.runs, pk=run_id)
    template = "estimates/scores.html" if request.headers.get("HX-Request") else "estimates/run.html"
    return render(request, template, build_estimates_context(run, request.GET.get("page")))


@require_permission(Permission.VIEW)
def differences_view(request: HttpRequest, access: Access, run_id: int) -> HttpResponse:
    runs = access.project.runs
    run = get_object_or_404(runs, pk=run_id)
    others = runs.exclude(pk=run_id).order_by("-pk").only("name", "project")[:MAX_BASELINE_CHOICES]
    context: dict[str, object] = {"run": run, "others": others}
    if request.GET.get("baseline_id"):
        baseline = get_object_or_404(runs, pk=parse_form_data(request.GET, BaselineQuery).baseline_id)
        cache_keys = CacheKeyBuilder(access.project)
        criterion_ids = list_shared_criteria(run, baseline, cache_keys)
        criteria_page = paginate_criteria(criterion_ids, request.GET.get("page"), run, baseline)
        differences = compare_runs(run, baseline, cache_keys, list(criteria_page))
        context |= {"baseline": baseline, "page": criteria_page, "differences": differences}
    return render(request, "estimates/differences.html", context)
