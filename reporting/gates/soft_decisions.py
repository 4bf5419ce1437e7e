"""Decide a soft rule from a judge's verdict and a run's evidence. This module does not use Django."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from calibration.agreement.schemas import JudgeVerdict
from calibration.estimates.differences import SharedCases, estimate_differences
from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.paired import ErrorRateLookup
from calibration.estimates.schemas import OWN_LABEL_BASES, CriterionDifference, EstimateBasis
from evalcore.stats.historical_bias import MIN_RUN_COUNT
from evalcore.stats.interval import IntervalEstimate
from reporting.gates.next_steps import (
    suggest_agreement_step,
    suggest_labeling_both_runs,
    suggest_max_drop_step,
    suggest_min_score_step,
    suggest_scoring_step,
)
from reporting.gates.policy import SoftRule
from reporting.gates.schemas import GateNextStep, GateOutcome, RuleResult
from reporting.gates.scored_run import MissingScoreBounds, ScoredRun

MIN_SCORE_PHRASES = {
    GateOutcome.PASS: "meets",
    GateOutcome.FAIL: "falls short of",
    GateOutcome.INCONCLUSIVE: "may or may not meet",
}
MAX_DROP_PHRASES = {
    GateOutcome.PASS: "is within",
    GateOutcome.FAIL: "exceeds",
    GateOutcome.INCONCLUSIVE: "may or may not exceed",
}
UNMEASURED_SLOPE_REASON = (
    "The labels do not show that the judge's score follows people's, so its difference decides nothing."
)
WIDENED_INTERVAL_NOTE = " The interval allows any score for the outputs that have none."
UNCORRECTED_SCORE_REASON = (
    "It is uncorrected, so it decides no minimum: this run has too few random labels, "
    f"and fewer than {MIN_RUN_COUNT} other runs have them for this judge version."
)
OUTCOMES_BY_VERDICT = {
    "trusted": GateOutcome.PASS,
    "not_trusted": GateOutcome.FAIL,
    "not_enough_evidence": GateOutcome.INCONCLUSIVE,
}


class ThresholdDecision(NamedTuple):
    figure: IntervalEstimate
    outcome: GateOutcome
    note: str
    depends_on_missing_scores: bool  # more labels or cases would not decide the rule

    def choose_next_step(
        self, suggest_scoring: Callable[[], GateNextStep], suggest_evidence: Callable[[], GateNextStep]
    ) -> GateNextStep | None:
        if self.outcome is not GateOutcome.INCONCLUSIVE:
            return None
        return suggest_scoring() if self.depends_on_missing_scores else suggest_evidence()


def decide_agreement(rule: SoftRule, verdict: JudgeVerdict) -> RuleResult:
    outcome = OUTCOMES_BY_VERDICT[verdict.verdict]
    step = suggest_agreement_step(verdict) if outcome is GateOutcome.INCONCLUSIVE else None
    return RuleResult(
        rule="min_kappa",
        threshold=rule.min_kappa,
        outcome=outcome,
        reason=_describe_verdict(verdict),
        figure=verdict.kappa,
        next_step=step,
    )


def decide_minimum(rule: SoftRule, verdict: JudgeVerdict, run: ScoredRun) -> RuleResult:
    assert rule.min_score is not None
    build_result = partial(RuleResult, rule="min_score", threshold=rule.min_score, outcome=GateOutcome.INCONCLUSIVE)
    if blocker := _find_blocker(rule, verdict, run):
        return build_result(reason=blocker[0], next_step=blocker[1])
    assert run.estimation_data
    criterion = run.estimation_data.evidence.criterion
    score, style = estimate_criterion(run.estimation_data, run.version_id), criterion.scale.score_format
    suggest_labels = partial(suggest_min_score_step, run, score.estimate, score.basis, rule.min_score, verdict)
    if score.basis not in (*OWN_LABEL_BASES, EstimateBasis.BORROWED):
        reason = f"The judge's own score is {score.estimate.format_text(style)}. {UNCORRECTED_SCORE_REASON}"
        return build_result(reason=reason, figure=score.estimate, basis="raw", next_step=suggest_labels())

    bounds = run.compute_missing_score_bounds(score.basis)
    decision = _compare_with_threshold(score.estimate, bounds, rule.min_score, criterion.direction, criterion.points)
    basis_text = f"It is corrected by {score.labels:,} {'simulated ' * score.simulated_labels}labels on this run."
    if score.basis is EstimateBasis.BORROWED:
        basis_text = f"For want of its own labels, the correction is borrowed from {score.borrowed_from} other runs."
    score_text = decision.figure.format_text(style)
    comparison = f"{MIN_SCORE_PHRASES[decision.outcome]} {rule.min_score:{style}}"
    return build_result(
        outcome=decision.outcome,
        reason=f"People's score is put at {score_text}, which {comparison}. {basis_text}{decision.note}",
        figure=decision.figure,
        basis=score.basis.value,
        next_step=decision.choose_next_step(partial(suggest_scoring_step, run, verdict), suggest_labels),
    )


def decide_drop(
    rule: SoftRule, verdict: JudgeVerdict, run: ScoredRun, baseline: ScoredRun, get_error_rates: ErrorRateLookup
) -> RuleResult:
    assert rule.max_drop is not None
    build_result = partial(RuleResult, rule="max_drop", threshold=rule.max_drop, outcome=GateOutcome.INCONCLUSIVE)
    if blocker := _find_blocker(rule, verdict, run, baseline):
        return build_result(reason=blocker[0], next_step=blocker[1])
    assert run.estimation_data and baseline.estimation_data
    shared = SharedCases.from_items(run.estimation_data.evidence.items, baseline.estimation_data.evidence.items)
    [change] = estimate_differences(
        run.estimation_data, baseline.estimation_data, get_error_rates, run.version_id, shared
    )
    if change.difference.value is None:
        step = GateNextStep(text="Choose a baseline on the same cases.", about="other")
        reason = f"There is no change to measure: {change.difference.reason}."
        return build_result(reason=reason, next_step=step)
    if change.basis is EstimateBasis.RAW:
        step = suggest_labeling_both_runs(run)
        return build_result(reason=UNMEASURED_SLOPE_REASON, basis="raw", next_step=step)

    criterion, is_identical = run.estimation_data.evidence.criterion, not change.changed_share
    bounds = run.compute_missing_score_bounds(change.basis, is_identical)
    bounds -= baseline.compute_missing_score_bounds(change.basis, is_identical)
    span, direction = max(criterion.points) - min(criterion.points), criterion.direction
    limit = -direction * rule.max_drop
    decision = _compare_with_threshold(change.difference, bounds, limit, direction, (-span, span))
    # On one dataset version, a lost output is recorded as missing. Otherwise it is only an absent case.
    absent_count = int((shared.baseline < 0).sum()) if run.dataset_version_id != baseline.dataset_version_id else 0
    if absent_count and decision.outcome is GateOutcome.PASS:
        margin = span * absent_count / baseline.estimation_data.size
        wider_bounds = bounds - MissingScoreBounds(margin, margin, margin, margin)
        decision = _compare_with_threshold(change.difference, wider_bounds, limit, direction, (-span, span))
        if decision.outcome is not GateOutcome.PASS:
            return build_result(
                reason=f"{run.name} lacks the cases of {absent_count:,} of the {baseline.estimation_data.size:,} "
                f"outputs of {baseline.name}. If those are bad, the drop may exceed the limit.",
                figure=decision.figure,
                basis=change.basis.value,
                next_step=GateNextStep(text="Add the outputs, or choose a baseline on the same cases.", about="other"),
            )
    multiplier, style = change.scale.difference_factor, change.scale.difference_format
    unit = change.scale.difference_unit and f", in {change.scale.difference_unit},"
    change_text = decision.figure.rescale_by(multiplier).format_text(f"+{style}")
    comparison = f"{MAX_DROP_PHRASES[decision.outcome]} the allowed drop of {rule.max_drop * multiplier:{style}}"
    basis_text = _describe_basis(change) + decision.note
    less_scored_run = min(run, baseline, key=lambda side: side.count / side.outputs)
    return build_result(
        outcome=decision.outcome,
        reason=f"The change from {baseline.name}{unit} is {change_text}, which {comparison}. {basis_text}",
        figure=decision.figure,
        basis=change.basis.value,
        next_step=decision.choose_next_step(
            partial(suggest_scoring_step, less_scored_run, verdict), partial(suggest_max_drop_step, run, change, limit)
        ),
    )


def _describe_basis(change: CriterionDifference) -> str:
    if change.basis in OWN_LABEL_BASES:
        return "It is corrected by labels on both runs."
    if not change.changed_share:
        return "Every output is identical."
    raw = change.judges[0].raw.value or 0
    raw_text = f"{raw * change.scale.difference_factor:+{change.scale.difference_format}}"
    return (
        f"The judge's own difference is {raw_text}. It is corrected for the judge's error rates, and allows "
        f"for a different bias on the {100 * change.changed_share:.3g}% of outputs that changed."
    )


def _find_blocker(rule: SoftRule, verdict: JudgeVerdict, *runs: ScoredRun) -> tuple[str, GateNextStep] | None:
    """Return (reason, next step) if `runs` have too few scores or the judge is not trusted."""
    for run in runs:
        if run.count < round(rule.min_scored * run.outputs, 9):
            reason = f"{run.count:,} of {run.outputs:,} outputs of {run.name} have a score, "
            reason += f"and the rule needs {rule.min_scored * 100:g}%."
            return reason + _describe_score_range(run), suggest_scoring_step(run, verdict)
    if verdict.verdict != "trusted":
        return f"Only a trusted judge decides. {_describe_verdict(verdict)}", suggest_agreement_step(verdict)
    return None


def _describe_verdict(verdict: JudgeVerdict) -> str:
    """Strip the criterion prefix from `verdict.sentence`, because the rule's title has it."""
    return f"The verdict on the judge: {verdict.sentence.partition(': ')[2]}"


def _describe_score_range(run: ScoredRun) -> str:
    if not run.judge or not run.count:
        return ""
    mean, bounds = float(np.nanmean(run.judge.mean)), run.compute_missing_score_bounds(EstimateBasis.RAW)
    style = run.judge.criterion.scale.score_format
    lowest, highest = mean - bounds.estimate_decrease, mean + bounds.estimate_increase
    return f" With the rest, the judge's score could be from {lowest:{style}} to {highest:{style}}."


def _compare_with_threshold(
    figure: IntervalEstimate, bounds: MissingScoreBounds, threshold: float, direction: int, scale: Sequence[float]
) -> ThresholdDecision:
    """Widen the interval by `bounds` first, because judge errors may correlate with output quality."""
    assert figure.value is not None and figure.low is not None and figure.high is not None

    def classify_interval(*ends: float) -> GateOutcome:
        worst, best = sorted(round(direction * (end - threshold), 9) for end in ends)
        return GateOutcome.PASS if worst >= 0 else GateOutcome.FAIL if best < 0 else GateOutcome.INCONCLUSIVE

    lowest, highest = figure.value - bounds.estimate_decrease, figure.value + bounds.estimate_increase
    low = max(min(figure.low - bounds.low_decrease, lowest), min(scale))
    high = min(max(figure.high + bounds.high_increase, highest), max(scale))
    return ThresholdDecision(
        figure=replace(figure, low=low, high=high),
        outcome=classify_interval(low, high),
        note="" if (low, high) == (figure.low, figure.high) else WIDENED_INTERVAL_NOTE,
        depends_on_missing_scores=classify_interval(lowest, highest) is GateOutcome.INCONCLUSIVE,
    )
