"""Interval estimates of agreement between two sets of answers, and among raters."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from evalcore.stats import agreement_coefficients
from evalcore.stats.aggregation import Floats, normalize_counts
from evalcore.stats.agreement_coefficients import build_penalty_matrix, build_prior_counts, compute_kappa
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Limits, Resampler

CORRELATION_LIMITS: Limits = (-1.0, 1.0)
PROPORTION_LIMITS: Limits = (0.0, 1.0)
DIFFERENCE_LIMITS: Limits = (-2.0, 2.0)
NOT_ORDINAL_REASON = "It needs an ordinal scale."
CONSTANT_RATINGS_REASON = "Both sides always gave the same single answer, so agreement cannot be told from chance."


def check_sample_size(sampler: Resampler) -> IntervalEstimate | None:
    """Return an undefined estimate if `sampler` has under two items, otherwise None."""
    if sampler.n >= 2:
        return None
    count = "No item has" if sampler.n == 0 else "Only one item has"
    return IntervalEstimate.make_undefined(f"{count} an answer from both sides.", sampler.n)


def _build_interval(sampler: Resampler, draws: Floats, limits: Limits = CORRELATION_LIMITS) -> IntervalEstimate:
    return sampler.summarize_draws(draws, limits, CONSTANT_RATINGS_REASON)


class Crosstab:
    """The contingency table of `left` and `right`, each an items x levels matrix of shares."""

    def __init__(self, sampler: Resampler, left: Floats, right: Floats, ordinal: bool) -> None:
        self.sampler, self.ordinal, self.levels = sampler, ordinal, left.shape[1]
        self._sides = left, right

    @cached_property
    def tables(self) -> Floats:
        return self._draw_tables()

    @cached_property
    def kappa_draws(self) -> Floats:
        """Bootstrap draws of kappa. The tables are not cached: they are large, and a leaderboard has many."""
        return compute_kappa(self._draw_tables(), build_penalty_matrix(self.levels, self.ordinal))

    @cached_property
    def kappa(self) -> IntervalEstimate:
        """Cohen's kappa, with quadratic weights if `ordinal`."""
        return check_sample_size(self.sampler) or _build_interval(self.sampler, self.kappa_draws)

    @cached_property
    def independent_kappa_draws(self) -> Floats:
        """`kappa_draws` with independent pseudo-counts, since shared ones would cancel in a difference."""
        return compute_kappa(self._draw_tables(stream=1), build_penalty_matrix(self.levels, self.ordinal))

    def compare_kappa(self, other: Self) -> tuple[IntervalEstimate, float]:
        """Return this kappa minus `other`'s on the same items, and the one-sided p-value that it is negative."""
        if undefined := check_sample_size(self.sampler):
            return undefined, 1.0
        difference = self.kappa_draws - other.independent_kappa_draws
        estimate = _build_interval(self.sampler, difference, DIFFERENCE_LIMITS)
        return estimate, self.sampler.compute_p_below_zero(difference)

    def estimate_unweighted_kappa(self) -> IntervalEstimate:
        if not self.ordinal:
            return self.kappa
        return self._estimate_measure(compute_kappa, build_penalty_matrix(self.levels, False))

    def estimate_weighted_kappa(self) -> IntervalEstimate:
        """Return the weighted kappa (Cohen, 1968). With two levels it equals the unweighted kappa."""
        if self.ordinal or self.levels == 2:
            return self.kappa
        return IntervalEstimate.make_undefined(NOT_ORDINAL_REASON, self.sampler.n)

    def estimate_alpha(self) -> IntervalEstimate:
        return self._estimate_measure(agreement_coefficients.compute_alpha, self.ordinal, 2 * self.sampler.n)

    def estimate_gwet_ac(self, weighted: bool) -> IntervalEstimate:
        if undefined := check_sample_size(self.sampler):
            return undefined
        # Diversity is biased low in a sample, and again in a bootstrap draw. Add both biases back.
        diversity = agreement_coefficients.compute_diversity(self.tables)
        added_diversity = 2 * max(diversity[0] - diversity[1:].mean(), 0) * (np.arange(len(diversity)) > 0)
        penalty = build_penalty_matrix(self.levels, weighted)
        return self._estimate_measure(agreement_coefficients.compute_gwet_ac, penalty, added_diversity)

    def estimate_agreement_within(self, distance: int) -> IntervalEstimate:
        cells = agreement_coefficients.build_distance_matrix(self.levels) <= distance
        return self._estimate_measure(agreement_coefficients.compute_cell_share, cells, limits=PROPORTION_LIMITS)

    def estimate_recall(self, level: int, undefined_reason: str) -> IntervalEstimate:
        """Return the share of the items with left answer `level` whose right answer is also `level`."""
        has_level = self._sides[0][:, level] > 0
        if not has_level.any():
            return IntervalEstimate.make_undefined(undefined_reason)
        sampler = Resampler(self.sampler.case[has_level], self.sampler.weights[has_level])
        left, right = (side[has_level, level] for side in self._sides)
        hits, size = sampler.draw_totals(np.column_stack([left * right, left]), np.array([[0.0, 1], [1, 1]])).T
        return sampler.summarize_draws(hits / size, PROPORTION_LIMITS)

    def _draw_tables(self, stream: int = 0) -> Floats:
        left, right = self._sides
        return self.sampler.draw_tables(left, right, build_prior_counts(left.T @ right, self.ordinal), stream)

    def _estimate_measure(
        self, compute: Callable[..., Floats], *options: object, limits: Limits = CORRELATION_LIMITS
    ) -> IntervalEstimate:
        return check_sample_size(self.sampler) or _build_interval(self.sampler, compute(self.tables, *options), limits)


def estimate_kappa_difference(
    sampler: Resampler, human_answers: Floats, first: Floats, second: Floats, ordinal: bool
) -> tuple[IntervalEstimate, float]:
    """Return `first`'s kappa minus `second`'s, and the one-sided p-value that it is negative."""
    left, right = (Crosstab(sampler, human_answers, judge, ordinal) for judge in (first, second))
    return left.compare_kappa(right)


def estimate_interrater_alpha(sampler: Resampler, counts: Floats, ordinal: bool) -> IntervalEstimate:
    """Return alpha (Krippendorff, 2011). `counts` is items x levels, with two or more ratings per item."""
    ratings, prior = counts.sum(axis=1), build_prior_counts(counts.T @ counts, ordinal)
    pairs = sampler.draw_pair_tables(counts, ratings / ratings.mean(), prior)
    return _build_interval(sampler, agreement_coefficients.compute_alpha(pairs, ordinal, int(ratings.sum())))


def estimate_interrater_kappa(sampler: Resampler, counts: Floats, ordinal: bool) -> IntervalEstimate:
    """Return the kappa of a random pair of raters, weighting items equally."""
    return _build_interval(sampler, _draw_interrater_kappa(sampler, counts, ordinal))


def estimate_rater_ceiling(
    sampler: Resampler, counts: Floats, judge: Floats, ordinal: bool, pair: Crosstab | None = None
) -> tuple[IntervalEstimate, IntervalEstimate, IntervalEstimate]:
    """Return the judge-rater kappa, the rater-rater kappa, and their difference.

    `pair` is the raters' own crosstab if there are exactly two raters.
    """
    with_judge = Crosstab(sampler, normalize_counts(counts), judge, ordinal)
    if pair:
        return with_judge.kappa, pair.kappa, with_judge.compare_kappa(pair)[0]
    among_raters = _draw_interrater_kappa(sampler, counts, ordinal)
    difference = _build_interval(sampler, with_judge.kappa_draws - among_raters, DIFFERENCE_LIMITS)
    return with_judge.kappa, _build_interval(sampler, among_raters), difference


def _draw_interrater_kappa(sampler: Resampler, counts: Floats, ordinal: bool) -> Floats:
    prior = build_prior_counts(counts.T @ counts, ordinal)
    pairs = sampler.draw_pair_tables(counts, np.ones(sampler.n), prior, stream=1)
    return compute_kappa(pairs, build_penalty_matrix(counts.shape[1], ordinal))
