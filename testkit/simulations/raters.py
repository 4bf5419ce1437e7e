"""Simulated people and judges whose true agreement is known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibration.agreement.paired_ratings import PairedRatings
from calibration.evidence.arrays import (
    CategoricalColumn,
    Evidence,
    ItemArrays,
    JudgeScores,
    JudgmentArrays,
    LabelArrays,
    PickArrays,
    RaterIdentity,
)
from evalcore.rubric_spec import CriterionSpec

DESIGNS = ("plain", "clustered", "unequal")
CASE_SIZE, WITHIN_CASE_CORRELATION = (
    5,
    0.6,
)  # outputs of a case, and the share of their variance that they have in common
OVERSAMPLING_FACTOR = 4  # an unequal draw takes an output that the judge scores low this many times as readily


class RatingSample(NamedTuple):
    case: np.ndarray
    people: np.ndarray
    judge: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True)
class RatingModel:
    """Both sides cut a normal quality into levels with these shares, and their qualities are correlated.

    With probability `random_answer_rate`, the judge's answer has nothing to do with the output.
    """

    name: str
    shares: tuple[float, ...]
    correlation: float
    random_answer_rate: float = 0

    @property
    def levels(self) -> int:
        return len(self.shares)

    def draw_sample(self, rng: np.random.Generator, size: int, design: str = "plain") -> RatingSample:
        count = size * OVERSAMPLING_FACTOR * 2 if design == "unequal" else size
        case = np.arange(count) // (CASE_SIZE if design == "clustered" else 1)
        common, own = rng.standard_normal((2, case[-1] + 1)), rng.standard_normal((2, count))
        quality, noise = np.sqrt(WITHIN_CASE_CORRELATION) * common[:, case] + np.sqrt(1 - WITHIN_CASE_CORRELATION) * own
        seen = self.correlation * quality + np.sqrt(1 - self.correlation**2) * noise
        seen = np.where(rng.random(count) < self.random_answer_rate, rng.standard_normal(count), seen)
        people, judge = np.searchsorted(ndtri(np.cumsum(self.shares)[:-1]), [quality, seen])
        probability = np.where((judge < self.levels / 2) | (design != "unequal"), 1, 1 / OVERSAMPLING_FACTOR)
        taken = np.flatnonzero(rng.random(count) < probability)[:size]
        return RatingSample(case[taken], people[taken], judge[taken], probability[taken])

    def build_population(self) -> PairedRatings:
        """Return 400,000 paired ratings, whose statistics are within about 0.002 of the true values."""
        return self.build_paired_ratings(self.draw_sample(np.random.default_rng(99), 400_000))

    def build_paired_ratings(self, sample: RatingSample, category: np.ndarray | None = None) -> PairedRatings:
        size, scale = len(sample.case), "binary" if self.levels == 2 else "ordinal"
        criterion = CriterionSpec(
            id="good", question="Good?", scale=scale, levels=[{"value": str(n)} for n in range(self.levels)]
        )
        row, zeros, never, unknown = (np.arange(size), np.zeros(size, int), np.zeros(size, bool), np.full(size, np.nan))
        blank = CategoricalColumn(("",), zeros)
        items = ItemArrays(
            **dict.fromkeys(("system", "author", "author_b"), blank),
            **dict.fromkeys(("length", "length_b", "passed"), unknown),
            **dict.fromkeys(("id", "key"), row),
            run=zeros,
            case=CategoricalColumn(("",) * (sample.case.max() + 1), sample.case),
            category=blank if category is None else CategoricalColumn.from_values(map(str, category)),
            audit=never,
        )
        labels = LabelArrays(row, row, zeros, sample.people.astype(float), ~never)
        judge = JudgeScores(
            "judge", criterion, size, JudgmentArrays(row, sample.judge.astype(float), zeros, never, never)
        )
        evidence = Evidence(
            criterion,
            items,
            (RaterIdentity("simulated", True),),
            labels,
            unknown,
            (judge,),
            {0: 10**9},
            PickArrays(row, zeros, sample.probability),
        )
        return PairedRatings(evidence, judge)


def build_binary_model(pass_rate: float, correlation: float, random_answer_rate: float = 0) -> RatingModel:
    return RatingModel(f"{pass_rate:.0%} pass", (1 - pass_rate, pass_rate), correlation, random_answer_rate)


EVEN, BELL, SKEWED = (0.2,) * 5, (0.05, 0.2, 0.5, 0.2, 0.05), (0.02, 0.03, 0.1, 0.35, 0.5)
RATING_MODELS = [
    build_binary_model(0.5, 0.85),
    build_binary_model(0.8, 0.9),
    build_binary_model(0.9, 0.9),
    build_binary_model(0.95, 0.9),
    RatingModel("five levels, even", EVEN, 0.75),
    RatingModel("five levels, bell", BELL, 0.6),
    RatingModel("five levels, skewed", SKEWED, 0.85),
    RatingModel("five levels, a judge that blunders", EVEN, 0.95, 0.25),
    RatingModel("five levels, a near-perfect judge", EVEN, 0.95),
    # In a small sample these two often look just like the last, and an interval must hold for all three.
    RatingModel("five levels, near-perfect with a few blunders", EVEN, 0.95, 0.15),
    RatingModel("five levels, exact but for a few blunders", EVEN, 1, 0.1),
]


def build_model_with_kappa(shares: tuple[float, ...], kappa: float) -> RatingModel:
    """A judge that copies people, and otherwise answers at random, has the copied share as its exact kappa."""
    return RatingModel(f"{len(shares)} levels, {shares[-1]:.0%} at the best", shares, 1, 1 - kappa)
