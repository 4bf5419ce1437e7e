"""The size and items of a plan's next round, and its stopping rule. Imports no Django."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_additional_label_count, estimate_corrected_means
from evalcore.stats.aggregation import Flags
from evalcore.stats.corrected_mean import Margin, compute_max_margin
from evalcore.stats.sampling import DrawnItems, draw_balanced_sample

# The first round suffices to model the judges' errors. Later rounds grow with the label count.
FIRST_ROUND_SIZE, MIN_ROUND_SIZE, ROUND_GROWTH_FACTOR = 40, 10, 1.5
STRATA = ("low", "middle", "high")


class PlanState(StrEnum):
    LABELLING = "labelling"
    NEXT_ROUND = "next_round"
    SETTLE_SKIPPED = "settle_skipped"
    REACHED = "reached"
    SPENT = "spent"
    OUT_OF_REACH = "out_of_reach"
    NOTHING_LEFT = "nothing_left"


@dataclass(frozen=True)
class PlanRecommendation:
    state: PlanState
    count: int = 0  # the size of the next round
    more: int | None = None  # the estimated further labels needed to reach the margin


def choose_next_round(
    data: EstimationData, margin: float | None, budget: int | None, frame_size: int
) -> PlanRecommendation:
    """`budget` is the number of labels still allowed, and `frame_size` the number of items eligible to draw."""
    label_count = 0 if data.unusable_reason else data.label_count
    if margin and label_count and _compute_current_margin(data) <= margin:
        return PlanRecommendation(PlanState.REACHED)
    if budget is not None and budget <= 0:
        return PlanRecommendation(PlanState.SPENT)
    if not frame_size:
        return PlanRecommendation(PlanState.NOTHING_LEFT)
    additional_count = None
    if margin and label_count >= FIRST_ROUND_SIZE:
        additional_count = estimate_additional_label_count(data, margin)
        if additional_count is None and budget is None:
            return PlanRecommendation(PlanState.OUT_OF_REACH)
    max_count = max(FIRST_ROUND_SIZE, math.ceil(ROUND_GROWTH_FACTOR * label_count))
    count = min(max_count, max(additional_count or data.size, MIN_ROUND_SIZE))
    if budget is not None and budget < count + MIN_ROUND_SIZE:
        count = budget
    return PlanRecommendation(PlanState.NEXT_ROUND, min(count, frame_size), additional_count)


def is_limited_by_missing(data: EstimationData, margin: float) -> bool:
    """Return whether the estimate would meet `margin` but for missing items, or they alone exceed it."""
    if data.unusable_reason or not (data.answered_sample and data.answered_sample.missing):
        return False
    uncovered = Margin(data.answered_sample.uncovered_share, data.answered_sample.uncovered_share)
    settled_margin, missing_margin = 0.0, 0.0
    for estimand, mean in zip(data.estimands, estimate_corrected_means(data), strict=True):
        assert mean
        settled = replace(mean, missing_margin=uncovered).to_interval()
        settled_margin = max(settled_margin, estimand.span * compute_max_margin(settled))
        skipped_margin = max(mean.missing_margin.below, mean.missing_margin.above) - uncovered.below
        missing_margin = max(missing_margin, estimand.span * skipped_margin)
    return settled_margin <= margin or missing_margin >= margin


def draw_next_items(data: EstimationData, frame: Flags, count: int, rng: np.random.Generator) -> DrawnItems:
    """Draw `count` items of `frame`. On a nominal scale, stratify by the level with the highest variance."""
    estimand = max(data.estimands, key=lambda each: data.get_features(each).panel_mean.var())
    features, sample = data.get_features(estimand), data.get_sample(estimand)
    return draw_balanced_sample(features, np.flatnonzero(frame), count, rng, sample)


def _compute_current_margin(data: EstimationData) -> float:
    means = zip(data.estimands, estimate_corrected_means(data), strict=True)
    return max(
        compute_max_margin(estimand.to_scale_units(mean.to_interval())) if mean else math.inf
        for estimand, mean in means
    )
