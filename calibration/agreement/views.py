from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import numpy as np
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from calibration.agreement.api_views import JudgeReportQuery, build_report_response
from calibration.agreement.audit_split import AuditRevealRequest, reveal_audit_split
from calibration.agreement.compared_items import ComparedItemFilter, reveal_compared_items, select_compared_items
from calibration.agreement.frozen_verdicts import (
    build_frozen_verdict_detail,
    create_frozen_verdict,
    query_frozen_verdicts,
    summarize_frozen_verdict,
)
from calibration.agreement.label_requests import (
    AdditionalLabelsQuery,
    AdditionalLabelsRequest,
    find_unsettled_queue_id,
    query_unlabelled_items,
    queue_additional_labels,
)
from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.query_scope import (
    AgreementScope,
    get_judge_version,
    get_version_criterion,
    list_run_choices,
    load_paired_ratings,
)
from calibration.agreement.rater_agreement import compute_rater_agreement
from calibration.agreement.report import compute_judge_agreement, rank_judges
from calibration.agreement.schemas import JudgeVersionUsage
from calibration.agreement.selectors import compute_usage_by_version, drop_rejected_versions
from calibration.agreement.verdict import METHOD_DESCRIPTION, decide_verdict
from calibration.drift.services import record_drift_results
from calibration.evidence.arrays import Evidence
from calibration.evidence.selectors import load_labelled_evidence
from calibration.probes.perturbations import get_planted_effect
from evalcore.errors import ConflictError, InputError
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from judging.models import JudgeVersion
from labeling.models import Label
from labeling.queues.services import MAX_QUEUE_SIZE
from projects.access import Access, Permission
from projects.decorators import require_permission

PREVIEW_SIZE, PAGE_SIZE, MAX_RATER_PAIRS = 5, 25, 10
# Costs are in database rows read. The first is the fixed cost of one verdict's queries and bootstrap.
VERDICT_COST_IN_ROWS, MAX_ROWS_PER_PAGE = 1500, 60_000


@require_permission(Permission.VIEW)
def leaderboard_view(request: HttpRequest, access: Access) -> HttpResponse:
    project, scope = access.project, parse_form_data(request.GET, AgreementScope)
    criteria = project.criteria.annotate(judge_count=Count("rubric_versions__judge_versions")).order_by("pk")
    choices = [criterion for criterion in criteria if criterion.judge_count] or list(criteria)
    is_over_budget = is_over_page_budget({criterion.pk: criterion.judge_count for criterion in choices})
    selected_id = scope.criterion_id or (choices[0].pk if is_over_budget else None)
    criterion_ids = [selected_id] if selected_id else None
    evidence = load_labelled_evidence(project, scope.resolve_run_ids(project), criterion_ids)
    evidence, usage = drop_rejected_versions(project, evidence), compute_usage_by_version(project)
    context = {
        "scope": scope,
        "runs": list_run_choices(project, scope),
        "criteria": choices,
        "selected_id": selected_id,
        "is_over_budget": is_over_budget,
        "leaderboards": [_build_leaderboard(each, scope, usage) for each in evidence],
        "frozen": list(map(summarize_frozen_verdict, query_frozen_verdicts(project)[:10])),
    }
    return render(request, "agreement/leaderboard.html", context)


def _build_leaderboard(
    evidence: Evidence, scope: AgreementScope, usage: dict[int, JudgeVersionUsage]
) -> dict[str, Any]:
    return {
        "criterion": evidence.criterion,
        "criterion_id": evidence.criterion_id,
        "raters": compute_rater_agreement(evidence, scope.min_kappa, max_pairs=0),
        "rows": [
            (decide_verdict(paired, scope.min_kappa), comparison, usage.get(paired.judge.version_id or 0))
            for paired, comparison in rank_judges(evidence)
        ],
    }


@require_permission(Permission.VIEW)
def judge_verdict_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    project, version = access.project, get_judge_version(access.project, version_id)
    scope = parse_form_data(request.GET, AgreementScope)
    record_drift_results(version)
    context = build_judge_context(version, scope, "verdict")
    criterion, criteria = context["criterion"], version.rubric_version.criteria
    # The other criteria are loaded only for their verdict badges.
    judge_counts = {each.pk: 1 for each in criteria}
    criterion_ids = [criterion.pk] if is_over_page_budget(judge_counts) else list(judge_counts)
    loaded = load_labelled_evidence(project, scope.resolve_run_ids(project), criterion_ids, [version.pk])
    paired_by_id = {each.criterion_id: PairedRatings(each, each.judges[0]) for each in loaded}
    verdicts = {pk: decide_verdict(each, scope.min_kappa) for pk, each in paired_by_id.items()}
    paired = paired_by_id[criterion.pk]
    disagreements = select_compared_items(access, paired, ComparedItemFilter())
    frozen = query_frozen_verdicts(project).filter(version=version, criterion=criterion)
    judge = compute_judge_agreement(paired, scope)
    judge.probes.planted = get_planted_effect(version, criterion)
    context |= {
        "criteria": [(each, verdicts.get(each.pk)) for each in criteria],
        "runs": list_run_choices(project, scope),
        "judge": judge,
        "raters": compute_rater_agreement(paired.evidence, scope.min_kappa, MAX_RATER_PAIRS),
        "selection": disagreements,
        "items": reveal_compared_items(access, paired, disagreements.rows[:PREVIEW_SIZE]),
        "frozen": list(map(summarize_frozen_verdict, frozen[:20])),
        "method": METHOD_DESCRIPTION,
        "unsettled_queue_id": find_unsettled_queue_id(paired),
    }
    return render(request, "agreement/verdict.html", context)


@require_permission(Permission.VIEW)
def compared_item_list_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    query = parse_form_data(request.GET, ComparedItemFilter)
    paired = load_paired_ratings(access.project, version, query)
    selection = select_compared_items(access, paired, query)
    page = get_requested_page(request, selection.rows.tolist(), PAGE_SIZE)
    items = reveal_compared_items(access, paired, np.array(page, int))
    context = {"selection": selection, "page": page, "items": items}
    return render(request, "agreement/items.html", build_judge_context(version, query, "items") | context)


@require_permission(Permission.EDIT)
def reveal_audit_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    context = build_judge_context(version, parse_form_data(request.GET, AgreementScope))
    if request.method != "POST":
        return render(request, "agreement/reveal_audit.html", context)
    body = parse_form_data(request.POST, AuditRevealRequest)
    reveal_audit_split(access, context["criterion"], body.confirm)
    return redirect(context["items_url"])


@require_permission(Permission.VIEW, post=Permission.EDIT)
def additional_labels_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    if request.method == "POST":
        with show_errors_as_messages(request):
            body = parse_form_data(request.POST, AdditionalLabelsRequest)
            return redirect("queue", access.project.slug, queue_additional_labels(access, version, body).pk)
    query = parse_form_data(request.GET, AdditionalLabelsQuery)
    available, queued = query_unlabelled_items(access, version, query)
    available_count, queued_count = available[:MAX_QUEUE_SIZE].count(), queued[:MAX_QUEUE_SIZE].count()
    context = build_judge_context(version, query) | {
        "available_count": available_count,
        "is_count_capped": available_count == MAX_QUEUE_SIZE,
        "queued_count": queued_count,
        "count": max(1, min(query.count - queued_count, available_count)),
    }
    return render(request, "agreement/label_more.html", context)


@require_permission(Permission.EDIT)
@require_POST
def freeze_verdict_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    frozen = create_frozen_verdict(access, version, parse_form_data(request.POST, AgreementScope))
    return redirect("frozen-verdict", access.project.slug, frozen.pk)


@require_permission(Permission.VIEW)
def frozen_verdict_detail_view(request: HttpRequest, access: Access, frozen_id: int) -> HttpResponse:
    stored = get_object_or_404(access.project.frozen_verdicts, pk=frozen_id)
    context = {"stored": stored, "record": build_frozen_verdict_detail(stored)}
    return render(request, "agreement/frozen.html", context)


@require_permission(Permission.VIEW)
def judge_report_download_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    return build_report_response(access.project, version, parse_form_data(request.GET, JudgeReportQuery))


def build_judge_context(version: JudgeVersion, scope: AgreementScope, tab: str = "") -> dict[str, Any]:
    """Return the context of `judge_base.html`. The query strings carry `scope` across its tabs."""
    criterion = get_version_criterion(version, scope.criterion_id)
    scope_params = scope.model_dump(include={"run_id", "min_kappa", "margin"}, exclude_defaults=True)
    items_path = reverse("judge-items", args=[version.judge.project.slug, version.pk])
    criterion_query = urlencode(scope_params | {"criterion_id": criterion.pk})
    return {
        "version": version,
        "is_current": version.judge.current_id == version.pk,
        "scope": scope,
        "tab": tab,
        "criterion": criterion,
        "criteria": [(each, None) for each in version.rubric_version.criteria],
        "scope_query": urlencode(scope_params),
        "criterion_query": criterion_query,
        "items_url": f"{items_path}?{criterion_query}",
    }


@contextmanager
def show_errors_as_messages(request: HttpRequest) -> Iterator[None]:
    """Show an `InputError` or `ConflictError` as a Django message instead of an error page."""
    try:
        yield
    except (InputError, ConflictError) as error:
        messages.error(request, str(error))


def is_over_page_budget(judge_counts: dict[int, int]) -> bool:
    """Estimate whether computing verdicts for all criteria would exceed the page's latency target.

    `judge_counts` is keyed by criterion id. Each judge has about one judgment per label, and labels add one.
    """
    label_counts = dict(Label.objects.filter(criterion__in=judge_counts).values_list("criterion").annotate(Count("pk")))
    row_counts = (
        (label_counts.get(pk, 0) + VERDICT_COST_IN_ROWS) * (judge_count + 1) for pk, judge_count in judge_counts.items()
    )
    return len(judge_counts) > 1 and sum(row_counts) > MAX_ROWS_PER_PAGE
