"""Corrections for multiple testing."""

import numpy as np

from evalcore.stats.aggregation import Flags, Floats


def apply_holm(p_values: Floats, alpha: float = 0.05) -> Flags:
    """Flag the significant `p_values` at a family-wise error rate of `alpha` (Holm, 1979)."""
    order = np.argsort(p_values)
    is_significant = np.empty(len(p_values), bool)
    adjusted = p_values[order] * np.arange(len(p_values), 0, -1)
    is_significant[order] = np.logical_and.accumulate(adjusted <= alpha)
    return is_significant


def apply_benjamini_yekutieli(p_values: Floats, alpha: float = 0.05) -> Flags:
    """Flag the significant `p_values` at a false discovery rate of `alpha` (Benjamini and Yekutieli, 2001)."""
    ordered, ranks = np.sort(p_values), np.arange(1, len(p_values) + 1)
    significant = ordered[ordered <= alpha * ranks / len(p_values) / (1 / ranks).sum()]
    return p_values <= significant.max(initial=-1)


def compute_sequential_alpha(test_number: int, alpha: float = 0.05) -> float:
    """Return the level for `test_number` (from 1) of an unbounded series whose levels sum to `alpha`."""
    return alpha / (test_number * (test_number + 1))
