"""Pair one judge's scores with the human answers that may certify it, allowing for what its author could see."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from calibration.evidence.arrays import Evidence, JudgeScores
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats import agreement_coefficients, effects
from evalcore.stats.aggregation import Flags, Floats, find_nearest_levels
from evalcore.stats.agreement_intervals import Crosstab
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Limits, Resampler


class ScaleRange(NamedTuple):
    """The range, step and direction of score differences on a criterion's scale."""

    limits: Limits
    step: float  # mean distance between adjacent levels
    direction: int  # 1 if a higher score is better, -1 if a lower one is

    @classmethod
    def from_criterion(cls, criterion: CriterionSpec) -> Self:
        points = criterion.points
        span = max(points) - min(points)
        return cls((-span, span), span / (len(points) - 1), criterion.direction)

    def estimate_mean(self, sampler: Resampler, differences: Floats) -> IntervalEstimate:
        return effects.estimate_mean(sampler, differences, self.limits, (-self.step, self.step))


class PairedRatings:
    """`rows` indexes the items with both a human answer and a judge score. Cached arrays align with it."""

    def __init__(self, evidence: Evidence, judge: JudgeScores, mask: Flags | None = None) -> None:
        self._arguments = evidence, judge, mask
        self.evidence = reweight_earlier_labels(evidence.filter_blind(), judge)
        self.judge = penalize_quoted_items(self.evidence, judge)
        self.criterion, items = evidence.criterion, evidence.items
        self.is_ordinal = self.criterion.scale.is_graded
        self.scale_range = ScaleRange.from_criterion(self.criterion)
        # Labelled items of a run that the judge never ran on do not count as unjudged.
        in_scope = np.isin(items.run, np.unique(items.run[judge.asked]))
        in_scope &= get_certifying_mask(evidence, judge)
        labelled = self.evidence.labelled & in_scope
        if mask is not None:
            labelled &= mask
        # Identical content is one observation, however many runs contain it.
        observed = items.deduplicate(labelled | (evidence.is_missing & in_scope), labelled & judge.scored)
        self.is_eligible, self.is_missing = observed & labelled, observed & ~labelled
        self.is_paired = self.is_eligible & judge.scored
        self.rows = np.flatnonzero(self.is_paired)
        self.distinct_count = items.count_distinct(self.rows)
        self.duplicate_count = int((labelled & judge.scored).sum()) - self.distinct_count

    @cached_property
    def unrestricted(self) -> PairedRatings:
        """The judge's unadjusted scores on all labelled items. Use it for listing, never for a verdict."""
        evidence, judge, mask = self._arguments
        if not (judge.tuned or judge.quoted_ids):
            return self
        untuned = replace(judge, tuned=False, excluded_ids=None, earlier_audit_ids=(), quoted_ids=(), earlier_scores=())
        return PairedRatings(evidence, untuned, mask)

    def exclude_items(self, excluded: Flags) -> PairedRatings:
        """Return a copy without the labels of the `excluded` items."""
        evidence, judge, mask = self._arguments
        return PairedRatings(evidence, judge, ~excluded if mask is None else mask & ~excluded)

    @cached_property
    def sampler(self) -> Resampler:
        return self.evidence.build_resampler(self.rows)

    @cached_property
    def human_answers(self) -> Floats:
        return self.evidence.answer[self.rows]

    @cached_property
    def judge_answers(self) -> Floats:
        return self.judge.answer[self.rows]

    @cached_property
    def crosstab(self) -> Crosstab:
        return Crosstab(self.sampler, self.human_answers, self.judge_answers, self.is_ordinal)

    def build_subset_crosstab(self, mask: Flags) -> Crosstab:
        """Return the crosstab of `mask`, reusing the cached bootstrap draws if it equals `is_paired`."""
        if np.array_equal(mask, self.is_paired):
            return self.crosstab
        return self._build_crosstab(mask, self.evidence.answer)

    def impute_missing(self, agreeing: bool) -> Crosstab:
        """Return the crosstab with each missing human answer imputed as the judge's if `agreeing`.

        Otherwise impute the level furthest from the judge's, or on an unordered scale its most frequent other level.
        """
        imputed = self.is_missing & self.judge.scored
        if not imputed.any():
            return self.crosstab
        judge_answers, human_answers = self.judge.answer, self.evidence.answer.copy()
        level_count = judge_answers.shape[1]
        penalties = judge_answers[imputed] @ agreement_coefficients.build_penalty_matrix(level_count, self.is_ordinal)
        max_penalty_levels = (penalties + 1e-9 * self.judge_answers.mean(axis=0)).argmax(axis=1)
        human_answers[imputed] = judge_answers[imputed] if agreeing else np.eye(level_count)[max_penalty_levels]
        return self._build_crosstab(self.is_paired | imputed, human_answers)

    def _build_crosstab(self, mask: Flags, human_answers: Floats) -> Crosstab:
        sampler = self.evidence.build_resampler(mask)
        return Crosstab(sampler, human_answers[mask], self.judge.answer[mask], self.is_ordinal)

    @cached_property
    def score_differences(self) -> Floats:
        """The judge's mean score minus the raters' mean, signed so that a positive value favours the output."""
        return self.scale_range.direction * (self.judge.mean[self.rows] - self.evidence.mean[self.rows])

    @cached_property
    def distances(self) -> Floats:
        """The judge's distance from the human answer: in levels on an ordinal scale, otherwise from 0 to 1."""
        level_distances = agreement_coefficients.build_distance_matrix(len(self.criterion.points))
        weights = level_distances if self.is_ordinal else np.sign(level_distances)
        return (self.human_answers @ weights * self.judge_answers).sum(axis=1)


def get_certifying_mask(evidence: Evidence, judge: JudgeScores) -> Flags:
    """Return the mask of items whose labels may certify `judge`."""
    if judge.excluded_ids is not None:
        return ~np.isin(evidence.items.id, judge.excluded_ids)
    return evidence.items.audit if judge.tuned else np.ones(len(evidence.items), bool)


def reweight_earlier_labels(evidence: Evidence, judge: JudgeScores) -> Evidence:
    """Upweight a run's earlier audit labels to represent its excluded ones, if later labels span both splits.

    Earlier labels may have been selected as a judge's errors, so dropping only the tune half would inflate kappa.
    """
    items, certifying = evidence.items, get_certifying_mask(evidence, judge)
    if not judge.earlier_audit_ids:
        return evidence
    earlier = np.isin(items.id, judge.earlier_audit_ids) & certifying & evidence.labelled
    later_tune = evidence.labelled & certifying & ~items.audit
    factors = np.ones(len(items))
    for run_id in np.intersect1d(items.run[later_tune], items.run[earlier]):
        in_run = evidence.labelled & (items.run == run_id)
        factors[earlier & in_run] += (in_run & ~certifying).sum() / (earlier & in_run).sum()
    return replace(evidence, weight_factors=factors) if (factors != 1).any() else evidence


def penalize_quoted_items(evidence: Evidence, judge: JudgeScores) -> JudgeScores:
    """Replace the scores of quoted items with the level furthest from the human answer.

    Omitting the items would favour the judge, because examples are usually its earlier errors.
    """
    if not judge.quoted_ids:
        return judge
    rows, points = judge.rows, np.array(evidence.criterion.points, float)
    quoted = (np.isin(evidence.items.id, judge.quoted_ids) & evidence.labelled)[rows.item] & ~np.isnan(rows.score)
    penalties = agreement_coefficients.build_penalty_matrix(len(points), evidence.criterion.scale.is_graded)
    scores = rows.score.copy()
    scores[quoted] = points[(evidence.answer[rows.item[quoted]] @ penalties).argmax(axis=1)]
    return replace(judge, rows=replace(rows, score=scores))


def build_crosstab_with_spent_items(evidence: Evidence, judge: JudgeScores, is_paired: Flags) -> Crosstab | None:
    """Return the crosstab of `is_paired` plus its runs' hand-picked spent items, or None if there are none.

    Those may be the hard items, so the rest of the run would overstate agreement. Each takes the worst answer of
    `judge` and the earlier versions, and they are weighted by their share of the run.
    """
    if not judge.earlier_scores:
        return None
    items, points = evidence.items, evidence.criterion.points
    item_ids, scores = map(np.array, zip(*judge.earlier_scores, strict=True))
    spent = np.isin(items.id, item_ids) & evidence.labelled & np.isin(items.run, items.run[is_paired]) & ~is_paired
    if not spent.any():
        return None
    is_given, is_loaded = judge.counts > 0, np.isin(item_ids, items.id)
    is_given[np.searchsorted(items.id, item_ids[is_loaded]), find_nearest_levels(scores[is_loaded], points)] = True
    is_ordinal = evidence.criterion.scale.is_graded
    penalties = np.where(
        is_given, evidence.answer @ agreement_coefficients.build_penalty_matrix(len(points), is_ordinal), -1
    )
    answers = np.where(spent[:, None], np.eye(len(points))[penalties.argmax(axis=1)], judge.answer)
    weights = evidence.weights.copy()
    for run_id in np.unique(items.run[spent]).tolist():
        in_run = items.run == run_id
        remaining_count = max(evidence.run_sizes[run_id] - int((spent & in_run).sum()), 1)
        weights[spent & in_run] = weights[is_paired & in_run].sum() / remaining_count
    rows = is_paired | spent
    sampler = Resampler(items.get_clusters(rows)[rows], weights[rows])
    return Crosstab(sampler, evidence.answer[rows], answers[rows], is_ordinal)
