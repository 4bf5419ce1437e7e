"""Find the items on which the judges' answer agrees with humans at a guaranteed rate.

A classifier fitted on some labels ranks items by confidence. Held-out labels test nested sets of increasing size,
stopping at the first failure, so that one `ALPHA` covers all the tests ("Learn then Test", Angelopoulos et al.,
2021). The test is hypergeometric, since the guarantee is about this run's finite set of items.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import hypergeom

from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.features import FeatureMatrix
from evalcore.stats.score_maps import fit_classifier

ALPHA = 0.05
THRESHOLD_COUNT = 20
MAX_HELD_OUT_SHARE = 2 / 3


@dataclass(frozen=True)
class ConfidenceSet:
    """The items at or above one confidence threshold."""

    items: int
    labels: int  # held out
    agreement: float | None  # on those labels
    at_least: float  # the 95% lower bound of agreement on all the items


@dataclass(frozen=True)
class ItemPartition:
    levels: Ints  # the predicted level of each item
    is_automated: Flags  # whether the item is in the `chosen` set
    confidence_sets: list[ConfidenceSet]
    chosen: ConfidenceSet | None


def choose_held_out_rows(rows: Ints, weights: Floats, size: int, first_draw: Ints) -> Ints:
    """Return up to `MAX_HELD_OUT_SHARE` of `rows`, thinned to a simple random sample.

    A row is held out in proportion to the unlabelled items that it represents. Every item outside the training rows
    then has the same inclusion probability, whatever the `weights`.

    `first_draw` seeds the generator, so later labels do not change the split. A constant seed would test the same,
    possibly easier, part of the run for every sample.
    """
    represented = (weights * size / weights.sum() - 1).clip(1e-9)
    probabilities = represented / max(represented.max(), represented.mean() / MAX_HELD_OUT_SHARE)
    return rows[np.random.default_rng(np.sort(first_draw)).random(size)[rows] < probabilities]


def partition_items(
    features: FeatureMatrix, answers: Floats, fit_rows: Ints, held_out_rows: Ints, eligible: Flags, target: float
) -> ItemPartition:
    """Find the largest confidence set of `eligible` items whose agreement is shown to reach `target`.

    `answers` is items x levels, and only its `fit_rows` and `held_out_rows` are read. A row of zeros is "not
    applicable", which agrees with no level.
    """
    columns = features.scale_by_prior()
    model = fit_classifier(columns[fit_rows], answers[fit_rows])
    probabilities = model.predict_proba(columns)
    levels = model.classes_[probabilities.argmax(axis=1)]
    confidence = np.where(eligible, probabilities.max(axis=1), -1)
    loss = 1 - answers[np.arange(len(levels)), levels]
    quantiles = np.arange(THRESHOLD_COUNT) / THRESHOLD_COUNT
    thresholds = np.unique(np.quantile(confidence[eligible], quantiles, method="lower"))[::-1]
    masks = confidence >= thresholds[:, None]
    confidence_sets = [_evaluate_set(mask, loss, fit_rows, held_out_rows) for mask in masks]
    chosen = None
    for index in range(_choose_start_index(masks, confidence, loss, fit_rows, target), len(confidence_sets)):
        if confidence_sets[index].at_least < target:
            break
        chosen = index
    if chosen is None:
        return ItemPartition(levels, np.zeros(len(levels), bool), confidence_sets, None)
    return ItemPartition(levels, masks[chosen], confidence_sets, confidence_sets[chosen])


def _choose_start_index(masks: Flags, confidence: Floats, loss: Floats, fit_rows: Ints, target: float) -> int:
    """Return the set most likely to pass: a small one has too few labels, and a large one too many errors."""
    sizes = masks.sum(axis=1)
    predicted_loss = np.array([1 - confidence[mask].mean() for mask in masks])
    fit_masks = masks[:, fit_rows]
    smoothed_loss = (fit_masks @ loss[fit_rows] + 10 * predicted_loss) / (fit_masks.sum(axis=1) + 10)
    return int(np.argmax((1 - target - smoothed_loss) * np.sqrt(sizes)))


def _evaluate_set(mask: Flags, loss: Floats, fit_rows: Ints, held_out_rows: Ints) -> ConfidenceSet:
    size = int(mask.sum())
    errors, fit_errors = (loss[rows[mask[rows]]] for rows in (held_out_rows, fit_rows))
    if not len(errors):
        return ConfidenceSet(size, 0, None, 0.0)
    max_errors = _bound_error_count(size - len(fit_errors), len(errors), int(np.ceil(errors.sum() - 1e-9)))
    lower_bound = float(1 - (max_errors + fit_errors.sum()) / size)
    return ConfidenceSet(size, len(errors), float(1 - errors.mean()), lower_bound)


def _bound_error_count(size: int, label_count: int, error_count: int) -> int:
    """Return the hypergeometric upper bound, at level `ALPHA`, on the errors among `size` items."""
    low, high = error_count, size - label_count + error_count
    while low < high:
        candidates = np.unique(np.linspace(low + 1, high, 32).astype(int))
        plausible = hypergeom.cdf(error_count, size, candidates, label_count) > ALPHA
        low, high = candidates[plausible].max(initial=low), candidates[~plausible].min(initial=high + 1) - 1
    return int(low)
