"""Predict human scores by ridge regression with one penalty per feature group.

The penalties maximise the marginal likelihood (MacKay, "Bayesian Interpolation", 1992), so an uninformative group is
shrunk to zero at almost no cost in precision.
"""

from dataclasses import dataclass

import numpy as np

from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.features import FeatureMatrix

ITERATION_COUNT = 6
# The weight of a group's prior variance share, in fitted coefficients.
PRIOR_WEIGHT = 0.3
# The prior log odds against the regression. They offset tuning the penalties on the same labels.
PRIOR_LOG_ODDS = 1.5
MIN_LABEL_COUNT = 8


@dataclass(frozen=True)
class Prediction:
    fitted: Floats  # for every item, from 0 to 1
    held_out: Floats  # for each labelled item, leave-one-out


def predict_scores(features: FeatureMatrix | None, rows: Ints, values: Floats, size: int) -> Prediction:
    """Fit `values` on `rows` and predict all `size` items. Fall back to their mean if no fit is possible."""
    count, mean = len(rows), values.mean()
    if features is None or not len(features.prior_shares) or count < MIN_LABEL_COUNT or np.ptp(values) == 0:
        return Prediction(np.full(size, mean), np.full(count, mean))
    design = features.columns[rows].astype(np.float64)
    centre = design.mean(axis=0)
    design -= centre
    slopes, inverse = _fit_ridge(design, values - mean, features)
    leverage = ((design @ inverse) * design).sum(axis=1) + 1 / count
    errors = (values - mean - design @ slopes) / (1 - leverage)
    baseline_errors = (values - mean) * count / (count - 1)
    model_weight = _compute_model_weight(errors, baseline_errors)
    fitted = mean + model_weight * (features.columns @ slopes.astype(np.float32) - centre @ slopes)
    held_out = values - model_weight * errors - (1 - model_weight) * baseline_errors
    return Prediction(fitted.clip(0, 1), held_out.clip(0, 1))


def _compute_model_weight(errors: Floats, baseline_errors: Floats) -> float:
    """Return the posterior probability that the regression predicts better than the sample mean."""
    error_ratio = (baseline_errors @ baseline_errors) / (errors @ errors + 1e-12)
    log_odds = len(errors) / 2 * np.log(error_ratio) - PRIOR_LOG_ODDS
    return float(1 + np.tanh(log_odds / 2)) / 2


def _fit_ridge(design: Floats, target: Floats, features: FeatureMatrix) -> tuple[Floats, Floats]:
    gram, moment = design.T @ design, design.T @ target
    expected, initial_noise = features.prior_shares * target.var(), target.var() / 2
    variances, noise = expected, initial_noise
    for _ in range(ITERATION_COUNT):
        penalties = noise / variances[features.groups]
        inverse = np.linalg.inv(gram + np.diag(penalties))
        slopes = inverse @ moment
        determined = 1 - penalties * np.diag(inverse)
        errors = target - design @ slopes
        variances = (np.bincount(features.groups, slopes**2) + PRIOR_WEIGHT * expected) / (
            np.bincount(features.groups, determined) + PRIOR_WEIGHT
        )
        noise = (errors @ errors + initial_noise) / (len(target) - determined.sum())
    return slopes, inverse
