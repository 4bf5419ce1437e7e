"""Rank correlations of scores that may be fractional."""

import numpy as np

from evalcore.stats import agreement_coefficients
from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.agreement_intervals import CORRELATION_LIMITS, check_sample_size
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Resampler

MAX_BIN_COUNT = 7
CONSTANT_SCORES_REASON = "One side always gave the same score, so it has no ranking."


def estimate_rank_correlations(
    sampler: Resampler, left: Floats, right: Floats
) -> tuple[IntervalEstimate, IntervalEstimate]:
    """Return Spearman's rho and Kendall's tau-b.

    The point estimates are exact. A table of all distinct scores is too large to bootstrap, so the intervals use at
    most `MAX_BIN_COUNT` bins, recentred on the exact value on Fisher's z scale.
    """
    if undefined := check_sample_size(sampler):
        return undefined, undefined
    (height, row), (width, column) = _compute_dense_ranks(left), _compute_dense_ranks(right)
    if min(height, width) < 2:
        undefined = IntervalEstimate.make_undefined(CONSTANT_SCORES_REASON, sampler.n)
        return undefined, undefined
    counts: np.ndarray = np.bincount(row * width + column, sampler.weights, height * width)
    exact = counts.reshape(1, height, width)
    rows, columns = _assign_bins(row), _assign_bins(column)
    shape = rows.shape[1], columns.shape[1]
    binned = sampler.draw_tables(rows, columns, np.full(shape, 2 / np.prod(shape)))
    rho, tau = (
        sampler.summarize_draws(_align_draws(measure(binned), measure(exact)[0]), CORRELATION_LIMITS)
        for measure in (agreement_coefficients.compute_spearman_rho, agreement_coefficients.compute_kendall_tau)
    )
    return rho, tau


def _compute_dense_ranks(scores: Floats) -> tuple[int, Ints]:
    distinct, rank = np.unique(scores.round(9), return_inverse=True)
    return len(distinct), rank


def _assign_bins(rank: Ints) -> Floats:
    """Return each item's one-hot bin, with bins of about equal size."""
    counts = np.bincount(rank)
    if len(counts) > MAX_BIN_COUNT:
        middles = (counts.cumsum() - counts / 2) / len(rank)
        rank = np.unique((middles * MAX_BIN_COUNT).astype(int), return_inverse=True)[1][rank]
    return np.eye(rank.max() + 1)[rank]


def _align_draws(draws: Floats, exact: float) -> Floats:
    fisher = np.arctanh(np.clip(np.append(draws, exact), -0.99, 0.99))
    recentred = np.tanh(fisher[:-1] + fisher[-1] - fisher[0])
    recentred[0] = np.clip(exact, -1, 1)
    return recentred
