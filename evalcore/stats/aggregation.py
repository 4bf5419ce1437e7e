"""Aggregate an item's scores into one answer: a row of shares over the levels.

An answer is one-hot unless levels tie, in which case they share it equally, so that ambiguous items are not dropped.
An item with no score has a row of zeros.
"""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]


def find_nearest_levels(scores: Floats, points: tuple[float, ...]) -> Ints:
    """Return the index in `points` of the level nearest to each score, rounding halves up."""
    ascending_order = np.argsort(points)
    ordered = np.asarray(points)[ascending_order]
    # The tolerance absorbs floating-point error in a mean of repeats that should be exactly a half.
    return ascending_order[np.searchsorted((ordered[:-1] + ordered[1:]) / 2 - 1e-9, scores, side="right")]


def count_levels(item: Ints, level: Ints, item_count: int, level_count: int) -> Floats:
    """Return an `item_count` x `level_count` matrix of rating counts."""
    counts = np.bincount(item * level_count + level, minlength=item_count * level_count)
    return counts.reshape(item_count, level_count).astype(float)


def compute_item_means(item: Ints, scores: Floats, item_count: int) -> Floats:
    """Return each item's mean score, or NaN if it has none."""
    with np.errstate(invalid="ignore"):
        return np.bincount(item, scores, item_count) / np.bincount(item, minlength=item_count)


def normalize_counts(counts: Floats) -> Floats:
    total = counts.sum(axis=1, keepdims=True)
    return counts / np.where(total > 0, total, 1)


def compute_mode_shares(counts: Floats) -> Floats:
    return normalize_counts(((counts == counts.max(axis=1, keepdims=True)) & (counts > 0)).astype(float))


def compute_median_shares(counts: Floats) -> Floats:
    """Return each row's median level. An even count ties between its two middle ratings."""
    cumulative = counts.cumsum(axis=1)
    total = cumulative[:, -1:]
    lower, upper = (2 * cumulative >= total).argmax(axis=1), (2 * cumulative > total).argmax(axis=1)
    identity = np.eye(counts.shape[1])
    return (identity[lower] + identity[upper]) / 2 * (total > 0)
