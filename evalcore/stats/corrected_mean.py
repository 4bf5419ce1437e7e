"""Estimate a run's mean human score from features of every item and labels on a sample. Scores are 0 to 1.

This is the survey regression estimator (Särndal, Swensson and Wretman, 1992, chapter 6), also called
prediction-powered inference (Angelopoulos et al., Science 2023): the mean prediction plus the weighted mean residual
of the sample. The interval is for the population of cases, so it is clustered by case.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.bounds import approximate_t_quantile, compute_upper_margin
from evalcore.stats.features import FeatureMatrix
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.prediction import predict_scores
from evalcore.stats.proportion import Z

MIN_CASE_COUNT = 3
# With no event in n trials, the 95% upper bound on its rate is about 3 / n.
RULE_OF_THREE = 3.0


@dataclass(frozen=True)
class WeightedSample:
    rows: Ints  # indexes of the labelled items
    values: Floats  # human scores, NaN for "not applicable"
    weights: Floats  # sampling weights, up to a constant factor
    uncovered_share: float = 0.0  # the share of the run that no label represents
    missing: WeightedSample | None = None  # drawn items with no answer; their values are NaN

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    @property
    def missing_share(self) -> float:
        """`uncovered_share` plus the share of the run that the `missing` items represent."""
        weight = float(self.missing.weights.sum()) if self.missing else 0.0
        return min(self.uncovered_share + weight / (weight + float(self.weights.sum())), 1.0)

    @property
    def applicable(self) -> WeightedSample:
        return self._select_rows(~np.isnan(self.values))

    def restrict_to(self, mask: Flags) -> WeightedSample:
        """Return the sample of the items flagged by `mask`, with `rows` indexing that subset."""
        selected = self._select_rows(mask[self.rows])
        return replace(
            selected,
            rows=(np.cumsum(mask) - 1)[selected.rows],
            uncovered_share=min(self.uncovered_share / mask.mean(), 1),
            missing=self.missing and self.missing.restrict_to(mask),
        )

    def mark_missing(self, is_missing: Flags) -> WeightedSample:
        """Move the rows flagged by `is_missing` to `missing`."""
        if not is_missing.any():
            return self
        return replace(self._select_rows(~is_missing), missing=self._select_rows(is_missing))

    def impute_missing(self, value: float) -> WeightedSample:
        """Return the sample in which every `missing` item has the score `value`."""
        if self.missing is None:
            return self
        return WeightedSample(
            np.append(self.rows, self.missing.rows),
            np.append(self.values, np.full(len(self.missing.rows), value)),
            np.append(self.weights, self.missing.weights),
            self.uncovered_share,
        )

    def _select_rows(self, mask: Flags) -> WeightedSample:
        return replace(self, rows=self.rows[mask], values=self.values[mask], weights=self.weights[mask])


@dataclass(frozen=True)
class Margin:
    below: float = 0.0
    above: float = 0.0

    def swap_sides(self) -> Margin:
        return Margin(self.above, self.below)

    def take_widest(self, other: Margin) -> Margin:
        return Margin(max(self.below, other.below), max(self.above, other.above))

    def __add__(self, other: Margin) -> Margin:
        return Margin(self.below + other.below, self.above + other.above)

    def __truediv__(self, share: float) -> Margin:
        return Margin(self.below / share, self.above / share)


@dataclass(frozen=True)
class MeanEstimate:
    """An estimated mean with per-case influence terms, so that two means can be paired by case."""

    value: float
    n: int
    predicted: Floats  # by case: influence on the mean prediction
    residual: Floats  # by case: influence on the correction
    has_label: Flags  # by case
    effective_label_count: float
    unobserved_error: Margin  # the effect of one more label that is one level from its prediction
    min_margin: Margin  # by the rule of three
    extra_margin: float = 0.0  # an independent 95% margin, added in quadrature
    missing_margin: Margin = Margin()  # the worst-case effect of items with no evidence

    def __sub__(self, other: MeanEstimate) -> MeanEstimate:
        return MeanEstimate(
            self.value - other.value,
            self.n + other.n,
            self.predicted - other.predicted,
            self.residual - other.residual,
            self.has_label | other.has_label,
            min(self.effective_label_count, other.effective_label_count),
            self.unobserved_error.take_widest(other.unobserved_error.swap_sides()),
            self.min_margin.take_widest(other.min_margin.swap_sides()),
            math.hypot(self.extra_margin, other.extra_margin),
            self.missing_margin + other.missing_margin.swap_sides(),
        )

    def to_interval(self, lowest: float = 0.0, highest: float = 1.0) -> IntervalEstimate:
        """Return the value with its 95% interval, clipped to `lowest` and `highest`."""
        value = min(max(self.value, lowest), highest)
        if self.has_label.sum() < MIN_CASE_COUNT:
            return IntervalEstimate.from_bounds(value, lowest, highest, self.n)
        total = self.predicted + self.residual
        t_quantile = approximate_t_quantile(len(total) - 1)
        prediction_term = t_quantile**2 * float(total @ total - self.residual @ self.residual)
        residuals, degrees_of_freedom = self.residual[self.has_label], max(self.effective_label_count - 1, 2)

        def compute_margin(sign: int, unobserved_error: float, min_margin: float) -> float:
            label_margin = compute_upper_margin(sign * residuals, degrees_of_freedom, unobserved_error)
            margin = math.sqrt(max(label_margin**2 + prediction_term, min_margin**2))
            return math.hypot(margin, self.extra_margin)

        margin = self.missing_margin + Margin(
            compute_margin(-1, self.unobserved_error.below, self.min_margin.below),
            compute_margin(1, self.unobserved_error.above, self.min_margin.above),
        )
        low, high = max(value - margin.below, lowest), min(value + margin.above, highest)
        return IntervalEstimate.from_bounds(value, low, high, self.n)


def estimate_corrected_mean(
    sample: WeightedSample, features: FeatureMatrix | None, cases: Ints, step: float = 1.0
) -> MeanEstimate:
    """Return the regression estimate of the mean over all items, or the labels-only one if `features` is None.

    `cases` holds each item's case index, from 0. `step` is the distance between adjacent levels.
    """
    if sample.missing:
        return _bound_missing(sample, features, cases, step)
    if np.isnan(sample.values).any():
        return _estimate_domain_mean(sample, features, cases, step)
    size, case_count = len(cases), int(cases.max()) + 1
    shares = sample.weights / sample.weights.sum()
    is_census = len(sample.rows) >= size
    prediction = predict_scores(None if is_census else features, sample.rows, sample.values, size)
    fitted = prediction.fitted
    correction = shares @ (sample.values - fitted[sample.rows])
    # In-sample residuals are biased low, so the variance uses leave-one-out residuals.
    errors = sample.values - prediction.held_out
    has_label = np.bincount(cases[sample.rows], minlength=case_count) > 0
    # With unequal weights the heaviest labels dominate the error, and Kish's effective size is too large.
    effective_label_count = float(min((shares**2).sum() / (shares**3).sum(), has_label.sum()))
    expected = (fitted + correction).clip(0, 1)
    headroom = _compute_headroom(expected), _compute_headroom(1 - expected)
    residual = np.bincount(cases[sample.rows], shares * (errors - shares @ errors), case_count)
    return MeanEstimate(
        value=float(fitted.mean() + correction),
        n=len(sample.rows),
        predicted=np.bincount(cases, fitted - fitted.mean(), case_count) / size,
        residual=residual.astype(float),
        has_label=has_label,
        effective_label_count=effective_label_count,
        unobserved_error=Margin(*(min(side, step) for side in headroom)) / effective_label_count,
        min_margin=Margin(*(side * RULE_OF_THREE for side in headroom)) / (effective_label_count + RULE_OF_THREE),
        missing_margin=Margin(sample.uncovered_share, sample.uncovered_share),
    )


def _bound_missing(sample: WeightedSample, features: FeatureMatrix | None, cases: Ints, step: float) -> MeanEstimate:
    """Return the mean of the answers, with an interval that covers any scores of `sample.missing`.

    These are worst-case bounds: each end is that of the estimate with the missing scores at 0, or at 1.
    """
    mean = estimate_corrected_mean(replace(sample, missing=None), features, cases, step)
    observed = mean.to_interval(-1, 2)
    worst, best = (estimate_corrected_mean(sample.impute_missing(end), features, cases, step) for end in (0.0, 1.0))
    below = max(mean.value - worst.value, (observed.low or 0) - (worst.to_interval(-1, 2).low or 0), 0)
    above = max(best.value - mean.value, (best.to_interval(-1, 2).high or 0) - (observed.high or 0), 0)
    return replace(mean, missing_margin=mean.missing_margin + Margin(below, above))


def _estimate_domain_mean(
    sample: WeightedSample, features: FeatureMatrix | None, cases: Ints, step: float
) -> MeanEstimate:
    """Return the mean over applicable items, by linearisation (Särndal, Swensson and Wretman, 1992, 5.8).

    Only labels identify the applicable items. The others are assigned the sample mean, which does not move the
    estimate, so the regression learns to discount their judge scores.
    """
    scored = sample.applicable
    centre = float(np.average(scored.values, weights=scored.weights))
    share = float(scored.weights.sum() / sample.weights.sum())
    imputed = replace(sample, values=np.nan_to_num(sample.values, nan=centre))
    overall = estimate_corrected_mean(imputed, features, cases, step)
    return MeanEstimate(
        value=centre + (overall.value - centre) / share,
        n=len(scored.rows),
        predicted=overall.predicted / share,
        residual=overall.residual / share,
        has_label=overall.has_label,
        effective_label_count=min(overall.effective_label_count, len(np.unique(cases[scored.rows]))),
        unobserved_error=overall.unobserved_error / share,
        min_margin=overall.min_margin / share,
        missing_margin=overall.missing_margin / share,
    )


def estimate_sample_mean(scores: Floats, cases: Ints, step: float = 1.0) -> MeanEstimate:
    """Return the unweighted mean of the non-NaN `scores`, clustered by case."""
    rows = np.flatnonzero(~np.isnan(scores))
    return estimate_corrected_mean(WeightedSample(rows, scores[rows], np.ones(len(rows))), None, cases, step)


def compute_half_width(interval: IntervalEstimate) -> float:
    return math.inf if interval.low is None or interval.high is None else (interval.high - interval.low) / 2


def compute_max_margin(interval: IntervalEstimate) -> float:
    """Return the longer side of `interval`, or infinity if it is undefined."""
    if interval.value is None or interval.low is None or interval.high is None:
        return math.inf
    return max(interval.value - interval.low, interval.high - interval.value)


def estimate_equivalent_label_count(
    sample: WeightedSample, labels_only: IntervalEstimate, corrected: IntervalEstimate, size: int
) -> int:
    """Return the size of a simple random sample whose interval would be as narrow as `corrected`."""
    ratio = (compute_half_width(labels_only) / compute_half_width(corrected)) ** 2
    return min(round(sample.applicable.effective_size * ratio), size)


def estimate_required_label_count(margin: float, mean: MeanEstimate, size: int) -> int | None:
    """Return the approximate total label count at which both sides of the interval are within `margin`.

    Return None if labelling all `size` items would not suffice, because the run has too few cases.
    """
    # Squared margins: the target, the current one, and that of a census.
    target, current = margin**2, compute_max_margin(mean.to_interval()) ** 2
    if current <= target:
        return mean.n
    census = Z**2 * (mean.predicted @ mean.predicted + mean.residual @ mean.residual * mean.n / size)
    if census >= target or mean.n >= size:
        return None
    return math.ceil(1 / (1 / size + (1 / mean.n - 1 / size) * (target - census) / (current - census)))


def _compute_headroom(distances: Floats) -> float:
    """Return the size-biased mean of `distances` to one end of the scale, which ignores items at that end."""
    total = distances.sum()
    return float(distances @ distances / total) if total else 0.0
