"""Estimate the human score difference of two runs from a judge's difference and error rates. Scores are 0 to 1.

A judge attenuates a true change by the slope of its score on the human score. On a binary scale that slope is
sensitivity + specificity - 1, and dividing by it is the correction of Rogan and Gladen (1978).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.corrected_mean import Margin
from evalcore.stats.effects import build_moments, compute_slopes
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import Z
from evalcore.stats.resampling import Resampler

# The standard deviation of the judge's bias between two runs with no output in common, per unit of mean error.
BIAS_SD_PER_ERROR = 0.25
MIN_RUN_COUNT = 3
MIN_ITEMS_PER_RUN = 10


@dataclass(frozen=True)
class ErrorRates:
    """The regression of one judge's score on the human score, over `slope.n` labelled items."""

    slope: IntervalEstimate
    intercept: float
    bias_sd: float  # of the judge's difference between two runs with no output in common
    level_shares: Floats  # by human level
    level_residuals: Floats  # by human level: the judge's mean distance from the fitted line
    level_errors: Floats  # the standard errors of `level_residuals`

    @property
    def is_informative(self) -> bool:
        return (self.slope.low or 0) > 0

    @property
    def bias_margin(self) -> float:
        """The 95% margin for bias when every output changes, in human score units."""
        assert self.slope.low
        return Z * self.bias_sd / self.slope.low

    def correct_mean(self, judge_mean: float) -> float:
        assert self.slope.value
        return min(max((judge_mean - self.intercept) / self.slope.value, 0), 1)

    def bound_nonlinearity(self, changed_share: float) -> float:
        """Return the largest error of the fitted line if the changed outputs all move between two levels.

        A judge that confuses two levels misses a move between them, whatever its overall slope.
        """
        gaps = np.abs(self.level_residuals[:, None] - self.level_residuals)
        return float((np.minimum(self.level_shares, changed_share)[:, None] * gaps).max())

    def get_nonlinearity_margin(self, changed_share: float) -> float:
        """Return the 95% sampling margin of `bound_nonlinearity`. A line fits two levels exactly."""
        if np.count_nonzero(self.level_shares) <= 2:
            return 0.0
        errors = np.hypot(self.level_errors[:, None], self.level_errors)
        np.fill_diagonal(errors, 0)
        return Z * float((np.minimum(self.level_shares, changed_share)[:, None] * errors).max())


def fit_error_rates(
    sampler: Resampler, human_scores: Floats, judge_scores: Floats, levels: Floats, runs: Ints, is_graded: bool
) -> ErrorRates | None:
    """Regress `judge_scores` on `human_scores`, or return None if the latter are constant.

    `levels` is items x levels, with the human answer as shares. `runs` identifies each item's run.
    `is_graded` is true on an ordinal scale.
    """
    if sampler.n < 2 or np.ptp(human_scores) == 0:
        return None
    # Half a pseudo-observation at each corner, which is Jeffreys' prior on a binary scale.
    corners = 2 * _build_error_moments(np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1]))
    totals = sampler.draw_totals(_build_error_moments(human_scores, judge_scores), corners)
    size, sum_x, sum_y, _, _, sum_error = totals.T
    slopes = compute_slopes(totals[:, :-1])
    intercept = float((sum_y[0] - slopes[0] * sum_x[0]) / size[0])
    residuals = judge_scores - intercept - slopes[0] * human_scores
    level_sizes = sampler.weights @ levels
    prior_sd = BIAS_SD_PER_ERROR * float((sum_error / size)[1:].mean())
    slope = sampler.summarize_draws(slopes, (-np.inf, np.inf))
    if is_graded and slopes[0] > 0:
        # Noise in graded labels flattens the slope. The reverse regression bounds it from above (Frisch, 1934).
        covariance = np.cov(human_scores, judge_scores, aweights=sampler.weights)
        slope = replace(slope, high=max(slope.high or 0, float(covariance[1, 1] / covariance[0, 1])))
    level_residuals = (sampler.weights * residuals) @ levels / (level_sizes + 1)
    deviations = sampler.weights[:, None] * levels * (residuals[:, None] - level_residuals)
    run_variance = _estimate_between_run_variance(sampler.weights, residuals, runs)
    return ErrorRates(
        slope=slope,
        intercept=intercept,
        bias_sd=max(prior_sd, math.sqrt(2 * run_variance)),
        level_shares=level_sizes / level_sizes.sum(),
        level_residuals=level_residuals,
        level_errors=np.linalg.norm(deviations, axis=0) / (level_sizes + 1),
    )


def correct_difference(
    raw: IntervalEstimate, rates: ErrorRates, changed_share: float, unscored: Margin
) -> IntervalEstimate:
    """Convert the judge's paired difference `raw` to human units. `rates` must be informative.

    The interval covers sampling error, the slope's uncertainty, and a bias proportional to `changed_share`.
    `unscored` is the most that outputs without a score could move the result.
    """
    slope = rates.slope
    assert raw.value is not None and raw.low is not None and raw.high is not None and slope.value
    bias = math.hypot(Z * rates.bias_sd * changed_share, rates.get_nonlinearity_margin(changed_share))
    nonlinearity = rates.bound_nonlinearity(changed_share)
    low = _bound_ratio_below(raw.value - nonlinearity, math.hypot(raw.value - raw.low, bias), slope)
    high = -_bound_ratio_below(-raw.value - nonlinearity, math.hypot(raw.high - raw.value, bias), slope)
    bounded = np.clip([raw.value / slope.value, low - unscored.below, high + unscored.above], -1, 1)
    return IntervalEstimate.from_bounds(bounded[0], bounded[1], bounded[2], raw.n)


def _bound_ratio_below(numerator: float, margin: float, denominator: IntervalEstimate) -> float:
    """Return the lower limit of a ratio by Fieller's theorem, with each term's margin on the relevant side."""
    assert denominator.value and denominator.low is not None and denominator.high is not None
    value, product = denominator.value, numerator * denominator.value
    is_positive = numerator > margin
    quadratic = value**2 - (denominator.high - value if is_positive else value - denominator.low) ** 2
    constant = numerator**2 - margin**2
    root = math.sqrt(max(product**2 - quadratic * constant, 0))
    return constant / (product + root) if is_positive else (product - root) / quadratic


def _build_error_moments(human_scores: Floats, judge_scores: Floats) -> Floats:
    return np.column_stack([build_moments(human_scores, judge_scores), np.abs(judge_scores - human_scores)])


def _estimate_between_run_variance(weights: Floats, residuals: Floats, runs: Ints) -> float:
    """Return the variance of the runs' mean residuals beyond sampling error, by the method of moments."""
    index = np.unique(runs, return_inverse=True)[1]
    totals = np.bincount(index, weights)
    means = np.bincount(index, weights * residuals) / totals
    sizes = totals**2 / np.bincount(index, weights**2)
    usable = sizes >= MIN_ITEMS_PER_RUN
    if usable.sum() < MIN_RUN_COUNT:
        return 0.0
    within = np.average((residuals - means[index]) ** 2, weights=weights)
    return max(float(means[usable].var(ddof=1) - (within / sizes[usable]).mean()), 0.0)
