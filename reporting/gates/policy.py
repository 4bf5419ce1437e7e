"""The schema of a gate policy file."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalcore.errors import InputError
from evalcore.rubric_spec import CriterionSpec, Name
from evalcore.schema import InputSchema

# Strict, so that `min_pass_rate: false` is not read as zero.
StrictFloat = Annotated[float, Field(strict=True)]
Proportion = Annotated[StrictFloat, Field(ge=0, le=1)]


class PolicySchema(InputSchema):
    @model_validator(mode="after")
    def _reject_null_values(self) -> Self:
        """Reject explicit nulls, so that an unfilled template variable cannot disable a rule."""
        if blank := sorted(key for key in self.model_fields_set if getattr(self, key) is None):
            raise ValueError(f"{', '.join(blank)} has no value: give one, or remove the key")
        return self


class HardRules(PolicySchema):
    min_pass_rate: Proportion | None = None
    max_regressions: Annotated[int, Field(strict=True, ge=0, le=10**9)] | None = None
    advisory: bool = False

    @model_validator(mode="after")
    def _require_threshold(self) -> Self:
        if self.min_pass_rate is None and self.max_regressions is None:
            raise ValueError("give min_pass_rate or max_regressions: without a threshold it cannot fail")
        return self

    @property
    def can_fail(self) -> bool:
        return not self.advisory and bool(self.min_pass_rate or self.max_regressions is not None)


class SoftRule(PolicySchema):
    """With neither `min_score` nor `max_drop`, the rule tests only the judge's agreement."""

    criterion: Name
    judge: Name
    judge_version: Annotated[int, Field(ge=1, le=10**9)] | None = None
    min_score: StrictFloat | None = None
    max_drop: Annotated[StrictFloat, Field(ge=0)] | None = None
    min_kappa: Annotated[StrictFloat, Field(gt=0, lt=1)] = 0.6
    min_scored: Annotated[Proportion, Field(gt=0)] = 0.95
    advisory: bool = False

    @model_validator(mode="after")
    def _require_threshold(self) -> Self:
        if not self.model_fields_set & {"min_score", "max_drop", "min_kappa"}:
            raise ValueError("give min_score, max_drop or min_kappa: without a threshold it cannot fail")
        return self

    @property
    def has_score_limits(self) -> bool:
        return self.min_score is not None or self.max_drop is not None

    def iter_scale_errors(self, criterion: CriterionSpec) -> Iterator[tuple[str, str]]:
        """Yield (field, message) for each threshold that is invalid on the scale of `criterion`."""
        if not criterion.scale.has_mean and self.has_score_limits:
            message = f"{criterion.id} is nominal, so no score is better than another; gate on min_kappa"
            yield "criterion", message
            return
        worst, best = sorted((min(criterion.points), max(criterion.points)), reverse=criterion.direction < 0)
        scale = f"{criterion.id} runs from {worst:g} (worst) to {best:g} (best)"
        if self.min_score is not None and not 0 < (self.min_score - worst) / (best - worst) <= 1:
            yield "min_score", f"{scale}, so give a value above the worst and within the scale"
        if self.max_drop is not None and self.max_drop >= abs(best - worst):
            yield "max_drop", f"{scale}, so this rule cannot fail"


class GatePolicy(PolicySchema):
    hard: HardRules | None = None
    soft: list[SoftRule] = Field(default_factory=list, max_length=50)
    on_inconclusive: Literal["block", "warn"] = "block"

    @model_validator(mode="after")
    def _require_blocking_rule(self) -> Self:
        if not (self.hard and self.hard.can_fail) and all(rule.advisory for rule in self.soft):
            raise ValueError(
                "this policy cannot fail: it needs a rule that is not advisory, such as `hard: {min_pass_rate: 0.95}`"
            )
        return self

    def require_baseline_independent_rule(self) -> None:
        """Raise `InputError` unless a blocking rule remains when the baseline comparisons are skipped."""
        hard = self.hard and self.hard.min_pass_rate and not self.hard.advisory
        soft = (rule for rule in self.soft if rule.min_score is not None or rule.max_drop is None)
        if not hard and all(rule.advisory for rule in soft):
            raise InputError(
                "This policy needs a baseline, since none of its other rules can fail. "
                "Give --baseline or --baseline-branch."
            )
