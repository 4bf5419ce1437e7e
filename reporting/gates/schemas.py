"""Gate result schemas, which the server stores and the client renders."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate

RuleName = Literal["min_pass_rate", "max_regressions", "min_score", "max_drop", "min_kappa"]
RULE_TITLES = {
    "min_pass_rate": "Pass rate of {}% or more",
    "max_regressions": "Regressions, at most {}",
    "min_score": "score of {} or better",
    "max_drop": "drop of at most {}",
    "min_kappa": "kappa above {}",
}


class GateOutcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    # Only for a comparison rule without a baseline.
    SKIPPED = "skipped"


class FailedOutputExample(ResponseSchema):
    """An output that a hard rule counted as failed."""

    id: int
    output_id: str = Field("", description="The id in the outputs file, or the case id if the output is missing.")
    detail: str = ""


class GateNextStep(ResponseSchema):
    text: str
    about: Literal["judge", "run", "other"]
    url: str | None = None
    labels: int | None = Field(
        None, description="The estimated number of additional labels that would decide the rule."
    )


class RuleResult(ResponseSchema):
    rule: RuleName
    threshold: float
    outcome: GateOutcome
    reason: str
    advisory: bool = False
    criterion: str | None = None
    judge: str | None = None
    judge_version: int | None = None
    judge_version_id: int | None = None
    figure: IntervalEstimate | None = Field(None, description="The pass rate, score, change or kappa that decided.")
    basis: str | None = Field(None, description="Of a soft figure: corrected, labels_only, borrowed, paired or raw.")
    kappa: IntervalEstimate | None = None
    planted: IntervalEstimate | None = Field(
        None, description="The judge's planted-instruction probe, if it has been run."
    )
    scored: int | None = None
    outputs: int | None = None
    count: int | None = Field(None, description="Failed outputs or regressions; `examples` holds the first.")
    examples: list[FailedOutputExample] = []
    next_step: GateNextStep | None = None
    url: str | None = Field(None, description="The outputs behind the figure.")
    agreement_url: str | None = None

    @property
    def title(self) -> str:
        subject = f"{self.criterion} by {self.judge}: " if self.criterion else ""
        threshold = self.threshold * 100 if self.rule == "min_pass_rate" else self.threshold
        return subject + RULE_TITLES[self.rule].format(f"{threshold:g}")

    @property
    def status(self) -> str:
        return f"{self.outcome} (advisory)" if self.advisory else str(self.outcome)


class GateReport(ResponseSchema):
    id: int
    created_at: datetime
    run: str
    baseline: str | None
    outcome: GateOutcome
    on_inconclusive: Literal["block", "warn"]
    exit_code: int = Field(description="0 passed, 1 failed, 3 inconclusive.")
    hard: list[RuleResult]
    soft: list[RuleResult]
    url: str

    @property
    def passed(self) -> bool:
        """Whether the build may continue."""
        return self.exit_code == 0

    def __bool__(self) -> bool:
        """Return `passed`. Otherwise `assert client.gate(...)` could never fail."""
        return self.passed

    @property
    def headline(self) -> str:
        verb = {GateOutcome.PASS: "passed", GateOutcome.FAIL: "failed"}.get(self.outcome, "is inconclusive")
        waived = self.outcome is GateOutcome.INCONCLUSIVE and self.passed
        headline = f"The gate {verb}" + (", which this policy lets through" if waived else "")
        if any(result.outcome is GateOutcome.SKIPPED for result in self.hard + self.soft):
            headline += ", with no baseline to compare with"
        return headline


class RequiredJudgeRun(ResponseSchema):
    run: str
    version_id: int


class GatePlan(ResponseSchema):
    baseline: str | None
    judgings: list[RequiredJudgeRun] = Field(description="The judge runs that the policy's rules require.")


def build_skipped_result(rule: RuleName, threshold: float) -> RuleResult:
    return RuleResult(rule=rule, threshold=threshold, outcome=GateOutcome.SKIPPED, reason="Not applied.")


def combine_outcomes(results: Iterable[RuleResult]) -> GateOutcome:
    """Fail takes precedence over inconclusive. With no blocking rule applied, the outcome is inconclusive."""
    outcomes = {result.outcome for result in results if not result.advisory} - {GateOutcome.SKIPPED}
    if GateOutcome.FAIL in outcomes:
        return GateOutcome.FAIL
    return GateOutcome.PASS if outcomes == {GateOutcome.PASS} else GateOutcome.INCONCLUSIVE


def get_exit_code(outcome: GateOutcome, on_inconclusive: str) -> int:
    if outcome is GateOutcome.INCONCLUSIVE:
        return 3 if on_inconclusive == "block" else 0
    return int(outcome is GateOutcome.FAIL)
