"""Load, estimate and compare stored runs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice

from django.db.models import F, Max

from calibration.estimates.differences import SharedCases, estimate_differences
from calibration.estimates.estimands import Estimand
from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.paired import ErrorRateLookup, measure_error_rates
from calibration.estimates.result_cache import (
    CacheKeyBuilder,
    get_cached_results,
    get_or_compute_results,
    store_results,
)
from calibration.estimates.schemas import OWN_LABEL_BASES, CriterionEstimate, RunDifferences, RunEstimates
from calibration.evidence.arrays import Evidence, ItemArrays, JudgeScores
from calibration.evidence.row_arrays import build_id_range_filter
from calibration.evidence.selectors import JudgesByCriterion, OptionalIds, load_labelled_evidence, load_run_evidence
from calibration.models import DriftResult
from cases.models import Run
from evalcore.errors import InputError
from evalcore.schema import compute_digest
from evalcore.stats.misclassification import ErrorRates
from judging.models import JudgeVersion
from labeling.models import Label
from projects.models import Project
from rubrics.models import Criterion

MAX_HISTORY_RUNS = 12
# Maps a criterion id to its estimates on other labelled runs.
type HistoryLookup = Callable[[int], Sequence[CriterionEstimate]]


def load_estimation_data(
    run: Run, criterion_ids: Collection[int], version_ids: Collection[int] | None = None
) -> dict[int, EstimationData]:
    return read_estimation_data(run, criterion_ids, _build_history_lookup(run, criterion_ids), version_ids)


def load_criterion_data(run: Run, criterion: Criterion) -> EstimationData:
    if not (data_by_criterion := load_estimation_data(run, [criterion.pk])):
        raise InputError(f"The run {run.name} has no items.")
    return data_by_criterion[criterion.pk]


def estimate_run(
    run: Run, cache_keys: CacheKeyBuilder | None = None, criterion_ids: list[int] | None = None
) -> RunEstimates:
    """Estimate `criterion_ids` (default: all judged or labelled). Each is cached until its evidence changes."""
    cache_keys = cache_keys or CacheKeyBuilder(run.project)

    def compute_results(missing: list[int]) -> dict[int, CriterionEstimate]:
        estimates = _estimate_criteria(run, missing, _build_history_lookup(run, missing, cache_keys))
        # An estimate from the run's own labels does not depend on other runs, so also cache it for their history.
        store_results("history", run, cache_keys.build_key(run, include_history=False), estimates)
        return estimates

    ids = cache_keys.list_criterion_ids(run) if criterion_ids is None else criterion_ids
    key = cache_keys.build_key(run)
    estimates = get_or_compute_results(CriterionEstimate, "estimate", run, key, ids, compute_results)
    return RunEstimates(criteria=estimates)


def are_estimates_cached(run: Run, cache_keys: CacheKeyBuilder, criterion_ids: list[int]) -> bool:
    cached = get_cached_results(CriterionEstimate, "estimate", run, cache_keys.build_key(run), criterion_ids)
    return len(cached) == len(criterion_ids)


def list_shared_criteria(run: Run, baseline: Run, cache_keys: CacheKeyBuilder) -> list[int]:
    if run.pk == baseline.pk:
        raise InputError(f"Run {run.name!r} cannot be compared with itself. Choose another baseline.")
    return sorted(set(cache_keys.list_criterion_ids(run)) & set(cache_keys.list_criterion_ids(baseline)))


def compare_runs(
    run: Run, baseline: Run, cache_keys: CacheKeyBuilder | None = None, criterion_ids: list[int] | None = None
) -> RunDifferences:
    cache_keys = cache_keys or CacheKeyBuilder(run.project)
    build_response = partial(RunDifferences, run=run.name, baseline=baseline.name)

    def compute_results(missing: list[int]) -> dict[int, RunDifferences]:
        new, old = (read_estimation_data(each, missing) for each in (run, baseline))
        match_cases, results = cache(SharedCases.from_items), {}
        for pk, data in new.items():
            shared = match_cases(data.evidence.items, old[pk].evidence.items)
            lookup = build_error_rate_lookup(run.project, pk)
            results[pk] = build_response(criteria=estimate_differences(data, old[pk], lookup, shared=shared))
        return results

    ids = list_shared_criteria(run, baseline, cache_keys) if criterion_ids is None else criterion_ids
    # A drift check can withdraw the error rates that a paired difference uses.
    drift_results = DriftResult.objects.filter(criterion__project=run.project)
    key = compute_digest([cache_keys.build_key(run, baseline), drift_results.aggregate(Max("pk"))])
    name = f"difference from {baseline.pk}"
    parts = get_or_compute_results(RunDifferences, name, run, key, ids, compute_results)
    return build_response(criteria=[difference for part in parts for difference in part.criteria])


def build_error_rate_lookup(project: Project, criterion_id: int) -> ErrorRateLookup:
    """Measure error rates on the labels of all the project's runs, which are read on first use."""

    @cache
    def load_evidence(version_id: int) -> Evidence:
        return load_labelled_evidence(project, None, [criterion_id], [version_id])[0]

    def get_error_rates(judge: JudgeScores, estimand: Estimand) -> ErrorRates | None:
        assert judge.version_id
        evidence = load_evidence(judge.version_id)
        return measure_error_rates(evidence, evidence.judges[0], estimand) if evidence.judges else None

    return get_error_rates


def _estimate_criteria(
    run: Run, criterion_ids: list[int], history: HistoryLookup | None = None
) -> dict[int, CriterionEstimate]:
    data_by_criterion = read_estimation_data(run, criterion_ids, history)
    return {pk: estimate_criterion(data) for pk, data in data_by_criterion.items()}


def _build_history_lookup(
    run: Run, criterion_ids: Collection[int], cache_keys: CacheKeyBuilder | None = None
) -> HistoryLookup:
    """Return a lazy lookup of a criterion's estimates on the latest other runs with usable labels."""
    get_cache_keys = cache(lambda: cache_keys or CacheKeyBuilder(run.project))

    @cache
    def list_other_runs() -> list[Run]:
        labelled = run.project.runs.filter(pk__in=get_cache_keys().labelled_criteria)
        return list(labelled.exclude(pk=run.pk).order_by("-pk"))

    @cache
    def get_run_estimates(other: Run) -> list[CriterionEstimate]:
        ids = sorted(get_cache_keys().labelled_criteria[other.pk] & set(criterion_ids))
        key = get_cache_keys().build_key(other, include_history=False)
        return get_or_compute_results(CriterionEstimate, "history", other, key, ids, partial(_estimate_criteria, other))

    def get_history(criterion_id: int) -> list[CriterionEstimate]:
        estimates = chain.from_iterable(map(get_run_estimates, list_other_runs()))
        usable = (each for each in estimates if each.criterion_id == criterion_id and each.basis in OWN_LABEL_BASES)
        return list(islice(usable, MAX_HISTORY_RUNS))

    return get_history


def read_estimation_data(
    run: Run, criterion_ids: Collection[int], history: HistoryLookup | None = None, version_ids: OptionalIds = None
) -> dict[int, EstimationData]:
    """Return data by criterion id. `version_ids` skips the other judges, which are useful only with labels."""
    if not run.item_count or not criterion_ids:
        return {}
    loaded, judges = load_run_evidence(run, criterion_ids, version_ids)
    tuned_version_ids = _find_versions_tuned_on_run(run, loaded[0].items, judges)
    return {
        pk: EstimationData(
            evidence,
            other_criteria_judges=[judges[other] for other in judges if other != pk],
            rounds=evidence.rounds,
            history=partial(history, pk) if history else list,
            tuned_version_ids=tuned_version_ids,
        )
        for evidence in loaded
        if (pk := evidence.criterion_id)
    }


def load_judge_evidence(criterion: Criterion, version_ids: list[int], run: Run | None = None) -> Evidence:
    """Return the evidence of `run`, or of all labelled items if it is None, with judges ordered by version id."""
    [evidence] = (
        load_run_evidence(run, [criterion.pk], version_ids)[0]
        if run
        else load_labelled_evidence(criterion.project, None, [criterion.pk], version_ids)
    )
    return replace(evidence, judges=tuple(sorted(evidence.judges, key=lambda judge: judge.version_id or 0)))


def _find_versions_tuned_on_run(run: Run, items: ItemArrays, judges: JudgesByCriterion) -> frozenset[int]:
    """Return the tuned versions that were created after the run's first label in the tune split."""
    if not (tuned := {judge.version_id or 0 for each in judges.values() for judge in each if judge.tuned}):
        return frozenset()
    # Adding 0 stops the query planner from scanning the run's items and looking up each one's labels.
    labels = Label.objects.filter(build_id_range_filter(items)).alias(run=F("item__run_id") + 0)
    tune_labels = labels.filter(run=run.pk, item__case__audit=False).order_by("pk")
    if not (first_label_time := tune_labels.values_list("created_at", flat=True).first()):
        return frozenset()
    later_versions = JudgeVersion.objects.filter(pk__in=tuned, created_at__gte=first_label_time)
    return frozenset(version.pk for version in later_versions)
