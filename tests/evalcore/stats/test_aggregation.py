import numpy as np

from evalcore.stats.aggregation import compute_median_shares, compute_mode_shares, find_nearest_levels


def test_nearest_level_rounds_half_up_in_either_scale_direction():
    scores = np.array([1, 1.49, 1.5, 2.5, 3])
    assert find_nearest_levels(scores, (1, 2, 3)).tolist() == [0, 0, 1, 2, 2]
    assert find_nearest_levels(scores, (3, 2, 1)).tolist() == [2, 2, 1, 0, 0]


def test_mode_splits_shares_when_tied():
    counts = np.array([[2.0, 1, 0], [1, 0, 1], [0, 0, 0]])
    assert compute_mode_shares(counts).tolist() == [[1, 0, 0], [0.5, 0, 0.5], [0, 0, 0]]


def test_median_splits_middle_labels_when_count_is_even():
    counts = np.array([[1.0, 1, 0, 1], [1, 1, 0, 2], [1, 0, 2, 1], [0, 0, 0, 0]])
    assert compute_median_shares(counts).tolist() == [[0, 1, 0, 0], [0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 0, 0, 0]]
