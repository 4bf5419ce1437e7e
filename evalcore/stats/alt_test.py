"""The alternative annotator test (Calderon, Reichart and Dror, ACL 2025): can the judge replace a rater?"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtr

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.multiplicity import apply_benjamini_yekutieli

MIN_RATERS = 3
MIN_ITEMS = 30


@dataclass(frozen=True)
class AltTestResult:
    margin: float
    raters: int  # the raters with at least `MIN_ITEMS` labels
    winning_rate: float
    advantage_probability: float
    passed: bool


def compute_level_advantage(counts: Floats, level: Ints, judge: Floats) -> Floats:
    """Return, per label, the other raters that the judge matches minus those that the label matches."""
    rater_answer = np.eye(counts.shape[1])[level]
    return ((judge - rater_answer) * (counts - rater_answer)).sum(axis=1)


def compute_score_advantage(totals: Floats, ratings: Floats, score: Floats, judge: Floats) -> Floats:
    """Return, per ordinal label, its distance from the other raters' mean minus the judge's distance."""
    others = (totals - score) / (ratings - 1)
    return np.abs(score - others) - np.abs(judge - others)


def run_alt_test(rater: Ints, advantage: Floats, margin: float) -> AltTestResult | None:
    """Run the test. `rater` and `advantage` have an entry per label of a judged item with two or more labels."""
    sizes = np.bincount(rater)
    tested = sizes >= MIN_ITEMS
    if np.count_nonzero(sizes) < MIN_RATERS or not tested.any():
        return None
    judge_wins, rater_wins = advantage >= -1e-9, advantage <= 1e-9
    gap, n = rater_wins.astype(float) - judge_wins, sizes[tested]
    wins, mean, square = (np.bincount(rater, values)[tested] / n for values in (judge_wins, gap, gap**2))
    error = np.sqrt(np.maximum(square - mean**2, 1e-18) / (n - 1))
    winning_rate = float(apply_benjamini_yekutieli(stdtr(n - 1, (mean - margin) / error)).mean())
    return AltTestResult(margin, len(n), winning_rate, float(wins.mean()), winning_rate >= 0.5)
