"""Short runs of the benchmark simulations. The limits allow two standard errors for the small trial counts."""

import numpy as np
import pytest

from testkit.simulations.agreement_coverage import simulate_kappa_coverage
from testkit.simulations.agreement_errors import (
    simulate_rater_coverage,
    simulate_sequential_verdict_rate,
    simulate_weak_slice_rate,
)
from testkit.simulations.raters import DESIGNS, EVEN, RATING_MODELS, build_model_with_kappa


@pytest.mark.parametrize(
    "rating_model", [RATING_MODELS[0], RATING_MODELS[3], RATING_MODELS[6]], ids=lambda world: world.name
)
def test_kappa_interval_has_nominal_coverage_and_bounded_width(rating_model):
    true_kappa = rating_model.build_population().crosstab.kappa.value
    outcomes = [
        simulate_kappa_coverage(rating_model, true_kappa, size, design, 150)
        for size in (30, 100, 200)
        for design in DESIGNS
    ]
    coverage, bootstrap_coverage, width = np.array(outcomes).T
    assert coverage.mean() >= 0.94 and coverage.min() >= 0.89
    assert (width[bootstrap_coverage >= 0.95] <= 1.25).all()


def test_ceiling_intervals_have_nominal_coverage_at_30_items():
    assert simulate_rater_coverage(EVEN, 30, 1000).min() >= 0.93


def test_repeated_testing_rarely_trusts_judge_below_threshold():
    assert simulate_sequential_verdict_rate("trusted", build_model_with_kappa((0.5, 0.5), 0.55), 150) <= 0.05


def test_repeated_testing_trusts_judge_well_above_threshold():
    assert simulate_sequential_verdict_rate("trusted", build_model_with_kappa((0.5, 0.5), 0.8), 30) >= 0.9


def test_slice_false_positive_rate_is_bounded():
    assert simulate_weak_slice_rate(build_model_with_kappa((0.5, 0.5), 0.55), 100) <= 0.05
