"""A run's scores from one judge version, and the bounds that its missing scores imply."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.schemas import OWN_LABEL_BASES, EstimateBasis
from calibration.evidence.arrays import JudgeScores


@dataclass(frozen=True)
class MissingScoreBounds:
    """How far missing scores could move the estimate, and the interval's ends.

    The ends move only for outputs that the interval does not already cover.
    """

    estimate_decrease: float
    estimate_increase: float
    low_decrease: float
    high_increase: float

    def __sub__(self, other: MissingScoreBounds) -> MissingScoreBounds:
        """Return the bounds of a difference."""
        return MissingScoreBounds(
            self.estimate_decrease + other.estimate_increase,
            self.estimate_increase + other.estimate_decrease,
            self.low_decrease + other.high_increase,
            self.high_increase + other.low_decrease,
        )


@dataclass(frozen=True)
class ScoredRun:
    """`outputs` also counts those that are missing or failed to generate."""

    name: str
    outputs: int
    estimation_data: EstimationData | None
    version_id: int | None
    dataset_version_id: int | None = None

    @cached_property
    def judge(self) -> JudgeScores | None:
        judges = self.estimation_data.evidence.judges if self.estimation_data else ()
        return next((judge for judge in judges if judge.version_id == self.version_id), None)

    @cached_property
    def count(self) -> int:
        return int(self.judge.scored.sum()) if self.judge else 0

    def compute_missing_score_bounds(self, basis: EstimateBasis, is_identical: bool = False) -> MissingScoreBounds:
        """Bound the change in the mean if every unscored output had the lowest or the highest score.

        With `is_identical`, the outputs equal the other run's, so only the missing ones are unknown.
        """
        assert self.estimation_data and self.judge
        # Random labels cover outputs with a judge error, but not missing outputs. A paired difference already allows
        # for judge errors.
        covered_count = self.estimation_data.size if basis in (*OWN_LABEL_BASES, EstimateBasis.PAIRED) else self.count
        is_census = is_identical or (basis in OWN_LABEL_BASES and self.estimation_data.blind.labelled.all())
        unknown_share = 1 - (self.estimation_data.size if is_census else self.count) / self.outputs
        mean, points = float(np.nanmean(self.judge.mean)), self.judge.criterion.points
        max_decrease, max_increase = mean - min(points), max(points) - mean
        uncovered_share = 1 - covered_count / self.outputs
        return MissingScoreBounds(
            unknown_share * max_decrease,
            unknown_share * max_increase,
            uncovered_share * max_decrease,
            uncovered_share * max_increase,
        )
