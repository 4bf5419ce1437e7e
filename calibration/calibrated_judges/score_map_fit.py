"""Fit a score map on the tune split, and evaluate it on the audit split. Imports no Django."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from calibration.calibrated_judges.panel_scores import PanelPrediction, PanelScores
from calibration.estimates.estimands import Estimand, is_simulated
from calibration.evidence.arrays import Evidence
from evalcore.errors import InputError
from evalcore.schema import ResponseSchema
from evalcore.stats import agreement_coefficients, effects
from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.agreement_intervals import Crosstab, estimate_kappa_difference
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.score_maps import assign_folds

MIN_TUNE_LABELS, MIN_AUDIT_LABELS = 20, 10
# The cross-validated gain needed to adopt a map: absolute for kappa, relative for RMSE.
MIN_GAIN = 0.01
BIN_COUNT = 6

# Evaluates a prediction against the labels of some rows.
type Metric[T] = Callable[[Evidence, PanelPrediction, Ints], T]


class MapEvaluation(ResponseSchema):
    """One agreement metric, raw and mapped. `before` and `after` are measured on the audit split."""

    member: int | None = Field(
        None,
        description="The position in `judges` of the one whose raw scores did best on the tune split, and are "
        "the mark to beat. Null where the whole panel's did.",
    )
    before: IntervalEstimate
    after: IntervalEstimate
    tune_before: float | None
    tune_after: float | None = Field(description="Both by five-fold cross-validation on the tune split.")
    adopted: bool = Field(description="It gained in cross-validation, and on the audit split too.")


class ReliabilityPoint(ResponseSchema):
    predicted: float
    people: float
    items: int


class ScoreMapReport(ResponseSchema):
    judges: list[str]
    simulated: bool
    tune_labels: int
    audit_labels: int
    levels: MapEvaluation = Field(description="Kappa, weighted on an ordinal scale.")
    kappa_gain: IntervalEstimate
    expected: MapEvaluation | None = Field(description="Root mean squared error. Null on a nominal scale.")
    limits: tuple[float, float]
    raw_points: list[ReliabilityPoint]
    mapped_points: list[ReliabilityPoint]


def fit_and_evaluate_map(evidence: Evidence) -> tuple[dict[str, Any], ScoreMapReport]:
    """Return the parameters and report of a map from all the judges in `evidence`."""
    evidence = evidence.filter_blind()
    usable = evidence.labelled & np.any([judge.scored for judge in evidence.judges], axis=0)
    evidence = evidence.select_items(evidence.items.deduplicate(usable))
    tune, audit = np.flatnonzero(~evidence.items.audit), np.flatnonzero(evidence.items.audit)
    _validate_splits(evidence, tune, audit)
    panel = PanelScores.from_evidence(evidence)
    parameters = panel.fit_parameters(tune)
    mapped = _predict_out_of_fold(evidence, tune, lambda rows: panel.predict_mapped(panel.fit_parameters(rows)))
    # Selecting the best judge overfits, so the selection is cross-validated too.
    raw = _predict_out_of_fold(evidence, tune, partial(_predict_with_best_member, panel))
    estimand, ordinal = Estimand(evidence.criterion), panel.scale.is_graded
    human_answers = evidence.answer[audit]
    gain, _ = estimate_kappa_difference(
        evidence.build_resampler(audit), human_answers, mapped.answers[audit], raw.answers[audit], ordinal
    )

    def evaluate_metric(estimate: Metric[IntervalEstimate], loss: Metric[float]) -> MapEvaluation:
        def compute_gain(before: float | None, after: float | None) -> float:
            if before is None or after is None:
                return -1
            return after - before if estimate is _estimate_kappa else (before - after) / (before or 1)

        before, after = (estimate(evidence, each, audit) for each in (raw, mapped))
        tune_before, tune_after = (estimate(evidence, each, tune).value for each in (raw, mapped))
        improves_on_tune = compute_gain(tune_before, tune_after) >= MIN_GAIN
        return MapEvaluation(
            member=_find_best_member(panel, tune, loss),
            before=before,
            after=after,
            tune_before=tune_before,
            tune_after=tune_after,
            adopted=improves_on_tune and compute_gain(before.value, after.value) > 1e-9,
        )

    return parameters, ScoreMapReport(
        judges=[judge.title for judge in evidence.judges],
        simulated=is_simulated(evidence),
        tune_labels=len(tune),
        audit_labels=len(audit),
        levels=evaluate_metric(_estimate_kappa, _compute_level_loss),
        kappa_gain=gain,
        expected=None if not panel.scale.has_mean else evaluate_metric(_estimate_rmse, _compute_score_loss),
        limits=(estimand.lowest, estimand.lowest + estimand.span),
        raw_points=_compute_reliability_points(evidence, raw, audit),
        mapped_points=_compute_reliability_points(evidence, mapped, audit),
    )


def _validate_splits(evidence: Evidence, tune: Ints, audit: Ints) -> None:
    if len(tune) < MIN_TUNE_LABELS or len(audit) < MIN_AUDIT_LABELS:
        raise InputError(
            f"A score map needs {MIN_TUNE_LABELS} judged items with blind labels in the tune split, and "
            f"{MIN_AUDIT_LABELS} in the audit split. There are {len(tune)} and {len(audit)}. Label more first."
        )
    folds = assign_folds(evidence.items.case.codes[tune])
    if any(evidence.answer[tune[folds != fold]].any(axis=0).sum() < 2 for fold in set(folds.tolist())):
        raise InputError("Cannot fit a score map: nearly every label in the tune split has the same level.")
    if unscored_judges := [judge.title for judge in evidence.judges if not judge.scored[tune].any()]:
        raise InputError(f"{unscored_judges[0]} has scored none of the labelled items in the tune split.")


def _predict_with_best_member(panel: PanelScores, rows: Ints) -> PanelPrediction:
    levels, scores = (
        panel.predict_raw(_find_best_member(panel, rows, loss)) for loss in (_compute_level_loss, _compute_score_loss)
    )
    return PanelPrediction(levels.answers, scores.expected)


def _find_best_member(panel: PanelScores, tune: Ints, loss: Metric[float]) -> int | None:
    """Return the index of the judge with the lowest `loss`, which a map must beat. None, the panel, wins ties."""
    members = [None, *range(len(panel.evidence.judges))]
    return min(members, key=lambda member: round(loss(panel.evidence, panel.predict_raw(member), tune), 9))


def _compute_level_loss(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> float:
    table = (evidence.answer[rows].T * evidence.weights[rows]) @ prediction.answers[rows]
    penalty = agreement_coefficients.build_penalty_matrix(len(table), evidence.criterion.scale.is_graded)
    return float(1 - np.nan_to_num(agreement_coefficients.compute_kappa(table[None], penalty)[0]))


def _compute_score_loss(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> float:
    return float(_compute_squared_errors(evidence, prediction, rows) @ evidence.weights[rows])


def _compute_squared_errors(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> Floats:
    return (prediction.expected - Estimand(evidence.criterion).get_human_scores(evidence))[rows] ** 2


def _predict_out_of_fold(
    evidence: Evidence, tune: Ints, fit_and_predict: Callable[[Ints], PanelPrediction]
) -> PanelPrediction:
    """Predict `tune` items out of fold, and all other items from a fit on the whole of `tune`."""
    full_fit, folds = fit_and_predict(tune), assign_folds(evidence.items.case.codes[tune])
    prediction = PanelPrediction(full_fit.answers.copy(), full_fit.expected.copy())
    for fold in set(folds.tolist()):
        rows, fold_fit = tune[folds == fold], fit_and_predict(tune[folds != fold])
        prediction.answers[rows], prediction.expected[rows] = fold_fit.answers[rows], fold_fit.expected[rows]
    return prediction


def _estimate_kappa(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> IntervalEstimate:
    sampler, ordinal = evidence.build_resampler(rows), evidence.criterion.scale.is_graded
    return Crosstab(sampler, evidence.answer[rows], prediction.answers[rows], ordinal).kappa


def _estimate_rmse(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> IntervalEstimate:
    estimand, squares = Estimand(evidence.criterion), _compute_squared_errors(evidence, prediction, rows)
    mean = effects.estimate_mean(evidence.build_resampler(rows), squares, (0, 1), (0, estimand.step**2))
    value, low, high = (estimand.span * np.sqrt(number or 0) for number in (mean.value, mean.low, mean.high))
    return IntervalEstimate.from_bounds(value, low, high, len(rows))


def _compute_reliability_points(evidence: Evidence, prediction: PanelPrediction, rows: Ints) -> list[ReliabilityPoint]:
    """Return binned human against predicted means or, on a nominal scale, each level's shares."""
    weights, estimand = evidence.weights[rows], Estimand(evidence.criterion)
    if not evidence.criterion.scale.has_mean:
        shares = (np.average(side[rows], axis=0, weights=weights) for side in (prediction.answers, evidence.answer))
        return [ReliabilityPoint(predicted=x, people=y, items=len(rows)) for x, y in zip(*shares, strict=True)]
    predicted = estimand.lowest + estimand.span * prediction.expected[rows]
    edges = np.unique(np.quantile(predicted, np.arange(1, BIN_COUNT) / BIN_COUNT, method="lower"))
    bins = np.searchsorted(edges, predicted)
    return [
        ReliabilityPoint(
            predicted=np.average(predicted[mask], weights=weights[mask]),
            people=np.average(evidence.mean[rows][mask], weights=weights[mask]),
            items=mask.sum(),
        )
        for mask in (bins == each for each in np.unique(bins))
    ]
