"""Maps from the scores of one judge or a panel to the human scale.

A minimum-error map shrinks toward the mean, and so agrees poorly on levels. There are therefore two maps: one to an
expected score, and one to a level that matches the human level distribution.
"""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.isotonic import IsotonicRegression
lazy from sklearn.linear_model import LogisticRegression, RidgeCV

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.features import JUDGES_PRIOR_SHARE, PANEL_PRIOR_SHARE

PENALTIES = np.geomspace(0.03, 30, 10)
FOLD_COUNT = 5
# Scales sample weights to weaken the default penalty, whose parameter differs between scikit-learn versions.
LABEL_WEIGHT = 5


@dataclass(frozen=True)
class OrderedMap:
    """A map from scores in 0 to 1 to levels in ascending order. Its fields are stored as JSON keys."""

    usual: list[float]  # each judge's mean, imputed for its missing scores
    weights: list[float]
    knots: list[float]  # the expected score interpolates (knots, heights)
    heights: list[float]
    cuts: list[float]  # the upper threshold of each level

    def predict_scores(self, scores: Floats) -> Floats:
        return np.interp(self._combine_scores(scores), self.knots, self.heights)

    def predict_levels(self, scores: Floats) -> Ints:
        return np.searchsorted(self.cuts, self._combine_scores(scores))

    def _combine_scores(self, scores: Floats) -> Floats:
        # Round, so that equal scores stay equal regardless of summation order.
        return (np.array(self.weights) @ _impute_missing(scores, self.usual)).round(9)


@dataclass(frozen=True)
class NominalMap:
    """A logistic regression on each judge's share of repeats at each level. Its fields are stored as JSON keys."""

    usual: list[float]
    weights: list[list[float]]
    intercepts: list[float]
    classes: list[int]

    def predict_levels(self, scores: Floats) -> Ints:
        odds = _impute_missing(scores, self.usual).T @ np.transpose(self.weights) + self.intercepts
        indexes = (odds[:, 0] > 0).astype(int) if odds.shape[1] == 1 else odds.argmax(axis=1)
        return np.array(self.classes)[indexes]


def fit_ordered_map(scores: Floats, means: Floats, answers: Floats) -> OrderedMap:
    """Fit `scores` (judges x items) to human `means` and `answers` (items x levels, ascending).

    The expected score is an isotonic regression for one judge, and a ridge regression for a panel.
    """
    judge_means = _compute_judge_means(scores)
    imputed = _impute_missing(scores, judge_means)
    if len(scores) == 1:
        curve = IsotonicRegression().fit(imputed[0], means)
        weights, knots, heights = np.ones(1), curve.X_thresholds_, curve.y_thresholds_
    else:
        weights, intercept = _fit_ridge(imputed, means)
        knots, heights = np.array([-intercept, 1 - intercept]), np.array([0.0, 1.0])
    thresholds = _choose_thresholds((weights @ imputed).round(9), answers.mean(axis=0).cumsum()[:-1])
    return OrderedMap(judge_means, weights.tolist(), knots.tolist(), heights.tolist(), thresholds.tolist())


def fit_nominal_map(scores: Floats, answers: Floats) -> NominalMap:
    judge_means = _compute_judge_means(scores)
    model = fit_classifier(_impute_missing(scores, judge_means).T, answers)
    return NominalMap(judge_means, model.coef_.tolist(), model.intercept_.tolist(), model.classes_.tolist())


def fit_classifier(features: Floats, answers: Floats) -> LogisticRegression:
    """Fit a logistic regression, weighting tied levels by their shares. `answers` must contain two levels."""
    rows, levels = np.nonzero(answers)
    return LogisticRegression(max_iter=500).fit(features[rows], levels, LABEL_WEIGHT * answers[rows, levels])


def assign_folds(cases: Ints) -> Ints:
    """Return each item's cross-validation fold, grouped by case."""
    return np.unique(cases, return_inverse=True)[1] % FOLD_COUNT


def _fit_ridge(imputed: Floats, means: Floats) -> tuple[Floats, float]:
    """Penalise the panel mean less than the contrasts between judges, which few labels cannot estimate."""
    count = len(imputed)
    directions = np.vstack([np.full(count, 1 / count), np.eye(count) - 1 / count])
    spread = (directions @ imputed).var(axis=1)
    contrast_variance = JUDGES_PRIOR_SHARE / max(spread[1:].sum(), 1e-9)
    directions *= np.sqrt([PANEL_PRIOR_SHARE / max(spread[0], 1e-9), *[contrast_variance] * count])[:, None]
    model = RidgeCV(alphas=PENALTIES).fit((directions @ imputed).T, means)
    return model.coef_ @ directions, float(model.intercept_)


def _choose_thresholds(combined: Floats, shares_below: Floats) -> Floats:
    """Return the midpoints between distinct scores whose cumulative shares are nearest to `shares_below`."""
    distinct, counts = np.unique(combined, return_counts=True)
    # The outer candidates leave a level unused, even for a score outside the observed range.
    candidates = np.concatenate([[-1e9], (distinct[:-1] + distinct[1:]) / 2, [1e9]])
    below = np.concatenate([[0], counts.cumsum() / len(combined)])
    return candidates[np.abs(below - shares_below[:, None]).argmin(axis=1)]


def _compute_judge_means(scores: Floats) -> list[float]:
    return (np.nansum(scores, axis=1) / np.maximum((~np.isnan(scores)).sum(axis=1), 1)).tolist()


def _impute_missing(scores: Floats, judge_means: list[float]) -> Floats:
    return np.where(np.isnan(scores), np.array(judge_means)[:, None], scores)
