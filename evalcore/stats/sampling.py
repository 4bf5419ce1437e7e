"""Draw items to label: stratified by score, oversampling uncertain items, with known inclusion probabilities."""

from dataclasses import dataclass

import numpy as np

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.corrected_mean import WeightedSample
from evalcore.stats.features import FeatureMatrix
from evalcore.stats.prediction import MIN_LABEL_COUNT, predict_scores

MAX_HALVINGS = 4
MAX_CANDIDATES = 8_000
# Small, since without labels judge disagreement may be uninformative, and unequal probabilities cost precision.
INITIAL_DISAGREEMENT_WEIGHT = 0.15
# The prior slopes of an item's squared error on judge disagreement and on p(1 - p) of its prediction, and their
# precision in labels.
PRIOR_SLOPES = np.array([0.0, 0.7])
PRIOR_PRECISION = np.diag([30.0, 10.0])


@dataclass(frozen=True)
class DrawnItems:
    rows: Ints  # in random order, so that an unfinished round is still a random sample
    probabilities: Floats  # of inclusion
    strata: Ints  # 0, 1 or 2: the third of the scale that holds the predicted score


def draw_balanced_sample(
    features: FeatureMatrix, frame: Ints, count: int, rng: np.random.Generator, sample: WeightedSample | None = None
) -> DrawnItems:
    """Draw `count` items of `frame`, adapting the probabilities to the `sample` of earlier rounds.

    A larger systematic sample, ordered by predicted score, is halved repeatedly so that both halves balance on every
    feature.
    """
    count = min(count, len(frame))
    scores, expected_errors = _predict_scores_and_errors(features, sample)
    probabilities = compute_inclusion_probabilities(expected_errors[frame], count)
    order = np.lexsort((rng.random(len(frame)), scores[frame].round(2)))
    halvings = int(min(MAX_HALVINGS, -np.log2(probabilities.max()), max(np.log2(MAX_CANDIDATES / count), 0)))
    chosen = order[_draw_systematic_sample(probabilities[order] * 2**halvings, rng)]
    columns = features.scale_by_prior()
    for _ in range(halvings):
        chosen = chosen[_draw_balanced_half(columns[frame[chosen]] / probabilities[chosen, None], rng)]
    chosen = rng.permutation(chosen)
    strata = np.digitize(scores[frame[chosen]], [1 / 3, 2 / 3])
    return DrawnItems(frame[chosen], probabilities[chosen], strata)


def compute_inclusion_probabilities(sizes: Floats, count: int) -> Floats:
    """Return probabilities proportional to `sizes`, capped at 1, that sum to `count`."""
    probabilities, certain = np.ones(len(sizes)), np.zeros(len(sizes), bool)
    while count < len(sizes):
        probabilities[~certain] = sizes[~certain] * (count - certain.sum()) / sizes[~certain].sum()
        if probabilities.max() <= 1:
            break
        certain |= probabilities >= 1
        probabilities[certain] = 1
    return probabilities


def _predict_scores_and_errors(features: FeatureMatrix, sample: WeightedSample | None) -> tuple[Floats, Floats]:
    """Return each item's predicted score and relative error, to which Neyman allocation is proportional.

    The errors are limited to between 0.5 and 2, so that confident judge errors can still be sampled.
    """
    disagreement = _compute_excess(features.disagreement**2).clip(max=4)
    sample = sample and sample.applicable
    if sample is None or len(sample.rows) < MIN_LABEL_COUNT or np.ptp(sample.values) == 0:
        return features.panel_mean, np.sqrt(1 + INITIAL_DISAGREEMENT_WEIGHT * disagreement)
    prediction = predict_scores(features, sample.rows, sample.values, len(disagreement))
    fitted, held_out = prediction.fitted, prediction.held_out
    design = np.column_stack([disagreement[sample.rows], _compute_excess(held_out * (1 - held_out))])
    design -= design.mean(axis=0)
    residuals = _compute_excess((sample.values - held_out) ** 2) - design @ PRIOR_SLOPES
    slopes = PRIOR_SLOPES + np.linalg.solve(design.T @ design + PRIOR_PRECISION, design.T @ residuals)
    variance = 1 + np.column_stack([disagreement, _compute_excess(fitted * (1 - fitted))]) @ slopes.clip(0)
    return fitted, np.sqrt(variance.clip(1 / 4, 4))


def _compute_excess(values: Floats) -> Floats:
    """Return each value's relative excess over the mean."""
    mean = values.mean()
    return values / mean - 1 if mean > 1e-9 else np.zeros(len(values))


def _draw_systematic_sample(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Return a systematic sample (Madow, 1949): one index per unit interval of cumulative `probabilities`."""
    edges = np.cumsum(probabilities)
    return np.searchsorted(edges[:-1], rng.random() + np.arange(round(edges[-1])), side="right")


def _draw_balanced_half(columns: Floats, rng: np.random.Generator) -> Ints:
    """Split each adjacent pair between two halves that balance on `columns`, and return one half at random.

    The random choice gives each item a probability of exactly 1/2, however the halves were formed.
    """
    differences = columns[0::2] - columns[1::2]
    second = np.zeros(len(differences), bool)
    imbalance = np.zeros(columns.shape[1])
    for pair in np.argsort(-(differences**2).sum(axis=1), kind="stable"):
        second[pair] = imbalance @ differences[pair] > 0
        imbalance += -differences[pair] if second[pair] else differences[pair]
    return 2 * np.arange(len(differences)) + (second ^ (rng.random() < 0.5))
