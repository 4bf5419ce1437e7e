"""The inputs for estimating one criterion on one run. Imports no Django."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from calibration.estimates.estimands import Estimand
from calibration.estimates.schemas import CriterionEstimate
from calibration.evidence.arrays import Evidence, JudgeScores
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.corrected_mean import MIN_CASE_COUNT, WeightedSample
from evalcore.stats.features import FeatureMatrix, build_features
from evalcore.stats.round_weights import SamplingRound, build_weighted_sample

# The limit on a predictor judge's coverage of labelled items minus its coverage of unlabelled items.
MAX_COVERAGE_IMBALANCE = 0.05
MAX_UNCOVERED_SHARE = 0.5
MAX_OTHER_CRITERIA = 12


@dataclass(frozen=True, eq=False)
class EstimationData:
    evidence: Evidence  # every item of the run, labelled or not
    other_criteria_judges: Sequence[Sequence[JudgeScores]] = ()  # on the same items
    rounds: Sequence[SamplingRound] = ()  # the random draws for this criterion, in order
    history: Callable[[], Sequence[CriterionEstimate]] = list  # the estimates of other labelled runs
    tuned_version_ids: frozenset[int] = frozenset()  # versions that may be tuned on this run's labels
    feature_cache: dict[int | None, FeatureMatrix] = field(default_factory=dict)  # by level

    @cached_property
    def estimands(self) -> list[Estimand]:
        return Estimand.list_for_criterion(self.evidence.criterion)

    @cached_property
    def size(self) -> int:
        return len(self.evidence.items)

    @cached_property
    def cases(self) -> Ints:
        codes = self.evidence.items.get_clusters(self.evidence.labelled)
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]

    @cached_property
    def blind(self) -> Evidence:
        """The evidence without non-blind labels, which are not independent of the judge."""
        return self.evidence.filter_blind()

    @cached_property
    def inapplicable(self) -> Flags:
        return np.bincount(self.evidence.inapplicable, minlength=self.size) > 0

    @cached_property
    def answered(self) -> Flags:
        """Whether each item has a label, blind or not, or is marked not applicable."""
        return self.evidence.labelled | self.inapplicable

    @cached_property
    def answered_sample(self) -> WeightedSample | None:
        """The weighted sample of answers, even if it is too small for an estimate."""
        values = self.estimands[0].get_human_scores(self.blind)
        return build_weighted_sample(self.rounds, values, self.evidence.inapplicable, self.evidence.missing)

    @cached_property
    def scored_sample(self) -> WeightedSample | None:
        """`answered_sample` without the items marked not applicable."""
        return self.answered_sample and self.answered_sample.applicable

    @property
    def label_count(self) -> int:
        return len(self.scored_sample.rows) if self.scored_sample else 0

    @cached_property
    def unusable_reason(self) -> str | None:
        """Why the labels give no estimate, or None if they do."""
        if self.inapplicable.any() and not self.evidence.labelled.any():
            return "every label so far says not applicable"
        if not self.blind.labelled.any():
            return "no item has a blind label" if self.evidence.labelled.any() else "no item has a label yet"
        if self.scored_sample is None:
            return "the labels are of unknown origin: they are not from a random draw, nor on every item"
        if self.scored_sample.uncovered_share > MAX_UNCOVERED_SHARE:
            return f"no label stands for {self.scored_sample.uncovered_share:.0%} of the items"
        if len(set(self.cases[self.scored_sample.rows].tolist())) < MIN_CASE_COUNT:
            return f"too few labels: it takes at least {MIN_CASE_COUNT} cases"
        return None

    @cached_property
    def simulated_labels(self) -> bool:
        return bool(self.scored_sample and self.blind.has_simulated_labels(self.scored_sample.rows))

    def get_sample(self, estimand: Estimand) -> WeightedSample | None:
        if self.answered_sample is None or self.unusable_reason:
            return None
        scores = estimand.get_human_scores(self.blind)
        return replace(self.answered_sample, values=scores[self.answered_sample.rows])

    @cached_property
    def predictors(self) -> list[JudgeScores]:
        return self._select_predictors(self.evidence.judges)

    def get_features(self, estimand: Estimand) -> FeatureMatrix:
        if estimand.level not in self.feature_cache:
            others = (
                self._get_predictor_scores(Estimand(judges[0].criterion), judges)
                for other in self.other_criteria_judges
                if (judges := self._select_predictors(other)) and judges[0].criterion.scale.has_mean
            )
            self.feature_cache[estimand.level] = build_features(
                self._get_predictor_scores(estimand, self.predictors),
                other_criteria=list(islice(others, MAX_OTHER_CRITERIA)),
                context=self.evidence.items.context,
                cases=self.evidence.items.case.codes,
            )
        return self.feature_cache[estimand.level]

    def _select_predictors(self, judges: Sequence[JudgeScores]) -> list[JudgeScores]:
        """Exclude judges run mostly on labelled items, whose fit would not extend to the rest of the run."""
        labelled = self.answered
        scoring = [judge for judge in judges if judge.scored.any()]
        if labelled.all() or not labelled.any():
            return scoring
        return [
            j
            for j in scoring
            if j.asked.all() or j.asked[labelled].mean() <= j.asked[~labelled].mean() + MAX_COVERAGE_IMBALANCE
        ]

    def _get_predictor_scores(self, estimand: Estimand, judges: Sequence[JudgeScores]) -> Floats:
        scores = estimand.get_judge_scores(judges, self.size)
        for row, judge in zip(scores, judges, strict=True):
            if judge.version_id in self.tuned_version_ids:
                row[~self.evidence.items.audit] = np.nan
            if judge.excluded_ids or judge.quoted_ids:
                # Scores that were fitted to this run's labels would hide the judge's bias from the correction.
                fitted = np.isin(self.evidence.items.id, [*(judge.excluded_ids or ()), *judge.quoted_ids])
                if not np.isnan(row[fitted]).all():
                    row[:] = np.nan
        return scores


def build_estimation_data(evidence: Sequence[Evidence]) -> list[EstimationData]:
    """Return data for each criterion, with the other criteria's judges as features."""
    return [EstimationData(each, [other.judges for other in evidence if other is not each]) for each in evidence]
