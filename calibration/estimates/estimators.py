"""Estimate one run's human score on one criterion: corrected, labels-only, borrowed or raw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibration.estimates.estimands import Estimand
from calibration.estimates.estimation_data import EstimationData, build_estimation_data
from calibration.estimates.schemas import (
    OWN_LABEL_BASES,
    CriterionEstimate,
    EstimateBasis,
    RawScore,
    RunEstimates,
    ScoreEstimate,
)
from calibration.evidence.arrays import DECLARE_RANDOM_HINT, JudgeScores
from evalcore.errors import InputError
from evalcore.formatting import format_count
from evalcore.stats.aggregation import Floats
from evalcore.stats.corrected_mean import (
    MeanEstimate,
    compute_half_width,
    estimate_corrected_mean,
    estimate_equivalent_label_count,
    estimate_required_label_count,
    estimate_sample_mean,
)
from evalcore.stats.features import impute_missing_scores
from evalcore.stats.historical_bias import MIN_RUN_COUNT, estimate_bias_adjusted_mean
from evalcore.stats.interval import IntervalEstimate
lazy from calibration.evidence.file_loader import FileEvidence

# A judge's bias is measured only on runs where it scored at least this share of the items.
MIN_SCORED_SHARE = 0.9


def estimate_criterion(data: EstimationData, version_id: int | None = None) -> CriterionEstimate:
    """`version_id` restricts raw and borrowed scores to one judge. The correction uses every judge."""
    evidence, judges = data.evidence, select_judges(data, version_id)
    scores = [
        _estimate_score(data, estimand, mean, judges)
        for estimand, mean in zip(data.estimands, estimate_corrected_means(data), strict=True)
    ]
    nominal = not evidence.criterion.scale.has_mean
    return CriterionEstimate(
        **dict(_build_nominal_summary(scores[0]) if nominal else scores[0]),
        criterion=evidence.criterion.id,
        criterion_id=evidence.criterion_id,
        scale=evidence.criterion.scale,
        measures=evidence.criterion.scale.describe_estimate(evidence.criterion.names),
        items=data.size,
        labels=data.label_count,
        unused_labels=int(evidence.labelled.sum()) - data.label_count,
        missing=len(evidence.missing),
        not_applicable=len(evidence.inapplicable),
        simulated_labels=data.simulated_labels,
        notes=list(_iter_notes(data, scores[0].basis)),
        levels=scores if nominal else [],
    )


def select_judges(data: EstimationData, version_id: int | None) -> list[JudgeScores]:
    """Return the judge `version_id`, or else all but the tuned versions that ran mostly on labelled items."""
    active_judges = [judge for judge in data.evidence.judges if judge.asked.any()]
    if version_id is not None:
        return [judge for judge in active_judges if judge.version_id == version_id]
    return [judge for judge in active_judges if not judge.tuned or judge in data.predictors or not judge.scored.any()]


def estimate_corrected_means(data: EstimationData) -> list[MeanEstimate | None]:
    """Return a mean per estimand. Nominal shares are estimated separately, then normalised to sum to 1."""
    means = [
        estimate_corrected_mean(
            sample, data.get_features(estimand) if data.predictors else None, data.cases, estimand.step
        )
        for estimand in data.estimands
        if (sample := data.get_sample(estimand))
    ]
    if not means:
        return [None] * len(data.estimands)
    total = sum(max(mean.value, 0) for mean in means) if len(means) > 1 else 1
    return [replace(mean, value=max(mean.value, 0) / total) for mean in means]


def estimate_additional_label_count(data: EstimationData, margin: float) -> int | None:
    """Return about how many more random labels bring the interval within `margin`, in scale units.

    Return None if there is no estimate yet, or if labelling every item would not suffice.
    """
    label_count = len(data.answered_sample.rows) if data.answered_sample else 0
    required_counts = [
        estimate_required_label_count(margin / estimand.span, replace(mean, n=label_count), data.size) if mean else None
        for estimand, mean in zip(data.estimands, estimate_corrected_means(data), strict=True)
    ]
    return None if None in required_counts else max(count or 0 for count in required_counts) - label_count


def _estimate_score(
    data: EstimationData, estimand: Estimand, mean: MeanEstimate | None, judges: Sequence[JudgeScores]
) -> ScoreEstimate:
    raw_scores = [_estimate_raw_score(data, estimand, judge) for judge in judges]
    if mean and (sample := data.get_sample(estimand)):
        corrected = estimand.to_scale_units(mean.to_interval())
        labels_mean = estimate_corrected_mean(sample, None, data.cases, estimand.step)
        labels_only = estimand.to_scale_units(labels_mean.to_interval())
        worth = None
        if data.predictors and len(sample.rows) < data.size:
            worth = estimate_equivalent_label_count(sample, labels_only, corrected, data.size)
        return ScoreEstimate(
            level=estimand.level_name,
            basis=EstimateBasis.CORRECTED if data.predictors else EstimateBasis.LABELS_ONLY,
            estimate=corrected,
            corrected=corrected,
            labels_only=labels_only,
            worth=worth,
            missing_share=sample.missing_share,
            judges=raw_scores,
        )
    undefined = IntervalEstimate.make_undefined(data.unusable_reason or "", data.label_count)
    score = _build_undefined_score(undefined, EstimateBasis.NONE, raw_scores)
    score.level = estimand.level_name
    if bias := estimate_historical_bias(data, estimand, judges):
        raw = estimate_sample_mean(bias.scores, data.cases, estimand.step)
        borrowed = estimate_bias_adjusted_mean(raw, data.size, bias.biases, bias.margins, bias.missing_share)
        score.estimate = score.borrowed = estimand.to_scale_units(borrowed.to_interval())
        score.basis, score.borrowed_from = EstimateBasis.BORROWED, len(bias.biases)
    elif any(raw.raw.n for raw in raw_scores):
        score.basis = EstimateBasis.RAW
        score.estimate = max((raw.raw for raw in raw_scores), key=lambda interval: interval.n)
    return score


def _estimate_raw_score(data: EstimationData, estimand: Estimand, judge: JudgeScores) -> RawScore:
    scores = estimand.get_judge_scores([judge], data.size)[0]
    scored = int(judge.scored.sum())
    interval = IntervalEstimate.make_undefined("the judge gave no score")
    if scored:
        mean = estimate_sample_mean(scores, data.cases, estimand.step)
        interval = estimand.to_scale_units(mean.to_interval())
    lowest = estimand.lowest + estimand.span * float(np.nansum(scores)) / data.size
    return RawScore(
        **RawScore.get_judge_fields(judge),
        raw=interval,
        errors=(errors := int(judge.failed.sum())),
        unjudged=data.size - scored - errors,
        lowest=lowest,
        highest=lowest + estimand.span * (1 - scored / data.size),
    )


def _build_nominal_summary(first: ScoreEstimate) -> ScoreEstimate:
    reason = "a nominal criterion has a share for each level"
    undefined = IntervalEstimate.make_undefined(reason, first.corrected.n)
    update = {"raw": undefined, "lowest": 0, "highest": 1}
    judges = [judge.model_copy(update=update) for judge in first.judges]
    return _build_undefined_score(undefined, first.basis, judges)


def _build_undefined_score(undefined: IntervalEstimate, basis: EstimateBasis, judges: list[RawScore]) -> ScoreEstimate:
    return ScoreEstimate(basis=basis, estimate=undefined, corrected=undefined, labels_only=undefined, judges=judges)


def _iter_notes(data: EstimationData, basis: EstimateBasis) -> Iterator[str]:
    evidence, sample = data.evidence, data.scored_sample
    if basis is EstimateBasis.RAW:
        yield (
            "This is the judge's own score, uncorrected. To learn what people would say, label a random sample "
            f"of this run, or of {MIN_RUN_COUNT} other runs with the same judge version."
        )
    if sample is None and data.blind.labelled.any():
        yield DECLARE_RANDOM_HINT
    if count := int((evidence.labelled & ~data.blind.labelled).sum()):
        yield f"Left out, as not labelled blind: {format_count(count, 'item')}."
    if sample is None or data.unusable_reason:
        return
    if count := int(data.blind.labelled.sum()) - len(sample.rows):
        yield f"Left out, as not from a random draw of the whole run: {format_count(count, 'item')} with labels."
    if count := len(evidence.inapplicable):
        yield f"People marked {format_count(count, 'item')} not applicable. The score leaves out all such items."
    drawn = np.unique(np.concatenate([sample.rows, *(draw.rows for draw in data.rounds)]))
    if count := int((~data.answered & ~evidence.is_missing)[drawn].sum()):
        yield f"Raters have not yet reached {count:,} of the {format_count(len(drawn), 'item')} drawn."
    if count := len(evidence.missing):
        yield (
            f"No blind answer on {format_count(count, 'sampled item')} (skipped, erased or not labelled blind). "
            "The interval allows any score for such items."
        )
    if (share := sample.uncovered_share) >= 0.005:
        yield f"No label stands for {share:.0%} of the items, so the interval allows them any score."
    scoring = [judge for judge in select_judges(data, None) if judge.scored.any()]
    if excluded := ", ".join(judge.title for judge in scoring if judge not in data.predictors):
        yield f"Not used to correct, as run mostly on the labelled items: {excluded}."


@dataclass(frozen=True)
class HistoricalBias:
    scores: Floats  # the judges' mean on each item of the unlabelled run
    biases: Floats  # human minus judge score, on each labelled run
    margins: Floats
    missing_share: float  # the mean over the labelled runs


def estimate_historical_bias(
    data: EstimationData, estimand: Estimand, judges: Sequence[JudgeScores]
) -> HistoricalBias | None:
    """Use as many of `judges` as share `MIN_RUN_COUNT` labelled runs. Return None if none has that many."""
    complete = [judge for judge in judges if judge.scored.mean() >= MIN_SCORED_SHARE]
    judges = complete or [judge for judge in judges if judge.scored.any()]
    if not judges:
        return None
    scores = [run.scores[estimand.level or 0] for run in data.history()]
    labelled_runs = [score for score in scores if score.basis in OWN_LABEL_BASES]
    biases = np.array([[_compute_bias(run, judge) for run in labelled_runs] for judge in judges])
    biases /= estimand.span
    chosen, shared = [], np.ones(len(labelled_runs), bool)
    for row in np.argsort(np.isnan(biases).sum(axis=1), kind="stable"):
        if (shared & ~np.isnan(biases[row])).sum() >= MIN_RUN_COUNT:
            chosen.append(row)
            shared &= ~np.isnan(biases[row])
    if not chosen:
        return None
    table = estimand.get_judge_scores([judges[row] for row in chosen], data.size)
    return HistoricalBias(
        scores=np.where(np.isnan(table).all(axis=0), np.nan, impute_missing_scores(table).mean(axis=0)),
        biases=biases[chosen][:, shared].mean(axis=0),
        margins=np.array([compute_half_width(run.estimate) for run in labelled_runs])[shared] / estimand.span,
        missing_share=float(np.array([run.missing_share for run in labelled_runs])[shared].mean()),
    )


def _compute_bias(run: ScoreEstimate, judge: JudgeScores) -> float:
    for score in run.judges:
        is_complete = score.raw.n >= MIN_SCORED_SHARE * (score.raw.n + score.errors + score.unjudged)
        is_same_judge = (score.judge, score.version_id) == (judge.name, judge.version_id)
        if is_same_judge and is_complete and run.estimate.value is not None and score.raw.value is not None:
            return run.estimate.value - score.raw.value
    return np.nan


def estimate_files(files: FileEvidence) -> RunEstimates:
    scored = [each for each in files.evidence if each.judges or each.labelled.any()]
    criteria = [replace(data, rounds=data.evidence.rounds) for data in build_estimation_data(scored)]
    if any(data.blind.labelled.any() for data in criteria) and not any(data.answered_sample for data in criteria):
        raise InputError(
            "The labels are of unknown origin, and are not on every output. A hand-picked sample, such as "
            "the lowest-scored outputs, would give a biased score with a narrow interval. "
            "If the labelled outputs were drawn at random, say so with --sample random."
        )
    return RunEstimates(criteria=[estimate_criterion(data) for data in criteria])
