"""Determine whether drift has withdrawn a judge version's verdict."""

from django.db.models import F, Q, QuerySet

from calibration.models import DriftResult
from judging.models import JudgeVersion
from model_calls.models import Call

_ALL_RUNS = Q()
# A drift check that scores a smaller share of its items is tested for a rise in judge errors.
MIN_SCORED_SHARE = 0.95


def query_drift_results(version: JudgeVersion) -> QuerySet[DriftResult]:
    """Return the results of `version`, oldest first, with the time of each check as `at`."""
    results = DriftResult.objects.filter(judge_run__version=version)
    return results.annotate(at=F("judge_run__created_at")).order_by("judge_run")


def get_withdrawal_reasons(version: JudgeVersion, criterion_ids: list[int]) -> dict[int, str]:
    """Return the withdrawal reason by criterion id, or an empty string where the verdict is valid."""
    if version.imported:
        return dict.fromkeys(criterion_ids, "")
    accepted = dict.fromkeys(criterion_ids, find_reported_model(version))
    latest = find_reported_model(version, last=True)
    reasons = dict.fromkeys(criterion_ids, "")
    results = query_drift_results(version).filter(criterion__in=criterion_ids)
    columns = ("criterion", "dropped", "restores", "reported_model", "at", "errors", "kappa")
    for criterion, dropped, restores, model, checked_at, errors, kappa in results.values_list(*columns):
        if dropped:
            cause = _describe_drop(errors, kappa["n"])
            reasons[criterion] = f"{cause} in the drift check of {checked_at:%Y-%m-%d}"
        elif restores:
            reasons[criterion], accepted[criterion] = "", model
    changed = f"the provider now reports the model {latest}, where it reported "
    return {pk: reasons[pk] if model == latest else changed + model for pk, model in accepted.items()}


def _describe_drop(unscored_count: int, scored_count: int) -> str:
    item_count = unscored_count + scored_count
    if scored_count < MIN_SCORED_SHARE * item_count:
        return f"it gave no score for {unscored_count:,} of {item_count:,} items"
    return "its agreement with people dropped"


def find_reported_model(version: JudgeVersion, last: bool = False, run_filter: Q = _ALL_RUNS) -> str:
    """Return the model reported by the first or `last` uncached call in `run_filter`. A panel joins its members'."""
    if version.is_panel:
        members = version.members.order_by("pk")
        return ", ".join(find_reported_model(member, last, run_filter) for member in members)[:200]
    order = "-pk" if last else "pk"
    judge_runs = version.judge_runs.filter(run_filter, job__response_count__gt=0).order_by(order)
    for job in judge_runs.values_list("job", flat=True):
        calls = Call.objects.filter(job=job, cause="", cached=False).exclude(reported_model="")
        if model := calls.order_by(order).values_list("reported_model", flat=True).first():
            return model
    return ""
