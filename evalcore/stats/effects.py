"""Effect sizes: a mean, a regression slope, and a group's difference from the other items."""

import numpy as np
lazy from scipy.special import stdtr

from evalcore.stats.aggregation import Flags, Floats
from evalcore.stats.agreement_coefficients import divide_or_nan
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Limits, Resampler


def estimate_mean(
    sampler: Resampler, values: Floats, limits: Limits, prior_values: Limits | None = None
) -> IntervalEstimate:
    """Return the Bayesian bootstrap mean, with a pseudo-observation at `prior_values` (default: `limits`)."""
    pseudo_observations = np.column_stack([prior_values or limits, (1, 1)])
    total, size = sampler.draw_totals(np.column_stack([values, np.ones(sampler.n)]), pseudo_observations).T
    return sampler.summarize_draws(total / size, limits)


def estimate_slope(sampler: Resampler, x: Floats, y: Floats, step: float, undefined_reason: str) -> IntervalEstimate:
    """Return the least-squares slope of `y` on `x`, with a pseudo-observation at `y` = ±`step`."""
    if sampler.case_count < 3 or np.ptp(x) == 0:
        return IntervalEstimate.make_undefined(undefined_reason, sampler.n)
    x, y = x - x.mean(), y - y.mean()
    low, high = np.quantile(x, [0.1, 0.9]) if len(np.unique(x)) > 3 else (x.min(), x.max())
    prior_moments = build_moments(np.array([low, low, high, high]), step * np.array([-1, 1, -1, 1]))
    draws = compute_slopes(sampler.draw_totals(build_moments(x, y), prior_moments))
    return sampler.summarize_draws(draws, (-np.inf, np.inf), undefined_reason)


def estimate_adjusted_slope(
    sampler: Resampler, x: Floats, gap: Floats, reference: Floats, step: float, undefined_reason: str
) -> IntervalEstimate:
    """Return the slope of `gap` (a score minus `reference`) on `x`, controlling for `reference`.

    If `x` correlates with `reference`, measurement error alone produces a slope. The unadjusted slope is unbiased if
    both scores are equally noisy, and the adjusted one if `reference` is exact. The interval spans both.
    """
    unadjusted = estimate_slope(sampler, x, gap, step, undefined_reason)
    if unadjusted.low is None or unadjusted.high is None:
        return unadjusted
    basis, root = np.column_stack([np.ones(sampler.n), reference]), np.sqrt(sampler.weights)[:, None]
    both = np.column_stack([x, gap])
    x_residual, gap_residual = (both - basis @ np.linalg.lstsq(basis * root, both * root)[0]).round(9).T
    adjusted = estimate_slope(sampler, x_residual, gap_residual, step, undefined_reason)
    if adjusted.value is None or adjusted.low is None or adjusted.high is None:
        return unadjusted
    low, high = min(adjusted.low, unadjusted.low), max(adjusted.high, unadjusted.high)
    return IntervalEstimate.from_bounds(adjusted.value, low, high, sampler.n)


def compute_group_p_value(sampler: Resampler, values: Floats, group: Flags) -> float:
    """Return the one-sided p-value that `group`'s mean exceeds the others', by a case-clustered t-test."""
    case_count = min(np.count_nonzero(np.bincount(sampler.case[side])) for side in (group, ~group))
    if case_count < 2:
        return 1.0
    inside, outside = (sampler.weights * side / (sampler.weights @ side) for side in (group, ~group))
    influence = inside * (values - inside @ values) - outside * (values - outside @ values)
    clustered = (np.bincount(sampler.case, influence) ** 2).sum() * case_count / (case_count - 1)
    # A small group can have zero variance by chance, so the pooled variance is a lower limit.
    pooled = values.var() * (inside @ inside + outside @ outside)
    if (variance := max(clustered, pooled)) > 1e-15:
        return float(stdtr(case_count - 1, (outside - inside) @ values / np.sqrt(variance)))
    return 1.0


def build_moments(x: Floats, y: Floats) -> Floats:
    """Return the columns whose totals determine the regression of `y` on `x`."""
    return np.column_stack([np.ones(len(x)), x, y, x * x, x * y])


def compute_slopes(totals: Floats) -> Floats:
    """Return the least-squares slope for each row of `totals`, which sum the columns of `build_moments`."""
    size, sum_x, sum_y, sum_xx, sum_xy = totals.T
    return divide_or_nan(size * sum_xy - sum_x * sum_y, size * sum_xx - sum_x**2)
