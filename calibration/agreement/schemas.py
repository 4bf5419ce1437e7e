"""Schemas of the agreement report, shared by the CLI, the API and the pages."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from evalcore.scales import Scale
from evalcore.schema import InputSchema, ResponseSchema
from evalcore.stats.alt_test import AltTestResult
from evalcore.stats.interval import IntervalEstimate

VerdictDecision = Literal["trusted", "not_trusted", "not_enough_evidence"]
SliceKind = Literal["category", "system", "level", "length"]


class AgreementThresholds(InputSchema):
    min_kappa: float = Field(default=0.6, gt=0, lt=1, description="The kappa that a trusted judge must clear.")
    margin: float = Field(default=0.2, ge=0, le=1, description="The replacement test's allowance for the judge.")


class JudgeVerdict(ResponseSchema):
    judge: str
    version: int | None
    version_id: int | None
    simulated: bool
    simulated_labels: bool = Field(description="Simulated raters gave some of the labels that it rests on.")
    verdict: VerdictDecision
    sentence: str
    kappa: IntervalEstimate = Field(description="The figure that decides: weighted on an ordinal scale.")
    threshold: float
    deciding_low: float | None = Field(description="The lower bound that must clear the threshold.")
    labels_needed: int | None = Field(description="How many more labelled items should decide it.")
    withdrawn: bool
    items: int = Field(description="Labelled items with a score.")
    errors: int = Field(description="Labelled items on which the judge failed.")
    unjudged: int = Field(description="Labelled items of the judge's runs with neither a score nor an error.")
    missing: int = Field(0, description="Sampled items with no blind answer. They count against trust.")
    duplicates: int = Field(0, description="Labelled items that repeat another's content, which counts once.")
    random_items: int = Field(description="Of `items`, those from a random draw or a fully labelled run.")
    audit_only: bool = Field(description="Labels tuned this version, so only the audit split and later labels count.")
    quoted: int = Field(0, description="Of `items`, those that its wording quotes. They count as disagreements.")


class RaterCeiling(ResponseSchema):
    """Kappa with one rater at a time, on the items that have a score and two or more labels."""

    judge_and_rater: IntervalEstimate
    rater_and_rater: IntervalEstimate
    difference: IntervalEstimate


class ConfusionMatrix(ResponseSchema):
    """Rows are human answers and columns are judge answers. A tie splits an item between cells."""

    levels: list[str]
    counts: list[list[float]]
    ties: int = Field(description="Items that a tie splits.")


class LeaderComparison(ResponseSchema):
    """This judge's kappa minus the leading judge's, on the items that both scored."""

    leader: str
    difference: IntervalEstimate
    behind: bool = Field(description="The gap stands after allowing for every pair that could be compared.")


class SliceDisagreement(ResponseSchema):
    by: SliceKind
    name: str
    disagreement: IntervalEstimate = Field(
        description="The share missed; on an ordinal scale, the mean miss in levels."
    )
    weak: bool = Field(description="Worse than the other items, after allowing for the number of slices.")


class Disagreement(ResponseSchema):
    output_id: str
    item_id: int | None
    people: str
    judge: str
    miss: float
    reason: str = ""
    notes: list[str] = []


class SystemAgreement(ResponseSchema):
    system: str
    positional_agreement: IntervalEstimate


class PositionBias(ResponseSchema):
    first_shown: IntervalEstimate = Field(description="How much more often an output wins when it is shown first.")
    consistency: IntervalEstimate = Field(description="The share of pairs with the same judgment in both orders.")
    positional_agreement: IntervalEstimate = Field(description="The same with errors kept in, as LLMBar reports it.")
    by_system: list[SystemAgreement]


class BiasProbes(ResponseSchema):
    """Effect sizes in scale points. A positive effect favours the output."""

    position: PositionBias | None
    length: IntervalEstimate
    leniency: IntervalEstimate
    self_preference: IntervalEstimate
    repeat_noise: IntervalEstimate
    padding: IntervalEstimate | None = Field(default=None, description="Null until that paid probe has been run.")
    planted: IntervalEstimate | None = None


class DriftCheck(ResponseSchema):
    at: datetime
    kappa: IntervalEstimate
    baseline: IntervalEstimate = Field(description="The ordinary judgments' kappa on the same items.")
    change: IntervalEstimate
    errors: int
    reported_model: str
    dropped: bool = Field(description="The drop stands, allowing for every check that is ever made.")


class JudgeVersionUsage(ResponseSchema):
    calls: int
    cost_per_1000_usd: float | None = Field(description="For 1,000 items; null where a price is unknown.")
    mean_latency_ms: float | None


class JudgeAgreement(JudgeVerdict):
    cohen_kappa: IntervalEstimate
    weighted_kappa: IntervalEstimate
    krippendorff_alpha: IntervalEstimate
    gwet_ac1: IntervalEstimate
    gwet_ac2: IntervalEstimate
    exact_agreement: IntervalEstimate
    within_one: IntervalEstimate
    spearman: IntervalEstimate
    kendall_tau: IntervalEstimate
    fails_caught: IntervalEstimate
    passes_kept: IntervalEstimate
    confusion: ConfusionMatrix
    ceiling: RaterCeiling | None
    replacement_test: AltTestResult | None
    slices: list[SliceDisagreement]
    probes: BiasProbes
    disagreeing_items: int
    disagreements: list[Disagreement] | None = Field(description="The worst few; null unless asked for.")
    drift: list[DriftCheck] = []
    against_leader: LeaderComparison | None = None
    usage: JudgeVersionUsage | None = None


class RaterPairAgreement(ResponseSchema):
    raters: list[str]
    simulated: bool = Field(description="One of them is, or both.")
    cohen_kappa: IntervalEstimate
    weighted_kappa: IntervalEstimate


class RaterLabelCount(ResponseSchema):
    rater: str
    simulated: bool
    labels: int
    not_blind: int = Field(description="Further labels, left out because the rater had seen a score.")


class RaterAgreement(ResponseSchema):
    krippendorff_alpha: IntervalEstimate
    kappa: IntervalEstimate = Field(description="Of one rater with another, weighted on an ordinal scale.")
    rubric_needs_work: bool
    counts: list[RaterLabelCount]
    rulings: int
    rulings_not_blind: int = Field(
        description="Further rulings, left out because their author had seen a judge's score."
    )
    pairs: list[RaterPairAgreement]


class CriterionAgreement(ResponseSchema):
    criterion: str
    criterion_id: int | None
    scale: Scale
    labelled_items: int
    raters: RaterAgreement
    judges: list[JudgeAgreement] = Field(description="The best first.")


class AgreementReport(ResponseSchema):
    criteria: list[CriterionAgreement]
