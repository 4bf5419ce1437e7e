"""Compute agreement, cost and latency from a project's stored labels, judgments and calls."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from django.db.models import Case, F, FloatField, Q, Sum, When

from calibration.agreement.query_scope import (
    AgreementScope,
    get_judge_version,
    get_version_criterion,
    load_paired_ratings,
)
from calibration.agreement.report import DisagreementLister, build_agreement_report
from calibration.agreement.schemas import AgreementReport, AgreementThresholds, JudgeVerdict, JudgeVersionUsage
from calibration.agreement.verdict import compute_verdict
from calibration.drift.services import DRIFT_PURPOSE, list_drift_checks, record_drift_results
from calibration.evidence.arrays import Evidence
from calibration.evidence.selectors import load_labelled_evidence
from calibration.probes.perturbations import PERTURBATIONS, compute_perturbation_effects
from judging.models import ORDINARY, JudgeRun, JudgeVersion
from projects.models import Project


def compute_project_agreement(
    project: Project,
    run_ids: Collection[int] | None = None,
    thresholds: AgreementThresholds | None = None,
    criterion_ids: Collection[int] | None = None,
    version_ids: Collection[int] | None = None,
    lister: DisagreementLister | None = None,
) -> AgreementReport:
    """Use the labels of `run_ids`, or of all runs if None. Only a `lister` discloses item-level scores."""
    diagnostic_runs = project.judge_runs.filter(purpose__in=[DRIFT_PURPOSE, *PERTURBATIONS])
    diagnosed_versions = JudgeVersion.objects.filter(pk__in=diagnostic_runs.values("version")).in_bulk()
    for version in diagnosed_versions.values():
        record_drift_results(version)
    evidence = load_labelled_evidence(project, run_ids, criterion_ids, version_ids)
    if version_ids is None:
        evidence = drop_rejected_versions(project, evidence)
    report = build_agreement_report(evidence, thresholds or AgreementThresholds(), lister)
    usage = compute_usage_by_version(project)
    reported_ids = [each.criterion_id or 0 for each in evidence]
    get_effects = cache(lambda kind, version: compute_perturbation_effects(kind, version, reported_ids))
    for section in report.criteria:
        for judge in section.judges:
            judge.usage = usage.get(judge.version_id or 0)
            if judge.version_id in diagnosed_versions:
                version = diagnosed_versions[judge.version_id]
                criterion = get_version_criterion(version, section.criterion_id)
                judge.drift = list_drift_checks(version, criterion)
                for kind in PERTURBATIONS:
                    setattr(judge.probes, kind, get_effects(kind, version).get(criterion.pk))
    return report


def compute_stored_verdict(
    project: Project, version_id: int, criterion_id: int, threshold: float = 0.6, random_only: bool = False
) -> JudgeVerdict:
    """Compute the verdict on the labels of all runs of `project`."""
    version = get_judge_version(project, version_id)
    record_drift_results(version)
    paired = load_paired_ratings(project, version, AgreementScope(criterion_id=criterion_id))
    return compute_verdict(paired.evidence, paired.judge, threshold, random_only)


def compute_usage_by_version(project: Project) -> dict[int, JudgeVersionUsage]:
    """Aggregate the uncached calls of ordinary runs. A panel's cost is the sum over its members."""
    uncached_calls = F("job__succeeded") + F("job__failed") - F("job__cached")
    calls_per_item = F("version__repeats") * Case(When(pairs=True, then=2), default=1)
    runs = JudgeRun.objects.filter(project=project, purpose=ORDINARY, job__response_count__gt=0)
    totals = runs.values_list("version").annotate(
        calls=Sum(uncached_calls),
        weighted=Sum(F("job__spent_usd") * calls_per_item, output_field=FloatField()),
        unpriced=Sum("job__unpriced_response_count"),
        timed=Sum("job__timed_calls"),
        latency=Sum("job__total_latency_ms"),
    )
    usage = {
        version: JudgeVersionUsage(
            calls=calls,
            cost_per_1000_usd=1000 * spent / calls if calls and not unpriced else None,
            mean_latency_ms=latency / timed if timed else None,
        )
        for version, calls, spent, unpriced, timed, latency in totals
    }
    panels = JudgeVersion.objects.filter(judge__project=project, model="", imported=False)
    for panel in panels.prefetch_related("members"):
        member_usages = [usage.get(member.pk) for member in panel.members.all()]
        if member_usages and None not in member_usages:
            usage[panel.pk] = _sum_member_usage([part for part in member_usages if part])
    return usage


def _sum_member_usage(member_usages: list[JudgeVersionUsage]) -> JudgeVersionUsage:
    costs = [part.cost_per_1000_usd for part in member_usages]
    return JudgeVersionUsage(
        calls=sum(part.calls for part in member_usages),
        cost_per_1000_usd=None if None in costs else sum(filter(None, costs)),
        mean_latency_ms=max(part.mean_latency_ms or 0 for part in member_usages) or None,
    )


def drop_rejected_versions(project: Project, evidence: list[Evidence]) -> list[Evidence]:
    """Drop the versions of rejected proposals, unless current or in another accepted or undecided proposal."""
    proposed = project.judgeproposals.exclude(version=None)
    rejected = proposed.filter(accepted=False).exclude(version__in=proposed.exclude(accepted=False).values("version"))
    version_ids = rejected.values("version")
    versions = JudgeVersion.objects.filter(Q(pk__in=version_ids) | Q(panels__in=version_ids))
    rejected_ids = set(versions.exclude(judge__current=F("pk")).values_list("pk", flat=True))
    if not rejected_ids:
        return evidence
    return [
        replace(each, judges=tuple(judge for judge in each.judges if judge.version_id not in rejected_ids))
        for each in evidence
    ]
