"""Response schemas for estimates and run differences, shared by commands, pages and the API."""

import math
from enum import StrEnum
from typing import Any

from pydantic import Field

from calibration.evidence.arrays import JudgeScores
from evalcore.scales import Scale
from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate


class EstimateBasis(StrEnum):
    CORRECTED = "corrected"  # by the run's own random labels
    LABELS_ONLY = "labels_only"  # no judge is usable as a predictor
    BORROWED = "borrowed"  # by the judges' bias on other runs
    PAIRED = "paired"  # of a difference: a judge's, corrected by its measured error rates
    RAW = "raw"  # a judge's uncorrected score
    NONE = "none"


OWN_LABEL_BASES = (EstimateBasis.CORRECTED, EstimateBasis.LABELS_ONLY)


class ComparisonOutcome(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCHANGED = "unchanged"  # every output is identical
    NOT_YET_KNOWN = "not_yet_known"


class JudgeReference(ResponseSchema):
    judge: str
    version: int | None = None
    version_id: int | None = None
    simulated: bool = False

    @staticmethod
    def get_judge_fields(judge: JudgeScores) -> dict[str, Any]:
        return {
            "judge": judge.name,
            "version": judge.number,
            "version_id": judge.version_id,
            "simulated": judge.simulated,
        }

    @property
    def title(self) -> str:
        return self.judge if self.version is None else f"{self.judge} v{self.version}"


class RawScore(JudgeReference):
    raw: IntervalEstimate
    errors: int = Field(description="Items on which the judge failed. They stay in the population.")
    unjudged: int
    lowest: float = Field(description="The score if every item without one had the lowest.")
    highest: float


class ScoreEstimate(ResponseSchema):
    level: str | None = Field(None, description="On a nominal scale, the level whose share this is.")
    basis: EstimateBasis = Field(description="Which estimator gave `estimate`.")
    estimate: IntervalEstimate = Field(description="The most reliable estimate available.")
    corrected: IntervalEstimate
    labels_only: IntervalEstimate
    borrowed: IntervalEstimate | None = None
    borrowed_from: int = Field(0, description="The number of labelled runs that measure the bias.")
    worth: int | None = Field(None, description="How many labels alone would have been as precise.")
    missing_share: float = Field(
        0, description="The share of the run that no blind answer represents. The interval allows it any score."
    )
    judges: list[RawScore]

    @property
    def axis_limits(self) -> tuple[float, float]:
        """The smallest range of whole tenths that contains every interval."""
        intervals = (self.estimate, self.labels_only, *(judge.raw for judge in self.judges))
        ends = [end for interval in intervals for end in (interval.low, interval.high) if end is not None] or [0, 1]
        return math.floor(min(ends) * 10) / 10, math.ceil(max(ends) * 10) / 10


class CriterionEstimate(ScoreEstimate):
    criterion: str
    criterion_id: int | None = None
    scale: Scale
    measures: str = Field(description="What the number is, such as `share of pass`.")
    items: int
    labels: int = Field(description="Labelled items in the run's random sample.")
    unused_labels: int = Field(description="Labelled items of unknown origin, or not labelled blind.")
    missing: int = Field(0, description="Sampled items that were skipped, erased or not labelled blind.")
    not_applicable: int = Field(0, description="By people's labels. The score leaves out all such items.")
    simulated_labels: bool = False
    notes: list[str] = []
    levels: list[ScoreEstimate] = []

    @property
    def is_census(self) -> bool:
        return self.labels + self.not_applicable == self.items

    @property
    def scores(self) -> list[ScoreEstimate]:
        return self.levels or [self]

    @property
    def style(self) -> str:
        return self.scale.score_format


class RunEstimates(ResponseSchema):
    criteria: list[CriterionEstimate]


class RawDifference(JudgeReference):
    raw: IntervalEstimate


class CriterionDifference(ResponseSchema):
    """The run minus its baseline, on the cases that both have."""

    criterion: str
    criterion_id: int | None = None
    scale: Scale
    level: str | None = None
    cases: int
    changed_share: float = Field(description="The share of outputs on those cases that differ from the baseline's.")
    basis: EstimateBasis
    difference: IntervalEstimate
    outcome: ComparisonOutcome | None = Field(description="Null for a nominal level, which has no direction.")
    simulated_labels: bool = False
    judges: list[RawDifference]

    @property
    def style(self) -> str:
        return f"+{self.scale.score_format}"

    @property
    def axis_limits(self) -> tuple[float, float]:
        """The smallest range, symmetric about zero, that contains every interval."""
        intervals = (self.difference, *(judge.raw for judge in self.judges))
        extent = max(abs(end or 0) for interval in intervals for end in (interval.low, interval.high)) or 1
        return -extent, extent


class RunDifferences(ResponseSchema):
    run: str
    baseline: str
    criteria: list[CriterionDifference]
