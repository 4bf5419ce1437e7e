"""Combine sequential sampling rounds into one weight per label.

Each round gives an unbiased estimate of the run: items that it excluded as already labelled have weight 1, and its
sample represents its frame (Des Raj, 1956). A round may therefore depend on earlier labels. The rounds are averaged
as by Farquhar, Gal and Rainforth (ICLR 2021), which gives equal weights if all are simple random.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.corrected_mean import WeightedSample
from evalcore.stats.proportion import Z

# A round is used if its uncovered share of the run is within this tolerance of the smallest.
MAX_COVERAGE_GAP = 0.02
# The stratum of drawn items that already had a label. They are outside their round's frame.
PRELABELLED_STRATUM = "labelled before the draw"


@dataclass(frozen=True)
class SamplingRound:
    frame: Flags  # the items eligible for this round
    rows: Ints
    probabilities: Floats  # of inclusion, within the frame
    strata: np.ndarray  # of any dtype; a name identifies the same stratum in every round
    # The `rows` that raters have not reached. A label on one does not yet count for this round.
    pending: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @cached_property
    def reached(self) -> Flags:
        return ~np.isin(self.rows, self.pending)

    def select_picks(self, picks: Flags) -> SamplingRound:
        return replace(self, rows=self.rows[picks], probabilities=self.probabilities[picks], strata=self.strata[picks])

    def find_completed(self, labelled: Flags) -> Flags:
        """Flag the `rows` that are reached and `labelled`."""
        return labelled[self.rows] & self.reached


def build_weighted_sample(
    rounds: Sequence[SamplingRound], values: Floats, inapplicable: Ints | None = None, missing: Ints | None = None
) -> WeightedSample | None:
    """Return the weighted sample of the run, or None if no round has a label. `values` is NaN where unscored.

    `inapplicable` and `missing` items keep their own weight, so it is not redistributed to other labels.
    """
    labelled, is_missing = ~np.isnan(values), np.zeros(len(values), bool)
    if inapplicable is not None:
        labelled[inapplicable] = True
    if missing is not None:
        labelled[missing] = is_missing[missing] = True
    if labelled.all():
        return WeightedSample(np.arange(len(values)), values, np.ones(len(values))).mark_missing(is_missing)
    usable = _select_widest_rounds(_merge_disjoint_rounds(rounds), labelled)
    if not usable:
        return None
    weights, is_drawn_later = np.zeros(len(values)), np.zeros(len(values), bool)
    for draw, _ in reversed(usable):
        rows = draw.rows[draw.find_completed(labelled)]
        frame_size = int(draw.frame.sum())
        share = len(rows) / (frame_size * max(frame_size - len(rows), 0.5))
        weights[labelled & ~draw.frame & ~is_drawn_later] += share
        weights[rows] += share * _compute_response_weights(draw, labelled)
        is_drawn_later[rows] = True
    rows = np.flatnonzero(weights)
    draws, gaps = zip(*usable, strict=True)
    uncovered_share = max(gaps) + _compute_unlabelled_share(draws, labelled)
    uncovered_share += min(map(_estimate_undercoverage, draws))
    sample = WeightedSample(rows, values[rows], weights[rows], min(uncovered_share, 1))
    return sample.mark_missing(is_missing[rows])


def _merge_disjoint_rounds(rounds: Sequence[SamplingRound]) -> list[SamplingRound]:
    """Merge consecutive rounds with disjoint frames, such as one per category, into strata of one round."""
    merged: list[SamplingRound] = []
    for part, draw in enumerate(rounds):
        if merged and not (merged[-1].frame & draw.frame).any():
            last = merged.pop()
            draw = SamplingRound(
                last.frame | draw.frame,
                np.concatenate([last.rows, draw.rows]),
                np.concatenate([last.probabilities, draw.probabilities]),
                np.concatenate([last.strata.astype(str), np.char.add(f"{part}/", draw.strata.astype(str))]),
                np.concatenate([last.pending, draw.pending]),
            )
        merged.append(draw)
    return merged


def _select_widest_rounds(rounds: Sequence[SamplingRound], labelled: Flags) -> list[tuple[SamplingRound, float]]:
    """Return the labelled rounds with the widest coverage, each with its uncovered share of the run."""
    accounted, candidates = labelled.copy(), []
    for draw in rounds:
        if draw.find_completed(labelled).any():
            candidates.append((draw, float(np.mean(~draw.frame & ~accounted))))
        # Removing randomly drawn items, labelled or not, leaves later frames representative.
        accounted[draw.rows] = True
    min_gap = min((gap for _, gap in candidates), default=0)
    return [(draw, gap) for draw, gap in candidates if gap <= min_gap + MAX_COVERAGE_GAP]


def _compute_response_weights(draw: SamplingRound, labelled: Flags) -> Floats:
    """Return the weights of `draw`'s labels, adjusted for nonresponse within each stratum."""
    is_completed, design_weights = draw.find_completed(labelled), 1 / draw.probabilities
    strata = np.unique(draw.strata, return_inverse=True)[1]
    if not np.bincount(strata, is_completed).all():
        strata = np.zeros_like(strata)
    adjustments = np.bincount(strata, design_weights) / np.bincount(strata, design_weights * is_completed)
    return (design_weights * adjustments[strata])[is_completed]


def _estimate_undercoverage(draw: SamplingRound) -> float:
    """Return the share of the run by which `draw`'s weights fall significantly short of its frame size.

    A draw may contain none of the items with very small probabilities, which its labels cannot reveal. A simple
    random sample represents its frame at any size, as when one draw is split among runs.
    """
    if np.ptp(draw.probabilities) == 0 and not any(draw.strata):
        return 0.0
    design_weights = 1 / draw.probabilities
    shortfall = float(draw.frame.sum() - design_weights.sum())
    return shortfall / len(draw.frame) if shortfall > Z * np.sqrt(design_weights @ design_weights) else 0.0


def _compute_unlabelled_share(rounds: Sequence[SamplingRound], labelled: Flags) -> float:
    """Return the share of the run in strata that were drawn from but have no label in any round."""
    names = np.concatenate([draw.strata.astype(str) for draw in rounds])
    design_weights = np.concatenate([1 / draw.probabilities for draw in rounds])
    is_completed = np.concatenate([draw.find_completed(labelled) for draw in rounds])
    return float(design_weights[~np.isin(names, names[is_completed])].sum() / design_weights.sum())
