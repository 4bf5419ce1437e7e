"""Convert a criterion's scores to the range 0 to 1, which `evalcore.stats` requires."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibration.evidence.arrays import Evidence, JudgeScores
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats.aggregation import Floats
from evalcore.stats.interval import IntervalEstimate


@dataclass(frozen=True)
class Estimand:
    """A quantity to estimate: a criterion's mean, or the share of one nominal `level`."""

    criterion: CriterionSpec
    level: int | None = None

    @classmethod
    def list_for_criterion(cls, criterion: CriterionSpec) -> list[Self]:
        if not criterion.scale.has_mean:
            return [cls(criterion, level) for level in range(len(criterion.levels))]
        return [cls(criterion)]

    @property
    def level_name(self) -> str | None:
        return None if self.level is None else self.criterion.names[self.level]

    @property
    def lowest(self) -> float:
        return self.criterion.scale.get_mean_bounds(self.criterion.points)[0]

    @property
    def span(self) -> float:
        return self.criterion.scale.get_mean_bounds(self.criterion.points)[1] - self.lowest

    @property
    def step(self) -> float:
        """The distance between adjacent levels, from 0 to 1."""
        return self.criterion.scale.get_step(len(self.criterion.levels))

    def get_human_scores(self, evidence: Evidence) -> Floats:
        if self.level is None:
            return (evidence.mean - self.lowest) / self.span
        shares = self._compute_level_share(evidence.counts)
        return np.where(np.isnan(evidence.rulings), shares, evidence.rulings == self.level)

    def get_judge_scores(self, judges: Sequence[JudgeScores], size: int) -> Floats:
        """Return a judges x items matrix, NaN where there is no score."""
        if self.level is None:
            return (np.reshape([judge.mean for judge in judges], (-1, size)) - self.lowest) / self.span
        return np.reshape([self._compute_level_share(judge.counts) for judge in judges], (-1, size))

    def to_scale_units(self, interval: IntervalEstimate, difference: bool = False) -> IntervalEstimate:
        return interval.rescale_by(self.span, 0 if difference else self.lowest)

    def _compute_level_share(self, counts: Floats) -> Floats:
        totals = counts.sum(axis=1)
        return counts[:, self.level] / np.where(totals > 0, totals, np.nan)


def is_simulated(evidence: Evidence) -> bool:
    """Whether any of the judges, or of the raters who gave a label, is simulated."""
    has_simulated_judge = any(judge.simulated for judge in evidence.judges)
    return has_simulated_judge or evidence.has_simulated_labels(evidence.labelled)
