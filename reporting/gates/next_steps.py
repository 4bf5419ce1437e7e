"""Suggest the action that would decide an inconclusive rule."""

import math

from calibration.agreement.schemas import JudgeVerdict
from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_additional_label_count
from calibration.estimates.schemas import OWN_LABEL_BASES, CriterionDifference, EstimateBasis
from evalcore.formatting import format_count
from evalcore.stats.corrected_mean import compute_half_width
from evalcore.stats.interval import IntervalEstimate
from reporting.gates.schemas import GateNextStep
from reporting.gates.scored_run import ScoredRun

INITIAL_LABEL_COUNT = 30
ASSUMED_ERROR_RATE = 0.1


def suggest_scoring_step(run: ScoredRun, verdict: JudgeVerdict) -> GateNextStep:
    absent = run.outputs - (run.estimation_data.size if run.estimation_data else 0)
    errors = int(run.judge.failed.sum()) if run.judge else 0
    unscored = run.outputs - absent - errors - run.count
    options = {
        f"Supply the {absent:,} outputs of {run.name} that are missing or failed to generate.": absent,
        f"Look into the judge's {errors:,} errors on {run.name}, and judge it again.": errors,
        f"Judge {run.name} with {verdict.judge}, or wait for it to finish.": unscored,
    }
    return GateNextStep(text=max(options, key=options.__getitem__), about="other")


def suggest_agreement_step(verdict: JudgeVerdict) -> GateNextStep:
    if needed := verdict.labels_needed:
        return GateNextStep(text=f"Label {needed:,} more at random to test the judge.", labels=needed, about="judge")
    if verdict.missing and verdict.verdict != "not_trusted":
        return _suggest_resolving_missing_labels(verdict.missing)
    return GateNextStep(text="See where the judge and people part, and improve it or the rubric.", about="judge")


def _suggest_resolving_missing_labels(count: int) -> GateNextStep:
    text = f"Settle the {format_count(count, 'sampled item')} with no blind answer, from the queue's page."
    return GateNextStep(text=text, about="other")


def _suggest_labeling_run(count: int) -> GateNextStep:
    return GateNextStep(text=f"Label {count:,} more of this run's outputs at random.", labels=count, about="run")


def _estimate_initial_label_count(
    data: EstimationData, figure: IntervalEstimate, threshold: float, verdict: JudgeVerdict
) -> int:
    """Estimate the label count, using kappa as the correlation between judge scores and labels."""
    measure = data.estimands[0]
    share = min(max(((figure.value or 0) - measure.lowest) / measure.span, 0.05), 0.95)
    standard_deviation = measure.span * math.sqrt(
        share * (1 - share) * measure.step * (1 - (verdict.kappa.value or 0) ** 2)
    )
    label_count = (2 * standard_deviation / max(abs((figure.value or 0) - threshold), 1e-3)) ** 2
    return min(10 * math.ceil(max(label_count, INITIAL_LABEL_COUNT) / 10), data.size)


def suggest_min_score_step(
    run: ScoredRun, figure: IntervalEstimate, basis: EstimateBasis, threshold: float, verdict: JudgeVerdict
) -> GateNextStep:
    assert run.estimation_data and figure.value is not None
    if basis not in OWN_LABEL_BASES:
        return _suggest_labeling_run(_estimate_initial_label_count(run.estimation_data, figure, threshold, verdict))
    sample = run.estimation_data.scored_sample
    if (
        sample
        and sample.missing
        and sample.missing_share * run.estimation_data.estimands[0].span >= abs(figure.value - threshold) / 2
    ):
        return _suggest_resolving_missing_labels(len(sample.missing.rows))
    additional_count = estimate_additional_label_count(run.estimation_data, max(abs(figure.value - threshold), 1e-6))
    if additional_count is None or run.estimation_data.evidence.labelled.all():
        return GateNextStep(text="Add cases: this run is too close to the minimum for its size.", about="other")
    return _suggest_labeling_run(min(max(additional_count, 10), int((~run.estimation_data.evidence.labelled).sum())))


def suggest_labeling_both_runs(run: ScoredRun, count: int = INITIAL_LABEL_COUNT) -> GateNextStep:
    assert run.estimation_data
    count = min(count, run.estimation_data.size)
    text = f"Label at random until there are {count:,} labels on each of the two runs."
    return GateNextStep(text=text, labels=count, about="run")


def suggest_max_drop_step(run: ScoredRun, change: CriterionDifference, threshold: float) -> GateNextStep:
    figure = change.difference
    assert run.estimation_data and figure.value is not None and figure.low is not None and figure.high is not None
    distance = max(abs(figure.value - threshold), 1e-6)
    sample_size_factor = ((figure.high - figure.low) / 2 / distance) ** 2
    if sample_size_factor > 100:
        return GateNextStep(
            text="Decide by eye, or allow a larger drop: the change is too near the limit.", about="other"
        )
    if change.basis is EstimateBasis.PAIRED and _is_dominated_by_correction(change):
        # More cases would shrink neither the slope's uncertainty nor the allowance for bias.
        return suggest_labeling_both_runs(run, _estimate_label_count(run.estimation_data, distance))
    labelled = int(run.estimation_data.evidence.labelled.sum())
    additional_count = 10 * math.ceil(max(sample_size_factor - 1, 0.1) * labelled / 10)
    if change.basis in OWN_LABEL_BASES and labelled + additional_count <= run.estimation_data.size:
        return GateNextStep(
            text=f"Label {additional_count:,} more at random, on each of the two runs.",
            labels=additional_count,
            about="run",
        )
    additional_count = 10 * math.ceil(max(sample_size_factor - 1, 0.1) * figure.n / 10)
    return GateNextStep(text=f"Add about {additional_count:,} cases, or allow a larger drop.", about="other")


def _is_dominated_by_correction(change: CriterionDifference) -> bool:
    """Whether the correction at least doubles the variance of the judge's own difference."""
    return compute_half_width(change.difference) ** 2 >= 2 * compute_half_width(change.judges[0].raw) ** 2


def _estimate_label_count(data: EstimationData, margin: float) -> int:
    """Return the labels per run for a difference within `margin`, at `ASSUMED_ERROR_RATE`."""
    measure = data.estimands[0]
    variance = 2 * ASSUMED_ERROR_RATE * (measure.span * measure.step) ** 2
    return 10 * math.ceil(max(4 * variance / margin**2, INITIAL_LABEL_COUNT) / 10)
