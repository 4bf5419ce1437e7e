"""The scales of a criterion, one class for each. To add a scale, subclass `Scale` and list an instance in `SCALES`."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, ClassVar
lazy import statistics

from pydantic_core import core_schema

lazy from evalcore.stats.aggregation import Floats, compute_median_shares, compute_mode_shares
lazy from evalcore.stats.interval import IntervalEstimate

# Names that identify one end of a scale. Yes and no are absent, because their meaning depends on the question.
_BEST_LEVEL_NAMES = {"pass", "passed", "good", "great", "excellent", "best", "correct", "acceptable", "safe"}
_WORST_LEVEL_NAMES = {
    "fail", "failed", "bad", "poor", "terrible", "worst", "incorrect", "wrong", "unacceptable", "unsafe"
}  # fmt: skip


class Scale(str):
    """A scale's behaviour. An instance is also the scale's name, which is what files, JSON and digests contain."""

    label: ClassVar[str]  # in the rubric editor
    default_levels: ClassVar[tuple[str, ...]]

    # The levels run from worst to best.
    is_ranked: ClassVar[bool] = False
    # Levels are points on a number line: a score may lie between two, and kappa is weighted by distance.
    is_graded: ClassVar[bool] = False
    # The first level is a failure and the second a pass.
    is_pass_fail: ClassVar[bool] = False
    # The item is a pair of outputs.
    is_pairwise: ClassVar[bool] = False
    # The mean score is meaningful. Without it, the share of each level is estimated.
    has_mean: ClassVar[bool] = True

    kappa_title: ClassVar[str] = "Kappa"
    score_format: ClassVar[str] = ".1%"
    # A difference or margin is multiplied by `difference_factor` for display.
    difference_factor: ClassVar[int] = 100
    difference_format: ClassVar[str] = ".1f"
    difference_unit: ClassVar[str] = "points"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        """Validate a scale's name to its instance in `SCALES`, and serialize it as a plain string."""
        name_schema = core_schema.literal_schema(list(SCALES))
        serializer = core_schema.plain_serializer_function_ser_schema(str, return_schema=name_schema)
        return core_schema.no_info_after_validator_function(
            SCALES.__getitem__, name_schema, serialization=serializer, ref="Scale"
        )

    def validate_levels(self, names: Sequence[str]) -> None:
        """Raise ValueError if the distinct level `names` are invalid for this scale."""
        first, last = names[0].casefold(), names[-1].casefold()
        if self.is_ranked and first in _BEST_LEVEL_NAMES and last in _WORST_LEVEL_NAMES:
            raise ValueError(f"levels go from worst to best, so put {names[-1]} first and {names[0]} last")

    def compute_points(self, names: Sequence[str]) -> tuple[float, ...]:
        """Return the stored score of each level in `names`."""
        return tuple(map(float, range(len(names))))

    def get_mean_bounds(self, points: Sequence[float]) -> tuple[float, float]:
        """Return the lowest and highest possible value of an estimated mean or share."""
        return 0.0, 1.0

    def get_step(self, level_count: int) -> float:
        """Return the size of a typical disagreement, as a fraction of the range."""
        return 1.0

    def aggregate_counts(self, counts: Floats) -> Floats:
        """Return the raters' combined answer for each row of level `counts`."""
        return compute_mode_shares(counts)

    def combine_votes(self, votes: Sequence[float], member_count: int) -> float | None:
        """Return a panel's score: the level that more than half of its `member_count` judges gave, or None."""
        score, count = Counter(votes).most_common(1)[0]
        return score if 2 * count > member_count else None

    def describe_levels(self, names: Sequence[str]) -> str:
        if self.is_ranked:
            return f"{self}, from {names[0]} (worst) to {names[-1]} (best)"
        return f"{self}: {', '.join(names)}"

    def describe_estimate(self, names: Sequence[str]) -> str:
        """Return what a run's score on this scale measures."""
        raise NotImplementedError

    def describe_effect(self, effect: IntervalEstimate) -> str:
        """Return a verb phrase for the `effect` of a perturbation on the judge's scores."""
        return f"turned the judgment in the output's favour on {effect.format_text('.0%')} of outputs"


class BinaryScale(Scale):
    label = "Fail or pass"
    default_levels = ("fail", "pass")
    is_ranked = is_pass_fail = True

    def validate_levels(self, names: Sequence[str]) -> None:
        if len(names) != 2:
            raise ValueError(f"a binary scale has exactly two levels, the worse one first, not {len(names)}")
        super().validate_levels(names)

    def describe_estimate(self, names: Sequence[str]) -> str:
        return f"share of {names[-1]}"


class OrdinalScale(Scale):
    label = "Graded, worst to best"
    default_levels = ("1", "2", "3", "4", "5")
    is_ranked = is_graded = True
    kappa_title = "Weighted kappa"
    score_format = difference_format = ".2f"
    difference_factor, difference_unit = 1, ""

    def validate_levels(self, names: Sequence[str]) -> None:
        super().validate_levels(names)
        steps = [later - earlier for earlier, later in pairwise(self.compute_points(names))]
        if not (min(steps) > 0 or max(steps) < 0):
            raise ValueError("the levels of an ordinal scale go in order, from worst to best")

    def compute_points(self, names: Sequence[str]) -> tuple[float, ...]:
        """Return the levels' own numbers if all are numeric, and otherwise count from 1."""
        with suppress(ValueError):
            if all(map(math.isfinite, numbers := tuple(map(float, names)))):
                return numbers
        return tuple(map(float, range(1, len(names) + 1)))

    def get_mean_bounds(self, points: Sequence[float]) -> tuple[float, float]:
        return min(points), max(points)

    def get_step(self, level_count: int) -> float:
        return 1 / (level_count - 1)

    def aggregate_counts(self, counts: Floats) -> Floats:
        return compute_median_shares(counts)

    def combine_votes(self, votes: Sequence[float], member_count: int) -> float:
        return statistics.median(votes)

    def describe_estimate(self, names: Sequence[str]) -> str:
        points = self.compute_points(names)
        return f"mean level, {points[0]:g} (worst) to {points[-1]:g} (best)"

    def describe_effect(self, effect: IntervalEstimate) -> str:
        return f"improved its score by {effect.format_text()}"


class NominalScale(Scale):
    label = "Categories, in no order"
    default_levels = ("", "")
    has_mean = False

    def describe_estimate(self, names: Sequence[str]) -> str:
        return "share of each level"

    def describe_effect(self, effect: IntervalEstimate) -> str:
        return f"changed its level on {effect.format_text('.0%')} of outputs"


class PairwiseScale(Scale):
    label = "Which of two is better"
    default_levels = ("a", "tie", "b")
    is_pairwise = True
    # The first output's share of the win, so that the mean is a win rate.
    _POINTS: ClassVar = {"a": 1.0, "tie": 0.5, "b": 0.0}

    def validate_levels(self, names: Sequence[str]) -> None:
        if not {"a", "b"} <= set(map(str.casefold, names)) <= self._POINTS.keys():
            raise ValueError("the levels of a pairwise scale are a, b and, optionally, tie")

    def compute_points(self, names: Sequence[str]) -> tuple[float, ...]:
        return tuple(self._POINTS[name.casefold()] for name in names)

    def describe_estimate(self, names: Sequence[str]) -> str:
        return "win rate of a, with a tie as half a win"


BINARY = BinaryScale("binary")
ORDINAL = OrdinalScale("ordinal")
NOMINAL = NominalScale("nominal")
PAIRWISE = PairwiseScale("pairwise")
SCALES: dict[str, Scale] = {str(scale): scale for scale in (BINARY, ORDINAL, NOMINAL, PAIRWISE)}
