"""Judge a fixed set of labelled items again, and test whether agreement has dropped."""

from dataclasses import asdict
from datetime import timedelta
from math import comb

from django.db.models import Q
from django.utils import timezone
from pydantic import Field

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.schemas import AgreementThresholds, DriftCheck
from calibration.agreement.verdict import decide_verdict
from calibration.drift.withdrawal import (
    MIN_SCORED_SHARE,
    find_reported_model,
    get_withdrawal_reasons,
    query_drift_results,
)
from calibration.evidence.arrays import Evidence
from calibration.evidence.selectors import load_labelled_evidence
from calibration.models import DriftMonitor, DriftResult
from calibration.probes.diagnostic_runs import (
    is_done,
    load_diagnostic_scores,
    query_diagnostic_runs,
    sample_item_ids,
    start_diagnostic_run,
)
from cases.models import Item
from evalcore.errors import EvalsiteError, InputError
from evalcore.schema import InputSchema, ResponseSchema
from evalcore.stats.agreement_intervals import estimate_kappa_difference
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.multiplicity import compute_sequential_alpha
from judging.models import JudgeRun, JudgeVersion
from judging.selectors import JudgeProgress, describe_judge_run
from projects.models import User
from rubrics.models import Criterion

DRIFT_PURPOSE = "drift"
MIN_CHECK_ITEMS, MAX_CHECK_ITEMS = 10, 200
# A check whose kappa is at most this far below the reference level has recovered.
RECOVERY_TOLERANCE = 0.02


class DriftSchedule(InputSchema):
    every_days: int | None = Field(None, ge=1, le=365, description="Null checks on demand only.")


class DriftHistory(ResponseSchema):
    items: int = Field(description="The size of the fixed set, which the first check chooses.")
    every_days: int | None
    failure: str = Field(description="Why the latest scheduled check could not start.")
    first_model: str
    withdrawn: str = Field(description="Why the verdict is withdrawn, if it is.")
    unfinished: JudgeProgress | None
    checks: list[DriftCheck]


def start_drift_check(version: JudgeVersion, user: User) -> JudgeRun:
    monitor = _get_or_create_monitor(version, user)
    # Runs may have been deleted since the set was chosen.
    items = Item.objects.filter_by_project(version.judge.project).filter(pk__in=monitor.item_ids)
    item_ids = sorted(items.values_list("pk", flat=True))
    monitor.item_ids = item_ids if len(item_ids) >= MIN_CHECK_ITEMS else _sample_check_items(version)
    judge_run = start_diagnostic_run(version, DRIFT_PURPOSE, monitor.item_ids, user)
    monitor.started_at, monitor.failure = timezone.now(), ""
    monitor.save()
    return judge_run


def set_drift_schedule(version: JudgeVersion, user: User, schedule: DriftSchedule) -> None:
    monitor = _get_or_create_monitor(version, user)
    monitor.every_days = schedule.every_days
    monitor.save(update_fields=["every_days"])


def build_drift_history(version: JudgeVersion, criterion: Criterion) -> DriftHistory:
    record_drift_results(version)
    monitor = DriftMonitor.objects.filter(version=version).first() or DriftMonitor(item_ids=[])
    latest = query_diagnostic_runs(version, DRIFT_PURPOSE).last()
    return DriftHistory(
        items=len(monitor.item_ids),
        every_days=monitor.every_days,
        failure=monitor.failure,
        first_model=find_reported_model(version),
        withdrawn=get_withdrawal_reasons(version, [criterion.pk])[criterion.pk],
        unfinished=describe_judge_run(latest) if latest and not is_done(latest) else None,
        checks=list_drift_checks(version, criterion),
    )


def list_drift_checks(version: JudgeVersion, criterion: Criterion) -> list[DriftCheck]:
    return list(map(DriftCheck.model_validate, query_drift_results(version).filter(criterion=criterion)))


def record_drift_results(version: JudgeVersion) -> None:
    """Store the results of each finished drift check that has none yet."""
    unrecorded = query_diagnostic_runs(version, DRIFT_PURPOSE).filter(drift_results=None)
    for judge_run in filter(is_done, unrecorded):
        run_filter = Q(pk=judge_run.pk) | Q(panel_run=judge_run)
        model = find_reported_model(version, last=True, run_filter=run_filter)
        first_model = find_reported_model(version)
        evidence = _load_version_evidence(version)
        results = [_evaluate_check(judge_run, each, model, first_model) for each in evidence]
        DriftResult.objects.bulk_create(results, ignore_conflicts=True)


def run_drift_monitors() -> None:
    """Periodic task: record the results of finished checks, and start the checks that are due."""
    for monitor in DriftMonitor.objects.select_related("version__judge__project", "created_by"):
        record_drift_results(monitor.version)
        if not monitor.every_days or (
            monitor.started_at and monitor.started_at > timezone.now() - timedelta(monitor.every_days)
        ):
            continue
        try:
            start_drift_check(monitor.version, monitor.created_by)
        except EvalsiteError as error:
            DriftMonitor.objects.filter(pk=monitor.pk).update(failure=str(error), started_at=timezone.now())


def _get_or_create_monitor(version: JudgeVersion, user: User) -> DriftMonitor:
    defaults = {"created_by": user, "item_ids": lambda: _sample_check_items(version)}
    return DriftMonitor.objects.get_or_create(version=version, defaults=defaults)[0]


def _load_version_evidence(version: JudgeVersion) -> list[Evidence]:
    criterion_ids = [criterion.pk for criterion in version.rubric_version.criteria]
    return load_labelled_evidence(version.judge.project, None, criterion_ids, [version.pk])


def _sample_check_items(version: JudgeVersion) -> list[int]:
    """Sample from the criterion with the most paired items, so that single outputs and pairs are not mixed."""
    if version.imported:
        raise InputError(f"{version} has only imported scores, so it cannot run a drift check.")
    evidence = _load_version_evidence(version)
    ids_by_criterion = [each.items.id[PairedRatings(each, each.judges[0]).rows] for each in evidence]
    item_ids = sample_item_ids(max(ids_by_criterion, key=len).tolist(), MAX_CHECK_ITEMS, version.pk)
    if len(item_ids) < MIN_CHECK_ITEMS:
        raise InputError(
            f"A drift check needs {MIN_CHECK_ITEMS} labelled items that {version} scored. There are {len(item_ids)}."
        )
    return item_ids


def _evaluate_check(judge_run: JudgeRun, evidence: Evidence, model: str, first_model: str) -> DriftResult:
    results = query_drift_results(judge_run.version).filter(criterion=evidence.criterion_id)
    earlier = list(results.filter(judge_run__lt=judge_run))
    check_scores = load_diagnostic_scores(judge_run, evidence)
    current = PairedRatings(evidence, check_scores, mask=check_scores.asked)
    baseline = PairedRatings(evidence, evidence.judges[0], mask=current.is_paired)
    change, p_value = estimate_kappa_difference(
        baseline.sampler,
        baseline.human_answers,
        current.judge.answer[baseline.rows],
        baseline.judge_answers,
        baseline.is_ordinal,
    )
    verdict = decide_verdict(current, AgreementThresholds().min_kappa)
    unscored_count = int(current.is_eligible.sum()) - len(current.rows)
    has_enough_scores = len(current.rows) >= MIN_SCORED_SHARE * current.is_eligible.sum()
    if not has_enough_scores:
        p_value = min(p_value, _test_unscored_increase(current, PairedRatings(evidence, evidence.judges[0])))
    # The significance level is split across all future checks and across the rubric's criteria.
    criterion_count = len(judge_run.version.rubric_version.criteria)
    dropped = p_value <= compute_sequential_alpha(len(earlier) + 1) / criterion_count
    # A check with no successful reply reports no model.
    previous_model = [first_model, *(each.reported_model for each in earlier if each.reported_model)][-1]
    accepted_models = {first_model, *(each.reported_model for each in earlier if each.restores)}
    has_recovered = model in accepted_models and has_enough_scores and _has_recovered(change, earlier)
    is_trusted_alone = verdict.verdict == "trusted" and model == previous_model
    return DriftResult(
        judge_run=judge_run,
        criterion_id=evidence.criterion_id,
        reported_model=model,
        dropped=dropped,
        restores=not dropped and (has_recovered or is_trusted_alone),
        errors=unscored_count,
        kappa=asdict(verdict.kappa),
        baseline=asdict(baseline.crosstab.kappa),
        change=asdict(change),
    )


def _test_unscored_increase(check: PairedRatings, ordinary: PairedRatings) -> float:
    """Return the one-sided p-value of Fisher's exact test that `check` left more items unscored than `ordinary`."""
    asked = ordinary.is_eligible & ordinary.judge.asked
    check_size, ordinary_size = int(check.is_eligible.sum()), int(asked.sum())
    check_unscored = check_size - len(check.rows)
    total_unscored = check_unscored + ordinary_size - len(ordinary.rows)
    tail = sum(
        comb(check_size, count) * comb(ordinary_size, total_unscored - count)
        for count in range(check_unscored, min(check_size, total_unscored) + 1)
    )
    return tail / comb(check_size + ordinary_size, total_unscored)


def _has_recovered(change: IntervalEstimate, earlier: list[DriftResult]) -> bool:
    """Return whether kappa is back at the ordinary judgments' level, or the first check's if that did not drop."""
    reference = min(earlier[0].change["value"] or 0, 0) if earlier and not earlier[0].dropped else 0
    return change.value is not None and change.value >= reference - RECOVERY_TOLERANCE
