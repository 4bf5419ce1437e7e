"""The difference between two runs, paired by case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from calibration.estimates.estimands import Estimand
from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import select_judges
from calibration.estimates.paired import ContentMatch, ErrorRateLookup, ScoredOutputs, estimate_paired_difference
from calibration.estimates.schemas import ComparisonOutcome, CriterionDifference, EstimateBasis, RawDifference
from calibration.evidence.arrays import ItemArrays, JudgeScores
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.corrected_mean import MIN_CASE_COUNT, MeanEstimate, estimate_corrected_mean, estimate_sample_mean
from evalcore.stats.interval import IntervalEstimate


class SharedCases(NamedTuple):
    """For each item of two runs, the index of its case among their shared cases, or -1."""

    run: Ints
    baseline: Ints
    case_count: int

    @classmethod
    def from_items(cls, run: ItemArrays, baseline: ItemArrays) -> Self:
        new, old = run.case, baseline.case
        # Runs usually have identical cases, and matching many names is slow.
        baseline_indexes = np.arange(len(new.names))
        if new.names != old.names:
            index_by_name = dict(zip(old.names, range(len(old.names)), strict=True))
            baseline_indexes = np.fromiter((index_by_name.get(name, -1) for name in new.names), np.int64)
        both = np.ones(len(old.names) + 1, bool)
        for codes in (old.codes, baseline_indexes[new.codes]):
            both &= np.bincount(codes + 1, minlength=len(both)) > 0
        indexes = np.where(both, both.cumsum() - 1, -1)
        return cls(indexes[baseline_indexes[new.codes] + 1], indexes[old.codes + 1], int(both.sum()))


@dataclass(frozen=True)
class ComparisonSide:
    """One run's items on the shared cases. Both sides use the same case indexes."""

    data: EstimationData
    mask: Flags
    cases: Ints

    def estimate_human_mean(self, estimand: Estimand) -> tuple[EstimateBasis, MeanEstimate | None]:
        data = self.data
        sample = data.get_sample(estimand)
        if not sample or self.mask[sample.applicable.rows].sum() < MIN_CASE_COUNT:
            return EstimateBasis.NONE, None
        features = data.get_features(estimand).select_rows(self.mask) if data.predictors else None
        basis = EstimateBasis.CORRECTED if features else EstimateBasis.LABELS_ONLY
        mean = estimate_corrected_mean(sample.restrict_to(self.mask), features, self.cases, estimand.step)
        return basis, mean

    def get_content_hashes(self) -> Ints:
        """Return all 0 for a run imported without text, whose hashes are of ids rather than content."""
        items = self.data.evidence.items
        return items.content[self.mask] * bool(items.length.any())

    def get_judge_scores(self, estimand: Estimand, judge: JudgeScores) -> ScoredOutputs:
        return ScoredOutputs(estimand.get_judge_scores([judge], self.data.size)[0, self.mask], self.cases)

    def get_label_scores(self, estimand: Estimand) -> Floats:
        return estimand.get_human_scores(self.data.blind)[self.mask]


class SharedJudge(NamedTuple):
    """A judge version with scores on both runs."""

    judge: JudgeScores
    run: ScoredOutputs
    baseline: ScoredOutputs


def estimate_differences(
    run: EstimationData,
    baseline: EstimationData,
    get_error_rates: ErrorRateLookup,
    version_id: int | None = None,
    shared: SharedCases | None = None,
) -> list[CriterionDifference]:
    """Return one difference per estimand. `version_id` is as in `estimate_criterion`."""
    shared = shared or SharedCases.from_items(run.evidence.items, baseline.evidence.items)
    sides = [
        ComparisonSide(data, indexes >= 0, indexes[indexes >= 0])
        for data, indexes in ((run, shared.run), (baseline, shared.baseline))
    ]
    match = ContentMatch.from_hashes(*(side.get_content_hashes() for side in sides))
    return [
        _estimate_difference(sides[0], sides[1], estimand, shared.case_count, match, get_error_rates, version_id)
        for estimand in run.estimands
    ]


def _estimate_difference(
    run: ComparisonSide,
    baseline: ComparisonSide,
    estimand: Estimand,
    case_count: int,
    match: ContentMatch,
    get_error_rates: ErrorRateLookup,
    version_id: int | None,
) -> CriterionDifference:
    shared_judges = _find_shared_judges(run, baseline, estimand, version_id)
    judges = [_compute_raw_difference(shared, estimand) for shared in shared_judges]
    score_pairs = [(shared.run.scores, shared.baseline.scores) for shared in shared_judges]
    score_pairs.append((run.get_label_scores(estimand), baseline.get_label_scores(estimand)))
    if any(match.is_contradicted_by(*scores) for scores in score_pairs):
        match = match.clear_matches()
    new_basis, new = run.estimate_human_mean(estimand)
    old_basis, old = baseline.estimate_human_mean(estimand)
    if case_count and not match.changed_share:
        basis, difference = EstimateBasis.PAIRED, IntervalEstimate.from_bounds(0, 0, 0, case_count)
    elif new and old:
        # Report the weaker of the two bases.
        basis = max(new_basis, old_basis, key=list(EstimateBasis).index)
        difference = _to_interval(new - old, case_count, estimand)
    elif corrected := _correct_by_best_judge(shared_judges, estimand, match, get_error_rates):
        basis, difference = EstimateBasis.PAIRED, corrected
    elif judges:
        basis, difference = EstimateBasis.RAW, judges[0].raw
    else:
        reason = "the runs have neither labels nor a judge in common" if case_count else "the runs share no case"
        basis, difference = EstimateBasis.NONE, IntervalEstimate.make_undefined(reason, case_count)
    return CriterionDifference(
        criterion=estimand.criterion.id,
        criterion_id=run.data.evidence.criterion_id,
        scale=estimand.criterion.scale,
        level=estimand.level_name,
        cases=case_count,
        changed_share=match.changed_share,
        basis=basis,
        difference=difference,
        outcome=None if estimand.level is not None else _classify_outcome(estimand, basis, difference),
        simulated_labels=run.data.simulated_labels or baseline.data.simulated_labels,
        judges=judges,
    )


def _find_shared_judges(
    run: ComparisonSide, baseline: ComparisonSide, estimand: Estimand, version_id: int | None
) -> list[SharedJudge]:
    baseline_judges = {(judge.name, judge.version_id): judge for judge in baseline.data.evidence.judges}
    return [
        SharedJudge(judge, run.get_judge_scores(estimand, judge), baseline.get_judge_scores(estimand, other))
        for judge in select_judges(run.data, version_id)
        if (other := baseline_judges.get((judge.name, judge.version_id)))
        and judge.scored[run.mask].any()
        and other.scored[baseline.mask].any()
    ]


def _compute_raw_difference(shared: SharedJudge, estimand: Estimand) -> RawDifference:
    new, old = (estimate_sample_mean(*side, estimand.step) for side in (shared.run, shared.baseline))
    raw = _to_interval(new - old, int((new.has_label & old.has_label).sum()), estimand)
    return RawDifference(**RawDifference.get_judge_fields(shared.judge), raw=raw)


def _correct_by_best_judge(
    judges: Sequence[SharedJudge], estimand: Estimand, match: ContentMatch, get_error_rates: ErrorRateLookup
) -> IntervalEstimate | None:
    """Choose by coverage and error rates, since choosing by the observed difference would bias it."""
    candidates = [(shared, rates) for shared in judges if (rates := get_error_rates(shared.judge, estimand))]
    if not candidates:
        return None
    shared, rates = min(
        candidates, key=lambda pair: pair[0].run.unscored_share + pair[0].baseline.unscored_share + pair[1].bias_margin
    )
    difference = estimate_paired_difference(shared.run, shared.baseline, match, rates, estimand.step)
    return estimand.to_scale_units(difference, difference=True)


def _to_interval(change: MeanEstimate, count: int, estimand: Estimand) -> IntervalEstimate:
    return estimand.to_scale_units(replace(change, n=count).to_interval(-1, 1), difference=True)


def _classify_outcome(estimand: Estimand, basis: EstimateBasis, change: IntervalEstimate) -> ComparisonOutcome:
    """A raw `change` is never conclusive, since the judge's bias can differ between runs by more than they do."""
    if basis is EstimateBasis.PAIRED and change.low == change.high == 0:
        return ComparisonOutcome.UNCHANGED
    if basis is EstimateBasis.RAW or change.low is None or change.high is None:
        return ComparisonOutcome.NOT_YET_KNOWN
    if change.low <= 0 <= change.high:
        return ComparisonOutcome.NOT_YET_KNOWN
    is_better = change.low * estimand.criterion.direction > 0
    return ComparisonOutcome.BETTER if is_better else ComparisonOutcome.WORSE
