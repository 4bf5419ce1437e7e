"""Estimate the human score difference from one judge's scores when a run lacks labels. Imports no Django."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.verdict import MIN_ITEMS
from calibration.estimates.estimands import Estimand
from calibration.evidence.arrays import Evidence, JudgeScores
from evalcore.stats.aggregation import Flags, Floats, Ints, compute_item_means
from evalcore.stats.corrected_mean import Margin, estimate_sample_mean
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.misclassification import ErrorRates, correct_difference, fit_error_rates

# Returns a judge's error rates on an estimand, or None if the labels do not determine them.
type ErrorRateLookup = Callable[[JudgeScores, Estimand], ErrorRates | None]
# The z-score above which a judge's shift on identical outputs is not attributed to its sampling noise.
MAX_NOISE_Z_SCORE = 4.0


class ScoredOutputs(NamedTuple):
    """One run's items on the shared cases."""

    scores: Floats
    cases: Ints

    @property
    def unscored_share(self) -> float:
        return float(np.isnan(self.scores).mean())


@dataclass(frozen=True)
class ContentMatch:
    """Each item's content as an index into the distinct contents of both runs."""

    run: Ints
    baseline: Ints
    share_changes: Floats  # by content: its share of the run minus its share of the baseline

    @classmethod
    def from_hashes(cls, run: Ints, baseline: Ints) -> Self:
        """A hash of 0 means that the text is unknown, and matches nothing."""
        hashes = np.concatenate([run, baseline])
        distinct, index = np.unique(hashes, return_inverse=True)
        index[hashes == 0] = len(distinct) + np.arange((hashes == 0).sum())
        sides = index[: len(run)], index[len(run) :]
        new, old = (np.bincount(side, minlength=index.max(initial=0) + 1) / max(len(side), 1) for side in sides)
        return cls(*sides, new - old)

    @property
    def changed_share(self) -> float:
        return float(self.share_changes.clip(min=0).sum())

    def clear_matches(self) -> Self:
        return self.from_hashes(np.zeros_like(self.run), np.zeros_like(self.baseline))

    def is_contradicted_by(self, run: Floats, baseline: Floats) -> bool:
        """Whether scores of matching outputs shift beyond noise, so that they differ in more than their text."""
        size = len(self.share_changes)
        new, old = (_compute_group_means(self.run, run, size), _compute_group_means(self.baseline, baseline, size))
        shifts = new - old
        return bool(np.nansum(shifts) ** 2 > MAX_NOISE_Z_SCORE**2 * np.nansum(shifts**2) + 1e-12)

    def pool_scores(self, run: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """Give identical outputs one score, so that they add exactly zero to the difference."""
        index, scores = np.concatenate([self.run, self.baseline]), np.concatenate([run, baseline])
        pooled = _compute_group_means(index, scores, len(self.share_changes))
        return pooled[self.run], pooled[self.baseline]


def measure_error_rates(evidence: Evidence, judge: JudgeScores, estimand: Estimand) -> ErrorRates | None:
    """Fit on the labels that may certify `judge` at a gate. Return None if they do not bound the slope above 0."""
    ratings = PairedRatings(evidence, judge, evidence.filter_blind().random)
    if judge.withdrawn or len(rows := ratings.rows) < MIN_ITEMS:
        return None
    human_scores = estimand.get_human_scores(ratings.evidence)
    scores = estimand.get_judge_scores([ratings.judge], len(evidence.items))[0]
    rates = fit_error_rates(
        ratings.sampler,
        human_scores[rows],
        scores[rows],
        ratings.human_answers,
        evidence.items.run[rows],
        ratings.is_ordinal,
    )
    if rates and (missing := ratings.is_missing & judge.scored).any():
        rates = replace(rates, slope=_widen_slope(rates.slope, ratings, human_scores, scores, missing))
    return rates if rates and rates.is_informative else None


def _widen_slope(
    slope: IntervalEstimate, ratings: PairedRatings, human_scores: Floats, scores: Floats, missing: Flags
) -> IntervalEstimate:
    """Extend the interval of `slope` to the fits in which the judge is wrong, or right, on all `missing` items."""
    rows, fits = ratings.is_paired | missing, [slope]
    sampler, runs = ratings.evidence.build_resampler(rows), ratings.evidence.items.run[rows]
    for imputed in (scores < 0.5, scores):
        values, levels = np.where(missing, imputed, human_scores)[rows], ratings.evidence.answer[rows]
        if rates := fit_error_rates(sampler, values, scores[rows], levels, runs, ratings.is_ordinal):
            fits.append(rates.slope)
    return replace(slope, low=min(fit.low or 0 for fit in fits), high=max(fit.high or 0 for fit in fits))


def estimate_paired_difference(
    run: ScoredOutputs, baseline: ScoredOutputs, match: ContentMatch, rates: ErrorRates, step: float
) -> IntervalEstimate:
    """Return the human score difference on the unit scale. Each side needs at least one score."""
    new_scores, old_scores = match.pool_scores(run.scores, baseline.scores)
    new = estimate_sample_mean(new_scores, run.cases, step)
    old = estimate_sample_mean(old_scores, baseline.cases, step)
    added, removed = match.share_changes[match.run] > 0, match.share_changes[match.baseline] < 0
    unscored = _bound_unscored(np.isnan(new_scores), added, rates.correct_mean(new.value))
    unscored += _bound_unscored(np.isnan(old_scores), removed, rates.correct_mean(old.value)).swap_sides()
    raw = replace(new - old, n=int(run.cases.max()) + 1).to_interval(-1, 1)
    return correct_difference(raw, rates, match.changed_share, unscored)


def _bound_unscored(unscored: Flags, changed: Flags, mean: float) -> Margin:
    share = float((unscored & changed).mean())
    return Margin(share * mean, share * (1 - mean))


def _compute_group_means(index: Ints, scores: Floats, size: int) -> Floats:
    scored = ~np.isnan(scores)
    return compute_item_means(index[scored], scores[scored], size)
