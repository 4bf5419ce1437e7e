"""The Bayesian bootstrap (Rubin, 1981) over cases, which gives the interval of every agreement statistic.

Each draw gives every case a random weight, so all draws of a total are one matrix product. Pseudo-counts are added to
each draw, because an empty cell in the sample may not be empty in the population. Element 0 of every array of draws
is the observed value, without pseudo-counts.
"""

from functools import cache, cached_property, lru_cache

import numpy as np
lazy from scipy.special import ndtri, stdtr, stdtrit

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.interval import IntervalEstimate

DRAW_COUNT = 2000
TAIL = 0.025
# With more cases than this, cases share weights. That bounds the work, and adds 3% noise to a standard error.
MAX_GROUPS = 512
# Limits cells x draws, to bound memory on scales with dozens of levels.
MAX_CELL_DRAWS = 4_000_000

type Limits = tuple[float, float]


class Resampler:
    """Bootstrap draws for a set of items. Statistics that will be compared must use different `stream` values."""

    def __init__(self, cases: Ints, weights: Floats | None = None) -> None:
        self.n = len(cases)
        weights = np.ones(self.n) if weights is None else weights
        # The weights sum to Kish's effective size, which sets the relative weight of the pseudo-counts.
        self.weights = weights * (weights.sum() / (weights @ weights)) if self.n else weights
        distinct, self.case = np.unique(cases, return_inverse=True)
        self.case_count = len(distinct)
        self._groups = min(self.case_count, MAX_GROUPS)
        self._group = _shuffle_cases(self.case_count)[self.case] % MAX_GROUPS

    def draw_tables(self, rows: Floats, columns: Floats, prior: Floats, stream: int = 0) -> Floats:
        """Return draws of the contingency table of `rows` and `columns`. `prior` is each cell's pseudo-count."""
        item, row = np.nonzero(rows)
        return self._draw_cells(item, row, rows[item, row][:, None] * columns[item], prior, stream)

    def draw_pair_tables(self, counts: Floats, mass: Floats, prior: Floats, stream: int = 0) -> Floats:
        """Return draws of the table of within-item rating pairs. An item's pairs sum to its `mass`."""
        item, row = np.nonzero(counts)
        ratings = counts.sum(axis=1)
        pair_weights = counts[item, row] * (mass / (ratings * (ratings - 1)))[item]
        partners = counts[item] - np.eye(len(prior))[row]
        return self._draw_cells(item, row, pair_weights[:, None] * partners, prior, stream)

    def draw_totals(self, values: Floats, pseudo_observations: Floats) -> Floats:
        """Return draws of each column's weighted total. The `pseudo_observations` rows have a total weight of 1."""
        columns = [np.bincount(self._group, self.weights * column, self._groups) for column in values.T]
        drawn = self._draw_weighted_sums(np.column_stack(columns))
        row_count = len(pseudo_observations)
        return drawn + _draw_pseudo_counts((1 / row_count,) * row_count, len(drawn), 0) @ pseudo_observations

    def compute_bounds(self, draws: Floats, limits: Limits, tail: float = TAIL) -> Limits:
        """Return quantiles of `draws`, widened for sample size, skew and prior bias to reach nominal coverage."""
        if self.case_count < 2:
            return limits
        ordered = np.sort(draws[1:][np.isfinite(draws[1:])])
        low, middle, high = (float(ordered[round(q * (len(ordered) - 1))]) for q in (tail, 0.5, 1 - tail))
        observed, inflation = float(draws[0]), _compute_t_inflation(self.effective_cases, tail)
        # The draws understate skew, as in the BCa interval (Efron, 1987).
        skew = (low + high - 2 * middle) / 4
        # Pseudo-counts shift the draws from the observed value. Extend the opposite side by half that shift.
        prior_bias = (observed - middle) / 2
        low = middle + (low - middle) * inflation + min(skew, 0) + min(prior_bias, 0)
        high = middle + (high - middle) * inflation + max(skew, 0) + max(prior_bias, 0)
        return min(max(low, limits[0]), observed), max(min(high, limits[1]), observed)

    def summarize_draws(self, draws: Floats, limits: Limits, undefined_reason: str = "") -> IntervalEstimate:
        if not np.isfinite(draws[0]):
            return IntervalEstimate.make_undefined(undefined_reason, self.n)
        # Round, so that floating-point error cannot give a share above 1 or a negative zero.
        value, low, high = np.round([draws[0], *self.compute_bounds(draws, limits)], 12) + 0.0
        return IntervalEstimate.from_bounds(value, low, high, self.n)

    def compute_p_below_zero(self, draws: Floats) -> float:
        """Return a one-sided p-value from Student's t, since `draws` cannot resolve small tail probabilities."""
        if self.case_count < 2 or not np.isfinite(draws[0]):
            return 1.0
        cases = self.effective_cases
        return float(stdtr(cases - 1, draws[0] / np.sqrt(np.nanvar(draws[1:]) * (cases + 1) / (cases - 1))))

    @cached_property
    def effective_cases(self) -> float:
        by_case = np.bincount(self.case, self.weights)
        return max(2.0, round(float(by_case.sum() ** 2 / (by_case @ by_case)), 2))

    def _draw_cells(self, item: Ints, row: Ints, mass: Floats, prior: Floats, stream: int) -> Floats:
        height, width = prior.shape
        weight = self.weights[item]
        cell = ((self._group[item] * height + row) * width)[:, None] + np.arange(width)
        by_group = np.bincount(cell.ravel(), (weight[:, None] * mass).ravel(), self._groups * prior.size)
        tables = self._draw_weighted_sums(by_group.reshape(self._groups, prior.size))
        del by_group
        # Sampling weights vary by column, so a pseudo-count has the typical weight of its column.
        observed = weight @ mass
        prior_weight = np.divide(weight**2 @ mass, observed, out=np.ones(width), where=observed > 0)
        # Rare levels are clustered by case, so a pseudo-count on the diagonal represents more than one item.
        clustering = np.where(np.eye(height, width), (self.n / max(self.case_count, 1)) ** 0.6, 1)
        pseudo_counts = _draw_pseudo_counts(tuple(prior.ravel().tolist()), len(tables), stream)
        tables += pseudo_counts * (prior_weight * clustering).ravel()
        return tables.reshape(-1, height, width)

    def _draw_weighted_sums(self, by_group: np.ndarray) -> Floats:
        draws = min(DRAW_COUNT, max(400, MAX_CELL_DRAWS // by_group.shape[1]))
        drawn = np.empty((draws + 1, by_group.shape[1]))
        drawn[0] = by_group.sum(axis=0)
        drawn[1:] = _draw_group_weights()[: self._groups, :draws].T @ by_group.astype(np.float32)
        return drawn


@cache
def _draw_group_weights() -> np.ndarray:
    """Return weights from a fixed seed, so that results are reproducible and two judges' draws are paired."""
    return np.random.default_rng(1).standard_exponential((MAX_GROUPS, DRAW_COUNT), np.float32)


def _shuffle_cases(case_count: int) -> Ints:
    """Return a permutation, so that the cases that share a weight do not depend on their names' order."""
    if case_count <= MAX_GROUPS:
        return np.arange(case_count)
    return np.random.default_rng(2).permutation(case_count)


@lru_cache(maxsize=32)
def _draw_pseudo_counts(counts: tuple[float, ...], rows: int, stream: int) -> np.ndarray:
    draws = np.random.default_rng([3, stream]).standard_gamma(counts, (rows, len(counts)), np.float32)
    draws[0] = 0
    return draws


@lru_cache(maxsize=256)
def _compute_t_inflation(case_count: float, tail: float) -> float:
    """Return the t-to-normal quantile ratio, corrected for the draws' (n - 1) / (n + 1) variance bias."""
    return float(stdtrit(case_count - 1, tail) / ndtri(tail) * np.sqrt((case_count + 1) / (case_count - 1)))
